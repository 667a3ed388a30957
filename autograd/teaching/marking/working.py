"""The cells of a walkthrough's passes: values, derivatives in either mode, and the update."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.graph.costs import Loss, find_losses, squared_errors
from stepgrad.autograd.graph.named import Gate
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.notation.formulas import Operation
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.teaching.marking.cells import (
    Cell,
    added,
    attempted,
    either,
    function_of,
    given,
    spelled_out,
    step,
    times,
)
from stepgrad.autograd.teaching.steps.tangent_steps import Tangents
from stepgrad.autograd.teaching.steps.update import Update
from stepgrad.autograd.value import Value

_SUMS = (table.add, table.total)


class Link(NamedTuple):
    """One use of the chain rule: `product` = `known` × `local`, which is d target / d source.

    `known` is the target's gradient, or in forward mode the source's tangent.
    """

    target: Node
    source: Node
    known: Cell
    local: Cell
    product: Cell


class Total(NamedTuple):
    """A derivative that adds up the products of `links`."""

    cell: Cell
    links: Sequence[Link]


class Change(NamedTuple):
    """What an update makes of one parameter: (its number, *its state), before and after."""

    grad: Cell
    before: Sequence[Cell]
    after: Sequence[Cell]


class Pass:
    """One forward pass, and what follows it. A node and its twin by name share their Value.

    values       Value -> its cell
    derivatives  Value -> its gradient, or in forward mode its tangent
    sums         Value -> the running sums of that gradient, the last of them whole
    links        all uses of the chain rule, also those inside a gate
    totals       all sums of them
    """

    def __init__(
        self, snapshot: Snapshot, network: Network | None, trained: Mapping[Value, Change]
    ) -> None:
        self.snapshot, self.network, self.trained = snapshot, network, trained
        self.values: dict[Value, Cell] = {}
        self.derivatives: dict[Value, Cell] = {}
        self.sums: dict[Value, list[Total]] = {}
        self.changes: dict[Value, Change] = {}
        self.links: list[Link] = []
        self.totals: list[Total] = []
        self.one = given(1.0)
        layers = [x for sample in network.samples for x in sample.layers] if network else []
        self.neurons = [neuron for layer in layers for neuron in layer.neurons]
        self._activations = {n.a: n for n in self.neurons if n.activation == "g"}
        self._shared = {x.value: y.value for n in self.neurons for x, y in _copies(n)}
        self._locals: dict[Node, dict[Node, Cell]] = {}
        self._inner: dict[Node, dict[Node, Cell]] = {}
        for node in snapshot.by_operation.nodes:
            self.values[node.value] = self._value(node)
        self.probabilities: dict[Node, Cell] = {}  # by logit
        self._shortcuts: dict[Value, Cell] = {}
        if network or snapshot.textbook.results:
            for loss in self._losses():
                self._add_shortcuts(loss)

    def _value(self, node: Node) -> Cell:
        if change := self.trained.get(node.value):
            return change.after[0]
        if not node.rule:
            return given(node.data, varies=node.labelled or node.role != "constant")
        inputs = [self.values[x.value] for x in node.inputs]
        if node.rule is table.dot:
            n = len(inputs) // 2
            products = [Cell(times, pair) for pair in zip(inputs[:n], inputs[n:], strict=False)]
            return step(added, products + inputs[2 * n :], node.data)
        return step(function_of(node.rule), inputs, node.data)

    # Losses have a short way back, such as p − y.

    def _losses(self) -> list[Loss]:
        found = [x.before_sigmoid or x for x in find_losses(self.snapshot)]
        samples = self.network.samples if self.network and not found else []
        squares = (squared_errors(x.outputs, len(samples), self.snapshot) for x in samples)
        return found + [loss for loss in squares if loss]

    def _add_shortcuts(self, loss: Loss) -> None:
        if loss.kind not in ("squares", "logits", "classes"):
            return
        compared = [self.values[x.value] for x in loss.predictions]
        if loss.kind != "squares":
            compared = self._probabilities(loss, compared)
            self.probabilities.update(zip(loss.predictions, compared, strict=True))
        if loss.is_only_use:
            scale = given(loss.weight * loss.factor * (2 if loss.kind == "squares" else 1))
            for node, a, y in zip(loss.predictions, compared, loss.targets, strict=True):
                self._shortcuts[node.value] = Cell(times, [scale, Cell(added, [a, given(-y)])])

    def _probabilities(self, loss: Loss, logits: Sequence[Cell]) -> list[Cell]:
        """The graph's own cells, where it has them."""
        numbers = loss.probabilities
        if loss.kind == "logits":
            tops = logits
            made = [partial(step, table.sigmoid.forward, [z]) for z in logits]
        else:
            tops = [_user(z, table.exp) or Cell(table.exp.forward, [z]) for z in logits]
            whole = Cell(added, tops)
            made = [partial(step, table.truediv.forward, [x, whole]) for x in tops]
        rule = table.sigmoid if loss.kind == "logits" else table.truediv
        return [_user(x, rule) or make(p) for x, make, p in zip(tops, made, numbers, strict=True)]

    # Local derivatives

    def locals_of(self, node: Node) -> dict[Node, Cell]:
        """d node / d each of its inputs."""
        if node not in self._locals:
            if neuron := self._activations.get(node):
                inside = neuron.nodes[neuron.nodes.index(neuron.z) + 1 :]
                found = self._through(node, inside, [x for y in inside for x in y.inputs])
            elif isinstance(node.rule, Gate) and len(node.rule.inside) > 1:
                found = self._through(node, node.rule.inside, node.inputs)
            else:
                found = self._of_operation(node)
            self._locals[node] = found
        return self._locals[node]

    def operation(self, node: Node) -> Node:
        """A gate of one operation is that operation."""
        is_plain = isinstance(node.rule, Gate) and len(node.rule.inside) == 1
        return self.snapshot.by_operation.node_of[node.value] if is_plain else node

    def _of_operation(self, node: Node) -> dict[Node, Cell]:
        plain = self.operation(node)
        assert plain.rule
        wanted = {x.value: x for x in node.inputs if self._takes_derivative(x)}
        is_linear = plain.rule in (*_SUMS, table.sub, table.neg, table.mul, table.dot)
        shown = {} if is_linear or plain.rule.kinks else self._formulas(node, wanted.values())
        if shown and plain is not node:  # a gate shows only its shortest formula
            longer = self._formulas(plain, (x for x in plain.edges_from if x.value in wanted))
            for source, ways in longer.items():
                shown[wanted[source.value]] += ways
        found = {}
        for source, edges in plain.edges_from.items():
            if twin := wanted.get(source.value):
                places = [self._partial(edge) for edge in edges]
                whole = places[0] if len(places) == 1 else Cell(added, places)
                number = added(*(edge.local for edge in edges))
                ways = shown.get(twin, [])
                if plain.rule is table.truediv and [edge.position for edge in edges] == [1]:
                    cells = [self.values[x.value] for x in (plain, source)]
                    ways.append(Cell(lambda out, b: -out / b, cells))  # for −a/b²
                found[twin] = _any_of([*ways, whole], number)
        return found

    def _inner_locals(self, node: Node) -> dict[Node, Cell]:
        """Of an operation inside a gate or an activation. Several gates may share it."""
        if node not in self._inner:
            self._inner[node] = self._of_operation(node)
        return self._inner[node]

    def _takes_derivative(self, node: Node) -> bool:
        return node.role != "constant" or node.value in self._shared

    def _partial(self, edge: Edge) -> Cell:
        node, rule = edge.target, edge.target.rule
        assert rule
        if rule in (table.mul, table.dot) and edge.position < len(node.inputs) // 2 * 2:
            n = len(node.inputs) // 2
            return self.values[node.inputs[(edge.position + n) % (2 * n)].value]
        if rule in (*_SUMS, table.sub, table.neg, table.dot):
            return given(edge.local)
        cells = [self.values[x.value] for x in node.inputs]
        return Cell(partial(slope, rule, edge.position), cells, edge.local)

    def _formulas(self, node: Node, sources: Iterable[Node]) -> dict[Node, list[Cell]]:
        """The formulas that its steps show, the last on show first."""
        peers = node.rule.peers if isinstance(node.rule, Gate) else []
        named = [x for x in (node, *node.inputs, *peers) if x.labelled or x.role != "constant"]
        names = {x: Name(f"n{x.index}") for x in named}
        symbols: dict[object, Cell] = {name: self.values[x.value] for x, name in names.items()}
        operation = Operation(node, names)
        forms = {x: operation.slopes(x, operation.local(x))[::-1] for x in sources}
        return {x: [spelled_out(form, symbols) for form in forms[x]] for x in forms}

    def _through(
        self, node: Node, inside: Sequence[Node], sources: Sequence[Node]
    ) -> dict[Node, Cell]:
        """A backward pass over the operations that `node` stands for."""
        own = {x.value for x in inside}
        arrivals: dict[Value, list[Link]] = {}
        for x in reversed(inside):
            known = self._total(arrivals.get(x.value, [])) if x is not inside[-1] else self.one
            self._send(x, known, self._inner_locals(x), arrivals)
        outside = [x for x in dict.fromkeys(sources) if x.value not in own]
        outside = [x for x in outside if self._takes_derivative(x)]
        shown = self._formulas(node, outside) if isinstance(node.rule, Gate) else {}
        found = {}
        for x in outside:
            whole = self._total(arrivals.get(x.value, []))
            found[x] = _any_of([*shown.get(x, ()), whole], whole.number)
        return found

    # The chain rule

    def _link(self, target: Node, source: Node, known: Cell, local: Cell) -> Link:
        self.links.append(Link(target, source, known, local, step(times, [known, local])))
        return self.links[-1]

    def _send(
        self, node: Node, grad: Cell, locals_: Mapping[Node, Cell], *to: dict[Value, list[Link]]
    ) -> None:
        for source, local in locals_.items():
            link = self._link(node, source, grad, local)
            for arrivals in to:
                arrivals.setdefault(self._shared.get(source.value, source.value), []).append(link)

    def _total(self, links: Sequence[Link], *other_ways: Cell) -> Cell:
        if len(links) == 1 and not other_ways:
            return links[0].product
        cell = step(added, [link.product for link in links])
        if other_ways:
            cell = step(either, [cell, *other_ways])
        self.totals.append(Total(cell, links))
        return cell

    def _is_gate(self, node: Node | None) -> bool:
        """Whether it is a gate of several operations, or hidden in one."""
        return node is None or (isinstance(node.rule, Gate) and len(node.rule.inside) > 1)

    def backward(self) -> None:
        """By name, a learner may still go through a gate an operation at a time."""
        snapshot, neurons = self.snapshot, self._activations.values()
        inner = {x for n in neurons for x in n.nodes[n.nodes.index(n.z) + 1 : -1]}
        arrivals: dict[Value, list[Link]] = {}
        by_operation: dict[Value, list[Link]] = {}
        nodes = snapshot.by_operation.nodes
        results = [x for x in reversed(nodes) if x.rule and x not in inner]
        for plain in results + [x for x in nodes if not x.rule and self._takes_derivative(x)]:
            node, value = snapshot.node_of.get(plain.value), plain.value
            if node is snapshot.output:
                grad = self.derivatives[value] = self.one
            elif node:
                grad = self._gradient(value, arrivals.get(value, []), by_operation.get(value, []))
            else:
                grad = self._total(by_operation.get(value, []))
            if node and node.rule:
                also = [] if self._is_gate(node) else [by_operation]
                self._send(node, grad, self.locals_of(node), arrivals, *also)
            if self._is_gate(node):
                self._send(plain, grad, self._inner_locals(plain), by_operation)

    def _gradient(self, value: Value, links: Sequence[Link], by_operation: Sequence[Link]) -> Cell:
        sums = self.sums[value] = [Total(x.product, [x]) for x in links[:1]]
        other_ways = []
        if self.network is None and len(links) > 2:  # its steps show each running sum
            for count, link in enumerate(links[1:-1], 2):
                sums.append(Total(step(added, [sums[-1].cell, link.product]), links[:count]))
            self.totals += sums[1:]
            other_ways.append(Cell(added, [sums[-1].cell, links[-1].product]))
        if by_operation != links:
            other_ways.append(self._total(by_operation))
        if shortcut := self._shortcuts.get(value):
            other_ways.append(shortcut)
        cell = self.derivatives[value] = self._total(links, *other_ways)
        sums.append(Total(cell, links))
        return cell

    def carry(self, tangents: Tangents) -> None:
        """Forward mode."""
        found: dict[Value, Cell] = {}

        def links(node: Node, locals_: Mapping[Node, Cell]) -> list[Link]:
            return [self._link(node, x, found[x.value], local) for x, local in locals_.items()]

        for plain in self.snapshot.by_operation.nodes:
            node = self.snapshot.node_of.get(plain.value)
            if plain.role == "constant":
                continue
            if node and (not node.rule or node is tangents.seed):
                cell = given(tangents.numbers[node])
            else:
                is_gate = self._is_gate(node)
                ways = [self._total(links(plain, self._inner_locals(plain)))] if is_gate else []
                cell = self._total(links(node, self.locals_of(node)), *ways) if node else ways[0]
            found[plain.value] = cell
            if node:
                self.derivatives[node.value], cell.number = cell, tangents.numbers[node]

    def update(self, update: Update) -> None:
        for value, move in update.moves.items():
            if change := self.trained.get(value):
                before = list(change.after)
            else:
                before = [given(x, varies=True) for x in move.before]
                before[0] = self.values.get(value, before[0])
            grad = self.derivatives.get(value) or given(move.grad)
            self.changes[value] = Change(grad, before, _updated(update, move.after, grad, before))


def slope(rule: Rule, position: int, *inputs: float) -> float:
    out = attempted(rule.forward, inputs)  # 1/x needs no ln x, so a learner gets it for x < 0 too
    return float(rule.partials(out, *inputs)[position])


def _any_of(ways: Sequence[Cell], number: float) -> Cell:
    cell = step(either, ways, number)
    cell.is_fixed = any(x.is_fixed for x in ways)  # the formula shows it: 1/3, for x/3
    return cell


def _user(cell: Cell, rule: Rule) -> Cell | None:
    found = (x for x in cell.users if x.function is rule.forward and x.inputs[0] is cell)
    return next(found, None)


def _copies(neuron: NeuronCall) -> Iterable[tuple[Node, Node]]:
    """Each constant that it multiplies by a weight, with the node that stands for its copies."""
    starts: dict[Node, int] = {}
    for j, (link, x) in enumerate(zip(neuron.links, neuron.inputs, strict=True)):
        at = j - starts.setdefault(link, j)
        if x.role == "constant":
            a, b = link.inputs[at], link.inputs[at + len(link.inputs) // 2]
            yield b if a is neuron.weights[j] else a, x


def _updated(
    update: Update, after: Sequence[float], grad: Cell, before: Sequence[Cell]
) -> list[Cell]:
    """The optimiser's own formula, an operation at a time if it runs on Values."""

    def run(grad: object, data: object, *state: object) -> list[Any]:
        data, state = update.formula({}, data, grad, state, update.count)
        return [data, *state]

    def at_once(place: int, *numbers: float) -> float:
        return float(run(*numbers)[place])

    cells = {Value(x.number): x for x in (grad, *before)}
    try:
        with using(RECORD):
            results = run(*cells)
        # The state first, as the parameter's own formula uses it.
        for place in (*range(1, len(results)), 0):
            if not isinstance(results[place], Value):
                results[place] = Value(results[place])
            for x in topological_order(results[place]):
                if x not in cells:
                    inputs = [cells[y] for y in x.inputs]
                    cells[x] = Cell(function_of(x.rule), inputs) if x.rule else given(x.data)
            cells[results[place]] = step(added, [cells[results[place]]], after[place])
        return [cells[x] for x in results]
    except Exception:  # written for floats alone, it can fail in any way on Values
        return [step(partial(at_once, at), [grad, *before], x) for at, x in enumerate(after)]
