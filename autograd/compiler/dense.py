"""Kernels for weighted sums that share their inputs: a layer, as one small matrix product.

Weights lie input by input, `weights[k * nout + j]`, and the biases follow as one more row. With
many lanes a vector runs across samples; with one, across neurons.
"""

from collections.abc import Callable
from typing import NamedTuple

from stepgrad.autograd.compiler.ir import Index, Register, Variable
from stepgrad.autograd.compiler.kernels import lane_sums
from stepgrad.autograd.compiler.machine import Kernel, kernel

# Sums held in registers at once: enough to keep two multiply-add units busy, and with their
# factors no more than the 16 registers of AVX2.
TILE = 12


class Shape(NamedTuple):
    nin: int
    nout: int
    bias: bool
    lanes: int
    width: int


class Matrix(NamedTuple):
    start: Register
    row_step: int
    column_step: int = 1

    def at(self, row: Index, column: Index = 0) -> Register:
        place: Register = self.start + row * self.row_step + column * self.column_step
        return place

    def moved(self, row: Index, column: Index = 0) -> "Matrix":
        return self._replace(start=self.at(row, column))


@kernel
def forward(shape: Shape) -> Kernel:
    """Operands: weights, inputs, sums."""
    nin, nout, bias, lanes, width = shape
    code = Kernel()
    weights, x, z = (code.values + code.operand() for _ in range(3))
    biases = Matrix(weights + nin * nout, 1)

    def first(row: Index, column: Index, size: int) -> Register:
        if not bias:
            return code.zero(size)
        return biases.at(row).splat(size) if lanes > 1 else biases.at(0, column).load(size)

    def finish(row: Index, column: Index, total: Register) -> None:
        code.check(total)
        Matrix(z, lanes).at(row, column).store(total)

    if lanes > 1:
        _product(
            Matrix(weights, 1, nout), Matrix(x, lanes), (nout, nin, lanes), width, first, finish
        )
    else:
        _product(Matrix(x, 0), Matrix(weights, nout), (1, nin, nout), width, first, finish)
    return code


@kernel
def to_inputs(shape: Shape, overwrite: bool) -> Kernel:
    """dx = W dz. Operands: weights, inputs, sums."""
    nin, nout, _, lanes, width = shape
    code = Kernel()
    weights = Matrix(code.values + code.operand(), nout)
    dx, dz = (Matrix(code.grads + code.operand(), lanes) for _ in range(2))
    finish = _saver(dx, overwrite)
    if lanes > 1:
        _product(weights, dz, (nin, nout, lanes), width, _zero(code), finish)
    else:
        _inner_products(dz, weights, (1, nout, nin), width, finish)
    return code


@kernel
def to_weights(shape: Shape) -> Kernel:
    """dW += x dz, summed over the lanes. Operands: weights, inputs, sums."""
    nin, nout, bias, lanes, width = shape
    code = Kernel()
    dw = Matrix(code.grads + code.operand(), nout)
    x, dz = Matrix(code.values + code.operand(), lanes), Matrix(code.grads + code.operand(), lanes)
    if lanes == 1:
        _product(x, dz, (nin, 1, nout), width, lambda *at: dw.at(*at[:2]).load(at[2]), _saver(dw))
    elif nout == 1:
        _inner_products(dz, x, (1, lanes, nin), width, _saver(dw, False))
    else:
        _inner_products(x, dz, (nin, lanes, nout), width, _saver(dw, False))
    for column, size in code.tiles(nout, width) if bias else ():
        if lanes == 1:
            dw.at(nin, column).increase(dz.at(column).load(size))
        else:
            rows = [dz.moved(column).at(k) for k in range(size)]
            parts = [[(row + at).load(width) for at in range(0, lanes, width)] for row in rows]
            dw.at(nin, column).increase(lane_sums([sum(part[1:], part[0]) for part in parts]))
    return code


First = Callable[[Index, Index, int], Register]
Finish = Callable[[Index, Index, Register], None]


def _zero(code: Kernel) -> First:
    return lambda row, column, size: code.zero(size)


def _saver(matrix: Matrix, overwrite: bool = True) -> Finish:
    save = Register.store if overwrite else Register.increase
    return lambda row, column, total: save(matrix.at(row, column), total)


def _product(
    a: Matrix, b: Matrix, sizes: tuple[int, int, int], width: int, first: First, finish: Finish
) -> None:
    """a @ b, a tile at a time: numbers from `a` times vectors along the rows of `b`."""
    code, (rows, depth, columns) = a.start.code, sizes
    for column, span in code.tiles(columns, width * (TILE if rows == 1 else 3)):
        pieces = [(at, min(width, span - at)) for at in range(0, span, width)]
        for row, height in code.tiles(rows, _even_tile(rows, min(TILE // len(pieces), 8))):
            left, right = a.moved(row), b.moved(0, column)
            sums = {
                (i, at): Variable(first(row + i, column + at, size))
                for i in range(height)
                for at, size in pieces
            }
            for start, steps in code.tiles(depth, 2):
                for k in range(steps):
                    vectors = {at: right.moved(start).at(k, at).load(size) for at, size in pieces}
                    for (i, at), total in sums.items():
                        number = left.moved(0, start).at(i, k).splat(vectors[at].width)
                        total.set(number.times_plus(vectors[at], total.get()))
            for (i, at), total in sums.items():
                finish(row + i, column + at, total.get())


def _inner_products(
    a: Matrix, b: Matrix, sizes: tuple[int, int, int], width: int, finish: Finish
) -> None:
    """a @ b.T, a tile at a time: vectors along the rows of both, added across at the end."""
    code, (rows, depth, columns) = a.start.code, sizes

    def load(place: Register, size: int) -> Register:
        return place.load(size).shuffle([min(k, size) for k in range(width)], code.zero(size))

    for row, height in code.tiles(rows, 3):
        for column, span in code.tiles(columns, width):
            left, right = a.moved(row), b.moved(column)
            sums = [[Variable(code.zero(width)) for _ in range(span)] for _ in range(height)]
            for start, size in code.tiles(depth, width):
                lefts = [load(left.moved(0, start).at(i), size) for i in range(height)]
                for j in range(span):
                    other = load(right.moved(0, start).at(j), size)
                    for vector, line in zip(lefts, sums, strict=True):
                        line[j].set(vector.times_plus(other, line[j].get()))
            for i, line in enumerate(sums):
                finish(row + i, column, lane_sums([total.get() for total in line]))


def _even_tile(total: int, most: int) -> int:
    """The size that covers `total` in the fewest tiles, with the last one as full as can be."""
    return -(-total // -(-total // most))
