"""`fit` and `predict`."""

import random
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.mode import RECORD, current_mode
from stepgrad.autograd.rule import NumericalError
from stepgrad.nn.arguments import non_negative, positive, whole_number
from stepgrad.nn.engine import EagerEngine, Orders, Task, predict_eagerly
from stepgrad.nn.engine_choice import ENGINES, compiled_or_none
from stepgrad.nn.history import History
from stepgrad.nn.layers import Dropout
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module, in_mode
from stepgrad.nn.normalization import BatchNorm
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.progress import REDRAW, ProgressBar
from stepgrad.nn.rows import Rows, as_inputs, as_rows, is_ragged
from stepgrad.nn.samples import flatten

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
    the model is as its last whole step left it.
    """
    _check_model_and_engine(model, engine)
    _check_loss_and_optimizer(model, loss, optimizer)
    epochs = whole_number("epochs", epochs, least=0)
    seed = None if seed is None else whole_number("seed", seed, least=0)
    inputs, targets = _examples(X, y, "")
    size = len(inputs) if batch_size is None else whole_number("batch_size", batch_size)
    task = Task(
        model=model,
        inputs=inputs,
        targets=targets,
        validation=None if validation is None else _validation(validation, X),
        loss=loss,
        optimizer=optimizer,
        batch_size=min(size, len(inputs)),
        l1=non_negative("l1", l1),
        l2=non_negative("l2", l2),
        clip_norm=None if clip_norm is None else positive("clip_norm", clip_norm),
        clip_value=None if clip_value is None else positive("clip_value", clip_value),
    )
    _check_rows_suit(task, inputs, targets, "")
    if task.validation:
        _check_rows_suit(task, *task.validation, "in the validation data, ")
    history = History()
    bar = ProgressBar(epochs, history, progress)
    with in_mode(model, training=True):
        _check_batches(task)
        if seed is not None:
            _reseed_dropout(model, seed)
        compiled = compiled_or_none(
            engine,
            model,
            inputs,
            epochs,
            task.batch_size,
            lambda module, most: module.CompiledEngine(task, bar.report, most),
        )
        trainer = compiled or EagerEngine(task, bar.report)
        try:
            _train(trainer, epochs, _orders(task, shuffle, seed), history)
        finally:
            trainer.close()
            bar.close()
    return history


def predict(model: Module, X: Any, *, engine: str = "auto") -> NDArray[np.float64]:
    """The outputs in evaluation mode: shape (rows,) for one output, else (rows, outputs)."""
    _check_model_and_engine(model, engine)
    inputs = as_inputs(X)
    with in_mode(model, training=False):
        passes = 0.5  # there is no backward pass
        compiled = compiled_or_none(
            engine,
            model,
            inputs,
            passes,
            len(inputs),
            lambda module, most: module.compile_prediction(model, inputs, most),
        )
    outputs = compiled() if compiled else np.array(predict_eagerly(model, inputs), dtype=float)
    return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs


def _train(
    engine: EagerEngine, epochs: int, draw_orders: Callable[[int], Orders], history: History
) -> None:
    """Hand over more epochs at a time while they are quick; the result does not depend on it."""
    count, most = 1, max(1, ROWS_PER_RUN // len(engine.task.inputs))
    steps_before = engine.task.optimizer.steps
    while engine.epochs_done < epochs:
        began = monotonic()
        try:
            losses, validation_losses = engine.run(
                draw_orders(min(count, most, epochs - engine.epochs_done))
            )
        except NumericalError as error:
            stepped = engine.task.optimizer.steps > steps_before
            raise _divergence(error, engine.epochs_done + 1, stepped) from error
        history.loss += losses
        history.validation_loss += validation_losses
        engine.report(engine.epochs_done)
        if monotonic() - began < REDRAW / 2:
            count *= 4


def _divergence(error: NumericalError, epoch: int, stepped: bool) -> NumericalError:
    if not stepped:
        return NumericalError(
            f"training failed in epoch {epoch}, before its first step: {error}. Check that the "
            "loss suits the model's outputs, or try scaling the data, smaller starting weights "
            "or a smaller learning rate."
        )
    return NumericalError(
        f"training diverged in epoch {epoch}: {error}. The model keeps its last whole step. "
        "Start afresh and try a smaller learning rate, clip_norm=1, or scaling the data."
    )


def _orders(task: Task, shuffle: bool, seed: int | None) -> Callable[[int], Orders]:
    """A function that gives the next so many epochs' orders."""
    rows = np.arange(len(task.inputs), dtype=np.int64)
    if not shuffle or task.batch_size == len(rows):
        return lambda count: np.broadcast_to(rows, (count, len(rows)))
    generator = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    return lambda count: generator.permuted(np.tile(rows, (count, 1)), axis=1)


def _reseed_dropout(model: Module, seed: int) -> None:
    dropouts = [module for module in model.modules() if isinstance(module, Dropout)]
    for dropout, own in zip(
        dropouts, np.random.SeedSequence(seed).spawn(len(dropouts)), strict=True
    ):
        dropout.generator.bit_generator.state = np.random.PCG64(own).state


# What is checked before the first step


def _check_model_and_engine(model: object, engine: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"the model must be an nn.Module, not {type(model).__name__}")
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")


def _check_loss_and_optimizer(model: Module, loss: object, optimizer: object) -> None:
    if current_mode.get() is not RECORD:
        raise ValueError("fit needs gradients, so it cannot run inside no_grad() or a trace")
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse, not {loss!r}")
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be like nn.Adam(model.parameters()), not {optimizer!r}")
    if set(optimizer.params).isdisjoint(model.parameters()):
        raise ValueError(
            "the optimizer holds none of this model's parameters; "
            "make a new one from model.parameters()"
        )


def _examples(X: Any, y: Any, prefix: str) -> tuple[Rows, Rows]:
    inputs, targets = as_inputs(X, f"{prefix}X"), as_rows(y, f"{prefix}y")
    if len(inputs) != len(targets):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but y has {len(targets)}")
    return inputs, targets


def _validation(pair: Any, X: Any) -> tuple[Rows, Rows]:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ValueError("validation must be a pair (X, y)")
    names, other_names = (list(getattr(table, "columns", ())) for table in (X, pair[0]))
    if names and other_names and names != other_names:
        raise ValueError(f"X has the columns {names}, but validation X has {other_names}")
    return _examples(pair[0], pair[1], "validation ")


def _check_rows_suit(task: Task, inputs: Rows, targets: Rows, where: str) -> None:
    """Try the model on a few rows (one of each length), and show the loss all of the targets."""
    tried = [0, len(inputs) - 1]  # two, for a model that compares samples
    if is_ragged(inputs):
        tried += {row.shape: index for index, row in enumerate(inputs)}.values()
    try:
        outputs = predict_eagerly(task.model, inputs[tried])
        check_targets = getattr(task.loss, "check_targets", None)
        if check_targets and not is_ragged(targets):
            check_targets(targets.reshape(len(targets), -1), len(flatten(outputs[0])))
        elif check_targets:
            for output, target in zip(predict_eagerly(task.model, inputs), targets, strict=True):
                check_targets(target.reshape(1, -1), len(flatten(output)))
    except NumericalError as error:
        raise _divergence(error, 1, stepped=False) from error
    except ValueError as error:
        if not where:
            raise
        raise ValueError(f"{where}{error}") from error


def _check_batches(task: Task) -> None:
    last = len(task.inputs) % task.batch_size or task.batch_size
    if last == 1 and any(isinstance(m, BatchNorm) and m.training for m in task.model.modules()):
        raise ValueError(
            f"BatchNorm needs two or more samples in each batch, but {len(task.inputs)} rows in "
            f"batches of {task.batch_size} leave a batch of one; choose another batch_size"
        )
