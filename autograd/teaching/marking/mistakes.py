"""The known misconceptions. Each changes how some cells are worked out, wherever it could apply.

Nothing here lists wrong derivatives: a mistake runs the table's own rule, on the wrong numbers or
in the wrong way. Two names for what is always the same slip would make every diagnosis a draw, so
such a slip gets one: leaving out the −1 of a − b is a "sign", and not a "missing local" too.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.graph.named import Gate
from stepgrad.autograd.graph.neurons import ACTIVATIONS
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.teaching.marking.cells import Cell, Function, added, times
from stepgrad.autograd.teaching.marking.working import Link, Pass, slope
from stepgrad.autograd.value import Value

Place = tuple[Node, ...]  # a node, or the source and the target of an edge
ANGLES = (table.sin, table.cos, table.tan)
MAX_TERMS = 16  # in a longer sum, no single term is suspected


class Slip(NamedTuple):
    """`cell` is worked out as `function(*inputs)`. Slips of one `habit` are also tried together."""

    name: str
    cell: Cell
    function: Function
    inputs: Sequence[Cell]
    place: Place
    habit: Hashable = None


class Mistake:
    def __init__(self, slips: Sequence[Slip]) -> None:
        self.name, self.slips = slips[0].name, {slip.cell: slip for slip in slips}


def mistakes_in(work: Pass) -> Iterator[Mistake]:
    """Each slip alone; and each habit, in one layer and everywhere."""
    samples = work.network.samples if work.network else []
    layers = {node: x.index for sample in samples for x in sample.layers for node in x.nodes}
    habits: dict[Hashable, list[Slip]] = {}
    for slip in _Slips(work):
        yield Mistake([slip])
        if slip.habit:
            for where in ("everywhere", layers.get(slip.place[-1])):
                habits.setdefault((slip.name, slip.habit, where), []).append(slip)
    distinct = {(x[0].name, x[0].habit, x[0].cell, len(x)): x for x in habits.values()}
    yield from (Mistake(slips) for slips in distinct.values() if len(slips) > 1)


def _same(number: float) -> float:
    return number


def _negated(function: Function) -> Function:
    return lambda *numbers: -function(*numbers)


def _is_one(cell: Cell) -> bool:
    return cell.is_fixed and abs(cell.number) == 1


def _is_nothing(cell: Cell) -> bool:
    return cell.is_fixed and not cell.number


class _Slips:
    def __init__(self, work: Pass) -> None:
        self.work = work
        self.neuron_of = {node: neuron for neuron in work.neurons for node in neuron.nodes}
        self.weights = {w for neuron in work.neurons for w in neuron.weights}
        self.factors = self._factors()
        self.updated = {x.before[0]: x.after[0].number for x in work.changes.values()}

    def __iter__(self) -> Iterator[Slip]:
        for node in self.work.snapshot.by_operation.nodes:
            if node.rule:
                yield from self._in_value(node, node.rule)
        for link in self.work.links:
            yield from self._in_chain_rule(link)
            yield from self._in_local(link)
        yield from self._in_sums()
        yield from self._in_transposes()
        yield from self._in_update()

    def cell(self, node: Node) -> Cell:
        return self.work.values[node.value]

    def _factors(self) -> dict[Value, Node]:
        """The ½ or 1/M of a loss: each product by one, with the input that it scales."""
        found = {}
        tail = [self.work.snapshot.by_operation.output]
        seen = set(tail)
        for node in tail:
            onward = [x for x in node.inputs if x.rule]
            sizes = [x.data for x in node.inputs if x.role == "constant" and not x.labelled]
            if node.op in ("mul", "truediv") and len(onward) == len(sizes) == 1 and sizes[0]:
                count = abs(1 / sizes[0] if node.op == "mul" else sizes[0])
                is_scaled = node.op == "mul" or onward[0] is node.inputs[0]
                if is_scaled and 1.5 < count < 1e9 and math.isclose(count, round(count)):
                    found[node.value] = onward[0]
            elif node.op not in ("add", "total", "neg", "copy"):
                continue
            tail += [x for x in dict.fromkeys(onward) if x not in seen]
            seen.update(onward)
        return found

    def _sign(self, cell: Cell, place: Place, habit: Hashable = None) -> Iterator[Slip]:
        if cell.function and not _is_nothing(cell):
            yield Slip("sign", cell, _negated(cell.function), cell.inputs, place, habit)

    def _in_value(self, node: Node, rule: Rule) -> Iterator[Slip]:
        cell, inputs = self.cell(node), [self.cell(x) for x in node.inputs]

        def slip(name: str, function: Function, cells: Sequence[Cell] = inputs) -> Slip:
            return Slip(name, cell, function, cells, (node,), rule.name)

        if rule.name not in (*ACTIVATIONS, "exp") or rule.name in ("tanh", "sin"):
            yield from self._sign(cell, (node,))
        if rule in (table.exp, table.sigmoid):  # e^x for e^-x
            yield slip("sign", lambda x: rule.forward(-x))
        if rule in ANGLES:
            yield slip("degrees", lambda x: rule.forward(math.radians(x)))
        if rule is more_rules.atan:
            yield slip("degrees", lambda x: math.degrees(rule.forward(x)))
        if rule is table.log:
            yield slip("log base 10", math.log10)
        if rule in (table.truediv, table.power):
            yield slip("swapped operands", rule.forward, inputs[::-1])
        if rule.name in ACTIVATIONS and rule is not table.sin:
            yield slip("missing activation", _same, inputs[:1])
        if scaled := self.factors.get(node.value):
            yield slip("lost factor", self._unscaled(node, scaled), [self.cell(scaled)])
        if (neuron := self.neuron_of.get(node)) and neuron.bias in node.inputs:
            assert neuron.bias
            terms = [x for x in cell.inputs if x is not self.cell(neuron.bias)]
            if cell.function is added:
                yield slip("missing bias", added, terms)

    @staticmethod
    def _unscaled(node: Node, scaled: Node) -> Function:
        """The −1/M of a cross-entropy keeps its sign."""
        return partial(times, math.copysign(1, node.edges_from[scaled][0].local))

    def _in_chain_rule(self, link: Link) -> Iterator[Slip]:
        target, source, known, local, product = link
        node, place = self.work.operation(target), (source, target)
        if _is_nothing(known) or _is_nothing(local):
            return
        habit = node.op, self._side(link)
        yield from self._sign(product, place)
        if not _is_one(known):
            is_factor = known.is_fixed and 0 < known.number < 1 and bool(self.factors)
            name = "lost factor" if is_factor else "missing upstream"
            yield Slip(name, product, _same, [local], place, habit)
        if node.rule and node.rule.switches and not local.number:
            name = "closed relu" if node.op in ("relu", "gate") else "closed branch"
            yield Slip(name, local, lambda: 1.0, [], place, habit)
        elif scaled := self.factors.get(node.value):
            if scaled.value is source.value:
                unscaled = partial(self._unscaled(node, scaled), 1.0)
                yield Slip("lost factor", local, unscaled, [], place, node.op)
        elif not _is_one(local) and not (node.rule and node.rule.kinks and local.number == 1):
            yield Slip("missing local", product, _same, [known], place, habit)

    def _side(self, link: Link) -> Hashable:
        """A habit that spoils dW need not spoil dA."""
        return link.source.role == "result" if link.target in self.neuron_of else None

    def _in_local(self, link: Link) -> Iterator[Slip]:
        node, local, place = (
            self.work.operation(link.target),
            link.local,
            (link.source, link.target),
        )
        rule, out = node.rule, self.cell(node)
        source = self.work.snapshot.by_operation.node_of[link.source.value]
        edges = node.edges_from.get(link.source) or node.edges_from.get(source, [])
        places = [edge.position for edge in edges]
        assert rule

        def slip(name: str, function: Function, cells: Sequence[Cell], way: int = 0) -> Slip:
            return Slip(name, local, function, cells, place, (node.op, self._side(link), way))

        yield from self._sign(local, place, (node.op, *places[:1]) if node.op != "dot" else None)
        if not places or (local.is_fixed and rule not in (table.mul, table.dot, table.truediv)):
            return
        if rule in (table.mul, table.dot):
            if len(places) > 1:  # x * x
                yield slip("missing path", _same, [self.cell(source)])
            elif places[0] < len(node.inputs) // 2 * 2:
                yield slip("swapped operands", _same, [self.cell(source)])
                neuron = self.neuron_of.get(link.target)
                if source in self.weights or not (neuron or local.is_fixed):
                    yield slip("output for input", _same, [self.cell(neuron.a) if neuron else out])
                if (new := self.updated.get(local.inputs[-1])) is not None:
                    yield slip("updated too early", partial(_same, new), [])
            return
        at, inputs = places[0], [self.cell(x) for x in node.inputs]
        own = partial(slope, rule, at)
        if rule.kinks:
            return
        is_pair = len(inputs) == 2 and len(places) == 1 and not isinstance(rule, Gate)
        if is_pair and (rule is not table.power or node.inputs[1].role != "constant"):
            yield slip("swapped operands", partial(slope, rule, 1 - at), inputs)
            yield slip("swapped operands", own, inputs[::-1], way=1)
        if not local.is_fixed and (rule is not table.truediv or at):
            yield slip("output for input", own, [*inputs[:at], out, *inputs[at + 1 :]])
        if len(inputs) == 1 and _mentions(local.inputs[0], out, inputs[0]):
            formula = partial(_with_input_for_output, local.inputs[0], out, inputs[0])
            yield slip("input for output", formula, inputs)
        if rule is table.power and not at:
            yield slip("power rule", lambda x, n: math.pow(x, n - 1), inputs)
        if rule is table.power and not at and inputs[1].number != 2:  # 2x² is twice the output
            yield slip("power rule", lambda x, n: n * math.pow(x, n), inputs, way=1)
        if rule is table.sqrt:
            yield slip("power rule", lambda y: 1 / y, [out])
        if rule in ANGLES:
            yield slip("degrees", lambda x: own(math.radians(x)), inputs)._replace(habit=rule.name)
        if rule is table.log:
            yield slip("log base 10", partial(slope, more_rules.log10, 0), inputs)._replace(
                habit=rule.name
            )
        if rule is table.power and at:
            yield slip("log base 10", lambda x, n: math.pow(x, n) * math.log10(x), inputs)

    def _in_sums(self) -> Iterator[Slip]:
        for cell, all_links in self.work.totals:
            links = [x for x in all_links if not _is_nothing(x.known) and not _is_nothing(x.local)]
            terms = [link.product for link in links]
            if len(links) < 2:
                continue
            shared = links[0].source if links[0].source is links[1].source else links[0].target
            yield Slip("sign", cell, _negated(added), terms, (shared,))
            for at, link in enumerate(links[:MAX_TERMS] + links[MAX_TERMS:][-1:]):
                if len(links) <= MAX_TERMS:
                    yield Slip("missing path", cell, added, terms[:at] + terms[at + 1 :], (shared,))
                end = "first" if link is links[0] else "last" if link is links[-1] else None
                if len(links) > 2 or end:
                    yield Slip("missing path", cell, _same, [link.product], (shared,), end)

    def _in_transposes(self) -> Iterator[Slip]:
        """A matrix that is not square would not fit, so only a square one goes unnoticed."""
        work = self.work
        for sample in work.network.samples if work.network else []:
            for layer in sample.layers:
                neurons = layer.neurons
                if not neurons or len(neurons) != len(layer.inputs) or len(neurons) < 2:
                    continue
                inputs = [work.values[x.value] for x in layer.inputs]
                for i, neuron in enumerate(neurons):
                    column = [self.cell(other.weights[i]) for other in neurons]
                    bias = [self.cell(neuron.bias)] if neuron.bias else []
                    cells, place = [*column, *inputs, *bias], (neuron.z,)
                    yield Slip(
                        "missing transpose",
                        self.cell(neuron.z),
                        table.dot.forward,
                        cells,
                        place,
                        "Z",
                    )
                    for j, (x, w) in enumerate(zip(layer.inputs, neuron.weights, strict=True)):
                        if i != j and work.sums:
                            yield from self._across(neuron.links[j], x, w, neurons[j].weights[i])

    def _across(self, product: Node, x: Node, w: Node, mirrored: Node) -> Iterator[Slip]:
        work, name = self.work, "missing transpose"
        for source, local in work.locals_of(product).items():
            if source is not w and local.inputs[-1] is self.cell(w):
                yield Slip(name, local, _same, [self.cell(mirrored)], (x, product), "dA")
        if (grad := work.derivatives.get(w.value)) and mirrored.value in work.sums:
            links = work.sums[mirrored.value][-1].links
            cells = [cell for link in links for cell in (link.known, link.local)]
            if all(cell.index < grad.index for cell in cells):
                ordered = cells[::2] + cells[1::2]
                yield Slip(name, grad, table.dot.forward, ordered, (w, product), "dW")

    def _in_update(self) -> Iterator[Slip]:
        for value, (grad, before, after) in self.work.changes.items():
            if (node := self.work.snapshot.node_of.get(value)) and after[0].function:
                old, new = before[0], after[0]
                uphill = partial(_uphill, after[0].function)
                yield Slip("sign", new, uphill, [old, *new.inputs], (node,), "update")
                yield Slip("missing rate", new, table.sub.forward, [old, grad], (node,), "update")


def _uphill(update: Function, old: float, *inputs: float) -> float:
    return 2 * old - update(*inputs)


def _mentions(formula: Cell, out: Cell, source: Cell) -> bool:
    parts = () if formula is source or formula.is_step else formula.inputs
    return formula is out or any(_mentions(x, out, source) for x in parts)


def _with_input_for_output(formula: Cell, out: Cell, source: Cell, number: float) -> float:
    if formula in (out, source):
        return number
    if not formula.function:
        return formula.number
    return formula.function(
        *(_with_input_for_output(x, out, source, number) for x in formula.inputs)
    )
