"""A batch's cost in matrices: the targets Y, each sample's loss, their mean, and dA from that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import fsum, isclose
from operator import sub

from stepgrad.autograd.graph.blocks import Block
from stepgrad.autograd.graph.costs import Loss, find_losses, squared_errors
from stepgrad.autograd.graph.layer_formulas import Law
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation.tree import (
    Brackets,
    Function,
    Math,
    Name,
    Number,
    equation,
    operand,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.losses import (
    batch_size,
    call,
    coefficient,
    free_name,
    front_of,
    short_sum,
    slope,
    term,
)
from stepgrad.autograd.teaching.steps.matrix_steps import (
    Found,
    is_whole,
    matrix,
    matrix_step,
    worked,
)
from stepgrad.autograd.teaching.steps.networks import loss_step
from stepgrad.autograd.teaching.steps.step import Step, sentences


def find_cost(blocks: Sequence[Block], snapshot: Snapshot, say: Words) -> Cost | None:
    """The cost of the last array whose columns all go into one kind of loss, with one weight."""
    known = {tuple(loss.predictions): loss for loss in find_losses(snapshot)}
    for block in reversed(blocks):
        columns = list(zip(*block.outputs.grid, strict=True))
        found = [known.get(x) or squared_errors(x, len(columns), snapshot) for x in columns]
        losses = [loss for loss in found if loss and loss.is_only_use]
        if losses and len(losses) == len(found):
            first = losses[0]
            alike = (x.kind == first.kind and x.factor == first.factor for x in losses)
            if all(alike) and all(isclose(x.weight, first.weight) for x in losses):
                return Cost(block, losses, snapshot, say)
    return None


def _by_column(name: Name, columns: Sequence[Sequence[float]]) -> Array:
    return Array(name, [list(numbers) for numbers in zip(*columns, strict=True)])


class Cost:
    def __init__(self, block: Block, losses: list[Loss], snapshot: Snapshot, say: Words) -> None:
        self.block, self.losses, self.snapshot, self.say = block, losses, snapshot, say
        self.loss, self.predictions = losses[0], block.outputs
        self.targets = _by_column(Name("Y"), [x.targets for x in losses])
        self.compared = self.predictions
        if self.loss.kind in ("classes", "logits"):
            self.compared = _by_column(Name("P"), [x.probabilities for x in losses])
        self.count = batch_size(self.loss)
        self.m = free_name(["M", "N"], snapshot) if self.count else None
        self.note = say("mean_note", m=self.m, count=self.count) if self.m else ""

    def forward(self) -> Iterator[Step]:
        say, loss, output = self.say, self.loss, self.snapshot.output
        if self.compared is not self.predictions:
            is_softmax = loss.kind == "classes"
            symbols = call("softmax" if is_softmax else "σ", self.predictions.name)
            found = worked(Law(self.compared, [self.predictions], symbols), "value")
            note = say("softmax_columns_note" if is_softmax else "each_note")
            yield matrix_step("forward", say("probabilities"), self.block, note, found)
        sign, terms = term(loss.kind, self.compared.name, self.targets.name)
        factor = coefficient(loss.factor)
        down = (Function("Σ"), "ᵢ", " ") * (len(self.targets.rows) > 1)
        formula = row(*filter(None, [sign, *([factor, "·"] if factor else []), *down, terms]))
        each = Array(free_name(["L", "loss"], self.snapshot), [[x.value for x in self.losses]])
        found = worked(Law(each, [self.compared], formula), "value")
        note = say("column_sum_note") if down else ""
        rest = output.data - loss.weight * fsum(each.rows[0])
        has_rest = abs(rest) > 1e-9 * abs(output.data)
        name = Name(output.name)
        if len(self.losses) == 1 and loss.weight == 1 and not has_rest:
            yield loss_step(output, name, [formula], say, note)
            return
        step = matrix_step("forward", say("each_loss"), None, note, found)
        yield replace(step, highlight=[output.key], subjects=[output.key])
        fronts = [coefficient(loss.weight)] * 2
        if self.m:
            fronts = [coefficient(1, self.m), coefficient(loss.weight)]
        across = (Function("Σ"), " ") * (len(self.losses) > 1)
        terms = short_sum([operand(Number(x)) for x in each.rows[0]])
        bodies = row(*across, each.name), Brackets(terms) if across else terms
        rests = Name("rest"), operand(Number(rest))
        sides: list[Math] = [
            row(*([front, "·"] if front else []), body, *("+", r) * has_rest)
            for front, body, r in zip(fronts, bodies, rests, strict=True)
        ]
        notes = say("cost_note") * bool(across), self.note, say("cost_rest_note") * has_rest
        yield loss_step(output, name, sides, say, sentences(*notes), "cost_forward")

    def gradient(self) -> Found:
        """dA, from the loss's formula."""
        return self._slope(self.loss, self.predictions.gradient, repeats=False)

    def through_sigmoid(self) -> Found | None:
        """dZ = A − Y, which cross-entropy after a sigmoid comes to."""
        shorter = [loss.before_sigmoid for loss in self.losses]
        if shorter[0] and all(loss and loss.is_only_use for loss in shorter):
            return self._slope(shorter[0], self.block.sums.gradient, repeats=True)
        return None

    def _slope(self, loss: Loss, result: Array, repeats: bool) -> Found:
        a, y = self.compared, self.targets
        _, shown = worked(
            Law(result, [a], slope(loss, a.name, y.name, self.m, "⊙")), "contribution"
        )
        assert shown
        symbols, end = shown.sides
        numbers = None
        if loss.kind not in ("hinge", "binary") and is_whole(a) and not repeats:
            front = front_of(loss, self.m and Number(self.count))
            gaps = [list(map(sub, *rows)) for rows in zip(a.rows, y.rows, strict=True)]
            numbers = row(matrix(a), "−", matrix(y))
            numbers = row(front, "×", matrix(Array("", gaps))) if front else numbers
        return result, equation("", result.name, symbols, numbers, end, hint=1, repeats=repeats)
