"""The Network tab's handler, against the rest of the library and the textbook's numbers."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from stepgrad import nn
from stepgrad.nn.diagnostics.probe import probe
from stepgrad.playground.answers import answer
from stepgrad.playground.assembly import words
from stepgrad.playground.network import measures, run, settings

PRESETS = {name: settings.DEFAULTS | changes for name, changes in settings.presets().items()}


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(run, "SLICE", 60)


def ask(state=(), **changes):
    return json.loads(answer(json.dumps({"ask": "network", **dict(state), **changes})))


def neurons(reply):
    return [neuron for layer in reply["layers"] for neuron in layer["neurons"]]


def numbers(reply):
    return [x["number"] for neuron in neurons(reply) for x in neuron["parameters"]]


def rebuilt(reply, activation, last="sigmoid"):
    """The model and the data that a reply shows, for the parts of the library that use NumPy."""
    X, y = (np.array([x[key] for x in reply["samples"]], float) for key in "xy")
    model = nn.MLP(X.shape[1], [len(x["neurons"]) for x in reply["layers"]], activation, last)
    for value, number in zip(model.parameters(), numbers(reply), strict=True):
        value.data = number
    return model, X, y


def faults(reply, activation):
    return nn.diagnose(*rebuilt(reply, activation), loss=nn.binary_cross_entropy).kinds


def bend(reply):
    """How far the output's sum is from a plane, as a share of its largest size."""
    sums = np.reshape(reply["sums"], (measures.GRID, -1))
    sums = sums - sums[0] - sums[:, :1] + sums[0, 0]
    return np.abs(sums).max() / 10_000


@pytest.mark.parametrize(
    "data, loss, last, activation, method",
    [
        ("moons", "binary_cross_entropy", "sigmoid", "tanh", "adam"),
        ("circles", "hinge", None, "relu", "momentum"),
        ("xor", "mse", "sigmoid", "linear", "sgd"),
        ("spirals", "half_sse", "sigmoid", "leaky_relu", "adam"),
        ("sine", "mse", None, "elu", "sgd"),
        ("example", "binary_cross_entropy", "sigmoid", "sigmoid", "momentum"),
    ],
)
def test_it_trains_as_fit_does_and_measures_as_the_diagnostics_do(
    data, loss, last, activation, method
):
    state = {"data": data, "loss": loss, "activation": activation, "optimizer": method}
    state |= {"rate": 0.05, "seed": 0}
    model, X, y = rebuilt(ask(state, hidden="3,2"), activation, last)
    kind, options, _ = settings.METHODS[method]
    optimizer, loss = kind(model.parameters(), 0.05, **options), getattr(nn, loss)
    nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=4, batch_size=99, engine="eager")
    reply, expected = ask(state, hidden="3,2", train=4), probe(model, X, y, loss)
    assert numbers(reply) == pytest.approx([x.data for x in model.parameters()], abs=1e-7)
    assert reply["loss"] == pytest.approx(expected.loss)
    sizes = [x.gradient for x in expected.layers]
    assert [x["gradient"] for x in reply["layers"]] == pytest.approx(sizes)
    assert [float(x["gradientText"]) for x in reply["layers"]] == pytest.approx(sizes, rel=0.05)
    shown = [float(x["gradient"]) for each in neurons(reply) for x in each["parameters"]]
    assert shown == pytest.approx(list(expected.parameter_grads.values()), rel=1e-3, abs=1e-9)


def test_the_boundary_is_the_models_and_the_points_lie_on_their_side():
    reply = ask(train=60)
    model, X, y = rebuilt(reply, "tanh")
    assert reply["right"] == len(X) == ((nn.predict(model, X).ravel() > 0.5) == y.ravel()).sum()
    places = np.array([x["place"] for x in reply["samples"]])
    across, up = (np.poly1d(np.polyfit(places[:, at], X[:, at], 1)) for at in (0, 1))
    shares = np.linspace(0, 1, measures.GRID)
    expected = nn.predict(model, [(across(a), up(b)) for b in shares[::-1] for a in shares])
    assert neurons(reply)[-1]["tile"] == pytest.approx(200 * expected.ravel() - 100, abs=1)


@pytest.mark.parametrize("method", settings.METHODS)
def test_a_run_carries_on_from_its_state_to_the_last_bit(method):
    state = {"data": "example", "optimizer": method}
    whole = ask(state, train=600)
    for count in (1, 127, 1, 0, 200, 271):
        state |= (reply := ask(state, train=count))["state"]
    assert reply == whole and len(reply["losses"]) <= run.CURVE_POINTS + 1
    step, loss = reply["losses"][5]
    assert loss == pytest.approx(ask(data="example", optimizer=method, train=step)["loss"], 1e-3)


def test_a_slice_ends_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(run, "SLICE", 0)
    reply = ask(train=5000)
    assert (reply["steps"], reply["stopped"]) == (1, "")


def test_the_example_has_the_textbooks_numbers():
    before, after = (ask(PRESETS["example"], train=count) for count in (0, 1))
    assert before["loss"] == pytest.approx(0.2983711087600027, rel=1e-14)
    assert after["loss"] == pytest.approx(0.29102777369359933, rel=1e-14)
    first = neurons(before)[0]["parameters"][0]
    assert (first["name"], first["gradient"]) == ("w1", "0.0004386")
    for phrases in words().values():
        assert re.findall(r"0\.\d+", phrases["net_note_example"]) == [
            x["lossText"] for x in (before, after)
        ]


@pytest.mark.slow
def test_gradients_vanish_and_tanh_mends_it():
    for count in (0, 40):
        reply = ask(PRESETS["vanishing"], train=count)
        sizes = [x["gradient"] for x in reply["layers"]]
        assert sizes == sorted(sizes) and sizes[0] < sizes[-1] / 1000 and reply["loss"] > 0.69
    assert "vanishing gradients" in faults(reply, "sigmoid")
    assert ask(PRESETS["vanishing"], activation="tanh", train=40)["loss"] < 0.4


@pytest.mark.slow
def test_relus_die_and_a_smaller_rate_spares_them():
    def dead(reply):
        return [x for x in neurons(reply) if x["isDead"]]

    reply = ask(PRESETS["dead"], train=30)
    assert not dead(ask(PRESETS["dead"])) and len(dead(reply)) > 6 and not reply["stopped"]
    assert {x["gradient"] for each in dead(reply) for x in each["parameters"]} == {"0"}
    assert "dead units" in faults(reply, "relu")
    assert not dead(ask(PRESETS["dead"], rate=0.05, train=120))


@pytest.mark.slow
def test_neurons_that_start_at_zero_move_as_one():
    reply = ask(PRESETS["zeros"], train=60)
    rows = {tuple(x["number"] for x in each["parameters"]) for each in neurons(reply)[:4]}
    assert len(rows) == 1 and all(rows.pop()) and reply["right"] < 45
    assert "identical neurons" in faults(reply, "sigmoid")
    assert ask(PRESETS["zeros"], init="lecun", train=250)["right"] == 45


@pytest.mark.slow
def test_layers_without_activations_do_the_work_of_one():
    reply = ask(PRESETS["collapse"], train=100)
    assert bend(reply) < 1e-3 < 0.05 < bend(ask(train=10)) and reply["right"] < 45
    assert "no activations" in faults(reply, "linear")
    alone = ask(PRESETS["collapse"], hidden="0", train=400)
    assert alone["loss"] == pytest.approx(reply["loss"], rel=1e-3)


def test_a_diverging_run_stops_and_a_smaller_rate_does_not():
    reply = ask(PRESETS["diverging"], train=100)
    assert reply["stopped"] == "diverged" and reply["steps"] < 10
    assert reply["loss"] > 10 * reply["losses"][0][1]
    calm = ask(PRESETS["diverging"], rate=0.03, train=100)
    assert not calm["stopped"] and calm["loss"] < 0.3


def test_a_run_that_is_pushed_on_keeps_its_last_good_numbers():
    state = PRESETS["diverging"] | {"activation": "linear", "rate": 1000, "view": "walk"}
    for _ in range(20):
        state |= (reply := ask(state, train=5))["state"]
    assert reply["stopped"] == "overflowed" and "walk" in reply
    assert ask(state)["loss"] == reply["loss"]


def test_a_run_stops_where_no_step_is_left_to_take():
    assert ask(data="xor", init="zeros", train=9)["stopped"] == "flat"
    state = {"steps": run.MAX_STEPS - 2, "losses": ";".join("1" * 98)}
    reply = ask(state, data="example", train=9)
    assert (reply["stopped"], reply["steps"]) == ("full", run.MAX_STEPS)


@pytest.mark.parametrize("typed, number", [("1/4", 0.25), ("−2", -2), (" 1e-3 ", 0.001)])
def test_a_weight_may_be_typed_in_any_way(typed, number):
    assert numbers(ask(hidden="0", start=f"1;{typed};0")) == [1, number, 0]


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"hidden": "4,9"}, "1 to 8 neurons"),
        ({"hidden": "4,,4"}, "1 to 8 neurons"),
        ({"hidden": "4," * 9999 + "4"}, "the limit here is 6"),
        ({"start": "1;2"}, "37 weights and biases, not 2"),
        ({"hidden": "0", "weights": "1;;0"}, "w1[1,2] must be a number"),
        ({"hidden": "0", "weights": "1;2;nan"}, "b1[1] goes from"),
        ({"rate": "-1"}, "rate goes from 0 to 1000"),
        ({"data": "sine", "loss": "hinge"}, "one of mse, half_sse"),
        ({"memory": "1;2"}, "damaged"),
        ({"steps": "3", "losses": "1;x;1"}, "damaged"),
        ({"steps": "3"}, "damaged"),
        ({"view": "walk", "sample": "46"}, "from 1 to 45"),
    ],
)
def test_a_link_past_the_limits_gets_a_message(changes, says):
    assert says in ask(changes)["error"]["message"]
    assert re.search("[一-鿿]", ask(changes, lang="zh")["error"]["message"])


@pytest.mark.parametrize("detail", ["neuron", "layer"])
@pytest.mark.parametrize(
    "state",
    [*PRESETS.values(), {"hidden": "0"}, {"hidden": "1,1", "loss": "hinge", "init": "large"}],
)
def test_every_network_can_be_walked_through(state, detail):
    reply = ask(state, train=2, view="walk", detail=detail, rooms=[[650, 540]])
    before, first = reply["walk"]["steps"][reply["firstBackward"] - 1 :][:2]
    assert 'class="forward"' in before["html"] and 'class="backward"' in first["html"]


@pytest.mark.parametrize(
    "state", [{}, PRESETS["example"], {"data": "xor", "loss": "hinge", "optimizer": "momentum"}]
)
def test_the_saved_code_prints_the_same_numbers(state, capsys, monkeypatch):
    monkeypatch.setattr("stepgrad.playground.network.code.MORE_STEPS", 4)
    state = state | ask(state, train=3)["state"]
    exec(ask(state, save="code")["file"]["text"], {})
    printed = re.findall(r"^step (\d+) loss (.+)$", capsys.readouterr().out, re.MULTILINE)
    later = (ask(state, train=count) for count in range(4))
    assert printed == [(str(x["steps"]), repr(x["loss"])) for x in later]


def test_it_needs_no_numpy():
    program = """
import json, sys
sys.modules.update(dict.fromkeys(["numpy", "matplotlib", "llvmlite", "sympy"]))
from stepgrad.playground.answers import answer
for more in [{"view": "walk"}, {"view": "walk", "detail": "layer"}, {"data": "sine"},
             *({"save": kind} for kind in ("picture", "page", "code"))]:
    reply = json.loads(answer(json.dumps({"ask": "network", "train": 1, "hidden": "2", **more})))
    assert "error" not in reply, reply["error"]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
