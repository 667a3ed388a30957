"""Finding the neurons in a graph: a weighted sum, then perhaps an activation."""

from dataclasses import dataclass, field, replace

from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.scope import Scope

_SUMS = ("add", "total")
_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus")


@dataclass(eq=False)
class NeuronCall:
    """a = activation(z), z = weights . inputs + bias. Without an activation, `a` is `z`.

    links  for each input, the node that multiplies it by its weight: `z` itself if that is a `dot`
    nodes  all that the neuron computed, in order
    """

    z: Node
    a: Node
    weights: tuple[Node, ...]
    inputs: tuple[Node, ...]
    bias: Node | None
    links: tuple[Node, ...] = field(repr=False)
    nodes: list[Node] = field(repr=False)

    @property
    def activation(self) -> str | None:
        """The operation's name; "g" if it takes several; None if there is no activation."""
        if self.a is self.z:
            return None
        return self.a.op if self.nodes[-2] is self.z else "g"

    def edge_keys(self, j: int) -> tuple[str, str]:
        """The keys of the edges from weight `j` and from input `j`; either names their line."""
        link = self.links[j]
        first, second = (j, j + len(self.inputs)) if link.op == "dot" else (0, 1)
        if link.inputs[first] is not self.weights[j]:
            first, second = second, first
        return link.edge_key(first), link.edge_key(second)


def find_neurons(snapshot: Snapshot) -> list[NeuronCall]:
    """Those of `nn`, and those written with `dot` or with plain * and +."""
    neurons: list[NeuronCall] = []
    owner: dict[Node, NeuronCall] = {}
    for node in snapshot.nodes:
        scope = node.value.scope
        if node.rule is None or (scope and scope.kind not in ("layer", "neuron", "module")):
            continue
        if neuron := _weighted_sum(node, snapshot):
            neurons.append(neuron)
        elif neuron := _activated_by(node, owner, snapshot):
            neuron.nodes.append(node)
            neuron.a = node
        else:
            continue
        owner[node] = neuron
    if any(_in_layer(neuron.z.value.scope) for neuron in neurons):
        neurons = [neuron for neuron in neurons if not _could_be_loss(neuron)]
    _share_inputs(neurons)
    return neurons


def _could_be_loss(neuron: NeuronCall) -> bool:
    """Cross-entropy's sum of target * log(p) has the form of a bare neuron."""
    is_bare = neuron.bias is None and neuron.a is neuron.z and neuron.z.value.scope is None
    return is_bare and neuron.weights[0].role != "parameter"


def _share_inputs(neurons: list[NeuronCall]) -> None:
    """A plain number becomes a new constant for each neuron that is given it.

    Neurons with equal inputs get one set of nodes in their place, which holds the summed gradient.
    """
    groups: list[dict[Node, NeuronCall]] = []
    latest: dict[tuple[Node | float, ...], dict[Node, NeuronCall]] = {}
    for neuron in neurons:
        if any(x.role == "constant" for x in neuron.inputs):
            seen = tuple(x.data if x.role == "constant" else x for x in neuron.inputs)
            if seen not in latest or neuron.weights[0] in latest[seen]:  # a sample may repeat
                latest[seen] = {}
                groups.append(latest[seen])
            latest[seen][neuron.weights[0]] = neuron
    for group in groups:
        copies = map(dict.fromkeys, zip(*(n.inputs for n in group.values()), strict=True))
        shared = tuple(
            replace(first, grad=first.grad + sum(x.grad for x in others)) if others else first
            for first, *others in copies
        )
        for neuron in group.values():
            neuron.inputs = shared


def _weighted_sum(z: Node, snapshot: Snapshot) -> NeuronCall | None:
    if z.op == "dot":
        n = len(z.inputs) // 2
        weights, inputs = z.inputs[:n], z.inputs[n : 2 * n]
        if n and _weight_likeness(inputs[0]) > _weight_likeness(weights[0]):
            weights, inputs = inputs, weights
        bias = z.inputs[-1] if len(z.inputs) % 2 else None
        neuron = NeuronCall(z, z, weights, inputs, bias, (z,) * n, [z])
    elif z.op in _SUMS and not _is_partial_sum(z, snapshot):
        neuron = _spelled_out(z, snapshot)
    else:
        return None
    if not neuron.weights or (neuron.bias and neuron.bias.rule):
        return None
    declared = z.op == "dot" and _in_layer(z.value.scope)
    if any(w.rule or (w.role == "constant" and not declared) for w in neuron.weights):
        return None
    # A sum of squared weights is a penalty, not a neuron.
    return neuron if declared or set(neuron.weights).isdisjoint(neuron.inputs) else None


def _spelled_out(z: Node, snapshot: Snapshot) -> NeuronCall:
    """Read w1*x1 + w2*x2 + b. Any other sum gives a neuron without weights."""
    products, others, sums, stack = [], [], [], [z]
    while stack:
        node = stack.pop()
        if node is z or _is_partial_sum(node, snapshot):
            sums.append(node)
            stack += reversed(node.inputs)
        elif node.op == "mul" and len(snapshot.users[node]) == 1:
            products.append(node)
        elif node.role != "constant" or node.data:  # Python's sum() starts from a constant 0
            others.append(node)
    if len(others) > 1:
        products = []
    pairs = [sorted(product.inputs, key=_weight_likeness, reverse=True) for product in products]
    weights, inputs = tuple(w for w, _ in pairs), tuple(x for _, x in pairs)
    nodes = sorted(products + sums, key=lambda node: node.index)
    return NeuronCall(z, z, weights, inputs, next(iter(others), None), tuple(products), nodes)


def _is_partial_sum(node: Node, snapshot: Snapshot) -> bool:
    users = snapshot.users[node]
    return (
        node.op in _SUMS
        and len(users) == 1
        and users[0].op in _SUMS
        and users[0].value.scope is node.value.scope
    )


def _weight_likeness(node: Node) -> int:
    if node.role == "input":
        return 2 if node.name[0] in "wW" else 1
    return 3 if node.role == "parameter" else 0


def _in_layer(scope: Scope | None) -> bool:
    return scope is not None and scope.kind in ("layer", "neuron")


def _activated_by(
    node: Node, owner: dict[Node, NeuronCall], snapshot: Snapshot
) -> NeuronCall | None:
    """The neuron whose activation `node` is a part of."""
    sources = {owner.get(source) for source in node.inputs if source.rule}
    neuron = sources.pop() if len(sources) == 1 else None
    if neuron is None:
        return None
    if _in_layer(node.value.scope):
        return neuron if node.value.scope is neuron.z.value.scope else None
    # Outside a layer only the name tells an activation from the start of the loss.
    follows_sum = neuron.a is neuron.z and len(snapshot.users[neuron.z]) == 1
    return neuron if follows_sum and node.op in _ACTIVATIONS else None
