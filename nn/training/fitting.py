"""`fit`."""

import random
from collections.abc import Callable
from contextlib import closing
from time import monotonic
from typing import Any

import numpy as np

from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.nn.arguments import non_negative, positive, whole_number
from stepgrad.nn.layers.simple import Dropout
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module, in_mode
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.training import fit_checks
from stepgrad.nn.training.eager import EagerEngine, Orders, Task
from stepgrad.nn.training.engine_choice import check_model_and_engine, compiled_or_none, training
from stepgrad.nn.training.history import History
from stepgrad.nn.training.progress import REDRAW, ProgressBar
from stepgrad.nn.training.rows import as_examples

ROWS_PER_RUN = 1 << 18  # bounds the memory of the orders that are drawn ahead


def fit(
    model: Module,
    X: Any,
    y: Any,
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    l1: float = 0,
    l2: float = 0,
    clip_norm: float | None = None,
    clip_value: float | None = None,
    validation: tuple[Any, Any] | None = None,
    seed: int | None = None,
    engine: str = "auto",
    progress: bool | None = None,
) -> History:
    """Minimise each batch's mean loss, plus `l1` × Σ |parameter| and `l2` × Σ parameter².

    A batch is all the rows unless `batch_size` says otherwise. `validation` is a pair (X, y) to
    score after each epoch. `seed` fixes the shuffling and the dropout. After an error or Ctrl-C
    the model is as its last whole step left it. A `NumericalError` has the `.history` so far.
    """
    check_model_and_engine(model, engine)
    fit_checks.check_loss_and_optimizer(model, loss, optimizer)
    epochs = whole_number("epochs", epochs, least=0)
    seed = None if seed is None else whole_number("seed", seed, least=0)
    inputs, targets = as_examples(X, y)
    size = len(inputs) if batch_size is None else whole_number("batch_size", batch_size)
    task = Task(
        model=model,
        inputs=inputs,
        targets=targets,
        validation=None if validation is None else fit_checks.validation_rows(validation, X),
        loss=loss,
        optimizer=optimizer,
        batch_size=min(size, len(inputs)),
        shuffled=bool(shuffle) and size < len(inputs),
        l1=non_negative("l1", l1),
        l2=non_negative("l2", l2),
        clip_norm=None if clip_norm is None else positive("clip_norm", clip_norm),
        clip_value=None if clip_value is None else positive("clip_value", clip_value),
    )
    history, steps_before = History(), optimizer.steps

    def build(most_traces: float) -> EagerEngine:
        from stepgrad.nn.training.compiled import CompiledEngine  # loads LLVM

        return CompiledEngine(task, history, bar.report, most_traces)

    try:
        tally = fit_checks.check_rows(task)
        fit_checks.remember_columns(model, X)
        with in_mode(model, training=True), closing(ProgressBar(epochs, history, progress)) as bar:
            fit_checks.check_batches(task)
            if seed is not None:
                _reseed_dropout(model, seed)
            compiled = compiled_or_none(engine, lambda: training(task, tally, epochs), build)
            with closing(compiled or EagerEngine(task, history, bar.report)) as trainer:
                _train(trainer, epochs, _orders(task, seed))
    except NumericalError as error:
        raise _divergence(error, history, optimizer.steps > steps_before) from error
    return history


def _train(engine: EagerEngine, epochs: int, draw_orders: Callable[[int], Orders]) -> None:
    """Hand over more epochs at a time while they are quick; the result does not depend on it."""
    count, most = 1, max(1, ROWS_PER_RUN // len(engine.task.inputs))
    while engine.epochs_done < epochs:
        began = monotonic()
        engine.run(draw_orders(min(count, most, epochs - engine.epochs_done)))
        engine.report(engine.epochs_done)
        if monotonic() - began < REDRAW / 2:
            count *= 4


def _divergence(cause: NumericalError, history: History, stepped: bool) -> NumericalError:
    if stepped:
        error = NumericalError(
            f"training diverged in epoch {len(history.loss) + 1}: {cause}. The model keeps its "
            "last whole step. Start afresh and try a smaller learning rate, clip_norm=1, or "
            "scaling the data."
        )
    else:
        error = NumericalError(
            f"training failed in epoch 1, before its first step: {cause}. Check that the loss "
            "suits the model's outputs, or try scaling the data or smaller starting weights."
        )
    error.history = history  # type: ignore[attr-defined]
    return error


def _orders(task: Task, seed: int | None) -> Callable[[int], Orders]:
    """A function that gives the next so many epochs' orders."""
    rows = np.arange(len(task.inputs), dtype=np.int64)
    if not task.shuffled:
        return lambda count: np.broadcast_to(rows, (count, len(rows)))
    generator = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    return lambda count: generator.permuted(np.tile(rows, (count, 1)), axis=1)


def _reseed_dropout(model: Module, seed: int) -> None:
    dropouts = [module for module in model.modules() if isinstance(module, Dropout)]
    seeds = np.random.SeedSequence(seed).spawn(len(dropouts))
    for dropout, own in zip(dropouts, seeds, strict=True):
        dropout.generator.bit_generator.state = np.random.PCG64(own).state
