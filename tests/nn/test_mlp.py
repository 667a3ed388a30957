import random
import statistics
import subprocess
import sys

import numpy as np
import pytest

import stepgrad
from stepgrad import Value, nn


def exactly(expected):
    return pytest.approx(expected, rel=1e-12, abs=0)


def test_the_worked_2_2_2_network():
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    weights = [weight for neuron in neurons for weight in neuron.w]
    for weight, number in zip(weights, [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55], strict=True):
        weight.data = number
    for neuron, number in zip(neurons, [0.35, 0.35, 0.6, 0.6], strict=True):
        neuron.b.data = number
    loss = nn.half_sse(model([0.05, 0.1]), [0.01, 0.99])
    loss.backward()
    assert loss.data == exactly(0.2983711087600027)
    first = [4.385677344743467e-4, 8.771354689486934e-4, 4.977127352608599e-4, 9.954254705217198e-4]
    second = [0.08216704056423077, 0.08266762784753325, -0.022602540477475067, -0.02274024221597822]
    assert [weight.grad for weight in weights] == exactly(first + second)
    nn.SGD(weights, lr=0.5).step()
    assert nn.half_sse(model([0.05, 0.1]), [0.01, 0.99]).data == exactly(0.29102777369359933)


def test_the_worked_sigmoid_neuron():
    neuron, x = nn.Neuron(2, "sigmoid"), [Value(-1), Value(-2)]
    neuron.load_state_dict({"w.0": 2, "w.1": -3, "b": -3})
    out = neuron(x)
    out.backward()
    assert out.data == exactly(0.7310585786300049)
    dw = [-0.19661193324148188, -0.39322386648296376, 0.19661193324148188]
    assert [value.grad for value in neuron.parameters()] == exactly(dw)
    assert [value.grad for value in x] == exactly([0.39322386648296376, -0.5898357997244457])


def test_a_weighted_sum_is_one_node_in_its_layer():
    out = nn.MLP(3, [4, 1])(iter([1, 2, 3]))
    assert (out.op, len(out.inputs), out.scope.name, out.scope.kind) == (
        "dot",
        9,
        "layer 2",
        "layer",
    )


def test_return_types():
    assert isinstance(nn.Layer(2, 1)([1, 2]), list)
    assert isinstance(nn.MLP(2, [1])([1, 2]), Value)
    assert len(nn.MLP(2, [2])([1, 2])) == 2


@pytest.mark.parametrize("model", [nn.Neuron(3), nn.Layer(3, 2), nn.MLP(3, [1]), nn.LayerNorm(3)])
@pytest.mark.parametrize("length", [2, 4])
def test_a_wrong_length_names_both(model, length):
    with pytest.raises(ValueError, match=f"takes 3 inputs, but got {length}"):
        model([1.0] * length)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: nn.Neuron(0), "nin"),
        (lambda: nn.Neuron(2, 0.5), "activation"),
        (lambda: nn.Layer(2, 1.5), "nout"),
        (lambda: nn.Layer(2, 2, "softmax"), "whole layer"),
        (lambda: nn.Layer(2, 2, nn.softmax), "whole layer"),
        (lambda: nn.Layer(2, 2, init="kaiming"), "initialiser"),
        (lambda: nn.Layer(2, 2, init=nn.normal), "initialiser"),
        (lambda: nn.MLP(2, []), "sizes"),
        (lambda: nn.MLP(2, 3), "sizes"),
        (lambda: nn.MLP(2, [3, -1]), "sizes"),
        (lambda: nn.MLP(2, [1], "rellu"), "rellu"),
        (lambda: nn.MLP(2, [1], seed=0.5), "seed"),
        (lambda: nn.normal(-1), "scale"),
        (lambda: nn.Dropout(1), "below 1"),
        (lambda: nn.BatchNorm(2, momentum=2), "momentum"),
        (lambda: nn.LayerNorm(2, eps=0), "eps"),
    ],
)
def test_bad_arguments_are_named(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.parametrize(
    ("activation", "init", "variance"),
    [
        ("relu", None, 2 / 100),
        (Value.relu, None, 2 / 100),
        (stepgrad.leaky_relu, None, 2 / 100),
        (nn.PReLU(), None, 2 / 100),
        ("tanh", None, 1 / 100),
        ("tanh", "he", 2 / 100),
        ("relu", nn.xavier, 2 / 140),
        ("relu", nn.normal(3), 9),
        ("relu", "zeros", 0),
    ],
)
def test_starting_weights(activation, init, variance):
    built = nn.Layer(100, 40, activation, init=init, seed=0)
    redrawn = nn.Layer(100, 40, activation)
    nn.initialize(redrawn, init, seed=0)
    assert redrawn.state_dict() == built.state_dict()
    squares = [weight.data**2 for neuron in built.neurons for weight in neuron.w]
    assert statistics.fmean(squares) == pytest.approx(variance, rel=0.1)


def test_seeds():
    def drawn(global_seed, seed=None):
        random.seed(global_seed)
        return nn.MLP(2, [2, 1], seed=seed).state_dict()

    assert drawn(0) == drawn(0) != drawn(1)
    assert drawn(0, seed=5) == drawn(1, seed=np.int64(5)) != drawn(0, seed=6)


def test_each_neuron_keeps_its_own_activation():
    layer = nn.Layer(1, 3, init="zeros")
    layer.activation = "sigmoid"
    layer.neurons[1].activation = None
    assert [value.op for value in layer([1])] == ["sigmoid", "dot", "sigmoid"]


def test_a_micrograd_training_loop_runs():
    np.random.seed(0)
    random.seed(0)
    X = np.random.randn(20, 3)
    y = np.where(X[:, 0] > 0, 1, -1)
    model = nn.MLP(3, [4, 4, 1])
    for step in range(100):
        scores = list(map(model, [list(map(Value, row)) for row in X]))
        losses = [(1 + -label * score).relu() for label, score in zip(y, scores, strict=True)]
        loss = sum(losses) * (1.0 / len(losses)) + 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= (0.5 - 0.004 * step) * p.grad
    assert [model(row).data > 0 for row in X] == list(y > 0)
    assert len(model.parameters()) == 41


def test_importing_nn_loads_no_heavy_library():
    code = (
        "import sys; from stepgrad import nn; nn.MLP(2, [1])([1, 2]); nn.mse; nn.save;"
        "print({'numpy', 'matplotlib', 'rich', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_exists():
    assert [name for name in nn.__all__ if not hasattr(nn, name)] == []


def test_a_lone_number_is_one_input_and_a_table_is_not_a_sample():
    model = nn.MLP(1, [2, 1], "tanh")
    assert model(0.5).data == model(Value(0.5)).data == model([0.5]).data
    with pytest.raises(TypeError, match=r"one sample.*model\.batch"):
        model(np.ones((3, 1)))


def test_a_layer_calls_its_neurons():
    class Doubling(nn.Neuron):
        def __call__(self, x):
            return 2 * super().__call__(x)

    layer = nn.Layer(1, 2, None)
    layer.neurons[1] = Doubling(1, None)
    layer.W = [1, 1]
    assert [out.data for out in layer([3])] == [3, 6]
