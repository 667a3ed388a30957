"""Numerical derivatives with error bars, and what they say about a claimed derivative.

No one step size suits every function. A long step bends with the curve or crosses a kink, and a
short one drowns in round-off. So we try a ladder of steps, give each estimate an error bar from
what the function did at that step and at all shorter ones, and go by the narrowest bar.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from itertools import product
from math import inf, isfinite, nan, ulp
from typing import NamedTuple

Curve = Callable[[float], float]  # NaN outside its domain, infinite where it overflows

TOLERANCE = 1e-6  # a smaller relative difference is no mistake: 3.1415927 may stand for pi
SHARP = 2e-5  # a relative error bar that would expose a mistake of 0.01%
SAFETY = 6  # each bar is this many times the irregularity that was seen
RUNG = 5.3  # from one step to the next; not a whole number, lest every step fit one period
EPSILON = ulp(1.0)


class Verdict(Enum):
    AGREES = "agrees"
    FLAT = "both are zero, as far as floats can tell"
    UNSURE = "a kink, a domain edge, overflow or round-off hides the derivative"
    WRONG = "wrong"


class Estimate(NamedTuple):
    slope: float
    error: float
    step: float = nan

    def allows(self, slope: float) -> bool:
        return abs(slope - self.slope) <= self.error + TOLERANCE * abs(self.slope)

    @property
    def sharp(self) -> bool:
        return self.error < SHARP * abs(self.slope)


UNKNOWN = Estimate(nan, inf)


def judge(f: Curve, claim: Curve, x: float) -> tuple[Verdict, Estimate]:
    """Whether `claim(x)` is the derivative of `f` at `x`, and the estimate that decides it."""
    claimed = claim(x)
    if found := _plainly_agrees(f, x, claimed):
        return Verdict.AGREES if found.slope else Verdict.FLAT, found

    size = _size(f, x)
    estimates = _ladder(f, x, size)
    best = _narrowest(estimates)
    if not (isfinite(claimed) and isfinite(best.error)):
        return Verdict.UNSURE, best
    if best.allows(claimed):
        if best.sharp or abs(claimed - best.slope) < TOLERANCE * abs(claimed):
            return Verdict.AGREES, best
        flat = best.error * max(abs(x), 1) <= 1e-9 * size
        return Verdict.FLAT if flat else Verdict.UNSURE, best

    if abs(claimed) * ulp(x) > 1e-9 * size and _outruns_floats(claim, x):
        return Verdict.UNSURE, best

    # Before we accuse the claim: it has round-off of its own, and may know of finer detail.
    estimates = _widened(estimates, claim, x)
    best = _narrowest(estimates)
    if best.slope == 0:
        hidden = max(EPSILON, _stair(f, claim, x, -1), _stair(f, claim, x, 1))
        best = best._replace(error=best.error + SAFETY * hidden)
    witnesses = estimates + _beside(f, x, size)
    supported = any(e.allows(claimed) and not e.allows(best.slope) for e in witnesses)
    excused = supported or not abs(claimed - best.slope) > 4 * best.error or best.allows(claimed)
    return Verdict.UNSURE if excused else Verdict.WRONG, best


def estimate(f: Curve, x: float) -> Estimate:
    return _narrowest(_ladder(f, x, _size(f, x)))


def is_smooth(f: Curve, x: float) -> bool:
    """Whether `f` plainly has a derivative at `x`, be it zero."""
    found = estimate(f, x)
    return found.sharp or found.error <= 1e-6 * _size(f, x) + 1e-300


def _outruns_floats(claim: Curve, x: float) -> bool:
    """Near 1e16 floats are 2 apart, and no step is short enough to follow a sine."""
    nearby = [claim(x + k * ulp(x)) for k in (-2, -1, 1, 2)]
    return max(nearby) - min(nearby) > 1e-9 * max(map(abs, nearby))


def _plainly_agrees(f: Curve, x: float, claimed: float) -> Estimate | None:
    """Most points need no ladder: seven equal digits are no accident."""
    for fraction in (7.3e-4, 7.3e-6):
        slope, _ = five_points(f, x, fraction * (abs(x) or 1), 0.0)
        if abs(slope - claimed) <= TOLERANCE / 10 * abs(slope) < inf:
            return Estimate(slope, abs(slope - claimed))
    return None


def _narrowest(estimates: list[Estimate]) -> Estimate:
    return min(estimates, key=lambda e: e.error, default=UNKNOWN)


def five_points(f: Curve, x: float, step: float, middle: float) -> tuple[float, float]:
    """The central difference, and how far the five values are from lying on a cubic."""
    step = (x + step) - x or step  # a step that floats can take exactly
    a, b, c, d = f(x - 2 * step), f(x - step), f(x + step), f(x + 2 * step)
    slope = (8 * (c - b) - (d - a)) / (12 * step) if step else nan
    return slope, abs((a - middle) + (d - middle) - 4 * ((b - middle) + (c - middle)))


def _size(f: Curve, x: float) -> float:
    """The size of the numbers that `f` probably computes with.

    log(1 + exp(x)) is exactly 0 around x = -50, where it has rounded off numbers near 1.
    """
    here, origin, left, right = (abs(y) if isfinite(y) else 0.0 for y in map(f, (x, 0, -1, 1)))
    return max(here, origin, min(max(left, right), 1e3))


def _steps(x: float) -> list[float]:
    """From the shortest step that floats can take near `x` up to a fraction of max(|x|, 1)."""
    scales = [abs(x), 1.0] if 0 < abs(x) < 1 else [abs(x) or 1.0]
    steps: list[float] = []
    for scale in scales:
        rungs = [scale / 9.1 / RUNG**k for k in reversed(range(18))]
        steps += [step for step in rungs if step > 2 * (steps[-1] if steps else 0)]
    return steps


def _ladder(f: Curve, x: float, size: float) -> list[Estimate]:
    """An estimate for each step, shortest first, until a step leaves the domain."""
    middle = f(x)
    estimates: list[Estimate] = []
    noise = EPSILON * size + ulp(0.0)  # in the values of f, so an estimate suffers noise / step
    for step in _steps(x):
        slope, bend = five_points(f, x, step, middle)
        if not isfinite(slope + bend):
            break
        # A kink shows as a bend, and round-off as both a bend and a drift between steps.
        noise = max(noise, bend, EPSILON * abs(slope) * (abs(x) + step))
        drift = abs(slope - estimates[-1].slope) if estimates else inf
        if estimates:
            noise = max(noise, drift * estimates[-1].step)
        estimates.append(Estimate(slope, SAFETY * noise / step, step))
    return estimates[2:]  # the first two have seen too little noise to know their error


def _beside(f: Curve, x: float, size: float) -> list[Estimate]:
    """Estimates just left and right of `x`. Seen from x itself, a jump looks like round-off."""
    estimates = []
    for side, fraction in product((-1, 1), (1e-6, 1e-10, 1e-14)):
        step = side * fraction * (abs(x) or 1)
        slope, bend = five_points(f, x + 3 * step, abs(step), f(x + 3 * step))
        estimates.append(Estimate(slope, SAFETY * max(bend, EPSILON * size) / (abs(step) or nan)))
    return estimates


def _widened(estimates: list[Estimate], claim: Curve, x: float) -> list[Estimate]:
    """Each error bar, plus how unevenly the claim varies within that step."""
    widened = []
    roughness = 0.0
    for slope, error, step in estimates:
        # x itself is left out, so a claim that is wrong at x alone cannot excuse itself.
        a, b, c, d = (claim(x + k * step) for k in (-2, -1, 1, 2))
        uneven = abs((d - a) - 2 * (c - b)) + abs((a - b) + (d - c))
        if not isfinite(uneven):
            break
        roughness = max(roughness, uneven)
        widened.append(Estimate(slope, error + SAFETY * roughness, step))
    return widened


def _stair(f: Curve, claim: Curve, x: float, side: int) -> float:
    """The slope that round-off may hide in a flat stretch: the next step's height by its distance.

    log(1 - sigmoid(x)) is a staircase at x = 36, where 1 - sigmoid(x) has one digit left.
    """
    level, near = f(x), x
    reaches = (x + side * (abs(x) or 1) * 8.0**k for k in range(-6, 14))
    far = next((t for t in reaches if f(t) != level), None)
    if far is None:
        return 0.0
    for _ in range(50):
        middle = (near + far) / 2
        near, far = (middle, far) if f(middle) == level else (near, middle)
    if not isfinite(f(far)) or _is_real_cliff(f, claim, x, far):
        return 0.0
    return abs((f(far) - level) / (far - x))


def among_cliffs(f: Curve, claim: Curve, x: float, gap: float) -> bool:
    """Whether `f` jumps nearby, by enough to account for a `gap` between two slopes.

    Cancellation turns a smooth function into a saw, whose teeth have the wrong slope.
    """

    def bend(a: float, b: float) -> float:
        return five_points(f, (a + b) / 2, (b - a) / 4, f((a + b) / 2))[1]

    for reach in (1e-3, -1e-3, 0.02, -0.02, 0.2, -0.2, 0.9, -0.9, 8):
        a, b = sorted((x, x + reach * x))
        heights = []
        for _ in range(30):
            middle = (a + b) / 2
            a, b = (a, middle) if bend(a, middle) > bend(middle, b) else (middle, b)
            heights.append(abs(f(b) - f(a)))
        jump = heights[-1] < 2 * heights[-6] < 4 * heights[-1]  # not a slope, and not a pole
        if jump and SAFETY * heights[-1] > gap * abs(a - x) and not _is_real_cliff(f, claim, x, a):
            return True
    return False


def _is_real_cliff(f: Curve, claim: Curve, x: float, cliff: float) -> bool:
    """A jump that the author meant: just past it, the claim matches a slope that is there."""
    beyond = cliff + (cliff - x) / 1000
    found = _plainly_agrees(f, beyond, claim(beyond))
    return bool(found and found.slope)
