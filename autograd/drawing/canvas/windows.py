"""Parts of a picture that is too large to read whole: close-ups, tiles, and a small map."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil, hypot

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Bounds, Item, Number, Part, Point, Shape
from stepgrad.autograd.drawing.canvas.shapes import around, box

EDGE = 7  # kept clear around what a window shows, for its highlight


def union(boxes: Iterable[Bounds], margin: float = 0) -> Bounds:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts) - margin, min(tops) - margin, max(rights) + margin, max(bottoms) + margin


def size_of(bounds: Bounds) -> Point:
    return bounds[2] - bounds[0], bounds[3] - bounds[1]


def holds(outer: Bounds, inner: Bounds) -> bool:
    return all(outer[at] <= inner[at] and inner[at + 2] <= outer[at + 2] for at in (0, 1))


def _meets(a: Bounds, b: Bounds) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _bounds(item: Item) -> Bounds:
    return union(x.bounds for x in item.items) if isinstance(item, Part) else item.bounds


class Windows:
    """Where everything in a picture is, leaving out its footer."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.placed = [(item, _bounds(item)) for item in picture.scene.body]
        self.whole = union((bounds for _, bounds in self.placed), EDGE)
        self.nodes = [x for x in self.placed if isinstance(x[0], Part) and x[0].kind != "edge"]
        self.places: dict[str, list[Bounds]] = {}
        self.edges: dict[str, Shape] = {}
        for item, bounds in self.placed:
            if isinstance(item, Part) and item.kind == "edge":
                self.edges |= dict.fromkeys(item.keys, item.outline)
            elif isinstance(item, Part):
                for key in item.keys:
                    self.places.setdefault(key, []).append(bounds)
            is_node = isinstance(item, Part) and item.kind != "edge"
            for x in item.items if isinstance(item, Part) else [item]:
                if isinstance(x, Number):  # a number means little without the rest of its node
                    self.places.setdefault(x.key, []).append(bounds if is_node else x.bounds)

    def cut(self, window: Bounds) -> Picture:
        """Lines run out of the window, but a text or number is there whole or not at all."""

        def is_kept(x: Item) -> bool:
            return isinstance(x, Shape | Part) or holds(window, x.bounds)

        items = [
            x._replace(items=[*filter(is_kept, x.items)])
            if isinstance(x, Part) and not holds(window, bounds)
            else x
            for x, bounds in self.placed
            if _meets(window, bounds) and is_kept(x)
        ]
        scene = replace(self.picture.scene, items=items, window=window, footer=None)
        return Picture(scene, self.picture.frame, self.picture.detail)

    # Following the steps

    def lit(self, keys: Collection[str]) -> list[Bounds]:
        """The nodes and numbers that have these keys; if there are none, the ends of the edges."""
        found = {x: None for key in keys for x in self.places.get(key, ())}
        return [*found] or self.ends(keys)

    def ends(self, keys: Collection[str]) -> list[Bounds]:
        """The nodes at the ends of the edges that have these keys."""
        lines = [self.edges[key] for key in keys if key in self.edges]
        points = {point for x in lines for point in (x.start, x.steps[-1][-1])}
        return sorted({self._nearest(point) for point in points})

    def _nearest(self, point: Point) -> Bounds:
        x, y = point
        boxes = (bounds for _, bounds in self.nodes)
        return min(
            boxes, key=lambda b: hypot(max(b[0] - x, x - b[2], 0), max(b[1] - y, y - b[3], 0))
        )

    def covering(self, boxes: Sequence[Bounds], size: Point, most: int) -> list[Bounds]:
        """Windows of this size that hold all the boxes; none if more than `most` are needed."""
        groups: list[Bounds] = []
        for bounds in sorted(boxes):
            for at, group in enumerate(groups):
                width, height = size_of(union([group, bounds], EDGE))
                if width <= size[0] and height <= size[1]:
                    groups[at] = union([group, bounds])
                    break
            else:
                groups.append(bounds)
            if len(groups) > most:
                return []
        return [self._around(union([group], EDGE), size) for group in groups]

    def _around(self, bounds: Bounds, size: Point) -> Bounds:
        """Centred on `bounds`, short of the picture's ends. It grows if one node is too large."""
        growth = max(1, *(a / b for a, b in zip(size_of(bounds), size, strict=True)))
        middle = []
        for at, side in enumerate(size):
            low, high = self.whole[at] + growth * side / 2, self.whole[at + 2] - growth * side / 2
            wanted = (bounds[at] + bounds[at + 2]) / 2
            middle.append(min(max(wanted, low), high) if low < high else (low + high) / 2)
        return around(middle[0], middle[1], growth * size[0], growth * size[1])

    @cached_property
    def _outlines(self) -> list[Shape]:
        """Many lines would only be a smudge, and cost more to draw than the close-up."""
        lines = list({id(x): x for x in self.edges.values()}.values())
        faint = [x._replace(stroke=style.FAINT, width=6, dashed=False) for x in lines]
        return faint * (len(lines) <= 60) + [box(x, fill=style.FAINT) for _, x in self.nodes]

    def map(self, scale: float, lit: Sequence[Bounds], windows: Sequence[Bounds]) -> Picture:
        """The whole without its text, to be shown at this scale, with a frame for each window."""
        shapes: list[Item] = [*self._outlines, *(box(x, fill=style.BACKWARD) for x in lit)]
        left, top, right, bottom = union([self.whole], -1.5 / scale)
        for a, b, c, d in windows:
            inside = max(a, left), max(b, top), min(c, right), min(d, bottom)
            shapes.append(box(inside, stroke=style.FORWARD, width=2.5 / scale))
        return Picture(replace(self.picture.scene, items=shapes, window=self.whole, footer=None))

    # Paper

    def tiles(self, size: Point) -> list[Bounds]:
        """Cut between the nodes into pieces of this size, or as little larger as can be."""
        solid = [bounds for _, bounds in self.nodes]
        for item, _ in self.placed:
            if not isinstance(item, Part) or item.kind == "edge":
                marks = item.items if isinstance(item, Part) else [item]
                # The margin keeps a matrix with its name.
                solid += [union([x.bounds], 3) for x in marks if not isinstance(x, Shape)]
        found = []
        for left, right in _spans([x[::2] for x in solid], self.whole[::2], size[0]):
            column = [x for x in solid if left <= x[0] < right]
            reach = union(column, 30)  # lines that stray further are cut off
            ends = self.whole[1::2]
            if (left, right) != self.whole[::2]:
                ends = max(reach[1], ends[0]), min(reach[3], ends[1])
            for top, bottom in _spans([x[1::2] for x in column], ends, size[1]):
                found.append((left, top, right, bottom))
        return found


def _spans(solid: Sequence[Point], ends: Point, longest: float) -> list[Point]:
    """As few stretches as will do, parted at the widest gaps between the solid ones."""
    (start, end), gaps, reach = ends, {}, min(solid)[1]
    for low, high in sorted(solid):
        if low - reach > 6:
            gaps[(low + reach) / 2] = low - reach
        reach = max(reach, high)
    spans = []
    while end - start > longest and (ahead := [x for x in gaps if x > start]):
        near = [x for x in ahead if x - start <= longest] or ahead[:1]
        saving = [x for x in near if ceil((end - x) / longest) < ceil((end - start) / longest)]
        cut = max(saving, key=gaps.__getitem__) if saving else near[-1]
        spans.append((start, cut))
        start = cut
    return [*spans, (start, end)]
