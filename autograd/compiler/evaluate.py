"""Runs a program on one point or on many, with or without its gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stepgrad.autograd.compiler.codegen import kernels, loops
from stepgrad.autograd.compiler.codegen.loops import Field
from stepgrad.autograd.compiler.codegen.machine import Tape, vector_width
from stepgrad.autograd.compiler.planning.backward_plan import Backward
from stepgrad.autograd.compiler.planning.forward_plan import Forward
from stepgrad.autograd.compiler.planning.memory import HEADER
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.compiler.tracing.rehearsal import Original
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.machinery.base import numbers_of
from stepgrad.autograd.machinery.modes import RECORD, using

# How many operations one call into machine code may do: Ctrl-C is seen between calls.
WORK_PER_CALL = 50_000_000


def block_size(program: Program, rows: int, width: int) -> int:
    """How many rows to run side by side: few enough for the cache, with little padding."""
    if rows < 3:
        return 1
    nodes = len(program.instructions) - len(program.captured) - len(program.constants)
    most = max(1, min(108, 24_000 // nodes) // width)
    vectors = -(-rows // width)
    # Each block also costs about as much as three vectors of rows.
    return width * min(range(most, 0, -1), key=lambda size: -(-vectors // size) * (size + 3))


class Workspace(NamedTuple):
    run: Callable[[], int]
    values: Array
    point: Array
    gradient: Array


class Evaluator:
    """Machine code for one program. With `lanes` it takes arrays of rows, without it one point.

    Machine code only notices that some number is not finite. The original function then does that
    row again: it raises its usual error, catches it, or finds that the path was switched off.
    """

    def __init__(self, original: Original, gradient: bool, lanes: int = 0) -> None:
        self.original, program = original, original.program
        self.program, self.gradient, self.lanes = program, gradient, lanes
        width, arguments = vector_width(), len(program.arguments)
        forward = Forward(program, program.arguments if gradient else (), lanes or 1, width)
        layout = self._layout = forward.layout
        self.captured = layout.captured
        self._output = forward.outputs[0]
        tape = Tape()
        if lanes:
            tape.add(
                loops.load_rows(layout.columns, lanes, width, False), layout.row, layout.weight
            )
        elif arguments:
            tape.add(kernels.check_finite(), layout.row, arguments)
        tape.extend(forward.tape)
        if gradient:
            tape.extend(Backward(forward).tape)
        slopes = [layout.of(at) + layout.gap for at in program.arguments] if gradient else []
        self._results = [*forward.outputs, *slopes]
        if lanes:
            tape.add(loops.store_rows(lanes), len(self._results), *self._results)
            loops.repeat(tape, loops.next_block(lanes))
        elif slopes:
            tape.add(kernels.check_finite(), slopes[0], arguments)
        self._tape = tape.link()
        self._idle: list[Workspace] = []  # each running thread takes one

    def _workspace(self, numbers: Array | None = None) -> Workspace:
        try:
            workspace = self._idle.pop()
        except IndexError:
            values, grads = self._layout.memory()
            row = self._layout.row
            point = values[row : row + self._layout.columns]
            gradient = grads[row : row + len(self.program.arguments)]
            workspace = Workspace(self._tape.bind(values, grads), values, point, gradient)
        if numbers is not None:
            workspace.values[HEADER : HEADER + len(numbers)] = numbers
        elif self.captured:
            self._layout.read_captured(workspace.values)
        return workspace

    def one(self, point: Any) -> tuple[float, Array]:
        """The first output and its gradient."""
        workspace = self._workspace()
        workspace.point[:] = point
        if workspace.run():
            value, *slopes = self._eagerly(workspace.point)
            return value, np.array(slopes)
        result = workspace.values.item(self._output), workspace.gradient.copy()
        self._idle.append(workspace)
        return result

    def many(
        self, rows: Array, numbers: Array | None = None, refresh: Callable[[], Any] | None = None
    ) -> Array:
        """For each row: the outputs, then the gradient. `rows` must be finite.

        `numbers`, if given, stand in for those of the captured Values; `refresh` writes them there.
        """
        rows = np.ascontiguousarray(rows, np.float64)
        if rows.shape[1:] != (self._layout.columns,):
            raise ValueError(f"expected rows of {self._layout.columns} numbers, not {rows.shape}")
        results = np.empty((len(rows), len(self._results)))
        workspace = self._workspace(numbers)
        state = workspace.values.view(np.int64)
        state[Field.ROWS], state[Field.RESULTS] = rows.ctypes.data, results.ctypes.data
        stride = self.lanes * (WORK_PER_CALL // (self.lanes * self.program.size) + 1)
        done = 0
        while done < len(rows):
            state[Field.CURSOR], state[Field.END] = done, min(done + stride, len(rows))
            failed = workspace.run()
            done = int(state[Field.CURSOR])
            if failed:
                if refresh:
                    refresh()
                for row in range(done, min(done + self.lanes, len(rows))):
                    results[row] = self._eagerly(rows[row])
                done += self.lanes
        self._idle.append(workspace)
        return results

    def _eagerly(self, row: Array) -> list[float]:
        inputs, outputs = self.original.run(row)
        with using(RECORD):
            slopes = grad(outputs[0], inputs) if self.gradient else []
        return [*numbers_of(outputs), *slopes]
