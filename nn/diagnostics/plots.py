"""Pictures of training. Each function returns a matplotlib figure with `.save(path)` that shows
inline in notebooks; pass `ax=` to draw into axes of your own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stepgrad.autograd.drawing.canvas.style import INK
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.nn.diagnostics.probe import SAMPLES, Array, probe
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module
from stepgrad.nn.training.predicting import in_fitted_order, predict
from stepgrad.nn.training.rows import as_examples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from stepgrad.nn.diagnostics.plot_figure import Plot

# Okabe and Ito's hues, with shapes as well, for colour-blind readers and greyscale print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a8400", "#444444")
MARKERS = "o^sDvPX*<>h"
MOST_TICKS = 12


def plot_loss(history: Any, *, log: bool | None = None, ax: Axes | None = None) -> Plot:
    """Loss by epoch, from a history, a list of losses, or a dictionary of them by name.

    The scale is logarithmic if the losses span more than a factor of 30, or as `log` says.
    """
    ax = _axes(ax, ("epoch", "loss"))
    named = isinstance(history, Mapping)
    shown: list[float] = []
    for index, (name, run) in enumerate((history if named else {"training": history}).items()):
        training, validation = getattr(run, "loss", run), getattr(run, "validation_loss", None)
        curves = [(training, "-", str(name), index)]
        if validation:
            label = f"{name}, validation" if named else "validation"
            curves.append((validation, "--", label, index if named else 1))
        for losses, dashes, label, hue in curves:
            epochs, dot = range(1, len(losses) + 1), "o" if len(losses) == 1 else ""
            ax.plot(epochs, losses, dot + dashes, color=_colour(hue), label=label)
            shown.extend(losses)
    if not shown:
        raise ValueError("there is no loss to plot: the history is empty")
    if log or (log is None and min(shown) > 0 and max(shown) > 30 * min(shown)):
        ax.set_yscale("log")
    ax.locator_params(axis="x", integer=True)
    return _finish(ax, ax.lines if named or len(ax.lines) > 1 else [])


def plot_boundary(
    model: Module,
    X: Any,
    y: Any,
    *,
    threshold: float | None = None,
    names: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    resolution: int = 80,
    ax: Axes | None = None,
) -> Plot:
    """The class that a model of two inputs gives each point of the plane, under the samples.

    A single output is cut at `threshold`. Left out, it is 0 for a logit or labels of ±1, and 0.5
    for a probability. `names` are those of the two inputs, and `classes` those of the labels.
    """
    X = in_fitted_order(model, X)
    points, labels = _samples(X, y)
    if points.shape[1] != 2:
        raise ValueError(f"a boundary needs 2 inputs, not {points.shape[1]}; try plot_fit")
    ax = _axes(ax, names or getattr(X, "columns", ("x1", "x2")), size=(6.0, 4.6))
    across, up = np.meshgrid(*(_span(column, resolution, 0.1) for column in points.T))
    scores = predict(model, np.column_stack([across.ravel(), up.ravel()])).reshape(across.size, -1)
    if scores.shape[1] == 1:
        values = np.unique(labels) if len(np.unique(labels)) > 1 else np.array([0, 1])
        if len(values) > 2:
            raise ValueError(f"one output tells 2 classes apart, but y has {len(values)}")
        cut = _threshold(model, points, labels, values) if threshold is None else threshold
        scores = np.column_stack([np.full(len(scores), cut), scores])
    else:
        values = np.arange(scores.shape[1])
    if not np.isin(labels, values).all():
        raise ValueError(f"the labels must be among {values.tolist()}")

    handles = []
    for index, value in enumerate(values):
        # A class's lead over the best other is smooth, so a coarse grid gives a clean line.
        lead = (scores[:, index] - np.delete(scores, index, 1).max(axis=1)).reshape(across.shape)
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, np.inf], colors=[_colour(index)], alpha=0.16)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors=[INK], linewidths=1)
        label = classes[index] if classes else f"class {value:g}"
        members = points[labels == value]
        handles.append(_scatter(ax, members[:, 0], members[:, 1], index, label))
    ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
    ax.locator_params(nbins=6)
    ax.grid(False)
    return _finish(ax, handles, outside=True)


def plot_fit(
    model: Module, X: Any, y: Any, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Plot:
    """The fitted curve over the samples. With several inputs, predicted against true values."""
    X = in_fitted_order(model, X)
    points, targets = _samples(X, y)
    if points.shape[1] > 1:
        return plot_predictions(targets, predict(model, points), ax=ax)
    line = _span(points[:, 0], 300, 0.03)
    ax = _axes(ax, names or ("x", "y"))
    ax.locator_params(axis="x", nbins=7)
    curve = ax.plot(line, predict(model, line), color=COLOURS[1], lw=2, label="network")
    return _finish(ax, [_scatter(ax, points[:, 0], targets, 0, "samples"), *curve])


def plot_predictions(
    true: Array, predicted: Array, name: str = "y", ax: Axes | None = None
) -> Plot:
    """Each prediction against the truth: the nearer the diagonal, the better."""
    ax = _axes(ax, (f"true {name}", f"predicted {name}"), size=(5.0, 4.6))
    ax.locator_params(nbins=5)  # so that long numbers, such as prices, stay apart
    ends = [true.min(), true.max()]
    perfect = ax.plot(ends, ends, "--", color=INK, lw=1, label="perfect prediction")
    return _finish(ax, [_scatter(ax, true, predicted, 0, "samples"), *perfect])


def plot_confusion(
    true: Any, predicted: Any, classes: Sequence[str], ax: Axes | None = None
) -> Plot:
    """How often each class (a position in `classes`) was taken for each other."""
    from stepgrad.nn.diagnostics.plot_figure import keep_literal

    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (true, predicted), 1)
    side = max(4.6, 1.5 + 0.3 * len(classes))
    ax = _axes(ax, ("predicted class", "true class"), size=(side + 0.4, side))
    ax.imshow(counts, cmap="Blues", vmin=0)
    for row, column in zip(*counts.nonzero(), strict=True):
        ink = "white" if counts[row, column] > 0.55 * counts.max() else INK
        ax.text(column, row, str(counts[row, column]), color=ink, ha="center", va="center")
    names = [shorten(name, 20) for name in classes]
    ax.set_xticks(range(len(names)), names, **_slant(names, room=36))
    ax.set_yticks(range(len(names)), names)
    keep_literal(*ax.get_xticklabels(), *ax.get_yticklabels())
    ax.grid(False)
    return _finish(ax)


def plot_gradients(
    model: Module | Mapping[str, Module],
    X: Any,
    y: Any = None,
    *,
    loss: Loss | None = None,
    samples: int = SAMPLES,
    ax: Axes | None = None,
) -> Plot:
    """The size of dZ in each layer, for a model or a dictionary of models by name."""
    models = model if isinstance(model, Mapping) else {"": model}
    probes = {name: probe(one, X, y, loss, samples).main_path for name, one in models.items()}
    ax = _axes(ax, ("layer (gradients flow from right to left)", "size of the gradient dZ"))
    handles = []
    for index, (name, layers) in enumerate(probes.items()):
        sizes, places = np.array([layer.gradient for layer in layers]), np.arange(len(layers)) + 1
        style: dict[str, Any] = {"color": _colour(index), "marker": _marker(index)}
        handles += ax.plot(places, np.where(sizes > 0, sizes, np.nan), label=str(name), **style)
        # A logarithmic axis has no place for these, and they matter most.
        for off_scale, height, word in (
            (sizes == 0, 0.02, "zero"),
            (np.isinf(sizes), 0.94, "infinite"),
        ):
            for place in places[off_scale]:
                frame = ax.get_xaxis_transform()
                ax.text(place, height, word, transform=frame, ha="center", color=_colour(index))
        if (np.isfinite(sizes) & (sizes > 0)).any():
            ax.set_yscale("log")
    low, high = ax.get_ylim()
    if ax.get_yscale() == "log" and high < 100 * low:  # or small changes would look like a fault
        ax.set_ylim(np.sqrt(low * high) / 10, np.sqrt(low * high) * 10)
    names = {tuple(layer.name for layer in layers) for layers in probes.values()}
    longest = max(names, key=len)
    _name_layers(ax, longest if len(names) == 1 else [f"{i + 1}" for i in range(len(longest))])
    return _finish(ax, handles if isinstance(model, Mapping) else [])


def plot_activations(
    model: Module, X: Any, *, samples: int = SAMPLES, ax: Axes | None = None
) -> Plot:
    """A histogram of each layer's outputs, over its units and the samples, standing on end."""
    layers = probe(model, X, samples=samples).layers
    # A linear output can be far larger than the activations, and would squash them.
    layers = [layer for layer in layers if layer.activation] or layers
    ax = _axes(ax, ("layer (a wider bar holds more outputs)", "output"))
    edges = _span(np.concatenate([layer.a.ravel() for layer in layers]), 42, 0.01)
    for place, layer in enumerate(layers, 1):
        counts = np.histogram(layer.a, edges)[0]
        widths = 0.85 * counts / counts.max()
        left = place - widths / 2
        ax.barh(edges[:-1], widths, np.diff(edges), left, align="edge", color=COLOURS[0])
        ax.vlines(place, layer.a.min(), layer.a.max(), color=COLOURS[0], lw=0.8)
    ax.use_sticky_edges = False
    _name_layers(ax, [layer.name for layer in layers])
    return _finish(ax)


def _threshold(model: Module, points: Array, labels: Array, values: Array) -> float:
    """Halfway between the two labels, unless the outputs fit them better as logits."""
    if values.tolist() == [0, 1]:
        outputs = predict(model, points).reshape(-1)
        as_logits = 0.5 + 0.5 * np.tanh(outputs / 2)
        bounded = outputs.min() >= 0 and outputs.max() <= 1
        if not bounded and np.abs(as_logits - labels).mean() < np.abs(outputs - labels).mean():
            return 0.0
    return float(values.mean())


def _samples(X: Any, y: Any) -> tuple[Array, Array]:
    points, targets = as_examples(X, y)
    if targets.size != len(targets):
        raise ValueError("this plot needs one number in y for each sample")
    return points.reshape(len(points), -1), targets.reshape(-1)


def _span(numbers: Array, steps: int, margin: float) -> Array:
    pad = margin * (np.ptp(numbers) or max(1.0, abs(numbers[0])))
    return np.linspace(numbers.min() - pad, numbers.max() + pad, steps)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def _scatter(ax: Axes, x: Array, y: Array, index: int, label: str) -> Any:
    area = 60 if len(x) < 10 else 28 if len(x) < 500 else 10
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5, "label": label}
    return ax.scatter(x, y, area, _colour(index), marker=_marker(index), zorder=2, **style)


def _name_layers(ax: Axes, names: Sequence[str]) -> None:
    from stepgrad.nn.diagnostics.plot_figure import keep_literal

    step = -(-len(names) // MOST_TICKS)
    shown = [name.removeprefix("layer ").replace(" after layer", "") for name in names[::step]]
    ax.set_xticks(range(1, len(names) + 1, step), shown, **_slant(shown, room=55))
    ax.set_xlim(0.4, len(names) + 0.6)
    keep_literal(*ax.get_xticklabels())


def _slant(names: Sequence[str], room: int) -> dict[str, Any]:
    crowded = max(map(len, names)) * len(names) > room
    return {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}


def _axes(ax: Axes | None, names: Any, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    from stepgrad.nn.diagnostics.plot_figure import Plot, keep_literal, tone_down

    ax = ax or Plot(figsize=size, layout="constrained").add_subplot()
    across, up = map(str, names)
    keep_literal(ax.set_xlabel(across), ax.set_ylabel(up))
    tone_down(ax)
    return ax


def _finish(ax: Axes, legend: Sequence[Any] = (), outside: bool = False) -> Plot:
    from stepgrad.nn.diagnostics.plot_figure import keep_literal

    if legend:
        beside = outside or len(legend) > 4
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
        # The names go in afterwards, since matplotlib hides one that starts with an underscore.
        box = ax.legend(legend, ["-"] * len(legend), frameon=not beside, **place)
        for text, handle in zip(box.get_texts(), legend, strict=True):
            text.set_text(handle.get_label())
            keep_literal(text)
    return ax.figure  # type: ignore[return-value]
