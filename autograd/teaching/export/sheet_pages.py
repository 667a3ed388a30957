"""A sheet on A4 pages: the heading, the graph, then the steps. It loads matplotlib."""

from collections.abc import Sequence
from functools import partial

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.teaching.export.outline import Section, split
from stepgrad.autograd.teaching.export.pages import (
    PHASE_COLOURS,
    Page,
    formula_head,
    passages,
    pen,
    shrunk,
)
from stepgrad.autograd.teaching.export.paper import A4, MARGIN, TEXT, Heading, Piece

WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - 2 * MARGIN
SIZE = 14.3  # of equations, so that a matrix's entries have 9 pt
INDENT = 20


def sheet_pages(heading: Heading, graph: Sequence[Piece], steps: Sequence[Section]) -> list[Page]:
    flow = _Flow(heading.formula)
    flow.add(pen(22, bold=True).paragraph(heading.title, WIDTH), 8)
    for fields in lines_of([_field(x) for x in heading.fields], WIDTH, 18):
        flow.add(fields, 8)
    flow.add(formula_head(heading.formula, 16, WIDTH, 70), 8)
    for paragraph in heading.paragraphs:
        flow.add(shrunk(partial(_paragraph, paragraph), 13, WIDTH, HEIGHT), 8)
    for piece in graph:
        if not piece.is_turned:
            flow.add_piece(piece)
    for step in steps:
        for part in split(step, lambda x: _block(x, SIZE).height <= HEIGHT):
            flow.add(shrunk(partial(_block, part), SIZE, WIDTH, HEIGHT), 14)
    first, *others = flow.pages
    return [first, *(_turned(piece) for piece in graph if piece.is_turned), *others]


def graph_pages(graph: Sequence[Piece]) -> list[Page]:
    """Each piece alone on a page of its own size, for LaTeX to include."""
    sizes = [(round(x.width), round(x.height)) for x in graph]
    return [
        Page(size, [], [(x.picture, (0, 0, *size))]) for x, size in zip(graph, sizes, strict=True)
    ]


class _Flow:
    """Fills pages from the top down."""

    def __init__(self, formula: str) -> None:
        self.running_head = formula_head(formula, TEXT, WIDTH, 34).from_corner(MARGIN, MARGIN - 36)
        self.pages, self.y = [Page(A4, [], [])], float(MARGIN)

    def _make_room(self, height: float) -> None:
        if self.y + height > MARGIN + HEIGHT:
            self.pages.append(Page(A4, [*self.running_head], []))
            self.y = MARGIN

    def add(self, group: Group, gap: float) -> None:
        if group.height:
            self._make_room(group.height)
            self.pages[-1].items.extend(group.from_corner(MARGIN, self.y))
            self.y += group.height + gap

    def add_piece(self, piece: Piece) -> None:
        caption = pen(TEXT, style.MUTED).paragraph(piece.caption, WIDTH)
        self._make_room(caption.height + piece.height)
        self.add(caption, 0)
        area = (A4[0] - piece.width) / 2, self.y, piece.width, piece.height
        self.pages[-1].pictures.append((piece.picture, area))
        self.y += piece.height + 10


def _turned(piece: Piece) -> Page:
    caption = pen(TEXT, style.MUTED).paragraph(piece.caption, WIDTH).from_corner(MARGIN, MARGIN)
    area = (A4[1] - piece.width) / 2, (A4[0] - piece.height) / 2, piece.width, piece.height
    return Page((A4[1], A4[0]), caption, [(piece.picture, area)])


def _paragraph(text: str, size: float) -> Group:
    return pen(size).paragraph(text, WIDTH)


def _field(name: str) -> Group:
    rule = line([(-70, 8), (70, 8)], stroke=style.MUTED, width=0.8)
    return row([pen(13).paragraph(name, WIDTH - 150), Group(140, 28, [rule])], 6)


def _block(step: Section, size: float) -> Group:
    width = WIDTH - INDENT
    heading = pen(17, PHASE_COLOURS.get(step.phase, style.INK), bold=True).write(step.heading)
    title = pen(13, bold=True).paragraph(f"{step.number}. {step.title}", WIDTH)
    body = lines_of([*passages(step, size, TEXT, width)], width, 3 * size, top=True)
    body.append(pen(TEXT, style.MUTED).paragraph(step.note, width))
    indented = row([Group(INDENT, 0), stack(body, 8, left=True)])
    return stack([*[heading] * step.opens, title, indented], 7, left=True)
