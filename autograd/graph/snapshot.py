"""A graph frozen for showing: the forward pass's numbers, every gradient, and a name for each node.

Taking a snapshot changes no `.grad`, and later writes to `.data` do not change the snapshot.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.backward import chain_rule, topological_order
from stepgrad.autograd.graph.rounding import Crossing, clear_noise
from stepgrad.autograd.graph.textbook import Rewriting
from stepgrad.autograd.machinery.base import Role
from stepgrad.autograd.notation.numbers import format_number, printable, shorten, told_apart
from stepgrad.autograd.notation.tree import parameter_name
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

FOLD_ABOVE = 60  # in a graph of more nodes than this, a chain of + becomes one sum
_PREFIXES = {"input": "x", "parameter": "p", "result": "v"}


class Edge(NamedTuple):
    """`source` is input number `position` (from 0) of `target`; `local` is d target / d source."""

    source: Node
    target: Node
    position: int
    local: float

    @property
    def is_open(self) -> bool:
        """False where relu, maximum, minimum or where has switched this path off."""
        return self.target.rule is None or self.target.rule.is_open(self.local)

    @property
    def contribution(self) -> float:
        """What the backward pass adds to the source's gradient along this edge."""
        return self.target.grad * self.local if self.target.reached and self.is_open else 0.0

    @property
    def key(self) -> str:
        return self.target.edge_key(self.position)

    @property
    def local_key(self) -> str:
        return f"d{self.target.index}-{self.position}"


@dataclass(eq=False)
class Node:
    """One Value. The `*key` properties name its parts in a picture of any detail.

    index     its place in `Snapshot.nodes`
    name      its label (made printable and unique), or x1, p1, v1, ..., L, J, out; a plain
              constant's name is its number. Names are users' text: escape them
    data      its number in the forward pass
    grad      d output / d node; NaN or infinite where that is undefined. Constants have one too,
              which is normally not shown
    reached   False if every path to it is switched off; `grad` is then 0
    rule      None for a leaf; `total` for a folded chain of +
    recorded  (out, *inputs) as numbers; empty for a leaf
    sums      the Values of a folded chain of +
    crossing  set where rounding noise has decided what its operation does
    graph     its snapshot's `node_of`, in which a `where` finds the Values that it compared
    long_names  those of its graph's names that a picture may shorten
    """

    index: int
    value: Value = field(repr=False)
    data: float
    grad: float
    reached: bool
    role: Role
    rule: Rule | None
    recorded: tuple[float, ...] = field(repr=False)
    inputs: tuple[Node, ...] = field(repr=False)
    sums: Sequence[Value] = field(default=(), repr=False)
    name: str = ""
    labelled: bool = False
    crossing: Crossing | None = field(default=None, repr=False)
    graph: Mapping[Value, Node] | None = field(default=None, repr=False)
    long_names: frozenset[str] = field(default=frozenset(), repr=False)

    def short_name(self, length: int) -> str:
        """Unlike that of any other node, even if it has to be longer than `length`."""
        return told_apart(self.long_names, length).get(self.name) or shorten(self.name, length)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """One per input, in order: x * x has two."""
        folded = self.rule is not self.value.rule
        locals_ = (1.0,) * len(self.inputs) if folded else self.value.local_grads
        pairs = enumerate(zip(self.inputs, locals_, strict=True))
        return tuple(Edge(source, self, position, local) for position, (source, local) in pairs)

    @cached_property
    def edges_from(self) -> dict[Node, list[Edge]]:
        """Its edges by their source, sorted once: a penalty has thousands."""
        found: dict[Node, list[Edge]] = {}
        for edge in self.edges:
            found.setdefault(edge.source, []).append(edge)
        return found

    @property
    def op(self) -> str | None:
        return self.rule.name if self.rule else None

    @property
    def key(self) -> str:
        return f"n{self.index}"

    @property
    def value_key(self) -> str:
        return f"v{self.index}"

    @property
    def grad_key(self) -> str:
        return f"g{self.index}"

    def edge_key(self, position: int) -> str:
        return f"e{self.index}-{position}"


class Snapshot:
    """The graph behind `output`. `fold` forces or forbids folding chains of + into one sum.

    nodes    each after its inputs, in the order of the forward pass
    output   the last of them
    node_of  Value -> Node; a + that was folded away maps to the sum that holds it
    out      the name of an output that has no label, in the reader's language
    folded   how many + nodes were folded away
    textbook how built-in losses and softmax were rewritten; from there on, `Node.value` is a copy
    """

    is_by_name = False

    def __init__(
        self, output: Value, fold: bool | None = None, named: bool = True, out: str = "out"
    ) -> None:
        if not isinstance(output, Value):
            kind = type(output).__name__.replace("Value", "another engine's Value")
            raise TypeError(f"expected one Value, such as a loss, not {kind}")
        order = topological_order(output)
        self.textbook = Rewriting(order if named else [])
        order = self.textbook.order or order
        inner = _inner_sums(order) if (len(order) > FOLD_ABOVE if fold is None else fold) else set()
        seen = _numbers_seen(order)
        self.nodes: list[Node] = []
        self.node_of: dict[Value, Node] = {}
        grads = chain_rule(order)
        for value in order:
            if value not in inner:
                self._add(value, seen[value], grads.get(value), inner)
        shown = self.textbook.stand_in.items()
        self.node_of |= {value: self.node_of[x] for value, x in shown if x in self.node_of}
        self.by_operation = self  # which a copy by name keeps
        self.output, self.folded = self.nodes[-1], len(inner)
        self.out = out
        if named:  # only what is shown needs names
            clear_noise(self.nodes)
            name_nodes(self.nodes, out, self.textbook.letters)

    def _add(self, value: Value, data: float, grad: float | None, inner: set[Value]) -> None:
        rule, sources, recorded = value.rule, value.inputs, value.recorded if value.rule else ()
        sums: Sequence[Value] = ()
        if rule is table.add and not inner.isdisjoint(sources):
            sources, numbers, sums = _terms(value, inner)
            rule, recorded = table.total, (data, *numbers)
        inputs = tuple([self.node_of[source] for source in sources])
        reached, grad = grad is not None, grad or 0.0
        node = Node(len(self.nodes), value, data, grad, reached, value.role, rule, recorded, inputs)
        node.sums, node.graph = sums, self.node_of
        self.nodes.append(node)
        for each in (value, *sums):
            self.node_of[each] = node

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        """For each node, those that take it as an input, once per edge."""
        users: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for source in node.inputs:
                users[source].append(node)
        return users

    def leaving(self, node: Node, skip: Container[Node] = ()) -> list[Edge]:
        """The edges from `node` to its users, but for those in `skip`."""
        users = dict.fromkeys(self.users.get(node, ()))  # a stand-in for constants has none
        return [edge for user in users if user not in skip for edge in user.edges_from[node]]


def slopes(top: Node, between: Container[Node]) -> dict[Node, float]:
    """d top / d each node that feeds it through `between` alone: the chain rule on that stretch."""
    stretch, seen = [top], {top: None}
    for node in stretch:
        stretch += [x for x in node.edges_from if x in between and x not in seen]
        seen |= dict.fromkeys(node.inputs)
    values = [value for node in stretch for value in (node.value, *node.sums)]
    grads = chain_rule(sorted(set(values), key=lambda value: value.created))
    return {x: grads.get(x.value, 0.0) for x in seen if x is not top and x not in between}


def _numbers_seen(order: list[Value]) -> dict[Value, float]:
    """A leaf keeps no record of its own, so ask the first operation that used it."""
    seen = {order[-1]: order[-1].data}
    results = [value for value in order if value.rule]
    for value in reversed(results):
        seen.update(zip(value.inputs, value.recorded[1:], strict=True))
    seen.update((value, value.recorded[0]) for value in results)
    return seen


def _inner_sums(order: list[Value]) -> set[Value]:
    """The unlabelled + nodes that feed one other + and nothing else."""
    uses = Counter(x for value in order for x in value.inputs if x.rule is table.add)
    return {
        x
        for value in order
        if value.rule is table.add
        for x in value.inputs
        if uses[x] == 1 and not x.label and x.scope is value.scope
    }


def _terms(top: Value, inner: set[Value]) -> tuple[tuple[Value, ...], list[float], list[Value]]:
    """The terms of a chain of +, left to right; their numbers; and the + nodes on the way."""
    terms, numbers, sums, stack = [], [], [], [(top, 0.0)]
    while stack:
        value, number = stack.pop()
        if value is top or value in inner:
            sums.append(value)
            stack += zip(value.inputs[::-1], value.recorded[:0:-1], strict=True)
        else:
            terms.append(value)
            numbers.append(number)
    return tuple(terms), numbers, sums


def name_nodes(nodes: list[Node], out: str, letters: Mapping[Value, str]) -> None:
    """A built-in loss is L, or L1, L2, ...; a cost that is made of them is J."""
    usual = ("L" if nodes[-1].value in letters else "J", out) if letters else (out,)
    labels = {node: printable(node.value.label) for node in nodes if node.value.label}
    labels |= {x: parameter_name(text) for x, text in labels.items() if x.role == "parameter"}
    taken, given = set(labels.values()), set()
    counters: dict[str, Iterator[int]] = {}

    def fresh(stem: str, first: int) -> str:
        numbers = counters.setdefault(stem, count(first))
        name = next(name for number in numbers if (name := f"{stem}{number}") not in taken)
        taken.add(name)
        return name

    for node in nodes:
        if label := labels.get(node):
            node.name, node.labelled = fresh(f"{label}#", 2) if label in given else label, True
            given.add(label)
        elif node.role == "constant":
            node.name = format_number(node.data)
        elif node is nodes[-1] and node.rule and not taken.issuperset(usual):
            node.name = next(name for name in usual if name not in taken)
        else:
            node.name = fresh(letters.get(node.value) or _PREFIXES[node.role], 1)
    long_names = frozenset(node.name for node in nodes if len(node.name) > 14)
    for node in nodes:
        node.long_names = long_names
