"""The tree as HTML."""

from html import escape

from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.tree import Equation, Math
from stepgrad.autograd.notation.words import has_chinese

_SIGNS = {"-": "−", ",": ", ", "·": "\u2009·\u2009", " ": "\u2009"}
_SIGNS |= {tree.NEXT: "<sup>+</sup>"}
_SIGNS |= {tree.TRANSPOSED: "<sup>T</sup>", tree.BLANK: '<span class="blank"></span>'}


def span(classes: str, inside: str, attributes: str = "") -> str:
    return f'<span class="{classes}"{attributes}>{inside}</span>'


def math_html(math: Math) -> str:
    """Spans that `math.css` typesets, which needs no mathematics font and no script."""
    match math:
        case str():
            # The spaces let a long sum break at its signs.
            return f" {escape(math)} " if math in tree.SPACED else _SIGNS.get(math, math)
        case tree.Name(raised=layer):
            stem, index, place = math.split()
            lowered, raised = index and f"<sub>{index}</sub>", layer and f"<sup>{layer}</sup>"
            start = '<var class="bar">' if tree.unbarred(stem) else "<var>"
            if has_chinese(stem):
                start = start.replace(">", ' style="font-style:normal">')
            return f"{start}{escape(tree.unbarred(stem) or stem)}</var>{lowered}{place}{raised}"
        case tree.Number(asked=asked):
            digits = math.digits.replace("-", "−")
            return span("answer", digits) if asked else digits
        case tree.Function(name):
            return escape(name)
        case tree.Row(items):
            return "".join(map(math_html, items))
        case tree.Brackets(inside, pair):
            if any(isinstance(part, tree.Fraction) for part in tree.walk(inside)):
                return span("bars" if pair == "||" else "brackets", span("row", math_html(inside)))
            return pair[0] + math_html(inside) + pair[1]
        case tree.Marked(part, inside):
            return span(part, math_html(inside))
        case tree.Power(base, exponent):
            return f"{math_html(base)}<sup>{math_html(exponent)}</sup>"
        case tree.Fraction(above, below):
            halves = span("above", math_html(above)) + span("below", math_html(below))
            return span("fraction", halves)
        case tree.Matrix(rows, shape):
            cells = "".join(f"<span>{math_html(cell)}</span>" for cells in rows for cell in cells)
            columns = f' style="grid-template-columns:repeat({len(rows[0])},auto)"'
            return span("matrix", span("cells", cells, columns) + span("shape", shape))


def equation_html(equation: Equation) -> str:
    """A line may break before each =, and before each sign between matrices."""
    pieces = [math_html(equation.left)]
    for side in equation.sides:
        first, *others = map(math_html, tree.pieces(side) if tree.has_matrix(side) else [side])
        pieces += [f"= {first}", *others]
    return f'<div class="equation">{" ".join(span("side", piece) for piece in pieces)}</div>'
