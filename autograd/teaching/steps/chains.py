"""The chain rule as a sum over paths: each path from an output to a Value is one product."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush
from itertools import count, islice
from math import inf, isfinite, log, log10, prod
from typing import Any

from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    Equation,
    Marked,
    Math,
    Name,
    Number,
    derivative,
    equation,
    joined,
    operand,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.page import step_html
from stepgrad.autograd.teaching.steps.by_op import node_names
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.value import Value

PRINTED = 5  # paths
SHORT, LONG = 5, 12  # past these many factors, a path is printed with some merged, or left out


@dataclass(frozen=True)
class Path:
    """From the output down: `factors[i]` is d nodes[i] / d nodes[i + 1] along one edge."""

    nodes: tuple[Value, ...] = field(repr=False)
    factors: tuple[float, ...]
    product: float
    edges: tuple[Edge, ...] = field(repr=False, compare=False)


class Paths:
    """Iterating gives the largest products first. `count` and `total` never list the paths."""

    def __init__(self, snapshot: Snapshot, wrt: Value, say: Words) -> None:
        self._snapshot, self._wrt, self._say = snapshot, wrt, say
        self._end = None if wrt.role == "constant" else snapshot.node_of.get(wrt)
        # For each node that leads to `wrt`: its edges that do, and the log of its largest product.
        self._onward: dict[Node, list[Edge]] = {}
        self._best: dict[Node, float] = {}
        if self._end:
            self._onward[self._end], self._best[self._end] = [], 0.0
            for node in snapshot.nodes[self._end.index + 1 :]:
                if any(x in self._best for x in node.inputs):
                    self._onward[node] = [e for e in node.edges if e.source in self._best]
                    self._best[node] = max(map(self._promise, self._onward[node]))
        self.count = self._count()
        self.total = self._end.grad if self._end else 0.0
        if not isfinite(self.total):
            grad(snapshot.output.value, [wrt])  # raises, naming the operation at fault

    def _promise(self, edge: Edge) -> float:
        return _log_size(edge.local) + self._best[edge.source]

    def _count(self) -> int:
        # Counts can have thousands of digits, so each is dropped as soon as it is passed on.
        arriving = Counter({self._snapshot.output: 1})
        for node, edges in reversed(self._onward.items()):
            ways = arriving.pop(node)
            for edge in edges:
                arriving[edge.source] += ways
        return ways if self._onward else 0

    def __iter__(self) -> Iterator[Path]:
        """Follow the most promising edge to the end, and keep each turn not taken for later."""
        order = count()
        # A trail is (last edge, the trail before it), so paths share their beginnings.
        turns: list[tuple[float, int, float, Any]] = [(0.0, 0, 0.0, None)] if self.count else []
        while turns:
            *_, size, trail = heappop(turns)
            node = trail[0].source if trail else self._snapshot.output
            while node is not self._end:
                first, *others = sorted(self._onward[node], key=self._promise, reverse=True)
                for edge in others:
                    rank = -(size + self._promise(edge))
                    heappush(
                        turns, (rank, next(order), size + _log_size(edge.local), (edge, trail))
                    )
                node, size, trail = first.source, size + _log_size(first.local), (first, trail)
            yield self._path(trail)

    def _path(self, trail: Any) -> Path:
        edges: list[Edge] = []
        while trail:
            edge, trail = trail
            edges.append(edge)
        edges.reverse()
        nodes = (self._snapshot.output.value, *(edge.source.value for edge in edges))
        return Path(nodes, tuple(edge.local for edge in edges), _product(edges), tuple(edges))

    def largest(self, count: int = PRINTED) -> list[Path]:
        return list(islice(self, count))

    # Printing

    @cached_property
    def _landmarks(self) -> dict[Node, str]:
        """The nodes that have a name of their own, or a place in a network."""
        names = {node: node.name for node in self._snapshot.nodes if node.labelled}
        if any(node.value.scope for node in self._onward):
            for sample in Network(self._snapshot).samples:
                names |= sample.names
        return names

    def step(self, shown: int = PRINTED) -> Step:
        """The `shown` largest paths and the sum, as a step of a walkthrough."""
        output, say = self._snapshot.output, self._say
        names = node_names(self._snapshot) | {x: Name(n) for x, n in self._landmarks.items()}
        wrt = names[self._end] if self._end else Name(printable(self._wrt.label) or "x")
        title, whole = say("paths", output=names[output], wrt=wrt), derivative(names[output], wrt)
        if not self.count:
            note = say("no_path", output=names[output], wrt=wrt)
            return Step("end", title, [equation("", whole, Number(0))], note)
        listed = self.largest(shown)
        equations = [self._equation(at, path, names) for at, path in enumerate(listed, 1)]
        terms: list[Math] = [operand(Number(path.product)) for path in listed]
        note = ""
        if self.count > len(listed):
            terms.append("⋯")
            note = say("paths_left", count=self._many(self.count - len(listed)))
        caption = (
            say("paths_sum", count=self._many(self.count)) if self.count > 1 else say("one_path")
        )
        total = Marked("result", Number(self.total))
        equations.append(equation(caption, whole, joined("+", terms), total))
        keys = [key for path in listed for e in path.edges for key in (e.key, e.source.key)]
        return Step(
            "end", title, equations, note, {"sum": self.total}, highlight=[output.key, *keys]
        )

    def _many(self, number: int) -> str:
        if number < 10**15:
            return f"{number:,}"
        exponent, fraction = divmod(log10(number), 1)
        return self._say("about", number=f"{10**fraction:.3g}e{exponent:.0f}")

    def _equation(self, number: int, path: Path, names: Mapping[Node, Name]) -> Equation:
        legs = self._legs(path.edges)
        if is_cut := len(legs) > LONG:
            del legs[5:-5]
        symbols: list[Math] = [derivative(names[x[0].target], names[x[-1].source]) for x in legs]
        numbers: list[Math] = [operand(Marked("local", Number(_product(leg)))) for leg in legs]
        if is_cut:
            symbols[5:5] = numbers[5:5] = ["⋯"]
        caption, product = self._say("path", number=number), Number(path.product)
        left, factors = (
            joined("×", symbols or ["1"]),
            joined("×", numbers) if len(legs) > 1 else None,
        )
        return equation(caption, left, factors, Marked("contribution", product))

    @cached_property
    def _uses(self) -> Counter[Node]:
        return Counter(edge.source for edges in self._onward.values() for edge in edges)

    def _legs(self, edges: Sequence[Edge]) -> list[list[Edge]]:
        """In a long path, one factor runs from landmark to landmark where no other route does."""
        merge = len(edges) > SHORT and any(e.source in self._landmarks for e in edges[:-1])
        if not merge:
            return [[edge] for edge in edges]
        legs: list[list[Edge]] = []
        never_forks = never_joins = False
        for edge in edges:
            forks, joins = len(self._onward[edge.target]) > 1, self._uses[edge.source] > 1
            never_forks, never_joins = never_forks and not forks, never_joins and not joins
            if edge.target not in self._landmarks and (never_forks or never_joins):
                legs[-1].append(edge)
            else:
                legs.append([edge])
                never_forks, never_joins = not forks, not joins
        return legs

    def __str__(self) -> str:
        return str(self.step())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return step_html(self.step(), self._say)


def _log_size(number: float) -> float:
    return log(abs(number)) if number and isfinite(number) else -inf


def _product(edges: Sequence[Edge]) -> float:
    """A path that is switched off gives 0, even past an infinite derivative."""
    return prod((e.local for e in edges), start=1.0) if all(e.is_open for e in edges) else 0.0


def paths(output: Value, wrt: Value, lang: str = "en") -> Paths:
    """Every path from `output` to `wrt`. Their products add up to d output / d wrt.

    It changes no `.grad` and needs no `backward()`.
    """
    if not isinstance(wrt, Value):
        raise TypeError(f"paths lead to one Value, not to {type(wrt).__name__}")
    return Paths(snapshot_with(output, wrt), wrt, Words(lang))


def snapshot_with(output: Value, wrt: Value | None) -> Snapshot:
    """A snapshot in which `wrt` has not been folded into a longer sum."""
    snapshot = Snapshot(output)
    node = None if wrt is None else snapshot.node_of.get(wrt)
    return Snapshot(output, fold=False) if node and node.value is not wrt else snapshot
