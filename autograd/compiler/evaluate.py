"""Runs a program on one point or on many, with or without its gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stepgrad.autograd.compiler.codegen import kernels, loops
from stepgrad.autograd.compiler.codegen.loops import Field
from stepgrad.autograd.compiler.codegen.machine import Tape, vector_width
from stepgrad.autograd.compiler.planning.backward_plan import Backward
from stepgrad.autograd.compiler.planning.forward_plan import plan
from stepgrad.autograd.compiler.planning.memory import HEADER
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.compiler.tracing.rehearsal import Original
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.functions import dot
from stepgrad.autograd.machinery.base import add_to_grads, numbers_of
from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.value import as_values

# How many operations one call into machine code may do: Ctrl-C is seen between calls.
WORK_PER_CALL = 50_000_000


def block_size(program: Program, rows: int, width: int, one_of_many: bool = False) -> int:
    """How many rows to run side by side: few enough for the cache, with little padding."""
    if one_of_many:  # each size has kernels of its own, so many programs keep to two sizes
        return width if rows >= width else 1
    if rows < 3:
        return 1
    nodes = len(program.instructions) - len(program.captured) - len(program.constants)
    # With little arithmetic for each number, nothing hides the wait for the second cache.
    room = 24_000 if program.size > 12 * nodes else 9_000
    most = max(1, min(108, room // nodes) // width)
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

    def __init__(
        self, original: Original, gradient: bool, lanes: int = 0, leaves: Sequence[int] = ()
    ) -> None:
        """`gradient` is by the arguments. `leaves` are the captured Values for `backward`."""
        self.original, program = original, original.program
        self.program, self.gradient, self.lanes = program, gradient, lanes
        width, arguments = vector_width(), len(program.arguments)
        (forward,) = plan([(program, program.arguments if gradient else leaves, lanes or 1)], width)
        layout = self._layout = forward.layout
        memory = self._memory = layout.memory
        self.captured, self.columns = memory.captured, layout.columns
        self._leaves = [program.captured[at] for at in leaves]
        self._leaf_grads = np.array([layout.scalar[at] + memory.gap for at in leaves], int)
        self._has_results = any(leaf.rule for leaf in self._leaves)
        self._output = forward.outputs[0]
        tape = Tape()
        if lanes:
            load = loops.load_rows(layout.columns, lanes, width, False, layout.columns)
            tape.add(load, layout.row, layout.weight)
        elif arguments:
            tape.add(kernels.check_finite(), layout.row, arguments)
        tape.extend(forward.tape)
        if gradient or leaves:
            tape.extend(Backward(forward).tape)
        slopes = [layout.of(at) + memory.gap for at in program.arguments] if gradient else []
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
            values, grads = self._memory.arrays()
            row = self._layout.row
            point = values[row : row + self._layout.columns]
            gradient = grads[row : row + len(self.program.arguments)]
            workspace = Workspace(self._tape.bind(values, grads), values, point, gradient)
        if numbers is not None:
            workspace.values[HEADER : HEADER + len(numbers)] = numbers
        elif self.captured:
            self._memory.read_captured(workspace.values)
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

    def backward(self, point: Any) -> float:
        """The first output. Its gradient is added to `.grad` of the leaves."""
        workspace = self._workspace()
        workspace.point[:] = point
        failed = workspace.run()
        value, slopes = workspace.values.item(self._output), workspace.values[self._leaf_grads]
        self._idle.append(workspace)
        if failed or not np.abs(slopes).max(initial=0) < 1e290:  # or else `.grad` may overflow
            inputs, (output,) = self.original.run(np.asarray(point, float))
            for argument in inputs:  # nobody asks for their gradients, which need not exist
                argument.role = "constant"
            output.backward()
            return output.data
        if self._has_results:  # the gradient goes on, through the graphs that made them
            reached = np.flatnonzero(slopes)
            as_values([dot([self._leaves[k] for k in reached], slopes[reached])])[0].backward()
        else:
            add_to_grads(self._leaves, slopes.tolist())
        return value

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
