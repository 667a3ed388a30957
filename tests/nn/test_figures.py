import re

import numpy as np
import pytest
from pictures import WEIGHT_GRADIENTS, X, Y, overlaps, text_size_on_slide, texts, two_two_two

from stepgrad import nn
from stepgrad.autograd.drawing.canvas.scene import Shape
from stepgrad.autograd.drawing.figures.curves import HEIGHT
from stepgrad.nn import figures

DATA = {
    figures.network: (X,),
    figures.neuron: (X,),
    figures.activations: (X,),
    figures.forward: (X,),
    figures.backward: (X, Y),
    figures.training_step: (X, Y),
    figures.paths: (X, Y),
}


def has_decimals(picture):
    return bool(re.search(r"\d\.\d", " ".join(texts(picture))))


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("figure", DATA)
def test_each_figure_with_and_without_numbers(figure, lang):
    model = two_two_two()
    numbered = figure(model, *DATA[figure], lang=lang)
    bare = figure(model, *DATA[figure], numbers=False, lang=lang)
    assert has_decimals(numbered) and not has_decimals(bare)
    for picture in (numbered, bare, figure(nn.MLP(3, [5, 1]), lang=lang)):
        assert not overlaps(picture)
        assert text_size_on_slide(picture) >= 16
        assert bool(re.search("[\u4e00-\u9fff]", picture.svg)) == (lang == "zh")
    assert numbered.render("png", 0.5).startswith(b"\x89PNG")
    assert all(p.grad == 0 for p in model.parameters())


@pytest.mark.parametrize("inputs", [3, 4])
def test_the_network_is_fully_connected(inputs):
    picture = figures.network(nn.MLP(inputs, [5, 2]))
    assert picture.source.count("->") == inputs * 5 + 5 * 2
    assert {"input layer", "hidden layer 1", "output layer"} <= set(texts(picture))
    assert "loss" not in texts(picture)


def test_inside_a_neuron():
    shown = texts(figures.neuron(two_two_two(), X, layer=1, index=2))
    assert {"z = 0.25 × 0.05 + 0.3 × 0.1 + 0.35 = 0.3925", "a = σ(z) = 0.5969"} <= set(shown)


def test_the_curves_are_the_function_and_its_derivative():
    picture = figures.activations(functions=["sigmoid"])
    shapes = [x for x in picture.scene.items if isinstance(x, Shape) and len(x.steps) > 100]
    value, slope = (np.array(shape.points) for shape in shapes)
    z = np.interp(value[:, 0], value[[0, -1], 0], [-4, 4])
    s = 1 / (1 + np.exp(-z))
    scale, offset = np.polyfit(s, value[:, 1], 1)
    assert -HEIGHT < scale < 0
    assert value[:, 1] == pytest.approx(scale * s + offset)
    assert slope[:, 1] == pytest.approx(scale * s * (1 - s) + offset)


def test_the_usual_activations_and_the_models_own():
    shown = texts(figures.activations(nn.MLP(2, [2, 1], "elu")))
    assert {"sigmoid", "tanh", "relu", "leaky_relu", "elu", "slope here: 0.01 to 1"} <= set(shown)
    assert "g1" in texts(figures.activations(functions=[lambda z: z.log()]))


def test_shapes_of_a_batch():
    shown = texts(figures.forward(nn.MLP(3, [5, 2]), np.ones((7, 3))))
    assert {"3×7", "5×3", "5×1", "5×7", "2×5", "2×7"} <= set(shown)


def test_the_training_step_shows_the_gradients_and_the_new_weights():
    model = two_two_two()
    shown = set(texts(figures.training_step(model, X, Y, lr=0.5)))
    assert {*WEIGHT_GRADIENTS.split(), "0.2984", "0.1498", "0.3589", "0.5614"} <= shown
    assert model.layers[0].neurons[0].w[0].data == 0.15


def test_the_two_paths_to_the_first_weight():
    shown = texts(figures.paths(two_two_two(), X, Y))
    assert [text for text in shown if " × " in text] == [
        "0.7414 × 0.1868 × 0.4 × 0.2413 × 0.05 = 0.0006684",
        "−0.2171 × 0.1755 × 0.5 × 0.2413 × 0.05 = −0.0002298",
    ]
    assert shown.count("0.0004386") == 2


def test_many_paths_are_counted_and_not_listed():
    model = nn.MLP(2, [3, 3, 3, 2], "tanh", seed=0)
    assert "14 more paths" in texts(figures.paths(model, X, Y))
    last = model.layers[-1].neurons[0].b
    assert sum(" × " in text for text in texts(figures.paths(model, X, Y, wrt=last))) == 1


def test_the_model_is_left_as_it_was():
    norm = nn.BatchNorm(3)
    model = nn.Sequential(nn.Layer(2, 3), norm, nn.Layer(3, 2))
    figures.training_step(model, [X, Y], [Y, Y], lr=1)
    assert all(part.training for part in model.modules())
    assert [mean.data for mean in norm.running_mean] == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: figures.backward(model, X), "both x and its target y"),
        (lambda model: figures.backward(model, [X, X], [Y]), "2 rows, but y has 1"),
        (lambda model: figures.forward(model, [1.0]), "takes 2 inputs"),
        (lambda model: figures.neuron(model, index=3), "has 2 neurons"),
        (lambda model: figures.paths(model, [X, X], [Y, Y]), "one sample"),
        (lambda model: figures.activations(functions=["swoosh"]), "unknown activation"),
        (lambda model: figures.activations().source, "not a graph"),
        (lambda model: figures.network(nn.Module()), "pass a sample as x"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(two_two_two())


def test_the_paths_that_are_written_out_are_not_the_switched_off_ones():
    model = nn.MLP(1, [1, 6, 1], seed=0)
    first, second, last = model.layers
    first.W, second.W, last.W = [[1]], [[-1]] * 4 + [[2], [3]], [[1] * 5 + [-1]]
    products = [x for x in texts(figures.paths(model, [1], 0)) if " × " in x]
    assert [x.split(" = ")[1] for x in products] == ["3", "−2", "0", "0"]
    assert products[0].startswith("−1 × (−1) × ")
