"""The graph by name: the operations between one named Value and the next become one gate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from stepgrad.autograd.derivatives.simplifying import Simplifier
from stepgrad.autograd.graph.rounding import added_up
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot, name_nodes
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value

LONG = 8  # operations; a longer formula that has names goes by name
MAX_CHOSEN = 2000  # operations; a larger graph is more likely a network
MAX_WORK = 200_000  # operations, counting each once for every gate that it lies in


class Gate(Rule):
    """Several operations as one rule. `inside` leads from `sources` to its last node."""

    def __init__(
        self, inside: Sequence[Node], sources: Sequence[Node], title: str, simplify: Simplifier
    ) -> None:
        super().__init__("gate", self._forward, self._partials, symbol=title or "f", arity=None)
        self.inside, self.sources, self.title = inside, sources, title
        self.simplify = simplify  # shared by the gates of one graph
        self.peers: list[Node] = []  # all the nodes that have these sources, as a softmax's have

    def _run(self, inputs: Sequence[float]) -> dict[Node, float]:
        numbers = dict(zip(self.sources, inputs, strict=True))
        for node in self.inside:
            assert node.rule
            numbers[node] = node.rule.forward(*(numbers.get(x, x.data) for x in node.inputs))
        return numbers

    def _forward(self, *inputs: float) -> float:
        return self._run(inputs)[self.inside[-1]]

    def _partials(self, out: float, *inputs: float) -> tuple[float, ...]:
        numbers = self._run(inputs)

        def locals_of(node: Node) -> Any:
            assert node.rule
            return node.rule.partials(*(numbers.get(x, x.data) for x in (node, *node.inputs)))

        slopes = self.slopes(locals_of)
        return tuple(slopes.get(x, 0.0) for x in self.sources)

    def slopes(self, locals_of: Callable[[Node], Sequence[float]]) -> dict[Node, float]:
        """The chain rule inside it. A source that is switched off is left out."""
        terms = {self.inside[-1]: [1.0]}
        for node in reversed(self.inside):
            if node in terms and node.rule:
                upstream = added_up(terms[node])
                for source, local in zip(node.inputs, locals_of(node), strict=True):
                    if node.rule.is_open(local):
                        terms.setdefault(source, []).append(upstream * local)
        return {x: added_up(terms[x]) for x in self.sources if x in terms}


def by_name(snapshot: Snapshot, also: Value | None = None) -> Snapshot:
    """Only its leaves, labelled Values and output, and the ends of its scopes and losses."""
    if snapshot.is_by_name:
        return snapshot
    kept = _kept(snapshot) | {snapshot.node_of[x] for x in [also] if x in snapshot.node_of}
    twins: dict[Node, Node] = {}
    peers: dict[frozenset[Node], list[Node]] = {}
    work, simplify = 0, Simplifier()
    for node in filter(kept.__contains__, snapshot.nodes):
        twin = twins[node] = replace(node, index=len(twins))
        if node.rule:
            inside, sources = _stretch(node, kept)
            if (work := work + len(inside)) > MAX_WORK:
                raise ValueError(
                    f"the named steps hold more than {MAX_WORK:,} operations; "
                    "label the Values that several of them share"
                )
            scope = _outermost(node.value.scope, "gate", "module")
            is_whole = scope and all(
                _outermost(x.value.scope, "gate", "module") is not scope for x in sources
            )
            gate = Gate(
                inside, sources, printable(scope.name) if scope and is_whole else "", simplify
            )
            slopes = gate.slopes(lambda node: [edge.local for edge in node.edges])
            gate.switches = len(slopes) < len(sources)
            gate.peers = peers.setdefault(frozenset(sources), [])
            gate.peers.append(twin)
            twin.crossing = None
            twin.rule, twin.inputs = gate, tuple(twins[x] for x in sources)
            twin.recorded = (node.data, *(x.data for x in sources))
            twin.edges = tuple(
                Edge(twins[x], twin, at, slopes.get(x, 0.0)) for at, x in enumerate(sources)
            )
    named = copy(snapshot)
    vars(named).pop("users", None)
    named.nodes, named.output = list(twins.values()), twins[snapshot.output]
    named.node_of = {value: twins[x] for value, x in snapshot.node_of.items() if x in twins}
    named.folded, named.is_by_name = 0, True
    for twin in named.nodes:
        twin.graph = named.node_of
    name_nodes(named.nodes, named.out, named.textbook.letters)
    return named


def suits_names(snapshot: Snapshot) -> bool:
    """Whether it has a gate, or is a long formula with named parts."""
    results = [node for node in snapshot.nodes if node.rule]
    if any(_outermost(node.value.scope, "gate") for node in results):
        return True
    is_short = len(results) <= LONG and not snapshot.textbook.results
    if is_short or any(node.value.scope for node in results):
        return False
    named = [node.labelled for node in results[:-1]]
    return any(named) and not all(named) and len(results) <= MAX_CHOSEN


def has_long_loss(snapshot: Snapshot) -> bool:
    """Whether going by name would spare many steps, by taking a built-in loss as one."""
    operations = sum(bool(node.rule) for node in snapshot.nodes)
    return bool(snapshot.textbook.losses) and LONG < operations <= MAX_CHOSEN


def _outermost(scope: Scope | None, *kinds: str) -> Scope | None:
    found = None
    while scope:
        found, scope = scope if scope.kind in kinds else found, scope.parent
    return found


def _kept(snapshot: Snapshot) -> set[Node]:
    kept = {snapshot.output, *_ends_of_losses(snapshot)}
    for node in snapshot.nodes:
        gate = _outermost(node.value.scope, "gate")
        if not node.rule:
            if node.labelled or node.role != "constant":
                kept.add(node)
        elif node.labelled and not gate:
            kept.add(node)
        for x in node.inputs:
            if x.rule and _block(x) is not _block(node):
                kept.add(x)
    return kept


def _ends_of_losses(snapshot: Snapshot) -> list[Node]:
    book = snapshot.textbook
    predictions = (x for call in book.losses.values() for x in call.predictions)
    ends = filter(None, map(snapshot.node_of.get, (*book.letters, *predictions)))
    return [x for x in ends if x.rule and not _outermost(x.value.scope, "gate")]


def _block(node: Node) -> Scope | None:
    return _outermost(node.value.scope, "gate") or node.value.scope


def _stretch(top: Node, kept: set[Node]) -> tuple[list[Node], list[Node]]:
    """The operations that `top` stands for, and the kept nodes that feed them, as written."""
    inside, sources, stack, seen = [top], [], list(top.inputs[::-1]), set()
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            if node in kept:
                sources.append(node)
            elif node.rule:
                inside.append(node)
                stack += node.inputs[::-1]
    return sorted(inside, key=lambda node: node.index), sources
