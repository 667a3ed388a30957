"""The chain rule for one weight, written out under the picture by neuron.

Each path is a product of one factor per hop: loss <- a <- z <- a <- z <- weight.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from math import prod

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, label, row, stack
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.network import Sample
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.numbers import shorten

SIZE, MAX_ROWS = 18, 4

Hops = dict[Node, dict[Node, float]]  # from -> to -> d to / d from


def chain_rule(snapshot: Snapshot, sample: Sample, wrt: Node, options: Options) -> Group:
    hops = _hops(snapshot, sample, wrt)
    if options.numbers:  # only a few paths are written out, so start with those that matter
        for node, onward in hops.items():
            hops[node] = dict(sorted(onward.items(), key=lambda hop: -abs(hop[1] * hop[0].grad)))
    paths = list(islice(_paths(hops, wrt, snapshot.output), MAX_ROWS))
    counts = {snapshot.output: 1}
    for node in reversed(hops):
        counts.setdefault(node, sum(counts[to] for to in hops[node]))

    pen, inked = Pen(SIZE, anchor="middle"), Pen(SIZE, style.BACKWARD)

    def fraction(above: Node, below: Node) -> tree.Math:
        return tree.derivative(*(tree.Name(shorten(sample.name(x), 14)) for x in (above, below)))

    def equals(number: tree.Math) -> list[Group]:
        return [pen.write(" = "), typeset(number, inked)] * options.numbers

    rows: list[Group] = []
    rest = wrt.grad
    for path in paths:
        factors = [hops[below][above] for above, below in pairwise(path)]
        rest -= prod(factors)
        symbols = tree.joined(" · ", [fraction(*hop) for hop in pairwise(path)])
        first, *others = map(tree.Number, factors)
        numbers = tree.joined("×", [first, *map(tree.operand, others)])
        worked = typeset(tree.row(numbers, "=", tree.Number(prod(factors))), inked)
        term = typeset(tree.row("+" if rows else "=", symbols), pen)
        rows.append(row([term, *[worked] * options.numbers], 36))
    if more := counts[wrt] - len(paths):
        words = label(options.say("more_paths", count=more), SIZE, style.MUTED)
        rows.append(row([pen.write(" + "), words, *equals(tree.Number(rest))]))
    rows.append(row(equals(tree.Marked("result", tree.Number(wrt.grad)))))
    return row([typeset(fraction(snapshot.output, wrt), pen), stack(rows, 14, left=True)])


def _hops(snapshot: Snapshot, sample: Sample, wrt: Node) -> Hops:
    """The graph from `wrt` on, with the operations between the picture's nodes multiplied out."""
    stops = {wrt, snapshot.output}
    for layer in sample.layers:
        stops.update(layer.outputs, (neuron.z for neuron in layer.neurons))
    hops: Hops = {wrt: {}}
    slopes = {wrt: {wrt: 1.0}}  # node -> its derivative by each stop just behind it
    for node in snapshot.nodes[wrt.index + 1 :]:
        found: dict[Node, float] = {}
        for edge in node.edges:
            for stop, slope in slopes.get(edge.source, {}).items():
                found[stop] = found.get(stop, 0.0) + (slope * edge.local if edge.is_open else 0.0)
        if found and node in stops:
            for stop, slope in found.items():
                hops[stop][node] = slope
            hops[node], found = {}, {node: 1.0}
        slopes[node] = found
    return hops


def _paths(hops: Hops, start: Node, end: Node) -> Iterator[list[Node]]:
    """Each from `end` down to `start`."""
    waiting = [[start]]
    while waiting:
        path = waiting.pop()
        if path[0] is end:
            yield path
        waiting += ([to, *path] for to in reversed(hops[path[0]]))
