"""The slips of calculus: differentiate the forward formula again, with one step done wrongly."""

from __future__ import annotations

from collections.abc import Iterator
from math import log
from typing import Any

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import TESTS, Expression
from stepgrad.autograd.machinery.errors import or_undefined

INNER = "inner derivative forgotten: for {0}, the chain rule also needs the derivative of {1}"
EXPONENTIAL = "power rule used for an exponential: in {0} it is the exponent that varies"
_SUMS = (table.add, table.sub, table.total)

# Words with places for formulas, those formulas, and what the slip adds to the derivative.
Slip = tuple[str, tuple[Expression, ...], float]


def slips(formula: Expression, by: Any, upstream: float = 1.0) -> Iterator[Slip]:
    """Each way to get one step wrong in d formula / d `by`, outermost step first."""
    if not (steps := _steps(formula, by)):
        return
    right = sum(local * inner for _, local, inner in steps)
    try:
        for words, about, wrong in _wrong_ways(formula, steps, right):
            yield words, (formula, *about), upstream * (wrong - right)
    except (ArithmeticError, ValueError):  # the slip itself has no value here
        pass
    for part, local, _ in steps:
        yield from slips(part, by, upstream * local)


def slope(formula: Expression, by: Any) -> float:
    if formula.op == "symbol":
        return float(formula.key == by)
    return sum(local * inner for _, local, inner in _steps(formula, by))


def _steps(node: Expression, by: Any) -> list[tuple[Expression, float, float]]:
    """Each part that depends on `by`, with its local derivative and its own derivative."""
    if not node.parts or node.op in TESTS:
        return []
    rule: Any = node.op
    locals_ = rule.partials(node.number, *[part.number for part in node.parts])
    found = zip(node.parts, locals_, [slope(part, by) for part in node.parts], strict=True)
    return [step for step in found if step[2]]


def _wrong_ways(
    node: Expression, steps: list[tuple[Expression, float, float]], right: float
) -> Iterator[Slip]:
    part, local, inner = steps[0]
    numbers: list[Any] = [x.number for x in node.parts]
    base, n = _as_power(node)
    if node.op in _SUMS or (len(steps) > 1 and base is node):
        law = {table.mul: "the product rule", table.truediv: "the quotient rule"}
        name = law.get(node.op, "the derivative")  # type: ignore[arg-type]
        for each, a, b in steps if len(steps) > 1 else ():
            term = f"in {name} for {{0}}, the term that differentiates {{1}}"
            yield f"missing term: {term} is left out", (each,), right - a * b
            yield f"sign flipped: {term} has the wrong sign", (each,), right - 2 * a * b
        if node.op is table.mul:
            words = "product rule forgotten: the derivative of {0} is not the product of the two"
            yield words + " derivatives", (), inner * steps[1][2]
        if node.op is table.truediv and len(steps) > 1:
            words = "quotient rule forgotten: the derivative of {0} is not the quotient of the two"
            yield words + " derivatives", (), inner / steps[1][2]
    elif len(steps) == 1 and not (node.op is table.neg or _only_scales(node, part)):
        if part.parts:
            yield INNER, (part,), local
            yield "outer derivative forgotten: {0} is differentiated as just {1}", (part,), inner
            if len(numbers) == 1:
                words = "chain rule misapplied: the derivative of {0} is added to that of {1}"
                yield words + ", not multiplied by it", (part,), local + inner
        yield "sign flipped: in the derivative of {0}", (), -right
    if node.op is table.truediv and steps[-1][0] is node.parts[1]:
        yield "denominator not squared: in the quotient rule for {0}", (), right * numbers[1]
    if base is not node and (base is part or node.op is table.mul):
        u: Any = base.number
        yield "exponent not lowered: the derivative of {0} has a power one less", (), right * u
        yield "exponent raised: the derivative of {0} has a power one less", (), right * u * u
        yield "exponent not brought down: it is a factor of the derivative of {0}", (), right / n
        if base is part and len(steps) > 1 and part.parts:  # u * u
            yield INNER, (part,), 2 * local
    elif node.op is table.power and len(steps) == 1:
        a, x = numbers
        yield EXPONENTIAL, (), x * a ** (x - 1) * inner
        yield (
            "logarithm missing: the derivative of {0} has ln({1}) as a factor",
            (node.parts[0],),
            or_undefined(lambda: right / log(a)),
        )
    elif node.op is table.exp:
        yield EXPONENTIAL, (), right * numbers[0] / table.exp(1.0)


def _only_scales(node: Expression, part: Expression) -> bool:
    return node.op is table.mul or (node.op is table.truediv and part is node.parts[0])


def _as_power(node: Expression) -> tuple[Expression, float]:
    """The base and the exponent, however the power is written; else the node itself and 1."""
    if node.op is table.sqrt:
        return node.parts[0], 0.5
    if node.op is table.power and node.parts[0] is not node.parts[1]:
        return node.parts[0], node.parts[1].number or 1
    if node.op is table.mul:
        (a, m), (b, n) = map(_as_power, node.parts)
        if a is b:
            return a, m + n
    return node, 1
