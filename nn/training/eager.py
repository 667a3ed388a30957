"""The training step. `fit` checks, shuffles and reports; an engine does the arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.functions import total
from stepgrad.autograd.machinery.base import clear_grads, numbers_of, write_numbers
from stepgrad.autograd.machinery.modes import no_grad
from stepgrad.autograd.value import Value
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module, in_mode
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.regularizers import clip_grad_norm, clip_grad_value, l1_penalty, l2_penalty
from stepgrad.nn.samples import flatten
from stepgrad.nn.training.history import History
from stepgrad.nn.training.predicting import pieces
from stepgrad.nn.training.rows import Rows, as_samples

Orders = NDArray[np.int64]  # for each epoch, the row numbers in the order of their use


@dataclass(frozen=True)
class Task:
    """What to train, on what, and how. `fit` has checked all of it."""

    model: Module
    inputs: Rows
    targets: Rows
    validation: tuple[Rows, Rows] | None
    loss: Loss
    optimizer: Optimizer
    batch_size: int
    shuffled: bool
    l1: float
    l2: float
    clip_norm: float | None
    clip_value: float | None


class EagerEngine:
    """Trains as one would by hand: build the graph, `backward()`, `step()`.

    Each whole epoch goes into `history`. `report` hears how far training has come, in epochs.
    """

    def __init__(self, task: Task, history: History, report: Callable[[float], None]) -> None:
        self.task, self.history, self.report = task, history, report
        self.params = task.model.parameters()
        self.statistics = [v for _, v in task.model.named_leaves() if v.role == "constant"]

    @property
    def epochs_done(self) -> int:
        return len(self.history.loss)

    def run(self, orders: Orders) -> None:
        """Train an epoch for each order."""
        task = self.task
        for order in orders:
            mean = 0.0
            for start in range(0, len(order), task.batch_size):
                batch = order[start : start + task.batch_size]
                mean += self._whole_step(batch, start) * (len(batch) / len(order))
            if task.validation:
                self.history.validation_loss.append(self._validate(*task.validation))
            self.history.loss.append(mean)

    def close(self) -> None:
        """Leave the results in the model and the optimiser. Here they are there already."""

    def _whole_step(self, batch: Orders, start: int) -> float:
        steps, before = self.task.optimizer.steps, numbers_of(self.statistics)
        try:
            return self._step(batch, start)
        except BaseException:
            # The forward pass has moved the running statistics for a step that was never taken.
            if self.task.optimizer.steps == steps:
                write_numbers(self.statistics, before)
            raise

    def _step(self, batch: Orders, start: int) -> float:
        task, cost = self.task, 0.0
        clear_grads([*self.params, *task.optimizer.params])
        for piece in pieces(task.model, len(batch)):
            rows = batch[piece]
            share = self._summed_loss(task.inputs[rows], task.targets[rows]) / len(batch)
            if start == piece.start == self.epochs_done == 0:
                _require_gradient(share)
            cost += _backward(share)
            self.report(self.epochs_done + (start + piece.stop) / len(task.inputs))
        for strength, penalty in ((task.l1, l1_penalty), (task.l2, l2_penalty)):
            if strength:
                cost += _backward(strength * penalty(self.params))
        if task.clip_norm:
            clip_grad_norm(task.optimizer.params, task.clip_norm)
        if task.clip_value:
            clip_grad_value(task.optimizer.params, task.clip_value)
        task.optimizer.step()
        return cost

    def _summed_loss(self, inputs: Rows, targets: Rows) -> Any:
        outputs = self.task.model.batch(as_samples(inputs))
        summed = total(
            [self.task.loss(*pair) for pair in zip(outputs, as_samples(targets), strict=True)]
        )
        # A loss such as max(0, ...) rightly gives a plain 0 at times.
        if not isinstance(summed, Value) and summed:
            raise TypeError("the loss gave a plain number, which has no gradient; leave out .data")
        return summed

    def _validate(self, inputs: Rows, targets: Rows) -> float:
        with in_mode(self.task.model, training=False), no_grad():
            parts = pieces(self.task.model, len(inputs))
            shares = [self._summed_loss(inputs[p], targets[p]) / len(inputs) for p in parts]
            return flatten(total(shares))[0].data


def _require_gradient(loss: Value | float) -> None:
    """`(out.data - target) ** 2` is a Value, as the target is one, but it trains nothing."""
    nodes = topological_order(loss) if isinstance(loss, Value) and loss.data else []
    if nodes and all(node.role in ("constant", "result") for node in nodes):
        raise TypeError("the loss does not depend on any parameter; leave out .data")


def _backward(term: Value | float) -> float:
    if not isinstance(term, Value):
        return term
    term.backward()
    return term.data
