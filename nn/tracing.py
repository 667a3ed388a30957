"""Traces a model and its loss, and makes sure that the trace tells the whole story."""

import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from math import prod
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.indexing import Array, trace_rows
from stepgrad.autograd.compiler.program import Program
from stepgrad.autograd.compiler.trace import TraceError, trace
from stepgrad.autograd.functions import total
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
    tables: Sequence[Rows],
    rows: Array,
    finish: Callable[..., Sequence[Any]],
    coupled: bool,
) -> tuple[Program, Array]:
    """Trace `finish(outputs, targets...)`. A row is a sample or, if `coupled`, a whole batch."""
    shapes = [table.shape[1:] for table in tables]
    width = sum(map(prod, shapes))

    def function(row: list[Value]) -> Sequence[Any]:
        cells = iter(row)
        samples = [[_nest(cells, shape) for shape in shapes] for _ in range(len(row) // width)]
        inputs, *others = zip(*samples, strict=True)
        with undisturbed(model.modules()):
            return finish(model.batch(list(inputs)), *others)

    return (trace(function, rows.shape[1]), rows) if coupled else trace_rows(function, rows)


def mean_loss(loss: Loss) -> Callable[..., list[Any]]:
    def finish(outputs: list[Any], targets: list[Any]) -> list[Any]:
        with undisturbed([loss]):
            losses = [loss(*pair) for pair in zip(outputs, targets, strict=True)]
        if not all(isinstance(each, Value) for each in losses):
            raise TraceError("the loss does not give a Value")
        return losses if len(losses) == 1 else [total(losses) / len(losses)]

    return finish


def _nest(cells: Iterator[Value], shape: tuple[int, ...]) -> Any:
    return [_nest(cells, shape[1:]) for _ in range(shape[0])] if shape else next(cells)


@contextmanager
def undisturbed(objects: Sequence[Any]) -> Iterator[None]:
    """Compiled code would not repeat a change to an attribute or a draw from `random`, so such a
    change is undone, and refused."""
    attributes = [(type(x).__name__, vars(x)) for x in objects if hasattr(x, "__dict__")]
    holders = [(f"an attribute of {name}", holder) for name, holder in attributes]
    generators: list[Any] = [random, np.random]
    for name, holder in attributes:
        for key, item in holder.items():
            if isinstance(item, (list, dict)):
                holders.append((f"{name}.{key}", item))
            elif isinstance(item, (random.Random, np.random.RandomState, np.random.Generator)):
                generators.append(item)
    contents, states = [copy(holder) for _, holder in holders], list(map(_state, generators))
    changes = []
    try:
        yield
    finally:
        for (name, holder), before in zip(holders, contents, strict=True):
            if _identities(holder) != _identities(before):
                changes.append(f"it changes {name} as it runs; keep state in Values, with assign()")
                holder.clear()
                holder.update(before) if isinstance(holder, dict) else holder.extend(before)
        for generator, (state, restore) in zip(generators, states, strict=True):
            if _state(generator)[0] != state:
                changes.append("it draws random numbers; draw them with stepgrad.uniform()")
                restore()
    if changes:
        raise TraceError(changes[0])


def _identities(holder: Any) -> list[int]:
    return list(map(id, holder.values() if isinstance(holder, dict) else holder))


def _state(generator: Any) -> tuple[Any, Callable[[], None]]:
    """Something to compare, and a way back to it."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        state = bits.state
        return pickle.dumps(state), lambda: setattr(bits, "state", state)
    if hasattr(generator, "getstate"):
        state = generator.getstate()
        return state, lambda: generator.setstate(state)
    state = generator.get_state()
    return pickle.dumps(state), lambda: generator.set_state(state)
