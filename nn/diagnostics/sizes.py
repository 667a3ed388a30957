"""How large a layer's gradient is. It needs no NumPy, so a browser can ask too."""

from collections.abc import Sequence
from math import hypot, inf, isnan, sqrt


def gradient_size(dz: Sequence[Sequence[float]]) -> float:
    """The length of the vector d loss / dZ, as a root mean square over the samples.

    `dz` has a row per unit and a column per sample.
    """
    length = hypot(*(hypot(*row) / sqrt(len(row)) for row in dz))
    return inf if isnan(length) else length
