"""A `Claim`: one partial derivative that a rule or a backward pass says it knows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, isfinite, isnan, nan
from typing import NamedTuple

from stepgrad.autograd.checking.numerical import Curve, Estimate, Verdict, among_cliffs, judge
from stepgrad.autograd.machinery.errors import MATH_ERRORS, NumericalError
from stepgrad.autograd.machinery.modes import RECORD, current_mode, using

Point = tuple[float, ...]
Field = Callable[[Point], float]


@dataclass(frozen=True, eq=False)
class Claim:
    """That `derivative` is the derivative of `function` by the input at `position`."""

    function: Field
    derivative: Field
    position: int
    order: int = 1
    of: int = 0  # for a second derivative: which partial `function` is

    def curves(self, point: Point) -> tuple[Curve, Curve]:
        """The function and the derivative as this input moves and the others stay."""
        before, after = point[: self.position], point[self.position + 1 :]
        return (
            lambda x: attempt(self.function, (*before, float(x), *after)),
            lambda x: attempt(self.derivative, (*before, float(x), *after)),
        )

    def test(self, point: Point) -> Sample:
        function, derivative = self.curves(point)
        x = point[self.position]
        verdict, numerical = judge(function, derivative, x)
        claimed = derivative(x)
        if isnan(claimed) and numerical.sharp and self._undefined_all_around(point):
            verdict = Verdict.WRONG
        return Sample(self, point, verdict, claimed, numerical)

    def _undefined_all_around(self, point: Point) -> bool:
        """Whether the formula fails throughout an ordinary region, not at one 0/0 or far out."""
        nearby = tuple(x * (1 + 0.001 * (i + 1)) for i, x in enumerate(point))
        return (
            self.order == 1
            and all(0.1 <= abs(x) <= 10 for x in point)
            and isfinite(attempt(self.function, nearby))
            and isnan(attempt(self.derivative, nearby))
        )


class Sample(NamedTuple):
    """A claim, tested at one point."""

    claim: Claim
    point: Point
    verdict: Verdict
    claimed: float
    numerical: Estimate

    def may_be_round_off(self) -> bool:
        """A costly second look at a failure."""
        gap = abs(self.claimed - self.numerical.slope)
        return among_cliffs(*self.claim.curves(self.point), self.point[self.claim.position], gap)


def attempt(field: Field, point: Point) -> float:
    """`field(point)`; infinite if it overflows, NaN if the point is outside its domain."""
    try:
        return field(point)
    except (*MATH_ERRORS, AssertionError, RuntimeWarning) as error:
        cause = error.__cause__ if isinstance(error, NumericalError) else error
        return inf if cause is None or isinstance(cause, (OverflowError, RuntimeWarning)) else nan
    except TypeError as error:
        if "complex" in str(error):  # such as math.log((-1) ** 0.5)
            return nan
        raise


@contextmanager
def probing() -> Iterator[None]:
    """Record graphs even under `no_grad`, and keep NumPy quiet about the extremes we try."""
    current_mode.get().need_gradients()
    with using(RECORD), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.filterwarnings("error", "overflow", RuntimeWarning)
        yield
