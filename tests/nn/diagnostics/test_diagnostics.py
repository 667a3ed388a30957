import random

import numpy as np
import pytest

import stepgrad
from stepgrad import Scope, nn
from stepgrad.nn.diagnostics.probe import probe

X, Y = nn.datasets.moons(16)
LOSS = nn.binary_cross_entropy_with_logits


def diagnose(model, X=X):
    return nn.diagnose(model, X, Y, loss=LOSS)


def scaled(model, factor):
    for parameter in model.parameters():
        parameter.data *= factor
    return model


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "leaky_relu", "gelu"])
@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_network_has_no_findings(activation, seed):
    model = nn.MLP(2, [8, 8, 1], activation, seed=seed)
    assert diagnose(model) == nn.diagnose(model, X) == []
    assert str(diagnose(model)) == "No problems found."


def test_a_classifier_that_is_sure_and_right_is_healthy():
    model = nn.MLP(1, [2, 1], "tanh", "sigmoid", seed=0)
    for parameter, number in zip(model.parameters(), [5, 0, -4, 0, 4, -4, 0], strict=True):
        parameter.data = number
    rows, loss = [-2, -1, 1, 2], nn.binary_cross_entropy
    assert nn.diagnose(model, rows, [0, 0, 1, 1], loss=loss) == []
    assert nn.diagnose(model, rows, [1, 1, 0, 0], loss=loss).kinds == {"saturated units"}


def test_deep_sigmoids_lose_the_gradient_and_each_remedy_restores_it():
    def deep(block):
        blocks = [block(seed) for seed in range(8)]
        return nn.Sequential(nn.Layer(2, 6, "tanh", seed=9), *blocks, nn.Layer(6, 1, None, seed=8))

    (finding,) = diagnose(deep(lambda seed: nn.Layer(6, 6, "sigmoid", seed=seed)))
    assert (finding.kind, finding.where) == ("vanishing gradients", "layer 1")
    assert "per layer" in finding.detail
    assert finding.remedy in str(finding)
    for remedy in (
        lambda seed: nn.Layer(6, 6, "tanh", seed=seed),
        lambda seed: nn.Residual(nn.Layer(6, 6, "sigmoid", seed=seed)),
        lambda seed: nn.Sequential(nn.Layer(6, 6, None, seed=seed), nn.BatchNorm(6), "sigmoid"),
    ):
        assert diagnose(deep(remedy)) == []


@pytest.mark.parametrize(
    ("factor", "kind"),
    [(0.1, "vanishing gradients"), (6, "exploding gradients"), (1e80, "exploding gradients")],
)
def test_weights_of_the_wrong_size_spoil_a_relu_network(factor, kind):
    assert diagnose(scaled(nn.MLP(2, [12] * 5 + [1], seed=0), factor)).kinds == {kind}
    assert diagnose(nn.MLP(2, [12] * 5 + [1], seed=0)) == []


def test_unscaled_targets_make_huge_gradients():
    model = nn.MLP(2, [8, 1], seed=0)
    assert nn.diagnose(model, X, Y * 1e6, loss=nn.mse).kinds == {"exploding gradients"}
    assert nn.diagnose(model, X, Y, loss=nn.mse) == []


@pytest.mark.parametrize("dead", [(3,), (1, 2, 3, 4, 5, 6)])
def test_dead_units_are_named_and_leaky_relu_revives_them(dead):
    def planted(activation):
        model = nn.MLP(2, [6, 1], activation, seed=0)
        for number in dead:
            model.layers[0].neurons[number - 1].b.data = -20
        return model

    (finding,) = diagnose(planted("relu"))
    assert (finding.kind, finding.where, finding.units) == ("dead units", "layer 1", dead)
    assert diagnose(planted("leaky_relu")) == []


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_unscaled_inputs_saturate_the_first_layer(activation):
    model = nn.MLP(2, [6, 1], activation, seed=0)
    (finding,) = diagnose(model, X * 100)
    assert (finding.kind, finding.where) == ("saturated units", "layer 1")
    assert diagnose(model, X) == []


def test_neurons_that_start_at_zero_are_still_identical_after_training():
    def trained(factor):
        model = scaled(nn.MLP(2, [3, 1], "sigmoid", seed=0), factor)
        nn.fit(model, X, Y, loss=LOSS, optimizer=nn.SGD(model.parameters(), 1), epochs=10)
        return model

    (finding,) = [f for f in diagnose(trained(0)) if f.kind == "identical neurons"]
    assert (finding.where, finding.units) == ("layer 1", (1, 2, 3))
    assert diagnose(trained(1)) == []


def test_a_recurrent_network_loses_the_gradient_over_time():
    sequences = np.random.default_rng(0).normal(size=(16, 12, 1))
    cell = nn.RNNCell(1, 3, init=nn.normal(0.1), seed=0)
    model = nn.Sequential(nn.Recurrent(cell), nn.Layer(3, 1, None, seed=0))
    assert diagnose(model, sequences).kinds == {"vanishing gradients"}

    cell = nn.LSTMCell(1, 3, seed=0)
    for neuron in cell.gates["forget"].neurons:
        neuron.b.data = 2
    model = nn.Sequential(nn.Recurrent(cell), nn.Layer(3, 1, None, seed=0))
    assert diagnose(model, sequences) == []


class Handmade(nn.Module):
    def __init__(self, scope):
        draw = random.Random(0).gauss
        self.rows = [[stepgrad.Value(draw(0, 1)) for _ in range(3)] for _ in range(4)]
        self.out = nn.Neuron(4, None, seed=0)
        self.scope = scope

    def __call__(self, x):
        with Scope(*self.scope):
            hidden = [(u * x[0] + v * x[1] + b).relu() for u, v, b in self.rows]
        return self.out(hidden)


@pytest.mark.parametrize(("scope", "where"), [(("mine", "layer"), "mine"), (("mine",), "layer 1")])
def test_a_module_of_plain_values_is_understood(scope, where):
    model = Handmade(scope)
    for row, bias in zip(model.rows, [1, -50, 1, 1], strict=True):
        row[2].data = bias
    (finding,) = diagnose(model)
    assert (finding.kind, finding.where, finding.units) == ("dead units", where, (2,))


def test_the_measured_gradients_are_those_of_the_matrix_formulas():
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    W1, W2 = (np.array([[w.data for w in n.w] for n in layer.neurons]) for layer in model.layers)
    A1 = np.tanh(W1 @ X.T)
    dZ2 = 2 * (W2 @ A1 - Y)
    dZ1 = W2.T @ dZ2 * (1 - A1**2)
    expected = [np.sqrt((dZ**2).sum(axis=0).mean()) for dZ in (dZ1, dZ2)]
    assert [layer.gradient for layer in probe(model, X, Y, nn.mse).layers] == pytest.approx(
        expected
    )


def test_the_model_is_left_as_it_was():
    model = nn.Sequential(
        nn.Layer(2, 4, None), nn.BatchNorm(4), "relu", nn.Dropout(), nn.Layer(4, 1)
    )
    model.eval()
    before = model.state_dict(), model[3].generator.bit_generator.state
    diagnose(model)
    assert (model.state_dict(), model[3].generator.bit_generator.state) == before
    assert not model.training
    assert not any(parameter.grad for parameter in model.parameters())


def test_bad_arguments_are_refused():
    model = nn.MLP(2, [2, 1], seed=0)
    with pytest.raises(ValueError, match="both y and loss"):
        nn.diagnose(model, X, Y)
    with pytest.raises(ValueError, match="16 rows, but y has 3"):
        nn.diagnose(model, X, Y[:3], loss=LOSS)
    with pytest.raises(stepgrad.NumericalError, match="log"):
        nn.diagnose(model, X, Y, loss=lambda output, target: (output * 0).log())


def test_labels_that_do_not_suit_the_loss_are_not_called_healthy():
    with pytest.raises(ValueError, match="labels -1 and 1"):
        nn.diagnose(nn.MLP(2, [4, 1], seed=0), X, Y, loss=nn.hinge)
