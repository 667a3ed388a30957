"""The recipe behind `stepgrad train`: split, scale, choose the L2 strength, train and score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stepgrad.nn.datasets import split_rows
from stepgrad.nn.losses import Loss, cross_entropy, mse
from stepgrad.nn.mlp import MLP
from stepgrad.nn.optimizers import Adam
from stepgrad.nn.training.fitting import fit
from stepgrad.nn.training.history import History
from stepgrad.nn.training.predicting import predict_rows
from stepgrad.tabular.decimals import Array
from stepgrad.tabular.preprocessing import Categories, Column, Preprocessing, encode

# Each is divided by the number of rows, since more data needs less restraint. No one strength
# serves all tables: a noisy one needs 10, at which a network cannot follow a spiral.
L2_STRENGTHS = (10, 1, 0.1, 0.01)
FEW_ROWS = 25  # too few to spare any for choosing
MANY_ROWS = 1000  # smaller batches and fewer epochs from here on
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
    outputs: Array
    train: Array
    test: Array
    l2: float
    history: History

    def answers(self, rows: Array) -> tuple[Array, Array]:
        """The true and the predicted targets: class positions, or amounts in their own units."""
        target = self.preprocessing.target
        true = self.y[rows] if isinstance(target, Categories) else target.decode(self.y[rows])
        return true, target.decode(self.outputs[rows])

    def scores(self) -> dict[str, float]:
        """Accuracy or RMSE. The baseline is the training rows' commonest class or mean."""
        train, test = self.answers(self.train), self.answers(self.test)
        classes = isinstance(self.preprocessing.target, Categories)
        guess = np.bincount(train[0]).argmax() if classes else train[0].mean()
        parts = {"test": test, "baseline": (test[0], guess), "train": train}.items()
        if classes:
            return {f"{name}_accuracy": float(np.mean(a == b)) for name, (a, b) in parts}
        return {f"{name}_rmse": float(np.sqrt(np.mean((a - b) ** 2))) for name, (a, b) in parts}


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
    features = [each.fitted_to(part[train]) for each, part in zip(features, values, strict=True)]
    target = target.fitted_to(answers[train])
    X, y = encode(features, values), target.targets(answers)
    model, _, l2, history = _train(X[train], y[train], target, settings)
    # Training has loaded the compiler, so compiling pays for fewer rows than usual.
    outputs = predict_rows(model, X, settings.engine, weight=4)
    return Trained(model, Preprocessing(features, target), X, y, outputs, train, test, l2, history)


def loss_for(target: Column) -> Loss:
    return cross_entropy if isinstance(target, Categories) else mse


class _Run(NamedTuple):
    model: MLP
    optimizer: Adam
    l2: float
    history: History


def _train(X: Array, y: Array, target: Column, settings: Settings) -> _Run:
    sizes = [*settings.hidden, target.width]
    count = int(np.dot([X.shape[1] + 1.0, *(size + 1.0 for size in settings.hidden)], sizes))
    if count > MAX_PARAMETERS:
        raise ValueError(f"the network has {count:,} parameters; the limit is {MAX_PARAMETERS:,}")
    if len(X) > MANY_ROWS:
        lr, epochs, batch_size = 0.003, max(10, 300 * MANY_ROWS // len(X)), 128
    else:  # with one batch size for the trials and the last run, they share their machine code
        lr, epochs, batch_size = 0.01, 200, -(-len(X) // 5)

    def begin(l2: float) -> _Run:
        model = MLP(X.shape[1], sizes, settings.activation, seed=settings.seed)
        return _Run(model, Adam(model.parameters(), settings.lr or lr), l2, History())

    def advance(run: _Run, rows: Any = slice(None), held: Any = None) -> _Run:
        more = fit(
            run.model,
            X[rows],
            y[rows],
            loss=loss_for(target),
            optimizer=run.optimizer,
            epochs=settings.epochs or epochs,
            batch_size=settings.batch_size or batch_size,
            l2=run.l2,
            validation=None if held is None else (X[held], y[held]),
            seed=settings.seed,
            engine=settings.engine,
        )
        run.history.loss += more.loss
        run.history.validation_loss += more.validation_loss
        return run

    if settings.l2 is not None:
        return advance(begin(settings.l2))
    if len(X) < FEW_ROWS or len(X) == target.width:
        return advance(begin(L2_STRENGTHS[2] / len(X)))
    rows, held = split_rows(y, 0.2, stratify=isinstance(target, Categories), seed=settings.seed)
    trials = (advance(begin(strength / len(X)), rows, held) for strength in L2_STRENGTHS)
    # The best trial goes on, now with the validation rows too.
    return advance(min(trials, key=lambda trial: trial.history.validation_loss[-1]))
