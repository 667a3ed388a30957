"""The formulas of a node, read from the rule table.

There is no list of derivatives here. A rule's partials run on `Expression`s as well as on floats,
which gives a small formula such as 1 - out², and that formula is printed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import (
    TESTS,
    ZERO,
    Expression,
    NoFormula,
    applied,
    derivatives,
    lifted,
    local_derivatives,
    operation,
    replaced,
    symbol,
)
from stepgrad.autograd.derivatives.tidying import tidied
from stepgrad.autograd.graph.named import Gate
from stepgrad.autograd.graph.rounding import TINY, added_up
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.notation.tree import (
    Brackets,
    Function,
    Math,
    Name,
    Number,
    Row,
    joined,
    operand,
    row,
)
from stepgrad.autograd.notation.writing import written
from stepgrad.autograd.value import Value

LONGEST = 80  # a formula with more parts than this teaches nothing; its number is shown alone
ON_A_CARD = 30
MAX_PEERS = 16

Definitions = Mapping[Expression, Expression]  # a symbol -> its formula


class Formula(NamedTuple):
    symbols: Math
    numbers: Math


def spelled(
    node: Node, name_of: Callable[[Node], Name | None], inside: Sequence[Node] = ()
) -> dict[Node, Expression]:
    """The formula of each operation that `node` stands for, its own last, in its inputs' names."""

    def leaf(x: Node) -> Expression:
        name = name_of(x)
        return lifted(x.data) if name is None else symbol(name, x.data)

    def compared(value: Value, depth: int = 4) -> Expression:
        """A `where` may compare Values that are no part of the graph."""
        if known := (node.graph or {}).get(value):
            return leaf(known)
        if value.label or not value.rule:
            label = printable(value.label)
            return symbol(Name(label), value.data) if label else lifted(value.data)
        if not depth or len(value.inputs) > LONGEST:
            return lifted(value.data)
        parts = [compared(x, depth - 1) for x in value.inputs]
        return operation(value.rule, value, parts, lambda x: compared(x, depth - 1))

    given: dict[Node, Expression] = {}
    if isinstance(node.rule, Gate):
        inside = node.rule.inside
        given = dict(zip(node.rule.sources, map(leaf, node.inputs), strict=True))
    found: dict[Node, Expression] = {}
    for each in inside or [node]:
        assert each.rule
        parts = [
            found[x] if x in found else given[x] if x in given else leaf(x) for x in each.inputs
        ]
        if len(inside) > 1 and each.rule in (table.add, table.total) and _starts_at_zero(each):
            found[each] = applied(table.total, *parts[1:]) if parts[2:] else parts[1]
        else:
            found[each] = operation(each.rule, each.value, parts, compared)
    return found


def _starts_at_zero(node: Node) -> bool:
    """As Python's `sum` does, with a 0 that the user never wrote."""
    first, *rest = node.inputs
    return bool(rest) and first.role == "constant" and not first.labelled and first.data == 0


class Operation:
    """The formulas of one node. An input that has no name is written as its number."""

    def __init__(self, node: Node, names: Mapping[Node, Name], inside: Sequence[Node] = ()) -> None:
        assert node.rule
        self.node, self.rule, self._names = node, node.rule, names
        self.also_named: Definitions = {}
        self._inside = spelled(node, names.get, inside)
        self.formula = [*self._inside.values()][-1]
        self.symbol = symbol(names.get(node, Name("out")), node.data)
        # One operation, such as a long sum, is written whatever its length.
        self.is_shown = self.formula.depth <= 2 or self.formula.size <= 2 * LONGEST
        self.is_shown &= self.formula.depth <= LONGEST

    def forward(self) -> Formula:
        if self.is_shown:
            return Formula(written(self.formula), written(self.formula, numeric=True))
        inputs = self.node.inputs
        names: list[Math] = [operand(self._names[x]) for x in inputs[:6]]
        numbers: list[Math] = [Number(x.data) for x in inputs[:6]]
        return Formula(*(_call(self.rule.symbol, x, len(inputs) > 6) for x in (names, numbers)))

    @cached_property
    def _derivatives(self) -> dict[Expression, Expression] | None:
        with suppress(NoFormula):
            return derivatives(self.formula) if self.is_shown else None
        return None

    @cached_property
    def _peers(self) -> dict[Node, tuple[Expression, Expression]]:
        """The symbols and formulas of other gates on the same inputs."""
        peers = self.rule.peers if isinstance(self.rule, Gate) else []
        others = [x for x in peers if x is not self.node] if len(peers) <= MAX_PEERS else []
        return {
            x: (self._symbol_of(x), [*spelled(x, self._names.get).values()][-1]) for x in others
        }

    def _symbol_of(self, source: Node) -> Expression:
        return symbol(self._names.get(source), source.data)

    def slopes(self, source: Node, expected: float, ahead: bool = True) -> list[Expression]:
        """d node / d source in the inputs' names, then in the node's own if that is possible.

        For a gate, only the shortest form. None at all if the rule gives only a number.
        Without `ahead`, they name no node that the forward pass has yet to reach.
        """
        if self._derivatives is None or source not in self._names or self.crossings:
            return []
        plain = self._derivatives.get(self._symbol_of(source), ZERO)
        if plain.size > 20 * LONGEST or plain.depth > LONGEST:
            return []
        named = replaced(plain, {self.formula: self.symbol}) if self.formula.parts else plain
        forms = [tidied(plain), tidied(named)]
        if isinstance(self.rule, Gate) and forms[1] is not self.symbol:
            peers = (pair for x, pair in self._peers.items() if ahead or x.index < self.node.index)
            known = {self.symbol: self.formula, **dict(peers), **self.also_named}
            forms = [self.rule.simplify(forms[1], known)]
        if not agrees(forms[-1], expected):  # 1 − y² has lost its digits, as y is all but 1
            with suppress(NoFormula):
                safe = derivatives(self.formula, safe=True).get(self._symbol_of(source), ZERO)
                if safe.size <= LONGEST and agrees(safe, expected):
                    forms.append(tidied(replaced(safe, {self.formula: self.symbol})))
        is_right = agrees(forms[-1], expected)
        return [x for x in dict.fromkeys(forms) if is_right and x.size <= LONGEST]

    def partial(self, position: int, expected: float) -> Formula | None:
        """d node / d one input, in that place alone; None if there is only a number."""
        source = self.node.inputs[position]
        if len(self.node.edges_from[source]) == 1:
            forms = self.slopes(source, expected, ahead=False)
            return _formula(forms[:1], expected) or _formula(forms, expected)
        with suppress(NoFormula):
            if len(self.formula.parts) == len(self.node.inputs) <= LONGEST:
                return _formula([tidied(local_derivatives(self.formula)[position])], expected)
        return None

    @cached_property
    def crossings(self) -> list[tuple[Node, Expression]]:
        """The operations in it that rounding noise has led astray, with their formulas."""
        return [(node, x) for node, x in self._inside.items() if node.crossing]

    def local(self, source: Node) -> float:
        """Over all the places where it takes `source`: x * x has two."""
        return added_up([edge.local for edge in self.node.edges_from[source]])

    def local_on_paper(self, source: Node) -> float:
        """The same, had no noise crossed a kink."""

        def locals_of(node: Node) -> Sequence[float]:
            return (node.crossing and node.crossing.paper) or [e.local for e in node.edges]

        rule, node = self.rule, self.node
        if isinstance(rule, Gate):
            return float(rule.slopes(locals_of).get(rule.sources[node.inputs.index(source)], 0))
        return sum(locals_of(node)[edge.position] for edge in node.edges_from[source])

    @cached_property
    def branches(self) -> list[Row]:
        """Which side of each kink it is on, as in `x > 0`; `x = 0` on the kink itself."""
        found = (_side(x) for x in self._inside.values() if self.is_shown and not self.crossings)
        return [*dict.fromkeys(side for side in found if side)]


def _side(x: Expression) -> Row | None:
    if x.op is more_rules.choose:
        distance: Any = x.parts[0]
        if distance.op in tuple("<≤>≥"):
            distance = applied(table.sub, *distance.parts)
    else:
        kinks = getattr(x.op, "kinks", None)
        distance = _attempt(kinks, x.parts) if kinks else None
    if not isinstance(distance, Expression) or distance.is_fixed or distance.number is None:
        return None
    if distance.op in TESTS:
        return row(written(distance if distance.number else ~distance))
    sign = ">" if distance.number > 0 else "<" if distance.number < 0 else "="
    left, right = distance.parts if distance.op is table.sub else (tidied(distance), ZERO)
    return row(written(left), sign, written(right))


def agrees(x: Expression, expected: float) -> bool:
    """Whether the formula, worked in floats, gives the engine's number."""
    noise = 0 if expected else TINY
    return x.number is not None and math.isclose(x.number, expected, rel_tol=1e-9, abs_tol=noise)


def sides(forms: Sequence[Expression]) -> tuple[Math, ...]:
    """Each in symbols, and the last in numbers. A plain number needs neither."""
    if not forms or forms[-1].op == "number":
        return ()
    return (*map(written, forms), *[written(forms[-1], numeric=True)] * (not forms[-1].is_fixed))


class Stretch:
    """The formulas of all the operations from some named nodes up to `top`, such as a loss."""

    def __init__(self, top: Node, names: Mapping[Node, Name]) -> None:
        inside = [top] if top.rule else []
        for node in inside:
            if len(inside) <= LONGEST:
                new = (x for x in dict.fromkeys(node.inputs[:LONGEST]) if x not in inside)
                inside += [x for x in new if x.rule and x not in names]
        is_short = inside and sum(len(x.inputs) for x in inside) <= LONGEST
        inside.sort(key=lambda node: node.index)
        self._operation = Operation(top, names, inside) if is_short else None

    def forward(self, expected: float) -> Formula | None:
        return _formula([self._operation.formula] if self._operation else [], expected)

    def partial(self, by: Node, expected: float) -> Formula | None:
        return _formula(self._operation.slopes(by, expected) if self._operation else [], expected)


def _formula(forms: Sequence[Expression], expected: float) -> Formula | None:
    if not forms or (x := forms[-1]).size > LONGEST or x.is_fixed or not agrees(x, expected):
        return None
    return Formula(written(x), written(x, numeric=True))


def definition(node: Node, longest: int) -> Math:
    """`a − b`: its operation on the names of its inputs, cut short to head a card."""
    assert node.rule
    name_of = partial(_short_name, longest)
    is_gate = isinstance(node.rule, Gate)
    names: list[Math] = [operand(name_of(x) or Number(x.data)) for x in node.inputs[:4]]
    if isinstance(node.rule, Gate) and node.rule.title:
        return _call(shorten(node.rule.title, 2 * longest), names[:3], len(names) > 3)
    if is_gate or (node.rule is not table.dot and len(names) < 4):
        formula = [*spelled(node, name_of).values()][-1]
        if formula.size <= ON_A_CARD:
            return written(formula, signs=not is_gate)
    shown = 3 if is_gate else 0 if node.rule is table.dot else 1
    return _call(node.rule.symbol, names[:shown], len(names) > shown)


def choice_titles(node: Node, longest: int) -> dict[Node, str]:
    """The constants that stand for a `where`'s comparison, and for a branch that did not run."""
    if node.rule is not more_rules.choose:
        return {}
    parts = spelled(node, partial(_short_name, longest))[node].parts
    return {
        x: shorten(math_text(written(part)), 3 * longest)
        for x, part in zip(node.inputs, parts, strict=True)
        if x.role == "constant" and not x.labelled and part.size <= LONGEST
    }


def _short_name(longest: int, x: Node) -> Name | None:
    return Name(x.short_name(longest)) if x.labelled or x.role != "constant" else None


def _call(name: str, arguments: list[Math], is_cut: bool) -> Math:
    return row(Function(printable(name)), Brackets(joined(",", arguments + ["…"] * is_cut)))


def activation(name: str | None, longest: int) -> Function:
    """As figures write it: σ for the sigmoid, and g for one without a name."""
    return Function("σ" if name == "sigmoid" else shorten(printable(name or "g"), longest))


def _attempt(function: Callable[..., Any], values: Sequence[Any]) -> Any:
    try:
        return function(*values)
    except Exception:  # a user's rule can fail in any way
        return None
