"""Honest rounding: the least and the most that a cell can come to.

A learner may round after any operation, to the sheet's digits or to more, or not at all. Rounding
keeps numbers in order, so it is enough to round the two ends of a span. A number that needs no
rounding stays a point: 10 × 20 is 200, and never 201.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from math import ceil, floor, isfinite, log10

from stepgrad.autograd.notation.convention import TYPED
from stepgrad.autograd.teaching.marking.cells import Cell, added, attempted, either, times

Span = tuple[float, float]
NOISE = 1e-9  # relative
LONG_SUM = 32  # terms; nobody writes down each running total of more


def unit(number: float, digits: int) -> float:
    """One in its last significant digit; 0 where there is nothing to round."""
    if not 1e-300 < abs(number) < 1e300:
        return 0.0
    return 10.0 ** (floor(log10(abs(number))) - digits + 1)


def rounded(number: float, digits: int) -> float:
    """Halves go away from 0, as at school."""
    return float(f"{number * (1 + 1e-13):.{digits - 1}e}")


def digits_in(number: float) -> int:
    return len(f"{abs(number):.11e}".partition("e")[0].replace(".", "").rstrip("0"))


def is_typed(number: float) -> bool:
    """Such a given number is shown whole. Others, like π or a random weight, are shown rounded."""
    return float(f"{number:.{TYPED - 1}e}") == number


def _lowest(number: float, digits: int) -> tuple[float, float]:
    """The least that it rounds to with `digits`, and with any more. A half may go either way."""
    if not (size := unit(number, digits)):
        return number, number
    units = number / size
    longer = ceil(units * 10 - 0.5 - 1e-7) / 10
    finest = floor(units * 100 + 1e-6) / 100
    # The number on show has a digit more, and may be rounded again.
    coarse, fine = ceil(min(units, longer) - 0.5 - 1e-8), min(longer, finest, units)
    return (
        number if abs(coarse - units) < 1e-9 else coarse * size,
        number if abs(fine - units) < 1e-9 else fine * size,
    )


def widened(low: float, high: float, digits: int) -> Span:
    return min(_lowest(low, digits)), -min(_lowest(-high, digits))


def accepted(span: Span, digits: int) -> list[Span]:
    """The answers that stand for a number in `span`. For 1234 that is 1230 too, but not 1232."""
    lows, highs = _lowest(span[0], digits), _lowest(-span[1], digits)
    found = [(low, -high) for low, high in zip(lows, highs, strict=True)]
    return merged((a - NOISE * abs(a), b + NOISE * abs(b)) for a, b in found if a <= b)


def merged(spans: Iterable[Span]) -> list[Span]:
    found: list[Span] = []
    for low, high in sorted(spans):
        if found and low <= found[-1][1]:
            found[-1] = found[-1][0], max(high, found[-1][1])
        else:
            found.append((low, high))
    return found


def without(spans: Iterable[Span], gaps: Iterable[Span]) -> list[Span]:
    found = list(spans)
    for start, end in gaps:
        cut = [x for x in found if start <= x[1] and x[0] <= end]
        pieces = (x for low, high in cut for x in ((low, start), (end, high)))
        found = [x for x in found if x not in cut] + [x for x in pieces if x[0] < x[1]]
    return sorted(found)


def holds(spans: Iterable[Span], number: float) -> bool:
    return any(low <= number <= high for low, high in spans)


def hull(spans: Sequence[Span]) -> Span:
    known = [x for x in spans if x[0] <= x[1]] or spans
    return min(x[0] for x in known), max(x[1] for x in known)


def worked(cell: Cell, spans: Sequence[Span], digits: int) -> Span:
    """What `cell` can come to, before its own rounding, if its inputs lie in `spans`."""
    function = cell.function
    assert function
    if function is either:
        return hull(spans)
    if function is times:
        (a, b), (c, d) = spans
        corners = times(a, c), times(a, d), times(b, c), times(b, d)
        return min(corners), max(corners)
    if function is added:
        if 2 < len(spans) <= LONG_SUM:
            return hull([_running(spans, digits), _running(spans[::-1], digits)])
        return added(*(x[0] for x in spans)), added(*(x[1] for x in spans))
    tried = [_probes(span, x.number) for span, x in zip(spans, cell.inputs, strict=True)]
    if sum(len(x) > 1 for x in tried) > 3:
        return _one_at_a_time(cell, spans)
    found = [x for numbers in product(*tried) if isfinite(x := attempted(function, numbers))]
    return (min(found), max(found)) if found else (float("nan"),) * 2


def _running(spans: Sequence[Span], digits: int) -> Span:
    low, high = spans[0]
    for a, b in spans[1:-1]:
        low, high = widened(added(low, a), added(high, b), digits)
    return added(low, spans[-1][0]), added(high, spans[-1][1])


def _probes(span: Span, number: float) -> list[float]:
    """Its ends, and the places inside where a function may turn or have a pole."""
    low, high = span
    if low == high:
        return [low]
    found = [low, high, number if low < number < high else (low + high) / 2]
    if low <= 0 <= high:
        found += [0.0, found[2] / 8]
    if high - low > 0.05:
        found += [low + (high - low) * at / 16 for at in range(1, 16)]
    return found


def _one_at_a_time(cell: Cell, spans: Sequence[Span]) -> Span:
    """For a rule of many inputs, whose corners are too many to try."""
    assert cell.function
    middle = [(low + high) / 2 for low, high in spans]
    centre, reach = attempted(cell.function, middle), 0.0
    for at, span in enumerate(spans):
        ends = (attempted(cell.function, [*middle[:at], x, *middle[at + 1 :]]) for x in span)
        reach += max((abs(x - centre) for x in ends if isfinite(x)), default=0.0)
    return centre - reach, centre + reach
