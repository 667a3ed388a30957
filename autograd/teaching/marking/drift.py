"""How far rounding really carries a number through a long calculation.

A span lets every rounding push the same way, and even one rounding push both ways along two paths.
After a few layers it holds almost any number. So a wide span is narrowed by doing the work many
times, with errors larger than rounding makes, and leaving a margin round the worst of them.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from math import inf, isfinite
from operator import add
from random import Random

from stepgrad.autograd.teaching.marking import spans
from stepgrad.autograd.teaching.marking.cells import Cell, added, attempted, behind, either
from stepgrad.autograd.teaching.marking.spans import Span

RUNS = 24  # with random errors
ERROR = 0.75  # up or down, in units of the last digit; rounding makes 0.25 on average
MARGIN = 2.0  # times the furthest that any run strays
_ALL = 3 + RUNS  # first, one that never rounds, and two that always do, by different formulas


class Drift:
    """`limits(cell)` is the span that no run may leave. Runs start at the `written` cells."""

    def __init__(
        self, digits: int, limits: Callable[[Cell], Span], written: Container[Cell]
    ) -> None:
        self.digits, self.limits, self.written = digits, limits, written
        self._runs: dict[Cell, list[float]] = {}

    def reach(self, cell: Cell, share: float) -> Span:
        """Never less than that `share` of the number, to either side."""
        for x in self._unseen(cell):
            self._runs[x] = self._passed_on(x)
        exact, *others = found = self._worked(cell, _dice(cell))
        if not all(map(isfinite, found)):
            return -inf, inf
        far = max(share * abs(exact), *(MARGIN * abs(x - exact) for x in others))
        return exact - far, exact + far

    def _unseen(self, cell: Cell) -> list[Cell]:
        found = behind(cell, self._runs, self.written)
        starts = {x for each in found for x in each.inputs if x in self.written}
        return [*(x for x in starts if x not in self._runs), *found[:-1]]

    def _worked(self, cell: Cell, dice: Random) -> list[float]:
        if not cell.function:
            return [cell.number] * _ALL
        inputs = [self._runs[x] for x in cell.inputs]
        if cell.function is either:
            ways = [0, 0, -1, *dice.choices(range(len(inputs)), k=RUNS)]
            return [inputs[way][run] for run, way in enumerate(ways)]
        if cell.function is added and 2 < len(inputs) <= spans.LONG_SUM:
            total = inputs[0]
            for term in inputs[1:-1]:
                total = self._rounded([*map(add, total, term)], dice)
            inputs = [total, inputs[-1]]
        return [attempted(cell.function, [x[run] for x in inputs]) for run in range(_ALL)]

    def _rounded(self, runs: list[float], dice: Random) -> list[float]:
        errors = zip(runs[3:], dice.choices((-ERROR, ERROR), k=RUNS), strict=True)
        return [
            runs[0],
            *(spans.rounded(x, self.digits) for x in runs[1:3]),
            *(x + error * spans.unit(x, self.digits) for x, error in errors),
        ]

    def _passed_on(self, cell: Cell) -> list[float]:
        low, high = self.limits(cell)
        if low == high:
            return [low] * _ALL
        dice = _dice(cell)
        if cell in self.written:
            return [(low + high) / 2, low, high, *dice.choices((low, high), k=RUNS)]
        found = self._worked(cell, dice)
        if cell.function is not either:
            found = self._rounded(found, dice)
        return [min(max(x, low), high) for x in found]


def _dice(cell: Cell) -> Random:
    """The same for a cell whatever else is asked, so that a verdict never varies."""
    numbers = (x.number for x in (cell, *cell.inputs))
    return Random(hash(tuple(filter(isfinite, numbers))))
