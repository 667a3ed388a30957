"""Finding the neurons in a graph: a weighted sum, then perhaps an activation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stepgrad.autograd.graph.sharing import overlaps
from stepgrad.autograd.graph.snapshot import Node, Snapshot, slopes
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value

_SUMS = ("add", "total")
_LIKE_A_WEIGHT = {"parameter": 2, "input": 1, "constant": 0, "result": 0}
RECTIFIERS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")
ACTIVATIONS = (*RECTIFIERS, "tanh", "sigmoid", "sin")


@dataclass(eq=False)
class NeuronCall:
    """a = activation(z), z = weights . inputs + bias. Without an activation, `a` is `z`.

    nodes  all that the neuron computed, in order
    links  for each input, the * or the `dot` that multiplies it by its weight
    """

    z: Node
    a: Node
    nodes: list[Node] = field(repr=False)
    weights: Sequence[Node] = ()
    inputs: tuple[Node, ...] = ()
    bias: Node | None = None
    links: Sequence[Node] = field(default=(), repr=False)

    @property
    def layer_scope(self) -> Scope | None:
        scope = self.z.value.scope
        return scope.parent if scope and scope.kind == "neuron" else scope

    @property
    def slope(self) -> float:
        """da/dz, through all the activation's nodes."""
        if self.a is self.z:
            return 1.0
        return slopes(self.a, self.nodes[self.nodes.index(self.z) + 1 :])[self.z]

    @property
    def activation(self) -> str | None:
        """The operation's name; "g" if it takes several; None if there is no activation."""
        if self.a is self.z:
            return None
        return self.a.op if self.nodes[-2] is self.z else "g"

    def edge_keys(self, j: int) -> tuple[str, str]:
        """The keys of the edges from weight `j` and from input `j`; either names their line."""
        link = self.links[j]
        first = j - self.links.index(link)
        second = first + len(link.inputs) // 2
        if link.inputs[first] is not self.weights[j]:
            first, second = second, first
        return link.edge_key(first), link.edge_key(second)


def find_neurons(snapshot: Snapshot) -> list[NeuronCall]:
    """Those of `nn`, and those written with `dot` or with plain * and +."""
    owner: dict[Node, NeuronCall] = {}
    for node in snapshot.nodes:
        scope = node.value.scope
        if node.rule is None or (scope and scope.kind not in ("layer", "neuron", "module")):
            continue
        if neuron := _weighted_sum(node, snapshot):
            owner |= dict.fromkeys(neuron.nodes, neuron)
        elif neuron := _activated_by(node, owner, snapshot):
            neuron.nodes.append(node)
            neuron.a, owner[node] = node, neuron
    neurons = sorted(set(owner.values()), key=lambda neuron: neuron.z.index)
    if any(_in_layer(neuron.z.value.scope) for neuron in neurons):
        neurons = [neuron for neuron in neurons if not _could_be_loss(neuron)]
    _tell_weights_from_inputs(neurons)
    _share_inputs(neurons)
    return neurons


def is_weighted_sum(value: Value) -> bool:
    """Whether it is the z of a neuron with a learned bias, which nothing bounds."""
    if value.op not in ("dot", *_SUMS):
        return False
    snapshot = Snapshot(value, fold=False, named=False)
    neuron = _weighted_sum(snapshot.output, snapshot)
    return bool(neuron and neuron.bias and neuron.bias.role == "parameter")


def _could_be_loss(neuron: NeuronCall) -> bool:
    """Cross-entropy's sum of target * log(p) has the form of a bare neuron."""
    is_bare = neuron.bias is None and neuron.a is neuron.z and neuron.z.value.scope is None
    return is_bare and neuron.weights[0].role != "parameter"


def _tell_weights_from_inputs(neurons: list[NeuronCall]) -> None:
    """Of two plain Values, the weight is used once for each sample, always with the same bias.

    Where that fits both or neither, it stays the first. The samples are counted on the weights that
    their role gives away, or else on the bias.
    """
    plain = [n for n in neurons if n.weights[0].role == "input"]
    kernels: set[NeuronCall] = set()  # of a window and a kernel, the window is what moves
    for is_swapped in (False, True):
        sides = [(n.inputs, n.weights) if is_swapped else (n.weights, n.inputs) for n in plain]
        moved = overlaps((tuple(kernel), window) for kernel, window in sides)
        for n in {plain[at] for pair in moved for at in pair} - kernels:
            if is_swapped and all(x.role == "input" for x in n.inputs):
                n.weights, n.inputs = n.inputs, tuple(n.weights)
            kernels.add(n)
    plain = [n for n in plain if n not in kernels]
    uses = Counter(x for n in plain for x in (*n.weights, *n.inputs, n.bias))
    sure = [n for n in plain if n.inputs[-1].role != "input" and not _could_be_loss(n)]
    samples = max((uses[n.weights[-1]] for n in sure), default=0)
    with_bias = Counter((x, n.bias) for n in plain for x in (*n.weights, *n.inputs))

    def fits(w: Node, bias: Node | None) -> bool:
        return uses[w] == with_bias[w, bias] == (samples or (bias and uses[bias]))

    for n in plain:
        pairs = [
            (x, w) if w.role == x.role and not fits(w, n.bias) else (w, x)
            for w, x in zip(n.weights, n.inputs, strict=True)
        ]
        if all(fits(w, n.bias) for w, _ in pairs):
            n.weights, n.inputs = zip(*pairs, strict=True)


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
    sums: list[Node]
    if z.op == "dot":
        products, others, sums = [z], list(z.inputs[len(z.inputs) // 2 * 2 :]), []
    elif z.op in _SUMS and not _is_partial_sum(z, snapshot):
        products, others, sums = _terms(z, snapshot)
    else:
        return None
    weights: list[Node] = []
    inputs: list[Node] = []
    links: list[Node] = []
    for product in products:
        n = len(product.inputs) // 2
        left, right = product.inputs[:n], product.inputs[n : 2 * n]
        if n and _LIKE_A_WEIGHT[right[0].role] > _LIKE_A_WEIGHT[left[0].role]:
            left, right = right, left
        weights += left
        inputs += right
        links += [product] * n
    roles = {w.role for w in weights}
    if not weights or "result" in roles or len(others) > 1 or (others and others[0].rule):
        return None
    declared = z.op == "dot" and _in_layer(z.value.scope)
    if not declared and ("constant" in roles or not set(weights).isdisjoint(inputs)):
        return None  # a sum of squared weights is a penalty, not a neuron
    nodes = sorted(products + sums, key=lambda node: node.index)
    return NeuronCall(z, z, nodes, weights, tuple(inputs), others[0] if others else None, links)


def _terms(z: Node, snapshot: Snapshot) -> tuple[list[Node], list[Node], list[Node]]:
    """Sort the nodes of w1*x1 + w2*x2 + b, or of dot(w, x) + b, into products, others and sums."""
    products, others, sums, stack = [], [], [], [z]
    while stack:
        node = stack.pop()
        is_dot = node.op == "dot" and len(node.inputs) % 2 == 0
        is_product = node.op == "mul" or (is_dot and node.value.scope is z.value.scope)
        if node is z or _is_partial_sum(node, snapshot):
            sums.append(node)
            stack += reversed(node.inputs)
        elif is_product and len(snapshot.users[node]) == 1:
            products.append(node)
        elif node.role != "constant" or node.data:  # Python's sum() starts from a constant 0
            others.append(node)
    # Dots that share weights or inputs are neurons of their own: samples, or a layer, added up.
    factors = [x for node in products if node.op == "dot" for x in set(node.inputs)]
    return products * (len(set(factors)) == len(factors)), others, sums


def _is_partial_sum(node: Node, snapshot: Snapshot) -> bool:
    users = snapshot.users[node]
    return (
        node.op in _SUMS
        and len(users) == 1
        and users[0].op in _SUMS
        and users[0].value.scope is node.value.scope
    )


def _in_layer(scope: Scope | None) -> bool:
    return scope is not None and scope.kind in ("layer", "neuron")


def _activated_by(
    node: Node, owner: dict[Node, NeuronCall], snapshot: Snapshot
) -> NeuronCall | None:
    """The neuron whose activation `node` is a part of."""
    sources = {owner.get(source) for source in node.inputs if source.rule}
    neuron = sources.pop() if len(sources) == 1 else None
    if neuron is None or node.value in snapshot.textbook.made:  # a loss's own sigmoid
        return None
    if _in_layer(node.value.scope):
        return neuron if node.value.scope is neuron.z.value.scope else None
    # Outside a layer only the name tells an activation from the start of the loss.
    follows_sum = neuron.a is neuron.z and len(snapshot.users[neuron.z]) == 1
    return neuron if follows_sum and node.op in ACTIVATIONS else None
