"""A picture as plain shapes and texts at fixed places, and a `Frame` that says how to show them.

Units are pixels and y grows downwards. Every file format is drawn from the same scene.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.lettering import ANCHORS, text_width
from stepgrad.autograd.notation.convention import Convention, in_force
from stepgrad.autograd.notation.numbers import format_number

Point = tuple[float, float]
Step = tuple[Point, ...]  # one point: a straight line to it; three: a Bézier curve
Anchor = Literal["start", "middle", "end"]
Bounds = tuple[float, float, float, float]  # left, top, right, bottom
MARGIN = 24
SLOT = 1.34  # the height of the box around a number, for type of size 1
DASH = (5, 4)
STYLES = ("cards", "circuit")


class Layout(NamedTuple):
    """One way to arrange a graph. Every layout of it shows the same keys."""

    style: str = "cards"
    down: bool = False
    rows: int = 1  # more than one wraps it, like lines of text


class Shape(NamedTuple):
    start: Point
    steps: Sequence[Step]
    fill: str = "none"
    stroke: str = "none"
    width: float = 1.5
    dashed: bool = False
    closed: bool = False

    @property
    def points(self) -> list[Point]:
        return [self.start, *(point for step in self.steps for point in step)]

    @property
    def bounds(self) -> Bounds:
        xs, ys = zip(*self.points, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


class Text(NamedTuple):
    """One line, with its middle at height `y`."""

    x: float
    y: float
    text: str
    size: float = 16
    colour: str = style.INK
    anchor: Anchor = "middle"
    bold: bool = False
    italic: bool = False

    @property
    def baseline(self) -> float:
        return self.y + 0.35 * self.size

    @property
    def bounds(self) -> Bounds:
        width = text_width(self.text, self.size, self.bold)
        left = self.x - width * ANCHORS[self.anchor]
        return left, self.y - 0.6 * self.size, left + width, self.y + 0.6 * self.size


class Number(NamedTuple):
    """A number that a frame can hide or change, centred in a slot of fixed width."""

    key: str
    kind: Literal["value", "grad", "local"]
    number: float
    x: float
    y: float
    width: float
    size: float = 16

    @property
    def bounds(self) -> Bounds:
        across, down = self.width / 2, SLOT / 2 * self.size
        return self.x - across, self.y - down, self.x + across, self.y + down

    def text(self, frame: Frame) -> Text:
        digits = frame.digits(frame.numbers.get(self.key, self.number))
        colour = style.PARTS.get(self.kind, style.BACKWARD)
        italic = style.LOOKS[frame.state(self.key)].italic
        return Text(self.x, self.y, digits, self.size, colour, italic=italic)


class Part(NamedTuple):
    """A node, an edge or a block. Highlighting any of its `keys` lights up its `outline`."""

    keys: tuple[str, ...]
    kind: Literal["node", "edge", "block"]
    outline: Shape
    items: Sequence[Shape | Text | Number]
    title: str = ""


Item = Shape | Text | Number | Part


@dataclass(frozen=True)
class Frame:
    """One moment of a picture. Keys come from `Node`, `Edge` and `LayerCall`; keys that the picture
    does not show are ignored, so one frame serves every detail.

    states     number key -> "final", "partial" (a sum still growing), "pending" (not yet reached),
               "blank" (a box to fill in) or "hidden"
    default    the state of all other numbers
    numbers    number key -> what to show in its place
    highlight  keys of the nodes, edges, blocks and numbers to pick out
    """

    states: Mapping[str, style.State] = field(default_factory=dict)
    numbers: Mapping[str, float] = field(default_factory=dict)
    highlight: Collection[str] = frozenset()
    default: style.State = "final"
    convention: Convention = field(default_factory=Convention)  # a Picture sets it from its scene

    def digits(self, number: float) -> str:
        return format_number(number, self.convention.digits_for(number))

    def state(self, key: str) -> style.State:
        return self.states.get(key, self.default)

    def lights(self, *keys: str) -> bool:
        return any(key in self.highlight for key in keys)


class Footer(NamedTuple):
    """Each entry of `legend` is a swatch centred on (0, 0) and its meaning."""

    legend: Sequence[tuple[Shape, str]]
    notes: Sequence[str]
    size: float
    first: int  # its place among the scene's items


@dataclass
class Scene:
    """Items from back to front, and the same graph without positions, for DOT.

    nodes  name -> (lines of text, role)
    edges  (from, to, label, whether it points backward)
    """

    items: list[Item] = field(default_factory=list)
    nodes: dict[str, tuple[list[str], str]] = field(default_factory=dict)
    edges: list[tuple[str, str, str, bool]] = field(default_factory=list)
    paper: tuple[int, int] | None = None  # a fixed size; without one, it fits what it holds
    convention: Convention = field(default_factory=in_force)  # its slots are as wide as this needs
    window: Bounds | None = None  # if only this much of it is shown
    footer: Footer | None = None

    @property
    def body(self) -> list[Item]:
        return self.items[: self.footer.first] if self.footer else self.items

    def add(self, *items: Item) -> None:
        self.items += items

    def flattened(self) -> Iterator[Shape | Text | Number]:
        for item in self.items:
            yield from item.items if isinstance(item, Part) else [item]

    @property
    def bounds(self) -> Bounds:
        lefts, tops, rights, bottoms = zip(*(x.bounds for x in self.flattened()), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)

    @property
    def page(self) -> tuple[int, int, int, int]:
        """Left, top, width and height, with a margin."""
        if self.paper:
            return 0, 0, *self.paper
        if self.window:
            left, top, right, bottom = map(round, self.window)
            return left, top, right - left, bottom - top
        left, top, right, bottom = map(round, self.bounds)
        return left - MARGIN, top - MARGIN, right - left + 2 * MARGIN, bottom - top + 2 * MARGIN
