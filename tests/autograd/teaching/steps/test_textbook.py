"""Losses and shared weights come out as the books have them, and no name has two meanings."""

import random
import re
import subprocess
import sys
from functools import reduce

import mpmath
import numpy as np
import pytest
from walkthroughs import check_arithmetic

from stepgrad import Scope, Value, dot, draw, explain, grad, maximum, nn, paths, total
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.teaching.steps.step import frames


def numbers(walk):
    return {name: x for step in walk.steps for name, x in step.numbers.items()}


def logits(*zs):
    return [Value(z, f"z{i}") for i, z in enumerate(zs)]


@pytest.mark.parametrize("detail", [None, "op", "named"])
@pytest.mark.parametrize("loss", [nn.cross_entropy, lambda z, k: -nn.softmax(z)[k].log()])
def test_softmax_with_cross_entropy(loss, detail):
    walk = explain(loss(logits(2, 1, 0.1), 0), detail=detail)
    found = [numbers(walk)[f"p{i}"] for i in range(3)]
    assert found == pytest.approx([0.6590011389, 0.2424329707, 0.0985658904])
    name = "L" if loss is nn.cross_entropy else "out"
    assert f"∂{name}/∂z0 = p0 − y0 = 0.659 − 1 = -0.341" in str(walk)
    assert "max" not in str(walk).replace("oftmax", "")
    assert str(walk).count("    p0 = ") == 1
    assert ("ln(p0)" in str(walk)) == (loss is nn.cross_entropy)  # else the user wrote log
    assert detail == "op" or "∂p0/∂z1 = -p0·p1 = " in str(walk)


def test_a_batch_of_logistic_regressions_has_three_nodes_for_each_sample():
    w, b = Value(0.5, "w"), Value(0.1, "b")
    losses = [nn.binary_cross_entropy((w * x + b).sigmoid(), y) for x, y in [(1, 1), (-2, 0)]]
    walk = explain(sum(losses) / 2)
    assert [x.name for x in walk.snapshot.nodes if x.rule] == [
        "z1",
        "a1",
        "L1",
        "z2",
        "a2",
        "L2",
        "J",
    ]
    assert "J = (L1 + L2)/2" in str(walk) and "∂J/∂z2 = 0.5(a2 − y[2])" in str(walk)


@pytest.mark.parametrize("detail", ["op", "named", "neuron", "layer"])
def test_training_shows_a_loss_as_explain_does(detail):
    model = nn.MLP(2, [2, 1], "tanh", "sigmoid", seed=0)

    def loss():
        return nn.binary_cross_entropy(model([1, 2]), 1)

    training = nn.explain_training(loss, nn.SGD(model.parameters(), 0.1), detail=detail)
    assert str(training.passes[0]) == str(explain(loss(), detail=detail))
    assert "ln(" in str(training) and "log1p" not in str(training)


def test_layers_made_one_by_one_have_their_weights_named_by_place():
    text = str(explain(nn.Layer(2, 1, seed=1)(nn.Layer(2, 2, seed=0)([1, 2]))[0]))
    assert "w[2]₁,₂" in text and "#" not in text


@pytest.mark.parametrize("zs", [(1000, 0, 2000), (-800, -801, -802), (40, 0, 1), (0, 300, 1)])
def test_extreme_logits(zs):
    walk = explain(nn.cross_entropy(logits(*zs), 0), detail="op")
    whole = sum(map(mpmath.exp, zs))
    expected = [float(mpmath.exp(z) / whole - (i == 0)) for i, z in enumerate(zs)]
    assert list(walk.steps[-1].numbers.values()) == pytest.approx(expected, abs=1e-15)
    assert "p0 − y0" in str(walk)


@pytest.mark.parametrize("z", [0.3, -20, 45, -800])
@pytest.mark.parametrize("y", [0, 1])
def test_binary_cross_entropy(z, y):
    z = Value(z, "z")
    for loss in nn.binary_cross_entropy_with_logits(z, y), nn.binary_cross_entropy(z.sigmoid(), y):
        walk = explain(loss, detail="op")
        assert walk.steps[-1].numbers["z"] == pytest.approx(grad(loss, [z])[0], abs=1e-14)
        assert "log1p" not in str(walk) and "where" not in str(walk)


def test_a_loss_is_shown_with_the_numbers_it_was_computed_from():
    z = logits(2, 1, 0.1)
    loss = nn.cross_entropy(z, 0)
    z[0].data = 9
    assert numbers(explain(loss))["p0"] == pytest.approx(0.6590011389)
    found = paths(loss, z[0]).largest()
    assert found[0].nodes[0] is loss
    assert draw(loss, highlight=found).frame.highlight


LOSSES = {
    "mse": (nn.mse, None, "dA[2] = 1/M·(A[2] − Y)"),
    "half_sse": (nn.half_sse, None, "dA[2] = 1/M·(A[2] − Y)"),
    "own": (
        lambda a, y: sum((p - t) ** 2 for p, t in zip(a, y, strict=True)),
        None,
        "2/M·(A[2] − Y)",
    ),
    "binary": (nn.binary_cross_entropy, "sigmoid", "dZ[2] = 1/(2·M)·(A[2] − Y)"),
    "logits": (nn.binary_cross_entropy_with_logits, None, "dA[2] = 1/(2·M)·(P − Y)"),
    "hinge": (nn.hinge, None, "relu′(1 − Y ⊙ A[2])"),
    "classes": (lambda a, y: nn.cross_entropy(a, y[1]), None, "dA[2] = 1/M·(P − Y)"),
}


@pytest.mark.parametrize("add_up", [sum, total])
@pytest.mark.parametrize("name", LOSSES)
def test_a_batch_has_its_targets_its_mean_and_its_derivative(name, add_up):
    loss, last, formula = LOSSES[name]
    model, Y = nn.MLP(3, [5, 2], "tanh", last, seed=0), [[1, 0], [0, 1], [0, 1], [1, 0]]
    cost = add_up(loss(model([i, 1, -0.5]), y) for i, y in enumerate(Y)) / 4
    walk = explain(cost)
    assert numbers(walk)["Y"].T.tolist() == Y
    assert numbers(walk)["L"].mean() == pytest.approx(cost.data)
    assert f"{'out' if name == 'own' else 'J'} = 1/M·Σ L" in str(walk) and formula in str(walk)
    assert "= 1/4·(" in str(explain(cost, detail="neuron"))


def test_a_recurrent_cell_has_one_matrix_whose_gradient_is_a_sum_over_t():
    cell = nn.RNNCell(1, 2, seed=0)
    loss = nn.mse(nn.Recurrent(cell)([[0.5], [-1], [2], [0.3]]), [1, 0])
    walk = explain(loss)
    found = numbers(walk)
    assert [name for name in found if name[0] == "W"] == ["W[1]"]
    assert [found[f"x⟨{t}⟩"].item() for t in (1, 2, 3, 4)] == [0.5, -1, 2, 0.3]
    loss.backward()
    shares = [found[f"dW[1]⟨{t}⟩"] for t in (1, 2, 3, 4)]
    np.testing.assert_allclose(sum(shares), cell.gates["hidden"].dW)
    assert "dW[1] = dW[1]⟨1⟩ + dW[1]⟨2⟩ + dW[1]⟨3⟩ + dW[1]⟨4⟩" in str(walk)
    assert "+ R" not in str(walk) + str(explain(loss, detail="neuron"))


@pytest.mark.parametrize("notation", ["partial", "d", "bar", "delta"])
def test_each_step_in_time_keeps_its_mark_in_every_notation(notation):
    out = nn.Recurrent(nn.RNNCell(1, 1, seed=0))([[0.5], [-1]])
    text = str(explain(nn.mse(out, 1), notation=notation))
    assert re.search(r"= \S*W\S*⟨1⟩ \+ \S*W\S*⟨2⟩", text)


def test_a_loss_at_every_step_has_its_own_target():
    cell, last, state, losses = nn.RNNCell(1, 2, seed=0), nn.Layer(2, 1, None, seed=0), None, []
    for x in 1, 2, 3:
        state = cell([x], state)
        losses.append(nn.mse(last(state), [x / 2]))
    walk = explain(sum(losses) / 3)
    assert [numbers(walk)[f"Y[2]⟨{t}⟩"].item() for t in (1, 2, 3)] == [0.5, 1, 1.5]
    assert "dA[2]⟨1⟩ = 2/3·(A[2]⟨1⟩ − Y[2]⟨1⟩)" in str(walk)
    assert "sample" not in str(walk) and check_arithmetic(walk.steps)


def test_a_cell_of_plain_values_sums_over_t():
    w, u, b, h = Value(0.5, "w"), Value(0.8, "u"), Value(0.1, "b"), Value(0, "h0")
    for x in 1, 2, -1, 0.5:
        h = (w * x + u * h + b).tanh()
    assert "the sum over 4 steps in time" in str(explain((h - 1) ** 2))


def test_an_lstm_has_a_matrix_for_each_gate():
    walk = explain(nn.mse(nn.Recurrent(nn.LSTMCell(1, 2, seed=0))([[0.5], [-1], [2]]), [1, 0]))
    assert len([name for name in numbers(walk) if name[0] == "W"]) == 4
    assert "C⟨2⟩ = A[f1]⟨2⟩ ⊙ C⟨1⟩ + A[i1]⟨2⟩ ⊙ A[c1]⟨2⟩" in str(walk)
    assert "+ R" not in str(walk)


KERNELS = {
    "plain": lambda n, xs: sum(w * x for w, x in zip(n, xs, strict=True)),
    "image first": lambda n, xs: sum(x * w for w, x in zip(n, xs, strict=True)),
    "dot": dot,
}


def convolved(window_of, pixel=Value):
    image = [[pixel(x) for x in row] for row in ([1, 2, 0], [0, 1, 3], [2, 1, 4])]
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
    return [window_of([image[i + a][j + b] for a, b in corners]) for i, j in corners]


@pytest.mark.parametrize("pixel", [Value, float])
@pytest.mark.parametrize("name", [*KERNELS, "neuron"])
def test_a_kernel_has_positions_and_a_winner(name, pixel):
    kernel, neuron = [Value(x) for x in (1, -1, 0.5, 2)], nn.Neuron(4, None)
    for w, k in zip(neuron.w, kernel, strict=True):
        w.data = k.data
    window_of = neuron if name == "neuron" else lambda xs: KERNELS[name](kernel, xs)
    out = reduce(maximum, convolved(window_of, pixel))
    by_layer, by_default = explain(out, detail="layer"), explain(out)
    assert numbers(by_layer)["dW[1]"].tolist() == [[2, 0, 1, 3]]  # the window that gives 8.5
    for text in str(by_layer), str(by_default):
        assert "sum over 4 positions" in text and "winner" in text and "sample" not in text


def tangle(rng):
    """Layers, some used twice, with skips and operations between them."""
    x = [rng.choice([Value, float])(rng.uniform(-1, 1)) for _ in range(2)]
    layers = [nn.Layer(2, 2, rng.choice(["tanh", None]), seed=rng.randrange(99)) for _ in range(3)]
    seen = [layers[0](x)]
    for _ in range(rng.randrange(1, 6)):
        a, b = seen[-1], rng.choice(seen)
        moves = [
            lambda a, b: rng.choice(layers)(a),
            lambda a, b: rng.choice(layers)([a[1], b[0]]),
            lambda a, b: nn.Layer(4, 2, seed=0)(a + b),
            lambda a, b: nn.Layer(3, 2, "tanh", seed=0)([Value(0.3), *a]),
            lambda a, b: [p * q for p, q in zip(a, b, strict=True)],
            lambda a, b: [p.tanh() + q for p, q in zip(a, b, strict=True)],
            lambda a, b: nn.LayerNorm(2)(a),
        ]
        seen.append(rng.choice(moves)(a, b))
    return rng.choice([nn.mse, lambda a, y: nn.cross_entropy(a, 1)])(seen[-1], [0.2, 0.7])


def gate():
    with Scope("gate", "layer"):
        return Value(0.5, "z").sigmoid()


def two_shapes():
    a, b, c = nn.Layer(2, 3, seed=0), nn.Layer(3, 3, seed=1), nn.Layer(6, 1, None, seed=2)
    h = [v * v for v in a([1, 2])]
    return c(b([v.tanh() for v in h]) + h)[0]


GRAPHS = [
    gate,
    two_shapes,
    lambda: nn.MLP(2, [2, 1], seed=0)([0.5, Value(3)]),
    lambda: nn.MLP(2, [2, 1], seed=0)([0.5, Value(3, "x1")]),
    lambda: nn.Layer(4, 1, seed=0)(convolved(nn.Neuron(4, "tanh", seed=0)))[0],
    *(lambda seed=seed: tangle(random.Random(seed)) for seed in range(60)),
]


@pytest.mark.parametrize("detail", ["neuron", "layer"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_no_symbol_has_two_meanings_and_no_step_is_empty(graph, detail):
    walk, meanings = explain(graph(), detail=detail), {}
    for step in walk.steps:
        assert step.equations, step.title
        for equation in step.equations:
            found = [x.value for x in tree.walk(equation.sides[-1]) if isinstance(x, tree.Number)]
            symbol = plain(math_text(equation.left))
            assert meanings.setdefault(symbol, found) == pytest.approx(found), symbol
    if "W :=" in str(walk):
        assert "dW[" in str(walk)
    check_arithmetic(walk.steps)
    *_, last = frames(walk.steps)
    assert [key for key in walk.picture.numbers if last.state(key) != "final"] == []


def test_stepping_by_layer_needs_no_numpy():
    code = (
        "import sys; sys.modules['numpy'] = None; from stepgrad import explain, nn\n"
        "explain(nn.mse(nn.MLP(2, [2, 1])([1, 2]), 1), detail='layer').html()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
