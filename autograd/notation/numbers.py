"""Numbers and labels as pictures and walkthroughs show them."""

import unicodedata
from functools import cache
from math import isinf, isnan

# Text between these two marks is a superscript. `printable` keeps them out of users' labels.
RAISE, LOWER = "\x0e", "\x0f"


def format_number(number: float, digits: int = 4) -> str:
    """`digits` significant digits, as one would type them: 0.5, -1234, 3e-9, inf, NaN."""
    if isnan(number):
        return "NaN"
    if isinf(number):
        return "inf" if number > 0 else "-inf"
    if 10**digits - 0.5 <= abs(number) < 1e6:  # 12345 reads better than 1.234e4
        return f"{number:.0f}"
    mantissa, _, exponent = f"{number + 0.0:.{digits}g}".partition("e")  # + 0.0 turns -0 into 0
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def printable(label: object) -> str:
    """`label` on one line, with control characters spelled out. It still needs escaping."""
    return spelled_out(" ".join(str(label).split()))


def spelled_out(text: str) -> str:
    """`text` without the control characters that a terminal would obey. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    """Cut out the middle: names that begin alike often differ in their last characters."""
    return text if len(text) <= length else f"{text[: length - 5]}…{text[-4:]}"


def raised(text: str) -> str:
    return f"{RAISE}{text}{LOWER}"


def runs(text: str) -> list[tuple[str, bool]]:
    """The pieces of `text`, each with whether it is a superscript."""
    pieces = text.replace(LOWER, RAISE).split(RAISE)
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


SUPERSCRIPT_SCALE = 0.72


def text_width(text: str, size: float, bold: bool = False) -> float:
    """An estimate from the widest font we draw with, so that layout needs no font files."""
    ems = sum(
        sum(map(_character_width, piece)) * (SUPERSCRIPT_SCALE if up else 1)
        for piece, up in runs(text)
    )
    return ems * size * (1.12 if bold else 1)


@cache
def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF" or character in "mMW@%…—":
        return 1.0
    if character in " .,:;'|ijlI·":
        return 0.33
    if character in "()[]-/\\!ftr":
        return 0.41
    if character.isdigit() or (character.islower() and character != "w"):
        return 0.64
    return 0.73 if character.isupper() else 0.85
