"""`jit`: a function of Values as a fast function of numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.evaluate import Array, Evaluator, block_size
from stepgrad.autograd.compiler.machine import vector_width
from stepgrad.autograd.compiler.program import Program
from stepgrad.autograd.compiler.trace import TraceError, Tracer
from stepgrad.autograd.mode import using
from stepgrad.autograd.rule import finite_float, is_number
from stepgrad.autograd.value import Value


class Compiled:
    """Takes one point, or a 2-D array with a point in each row.

    The function is traced at the first call, and again for each new length of point. Captured
    Values are read at every call; captured plain numbers and modes stay as they were then.
    """

    def __init__(self, function: Callable[[list[Value]], Value]) -> None:
        self.function = function
        self._programs: dict[int, Program] = {}
        self._evaluators: dict[tuple[int, bool, int], Evaluator] = {}

    def __call__(self, x: Any) -> Any:
        """f(x): a float, or an array with one for each row."""
        return self._run(x, False)[0]

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """f(x), and its gradient in the shape of `x`."""
        return self._run(x, True)

    def program(self, length: int) -> Program:
        """What the function does to a point of this length; print it to read it."""
        if length not in self._programs:
            tracer = Tracer()
            with using(tracer):
                output = self.function([tracer.argument() for _ in range(length)])
            if not isinstance(output, Value) and not is_number(output):
                raise TypeError(f"jit needs one Value back, not a {type(output).__name__}")
            if tracer.program.writes:
                raise TraceError("a function under jit cannot assign; put the model in eval mode")
            self._programs[length] = tracer.finish([output])
        return self._programs[length]

    def _run(self, x: Any, gradient: bool) -> tuple[Any, Array]:
        x = np.asarray(x)
        if x.dtype.kind not in "fiub":
            x = np.vectorize(finite_float, otypes=[float])(x.astype(object))
        if x.ndim == 1:
            evaluator = self._evaluators.get((len(x), gradient, 0))
            evaluator = evaluator or self._evaluator(len(x), gradient, 0)
            if evaluator.program.noise:
                x = evaluator.program.with_noise(x[None])[0]
            return evaluator.one(x)
        if x.ndim != 2:
            raise ValueError(f"x must be a point or a 2-D array of points, not of shape {x.shape}")
        if not np.isfinite(x).all():
            finite_float(x[~np.isfinite(x)][0])
        program = self.program(x.shape[1])
        # Batches of all sizes share two builds.
        lanes = block_size(program, 1000 if len(x) > 16 else 8, vector_width())
        results = self._evaluator(x.shape[1], gradient, lanes).many(program.with_noise(x))
        return results[:, 0], results[:, 1:]

    def _evaluator(self, length: int, gradient: bool, lanes: int) -> Evaluator:
        key = (length, gradient, lanes)
        if key not in self._evaluators:
            self._evaluators[key] = Evaluator(self.program(length), gradient, lanes)
        return self._evaluators[key]
