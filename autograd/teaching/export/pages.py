"""What slides and printed sheets share: a page, and a step typeset. It loads matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import NamedTuple

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, Pen, lines_of, stack
from stepgrad.autograd.drawing.canvas.painting import SETTINGS, width_in_ems
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Scene
from stepgrad.autograd.drawing.canvas.typeset import typeset_equation
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.autograd.teaching.export.outline import Section

LONGEST_HEAD = 240  # characters of the formula above the picture
PHASE_COLOURS = {"forward": style.FORWARD, "backward": style.BACKWARD}
PHASE_COLOURS["update"] = style.PARTS["upstream"]
pen = partial(Pen, measure=width_in_ems)

Area = tuple[float, float, float, float]  # left, top, width, height


class Page(NamedTuple):
    """Each of `pictures` is fitted to its area, over the `items`."""

    size: tuple[int, int]
    items: list[Mark]
    pictures: list[tuple[Picture, Area]]

    def figure(self, per_inch: float) -> Figure:
        wide, high = self.size
        figure = Figure(figsize=(wide / per_inch, high / per_inch), facecolor=style.PAPER)
        Picture(Scene(list(self.items), paper=self.size)).paint(figure)
        for picture, (left, top, width, height) in self.pictures:
            area = left / wide, 1 - (top + height) / high, width / wide, height / high
            picture.paint(figure, area)
        return figure


def to_pdf(pages: Iterable[Page], per_inch: float = 96) -> bytes:
    file = BytesIO()
    with matplotlib.rc_context(SETTINGS), PdfPages(file, metadata={"CreationDate": None}) as pdf:
        for page in pages:
            pdf.savefig(page.figure(per_inch), facecolor=style.PAPER)
    return file.getvalue()


def fits(group: Group, width: float, height: float) -> bool:
    return group.width <= width + 1 and group.height <= height


def shrunk(set_in: Callable[[float], Group], size: float, width: float, height: float) -> Group:
    """The last resort, for what cannot be broken or split: smaller type."""
    while not fits(group := set_in(size), width, height) and size > 2:
        size *= 0.92
    return group


def formula_head(formula: str, size: float, width: float, height: float) -> Group:
    text = shorten(formula, LONGEST_HEAD)
    return shrunk(lambda size: pen(size).paragraph(text, width), size, width, height)


def passages(step: Section, size: float, small: float, width: float) -> Iterator[Group]:
    """Equations in type of this `size`, under `small` captions."""
    for caption, phrases, equations in step.passages:
        rows = [typeset_equation(each, pen(size), width) for each in equations]
        pens = [(x, pen(small, style.PARTS.get(part, style.MUTED))) for x, part in phrases]
        words = [p.write(x) if len(pens) > 1 else p.paragraph(x, width) for x, p in pens]
        rows = [*lines_of(words, width)] * bool(caption) + lines_of(rows, width, 2 * size)
        yield stack(rows, 0.4 * size, left=True)
