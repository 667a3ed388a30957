"""Picking out chain-rule paths."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import Protocol

from stepgrad.autograd.graph.paths import Routes
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.value import Value

MAX_PATHS = 10_000


class Path(Protocol):
    @property
    def nodes(self) -> Sequence[Value]:
        """From the output down."""


Highlight = Value | Path | Iterable[Path]


def highlighted(snapshot: Snapshot, highlight: Highlight) -> frozenset[str]:
    """The keys of the nodes and edges on the paths, and of the gradient that they add up to."""
    if isinstance(highlight, Value):
        return _all_paths(snapshot, _node(snapshot, highlight))
    keys: set[str] = set()
    paths = list(
        islice(highlight if isinstance(highlight, Iterable) else [highlight], MAX_PATHS + 1)
    )
    if len(paths) > MAX_PATHS:
        raise ValueError(
            f"cannot pick out more than {MAX_PATHS:,} paths one by one; "
            "pass the Value that they lead to as highlight="
        )
    for path in paths:
        if not hasattr(path, "nodes"):
            raise TypeError("highlight takes one Value, or paths from stepgrad.paths()")
        values = [x for x in path.nodes if x in snapshot.node_of or not snapshot.is_by_name]
        nodes = [_node(snapshot, value) for value in values]
        keys.update(node.key for node in nodes)
        for target, source in pairwise(nodes):
            keys.update(edge.key for edge in target.edges_from.get(source, ()))
    return frozenset(keys)


def _node(snapshot: Snapshot, value: Value) -> Node:
    if value not in snapshot.node_of:
        # Each snapshot makes a loss's inner nodes anew, at the same places in the order.
        for node in reversed(snapshot.nodes):
            if node.value.created == value.created and node.op == value.op:
                return node
        raise ValueError(f"cannot highlight {value!r}: the output does not depend on it")
    return snapshot.node_of[value]


def _all_paths(snapshot: Snapshot, end: Node) -> frozenset[str]:
    onward = Routes(snapshot, end).onward
    edges = (edge for edges in onward.values() for edge in edges)
    return frozenset([end.grad_key, *(node.key for node in onward), *(edge.key for edge in edges)])
