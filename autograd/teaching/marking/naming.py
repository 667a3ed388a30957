"""What each cell of a pass is called, at every detail."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stepgrad.autograd import table
from stepgrad.autograd.graph.blocks import Block, find_blocks
from stepgrad.autograd.graph.costs import Loss, find_losses
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import at_step
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    NEXT,
    Math,
    Name,
    derivative,
    operand,
    row,
    share,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.marking.cells import Cell, added, given, step, times
from stepgrad.autograd.teaching.marking.questions import Index, Question, entry_text, keyed
from stepgrad.autograd.teaching.marking.working import Pass
from stepgrad.autograd.teaching.steps.by_op import node_names
from stepgrad.autograd.teaching.steps.cost import find_costs
from stepgrad.autograd.teaching.steps.loss_steps import LossSteps
from stepgrad.autograd.teaching.steps.networks import sample_names
from stepgrad.autograd.teaching.steps.tangent_steps import Tangents
from stepgrad.autograd.value import Value

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.walkthrough import Walkthrough


class Naming:
    """Enters the cells of one pass in the index. After n updates, a key ends in n plus signs."""

    def __init__(
        self, index: Index, walk: Walkthrough, work: Pass, lap: int, tangents: Tangents | None
    ) -> None:
        self.index, self.work, self.lap, self.tangents = index, work, lap, tangents
        self.snapshot, self.marks = work.snapshot, "+" * lap
        self.names = node_names(self.snapshot)
        self.shown = dict(self.names)
        self.blocks: list[Block] = []
        self.stands_in: dict[Node, Node] = {}  # by neuron, the picture has no node for z
        if network := work.network:
            sample = network.sample(walk.sample)
            self.shown = sample_names(self.snapshot, sample)
            self.stands_in = {x: n.a for n in work.neurons for x in n.nodes}
            if walk.detail == "layer":
                self.blocks = find_blocks(network.batch(walk.sample), self.snapshot.users)
            is_batch = bool(self.blocks) and len(network.batch(walk.sample)) > 1
            self.names = (
                self.names | self.shown
                if is_batch
                else self.shown | {x: name for x, name in self.names.items() if x not in self.shown}
            )
        self.output = self.names[self.snapshot.output]
        if self.blocks:
            self.output = Name(self.snapshot.output.name)
        self._block_of = {x: block for block in self.blocks for x in block.nodes}

    def enter(self, say: Words) -> None:
        self._matrices(say)
        for node, name in self.names.items():
            self._value(node, name)
        for node, name in self.names.items():
            self._derivative(node, name)
        if not self.blocks and self.work.probabilities:
            self._probabilities(say)
        self._parts()
        self._short_spellings()

    def _ask(
        self, symbol: Math, kind: str, cell: Cell, picture: Sequence[str], *also: str, at: str = ""
    ) -> Question:
        text = math_text(symbol)
        kind = kind if cell.function else "given"
        question = Question(keyed(text) + self.marks, kind, symbol, cell, tuple(picture), self.lap)
        if self.index.get(question.key):  # x₁ beside x1
            question.key = text + self.marks
        return self.index.ask(question, *(x + self.marks for x in (text, *also)), settles=at)

    def picture(self, node: Node, key: str, panel: str) -> list[str]:
        block = self._block_of.get(node)
        return [key, self.stands_in.get(node, node).key, *([block.key(panel)] if block else [])]

    def _spellings(self, node: Node, name: Name) -> list[str]:
        return [str(name), *[printable(node.value.label)] * bool(node.labelled), node.name]

    def _value(self, node: Node, name: Name) -> None:
        cell, picture = self.work.values[node.value], self.picture(node, node.value_key, "value")
        if node.value not in self.work.trained:  # else its key is the update's
            also = self._spellings(node, name)[: 3 if node.rule else 2]
            self._ask(name, "value", cell, picture, *also, at=node.value_key)

    def _derivative(self, node: Node, name: Name) -> None:
        if not (cell := self.work.derivatives.get(node.value)):
            return
        picture, spellings = self.picture(node, node.grad_key, "grad"), self._spellings(node, name)
        if self.tangents:
            symbol, kind = self.tangents.fraction(node), "tangent"
            also = [f"d{x}/d{self.tangents.wrt}" for x in spellings]
            also.append(math_text(self.tangents.symbol(node)))
        else:
            symbol, kind = derivative(self.output, name), "gradient"
            also = [f"d{self.output}/d{x}" for x in spellings]
        self._ask(symbol, kind, cell, picture, *also, at=node.grad_key)

    def _parts(self) -> None:
        """Local derivatives, contributions and running sums."""
        names, work = self.names, self.work
        for link in work.links:
            if (target := link.target) in names and (source := link.source) in names:
                edges = target.edges_from.get(source, [])
                keys = [key for edge in edges for key in (edge.local_key, edge.key)]
                symbol = derivative(names[target], names[source])
                is_own = link.local is work.locals_of(target).get(source)
                if is_own and not self.index.get(math_text(symbol) + self.marks):
                    keys = keys if not work.network else self.picture(target, target.key, "grad")
                    self._ask(symbol, "local", link.local, keys)
        for node, name in names.items() if not work.network else ():
            sums = work.sums.get(node.value, [])
            whole = derivative(self.output, name)
            for count, link in enumerate(sums[-1].links if sums and sums[-1].links[1:] else (), 1):
                keys = [edge.key for edge in link.target.edges_from[node]]
                self._ask(share(whole, count), "contribution", link.product, keys)
            for cell, links in sums[1:-1]:
                self._ask(share(whole, 1, len(links)), "sum", cell, [node.grad_key, node.key])

    def _short_spellings(self) -> None:
        """Ng's dz, and dL/dz whatever the output is called, where they mean nothing else."""
        for node, name in self.names.items() if not self.tangents else ():
            if found := self.index.get(f"d{self.output}/d{name}{self.marks}"):
                spellings = self._spellings(node, name)
                self.index.add(found, *(f"d{x}{self.marks}" for x in spellings))
                if not self.index.get("L") or self.blocks:
                    self.index.add(found, *(f"dL/d{x}{self.marks}" for x in spellings))

    def _probabilities(self, say: Words) -> None:
        told = LossSteps(self.snapshot, self.names, say)
        for found in find_losses(self.snapshot):
            loss = found.before_sigmoid or found
            if loss.kind in ("classes", "logits"):
                for z, p in zip(loss.predictions, told.probability_names(loss, found), strict=True):
                    if not self.index.get(f"{p}{self.marks}"):
                        self._ask(p, "value", self.work.probabilities[z], [z.key])

    # By layer

    def _matrix(
        self,
        name: Math,
        kind: str,
        cells: Sequence[Sequence[Cell]],
        keys: Sequence[Sequence[str]],
        panel: str,
        *also: str,
    ) -> None:
        text, grid = math_text(name) + self.marks, list[list[Question]]()
        if self.index.get(text):
            return
        spellings = [text, *(x + self.marks for x in also)]
        for i, each in enumerate(cells):
            grid.append([])
            for j, cell in enumerate(each):
                key = keys[i][j] if keys else ""
                picture = tuple(filter(None, [key.removeprefix("new "), panel]))
                question = Question(
                    keyed(text) + entry_text(i, j), kind, name, cell, picture, self.lap
                )
                question.kind = kind if cell.function else "given"
                question.entry, question.matrix = (i, j), keyed(text)
                entries = [x + entry_text(i, j) for x in spellings]
                grid[-1].append(self.index.ask(question, *entries, settles=key))
        self.index.add(grid, *spellings)

    def _array(self, array: Array, block: Block) -> None:
        work, grid = self.work, array.grid
        if not grid:
            return
        cells = [[work.values[x.value] for x in nodes] for nodes in grid]
        keys = [[x.value_key for x in nodes] for nodes in grid]
        if not self.lap or array not in block.parameters:
            self._matrix(array.name, "value", cells, keys, block.key("value"))
        for node, (i, j) in _places(array).items():
            self.index.titles.setdefault(node, math_text(array.name) + entry_text(i, j))
        if all(x.value in work.derivatives for x in array.nodes):
            cells = [[work.derivatives[x.value] for x in nodes] for nodes in grid]
            keys = [[x.grad_key for x in nodes] for nodes in grid]
            also = [f"d{x}/d{array.name}" for x in (self.output, "L")]
            self._matrix(array.gradient.name, "gradient", cells, keys, block.key("grad"), *also)

    def _matrices(self, say: Words) -> None:
        for block in self.blocks:
            arrays = [block.sums, *block.parameters] if block.layer.neurons else []
            for array in (block.inputs, *(x.array for x in block.parts), *arrays, block.outputs):
                self._array(array, block)
            if len(block.uses) > 1 and self.work.sums:
                self._shares(block)
        costs = find_costs(self.blocks, self.snapshot, say) if self.blocks else {}
        for block, cost in costs.items():
            if cost.compared is not cost.predictions:
                cells = [[self.work.probabilities[z] for z in zs] for zs in cost.predictions.grid]
                self._matrix(cost.compared.name, "value", cells, (), block.key("value"))
            losses = [[self._loss(loss) for loss in cost.losses]]
            self._matrix(cost.each.name, "value", losses, (), self.snapshot.output.key)

    def _shares(self, block: Block) -> None:
        """What one step in time adds to the gradients of the weights that all steps use."""

        def part(node: Node) -> Cell:
            sums = self.work.sums.get(node.value)
            links = [x for x in sums[-1].links if x.target in block.nodes] if sums else []
            return links[0].product if len(links) == 1 else step(added, [x.product for x in links])

        for array in block.parameters:
            name = array.gradient.name
            assert isinstance(name, Name)
            cells = [list(map(part, nodes)) for nodes in array.grid]
            name = replace(name, layer=name.layer + at_step(block.layer.step))
            self._matrix(name, "contribution", cells, (), block.key("grad"))

    def _loss(self, loss: Loss) -> Cell:
        """The node that holds one sample's loss; or, if none does, its formula."""
        ahead = [self.snapshot.by_operation.node_of[x.value] for x in loss.predictions[:1]]
        for node in ahead:
            is_last = all(x.data != node.data for x in self.snapshot.users[node])
            if is_last and node.data == loss.value and node not in loss.predictions:
                return self.work.values[node.value]
            ahead += [x for x in dict.fromkeys(self.snapshot.users[node]) if x not in ahead]
        if loss.kind != "squares":
            return step(added, [given(loss.value)])
        pairs = zip(loss.predictions, loss.targets, strict=True)
        gaps = [Cell(table.sub.forward, [self.work.values[x.value], given(y)]) for x, y in pairs]
        squares = Cell(added, [Cell(times, [x, x]) for x in gaps])
        return step(times, [given(loss.factor), squares], loss.value)

    def enter_update(self, names: Mapping[Value, Name], state_names: Sequence[str]) -> None:
        changes, node_of = self.work.changes, self.snapshot.node_of

        def symbols(name: Name, size: int) -> Iterator[tuple[int, Math]]:
            for place in (*range(1, size), 0):
                stem = state_names[place - 1] if 0 < place <= len(state_names) else f"s{place}"
                yield (
                    place,
                    row(operand(Name(f"{stem}_{name.text}", name.layer) if place else name), NEXT),
                )

        for block in self.blocks:
            for array in block.parameters:
                assert isinstance(array.name, Name)
                if all(x.value in changes for x in array.nodes):
                    keys = [[f"new {x.value_key}" for x in nodes] for nodes in array.grid]
                    for at, symbol in symbols(array.name, len(changes[array.nodes[0].value].after)):
                        cells = [[changes[x.value].after[at] for x in xs] for xs in array.grid]
                        self._matrix(
                            symbol, "update", cells, () if at else keys, block.key("update")
                        )
        for value, change in changes.items():
            node = node_of.get(value)
            picture = [node.value_key, node.key] if node else []
            for at, symbol in symbols(names[value], len(change.after)):
                also = [f"{printable(value.label)}+"] * (bool(value.label) and not at)
                settles = f"new {node.value_key}" if node and not at else ""
                self._ask(symbol, "update", change.after[at], picture, *also, at=settles)

    def title(self, node: Node) -> tuple[str, Node]:
        """Its name; for a node that the picture hides, that of the next one that it shows."""
        snapshot = self.snapshot
        plain = snapshot.by_operation
        at = plain.node_of.get(node.value, plain.output)
        while True:
            twin = snapshot.node_of.get(at.value, at)
            if title := self.index.titles.get(twin):
                return title, twin
            is_shown = twin in self.shown or (twin.labelled and twin in self.names)
            if is_shown or not plain.users[at]:
                return str(self.names.get(twin, self.output)), twin
            at = plain.users[at][0]


def _places(array: Array) -> dict[Node, tuple[int, int]]:
    return {x: (i, j) for i, nodes in enumerate(array.grid) for j, x in enumerate(nodes)}
