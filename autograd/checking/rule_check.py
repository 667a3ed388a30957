"""`check_rule`: test one operation's partial derivatives over its whole domain."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import inf, isfinite, nan
from random import Random
from typing import Any

from stepgrad.autograd.checking.claim import Claim, Point, Sample, attempt, probing
from stepgrad.autograd.checking.diagnosis import diagnose
from stepgrad.autograd.checking.mismatch import Inconclusive, mismatch
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.search import simplest_failure
from stepgrad.autograd.checking.survey import along, scattered
from stepgrad.autograd.custom import Intervals
from stepgrad.autograd.derivatives import grad
from stepgrad.autograd.rule import Rule, rule_named
from stepgrad.autograd.table import BUILT_IN
from stepgrad.autograd.value import Value

ENOUGH = 20  # judged points for each input, without which a rule does not pass
LENGTHS = (2, 5)  # tried for an operation that takes any number of inputs


@dataclass(frozen=True)
class Report:
    """A passed check: how many comparisons were made, and how many could not be."""

    name: str
    judged: int
    skipped: int
    second_order: int  # 0 if the partials do not work on Values

    def __repr__(self) -> str:
        second = self.second_order or "no"
        return (
            f"{self.name}: {self.judged} first and {second} second derivatives agree; "
            f"{self.skipped} could not be judged"
        )


def check_rule(op: Rule | str | Callable[..., Any], seed: int = 0) -> Report:
    """Test an operation's derivatives against numerical ones, or raise `GradientMismatch`."""
    __tracebackhide__ = True  # pytest then shows the caller's line and the message
    rule, rng = _rule_of(op), Random(seed)
    samples: list[Sample] = []
    with probing():
        for arity in [rule.arity] if rule.arity else LENGTHS:
            check = _Check(rule, arity, rng)
            if error := check.run():
                raise error
            samples += check.samples
    judged = Counter(s.claim.order for s in samples if s.verdict is not Verdict.UNSURE)
    return Report(rule.name, judged[1], len(samples) - judged.total(), judged[2])


def _rule_of(op: Any) -> Rule:
    if isinstance(op, (Rule, str)):
        return rule_named(op) if isinstance(op, str) else op
    name, module = getattr(op, "__name__", ""), getattr(op, "__module__", None) or ""
    if name in BUILT_IN and module.startswith("stepgrad."):
        return BUILT_IN[name]
    raise TypeError(
        "check_rule takes an operation from define_op or the table; "
        "for any other function of Values use check_grad(f, x)"
    )


def first_derivative(rule: Rule, position: int) -> Claim:
    def value(point: Point) -> float:
        return rule.forward(*point) if rule.domain is None or rule.domain(*point) else nan  # type: ignore[no-any-return]

    return Claim(
        value, lambda point: rule.partials(rule.forward(*point), *point)[position], position
    )


def input_names(rule: Rule, arity: int) -> list[str]:
    parameters = list(inspect.signature(rule.partials).parameters.values())[1 : arity + 1]
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names if len(names) == arity else [f"x{i + 1}" for i in range(arity)]


class _Check:
    """One rule with one number of inputs, and the samples taken so far."""

    def __init__(self, rule: Rule, arity: int, rng: Random) -> None:
        self.rule, self.rng, self.names = rule, rng, input_names(rule, arity)
        declared = rule.domain if isinstance(rule.domain, Intervals) else None
        self.bounds = [declared.of(i) if declared else (-inf, inf) for i in range(arity)]
        self.claims = [first_derivative(rule, i) for i in range(arity)]
        self.samples: list[Sample] = []
        self.test = cache(self._test)

    def run(self) -> AssertionError | None:
        points = scattered(self.claims[0], self.bounds, self.rng)
        for claim in self.claims:
            for point in points:
                self.test(claim, point)
            for base in self._bases(claim, points):
                count = max(160 // len(self.claims) ** 2, 20)
                for point in along(claim, base, self.bounds, self.rng, count):
                    self.test(claim, point)
            if any(s.verdict is Verdict.WRONG for s in self.samples):
                break
        return self._search(self.claims) or self._too_few() or self._second_order()

    def _test(self, claim: Claim, point: Point) -> Verdict:
        kinks = self.rule.kinks
        if not isfinite(attempt(claim.function, point)) or (kinks and kinks(*point) == 0):
            return Verdict.UNSURE
        self.samples.append(claim.test(point))
        return self.samples[-1].verdict

    def _bases(self, claim: Claim, points: list[Point]) -> list[Point]:
        """Points to draw lines through: if possible, ones where the function is not flat."""
        usable = [p for p in points if len(points) < 30 or all(0.1 < abs(x) < 4 for x in p)]
        usable = self.rng.sample(usable or points, len(usable or points))
        values = Counter(attempt(claim.function, point) for point in points)
        usable.sort(key=lambda point: values[attempt(claim.function, point)] > 3)
        rare = [p for p in points[:3] if len(values) < 6]  # what `scattered` had to hunt for
        return (rare + usable)[: min(len(self.claims), 2)]

    def _search(self, claims: Sequence[Claim]) -> AssertionError | None:
        known = [s for s in self.samples if s.verdict is Verdict.WRONG]
        claims = [known[0].claim] if known else claims

        def failing(point: Point) -> Claim | None:
            return next((c for c in claims if self.test(c, point) is Verdict.WRONG), None)

        seen = [s.point for s in known]
        point = simplest_failure(lambda p: bool(failing(p)), self.bounds, seen, self.rng)
        if point is None or (claim := failing(point)) is None:
            return None
        failure = next(s for s in self.samples if s.claim is claim and s.point == point)
        samples = [s for s in self.samples if s.claim is claim]
        mistake = diagnose(failure, samples, self.rule, self.names)
        return mismatch(failure, self.rule.name, self.names, mistake)

    def _too_few(self) -> AssertionError | None:
        for claim, name in zip(self.claims, self.names, strict=True):
            samples = [s for s in self.samples if s.claim is claim]
            tally = Counter(s.verdict for s in samples)
            # Agreeing that 0 is 0 shows nothing, unless the derivative is zero everywhere.
            sloped = any(s.claimed for s in samples if isfinite(s.claimed) or s.numerical.sharp)
            judged = tally[Verdict.AGREES] + (0 if sloped else tally[Verdict.FLAT])
            if judged < (ENOUGH if not tally[Verdict.FLAT] else ENOUGH // 4):
                return Inconclusive(
                    f"too few points could be judged for d {self.rule.name} / d {name}: {judged} "
                    f"of the {len(samples)} at which it has a value. Declare domain=(low, high) "
                    "where the function is smooth, and see that its partials are finite there."
                )
        return None

    def _second_order(self) -> AssertionError | None:
        """Differentiate the partials as a graph, and compare with how they change on floats."""

        @cache
        def row(i: int, point: Point) -> Sequence[float]:
            inputs = [Value(x) for x in point]
            try:
                found = self.rule.partials(self.rule(*inputs), *inputs)[i]
            except (TypeError, AttributeError):  # written for floats alone, as with math.cos
                return [nan] * len(inputs)
            return grad(found, inputs) if isinstance(found, Value) else [0.0] * len(inputs)

        def entry(i: int, j: int, point: Point) -> float:
            return row(i, point)[j]

        def inside(claim: Claim, point: Point) -> float:
            return claim.derivative(point) if isfinite(claim.function(point)) else nan

        positions = range(len(self.claims))
        for i, first in enumerate(self.claims):
            points = [s.point for s in self.samples if s.claim is first]
            count = max(60 // len(positions), 8)
            points = points[: count // 4] + self.rng.sample(points, min(count, len(points)))
            for j in positions:
                claim = Claim(partial(inside, first), partial(entry, i, j), j, order=2, of=i)
                for point in points:
                    known = isfinite(attempt(claim.derivative, point))
                    if known and self.test(claim, point) is Verdict.WRONG:
                        return self._search([claim])
        return None
