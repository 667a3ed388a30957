"""Slips of the pen: each small edit to the formula of a partial, and what it then comes to."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import TESTS, Expression, applied, in_order

_PAIRS = [
    (table.sin, table.cos),
    (more_rules.sinh, more_rules.cosh),
    (table.tan, table.tanh),
    (table.tanh, table.sigmoid),
    (table.exp, table.log),
    (table.mul, table.truediv),
]
_MIXED_UP = [*_PAIRS, *[(b, a) for a, b in _PAIRS]]

# Words with places for the old part and the new, the two parts, and the edited formula's value.
Edit = tuple[str, tuple[Expression, ...], Callable[[], float]]


def edits(formula: Expression) -> list[Edit]:
    symbols = [x for x in in_order(formula) if x.op == "symbol"]

    def within(node: Expression, whole: Callable[[Any], float]) -> Iterator[Edit]:
        """`whole` gives the formula's value from this node's."""
        for kind, new in _changes(node, symbols):
            yield kind + ": write {1} in place of {0}", (node, new), partial(whole, new.number)
        for at, part in enumerate(node.parts if node.op not in TESTS else ()):
            yield from within(part, partial(_with_part, whole, node, at))

    # Two edits may come to the same: exp(-x) is 1 / exp(x). A sign is the likelier slip.
    return sorted(within(formula, float), key=lambda edit: not edit[0].startswith("wrong sign"))


def _with_part(whole: Callable[[Any], float], node: Expression, at: int, number: float) -> float:
    rule: Any = node.op
    return whole(rule.forward(*[number if i == at else x.number for i, x in enumerate(node.parts)]))


def _changes(node: Expression, symbols: list[Expression]) -> Iterator[tuple[str, Expression]]:
    op, parts = node.op, node.parts
    if op in TESTS:
        return
    if op in (table.add, table.sub):
        a, b = parts
        yield "wrong sign", a - b if op is table.add else a + b
        yield "wrong sign", b - a
    if op in (table.add, table.sub, table.total):
        for at, term in enumerate(parts):
            rest = [-x if op is table.sub and i else x for i, x in enumerate(parts) if i != at]
            kind = "small constant added" if term.is_fixed and abs(term.number or 0) < 0.01 else ""
            yield kind or "extra term", sum(rest[1:], rest[0])
    if op is table.power:
        for step in (-1, 1):
            n = parts[1].number or 0
            yield "wrong exponent", parts[0] ** (n + step if parts[1].is_fixed else parts[1] + step)
        if parts[0].op in (table.add, table.sub):
            a, b = parts[0].parts
            yield "square misplaced", applied(parts[0].op, a, b ** parts[1])
    if op in (table.power, table.sqrt, table.absolute, table.neg):
        yield "extra operation", parts[0]
    if op in (table.mul, table.truediv):
        yield "extra factor", parts[0]
        yield (
            ("extra factor", parts[1]) if op is table.mul else ("upside down", parts[1] / parts[0])
        )
    for used, meant in _MIXED_UP:
        if op is used:
            yield "wrong operation", applied(meant, *parts)
    if not node.is_fixed:
        yield "square missing", node**2
        yield "square root missing", applied(table.sqrt, node)
        yield "absolute value missing", abs(node)
        yield "wrong sign", -node
        yield "upside down", 1 / node
    for other in symbols if op == "symbol" else ():
        yield "wrong variable", other
