"""Which engine does a job. The choice never depends on timing, so a seed gives one result."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil, inf
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from stepgrad.autograd.machinery.modes import NoGrad, current_mode, using
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module
from stepgrad.nn.training.rows import Rows, as_samples, by_shape, is_ragged

if TYPE_CHECKING:
    from stepgrad.nn.training.eager import Task

ENGINES = ("auto", "eager", "compiled")
Job = TypeVar("Job")
Build = Callable[[float], Job]


class Price(NamedTuple):
    """Microseconds on one machine. Only their ratios matter; benchmarks/auto.py checks them."""

    sample: float
    number: float  # for each of its inputs
    node: float
    edge: float
    picked: float  # for each number that `pick` gives


EAGER_TRAINING, EAGER_SCORING = Price(18, 1.6, 1.9, 0.14, 0.3), Price(9, 0.8, 1.2, 0.08, 2)
COMPILING_TRAINING, COMPILING_SCORING = Price(0, 1, 12, 0.3, 12), Price(0, 1, 7, 0.4, 7)
START_TRAINING, START_SCORING = 110_000, 80_000  # loading LLVM, and compiling the usual kernels
SHAPE = 5_000  # the kernels for one more shape of sample
FEW_SAMPLES = 100  # in all epochs; for fewer, a look at the loss would cost more than it can save
UPDATE, CAPTURE = 1.4, 4.0  # for each parameter: in an eager step, and in a trace


class Tally(NoGrad):
    """`no_grad`, counting what a model does on the rows `tried`."""

    def __init__(self, tried: Rows) -> None:
        super().__init__(current_mode.get())
        self.numbers = _count_numbers(tried)
        self.nodes = self.edges = self.picked = self.draws = self.largest_table = 0
        self.outputs: list[Any] = []
        self._plain = NoGrad(self.outer)

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        self.nodes += 1
        self.edges += len(inputs)
        return self._plain.apply(rule, inputs)

    def pick(self, options: Sequence[Any], index: Value | float) -> Any:
        option = self._plain.pick(options, index)
        width = len(option) if isinstance(option, list) else 1
        self.picked += width
        self.largest_table = max(self.largest_table, width * len(options))
        return option

    def uniform(self, generator: Any) -> Any:
        self.draws += 1
        return super().uniform(generator)

    def without_gradients(self) -> "Tally":
        return self

    def work(self, price: Price) -> float:
        return price.node * self.nodes + price.edge * self.edges + price.picked * self.picked

    def cost(self, price: Price, inputs: Rows) -> float:
        """For a pass over other rows, if work grows in step with a sample's length."""
        per_number = price.number + self.work(price) / self.numbers
        return price.sample * len(inputs) + per_number * _count_numbers(inputs)


class _ReadOnlyTally(Tally):
    """A `Watch` does not look inside Values or at a Dropout's generator. This leaves them alone."""

    def uniform(self, generator: Any) -> float:
        return 0.5

    def write(self, *_: Any) -> NoReturn:
        raise RuntimeError("a trial run may not change a Value")

    need_gradients = write


def _count_numbers(rows: Rows) -> int:
    return sum(map(_count_numbers, rows)) if is_ragged(rows) else rows.size


class Estimate(NamedTuple):
    eager: float
    start: float  # what compiling costs whatever the model
    tracing: float  # and what it costs to trace and plan each shape of sample once


def scoring(tally: Tally, tables: Sequence[Rows], times: float) -> Estimate:
    traced = [tables[0][rows[:1]] for rows in by_shape(*tables)]
    tracing = _tracing(tally, COMPILING_SCORING, traced, tally.largest_table)
    return Estimate(times * tally.cost(EAGER_SCORING, tables[0]), START_SCORING, tracing)


def training(task: "Task", tally: Tally, epochs: int) -> Estimate:
    inputs, size, params = task.inputs, task.batch_size, len(task.optimizer.params)
    eager = epochs * (
        tally.cost(EAGER_TRAINING, inputs) + UPDATE * params * ceil(len(inputs) / size)
    )
    if task.model.couples_samples:
        traced = [inputs[:count] for count in (size, len(inputs) % size) if count]
    else:
        traced = [inputs[rows[:1]] for rows in by_shape(inputs, task.targets)]
    tracing = _tracing(tally, COMPILING_TRAINING, traced, max(params, tally.largest_table))
    if task.validation:
        validating = scoring(tally, task.validation, epochs)
        eager, tracing = eager + validating.eager, tracing + validating.tracing
    estimate = Estimate(eager, START_TRAINING, tracing)
    samples = epochs * (len(inputs) + (len(task.validation[0]) if task.validation else 0))
    if traces_worth_making(estimate) < 1 and samples >= FEW_SAMPLES:
        loss = _tally_of_loss(task, tally.outputs[0])
        eager += loss.work(EAGER_TRAINING) * samples
        tracing += loss.work(COMPILING_TRAINING) * sum(map(len, traced))
    return Estimate(eager, START_TRAINING, tracing)


def _tally_of_loss(task: "Task", output: Any) -> Tally:
    """What a user's own loss does on the first row. It is tried only if that leaves no mark."""
    tally = _ReadOnlyTally(task.inputs[:1])
    if not hasattr(task.loss, "check_targets"):  # ours cost little beside any model
        from stepgrad.autograd.compiler.tracing.effects import Watch

        with suppress(Exception), Watch(task.loss).undisturbed(), using(tally):
            task.loss(as_samples(np.array([output]))[0], as_samples(task.targets[:1])[0])
    return tally


def _tracing(tally: Tally, price: Price, traced: list[Rows], captured: int) -> float:
    return sum(SHAPE + CAPTURE * captured + tally.cost(price, rows) for rows in traced)


def traces_worth_making(estimate: Estimate) -> float:
    """How often the model could be traced before compiling loses to the eager engine."""
    return (estimate.eager - estimate.start) / estimate.tracing


def check_model_and_engine(model: object, engine: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"the model must be an nn.Module, not {type(model).__name__}")
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")


def compiled_or_none(
    engine: str, estimate: Callable[[], Estimate], build: Build[Job]
) -> Job | None:
    """None means that the eager engine is to do the job.

    `build` loads the compiler. It is told how many traces of one sample are worth making.
    """
    most_traces = traces_worth_making(estimate()) if engine == "auto" else inf
    if engine == "eager" or most_traces < 1:
        return None
    try:
        return build(most_traces)
    except Exception as error:  # if the model is at fault, the eager engine will meet that too
        if engine == "compiled":
            raise
        notice = f"stepgrad: running eagerly, which is slower, as compiling failed: {error}"
        print(notice.partition("\n")[0], file=sys.stderr)
        return None
