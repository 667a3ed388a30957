"""Equations between matrices, and the steps that hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stepgrad.autograd.graph.blocks import Block
from stepgrad.autograd.graph.layer_formulas import Law
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.tree import (
    Equation,
    Marked,
    Math,
    Matrix,
    Number,
    Part,
    answer,
    equation,
    row,
)
from stepgrad.autograd.teaching.steps.step import Phase, Step

WHOLE = 5  # a matrix with more rows or columns shows its first ones, dots, and its last

Found = tuple[Array, Equation | None]  # an array that a step computes, and its equation


def is_whole(*arrays: Array) -> bool:
    return all(max(len(x.rows), len(x.rows[0])) <= WHOLE for x in arrays)


def matrix(array: Array, write: Callable[[float], Number] = Number) -> Matrix:
    def cell(i: int | None, j: int | None) -> Math:
        if i is None:
            return "⋱" if j is None else "⋮"
        return "⋯" if j is None else write(array.rows[i][j])

    down, across = _shown(len(array.rows), 3), _shown(len(array.rows[0]), 2)
    return Matrix(tuple(tuple(cell(i, j) for j in across) for i in down), array.shape)


def _shown(count: int, first: int) -> Sequence[int | None]:
    return range(count) if count <= WHOLE else [*range(first), None, count - 1]


def stated(array: Array, part: Part) -> Found:
    return array, equation("", array.name, Marked(part, matrix(array)))


def worked(law: Law, part: Part, repeats: bool = False) -> Found:
    """The law twice, by names and then in numbers."""
    result, terms, symbols = law
    if not terms and not symbols:
        return stated(result, part)
    numbers = row(*(x.replace(" ", "·") if isinstance(x, str) else matrix(x) for x in terms))
    can_be_worked = is_whole(result, *(x for x in terms if isinstance(x, Array))) and not repeats
    shown = Marked(part, matrix(result, answer if can_be_worked else Number))
    says_more = 1 < len(terms) <= 13  # else the numbers would be the result's, or fill a page
    sides = law.right, numbers if says_more else None, shown
    return result, equation("", result.name, *sides, hint=1, repeats=repeats)


class _Numbers(Mapping[str, Any]):
    """NumPy arrays by name, made on first use: stepping itself needs no NumPy."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays: dict[str, Any] = {math_text(x.name): x.rows for x in arrays}

    def __getitem__(self, name: str) -> Any:
        import numpy as np

        array = self._arrays[name] = np.asarray(self._arrays[name])
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(dict(self))


def matrix_step(phase: Phase, title: str, block: Block | None, note: str, *found: Found) -> Step:
    back = phase == "backward"
    keys = [x.grad_key if back else x.value_key for array, _ in found for x in array.nodes]
    blocks = [block.key("grad" if back else "value")] if block else []
    return Step(
        phase,
        title,
        [shown for _, shown in found if shown],
        note,
        _Numbers([array for array, _ in found]),
        settles=keys if phase != "end" else (),
        highlight=blocks + keys if block else (),
        subjects=blocks,
    )
