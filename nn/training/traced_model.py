"""Traces a model, and perhaps its loss, on rows of data."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from stepgrad.nn.training.rows import Rows, by_shape, is_ragged, stacked

Finish = Callable[..., Sequence[Any]]


class TracedModel(NamedTuple):
    """A trace for each shape of sample. Row k, padded to the longest, is for trace `kinds[k]`."""

    originals: list[Original]
    kinds: NDArray[np.int64]
    rows: Array


def side_by_side(*tables: Rows) -> Array:
    """One flat row of numbers for each sample."""
    if any(map(is_ragged, tables)):
        raise TraceError("the parts of one sample differ in length")
    flat = [table.reshape(len(table), -1) for table in tables]
    return np.hstack(flat) if len(flat) > 1 else flat[0]


def trace_model(
    model: Module, finish: Finish, tables: Sequence[Rows], most_traces: float, together: int = 0
) -> TracedModel:
    """Trace `finish(outputs, targets...)` on one sample, or on so many coupled ones `together`."""
    groups = by_shape(*tables)
    if together and len(groups) > 1:
        raise TraceError("its samples affect each other and differ in length")
    watch, originals, parts = Watch(model, *getattr(finish, "watched", ())), [], []
    for group in groups:
        alike = [stacked(table, group) for table in tables]
        rows = side_by_side(*alike)
        rows = rows[:together].reshape(1, -1) if together else rows
        original, extended = _trace_alike(model, finish, alike, rows, most_traces, watch)
        originals.append(original)
        parts.append(extended)
    if len(groups) == 1:
        return TracedModel(originals, np.zeros(len(parts[0]), np.int64), parts[0])
    kinds = np.empty(len(tables[0]), np.int64)
    rows = np.zeros((len(kinds), max(part.shape[1] for part in parts)))
    for kind, (group, part) in enumerate(zip(groups, parts, strict=True)):
        kinds[group], rows[group, : part.shape[1]] = kind, part
    return TracedModel(originals, kinds, rows)


def _trace_alike(
    model: Module,
    finish: Finish,
    tables: Sequence[Rows],
    rows: Array,
    most_traces: float,
    watch: Watch,
) -> tuple[Original, Array]:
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

    training = model.training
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
