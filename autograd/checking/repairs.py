"""Mistakes that might explain a failure, each with the derivative that undoing it would give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations
from math import isclose, nan
from typing import Any

from stepgrad.autograd.checking.as_formula import read, shape, text
from stepgrad.autograd.checking.claim import Field, Point, Sample, attempt
from stepgrad.autograd.checking.edits import Edit, edits
from stepgrad.autograd.checking.slips import slips
from stepgrad.autograd.derivatives.expressions import in_order
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.rule import Rule

Repair = tuple[str | Callable[[], str], Field]  # words that are costly to write come as a function

_LOOKALIKES = ("sigmoid", "tanh", "tan", "atan", "log", "sqrt", "softplus", "silu")


def mix_ups(failure: Sample, rule: Rule, names: Sequence[str]) -> Iterator[Repair]:
    i = failure.claim.position

    def using(arrange: Callable[[float, list[float]], list[float]], position: int = i) -> Field:
        """The partial at `position` when (out, *inputs) are handed over in another way."""
        return lambda point: rule.partials(*arrange(rule.forward(*point), list(point)))[position]

    def swapping(j: int, k: int) -> Field:
        swap = {j: k, k: j}
        return using(lambda out, xs: [out, *(xs[swap.get(n, n)] for n in range(len(xs)))])

    def with_output_as(j: int) -> Field:
        return using(lambda out, xs: [out, *xs[:j], out, *xs[j + 1 :]])

    def with_input_as_output(j: int) -> Field:
        return using(lambda out, xs: [xs[j], *xs])

    for j, k in combinations(range(len(names)), 2):
        pair = f"{names[j]} and {names[k]}"
        if i in (j, k):
            other = using(lambda out, xs: [out, *xs], j + k - i)
            yield f"arguments swapped: the partials for {pair} are in each other's place", other
        else:
            yield f"arguments swapped: {pair} are mixed up in the formula", swapping(j, k)
    in_order = (
        "output used for input: the partials take (out, *inputs), in that order",
        using(lambda out, xs: [xs[0], out, *xs[1:]]),
    )
    if "out" in names:
        yield in_order
    for j, name in enumerate(names):
        words = f"output used for input: write {name} in place of out"
        if len(names) == 1 and _applies_again(rule, failure.point[0]):
            words += f" (function applied twice: out is already {rule.name}({name}))"
        yield words, with_input_as_output(j)
        yield f"input used for output: write out in place of {name}", with_output_as(j)
    yield in_order
    if len(names) > 1:
        for j in set(range(len(names))) - {i}:
            yield f"arguments swapped: {names[i]} and {names[j]} are mixed up", swapping(i, j)


def by_a_constant(wrong: list[Sample]) -> Iterator[Repair]:
    def precision(s: Sample) -> float:
        return abs(s.numerical.slope) / (s.numerical.error or 1e-300)

    clearest = max(wrong, key=precision)
    claim, claimed, slope = clearest.claim.derivative, clearest.claimed, clearest.numerical.slope
    if clearest.numerical.allows(-claimed):
        yield "sign flipped", lambda point: -claim(point)
    elif claimed and slope:
        ratio = f"{claimed / slope:.{3 if clearest.claim.single else 6}g}"
        text = f"constant factor: the rule gives {ratio} times the derivative"
        yield text, lambda point: claim(point) * (slope / claimed)
    if len({s.claimed for s in wrong}) > 1:
        side = "large" if claimed > slope else "small"
        text = f"constant term: the rule is too {side} by {abs(claimed - slope):.6g}"
        yield text, lambda point: claim(point) + (slope - claimed)


def of_calculus(failure: Sample, rule: Rule, names: Sequence[str]) -> Iterator[Repair]:
    claimed, by = failure.claim.derivative, Name(names[failure.claim.position])

    def undone(point: Point) -> Iterator[Edit]:
        formula, given = read(rule.textbook_forward, names, point), claimed(point)
        for words, about, excess in slips(formula, by) if formula is not None else ():
            yield words, about, partial(float, given - excess)

    return _at_each_point(failure, undone)


def of_the_pen(failure: Sample, rule: Rule, names: Sequence[str]) -> Iterator[Repair]:
    def edited(point: Point) -> Iterable[Edit]:
        numbers = (rule.forward(*point), *point)
        formula = read(rule.textbook_partials, ("out", *names), numbers, failure.claim.position)
        return () if formula is None else edits(formula)

    return _at_each_point(failure, edited)


def _at_each_point(failure: Sample, ways: Callable[[Point], Iterable[Edit]]) -> Iterator[Repair]:
    """Another point may take another branch, so each is read anew, and its parts matched up."""

    @cache
    def found(point: Point) -> dict[Any, Edit]:
        table, seen = {}, Counter[Any]()
        try:
            for way in ways(point):
                key = way[0], *map(shape, way[1])
                seen[key] += 1
                table[key, seen[key]] = way
        except MATH_ERRORS:
            pass
        return table

    def repaired(key: Any, point: Point) -> float:
        way = found(point).get(key)
        return way[2]() if way else failure.claim.derivative(point)

    def worded(way: Edit) -> str:
        return way[0].format(*map(text, way[1]))

    for key, way in found(failure.point).items():
        yield partial(worded, way), partial(repaired, key)


def lookalikes(failure: Sample, rule: Rule, names: Sequence[str], varies: bool) -> Iterator[Repair]:
    """What the claim is, or is out by, when no one step or edit explains it."""
    claimed, at = failure.claim.derivative, failure.claim.position

    def true(point: Point) -> float:
        return failure.claim.test(point).numerical.slope

    def if_it_is(other: Field) -> Field:
        return lambda p: true(p) if isclose(claimed(p), other(p), rel_tol=1e-9) else nan

    def as_for(other: Rule) -> Field:
        return if_it_is(lambda p: other.textbook_partials(rule.forward(*p), p[at])[0])

    def scaled(factor: Field, power: int) -> Field:
        return lambda point: claimed(point) * factor(point) ** power

    def of_input(j: int) -> Field:
        return lambda point: point[j]

    for name in _LOOKALIKES if varies else ():  # a constant looks like many things
        yield f"wrong formula: this is the derivative of {name}", as_for(BUILT_IN[name])
    yield "not differentiated: the rule gives the result itself", if_it_is(failure.claim.function)
    yield (
        f"branches swapped, or a sign: the rule gives the derivative at -{names[at]}",
        lambda p: claimed((*p[:at], -p[at], *p[at + 1 :])),
    )
    factors = {name: of_input(j) for j, name in enumerate(names)} | {"out": failure.claim.function}
    for name, factor in factors.items() if varies else ():
        yield f"missing factor: the derivative is {name} times the rule's", scaled(factor, 1)
        yield f"extra factor: the rule gives {name} times the derivative", scaled(factor, -1)


def _applies_again(rule: Rule, x: float) -> bool:
    """Whether the partials work out f(out), as 1 - tanh(out)**2 does."""
    out = rule.forward(x)
    twice = attempt(lambda point: rule.forward(*point), (out,))
    formula = read(rule.textbook_partials, ("out", "x"), (out, x))
    parts = in_order(formula) if formula is not None and twice != out else []
    return any(x.parts and isclose(x.number or 0, twice, rel_tol=1e-12) for x in parts)
