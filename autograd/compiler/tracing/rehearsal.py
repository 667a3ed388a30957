"""Runs the user's own function on one row, to see what compiled code should have given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.machinery.base import numbers_of, write_numbers
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.machinery.modes import RECORD, Mode, using
from stepgrad.autograd.value import Value, as_values, constant


class _Rehearsal(Mode):
    def __init__(self, noise: Iterator[float]) -> None:
        self.noise, self.overwritten = noise, dict[Value, float]()

    def uniform(self, generator: Any) -> Any:
        drawn = next(self.noise, None)
        return generator.random() if drawn is None else drawn

    def write(self, value: Value, new: Any) -> None:
        self.overwritten.setdefault(value, value.data)
        super().write(value, new)


@contextmanager
def rehearsing(noise: Iterator[float]) -> Iterator[None]:
    """A real run that draws from `noise`, and leaves running statistics as they were."""
    mode = _Rehearsal(noise)
    try:
        with using(mode):
            yield
    finally:
        write_numbers(mode.overwritten, mode.overwritten.values())


class Original(NamedTuple):
    """The function that `program` is a trace of. `inputs` makes its Values from a row's numbers."""

    program: Program
    function: Callable[[list[Value]], Sequence[Any]]
    inputs: Callable[[list[float]], list[Value]]

    def run(self, row: Array) -> tuple[list[Value], list[Value]]:
        """The inputs and the outputs, for a row of arguments and then random numbers."""
        numbers, count = row.tolist(), len(self.program.arguments)
        with rehearsing(iter(numbers[count:])):
            inputs = self.inputs(numbers[:count])
            return inputs, as_values(self.function(list(inputs)))

    def require_agreement(self, rows: Array, watch: Watch) -> None:
        """Refuse a trace that the function itself does not bear out on some of the rows."""
        if not all(map(watch.reach.holds, set(self.program.noise.values()))):
            raise TraceError("it makes a new generator or Dropout on every call; make one before")
        if watch.type_blind:  # then it cannot tell a trace from a real run
            return
        for row in rows[np.unique(np.linspace(0, len(rows) - 1, min(len(rows), 3), dtype=int))]:
            row = np.append(row, np.arange(len(self.program.noise)) * 0.618 % 1)
            try:
                with watch.undisturbed():
                    _, outputs = self.run(row)
                with watch.undisturbed(), using(RECORD):
                    replayed = self.program.replay(list(map(constant, row.tolist())))
            except MATH_ERRORS:
                continue  # the real run will meet it too
            expected, found = numbers_of(outputs), numbers_of(replayed)
            if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-9, atol=0):
                raise TraceError("it computes something else when traced; does it test a type?")
