"""Forward mode: each number carries its derivative along with it, so no graph is needed."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite, nan
from typing import Any

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.derivatives.as_graphs import Tidy, add_up
from stepgrad.autograd.derivatives.reverse_mode import (
    Function,
    Point,
    evaluate,
    gives_values,
    grad,
    variables,
)
from stepgrad.autograd.machinery.base import numbers_of
from stepgrad.autograd.machinery.errors import MATH_ERRORS, NumericalError, describe
from stepgrad.autograd.machinery.modes import RECORD, Mode, using
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, as_values


def jvp(f: Function, x: Point, v: Point, create_graph: bool = False) -> tuple[Any, Any]:
    """`f(x)` and its derivative in the direction `v`; two lists if `f` returns a list.

    If `f` takes a derivative itself, that needs a graph, and `f` is run again to record one.
    """
    x, v = list(x), list(v)
    if len(x) != len(v):
        raise ValueError(f"x has {len(x)} numbers, but the direction v has {len(v)}")
    values: Sequence[Any]
    slopes: Sequence[Any]
    if gives_values(x + v, create_graph):
        values, slopes, single = _as_graphs(f, x, as_values(v))
    else:
        direction = numbers_of(as_values(v))
        values, slopes, single = _without_graph(f, x, direction) or _along_graph(f, x, direction)
    return (values[0], slopes[0]) if single else (values, slopes)


class Dual(Value):
    """A number with its tangent: its derivative in the direction that `owner` follows."""

    __slots__ = ("owner", "tangent")
    owner: ForwardMode
    tangent: Tangent


# None if the number does not move at all. An undefined tangent is the error that explains it,
# raised only if it reaches the output: relu or where may yet switch its path off.
Tangent = float | NumericalError | None


class NeedsGraph(BaseException):
    """Stops a run of `f` that keeps no graph. Not an Exception, which `f` might catch."""


class ForwardMode(Mode):
    def __init__(self) -> None:
        self.started = Value(0.0).created
        self.needs_graph = False

    def dual(self, number: float, tangent: Tangent) -> Dual:
        node = Dual(number)
        node.owner, node.tangent = self, tangent
        return node

    def tangent(self, x: Value) -> Tangent:
        if type(x) is Dual and x.owner is self:
            return x.tangent
        if x.rule is not None and x.created > self.started:
            self.need_gradients()  # recorded outside this mode, say by another thread
        return None

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        numbers = numbers_of(inputs)
        try:
            out = rule.forward(*numbers)
        except MATH_ERRORS:
            out = nan
        if not isfinite(out):
            return super().apply(rule, inputs)  # raises the error that names the operands
        return self.dual(out, push(rule, out, numbers, list(map(self.tangent, inputs))))

    def need_gradients(self) -> None:
        self.needs_graph = True
        raise NeedsGraph


def push(rule: Rule, out: float, numbers: Sequence[float], tangents: list[Tangent]) -> Tangent:
    """The chain rule forwards: the tangent of an operation's result from those of its inputs."""
    try:
        local_grads = rule.partials(out, *numbers)
    except MATH_ERRORS:
        local_grads = (nan,) * len(numbers)
    found = None
    for local, tangent in zip(local_grads, tangents):  # noqa: B905 (strict is slow)
        if tangent is None or not rule.is_open(local):
            continue
        if isinstance(tangent, NumericalError):
            return tangent
        found = local * tangent if found is None else found + local * tangent
    if found is None or isfinite(found):
        return found
    return NumericalError(f"the derivative of {describe(rule, numbers)} is not finite")


Result = tuple[list[float], list[float], bool]


def _without_graph(f: Function, x: list[Value | float], v: list[float]) -> Result | None:
    mode = ForwardMode()
    inputs = [mode.dual(a.data, step or None) for a, step in zip(as_values(x), v, strict=True)]
    try:
        with using(mode):
            outputs, single = evaluate(f, inputs)
        tangents = [mode.tangent(output) for output in outputs]
    except NeedsGraph:
        return None
    return None if mode.needs_graph else (*_numbers(outputs, tangents), single)


def _along_graph(f: Function, x: list[Value | float], v: list[float]) -> Result:
    with using(RECORD):
        inputs = variables(x, linked=False)
        outputs, single = evaluate(f, inputs)
    tangents: dict[Value, Tangent] = {a: step or None for a, step in zip(inputs, v, strict=True)}
    for node in topological_order(*outputs):
        if node.rule is not None:
            moves = [tangents.get(source) for source in node.inputs]
            tangents[node] = push(node.rule, node.recorded[0], node.recorded[1:], moves)
    return *_numbers(outputs, [tangents.get(output) for output in outputs]), single


def _numbers(outputs: list[Value], tangents: list[Tangent]) -> tuple[list[float], list[float]]:
    slopes = []
    for tangent in tangents:
        if isinstance(tangent, NumericalError):
            raise tangent
        slopes.append(tangent or 0.0)
    return numbers_of(outputs), slopes


def _as_graphs(
    f: Function, x: list[Value | float], v: list[Value]
) -> tuple[list[Value], list[Value], bool]:
    """The same derivative as Values, for an outer derivative to pass through: gradient · v."""
    with using(RECORD):
        inputs = variables(x, linked=True)
        outputs, single = evaluate(f, inputs)
    steps = {a: s for a, s in zip(inputs, v, strict=True) if s.data or s.role != "constant"}
    with using(Tidy()):
        rows = [zip(grad(y, steps, True), steps.values(), strict=True) for y in outputs]
        slopes = [add_up([slope * step for slope, step in row]) for row in rows]
    return outputs, as_values(slopes), single
