"""The network inside a graph: its samples, the layers that each went through, and their neurons."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from stepgrad.autograd.graph.neurons import NeuronCall, find_neurons
from stepgrad.autograd.graph.sharing import overlaps, pooled
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import entry


def at_step(step: int) -> str:
    """The ⟨2⟩ that marks a step in time or a position; nothing for 0."""
    return f"⟨{step}⟩" if step else ""


@dataclass(eq=False)
class LayerCall:
    """One sample's pass through one layer.

    name     its scope's name; "" without a scope
    kind     "layer" if it is made of `neurons`, which then share `inputs`; else its scope's kind,
             "pool" for max pooling, or "" for other operations that are in no scope
    nodes    all that it computed, in order
    outputs  those of `nodes` that are used after it; for a layer of neurons, each one's `a`
    number   1, 2, ... for layers of neurons, counted within the sample; 0 for the others
    index    the l of its W[l], the same for all calls that have those weights
    step     t = 1, 2, ... if it is one of a chain of calls with the same weights; else 0
    position 1, 2, ... if it is one of several such calls side by side, as in a convolution
    """

    name: str
    kind: str
    nodes: list[Node] = field(default_factory=list, repr=False)
    neurons: list[NeuronCall] = field(default_factory=list, repr=False)
    outputs: list[Node] = field(default_factory=list, repr=False)
    number: int = 0
    index: str = ""
    step: int = 0
    position: int = 0

    @cached_property
    def _sources(self) -> list[Node]:
        own = set(self.nodes)
        return list(dict.fromkeys(x for node in self.nodes for x in node.inputs if x not in own))

    @cached_property
    def inputs(self) -> list[Node]:
        if self.neurons:
            return list(self.neurons[0].inputs)
        variables = [x for x in self._sources if x.role in ("result", "input")]
        return variables or [x for x in self._sources if x.role == "constant"]

    @cached_property
    def parameters(self) -> list[Node]:
        learned = [x for n in self.neurons for x in (*n.weights, n.bias) if x]
        return list(dict.fromkeys(learned + [x for x in self._sources if x.role == "parameter"]))

    @property
    def activation(self) -> str | None:
        """The one that its neurons share, as in `NeuronCall`; "g" if they differ."""
        kinds = {neuron.activation for neuron in self.neurons} or {None}
        return kinds.pop() if len(kinds) == 1 else "g"

    @property
    def key(self) -> str:
        """Names its block in a picture by layer."""
        return f"b{self.nodes[0].index}"


@dataclass(eq=False)
class Sample:
    """One input's way through the network. Each layer comes after those that feed it."""

    layers: list[LayerCall]
    labels: frozenset[str] = frozenset()  # the names that users have taken

    @cached_property
    def inputs(self) -> list[Node]:
        """The leaves that go into its layers as data."""
        leaves = (x for layer in self.layers for x in layer.inputs if x.rule is None)
        return list(dict.fromkeys(leaves))

    @property
    def outputs(self) -> list[Node]:
        return self.layers[-1].outputs

    @cached_property
    def names(self) -> dict[Node, str]:
        """Names by place for its unlabelled inputs, weights and neurons: x1, z[2]₁, a[2]₁."""
        names = {x: f"x{j}" for j, x in enumerate(self.inputs, 1)}
        for layer in self.layers:
            index, mark = layer.index, at_step(layer.step or layer.position)
            if layer.step and layer.neurons:
                names |= {x: f"x{j}{mark}" for j, x in enumerate(layer.inputs, 1) if not x.rule}
            for i, neuron in enumerate(layer.neurons, 1):
                learned = {w: entry("w", index, i, j) for j, w in enumerate(neuron.weights, 1)}
                learned |= {neuron.bias: entry("b", index, i)} if neuron.bias else {}
                names |= {
                    x: n for x, n in learned.items() if x.role != "constant" and x not in names
                }
                names[neuron.z] = entry("z", index, i) + mark
                names[neuron.a] = entry("a", index, i) + mark
        # Layers that were made one by one all call their first weight w[1,1].
        weights = [x.value.label for x in names if x.role == "parameter" and x.labelled]
        by_place = "parameter" if len(set(weights)) < len(weights) else None
        names = {x: name for x, name in names.items() if not x.labelled or x.role == by_place}
        others = (x for layer in self.layers for x in (*layer.parameters, *layer.inputs))
        taken = {*self.labels, *(x.name for x in others if x not in names)}
        for node, name in names.items():
            while name in taken:
                name += "′"
            names[node] = name
            taken.add(name)
        return names

    def name(self, node: Node) -> str:
        return self.names.get(node, node.name)


class Network:
    """What a snapshot holds of a network; `samples` is empty if it holds none.

    samples  in the order of the forward pass
    loss     the output, if it comes after the last layer; else None
    rest     the operations in no sample, in order: the loss, penalties, batch statistics
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        neurons = find_neurons(snapshot)
        neuron_of = {node: neuron for neuron in neurons for node in neuron.nodes}
        pools = pooled(snapshot.nodes, (neuron.a for neuron in neurons))
        body = _body(snapshot, {*neuron_of, *pools})
        by_sample: dict[int, list[Node]] = {}
        for node, sample in _samples(body, neuron_of, pools, snapshot).items():
            by_sample.setdefault(sample, []).append(node)
        labels = frozenset(node.name for node in snapshot.nodes if node.labelled)
        self.samples = [
            Sample(_layers(nodes, neuron_of, pools, snapshot), labels)
            for nodes in by_sample.values()
        ]
        placed = {node for nodes in by_sample.values() for node in nodes}
        self.loss = None if snapshot.output in placed else snapshot.output
        self.rest = [node for node in snapshot.nodes if node.rule and node not in placed]

    @staticmethod
    def of(snapshot: Snapshot) -> Network:
        """Found once, and shared by the steps, the pictures and the marker."""
        found: Network | None = vars(snapshot).get("network")
        if found is None or found.snapshot is not snapshot:  # else it came along with a copy
            found = vars(snapshot)["network"] = Network(snapshot)
        return found

    def sample(self, row: int | None = None) -> Sample:
        """The one that a user asked for, or else the first."""
        if not self.samples:
            raise ValueError(
                'this graph has no neurons or layers; use detail="op", '
                'or mark its layers with `with stepgrad.Scope(name, "layer"):`'
            )
        if row not in (None, *range(len(self.samples))):
            raise ValueError(f"sample must be from 0 to {len(self.samples) - 1}, not {row!r}")
        return self.samples[row or 0]

    def batch(self, row: int | None = None) -> list[Sample]:
        """The columns of its matrices: every sample, if all went through the same layers."""

        def outline(layer: LayerCall) -> tuple[object, ...]:
            weights = (neuron.weights[0] for neuron in layer.neurons)
            return layer.name, len(layer.inputs), len(layer.outputs), *weights

        if row is None and len({tuple(map(outline, x.layers)) for x in self.samples}) == 1:
            return self.samples
        return [self.sample(row)]


def _body(snapshot: Snapshot, known: set[Node]) -> list[Node]:
    """The operations in a neuron or a scope, and those that lead to one. The loss comes after."""
    body: set[Node] = set()
    for node in reversed(snapshot.nodes):
        if node in body or node in known or node.value.scope:
            body.add(node)
            body.update(node.inputs)
    return [node for node in snapshot.nodes if node.rule and node in body]


def _samples(
    body: list[Node], neuron_of: dict[Node, NeuronCall], pools: set[Node], snapshot: Snapshot
) -> dict[Node, int]:
    """Tell the samples apart. Each begins at a layer that no other feeds, and flows on from it."""
    starts: dict[Hashable, int] = {}
    joined: dict[int, int] = {}
    origin: dict[Node, tuple[int, Hashable]] = {}  # its sample, and the last layer on its way

    def find(sample: int) -> int:
        while sample in joined:
            sample = joined[sample]
        return sample

    firsts = [x for x in dict.fromkeys(neuron_of.values()) if not any(y.rule for y in x.inputs)]
    for pair in overlaps((x.weights[0], x.inputs) for x in firsts):  # windows of one image
        one, other = sorted(find(starts.setdefault(firsts[at].inputs, len(starts))) for at in pair)
        if one != other:
            joined[other] = one

    for node in body:
        neuron, scope = neuron_of.get(node), node.value.scope
        origins = {origin[x] for x in node.inputs if x in origin}
        samples, layers = {find(s) for s, _ in origins}, {layer for _, layer in origins}
        if len(samples) > 1 and len(layers) == 1 and not neuron and node not in pools:
            continue  # one layer's results for several samples: a statistic of the batch
        if not samples and (neuron or (scope and not neuron_of)):
            samples = {find(starts.setdefault(neuron.inputs if neuron else scope, len(starts)))}
        if samples:
            first = min(samples)
            joined.update((other, first) for other in samples - {first})
            own = neuron.weights[0] if neuron else scope.name if scope and not neuron_of else None
            origin[node] = first, own or min(origins, key=lambda pair: pair[0])[1]

    sample_of = {node: find(sample) for node, (sample, _) in origin.items()}
    for node in reversed(body):  # what comes before the first layer belongs to the sample it feeds
        if node not in sample_of:
            fed = {sample_of[user] for user in snapshot.users[node] if user in sample_of}
            if len(fed) == 1:
                sample_of[node] = fed.pop()
    return {node: sample_of[node] for node in body if node in sample_of}


def _layers(
    nodes: list[Node], neuron_of: dict[Node, NeuronCall], pools: set[Node], snapshot: Snapshot
) -> list[LayerCall]:
    layers: list[LayerCall] = []
    dense: dict[Hashable, LayerCall] = {}
    last_scope = None
    for node in nodes:
        if neuron := neuron_of.get(node):
            scope = neuron.layer_scope
            if not (layer := dense.get((scope, neuron.inputs))):
                name = printable(scope.name) if scope and scope.kind == "layer" else ""
                layer = dense[scope, neuron.inputs] = LayerCall(name, "layer")
                layers.append(layer)
            if node is neuron.z:
                layer.neurons.append(neuron)
        else:
            scope = node.value.scope
            is_pool = node in pools
            if not layers or layers[-1].neurons or (scope, is_pool) != last_scope:
                name, kind = (printable(scope.name), scope.kind) if scope else ("", "")
                kind = "pool" if is_pool else kind
                layers.append(LayerCall(name, "module" if kind == "layer" else kind))
            layer, last_scope = layers[-1], (scope, is_pool)
        layer.nodes.append(node)
    in_sample = set(nodes)
    for layer in layers:
        layer.outputs = [n.a for n in layer.neurons] or _outputs(layer, in_sample, snapshot)
    return _numbered(layers)


def _numbered(layers: list[LayerCall]) -> list[LayerCall]:
    """Calls with the same weights are one layer: at steps in time if one leads to the next."""
    uses: dict[tuple[Node | None, ...], list[LayerCall]] = {}
    for layer in layers:
        if layer.neurons:
            weights = tuple(x for n in layer.neurons for x in (*n.weights, n.bias))
            uses.setdefault(weights, []).append(layer)
    indices = _indices([calls[0] for calls in uses.values()])
    # The depth of a node is the most layers of neurons on a way to it.
    depths: dict[Node, int] = {}
    for layer in layers:
        depth = max((depths.get(x, 0) for x in layer.inputs), default=0) + bool(layer.neurons)
        depths |= dict.fromkeys(layer.nodes, depth)
    for number, (calls, index) in enumerate(zip(uses.values(), indices, strict=True), 1):
        in_time = len({depths[call.nodes[0]] for call in calls}) > 1
        for use, call in enumerate(calls, len(calls) > 1):
            call.number, call.index = number, index
            call.step, call.position = (use, 0) if in_time else (0, use)
    steps: dict[Node, int] = {}
    for layer in layers:  # what lies between such layers belongs to the latest step that feeds it
        if not layer.neurons and layer.kind != "pool":
            fed = {steps.get(x, 0) for x in layer.inputs} - {0}
            layer.step = max(fed) if fed and (layer.name or len(fed) == 1) else 0
        steps |= dict.fromkeys(layer.nodes, layer.step)
    if any(layer.position for layer in layers):
        return _pools_joined(sorted(layers, key=lambda x: (depths[x.nodes[0]], not x.neurons)))
    return layers


def _pools_joined(layers: list[LayerCall]) -> list[LayerCall]:
    """Pooling that was done window by window, between the neurons, is one layer."""
    kept: list[LayerCall] = []
    for layer in layers:
        if kept and layer.kind == kept[-1].kind == "pool":
            nodes = kept[-1].nodes + layer.nodes
            taken = {x for node in layer.nodes for x in node.inputs}
            outputs = [x for x in kept.pop().outputs if x not in taken] + layer.outputs
            layer = LayerCall(layer.name, "pool", nodes, outputs=outputs)
        kept.append(layer)
    return kept


def _indices(layers: list[LayerCall]) -> list[str]:
    """The number in a layer's name, a gate's initial, or else its place; but never one twice."""

    def index(place: int, layer: LayerCall, gates: tuple[str, ...]) -> str:
        scope = layer.neurons[0].layer_scope
        if scope and scope.parent and scope.parent.kind in gates and layer.name.split():
            return layer.name.split()[-1][0] + re.sub(r"\D", "", scope.parent.name)
        return usual[1] if (usual := re.fullmatch(r"layer (\d+)", layer.name)) else str(place)

    for gates in ("lstm",), ("lstm", "rnn"):
        found = [index(place, layer, gates) for place, layer in enumerate(layers, 1)]
        if len(set(found)) == len(found) and all(x.isascii() and x.isalnum() for x in found):
            return found
    return [str(place) for place in range(1, len(layers) + 1)]


def _outputs(layer: LayerCall, in_sample: set[Node], snapshot: Snapshot) -> list[Node]:
    own = set(layer.nodes)

    def leaves_layer(node: Node) -> bool:
        users = snapshot.users[node]
        # A node that is used here and by a statistic of the batch has not left.
        return own.isdisjoint(users) or any(x in in_sample and x not in own for x in users)

    return [node for node in layer.nodes if leaves_layer(node)]
