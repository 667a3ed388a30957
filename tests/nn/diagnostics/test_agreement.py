"""Diagnostics and walkthroughs read one model of the graph, and so give the same numbers."""

import random

import numpy as np
import pytest

from stepgrad import Value, dot, explain, nn, total
from stepgrad.autograd.graph.neurons import ACTIVATIONS
from stepgrad.nn.diagnostics.probe import probe

X, Y = nn.datasets.moons(6)
OWN = [
    lambda z: z * z.sigmoid(),
    lambda z: z * z.softplus().tanh(),
    lambda z: 1.7 * (z / 2).tanh(),
    lambda z: z.relu() - (z - 1).relu(),
    lambda z: z.cos(),
    lambda z: z + z.sin() ** 2,
    None,
]
BETWEEN = [
    lambda: nn.LayerNorm(3),
    lambda: nn.BatchNorm(3),
    lambda: nn.PReLU(),
    lambda: "tanh",
    lambda: nn.Residual(nn.Layer(3, 3, "sin", seed=0)),
    lambda: lambda xs: [x * x.sigmoid() for x in xs],
]


class ByHand(nn.Module):
    def __init__(self, nin, rng):
        self.rows = [[Value(rng.gauss(0, 1)) for _ in range(nin + 1)] for _ in range(3)]

    def __call__(self, x):
        return [(dot(x, w) + b).sin() for *w, b in self.rows]


@pytest.mark.parametrize("seed", range(40))
def test_the_plotted_gradients_are_the_walkthroughs(seed):
    rng, parts = random.Random(seed), []
    for nin in (2, 3, 3)[: rng.randint(1, 3)]:
        layer = nn.Layer(nin, 3, rng.choice([*ACTIVATIONS, *OWN]), seed=seed)
        parts.append(layer if rng.random() < 0.8 else ByHand(nin, rng))
        parts += [rng.choice(BETWEEN)()] * (rng.random() < 0.4)
    model = nn.Sequential(*parts, nn.Layer(3, 1, rng.choice(OWN), seed=seed))
    walk = explain(total(map(nn.mse, model.batch(X.tolist()), Y)), detail="layer")
    dZ = {name: x for s in walk.steps for name, x in s.numbers.items() if name.startswith("dZ")}
    expected = [np.sqrt((x**2).sum(axis=0).mean()) for _, x in sorted(dZ.items())]
    if seed < 4:
        measured = list(nn.plot_gradients(model, X, Y, loss=nn.mse).axes[0].lines[0].get_ydata())
    else:  # the same numbers, without the time that a figure takes
        measured = [layer.gradient for layer in probe(model, X, Y, nn.mse).main_path]
    assert measured == pytest.approx(expected)


@pytest.mark.parametrize("activation", ["sin", *OWN])
def test_a_layer_is_one_layer_whatever_its_activation(activation):
    model = nn.MLP(2, [3, 1], activation, seed=0)
    first, last = probe(model, X, Y, nn.mse).layers
    assert (first.name, last.name) == ("layer 1", "layer 2")
    assert sorted(first.z.flat) == pytest.approx(sorted((model.layers[0].W @ X.T).flat))


def test_only_an_activation_that_is_flat_as_a_whole_is_saturated():
    def kinds(activation):
        return nn.diagnose(nn.MLP(2, [6, 1], activation, seed=0), 100 * X).kinds

    assert "saturated units" in kinds(lambda z: 1.7 * (z / 2).tanh())
    assert "saturated units" not in kinds(lambda z: z * z.sigmoid())


def test_weights_that_form_no_neuron_still_count_as_layers():
    class Chain(nn.Module):
        def __init__(self):
            self.weights = [Value(0.1) for _ in range(6)]

        def __call__(self, x):
            h = x[0]
            for w in self.weights:
                h = (w * h).tanh()
            return h

    (finding,) = nn.diagnose(Chain(), X)
    assert (finding.kind, finding.where) == ("vanishing gradients", "layer 1")


@pytest.mark.parametrize("frozen", [0, 1])
@pytest.mark.parametrize(("activation", "kinds"), [("tanh", set()), (None, {"no activations"})])
def test_a_frozen_layer_is_a_layer(frozen, activation, kinds):
    model = nn.MLP(2, [3, 1], activation, seed=0)
    for neuron in model.layers[frozen].neurons:
        neuron.w, neuron.b = [w.detach() for w in neuron.w], neuron.b.detach()
    assert nn.diagnose(model, X).kinds == kinds
