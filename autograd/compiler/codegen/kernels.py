"""The kernels that run a graph forward and backward.

Each node owns `lanes` neighbouring doubles, one for each sample of a block, at the same offset in
`values` and in `grads`. `width` is the length of the host's vectors.
"""

from stepgrad.autograd.compiler.codegen.ir import Index, Kernel, Register, Variable, kernel
from stepgrad.autograd.compiler.codegen.lowering import Formula


@kernel
def apply_rule(
    formula: Formula, outputs: tuple[int, ...], check: bool, lanes: int, width: int, together: int
) -> Kernel:
    """One operation on many nodes; with a single lane, `together` nodes can share a vector.

    Operands: count, where each output begins, then each node's inputs.
    """
    code = Kernel()
    arity = len(formula.program.arguments)
    count = code.operand()
    places = [code.values + code.operand() for _ in outputs]
    source = code.operand_list(count * (arity * together))
    with code.loop(count) as node:
        listed = node * (arity * together)
        inputs = [code.values + source(listed + k) for k in range(arity * together)]
        targets = [place + node * (lanes * together) for place in places]
        for start, size in code.tiles(lanes, 2 * width):
            if together == 1:
                numbers = [(x + start).load(size) for x in inputs]
            else:
                numbers = [code.pack([x.load() for x in inputs[k::arity]]) for k in range(arity)]
            results = formula.emit(numbers, outputs)
            if check:
                code.check(results[0])
            for target, result in zip(targets, results, strict=True):
                (target + start).store(result)
    return code


@kernel
def seed(lanes: int, overwrite: bool) -> Kernel:
    """The output's own gradient is its lane's weight. Operands: the output, the weights."""
    code = Kernel()
    output, weight = code.grads + code.operand(), code.values + code.operand()
    (output.store if overwrite else output.increase)(weight.load(lanes))
    return code


@kernel
def chain_rule(lanes: int, width: int, overwrite: bool, switches: bool) -> Kernel:
    """grads[input] += grads[node] * values[local]. Operands: count, then those three for each."""
    code = Kernel()
    count = code.operand()
    listed = code.operand_list(count * 3)
    with code.loop(count) as edge:
        target, node = code.grads + listed(edge * 3), code.grads + listed(edge * 3 + 1)
        derivative = code.values + listed(edge * 3 + 2)
        for start, size in code.tiles(lanes, 4 * width):
            local = (derivative + start).load(size)
            contribution = (node + start).load(size) * local
            if switches:
                contribution = local.compare("oeq", 0).select(0.0, contribution)
            if overwrite:
                (target + start).store(contribution)
            else:
                (target + start).increase(contribution)
    return code


@kernel
def sum_of_products(lanes: int, width: int) -> Kernel:
    """Operands: result, count, then the pairs of factors."""
    code = Kernel()
    result, count = code.values + code.operand(), code.operand()
    listed = code.operand_list(count * 2)
    for start, size in code.tiles(lanes, 8 * width):
        total = Variable(code.zero(size))
        with code.loop(count) as pair:
            a, b = ((code.values + listed(pair * 2 + k) + start).load(size) for k in (0, 1))
            total.set(total.get() + a * b)
        code.check(total.get())
        (result + start).store(total.get())
    return code


@kernel
def pick(lanes: int, backward: bool, captured: bool) -> Kernel:
    """Operands: result, index, count, then the options.

    `captured` options have one number for all lanes. Their places are listed once, in memory, and
    the last operand says where.
    """
    code = Kernel()
    result, index, count = code.operand(), code.values + code.operand(), code.operand()
    listed = code.operand_list(1 if captured else count)

    def option(which: Register, lane: Index) -> Index:
        if captured:
            return (code.values + listed(0) + which).load().convert("fptosi", "i64")
        return listed(which) + lane

    with code.loop(lanes) as lane:
        number = (index + lane).load()
        whole = number.convert("fptosi", "i64")
        if not backward:
            code.stop_if(number.compare("ult", 0), 1)
            code.stop_if(number.compare("oge", count.convert("sitofp", "double")), 1)
            code.stop_if(number.compare("one", whole.convert("sitofp", "double")), 1)
            (code.values + result + lane).store((code.values + option(whole, lane)).load())
        else:
            (code.grads + option(whole, lane)).increase((code.grads + result + lane).load(1))
    return code


@kernel
def spread(lanes: int, width: int, backward: bool) -> Kernel:
    """Copy captured numbers to every lane; backward, add the lanes' gradients up.

    Operands: count, then a (number, node) pair for each.
    """
    code = Kernel()
    count = code.operand()
    listed = code.operand_list(count * 2)
    with code.loop(count) as pair:
        number, node = listed(pair * 2), listed(pair * 2 + 1)
        if backward:
            parts = [(code.grads + node + start).load(width) for start in range(0, lanes, width)]
            (code.grads + number).increase(lane_sums([tree_sum(parts)]))
        else:
            (code.values + node).store((code.values + number).splat(lanes))
    return code


@kernel
def clear_grads(width: int) -> Kernel:
    """Operands: start, and the length in units of four vectors."""
    code = Kernel()
    start, count = code.grads + code.operand(), code.operand()
    with code.loop(count) as turn:
        (start + turn * (4 * width)).store(code.zero(4 * width))
    return code


@kernel
def check_finite() -> Kernel:
    """Operands: start, count."""
    code = Kernel()
    start, count = code.values + code.operand(), code.operand()
    with code.loop(count) as index:
        code.check((start + index).load(1))
    return code


def tree_sum(vectors: list[Register]) -> Register:
    """Halves are added side by side, where a running sum would wait for each term."""
    half = len(vectors) // 2
    return tree_sum(vectors[:half]) + tree_sum(vectors[half:]) if half else vectors[0]


def _exchange(a: Register, b: Register, block: int) -> tuple[Register, Register]:
    """Swap the odd blocks of `a` with the even blocks of `b`: one stage of a transposition."""
    starts = range(0, a.width, 2 * block)
    low = [side + start + k for start in starts for side in (0, a.width) for k in range(block)]
    return a.shuffle(low, b), a.shuffle([lane + block for lane in low], b)


def transpose(rows: list[Register]) -> list[Register]:
    """The columns of a square of vectors."""
    rows, block = list(rows), 1
    while block < len(rows):
        for k in range(len(rows)):
            if not k & block:
                rows[k], rows[k + block] = _exchange(rows[k], rows[k + block], block)
        block *= 2
    return rows


def lane_sums(vectors: list[Register]) -> Register:
    """A vector whose lane k is the sum of all the lanes of `vectors[k]`."""
    count, block = len(vectors), 1
    while block < vectors[0].width:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [tree_sum([*_exchange(a, b, block)]) for a, b in pairs]
        block *= 2
    return vectors[0].shuffle(range(count))
