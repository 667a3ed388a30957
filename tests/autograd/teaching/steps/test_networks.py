import random

import numpy as np
import pytest
from walkthroughs import check_arithmetic, two_two_two

from stepgrad import Value, dot, explain, nn, total
from stepgrad.autograd.drawing.canvas.scene import Part, Text
from stepgrad.autograd.teaching.steps.step import frames


def numbers(walk):
    return {name: x for step in walk.steps for name, x in step.numbers.items()}


@pytest.mark.parametrize(
    ("sizes", "samples", "l2"), [([5, 2], 1, 0), ([4, 3, 2], 4, 0.1), ([9, 2], 7, 0)]
)
def test_the_matrices_are_numpys(sizes, samples, l2):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(3, samples)), rng.normal(size=(2, samples))
    model = nn.MLP(3, sizes, "tanh", "tanh", seed=0)
    for parameter in model.parameters():
        parameter.data = rng.normal()
    loss = total(nn.half_sse(model(x), y) for x, y in zip(X.T, Y.T, strict=True))
    if l2:
        loss = loss + l2 * dot(model.parameters(), model.parameters())
    walk = explain(loss, detail="layer")

    expected = {"A[0]": X}
    for at, layer in enumerate(model.layers, 1):
        W = expected[f"W[{at}]"] = np.array([[w.data for w in n.w] for n in layer.neurons])
        B = expected[f"B[{at}]"] = np.array([[n.b.data] for n in layer.neurons])
        expected[f"Z[{at}]"] = W @ expected[f"A[{at - 1}]"] + B
        expected[f"A[{at}]"] = np.tanh(expected[f"Z[{at}]"])
    expected[f"dA[{len(sizes)}]"] = expected[f"A[{len(sizes)}]"] - Y
    for at in range(len(sizes), 0, -1):
        W, B = expected[f"W[{at}]"], expected[f"B[{at}]"]
        dZ = expected[f"dZ[{at}]"] = expected[f"dA[{at}]"] / np.cosh(expected[f"Z[{at}]"]) ** 2
        expected[f"dW[{at}]"] = dZ @ expected[f"A[{at - 1}]"].T + 2 * l2 * W
        expected[f"dB[{at}]"] = dZ.sum(axis=1, keepdims=True) + 2 * l2 * B
        expected[f"dA[{at - 1}]"] = W.T @ dZ
    found = numbers(walk)
    for name, matrix in expected.items():
        assert np.shape(found[name]) == np.shape(matrix), name
        np.testing.assert_allclose(found[name], matrix, 1e-10, err_msg=name)
    assert "dA[1] = W[2]ᵀ dZ[2]\n" in str(walk)
    assert f"{sizes[0]}×3" in str(walk)
    assert ("+ R" in str(walk)) == bool(l2)


def test_the_worked_example_by_neuron():
    walk = explain(two_two_two()[0])
    assert walk.detail == "neuron"
    assert numbers(walk)["dw1"] == pytest.approx(0.0004385677344743467, rel=1e-12)
    assert numbers(walk)["dw8"] == pytest.approx(-0.02274024221597822, rel=1e-12)
    assert "∂E/∂a[2]₁ = a[2]₁ − 0.01" in str(walk)
    assert "∂E/∂a[1]₁ = ∂E/∂z[2]₁ × w5 + ∂E/∂z[2]₂ × w7" in str(walk)


def by_hand(x):
    hidden = [(Value(0.3 * i, f"w{i}") * x[0] + Value(0.2, f"w{i}b") * x[1]).tanh() for i in (1, 2)]
    return dot([Value(0.5), Value(-0.4)], hidden, Value(0.1)).sigmoid()


def stack(*layers):
    return nn.Sequential(nn.Layer(2, 3, "tanh"), *layers, nn.Layer(3, 1, None))


MODELS = {
    "relu": lambda: nn.MLP(2, [3, 3, 1]),
    "own activation": lambda: nn.MLP(2, [2, 1], lambda z: z * z.sigmoid()),
    "leaky": lambda: nn.MLP(2, [2, 1], "leaky_relu"),
    "wide": lambda: nn.MLP(2, [20, 2, 1], "tanh"),
    "residual": lambda: stack(nn.Residual(nn.Layer(3, 3, "tanh"))),
    "batch norm": lambda: stack(nn.BatchNorm(3)).train(),
    "prelu and dropout": lambda: stack(nn.PReLU(), nn.Dropout(0.3, seed=0)),
    "softmax": lambda: nn.Sequential(nn.Layer(2, 3, None), nn.Softmax()),
    "recurrent": lambda: (lambda m: lambda x: m([[x[0]], [x[1]]]))(nn.Recurrent(nn.RNNCell(1, 2))),
    "lstm": lambda: (lambda m: lambda x: m([[x[0]], [x[1]]]))(nn.Recurrent(nn.LSTMCell(1, 2))),
    "by hand": lambda: by_hand,
}


@pytest.mark.parametrize("detail", ["neuron", "layer"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("samples", [1, 3])
def test_every_equation_holds_and_the_picture_gets_filled_in(name, detail, samples):
    random.seed(1)
    model = MODELS[name]()
    if name == "batch norm" and samples == 1:
        model.eval()
    rows = [[Value(0.5 + i), Value(-0.3 * i - 0.2)] for i in range(samples)]
    outputs = model.batch(rows) if isinstance(model, nn.Module) else map(model, rows)
    outputs = np.array(list(outputs), dtype=object).ravel()
    walk = explain(total((x - 0.1 * i) ** 2 for i, x in enumerate(outputs)), detail=detail)
    assert check_arithmetic(walk.steps) >= 3
    *_, last = frames(walk.steps)
    assert [key for key in walk.picture.numbers if last.state(key) != "final"] == []


def test_a_hand_written_layer_takes_plain_numbers():
    walk = explain(by_hand([0.5, -1.0]), detail="layer")
    assert numbers(walk)["A[0]"].tolist() == [[0.5], [-1.0]]
    assert check_arithmetic(walk.steps) >= 3


def test_the_detail_suits_the_size():
    small, large = nn.MLP(2, [2, 1], seed=0), nn.MLP(2, [16, 16, 1], seed=0)
    batch = total(small([i, 1]) for i in range(3))
    assert explain(nn.Neuron(2)([1, 2])).detail == "op"
    assert explain(small([1, 2])).detail == "neuron"
    assert explain(large([1, 2])).detail == explain(batch).detail == "layer"
    assert explain(batch, sample=2).steps[0].numbers["x1"] == 2
    with pytest.raises(ValueError, match="from 0 to 2"):
        explain(batch, sample=3)


def test_a_step_by_layer_lights_the_block_of_its_own_pass_alone():
    walk = explain(two_two_two()[0], detail="layer")
    panels = [x for x in walk.picture.scene.items if isinstance(x, Part)]
    for step in walk.steps[1:-1]:
        (lit,) = [x for x in panels if set(x.keys) & set(step.highlight)]
        title = next(x.text for x in lit.items if isinstance(x, Text))
        assert title == "loss" or title.endswith(step.phase)
