"""Numbers and labels as pictures and walkthroughs show them."""

from collections import Counter
from functools import lru_cache
from math import isinf, isnan

from stepgrad.autograd.notation.convention import in_force


def format_number(number: float, digits: int | None = None) -> str:
    """`digits` significant digits, as one would type them: 0.5, -1234, 3e-9, inf, NaN.

    Left out, they are those of the convention in force.
    """
    if isnan(number):
        return "NaN"
    if isinf(number):
        return "inf" if number > 0 else "-inf"
    digits = digits or in_force().digits_for(number)
    if digits > 15 and float(f"{number:.15g}") == number:  # or 0.1 would end in ...0001
        digits = 15
    if 10**digits - 0.5 <= abs(number) < 1e6:  # 12345 reads better than 1.234e4
        return f"{number:.0f}"
    mantissa, _, exponent = f"{number + 0.0:.{digits}g}".partition("e")  # + 0.0 turns -0 into 0
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def printable(label: object) -> str:
    """`label` on one line, with control characters spelled out. It still needs escaping."""
    return spelled_out(" ".join(str(label).split()))


def spelled_out(text: str) -> str:
    """`text` without the control characters that a terminal would obey. Line breaks stay."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    """Cut out the middle: names that begin alike often differ in their last characters."""
    return text if len(text) <= length else f"{text[: length - 5]}…{text[-4:]}"


@lru_cache(maxsize=16)
def told_apart(names: frozenset[str], length: int) -> dict[str, str]:
    """Each name shortened. Those that would read alike keep the place where they differ."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(shorten(name, length), []).append(name)
    found = {}
    for short, group in alike.items():
        start = _in_common(group)
        end = _in_common([name[start:][::-1] for name in group])
        for name in group:
            middle = name[start : len(name) - end]
            found[name] = short if len(group) == 1 else f"{name[:4]}…{middle}{'…' * bool(end)}"
    counts = Counter(found.values())
    return {name: short if counts[short] == 1 else name for name, short in found.items()}


def _in_common(texts: list[str]) -> int:
    """How many characters they all begin with."""
    differs = (len(set(column)) > 1 for column in zip(*texts, strict=False))
    return next((at for at, x in enumerate(differs) if x), min(map(len, texts)))
