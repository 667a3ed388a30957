"""Where the nodes of a graph go. We choose the columns; Graphviz untangles each column.

Graphviz sees only empty boxes, so it needs no fonts and meets no user's text.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from stepgrad.autograd.graph.snapshot import Node

MAX_LANES = 6000
LANE_HEIGHT = 4

Spot = tuple[Node, int]  # a node in its own column, or its edges on their way through a later one


class TooLarge(ValueError):
    """The graph cannot be drawn at the detail asked for."""


class Placement(NamedTuple):
    column: dict[Node, int]
    y: dict[Spot, float]


def lay_out(nodes: Sequence[Node], heights: Mapping[Node, float], gap: float) -> Placement:
    """Edges come from the inputs of `nodes` that are among `nodes`."""
    column = _columns(nodes)
    last = dict(column)  # the last column that each node's edges run through
    for node in nodes:
        for source in filter(column.__contains__, node.inputs):
            last[source] = max(last[source], column[node] - 1)
    if (lanes := sum(last[node] - column[node] for node in nodes)) > MAX_LANES:
        raise TooLarge(f"its edges pass {lanes:,} columns in all, and the limit is {MAX_LANES:,}")

    spots = [(node, at) for node in nodes for at in range(column[node], last[node] + 1)]
    names = {spot: f"s{number}" for number, spot in enumerate(spots)}
    lines, edges = [], []
    for node, at in _in_operand_order(nodes, column):
        own, name = at == column[node], names[node, at]
        lines.append(f"{name} [height={(heights[node] if own else LANE_HEIGHT) / 72:.3f}]")
        sources = [x for x in dict.fromkeys(node.inputs) if x in column] if own else [node]
        weight = 1 if own else 4  # long edges stay straight
        edges += [f"{name} -> {names[source, at - 1]} [weight={weight}]" for source in sources]
    lines += edges
    # Left to itself, Graphviz polishes a large graph for minutes.
    polish = min(1, (1500 / len(lines)) ** 2)
    effort = "" if len(lines) < 600 else f"nslimit={polish:.4f} mclimit={polish / 4:.4f}"
    heights_found = _graphviz(
        f"digraph {{ graph [rankdir=RL splines=none nodesep={gap / 72:.3f} {effort}]\n"
        'node [shape=box fixedsize=true label=""]\n' + "\n".join(lines) + "}"
    )
    y = {spot: heights_found[name] for spot, name in names.items()}
    # Which way up it comes out is arbitrary, so take the way that has more operands in order.
    upwards = sum(
        (y[a, column[node] - 1] > y[b, column[node] - 1]) - 0.5
        for node in nodes
        for a, b in pairwise(x for x in dict.fromkeys(node.inputs) if x in column)
    )
    return Placement(column, {spot: -at if upwards >= 0 else at for spot, at in y.items()})


def _in_operand_order(nodes: Sequence[Node], column: Mapping[Node, int]) -> list[Spot]:
    """Depth first from the output. Graphviz keeps this order unless another has fewer crossings."""
    found: dict[Spot, None] = {}
    waiting = [(node, column[node]) for node in nodes]
    while waiting:
        if (spot := waiting.pop()) not in found:
            found[spot] = None
            node, at = spot
            sources = [x for x in node.inputs if x in column] if at == column[node] else [node]
            waiting += [(source, at - 1) for source in reversed(sources)]
    return list(found)


def _columns(nodes: Sequence[Node]) -> dict[Node, int]:
    """Each node as late as it can be, which puts a leaf beside the first operation to use it."""
    depth = dict.fromkeys(nodes, 0)
    for node in reversed(nodes):
        for source in filter(depth.__contains__, node.inputs):
            depth[source] = max(depth[source], depth[node] + 1)
    deepest = max(depth.values())
    return {node: deepest - depth[node] for node in nodes}


def _graphviz(source: str) -> dict[str, float]:
    """The y of each node, upwards."""
    try:
        import pygraphviz
    except ImportError:  # no wheel for this platform, or one that cannot load
        return _dot_program(source)
    return _laid_out(pygraphviz.AGraph, source)


@lru_cache(maxsize=8)  # the wrapped layouts of a graph all ask the same
def _laid_out(graph_class: Any, source: str) -> dict[str, float]:
    graph = graph_class(string=source)
    graph.layout("dot")  # and no draw(), which in pygraphviz 2.0.0 moves the nodes again
    return {str(node): float(node.attr["pos"].split(",")[1]) for node in graph}


def _dot_program(source: str) -> dict[str, float]:
    import graphviz

    try:
        plain = graphviz.pipe("dot", "plain", source.encode(), quiet=True)
    except graphviz.ExecutableNotFound:
        raise OSError(
            "drawing operations needs Graphviz: install pygraphviz, or the `dot` program"
        ) from None
    rows = (line.split() for line in plain.decode().splitlines())
    return {row[1]: float(row[3]) * 72 for row in rows if row[0] == "node"}
