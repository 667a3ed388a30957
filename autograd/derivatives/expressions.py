"""Formulas as trees of operations, and their derivatives from the rule table and the chain rule.

A rule's formulas run on an `Expression` as they do on a float. Symbols that have numbers give the
formula of the branch that those numbers take. Symbols that have none give every branch.
"""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.machinery.base import RULES, ValueBase
from stepgrad.autograd.machinery.comparisons import choice_of
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

MAX_SIZE = 5000  # of one gradient, written out
DEEPEST = 100  # anything that recurses over a formula first checks this
TESTS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.not_,
}
_SIGNS = {test: sign for sign, test in TESTS.items()}
_made: WeakValueDictionary[Hashable, Expression] = WeakValueDictionary()


class NoFormula(ValueError):
    """Why a formula cannot be given."""


def _binary(op: Rule | str) -> tuple[Any, Any]:
    return (lambda a, b: applied(op, a, b)), (lambda a, b: applied(op, b, a))


class Expression(ValueBase):
    """Equal formulas are one object, so `is` compares them.

    op      a rule, a sign in `TESTS`, "number", "symbol", or "unknown" for a branch that never ran
    key     what a symbol stands for
    number  what it comes to, if all of its symbols have numbers
    size    how many parts it has when written out
    """

    def __init__(
        self, op: Rule | str, parts: tuple[Expression, ...], key: Any, number: float | None
    ) -> None:
        self.op, self.parts, self.key, self.number = op, parts, key, number
        self.size: int = 1 + sum(x.size for x in parts)
        self.depth: int = 1 + max((x.depth for x in parts), default=0)
        self.is_fixed: bool = all(x.is_fixed for x in parts) if parts else op == "number"

    def applying(self, rule: Rule, operands: Iterable[Any], mode: object = None) -> Any:
        return applied(rule, *operands)

    def select_branch(self, a: Any, b: Any) -> Expression:
        """What `where` does with a comparison of expressions."""
        if self.number is not None:
            chosen = a if self.number else b
            return lifted(chosen() if callable(chosen) else chosen)
        return applied(more_rules.choose, self, *(x() if callable(x) else x for x in (a, b)))

    def __bool__(self) -> bool:
        if self.number is None or self.op not in TESTS:
            raise TypeError("a formula is neither true nor false")
        return bool(self.number)

    def __getattr__(self, name: str) -> Any:
        if name in RULES and hasattr(Value, name):  # x.exp()
            return partial(getattr(Value, name) if RULES[name].arity == 2 else RULES[name], self)
        raise AttributeError(name)

    __add__, __radd__ = _binary(table.add)
    __sub__, __rsub__ = _binary(table.sub)
    __mul__, __rmul__ = _binary(table.mul)
    __truediv__, __rtruediv__ = _binary(table.truediv)
    __pow__, __rpow__ = _binary(table.power)
    __and__, __rand__ = _binary("and")
    __or__, __ror__ = _binary("or")
    __lt__, __le__, __gt__, __ge__ = (_binary(sign)[0] for sign in "<≤>≥")

    def __neg__(self) -> Expression:
        return applied(table.neg, self)

    def __abs__(self) -> Expression:
        return applied(table.absolute, self)

    def __invert__(self) -> Expression:
        return applied("not", self)


def _leaf(op: str, key: Hashable, number: float | None) -> Expression:
    found = _made.get((op, key, number))
    if found is None:
        found = _made[op, key, number] = Expression(op, (), key, number)
    return found


def symbol(key: Hashable, number: float | None = None) -> Expression:
    return _leaf("symbol", key, number)


def lifted(x: Expression | float) -> Expression:
    return x if isinstance(x, Expression) else _leaf("number", None, float(x) + 0.0)


ZERO, ONE, UNKNOWN = lifted(0), lifted(1), _leaf("unknown", None, None)


def applied(op: Rule | str, *operands: Expression | float) -> Expression:
    parts = tuple(map(lifted, operands))
    if op is table.add and parts[0].op in (table.add, table.total) and parts[0].size < 1000:
        op, parts = table.total, (*parts[0].parts, parts[1])  # a long sum is not a deep one
    found = _made.get((op, parts))
    if found is None:
        found = _made[op, parts] = Expression(op, parts, None, _worked_out(op, parts))
    return found


def _worked_out(op: Rule | str, parts: tuple[Expression, ...]) -> float | None:
    numbers = [x.number for x in parts]
    if op is more_rules.choose and numbers[0] is not None:
        return numbers[1 if numbers[0] > 0 else 2]
    if None in numbers:
        return None
    try:
        return (TESTS[op] if isinstance(op, str) else op.forward)(*numbers)  # type: ignore[no-any-return]
    except (ArithmeticError, ValueError):
        return math.nan


def require_short(x: Expression, most: int = MAX_SIZE) -> Expression:
    if x.size > most or x.depth > DEEPEST:
        raise NoFormula(
            f"too long for a formula: the limit is {most:,} parts, nested {DEEPEST} deep; "
            "work with numbers, or take a part of it"
        )
    return x


def in_order(top: Expression) -> list[Expression]:
    """`top` and each of its parts once, every one after its own parts."""
    found, seen = [top], {top}
    for each in found:
        new = [x for x in dict.fromkeys(each.parts) if x not in seen]
        seen.update(new)
        found += new
    return sorted(found, key=lambda x: x.depth)


def replaced(top: Expression, new: Mapping[Expression, Expression]) -> Expression:
    done = dict(new)
    sums = sorted((x for x in new if x.op in (table.add, table.total)), key=lambda x: -x.size)
    for x in in_order(top):
        if x not in done:
            parts = [done[part] for part in x.parts]
            for start in sums if x.op is table.total else ():  # u + 1 is one sum with u's terms
                if x.parts[: len(start.parts)] == start.parts:
                    parts[: len(start.parts)] = [new[start]]
                    break
            done[x] = applied(x.op, *parts) if parts else x
    return done[top]


def operation(
    rule: Rule, value: Value, parts: list[Expression], write: Callable[[Value], Expression]
) -> Expression:
    """`rule` on `parts`. A `where` gets back its comparison, whose Values `write` spells."""
    choice = choice_of(value.inputs[0]) if rule is more_rules.choose else None
    if choice is None:
        return parts[0] if rule is more_rules.copy else applied(rule, *parts)

    def spelled(part: Any) -> Expression:
        if isinstance(part, tuple):
            return applied(_SIGNS[part[0]], *map(spelled, part[1:]))
        if isinstance(part, bool):
            return applied(">", part, 0)
        return write(part) if isinstance(part, Value) else lifted(part)

    branches = parts[1:]
    if choice.skipped is not None:
        other = choice.skipped if isinstance(choice.skipped, Expression) else UNKNOWN
        leaves = {x: write(x.key) for x in in_order(other) if x.op == "symbol"}
        branches[value.recorded[1] > 0] = replaced(other, leaves)
    return applied(rule, spelled(choice.test), *branches)


def local_derivatives(top: Expression, safe: bool = False) -> list[Expression]:
    """d top / d each of its parts, as the rule table has them."""
    rule = top.op
    assert isinstance(rule, Rule)
    if rule is more_rules.choose and top.parts[0].op in TESTS:
        return [ZERO, top.parts[0].select_branch(1, 0), top.parts[0].select_branch(0, 1)]
    partials = inspect.unwrap(rule.partials if safe else rule.textbook_partials)
    try:
        found = partials(top, *top.parts)
        return list(map(_as_number, found if isinstance(found, (tuple, list)) else [found]))
    except Exception:  # a user's rule written for floats alone can fail in any way
        raise NoFormula(
            f"{rule.name} has no formula, because its partials work only on numbers; "
            "write them with operators, where() and stepgrad's functions"
        ) from None


def _as_number(x: Expression | float | None) -> Expression:
    x = ZERO if x is None else lifted(x)  # None: an input that takes no gradient
    return x.select_branch(1, 0) if x.op in TESTS else x


def derivatives(top: Expression, safe: bool = False) -> dict[Expression, Expression]:
    """d top / d each symbol in it, untidied: the backward pass, on formulas."""
    if top.number is None and _can_switch(top):
        symbols = [x for x in in_order(top) if x.op == "symbol"]
        return {x: _through_branches(top, x) for x in symbols}
    # Each term has the route to it from the top, so that a sum comes out in the order written.
    terms: dict[Expression, list[tuple[tuple[int, ...], Expression]]] = {top: [((), ONE)]}
    found = {}
    for each in reversed(in_order(top)):
        if each not in terms or each.is_fixed:
            continue
        routes, addends = zip(*sorted(terms[each], key=lambda term: term[0]), strict=True)
        upstream = applied(table.total, *addends) if len(addends) > 1 else addends[0]
        if each.op == "symbol":
            found[each] = upstream
        elif each.parts:
            for at, local in enumerate(local_derivatives(each, safe)):
                if local is not ZERO:
                    term = (*routes[0], at), _times(upstream, local)
                    terms.setdefault(each.parts[at], []).append(term)
    return found


def _can_switch(top: Expression) -> bool:
    return any(getattr(x.op, "switches", False) for x in in_order(top))


def _through_branches(top: Expression, by: Expression) -> Expression:
    """From `by` upwards, which keeps each branch's derivative inside its `where`.

    Multiplying by 0 would not do: the branch that is not taken may be undefined.
    """
    slopes = {by: ONE}
    for each in in_order(top):
        if each.op in TESTS or slopes.keys().isdisjoint(each.parts):
            continue
        if each.op is more_rules.choose:
            branches = (slopes.get(x, ZERO) for x in each.parts[1:])
            slopes[each] = applied(each.op, each.parts[0], *branches)
        else:
            locals_ = local_derivatives(each)
            if each.op is table.power and _can_switch(each.parts[0]):  # 0ⁿ is 0 for every n > 0
                locals_[1] = (each.parts[0] > 0).select_branch(locals_[1], 0)
            pairs = zip(each.parts, locals_, strict=True)
            terms = [_times_inside(local, slopes[x]) for x, local in pairs if x in slopes]
            slopes[each] = applied(table.total, *terms) if len(terms) > 1 else terms[0]
        require_short(slopes[each])
    return slopes.get(top, ZERO)


def _times_inside(a: Expression, b: Expression) -> Expression:
    """a·where(test, b, 0) as where(test, a·b, 0)."""
    if a is ZERO or b is ZERO:
        return ZERO
    for x, times in ((a, lambda y: _times_inside(y, b)), (b, lambda y: _times_inside(a, y))):
        if x.op is more_rules.choose and any(y is ZERO or y.op is x.op for y in x.parts[1:]):
            return require_short(applied(x.op, x.parts[0], *map(times, x.parts[1:])))
    return _times(a, b)


def _times(a: Expression, b: Expression) -> Expression:
    return b if a is ONE else a if b is ONE else applied(table.mul, a, b)
