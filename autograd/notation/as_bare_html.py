"""The tree as HTML that needs no stylesheet, for a notebook that is not trusted.

JupyterLab keeps `style` attributes there, and they stack the fractions. Other viewers drop those
too. What is then left must still be right, so a fraction holds a hidden slash and brackets.
"""

from html import escape

from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.tree import Equation, Math
from stepgrad.autograd.notation.words import has_chinese

_CELL = "padding:0 0.3em;border:none;background-color:white;white-space:nowrap;font-size:16px"
_SMALL = "font-size:12px"
_BRACKET = "padding:0 2px;border:1px solid"
_LINE = 78  # characters across a notebook's output
_APART = {*tree.SPACED, *"()[]|,-"}


def styled(tag: str, style: str, inside: str) -> str:
    return f'<{tag} style="{style}">{inside}</{tag}>'


def _hidden(text: str) -> str:
    return text and styled("span", "display:none", text)


def table(rows: list[list[str]], style: str = "") -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    shared = "display:inline-table;vertical-align:middle;margin:0;table-layout:auto;color:inherit"
    return styled("table", f"{shared};{style}", body)


def _cell(inside: str, style: str = "") -> str:
    return styled("td", f"{_CELL};{style}", inside)


class BareHtml:
    """`colours` has one for each part of the chain rule."""

    def __init__(self, colours: dict[str, str]) -> None:
        self.colours = colours

    def math(self, math: Math) -> str:
        match math:
            case tree.BLANK:
                return "________"
            case tree.Name():  # a bar over it stays a character
                stem, index, place = math.split()
                name = escape(stem) if has_chinese(stem) else f"<var>{escape(stem)}</var>"
                return name + self._small("sub", index) + place + self._small("sup", math.raised)
            case tree.Number():
                return styled("span", "white-space:nowrap", math.digits.replace("-", "−"))
            case tree.Row(items) if tree.has_matrix(math):
                return table([[_cell(self.math(x), "padding:0 0.15em") for x in items]])
            case tree.Row(items):
                return "".join(map(self._factor, items, (*items[1:], "+"), ("+", *items)))
            case tree.Brackets(inside, pair):
                return self.math(tree.row(pair[0], inside, pair[1]))
            case tree.Marked(part, inside):
                tag = "div" if tree.has_matrix(inside) else "span"
                return styled(tag, f"color:{self.colours[part]}", self.math(inside))
            case tree.Power(base, exponent):
                return self.math(base) + self._small("sup", self.math(exponent))
            case tree.Fraction(above, below):
                return self._fraction(math, above, below)
            case tree.Matrix(rows, shape):
                size = styled("div", f"{_SMALL};text-align:center", shape)
                return self._matrix(rows) + size
        return math_html(math).replace("<sup>", f'<sup style="{_SMALL}">')

    def _matrix(self, rows: tuple[tuple[Math, ...], ...]) -> str:
        """Columns that do not fit on the line go on below, after a →."""
        widest = max(len(plain(math_text(x))) for row in rows for x in row)
        count, blocks = max(1, _LINE // (widest + 2)), []
        for at in range(0, len(rows[0]), count):
            # The space keeps numbers apart where the padding is gone.
            texts = [[f"&ensp;{self.math(x)}" for x in row[at : at + count]] for row in rows]
            grid = table([[_cell(x, "text-align:right") for x in row] for row in texts])
            left = _cell("→") if at else _cell(_hidden("["), f"{_BRACKET};border-right:none")
            right = _cell(_hidden("]"), f"{_BRACKET};border-left:none")
            right = _cell("→") if at + count < len(rows[0]) else right
            cells = [left, _cell(grid, "padding:0"), right]
            blocks.append(table([cells], "border-collapse:separate;margin-top:0.4em"))
        return "<br>".join(blocks)

    def _factor(self, math: Math, after: Math, before: Math) -> str:
        """On one line, 1/2 before x would read as 1/(2x)."""
        touches = any(not (isinstance(x, str) and x in _APART) for x in (before, after))
        inside = math.inside if isinstance(math, tree.Marked) else math
        if touches and isinstance(inside, tree.Fraction):
            return _hidden("(") + self.math(math) + _hidden(")")
        return self.math(math)

    def _small(self, tag: str, inside: str) -> str:
        return inside and styled(tag, _SMALL, inside)

    def _fraction(self, whole: tree.Fraction, above: Math, below: Math) -> str:
        def half(part: Math) -> str:
            is_bare = isinstance(whole, tree.Derivative) or not isinstance(
                part, (tree.Row, tree.Fraction, tree.Marked)
            )
            return self.math(part) if is_bare else _hidden("(") + self.math(part) + _hidden(")")

        block = "display:block;padding:0 0.15em"
        top = styled("span", f"{block};border-bottom:1px solid", half(above))
        inside = top + _hidden("/") + styled("span", block, half(below))
        return styled(
            "span", "display:inline-block;vertical-align:middle;text-align:center", inside
        )

    def equation(self, equation: Equation) -> str:
        """A line breaks before an = if it can, and else before a sign."""
        pieces = [self.math(equation.left)]
        for side in equation.sides:
            first, *others = tree.pieces(side) if tree.has_matrix(side) else [tree.row(side)]
            pieces += map(self.math, [tree.row("=", *first.items), *others])
        if not any(map(tree.has_matrix, equation.sides)):
            pieces = [styled("span", "display:inline-block;margin:0.1em 0", x) for x in pieces]
        return styled("div", "margin:0.2em 0 0.2em 1em", " ".join(pieces))
