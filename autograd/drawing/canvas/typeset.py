"""Any piece of the formula tree as a group, for a picture, a slide or a sheet."""

from itertools import groupby

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, bracketed, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.lettering import ITALIC, LOWERED, RAISED, UPRIGHT, marked
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.gradients import in_notation
from stepgrad.autograd.notation.tree import Equation, Math
from stepgrad.autograd.notation.words import has_chinese

_SIGNS = {tree.MINUS: "−", ",": ", ", tree.TRANSPOSED: f"{RAISED}T{UPRIGHT}"}


def _inline(math: Math) -> str | None:
    """As one text, if it can be. A browser then spaces it well in whatever font it has."""
    match math:
        case str() if math != tree.BLANK:
            return f" {math} " if math in tree.SPACED else _SIGNS.get(math, math)
        case tree.Name(raised=layer):
            stem, index, place = math.split()
            stem = marked(UPRIGHT if has_chinese(stem) else ITALIC, stem)
            return stem + marked(LOWERED, index) + place + marked(RAISED, layer)
        case tree.Number():
            return math.digits.replace("-", "−")
        case tree.Function(name):
            return name
        case tree.Power(base, tree.Number() as exponent) if below := _inline(base):
            return below + marked(RAISED, _inline(exponent) or "")
        case tree.Brackets(inside, pair) if text := _inline(inside):
            return pair[0] + text + pair[1]
        case tree.Row(items) if all(texts := [_inline(item) or "" for item in items]):
            return "".join(texts)
    return None


def typeset(math: Math, pen: Pen) -> Group:
    math, size, centred = in_notation(math), pen.size, pen._replace(anchor="middle")
    if (text := _inline(math)) is not None:
        return pen.write(text)
    match math:
        case tree.Row(items):
            groups = []
            for is_text, run in groupby(items, lambda item: bool(_inline(item))):
                groups += [typeset(x, pen) for x in ([tree.row(*run)] if is_text else run)]
            return row(groups)
        case tree.Marked(part, inside):
            bold = part in ("value", "contribution", "result") and not tree.has_matrix(inside)
            pen = pen._replace(colour=style.PARTS[part], bold=bold, italic=part == "partial")
            return typeset(inside, pen)
        case tree.Brackets(inside, pair):
            body = typeset(inside, pen)
            grown = pen.scaled(min(2, body.height / size / 1.24) if body.height > 2 * size else 1)
            return row([grown.write(pair[0]), body, grown.write(pair[1])])
        case tree.Power(base, exponent):
            body = typeset(base, pen._replace(anchor="end"))
            small = typeset(exponent, pen.scaled(0.7)._replace(anchor="start"))
            return row([body, small._replace(axis=small.height / 2 + body.above - 0.65 * size)])
        case tree.Fraction(above, below):
            top, bottom = typeset(above, centred), typeset(below, centred)
            half = max(top.width, bottom.width) / 2 + 0.15 * size
            bar = line([(-half, 0), (half, 0)], stroke=pen.colour, width=0.055 * size)
            whole = stack([top, Group(2 * half, 0.12 * size, [bar]), bottom])
            return whole._replace(axis=(top.height - bottom.height) / 2)
        case tree.Matrix():
            return _matrix(math, pen.scaled(0.85)._replace(anchor="end"))
    y, half = 0.85 * size, 3 * size  # what is left is a blank
    rule = line([(-half, y), (half, y)], stroke=style.MUTED, width=0.8)
    return Group(2 * half, 2 * y, [rule], axis=0.2 * size)


def _matrix(matrix: tree.Matrix, pen: Pen) -> Group:
    columns = [[typeset(cell, pen) for cell in x] for x in zip(*matrix.rows, strict=True)]
    pitch = max(cell.height for column in columns for cell in column)
    stacks = [stack([x._replace(height=pitch) for x in column], right=True) for column in columns]
    margin = Group(0.25 * pen.size, 0)
    cells = row([margin, row(stacks, 0.8 * pen.size), margin])
    shape = pen.scaled(0.72)._replace(colour=style.MUTED, anchor="middle").write(matrix.shape)
    whole = stack([bracketed(cells, pen.size, pen.colour), shape])
    return whole._replace(width=whole.width + 0.3 * pen.size, axis=-shape.height / 2)


def typeset_equation(equation: Equation, pen: Pen, width: float) -> Group:
    """Lines break before an =, and inside a side only if it is longer than a line."""
    groups = []
    for at, side in enumerate((equation.left, *equation.sides)):
        first, *others = tree.pieces(side)
        pieces = [tree.row("=", *first.items) if at else first, *others]
        whole = typeset(tree.row(*pieces), pen)
        groups += [whole] if whole.width <= width - pen.size else [typeset(x, pen) for x in pieces]
    return stack(lines_of(groups, width, indent=pen.size), 0.4 * pen.size, left=True)
