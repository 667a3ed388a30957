"""`check_rule`: test one operation's partial derivatives over its whole domain."""

from __future__ import annotations

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from math import inf, isfinite, nan
from random import Random
from typing import Any

from stepgrad.autograd.checking.claim import Claim, Point, Sample, attempt, probing
from stepgrad.autograd.checking.diagnosis import diagnose
from stepgrad.autograd.checking.mismatch import Inconclusive, mismatch
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.search import oddness, simplest_failure
from stepgrad.autograd.checking.survey import along, bases_for_lines, ordinary, scattered
from stepgrad.autograd.custom import Intervals, latest_named
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.rule import Rule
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
        counted = f"{self.judged} first"
        if self.second_order:
            counted += f" and {self.second_order} second"
        is_one = self.judged + self.second_order == 1
        agree = "derivative agrees" if is_one else "derivatives agree"
        unsure = f"; {self.skipped} could not be judged" if self.skipped else ""
        return f"{self.name}: {counted} {agree}{unsure}"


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
            samples += [s for taken in check.samples.values() for s in taken.values()]
    judged = Counter(s.claim.order for s in samples if s.verdict is not Verdict.UNSURE)
    return Report(rule.name, judged[1], len(samples) - judged.total(), judged[2])


def _rule_of(op: Any) -> Rule:
    if isinstance(op, (Rule, str)):
        return latest_named(op) if isinstance(op, str) else op
    name, module = getattr(op, "__name__", ""), getattr(op, "__module__", None) or ""
    if name in BUILT_IN and module.startswith("stepgrad."):
        return BUILT_IN[name]
    raise TypeError(
        "check_rule takes an operation from define_op or the table; "
        "for any other function of Values use check_grad(f, x)"
    )


def first_derivative(rule: Rule, position: int) -> Claim:
    def value(point: Point) -> float:
        return rule.forward(*point) if rule.domain is None or rule.domain(*point) else nan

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
        self.samples: defaultdict[Claim, dict[Point, Sample]] = defaultdict(dict)

    def run(self) -> AssertionError | None:
        points = scattered(self.claims[0], self.bounds, self.rng)
        count = max(160 // len(self.claims) ** 2, 20)
        for claim in self.claims:
            bases = bases_for_lines(claim, points, self.rng)[: min(len(self.claims), 2)]
            lines = [p for base in bases for p in along(claim, base, self.bounds, self.rng, count)]
            if error := self._sweep(claim, points + lines):
                return error
        return self._search(self.claims, []) or self._too_few() or self._second_order()

    def _fails(self, claim: Claim, point: Point, second_look: bool) -> bool:
        samples, kinks = self.samples[claim], self.rule.kinks
        if point not in samples:
            if not isfinite(attempt(claim.function, point)) or (kinks and kinks(*point) == 0):
                return False
            samples[point] = claim.test(point)
        sample = samples[point]
        if sample.verdict is Verdict.WRONG and second_look and sample.may_be_round_off():
            samples[point] = sample._replace(verdict=Verdict.UNSURE)
        return samples[point].verdict is Verdict.WRONG

    def _sweep(self, claim: Claim, points: list[Point]) -> AssertionError | None:
        wrong: list[Point] = []
        common = 0  # once the failure is beyond doubt, fewer points will do to describe it
        for index, point in enumerate(points):
            if (common < 30 or index % 6 == 0) and self._fails(claim, point, second_look=False):
                wrong.append(point)
                common += ordinary(point)
        # Round-off spoils far corners. It cannot explain a failure at many ordinary points.
        rare = common <= sum(map(ordinary, self.samples[claim])) / 5
        confirmed = (p for p in sorted(wrong, key=oddness) if self._fails(claim, p, rare))
        wrong = list(islice(confirmed, 4))
        return self._search([claim], wrong, second_look=rare) if wrong else None

    def _search(
        self, claims: Sequence[Claim], known: list[Point], second_look: bool = True
    ) -> AssertionError | None:
        def failing(point: Point) -> Claim | None:
            return next((c for c in claims if self._fails(c, point, second_look)), None)

        point = simplest_failure(lambda p: bool(failing(p)), self.bounds, known, self.rng)
        if point is None or (claim := failing(point)) is None:
            return None
        samples = self.samples[claim]
        mistake = diagnose(samples[point], list(samples.values()), self.rule, self.names)
        return mismatch(samples[point], self.rule.name, self.names, mistake)

    def _too_few(self) -> AssertionError | None:
        for claim, name in zip(self.claims, self.names, strict=True):
            samples = self.samples[claim].values()
            tally = Counter(s.verdict for s in samples)
            # Agreeing that 0 is 0 shows nothing, unless the derivative is zero everywhere.
            sloped = any(s.claimed for s in samples if isfinite(s.claimed) or s.numerical.sharp)
            judged = tally[Verdict.AGREES] + (0 if sloped else tally[Verdict.FLAT])
            if judged < (ENOUGH if not tally[Verdict.FLAT] else ENOUGH // 4):
                why = f"{judged} of the {len(samples)} at which it has a value"
                return Inconclusive(
                    f"too few points could be judged for d {self.rule.name} / d {name}: "
                    f"{why if samples else 'it has a value at none of those tried'}. "
                    "Declare domain=(low, high) "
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
            points = [p for p, s in self.samples[first].items() if s.verdict is not Verdict.UNSURE]
            count = max(60 // len(positions), 8)
            points = points[: count // 4] + self.rng.sample(points, min(count, len(points)))
            for j in positions:
                claim = Claim(partial(inside, first), partial(entry, i, j), j, order=2, of=i)
                known = [point for point in points if isfinite(attempt(claim.derivative, point))]
                if error := self._sweep(claim, known):
                    return error
        return None
