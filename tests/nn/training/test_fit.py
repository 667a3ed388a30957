import io
import random
import sys
import types

import numpy as np
import pytest

from stepgrad import NumericalError, Value, nn, no_grad, total
from stepgrad.nn.training import fitting, progress

X = np.random.default_rng(0).normal(size=(12, 2))
Y = (X[:, 0] > 0).astype(int)


def fit(model, X=X, y=Y, lr=0.1, **options):
    defaults = {"loss": nn.mse, "epochs": 3, "engine": "eager"}
    options = {"optimizer": nn.SGD(model.parameters(), lr), **defaults, **options}
    return nn.fit(model, X, y, **options)


def small(outputs=1):
    return nn.MLP(2, [3, outputs], "tanh", seed=0)


def with_state(p=0.0):
    layers = nn.Layer(2, 3, seed=0), nn.BatchNorm(3), nn.Dropout(p), nn.Layer(3, 1, None, seed=0)
    return nn.Sequential(*layers)


def test_it_learns_xor():
    model, rows = nn.MLP(2, [6, 1], "tanh", seed=0), [[0, 0], [0, 1], [1, 0], [1, 1]]
    fit(model, rows, [0, 1, 1, 0], lr=1, loss=nn.binary_cross_entropy_with_logits, epochs=200)
    assert (nn.predict(model, rows) > 0).tolist() == [False, True, True, False]


def test_a_large_batch_in_pieces_is_still_one_step():
    rows = np.random.default_rng(1).normal(size=(150, 2))
    model, by_hand = small(), small()
    loss = total(nn.mse(by_hand(row), row[0]) for row in rows) / len(rows)
    loss.backward()
    assert fit(model, rows, rows[:, 0], epochs=1).loss == pytest.approx([loss.data], rel=1e-12)
    expected = [p.data - 0.1 * p.grad for p in by_hand.parameters()]
    assert [p.data for p in model.parameters()] == pytest.approx(expected, rel=1e-12)


def test_the_seed_alone_decides_shuffling_and_dropout(monkeypatch):
    def run(seed, **options):
        return fit(with_state(0.3), batch_size=5, epochs=8, seed=seed, **options).loss

    first = run(1)
    assert first == run(1) == run(1, validation=(X, Y)) != run(2)
    assert run(1, shuffle=False) != run(2, shuffle=False)
    monkeypatch.setattr(fitting, "ROWS_PER_RUN", 1)  # as on a machine too slow to group epochs
    assert run(1) == first
    random.seed(0)
    unseeded = run(None)
    random.seed(0)
    assert run(None) == unseeded != run(None)


def test_every_epoch_sees_each_row_once_in_a_new_order():
    seen = []

    def loss(prediction, target):
        seen.append(int(target))
        return nn.mse(prediction, target)

    fit(small(), y=range(12), lr=0, loss=loss, epochs=2, batch_size=5, seed=0)
    assert sorted(seen[:12]) == sorted(seen[12:]) == list(range(12))
    assert seen[:12] != seen[12:]


def test_validation_is_scored_in_evaluation_mode_without_penalties():
    model = with_state(0.5)
    history = fit(model, validation=(X[:5], Y[:5]), l2=0.1)
    expected = np.mean((nn.predict(model, X[:5]) - Y[:5]) ** 2)
    assert len(history.validation_loss) == 3
    assert history.validation_loss[-1] == pytest.approx(expected)


def test_modes_come_back_and_a_frozen_part_stays_frozen():
    model = with_state()
    model[1].eval()
    fit(model)
    assert [part.training for part in model] == [True, False, True, True]
    assert model[1].running_mean[0].data == 0
    fit(model.eval())
    assert not model.training
    assert model[1].running_mean[0].data != 0


def test_only_the_optimizers_parameters_move():
    model = small()
    frozen = model.layers[0].state_dict()
    history = fit(model, optimizer=nn.SGD(model.layers[1].parameters(), 0.1), l2=0.1)
    assert model.layers[0].state_dict() == frozen
    assert history.loss[-1] < history.loss[0]


def test_own_code_may_treat_data_as_values_or_as_numbers():
    class Own(nn.Module):
        def __init__(self):
            self.w = [Value(0.0), Value(0.0)]

        def __call__(self, x):
            return [w * x[0].tanh() for w in self.w]

    def by_index(logits, target):
        return -nn.softmax(logits)[target].log()

    def by_branch(logits, target):
        return -nn.softmax(logits)[1 if target == 1 else 0].log()

    expected = pytest.approx(fit(Own(), loss=nn.cross_entropy).loss)
    assert fit(Own(), loss=by_index).loss == expected
    assert fit(Own(), loss=by_branch).loss == expected


def test_lists_arrays_and_values_give_the_same():
    expected = fit(small()).loss
    assert fit(small(), X.tolist(), Y[:, None]).loss == expected
    assert fit(small(), ([*map(Value, row)] for row in X), Y == 1).loss == expected


def test_frames_go_in_and_their_columns_are_named():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X, columns=["a", "b"], index=range(12, 0, -1)).astype({"b": "Float64"})
    assert fit(small(), frame, pd.Series(Y)).loss == fit(small()).loss
    with pytest.raises(ValueError, match="columns"):
        fit(small(), frame, validation=(frame[["b", "a"]], Y))
    frame.iloc[3, 1] = pd.NA
    with pytest.raises(ValueError, match=r"X\[3, 1\] \(column 'b'\) is missing"):
        fit(small(), frame)


def test_sequences_of_different_lengths():
    model = nn.Sequential(
        nn.Embedding(2, 2, seed=0), nn.Recurrent(nn.LSTMCell(2, 2, seed=0)), nn.MLP(2, [2], seed=0)
    )
    rows, first = [[0], [1, 0], [0, 1, 1], [1]], [0, 1, 0, 1]
    optimizer = nn.Adam(model.parameters(), 0.1)
    fit(
        model,
        rows,
        first,
        loss=nn.cross_entropy,
        optimizer=optimizer,
        epochs=30,
        batch_size=3,
        seed=0,
    )
    assert nn.predict(model, rows).argmax(axis=1).tolist() == first


def test_shapes_of_predictions():
    assert nn.predict(small(3), X).shape == (12, 3)
    assert nn.predict(small(), X).shape == nn.predict(nn.Layer(1, 1), X[:, 0]).shape == (12,)


def last_is(rows, replacement):
    return [*rows[:-1].tolist(), replacement]


@pytest.mark.parametrize(
    ("outputs", "options", "cause"),
    [
        (1, {"y": Y[:5]}, "12 rows, but y has 5"),
        (1, {"X": [], "y": []}, "X is empty"),
        (1, {"X": "data.csv"}, "not str"),
        (1, {"X": last_is(X, [1, np.nan])}, r"X\[11, 1\] is missing"),
        (1, {"X": last_is(X, [None, 1])}, r"X\[11, 0\] is missing"),
        (1, {"X": np.ma.masked_equal(X, X[11, 1])}, r"X\[11, 1\] is missing"),
        (1, {"X": last_is(X, [1, "red"])}, r"X\[11, 1\] is the text 'red'"),
        (1, {"X": X * 1j}, "not a finite real"),
        (1, {"X": [[1, 2]] * 6 + [[1]] + [[1, 2]] * 5}, "takes 2 inputs, but got 1"),
        (1, {"y": last_is(Y, np.inf)}, r"y\[11\] is inf"),
        (2, {}, "has 2 .* has 1"),
        (1, {"loss": nn.hinge}, "labels -1 and 1"),
        (1, {"loss": nn.binary_cross_entropy_with_logits, "y": last_is(Y, -1)}, "index 11 is -1"),
        (2, {"loss": nn.cross_entropy, "y": last_is(Y, 2)}, "0 to 1, .* index 11 is 2"),
        (2, {"loss": nn.cross_entropy, "y": last_is(Y, 0.5)}, "index 11 is 0.5"),
        (2, {"loss": nn.cross_entropy, "y": np.eye(2)[Y]}, "one-hot"),
        (1, {"loss": nn.cross_entropy}, "an output for each class"),
        (2, {"loss": nn.cross_entropy, "validation": (X, Y + 1)}, "validation data"),
        (1, {"validation": (X[:, :1], Y)}, "validation data, layer 1 takes 2"),
        (1, {"validation": 0.2}, "pair"),
        (1, {"loss": "mse"}, "function"),
        (1, {"loss": lambda p, y: (p.data - y.data) ** 2}, "plain number"),
        (1, {"optimizer": nn.Adam(small().parameters())}, "none of this model's"),
        (1, {"optimizer": nn.Adam}, "optimizer must"),
        (1, {"epochs": 2.5}, "epochs"),
        (1, {"batch_size": 0}, "batch_size"),
        (1, {"l2": -1}, "l2"),
        (1, {"clip_norm": 0}, "clip_norm"),
        (1, {"engine": "fast"}, "engine"),
    ],
)
def test_refusals_come_before_the_first_step(outputs, options, cause):
    model = small(outputs)
    with pytest.raises((ValueError, TypeError), match=cause):
        fit(model, **{"batch_size": 1, "shuffle": False, **options})
    assert model.state_dict() == small(outputs).state_dict()


def test_batchnorm_with_a_last_batch_of_one_is_refused():
    with pytest.raises(ValueError, match="12 rows in batches of 11"):
        fit(with_state(), batch_size=11)


def test_fit_inside_no_grad_is_refused():
    with no_grad(), pytest.raises(ValueError, match="no_grad"):
        fit(small())


def test_divergence_names_the_epoch_and_keeps_the_last_step():
    model, stopped = small(), small()
    optimizer = nn.SGD(model.parameters(), 1e20)
    with pytest.raises(NumericalError, match=r"epoch \d+: pow\(.*smaller learning rate") as caught:
        fit(model, optimizer=optimizer, epochs=100)
    assert f"epoch {optimizer.steps + 1}:" in str(caught.value)
    fit(stopped, lr=1e20, epochs=optimizer.steps)
    assert model.state_dict() == stopped.state_dict()


def test_ctrl_c_keeps_the_last_whole_step_and_its_statistics():
    calls = iter(range(2 * len(X) + 5))

    def loss(prediction, target):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return nn.mse(prediction, target)

    model, stopped = with_state(), with_state()
    with pytest.raises(KeyboardInterrupt):
        fit(model, loss=loss, epochs=10)
    fit(stopped, epochs=2)
    assert model.state_dict() == stopped.state_dict()


@pytest.mark.parametrize(
    ("terminal", "long_run", "wanted", "shown"),
    [
        (True, True, None, True),
        (True, False, None, False),
        (False, True, None, False),
        (True, True, False, False),
        (False, False, True, True),
    ],
)
def test_when_the_bar_shows(monkeypatch, terminal, long_run, wanted, shown):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "PATIENCE", 0 if long_run else 1000)
    fit(small(), progress=wanted)
    assert "epoch 3/3" in screen.getvalue() if shown else not screen.getvalue()


def test_a_notebook_gets_one_bar_that_updates(monkeypatch):
    shown, updates = [], []

    def display(forms, **options):
        shown.append(forms)
        return types.SimpleNamespace(update=lambda forms, **options: updates.append(forms))

    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    fit(small(), progress=True)
    assert len(shown) == 1
    assert '<progress value="3" max="3">' in updates[-1]["text/html"]


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize("options", [{}, {"batch_size": 5, "validation": (X, Y)}])
def test_a_divergence_carries_the_history_before_it(engine, options):
    if engine == "compiled":
        pytest.importorskip("llvmlite")
    options = {"lr": 100, "engine": engine, "seed": 0, **options}
    with pytest.raises(NumericalError, match="diverged") as caught:
        fit(small(), epochs=500, **options)
    history = caught.value.history
    assert f"epoch {len(history.loss) + 1}:" in str(caught.value)
    assert len(history.loss) > 5
    assert history == fit(small(), epochs=len(history.loss), **options)


def test_a_failure_in_validation_comes_after_a_step():
    pytest.importorskip("llvmlite")
    with pytest.raises(NumericalError, match="diverged in epoch 1"):
        fit(small(), lr=1e200, validation=(X, Y), engine="compiled")


@pytest.mark.parametrize("token", [5, -1, 1.5])
@pytest.mark.parametrize("first", [[0, 4], [0, 4, 1]])
def test_a_wrong_token_is_refused_before_the_first_step(token, first):
    model = nn.Sequential(nn.Embedding(5, 2), nn.Recurrent(nn.RNNCell(2, 1)))
    before = model.state_dict()
    with pytest.raises(ValueError, match=f"embedding 1 has no such token: index {token}"):
        fit(model, [first, [0, 4], [1, token], [2, 0]], [0] * 4, batch_size=1, shuffle=False)
    assert model.state_dict() == before


def test_a_loss_that_reads_data_but_keeps_the_target_is_refused():
    with pytest.raises(TypeError, match=r"leave out \.data"):
        fit(small(), loss=lambda out, target: (out.data - target) ** 2)
