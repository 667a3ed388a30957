"""Every part against PyTorch's numbers, which data/make_reference.py recorded."""

import sys

import numpy as np
import pytest
from nn_models import REFERENCE, fit_like_reference, reference_model

from stepgrad import Value, constant, nn, total


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("name", REFERENCE)
def test_values_gradients_and_twenty_steps(name):
    case, model = REFERENCE[name], reference_model(name)
    outputs = model.batch(case["X"])
    assert_close([[value.data for value in row] for row in outputs], case["outputs"])
    (total(map(getattr(nn, case["loss"]), outputs, case["y"])) / len(outputs)).backward()
    assert_close([value.grad for value in model.parameters()], case["grads"])

    assert_close(fit_like_reference(name, model).loss, case["losses"])
    assert_close([value.data for value in model.parameters()], case["end"])
    assert_close(nn.predict(model, case["X"]), case["predictions"])


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE)
def test_to_torch_is_equal(name):
    torch = pytest.importorskip("torch")
    model, X = reference_model(name), REFERENCE[name]["X"]
    fit_like_reference(name, model)
    inputs = torch.tensor(X, dtype=torch.long if name == "embedding" else torch.float64)
    assert_close(nn.to_torch(model.eval())(inputs).detach(), nn.predict(model, X))
    equal = nn.to_torch(model.train())
    assert_close(equal(inputs).detach(), [[value.data for value in row] for row in model.batch(X)])
    assert sum(p.numel() for p in equal.parameters() if p.requires_grad) == len(model.parameters())


@pytest.mark.slow
def test_to_torch_of_the_remaining_parts():
    torch = pytest.importorskip("torch")
    model = nn.Sequential(
        nn.Recurrent(nn.RNNCell(1, 3, "relu", seed=1)),
        nn.Dropout(0.3),
        nn.MLP(3, [3, 3, 2], nn.PReLU(), "sin", seed=0),
        nn.Neuron(2, Value.tanh, seed=0),
    ).eval()
    X = np.random.default_rng(0).normal(size=(4, 3))
    assert_close(nn.to_torch(model)(torch.tensor(X)).detach()[:, 0], nn.predict(model, X))


@pytest.mark.slow
def test_to_torch_refuses_what_it_cannot_match():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="only the built-in"):
        nn.to_torch(nn.MLP(2, [2, 1], lambda z: z * z))
    tied = nn.Layer(2, 2)
    tied.neurons[1].b = tied.neurons[0].b
    with pytest.raises(ValueError, match="tie"):
        nn.to_torch(tied)
    tied.neurons[1] = tied.neurons[0]
    with pytest.raises(ValueError, match="tie"):
        nn.to_torch(tied)
    cell = nn.LSTMCell(1, 1)
    cell.gates["candidate"].activation = "relu"
    with pytest.raises(ValueError, match="usual activations"):
        nn.to_torch(cell)


@pytest.mark.slow
def test_to_torch_keeps_frozen_weights_still():
    torch = pytest.importorskip("torch")
    layer = nn.Layer(2, 1, None, seed=0)
    neuron = layer.neurons[0]
    neuron.w[0], neuron.b = constant(0.7), constant(0.2)
    equal = nn.to_torch(layer)
    equal(torch.ones(1, 2, dtype=torch.float64)).sum().backward()
    torch.optim.SGD(equal.parameters(), lr=0.1, weight_decay=1).step()
    assert_close(equal.weight.detach(), [[0.7, 0.9 * neuron.w[1].data - 0.1]])
    assert equal.bias.item() == 0.2


def test_to_torch_without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        nn.to_torch(nn.Layer(1, 1))
