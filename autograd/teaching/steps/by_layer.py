"""The walkthrough layer by layer, in matrices. Every entry is read from the scalar graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite

from stepgrad.autograd.graph import layer_formulas as laws
from stepgrad.autograd.graph.blocks import Block, Part, find_blocks
from stepgrad.autograd.graph.layer_formulas import Entrywise, Law, Terms
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import Network, Sample, at_step
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Stretch
from stepgrad.autograd.notation.tree import Gradient, Math, Matrix, Name, joined, row
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.cost import cost_steps, find_costs
from stepgrad.autograd.teaching.steps.loss_steps import call, short_sum
from stepgrad.autograd.teaching.steps.matrix_steps import (
    Found,
    is_whole,
    matrix_step,
    stated,
    worked,
)
from stepgrad.autograd.teaching.steps.networks import (
    from_elsewhere,
    plain_loss_step,
    sample_names,
    winners_note,
)
from stepgrad.autograd.teaching.steps.step import (
    Step,
    given_step,
    gradients_step,
    more_note,
    sentences,
)

LISTED = 6  # matrices, in the first step and in the last


def layer_steps(network: Network, samples: Sequence[Sample], say: Words) -> Iterator[Step]:
    story = _Story(network, samples, say)
    yield story.given()
    for block in story.blocks:
        yield from story.forward(block)
    if story.costs:
        yield from cost_steps([*story.costs.values()], network.snapshot, say)
    elif network.snapshot.output not in samples[0].outputs:
        yield plain_loss_step(
            network, story.loss, Name(network.snapshot.output.name), say, story.note
        )
    for block in reversed(story.blocks):
        yield from story.backward(block)
    yield story.summary()


class _Story:
    def __init__(self, network: Network, samples: Sequence[Sample], say: Words) -> None:
        self.snapshot, self.say = network.snapshot, say
        self.blocks = find_blocks(samples, self.snapshot.users)
        self.costs = find_costs(self.blocks, self.snapshot, say)
        self.entrywise = {x: Entrywise(x) for x in self.blocks if not x.layer.neurons}
        self.takers: dict[Math, list[tuple[Block, Part]]] = {}  # by the name of what they take
        for block in self.blocks:
            for part in block.parts:
                self.takers.setdefault(part.array.name, []).append((block, part))
        self.names, self.outputs = sample_names(self.snapshot, samples[0]), samples[0].outputs
        self.loss = Stretch(self.snapshot.output, self.names) if len(network.samples) == 1 else None
        self.shares: dict[Math, list[Array]] = {}  # of a shared gradient, from the last step back
        self.sums: dict[Node, float] = {}  # of those shares, so far
        self.note = ""
        if len(samples) > 1:
            self.note = say("columns_note", count=len(samples))
        elif len(network.samples) > 1:
            place = network.samples.index(samples[0])
            self.note = say("one_sample_note", sample=place, count=len(network.samples))

    def _title(self, phrase: str, block: Block) -> str:
        layer = block.layer
        own = self.say.layer_name(layer.name)
        name = self.say("pooling") if layer.kind == "pool" else own or self.say("between")
        gate = "" if layer.index.isdigit() or not layer.name else f" ({own.split()[-1]})"
        title = self.say(phrase, layer=layer.index + gate, name=name)
        return self.say("at_step", title=title, step=layer.step) if layer.step else title

    def _leaves(self) -> list[Node]:
        nodes = (x for b in self.blocks for x in (*b.inputs.nodes, *b.layer.parameters))
        return [x for x in dict.fromkeys(nodes) if not x.rule]

    # Forward

    def given(self) -> Step:
        taken = (part.array for (_, part), *_ in self.takers.values())
        data = [x for x in taken if not any(node.rule for node in x.nodes)]
        if not data:
            return given_step(self._leaves(), self.names, self.say, self.note)
        found = [stated(x, "value") if at < LISTED else (x, None) for at, x in enumerate(data)]
        notes = [more_note(len(data) - LISTED, self.say), self.note]
        if self.blocks[0].layer.position:
            notes[1:] = [self.say("windows_note", count=len(self.blocks[0].calls))]
        for at, cost in enumerate(self.costs.values()):
            found.append(stated(cost.targets, "value") if at < LISTED else (cost.targets, None))
            is_classes = cost.loss.kind == "classes"
            notes.append(self.say("class_targets_note" if is_classes else "targets_note"))
        found += [(array, None) for block in self.blocks for array in block.parameters]
        step = matrix_step("start", self.say("given"), None, sentences(*notes), *found)
        unlisted = {x.name: x for x, shown in found if not (shown and is_whole(x))}
        settles = [*step.settles, *(x.value_key for x in self._leaves())]
        return replace(step, settles=settles, unlisted=list(unlisted.values()))

    def forward(self, block: Block) -> Iterator[Step]:
        layer = block.layer
        if not layer.neurons:
            formula = self.entrywise[block].formula or ""
            if layer.kind == "pool" and len(layer.outputs) == len(block.parts) == 1 == len(
                block.calls
            ):
                formula = call("max", block.parts[0].array.name)
            terms: Terms = [part.array for part in block.parts[:1] if formula]
            note = winners_note(layer, self.names, self.say)
            found = worked(Law(block.outputs, terms, formula), "value")
            yield matrix_step("forward", self._title("between_forward", block), block, note, found)
            return
        law, has_bias = laws.weighted_sums(block), len(block.parameters) > 1
        # Where only some neurons have a bias there is no B, and W A alone would not give Z.
        if not has_bias and any(neuron.bias for neuron in layer.neurons):
            law = Law(law.result, [])
        notes = [self.say("broadcast_note") * (has_bias and len(block.calls) > 1)]
        notes.append(self.say("same_weights_note", count=len(block.uses)) * (layer.step > 1))
        parts = [*self._gathered(block), worked(law, "value")]
        title = self._title("layer_sum", block)
        yield matrix_step("forward", title, block, sentences(*notes), *parts)
        note = self.say("each_note" if layer.activation else "linear_note")
        found = worked(laws.activations(block), "value", repeats=not layer.activation)
        yield matrix_step("forward", self._title("layer_activation", block), block, note, found)

    def _gathered(self, block: Block) -> list[Found]:
        """Its inputs, if no earlier step has shown them under their name."""
        takers = self.takers[block.parts[0].array.name]
        is_new = block is next(x for x, _ in takers if x.inputs is block.inputs)
        if is_new and (law := laws.stacking(block)):
            return [worked(law, "value", repeats=True)]
        is_picked = not block.parts[0].maker and any(x.rule for x in block.inputs.nodes)
        return [stated(block.inputs, "value")] * (is_new and is_picked)

    # Backward

    def _with_rest(self, law: Law, own: set[Node]) -> tuple[Found, str]:
        """The law covers the uses in `own`; what other uses contribute is added as R."""
        result, note = law.result, ""
        rest = [[from_elsewhere(self.snapshot, x, own) for x in nodes] for nodes in result.grid]
        if any(x is not None for numbers in rest for x in numbers):
            r = Array(self._rest_name(result), [[x or 0.0 for x in numbers] for numbers in rest])
            symbols = law.symbols and row(law.symbols, "+", r.name)
            law = Law(result, [*law.terms, "+", r] if law.terms else [], symbols)
            note = self.say("other_uses_note")
        if len(set(result.nodes)) < len(result.nodes):  # one Value fills several entries
            law, note = Law(result, []), self.say("tied_note")
        if not all(isfinite(x) for numbers in result.rows for x in numbers):
            note = sentences(note, self.say("undefined_note"))
        return worked(law, "contribution"), note

    @staticmethod
    def _rest_name(gradient: Array) -> Name:
        return Name(f"R({math_text(gradient.name).removeprefix('d')})")

    def backward(self, block: Block) -> Iterator[Step]:
        yield self._arrival(block.outputs, block)
        if block.layer.neurons:
            yield self._delta(block)
            yield from self._weights(block)
        for part in block.parts:
            is_last_chance = not part.maker and self.takers[part.array.name][0][0] is block
            is_data = all(x.role == "constant" for x in part.array.nodes)
            if is_last_chance and not (is_data and len(block.parts) > 1):
                yield self._arrival(part.array, block)

    def _arrival(self, array: Array, block: Block) -> Step:
        """The gradient of an array, from all that takes it."""
        say, takers = self.say, self.takers.get(array.name, [])
        title = say("back_to", name=math_text(array.name))
        if (cost := self.costs.get(block)) and array is cost.predictions:
            note = sentences(self._d_note(array), cost.note)
            return matrix_step("backward", title, block, note, cost.gradient())
        terms: Terms = []
        symbols: list[Math] = []
        own: set[Node] = set()
        notes = []
        for taker, part in takers:
            if taker.layer.neurons:
                law = laws.passed_back(taker, part)
                terms += ["+", *law.terms]
                symbols.append(law.right)
                notes.append(say("columns_of_note") * (len(taker.parts) > 1))
            elif passed := self.entrywise[taker].passed_back(array):
                symbols.append(passed)
            else:
                notes.append(winners_note(taker.layer, self.names, say, back=True))
                continue
            own |= taker.nodes
        if not symbols:
            note = sentences(*notes) if takers else self._d_note(array)
            return matrix_step("backward", title, block, note, self._from_loss(array.gradient))
        all_dense = len(terms) == 4 * len(symbols)
        law = Law(array.gradient, terms[1:] * all_dense, joined("+", symbols))
        found, note = self._with_rest(law, own)
        if all_dense and len(takers) == len(takers[0][0].parts) == 1:
            block = takers[0][0]
            title = self._title("layer_inputs", block)
        return matrix_step("backward", title, block, sentences(*notes, note), found)

    def _d_note(self, array: Array) -> str:
        name = math_text(array.name)
        return self.say("d_note", name=self.snapshot.output.name, array=name)

    def _from_loss(self, gradient: Array) -> Found:
        """For a loss of the user's own, each entry's formula."""
        if self.loss and is_whole(gradient) and gradient.nodes == self.outputs:
            formulas = [self.loss.partial(node, node.grad) for node in gradient.nodes]
            cells = tuple((formula.symbols,) for formula in formulas if formula)
            if len(cells) == len(formulas):
                return worked(Law(gradient, [], Matrix(cells, gradient.shape)), "contribution")
        return stated(gradient, "contribution")

    def _delta(self, block: Block) -> Step:
        title, law = self._title("layer_delta", block), laws.deltas(block)
        if not block.layer.activation:
            found = worked(law, "contribution", repeats=True)
            return matrix_step("backward", title, block, self.say("linear_note"), found)
        # A neuron without an activation is its own output, so dA already holds all its uses.
        linear = [n.z for call in block.calls for n in call.neurons if n.a is n.z]
        own = block.nodes.union(*(self.snapshot.users[node] for node in linear))
        found, note = self._with_rest(law, own)
        parts = [found, *((x, None) for x in law.terms[2:] if isinstance(x, Array))]
        if block in self.costs and (shorter := self.costs[block].through_sigmoid()):
            parts.append(shorter)
            note = sentences(note, self.say("shortcut_note"))
        note = sentences(self.say("hadamard_note"), note)
        return matrix_step("backward", title, block, note, *parts)

    def _weights(self, block: Block) -> Iterator[Step]:
        title, own_laws = self._title("layer_weights", block), laws.parameter_gradients(block)
        notes = []
        if block.layer.position:
            notes.append(self.say("positions_note", count=len(block.calls)))
        elif len(own_laws) > 1 and len(block.calls) > 1:
            notes.append(self.say("row_sum_note"))
        if len(block.uses) > 1:
            yield self._share(block, own_laws, title, notes)
            if block is not block.uses[0]:
                return
            title = self.say("sum_over_steps", layer=block.layer.index)
            notes = [self.say("steps_note", count=len(block.uses))]
            own_laws = [self._sum_of_shares(law.result) for law in own_laws]
        own = set().union(*(use.nodes for use in block.uses))
        found, rest_notes = zip(*(self._with_rest(law, own) for law in own_laws), strict=True)
        step = matrix_step("backward", title, block, sentences(*notes, *rest_notes), *found)
        data = (x for use in block.uses for x in use.inputs.nodes if x.role == "constant")
        stacked = [x.grad_key for x in data] * (len(block.parts) > 1)
        yield replace(step, settles=[*step.settles, *stacked])

    def _share(self, block: Block, own_laws: list[Law], title: str, notes: list[str]) -> Step:
        """What one step in time adds to the gradients of the weights that all steps use."""
        dz, found, sums = block.sums.gradient.rows, [], {}
        products = [[sum(map(float.__mul__, d, x)) for x in block.inputs.rows] for d in dz]
        for law, rows in zip(own_laws, (products, [[sum(d)] for d in dz]), strict=False):
            whole = law.result.name
            assert isinstance(whole, Gradient) and whole.variable
            use = replace(whole.variable, layer=whole.layer + at_step(block.layer.step))
            share = Array(use.gradient, rows)
            shares = self.shares.setdefault(whole, [])
            shares.append(share)
            found.append(worked(Law(share, law.terms), "contribution"))
            for node, number in zip(law.result.nodes, (x for r in rows for x in r), strict=True):
                sums[node.grad_key] = self.sums[node] = self.sums.get(node, 0.0) + number
        note = sentences(self.say("step_share_note", step=block.layer.step), *notes)
        return replace(matrix_step("backward", title, block, note, *found), partial=sums)

    def _sum_of_shares(self, gradient: Array) -> Law:
        shares = self.shares[gradient.name][::-1]
        terms: Terms = [x for share in shares for x in ("+", share)]
        return Law(gradient, terms[1:], short_sum([share.name for share in shares]))

    def summary(self) -> Step:
        output, first_uses = self.snapshot.output, [x for x in self.blocks if x is x.uses[0]]
        arrays = [array.gradient for block in first_uses for array in block.parameters]
        if not arrays:
            data = [x.array for block in self.blocks for x in block.parts if not x.maker]
            if not data or any(block.layer.parameters for block in self.blocks):
                leaves = [x for x in self._leaves() if x in self.names]
                return gradients_step(output, leaves, self.names, self.say)
            arrays = [x.gradient for x in data]
        found = [stated(x, "result") if at < LISTED else (x, None) for at, x in enumerate(arrays)]
        letters = max((len(block.parameters) for block in self.blocks), default=0)
        advice = ["gradients_note", "update_weights_note", "update_note"][letters]
        note = sentences(
            more_note(len(arrays) - LISTED, self.say), self.say(advice, name=output.name)
        )
        return matrix_step("end", self.say("gradients", name=output.name), None, note, *found)
