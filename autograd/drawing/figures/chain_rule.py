"""The chain rule for one weight, written out under the picture by neuron.

Each path is a product of one factor per hop: loss <- a <- z <- a <- z <- weight.
"""

from itertools import islice

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, label, row, stack
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.network import Sample
from stepgrad.autograd.graph.paths import Routes, product
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation import tree

SIZE, MAX_ROWS = 18, 4


def chain_rule(snapshot: Snapshot, sample: Sample, wrt: Node, options: Options) -> Group:
    routes = Routes(snapshot, wrt)
    sums = {neuron.z for layer in sample.layers for neuron in layer.neurons}
    routes.keep_only(sums.union(*(layer.outputs for layer in sample.layers)))
    # Only a few paths are written out, so start with those that matter, if there are numbers.
    found = routes.search() if options.numbers else routes.search(size=lambda edge: 0)
    paths = list(islice(found, MAX_ROWS))
    pen, inked = Pen(SIZE, anchor="middle"), Pen(SIZE, style.BACKWARD)

    def fraction(above: Node, below: Node) -> tree.Math:
        return tree.derivative(
            *(tree.Name(x.short_name(14) if x.labelled else sample.name(x)) for x in (above, below))
        )

    def equals(number: tree.Math) -> list[Group]:
        return [pen.write(" = "), typeset(number, inked)] * options.numbers

    rows: list[Group] = []
    rest = wrt.grad
    for path in paths:
        rest -= product(path)
        symbols = tree.joined(" · ", [fraction(edge.target, edge.source) for edge in path])
        first, *others = (tree.Number(edge.local) for edge in path)
        numbers = tree.joined("×", [first, *map(tree.operand, others)])
        worked = typeset(tree.row(numbers, "=", tree.Number(product(path))), inked)
        term = typeset(tree.row("+" if rows else "=", symbols), pen)
        rows.append(row([term, *[worked] * options.numbers], 36))
    if more := routes.count - len(paths):
        words = label(options.say("more_paths", count=more), SIZE, style.MUTED)
        rows.append(row([pen.write(" + "), words, *equals(tree.Number(rest))]))
    rows.append(row(equals(tree.Marked("result", tree.Number(wrt.grad)))))
    return row([typeset(fraction(snapshot.output, wrt), pen), stack(rows, 14, left=True)])
