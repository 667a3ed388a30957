"""The matrix formulas of a block, stated once for the picture and for the steps."""

from __future__ import annotations

from typing import NamedTuple

from stepgrad.autograd.graph.blocks import Block, Part
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.formulas import activation
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    Brackets,
    Function,
    Math,
    Matrix,
    Name,
    Number,
    Row,
    joined,
    operand,
    row,
    walk,
)

Terms = list[Array | str]  # arrays, and the signs between them
DEEPEST = 4  # operations, in a formula that is applied entry by entry


class Law(NamedTuple):
    """`result = terms`. `symbols` is written for the terms where their names do not say it all."""

    result: Array
    terms: Terms
    symbols: Math = ""

    @property
    def right(self) -> Math:
        return self.symbols or row(*(x if isinstance(x, str) else x.name for x in self.terms))

    def written(self, sign: str = "=") -> Row:
        return row(self.result.name, sign, self.right)


def stacking(block: Block) -> Law | None:
    """X = [x; A], if its inputs come from several places."""
    if not block.layer.neurons or len(block.parts) < 2:
        return None
    names = tuple((part.array.name,) for part in block.parts)
    return Law(block.inputs, [], Matrix(names, block.inputs.shape))


def weighted_sums(block: Block) -> Law:
    """Z = W A + B"""
    w, *b = block.parameters
    bias: Terms = ["+", *b] if b else []
    return Law(block.sums, [w, " ", block.inputs, *bias])


def activations(block: Block) -> Law:
    """A = g(Z)"""
    z = block.sums
    return Law(
        block.outputs, [z], row(_g(block), Brackets(z.name)) if block.layer.activation else ""
    )


def deltas(block: Block, numbers: bool = True) -> Law:
    """dZ = dA ⊙ g′(Z)"""
    terms: Terms = [block.outputs.gradient]
    if block.layer.activation:
        by_row = zip(*(call.neurons for call in block.calls), strict=True) if numbers else ()
        slopes = [[neuron.slope for neuron in neurons] for neurons in by_row]
        terms += ["⊙", Array(row(_g(block), "′", Brackets(block.sums.name)), slopes)]
    return Law(block.sums.gradient, terms)


def parameter_gradients(block: Block) -> list[Law]:
    """dW = dZ Aᵀ and dB = Σ dZ: this block's share of them."""
    dz = summed = block.sums.gradient
    if len(block.calls) > 1:
        summed = Array(row(Function("Σ"), " ", dz.name), [[sum(x)] for x in dz.rows])
    shares: list[Terms] = [[dz, " ", block.inputs.transposed], [summed]]
    return [Law(x.gradient, terms) for x, terms in zip(block.parameters, shares, strict=False)]


def passed_back(block: Block, part: Part) -> Law:
    """dA = Wᵀ dZ, with the columns of W that multiply this part of the inputs."""
    w, end = block.parameters[0], part.start + len(part.array.rows)
    if len(block.parts) > 1:
        columns = f"{part.start + 1}:{end}" if end > part.start + 1 else end
        name = row(w.name, Function(f"[:,{columns}]"))
        w = Array(name, [numbers[part.start : end] for numbers in w.rows])
    return Law(part.array.gradient, [w.transposed, " ", block.sums.gradient])


def updates(block: Block) -> list[Row]:
    names = [array.name for array in block.parameters if isinstance(array.name, Name)]
    return [row(x, ":=", x, "−", Name("α"), " ", x.gradient) for x in names]


def _g(block: Block) -> Function:
    return activation(block.layer.activation, 20)


class Entrywise:
    """The formula of a block without neurons, if each entry is made alike: H = O ⊙ tanh(C)."""

    def __init__(self, block: Block) -> None:
        self.block, self.formula = block, None
        height = len(block.outputs.rows)
        self._places = {
            node: (part.array.name, i, j)
            for part in block.parts
            if len(part.array.rows) == height
            for i, nodes in enumerate(part.array.grid)
            for j, node in enumerate(nodes)
        }
        try:
            grid = enumerate(block.outputs.grid)
            found = {self._write(x, (i, j)) for i, nodes in grid for j, x in enumerate(nodes)}
        except LookupError:
            return
        self.formula = found.pop() if len(found) == 1 else None

    def _write(self, node: Node, place: tuple[int, int] = (0, 0), depth: int = 0) -> Math:
        if node in self._places and self._places[node][1:] == place:
            return self._places[node][0]
        if node.role == "constant":
            return operand(Number(node.data))
        if not node.rule or node not in self.block.nodes or depth > DEEPEST:
            raise LookupError
        terms = [self._write(x, place, depth + 1) for x in node.inputs]
        if node.op == "add":
            return joined("+", terms)
        if node.op == "mul":
            return _product(terms)
        if len(terms) > 1 or node.op in ("neg", "copy", "total"):
            raise LookupError
        return row(Function(printable(node.rule.symbol)), Brackets(terms[0]))

    def passed_back(self, array: Array) -> Math | None:
        """The gradient of the outputs, times each factor on the one way down to `array`."""
        if self.formula is None or list(walk(self.formula)).count(array.name) != 1:
            return None
        node, factors = self.block.outputs.grid[0][0], [self.block.outputs.gradient.name]
        while node not in self._places:
            onward = next(x for x in node.inputs if array.name in walk(self._write(x)))
            if node.op == "mul":
                factors += [self._write(x) for x in node.inputs if x is not onward]
            elif node.op != "add" and node.rule:
                slope = Function(printable(node.rule.symbol))
                factors.append(row(slope, "′", Brackets(self._write(onward))))
            node = onward
        return _product(factors)


def _product(factors: list[Math]) -> Math:
    sums = (isinstance(x, Row) and "+" in x.items for x in factors)
    return joined(
        "⊙", [Brackets(x) if is_sum else x for x, is_sum in zip(factors, sums, strict=True)]
    )
