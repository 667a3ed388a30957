"""Plans the forward pass: a kernel call for each group, and a note of what backward will need."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.compiler.codegen import dense, kernels, loops
from stepgrad.autograd.compiler.codegen.lowering import Formula, rule_formula
from stepgrad.autograd.compiler.codegen.machine import Tape
from stepgrad.autograd.compiler.planning.fold import fold_sums
from stepgrad.autograd.compiler.planning.memory import Layout, Memory
from stepgrad.autograd.compiler.planning.schedule import Layer, Operation, find_layers, groups
from stepgrad.autograd.compiler.tracing.program import PICK, Lookup, Program
from stepgrad.autograd.compiler.tracing.trace import DETACH
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value


class Edges(NamedTuple):
    """The places of (input, node, local derivative) for edges of one kind."""

    places: list[tuple[int, int, int]]
    switches: bool = False
    run: int = 1  # each entry stands for this many edges between neighbouring nodes
    complete: bool = False  # these nodes have no other edges


class LayerCall(NamedTuple):
    shape: dense.Shape
    activation: Formula | None
    weights: int
    x: int
    z: int
    to_inputs: bool
    to_weights: bool


class PickCall(NamedTuple):
    operands: tuple[int, ...]
    lookup: Lookup | None


def plan(
    parts: Sequence[tuple[Program, Iterable[int], int]], width: int, laid_out: bool = False
) -> list["Forward"]:
    """Plan each (program, varying leaves, lanes). They share a memory, and its captured numbers.

    If the rows are `laid_out` ahead, a first layer may read them where they lie.
    """
    matrices: dict[tuple[Value, ...], None] = {}
    folded = [(fold_sums(program), set(varying), lanes) for program, varying, lanes in parts]
    layers = [find_layers(program, matrices) for program, _, _ in folded]
    order = [weight for matrix in matrices for weight in matrix]
    for program, varying, _ in folded:
        order += [value for at, value in program.captured.items() if at in varying]
    memory = Memory(chain(order, *[program.captured.values() for program, _, _ in folded]))
    return [
        Forward(Layout(program, lanes, memory), varying, own, width, laid_out)
        for (program, varying, lanes), own in zip(folded, layers, strict=True)
    ]


def _only_for_a_layer(program: Program, layers: list[Layer]) -> tuple[int, ...]:
    """The first arguments, if a layer reads them in order and nothing else reads them."""
    for layer in layers:
        if layer.inputs == tuple(program.arguments[: len(layer.inputs)]):
            uses = program.uses()
            return (
                layer.inputs if all(uses[at] == len(layer.members) for at in layer.inputs) else ()
            )
    return ()


class Forward:
    """`varying` are the leaves that want a gradient; local derivatives are kept on their paths."""

    def __init__(
        self, layout: Layout, varying: set[int], layers: list[Layer], width: int, laid_out: bool
    ) -> None:
        program = self.program = layout.program
        self.layout, self.lanes, self.width, self.varying = layout, layout.lanes, width, varying
        self.notes: list[Edges | LayerCall | PickCall] = []
        self._formulas: dict[tuple[Operation, bool], Formula] = {}
        self._learning = {value for at, value in program.captured.items() if at in varying}
        self._calls = Tape()
        self.in_place = _only_for_a_layer(program, layers) if laid_out else ()
        for kind, members in groups(program, layers):
            if isinstance(kind, Layer):
                self._layer(kind)
            elif kind.rule is PICK:
                self._picks(members)
            elif kind.rule in (table.dot, table.total):
                self._sums(members)
            else:
                self._operation(kind, members)
        self.outputs = [self.layout.of(at) for at in program.outputs]
        self.writes = [self.layout.of(at) for at in program.writes.values()]
        self.tape = Tape()
        self.spread(self.tape, self.layout.spreads, backward=False)
        self.tape.extend(self._calls)

    def spread(self, tape: Tape, nodes: list[int], backward: bool) -> None:
        pairs = [place for at in nodes for place in (self.layout.scalar[at], self.layout.of(at))]
        if pairs:
            tape.add(kernels.spread(self.lanes, self.width, backward), len(nodes), *pairs)

    def _layer(self, layer: Layer) -> None:
        layout, lanes = self.layout, self.lanes
        places = [layout.of(at) for at in layer.inputs]
        x, to_inputs = places[0], not self.varying.isdisjoint(layer.inputs)
        if layer.inputs == self.in_place:
            x = loops.IN_PLACE
        elif places != list(range(x, x + lanes * len(places), lanes)):
            one, x = layout.constant(1.0), layout.memory.reserve(lanes * len(places))
            copy = rule_formula(DETACH, 1, partials=False, guarded=False, exponent=None)
            kernel = kernels.apply_rule(copy, (0,), False, lanes, self.width, 1)
            self._calls.add(kernel, len(places), x, *places)
            copies = zip(layer.inputs, places, range(x, layout.memory.size, lanes), strict=False)
            edges = [(place, to, one) for at, place, to in copies if at in self.varying]
            self.notes.append(Edges(edges))
        shape = dense.Shape(len(places), len(layer.members), layer.bias, lanes, self.width)
        weights, z = layout.scalar[layer.weights[0]], layout.allocate(list(layer.members))
        relu = rule_formula(table.relu, 1, partials=True, guarded=False, exponent=None)
        activation = relu if layer.rectified else None
        self._calls.add(dense.forward(shape, activation), weights, x, z)
        to_weights = not self.varying.isdisjoint(layer.weights)
        if to_inputs or to_weights:
            self.varying.update(layer.members)
            self.notes.append(LayerCall(shape, activation, weights, x, z, to_inputs, to_weights))

    def _picks(self, members: list[int]) -> None:
        layout = self.layout
        for at in members:
            rule, (index, *options), _ = self.program.instructions[at]
            lookup = rule if isinstance(rule, Lookup) else None
            if lookup:
                listed = [len(lookup.options), layout.memory.table(lookup)]
                varies = bool(self._learning) and not self._learning.isdisjoint(lookup.captured)
            else:
                listed = [len(options), *map(layout.of, options)]
                varies = not self.varying.isdisjoint(options)
            operands = (layout.allocate([at]), layout.of(index), *listed)
            self._calls.add(kernels.pick(self.lanes, False, bool(lookup)), *operands)
            if varies:
                self.varying.add(at)
                self.notes.append(PickCall(operands, lookup))

    def _sums(self, members: list[int]) -> None:
        layout, one, edges = self.layout, self.layout.constant(1.0), []
        sources = [[*map(layout.of, self.program.instructions[at].inputs)] for at in members]
        layout.allocate(members)
        for at, places in zip(members, sources, strict=True):
            rule, inputs, _ = self.program.instructions[at]
            assert rule is not None
            # These rules' partials are their inputs or 1.0, so places can stand in for numbers.
            local = [one if type(x) is float else x for x in rule.partials(None, *places)]
            repeated = len(places) // 2 if rule is table.dot else 0
            factors = [x for pair in [*zip(places, local, strict=True)][repeated:] for x in pair]
            kernel = kernels.sum_of_products(self.lanes, self.width)
            self._calls.add(kernel, layout.of(at), len(factors) // 2, *factors)
            for source, place, derivative in zip(inputs, places, local, strict=True):
                if source in self.varying:
                    self.varying.add(at)
                    edges.append((place, layout.of(at), derivative))
        self.notes.append(Edges(edges))

    def _operation(self, kind: Operation, members: list[int]) -> None:
        instructions, varying = self.program.instructions, self.varying
        columns = list(zip(*[instructions[at].inputs for at in members], strict=True))
        wanted = [k for k, column in enumerate(columns) if not varying.isdisjoint(column)]
        if (kind, bool(wanted)) not in self._formulas:
            self._formulas[kind, bool(wanted)] = rule_formula(
                kind.rule,
                len(columns),
                partials=bool(wanted),
                guarded=kind.guarded,
                exponent=kind.exponent,
            )
        formula = self._formulas[kind, bool(wanted)]
        if kind.guarded:
            columns.append(tuple([instructions[at].guard for at in members]))
        padding = -len(members) % self.width if self.lanes == 1 and formula.uses_series else 0
        self.layout.allocate(members, padding)
        whole = len(members) - len(members) % self.width
        if self.lanes == 1 and whole and all(self._runs(column[:whole]) for column in columns):
            runs = [column[:whole] for column in columns]
            self._apply(kind.rule, formula, wanted, members[:whole], runs, self.width)
            members, columns = members[whole:], [column[whole:] for column in columns]
        if members:
            self._apply(kind.rule, formula, wanted, members, columns, 1)

    def _runs(self, column: Sequence[int]) -> bool:
        """Whether these single-lane nodes are all one constant, or neighbours of one kind."""
        if not self.program.constants.keys().isdisjoint(column):
            return len(set(column)) == 1
        first, varies = self.layout.of(column[0]), column[0] in self.varying
        return all(
            self.layout.of(at) == first + k and (at in self.varying) == varies
            for k, at in enumerate(column)
        )

    def _apply(
        self,
        rule: Rule,
        formula: Formula,
        wanted: list[int],
        members: list[int],
        columns: Sequence[Sequence[int]],
        run: int,
    ) -> None:
        """`columns[k]` holds each member's input k. Each `run` members pass for one wider node."""
        layout, entry, varying = self.layout, formula.program, self.varying
        lanes, count = self.lanes * run, len(members) // run
        together = self.width if lanes == 1 and formula.uses_series else 1
        places = [[layout.of(at, lanes) for at in column[::run]] for column in columns]
        operands = [place for inputs in zip(*places, strict=True) for place in inputs]
        operands += operands[-len(places) :] * (-count % together)
        turns = -(-count // together)
        span = turns * together * lanes

        # A local derivative needs no room of its own if it is a constant, an input or the result.
        partials = {k: entry.outputs[k + 1] for k in wanted}
        starts = {entry.outputs[0]: layout.of(members[0])}
        for at in partials.values():
            if at not in starts and at not in entry.constants and at not in entry.arguments:
                starts[at] = layout.memory.reserve(span)
        known: dict[int, Sequence[int]] = {
            at: range(start, start + span, lanes) for at, start in starts.items()
        }
        results = known[entry.outputs[0]]
        known |= dict(zip(entry.arguments, places, strict=True))
        outputs = tuple(map(entry.outputs.index, starts))
        kernel = kernels.apply_rule(
            formula, outputs, not rule.switches, lanes, self.width, together
        )
        self._calls.add(kernel, turns, *starts.values(), *operands)

        for k, at in partials.items():
            if at in entry.constants:
                if entry.constants[at] == 0 and rule.switches:
                    continue
                known[at] = [layout.constant(entry.constants[at], lanes)] * count
            edges = zip(columns[k][::run], places[k], results, known[at], strict=False)
            kept = [edge[1:] for edge in edges if edge[0] in varying]
            self.notes.append(Edges(kept, rule.switches, run, len(partials) == 1))
            varying.update([m for m, x in zip(members, columns[k], strict=True) if x in varying])
