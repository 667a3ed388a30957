"""Groups of items that know their size, for setting side by side or one above another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar, cast

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.lettering import ANCHORS, Measure, estimate, text_width
from stepgrad.autograd.drawing.canvas.scene import Anchor, Number, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.drawing.canvas.steady import steady, to_hold
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.words import has_chinese

Mark = Shape | Text | Number
_M = TypeVar("_M", bound=Mark)


class Group(NamedTuple):
    """Items centred on (0, 0). In a row it is level with the others at the height `axis`."""

    width: float
    height: float
    items: Sequence[Mark] = ()
    axis: float = 0

    @property
    def above(self) -> float:
        return self.height / 2 + self.axis

    def at(self, x: float, y: float) -> list[Mark]:
        return [moved(item, x, y) for item in self.items]

    def from_corner(self, left: float, top: float) -> list[Mark]:
        return self.at(left + self.width / 2, top + self.height / 2)


def moved(item: _M, across: float, down: float) -> _M:
    if not isinstance(item, Shape):
        return cast(_M, item._replace(x=item.x + across, y=item.y + down))
    steps = [tuple((x + across, y + down) for x, y in step) for step in item.steps]
    start = item.start[0] + across, item.start[1] + down
    return cast(_M, item._replace(start=start, steps=steps))


class Pen(NamedTuple):
    """How to write. Where `measure` only estimates, text keeps to the `anchor` of its room."""

    size: float
    colour: str = style.INK
    bold: bool = False
    italic: bool = False
    anchor: Anchor = "start"
    measure: Measure = estimate

    def scaled(self, factor: float) -> Pen:
        return self._replace(size=self.size * factor)

    def width(self, text: str) -> float:
        return text_width(text, self.size, self.bold, self.measure)

    def write(self, text: str) -> Group:
        width, bare = self.width(text), text.strip()  # SVG would drop the spaces at its ends
        x = width / 2 - self.width(text.lstrip()) + self.width(bare) * ANCHORS[self.anchor]
        italic = self.italic and not has_chinese(text)
        item = Text(x, 0, bare, self.size, self.colour, self.anchor, self.bold, italic)
        return Group(width, 1.24 * self.size, [item])

    def paragraph(self, text: str, width: float) -> Group:
        """Lines break at spaces, and after any Chinese character but before no full stop."""
        lines = [""]
        for word in re.findall(r"(?:[^\s\u2e80-\uffff]{1,30}|\S)[，。：；、）]*\s*", text):
            if lines[-1] and self.width(lines[-1] + word.rstrip()) > width:
                lines.append("")
            lines[-1] += word
        return stack([self.write(x.rstrip()) for x in lines if x], 0.2 * self.size, left=True)


def label(
    text: str, size: float, colour: str = style.INK, bold: bool = False, width: float = 0
) -> Group:
    written = Pen(size, colour, bold, anchor="middle").write(text)
    return Group(max(width, written.width), 1.4 * size, written.items)


def slot_width(numbers: Sequence[float], size: float, least: str = "-0.0000") -> float:
    """Room for any of `numbers`, and for a partial sum or a handwritten answer like `least`."""
    least += "0" * (in_force().digits - 4)
    if (public := in_force().public) is not None:
        numbers = [x for x in numbers if x in public]
    texts = to_hold(least, [*map(format_number, numbers)])
    return steady(max(text_width(x, size) for x in texts) + 8)


def row(groups: Sequence[Group], gap: float = 0, top: bool = False) -> Group:
    """Side by side, level at their axes or at their tops."""
    width = sum(group.width for group in groups) + gap * max(len(groups) - 1, 0)
    above = max((group.above for group in groups), default=0)
    drops = [0 if top else above - group.above for group in groups]
    height = max((x.height + drop for x, drop in zip(groups, drops, strict=True)), default=0)
    items, x = [], -width / 2
    for group, drop in zip(groups, drops, strict=True):
        items += group.from_corner(x, drop - height / 2)
        x += group.width + gap
    return Group(width, height, items, 0 if top else above - height / 2)


def stack(
    groups: Sequence[Group], gap: float = 0, left: bool = False, right: bool = False
) -> Group:
    """One above another, centred or flush. Flush left, it is level at its first line."""
    groups = [group for group in groups if group.height]
    width = max((group.width for group in groups), default=0)
    height = sum(group.height for group in groups) + gap * max(len(groups) - 1, 0)
    items, y = [], -height / 2
    for group in groups:
        items += group.at((width - group.width) / 2 * (right - left), y + group.height / 2)
        y += group.height + gap
    return Group(width, height, items, groups[0].above - height / 2 if left and groups else 0)


def lines_of(
    groups: Sequence[Group], width: float, gap: float = 0, indent: float = 0, top: bool = False
) -> list[Group]:
    """Rows of as many as fit."""
    rows: list[list[Group]] = []
    for group in groups:
        if not rows or sum(x.width + gap for x in rows[-1]) + group.width > width:
            rows.append([Group(indent, 0)] if rows and indent else [])
        rows[-1].append(group)
    return [row(each, gap, top) for each in rows]


def bracketed(body: Group, size: float, colour: str) -> Group:
    """Between the square brackets of a matrix whose type has this `size`."""
    x, y, tip = body.width / 2 + 0.2 * size, body.height / 2 + 0.12 * size, 0.32 * size
    sides = ([(s * (x - tip), -y), (s * x, -y), (s * x, y), (s * (x - tip), y)] for s in (-1, 1))
    brackets = [line(corners, stroke=colour, width=0.07 * size) for corners in sides]
    return Group(2 * x, 2 * y, [*brackets, *body.items])
