"""An `Expression` as the notation tree, with the brackets that it needs and no others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import Expression
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    MINUS,
    Brackets,
    Fraction,
    Function,
    Math,
    Name,
    Number,
    Power,
    joined,
    operand,
    row,
    walk,
)
from stepgrad.autograd.rule import Rule

LOGIC, COMPARISON, SUM, NEGATION, PRODUCT, POWER, ATOM = range(7)  # how tightly a term holds
KNOWN_NUMBERS: dict[float, Math] = {
    math.pi: "π",
    **{math.log(n): row(Function("ln"), Brackets(Number(n))) for n in (2, 10)},
    math.sqrt(2): row("√", "2"),
    math.sqrt(2 * math.pi): row("√", Brackets(row("2", "π"))),
    -2 / math.sqrt(math.pi): row(MINUS, Fraction("2", row("√", "π"))),
}
_LOGIC = {"and": "∧", "or": "∨", "xor": "⊕"}


class Term(NamedTuple):
    math: Math
    level: int = ATOM
    after_a_sign: Math | None = None  # -1 × 2 needs only the brackets of 3 + (-1) × 2

    def within(self, level: int) -> Math:
        if level == PRODUCT and self.after_a_sign:
            return self.after_a_sign
        return Brackets(self.math) if self.level < level else self.math


def written(x: Expression, numeric: bool = False, signs: bool = False) -> Math:
    """Its symbols' keys are `Name`s. `numeric` puts their numbers in; `signs` spells every ×."""
    return _term(x, numeric, numeric or signs).math


def _term(x: Expression, numeric: bool, signs: bool) -> Term:
    if x.op == "unknown":
        return Term("…")
    if x.op == "symbol" and not numeric:
        return Term(x.key, ATOM if operand(x.key) is x.key else SUM)
    if not x.parts:
        number = x.number or 0.0
        known = KNOWN_NUMBERS.get(number) if x.op == "number" else None
        return Term(known or Number(number), NEGATION if number < 0 else POWER if known else ATOM)
    terms = [_term(part, numeric, signs) for part in x.parts]
    if x.op is table.log and x.is_fixed:  # the ln 2 of 2ˣ ln 2
        return Term(row(Function("ln"), Brackets(terms[0].math)))
    if isinstance(x.op, Rule):
        return _apply(x.op, terms, signs)
    if x.op == "not":
        return Term(row("¬", Brackets(terms[0].math)), COMPARISON)
    if x.op in _LOGIC:
        return Term(joined(_LOGIC[x.op], [term.within(COMPARISON) for term in terms]), LOGIC)
    return Term(joined(x.op, [term.math for term in terms]), COMPARISON)


def _product(a: Term, b: Term, numeric: bool) -> Term:
    left, right = a.within(NEGATION), b.within(PRODUCT)
    level = NEGATION if a.level == NEGATION else PRODUCT
    if not numeric and _needs_no_sign(left, right):
        return Term(row(left, right), level)
    guarded = row(a.within(PRODUCT), "×", right) if numeric and level == NEGATION else None
    return Term(row(left, "×" if numeric else "·", right), level, guarded)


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
    name = rule.name if rule.is_built_in else ""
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
        case "exp", [a] if "e^" in in_force().written.spellings:
            return Term(Power("e", a.math), POWER)
        case "abs", [a]:
            return Term(Brackets(a.math, "||"))
        case "dot", _:
            n = len(terms) // 2
            products = [_product(terms[i], terms[n + i], numeric) for i in range(n)]
            return _apply(table.total, [*products, *terms[2 * n :]], numeric)
    arguments = joined(",", [term.math for term in terms])
    return Term(row(Function(printable(rule.symbol)), Brackets(arguments)))


def _addend(term: Term) -> Math:
    return term.within(PRODUCT) if term.level == NEGATION else term.math
