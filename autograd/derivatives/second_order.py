"""A Hessian with no graph of the gradient: forward mode, applied to the backward pass.

The backward pass adds `upstream * local` to an input's gradient. By the product rule, that moves
by `local * d upstream + upstream * d local`. Each d here is a vector with an entry for each of the
function's inputs, so at those inputs the d of the gradient is a row of the Hessian.
"""

from collections.abc import Iterator
from math import isfinite
from operator import attrgetter
from typing import Any

import numpy as np

from stepgrad.autograd import table
from stepgrad.autograd.backward import chain_rule, topological_order
from stepgrad.autograd.derivatives.as_graphs import Tidy, edges_to, partials_as_values
from stepgrad.autograd.derivatives.pull_back import Terms, pull_back
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.machinery.modes import using
from stepgrad.autograd.value import Value

NUMBERS_AT_ONCE = 1 << 23  # a large graph takes its columns in several turns, to bound the memory
_LINEAR = {table.add, table.sub, table.neg, table.total}

Weighted = list[tuple[Value, float]]
Scaled = tuple[Any, float]  # a vector and a factor, so that a chain of one-input steps copies none


def second_derivatives(output: Value, inputs: list[Value]) -> list[list[float]] | None:
    """None if some number is not finite."""
    positions = edges_to(inputs, topological_order(output))
    try:
        edges, curvature, grads = _backward_pass(output, positions, {*inputs, *positions})
    except MATH_ERRORS:
        return None
    count, at_once = len(inputs), max(64, NUMBERS_AT_ONCE // (len(edges) + len(inputs) + 1))
    rows = np.zeros((count, count))
    with np.errstate(all="ignore"):
        for start in range(0, count, at_once):
            directions = np.eye(count, min(at_once, count - start), -start)
            moves = _gradients_moved(edges, curvature, dict(zip(inputs, directions, strict=True)))
            row_of = dict(zip(inputs, rows[:, start : start + at_once], strict=True))
            for node, (vector, factor) in moves:
                if node in row_of:
                    row_of[node] += vector * (factor / 2)  # added to 0.0, so never -0.0
        if not isfinite(rows.sum() + sum(grads.values())):
            return None
    found: list[list[float]] = (rows + rows.T).tolist()  # symmetric, whatever rounding did
    return found


@using(Tidy())
def _backward_pass(
    output: Value, positions: dict[Value, list[int]], varying: set[Value]
) -> tuple[dict[Value, Weighted], dict[Value, Weighted], dict[Value, float]]:
    """Each node's edges, how `upstream * local` moves with other nodes at each, and gradients."""
    edges, curvature, grads = {}, dict[Value, Weighted](), {output: 1.0}
    for node, wanted in reversed(positions.items()):
        sources, local_grads = node.inputs, node.local_grads
        edges[node] = [(sources[i], local_grads[i]) for i in wanted]
        if (upstream := grads.get(node)) is None:
            continue
        for source, local in edges[node]:
            grads[source] = grads.get(source, 0.0) + upstream * local
        if node.rule not in _LINEAR:
            partials = partials_as_values(node, wanted)
            for i in wanted:
                if isinstance(partials[i], Value):
                    slopes = _slopes(partials[i], varying, output.created)
                    terms = [(other, upstream * slope) for other, slope in slopes]
                    curvature.setdefault(sources[i], []).extend(terms)
    return edges, curvature, grads


def _slopes(partial: Value, varying: set[Value], newest: int) -> Weighted:
    """How a local derivative moves with the nodes that its short formula is made of."""
    if partial in varying:
        return [(partial, 1.0)]
    if partial.created <= newest:
        return []
    formula = [partial]
    for node in formula:
        for x in node.inputs:
            if x.rule and x.created > newest and x not in formula:
                formula.append(x)
    if len(formula) == 1:  # as most are: cos(x), 1 / b
        return [edge for edge in partial.edges() if edge[0] in varying]
    grads = chain_rule(sorted(formula, key=attrgetter("created")))
    return [edge for edge in grads.items() if edge[0] in varying]


def _gradients_moved(
    edges: dict[Value, Weighted], curvature: dict[Value, Weighted], directions: dict[Value, Any]
) -> Iterator[tuple[Value, Scaled]]:
    """Each node with the d of its gradient. `edges` run from the output backwards."""
    tangents = {x: (direction, 1.0) for x, direction in directions.items()}
    for node in reversed(edges):
        tangents[node] = _add_products([(tangents[x], local) for x, local in edges[node]])
    seeds = {
        node: [(tangents[x], slope) for x, slope in terms]
        for node, terms in curvature.items()
        if terms
    }
    return pull_back(list(tangents), seeds, lambda node: edges.get(node, ()), _add_products)


def _add_products(terms: Terms[Scaled]) -> Scaled:
    if len(terms) == 1:
        ((vector, factor), local) = terms[0]
        return vector, factor * local
    parts = [v if (scale := factor * local) == 1 else v * scale for (v, factor), local in terms]
    total = parts[0] + parts[1]
    for part in parts[2:]:
        total += part
    return total, 1.0
