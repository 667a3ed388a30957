"""Steps as text for a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING

from stepgrad.autograd.notation.tree import (
    BLANK,
    SPACED,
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
from stepgrad.autograd.teaching.words import Words

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.steps.step import Step

# Text is built with these ANSI codes in it, and `plain` takes them out. Labels cannot hold any.
_CODES = {
    **{"value": "1;34", "upstream": "35", "local": "32", "contribution": "1;33"},
    **{"partial": "3", "result": "1", "heading": "1;4", "title": "1", "aside": "2"},
}
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_WIDTH = 100


def plain(text: str) -> str:
    return re.sub("\x1b\\[[0-9;]*m", "", text)


def _styled(style: str, text: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def math_text(math: Math) -> str:
    match math:
        case str():
            return f" {math} " if math in SPACED else {",": ", ", BLANK: "________"}.get(math, math)
        case Name():
            return str(math)
        case Number():
            return math.digits
        case Function(name):
            return name
        case Row(items):
            return "".join(map(math_text, items))
        case Brackets(inside, pair):
            return pair[0] + math_text(inside) + pair[1]
        case Marked(part, inside):
            return _styled(part, math_text(inside))
        case Power(base, exponent):
            raised = _grouped(exponent)
            whole = re.fullmatch("-?[0-9]+", math_text(exponent))
            return math_text(base) + (whole[0].translate(_RAISED) if whole else f"^{raised}")
        case Fraction(above, below):
            is_sum = isinstance(above, Row) and {"+", "−"} & set(above.items)
            is_bare = not is_sum and not math_text(above).startswith("-")
            return f"{math_text(above if is_bare else Brackets(above))}/{_grouped(below)}"
        case Matrix(rows):
            return "[" + "; ".join(", ".join(map(math_text, cells)) for cells in rows) + "]"


def _grouped(math: Math) -> str:
    """On one line, a denominator or an exponent of several parts needs brackets."""
    if isinstance(math, Row):
        whole = math.items[0] in ("∂", "√") or isinstance(math.items[0], Function)
    else:
        whole = not isinstance(math, Fraction) and not math_text(math).startswith("-")
    return math_text(math if whole else Brackets(math))


def block(math: Math) -> list[str]:
    """Lines of equal length: several for a matrix, and for a row that holds one."""
    match math:
        case Marked(_, Matrix() as inside):
            return block(inside)
        case Matrix(rows, shape):
            texts = [[plain(math_text(cell)) for cell in cells] for cells in rows]
            widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
            lines = ["  ".join(map(str.rjust, cells, widths)) for cells in texts]
            edges = ["[]"] if len(lines) == 1 else ["⎡⎤", *["⎢⎥"] * (len(lines) - 2), "⎣⎦"]
            lines = [f"{e[0]} {line} {e[1]}" for line, e in zip(lines, edges, strict=True)]
            return [line.center(len(shape)) for line in lines] + [shape.center(len(lines[0]))]
        case Row(items):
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
    tall = any(map(has_matrix, equation.sides))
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


def _step_lines(step: Step) -> Iterator[str]:
    yield _styled("title", step.title)
    for caption, equations in groupby(step.equations, lambda x: x.caption):
        if caption:
            yield "  " + _styled("aside", caption)
        indent = "    " if caption else "  "
        yield from (indent + line for each in equations for line in equation_text(each))
    if step.note:
        yield "  " + _styled("aside", step.note)


def step_text(step: Step, colour: bool = False) -> list[str]:
    return [line if colour else plain(line) for line in _step_lines(step)]


def by_phase(steps: Sequence[Step]) -> Iterator[tuple[str, Iterator[tuple[int, Step]]]]:
    """Each phase with its steps, which are numbered from 1 through the whole walkthrough."""
    return groupby(enumerate(steps, 1), lambda pair: pair[1].phase)


def to_text(steps: Sequence[Step], say: Words, colour: bool = False) -> str:
    lines, width = [], len(str(len(steps))) + 1
    for phase, numbered in by_phase(steps):
        lines += [_styled("heading", say(phase)), ""]
        for number, step in numbered:
            title, *body = step_text(step, colour=True)
            lines += [f"{number}.".ljust(width) + f" {title}"]
            lines += [*(" " * (width - 1) + line for line in body), ""]
    text = "\n".join(lines[:-1])
    return text if colour else plain(text)
