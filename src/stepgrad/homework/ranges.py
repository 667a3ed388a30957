"""The numbers that a variable may take: `-2..2`, `0..1:0.25`, `1,2,3` or `1`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import ceil, floor, log10
from numbers import Real
from typing import NamedTuple

from stepgrad.formula import FormulaError, parse

Choices = str | float | Iterable[float]
FEWEST, FINEST = 5, 101  # how many numbers a range holds at its roundest, and at its finest
MAX_NUMBERS = 10_000
_RANGE = re.compile(r"(.+?)(?:\.{2,3}|…)([^:]+)(?::(.+))?")


class Range(NamedTuple):
    """`levels` are lists of numbers, from the roundest to the finest that is still friendly.

    Where there are several, `steps` has the gap between the numbers of each.
    """

    levels: list[list[float]]
    steps: Sequence[Decimal] = ()

    def plain(self, step: Decimal) -> list[float]:
        """Without 0 and ±1, in this step; or in a finer one, if that would leave too few."""
        for numbers in self.levels[sum(x >= step for x in self.steps[1:]) :]:
            if len(found := [x for x in numbers if x not in (0, 1, -1)]) >= FEWEST:
                break
        return found or numbers

    @property
    def is_fixed(self) -> bool:
        return len(self.levels[-1]) == 1

    @property
    def is_label(self) -> bool:
        return set(self.levels[-1]) == {0, 1}


def read_range(name: str, choices: Choices) -> Range:
    try:
        if isinstance(choices, Real):
            return Range([[_number(choices)]])
        if isinstance(choices, str) and (ends := _RANGE.fullmatch(choices.strip())):
            return _between(*(_decimal(x) for x in ends.groups() if x))
        listed = re.split("[,，]", choices.strip("[]{} ")) if isinstance(choices, str) else choices
        assert not isinstance(listed, float)
        if numbers := list(dict.fromkeys(map(_number, listed))):
            return Range([numbers])
        raise ValueError("it holds no number")
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"cannot read {name}={choices}: {error}; write a range as -2..2 or 0..1:0.25, "
            "and a list as 0.5,1,2"
        ) from None


def _number(text: object) -> float:
    try:
        return parse(str(text)).output.data + 0.0
    except FormulaError:
        raise ValueError(f"{str(text).strip()!r} is not a number") from None


def _decimal(text: str) -> Decimal:
    return Decimal(repr(_number(text)))


def _between(low: Decimal, high: Decimal, step: Decimal | None = None) -> Range:
    if low > high:
        raise ValueError("the smaller end comes first")
    if step is not None:
        if step <= 0 or high - low >= MAX_NUMBERS * step:
            raise ValueError(f"the step must be positive, and give at most {MAX_NUMBERS:,} numbers")
        return Range([[float(low + n * step) for n in range(int((high - low) / step) + 1)]])
    if low == high:
        return Range([[float(low)]])
    unit = Decimal(10) ** floor(log10(high - low))
    steps = [unit / parts for parts in (1, 2, 10, 20, 100)]
    levels = {x: [float(n * x) for n in range(ceil(low / x), floor(high / x) + 1)] for x in steps}
    steps = [x for x in steps if FEWEST <= len(levels[x]) <= FINEST]
    return Range([levels[x] for x in steps], steps)
