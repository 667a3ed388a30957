"""Boxes, circles, curves and arrows."""

from collections.abc import Sequence
from itertools import pairwise
from math import hypot
from typing import Any

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.scene import Bounds, Number, Point, Shape, Step

_ROUNDNESS = 0.4477  # where a Bézier curve's handles go for it to pass as a quarter circle
HEAD = 10


def box(bounds: Bounds, radius: float = 0, lower: float | None = None, **paint: Any) -> Shape:
    """A rectangle with round corners; `lower` gives the bottom two a radius of their own."""
    left, top, right, bottom = bounds
    r, s = radius, radius if lower is None else lower
    p, q = r * _ROUNDNESS, s * _ROUNDNESS
    steps: list[Step] = [
        ((right - r, top),),
        ((right - p, top), (right, top + p), (right, top + r)),
        ((right, bottom - s),),
        ((right, bottom - q), (right - q, bottom), (right - s, bottom)),
        ((left + s, bottom),),
        ((left + q, bottom), (left, bottom - q), (left, bottom - s)),
        ((left, top + r),),
        ((left, top + p), (left + p, top), (left + r, top)),
    ]
    return Shape((left + r, top), steps if r or s else steps[::2], closed=True, **paint)


def around(x: float, y: float, width: float, height: float) -> Bounds:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def circle(x: float, y: float, radius: float, **paint: Any) -> Shape:
    return box(around(x, y, 2 * radius, 2 * radius), radius, **paint)


def line(points: Sequence[Point], **paint: Any) -> Shape:
    return Shape(points[0], [(point,) for point in points[1:]], **paint)


def flow(points: Sequence[Point], **paint: Any) -> Shape:
    """A curve through `points` that is level at each of them."""
    steps: list[Step] = []
    for (x1, y1), (x2, y2) in pairwise(dict.fromkeys(points)):
        middle = (x1 + x2) / 2
        steps.append(((x2, y2),) if y1 == y2 else ((middle, y1), (middle, y2), (x2, y2)))
    return Shape(points[0], steps, **paint)


def swapped(shape: Shape) -> Shape:
    """With x and y exchanged: what ran to the right runs downwards."""
    steps = [tuple((y, x) for x, y in step) for step in shape.steps]
    return shape._replace(start=shape.start[::-1], steps=steps)


def towards(start: Point, end: Point, distance: float) -> Point:
    share = distance / (hypot(end[0] - start[0], end[1] - start[1]) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def head(tail: Point, tip: Point, colour: str, length: float = HEAD) -> Shape:
    """The head of an arrow that comes from `tail`."""
    x, y = towards(tip, tail, length)
    across, down = 0.45 * (tip[1] - y), 0.45 * (x - tip[0])
    return line([tip, (x + across, y + down), (x - across, y - down)], fill=colour, closed=True)


def arrow(points: Sequence[Point], colour: str, **paint: Any) -> list[Shape]:
    """The shaft and the head. The shaft stops short, or it would blunt the tip."""
    length = HEAD + 1.5
    shaft = [*points[:-1], towards(points[-1], points[-2], length - 1)]
    tip = head(points[-2], points[-1], colour, length)
    return [line(shaft, stroke=colour, width=2, **paint), tip]


def slot(number: Number, state: style.State, lit: bool) -> Shape:
    """The box behind a number."""
    look = style.LOOKS[state]
    fill = style.MARKER if lit and state != "hidden" else look.fill
    return box(number.bounds, 4, fill=fill, stroke=look.stroke, width=1, dashed=look.dashed)


def halo(outline: Shape) -> Shape:
    """A stroke of the highlighter, to go under `outline`."""
    return outline._replace(fill="none", stroke=style.MARKER, width=11, dashed=False)
