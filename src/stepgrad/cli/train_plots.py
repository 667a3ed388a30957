"""The pictures of `stepgrad train --plots`."""

from pathlib import Path

import numpy as np

from stepgrad.autograd.drawing.canvas.signing import remove_signed, sign
from stepgrad.autograd.drawing.canvas.style import MUTED
from stepgrad.autograd.value import Value
from stepgrad.nn.diagnostics import plots
from stepgrad.nn.diagnostics.plot_figure import Plot
from stepgrad.nn.layers.containers import Sequential
from stepgrad.nn.training.history import History
from stepgrad.tabular.preprocessing import Categories, Numbers
from stepgrad.tabular.recipe import Trained, loss_for


def save_plots(trained: Trained, folder: Path) -> list[str]:
    """Write each picture as a PNG file, and return the paths."""
    model, target = trained.model, trained.preprocessing.target
    X, y = trained.X[trained.train], trained.y[trained.train]
    figures = {
        "loss": _loss(trained.history),
        "gradients": plots.plot_gradients(model, X, y, loss=loss_for(target)),
        "activations": plots.plot_activations(model, X),
        **_whole_function(trained),
    }
    if isinstance(target, Categories):
        figures["test"] = plots.plot_confusion(*trained.answers(trained.test), target.labels)
    else:
        figures["test"] = plots.plot_predictions(*trained.answers(trained.test), target.name)
    folder.mkdir(parents=True, exist_ok=True)
    remove_signed(folder / f"{name}.png" for name in {"boundary", "fit"} - {*figures})
    paths = [str(folder / f"{name}.png") for name in figures]
    for figure, path in zip(figures.values(), paths, strict=True):
        figure.save(path)
        sign(Path(path))
    return paths


def _loss(history: History) -> Plot:
    figure = plots.plot_loss(history)
    if joined := len(history.validation_loss):  # the curve jumps there, which needs explaining
        ax = figure.axes[0]
        ax.axvline(joined, color=MUTED, linestyle=":")
        ax.set_title("the validation rows join the training at the dotted line", size=10)
    return figure


def _whole_function(trained: Trained) -> dict[str, Plot]:
    """The boundary or the curve in the table's own units, if there are few enough inputs."""
    features, target = trained.preprocessing.features, trained.preprocessing.target
    columns = [column for column in features if isinstance(column, Numbers)]
    if not len(columns) == len(features) == (2 if isinstance(target, Categories) else 1):
        return {}
    X = np.column_stack([column.decode(trained.X[:, i]) for i, column in enumerate(columns)])
    names = [column.name for column in columns]

    def scale(row: list[Value]) -> list[Value]:
        return [(x - column.mean) / column.scale for x, column in zip(row, columns, strict=True)]

    if isinstance(target, Categories):
        model = Sequential(scale, trained.model)
        figure = plots.plot_boundary(model, X, trained.y, names=names, classes=target.labels)
        return {"boundary": figure}
    model = Sequential(scale, trained.model, lambda out: out[0] * target.scale + target.mean)
    return {"fit": plots.plot_fit(model, X, target.decode(trained.y), names=[*names, target.name])}
