"""`check_rule`: test one operation's partial derivatives over its whole domain."""

from __future__ import annotations

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, islice
from math import inf, isfinite, nan
from random import Random
from typing import Any

from stepgrad.autograd.backward import gradients
from stepgrad.autograd.checking.claim import Claim, Point, Sample, attempt, probing
from stepgrad.autograd.checking.diagnosis import diagnose
from stepgrad.autograd.checking.mismatch import Inconclusive, mismatch
from stepgrad.autograd.checking.numerical import Verdict, is_smooth
from stepgrad.autograd.checking.precision import is_single
from stepgrad.autograd.checking.search import oddness, simplest_failure
from stepgrad.autograd.checking.survey import (
    Bounds,
    along,
    bases_for_lines,
    classes,
    into,
    ordinary,
    scattered,
    ties,
)
from stepgrad.autograd.custom import Intervals, latest_named
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.machinery.signatures import (
    positional_names,
)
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
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        counted = f"{self.judged} first"
        if self.second_order:
            counted += f" and {self.second_order} second"
        is_one = self.judged + self.second_order == 1
        agree = "derivative agrees" if is_one else "derivatives agree"
        unsure = f"; {self.skipped} could not be judged" if self.skipped else ""
        found = f"{counted} {agree}{unsure}" if self.judged else "no derivative could be judged"
        return "; ".join([f"{self.name}: {found}", *self.notes])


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
    return Report(rule.name, judged[1], len(samples) - judged.total(), judged[2], check.notes())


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


def labels(rule: Rule, bounds: Bounds) -> set[int]:
    """The inputs for which the partials give None."""
    rng = Random(0)
    for _ in range(40):
        point = [into(rng.choice((0.0, 1.0, 0.5, rng.uniform(-4, 4))), *b) for b in bounds]
        try:
            found = inspect.unwrap(rule.partials)(rule.forward(*point), *point)
            return {i for i, partial in enumerate(found) if partial is None}
        except Exception:  # outside the domain, or a fault that the check will come to
            continue
    return set()


def input_names(rule: Rule, arity: int) -> list[str]:
    names = positional_names(rule.partials)[1 : arity + 1]
    return names if len(names) == arity else [f"x{i + 1}" for i in range(arity)]


class _Check:
    """One rule with one number of inputs, and the samples taken so far."""

    def __init__(self, rule: Rule, arity: int, rng: Random) -> None:
        self.rule, self.rng, self.names = rule, rng, input_names(rule, arity)
        declared = rule.domain if isinstance(rule.domain, Intervals) else None
        limits = [declared.of(i) if declared else (-inf, inf) for i in range(arity)]
        self.bounds: Bounds = [(low, high, ()) for low, high in limits]
        self.labels = labels(rule, self.bounds) if arity > 1 else set()
        for i in self.labels:
            value = first_derivative(rule, i).function
            self.bounds[i] = (*limits[i], classes(value, self.bounds, i))
        self.claims = [first_derivative(rule, i) for i in range(arity) if i not in self.labels]
        self.samples: defaultdict[Claim, dict[Point, Sample]] = defaultdict(dict)

    def run(self) -> AssertionError | None:
        if not self.claims:
            return Inconclusive(f"every partial of {self.rule.name} is None: nothing to check")
        points = scattered(self.claims[0], self.bounds, self.rng)
        plain = [p for p in points[::-1] if round(p[self.claims[0].position], 2) not in p][:40]
        fields = [field for c in self.claims for field in (c.function, c.derivative)]
        if any(is_single(partial(attempt, field), plain) for field in fields):
            self.claims = [replace(claim, single=True) for claim in self.claims]
        count = max(160 // len(self.claims) ** 2, 20)
        for claim in self.claims:
            bases = bases_for_lines(claim, points, self.rng)[: min(len(self.bounds), 2)]
            lines = [p for base in bases for p in along(claim, base, self.bounds, self.rng, count)]
            if error := self._sweep(claim, points + lines):
                return error
        error = self._search(self.claims, []) or self._ties() or self._too_few()
        return error or (None if self.claims[0].single else self._second_order())

    def notes(self) -> tuple[str, ...]:
        notes = [f"{self.names[i]} takes no gradient" for i in sorted(self.labels)]
        return (*notes, *["judged to 0.1%, as it works in float32"] * self.claims[0].single)

    def _fails(self, claim: Claim, point: Point, second_look: bool) -> bool:
        samples, kinks = self.samples[claim], self.rule.kinks
        if point not in samples:
            if not isfinite(attempt(claim.function, point)) or (kinks and kinks(*point) == 0):
                return False
            samples[point] = claim.test(point)
        sample = samples[point]
        if sample.verdict is Verdict.WRONG and second_look and self._lost_digits(sample):
            samples[point] = sample._replace(verdict=Verdict.UNSURE)
        return samples[point].verdict is Verdict.WRONG

    def _lost_digits(self, sample: Sample) -> bool:
        """Whether the forward is too rough here to be trusted, along this input or another.

        At z = 35, y * log(1 - sigmoid(z)) is a straight line in y, with a slope that is 1% out.
        """
        if not isfinite(sample.claimed):
            return False
        if sample.may_be_round_off():
            return True
        if all(x == 0 or 0.05 < abs(x) < 4 for x in sample.point):
            return False
        others = (c.test(sample.point) for c in self.claims if c.position != sample.claim.position)
        return any(
            s.verdict is Verdict.UNSURE or (s.verdict is Verdict.WRONG and s.may_be_round_off())
            for s in others
        )

    def _ties(self) -> AssertionError | None:
        """max(a, b) has a kink at a = b, but max(x, x) is smooth: its two partials must add up."""

        def both(a: Claim, b: Claim, point: Point) -> float:
            return a.derivative(point) + b.derivative(point)

        for a, b in combinations(self.claims, 2):
            claim = replace(a, derivative=partial(both, a, b), tied=b.position)
            for point in ties(self.bounds, (a.position, b.position)):
                if self._fails(claim, point, second_look=True):
                    return self._mismatch(claim, point)
        return None

    def _sweep(self, claim: Claim, points: list[Point]) -> AssertionError | None:
        wrong: list[Point] = []
        common = 0  # once the failure is beyond doubt, fewer points will do to describe it
        for index, point in enumerate(points):
            if (common < 30 or index % 6 == 0) and self._fails(claim, point, second_look=False):
                wrong.append(point)
                common += ordinary(point)
        # Round-off spoils far corners. It cannot explain a failure at many ordinary points.
        rare = common <= sum(map(ordinary, self.samples[claim])) / 5
        # A formula that is wrong is the bigger news, if it also has no value somewhere.
        finite = [p for p in wrong if isfinite(self.samples[claim][p].claimed)]
        wrong = sorted(wrong if rare else finite or wrong, key=oddness)
        confirmed = (p for p in wrong if self._fails(claim, p, rare))
        wrong = list(islice(confirmed, 4))
        return self._search([claim], wrong, second_look=rare) if wrong else None

    def _search(
        self, claims: Sequence[Claim], known: list[Point], second_look: bool = True
    ) -> AssertionError | None:
        def failing(point: Point) -> Claim | None:
            found = (c for c in claims if self._fails(c, point, second_look))
            return next((c for c in found if not known or is_like_known(c, point)), None)

        def is_like_known(claim: Claim, point: Point) -> bool:
            return len({isfinite(self.samples[claim][p].claimed) for p in (point, known[0])}) == 1

        point = simplest_failure(lambda p: bool(failing(p)), self.bounds, known, self.rng)
        if point is None or (claim := failing(point)) is None:
            return None
        return self._mismatch(claim, point)

    def _mismatch(self, claim: Claim, point: Point) -> AssertionError:
        samples = self.samples[claim]
        mistake = diagnose(samples[point], list(samples.values()), self.rule, self.names)
        return mismatch(samples[point], self.rule.name, self.names, mistake)

    def _too_few(self) -> AssertionError | None:
        for claim in self.claims:
            name, samples = self.names[claim.position], self.samples[claim].values()
            tally = Counter(s.verdict for s in samples)
            # Agreeing that 0 is 0 shows nothing, unless the derivative is zero everywhere.
            sloped = any(s.claimed for s in samples if isfinite(s.claimed) or s.numerical.sharp)
            judged = tally[Verdict.AGREES] + (0 if sloped else tally[Verdict.FLAT])
            if judged < (ENOUGH if not tally[Verdict.FLAT] else ENOUGH // 4):
                why = f"{judged} of the {len(samples)} at which it has a value"
                return Inconclusive(
                    f"too few points could be judged for d {self.rule.name} / d {name}: "
                    f"{why if samples else 'it has a value at none of those tried'}. "
                    "Declare domain=(low, high) where the function is smooth. If it is random, or "
                    "rounds its result (round, float16), it has too little precision to be checked."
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
                raise NumericalError from None  # like an overflow, it counts against nothing
            slopes = gradients(found) if isinstance(found, Value) else {}
            return [slopes.get(x, 0.0) for x in inputs]

        def entry(i: int, j: int, point: Point) -> float:
            return row(i, point)[j]

        def inside(claim: Claim, point: Point) -> float:
            return claim.derivative(point) if isfinite(claim.function(point)) else nan

        positions = [claim.position for claim in self.claims]
        for i, first in zip(positions, self.claims, strict=True):
            points = [p for p, s in self.samples[first].items() if s.verdict is not Verdict.UNSURE]
            count = max(60 // len(positions), 8)
            points = points[: count // 4] + self.rng.sample(points, min(count, len(points)))
            zeros = [p for p, s in self.samples[first].items() if 0 in p and isfinite(s.claimed)]
            points += [p for p in zeros[-12:] if is_smooth(first.curves(p)[0], p[i])]
            for j in positions:
                claim = Claim(partial(inside, first), partial(entry, i, j), j, order=2, of=i)
                found = {point: attempt(claim.derivative, point) for point in points}
                if sum(map(isfinite, found.values())) < len(found) / 2:
                    continue  # it is not written for Values
                known = [point for point in found if found[point] != inf]
                if error := self._sweep(claim, known):
                    return error
        return None
