"""Networks in which rounding adds up, worked by a student who shares no code with the marker."""

import math
from random import Random

import pytest

from stepgrad import explain, nn


def three_digits(x):
    return float(f"{x:.3g}")


def worked(layers, inputs, r):
    """A tanh network's numbers by key, in the order of working, with `r` after each operation."""

    def dot(xs, ys):
        total = 0
        for x, y in zip(xs, ys, strict=True):
            total = r(total + r(x * y))
        return total

    found, outputs = {}, [inputs]
    for at, rows in enumerate(layers, 1):
        outputs.append([r(math.tanh(dot(row, [*outputs[-1], 1]))) for row in rows])
        found |= {f"a{at}[{i}]": a for i, a in enumerate(outputs[-1], 1)}
    grads = [r(a - 0.5) for a in outputs[-1]]
    for at, rows in reversed([*enumerate(layers, 1)]):
        deltas = [r(g * r(1 - r(a * a))) for g, a in zip(grads, outputs[at], strict=True)]
        found |= {f"dL/da{at}[{i}]": x for i, x in enumerate(grads, 1)}
        found |= {f"dL/dz{at}[{i}]": x for i, x in enumerate(deltas, 1)}
        grads = [dot(deltas, column) for column in zip(*rows, strict=True)][:-1]
    return found


def problem(sizes, seed):
    random, inputs = Random(seed), [0.7, -1.2, 0.4]
    network = nn.MLP(3, sizes, "tanh", "tanh")
    for weight in network.parameters():
        weight.data = round(random.uniform(-1, 1), 2)
    layers = [[[w.data for w in n.parameters()] for n in x.neurons] for x in network.layers]
    walk = explain(nn.half_sse(network(inputs), [0.5] * sizes[-1]), detail="neuron")
    return walk, worked(layers, inputs, three_digits), worked(layers, inputs, float)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [[4, 4, 4, 4, 4, 2], [12, 12, 2]])
def test_rounding_at_every_step_is_right(sizes, seed):
    walk, rounded, _ = problem(sizes, seed)
    assert set(walk.mark(rounded).verdicts.values()) == {"right"}
    assert [key for key, x in rounded.items() if walk.mark({key: x}).score < 1] == []


# With seed 1, 0.2834 − 0.2689 − 0.0157 + 0.0031 all but cancels, and rounding can flip its sign.
@pytest.mark.parametrize(("seed", "in_doubt"), [(0, []), (1, ["dL/da1[4]", "dL/dz1[4]"]), (2, [])])
def test_a_flipped_sign_is_wrong_six_layers_down(seed, in_doubt):
    walk, rounded, exact = problem([4, 4, 4, 4, 4, 2], seed)
    assert [key for key, x in exact.items() if walk.mark({key: -x}).score] == in_doubt
    assert walk.mark(rounded | {"dL/dz1[4]": -rounded["dL/dz1[4]"]}).first_wrong == "dL/dz1[4]"


@pytest.mark.parametrize(
    ("detail", "typed", "key"),
    [
        ("neuron", "dL/da1[2]", "dL/da[1]2"),
        ("neuron", "dL/dw2[3,1]", "dL/dw[2]3,1"),
        ("neuron", "dz2[1]", "dL/dz[2]1"),
        ("neuron", "da2[1]/dz2[1]", "da[2]1/dz[2]1"),
        ("neuron", "a^{[1]}_2", "a[1]2"),
        ("layer", "dL/da1[2]", "dA[1][2,1]"),
        ("layer", "dW2[3,1]", "dW[2][3,1]"),
    ],
)
def test_indices_may_be_typed_as_in_code(detail, typed, key):
    network = nn.MLP(2, [2, 3], "tanh", "tanh", seed=0)
    marker = explain(nn.half_sse(network([0.5, 2]), [0, 1, 0]), detail=detail).marker
    assert marker.question(typed).cell is marker.question(key).cell
