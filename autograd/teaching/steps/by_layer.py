"""The walkthrough layer by layer, in matrices. Every entry is read from the scalar graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, NamedTuple

from stepgrad.autograd.graph.blocks import Block, Grid, find_blocks
from stepgrad.autograd.graph.network import Network, Sample
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Stretch
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    TRANSPOSED,
    Brackets,
    Equation,
    Function,
    Marked,
    Math,
    Matrix,
    Name,
    Number,
    Part,
    answer,
    equation,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.networks import (
    Uses,
    grad_keys,
    loss_step,
    sample_names,
    slope,
    value_keys,
)
from stepgrad.autograd.teaching.steps.step import Phase, Step, sentences

WHOLE = 5  # a matrix with more rows or columns shows its first ones, dots, and its last


class Array(NamedTuple):
    """A matrix with its name. `nodes` are those whose values or gradients it holds."""

    name: Math
    rows: list[list[float]]
    nodes: Sequence[Node] = ()

    @property
    def transposed(self) -> "Array":
        return Array(row(self.name, TRANSPOSED), [list(x) for x in zip(*self.rows, strict=True)])

    @property
    def is_whole(self) -> bool:
        return max(len(self.rows), len(self.rows[0])) <= WHOLE

    def matrix(self, write: Callable[[float], Number] = Number) -> Matrix:
        height, width = len(self.rows), len(self.rows[0])

        def cell(i: int | None, j: int | None) -> Math:
            if i is None:
                return "⋱" if j is None else "⋮"
            return "⋯" if j is None else write(self.rows[i][j])

        cells = tuple(tuple(cell(i, j) for j in _shown(width, 2)) for i in _shown(height, 3))
        return Matrix(cells, f"{height}×{width}")


def _shown(count: int, first: int) -> Sequence[int | None]:
    return range(count) if count <= WHOLE else [*range(first), None, count - 1]


def _array(name: Name, grid: Grid, number: Callable[[Node], float]) -> Array:
    rows = [[number(node) for node in nodes] for nodes in grid]
    return Array(name, rows, [node for nodes in grid for node in nodes])


def _values(name: Name, grid: Grid) -> Array:
    return _array(name, grid, lambda node: node.data)


def _grads(name: Name, grid: Grid) -> Array:
    return _array(name.gradient, grid, lambda node: node.grad)


def _equation(result: Array, part: Part, *formula: Array | str, symbols: Math = "") -> Equation:
    """`formula` is written twice, by names and then in numbers."""
    names = symbols or row(*(x if isinstance(x, str) else x.name for x in formula))
    numbers = row(*(x.replace(" ", "·") if isinstance(x, str) else x.matrix() for x in formula))
    can_be_worked = all(x.is_whole for x in (result, *formula) if isinstance(x, Array))
    matrix = Marked(part, result.matrix(answer if formula and can_be_worked else Number))
    if not formula:
        return equation("", result.name, matrix)
    says_more = len(formula) > 1  # else the numbers would be the result's, or just shown
    return equation("", result.name, names, numbers if says_more else None, matrix, hint=1)


def _step(phase: Phase, title: str, block: Block | None, note: str, *parts: Any) -> Step:
    """Each of `parts` is an array that this step computes, and its equation."""
    import numpy as np

    nodes = [node for array, _ in parts for node in array.nodes]
    keys = grad_keys(nodes) if phase == "backward" else value_keys(nodes)
    blocks = [block.key("grad" if phase == "backward" else "value")] if block else []
    return Step(
        phase,
        title,
        [shown for _, shown in parts if shown],
        note,
        {math_text(array.name): np.array(array.rows) for array, _ in parts},
        settles=keys if phase != "end" else (),
        highlight=blocks + keys if block else (),
        subjects=blocks,
    )


def layer_steps(network: Network, samples: Sequence[Sample], say: Words) -> Iterator[Step]:
    story, blocks = _Story(network, samples, say), find_blocks(samples, network.snapshot.users)
    output = network.snapshot.output
    given = story.given(blocks)
    # Leaves that enter further on, such as a recurrent network's later inputs, are given too.
    leaves = [x for block in blocks for nodes in block.inputs for x in nodes if not x.rule]
    yield replace(given, settles=[*given.settles, *value_keys(leaves)])
    for block in blocks:
        yield from story.forward(block)
    if output not in samples[0].outputs:
        formula = story.loss.forward(output.data) if story.loss else None
        yield loss_step(output, Name(output.name), formula, say, story.note)
    for block in reversed(blocks):
        yield from story.backward(block)
    yield story.summary(blocks)


class _Story:
    def __init__(self, network: Network, samples: Sequence[Sample], say: Words) -> None:
        self.snapshot, self.uses, self.say = network.snapshot, Uses(network.snapshot), say
        self.known: set[Node] = set()  # the nodes whose gradients have been shown
        self.note, self.loss = "", None
        if len(network.samples) == 1:
            self.loss = Stretch(self.snapshot.output, sample_names(self.snapshot, samples[0]))
        self.outputs = samples[0].outputs
        if len(samples) > 1:
            self.note = say("columns_note", count=len(samples))
        elif len(network.samples) > 1:
            place = network.samples.index(samples[0])
            self.note = say("one_sample_note", sample=place, count=len(network.samples))

    def _title(self, phrase: str, block: Block) -> str:
        return self.say(
            phrase, layer=block.layer.number, name=block.layer.name or self.say("between")
        )

    def _activation(self, block: Block) -> Function:
        rule = block.layer.neurons[0].a.rule
        return Function(printable(rule.symbol) if rule and block.layer.activation != "g" else "g")

    # Forward

    def given(self, blocks: Sequence[Block]) -> Step:
        grid = blocks[0].inputs
        data = [_values(blocks[0].input_name, grid)] if grid else []
        parts: list[Any] = [(x, _equation(x, "value")) for x in data]
        for block in blocks:
            if block.layer.neurons:
                parts += [(array, None) for array in self._parameters(block, _values)]
        return _step("start", self.say("given"), None, self.note, *parts)

    def _parameters(self, block: Block, read: Callable[[Name, Grid], Array]) -> list[Array]:
        grids = {"W": block.weights, "B": block.biases}
        return [read(block.name(letter), grid) for letter, grid in grids.items() if grid]

    def forward(self, block: Block) -> Iterator[Step]:
        a = _values(block.output_name, block.outputs)
        if not block.layer.neurons:
            title = self._title("between_forward", block)
            yield _step("forward", title, block, "", (a, _equation(a, "value")))
            return
        z, before = _values(block.name("Z"), block.sums), _values(block.input_name, block.inputs)
        w, *b = self._parameters(block, _values)
        # Where only some neurons have a bias there is no B, and W A alone would not give Z.
        has_formula = bool(b) or not any(neuron.bias for neuron in block.layer.neurons)
        formula: list[Any] = [w, " ", before, *(["+", *b] if b else [])] if has_formula else []
        note = self.say("broadcast_note") if b and len(block.calls) > 1 else ""
        part = z, _equation(z, "value", *formula)
        yield _step("forward", self._title("layer_sum", block), block, note, part)
        if block.layer.activation:
            g = self._activation(block)
            shown = _equation(a, "value", z, symbols=row(g, Brackets(z.name)))
            note = self.say("each_note")
        else:
            shown, note = (
                equation("", a.name, z.name, a.matrix(), hint=1, repeats=True),
                self.say("linear_note"),
            )
        yield _step("forward", self._title("layer_activation", block), block, note, (a, shown))

    # Backward

    def _with_rest(
        self, result: Array, grid: Grid, own: set[Node], *formula: Array | str
    ) -> tuple[tuple[Array, Equation], str]:
        """The formula covers the uses in `own`; what other uses contribute is added as R."""
        rest = [[self.uses.rest(node, own) for node in nodes] for nodes in grid]
        note = ""
        if any(x is not None for numbers in rest for x in numbers):
            r = Array(Name("R"), [[x or 0.0 for x in numbers] for numbers in rest])
            formula, note = (*formula, "+", r), self.say("other_uses_note")
        if len(set(result.nodes)) < len(result.nodes):  # one Value fills several entries
            formula, note = (), self.say("tied_note")
        if not all(isfinite(x) for numbers in result.rows for x in numbers):
            note = sentences(note, self.say("undefined_note"))
        return (result, _equation(result, "contribution", *formula)), note

    def backward(self, block: Block) -> Iterator[Step]:
        da = _grads(block.output_name, block.outputs)
        if not self.known.issuperset(da.nodes):
            title = self.say(
                "back_to", name=math_text(_values(block.output_name, block.outputs).name)
            )
            note = self.say("d_note", name=self.snapshot.output.name)
            yield _step("backward", title, block, note, (da, self._from_loss(da)))
        if not block.layer.neurons:
            return
        own = {node for call in block.calls for node in call.nodes}
        dz = _grads(block.name("Z"), block.sums)
        yield self._delta(block, da, dz, own)
        yield self._weights(block, dz, own)
        grid = block.inputs
        before, w = _grads(block.input_name, grid), _values(block.name("W"), block.weights)
        part, note = self._with_rest(before, grid, own, w.transposed, " ", dz)
        self.known.update(before.nodes)
        yield _step("backward", self._title("layer_inputs", block), block, note, part)

    def _from_loss(self, da: Array) -> Equation:
        if self.loss and da.is_whole and list(da.nodes) == self.outputs:
            formulas = [self.loss.partial(node, node.grad) for node in da.nodes]
            cells = tuple((formula.symbols,) for formula in formulas if formula)
            if len(cells) == len(formulas):
                numbers = da.matrix(answer)
                symbols = Matrix(cells, numbers.shape)
                return equation("", da.name, symbols, Marked("contribution", numbers))
        return _equation(da, "contribution")

    def _delta(self, block: Block, da: Array, dz: Array, own: set[Node]) -> Step:
        title = self._title("layer_delta", block)
        if not block.layer.activation:
            shown = equation(
                "", dz.name, da.name, Marked("contribution", dz.matrix()), hint=1, repeats=True
            )
            return _step("backward", title, block, self.say("linear_note"), (dz, shown))
        by_row = zip(*(call.neurons for call in block.calls), strict=True)
        z = _values(block.name("Z"), block.sums)
        name = row(self._activation(block), "′", Brackets(z.name))
        slopes = Array(name, [[slope(neuron) for neuron in neurons] for neurons in by_row])
        # A neuron without an activation is its own output, so dA already holds all its uses.
        linear = [n.z for call in block.calls for n in call.neurons if n.a is n.z]
        own = own.union(*(self.snapshot.users[node] for node in linear))
        part, note = self._with_rest(dz, block.sums, own, da, "⊙", slopes)
        note = sentences(self.say("hadamard_note"), note)
        return _step("backward", title, block, note, part, (slopes, None))

    def _weights(self, block: Block, dz: Array, own: set[Node]) -> Step:
        dw, *db = self._parameters(block, _grads)
        before = _values(block.input_name, block.inputs)
        found = [self._with_rest(dw, block.weights, own, dz, " ", before.transposed)]
        if db and len(block.calls) > 1:
            sums = Array(row(Function("Σ"), " ", dz.name), [[sum(x)] for x in dz.rows])
            found.append(self._with_rest(db[0], block.biases, own, sums))
        elif db:
            found.append(self._with_rest(db[0], block.biases, own, dz))
        parts, notes = zip(*found, strict=True)
        title = self._title("layer_weights", block)
        sum_note = self.say("row_sum_note") if db and len(block.calls) > 1 else ""
        return _step("backward", title, block, sentences(sum_note, *notes), *parts)

    def summary(self, blocks: Sequence[Block]) -> Step:
        arrays = [x for b in blocks if b.layer.neurons for x in self._parameters(b, _grads)]
        parts = [(x, _equation(x, "result") if at < 6 else None) for at, x in enumerate(arrays)]
        more = self.say("more", count=len(arrays) - 6) if len(arrays) > 6 else ""
        title = self.say("gradients", name=self.snapshot.output.name)
        return _step("end", title, None, sentences(more, self.say("update_note")), *parts)
