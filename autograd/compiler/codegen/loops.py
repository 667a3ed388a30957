"""Kernels that bring rows in, take results out, and repeat part of a tape.

A run is a number of steps; a step covers a stretch of `order`, one block of `lanes` rows at a time.
Rows of different lengths need different programs, and the stretch then has a part for each.
"""

from enum import IntEnum

import numpy as np

from stepgrad.autograd.compiler.codegen.ir import POINTER, Index, Kernel, Register, kernel
from stepgrad.autograd.compiler.codegen.kernels import lane_sums, transpose, tree_sum
from stepgrad.autograd.compiler.codegen.machine import Tape, aligned_zeros
from stepgrad.autograd.compiler.tracing.program import Array


class Field(IntEnum):
    """The loops' state, as 64-bit numbers at the start of memory."""

    ROWS = 0  # address of the data
    ORDER = 1  # address of the row numbers
    BOUNDS = 2  # address of each step's cuts in ORDER: where each part starts, then the end
    RESULTS = 3  # address to write to
    STEP = 4
    STEPS = 5
    CURSOR = 6
    END = 7
    SHARE = 8  # a double: 1 / the rows in this step
    COUNT = 9  # a double: the optimiser's count of steps
    LOSS = 10  # a double: this step's loss so far
    BLOCK = 11  # address of the current block of rows, if they are laid out ahead


IN_PLACE = -1  # for the place of a layer's inputs: they are the first columns of BLOCK


def read(code: Kernel, field: Field) -> Register:
    address = field <= Field.RESULTS or field is Field.BLOCK
    return (code.values + field.value).load(element=POINTER if address else "i64")


def write(code: Kernel, field: Field, value: Register) -> None:
    (code.values + field.value).store(value)


def repeat(body: Tape, ending: str) -> Tape:
    """`body`, then the kernel that decides whether to go through it again."""
    body.add(ending, -len(body.words))
    return body


@kernel
def begin_step(parts: int) -> Kernel:
    code = Kernel()
    start, end = _stretch(code, parts, 0, parts)
    write(code, Field.SHARE, code.literal(1.0) / (end - start).convert("sitofp", "double"))
    write(code, Field.LOSS, code.zero(1))
    return code


@kernel
def begin_part(parts: int) -> Kernel:
    """Operands: which part, and how far to jump if the step has no rows for it."""
    code = Kernel()
    start, end = _stretch(code, parts, code.operand(), 1)
    code.jump_if(start.compare("eq", end), code.operand())
    return code


def part(body: Tape, which: int, parts: int) -> Tape:
    """`body`, for those rows of a step that belong to one of several programs."""
    tape = Tape()
    tape.add(begin_part(parts), which, 0)
    tape.words[-1] = len(tape.words) + len(body.words)
    tape.extend(body)
    return tape


def _stretch(code: Kernel, parts: int, first: Index, count: int) -> tuple[Register, Register]:
    bounds = read(code, Field.BOUNDS) + read(code, Field.STEP) * (parts + 1) + first
    start, end = bounds.load(element="i64"), (bounds + count).load(element="i64")
    write(code, Field.CURSOR, start)
    write(code, Field.END, end)
    return start, end


@kernel
def next_step() -> Kernel:
    return _advance(Field.STEP, 1, Field.STEPS)


@kernel
def next_block(lanes: int) -> Kernel:
    return _advance(Field.CURSOR, lanes, Field.END)


def _advance(counter: Field, by: int, limit: Field) -> Kernel:
    code = Kernel()
    following = read(code, counter) + by
    write(code, counter, following)
    code.jump_if(following < read(code, limit), code.operand())
    return code


@kernel
def load_rows(columns: int, lanes: int, width: int, training: bool, stride: int) -> Kernel:
    """Row by row becomes lane by lane. Operands: first column's place, the weights' place.

    Rows lie `stride` apart, and `columns` of each are read.
    Lanes past the end repeat the last row with a weight of 0, so they can raise nothing new.
    """
    code = Kernel()
    target, weight = code.values + code.operand(), code.values + code.operand()
    cursor, end, data = read(code, Field.CURSOR), read(code, Field.END), read(code, Field.ROWS)
    order = read(code, Field.ORDER)
    for start, size in code.tiles(lanes, width):
        rows, first = [], cursor + start
        for lane in range(size):
            position = (first + lane < end).select(first + lane, end - 1)
            rows.append(
                data + ((order + position).load(0, "i64") if training else position) * stride
            )
        for column, span in code.tiles(columns, width):
            if lanes == 1:
                (target + column).store((rows[0] + column).load(span))
                continue
            if span == width:
                parts = transpose([(row + column).load(width) for row in rows])
            else:
                parts = [
                    code.pack([(row + column + k).load() for row in rows]) for k in range(span)
                ]
            for k, part in enumerate(parts):
                (target + (column + k) * lanes + start).store(part)
    _weigh_lanes(weight, lanes, width, training)
    return code


def laid_out(rows: Array, batch_size: int, lanes: int) -> Array:
    """What `load_rows` would make of each block of each batch, if the rows keep their order."""
    starts = np.arange(0, len(rows), batch_size)[:, None]
    within = np.minimum(np.arange(-(-batch_size // lanes) * lanes), batch_size - 1)
    numbers = np.minimum(starts + within, len(rows) - 1).reshape(len(starts), -1, lanes)
    turned = rows[numbers].swapaxes(2, 3)
    blocks = aligned_zeros(turned.size).reshape(turned.shape)
    blocks[...] = turned
    return blocks


@kernel
def load_block(columns: int, in_place: int, lanes: int, width: int) -> Kernel:
    """`load_rows` for rows that are `laid_out`. The first `in_place` columns are not copied."""
    code = Kernel()
    target, weight = code.values + code.operand(), code.values + code.operand()
    block = read(code, Field.ROWS) + read(code, Field.CURSOR) * columns
    write(code, Field.BLOCK, block)
    source, target = block + in_place * lanes, target + in_place * lanes
    for at, size in code.tiles((columns - in_place) * lanes, 2 * width):
        (target + at).store((source + at).load(size))
    _weigh_lanes(weight, lanes, width, training=True)
    return code


def _weigh_lanes(weight: Register, lanes: int, width: int, training: bool) -> None:
    code = weight.code
    rows = read(code, Field.END) - read(code, Field.CURSOR)
    for start, size in code.tiles(lanes, width):
        left = code.pack([(rows - start).convert("sitofp", "double")]).shuffle([0] * size)
        real = code.pack([code.literal(lane) for lane in range(size)]) < left
        share = (code.values + Field.SHARE.value).splat(size) if training else left.like(1.0)
        (weight + start).store(real.select(share, 0.0))


def layer_inputs(code: Kernel, place: Register) -> Register:
    return place.compare("eq", IN_PLACE).select(read(code, Field.BLOCK), code.values + place)


@kernel
def store_rows(lanes: int) -> Kernel:
    """Lane by lane becomes row by row. Operands: count, then the places to copy."""
    code = Kernel()
    count = code.operand()
    place = code.operand_list(count)
    cursor = read(code, Field.CURSOR)
    left, first = read(code, Field.END) - cursor, read(code, Field.RESULTS) + cursor * count
    with code.loop(count) as column:
        source = code.values + place(column)
        with code.loop((left < lanes).select(left, lanes)) as lane:
            number = (source + lane).load(1)
            code.check(number)
            (first + lane * count + column).store(number)
    return code


@kernel
def add_to_loss(lanes: int, width: int) -> Kernel:
    """Operands: the places of the loss and of the weights."""
    code = Kernel()
    loss, weight = code.values + code.operand(), code.values + code.operand()
    size = min(lanes, width)
    parts = [(loss + at).load(size) * (weight + at).load(size) for at in range(0, lanes, size)]
    (code.values + Field.LOSS.value).increase(lane_sums([tree_sum(parts)]))
    return code
