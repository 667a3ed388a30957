"""The walkthrough layer by layer, in matrices. Every entry is read from the scalar graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

from stepgrad.autograd.graph.blocks import Block, find_blocks
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import Network, Sample
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Stretch
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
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
from stepgrad.autograd.teaching.steps.networks import from_elsewhere, loss_step, sample_names
from stepgrad.autograd.teaching.steps.step import Phase, Step, sentences

WHOLE = 5  # a matrix with more rows or columns shows its first ones, dots, and its last


def _is_whole(array: Array) -> bool:
    return max(len(array.rows), len(array.rows[0])) <= WHOLE


def _matrix(array: Array, write: Callable[[float], Number] = Number) -> Matrix:
    def cell(i: int | None, j: int | None) -> Math:
        if i is None:
            return "⋱" if j is None else "⋮"
        return "⋯" if j is None else write(array.rows[i][j])

    down, across = _shown(len(array.rows), 3), _shown(len(array.rows[0]), 2)
    return Matrix(tuple(tuple(cell(i, j) for j in across) for i in down), array.shape)


def _shown(count: int, first: int) -> Sequence[int | None]:
    return range(count) if count <= WHOLE else [*range(first), None, count - 1]


def _equation(result: Array, part: Part, *formula: Array | str, symbols: Math = "") -> Equation:
    """`formula` is written twice, by names and then in numbers."""
    names = symbols or row(*(x if isinstance(x, str) else x.name for x in formula))
    numbers = row(*(x.replace(" ", "·") if isinstance(x, str) else _matrix(x) for x in formula))
    can_be_worked = all(_is_whole(x) for x in (result, *formula) if isinstance(x, Array))
    matrix = Marked(part, _matrix(result, answer if formula and can_be_worked else Number))
    if not formula:
        return equation("", result.name, matrix)
    says_more = len(formula) > 1  # else the numbers would be the result's, or just shown
    return equation("", result.name, names, numbers if says_more else None, matrix, hint=1)


def _step(phase: Phase, title: str, block: Block | None, note: str, *parts: Any) -> Step:
    """Each of `parts` is an array that this step computes, and its equation."""
    import numpy as np

    back = phase == "backward"
    keys = [x.grad_key if back else x.value_key for array, _ in parts for x in array.nodes]
    blocks = [block.key("grad" if back else "value")] if block else []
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
    leaves = [x.value_key for block in blocks for x in block.inputs.nodes if not x.rule]
    yield replace(given, settles=[*given.settles, *leaves])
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
        self.snapshot, self.say = network.snapshot, say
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
        parts: list[Any] = [(x, _equation(x, "value")) for x in [blocks[0].inputs] if x.rows]
        parts += [(array, None) for block in blocks for array in block.parameters]
        return _step("start", self.say("given"), None, self.note, *parts)

    def forward(self, block: Block) -> Iterator[Step]:
        a = block.outputs
        if not block.layer.neurons:
            title = self._title("between_forward", block)
            yield _step("forward", title, block, "", (a, _equation(a, "value")))
            return
        z, before = block.sums, block.inputs
        w, *b = block.parameters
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
            shown = equation("", a.name, z.name, _matrix(a), hint=1, repeats=True)
            note = self.say("linear_note")
        yield _step("forward", self._title("layer_activation", block), block, note, (a, shown))

    # Backward

    def _with_rest(
        self, result: Array, own: set[Node], *formula: Array | str
    ) -> tuple[tuple[Array, Equation], str]:
        """The formula covers the uses in `own`; what other uses contribute is added as R."""
        rest = [[from_elsewhere(self.snapshot, x, own) for x in nodes] for nodes in result.grid]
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
        da = block.outputs.gradient
        if not self.known.issuperset(da.nodes):
            title = self.say("back_to", name=math_text(block.output_name))
            note = self.say("d_note", name=self.snapshot.output.name)
            yield _step("backward", title, block, note, (da, self._from_loss(da)))
        if not block.layer.neurons:
            return
        own = {node for call in block.calls for node in call.nodes}
        dz = block.sums.gradient
        yield self._delta(block, da, dz, own)
        yield self._weights(block, dz, own)
        before, w = block.inputs.gradient, block.parameters[0]
        part, note = self._with_rest(before, own, w.transposed, " ", dz)
        self.known.update(before.nodes)
        yield _step("backward", self._title("layer_inputs", block), block, note, part)

    def _from_loss(self, da: Array) -> Equation:
        if self.loss and _is_whole(da) and da.nodes == self.outputs:
            formulas = [self.loss.partial(node, node.grad) for node in da.nodes]
            cells = tuple((formula.symbols,) for formula in formulas if formula)
            if len(cells) == len(formulas):
                numbers = _matrix(da, answer)
                symbols = Matrix(cells, numbers.shape)
                return equation("", da.name, symbols, Marked("contribution", numbers))
        return _equation(da, "contribution")

    def _delta(self, block: Block, da: Array, dz: Array, own: set[Node]) -> Step:
        title = self._title("layer_delta", block)
        if not block.layer.activation:
            shown = equation(
                "", dz.name, da.name, Marked("contribution", _matrix(dz)), hint=1, repeats=True
            )
            return _step("backward", title, block, self.say("linear_note"), (dz, shown))
        by_row = zip(*(call.neurons for call in block.calls), strict=True)
        name = row(self._activation(block), "′", Brackets(block.name("Z")))
        slopes = Array(name, [[neuron.slope for neuron in neurons] for neurons in by_row])
        # A neuron without an activation is its own output, so dA already holds all its uses.
        linear = [n.z for call in block.calls for n in call.neurons if n.a is n.z]
        own = own.union(*(self.snapshot.users[node] for node in linear))
        part, note = self._with_rest(dz, own, da, "⊙", slopes)
        note = sentences(self.say("hadamard_note"), note)
        return _step("backward", title, block, note, part, (slopes, None))

    def _weights(self, block: Block, dz: Array, own: set[Node]) -> Step:
        dw, *db = (array.gradient for array in block.parameters)
        before = block.inputs
        found = [self._with_rest(dw, own, dz, " ", before.transposed)]
        if db and len(block.calls) > 1:
            sums = Array(row(Function("Σ"), " ", dz.name), [[sum(x)] for x in dz.rows])
            found.append(self._with_rest(db[0], own, sums))
        elif db:
            found.append(self._with_rest(db[0], own, dz))
        parts, notes = zip(*found, strict=True)
        title = self._title("layer_weights", block)
        sum_note = self.say("row_sum_note") if db and len(block.calls) > 1 else ""
        return _step("backward", title, block, sentences(sum_note, *notes), *parts)

    def summary(self, blocks: Sequence[Block]) -> Step:
        arrays = [array.gradient for block in blocks for array in block.parameters]
        parts = [(x, _equation(x, "result") if at < 6 else None) for at, x in enumerate(arrays)]
        more = self.say("more", count=len(arrays) - 6) if len(arrays) > 6 else ""
        title = self.say("gradients", name=self.snapshot.output.name)
        return _step("end", title, None, sentences(more, self.say("update_note")), *parts)
