"""What programs written for micrograd do."""

import copy
import inspect
import pickle
import pydoc

import numpy as np
import pytest

from stepgrad import Value, grad, nn


def test_the_graph_can_be_traced_by_prev_and_op():
    x, w = Value(2, "x"), Value(-3, "w")
    out = ((x * w + x) ** 2).relu().tanh()
    ops, node = [], out
    while node._prev:
        assert node._prev == set(node.inputs)
        ops.append(node._op)
        node = node.inputs[0]
    assert (ops, node._op) == (["tanh", "ReLU", "**2", "+", "*"], "")


def test_the_backward_pass_by_hand():
    x, w = Value(2), Value(-0.3)
    product = x * w
    z = product + x * x
    out = z.tanh()
    out.grad = 1.0
    for node in (out, z, *z.inputs, x):
        node._backward()
    assert [x.grad, w.grad] == pytest.approx(grad(out, [x, w]))


@pytest.mark.parametrize(
    "habit",
    [
        lambda x: Value(1.0, (x, x), "+"),
        lambda x: Value(1.0, (x,)),
        lambda x: Value(1.0, _children=(x,), _op="exp"),
        lambda x: setattr(x, "_backward", lambda: None),
        lambda x: setattr(x, "_prev", {x}),
    ],
)
def test_a_home_made_node_points_to_define_op(habit):
    with pytest.raises(TypeError, match="define_op"):
        habit(Value(2))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_attributes_of_ones_own_are_kept_and_copied(duplicate):
    weight = Value(data=1.0, label="w")
    weight.m, weight.history = 0.5, [1.0]
    twin = duplicate(weight * 2).inputs[0]
    weight.history.append(2.0)
    assert (twin.m, twin.history, twin.label) == (0.5, [1.0], "w")


def test_nonlin():
    parts = nn.Neuron(2, nonlin=False), nn.Neuron(2, True), nn.Layer(2, 1, nonlin=False).neurons[0]
    assert [(part([1, 2]).op, part.nonlin) for part in parts] == [
        ("dot", False),
        ("relu", True),
        ("dot", False),
    ]


@pytest.mark.parametrize("statistic", [np.mean, np.var, np.std])
def test_numpy_statistics(statistic):
    numbers = np.array([1.0, 2.5, 4.0, -1.0])
    values = [Value(x) for x in numbers]
    slopes = [(statistic(numbers + h) - statistic(numbers - h)) / 2e-6 for h in np.eye(4) * 1e-6]
    assert statistic(values).data == pytest.approx(statistic(numbers))
    assert grad(statistic(values), values) == pytest.approx(slopes)


def test_operations_are_plain_methods_that_help_can_show():
    assert "def __mul__(self" in inspect.getsource(Value)
    assert "S-shaped" in pydoc.render_doc(Value.tanh)
    assert list(inspect.signature(Value).parameters) == ["data", "label"]
