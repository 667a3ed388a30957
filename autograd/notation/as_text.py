"""The tree as text, on one line where it can be."""

import re
from itertools import zip_longest

from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.tree import Equation, Math

# Text is built with these ANSI codes in it, and `plain` takes them out. Labels cannot hold any.
_CODES = {
    **{"value": "1;34", "upstream": "35", "local": "32", "contribution": "1;33"},
    **{"partial": "3", "result": "1", "heading": "1;4", "title": "1", "aside": "2"},
}
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_SIGNS = {",": ", ", tree.BLANK: "________"}
_WIDTH = 100


def plain(text: str) -> str:
    return re.sub("\x1b\\[[0-9;]*m", "", text)


def styled(style: str, text: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def math_text(math: Math) -> str:
    match math:
        case str():
            return f" {math} " if math in tree.SPACED else _SIGNS.get(math, math)
        case tree.Name():
            return str(math)
        case tree.Number():
            return math.digits
        case tree.Function(name):
            return name
        case tree.Row(items):
            return "".join(map(math_text, items))
        case tree.Brackets(inside, pair):
            return pair[0] + math_text(inside) + pair[1]
        case tree.Marked(part, inside):
            return styled(part, math_text(inside))
        case tree.Power(base, exponent):
            raised = _grouped(exponent)
            whole = re.fullmatch("-?[0-9]+", math_text(exponent))
            return math_text(base) + (whole[0].translate(_RAISED) if whole else f"^{raised}")
        case tree.Fraction(above, below):
            is_sum = isinstance(above, tree.Row) and {"+", "−"} & set(above.items)
            is_bare = not is_sum and not math_text(above).startswith("-")
            return f"{math_text(above if is_bare else tree.Brackets(above))}/{_grouped(below)}"
        case tree.Matrix(rows):
            return "[" + "; ".join(", ".join(map(math_text, cells)) for cells in rows) + "]"


def _grouped(math: Math) -> str:
    """On one line, a denominator or an exponent of several parts needs brackets."""
    if isinstance(math, tree.Row):
        whole = math.items[0] in ("∂", "√") or isinstance(math.items[0], tree.Function)
    else:
        whole = not isinstance(math, tree.Fraction) and not math_text(math).startswith("-")
    return math_text(math if whole else tree.Brackets(math))


def block(math: Math) -> list[str]:
    """Lines of equal length: several for a matrix, and for a row that holds one."""
    match math:
        case tree.Marked(_, tree.Matrix() as inside):
            return block(inside)
        case tree.Matrix(rows, shape):
            texts = [[plain(math_text(cell)) for cell in cells] for cells in rows]
            widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
            lines = ["  ".join(map(str.rjust, cells, widths)) for cells in texts]
            edges = ["[]"] if len(lines) == 1 else ["⎡⎤", *["⎢⎥"] * (len(lines) - 2), "⎣⎦"]
            lines = [f"{e[0]} {line} {e[1]}" for line, e in zip(lines, edges, strict=True)]
            return [line.center(len(shape)) for line in lines] + [shape.center(len(lines[0]))]
        case tree.Row(items):
            blocks = [block(item) for item in items]
            return [
                "".join(
                    line or " " * len(each[0]) for line, each in zip(lines, blocks, strict=True)
                )
                for lines in zip_longest(*blocks)
            ]
    return [plain(math_text(math))]


def equation_text(equation: Equation) -> list[str]:
    left, sides = math_text(equation.left), [math_text(side) for side in equation.sides]
    tall = any(map(tree.has_matrix, equation.sides))
    line = " = ".join([left, *sides])
    if not tall and len(plain(line)) <= _WIDTH:
        return [line]
    blocks = [block(side) for side in equation.sides] if tall else [[x] for x in sides]
    indent, lines = " " * len(plain(left)), list[str]()
    if len(indent) > _WIDTH / 4:
        indent, lines = " ", [left]
    for first, *others in blocks:
        lines += [f"{indent if lines else left} = {first}", *(f"{indent}   {x}" for x in others)]
    return [line.rstrip() for line in lines]
