"""Groups of items that know their size, for setting side by side or one above another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar, cast

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.scene import Number, Shape, Text
from stepgrad.autograd.notation.numbers import format_number, text_width

Mark = Shape | Text | Number
_M = TypeVar("_M", bound=Mark)


class Group(NamedTuple):
    """Items centred on (0, 0)."""

    width: float
    height: float
    items: Sequence[Mark] = ()

    def at(self, x: float, y: float) -> list[Mark]:
        return [moved(item, x, y) for item in self.items]


def moved(item: _M, across: float, down: float) -> _M:
    if not isinstance(item, Shape):
        return cast(_M, item._replace(x=item.x + across, y=item.y + down))
    steps = [tuple((x + across, y + down) for x, y in step) for step in item.steps]
    start = item.start[0] + across, item.start[1] + down
    return cast(_M, item._replace(start=start, steps=steps))


def label(
    text: str, size: float, colour: str = style.INK, bold: bool = False, width: float = 0
) -> Group:
    item = Text(0, 0, text, size, colour, bold=bold)
    return Group(max(width, text_width(text, size, bold)), 1.4 * size, [item])


def flush(text: str, size: float, colour: str = style.INK) -> Group:
    """A label that starts at its left edge, however narrow the font turns out to be."""
    width = text_width(text, size)
    return Group(width, 1.4 * size, [Text(-width / 2, 0, text, size, colour, "start")])


def slot_width(numbers: Sequence[float], size: float, least: str = "-0.0000") -> float:
    """Room for any of `numbers`, and for a partial sum or a handwritten answer like `least`."""
    return max(text_width(text, size) for text in [least, *map(format_number, numbers)]) + 8


def row(groups: Sequence[Group], gap: float = 0, top: bool = False) -> Group:
    """Side by side, level at their middles or at their tops."""
    width = sum(group.width for group in groups) + gap * max(len(groups) - 1, 0)
    height = max((group.height for group in groups), default=0)
    items, x = [], -width / 2
    for group in groups:
        items += group.at(x + group.width / 2, (group.height - height) / 2 if top else 0)
        x += group.width + gap
    return Group(width, height, items)


def stack(groups: Sequence[Group], gap: float = 0, left: bool = False) -> Group:
    """One above another, centred or flush left."""
    groups = [group for group in groups if group.height]
    width = max((group.width for group in groups), default=0)
    height = sum(group.height for group in groups) + gap * max(len(groups) - 1, 0)
    items, y = [], -height / 2
    for group in groups:
        items += group.at((group.width - width) / 2 if left else 0, y + group.height / 2)
        y += group.height + gap
    return Group(width, height, items)
