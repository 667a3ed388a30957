"""What goes in each column of the picture by neuron."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stepgrad.autograd.drawing.canvas.groups import Group
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.placement import TooLarge
from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Node

MAX_COLUMNS, MAX_NEURONS = 40, 16  # a layer with more neurons shows its first ones and its last


class Link(NamedTuple):
    source: Node | None  # None for a bias
    weight: Node | None
    keys: tuple[str, ...]


@dataclass(eq=False)
class Unit:
    """One circle."""

    node: Node
    name: str
    keys: tuple[str, ...]
    links: list[Link] = field(default_factory=list)
    neuron: NeuronCall | None = None
    place: int = 0  # in its layer, from 1
    after_gap: bool = False  # whether the neurons just above it are left out
    gap_keys: tuple[str, ...] = ()  # theirs, which the dots in their place answer to
    y: float = 0


@dataclass(eq=False)
class Column:
    units: list[Unit] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    activations: list[str] = field(default_factory=list)
    names: dict[Node, str] = field(default_factory=dict)  # of unlabelled weights
    # The view fills in the rest.
    left: float = 0  # where lines arrive: at the listed weights, or else at the circles
    right: float = 0
    x: float = 0  # the circles' centre
    radius: float = 0
    height: float = 0
    tags: dict[Node, Group] = field(default_factory=dict)
    faces: dict[Unit, Group] = field(default_factory=dict)
    beside: dict[Unit, Group] = field(default_factory=dict)


def columns_of(
    network: Network, sample: Sample, layers: Sequence[LayerCall], options: Options
) -> list[Column]:
    """`layers` are all of the sample's, or the one that is opened."""
    depth: dict[Node, int] = {}
    columns = [Column(titles=[options.say("inputs")])]
    in_sample = {node for layer in sample.layers for node in layer.nodes}
    for layer in layers:
        inputs = [x for x in layer.inputs if layer.neurons or x.rule is None or x in in_sample]
        at = 1 + max((depth.get(x, 0) for x in inputs), default=0)
        if at > MAX_COLUMNS:
            raise TooLarge(f"it is more than {MAX_COLUMNS} layers deep")
        if at == len(columns):
            columns.append(Column())
        new = [x for x in inputs if x not in depth]
        fed = [Unit(x, sample.name(x), (x.key,)) for x in new]
        columns[at - 1].units += _abridged(fed, options)
        columns[at].units += _abridged(_units(layer, sample), options)
        columns[at].names = sample.names
        columns[at].titles.append(options.title(layer))
        if layer.neurons:
            columns[at].activations.append(layer.activation or options.say("linear"))
        depth |= dict.fromkeys(new, at - 1) | dict.fromkeys(layer.outputs, at)
    for column in columns * any(layer.position for layer in layers):
        for place, unit in enumerate(column.units, 1):  # the windows' inputs are one image
            unit.place = place
    if len(layers) == len(sample.layers) and network.loss:
        columns.append(Column([_loss(network, sample)], [options.say("loss")]))
    return [column for column in columns if column.units]


def _abridged(units: list[Unit], options: Options) -> list[Unit]:
    for place, unit in enumerate(units, 1):
        unit.place = place
    if len(units) <= MAX_NEURONS:
        return units
    options.note("abridged", shown=MAX_NEURONS - 2, most=MAX_NEURONS)
    units[-1].after_gap = True
    units[-1].gap_keys = tuple(
        key
        for unit in units[MAX_NEURONS - 2 : -1]
        for key in (*unit.keys, *(x.weight.key for x in unit.links if x.weight))
    )
    return [*units[: MAX_NEURONS - 2], units[-1]]


def _units(layer: LayerCall, sample: Sample) -> list[Unit]:
    if layer.neurons:
        return [_neuron_unit(neuron, sample) for neuron in layer.neurons]
    # Another kind of layer: each output is joined to the inputs that it depends on.
    entries: dict[Node, dict[Node, str]] = {}
    inputs = set(layer.inputs)
    for node in layer.nodes:
        entries[node] = {x: node.edge_key(at) for at, x in enumerate(node.inputs) if x in inputs}
        for source in node.inputs:
            entries[node] |= entries.get(source, {})
    return [
        Unit(x, x.name, (x.key,), [Link(source, None, (k,)) for source, k in entries[x].items()])
        for x in layer.outputs
    ]


def _neuron_unit(neuron: NeuronCall, sample: Sample) -> Unit:
    pairs = enumerate(zip(neuron.inputs, neuron.weights, strict=True))
    links = [Link(x, weight, neuron.edge_keys(j)) for j, (x, weight) in pairs]
    if neuron.bias:
        edges = (edge for x in neuron.nodes for edge in x.edges_from.get(neuron.bias, ()))
        links.append(Link(None, neuron.bias, tuple(edge.key for edge in edges)))
    keys = tuple(node.key for node in neuron.nodes)
    return Unit(neuron.a, sample.name(neuron.a), keys, links, neuron)


def _loss(network: Network, sample: Sample) -> Unit:
    output, leaving = network.snapshot.output, network.snapshot.leaving
    used = {x for layer in sample.layers for x in layer.inputs}
    ends = [x for layer in sample.layers for x in layer.outputs if x not in used]
    links = [Link(x, None, tuple(edge.key for edge in leaving(x))) for x in ends]
    keys = [node.key for node in network.rest[-200:]]
    return Unit(output, output.name, tuple(keys or [output.key]), links)
