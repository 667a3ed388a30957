"""Traces a model, and perhaps its loss, on rows of data."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.indexing import trace_rows
from stepgrad.autograd.compiler.tracing.program import Array
from stepgrad.autograd.compiler.tracing.rehearsal import Original
from stepgrad.autograd.compiler.tracing.trace import TraceError, Tracer
from stepgrad.autograd.functions import total
from stepgrad.autograd.machinery.modes import current_mode
from stepgrad.autograd.value import Value
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module, in_mode
from stepgrad.nn.samples import Given
from stepgrad.nn.training.rows import Rows, is_ragged

Finish = Callable[..., Sequence[Any]]


def side_by_side(*tables: Rows) -> Array:
    """One flat row of numbers for each sample."""
    if any(map(is_ragged, tables)):
        raise TraceError("its samples differ in length")
    flat = [table.reshape(len(table), -1) for table in tables]
    return np.hstack(flat) if len(flat) > 1 else flat[0]


def trace_model(
    model: Module, finish: Finish, tables: Sequence[Rows], rows: Array, most_traces: float
) -> tuple[Original, Array]:
    """Trace `finish(outputs, targets...)`. A row is a sample, or a batch of coupled samples."""
    shapes = [table.shape[1:] for table in tables]
    width = sum(map(prod, shapes))

    def function(row: list[Value]) -> Sequence[Any]:
        cells = iter(row)
        samples = [[_nest(cells, shape) for shape in shapes] for _ in range(len(row) // width)]
        inputs, *others = zip(*samples, strict=True)
        return finish(model.batch(list(inputs)), *others)

    def watched(row: list[Value]) -> Sequence[Any]:
        with watch.undisturbed():
            return function(row)

    def in_this_mode(row: list[Value]) -> Sequence[Any]:
        with in_mode(model, training):
            return function(row)

    watch, training = Watch(model, *getattr(finish, "watched", ())), model.training
    program, extended = trace_rows(watched, rows, 0 if model.couples_samples else most_traces)
    original = Original(program, in_this_mode, lambda row: [*map(Given, row[: rows.shape[1]])])
    original.require_agreement(extended, watch)
    return original, extended


class MeanLoss:
    def __init__(self, loss: Loss) -> None:
        self.loss, self.watched = loss, [loss]

    def __call__(self, outputs: list[Any], targets: list[Any]) -> list[Any]:
        tracer = current_mode.get()
        drawn = list(tracer.program.noise.values()) if isinstance(tracer, Tracer) else []
        losses = [self.loss(*pair) for pair in zip(outputs, targets, strict=True)]
        if isinstance(tracer, Tracer):
            if not set(drawn).isdisjoint(list(tracer.program.noise.values())[len(drawn) :]):
                raise TraceError("the loss draws from the model's generator; give it its own")
            if not all(isinstance(each, Value) for each in losses):
                raise TraceError("the loss does not give a Value")
        return losses if len(losses) == 1 else [total(losses) / len(losses)]


def _nest(cells: Iterator[Value], shape: tuple[int, ...]) -> Any:
    return [_nest(cells, shape[1:]) for _ in range(shape[0])] if shape else next(cells)
