"""Losses as losses: the textbook's formulas, a batch's mean, and the short way back, dz = p − y."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from fractions import Fraction as Ratio
from math import isclose

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import applied, symbol
from stepgrad.autograd.graph.costs import Loss, find_losses, mean_of
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.formulas import Definitions
from stepgrad.autograd.notation.tree import (
    MINUS,
    Brackets,
    Equation,
    Fraction,
    Function,
    Marked,
    Math,
    Name,
    Number,
    Power,
    answer,
    derivative,
    equation,
    joined,
    operand,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import LISTED, Step, more_note, sentences

TERMS = 6  # a longer sum is cut short with dots, and a neuron lists no more of its weights
ONE = Number(1)


def short_sum(terms: Sequence[Math]) -> Math:
    return joined("+", terms if len(terms) <= TERMS else [*terms[:3], "⋯", terms[-1]])


def call(function: str, argument: Math) -> Math:
    return row(Function(function), Brackets(argument))


def term(kind: str, a: Math, y: Math) -> tuple[Math, Math]:
    """A sign, and what the loss adds up, entry by entry. For logits, `a` is the probabilities."""
    if kind == "squares":
        return "", Power(Brackets(row(a, "−", y)), Number(2))
    if kind == "hinge":
        return "", call("relu", row(ONE, "−", y, "⊙", a))
    yes = row(y, "⊙", call("log", a))
    no = row(Brackets(row(ONE, "−", y)), "⊙", call("log", row(ONE, "−", a)))
    return MINUS, Brackets(yes if kind == "classes" else row(yes, "+", no))


def slope(loss: Loss, a: Math, y: Math, count: Math | None, times: str = "·") -> Math:
    """d output / d prediction. `count` is the M of a batch; for logits, `a` is the probability."""
    body: Math = row(a, "−", operand(y))
    if loss.kind == "hinge":
        on = Brackets(row(ONE, "−", operand(y), times, operand(a)))
        body = row(MINUS, operand(y), times, Function("relu"), "′", on)
    elif loss.kind == "binary":
        body = row(MINUS, Fraction(y, a), "+", Fraction(row(ONE, "−", y), row(ONE, "−", a)))
    front = front_of(loss, count)
    return row(front, "·", Brackets(body)) if front else body


def front_of(loss: Loss, count: Math | None) -> Math | None:
    """The factor that all of a loss's derivatives have, such as 2/M."""
    scale = loss.factor * (2 if loss.kind == "squares" else 1)
    return coefficient(scale if count else scale * loss.weight, count)


def coefficient(number: float, below: Math | None = None) -> Math | None:
    """`number / below` as a book has it: 1/2, 2/M, 1/(3M); None for 1."""
    ratio = Ratio(number).limit_denominator(100_000)
    above, under = (ratio.numerator, ratio.denominator)
    if not isclose(ratio, number, rel_tol=1e-12) or above > 9:
        return Fraction(Number(number), below) if below else Number(number)
    if below:
        return Fraction(_whole(above), row(_whole(under), "·", below) if under > 1 else below)
    return (
        Fraction(_whole(above), _whole(under))
        if under > 1
        else _whole(above)
        if above != 1
        else None
    )


def _whole(number: int) -> Number:
    return Number(number, significant=max(4, len(str(number))))


def free_name(texts: Sequence[str], snapshot: Snapshot) -> Name:
    """The first of `texts` that neither a label nor the output has taken."""
    taken = {node.name for node in snapshot.nodes if node.labelled or node is snapshot.output}
    text = next((x for x in texts if x not in taken), texts[0])
    while text in taken:
        text += "′"
    return Name(text)


def batch_size(loss: Loss) -> int:
    """The M of its weight 1/M; 0 if its weight is no such thing."""
    count = round(1 / loss.weight) if 1e-9 < loss.weight < 1 else 0
    return count if count > 1 and isclose(count * loss.weight, 1) else 0


def mean_equation(snapshot: Snapshot, name: Name, say: Words) -> tuple[Equation, str] | None:
    """J = 1/M (L1 + ... + LM), whatever the losses are."""
    size, terms = mean_of(snapshot.output)
    if not size:
        return None
    m, each = free_name(["M", "N"], snapshot), free_name(["L", "loss"], snapshot)
    names = [Name(x.name if x.labelled else f"{each}({at})") for at, x in enumerate(terms, 1)]
    numbers = [operand(Number(x.data)) for x in terms]
    sides = (
        row(Fraction(ONE, count), "·", Brackets(short_sum(parts)))
        for count, parts in ((m, names), (_whole(size), numbers))
        if parts is numbers or len(terms) == size  # else each loss is several of the terms
    )
    value = snapshot.output.data
    result = Marked("value", answer(value) if len(terms) <= TERMS else Number(value))
    return equation("", name, *sides, result, hint=1), say("mean_note", m=m, count=size)


class LossSteps:
    """What a walkthrough of single numbers says about the losses of logits that it meets."""

    def __init__(self, snapshot: Snapshot, names: Mapping[Node, Name], say: Words) -> None:
        self.snapshot, self.names, self.say = snapshot, names, say
        self._losses = list(find_losses(snapshot))

    def unused_probabilities(self) -> dict[Node, Definitions]:
        """For each p of a softmax, those that the graph lacks: ∂p0/∂z1 is −p0·p1."""
        nodes = {name: node for node, name in self.names.items()}
        found: dict[Node, Definitions] = {}
        for loss in self._losses if self.snapshot.is_by_name else ():
            logits = loss.predictions
            if loss.kind == "classes" and len(logits) <= LISTED and self.names.keys() >= {*logits}:
                ps = self.probability_names(loss, loss)
                powers = [applied(table.exp, symbol(self.names[z], z.data)) for z in logits]
                shares = {
                    p: power / applied(table.total, *powers)
                    for p, power in zip(ps, powers, strict=True)
                }
                unused = {symbol(p, x.number): x for p, x in shares.items() if p not in nodes}
                found |= {nodes[p]: unused for p in ps if p in nodes}
        return found

    def added_to(self, steps: list[Step]) -> list[Step]:
        """The probabilities on the way forward, and p − y once the logits have their gradients."""
        if not self._losses:
            return steps
        settled = {key: at for at, step in enumerate(steps) for key in step.settles}
        after: dict[int, list[Step]] = {}
        known = {x: settled[n.value_key] for n, x in self.names.items() if n.value_key in settled}
        for found in self._losses:
            loss = found.before_sigmoid or found
            is_shown = all(x in self.names for x in loss.predictions)
            if loss.kind not in ("classes", "logits") or not is_shown:
                continue
            ps = self.probability_names(loss, found)
            if loss is found and not all(p in known for p in ps):
                logits = (settled.get(x.value_key, 0) for x in loss.predictions)
                at = max(*logits, *(known.get(p, 0) for p in ps))
                after.setdefault(at, []).append(self._forward(loss, ps, known))
            if loss.is_only_use and all(x.grad_key in settled for x in loss.predictions):
                at = max(settled[x.grad_key] for x in loss.predictions)
                after.setdefault(at, []).append(self._backward(loss, ps))
        return [x for at, step in enumerate(steps) for x in (step, *after.get(at, ()))]

    def _labels(self, letter: str, loss: Loss) -> list[Name]:
        assert loss.call
        n, first = len(loss.predictions), loss.kind != "classes"
        first |= all(x.endswith("1") for x in loss.call.labels[:1] or [""])  # y1 goes with p1
        places = [str(at + first) if n > 1 else "" for at in range(n)]
        return [Name(self.snapshot.textbook.label(letter + x, loss.call)) for x in places]

    def _own_or(self, node: Node | None, name: Name) -> Name:
        return Name(node.name) if node and node.labelled else name

    def probability_names(self, loss: Loss, found: Loss) -> list[Name]:
        assert loss.call
        if loss.call.labels:
            return [Name(label) for label in loss.call.labels]
        usual, results = self._labels("p", loss), self.snapshot.textbook.results[loss.call]
        if loss is not found:
            return [self.names.get(a, p) for a, p in zip(found.predictions, usual, strict=True)]
        if loss.call.targets:
            return usual
        return list(map(self._own_or, map(self.snapshot.node_of.get, results), usual))

    def _target_names(self, loss: Loss) -> list[Name]:
        assert loss.call
        if loss.kind == "classes":
            return self._labels("y", loss)
        nodes = map(self.snapshot.node_of.get, loss.call.targets)
        return [
            self.names.get(node, y) if node else y
            for node, y in zip(nodes, self._labels("y", loss), strict=True)
        ]

    def _forward(self, loss: Loss, ps: list[Name], known: Container[Name]) -> Step:
        """Those that are `known` have had steps of their own."""
        logits, numbers = loss.predictions, loss.probabilities
        written: list[list[Math]] = [
            [self.names[z] for z in logits],
            [Number(z.data) for z in logits],
        ]
        sums = [short_sum([call("exp", z) for z in zs]) for zs in written]
        equations = []
        for at, (p, number) in enumerate(zip(ps[:LISTED], numbers, strict=False)):
            if p in known:
                continue
            sides = [
                Fraction(call("exp", zs[at]), whole)
                if loss.kind == "classes"
                else call("σ", zs[at])
                for zs, whole in zip(written, sums, strict=True)
            ]
            can_be_worked = len(logits) <= TERMS and all(abs(z.data) < 200 for z in logits)
            result = Marked("value", answer(number) if can_be_worked else Number(number))
            equations.append(equation("", p, *sides[: 1 + can_be_worked], result, hint=1))
        note = self.say("softmax_note") if loss.kind == "classes" else ""
        return Step(
            "forward",
            self.say("other_probabilities" if any(p in known for p in ps) else "probabilities"),
            equations,
            sentences(note, self._more(loss)),
            dict(zip(map(str, ps), numbers, strict=True)),
            highlight=[z.key for z in logits],
        )

    def shortcut(self, loss: Loss, z: Node, ps: Sequence[Name] = ()) -> tuple[Math, Math]:
        """p − y for one logit, in symbols and in numbers."""
        at, count = loss.predictions.index(z), batch_size(loss)
        p, y = (ps or self.probability_names(loss, loss))[at], self._target_names(loss)[at]
        m = free_name(["M", "N"], self.snapshot) if count else None
        numbers = Number(loss.probabilities[at]), Number(loss.targets[at])
        return slope(loss, p, y, m), slope(loss, *numbers, m and _whole(count))

    def _backward(self, loss: Loss, ps: list[Name]) -> Step:
        output, ys, count = (
            self.names[self.snapshot.output],
            self._target_names(loss),
            batch_size(loss),
        )
        m = free_name(["M", "N"], self.snapshot)
        equations = []
        for z in loss.predictions[:LISTED]:
            left, result = derivative(output, self.names[z]), Marked("result", answer(z.grad))
            sides = self.shortcut(loss, z, ps)
            equations.append(equation("", left, *sides, result, hint=1, repeats=True))
        is_one_hot = loss.kind == "classes" and 1 in loss.targets
        notes = [
            self.say("shortcut_note"),
            self.say("one_hot_note", name=ys[loss.targets.index(1)]) if is_one_hot else "",
            self.say("mean_note", m=m, count=count) if count else "",
        ]
        return Step(
            "backward",
            self.say("shortcut_softmax" if loss.kind == "classes" else "shortcut_sigmoid"),
            equations,
            sentences(*notes, self._more(loss)),
            {f"d{self.names[z]}": z.grad for z in loss.predictions},
            highlight=[key for z in loss.predictions for key in (z.key, z.grad_key)],
        )

    def _more(self, loss: Loss) -> str:
        return more_note(len(loss.predictions) - LISTED, self.say)
