"""What the outputs of `p = softmax(...)` are called."""

import re
from collections.abc import Collection, Sequence


def output_names(stem: str, inputs: Sequence[str], used: Collection[str]) -> list[str]:
    """p[0], p[1], ... if the formula writes them so, counted as in Python. Otherwise p0, p1, ...,
    or p1, p2, ... for the inputs z1, z2, ...; and p_0, p_1, ... likewise."""
    if any(re.fullmatch(rf"{re.escape(stem)}\[\d+\]", name) for name in used):
        return [f"{stem}[{at}]" for at in range(len(inputs))]
    if any(re.fullmatch(rf"{re.escape(stem)}_\d+", name) for name in used):
        stem += "_"
    from_one = all(re.fullmatch(rf"[^\W\d]+{at}", x) for at, x in enumerate(inputs, 1))
    return [f"{stem}{at + from_one}" for at in range(len(inputs))]


def stem_of(name: str) -> str:
    """The p of p0, p_0 or p[0]."""
    return re.sub(r"(_?\d+|\[\d+\])$", "", name)
