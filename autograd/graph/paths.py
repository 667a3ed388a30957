"""The paths from an output back to one node. Their products add up to that node's gradient."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from math import inf, isfinite, log, prod
from typing import Any

from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot, slopes


def _log_size(edge: Edge) -> float:
    return log(abs(edge.local)) if edge.local and isfinite(edge.local) else -inf


def product(edges: Sequence[Edge]) -> float:
    """A path that is switched off gives 0, even past an infinite derivative."""
    return prod((e.local for e in edges), start=1.0) if all(e.is_open for e in edges) else 0.0


class Routes:
    """Every way from the output to `end`, without listing them.

    onward  for each node that leads to `end`, in the order of the forward pass, its edges that do
    """

    def __init__(self, snapshot: Snapshot, end: Node | None) -> None:
        self.start, self.end = snapshot.output, end
        self.onward: dict[Node, list[Edge]] = {end: []} if end else {}
        for node in snapshot.nodes[end.index + 1 :] if end else ():
            if not self.onward.keys().isdisjoint(node.inputs):
                self.onward[node] = [edge for edge in node.edges if edge.source in self.onward]

    def keep_only(self, stops: set[Node]) -> None:
        """Multiply out the nodes between `stops`, so that each edge runs from stop to stop."""
        between = self.onward.keys() - stops - {self.start, self.end}
        for node in [x for x in self.onward if x not in between and x is not self.end]:
            found = sorted(slopes(node, between).items(), key=lambda pair: pair[0].index)
            self.onward[node] = [Edge(x, node, -1, local) for x, local in found if x in self.onward]
        self.onward = {node: edges for node, edges in self.onward.items() if node not in between}

    @cached_property
    def count(self) -> int:
        # Counts can have thousands of digits, so each is dropped as soon as it is passed on.
        arriving, ways = Counter({self.start: 1}), 0
        for node, edges in reversed(self.onward.items()):
            ways = arriving.pop(node)
            for edge in edges:
                arriving[edge.source] += ways
        return ways

    def search(self, size: Callable[[Edge], float] = _log_size) -> Iterator[list[Edge]]:
        """Each path from the output down, starting with the greatest sum of `size`.

        It follows the most promising edge to the end, and keeps each turn not taken for later.
        """
        best: dict[Node, float] = {}

        def promise(edge: Edge) -> float:
            return size(edge) + best[edge.source]

        for node, edges in self.onward.items():
            best[node] = max(map(promise, edges), default=0.0)
        order = count()
        # A trail is (last edge, the trail before it), so paths share their beginnings.
        turns: list[tuple[float, int, float, Any]] = [(0.0, 0, 0.0, None)] if self.onward else []
        while turns:
            *_, so_far, trail = heappop(turns)
            node = trail[0].source if trail else self.start
            while node is not self.end:
                first, *others = sorted(self.onward[node], key=promise, reverse=True)
                for edge in others:
                    rank = -(so_far + promise(edge))
                    heappush(turns, (rank, next(order), so_far + size(edge), (edge, trail)))
                node, so_far, trail = first.source, so_far + size(first), (first, trail)
            path = []
            while trail:
                edge, trail = trail
                path.append(edge)
            yield path[::-1]
