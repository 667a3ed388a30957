"""From where a claim fails, and by how much, to the mistake that its author probably made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from math import isfinite

from stepgrad.autograd.checking import repairs
from stepgrad.autograd.checking.as_formula import read, shape
from stepgrad.autograd.checking.claim import Field, Sample, attempt
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.regions import region, sets_in_gradually
from stepgrad.autograd.checking.survey import ordinary
from stepgrad.autograd.rule import Rule

EVIDENCE = 4  # failing points needed to name a mistake: some constant factor fits any one point
WITNESSES = 20  # points on which a repair is tried


def diagnose(failure: Sample, samples: Sequence[Sample], rule: Rule, names: Sequence[str]) -> str:
    """The likely mistake behind `failure`, given all the samples of its claim."""
    if failure.claim.order == 2:
        return (
            "the partials are right on floats but not as a graph: they use detach(), .data, "
            "abs or a branch at a point where the function is smooth, or an operation with a "
            "wrong rule"
        )
    if failure.claim.tied is not None:
        a, b = names[failure.claim.position], names[failure.claim.tied]
        return (
            f"tie mishandled: at {a} = {b} the two partials add up to {failure.claimed:.6g}, so "
            f"one Value passed as both gets a wrong gradient; they must share "
            f"{failure.numerical.slope:.6g} between them"
        )
    wrong = [s for s in samples if s.verdict is Verdict.WRONG]
    # A formula that has no value in places is one mistake, and one that is wrong is another.
    wrong = [s for s in wrong if isfinite(s.claimed) == isfinite(failure.claimed)]
    right = [s for s in samples if s.verdict in (Verdict.AGREES, Verdict.FLAT)]
    in_places = _in_places(wrong, right)
    is_everywhere = isfinite(failure.claimed) and len(wrong) > EVIDENCE and not in_places
    places = [s.point for s in wrong], [s.point for s in right]
    where = region(*places, names) if right and not is_everywhere else ""
    if not isfinite(failure.claimed):
        return (
            f"undefined partial: it fails {where or 'everywhere'} (there, the formula has no "
            "value), though the function is smooth; look for a division by 0, or a log or root "
            "that needs or_undefined"
        )
    if len(wrong) < EVIDENCE or where.startswith("only"):
        return f"wrong in a special case: it fails {where or 'here'}"

    def explain(spared: list[Sample]) -> str:
        return _explanation(_witnesses(wrong), _witnesses(spared), rule, names)

    # A flat branch is right under most mistakes, so it is no sign that only the other is wrong.
    sloped = [s for s in right if s.verdict is Verdict.AGREES]
    if not _in_places(wrong, sloped) and (everywhere := explain(right)):
        return everywhere
    if not in_places:
        return explain([]) or "none of the usual ones; derive the formula again, step by step"
    is_half = where.endswith(" 0") and "about" not in where
    may_drift = sloped and not is_half and not _forks(_witnesses(wrong), sloped, rule, names)
    if may_drift and sets_in_gradually(wrong, sloped):
        pen = repairs.of_the_pen((some := _witnesses(wrong))[0], rule, names)
        return "".join(_fitting(pen, some, _witnesses(right))) or (
            f"close but not exact: the error grows gradually, and shows {where}; look for an "
            "approximation, or a small constant that the forward and the partials do not share"
        )
    there = explain([])
    return f"one branch is wrong: it fails {where}" + (f" (there, {there})" if there else "")


def diagnose_point(failure: Sample, others: dict[str, Sample]) -> str:
    """What one point shows, which is little. `others` are the samples for all the inputs."""
    claimed, slope = failure.claimed, failure.numerical.slope
    for name, other in others.items():
        is_mutual = failure.numerical.allows(other.claimed) and other.numerical.allows(claimed)
        if is_mutual and claimed != -other.claimed:
            return f"arguments swapped: it has changed places with the gradient for {name}"
    if claimed == 0:
        return "no gradient arrives: look for .data, detach() or no_grad() on the way"
    if failure.numerical.allows(0):
        return "a gradient flows where the function is flat"
    ratio = f"{claimed / slope:.6g}"
    return f"one point cannot tell; here the gradient is {ratio} times the numerical one"


def _explanation(wrong: list[Sample], right: list[Sample], rule: Rule, names: Sequence[str]) -> str:
    """The likeliest mistakes that fit."""
    case = wrong[0], rule, names
    if not any(s.claimed for s in wrong):
        swapped = "".join(_fitting(repairs.mix_ups(*case), wrong, right)) if not right else ""
        left_out = "derivative left out: the rule gives 0, but the result depends on this input"
        is_branch = any(s.claimed for s in right)
        return swapped or ("" if is_branch else left_out)

    def fitting(*kinds: Iterable[repairs.Repair], most: int = 1) -> list[str]:
        return _fitting(chain(*kinds), wrong, right, most)

    plain, step = fitting(repairs.by_a_constant(wrong)), fitting(repairs.of_calculus(*case))
    mixed = fitting(repairs.mix_ups(*case), most=2)
    # A slip of the pen can give the very numbers that a slip of calculus does.
    pen = [] if plain or mixed else fitting(repairs.of_the_pen(*case))
    found = plain + step + mixed + pen
    if not found:
        found = fitting(repairs.lookalikes(*case, varies=len({s.claimed for s in wrong}) > 1))
    by_kind: dict[str, str] = {}
    for said in found:
        by_kind.setdefault(said.partition(":")[0], said)
    return "; or ".join(list(by_kind.values())[:2])


def _witnesses(samples: list[Sample]) -> list[Sample]:
    """A spread of the clearest samples, led by one of no special numbers."""
    clear = [s for s in samples if s.numerical.sharp or not s.numerical.slope] or samples
    clear.sort(key=lambda s: (not ordinary(s.point), any(round(x, 2) == x for x in s.point)))
    return clear[:: len(clear) // WITNESSES + 1]


def _fitting(
    candidates: Iterable[repairs.Repair], wrong: list[Sample], right: list[Sample], most: int = 1
) -> list[str]:
    """The mistakes whose undoing mends the wrong samples and spoils none of the right ones."""

    def fits(repaired: Field, s: Sample) -> bool:
        found = attempt(repaired, s.point)
        mended = abs(found - s.numerical.slope) < 1e-4 * abs(s.claimed - s.numerical.slope)
        still_flat = abs(found) < 1e-12 and s.claimed == 0 and s.verdict is not Verdict.WRONG
        return mended or s.numerical.allows(found) or still_flat

    def fits_all(repaired: Field, samples: list[Sample]) -> bool:
        excuses = len(samples) // 4  # a repaired formula may overflow or round off far out
        for s in samples:
            if not fits(repaired, s):
                excuses -= 1
                if excuses < 0 or ordinary(s.point):
                    return False
        return True

    by_kind: dict[str, str] = {}
    for words, repaired in candidates:
        if fits_all(repaired, wrong) and fits_all(repaired, right):
            said = words if isinstance(words, str) else words()
            by_kind.setdefault(said.partition(":")[0], said)
            if len(by_kind) == most:
                break
    return list(by_kind.values())


def _forks(wrong: list[Sample], right: list[Sample], rule: Rule, names: Sequence[str]) -> bool:
    """Whether the forward works by one formula where the claim fails, and another where not."""
    taken = [
        {shape(x) for s in some if (x := read(rule.textbook_forward, names, s.point)) is not None}
        for some in (wrong[:6], _witnesses(right)[:6])
    ]
    return all(taken) and bool(taken[1] - taken[0])


def _in_places(wrong: list[Sample], right: list[Sample]) -> bool:
    """Whether the claim holds at many points. At 1, a tie or far out, wrong formulas agree too."""
    return sum(map(_is_typical, right)) > sum(map(_is_typical, wrong)) / 12


def _is_typical(s: Sample) -> bool:
    x = s.point[s.claim.position]
    return ordinary(s.point) and round(x, 2) != x
