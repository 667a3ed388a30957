"""The algebra that one does without thinking: 1·x, x·x, x + x, −(−x) and (a/b)·c.

It needs only the standard library, and never multiplies out a bracket.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import ONE, ZERO, Expression, applied, lifted

Factors = dict[Expression, int]  # each with its power
Term = tuple[Fraction, Factors]
SUMS = (table.add, table.sub, table.total, table.dot)
_PRODUCTS = (table.mul, table.truediv, table.neg)
HIGHEST = 64  # a higher power is left as it stands


def exact(number: float) -> Fraction | None:
    """The fraction that was meant: 1/10 for 0.1, 1/3 for 0.333…; None for a number such as π."""
    if not math.isfinite(number) or abs(number) >= 1e15:
        return None
    if number == int(number):
        return Fraction(int(number))
    if float(f"{number:.12g}") == number:
        return Fraction(repr(number))
    simple = Fraction(number).limit_denominator(1000)
    return simple if float(simple) == number else None


def whole_power(x: Expression) -> int | None:
    """n, if `x` is a power with a small whole exponent n."""
    n = x.parts[1].number if x.op is table.power and x.parts[1].op == "number" else None
    return int(n) if n is not None and abs(n) <= HIGHEST and n == int(n) else None


@lru_cache(4096)
def tidied(x: Expression) -> Expression:
    if not x.parts:
        return x
    parts = [tidied(part) for part in x.parts]
    if x.op is more_rules.choose:
        if parts[0].number is not None:
            return parts[1 if parts[0].number > 0 else 2]
        if parts[1] is parts[2]:
            return parts[1]
    if x.op is table.dot:
        n = len(parts) // 2
        products = [tidied(parts[i] * parts[n + i]) for i in range(n)]
        return sum_of(term for part in (*products, *parts[2 * n :]) for term in _terms(part))
    x = applied(x.op, *parts)
    if x.op in SUMS or x.op is table.neg:
        return sum_of(_terms(x))
    if x.op in _PRODUCTS or whole_power(x) is not None:
        number, factors = _factors(x)
        if number == -1 and list(factors.values()) == [1]:
            return sum_of(_terms(next(iter(factors)), -1))
        return product_of(number, factors)
    if x.is_fixed and isinstance(x.number, float) and x.number.is_integer() and abs(x.number) < 1e6:
        return lifted(x.number) if x.op in (table.log, table.sqrt, table.absolute) else x
    return x


def with_names(x: Expression, definitions: Mapping[Expression, Expression]) -> Expression:
    """Given p = a/s and q = b/s, a·b/s² becomes p·q. All of them are tidy already."""
    products = {name: _factors(formula) for name, formula in definitions.items()}
    products = {name: term for name, term in products.items() if term[0] == 1 and len(term[1]) > 1}

    def written(number: Fraction, factors: Factors) -> Term:
        for name, (_, inside) in products.items():
            if (times := min(factors.get(base, 0) // n for base, n in inside.items())) > 0:
                factors = {base: n - times * inside.get(base, 0) for base, n in factors.items()}
                factors[name] = factors.get(name, 0) + times
        found: Factors = {}
        for base, n in factors.items():
            base = sum_of(written(*term) for term in _terms(base)) if base.op in SUMS else base
            found[base] = found.get(base, 0) + n
        return number, {base: n for base, n in found.items() if n}

    return tidied(sum_of(written(*term) for term in _terms(x))) if products else x


def _terms(x: Expression, sign: int = 1) -> list[Term]:
    if x.op is table.sub:
        return _terms(x.parts[0], sign) + _terms(x.parts[1], -sign)
    if x.op is table.neg:
        return _terms(x.parts[0], -sign)
    if x.op in (table.add, table.total):
        return [term for part in x.parts for term in _terms(part, sign)]
    number, factors = _factors(x)
    return [(sign * number, factors)]


def _factors(x: Expression) -> Term:
    if x.op == "number" and (number := exact(x.number or 0.0)) is not None:
        return number, {}
    if x.op is table.neg:
        powers = [(lifted(-1), 1), (x.parts[0], 1)]
    elif x.op in _PRODUCTS:
        powers = [(x.parts[0], 1), (x.parts[1], 1 if x.op is table.mul else -1)]
    elif (n := whole_power(x)) is not None:
        powers = [(x.parts[0], n)]
    else:
        return Fraction(1), {x: 1}
    number, factors = Fraction(1), dict[Expression, int]()
    for part, power in powers:
        inner, more = _factors(part)
        if not inner and power < 0:
            return Fraction(1), {x: 1}
        number *= inner**power
        for base, times in more.items():
            factors[base] = factors.get(base, 0) + times * power
    if max(abs(number.numerator), number.denominator) > 1e15:
        return Fraction(1), {x: 1}
    return number, {base: power for base, power in factors.items() if power}


def product_of(number: Fraction, factors: Factors) -> Expression:
    """The number, then the names, then the rest, over one fraction bar."""
    if not number:
        return ZERO
    factors = {base: factors[base] for base in _in_reading_order(factors)}
    for base, power in factors.items():
        turned = tidied(applied(table.sub, *base.parts[::-1])) if base.op is table.sub else base
        if number < 0 and power == 1 and turned not in factors and base.parts[0].op != "number":
            number, factors = -number, {turned if x is base else x: n for x, n in factors.items()}
            break  # −2(t − o) has become 2(o − t)
    is_decimal = 10**12 % number.denominator == 0 and not (
        number.denominator in (2, 4) and abs(number) < 1 and factors and min(factors.values()) < 0
    )
    top, bottom = (float(number), 1) if is_decimal else number.as_integer_ratio()
    above = [x if n == 1 else x**n for x, n in factors.items() if n > 0]
    below = [x if n == -1 else x**-n for x, n in factors.items() if n < 0]
    result = _multiplied(abs(top), above)
    if below or bottom != 1:
        result = result / _multiplied(bottom, below)
    return result if top > 0 else -result if result.parts or factors else lifted(top)


def _in_reading_order(factors: Factors) -> list[Expression]:
    """By rank, but a(1 − a) stays together."""
    places = {x: 2 * at for at, x in enumerate(sorted(factors, key=_rank))}
    for x in factors:
        if x.op is table.sub and x.parts[0] is ONE and x.parts[1] in places:
            places[x] = places[x.parts[1]] + 1
    return sorted(places, key=places.__getitem__)


def _rank(x: Expression) -> int:
    """πx, but x·ln(2)."""
    if x.is_fixed:
        return 0 if x.number == math.pi else 3
    return 1 if x.op == "symbol" else 2


def _multiplied(number: float, factors: list[Expression]) -> Expression:
    factors = [lifted(number)] * (number != 1) + factors
    return reduce(lambda a, b: applied(table.mul, a, b), factors) if factors else ONE


def sum_of(terms: Iterable[Term]) -> Expression:
    """Like terms are collected, and −a + b becomes b − a."""
    collected: dict[frozenset[tuple[Expression, int]], Term] = {}
    for number, factors in terms:
        before, first = collected.get(key := frozenset(factors.items()), (Fraction(0), factors))
        collected[key] = before + number, first
    kept = [term for term in collected.values() if term[0]]
    if len(kept) == 2 and kept[0][0] < 0 < kept[1][0] and min(kept[0][1].values(), default=1) > 0:
        kept.reverse()
    if not kept:
        return ZERO
    result = product_of(*kept[0])
    for number, factors in kept[1:]:
        result = applied(
            table.add if number > 0 else table.sub, result, product_of(abs(number), factors)
        )
    return result
