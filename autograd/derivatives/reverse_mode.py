"""Derivatives that leave `.grad` alone: of a Value (`grad`), and of a function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from math import isfinite
from typing import Any, Literal, overload

from stepgrad.autograd import more_rules
from stepgrad.autograd.backward import gradients, topological_order
from stepgrad.autograd.derivatives.as_graphs import gradient_graphs
from stepgrad.autograd.derivatives.pull_back import Terms, pull_back
from stepgrad.autograd.machinery.base import number_of
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.machinery.errors import MATH_ERRORS, is_number, undefined_gradient
from stepgrad.autograd.machinery.modes import RECORD, NoGrad, current_mode, using
from stepgrad.autograd.value import Value, as_values

Function = Callable[[list[Value]], Any]
Point = Iterable[Value | float]

# Whether the running code is a function that is itself being differentiated.
_nested = ContextVar("nested", default=False)


@overload
def grad(
    output: Value, inputs: Iterable[Value], create_graph: Literal[False] = False
) -> list[float]: ...
@overload
def grad(output: Value, inputs: Iterable[Value], create_graph: Literal[True]) -> list[Value]: ...
@overload
def grad(output: Value, inputs: Iterable[Value], create_graph: bool) -> list[Any]: ...
def grad(output: Value, inputs: Iterable[Value], create_graph: bool = False) -> list[Any]:
    """d output / d input for each input: floats, or Values that can be differentiated again."""
    current_mode.get().need_gradients()
    inputs = list[Value]([inputs] if isinstance(inputs, Value) else inputs)
    for x in (output, *inputs):
        if not isinstance(x, Value):
            raise TypeError(f"grad takes a Value and a list of Values, not {type(x).__name__}")
    if not gives_values((), create_graph):
        return _gradient_numbers(output, inputs)
    try:
        return gradient_graphs(output, inputs)
    except MATH_ERRORS:
        _gradient_numbers(output, inputs)  # the pass on floats can say which derivative failed
        raise


def _gradient_numbers(output: Value, inputs: list[Value]) -> list[float]:
    grads = gradients(output)
    found = [0.0 if x.role == "constant" else grads.get(x, 0.0) for x in inputs]
    for x, number in zip(inputs, found, strict=True):
        if not isfinite(number):
            raise undefined_gradient(x, grads)
    return found


def jacobian(f: Function, x: Point, create_graph: bool = False) -> list[Any]:
    """One row of derivatives for each output of `f`; just the row if `f` returns one Value."""
    x = list(x)
    as_graph = gives_values(x, create_graph)
    with using(RECORD):
        inputs = variables(x, as_graph)
        outputs, single = evaluate(f, inputs)
        rows = _jacobian(outputs, inputs, as_graph)
    return list(rows[0]) if single else rows


@collecting_seldom()
def hessian(f: Function, x: Point, create_graph: bool = False) -> list[list[Any]]:
    """The second derivatives of a function with one output: the Jacobian of its gradient."""
    from stepgrad.autograd.derivatives.second_order import second_derivatives  # loads NumPy

    x = list(x)
    as_graph = gives_values(x, create_graph)
    with using(RECORD):
        inputs = variables(x, as_graph)
        output = only_output(f, inputs)
        if not as_graph and (rows := second_derivatives(output, inputs)) is not None:
            return rows
        return _jacobian(grad(output, inputs, create_graph=True), inputs, as_graph)


def _jacobian(outputs: list[Value], inputs: list[Value], as_graph: bool) -> list[list[Any]]:
    if as_graph:
        return [grad(output, inputs, create_graph=True) for output in outputs]
    return _rows(outputs, inputs)


def _rows(outputs: list[Value], inputs: list[Value]) -> list[list[float]]:
    """The backward passes of all the outputs in one walk, each local derivative taken once."""
    seeds: dict[Value, Terms[dict[int, float]]] = {}  # a gradient is row -> d outputs[row] / d node
    for row, output in enumerate(outputs):
        seeds.setdefault(output, []).append(({row: 1.0}, 1.0))
    order = [node for node in topological_order(*outputs) if node.role != "constant"]
    columns = {x: column for column, x in enumerate(inputs)}
    rows = [[0.0] * len(inputs) for _ in outputs]
    for node, gradient in pull_back(order, seeds, Value.edges, _add_rows):
        column = columns.get(node, -1)
        for row, number in gradient.items() if column >= 0 else ():
            if not isfinite(number):
                raise undefined_gradient(node, gradients(outputs[row]))
            rows[row][column] = number or 0.0  # never -0.0
    return rows


def _add_rows(terms: Terms[dict[int, float]]) -> dict[int, float]:
    if len(terms) > 1:
        terms.sort(key=lambda term: -len(term[0]))  # the first is taken whole, which is quicker
    upstreams, local = terms[0]
    if local == 1:  # a sum passes its gradients on as they are
        sums = upstreams if len(terms) == 1 else upstreams.copy()
    else:
        sums = {row: upstream * local for row, upstream in upstreams.items()}
    for upstreams, local in terms[1:]:
        for row, upstream in upstreams.items():
            sums[row] = sums.get(row, 0.0) + upstream * local
    return sums


def gives_values(arguments: Sequence[Value | float], create_graph: bool) -> bool:
    """Whether a derivative must come as a Value, because another may be taken of it.

    In d/dx (x * d/dy (x*y)), a float from the inner derivative would hide that it depends on x.
    """
    mode = current_mode.get()
    mode.need_gradients()
    involved = _nested.get() or any(isinstance(x, Value) for x in arguments)
    return create_graph or (involved and not isinstance(mode, NoGrad))


def variables(x: Sequence[Value | float], linked: bool) -> list[Value]:
    """A new node for each coordinate; if `linked`, one that stays joined to a Value in `x`.

    In d/dy (x*y) at y = x, only the new node tells y from x.
    """
    return [
        more_rules.copy(v) if linked and isinstance(v, Value) else Value(number_of(v)) for v in x
    ]


def evaluate(f: Function, inputs: Sequence[Value]) -> tuple[list[Value], bool]:
    """The outputs of `f` as a list, and whether it returned a single one."""
    token = _nested.set(True)
    try:
        result = f(list(inputs))
        single = isinstance(result, Value) or is_number(result)
        if not (single or isinstance(result, Iterable)):
            raise TypeError(f"f must return a Value or a list of them, not {type(result).__name__}")
        return as_values([result] if single else result), single
    finally:
        _nested.reset(token)


def only_output(f: Function, inputs: Sequence[Value]) -> Value:
    outputs, _ = evaluate(f, inputs)
    if len(outputs) != 1:
        raise ValueError(f"f must have one output, not {len(outputs)}")
    return outputs[0]
