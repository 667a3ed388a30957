"""Where a claim fails, when it holds elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from math import dist, inf, ulp

from stepgrad.autograd.checking.claim import Point, Sample
from stepgrad.autograd.checking.numerical import Verdict

TINY = ulp(0.0)


def region(wrong: list[Point], right: list[Point], names: Sequence[str]) -> str:
    """The simplest description that holds for the failures and for few other points."""
    regions: dict[str, Callable[[Point], bool]] = {}

    def add(text: str, measure: Callable[[Point], float], low: float, high: float) -> None:
        if all(low <= measure(point) <= high for point in wrong):
            regions[text] = lambda point: low <= measure(point) <= high

    def describe_input(i: int) -> None:
        def value(point: Point) -> float:
            return point[i]

        def size(point: Point) -> float:
            return abs(point[i])

        add(f"only at {names[i]} = {wrong[0][i]:g}", value, wrong[0][i], wrong[0][i])
        add(f"for {names[i]} < 0", value, -inf, -TINY)
        add(f"for {names[i]} > 0", value, TINY, inf)
        add(f"for {names[i]} ≤ 0", value, -inf, 0)
        add(f"for {names[i]} ≥ 0", value, 0, inf)
        for name, measure in ((names[i], value), (f"|{names[i]}|", size)):
            low, high = min(map(measure, wrong)), max(map(measure, wrong))
            add(f"for {name} above about {low:.3g}", measure, low, inf)
            add(f"for {name} below about {high:.3g}", measure, -inf, high)
            add(f"for {name} from about {low:.3g} to {high:.3g}", measure, low, high)

    def describe_pair(i: int, j: int) -> None:
        def lead(point: Point) -> float:
            return point[i] - point[j]

        add(f"only at {names[i]} = {names[j]}", lead, 0, 0)
        signs = {"<": (-inf, -TINY), ">": (TINY, inf), "≤": (-inf, 0), "≥": (0, inf)}
        for sign, (low, high) in signs.items():
            add(f"for {names[i]} {sign} {names[j]}", lead, low, high)

    if len(set(wrong)) == 1:
        return "at this point alone"
    for i, j in combinations(range(len(names)), 2):
        describe_pair(i, j)
    for i in range(len(names)):
        describe_input(i)
    add("only where an input is 0", lambda point: min(map(abs, point)), 0, 0)
    exceptions = {text: sum(map(holds, right)) for text, holds in regions.items()}
    # A range fitted to the failures always looks a little better than a true sign or order does.
    best = min(regions, key=lambda text: exceptions[text] + 8 * ("about" in text))
    return best if exceptions[best] <= max(len(wrong), len(right) / 8) else "at some points"


def sets_in_gradually(wrong: Sequence[Sample], right: Sequence[Sample]) -> bool:
    """Whether the error grows out of nothing, as an approximation's does, with no switch."""

    def gap(s: Sample) -> float:
        return abs(s.claimed - s.numerical.slope) / (abs(s.numerical.slope) or TINY)

    def towards(start: Point, end: Point, share: float) -> Point:
        return tuple(a + share * (b - a) for a, b in zip(start, end, strict=True))

    bad = min(wrong, key=gap)
    goal = min((s.point for s in right), key=lambda point: dist(point, bad.point))
    good = goal
    for _ in range(12 if gap(bad) < 0.01 else 0):
        middle = bad.claim.test(towards(bad.point, good, 0.5))
        bad, good = (middle, good) if middle.verdict is Verdict.WRONG else (bad, middle.point)
    if not gap(bad) < 0.01:
        return False
    # A little way into the side that passes, an approximation is still nearly as far out.
    moves = [abs(a / (b - a)) for a, b in zip(bad.point, goal, strict=True) if a != b]
    return gap(bad.claim.test(towards(bad.point, goal, min(moves) / 50))) > gap(bad) / 3
