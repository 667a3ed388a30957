import json
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from nn_models import REFERENCE, fit_like_reference, reference_model

from stepgrad import Value, constant, nn

KEPT = Path(__file__).parents[1] / "data" / "model_v1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def bits(model):
    return {name: number.hex() for name, number in model.state_dict().items()}


@pytest.mark.parametrize("name", REFERENCE)
def test_every_part_comes_back_bit_for_bit(name, path):
    model, X = reference_model(name), REFERENCE[name]["X"]
    fit_like_reference(name, model)
    nn.save(model, path)
    loaded = nn.load(path)
    assert (bits(loaded), repr(loaded)) == (bits(model), repr(model))
    assert (nn.predict(loaded, X) == nn.predict(model, X)).all()


def test_ties_labels_modes_and_odd_numbers_survive(path):
    model = nn.Sequential(
        nn.MLP(2, [2, 2, 2], nn.PReLU()), nn.Dropout(0.2), nn.Neuron(2, Value.sin)
    )
    first, second, _ = model[0].layers
    second.neurons[0].w = first.neurons[1].w
    model[2].b = first.neurons[0].b
    model[2].b.label = "偏置"
    model[2].w[0].data, model[2].w[1].data = -0.0, 5e-324
    model[1].eval()
    nn.save(model, path, preprocessing={"columns": ["é", 1.5]})
    before = random.getstate()
    loaded = nn.load(path)
    assert random.getstate() == before
    assert bits(loaded) == bits(model)
    assert loaded[2].b is loaded[0].layers[0].neurons[0].b
    assert [p.label for p in loaded.parameters()] == [p.label for p in model.parameters()]
    assert [part.training for part in loaded] == [True, False, True]
    assert nn.load_preprocessing(path) == {"columns": ["é", 1.5]}


def test_a_file_of_format_1_still_loads():
    assert nn.predict(nn.load(KEPT), [[0, 2, 1]]).tolist() == [
        pytest.approx([0.5162051616136505, 0.4837948383863495], rel=1e-12)
    ]
    assert nn.load_preprocessing(KEPT) == {"labels": ["no", "yes"]}


def test_running_statistics_of_format_1_stay_out_of_training():
    model = nn.load(KEPT.with_name("batchnorm_v1.json"))
    assert len(model.parameters()) == 8
    assert nn.predict(model, [[2.0]]).tolist() == [pytest.approx([3.363556576649288, 0.0])]


def test_a_frozen_weight_stays_frozen_and_names_stay(path):
    model = nn.MLP(2, [2, 1], "tanh", seed=0)
    model.layers[0].neurons[0].w[1] = model.layers[1].neurons[0].b = constant(0.7)
    model.layers[0].name = "encoder"
    nn.save(model, path)
    assert nn.load(path).layers[0].name == "encoder"
    loaded = nn.load(path)
    for each in (model, loaded):
        optimizer = nn.SGD(each.parameters(), lr=0.1)
        nn.fit(each, [[1, 2], [3, 1]], [1, 0], loss=nn.mse, optimizer=optimizer, epochs=3, seed=0)
    assert loaded.layers[0].neurons[0].w[1].data == loaded.layers[1].neurons[0].b.data == 0.7
    assert loaded.state_dict() == pytest.approx(model.state_dict())


def test_a_frozen_weight_is_frozen_in_the_model_that_is_filled(path):
    model = Scaled(1, [1])
    model.layers[0].neurons[0].b = constant(0.7)
    nn.save(model, path)
    loaded = nn.load(path, Scaled(1, [1]))
    assert loaded.parameters() == loaded.layers[0].neurons[0].w


def with_odd_gate():
    cell = nn.LSTMCell(1, 1)
    cell.gates["candidate"].activation = "relu"
    return cell


class Scaled(nn.MLP):
    def __call__(self, x):
        return 2 * super().__call__(x)


def with_extra():
    model = nn.MLP(1, [1])
    model.extra = Value(random.random())
    return model


def with_odd_neuron():
    layer = nn.Layer(1, 2)
    layer.neurons[1].activation = "tanh"
    return layer


@pytest.mark.parametrize(
    "build",
    [
        lambda: Scaled(1, [1]),
        lambda: nn.Layer(1, 1, lambda z: z * z),
        with_extra,
        with_odd_neuron,
        with_odd_gate,
    ],
)
def test_own_parts_go_through_the_state(build, path):
    model = build()
    nn.save(model, path)
    with pytest.raises(ValueError, match=r"nn\.load\(path, model\)"):
        nn.load(path)
    assert bits(nn.load(path, build())) == bits(model)
    with pytest.raises(ValueError, match="does not fit"):
        nn.load(path, nn.Neuron(5))


def edited(**changes):
    return json.dumps(json.loads(KEPT.read_text()) | changes).encode()


HUGE = 10**9
BAD_FILES = {
    "empty": (lambda: b"", "cut short"),
    "truncated": (lambda: KEPT.read_bytes()[:-40], "cut short"),
    "pickle": (lambda: b"\x80\x04\x95\xff", "not a stepgrad model"),
    "foreign": (lambda: b'{"version": 1}', "not a stepgrad model"),
    "list": (lambda: b"[1]", "not a stepgrad model"),
    "nested": (lambda: b"[" * 100_000, "not a stepgrad model"),
    "newer": (lambda: edited(version=4), "newer stepgrad"),
    "no version": (lambda: edited(version="x"), "damaged"),
    "no state": (lambda: edited(state=[]), "damaged"),
    "unknown type": (lambda: edited(architecture={"type": "Function"}), "no layer type"),
    "no layer": (lambda: edited(architecture=3), "expected a layer"),
    "no size": (lambda: edited(architecture={"type": "Layer"}), "damaged"),
    "huge": (
        lambda: edited(architecture={"type": "Layer", "nin": HUGE, "nout": 1}),
        "more numbers",
    ),
    "no frozen": (lambda: edited(version=2), "damaged"),
    "odd frozen": (lambda: edited(version=2, frozen=["absent"], names={}), "damaged"),
    "bad tie": (lambda: edited(tied=7), "damaged"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_get_a_clear_error(kind, path):
    content, cause = BAD_FILES[kind]
    path.write_bytes(content())
    with pytest.raises(ValueError, match=cause):
        nn.load(path)


def test_a_file_past_the_limit_is_refused(monkeypatch, path):
    monkeypatch.setattr("stepgrad.nn.storage.model_file.MAX_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        nn.load(KEPT)
    with pytest.raises(ValueError, match="too large"):
        nn.save(nn.Neuron(1), path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(monkeypatch, path):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    with pytest.raises(TypeError):
        nn.save(nn.Neuron(1), path, preprocessing=object())
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        nn.save(nn.Neuron(1), path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_again_keeps_permissions_and_links(path):
    path.touch(mode=0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    nn.save(nn.Neuron(1), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(nn.load(path), nn.Neuron)


class Remembering(nn.Module):
    def __init__(self):
        self.layer, self.mean, self.seen = nn.Layer(1, 2, "tanh"), constant(0.0), []

    def __call__(self, x):
        self.x, self.hidden = x, self.layer(x)
        self.seen.append(self.hidden[0].detach())
        self.mean = (0.5 * self.mean + 0.5 * x[0]).detach()
        return self.hidden


def test_what_a_pass_leaves_behind_is_saved_only_where_a_new_model_has_a_place(tmp_path):
    model, fresh = (nn.Sequential(Remembering()) for _ in range(2))
    model([Value(0.0) * 1])
    nn.predict(model, [[4.0]])
    nn.save(model, tmp_path / "model.json")
    nn.load(tmp_path / "model.json", fresh)
    assert fresh[0].mean.data == 2
    assert (fresh[0].layer.W == model[0].layer.W).all()


def test_parameters_that_only_the_module_knows_of_are_saved(tmp_path):
    class Hidden(nn.Module):
        def __init__(self, number):
            self.box = SimpleNamespace(w=Value(number))

        def parameters(self):
            return [*super().parameters(), self.box.w]

    nn.save(Hidden(2.5), tmp_path / "model.json")
    assert nn.load(tmp_path / "model.json", Hidden(0)).box.w.data == 2.5


class Tucked(nn.Module):
    def __init__(self, number=0.0):
        self.extra = SimpleNamespace(listed=Value(number + 1), unlisted=Value(number + 2))
        self.w = Value(number)

    def parameters(self):
        return list(dict.fromkeys([*super().parameters(), self.extra.listed]))


def test_a_version_2_file_fills_what_it_knew_of_and_a_new_one_fills_all(tmp_path):
    old = nn.load(KEPT.with_name("namespace_v2.json"), Tucked())
    assert old.state_dict() == {"w": 5, "extra.listed": 6, "extra.unlisted": 2}
    nn.save(Tucked(5.0), tmp_path / "new.json")
    assert nn.load(tmp_path / "new.json", Tucked()).state_dict() == Tucked(5.0).state_dict()
