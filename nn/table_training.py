"""The recipe behind `stepgrad train`: split, scale, choose the L2 strength, train and score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepgrad.nn.datasets import split_rows
from stepgrad.nn.history import History
from stepgrad.nn.losses import Loss, cross_entropy, mse
from stepgrad.nn.mlp import MLP
from stepgrad.nn.optimizers import Adam
from stepgrad.nn.preprocessing import Array, Categories, Column, Preprocessing, encode
from stepgrad.nn.training import fit, predict

# Each is divided by the number of rows, since more data needs less restraint. No one strength
# serves all tables: a noisy one needs 10, at which a network cannot follow a spiral.
L2_STRENGTHS = (10, 1, 0.1, 0.01)
FEW_ROWS = 25  # too few to spare any for choosing
MANY_ROWS = 1000  # mini-batches from here on
MAX_PARAMETERS = 500_000


@dataclass(frozen=True)
class Settings:
    """What is left as None is chosen to suit the table."""

    hidden: Sequence[int] = (16, 16)
    activation: str = "relu"
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    l2: float | None = None
    test_size: float = 0.2
    seed: int = 0
    engine: str = "auto"


@dataclass(frozen=True)
class Trained:
    """A network, and all rows as it saw them. `train` and `test` are positions among those."""

    model: MLP
    preprocessing: Preprocessing
    X: Array
    y: Array
    train: Array
    test: Array
    l2: float
    history: History

    def answers(self, rows: Array) -> tuple[Array, Array]:
        """The true and the predicted targets: class positions, or amounts in their own units."""
        target = self.preprocessing.target
        true = self.y[rows] if isinstance(target, Categories) else target.decode(self.y[rows])
        return true, target.decode(predict(self.model, self.X[rows]))

    def scores(self) -> dict[str, float]:
        """Accuracy or RMSE. The baseline is the training rows' commonest class or mean."""
        train, test = self.answers(self.train), self.answers(self.test)
        if isinstance(self.preprocessing.target, Categories):
            measure, score, guess = "accuracy", _accuracy, np.bincount(train[0]).argmax()
        else:
            measure, score, guess = "rmse", _rmse, train[0].mean()
        parts = {"test": test, "baseline": (test[0], guess), "train": train}
        return {f"{name}_{measure}": score(*pair) for name, pair in parts.items()}


def train_on_columns(
    features: Sequence[Column],
    values: Sequence[Array],
    target: Column,
    answers: Array,
    settings: Settings,
) -> Trained:
    """Nothing is learned from the test rows: not the scales, the L2 strength or the weights."""
    classes = isinstance(target, Categories)
    train, test = split_rows(answers, settings.test_size, stratify=classes, seed=settings.seed)
    features = [
        column.fitted_to(part[train]) for column, part in zip(features, values, strict=True)
    ]
    target = target.fitted_to(answers[train])
    X, y = encode(features, values), target.targets(answers)
    model, l2, history = _train(X[train], y[train], target, settings)
    return Trained(model, Preprocessing(features, target), X, y, train, test, l2, history)


def loss_for(target: Column) -> Loss:
    return cross_entropy if isinstance(target, Categories) else mse


def _train(X: Array, y: Array, target: Column, settings: Settings) -> tuple[MLP, float, History]:
    sizes = [*settings.hidden, target.width]
    count = int(np.dot([X.shape[1] + 1.0, *(size + 1.0 for size in settings.hidden)], sizes))
    if count > MAX_PARAMETERS:
        raise ValueError(f"the network has {count:,} parameters; the limit is {MAX_PARAMETERS:,}")
    many = len(X) > MANY_ROWS

    def run(
        model: MLP | None, l2: float, rows: Any, held: Any = None
    ) -> tuple[MLP, float, History]:
        model = model or MLP(X.shape[1], sizes, settings.activation, seed=settings.seed)
        history = fit(
            model,
            X[rows],
            y[rows],
            loss=loss_for(target),
            optimizer=Adam(model.parameters(), settings.lr or (0.003 if many else 0.01)),
            epochs=settings.epochs or (max(10, 300 * MANY_ROWS // len(X)) if many else 300),
            batch_size=settings.batch_size or (128 if many else None),
            l2=l2,
            validation=None if held is None else (X[held], y[held]),
            seed=settings.seed,
            engine=settings.engine,
        )
        return model, l2, history

    everything = slice(None)
    if settings.l2 is not None:
        return run(None, settings.l2, everything)
    if len(X) < FEW_ROWS or len(X) == target.width:
        return run(None, L2_STRENGTHS[2] / len(X), everything)
    rows, held = split_rows(y, 0.2, stratify=isinstance(target, Categories), seed=settings.seed)
    trials = (run(None, strength / len(X), rows, held) for strength in L2_STRENGTHS)
    model, l2, history = min(trials, key=lambda trial: trial[2].validation_loss[-1])
    # The best trial goes on, now with the validation rows too.
    history.loss += run(model, l2, everything)[2].loss
    return model, l2, history


def _accuracy(true: Array, predicted: Any) -> float:
    return float(np.mean(true == predicted))


def _rmse(true: Array, predicted: Any) -> float:
    return float(np.sqrt(np.mean((true - predicted) ** 2)))
