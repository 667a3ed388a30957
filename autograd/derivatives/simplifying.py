"""Cancelling and factoring, by SymPy's polynomials. Without SymPy, a formula stays as it is.

SymPy sees only t0, t1, ...: each stands for a symbol or a call such as exp(x). The size of every
polynomial is checked before it is multiplied, so no formula can keep it busy for long.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache, partial, reduce
from operator import add, mul, sub, truediv
from typing import Any

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import Expression, in_order
from stepgrad.autograd.derivatives.tidying import (
    exact,
    product_of,
    sum_of,
    tidied,
    whole_power,
    with_names,
)

MAX_PARTS, MAX_UNKNOWNS, MAX_TERMS, MAX_DEGREE = 150, 10, 24, 10
ALLOWANCE = 300  # factorings, for all the formulas of one walkthrough
_ARITHMETIC = {
    **{table.add: add, table.total: add, table.sub: sub},
    **{table.mul: mul, table.truediv: truediv},
}


def weight(x: Expression) -> int:
    """How much there is to read: its names, numbers and functions."""
    is_sign = x.op in _ARITHMETIC or x.op in (table.neg, table.power)
    return (not is_sign) + sum(map(weight, x.parts))


class Simplifier:
    """One for each walkthrough, which shares out the `ALLOWANCE`."""

    def __init__(self) -> None:
        self._left = ALLOWANCE

    def __call__(
        self, x: Expression, definitions: Mapping[Expression, Expression] | None = None
    ) -> Expression:
        """`x`, or an equal formula that is clearly shorter. It may use the names defined."""
        useful = {
            name: tidied(formula)
            for name, formula in (definitions or {}).items()
            if formula.size <= MAX_PARTS
        }
        x = with_names(x, useful)
        if x.size > MAX_PARTS or weight(x) < 3 or self._left <= 0:
            return x
        unknowns = _unknowns(x)
        useful = {k: v for k, v in useful.items() if set(_unknowns(v)) <= set(unknowns)}
        if len(unknowns) == len(set(unknowns)) and not useful:
            return x  # nothing occurs twice, so nothing can cancel
        best = x
        with suppress(ImportError, OverflowError, ZeroDivisionError):
            names = sorted(useful, key=lambda name: name not in unknowns)[:3]
            algebra = _Algebra([*dict.fromkeys([*unknowns, *names])])
            quotient = algebra.read(x)
            best, below = self._written(algebra, quotient), quotient.denom
            for name in names:
                calls = {each for each in _unknowns(useful[name]) if each.parts}
                for other in algebra.using(quotient, name, useful[name]):
                    if below % other.denom:  # a new denominator could be 0 where `x` is defined
                        continue
                    found = self._written(algebra, other)
                    # A name beside a part of its own definition would only puzzle.
                    if weight(found) < weight(best) and calls.isdisjoint(_unknowns(found)):
                        best, quotient = found, other
        is_factored = best.op is table.mul and x.op is table.sub and weight(best) <= weight(x) < 5
        return best if is_factored or weight(best) <= 0.75 * weight(x) else x

    def _written(self, algebra: _Algebra, quotient: Any) -> Expression:
        self._left -= 1
        return algebra.write(quotient)


def _unknowns(x: Expression) -> list[Expression]:
    """What arithmetic cannot look into, as often as it occurs."""
    if x.op in _ARITHMETIC or x.op is table.neg or whole_power(x) is not None:
        return [each for part in x.parts for each in _unknowns(part)]
    return [] if x.op == "number" and exact(x.number or 0.0) is not None else [x]


@cache
def _field(count: int) -> Any:
    from sympy import QQ, Symbol, field

    return field([Symbol(f"t{i}") for i in range(count)], QQ)[0]


class _Algebra:
    """Quotients of polynomials in the `unknowns`. OverflowError means past a limit."""

    def __init__(self, unknowns: list[Expression]) -> None:
        if not 0 < len(unknowns) <= MAX_UNKNOWNS:
            raise OverflowError
        self.field = _field(len(unknowns))
        self.unknowns = dict(zip(unknowns, self.field.gens, strict=True))

    def read(self, x: Expression) -> Any:
        if x in self.unknowns:
            return self.unknowns[x]
        if x.op == "number":
            return _constant(self.field, exact(x.number or 0.0) or Fraction(0))
        if x.op is table.neg:
            return -self.read(x.parts[0])
        if (n := whole_power(x)) is not None:
            return _folded(
                mul if n > 0 else truediv, [self.field.one, *[self.read(x.parts[0])] * abs(n)]
            )
        return _folded(_ARITHMETIC[x.op], map(self.read, x.parts))  # type: ignore[index]

    def using(self, quotient: Any, name: Expression, formula: Expression) -> list[Any]:
        """Equal quotients, given that `name` = `formula`."""
        found = []
        with suppress(OverflowError, ZeroDivisionError):
            named, spelled = self.unknowns[name], self.read(formula)
            found.append(_folded(mul, [quotient, _combined(truediv, named, spelled)]))
            difference = _combined(sub, named, spelled)
            found.append(_folded(add, [quotient, difference]))
            zero = difference.numer
            for x in in_order(formula):  # solve for a call that occurs linearly, and put that in
                if x.parts and x in self.unknowns and zero.degree(t := self.unknowns[x].numer) == 1:
                    root = self.field(t) - self.field(zero) / self.field(zero.diff(t))
                    above, below = (self._at(p, t, root) for p in (quotient.numer, quotient.denom))
                    found.append(_folded(truediv, [above, below]))
                    if len(found) > 4:
                        break
        return found

    def _at(self, polynomial: Any, unknown: Any, value: Any) -> Any:
        result = self.field.zero
        for power in range(max(polynomial.degree(unknown), 0), -1, -1):
            coefficient = self.field(polynomial.coeff_wrt(unknown, power))
            result = _folded(add, [_folded(mul, [result, value]), coefficient])
        return result

    def write(self, quotient: Any) -> Expression:
        number, factors = Fraction(1), {}
        for polynomial, side in ((quotient.numer, 1), (quotient.denom, -1)):
            content, found = _factored(polynomial)
            number *= _fraction(content) ** side
            for factor, power in found:
                terms = [
                    (_fraction(c), {x: n for x, n in zip(self.unknowns, ns, strict=True) if n})
                    for ns, c in factor.terms()
                ]
                if (
                    terms[-1][0] < 0
                    and not terms[-1][1]
                    and (len(found) > 1 or side < 0 or power > 1)
                ):
                    terms = [(-c, x) for c, x in terms]  # a(1 − a), as books have it
                    number *= (-1) ** power
                factors[sum_of(terms)] = side * power
        return tidied(product_of(number, factors))


def _fraction(rational: Any) -> Fraction:
    if max(abs(rational.numerator), rational.denominator) > 1e15:
        raise OverflowError
    return Fraction(int(rational.numerator), int(rational.denominator))


def _folded(sign: Any, quotients: Iterable[Any]) -> Any:
    return reduce(partial(_combined, sign), quotients)


# Polynomials hold no values, so the same formula with other numbers asks these the same.
@lru_cache(256)
def _constant(field: Any, number: Fraction) -> Any:
    return field(number.numerator) / number.denominator


@lru_cache(4096)
def _combined(sign: Any, a: Any, b: Any) -> Any:
    result = sign(a, b)
    for polynomial in (result.numer, result.denom):
        if len(polynomial) > MAX_TERMS or any(sum(ns) > MAX_DEGREE for ns in polynomial):
            raise OverflowError
    return result


@lru_cache(1024)
def _factored(polynomial: Any) -> Any:
    return polynomial.factor_list()
