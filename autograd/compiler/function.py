"""What `jit` returns: a function of Values as a fast function of numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.effects import Watch
from stepgrad.autograd.compiler.evaluate import Evaluator, block_size
from stepgrad.autograd.compiler.machine import vector_width
from stepgrad.autograd.compiler.program import Array, Program
from stepgrad.autograd.compiler.trace import TraceError, trace
from stepgrad.autograd.rule import finite_float, is_number
from stepgrad.autograd.value import Value

# Batches of every size share two builds, tuned for these numbers of rows.
FEW_ROWS, MANY_ROWS = 8, 1000


class Compiled:
    """Takes one point, or a 2-D array with a point in each row.

    The first call traces the function. That fixes the length of a point, and the plain numbers and
    modes that the function captures; captured Values are read at every call.
    """

    def __init__(self, function: Callable[[list[Value]], Value]) -> None:
        self.function = function
        self._program: Program | None = None
        self._evaluators: dict[tuple[int, bool, int], Evaluator] = {}

    def __call__(self, x: Any) -> Any:
        """f(x): a float, or an array with one for each row."""
        return self._run(x, False)[0]

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """f(x), and its gradient in the shape of `x`."""
        return self._run(x, True)

    @property
    def program(self) -> Program:
        """What the trace wrote down; print it to read it."""
        if self._program is None:
            raise ValueError("there is no program until the function has been called once")
        return self._program

    def _run(self, x: Any, gradient: bool) -> tuple[Any, Array]:
        x = np.asarray(x)
        if x.dtype.kind not in "fiub":
            x = np.vectorize(finite_float, otypes=[float])(x.astype(object))
        if x.ndim == 1:
            key = (len(x), gradient, 1)
            evaluator = self._evaluators.get(key) or self._build(*key)
            return evaluator.one(self.program.with_noise(x[None]) if evaluator.program.noise else x)
        if x.ndim != 2:
            raise ValueError(f"x must be a point or a 2-D array of points, not of shape {x.shape}")
        if not np.isfinite(x).all():
            finite_float(x[~np.isfinite(x)][0])
        key = (x.shape[1], gradient, MANY_ROWS if len(x) > 2 * FEW_ROWS else FEW_ROWS)
        evaluator = self._evaluators.get(key) or self._build(*key)
        results = evaluator.many(self.program.with_noise(x))
        return results[:, 0], results[:, 1:]

    def _build(self, length: int, gradient: bool, rows: int) -> Evaluator:
        program = self._program or trace(self._outputs, length)
        if program.writes:
            raise TraceError("a function under jit cannot assign; put the model in eval mode")
        if length != len(program.arguments):
            raise ValueError(
                f"it was compiled for {len(program.arguments)} inputs, but got {length}; "
                "call jit again for another length"
            )
        self._program = program
        lanes = block_size(program, rows, vector_width()) if rows > 1 else 0
        self._evaluators[length, gradient, rows] = Evaluator(program, gradient, lanes)
        return self._evaluators[length, gradient, rows]

    def _outputs(self, point: list[Value]) -> list[Value]:
        with Watch(self.function, only_values=True).undisturbed():
            output = self.function(point)
        if not isinstance(output, Value) and not is_number(output):
            raise TypeError(f"jit needs one Value back, not a {type(output).__name__}")
        return [output]
