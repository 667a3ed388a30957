"""The numbers of a formula's variables, as people type them."""

import re
from collections.abc import Sequence

from stepgrad.autograd.reading.tokens import NAME, plain

MAX_LENGTH = 2000


def split_values(assignments: Sequence[str]) -> list[tuple[str, str]]:
    """Each name with the text of its number, from `["x=2", "t=pi/4"]` or `["x = 1, y = 2"]`."""
    # Joined first, because `x = 2` arrives as three arguments and "x=1, y=2" as one.
    text = " ".join(assignments).replace("＝", "=")
    if len(text) > 5 * MAX_LENGTH:
        raise ValueError(f"the variables take more than {5 * MAX_LENGTH} characters")
    stray, *parts = re.split(r"(?:^|[\s,;，；])([^\s=,;，；]+)\s*=", text)
    if stray.strip():
        raise ValueError(f"expected a variable such as x=2, not {stray.strip()!r}")
    numbers = [number.strip().rstrip(",;，；") for number in parts[1::2]]
    for name, number in zip(parts[::2], numbers, strict=True):
        if not re.fullmatch(NAME, plain(name)) or "=" in number:
            raise ValueError(f"expected a variable such as x=2, not '{name}={number}'")
    return list(zip(parts[::2], numbers, strict=True))
