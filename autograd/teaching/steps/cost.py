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
from stepgrad.autograd.teaching.steps.loss_steps import (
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


def find_costs(blocks: Sequence[Block], snapshot: Snapshot, say: Words) -> dict[Block, Cost]:
    """For each array whose columns all go into one kind of loss, with one weight."""
    known = {tuple(loss.predictions): loss for loss in find_losses(snapshot)}
    scored = {}
    for block in blocks:
        columns = list(zip(*block.outputs.grid, strict=True))
        found = [known.get(x) or squared_errors(x, len(columns), snapshot) for x in columns]
        losses = [loss for loss in found if loss and loss.is_only_use]
        if losses and len(losses) == len(found):
            first = losses[0]
            alike = (x.kind == first.kind and x.factor == first.factor for x in losses)
            if all(alike) and all(isclose(x.weight, first.weight) for x in losses):
                scored[block] = losses
    return {x: Cost(x, losses, snapshot, say, len(scored) > 1) for x, losses in scored.items()}


def cost_steps(costs: Sequence[Cost], snapshot: Snapshot, say: Words) -> Iterator[Step]:
    """Each loss, and then their weighted sum, unless one loss is all there is."""
    output, name, first = snapshot.output, Name(snapshot.output.name), costs[0]
    rest = output.data - fsum(loss.weight * loss.value for x in costs for loss in x.losses)
    has_rest = abs(rest) > 1e-9 * abs(output.data)
    is_alone = len(costs) == len(first.losses) == 1 and first.loss.weight == 1 and not has_rest
    for cost in costs:
        yield from cost.forward(is_alone)
    if not is_alone:
        terms = [cost.weighted() for cost in costs]
        terms += [(Name("rest"), operand(Number(rest)))] * has_rest
        sides = [short_sum(side) for side in zip(*terms, strict=True)]
        notes = say("cost_note") * (len(first.losses) > 1), first.note
        note = sentences(*notes, say("cost_rest_note") * has_rest)
        yield loss_step(output, name, sides, say, note, "cost_forward")


def _by_column(name: Name, columns: Sequence[Sequence[float]]) -> Array:
    return Array(name, [list(numbers) for numbers in zip(*columns, strict=True)])


class Cost:
    """If it is one of `several`, as with a loss at each step in time, its names say which."""

    def __init__(
        self, block: Block, losses: list[Loss], snapshot: Snapshot, say: Words, several: bool
    ) -> None:
        name = block.outputs.name
        mark = name.layer if several and isinstance(name, Name) else ""
        letter = free_name(["L", "loss"], snapshot).text
        self.each = Array(Name(letter, mark), [[x.value for x in losses]])
        self.block, self.losses, self.snapshot, self.say = block, losses, snapshot, say
        self.loss, self.predictions = losses[0], block.outputs
        self.targets = _by_column(Name("Y", mark), [x.targets for x in losses])
        self.compared = self.predictions
        if self.loss.kind in ("classes", "logits"):
            self.compared = _by_column(Name("P", mark), [x.probabilities for x in losses])
        self.count = 0 if several else batch_size(self.loss)
        self.m = free_name(["M", "N"], snapshot) if self.count else None
        self.note = say("mean_note", m=self.m, count=self.count) if self.m else ""

    def forward(self, is_alone: bool) -> Iterator[Step]:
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
        note = say("column_sum_note") if down else ""
        if is_alone:
            yield loss_step(output, Name(output.name), [formula], say, note)
            return
        found = worked(Law(self.each, [self.compared], formula), "value")
        title = (
            say("each_loss") if len(self.losses) > 1 else say("loss_forward", name=self.each.name)
        )
        step = matrix_step("forward", title, None, note, found)
        yield replace(step, highlight=[output.key], subjects=[output.key])

    def weighted(self) -> tuple[Math, Math]:
        """1/M Σ L, in symbols and in numbers."""
        symbols: Math = self.each.name
        numbers = short_sum([operand(Number(x)) for x in self.each.rows[0]])
        if len(self.losses) > 1:
            symbols, numbers = row(Function("Σ"), " ", symbols), Brackets(numbers)
        if front := coefficient(self.loss.weight):
            named = self.m and coefficient(1, self.m)
            return row(named or front, "·", symbols), row(front, "·", numbers)
        return symbols, numbers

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
