"""The chain rule for one weight, written out under the picture by neuron.

Each path is a product of one factor per hop: loss <- a <- z <- a <- z <- weight.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from math import prod

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, flush, label, row, stack
from stepgrad.autograd.drawing.canvas.shapes import line
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.network import Sample
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.numbers import format_number, shorten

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

    def fraction(above: Node, below: Node) -> Group:
        top, bottom = (label("∂" + shorten(sample.name(x), 14), SIZE) for x in (above, below))
        half = max(top.width, bottom.width) / 2
        return stack([top, Group(0, 3, [line([(-half, 0), (half, 0)], stroke=style.INK)]), bottom])

    def number(value: float, bold: bool = False) -> list[Group]:
        text = format_number(value)
        return [label("=", SIZE), label(text, SIZE, style.BACKWARD, bold)] * options.numbers

    rows: list[Group] = []
    rest = wrt.grad
    for path in paths:
        factors = [hops[below][above] for above, below in pairwise(path)]
        rest -= prod(factors)
        parts = [label("+" if rows else "=", SIZE)]
        for at, (above, below) in enumerate(pairwise(path)):
            parts += [label("·", SIZE, bold=True)] * bool(at) + [fraction(above, below)]
        if options.numbers:
            first, *others = map(format_number, factors)
            shown = " × ".join([first, *(f"({x})" if x.startswith("-") else x for x in others)])
            product = f"{shown} = {format_number(prod(factors))}"
            parts += [Group(24, 0), flush(product, SIZE, style.BACKWARD)]
        rows.append(row(parts, 8))
    if more := counts[wrt] - len(paths):
        words = label(options.say("more_paths", count=more), SIZE, style.MUTED)
        rows.append(row([label("+", SIZE), words, *number(rest)], 8))
    rows.append(row(number(wrt.grad, bold=True), 8))
    return row([fraction(snapshot.output, wrt), stack(rows, 10, left=True)], 8, top=True)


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
