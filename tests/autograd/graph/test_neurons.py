import pytest

from stepgrad import Value, dot, nn, no_grad, total
from stepgrad.autograd.graph.neurons import find_neurons
from stepgrad.autograd.graph.snapshot import Snapshot

SUMS = {
    "w*x": lambda w, x, b: w[0] * x[0] + w[1] * x[1] + b,
    "x*w": lambda w, x, b: x[0] * w[0] + x[1] * w[1] + b,
    "mixed": lambda w, x, b: b + x[0] * w[0] + w[1] * x[1],
    "dot": lambda w, x, b: dot(x, w, b),
    "dot + b": lambda w, x, b: dot(w, x) + b,
    "two dots": lambda w, x, b: dot(w[:1], x[:1]) + dot(x[1:], w[1:]) + b,
}


@pytest.mark.parametrize("form", SUMS)
@pytest.mark.parametrize(("samples", "shared_bias"), [(1, 0), (2, 0), (3, 0), (1, 1), (3, 1)])
def test_weights_are_told_from_inputs_whatever_their_labels(form, samples, shared_bias):
    weights = [[Value(0.1 * i + j, "x") for j in (1, 2)] for i in range(3)]
    biases = [Value(0.1) for _ in weights]
    biases[1] = biases[1 - shared_bias]

    def neuron(i, x):
        return SUMS[form](weights[i], x, biases[i]).tanh()

    rows = [[Value(row, "width"), Value(1, "weight")] for row in range(samples)]
    snapshot = Snapshot(total(neuron(2, [neuron(0, x), neuron(1, x)]) for x in rows))
    found = find_neurons(snapshot)
    assert [[w.value for w in n.weights] for n in found] == weights * samples
    assert [(n.bias.value, n.activation) for n in found] == [(b, "tanh") for b in biases] * samples
    sources = {edge.key: edge.source for node in snapshot.nodes for edge in node.edges}
    for n in found:
        assert [sources[key] for key in n.edge_keys(1)] == [n.weights[1], n.inputs[1]]


def test_a_lone_neuron_goes_by_role_and_then_by_order():
    first, second = Value(2, "x"), Value(3, "w")
    (neuron,) = find_neurons(Snapshot(first * second + Value(1)))
    assert neuron.weights[0].value is first
    (neuron,) = find_neurons(Snapshot(second * (weight := nn.parameter(2)) + Value(1)))
    assert neuron.weights[0].value is weight


def test_samples_that_are_added_up_stay_apart():
    w = [nn.parameter(1), nn.parameter(2)]
    assert len(find_neurons(Snapshot(dot(w, [1, 2]) + dot(w, [3, 4])))) == 2


def test_the_slope_of_an_activation_leaves_out_other_uses_of_z():
    a = nn.Neuron(1, lambda z: z * z * z, seed=0)([2.0])
    z = a.inputs[1]
    (neuron,) = find_neurons(Snapshot(a + z.exp()))
    with no_grad():
        assert neuron.slope == pytest.approx(3 * z.data**2)
