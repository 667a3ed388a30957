"""The search with Hypothesis: look for a failing input, and shrink it to a simple one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import log10
from random import Random
from typing import Any

from stepgrad.autograd.checking.claim import Point
from stepgrad.autograd.checking.survey import DECADES, Bounds, into

# Listed simplest first, which is the way that Hypothesis shrinks.
DIGITS = (1, 2, 5, 3, 4, 6, 7, 8, 9, 1.5, 2.5, 1.2, 3.5, 1.8, 4.5, 7.5)
POWERS = (0, -1, 1, 0, *(sign * power for power in range(2, DECADES + 1) for sign in (-1, 1)))


def simplest_failure(
    fails: Callable[[Point], bool], bounds: Bounds, known: Sequence[Point], rng: Random
) -> Point | None:
    """A simple point at which `fails` holds, if there is one. It holds at all of `known`."""
    import hypothesis
    from hypothesis import strategies as st

    known = sorted((_rounded(point, fails) for point in known), key=oddness)

    # Every choice is made by coin flips. For integers and floats Hypothesis mixes in constants
    # from whichever modules are loaded, and caches those on disk: neither repeatable nor tidy.
    @st.composite
    def points(draw: st.DrawFn) -> Point:
        def flips(count: int) -> int:
            return sum(draw(st.booleans()) << place for place in reversed(range(count)))

        def number() -> float:
            return float(f"{(1, -1)[flips(1)] * DIGITS[flips(4)]}e{POWERS[flips(4) % len(POWERS)]}")

        if known and flips(1):
            return known[0]
        return tuple([into(number(), *interval) for interval in bounds])

    # Hypothesis allows no search inside a search.
    if not hypothesis.currently_in_test_context() and (found := find(points(), fails, 40, rng)):
        known.append(_rounded(found, fails))
    return min(known, key=oddness, default=None)


def find(
    strategy: Any, holds: Callable[[Any], bool], examples: int, rng: Random, shrink: bool = True
) -> Any:
    """An example for which `holds`, or None. It ignores the user's settings for Hypothesis."""
    import hypothesis

    settings = hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        backend="hypothesis",
        verbosity=hypothesis.Verbosity.quiet,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
    )
    with suppress(hypothesis.errors.NoSuchExample):
        return hypothesis.find(strategy, holds, settings=settings, random=rng)
    return None


def _rounded(point: Point, fails: Callable[[Point], bool]) -> Point:
    """The same failure with as few digits as will do."""
    for position, x in enumerate(point):
        for digits in range(1, 13):
            shorter = (*point[:position], float(f"{x:.{digits}g}"), *point[position + 1 :])
            if shorter == point or fails(shorter):
                point = shorter
                break
    return point


def oddness(point: Point) -> float:
    """Low for few digits, sizes near 1 and positive signs."""
    digits = sum(len(f"{abs(x):.7e}".split("e")[0].replace(".", "").rstrip("0")) for x in point)
    return digits + sum(abs(log10(abs(x))) + (x < 0) / 10 if x else 2 for x in point)
