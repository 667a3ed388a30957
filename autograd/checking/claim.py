"""A `Claim`: one partial derivative that a rule or a backward pass says it knows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, isfinite, nan
from typing import NamedTuple

from stepgrad.autograd.checking.numerical import (
    Curve,
    Estimate,
    Verdict,
    among_cliffs,
    is_smooth,
    judge,
)
from stepgrad.autograd.checking.precision import judge_single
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
    tied: int | None = None  # an input that moves with it, as in max(x, x)
    single: bool = False  # whether it is worked out in float32

    def curves(self, point: Point) -> tuple[Curve, Curve]:
        """The function and the derivative as this input moves and the others stay."""
        f, slope = self.function, self.derivative
        if self.tied is not None:

            def moved(x: float) -> Point:
                return tuple(
                    x if i in (self.position, self.tied) else y for i, y in enumerate(point)
                )

            return lambda x: attempt(f, moved(x)), lambda x: attempt(slope, moved(x))
        before, after = point[: self.position], point[self.position + 1 :]
        return (
            lambda x: attempt(f, (*before, float(x), *after)),
            lambda x: attempt(slope, (*before, float(x), *after)),
        )

    def test(self, point: Point) -> Sample:
        function, derivative = self.curves(point)
        x = point[self.position]
        verdict, numerical = (judge_single if self.single else judge)(function, derivative, x)
        claimed = derivative(x)
        if not isfinite(claimed) and self._should_have_a_value(point):
            verdict = Verdict.WRONG
        return Sample(self, point, verdict, claimed, numerical)

    def _should_have_a_value(self, point: Point) -> bool:
        """Whether the function is smooth here, and overflow or underflow is no excuse."""
        if self.tied is not None or not all(x == 0 or 0.1 <= abs(x) <= 10 for x in point):
            return False
        try:
            self.derivative(point)
        except Exception as error:
            if _is_overflow(error):
                return False

        def line(direction: Point) -> Curve:
            return lambda t: attempt(
                self.function, tuple(x + (t - 1) * d for x, d in zip(point, direction, strict=True))
            )

        # An input that cannot move either way, as the 3 of (-2)**3, can only be a constant.
        axes = [tuple(float(i == j) for j in range(len(point))) for i in range(len(point))]
        free = [axis for axis in axes if any(isfinite(line(axis)(t)) for t in (0.9999, 1.0001))]
        own = axes[self.position]
        slants = [
            tuple(a + lean * b for a, b in zip(own, axis, strict=True))
            for axis in free
            if axis != own
            for lean in (0.7, -0.7)
        ]
        return own in free and all(is_smooth(line(way), 1.0) for way in free + slants)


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
    except (*MATH_ERRORS, AssertionError, LookupError, RuntimeWarning) as error:
        return inf if _is_overflow(error) else nan
    except TypeError as error:
        if "complex" in str(error):  # such as math.log((-1) ** 0.5)
            return nan
        raise


def _is_overflow(error: Exception) -> bool:
    cause = error.__cause__ if isinstance(error, NumericalError) else error
    return cause is None or isinstance(cause, (OverflowError, RuntimeWarning))


@contextmanager
def probing() -> Iterator[None]:
    """Record graphs even under `no_grad`, and keep NumPy quiet about the extremes we try."""
    current_mode.get().need_gradients()
    with using(RECORD), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.filterwarnings("error", "overflow", RuntimeWarning)
        yield
