import copy
import pickle
from collections import deque
from dataclasses import InitVar, dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from stepgrad import Value, constant, nn


class Mixed(nn.Module):
    def __init__(self):
        self.gain, self.offset = Value(2.0), Value(1.0, "mine")
        self.count = constant(0.0)
        self.grid = np.array([[Value(1.0)], [Value(2.0)]])
        self.blocks = {"a": nn.MLP(1, [2, 2]), "b": (nn.MLP(2, [2]), nn.Layer(2, 1))}
        self.units = [nn.Neuron(1), nn.Neuron(1)]
        self.cells = [nn.LSTMCell(1, 1), nn.LSTMCell(1, 1), nn.RNNCell(1, 1)]
        self.others = [nn.BatchNorm(1), nn.BatchNorm(1), nn.LayerNorm(1), nn.PReLU(), nn.PReLU()]
        self.again, self.me = self.gain, self


def test_parameters_are_found_once_and_marked():
    model = Mixed()
    names = dict(model.named_parameters())
    assert list(names.values()) == model.parameters()
    assert {"gain", "grid.1.0", "blocks.b.1.neurons.0.w.1"} < set(names)
    assert not {"again", "count"} & set(names)
    assert {value.role for value in names.values()} == {"parameter"}


def test_labels_and_names_are_distinct():
    model = Mixed()
    labels = [value.label for value in model.parameters()]
    assert len(set(labels)) == len(labels)
    assert labels[:4] == ["gain", "mine", "grid.0.0", "grid.1.0"]
    assert {"w4[1,2]", "b[2]", "wf2[1,1]", "bn2.γ[1]", "slope2"} < set(labels)
    names = [module.name for module in model.modules() if isinstance(module, nn.Layer)]
    assert names[:5] == ["layer 1", "layer 2", "layer 3", "layer 4", "lstm 1 input"]
    assert len(set(names)) == len(names)


def test_wrapping_keeps_chosen_and_distinct_names():
    model = nn.MLP(1, [1, 1])
    nn.Sequential(model.layers[1])
    assert model.layers[1].name == "layer 2"
    model.layers[0].name, model.layers[0].neurons[0].b.label = "encoder", "shift"
    nn.Sequential(nn.Layer(1, 1), model)
    assert [layer.name for layer in model.layers] == ["encoder", "layer 3"]
    assert [value.label for value in model.parameters()] == ["w2[1,1]", "shift", "w3[1,1]", "b3[1]"]


def test_a_dataclass_with_forward_is_a_module():
    @dataclass
    class Line(nn.Module):
        slope: Value

        def forward(self, x, shift=0):
            return self.slope * x[0] + shift

    model = Line(Value(3.0))
    assert model([2], shift=1).data == 7
    assert nn.Sequential(model).parameters() == [model.slope]


def test_modes_reach_every_part():
    model = Mixed().eval()
    assert not any(module.training for module in model.modules())
    assert all(module.training for module in model.train().modules())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_equal_and_separate(duplicate):
    model = Mixed()
    twin = duplicate(model)
    assert twin.state_dict() == model.state_dict()
    assert twin.again is twin.gain is not model.gain


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"w.0": 5}, "no 'b'"),
        ({"w.0": 5, "b": 5, "c": 5}, "has 'c'"),
        ({"w.0": 5, "b": float("nan")}, "'b' is not a finite"),
        ({"w.0": 5, "b": "5"}, "'b' is not a finite"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(state, cause):
    neuron = nn.Neuron(1)
    before = neuron.state_dict()
    with pytest.raises(ValueError, match=cause):
        neuron.load_state_dict(state)
    assert neuron.state_dict() == before


def test_a_computed_starting_value_is_a_parameter():
    class Scaled(nn.Module):
        def __init__(self, outer):
            self.w = Value(3.0) * 0.5
            self.twice, self.linked, self.fixed = self.w * 2, outer * 2, constant(4.0).sqrt()

    outer = Value(1.0)
    model = Scaled(outer)
    assert model.named_parameters() == [("w", model.w)]
    (model.twice + model.linked).backward()
    assert (model.w.data, model.w.label, model.w.grad, outer.grad) == (1.5, "w", 2, 2)


@dataclass
class Late:
    given: InitVar[object]

    def __post_init__(self, given):
        self.first = given


@dataclass(slots=True)
class Record:
    first: object


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize(
    ("put", "get"),
    [
        (lambda x: deque([x]), lambda held: held[0]),
        (lambda x: SimpleNamespace(first=x), lambda held: held.first),
        (Record, lambda held: held.first),
        (Late, lambda held: held.first),
    ],
)
def test_parameters_in_other_holders_train(put, get, engine):
    if engine == "compiled":
        pytest.importorskip("llvmlite")

    class Line(nn.Module):
        def __init__(self):
            self.slope, self.layer = put(Value(0.0)), put(nn.Neuron(1, None, seed=0))

        def __call__(self, x):
            return get(self.slope) * x[0] + get(self.layer)([0.0])

    model = Line()
    options = {"loss": nn.mse, "epochs": 60, "engine": engine}
    nn.fit(model, [-1, 1], [1, 5], optimizer=nn.SGD(model.parameters(), 0.2), **options)
    assert (get(model.slope).data, get(model.layer).b.data) == pytest.approx((2, 3))
