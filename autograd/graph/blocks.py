"""A network as matrices: each layer's nodes in grids, with one column for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass

from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import LayerCall, Sample
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.tree import Name


@dataclass(eq=False)
class Block:
    """One layer, for every sample shown."""

    calls: Sequence[LayerCall]
    input_name: Name
    output_name: Name
    feeders: list[int]  # the places of the blocks that feed it; -1 stands for the data
    shared: bool = False  # whether its weights are used outside it too
    branches: bool = False  # whether its inputs are

    @property
    def layer(self) -> LayerCall:
        return self.calls[0]

    @property
    def inputs(self) -> Array:
        return _by_sample(self.input_name, [call.inputs for call in self.calls])

    @property
    def outputs(self) -> Array:
        return _by_sample(self.output_name, [call.outputs for call in self.calls])

    @property
    def sums(self) -> Array:
        return _by_sample(self.name("Z"), [[n.z for n in call.neurons] for call in self.calls])

    @property
    def parameters(self) -> list[Array]:
        """W, and then B if every neuron has a bias."""
        neurons = self.layer.neurons
        weights = Array.of(self.name("W"), [n.weights for n in neurons])
        biases = Array.of(self.name("B"), [[n.bias] for n in neurons if n.bias])
        return [x for x in (weights, biases) if 0 < len(x.rows) == len(neurons)]

    def key(self, kind: str) -> str:
        """Names its "value", "grad" or "update" panel; `layer.key` names them all."""
        return f"{self.layer.key}_{kind}"

    def name(self, letter: str) -> Name:
        return _indexed(letter, self.layer.number)


def _by_sample(name: Name, columns: Sequence[Sequence[Node]]) -> Array:
    return Array.of(name, list(zip(*columns, strict=True)))


def _indexed(letter: str, number: int) -> Name:
    return Name(letter, f"[{number}]")


def find_blocks(samples: Sequence[Sample], users: dict[Node, list[Node]]) -> list[Block]:
    blocks: list[Block] = []
    maker = dict.fromkeys(samples[0].layers[0].inputs, -1)
    names = {-1: _indexed("A", 0)}
    for at, calls in enumerate(zip(*(sample.layers for sample in samples), strict=True)):
        layer = calls[0]
        feeders = sorted({maker[x] for x in layer.inputs if x in maker})
        whole = len(feeders) == 1 and all(x in maker for x in layer.inputs)
        names[at] = _indexed("A" if layer.neurons else "H", layer.number or at + 1)
        source = names[feeders[0]] if whole else _indexed("X", layer.number)
        own = {node for call in calls for node in call.nodes}
        shared = any(not own.issuperset(users[x]) for x in layer.parameters)
        branches = any(not own.issuperset(users.get(x, ())) for x in layer.inputs)
        blocks.append(Block(calls, source, names[at], feeders, shared, branches))
        maker |= dict.fromkeys(layer.outputs, at)
    return blocks
