"""A network from its inputs to its outputs: each layer once, with every sample that it saw."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

from stepgrad.autograd.graph.neurons import ACTIVATIONS, NeuronCall, find_neurons
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.value import Value


class Stage(NamedTuple):
    """A layer at one depth: a recurrent layer is a stage for each time step.

    depth    1 for a layer that sees only the inputs
    follows  whether it is only an activation, which stands apart from the layer before it
    units    each unit's calls, under the weight by which it is known from sample to sample
    """

    name: str
    depth: int
    follows: bool
    units: dict[Node, list[NeuronCall]]


class _Trail(NamedTuple):
    """The last weight and layer on the way to a node. `loose` if that weight is in no neuron."""

    weight: Node
    name: str
    depth: int
    loose: bool = False


def find_stages(snapshot: Snapshot, outputs: Collection[Value]) -> list[Stage]:
    """Weights that form no neuron, as in tanh(w*h), count at the next activation or output."""
    neuron_of = {node: neuron for neuron in find_neurons(snapshot) for node in neuron.nodes}
    stages: dict[Hashable, Stage] = {}
    trails: dict[Node, _Trail] = {}
    first_weights: dict[Hashable, Node] = {}  # they tell apart two layers of one name

    def add(unit: NeuronCall, trail: _Trail, owner: Node | None, follows: bool = False) -> None:
        name = f"{unit.activation} after {trail.name}" if follows else trail.name
        key = name, trail.depth, unit.activation, owner
        if key not in stages:
            stages[key] = Stage(name, trail.depth, follows, {})
        stages[key].units.setdefault(trail.weight, []).append(unit)

    def begin(unit: NeuronCall, weight: Node, depth: int) -> _Trail:
        scope = unit.layer_scope
        named = scope if scope and scope.kind == "layer" else None
        trail = _Trail(weight, named.name if named else f"layer {depth}", depth)
        add(unit, trail, first_weights.setdefault(named, weight) if named else None)
        return trail

    for node in snapshot.nodes:
        neuron, kind = neuron_of.get(node), node.value.scope and node.value.scope.kind
        if not node.rule or kind == "loss" or (neuron and node is not neuron.z):
            continue
        earlier = [x for x in (neuron.inputs if neuron else node.inputs) if x in trails]
        depth = max([trails[x].depth for x in earlier], default=0)
        if neuron:
            trails |= dict.fromkeys(neuron.nodes, begin(neuron, neuron.weights[0], depth + 1))
            continue
        trail = trails[max(earlier, key=lambda x: x.index)] if earlier else None
        weight = next((x for x in node.inputs if x.role == "parameter"), None)
        if weight and (node.op in ("mul", "dot") or not trail):
            rescales = trail and kind in ("batchnorm", "layernorm")
            trail = _Trail(weight, trail.name if trail else "", depth, loose=not rescales)
        if not trail:
            continue
        trail = trail._replace(depth=depth)
        if node.op in ACTIVATIONS and (unit := _lone_activation(node, snapshot)):
            if trail.loose:
                trail = begin(unit, trail.weight, depth + 1)
            else:
                add(unit, trail, None, follows=True)
        elif trail.loose and node.value in outputs:
            trail = begin(NeuronCall(node, node, [node]), trail.weight, depth + 1)
        trails[node] = trail
    return sorted(stages.values(), key=lambda stage: stage.depth)


def _lone_activation(a: Node, snapshot: Snapshot) -> NeuronCall | None:
    """None if it is only a part of one, like the sigmoid in z * sigmoid(z)."""
    z = a.inputs[0]
    is_part = any(user.op == "mul" and z in user.inputs for user in snapshot.users[a])
    return None if is_part else NeuronCall(z, a, [z, a])
