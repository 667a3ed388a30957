"""What a slide shows of the graph: all of it, or the step from close up with a map of the whole."""

from collections.abc import Sequence
from typing import NamedTuple

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Mark
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Bounds, Point
from stepgrad.autograd.drawing.canvas.shapes import around, box
from stepgrad.autograd.drawing.canvas.windows import Windows, holds, size_of, union
from stepgrad.autograd.teaching.export.pages import Area
from stepgrad.autograd.teaching.steps.step import Step

READABLE, COMFORTABLE, LARGEST = 21, 24, 34  # text on a slide 1920 wide: 14 px at 1280 is 21
MAP = 230, 120  # the width of the strip beside a close-up, or the height of the one above it
GAP = 44  # between two windows, which must not look like one
MOST_SLIDES = 4  # for one step; a step that is spread wider shows the whole graph


class Shot(NamedTuple):
    """The graph on one slide."""

    pictures: list[tuple[Picture, Area]]
    items: list[Mark]


class Stage:
    def __init__(self, pictures: Sequence[Picture], steps: Sequence[Step], area: Area) -> None:
        self.pictures, self.area, self.is_wide = pictures, area, area[2] > 2 * area[3]
        self.windows = [Windows(picture) for picture in pictures]
        left, top, width, height = area
        whole, smallest = union(x.whole for x in self.windows), pictures[0].smallest_text
        self.text_size = pictures[0].text_size((width, height))
        if self.text_size < READABLE:  # the legend is the first to go
            self.pictures = [x.cut(whole) for x in self.windows]
            self.text_size = smallest * min(width / size_of(whole)[0], height / size_of(whole)[1])
        self.follows = self.text_size < READABLE
        if self.is_wide:
            self.view = left, top, width - MAP[0], height
            self.corner = left + width - MAP[0] + 20, top + 8, MAP[0] - 36, height - 16
        else:
            self.view = left, top + MAP[1], width, height - MAP[1]
            self.corner = left + width - 400, top, 390, MAP[1] - 14
        # For each step its slides, and for each slide its windows. No window is the whole graph.
        self.plan: list[list[list[Bounds]]] = [[[]] for _ in steps]
        self.breaks = 0  # how often a step does not fit one window
        if self.follows:
            plans = [self._plan(steps, size / smallest) for size in (COMFORTABLE, READABLE + 0.1)]
            self.breaks, self.plan = min(plans, key=lambda plan: plan[0])

    def _plan(self, steps: Sequence[Step], scale: float) -> tuple[int, list[list[list[Bounds]]]]:
        size = self.view[2] / scale, self.view[3] / scale
        plan, breaks, last = [], 0, list[Bounds]()
        for step in steps:
            windows = self.windows[step.picture]
            lit = windows.lit(step.highlight)
            wanted = lit + windows.ends(step.highlight)
            if len(last) != 1 or not lit or not holds(last[0], union(wanted, 6)):  # else keep still
                last = windows.covering(wanted, size, 1) or windows.covering(lit, size, 1)
            slides = [last]
            if lit and not last:
                slides = self._spread(windows, lit, size)
                breaks += len(slides) if slides[0] else 2 * MOST_SLIDES
            breaks += 2 * MOST_SLIDES * any(size_of(x)[0] > size[0] + 0.1 for x in last)
            plan.append(slides)
        return breaks, plan

    def _spread(self, windows: Windows, lit: list[Bounds], size: Point) -> list[list[Bounds]]:
        """Two windows on one slide, as for the ends of a long edge; or else a few slides."""
        gap = GAP * size[0] / self.view[2]
        half = ((size[0] - gap) / 2, size[1]) if self.is_wide else (size[0], (size[1] - gap) / 2)
        pair = windows.covering(lit, half, 2)
        if len(pair) == 2 and all(size_of(x)[0] < half[0] + 0.1 for x in pair):
            return [sorted(pair, key=lambda x: x[not self.is_wide])]
        return [[x] for x in windows.covering(lit, size, MOST_SLIDES)] or [[]]

    def shot(self, step: Step, shown: list[Bounds]) -> Shot:
        if not shown:
            share = min(1, LARGEST / self.text_size)
            left, top, width, height = self.area
            left, top = left + width * (1 - share) / 2, top + height * (1 - share) / 2
            return Shot(
                [(self.pictures[step.picture], (left, top, share * width, share * height))], []
            )
        windows, (left, top, width, height) = self.windows[step.picture], self.view
        areas, items = [self.view], list[Mark]()
        if len(shown) == 2:
            x, y = ((width + GAP) / 2, 0) if self.is_wide else (0, (height + GAP) / 2)
            areas = [(left + n * x, top + n * y, width - x, height - y) for n in (0, 1)]
            gap = (GAP - 16, height) if self.is_wide else (width, GAP - 16)
            items.append(box(around(left + width / 2, top + height / 2, *gap), fill=style.PANEL))
        pictures = [(windows.cut(x), area) for x, area in zip(shown, areas, strict=True)]
        scale = min(a / b for a, b in zip(self.corner[2:], size_of(windows.whole), strict=True))
        wide, high = (scale * side for side in size_of(windows.whole))
        x, y = self.corner[0] + self.corner[2] - wide, self.corner[1]
        items.append(box((x - 6, y - 6, x + wide + 6, y + high + 6), 6, stroke=style.FAINT))
        small = windows.map(scale, windows.lit(step.highlight), shown)
        return Shot([*pictures, (small, (x, y, wide, high))], items)
