import copy
import gc
import pickle
import weakref
from collections import deque
from types import SimpleNamespace

import pytest

from stepgrad import Value, constant, nn

X, Y = nn.datasets.moons(12)


def network():
    return nn.MLP(2, [3, 1], "tanh", seed=0)


def by_hand(model, optimizer):
    for _ in range(3):
        cost = sum(map(nn.mse, model.batch(X), Y))
        optimizer.zero_grad()
        cost.backward()
        optimizer.step()


def eagerly(model, optimizer, engine="eager"):
    nn.fit(model, X, Y, loss=nn.mse, optimizer=optimizer, epochs=3, engine=engine)


def compiled(model, optimizer):
    pytest.importorskip("llvmlite")
    eagerly(model, optimizer, "compiled")


def replace_layer(model):
    model.layers[1] = nn.Layer(3, 1, None, seed=1)


def replace_every_layer(model):
    model.layers = nn.MLP(2, [4, 1], "tanh", seed=2).layers


def add_layer(model):
    model.layers.append(nn.Layer(1, 1, None, seed=1))


def replace_weights(model):
    model.layers[0].neurons[0].w[0] = Value(0.3)
    model.layers[1].neurons[0].b = nn.parameter(0.1)


def learn_slopes(model):
    model.layers[0].activation = nn.PReLU()


def freeze_weight(model):
    model.layers[0].neurons[0].w[0] = constant(0.7)


@pytest.mark.parametrize("train", [by_hand, eagerly, compiled])
@pytest.mark.parametrize(
    "change",
    [replace_layer, replace_every_layer, add_layer, replace_weights, learn_slopes, freeze_weight],
)
def test_a_changed_model_trains_as_with_a_new_optimiser(change, train):
    model, twin = network(), network()
    optimizer = nn.Adam(model.parameters(), 0.1)
    optimizer.zero_grad()
    change(model), change(twin)
    train(model, optimizer)
    train(twin, nn.Adam(twin.parameters(), 0.1))
    assert model.state_dict() == pytest.approx(twin.state_dict(), rel=1e-9)


class OwnList(nn.MLP):
    def parameters(self):
        return [value for layer in self.layers for value in layer.parameters()]


@pytest.mark.parametrize("kind", [nn.MLP, OwnList])
@pytest.mark.parametrize("given", [iter, lambda params: [Value(1), *reversed(params)]])
def test_a_list_made_from_the_parameters_is_followed_and_keeps_its_state(kind, given):
    model = kind(2, [3, 1], "tanh", seed=0)
    optimizer = nn.Adam(given(model.parameters()), 0.1)
    by_hand(model, optimizer)
    before = dict(zip(optimizer.params, optimizer.state, strict=True))
    old = model.layers[1].parameters()
    replace_layer(model)
    optimizer.zero_grad()
    after = dict(zip(optimizer.params, optimizer.state, strict=True))
    kept = {value: state for value, state in before.items() if value not in set(old)}
    assert after == kept | dict.fromkeys(model.layers[1].parameters(), (0, 0))


@pytest.mark.parametrize("train", [by_hand, eagerly])
def test_a_part_can_be_trained_alone(train):
    model = network()
    optimizer = nn.SGD(model.layers[0].parameters(), 0.1)
    replace_layer(model)
    first, last = (layer.state_dict() for layer in model.layers)
    train(model, optimizer)
    assert model.layers[0].state_dict() != first
    assert model.layers[1].state_dict() == last


def test_a_new_layer_with_its_own_optimiser_is_left_to_it():
    model = network()
    optimizer = nn.SGD(model.parameters(), 0.1)
    add_layer(model)
    own = nn.SGD(model.layers[2].parameters(), 0.01)
    by_hand(model, optimizer)
    assert set(optimizer.params).isdisjoint(own.params)


def test_a_layer_that_is_taken_out_and_used_apart_still_trains():
    model, twin = network(), network()
    optimizer = nn.SGD(model.parameters(), 0.1)
    whole = nn.Sequential(model, model.layers.pop())
    by_hand(whole, optimizer)
    by_hand(twin, nn.SGD(twin.parameters(), 0.1))
    assert list(whole.state_dict().values()) == list(twin.state_dict().values())


def test_inputs_that_a_model_keeps_are_not_trained():
    class Keeps(nn.Neuron):
        def __call__(self, x):
            self.seen, self.first = x, x[0]
            return super().__call__(x)

    model, x = Keeps(1, None, seed=0), [Value(2)]
    optimizer = nn.SGD(model.parameters(), 0.1)
    for _ in range(3):
        model(x).backward()
        optimizer.step()
    assert x[0].data == 2


def test_plain_values_that_are_added_later_train_in_a_loop_of_ones_own():
    class Polynomial(nn.Module):
        def __init__(self):
            self.w = [Value(1)]

        def __call__(self, x):
            return sum(w * x**k for k, w in enumerate(self.w)) + getattr(self, "shift", 0)

    model = Polynomial()
    optimizer = nn.SGD(model.parameters(), 0.25)
    model.w.append(Value(1))
    model.shift = Value(1)
    model(2).backward()
    optimizer.step()
    assert model.state_dict() == {"w.0": 0.75, "w.1": 0.5, "shift": 0.75}


@pytest.mark.parametrize("train", [by_hand, eagerly])
def test_a_result_that_is_computed_once_is_refused_only_if_it_is_used(train):
    class Doubled(nn.Module):
        def __init__(self, afresh):
            self.w, self.afresh = Value(1), afresh
            self.v = 2 * self.w

        def __call__(self, x):
            return (2 * self.w if self.afresh else self.v) * x[0]

    stale, right = Doubled(False), Doubled(True)
    with pytest.raises(ValueError, match="model's v was computed"):
        train(stale, nn.SGD(stale.parameters(), 0.01))
    right.v.backward()
    train(right, nn.SGD(right.parameters(), 0.01))
    assert right.w.data < 1


def test_the_columns_of_a_frame_cannot_change_places():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b"])
    model, swapped = network(), frame[["b", "a"]]
    options = {"loss": nn.mse, "optimizer": nn.SGD(model.parameters(), 0.1), "epochs": 1}
    nn.fit(model, frame, Y, **options)
    for rows in swapped, frame.set_axis(["u", "v"], axis=1):
        assert nn.predict(model, rows).tolist() == nn.predict(model, X).tolist()
    with pytest.raises(ValueError, match="another order"):
        nn.fit(model, swapped, Y, **options)


def test_fit_refuses_an_optimiser_that_cannot_know_of_new_layers():
    model = network()
    optimizer = nn.SGD(model.parameters(), 0.1)
    with pytest.raises(ValueError, match=r"2 of .* made after the optimizer"):
        eagerly(nn.Sequential(model, nn.Layer(1, 1)), optimizer)
    optimizer = nn.SGD([value for value in model.parameters() if value.label[0] == "w"], 0.1)
    replace_layer(model)
    with pytest.raises(ValueError, match=r"4 of .* made after the optimizer"):
        eagerly(model, optimizer)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_optimiser_trains_the_copied_model(duplicate):
    model = network()
    optimizer = nn.Adam(model.parameters(), 0.1)
    other, twin = duplicate((optimizer, model))
    eagerly(model, optimizer), eagerly(twin, other)
    assert twin.state_dict() == model.state_dict() != network().state_dict()


def test_nothing_keeps_a_dropped_model_alive():
    model = network()
    by_hand(model, nn.SGD(model.parameters(), 0.1))
    weight = weakref.ref(model.parameters()[0])
    del model
    gc.collect()
    assert weight() is None


def test_parameters_that_are_added_later_to_a_deque_or_a_namespace_train():
    class Growing(nn.Module):
        def __init__(self):
            self.first, self.queue, self.named = Value(1), deque(), SimpleNamespace()

    model = Growing()
    optimizer = nn.SGD(model.parameters(), 0.25)
    for add in model.queue.append, lambda x: setattr(model.named, "late", x):
        optimizer.step()
        add(late := nn.parameter(1))
        (2 * late).backward()
        optimizer.step()
        assert late.data == 0.5


@pytest.mark.parametrize("place", ["w", "b", "one weight"])
def test_a_plain_number_for_a_weight_is_refused_where_it_would_be_missed(place, tmp_path):
    model = nn.MLP(2, [2, 1], seed=0)
    neuron = model.layers[0].neurons[0]
    if place == "one weight":
        neuron.w[1] = 1
    else:
        setattr(neuron, place, [0.15, 0.2] if place == "w" else 0.35)
    for use in model.parameters, lambda: nn.save(model, tmp_path / "model.json"):
        with pytest.raises(TypeError, match="would never train"):
            use()
    with pytest.raises(AttributeError, match=r"\.B"):
        model.layers[0].b = [1, 1]
