"""Rules that work in float32, whose seven digits need longer steps and a looser verdict."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from math import inf, isfinite

from stepgrad.autograd.checking.numerical import (
    SAFETY,
    UNKNOWN,
    Curve,
    Estimate,
    Verdict,
    five_points,
)

EPSILON_32 = 2.0**-23
TOLERANCE_32 = 1e-3


def is_single(f: Callable[[tuple[float, ...]], float], points: Sequence[tuple[float, ...]]) -> bool:
    """Whether `f` rounds its inputs or its result to float32 wherever it is not flat."""
    seen = 0
    for point in points:
        y = f(point)
        if 1e-30 < abs(y) < 1e30 and y % 1 and y != f(tuple(x * 1.0001 for x in point)):
            if y != _single(y) and y != f(tuple(map(_single, point))):
                return False
            seen += 1
    return seen >= 5


def _single(x: float) -> float:
    return float(struct.unpack("f", struct.pack("f", x))[0])


def judge_single(f: Curve, claim: Curve, x: float) -> tuple[Verdict, Estimate]:
    claimed, middle, noise, best = claim(x), f(x), 0.0, UNKNOWN
    for fraction in (7e-4, 4e-3, 0.019, 0.083):
        step = fraction * (abs(x) or 1)
        slope, bend = five_points(f, x, step, middle)
        if not isfinite(slope + bend):
            break
        noise = max(noise, bend, EPSILON_32 * (abs(middle) + abs(slope * x)))
        if abs(slope - claimed) <= TOLERANCE_32 * abs(slope) < inf:
            verdict = Verdict.AGREES if slope else Verdict.FLAT
            return verdict, Estimate(slope, TOLERANCE_32 * abs(slope))
        error = SAFETY * max(noise, EPSILON_32) / step + TOLERANCE_32 * abs(slope)
        best = min(best, Estimate(slope, error, step), key=lambda e: e.error)
    is_wrong = 0.05 < abs(x) < 4 and inf > abs(claimed - best.slope) > 4 * best.error
    return Verdict.WRONG if is_wrong else Verdict.UNSURE, best
