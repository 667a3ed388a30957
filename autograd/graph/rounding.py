"""Telling rounding noise from numbers: on paper, 0.1·3 − 0.3 and cos(π/2) are 0.

Each number gets a bound on its rounding error, which the local derivatives carry forward. A number
is noise if it lies within that bound, and is all that remains of far larger ones.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgrad.autograd.machinery.comparisons import choice_of
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

if TYPE_CHECKING:
    from stepgrad.autograd.graph.snapshot import Node

EPSILON = sys.float_info.epsilon
TINY = 1e-10  # beside the numbers that it came from
MAX_NODES = 20_000  # no picture or walkthrough shows the single numbers of a larger graph


class Crossing(NamedTuple):
    """Noise has decided what an operation does.

    gap    what floats leave where paper has 0; 0 where paper has a pole, as in tan(π/2)
    paper  the local derivatives on paper; None where paper has none, or no value
    """

    gap: float
    paper: tuple[float, ...] | None


def added_up(terms: Sequence[float]) -> float:
    """The sum, or 0 if the terms cancel to within their rounding."""
    total = 0.0
    for term in terms:  # as the engine adds; from Python 3.12, sum() rounds differently
        total += term
    return 0.0 if abs(total) < 4 * EPSILON * sum(map(abs, terms)) else total


def without_noise(rule: Rule, numbers: Sequence[float]) -> float:
    """`rule` on plain numbers; 0 if a change in their last digits could make it so."""
    result = rule(*numbers)
    if 0 < abs(result) < TINY * max(map(abs, numbers)):
        for at, x in enumerate(numbers):
            moved = _finite(rule.forward, *numbers[:at], x + 4 * _own_error(x), *numbers[at + 1 :])
            if moved is not None and abs(moved - result) >= abs(result):
                return 0.0
    return result


def clear_noise(nodes: Sequence[Node]) -> None:
    """Make noise 0 in the values, local derivatives and gradients of a snapshot's nodes.

    Where noise has crossed a kink, the derivatives stay those of `backward()`.
    """
    if len(nodes) > MAX_NODES or not _may_hold_noise(nodes):
        return
    errors: dict[Value, float] = {}
    for node in nodes:
        if node.rule is None:
            errors[node.value] = _own_error(node.data)
        else:
            _clear(node, errors)
    terms = {nodes[-1]: [1.0]}
    for node in reversed(nodes):
        if node in terms:
            found = added_up(terms[node])
            if math.isfinite(found) and not math.isclose(found, node.grad, rel_tol=1e-9):
                node.grad = found
            for edge in node.edges:
                if edge.is_open:
                    terms.setdefault(edge.source, []).append(node.grad * edge.local)


def _may_hold_noise(nodes: Sequence[Node]) -> bool:
    """A quick look, which spares most networks the work on each of their edges."""
    sizes = [abs(x) for node in nodes for x in (node.data, node.grad) if x]
    largest = max(1.0, *sizes)
    if min(sizes) < TINY * largest * largest:
        return True
    return any(
        (node.rule.kinks and len(node.inputs) > 1)
        or (len(node.inputs) < 3 and any(0 < abs(x) < TINY for x in node.value.local_grads))
        for node in nodes
        if node.rule
    )


def _own_error(number: float) -> float:
    return 0.0 if number == int(number) and abs(number) < 2**53 else EPSILON * abs(number)


def _clear(node: Node, errors: dict[Value, float]) -> None:
    assert node.rule
    rule, floats = node.rule, node.recorded[1:]
    paper = [x.data if x.rule else n for x, n in zip(node.inputs, floats, strict=True)]
    reach = [errors[x.value] for x in node.inputs]
    locals_ = [edge.local for edge in node.edges]
    error, scale = EPSILON * abs(node.data), 0.0
    for local, number, each in zip(locals_, floats, reach, strict=True):
        if math.isfinite(local):
            error, scale = error + abs(local) * each, scale + abs(local * number)
    errors[node.value] = error

    node.crossing = _crossing(node, paper, reach, errors) if rule.kinks else None
    if paper != list(floats):
        value = _finite(rule.forward, *paper)
        slopes = None if value is None else _attempt(rule.partials, value, *paper)
        gap = next(a - b for a, b in zip(floats, paper, strict=True) if a != b)
        if slopes is None or any(
            math.isfinite(a) and not math.isfinite(b) for a, b in zip(locals_, slopes, strict=True)
        ):
            node.crossing = Crossing(gap, None)
        elif not node.crossing:
            locals_ = list(slopes)
        if value is not None:
            node.data, node.recorded = value, (value, *paper)
    is_exact = all(e <= 8 * EPSILON * abs(x) for e, x in zip(reach, floats, strict=True))
    if not node.crossing and is_exact and 1 / TINY < abs(node.data) <= error and scale < math.inf:
        node.crossing = (
            Crossing(0.0, None) if abs(node.data) > max(map(abs, floats)) / TINY else None
        )
    if 0 < abs(node.data) <= min(error, TINY * scale):
        node.data, node.recorded = 0.0, (0.0, *paper)
    for at, local in enumerate(locals_):
        if 0 < abs(local) < TINY and len(paper) < 4 and not rule.kinks:
            nudged = [x + 2 * each for x, each in zip(paper, reach, strict=True)]
            moved = _attempt(rule.partials, _finite(rule.forward, *nudged), *nudged)
            if moved and abs(moved[at] - local) >= abs(local):
                locals_[at] = 0.0
    if any(edge.local != local for edge, local in zip(node.edges, locals_, strict=True)):
        node.edges = tuple(e._replace(local=x) for e, x in zip(node.edges, locals_, strict=True))


def _crossing(
    node: Node, paper: list[float], reach: list[float], errors: Mapping[Value, float]
) -> Crossing | None:
    assert node.rule and node.rule.kinks
    if choice := choice_of(node.inputs[0].value):
        test, *sides = choice.test
        if isinstance(sides[0], Value):
            (a, error), (b, more) = (_measured(x, errors) for x in sides)
            if 0 < abs(a - b) <= min(error + more, TINY) and test(a, b) != test(0, 0):
                return Crossing(a - b, (0.0, float(test(0, 0)), float(not test(0, 0))))
        return None
    floats = node.recorded[1:]
    gap = _finite(node.rule.kinks, *floats)
    for first in (paper[0], *paper[1:2]) if gap else ():  # on the kink: x = 0, or a = b
        on_kink = [first, *paper[1:]]
        is_near = first == paper[0] or abs(first - paper[0]) <= min(sum(reach), TINY * abs(first))
        if gap and is_near and _finite(node.rule.kinks, *on_kink) == 0:
            out = _finite(node.rule.forward, *on_kink)
            return Crossing(gap, _attempt(node.rule.partials, out, *on_kink))
    return None


def _measured(side: Value | float, errors: Mapping[Value, float]) -> tuple[float, float]:
    """One side of a comparison and its error. It need not be part of the graph."""
    if not isinstance(side, Value):
        return side, _own_error(side)

    def error(x: Value, depth: int) -> float:
        if x in errors:
            return errors[x]
        edges = x.edges() if depth else ()
        return _own_error(x.data) + sum(abs(local) * error(y, depth - 1) for y, local in edges)

    return side.data, error(side, depth=3)


def _attempt(function: Any, *numbers: float | None) -> Any:
    try:
        return function(*numbers)
    except (ArithmeticError, ValueError, TypeError):
        return None


def _finite(function: Any, *numbers: float) -> float | None:
    found = _attempt(function, *numbers)
    return found if found is not None and math.isfinite(found) else None
