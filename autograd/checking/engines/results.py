"""What `check_engine` returns or raises."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from textwrap import fill, indent
from typing import TYPE_CHECKING, Any

from stepgrad.autograd.checking.engines.engine import Engine
from stepgrad.autograd.checking.engines.explanations import Bug
from stepgrad.autograd.checking.engines.trials import FLOOR, TOLERANCE
from stepgrad.autograd.checking.mismatch import GradientMismatch
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.views.foreign_view import Card, draw_cards
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.notation.numbers import printable, shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finding:
    """One bug.

    kind       "forward", "overwrite", "order", "no gradient", "upstream", "formula", "crash" or
               "accumulation"
    method     the method at fault
    mistake    what is wrong with it, in a sentence
    program    the smallest that fails, as source text that ends in an `assert`
    quantity   what that asserts on, such as "x.grad"
    expected   its right value
    got        the engine's number, or else what happened, in words
    sometimes  whether the program fails on some runs only
    """

    kind: str
    method: str
    mistake: str
    program: str
    quantity: str
    expected: float
    got: float | str
    sometimes: bool
    cards: tuple[Card, ...] = field(repr=False)
    marked: int = field(repr=False)
    caption: str = field(repr=False)

    @cached_property
    def picture(self) -> Picture:
        """The program's graph with the engine's numbers, and the first wrong node marked."""
        has_grads = any(card.grad is not None for card in self.cards)
        options = Options("both" if has_grads else "forward", notes=[self.caption])
        return draw_cards(self.cards, options, [self.marked])

    def __str__(self) -> str:
        got = self.got if isinstance(self.got, str) else f"{self.got:.6g}"
        luck = " (on some runs only: the order of a set changes)" * self.sometimes
        return (
            fill(f"{self.method} ({self.kind}): {self.mistake}", 96, subsequent_indent="  ")
            + f"\n\n{indent(self.program, '    ')}\n\n"
            + f"  {self.quantity}: expected {self.expected:.6g}, got {got}{luck}"
        )


def finding(engine: Engine, bug: Bug) -> Finding:
    failure = bug.failure
    program, run, names = failure.program, failure.run, failure.program.names
    is_forward = failure.phase == "forward"
    quantity = f"{names[failure.at]}.{engine.data if is_forward else engine.grad}"
    leaves = zip(names, program.leaves, strict=False)
    lines = [f"{name} = {engine.leaf_text.format(x)}" for name, x in leaves] + program.lines()
    if not is_forward:
        lines.append(engine.backward_text.format("out") if engine.backward else "out.backward()")
    allowed = TOLERANCE * max(abs(failure.expected), FLOOR)
    gap = f"{quantity} {'+' if failure.expected < 0 else '-'} {abs(failure.expected):.7g}"
    lines.append(f"assert abs({gap}) < {allowed:.1g}")

    got: float | str = "no number" if failure.got is None else failure.got
    marked = failure.first_wrong
    what = "value" if is_forward else "gradient"
    right = (failure.solution.values if is_forward else failure.solution.grads)[marked]
    caption = f"The first wrong node is {names[marked]}: its {what} should be {right:.4g}."
    if run.error and failure.got is None:
        message = "" if isinstance(run.error, RecursionError) else printable(run.error)
        got = f"{type(run.error).__name__}: {shorten(message, 200)}".removesuffix(": ")
        caption = f"The {failure.phase} pass raises {type(run.error).__name__}."
    titles = [*names[: len(program.leaves)], *program.lines()]
    inputs = [*[()] * len(program.leaves), *(step.inputs for step in program.steps)]
    blank = [None] * program.size
    cards = tuple(map(Card, titles, run.values + blank, run.grads + blank, inputs))
    method = engine.backward_name if bug.method == "backward" else bug.method
    return Finding(
        *(bug.kind, method, bug.mistake, "\n".join(lines), quantity, failure.expected, got),
        *(failure.sometimes, cards, marked, caption),
    )


@dataclass(frozen=True)
class EngineReport:
    """A pass: the methods that were checked, how many graphs were built of them, and notes."""

    name: str
    operations: tuple[str, ...]
    graphs: int
    notes: tuple[str, ...]
    findings: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        names = ", ".join(method.strip("_") for method in self.operations)
        passed = f"{self.name}: right in {names}; alone and in {self.graphs} graphs"
        return "\n".join([fill(passed, 96, subsequent_indent="  "), *_noted(self.notes)])

    __repr__ = __str__


class EngineMismatch(GradientMismatch):
    """An engine has bugs: `findings` has one for each. `mistake` is that of the first."""

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    operations: tuple[str, ...]

    @classmethod
    def of(cls, report: EngineReport) -> EngineMismatch:
        count = len(report.findings)
        parts = [f"{report.name} has {count} bug{'s' * (count > 1)}"]
        parts += [f"{number}. {x}" for number, x in enumerate(report.findings, 1)]
        error = cls("\n\n".join([*parts, "\n".join(_noted(report.notes))]).rstrip())
        error.findings, error.notes = report.findings, report.notes
        error.operations, error.mistake = report.operations, report.findings[0].mistake
        return error

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """The picture of the first finding; saved if `path` is given."""
        from matplotlib import pyplot

        picture = self.findings[0].picture
        figure = pyplot.figure(figsize=(picture.size[0] / 96, picture.size[1] / 96))
        pyplot.close(figure)  # or a notebook would show it twice
        picture.paint(figure)
        if path is not None:
            figure.savefig(path, dpi=192)
        return figure

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)


def _noted(notes: Sequence[str]) -> list[str]:
    return [fill(f"note: {note}", 96, subsequent_indent="  ") for note in notes]
