"""Where to test a claim: everywhere a little, and closely where the function does something."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, pairwise, product
from math import inf, isfinite
from random import Random
from statistics import median

from stepgrad.autograd.checking.claim import Claim, Field, Point, attempt

SIMPLE = (1.0, 2.0, -1.0, -2.0, 0.5, -0.5, 3.0, -3.0, 0.0, 10.0, -10.0)
DECADES = 6  # magnitudes run from 1e-6 to 1e6

Bounds = list[tuple[float, float, Point]]  # for each input: low, high, and a label's classes


def ordinary(point: Point) -> bool:
    return min(map(abs, point)) > 0.05 and max(map(abs, point)) < 4


def scattered(claim: Claim, bounds: Bounds, rng: Random) -> list[Point]:
    """Simple and random points at which the function has a value, simple ones first."""

    def defined(point: Point) -> bool:
        return isfinite(attempt(claim.function, point))

    def draw(number: Callable[[Random], float]) -> Point:
        return tuple([into(number(rng), *interval) for interval in bounds])

    simple = list(islice(product(SIMPLE, repeat=len(bounds)), len(SIMPLE) ** 2))
    simple = simple[:: len(bounds)] + list(_with_zeros(len(bounds)))
    points = [p for p in simple if all(x in b[2] for x, b in zip(p, bounds, strict=True) if b[2])]
    points += [draw(_any_size) for _ in range(120)]
    points = list(filter(defined, points))
    values = {attempt(claim.function, point) for point in points}
    if len(values) < 3:  # a narrow domain or a narrow bump: look much harder, by values alone
        haystack = filter(defined, (draw(_evenly) for _ in range(30_000 // len(bounds))))
        needles = (p for p in haystack if attempt(claim.function, p) not in values)
        points = list(islice(needles, 3)) + points
    return points


def _with_zeros(arity: int) -> Iterator[Point]:
    """Each input at 0 in turn, where formulas divide by it and branches meet."""
    yield (0.0,) * arity
    for at, others in product(range(arity), (1.0, 0.5, -2.0)):
        yield tuple(0.0 if i == at else others for i in range(arity))


def ties(bounds: Bounds, pair: tuple[int, int]) -> Iterator[Point]:
    """Points at which two inputs are equal, and the others lie below or above them."""
    for tie, gap in product((2.0, -2.0, 0.7), (-0.3, 0.3)[: len(bounds) - 1]):
        point = [into(tie + gap * (i + 1), *interval) for i, interval in enumerate(bounds)]
        point[pair[0]] = point[pair[1]] = into(tie, *bounds[pair[0]])
        yield tuple(point)


def classes(f: Field, bounds: Bounds, position: int) -> Point:
    """The values to try for a label; none in particular if `f` takes it as any number."""
    rng = Random(0)
    bases = [[into(rng.choice((1, rng.uniform(-3, 3))), *b) for b in bounds] for _ in range(8)]
    bases += [[into(x, *b) for b in bounds] for x in (0.3, 0.6)]

    def values(label: float) -> list[float]:
        found = [attempt(f, (*base[:position], label, *base[position + 1 :])) for base in bases]
        return list(filter(isfinite, found))

    one, other = (values(into(x, *bounds[position])) for x in (0.31, 0.43))
    if one != other:
        return ()
    return tuple(filter(values, (0.0, 1.0) if one else (0.0, 1.0, -1.0, 2.0, 3.0)))


def into(x: float, low: float, high: float, labels: Point = ()) -> float:
    """`x`, moved into a declared interval if it is outside, or made one of the `labels`."""
    if labels:
        return x if x in labels else labels[int(abs(x) * 997) % len(labels)]
    if low < x < high:
        return x
    if high - low < inf:
        return low + (high - low) * (0.5 + 0.5 * x / (1 + abs(x)))
    return low + abs(x) if low > -inf else high - abs(x)


def _any_size(rng: Random) -> float:
    if rng.random() < 0.6:
        return rng.uniform(-4, 4)
    return rng.choice((-1, 1)) * 10 ** rng.uniform(-DECADES, DECADES)


def _evenly(rng: Random) -> float:
    return rng.uniform(-1, 1) * rng.choice((1, 4, 10, 10, 120, 1200, 10 ** rng.randint(-9, 12)))


def bases_for_lines(claim: Claim, points: list[Point], rng: Random) -> list[Point]:
    """The points, best first for a line to pass through: off any plateau, and of ordinary size."""
    values = {point: attempt(claim.function, point) for point in points}
    repeats = Counter(values.values())
    plateau = max(len(points) // 10, 3)
    return sorted(
        values, key=lambda p: (repeats[values[p]] > plateau, not ordinary(p), rng.random())
    )


def along(claim: Claim, base: Point, bounds: Bounds, rng: Random, count: int) -> list[Point]:
    """About 3 * `count` points that differ from `base` only in the claim's input."""
    f, slope = claim.curves(base)
    start, (low, high, _) = base[claim.position], bounds[claim.position]

    def grid(first: float, last: float, size: int) -> list[float]:
        return [first + (last - first) * (i + rng.random()) / size for i in range(size)]

    xs = [start, *grid(-8, 8, 2 * count), *grid(start / 2, start * 2, count // 4)]
    xs += [sign * 10**power for sign in (-1, 1) for power in grid(-DECADES, DECADES, count // 2)]
    xs = sorted({into(x, low, high) for x in xs})
    values = {x: f(x) for x in xs}
    size = median([abs(y) for y in values.values() if isfinite(y)])

    def surprise(a: float, b: float) -> float:
        """How much of the change from a to b the slopes at the two ends leave unexplained."""
        before, after = f(a), f(b)
        if isfinite(before) != isfinite(after):
            return inf
        missing = abs(after - before - (b - a) * (slope(a) + slope(b)) / 2)
        return missing if isfinite(missing) else 0.0

    gaps = [
        (a, b)
        for a, b in pairwise(xs)
        if (found := surprise(a, b)) == inf or found > (abs(values[a]) + abs(values[b]) + size) / 50
    ]
    for a, b in sorted(gaps, key=lambda gap: abs(gap[0] - start))[:6]:
        xs += _close_in(surprise, a, b)
    xs = [x for x in xs if isfinite(f(x))]
    xs += [x for x in grid(min(xs), max(xs), count // 4) if isfinite(f(x))]  # for a narrow domain
    return [(*base[: claim.position], x, *base[claim.position + 1 :]) for x in xs]


def _close_in(surprise: Callable[[float, float], float], a: float, b: float) -> Iterator[float]:
    """Halve the gap towards the domain edge, cliff or steep stretch in it."""
    for _ in range(30):
        if b - a < 1e-7 * abs(a):
            return
        middle = (a + b) / 2
        yield middle
        a, b = (a, middle) if surprise(a, middle) > surprise(middle, b) else (middle, b)
