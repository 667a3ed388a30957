"""A small graph as a list of steps, with its right values and gradients."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from stepgrad.autograd.backward import gradients
from stepgrad.autograd.checking.engines.forms import Form, Point
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.value import Value


class Step(NamedTuple):
    form: Form
    inputs: tuple[int, ...]  # places among the nodes: the leaves, then the steps


class Solution(NamedTuple):
    """For each node. `reach` is what its gradient would be if no paths cancelled."""

    values: list[float]
    grads: list[float]
    reach: list[float]
    slopes: list[list[float]]  # for each step, its local derivatives


@dataclass(frozen=True)
class Program:
    leaves: Point
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, form: Form, point: Point) -> Program:
        return cls(point, (Step(form, tuple(range(len(point)))),))

    @property
    def size(self) -> int:
        return len(self.leaves) + len(self.steps)

    @property
    def names(self) -> list[str]:
        return [*"xywv"[: len(self.leaves)], *"abcdefghijklmnop"[: len(self.steps) - 1], "out"]

    def lines(self) -> list[str]:
        """One for each step."""
        names = self.names
        return [
            f"{name} = {form.template.format(*(names[at] for at in inputs))}"
            for name, (form, inputs) in zip(names[len(self.leaves) :], self.steps, strict=True)
        ]

    @cached_property
    def solution(self) -> Solution | None:
        """By stepgrad; None where a value or a derivative does not exist."""
        values, slopes = list(self.leaves), []
        try:
            with using(RECORD):  # even if the caller is inside no_grad()
                for form, inputs in self.steps:
                    operands = [Value(values[at]) for at in inputs]
                    result = form.reference(*operands)
                    local = gradients(result)
                    values.append(result.data)
                    slopes.append([local.get(operand, 0.0) for operand in operands])
        except MATH_ERRORS:
            return None
        if not all(abs(slope) < 1e100 for local in slopes for slope in local):
            return None
        sizes = [[abs(slope) for slope in local] for local in slopes]
        return Solution(values, self._chained(slopes), self._chained(sizes), slopes)

    def _chained(self, slopes: list[list[float]]) -> list[float]:
        grads = [0.0] * (self.size - 1) + [1.0]
        for number in reversed(range(len(self.steps))):
            for at, slope in zip(self.steps[number].inputs, slopes[number], strict=True):
                grads[at] += grads[len(self.leaves) + number] * slope
        return grads

    def pruned(self) -> Program:
        """Without the nodes that the last one does not depend on."""
        first, used = len(self.leaves), {self.size - 1}
        for at in reversed(range(first, self.size)):
            if at in used:
                used.update(self.steps[at - first].inputs)
        place = {old: new for new, old in enumerate(sorted(used))}
        steps = [step for at, step in enumerate(self.steps, first) if at in used]
        return Program(
            tuple(x for at, x in enumerate(self.leaves) if at in used),
            tuple(Step(form, tuple(place[at] for at in inputs)) for form, inputs in steps),
        )

    def smaller(self) -> Iterator[Program]:
        """Those that end sooner, or in which an earlier node stands in for another."""
        for count in range(1, len(self.steps)):
            yield Program(self.leaves, self.steps[:count]).pruned()
        for old in reversed(range(1, self.size - 1)):
            for new in range(old):
                steps = (
                    Step(form, tuple(new if at == old else at for at in inputs))
                    for form, inputs in self.steps
                )
                yield Program(self.leaves, tuple(steps)).pruned()
