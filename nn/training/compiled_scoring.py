"""A model in evaluation mode as machine code: for `predict`, and for validation in `fit`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.codegen.machine import vector_width
from stepgrad.autograd.compiler.descent import Descent
from stepgrad.autograd.compiler.evaluate import Evaluator, block_size
from stepgrad.autograd.compiler.tracing.program import Array
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module
from stepgrad.nn.samples import flatten, map_each
from stepgrad.nn.training.rows import Rows
from stepgrad.nn.training.traced_model import Finish, side_by_side, trace_model


class Scorer:
    """A model in evaluation mode, compiled for given rows."""

    def __init__(
        self, model: Module, tables: tuple[Rows, ...], finish: Finish, most_traces: float
    ) -> None:
        rows, coupled = side_by_side(*tables), model.couples_samples
        rows = rows.reshape(1, -1) if coupled else rows
        original, self.rows = trace_model(model, finish, tables, rows, most_traces)
        program = original.program
        if program.writes:
            raise TraceError("it assigns to a Value in evaluation mode")
        self.evaluator = Evaluator(original, False, block_size(program, len(rows), vector_width()))
        self._sources: dict[Descent, tuple[Array, Any, Any]] = {}

    def run(self, training: Descent | None = None) -> Array:
        """While `training`, the latest numbers are in its memory, not in the Values."""
        numbers = None
        if training is not None:
            if training not in self._sources:
                theirs = {value: k for k, value in enumerate(training.captured)}
                mine = self.evaluator.captured
                shared = np.array([k for k, value in enumerate(mine) if value in theirs], int)
                places = np.array([theirs[mine[k]] for k in shared], int)
                self._sources[training] = np.array([v.data for v in mine]), shared, places
            numbers, targets, sources = self._sources[training]
            numbers[targets] = training.numbers[sources]
        rows = self.evaluator.program.with_noise(self.rows)
        return self.evaluator.many(rows, numbers, training.save if training else None)


def compile_prediction(model: Module, inputs: Rows, most_traces: float) -> Callable[[], Array]:
    """A function that gives each row's output, in the shape that the model gives it."""
    shapes = []

    def finish(outputs: list[Any]) -> list[Any]:
        outputs = map_each(Value.__pos__, outputs)  # lists, whatever iterables the model gave
        shapes.append(np.array(outputs[0], dtype=object).shape)
        return flatten(outputs)

    scorer = Scorer(model, (inputs,), finish, most_traces)
    return lambda: scorer.run().reshape(len(inputs), *shapes[0])
