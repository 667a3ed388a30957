"""The trace table typeset, as one picture or on A4 pages. It loads matplotlib."""

from collections.abc import Sequence
from itertools import accumulate

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, Pen, stack
from stepgrad.autograd.drawing.canvas.painting import width_in_ems
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Scene
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.notation.tree import Math
from stepgrad.autograd.teaching.export.pages import Page, formula_head, to_pdf
from stepgrad.autograd.teaching.export.paper import A4, MARGIN

SIZE, GAP = 16, 18


def table_bytes(
    title: str,
    formula: str,
    lead: str,
    heads: tuple[str, str],
    grid: Sequence[Sequence[Math | None]],
    format: str,
) -> bytes:
    half = len(grid[0]) // 2
    pen = Pen(SIZE, measure=width_in_ems)
    bold = pen._replace(bold=True)
    rows = [[Group(0, 0) if x is None else typeset(x, pen) for x in cells] for cells in grid]
    widths = [max(cell.width for cell in column) + 2 for column in zip(*rows, strict=True)]
    for end, words in zip((half, 2 * half), heads, strict=True):
        widths[end - 1] += max(0, bold.width(words) - sum(widths[end - half : end]))
    widths[half - 1] += 2 * GAP
    *lefts, width = accumulate(widths, initial=0.0)

    def band(cells: Sequence[Group], places: Sequence[float], ink: str) -> Group:
        above = max(x.above for x in cells) + 5
        height = above + max(x.height - x.above for x in cells) + 5
        top, middle = -height / 2, lefts[half] - GAP - width / 2
        items: list[Mark] = [
            line([(-width / 2, -top), (width / 2, -top)], stroke=ink, width=0.8),
            line([(middle, top), (middle, -top)], stroke=style.LINE, width=0.8),
        ]
        for cell, left in zip(cells, places, strict=True):
            items += cell.from_corner(left - width / 2, top + above - cell.above)
        return Group(width, height, items)

    head = band([bold.write(x) for x in heads], lefts[::half], style.INK)
    bands = [band(cells, lefts, style.FAINT) for cells in rows]
    note = pen.scaled(0.85)._replace(colour=style.MUTED).paragraph(lead, width)
    typed = formula_head(formula, 1.1 * SIZE, width, 5 * SIZE)
    top = stack([bold.scaled(1.4).write(title), typed, note, Group(0, 4)], 8, left=True)
    if format != "pdf":
        return Picture(Scene([*stack([top, head, *bands], left=True).at(0, 0)])).render(format)
    # A wide table turns the paper on its side, and then gets smaller type.
    paper = A4 if width <= 1.25 * (A4[0] - 2 * MARGIN) else A4[::-1]
    scale = max(1.2, width / (paper[0] - 2 * MARGIN))
    pages, used = [[top, head]], top.height + head.height
    for each in bands:
        if (used := used + each.height) > scale * (paper[1] - 2 * MARGIN):
            pages, used = [*pages, [typed, head]], typed.height + head.height + each.height
        pages[-1].append(each)
    size = round(scale * paper[0]), round(scale * paper[1])
    marks = [stack(x, left=True).from_corner(scale * MARGIN, scale * MARGIN) for x in pages]
    return to_pdf((Page(size, items, []) for items in marks), 96 * size[0] / paper[0])
