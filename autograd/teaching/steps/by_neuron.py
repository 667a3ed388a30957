"""The walkthrough of one sample, neuron by neuron."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.formulas import Operation, Stretch
from stepgrad.autograd.notation.tree import (
    Equation,
    Marked,
    Math,
    Name,
    Number,
    answer,
    derivative,
    equation,
    joined,
    operand,
    rounded,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.by_op import chain_link, forward_equation, local_equation
from stepgrad.autograd.teaching.steps.networks import from_elsewhere, loss_step, sample_names
from stepgrad.autograd.teaching.steps.step import Step, given_step, gradients_step, sentences

TERMS = 6  # a longer sum is cut short with dots, and a neuron lists no more of its weights

Worked = tuple[Equation, str]  # with its note


def count_neuron_steps(sample: Sample) -> int:
    return 3 + len(sample.inputs) + sum(3 * len(x.neurons) or 2 for x in sample.layers)


def neuron_steps(network: Network, sample: Sample, say: Words) -> Iterator[Step]:
    snapshot, story = network.snapshot, _Story(network, sample, say)
    learned = list(dict.fromkeys(x for layer in sample.layers for x in layer.parameters))
    leaves = [*sample.inputs, *learned]
    yield given_step(leaves, story.names, say, story.sample_note)
    for layer in sample.layers:
        yield from map(story.forward, layer.neurons) if layer.neurons else [story.through(layer)]
    if snapshot.output not in sample.outputs:
        name, formula = story.names[snapshot.output], story.loss.forward(snapshot.output.data)
        yield loss_step(snapshot.output, name, formula, say, story.sample_note)
    for layer in reversed(sample.layers):
        if not layer.neurons:
            yield story.arrivals(say("between_backward", name=story.title(layer)), layer.outputs)
        for neuron in layer.neurons:
            yield story.delta(neuron)
            if any(x and x.role != "constant" for x in (*neuron.weights, neuron.bias)):
                yield story.weights(neuron)
    for x in sample.inputs:
        if x.role != "constant":
            yield story.arrivals(say("input_gradient", name=story.names[x]), [x])
    yield gradients_step(snapshot.output, leaves, story.names, say)


def _sum(terms: Sequence[Math]) -> Math:
    return joined("+", terms if len(terms) <= TERMS else [*terms[:3], "⋯", terms[-1]])


class _Story:
    def __init__(self, network: Network, sample: Sample, say: Words) -> None:
        self.snapshot, self.say = network.snapshot, say
        self.names = sample_names(self.snapshot, sample)
        self.loss = Stretch(self.snapshot.output, self.names)
        self.inside = {node for layer in sample.layers for node in layer.nodes}
        self.feeds: dict[Node, list[tuple[NeuronCall, int]]] = {}
        for neuron in (neuron for layer in sample.layers for neuron in layer.neurons):
            for j, x in enumerate(neuron.inputs):
                self.feeds.setdefault(x, []).append((neuron, j))
        place, count = network.samples.index(sample), len(network.samples)
        self.sample_note = say("one_sample_note", sample=place, count=count) if count > 1 else ""

    def symbol(self, node: Node) -> Math:
        return operand(self.names.get(node) or Number(node.data))

    def gradient(self, node: Node) -> Math:
        return derivative(self.names[self.snapshot.output], self.names[node])

    def title(self, layer: LayerCall) -> str:
        return layer.name or self.say("between")

    def _step(
        self, title: str, parts: Sequence[Worked], nodes: Sequence[Node], lit: list[str], back: bool
    ) -> Step:
        """It works out the values of `nodes`, or going `back` their gradients."""
        keys = [x.grad_key if back else x.value_key for x in nodes]
        more = self.say("more", count=len(nodes) - TERMS) if len(nodes) > TERMS else ""
        return Step(
            "backward" if back else "forward",
            title,
            [shown for shown, _ in parts],
            sentences(*(note for _, note in parts), more),
            {"d" * back + str(self.names[x]): x.grad if back else x.data for x in nodes},
            settles=keys,
            highlight=[*lit, *keys],
            subjects=[x.key for x in nodes if x.key in lit or not x.rule],
        )

    # Forward

    def forward(self, neuron: NeuronCall) -> Step:
        z, a, say = neuron.z, neuron.a, self.say
        pairs, bias = list(zip(neuron.weights, neuron.inputs, strict=True)), neuron.bias
        symbols: list[Math] = [row(self.symbol(w), "·", self.symbol(x)) for w, x in pairs]
        numbers: list[Math] = [
            row(operand(Number(w.data)), "×", operand(Number(x.data))) for w, x in pairs
        ]
        by_hand = sum(rounded(w.data) * rounded(x.data) for w, x in pairs)
        if bias:
            symbols.append(self.symbol(bias))
            numbers.append(operand(Number(bias.data)))
            by_hand += rounded(bias.data)
        result = Marked(
            "value", answer(z.data, by_hand) if len(symbols) <= TERMS else Number(z.data)
        )
        sides = _sum(symbols), _sum(numbers), result
        equations = [equation(say("weighted_sum"), self.names[z], *sides, hint=1)]
        if a is not z:
            equations.append(self._activation(neuron))
        lines = [key for j in range(len(pairs)) for key in neuron.edge_keys(j)]
        title = say("neuron_forward", name=self.names[a])
        return self._step(title, [(x, "") for x in equations], [z, a], [a.key, *lines], back=False)

    def _activation(self, neuron: NeuronCall) -> Equation:
        a, caption = neuron.a, self.say("activation")
        if neuron.activation != "g":
            return forward_equation(caption, a, Operation(a, self.names), self.names)
        return self._computed(caption, a)

    def _computed(self, caption: str, node: Node) -> Equation:
        """A node that takes several operations, in one formula if that stays short."""
        formula = Stretch(node, self.names).forward(node.data)
        result = Marked("value", answer(node.data) if formula else Number(node.data))
        return equation(caption, self.names[node], *formula or (), result, hint=1)

    def through(self, layer: LayerCall) -> Step:
        title, nodes = self.say("between_forward", name=self.title(layer)), layer.outputs
        parts = [(self._computed("", x), "") for x in nodes[:TERMS]]
        keys = [x.key for x in nodes]
        return replace(self._step(title, parts, nodes, keys, back=False), highlight=keys)

    # Backward

    def _chain(
        self, caption: str, node: Node, links: Sequence[tuple[Node, Math, float]], own: set[Node]
    ) -> Worked:
        """A gradient as a sum over `links`: (upstream node, local derivative's symbol, its number).

        The uses of `node` outside `own` are added as one more term, R.
        """
        symbols = [chain_link(self.gradient(upstream), local) for upstream, local, _ in links]
        numbers = [chain_link(Number(up.grad), Number(local)) for up, _, local in links]
        by_hand = sum(rounded(up.grad) * rounded(local) for up, _, local in links)
        if (rest := from_elsewhere(self.snapshot, node, own)) is not None:
            symbols.append(Name("R"))
            numbers.append(operand(Number(rest)))
            by_hand += rounded(rest)
        result = answer(node.grad, by_hand) if len(symbols) <= TERMS else Number(node.grad)
        sides = _sum(symbols), _sum(numbers), Marked("contribution", result)
        note = "" if rest is None else self.say("other_uses_note")
        return equation(caption, self.gradient(node), *sides, hint=1), note

    def _arrival(self, node: Node) -> Worked:
        """The gradient of a neuron's output or of an input, from all that uses it."""
        if feeds := self.feeds.get(node):
            links = [(n.z, self.symbol(n.weights[j]), n.weights[j].data) for n, j in feeds]
            caption = self.say("contributions_add" if len(feeds) > 1 else "chain_rule")
            return self._chain(caption, node, links, {n.links[j] for n, j in feeds})
        feeds_loss = self.inside.isdisjoint(self.snapshot.users[node])
        formula = self.loss.partial(node, node.grad) if feeds_loss else None
        result = Marked("contribution", answer(node.grad) if formula else Number(node.grad))
        caption = self.say("from_loss" if feeds_loss else "gradient")
        return equation(caption, self.gradient(node), *formula or (), result), ""

    def _with_lines(self, *nodes: Node) -> list[str]:
        return [x.key for x in nodes] + [
            edge.key for x in nodes for edge in self.snapshot.leaving(x)
        ]

    def arrivals(self, title: str, nodes: Sequence[Node]) -> Step:
        parts = [self._arrival(x) for x in nodes[:TERMS]]
        return self._step(title, parts, nodes, self._with_lines(*nodes), back=True)

    def _slope(self, neuron: NeuronCall) -> Worked:
        z, a = neuron.z, neuron.a
        if neuron.activation != "g" and len(edges := a.edges_from[z]) == 1:
            return local_equation(edges[0], Operation(a, self.names), self.names, self.say)
        local = neuron.slope
        formula = Stretch(a, self.names).partial(z, local)
        left = Marked("local", derivative(self.names[a], self.names[z]))
        result = Marked("local", answer(local) if formula else Number(local))
        return equation(self.say("local"), left, *formula or (), result), ""

    def delta(self, neuron: NeuronCall) -> Step:
        z, a = neuron.z, neuron.a
        shown, note = self._arrival(a)
        parts = [(shown, sentences(note, self.say("linear_note") if a is z else ""))]
        if a is not z:
            link = (a, derivative(self.names[a], self.names[z]), neuron.slope)
            parts.append(self._slope(neuron))
            parts.append(self._chain(self.say("chain_rule"), z, [link], set(neuron.nodes)))
        title = self.say("neuron_delta", name=self.names[a])
        return self._step(title, parts, [a, z], self._with_lines(a), back=True)

    def weights(self, neuron: NeuronCall) -> Step:
        links: dict[Node, list[tuple[Node, Math, float]]] = {}
        for w, x in zip(neuron.weights, neuron.inputs, strict=True):
            links.setdefault(w, []).append((neuron.z, self.symbol(x), x.data))
        if neuron.bias:
            links.setdefault(neuron.bias, []).append((neuron.z, Number(1), 1.0))
        learned = [x for x in links if x.role != "constant"]
        listed = learned if len(learned) <= TERMS else [*learned[: TERMS - 1], learned[-1]]
        caption, own = self.say("chain_rule"), set(neuron.nodes)
        parts = [self._chain(caption, x, links[x], own) for x in listed]
        title = self.say("neuron_weights", name=self.names[neuron.a])
        return self._step(title, parts, learned, [neuron.a.key], back=True)
