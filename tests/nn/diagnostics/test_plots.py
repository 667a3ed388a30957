import warnings
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

from stepgrad import nn
from stepgrad.nn.diagnostics.plots import plot_confusion, plot_predictions
from stepgrad.nn.diagnostics.probe import probe

X, Y = nn.datasets.moons(12)


def linear(*weights, activation=None):
    model = nn.MLP(len(weights) - 1, [1], output_activation=activation)
    for parameter, number in zip(model.parameters(), weights, strict=True):
        parameter.data = number
    return model


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_loss_curves_show_the_history():
    figure = nn.History([4, 2, 1], [5, 3, 4]).plot()
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines] == [
        [[1, 4], [2, 2], [3, 1]],
        [[1, 5], [2, 3], [3, 4]],
    ]
    assert legend(figure) == ["training", "validation"]
    assert figure.axes[0].get_yscale() == "linear"
    assert nn.plot_loss([1, 1e-3]).axes[0].get_yscale() == "log"
    with pytest.raises(ValueError, match="empty"):
        nn.plot_loss(nn.History())


def test_names_stay_text_and_the_figure_saves(tmp_path):
    names = [r"$\nonsense$", "_hidden <b>"]
    figure = nn.plot_loss(dict.fromkeys(names, (2, 1)))
    assert legend(figure) == names
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.save(tmp_path / "loss.svg")
    assert "<b>" not in (tmp_path / "loss.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (linear(9, 0, -4.5), [0, 1]),
        (linear(9, 0, -4.5, activation="sigmoid"), [0, 1]),
        (linear(1.1, 0, -0.05), [0, 1]),
        (linear(2, 0, -1), [-1, 1]),
    ],
    ids=["logit", "probability", "least squares", "hinge"],
)
def test_the_boundary_is_where_the_class_changes(model, labels):
    figure = nn.plot_boundary(model, [[0, 0], [1, 1]], labels, resolution=12)
    lines = [c for c in figure.axes[0].collections if isinstance(c, ContourSet) and not c.filled]
    assert lines[0].get_paths()[0].vertices[:, 0] == pytest.approx(0.5, abs=0.01)


def test_a_boundary_of_several_classes_names_them():
    figure = nn.plot_boundary(
        nn.MLP(2, [3], seed=0), *nn.datasets.spirals(9, classes=3), classes="abc", resolution=5
    )
    assert legend(figure) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="needs 2 inputs, not 3"):
        nn.plot_boundary(linear(1, 1, 1, 0), [[1, 2, 3]], [0])


def test_the_fitted_curve_is_the_models():
    x, y = nn.plot_fit(linear(2, 1), [0, 1], [1, 3]).axes[0].lines[0].get_data()
    assert y == pytest.approx(2 * x + 1)
    points = nn.plot_fit(linear(1, 1, 0), X, Y).axes[0].collections[0].get_offsets()
    assert np.allclose(points, np.column_stack([Y, X.sum(axis=1)]))


def test_gradients_are_drawn_by_layer_for_each_model():
    models = {name: nn.MLP(2, [3, 3, 1], name, seed=0) for name in ("sigmoid", "tanh")}
    figure = nn.plot_gradients(models, X, Y, loss=nn.mse)
    assert legend(figure) == list(models)
    for line, model in zip(figure.axes[0].lines, models.values(), strict=True):
        assert list(line.get_ydata()) == [p.gradient for p in probe(model, X, Y, nn.mse).layers]


def test_a_gradient_of_zero_is_marked_without_warnings():
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DeprecationWarning)  # pyparsing's, at matplotlib 3.8
        figure = nn.plot_gradients(nn.MLP(2, [2, 2, 1], init="zeros"), X)
        figure.draw_without_rendering()
    assert [text.get_text() for text in figure.axes[0].texts] == ["zero", "zero"]


def test_activations_of_a_saturated_layer_pile_up_at_the_ends():
    ax = Figure().add_subplot()
    assert nn.plot_activations(nn.MLP(2, [4, 1], "tanh", seed=0), X * 1e4, ax=ax) is ax.figure
    assert [round(bar.get_y()) for bar in ax.patches if bar.get_width()] == [-1, 1]


def test_the_confusion_matrix_has_true_classes_as_rows():
    image = plot_confusion([0, 0, 1], [0, 1, 1], ["a", "b"]).axes[0].images[0]
    assert image.get_array().tolist() == [[1, 1], [0, 1]]


def test_long_tick_labels_stay_apart():
    prices = np.linspace(100_000, 800_000, 20)
    figure = plot_predictions(prices, prices)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
