"""What `jit` returns: a function of Values as a fast function of numbers."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from stepgrad.autograd.compiler.codegen.machine import vector_width
from stepgrad.autograd.compiler.evaluate import Evaluator, block_size
from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.compiler.tracing.rehearsal import Original
from stepgrad.autograd.compiler.tracing.subscripts import Token, following_subscripts
from stepgrad.autograd.compiler.tracing.trace import (
    NumberNeeded,
    TraceError,
    trace,
)
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.machinery.modes import RECORD, current_mode
from stepgrad.autograd.value import Value

# Batches of every size share two builds, tuned for these numbers of rows.
FEW_ROWS, MANY_ROWS = 8, 1000
MOST_TRACES = 64  # kept for other lengths of a point, and other settings of what it captures
_tracing = RLock()  # no thread may watch a function while another has its subscripts rewritten


class _Trace(NamedTuple):
    """It holds for points of this length, for as long as `watch` sees no change."""

    length: int
    watch: Watch
    original: Original
    evaluators: dict[Hashable, Evaluator]


class Compiled:
    """Takes one point, or a 2-D array with a point in each row.

    Captured Values are read at every call. The function is traced again when anything else that it
    can read has changed, such as a plain number or a model's mode.
    """

    def __init__(self, function: Callable[[list[Value]], Value]) -> None:
        self.function = function
        self._traces: list[_Trace] = []  # the last one used comes first

    def __call__(self, x: Any) -> Any:
        """f(x): a float, or an array with one for each row."""
        return self._run(x, False)[0]

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """f(x), and its gradient in the shape of `x`."""
        return self._run(x, True)

    def backward(self, x: Any) -> Any:
        """f(x). As `f(x).backward()` would, it adds to `.grad` of the Values that `f` captures.

        For a 2-D array it does so row by row, so the gradients add up.
        """
        if current_mode.get() is not RECORD:
            raise ValueError("backward needs gradients, so it cannot run in no_grad() or a trace")
        x = _points(x)
        if x.ndim == 2:
            return np.array([self.backward(point) for point in x])
        found = self._current_trace(x)
        program = found.original.program
        leaves = tuple([at for at, value in program.captured.items() if value.role != "constant"])
        key = ("backward", leaves)  # a Value may have been frozen since the last call
        if key not in found.evaluators:
            with collecting_seldom():
                found.evaluators[key] = Evaluator(found.original, False, leaves=leaves)
        return found.evaluators[key].backward(program.with_noise(x[None])[0])

    @property
    def program(self) -> Program:
        """What the trace for the last call wrote down; print it to read it."""
        if not self._traces:
            raise ValueError("there is no program until the function has been called once")
        return self._traces[0].original.program

    def _run(self, x: Any, gradient: bool) -> tuple[Any, Array]:
        x = _points(x)
        if x.ndim == 1:
            evaluator = self._evaluator(x, gradient, 1)
            program = evaluator.program
            return evaluator.one(program.with_noise(x[None]) if program.noise else x)
        evaluator = self._evaluator(x, gradient, MANY_ROWS if len(x) > 2 * FEW_ROWS else FEW_ROWS)
        results = evaluator.many(evaluator.program.with_noise(x))
        return results[:, 0], results[:, 1:]

    def _current_trace(self, x: Array) -> _Trace:
        traces, length = self._traces, x.shape[-1]
        for found in traces:
            if found.length == length and not found.watch.is_stale():
                break
        else:
            found = self._trace(np.atleast_2d(x))
        if not traces or found is not traces[0]:
            self._traces = [found, *[other for other in traces if other is not found]][:MOST_TRACES]
        return found

    def _evaluator(self, x: Array, gradient: bool, rows: int) -> Evaluator:
        found = self._current_trace(x)
        if (gradient, rows) not in found.evaluators:
            lanes = block_size(found.original.program, rows, vector_width()) if rows > 1 else 0
            with collecting_seldom():
                found.evaluators[gradient, rows] = Evaluator(found.original, gradient, lanes)
        return found.evaluators[gradient, rows]

    def _trace(self, rows: Array) -> _Trace:
        with _tracing, collecting_seldom():
            watch = Watch(self.function)
            original = None
            with suppress(NumberNeeded):  # perhaps an argument is the index of a list
                original = self._original(rows.shape[1], watch, Value)
            original = original or self._original(rows.shape[1], watch, Token)
            original.require_agreement(rows, watch)
        return _Trace(rows.shape[1], watch, original, {})

    def _original(self, length: int, watch: Watch, argument: type[Value]) -> Original:
        rewritten = watch.reach.functions if argument is Token else []
        with watch.undisturbed(), following_subscripts(rewritten):
            program = trace(self._outputs, length)
        if program.writes:
            raise TraceError("a function under jit cannot assign; put the model in eval mode")
        return Original(program, self._outputs, partial(_inputs, argument))

    def _outputs(self, point: list[Value]) -> list[Value]:
        output = self.function(point)
        if not isinstance(output, Value) and not is_number(output):
            raise TypeError(f"jit needs one Value back, not a {type(output).__name__}")
        return [output]


def _points(x: Any) -> Array:
    points: Array = np.asarray(x)
    if points.dtype.kind not in "fiub":
        points = np.vectorize(finite_float, otypes=[float])(points.astype(object))
    if points.ndim == 1:  # machine code checks these
        return points
    if points.ndim != 2:
        raise ValueError(f"x must be a point or a 2-D array of points, not of shape {points.shape}")
    if not np.isfinite(points).all():
        finite_float(points[~np.isfinite(points)][0])
    return points


def _inputs(argument: type[Value], numbers: list[float]) -> list[Value]:
    return [argument(number, f"x[{k}]") for k, number in enumerate(numbers)]
