"""Kernels for weighted sums that share their inputs: a layer, as one small matrix product.

Weights lie input by input, `weights[k * nout + j]`, and the biases follow as one more row. With
many lanes a vector runs across samples; with one, across neurons.
"""

from collections.abc import Callable
from typing import NamedTuple

from stepgrad.autograd.compiler.codegen.ir import Index, Kernel, Register, Variable, kernel
from stepgrad.autograd.compiler.codegen.kernels import lane_sums, transpose, tree_sum
from stepgrad.autograd.compiler.codegen.loops import layer_inputs
from stepgrad.autograd.compiler.codegen.lowering import Formula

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
def forward(shape: Shape, activation: Formula | None) -> Kernel:
    """z = W x + b, or the activation of that. Operands: weights, inputs, results."""
    nin, nout, bias, lanes, width = shape
    code = Kernel()
    weights, x = code.values + code.operand(), layer_inputs(code, code.operand())
    z = code.values + code.operand()
    biases = Matrix(weights + nin * nout, 1)

    def first(row: Index, column: Index, size: int) -> Register:
        if not bias:
            return code.zero(size)
        return biases.at(row).splat(size) if lanes > 1 else biases.at(0, column).load(size)

    def finish(row: Index, column: Index, total: Register) -> None:
        result = activation.emit([total], [0])[0] if activation else total
        Matrix(z, lanes).at(row, column).store(result)

    if lanes > 1:
        a, b, sizes = Matrix(weights, 1, nout), Matrix(x, lanes), (nout, nin, lanes)
    else:
        a, b, sizes = Matrix(x, 0), Matrix(weights, nout), (1, nin, nout)
    _product(a, b, sizes, width, first, finish, check=code.check)
    return code


@kernel
def to_inputs(shape: Shape, overwrite: bool, activation: Formula | None, chained: bool) -> Kernel:
    """dx = W dz, and on back through the activation that made x. Operands as for `forward`.

    If `chained`, x was made by a kernel of its own. Two more operands then give the places of that
    kernel's inputs, which get the gradient, and of its local derivatives.
    """
    nin, nout, _, lanes, width = shape
    code = Kernel()
    weights, inputs = Matrix(code.values + code.operand(), nout), code.operand()
    x, dx = Matrix(code.values + inputs, lanes), Matrix(code.grads + inputs, lanes)
    dz = Matrix(code.grads + code.operand(), lanes)
    if chained:
        dx, local = (Matrix(part + code.operand(), lanes) for part in (code.grads, code.values))

    def finish(row: Index, column: Index, total: Register) -> None:
        if chained:
            total *= local.at(row, column).load(total.width)
        if not overwrite:
            total += dx.at(row, column).load(total.width)
        if activation:
            total = _back_through(activation, x.at(row, column), total)
        dx.at(row, column).store(total)

    if lanes > 1:
        _product(weights, dz, (nin, nout, lanes), width, None, finish)
    else:
        _inner_products(dz, weights, (1, nout, nin), width, finish)
    return code


@kernel
def through_activation(activation: Formula, count: int, width: int) -> Kernel:
    """For an activation that `to_inputs` has not taken on. Operand: its results."""
    code = Kernel()
    results = code.operand()
    values, grads = code.values + results, code.grads + results
    for at, size in code.tiles(count, 2 * width):
        (grads + at).store(_back_through(activation, values + at, (grads + at).load(size)))
    return code


def _back_through(activation: Formula, result: Register, upstream: Register) -> Register:
    # The sum is gone, but relu's derivative is the same at its result: 1 or 0, open or closed.
    (local,) = activation.emit([result.load(upstream.width)], [1])
    return (local > 0).select(upstream, 0.0)


@kernel
def to_weights(shape: Shape, overwrite: bool) -> Kernel:
    """dW = x dz, summed over the lanes. Operands as for `forward`."""
    nin, nout, bias, lanes, width = shape
    code = Kernel()
    dw = Matrix(code.grads + code.operand(), nout)
    x = Matrix(layer_inputs(code, code.operand()), lanes)
    dz = Matrix(code.grads + code.operand(), lanes)
    save = Register.store if overwrite else Register.increase

    def finish(row: Index, column: Index, total: Register) -> None:
        save(dw.at(row, column), total)

    if lanes == 1:
        _product(x, dz, (nin, 1, nout), width, None, finish)
    elif nout == 1:
        _inner_products(dz, x, (1, lanes, nin), width, finish)
    elif _pays_to_turn(shape):
        _turned_product(x, dz, (nin, lanes, nout), width, finish)
    else:
        _inner_products(x, dz, (nin, lanes, nout), width, finish)
    for column, size in code.tiles(nout, width) if bias else ():
        if lanes == 1:
            finish(nin, column, dz.at(column).load(size))
        else:
            rows = [dz.moved(column).at(k) for k in range(size)]
            parts = [[(row + at).load(width) for at in range(0, lanes, width)] for row in rows]
            finish(nin, column, lane_sums([*map(tree_sum, parts)]))
    return code


def _pays_to_turn(shape: Shape) -> bool:
    """In multiply-adds, transposing a vector costs about six, and adding one across about one."""
    padded = -(-shape.nout // shape.width) * shape.width
    return padded * (1 + 6 / shape.nin) < shape.nout * (1 + shape.width / shape.lanes)


Finish = Callable[[Index, Index, Register], None]


def _product(
    a: Matrix,
    b: Matrix,
    sizes: tuple[int, int, int],
    width: int,
    first: Callable[[Index, Index, int], Register] | None,
    finish: Finish,
    check: Callable[[Register], None] | None = None,
) -> None:
    """a @ b, a tile at a time: numbers from `a` times vectors along the rows of `b`."""
    code, (rows, depth, columns) = a.start.code, sizes
    for column, span in code.tiles(columns, width * (TILE if rows == 1 else 3)):
        pieces = [(at, min(width, span - at)) for at in range(0, span, width)]
        for row, height in code.tiles(rows, _even_tile(rows, min(TILE // len(pieces), 8))):
            left, right = a.moved(row), b.moved(0, column)
            sums = {
                (i, at): Variable(
                    first(row + i, column + at, size) if first else code.literal(-0.0, width=size)
                )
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
            if check:
                for size in sorted({size for _, size in pieces}):
                    totals = [total.get() for total in sums.values()]
                    check(tree_sum([total for total in totals if total.width == size]))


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


def _turned_product(
    a: Matrix, b: Matrix, sizes: tuple[int, int, int], width: int, finish: Finish
) -> None:
    """a @ b.T, where a strip of `b` is transposed first, which spares the adding across."""
    code, (rows, depth, columns) = a.start.code, sizes
    strip = width * _even_tile(-(-columns // width), 3)
    turned = Matrix(code.scratch(depth * strip), strip)
    for column, span in code.tiles(columns, strip):
        for start, _ in code.tiles(depth, width):
            source, target = b.moved(column, start), turned.moved(start)
            for at in range(0, span, width):
                square = [source.at(min(at + k, span - 1)).load(width) for k in range(width)]
                for k, vector in enumerate(transpose(square)):
                    target.at(k, at).store(vector)

        def finish_here(row: Index, at: Index, total: Register, first: Index = column) -> None:
            finish(row, first + at, total)

        _product(a, turned, (rows, depth, span), width, None, finish_here)


def _even_tile(total: int, most: int) -> int:
    """The size that covers `total` in the fewest tiles, with the last one as full as can be."""
    return -(-total // -(-total // most))
