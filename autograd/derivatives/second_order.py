"""A Hessian in one backward pass, with no graph of the gradient (known as edge pushing).

To second order, nudges du and dv of the nodes change the output by a sum of terms c·du·dv. Going
backwards, each node adds the terms of its own curvature, and then its dv is replaced by the sum of
local derivative × d input. At the end only the inputs are left, and the c's are the Hessian.
"""

from collections import defaultdict
from math import isfinite
from operator import attrgetter

from stepgrad.autograd.backward import chain_rule, topological_order
from stepgrad.autograd.derivatives.as_graphs import Tidy, edges_to, partials_as_values
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.machinery.modes import using
from stepgrad.autograd.value import Value


@using(Tidy())
def second_derivatives(output: Value, inputs: list[Value]) -> list[list[float]] | None:
    """None if some number is not finite, or a backward pass for each input would be less work."""
    edges = edges_to(inputs, topological_order(output))
    place = {node: k for k, node in enumerate([*inputs, *edges])}
    # terms[v][u] is the c of du·dv, kept under the later of the two.
    terms: list[dict[int, float]] = [defaultdict(float) for _ in place]
    grads = {place[output]: 1.0} if output in place else {}
    allowance = 2 * (len(inputs) + 4) * sum(map(len, edges.values()))

    def add(u: int, v: int, c: float) -> None:
        if u < v:
            terms[v][u] += c
        else:
            terms[u][v] += c

    for node, positions in reversed(edges.items()):
        if (v := place[node]) not in grads:
            continue
        upstream, local_grads = grads[v], node.local_grads
        sources = [(place[node.inputs[i]], local_grads[i]) for i in positions]
        try:
            partials = partials_as_values(node, positions)
        except MATH_ERRORS:
            return None
        for i, (source, local) in zip(positions, sources, strict=True):
            grads[source] = grads.get(source, 0.0) + upstream * local
            if isinstance(partials[i], Value):
                for u, slope in _slopes(partials[i], place, output.created):
                    add(u, source, upstream * slope / 2)
        own, terms[v] = terms[v], {}
        square = own.pop(v, None)
        allowance -= len(sources) * (len(own) + len(sources) * (square is not None))
        if allowance < 0:
            return None
        for source, local in sources:
            theirs = terms[source]
            for u, c in own.items():
                if u <= source:
                    theirs[u] += c * local
                else:
                    terms[u][source] += c * local
            for other, other_local in sources if square is not None else ():
                add(source, other, (square or 0.0) * local * other_local)

    rows = [[0.0] * len(inputs) for _ in inputs]
    for v, row in enumerate(rows):
        for u, c in terms[v].items():
            row[u] = rows[u][v] = (2 * c if u == v else c) or 0.0  # never -0.0
    return rows if isfinite(sum(map(sum, rows)) + sum(grads.values())) else None


def _slopes(partial: Value, place: dict[Value, int], newest: int) -> list[tuple[int, float]]:
    """How a local derivative moves with the nodes that its short formula is made of."""
    if partial in place:
        return [(place[partial], 1.0)]
    formula = [partial] if partial.created > newest else []
    for node in formula:
        new = [x for x in node.inputs if x.created > newest and x not in formula]
        formula += dict.fromkeys(new)
    grads = chain_rule(sorted(formula, key=attrgetter("created"))) if formula else {}
    return [(place[node], slope) for node, slope in grads.items() if node in place]
