"""A model in evaluation mode as machine code: for `predict`, and for validation in `fit`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.codegen.machine import vector_width
from stepgrad.autograd.compiler.descent import Descent
from stepgrad.autograd.compiler.evaluate import Evaluator, block_size
from stepgrad.autograd.compiler.tracing.program import Array, with_noise_by_kind
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module
from stepgrad.nn.samples import flatten, map_each
from stepgrad.nn.training.rows import Rows
from stepgrad.nn.training.traced_model import Finish, trace_model


class Scorer:
    """A model in evaluation mode, compiled for given rows."""

    def __init__(
        self, model: Module, tables: tuple[Rows, ...], finish: Finish, most_traces: float
    ) -> None:
        together = len(tables[0]) if model.couples_samples else 0
        originals, self.kinds, self.rows = trace_model(model, finish, tables, most_traces, together)
        self.programs = [original.program for original in originals]
        if any(program.writes for program in self.programs):
            raise TraceError("it assigns to a Value in evaluation mode")
        self.evaluators = []
        for original, count in zip(originals, np.bincount(self.kinds).tolist(), strict=True):
            lanes = block_size(original.program, count, vector_width(), len(originals) > 1)
            self.evaluators.append(Evaluator(original, False, lanes))
        self._sources: dict[tuple[Evaluator, Descent], tuple[Array, Any, Any]] = {}

    def run(self, training: Descent | None = None) -> Array:
        """While `training`, the latest numbers are in its memory, not in the Values."""
        rows = with_noise_by_kind(self.programs, self.kinds, self.rows)
        if len(self.evaluators) == 1:
            return self._score(self.evaluators[0], rows, training)
        results = np.empty((len(rows), len(self.programs[0].outputs)))
        for kind, evaluator in enumerate(self.evaluators):
            own = self.kinds == kind
            results[own] = self._score(evaluator, rows[own, : evaluator.columns], training)
        return results

    def _score(self, evaluator: Evaluator, rows: Array, training: Descent | None) -> Array:
        if training is None:
            return evaluator.many(rows)
        if (evaluator, training) not in self._sources:
            theirs = {value: k for k, value in enumerate(training.captured)}
            mine = evaluator.captured
            shared = np.array([k for k, value in enumerate(mine) if value in theirs], int)
            places = np.array([theirs[mine[k]] for k in shared], int)
            self._sources[evaluator, training] = np.array([v.data for v in mine]), shared, places
        numbers, targets, sources = self._sources[evaluator, training]
        numbers[targets] = training.numbers[sources]
        return evaluator.many(rows, numbers, training.save)


def compile_prediction(model: Module, inputs: Rows, most_traces: float) -> Callable[[], Array]:
    """A function that gives each row's output, in the shape that the model gives it."""
    shapes = []

    def finish(outputs: list[Any]) -> list[Any]:
        outputs = map_each(Value.__pos__, outputs)  # lists, whatever iterables the model gave
        shapes.append(np.array(outputs[0], dtype=object).shape)
        return flatten(outputs)

    with collecting_seldom():
        scorer = Scorer(model, (inputs,), finish, most_traces)
    if len(set(shapes)) > 1:
        raise ValueError("predict gives one array, but the model's outputs differ in length")
    return lambda: scorer.run().reshape(len(inputs), *shapes[0])
