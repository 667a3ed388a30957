"""Plans the backward pass: the forward pass's notes, last to first, through the chain rule."""

from itertools import pairwise

from stepgrad.autograd.compiler.codegen import dense, kernels
from stepgrad.autograd.compiler.codegen.machine import Tape
from stepgrad.autograd.compiler.planning.forward_plan import Edges, Forward, LayerCall, PickCall
from stepgrad.autograd.compiler.tracing.program import Lookup


class Backward:
    """Adds weight x d output / d leaf to the gradient of every varying leaf.

    If `accumulate`, captured leaves go on adding up from one run of the tape to the next.
    """

    def __init__(self, forward: Forward, accumulate: bool = False) -> None:
        layout = forward.layout
        self.lanes, self.width = forward.lanes, forward.width
        self._calls = Tape()
        self._waiting = Edges([])
        self._memory, self._tables = layout.memory, set[Lookup]()
        # Places whose gradient holds something, and those that must be cleared first.
        captured = [layout.scalar[at] for at in forward.varying if at in layout.scalar]
        self._reached = set(layout.scalar.values() if accumulate else ())
        self._cleared: list[int] = []
        output = forward.outputs[0]
        first = self._first_to_reach([output])
        self._calls.add(kernels.seed(self.lanes, first), output, layout.weight)
        self._taken_on: object = None  # the note whose activation a layer has been through already
        for earlier, note in reversed([*pairwise([None, *forward.notes])]):
            if isinstance(note, Edges):
                if note is not self._taken_on:
                    self._edges(note)
            elif isinstance(note, LayerCall):
                self._layer(note, earlier)
            elif note is not None:
                self._pick(note)
        self._flush()
        spreads = [at for at in layout.spreads if at in forward.varying]
        arguments = forward.varying.intersection(forward.program.arguments)
        self._need([*captured, *map(layout.of, (*spreads, *arguments))])
        forward.spread(self._calls, spreads, backward=True)
        self.tape = self._clearing()
        self.tape.extend(self._calls)

    def _need(self, places: list[int]) -> None:
        """These gradients are about to be read or added to."""
        self._cleared += [place for place in places if place not in self._reached]
        self._reached.update(places)

    def _first_to_reach(self, places: list[int]) -> bool:
        """Whether these can be written without a look at what they hold, which saves clearing."""
        if self._reached.isdisjoint(places) and len(set(places)) == len(places):
            self._reached.update(places)
            return True
        self._need(places)
        return False

    def _edges(self, note: Edges) -> None:
        reached, run = self._reached, range(note.run)
        if self.lanes * note.run == 1:  # single edges of all groups join one long list
            edges = [edge for edge in note.places if edge[1] in reached]
            self._need([edge[0] for edge in edges])
            if edges and note.switches != self._waiting.switches:
                self._flush(note.switches)
            self._waiting.places.extend(edges)
        elif edges := [edge for edge in note.places if any(edge[1] + k in reached for k in run)]:
            self._flush()
            self._need([edge[1] + k for edge in edges for k in run])
            overwrite = self._first_to_reach([edge[0] + k for edge in edges for k in run])
            self._chain_rule(note._replace(places=edges), overwrite)

    def _flush(self, switches: bool = False) -> None:
        if self._waiting.places:
            self._chain_rule(self._waiting, False)
        self._waiting = Edges([], switches)

    def _chain_rule(self, note: Edges, overwrite: bool) -> None:
        kernel = kernels.chain_rule(self.lanes * note.run, self.width, overwrite, note.switches)
        self._calls.add(kernel, len(note.places), *[x for edge in note.places for x in edge])

    def _layer(self, call: LayerCall, earlier: object) -> None:
        shape, lanes = call.shape, self.lanes
        sums = self._nodes(call.z, shape.nout)
        if self._reached.isdisjoint(sums):
            return
        self._flush()
        self._need(sums)
        if call.activation and call is not self._taken_on:
            kernel = dense.through_activation(call.activation, shape.nout * lanes, self.width)
            self._calls.add(kernel, call.z)
        if call.to_weights:
            count = (shape.nin + shape.bias) * shape.nout
            overwrite = self._first_to_reach([*range(call.weights, call.weights + count)])
            self._calls.add(dense.to_weights(shape, overwrite), call.weights, call.x, call.z)
        if call.to_inputs:  # last, so that its results are still in the cache for the layer before
            self._to_inputs(call, earlier)

    def _to_inputs(self, call: LayerCall, earlier: object) -> None:
        """Where it can, the same kernel goes on through the step that made the layer's inputs."""
        targets = inputs = self._nodes(call.x, call.shape.nin)
        activation, chain = None, list[int]()
        if isinstance(earlier, LayerCall):
            if self._nodes(earlier.z, earlier.shape.nout) == inputs:
                activation, self._taken_on = earlier.activation, earlier
        elif isinstance(earlier, Edges) and self._side_by_side(earlier, inputs):
            source, _, local = earlier.places[0]
            targets, chain = self._nodes(source, len(inputs)), [source, local]
            self._taken_on = earlier
        kernel = dense.to_inputs(call.shape, self._first_to_reach(targets), activation, bool(chain))
        self._calls.add(kernel, call.weights, call.x, call.z, *chain)

    def _side_by_side(self, note: Edges, nodes: list[int]) -> bool:
        """Whether the edges are one for each of `nodes`, which nothing else has given a gradient,
        with their inputs and their local derivatives in a row as well."""
        plain = note.complete and note.places and note.run == 1 and not note.switches
        if not plain or not self._reached.isdisjoint(nodes):
            return False
        source, _, local = note.places[0]
        rows = self._nodes(source, len(nodes)), nodes, self._nodes(local, len(nodes))
        return note.places == list(zip(*rows, strict=True))

    def _nodes(self, first: int, count: int) -> list[int]:
        return list(range(first, first + count * self.lanes, self.lanes))

    def _pick(self, call: PickCall) -> None:
        result, _, _, *options = call.operands
        if result in self._reached:
            self._flush()
            if call.lookup is None:
                self._need(options)
            elif call.lookup not in self._tables:
                self._tables.add(call.lookup)
                self._need([self._memory.place[option] for option in call.lookup.captured])
            self._calls.add(kernels.pick(self.lanes, True, bool(call.lookup)), *call.operands)

    def _clearing(self) -> Tape:
        # Clearing a little too much is harmless: nothing has been written yet.
        tape, unit = Tape(), 4 * self.width
        spans: list[list[int]] = []
        for place in sorted(self._cleared):
            if not spans or place > spans[-1][1] + 4 * unit:
                spans.append([place, place])
            spans[-1][1] = place + self.lanes
        for start, end in spans:
            tape.add(kernels.clear_grads(self.width), start, -((start - end) // unit))
        return tape
