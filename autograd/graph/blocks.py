"""A network as matrices: each layer's nodes in grids, with a column for each sample or position."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from stepgrad.autograd.graph.matrices import Array, Grid
from stepgrad.autograd.graph.network import LayerCall, Sample, at_step
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.tree import Name

_LETTERS = {"memory": "C"}  # for the outputs of a block without neurons; else H


class Part(NamedTuple):
    """Rows of a block's inputs, from `start`, that are all of one array. Data has no `maker`."""

    array: Array
    start: int
    maker: Block | None


@dataclass(eq=False)
class Block:
    """One layer, for every sample shown. A recurrent layer is a block for each step.

    feeders  the places of the blocks that feed it; -1 stands for the data
    parts    the arrays that its inputs are stacked from, or else its inputs as one
    uses     the blocks that have its weights, itself among them
    """

    calls: Sequence[LayerCall]
    inputs: Array = field(init=False)
    outputs: Array = field(init=False)
    feeders: list[int] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list, repr=False)
    uses: list[Block] = field(default_factory=list, repr=False)
    shared: bool = False  # whether its weights are used outside it too
    branches: bool = False  # whether its inputs are

    @property
    def layer(self) -> LayerCall:
        return self.calls[0]

    @cached_property
    def nodes(self) -> set[Node]:
        return {node for call in self.calls for node in call.nodes}

    @cached_property
    def sums(self) -> Array:
        return Array.of(self.name("Z"), _grid([[n.z for n in x.neurons] for x in self.calls]))

    @cached_property
    def parameters(self) -> list[Array]:
        """W, and then B if every neuron has a bias."""
        neurons, index = self.layer.neurons, f"[{self.layer.index}]"
        weights = Array.of(Name("W", index), [n.weights for n in neurons])
        biases = Array.of(Name("B", index), [[n.bias] for n in neurons if n.bias])
        return [x for x in (weights, biases) if 0 < len(x.rows) == len(neurons)]

    def key(self, kind: str) -> str:
        """Names its "value", "grad" or "update" panel; `layer.key` names them all."""
        return f"{self.layer.key}_{kind}"

    def name(self, letter: str) -> Name:
        return Name(letter, f"[{self.layer.index}]{at_step(self.layer.step)}")


def _grid(columns: Sequence[Sequence[Node]]) -> Grid:
    return tuple(zip(*columns, strict=True))


class _Arrays:
    """Gives one grid of nodes one name, and one name to one grid."""

    def __init__(self) -> None:
        self.known: dict[Grid, Array] = {}
        self.names: set[Name] = set()

    def get(self, name: Name, grid: Grid) -> Array:
        if grid not in self.known:
            while name in self.names:
                name = Name(f"{name.text}′", name.layer)
            self.names.add(name)
            self.known[grid] = Array.of(name, grid)
        return self.known[grid]


def find_blocks(samples: Sequence[Sample], users: dict[Node, list[Node]]) -> list[Block]:
    grouped: dict[object, list[LayerCall]] = {}
    for sample in samples:
        for at, call in enumerate(sample.layers):
            grouped.setdefault(call.index if call.position else at, []).append(call)
    blocks, arrays = list(map(Block, grouped.values())), _Arrays()
    places = dict.fromkeys(blocks[0].layer.inputs, -1)
    uses: dict[object, list[Block]] = {}
    for at, block in enumerate(blocks):
        layer = block.layer
        index = at_step(layer.step) or f"[{at + 1}]"
        name = block.name("A") if layer.neurons else Name(_LETTERS.get(layer.kind, "H"), index)
        block.outputs = arrays.get(name, _grid([call.outputs for call in block.calls]))
        block.feeders = sorted({places[x] for x in layer.inputs if x in places})
        block.shared = any(not block.nodes.issuperset(users[x]) for x in layer.parameters)
        block.branches = any(not block.nodes.issuperset(users.get(x, ())) for x in layer.inputs)
        block.uses = uses.setdefault(layer.index if layer.neurons else block, [])
        block.uses.append(block)
        places |= dict.fromkeys(block.outputs.nodes, at)
    makers = {node: block for block in blocks for node in block.outputs.nodes}
    for block in blocks:
        _name_inputs(block, makers, arrays, is_first=block is blocks[0])
    return blocks


def _runs(block: Block, makers: dict[Node, Block]) -> list[tuple[int, int, Block | None]]:
    """From which row to which its inputs come from one block, or from none."""
    runs, start = [], 0
    for maker, nodes in groupby(block.layer.inputs, makers.get):
        runs.append((start, start := start + len(list(nodes)), maker))
    return runs


def _name_inputs(block: Block, makers: dict[Node, Block], arrays: _Arrays, is_first: bool) -> None:
    layer, grid = block.layer, _grid([call.inputs for call in block.calls])
    runs, step = _runs(block, makers), at_step(layer.step)
    if not layer.neurons:  # it may take its inputs in any order, as a + b does
        fed_by = dict.fromkeys(maker for *_, maker in runs if maker)
        block.parts = [Part(maker.outputs, 0, maker) for maker in fed_by]
    elif layer.step == 1 and not any(maker for *_, maker in runs):
        runs = _runs(block.uses[1], makers)  # the state before the first step is data too
    parts = []
    for start, end, maker in runs * bool(layer.neurons and len(runs) > 1):
        rows = grid[start:end]
        if maker and rows[0][0] in makers:
            parts.append(Part(maker.outputs, start, maker) if rows == maker.outputs.grid else None)
            continue
        name = Name("x", step or f"[{layer.index}]")
        if maker and isinstance(state := maker.outputs.name, Name):
            name = Name(state.text, state.layer.replace(step, "⟨0⟩"))
        parts.append(Part(arrays.get(name, rows), start, None))
    name = Name("X", step or f"[{layer.index}]" * bool(layer.neurons))
    is_data = is_first and not (step or layer.position)
    block.inputs = arrays.get(Name("A", "[0]") if is_data else name, grid)
    whole = next((x for *_, x in runs[:1] if x and x.outputs is block.inputs), None)
    if layer.neurons:
        stacked = [part for part in parts if part] * all(parts)
        block.parts = stacked or [Part(block.inputs, 0, whole)]
    elif not block.parts and grid:
        block.parts = [Part(block.inputs, 0, None)]
