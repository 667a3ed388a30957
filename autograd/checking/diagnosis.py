"""From where a claim fails, and by how much, to the mistake that its author probably made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import inf, isnan

from stepgrad.autograd.checking.claim import Field, Point, Sample, attempt
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.survey import ordinary
from stepgrad.autograd.rule import Rule

Repair = tuple[str, Field]  # a mistake, and the derivative that undoing it would give


def diagnose(failure: Sample, samples: Sequence[Sample], rule: Rule, names: Sequence[str]) -> str:
    """The likely mistake behind `failure`, given all the samples of its claim."""
    if failure.claim.order == 2:
        return (
            "the partials are right on floats but not as a graph: they use detach(), .data, "
            "another operation with a wrong rule, or a branch that holds at one point only"
        )
    wrong = [failure, *(s for s in samples if s.verdict is Verdict.WRONG)]
    right = [s for s in samples if s.verdict in (Verdict.AGREES, Verdict.FLAT)]
    repairs = [*_number_repairs(wrong), *_rule_repairs(failure, rule, names)]
    # A flat branch is right under most mistakes, so it is no sign that only the other is wrong.
    sloped = [s for s in right if s.verdict is Verdict.AGREES]
    if not _in_places(wrong, sloped) and (everywhere := _fitting(repairs, wrong, right)):
        return everywhere
    there = "the formula has no value" if isnan(failure.claimed) else _fitting(repairs, wrong, [])
    if _in_places(wrong, right):
        where = _region([s.point for s in wrong], [s.point for s in right], names)
        return f"one branch is wrong: it fails {where}" + (f" (there, {there})" if there else "")
    if not there and not any(s.claimed for s in wrong):
        return "derivative left out: the rule gives 0, but the result depends on this input"
    return there or "none of the usual ones; derive the formula again, and mind the chain rule"


def diagnose_point(failure: Sample, others: dict[str, float]) -> str:
    """The likely mistake when there is one point to go by. `others` are the other gradients."""
    if failure.claimed == 0:
        return "no gradient arrives: look for .data, detach() or no_grad() on the way"
    for name, claimed in others.items():
        if failure.numerical.allows(claimed) and claimed != -failure.claimed:
            return f"arguments swapped: this is the gradient given for {name}"
    found = _fitting(list(_number_repairs([failure])), [failure], [])
    return found or "a gradient flows where the function is flat"


def _fitting(repairs: list[Repair], wrong: list[Sample], right: list[Sample]) -> str:
    """The mistakes whose undoing mends the wrong samples and spoils none of the right ones."""

    def share(repaired: Field, samples: list[Sample]) -> float:
        def fits(s: Sample) -> bool:
            found = attempt(repaired, s.point)
            mended = abs(found - s.numerical.slope) < 1e-4 * abs(s.claimed - s.numerical.slope)
            still_flat = found == s.claimed == 0 and s.verdict is not Verdict.WRONG
            return mended or s.numerical.allows(found) or still_flat

        samples = [s for s in samples if s.numerical.sharp or not s.numerical.slope] or samples
        return sum(map(fits, samples)) / len(samples) if samples else 1.0

    # A repaired formula may overflow or round off at a few extreme points.
    found = [text for text, fix in repairs if share(fix, wrong) > 0.95 and share(fix, right) > 0.9]
    by_kind: dict[str, str] = {}
    for text in found:
        by_kind.setdefault(text.partition(":")[0], text)
    return "; or ".join(list(by_kind.values())[:2])


def _rule_repairs(failure: Sample, rule: Rule, names: Sequence[str]) -> Iterator[Repair]:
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
        yield f"output used for input: write {name} in place of out", with_input_as_output(j)
        yield f"input used for output: write out in place of {name}", with_output_as(j)
    yield in_order
    if len(names) > 1:
        for j in set(range(len(names))) - {i}:
            yield f"arguments swapped: {names[i]} and {names[j]} are mixed up", swapping(i, j)


def _number_repairs(wrong: list[Sample]) -> Iterator[Repair]:
    def precision(s: Sample) -> float:
        return abs(s.numerical.slope) / (s.numerical.error or 1e-300)

    clearest = max(wrong, key=precision)
    claim, claimed, slope = clearest.claim.derivative, clearest.claimed, clearest.numerical.slope
    if clearest.numerical.allows(-claimed):
        yield "sign flipped", lambda point: -claim(point)
    elif claimed and slope:
        text = f"constant factor: the rule gives {claimed / slope:.6g} times the derivative"
        yield text, lambda point: claim(point) * (slope / claimed)
    if len({s.claimed for s in wrong}) > 1:
        side = "large" if claimed > slope else "small"
        text = f"constant term: the rule is too {side} by {abs(claimed - slope):.6g}"
        yield text, lambda point: claim(point) + (slope - claimed)


def _in_places(wrong: list[Sample], right: list[Sample]) -> bool:
    """Whether the claim holds at many ordinary points. Far out, wrong formulas can agree too."""
    return sum(ordinary(s.point) for s in right) > sum(ordinary(s.point) for s in wrong) / 12


def _region(wrong: list[Point], right: list[Point], names: Sequence[str]) -> str:
    """The simplest description that holds for the failures and for few other points."""
    regions: dict[str, Callable[[Point], bool]] = {}

    def add(text: str, measure: Callable[[Point], float], low: float, high: float) -> None:
        if all(low <= measure(point) <= high for point in wrong):
            regions[text] = lambda point: low <= measure(point) <= high

    def describe_input(i: int) -> None:
        def value(point: Point) -> float:
            return point[i]

        def size(point: Point) -> float:
            return abs(point[i])

        add(f"for {names[i]} < 0", value, -inf, 0)
        add(f"for {names[i]} > 0", value, 0, inf)
        for name, measure in ((names[i], value), (f"|{names[i]}|", size)):
            low, high = min(map(measure, wrong)), max(map(measure, wrong))
            add(f"for {name} above about {low:.3g}", measure, low, inf)
            add(f"for {name} below about {high:.3g}", measure, -inf, high)
            add(f"for {name} from about {low:.3g} to {high:.3g}", measure, low, high)

    def describe_pair(i: int, j: int) -> None:
        add(f"for {names[i]} < {names[j]}", lambda p: p[j] - p[i], 0, inf)
        add(f"for {names[i]} > {names[j]}", lambda p: p[i] - p[j], 0, inf)

    if len(set(wrong)) == 1:
        return "at this point alone"
    for i in range(len(names)):
        describe_input(i)
    for i, j in combinations(range(len(names)), 2):
        describe_pair(i, j)
    # A range fitted to the failures always looks a little better than a true sign or order does.
    return min(regions, key=lambda text: sum(map(regions[text], right)) + 8 * ("about" in text))
