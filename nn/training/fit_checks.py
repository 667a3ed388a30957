"""What `fit` refuses before any work is done."""

from collections import defaultdict
from typing import Any

import numpy as np

from stepgrad.autograd.machinery.modes import RECORD, current_mode, using
from stepgrad.nn.layers.normalization import BatchNorm
from stepgrad.nn.layers.simple import Embedding
from stepgrad.nn.module import Module
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.samples import flatten
from stepgrad.nn.training.eager import Task
from stepgrad.nn.training.engine_choice import Tally
from stepgrad.nn.training.predicting import in_fitted_order, predict_eagerly
from stepgrad.nn.training.rows import Rows, as_examples, by_shape, is_ragged


def check_loss_and_optimizer(model: Module, loss: object, optimizer: object) -> None:
    if current_mode.get() is not RECORD:
        raise ValueError("fit needs gradients, so it cannot run inside no_grad() or a trace")
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse, not {loss!r}")
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be like nn.Adam(model.parameters()), not {optimizer!r}")
    optimizer.follow(between_passes=True)
    _check_reach(model, optimizer)


def _check_reach(model: Module, optimizer: Optimizer) -> None:
    """Training only some parameters is a choice, unless the others were not there to choose."""
    held, params = set(optimizer.params), model.parameters()
    if held.isdisjoint(params):
        raise ValueError(
            "the optimizer holds none of this model's parameters; "
            "make a new one from model.parameters()"
        )
    left_out = [value for value in params if value not in held]
    newer = [value for value in left_out if value.created > optimizer.made_at]
    chose_a_part = len(newer) < len(left_out) or model.made_at < optimizer.made_at
    if chose_a_part and held.issubset(params):
        return
    if missed := optimizer.unclaimed([value for value in newer if value.role == "parameter"]):
        raise ValueError(
            f"{len(missed)} of the model's parameters, such as {missed[0].label!r}, were made "
            "after the optimizer and would never train; make the optimizer once the model is "
            "whole, from model.parameters() or from the part that you want to train"
        )


def remember_columns(model: Module, X: Any) -> None:
    if in_fitted_order(model, X) is not X:
        names = list(model.fitted_columns)
        raise ValueError(f"X has the model's columns in another order; pass X[{names}]")
    if hasattr(X, "columns"):
        vars(model)["fitted_columns"] = tuple(X.columns)


def validation_rows(pair: Any, X: Any) -> tuple[Rows, Rows]:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ValueError("validation must be a pair (X, y)")
    names, other_names = (list(getattr(table, "columns", ())) for table in (X, pair[0]))
    if names and other_names and names != other_names:
        raise ValueError(f"X has the columns {names}, but validation X has {other_names}")
    return as_examples(pair[0], pair[1], "validation ")


def check_rows(task: Task) -> Tally:
    """Also gives what the model did on the rows that it was tried on."""
    tally = _try_rows(task, task.inputs, task.targets)
    if task.validation:
        try:
            _try_rows(task, *task.validation)
        except ValueError as error:
            raise ValueError(f"in the validation data, {error}") from error
    return tally


def _try_rows(task: Task, inputs: Rows, targets: Rows) -> Tally:
    """Try the model on a few rows, and show the loss all of the targets."""
    tried = inputs[_telling_rows(task.model, inputs)]
    with using(tally := Tally(tried)):
        outputs = tally.outputs = predict_eagerly(task.model, tried)
    check_targets = getattr(task.loss, "check_targets", None)
    if check_targets and not is_ragged(targets):
        check_targets(targets.reshape(len(targets), -1), len(flatten(outputs[0])))
    elif check_targets:
        for output, target in zip(predict_eagerly(task.model, inputs), targets, strict=True):
            check_targets(target.reshape(1, -1), len(flatten(output)))
    return tally


def _telling_rows(model: Module, inputs: Rows) -> list[int]:
    """The rows that would have a wrong length or hold a wrong token, if any does."""
    ends, others = [0, len(inputs) - 1], set[int]()  # two, for a model that compares samples
    has_tokens = any(isinstance(module, Embedding) for module in model.modules())
    by_step_shape = defaultdict(list)
    for rows in sorted(by_shape(inputs), key=lambda rows: inputs[rows[0]].shape):
        by_step_shape[inputs[rows[0]].shape[1:]].append(rows)
    for alike in by_step_shape.values():
        others.update([alike[0][0], alike[-1][0]])  # the shortest and the longest
        if has_tokens:
            rows = np.concatenate(alike)
            tokens = inputs[rows]
            if is_ragged(inputs):  # a model for any length treats the steps alike
                tokens, rows = np.concatenate(list(tokens)), rows.repeat([*map(len, tokens)])
            for measure in (tokens, -tokens, tokens % 1):  # too large, too small, not whole
                others.update(rows[worst] for worst in np.ravel(measure.argmax(axis=0)))
    return ends + sorted(others.difference(ends))


def check_batches(task: Task) -> None:
    last = len(task.inputs) % task.batch_size or task.batch_size
    if last == 1 and any(isinstance(m, BatchNorm) and m.training for m in task.model.modules()):
        raise ValueError(
            f"BatchNorm needs two or more samples in each batch, but {len(task.inputs)} rows in "
            f"batches of {task.batch_size} leave a batch of one; choose another batch_size"
        )
