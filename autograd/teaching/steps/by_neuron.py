"""The walkthrough of one sample, neuron by neuron."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stepgrad.autograd.graph.costs import Loss, find_losses, squared_errors
from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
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
    operand,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.by_op import chain_link, forward_equation, local_equation
from stepgrad.autograd.teaching.steps.loss_steps import (
    TERMS,
    LossSteps,
    batch_size,
    free_name,
    short_sum,
    slope,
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

Worked = tuple[Equation, str]  # with its note


def count_neuron_steps(sample: Sample) -> int:
    return 3 + len(sample.inputs) + sum(3 * len(x.neurons) or 2 for x in sample.layers)


def neuron_steps(network: Network, sample: Sample, say: Words) -> list[Step]:
    story = _Story(network, sample, say)
    steps = list(_steps(story, network, sample, say))
    return LossSteps(network.snapshot, story.names, say).added_to(steps)


def _steps(story: "_Story", network: Network, sample: Sample, say: Words) -> Iterator[Step]:
    snapshot = network.snapshot
    learned = list(dict.fromkeys(x for layer in sample.layers for x in layer.parameters))
    leaves = [*sample.inputs, *learned]
    yield given_step(
        [*sample.inputs, *story.targets, *learned], story.names, say, story.sample_note
    )
    for layer in sample.layers:
        yield from map(story.forward, layer.neurons) if layer.neurons else [story.through(layer)]
    if snapshot.output not in sample.outputs:
        name = story.names[snapshot.output]
        yield plain_loss_step(network, story.written_loss, name, say, story.sample_note)
    for layer in reversed(sample.layers):
        if not layer.neurons:
            step = story.arrivals(say("between_backward", name=story.title(layer)), layer.outputs)
            yield replace(
                step, note=sentences(step.note, winners_note(layer, story.names, say, back=True))
            )
        for neuron in layer.neurons:
            yield story.delta(neuron)
            learns = any(x and x.role != "constant" for x in (*neuron.weights, neuron.bias))
            if learns and story.is_last_use(neuron):
                yield story.weights(neuron)
    for x in sample.inputs:
        if x.role != "constant":
            yield story.arrivals(say("input_gradient", name=story.names[x]), [x])
    yield gradients_step(snapshot.output, leaves, story.names, say)


class _Story:
    def __init__(self, network: Network, sample: Sample, say: Words) -> None:
        self.snapshot, self.say = network.snapshot, say
        self.names = sample_names(self.snapshot, sample)
        losses = [x for x in find_losses(self.snapshot) if x.predictions[0] in self.names]
        self.targets = self._targets(losses)
        self.names |= {y: Name(y.name) for y in self.targets}
        self.loss = Stretch(self.snapshot.output, self.names)
        # The probabilities have a step of their own, so the loss can be written in them.
        shown = [x for x in network.rest if x.labelled and x.op in ("truediv", "sigmoid")]
        has_step = any(x.kind in ("classes", "logits") for x in losses)
        probabilities = {x: Name(x.name) for x in shown if has_step}
        self.written_loss = Stretch(self.snapshot.output, probabilities | self.names)
        if len(network.samples) > 1 and not losses:
            found = squared_errors(sample.outputs, len(network.samples), self.snapshot)
            losses = [found] if found else []
        self.losses = {x: loss for loss in losses if loss.is_only_use for x in loss.predictions}
        self.uses: dict[tuple[Node | None, ...], list[NeuronCall]] = {}
        self.across = {n: x for x in sample.layers for n in x.neurons}
        for neuron in self.across:
            self.uses.setdefault((*neuron.weights, neuron.bias), []).append(neuron)
        self.inside = {node for layer in sample.layers for node in layer.nodes}
        self.feeds: dict[Node, list[tuple[NeuronCall, int]]] = {}
        for neuron in (neuron for layer in sample.layers for neuron in layer.neurons):
            for j, x in enumerate(neuron.inputs):
                self.feeds.setdefault(x, []).append((neuron, j))
        place, count = network.samples.index(sample), len(network.samples)
        self.sample_note = say("one_sample_note", sample=place, count=count) if count > 1 else ""

    def _targets(self, losses: Sequence[Loss]) -> list[Node]:
        """The named leaves that the sample's built-in losses compare its outputs with."""
        tops = [self.snapshot.textbook.results[x.call] for x in losses if x.call and x.call.targets]
        stack = [self.snapshot.node_of[top[0]] for top in tops]
        for node in stack:
            stack += [x for x in node.inputs if x not in self.names]
        return [x for x in dict.fromkeys(stack) if x.labelled and not x.rule]

    def is_last_use(self, neuron: NeuronCall) -> bool:
        """On the way back, of all the neurons that have its weights."""
        return neuron is self.uses[(*neuron.weights, neuron.bias)][0]

    def symbol(self, node: Node) -> Math:
        return operand(self.names.get(node) or Number(node.data))

    def gradient(self, node: Node) -> Math:
        return derivative(self.names[self.snapshot.output], self.names[node])

    def title(self, layer: LayerCall) -> str:
        name = self.say.layer_name(layer.name)
        return name or self.say("pooling" if layer.kind == "pool" else "between")

    def _step(
        self, title: str, parts: Sequence[Worked], nodes: Sequence[Node], lit: list[str], back: bool
    ) -> Step:
        """It works out the values of `nodes`, or going `back` their gradients."""
        keys = [x.grad_key if back else x.value_key for x in nodes]
        more = more_note(len(nodes) - TERMS, self.say)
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
        if bias:
            symbols.append(self.symbol(bias))
            numbers.append(operand(Number(bias.data)))
        result = Marked("value", answer(z.data) if len(symbols) <= TERMS else Number(z.data))
        sides = short_sum(symbols), short_sum(numbers), result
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
        note = winners_note(layer, self.names, self.say)
        parts = [(self._computed("", x), note) for x in nodes[:TERMS]]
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
        if (rest := from_elsewhere(self.snapshot, node, own)) is not None:
            symbols.append(Name(f"R({math_text(self.names[node])})"))
            numbers.append(operand(Number(rest)))
        result = answer(node.grad) if len(symbols) <= TERMS else Number(node.grad)
        sides = short_sum(symbols), short_sum(numbers), Marked("contribution", result)
        note = "" if rest is None else self.say("other_uses_note")
        return equation(caption, self.gradient(node), *sides, hint=1), note

    def _arrival(self, node: Node) -> Worked:
        """The gradient of a neuron's output or of an input, from all that uses it."""
        if feeds := self.feeds.get(node):
            links = [(n.z, self.symbol(n.weights[j]), n.weights[j].data) for n, j in feeds]
            caption = self.say("contributions_add" if len(feeds) > 1 else "chain_rule")
            return self._chain(caption, node, links, {n.links[j] for n, j in feeds})
        feeds_loss = self.inside.isdisjoint(self.snapshot.users[node])
        formula: Sequence[Math] | None = self._from_loss(node) if feeds_loss else None
        result = Marked("contribution", answer(node.grad) if formula else Number(node.grad))
        caption = self.say("from_loss" if feeds_loss else "gradient")
        return equation(caption, self.gradient(node), *formula or (), result), ""

    def _from_loss(self, node: Node) -> Sequence[Math] | None:
        loss = self.losses.get(node)
        if loss and loss.kind in ("classes", "logits"):
            return LossSteps(self.snapshot, self.names, self.say).shortcut(loss, node)
        if not loss or not (count := batch_size(loss)):
            return self.loss.partial(node, node.grad)
        at = loss.predictions.index(node)
        y, m = Number(loss.targets[at]), free_name(["M", "N"], self.snapshot)
        name = self.names[self.targets[at]] if len(self.targets) == len(loss.targets) else y
        return slope(loss, self.names[node], name, m), slope(
            loss, Number(node.data), y, Number(count)
        )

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
        uses, layer = self.uses[(*neuron.weights, neuron.bias)], self.across[neuron]
        for use in uses:
            for w, x in zip(use.weights, use.inputs, strict=True):
                links.setdefault(w, []).append((use.z, self.symbol(x), x.data))
            if use.bias:
                links.setdefault(use.bias, []).append((use.z, Number(1), 1.0))
        learned = [x for x in links if x.role != "constant"]
        listed = learned if len(learned) <= TERMS else [*learned[: TERMS - 1], learned[-1]]
        caption, own = self.say("chain_rule"), {node for use in uses for node in use.nodes}
        title = self.say("neuron_weights", name=self.names[neuron.a])
        if len(uses) > 1:
            caption = self.say(
                "over_positions" if layer.position else "over_steps", count=len(uses)
            )
            title = self.say("kernel" if layer.position else "sum_over_steps", layer=layer.index)
        parts = [self._chain(caption, x, links[x], own) for x in listed]
        return self._step(title, parts, learned, [use.a.key for use in uses], back=True)
