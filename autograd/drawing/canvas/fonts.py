"""Fonts for PNG and PDF: matplotlib's own DejaVu Sans, then installed ones for what it lacks."""

from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager

BASE = "DejaVu Sans"
_PREFERRED = ("Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei")


def font(text: str, size: float, bold: bool = False, italic: bool = False) -> FontProperties:
    """A font that has every character of `text`, as far as this machine allows."""
    names = families(text)
    # Many fonts have one face only, and matplotlib warns when asked for another.
    weight = "bold" if bold and all(map(_has_bold, names)) else "normal"
    return FontProperties(
        family=names, style="oblique" if italic else "normal", weight=weight, size=size
    )


def families(text: str) -> list[str]:
    extra = [_family_with(c) for c in text if not c.isascii() and ord(c) not in _characters(BASE)]
    return list(dict.fromkeys([BASE, *filter(None, extra)]))


@cache
def _has_bold(family: str) -> bool:
    return any(entry.name == family and entry.weight == 700 for entry in fontManager.ttflist)


@cache
def _characters(family: str) -> frozenset[int]:
    path = next(entry.fname for entry in fontManager.ttflist if entry.name == family)
    try:
        face = font_manager.get_font(path)
    except (OSError, RuntimeError):  # uninstalled since matplotlib listed it
        return frozenset()
    return frozenset(face.get_charmap() if face.scalable else ())


@cache
def _family_with(character: str) -> str | None:
    return next((name for name in _installed() if ord(character) in _characters(name)), None)


@cache
def _installed() -> list[str]:
    # matplotlib lists fonts once and keeps the list on disk, so it misses any installed since.
    known = {entry.fname for entry in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        try:
            fontManager.addfont(path)
        except (OSError, RuntimeError, NotImplementedError):  # a bitmap font, say
            continue
    names = {entry.name for entry in fontManager.ttflist}
    # A "last resort" font claims every character and draws a box for each.
    real = [name for name in names if "lastresort" not in name.lower().replace(" ", "")]
    return sorted(real, key=lambda name: (name not in _PREFERRED, "Sans" not in name, name))
