"""Traces a model, and perhaps its loss, on rows of data."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.effects import Watch
from stepgrad.autograd.compiler.indexing import trace_rows
from stepgrad.autograd.compiler.program import Array, Program
from stepgrad.autograd.compiler.trace import TraceError, Tracer
from stepgrad.autograd.functions import total
from stepgrad.autograd.mode import current_mode
from stepgrad.autograd.value import Value
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module
from stepgrad.nn.rows import Rows, is_ragged


def side_by_side(*tables: Rows) -> Array:
    """One flat row of numbers for each sample."""
    if any(map(is_ragged, tables)):
        raise TraceError("its samples differ in length")
    flat = [table.reshape(len(table), -1) for table in tables]
    return np.hstack(flat) if len(flat) > 1 else flat[0]


def trace_model(
    model: Module,
    finish: Callable[..., Sequence[Any]],
    tables: Sequence[Rows],
    rows: Array,
    most_traces: float,
) -> tuple[Program, Array]:
    """Trace `finish(outputs, targets...)`. A row is a sample, or a batch of coupled samples."""
    shapes = [table.shape[1:] for table in tables]
    width = sum(map(prod, shapes))

    def function(row: list[Value]) -> Sequence[Any]:
        cells = iter(row)
        samples = [[_nest(cells, shape) for shape in shapes] for _ in range(len(row) // width)]
        inputs, *others = zip(*samples, strict=True)
        return finish(model.batch(list(inputs)), *others)

    with Watch(model, *getattr(finish, "watched", ())).undisturbed():
        return trace_rows(function, rows, 0 if model.couples_samples else most_traces)


class MeanLoss:
    def __init__(self, loss: Loss) -> None:
        self.loss, self.watched = loss, [loss]

    def __call__(self, outputs: list[Any], targets: list[Any]) -> list[Any]:
        tracer = current_mode.get()
        assert isinstance(tracer, Tracer)
        drawn = list(tracer.program.noise.values())
        losses = [self.loss(*pair) for pair in zip(outputs, targets, strict=True)]
        if not set(drawn).isdisjoint(list(tracer.program.noise.values())[len(drawn) :]):
            raise TraceError("the loss draws from the model's generator; give it one of its own")
        if not all(isinstance(each, Value) for each in losses):
            raise TraceError("the loss does not give a Value")
        return losses if len(losses) == 1 else [total(losses) / len(losses)]


def _nest(cells: Iterator[Value], shape: tuple[int, ...]) -> Any:
    return [_nest(cells, shape[1:]) for _ in range(shape[0])] if shape else next(cells)
