"""A formula against one of its variables: the curve, the tangent, a nudge, and gradient steps."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from math import ceil, floor, isfinite, log10
from typing import Any, NamedTuple

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.graph.rounding import without_noise
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.table import sub
from stepgrad.formula import Formula, FormulaError, parse
from stepgrad.playground.requests import Reply, Request

POINTS = 121
MAX_UPDATES = 50
RUNAWAY = 1e6  # times the starting value's reach
LARGEST = 1e300  # that an axis can hold without overflowing
Point = tuple[float, float]


class Section(NamedTuple):
    """A formula with all its variables held still but `name`."""

    text: str
    others: tuple[tuple[str, float], ...]
    name: str

    def built(self, x: float) -> Formula:
        return parse(self.text, {**dict(self.others), self.name: x})

    def value(self, x: float) -> float | None:
        try:
            return self.built(x).output.data
        except (ArithmeticError, FormulaError):
            return None


class Trail(NamedTuple):
    """`ending` is the page's phrase for how it went."""

    points: list[Point]
    ending: str


def reach(numbers: Sequence[float], kept: float | None = None) -> float:
    """How far a slider goes either way. One that still holds its numbers is kept."""
    largest = min(max(map(abs, numbers)), LARGEST)
    if kept and largest <= kept:
        return kept
    return _round_above(1.2 * largest if 0 < largest < 0.02 else max(1.2 * largest, 2))


def _round_above(number: float) -> float:
    """The next of 1, 2, 5, 10, 20, ..."""
    powers = count(floor(log10(max(number, 1 / LARGEST))))
    return next(x for n in powers for m in (1, 2, 5) if (x := float(f"{m}e{n}")) >= number)


def _rate(request: Request) -> float:
    return request.number("rate", 0.1, 0, 1000)


def descent(section: Section, start: float, request: Request) -> Trail:
    rate, points, x = _rate(request), list[Point](), start
    for _ in range(request.whole("updates", 0, 0, MAX_UPDATES) + 1):
        if abs(x) > RUNAWAY * reach([start]):
            return Trail(points, "ran_away")
        try:
            y, slope = _with_slope(section, x)
        except (ArithmeticError, FormulaError):
            if not points:
                raise
            return Trail(points, "left_domain")
        points.append((x, y))
        x -= rate * slope
    (_, before), (_, after) = points[-2:]
    if after > before + 1e-9 * abs(before):
        return Trail(points, "overshot")
    return Trail(points, "full" if len(points) > MAX_UPDATES else "" if slope else "flat")


@lru_cache(maxsize=2 * MAX_UPDATES)  # one more update then costs one more pass
def _with_slope(section: Section, x: float) -> Point:
    formula = section.built(x)
    return formula.output.data, grad(formula.output, [formula.find(section.name)])[0]


def plotted(
    section: Section, here: Point, slope: float | None, far: float, trail: Trail, request: Request
) -> Reply:
    """Places are shares of the plot's width and height. Data has no `slope`."""
    x, y = here
    xs = [far * (2 * at / (POINTS - 1) - 1) for at in range(POINTS)]
    ys = _curve(section, xs, x)
    low, high = _heights([*(v for v in ys if v is not None)], [y, *(v for _, v in trail.points)])

    def place(x: float, y: float) -> Point:
        shares = (x / far + 1) / 2, (y - low) / (high - low)
        across, up = (round(max(-1e3, min(share, 1e3)), 4) for share in shares)
        return across, up

    reply: Reply = {
        "curve": [None if v is None else place(u, v) for u, v in zip(xs, ys, strict=True)],
        "across": [
            (place(at, y)[0], format_number(at)) for at in (-far, -far / 2, 0, far / 2, far)
        ],
        "up": [(place(x, at)[1], text) for at, text in _ticks(low, high)],
        "here": place(x, y),
        "trail": [place(*point) for point in trail.points],
        "ending": trail.ending,
        "rate": _rate(request),
        "mostUpdates": MAX_UPDATES,
    }
    if slope is None or not isfinite(slope):
        return reply
    by = request.number("nudge", far / 5)
    real = section.value(x + by)
    # Just long enough to cross the plot, however steep it is.
    run = min(2 * far, 2 * (high - low) / abs(slope)) if slope else 2 * far
    return reply | {
        "tangent": [place(x + each, y + slope * each) for each in (-run, run)],
        "nudge": {
            "by": by,
            "text": format_number(by),
            "predicted": format_number(slope * by),
            "real": None if real is None else format_number(without_noise(sub, [real, y])),
            "onTangent": place(x + by, y + slope * by),
            "onCurve": None if real is None else place(x + by, real),
        },
    }


_curves: dict[tuple[Section, float], list[float | None]] = {}


def _curve(section: Section, xs: list[float], defined_at: float) -> list[float | None]:
    """The last one is kept, as moving along a curve does not change it."""
    key = section, xs[-1]
    if (found := _curves.get(key)) is None:
        found = list(map(_replay(section, defined_at), xs))
        _curves.clear()
        _curves[key] = found
    return found


def _replay(section: Section, defined_at: float) -> Callable[[float], float | None]:
    """`section.value`, from the graph's own operations: reading the text each time is slow."""
    formula = section.built(defined_at)
    leaf, order = formula.find(section.name), topological_order(formula.output)
    if any(x.rule and x.rule.name == "where" for x in order):  # it holds one branch only
        return section.value
    moving: dict[Any, float] = {leaf: defined_at}
    for node in order:
        if node.rule and any(x in moving for x in node.inputs):
            moving[node] = node.data
    operations = [(node, node.rule) for node in moving if node.rule]

    def value(x: float) -> float | None:
        moving[leaf] = x
        with suppress(ArithmeticError):
            for node, rule in operations:
                moving[node] = rule(*[moving.get(each, each.data) for each in node.inputs])
            return moving.get(formula.output, formula.output.data)
        return None

    return value


def _heights(curve: list[float], needed: list[float]) -> Point:
    """The foot and top of the plot. A pole may leave it, or all else would look flat."""
    curve = sorted(curve or needed)
    low, high = curve[len(curve) // 12], curve[-1 - len(curve) // 12]
    spread = high - low
    low = curve[0] if low - curve[0] <= spread or not spread else low
    high = curve[-1] if curve[-1] - high <= spread or not spread else high
    low, high = (max(-LARGEST, min(x, LARGEST)) for x in (min(low, *needed), max(high, *needed)))
    is_flat = high - low <= max(1e-9 * abs(high), 1 / LARGEST)
    margin = max(abs(high) / 2, 1) if is_flat else (high - low) / 8
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    step = _round_above((high - low) / 5)
    ticks = [n * step for n in range(ceil(low / step), floor(high / step) + 1)]
    digits = max(4, ceil(log10(max(abs(low), abs(high)) / step)) + 1)
    return [(at, format_number(at, digits)) for at in ticks]
