"""Gradient descent as one tape: load rows, forward, backward, update, and round again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.compiler.codegen import loops
from stepgrad.autograd.compiler.codegen.callback import OutOfDate
from stepgrad.autograd.compiler.codegen.ir import Index, Kernel, Register, Variable, kernel
from stepgrad.autograd.compiler.codegen.kernels import clear_grads, lane_sums
from stepgrad.autograd.compiler.codegen.loops import Field
from stepgrad.autograd.compiler.codegen.lowering import Formula
from stepgrad.autograd.compiler.codegen.machine import Tape, vector_width
from stepgrad.autograd.compiler.evaluate import block_size
from stepgrad.autograd.compiler.planning.backward_plan import Backward
from stepgrad.autograd.compiler.planning.forward_plan import Forward, plan
from stepgrad.autograd.compiler.planning.memory import HEADER
from stepgrad.autograd.compiler.tracing.program import Array, Program
from stepgrad.autograd.machinery.base import write_numbers
from stepgrad.autograd.machinery.modes import using
from stepgrad.autograd.value import Value


class Recipe(NamedTuple):
    """What one step does to each parameter, as functions that will be traced."""

    update: Callable[..., Sequence[Any]]  # (data, grad, *state, step) -> (data, *state)
    states: int
    penalty: Callable[[Any], Sequence[Any]] | None  # data -> (added loss, added gradient)
    clip: Callable[[Any], Sequence[Any]] | None  # the gradient's norm -> (what to multiply by,)


class Descent:
    """Minimises the mean of a program's output over batches of rows.

    There is a program for each kind of row, and `shares` says what part of the rows each kind is.
    `trained` get updates and `penalised` a penalty; both must be captured by some program.
    `fixed_rows` are the data, if there is one program and every epoch takes them in their order.
    """

    def __init__(
        self,
        programs: Sequence[Program],
        shares: Sequence[float],
        trained: Sequence[Value],
        penalised: Sequence[Value],
        recipe: Recipe,
        batch_size: int,
        fixed_rows: Array | None = None,
    ) -> None:
        width, several = vector_width(), len(programs) > 1
        parts, checked = [], set[Value]()
        for program, share in zip(programs, shares, strict=True):
            varying = {at: x for at, x in program.captured.items() if x.role != "constant"}
            checked.update(varying.values())
            lanes = block_size(program, round(batch_size * share), width, several)
            parts.append((program, varying, lanes))
        forwards = plan(parts, width, laid_out=fixed_rows is not None)
        self._batch_size, self._blocks = batch_size, None
        if fixed_rows is not None:
            self._blocks = loops.laid_out(fixed_rows, batch_size, forwards[0].lanes)
        memory = self._memory = forwards[0].layout.memory
        self.programs, self.columns = programs, max(each.layout.columns for each in forwards)
        accumulate = several or batch_size > forwards[0].lanes
        index = {value: k for k, value in enumerate(memory.captured)}
        self._trained = np.array([index[value] for value in trained], int)
        members = [self._trained, np.array([index[value] for value in penalised], int)]
        count = 1 + max(index[value] for value in (*trained, *penalised, *checked))
        masked = any(len(part) < count for part in (members if recipe.penalty else members[:1]))
        stride = -(-count // 8) * 8
        first_state = memory.reserve(stride * (recipe.states + 2 * masked), aligned=True)

        step = Tape()
        step.add(loops.begin_step(len(programs)))
        if accumulate:
            step.add(clear_grads(width), HEADER, -(-len(index) // (4 * width)))
        for which, forward in enumerate(forwards):
            passes = self._passes(forward, accumulate)
            step.extend(loops.part(passes, which, len(programs)) if several else passes)
        formulas = (
            Formula(recipe.update, recipe.states + 3, strict=True, pool=memory.keep),
            recipe.penalty and Formula(recipe.penalty, 1, pool=memory.keep),
            recipe.clip and Formula(recipe.clip, 1, pool=memory.keep),
        )
        step.add(_update(*formulas, count, masked, width), first_state, stride)
        for forward in forwards:
            for target, source in zip(forward.program.writes, forward.writes, strict=True):
                step.add(_assign(), forward.layout.scalar[target], source)

        self._values, self._grads = memory.arrays()
        self._fields = self._values.view(np.int64)
        self.captured, self.numbers = memory.captured, self._values[HEADER : HEADER + len(index)]
        self._lasting = self._values[: HEADER + len(index)]
        tables = self._values[first_state : first_state + stride * (recipe.states + 2 * masked)]
        self._state, masks = np.split(tables.reshape(-1, stride), [recipe.states])
        for mask, part in zip(masks, members, strict=False):
            mask[part] = 1.0
        self._run = loops.repeat(step, loops.next_step()).link().bind(self._values, self._grads)

    def _passes(self, forward: Forward, accumulate: bool) -> Tape:
        layout, lanes, width, block = forward.layout, forward.lanes, forward.width, Tape()
        if self._blocks is None:
            load = loops.load_rows(layout.columns, lanes, width, True, self.columns)
        else:
            load = loops.load_block(layout.columns, len(forward.in_place), lanes, width)
        block.add(load, layout.row, layout.weight)
        block.extend(forward.tape)
        block.add(loops.add_to_loss(lanes, width), forward.outputs[0], layout.weight)
        block.extend(Backward(forward, accumulate).tape)
        return loops.repeat(block, loops.next_block(lanes))

    def load(self, state: Array, steps: int) -> None:
        """Read the captured Values, and take a row of optimiser state for each trained one."""
        self._memory.read_captured(self._values)
        self._state[:, self._trained] = state.T
        self._values[Field.COUNT] = self._loaded_at = steps

    def save(self) -> tuple[Array, int]:
        """Write numbers and gradients back into the Values; return what `load` takes."""
        steps = int(self._values[Field.COUNT])
        if steps > self._loaded_at:
            grads = self._grads[HEADER : HEADER + len(self.numbers)].tolist()
            write_numbers(self.captured, self.numbers.tolist())
            for value, grad in zip(self.captured, grads, strict=True):
                if value.role != "constant" and isfinite(grad):
                    value.grad = grad
        return self._state[:, self._trained].T, steps

    def run(self, rows: Array, order: NDArray[np.int64], bounds: NDArray[np.int64]) -> Array:
        """Step k trains on `rows[order[start:end]]`, with `(start, ..., end) = bounds[k]`.

        The numbers between say where one program's rows end and the next one's begin.
        Returns each step's loss. It stops short of a step that meets a number that is not finite.
        """
        rows = np.ascontiguousarray(rows, np.float64)
        order = np.ascontiguousarray(order, np.int64)
        bounds = np.ascontiguousarray(bounds, np.int64)
        if rows.shape[1:] != (self.columns,):
            raise ValueError(f"expected rows of {self.columns} numbers, not {rows.shape}")
        if self._blocks is not None:  # in them, each batch is padded to whole blocks
            rows, padding = self._blocks, self._blocks[0].size // self.columns - self._batch_size
            bounds = bounds + bounds[:, :1] // self._batch_size * padding
        losses = np.empty(len(bounds))
        addresses = [array.ctypes.data for array in (rows, order, bounds, losses)]
        before = [(part, part.copy()) for part in (self._lasting, self._state)]
        steps = len(bounds)
        while steps:
            self._fields[Field.ROWS : Field.STEPS + 1] = *addresses, 0, steps
            try:
                with using(OutOfDate()):
                    self._run()
            finally:  # a failed step may be half taken: go back, and repeat those before it
                done = int(self._fields[Field.STEP])
                if done < steps:
                    for part, copy in before:
                        part[...] = copy
            if done == steps:
                break
            steps = done
        return losses[:steps]


@kernel
def _update(
    update: Formula,
    penalty: Formula | None,
    clip: Formula | None,
    count: int,
    masked: bool,
    width: int,
) -> Kernel:
    """Operands: where the optimiser's state begins, and the distance between its rows.

    If `masked`, two more rows say which of the numbers are trained and which are penalised.
    """
    code = Kernel()
    data, grads = code.values + HEADER, code.grads + HEADER
    first, stride = code.values + code.operand(), code.operand()
    states = len(update.program.outputs) - 1
    *state, trained, penalised = (first + stride * k for k in range(states + 2))
    added_loss, squares = Variable(code.zero(width)), Variable(code.zero(width))

    def only(mask: Register, at: Index, number: Register, otherwise: Any = 0.0) -> Any:
        return ((mask + at).load(number.width) > 0).select(number, otherwise) if masked else number

    def add(total: Variable, part: Register) -> None:
        lanes = [min(k, part.width) for k in range(width)]
        total.set(total.get() + part.shuffle(lanes, code.zero(part.width)))

    def gradient(at: Index, size: int) -> Register:
        slope: Register = (grads + at).load(size)
        if penalty:
            loss, more = penalty.emit([(data + at).load(size)])
            add(added_loss, only(penalised, at, loss))
            slope += only(penalised, at, more)
        return slope

    if clip:
        for at, size in code.tiles(count, width):
            slope = gradient(at, size)
            (grads + at).store(slope)
            add(squares, only(trained, at, slope * slope))
        norm = lane_sums([squares.get()]).intrinsic("sqrt")
        code.check(norm)
        (factor,) = clip.emit([norm])
    step = (code.values + Field.COUNT.value).load(1) + 1
    loops.write(code, Field.COUNT, step)
    per_step = update.shared({states + 2: step})
    for at, size in code.tiles(count, width if clip or penalty else 2 * width):
        slope = (grads + at).load(size) if clip else gradient(at, size)
        if clip:
            slope = only(trained, at, slope * factor.shuffle([0] * size), slope)
        if clip or penalty:
            (grads + at).store(slope)
        places = [data + at, *(row + at for row in state)]
        old = [place.load(size) for place in places]
        new = update.emit([old[0], slope, *old[1:]], shared=per_step)
        changes = [
            change for change in zip(places, new, old, strict=True) if change[1] is not change[2]
        ]
        code.check(sum([number for _, number, _ in changes], slope))
        for place, number, previous in changes:
            place.store(only(trained, at, number, previous))
    loss = (code.values + Field.LOSS.value).load(1) + lane_sums([added_loss.get()])
    code.check(loss / (code.values + Field.SHARE.value).load(1))  # eager adds up, then divides
    (loops.read(code, Field.RESULTS) + loops.read(code, Field.STEP)).store(loss)
    return code


@kernel
def _assign() -> Kernel:
    """Operands: a captured number, and the node whose number it takes."""
    code = Kernel()
    target, source = code.values + code.operand(), code.values + code.operand()
    target.store(source.load())
    return code
