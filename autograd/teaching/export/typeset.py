"""Steps as texts and lines at fixed places, for slides and PDF. It loads matplotlib."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import moved
from stepgrad.autograd.drawing.canvas.painting import quiet_fonts, width_in_ems
from stepgrad.autograd.drawing.canvas.scene import Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import box as rectangle
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.notation.tree import (
    BLANK,
    SPACED,
    TRANSPOSED,
    Brackets,
    Equation,
    Fraction,
    Function,
    Marked,
    Math,
    Matrix,
    Name,
    Number,
    Power,
    Row,
    has_matrix,
)
from stepgrad.autograd.teaching.export.outline import Section

COLOURS = {
    **dict.fromkeys(("contribution", "partial", "result"), style.BACKWARD),
    **{"value": style.FORWARD, "upstream": "#7b3294", "local": style.PARAMETER},
}


class Pen(NamedTuple):
    size: float
    colour: str = style.INK
    bold: bool = False
    italic: bool = False

    def scaled(self, factor: float) -> Pen:
        return self._replace(size=self.size * factor)


class Box(NamedTuple):
    """It starts at x = 0 and reaches `above` and `below` the middle of its line, y = 0."""

    width: float
    above: float = 0
    below: float = 0
    items: Sequence[Text | Shape] = ()

    @property
    def height(self) -> float:
        return self.above + self.below

    def at(self, x: float, y: float) -> list[Text | Shape]:
        return [moved(item, x, y) for item in self.items]

    def lifted(self, by: float) -> Box:
        return Box(self.width, self.above + by, self.below - by, self.at(0, -by))


def text(words: str, pen: Pen) -> Box:
    with quiet_fonts():
        width = width_in_ems(words, pen.bold) * pen.size
    item = Text(0, 0, words, pen.size, pen.colour, "start", pen.bold, pen.italic)
    return Box(width, 0.62 * pen.size, 0.62 * pen.size, [item])


def across(boxes: Sequence[Box], gap: float = 0) -> Box:
    x, items = 0.0, list[Text | Shape]()
    for box in boxes:
        items += box.at(x, 0)
        x += box.width + gap
    return Box(x - gap, max(b.above for b in boxes), max(b.below for b in boxes), items)


def down(boxes: Sequence[Box], gap: float = 0) -> Box:
    """Flush left, with y = 0 at the top."""
    y, items = 0.0, list[Text | Shape]()
    for box in boxes:
        items += box.at(0, y + box.above)
        y += box.height + gap
    return Box(max((b.width for b in boxes), default=0), 0, max(y - gap, 0), items)


def lines_of(boxes: Sequence[Box], width: float, gap: float = 0, indent: float = 0) -> list[Box]:
    """As many to a line as fit."""
    rows: list[list[Box]] = []
    used = 0.0
    for box in boxes:
        if not rows or used + box.width > width:
            used = indent if rows else 0
            rows.append([Box(indent)] if used else [])
        rows[-1].append(box)
        used += box.width + gap
    return [across(row, gap) for row in rows]


def paragraph(words: str, pen: Pen, width: float) -> Box:
    """Lines break at spaces, and after any Chinese character but before no full stop."""
    lines = [""]
    for word in re.findall(r"[^\s\u2e80-\uffff]{1,30}[，。：；）]?\s*|\S[，。：；）]?\s*", words):
        if lines[-1] and text(lines[-1] + word.rstrip(), pen).width > width:
            lines.append("")
        lines[-1] += word
    return down([text(each.rstrip(), pen) for each in lines], 0.15 * pen.size)


def typeset(math: Math, pen: Pen) -> Box:
    size = pen.size
    match math:
        case str():
            return _sign(math, pen)
        case Name(_, layer):
            stem, index, place = math.split()
            parts = [text(stem, pen._replace(italic=True))]
            for script, lift in ((index, -0.28), (layer, 0.38)):
                parts += [text(script, pen.scaled(0.7)).lifted(lift * size)] if script else []
            return across([*parts, text(place, pen)] if place else parts, 0.03 * size)
        case Number():
            return text(math.digits.replace("-", "−"), pen)
        case Function(name):
            return text(name, pen)
        case Row(items):
            return across([typeset(item, pen) for item in items])
        case Marked(part, inside):
            bold = part in ("value", "contribution", "result") and not isinstance(inside, Matrix)
            return typeset(inside, Pen(size, COLOURS[part], bold, italic=part == "partial"))
        case Brackets(inside, pair):
            body = typeset(inside, pen)
            grown = pen.scaled(min(2, body.height / size / 1.24)) if body.height > 2 * size else pen
            return across([text(pair[0], grown), body, text(pair[1], grown)])
        case Power(base, exponent):
            body, small = typeset(base, pen), typeset(exponent, pen.scaled(0.7))
            return across([body, small.lifted(body.above - 0.65 * size + small.below)])
        case Fraction(above, below):
            top, bottom = typeset(above, pen), typeset(below, pen)
            width, gap = max(top.width, bottom.width) + 0.3 * size, 0.06 * size
            items_ = [
                *top.at((width - top.width) / 2, -top.below - gap),
                line([(0, 0), (width, 0)], stroke=pen.colour, width=0.055 * size),
                *bottom.at((width - bottom.width) / 2, bottom.above + gap),
            ]
            return Box(width, top.height + gap, bottom.height + gap, items_)
        case Matrix():
            return _matrix(math, pen.scaled(0.85))


def _sign(sign: str, pen: Pen) -> Box:
    if sign == BLANK:
        y, width = 0.6 * pen.size, 6 * pen.size
        return Box(width, 1.6 * y, y, [line([(0, y), (width, y)], stroke=style.MUTED, width=0.8)])
    if sign == TRANSPOSED:
        return text("T", pen.scaled(0.7)).lifted(0.38 * pen.size)
    return text(f" {sign} " if sign in SPACED else {"-": "−", ",": ", "}.get(sign, sign), pen)


def _matrix(matrix: Matrix, pen: Pen) -> Box:
    size = pen.size
    columns = [[typeset(cell, pen) for cell in x] for x in zip(*matrix.rows, strict=True)]
    pitch = max(cell.height for cell in columns[0])
    half, x, items = pitch * len(matrix.rows) / 2, 0.55 * size, list[Text | Shape]()
    for column in columns:
        x += max(cell.width for cell in column)
        for place, cell in enumerate(column):
            items += cell.at(x - cell.width, pitch * place + cell.above - half)
        x += 0.8 * size
    width, reach = x - 0.25 * size, half + 0.12 * size
    for edge, tip in ((0.15 * size, 0.45 * size), (width - 0.15 * size, width - 0.45 * size)):
        corners = [(tip, -reach), (edge, -reach), (edge, reach), (tip, reach)]
        items.append(line(corners, stroke=pen.colour, width=0.06 * size))
    shape = text(matrix.shape, Pen(0.72 * size, style.MUTED))
    items += shape.at((width - shape.width) / 2, reach + shape.above + 0.1 * size)
    return Box(width, reach, reach + shape.height + 0.1 * size, items)


def _pieces(math: Math, pen: Pen, width: float, lead: Sequence[Math] = ()) -> Iterator[Box]:
    """A side whole if it fits a line, or else cut before each +; failing that, before each ×."""
    whole = typeset(Row((*lead, math)), pen)
    if whole.width <= width or not isinstance(math, Row):
        yield whole
        return
    cuts = ("+",) if "+" in math.items and not has_matrix(math) else ("+", "×", "·", "⊙")
    piece = list(lead)
    for item in math.items:
        if item in cuts:
            yield typeset(Row(tuple(piece)), pen)
            piece = []
        piece.append(item)
    yield typeset(Row(tuple(piece)), pen)


def equation_box(equation: Equation, pen: Pen, width: float) -> Box:
    pieces = list(_pieces(equation.left, pen, width))
    for side in equation.sides:
        pieces += _pieces(side, pen, width - pen.size, ["="])
    lines = lines_of(pieces, width, indent=pen.size)
    return lines[0] if len(lines) == 1 else down(lines, 0.4 * pen.size)


def groups(section: Section, size: float, width: float) -> list[Box]:
    """A box for each caption, with its equations."""
    boxes = []
    for caption, phrases, equations in section.passages:
        rows = [equation_box(each, Pen(size), width) for each in equations]
        if caption:
            pens = ((x, Pen(0.7 * size, COLOURS.get(part, style.MUTED))) for x, part in phrases)
            rows.insert(0, across([paragraph(x, pen, width) for x, pen in pens], 0.2 * size))
        else:
            rows = lines_of(rows, width, gap=2 * size)
        boxes.append(down(rows, 0.4 * size))
    return boxes


def card(inside: Box, pad: float, width: float = 0) -> Box:
    width, height = max(width, inside.width + 2 * pad), inside.height + 1.6 * pad
    border = rectangle(
        (0, 0, width, height), 0.6 * pad, fill=style.PAPER, stroke=style.FAINT, width=1
    )
    return Box(width, 0, height, [border, *inside.at(pad, 0.8 * pad + inside.above)])
