"""A line of text whose type changes along the way, and how wide it is."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

# Each of these marks sets the type of what follows it. `printable` keeps them out of users' labels.
UPRIGHT, ITALIC, RAISED, LOWERED = "\x0e\x0f\x10\x11"
_TYPES = {UPRIGHT: (1, 0), ITALIC: (1, 0), RAISED: (0.72, 0.4), LOWERED: (0.72, -0.24)}
_RUN = re.compile("([\x0e-\x11])([^\x0e-\x11]+)")
ANCHORS = {"start": 0, "middle": 0.5, "end": 1}  # how much of a text lies left of its x

Measure = Callable[[str, bool], float]  # the width at size 1 of a text without marks, bold or not


def marked(mark: str, text: str) -> str:
    return text and mark + text + UPRIGHT


def runs(text: str, size: float = 1) -> list[tuple[str, float, float, bool]]:
    """The pieces of `text`, each with its size, its height above the line, and if it is italic."""
    found = _RUN.findall(UPRIGHT + text)
    return [(x, size * _TYPES[m][0], size * _TYPES[m][1], m == ITALIC) for m, x in found]


@lru_cache(4096)
def estimate(text: str, bold: bool) -> float:
    """From the widest font we draw with, so that layout needs no font files."""
    return sum(map(_character_width, text)) * (1.12 if bold else 1)


def text_width(text: str, size: float, bold: bool = False, measure: Measure = estimate) -> float:
    return sum(measure(piece, bold) * own for piece, own, _, _ in runs(text, size))


@cache
def _character_width(character: str) -> float:
    if unicodedata.combining(character):
        return 0.0
    if unicodedata.east_asian_width(character) in "WF" or character in "mMW@%…—":
        return 1.0
    if character in " .,:;'|ijlI·":
        return 0.33
    if character in "()[]-/\\!ftr":
        return 0.41
    if character.isdigit() or (character.islower() and character != "w"):
        return 0.64
    return 0.73 if character.isupper() else 0.85
