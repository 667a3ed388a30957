"""The formulas of one operation, read from the rule table.

There is no list of derivatives here. A rule's partials work on Values as well as on floats, so
running them on Values builds a small graph, such as 1 - out*out, and that graph is printed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.notation.tree import (
    MINUS,
    Brackets,
    Fraction,
    Function,
    Math,
    Name,
    Number,
    Power,
    Row,
    joined,
    operand,
    rounded,
    row,
    walk,
)
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, constant

SUM, NEGATION, PRODUCT, POWER, ATOM = range(5)  # how tightly each kind of term holds together
LONGEST = 50  # a formula with more parts than this teaches nothing; its number is shown alone
KNOWN_NUMBERS: dict[float, Math] = {
    math.sqrt(2): row("√", "2"),
    math.sqrt(2 * math.pi): row("√", Brackets(row("2", "π"))),
    -2 / math.sqrt(math.pi): row(MINUS, Fraction("2", row("√", "π"))),
}


class Term(NamedTuple):
    math: Math
    level: int = ATOM
    fixed: float | None = None  # its number, if no variable enters it
    multiple: tuple[float, Term] | None = None  # (2, x), if it is 2x
    opposite: Term | None = None  # b − a, if it is a − b

    def within(self, level: int) -> Math:
        return Brackets(self.math) if self.level < level else self.math


class Formula(NamedTuple):
    symbols: Math
    numbers: Math


class Operation:
    """The formulas of one node. An input that has no name is written as its number."""

    def __init__(self, node: Node, names: Mapping[Node, Name]) -> None:
        assert node.rule
        self.rule, self._recorded = node.rule, node.recorded
        self._names: dict[Value, Name] = {}
        self._values = [
            _stand_in(number, names.get(source), self._names)
            for number, source in zip(node.recorded, (node, *node.inputs), strict=True)
        ]

    @cached_property
    def _partials(self) -> Any:
        return _attempt(self.rule.partials, self._values)

    @cached_property
    def _partials_by_hand(self) -> Any:
        return _attempt(self.rule.partials, [rounded(x) for x in self._recorded])

    def forward(self) -> Formula:
        def write(numeric: bool) -> Math:
            terms = [_leaf(x, self._names, numeric) for x in self._values[1:]]
            return _apply(self.rule, terms, numeric).math

        return Formula(write(False), write(True))

    def partial(self, position: int, expected: float) -> Formula | None:
        """d out / d input, or None if the rule gives only a number."""
        found = self._partials[position] if self._partials else None
        return _formula(found, self._names, expected)

    def by_hand(self, position: int | None = None) -> float | None:
        """The result, or one partial derivative, from the numbers as they are printed."""
        if position is None:
            found = _attempt(self.rule.forward, [rounded(x) for x in self._recorded[1:]])
        else:
            found = self._partials_by_hand[position] if self._partials_by_hand else None
        return found if isinstance(found, float) and math.isfinite(found) else None

    def side(self) -> Row | None:
        """Which side of its kink the operation is on, as in `x > 0`; `x = 0` on the kink itself."""
        distance: Any = _attempt(self.rule.kinks, self._values[1:]) if self.rule.kinks else None
        if not (formula := _formula(distance, self._names)):
            return None
        sign = ">" if distance.data > 0 else "<" if distance.data < 0 else "="
        if distance.rule is table.sub:
            left, right = (_write(x, self._names, False).math for x in distance.inputs)
            return row(left, sign, right)
        return row(formula.symbols, sign, Number(0))


class Stretch:
    """The formulas of all the operations from some named nodes up to `top`, such as a loss."""

    def __init__(self, top: Node, names: Mapping[Node, Name]) -> None:
        self._names: dict[Value, Name] = {}
        self._copies: dict[Node, Value] = {}
        self._top, self._name = _attempt(self._copy, [top, top, names]), names[top]

    def _copy(self, node: Node, top: Node, names: Mapping[Node, Name], depth: int = 0) -> Value:
        if len(self._copies) + depth > LONGEST:
            raise OverflowError
        if node not in self._copies:
            if node.rule and (node is top or node not in names):
                inputs = [self._copy(x, top, names, depth + 1) for x in node.inputs]
                self._copies[node] = node.rule(*inputs)
            else:
                self._copies[node] = _stand_in(node.data, names.get(node), self._names)
        return self._copies[node]

    def forward(self, expected: float) -> Formula | None:
        return _formula(self._top, self._names, expected)

    def partial(self, by: Node, expected: float) -> Formula | None:
        if self._top is None or by not in self._copies:
            return None
        found = _attempt(grad, [self._top, [self._copies[by]], True])
        return _formula(found and found[0], {**self._names, self._top: self._name}, expected)


def definition(node: Node, longest: int) -> Math:
    """`a − b`: its operation on the names of its inputs, cut short to head a card."""
    assert node.rule
    terms = [
        Term(Number(x.data), NEGATION if x.data < 0 else ATOM)
        if x.role == "constant" and not x.labelled
        else Term(operand(Name(shorten(x.name, longest))))
        for x in node.inputs[:4]
    ]
    if node.rule is not table.dot and len(terms) < 4:
        return _apply(node.rule, terms, numeric=True).math
    shown = ["…"] if node.rule is table.dot else [terms[0].math, ",", "…"]
    return row(Function(printable(node.rule.symbol)), Brackets(row(*shown)))


def activation(name: str | None, longest: int) -> Function:
    """As figures write it: σ for the sigmoid, and g for one without a name."""
    return Function("σ" if name == "sigmoid" else shorten(printable(name or "g"), longest))


def _stand_in(number: float, name: Name | None, names: dict[Value, Name]) -> Value:
    if name is None:
        return constant(number)
    value = Value(number)
    names[value] = name
    return value


def _formula(
    top: Any, names: Mapping[Value, Name], expected: float | None = None
) -> Formula | None:
    """None where there is no formula to show, or it does not give the engine's number."""
    if not isinstance(top, Value) or _size(top, names, LONGEST) > LONGEST:
        return None
    if expected is not None and not math.isclose(top.data, expected, rel_tol=1e-9):
        return None
    symbols = _write(top, names, False)
    return Formula(symbols.math, _write(top, names, True).math) if symbols.fixed is None else None


def _shown_inputs(node: Value, names: Mapping[Value, Name]) -> tuple[Value, ...]:
    """Of a `where`, only the branch that was taken."""
    if node in names:
        return ()
    if node.rule is more_rules.choose:
        return (node.inputs[1 if node.recorded[1] > 0 else 2],)
    return node.inputs


def _size(top: Value, names: Mapping[Value, Name], limit: int) -> int:
    parts = [top]
    for part in parts:
        if len(parts) <= limit:
            parts += _shown_inputs(part, names)
    return len(parts)


def _leaf(leaf: Value, names: Mapping[Value, Name], numeric: bool) -> Term:
    if leaf not in names:
        return _fixed(leaf.data)
    if numeric:
        return Term(Number(leaf.data), NEGATION if leaf.data < 0 else ATOM)
    return Term(names[leaf], ATOM if operand(names[leaf]) is names[leaf] else SUM)


def _write(node: Value, names: Mapping[Value, Name], numeric: bool) -> Term:
    terms = [_write(x, names, numeric) for x in _shown_inputs(node, names)]
    if node.rule is None or not terms:
        return _leaf(node, names, numeric)
    if node.rule is more_rules.choose:
        return terms[0]
    if all(term.fixed is not None for term in terms):
        return _fixed(node.data)
    return _tidy(node, terms, numeric) or _apply(node.rule, terms, numeric)


def _attempt(function: Callable[..., Any], values: Sequence[Any]) -> Any:
    try:
        with using(RECORD):
            return function(*values)
    except Exception:  # a user's rule written for floats alone can fail in any way on Values
        return None


def _fixed(number: float) -> Term:
    level = NEGATION if number < 0 else POWER if number in KNOWN_NUMBERS else ATOM
    return Term(KNOWN_NUMBERS.get(number, Number(number)), level, number)


def _tidy(node: Value, terms: list[Term], numeric: bool) -> Term | None:
    """What a textbook would write in place of y*y, 1*x, x + x, x^1, 0.5/y or (-y)/b."""
    if node.rule is table.neg:
        return _times(-1, terms[0], numeric)
    if len(terms) != 2:
        return None
    a, b = terms
    if node.rule is table.mul:
        if node.inputs[0] is node.inputs[1]:
            return _apply(table.power, [a, _fixed(2)], numeric)
        if b.fixed is not None:
            a, b = b, a
        if a.fixed is not None:
            return _times(a.fixed, b, numeric)
    if node.rule in (table.add, table.total) and a == b:
        return _times(2, a, numeric)
    if node.rule is table.sub:
        opposite = _apply(table.sub, [b, a], numeric)
        return _apply(table.sub, terms, numeric)._replace(opposite=opposite)
    if node.rule is table.power and b.fixed in (0, 1):
        return a if b.fixed else _fixed(1)
    if node.rule is table.truediv:
        if b.fixed == 1:
            return a
        if a.fixed == 0.5:
            return Term(Fraction(Number(1), _times(2, b, numeric).math), PRODUCT)
        if a.multiple and a.multiple[0] == -1:
            return _times(-1, Term(Fraction(a.multiple[1].math, b.math), PRODUCT), numeric)
    return None


def _times(factor: float, term: Term, numeric: bool) -> Term:
    if term.multiple:
        factor, term = factor * term.multiple[0], term.multiple[1]
    if factor < 0 and term.opposite:
        factor, term = -factor, term.opposite
    if factor == 1:
        return term
    if factor == -1:
        return _apply(table.neg, [term], numeric)._replace(multiple=(-1, term))
    return _product(_fixed(factor), term, numeric)._replace(multiple=(factor, term))


def _product(a: Term, b: Term, numeric: bool) -> Term:
    left, right = a.within(NEGATION), b.within(PRODUCT)
    level = NEGATION if a.level == NEGATION else PRODUCT
    if not numeric and _needs_no_sign(left, right):
        return Term(row(left, right), level)
    return Term(row(left, "×" if numeric else "·", right), level)


def _needs_no_sign(left: Math, right: Math) -> bool:
    """2x and y(1 − y) read well; wx could be one name, and 2e3 one number."""
    first = right.base if isinstance(right, Power) else right
    if isinstance(left, Number) and "e" not in left.digits:
        starts_with_letter = isinstance(first, Name) and first.text[:1].isalpha()
        return isinstance(first, Brackets) or (starts_with_letter and str(first)[0] not in "eE")
    is_letter = isinstance(left, Name) and len(left.split()[0]) == 1 and not left.split()[2]
    return is_letter and isinstance(right, Brackets) and "−" in walk(right)


def _apply(rule: Rule, terms: Sequence[Term], numeric: bool) -> Term:
    """How an operation is written: most as f(x), the rest as tradition has it."""
    name = rule.name if BUILT_IN.get(rule.name) is rule else ""
    match name, terms:
        case "add" | "total", [first, *rest]:
            return Term(joined("+", [first.math, *(_addend(term) for term in rest)]), SUM)
        case "sub", [a, b]:
            return Term(row(a.math, "−", b.within(PRODUCT)), SUM)
        case "copy", [a]:
            return a
        case "neg", [a]:
            return Term(row(MINUS, a.within(PRODUCT)), NEGATION)
        case "mul", [a, b]:
            return _product(a, b, numeric)
        case "truediv", [a, b]:
            return Term(Fraction(a.math, b.math), PRODUCT)
        case "pow", [a, b]:
            return Term(Power(a.within(ATOM), b.math), POWER)
        case "abs", [a]:
            return Term(Brackets(a.math, "||"))
        case "dot", _:
            n = len(terms) // 2
            products = [_product(terms[i], terms[n + i], numeric) for i in range(n)]
            return _apply(table.total, [*products, *terms[2 * n :]], numeric)
    arguments = joined(",", [term.math for term in terms])
    return Term(row(Function(printable(rule.symbol)), Brackets(arguments)))


def _addend(term: Term) -> Math:
    return Brackets(term.math) if term.level == NEGATION else term.math
