"""What `jit` returns: a function of Values as a fast function of numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stepgrad.autograd.compiler.codegen.machine import vector_width
from stepgrad.autograd.compiler.evaluate import Evaluator, block_size
from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.compiler.tracing.rehearsal import Original
from stepgrad.autograd.compiler.tracing.trace import TraceError, trace
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.value import Value

# Batches of every size share two builds, tuned for these numbers of rows.
FEW_ROWS, MANY_ROWS = 8, 1000
MOST_TRACES = 64  # kept for other lengths of a point, and other settings of what it captures


class _Trace(NamedTuple):
    """It holds for points of this length, for as long as `watch` sees no change."""

    length: int
    watch: Watch
    original: Original
    evaluators: dict[tuple[bool, int], Evaluator]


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

    @property
    def program(self) -> Program:
        """What the trace for the last call wrote down; print it to read it."""
        if not self._traces:
            raise ValueError("there is no program until the function has been called once")
        return self._traces[0].original.program

    def _run(self, x: Any, gradient: bool) -> tuple[Any, Array]:
        x = np.asarray(x)
        if x.dtype.kind not in "fiub":
            x = np.vectorize(finite_float, otypes=[float])(x.astype(object))
        if x.ndim == 1:
            evaluator = self._evaluator(x, gradient, 1)
            program = evaluator.program
            return evaluator.one(program.with_noise(x[None]) if program.noise else x)
        if x.ndim != 2:
            raise ValueError(f"x must be a point or a 2-D array of points, not of shape {x.shape}")
        if not np.isfinite(x).all():
            finite_float(x[~np.isfinite(x)][0])
        evaluator = self._evaluator(x, gradient, MANY_ROWS if len(x) > 2 * FEW_ROWS else FEW_ROWS)
        results = evaluator.many(evaluator.program.with_noise(x))
        return results[:, 0], results[:, 1:]

    def _evaluator(self, x: Array, gradient: bool, rows: int) -> Evaluator:
        traces, length = self._traces, x.shape[-1]
        for found in traces:
            if found.length == length and not found.watch.is_stale():
                break
        else:
            found = self._trace(np.atleast_2d(x))
        if not traces or found is not traces[0]:
            self._traces = [found, *[other for other in traces if other is not found]][:MOST_TRACES]
        if (gradient, rows) not in found.evaluators:
            lanes = block_size(found.original.program, rows, vector_width()) if rows > 1 else 0
            found.evaluators[gradient, rows] = Evaluator(found.original, gradient, lanes)
        return found.evaluators[gradient, rows]

    def _trace(self, rows: Array) -> _Trace:
        watch = Watch(self.function)
        with watch.undisturbed():
            original = Original(trace(self._outputs, rows.shape[1]), self._outputs, _inputs)
            if original.program.writes:
                raise TraceError("a function under jit cannot assign; put the model in eval mode")
        original.require_agreement(rows, watch)
        return _Trace(rows.shape[1], watch, original, {})

    def _outputs(self, point: list[Value]) -> list[Value]:
        output = self.function(point)
        if not isinstance(output, Value) and not is_number(output):
            raise TypeError(f"jit needs one Value back, not a {type(output).__name__}")
        return [output]


def _inputs(numbers: list[float]) -> list[Value]:
    return [Value(number, f"x[{k}]") for k, number in enumerate(numbers)]
