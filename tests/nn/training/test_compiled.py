"""The compiled engine against the eager one, and against PyTorch's recorded numbers."""

import copy
import random
import signal
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nn_models import REFERENCE, fit_like_reference, reference_model
from tangle import Tangle

import stepgrad
from stepgrad import NumericalError, TraceError, Value, nn

pytest.importorskip("llvmlite")

from stepgrad.autograd.compiler import descent
from stepgrad.autograd.compiler.codegen import machine
from stepgrad.nn.training.compiled import CompiledEngine

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(23, 2))
Y = np.sin(X.sum(axis=1))
CLASSES = DRAW.integers(3, size=23)


@pytest.fixture
def machine_code_only(monkeypatch):
    def fail(self, batch, start):
        raise AssertionError("machine code gave up on a step")

    monkeypatch.setattr(CompiledEngine, "_whole_step", fail)


def train(model, engine, X=X, y=Y, optimizer=nn.Adam, params=slice(None), **options):
    optimizer = optimizer(model.parameters()[params], 0.02)
    options = {"loss": nn.mse, "epochs": 3, "batch_size": 5, "seed": 1} | options
    history = nn.fit(model, X, y, optimizer=optimizer, engine=engine, **options)
    return [
        *history.loss,
        *history.validation_loss,
        *model.state_dict().values(),
        *[value.grad for value in model.parameters()],
        *np.ravel(optimizer.state),
        optimizer.steps,
        *nn.predict(model, X, engine=engine).ravel(),
    ]


def assert_engines_agree(model, engine="compiled", **options):
    twin = copy.deepcopy(model)
    expected = train(twin, "eager", **options)
    np.testing.assert_allclose(train(model, engine, **options), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", REFERENCE)
def test_every_part_matches_pytorch(name, machine_code_only):
    history = fit_like_reference(name, reference_model(name), "compiled")
    np.testing.assert_allclose(history.loss, REFERENCE[name]["losses"], rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE)
def test_every_part_matches_eager_with_shuffling_clipping_and_l2(name, machine_code_only):
    case = REFERENCE[name]
    rows = np.arange(17) % len(case["X"])
    data = {"X": np.array(case["X"])[rows], "y": np.array(case["y"])[rows]}
    loss = getattr(nn, case["loss"])
    assert_engines_agree(reference_model(name), **data, loss=loss, clip_norm=0.3, l2=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1},
        {"batch_size": 2, "shuffle": False, "optimizer": nn.SGD},
        {"batch_size": None, "optimizer": lambda params, lr: nn.SGD(params, lr, 0.9)},
        {"l1": 0.01, "l2": 0.02, "clip_norm": 0.3, "clip_value": 0.05},
        {"params": slice(4, None, 2), "l2": 0.02, "clip_norm": 0.1},
        {"validation": (X[:7] + 1, Y[:7])},
        {"X": np.tile(X, (10, 1)), "y": np.tile(Y, 10), "batch_size": 150},
    ],
    ids=lambda options: ",".join(options),
)
def test_options(options, machine_code_only):
    assert_engines_agree(nn.MLP(2, [5, 6, 1], seed=0), **options)


class AroundALayer(nn.Module):
    """`between` joins two layers, and `around` may use what went into either of them."""

    def __init__(self, between, around):
        self.first, self.second = nn.Layer(2, 4, None, seed=0), nn.Layer(4, 2, None, seed=1)
        self.between, self.around = between, around

    def forward(self, x):
        sums = self.first(x)
        hidden = [self.between(z) for z in sums]
        return self.second(hidden)[0] + self.around(x, sums, hidden)


@pytest.mark.parametrize("batch_size", [1, 5, None], ids=str)
@pytest.mark.parametrize(
    ("between", "around"),
    [
        (Value.tanh, lambda x, sums, hidden: 0),
        (Value.tanh, lambda x, sums, hidden: x[1]),
        (Value.tanh, lambda x, sums, hidden: sums[2] * sums[0]),
        (Value.sigmoid, lambda x, sums, hidden: hidden[1] ** 2),
        (lambda z: z * z.sin(), lambda x, sums, hidden: 0),
    ],
    ids=["plain", "input", "sums", "results", "two edges"],
)
def test_rows_in_order_and_paths_that_skip_a_layer(between, around, batch_size, machine_code_only):
    assert_engines_agree(AroundALayer(between, around), batch_size=batch_size, shuffle=False)


def test_batches_in_order_that_take_several_blocks_and_end_short(machine_code_only):
    data = {"X": DRAW.normal(size=(311, 2)), "y": DRAW.normal(size=311)}
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    assert_engines_agree(model, **data, batch_size=131, shuffle=False)


def assert_tangle_trains_alike(seed, batch_size):
    rows = np.random.default_rng(seed).normal(size=(7, 8))
    options = {"batch_size": batch_size, "optimizer": nn.SGD, "clip_norm": 1, "epochs": 2}
    assert_engines_agree(Tangle(seed), X=rows, y=Y[:7], **options)


@settings(max_examples=6, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10**6), st.integers(1, 7))
def test_random_models(machine_code_only, seed, batch_size):
    assert_tangle_trains_alike(seed, batch_size)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_many_random_models(seed, machine_code_only):
    assert_tangle_trains_alike(seed, batch_size=[1, 2, 5][seed % 3])


@pytest.mark.parametrize("width", [2, 8])
@pytest.mark.parametrize("batch_size", [1, 11])
def test_other_vector_widths(width, batch_size, monkeypatch, machine_code_only):
    monkeypatch.setattr(descent, "vector_width", lambda: width)
    model = nn.Sequential(nn.Layer(2, 9, seed=0), nn.Layer(9, 3, "tanh", seed=1))
    options = {"loss": nn.cross_entropy, "batch_size": batch_size, "l2": 0.1, "clip_norm": 0.2}
    assert_engines_agree(model, y=CLASSES, **options)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_wide_layers_on_few_rows(width, monkeypatch, machine_code_only):
    monkeypatch.setattr(descent, "vector_width", lambda: width)
    data = {"X": DRAW.normal(size=(11, 40)), "y": Y[:11]}
    assert_engines_agree(nn.MLP(40, [29, 1], seed=0), **data, batch_size=8, epochs=1)


@pytest.mark.parametrize("batchnorm", [False, True])
def test_dropout_draws_the_same_numbers(batchnorm, machine_code_only):
    dropout, middle = nn.Dropout(0.3), [nn.BatchNorm(4)] * batchnorm
    parts = nn.Layer(2, 4, "tanh", seed=0), dropout, *middle, dropout, nn.Dropout(0.1)
    model = nn.Sequential(*parts, nn.Layer(4, 1, None, seed=1))
    assert_engines_agree(model, validation=(X, Y), optimizer=nn.SGD)


class Custom(nn.Module):
    def __init__(self, function):
        self.function = function
        self.w = [Value(0.1 * k + 0.3) for k in range(6)]

    def __call__(self, x):
        return self.function(self, x)


def test_layers_written_with_plain_operators(machine_code_only):
    def model(self, x):
        hidden = [(w * x[0] + v * x[1] + 0.1).tanh() for w, v in (self.w[:2], self.w[2:4])]
        return sum(w * h for w, h in zip(self.w[4:], hidden, strict=True)) + self.w[0]

    assert_engines_agree(Custom(model))


@pytest.mark.parametrize(
    "loss",
    [
        lambda logits, y: -nn.softmax(logits)[y].log(),
        lambda logits, y: sum((z - (k == y)) ** 2 for k, z in enumerate(logits)),
    ],
)
def test_a_class_index_in_plain_python(loss, machine_code_only):
    assert_engines_agree(nn.MLP(2, [4, 3], seed=0), y=CLASSES, loss=loss)


def test_tokens_in_plain_python(machine_code_only):
    model = Custom(lambda self, x: self.w[int(x[0])] * self.w[(int(x[0]) + int(x[1])) % 6].tanh())
    assert_engines_agree(model, X=DRAW.integers(4, size=(23, 2)))


def test_a_step_with_a_switched_off_infinity_is_taken_eagerly():
    model = Custom(lambda self, x: (((self.w[0] * x[0]) ** 2).sqrt() - 0.01).relu() * self.w[1])
    model = nn.Sequential(nn.Dropout(0.1), model)
    assert_engines_agree(model)


def keeps_state(self, x):
    self.last = getattr(self, "last", 0) * 0.5 + x[0] if self.training else 0
    return self.w[0] * self.last + x[0]


UNTRACEABLE = {
    "branch": lambda self, x: self.w[0] * x[0] if x[0] > 0 else self.w[1] * x[1],
    "max": lambda self, x: max(self.w[0] * x[0], self.w[1] * x[1]),
    "data": lambda self, x: self.w[0] * x[0] / self.w[1].data,
    "index": lambda self, x: sum(self.w[: int(abs(x[0].data)) + 1]),
    "state": keeps_state,
    "random": lambda self, x: self.w[0] * x[0] * (random.random() > 1e-9),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_auto_says_when_it_cannot_compile_and_compiled_raises(name, capsys, monkeypatch):
    monkeypatch.setattr("stepgrad.nn.training.engine_choice.START_TRAINING", -1e9)
    with pytest.raises(TraceError):
        train(Custom(UNTRACEABLE[name]), "compiled")
    assert_engines_agree(Custom(UNTRACEABLE[name]), "auto")
    assert capsys.readouterr().err.count("\n") == 1


class Decaying(nn.SGD):
    def update(self, data, grad, state, step):
        return data - self.lr * 0.9**self.steps * grad, state


class Stateless(nn.SGD):
    def update(self, data, grad, state, step):
        return data - self.lr * grad, ()


@pytest.mark.parametrize("optimizer", [Decaying, Stateless])
def test_optimisers_that_cannot_be_traced(optimizer, capsys, monkeypatch):
    monkeypatch.setattr("stepgrad.nn.training.engine_choice.START_TRAINING", -1e9)
    assert_engines_agree(nn.MLP(2, [3, 1]), "auto", optimizer=optimizer)
    assert "update()" in capsys.readouterr().err


def test_a_generator_in_a_closure_is_noticed():
    generator = np.random.default_rng(0)
    model = nn.Sequential(nn.MLP(2, [1]), lambda h: h[0] * 2 if generator.random() < 1e-9 else h)
    with pytest.raises(TraceError, match="uniform"):
        train(model, "compiled")


def test_without_llvmlite(capsys, monkeypatch):
    monkeypatch.setattr("stepgrad.nn.training.engine_choice.START_TRAINING", -1e9)
    for name in list(sys.modules):
        if name.startswith(
            ("llvmlite", "stepgrad.autograd.compiler.", "stepgrad.nn.training.compiled")
        ):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    for package in ("stepgrad.autograd.compiler", "stepgrad.nn.training.traced_model"):
        monkeypatch.delitem(sys.modules, package)
    monkeypatch.setattr(stepgrad.autograd, "compiler", stepgrad.autograd.compiler)
    with pytest.raises(ImportError, match="llvmlite"):
        train(nn.MLP(2, [1]), "compiled")
    assert_engines_agree(nn.MLP(2, [1]), "auto")
    assert "llvmlite" in capsys.readouterr().err


def test_auto_compiles_only_when_it_pays(monkeypatch):
    used, start = [], CompiledEngine.__init__
    monkeypatch.setattr(CompiledEngine, "__init__", lambda *a: used.append(1) or start(*a))
    train(nn.MLP(2, [4, 1]), "auto")
    assert not used
    train(nn.MLP(2, [4, 1]), "auto", epochs=2000)
    assert used


def compiles(monkeypatch, model, X, **options):
    """What "auto" chooses, without the training."""
    used = []
    monkeypatch.setattr(CompiledEngine, "__init__", lambda *_: used.append(1))
    monkeypatch.setattr(CompiledEngine, "close", lambda _: None)
    monkeypatch.setattr("stepgrad.nn.training.fitting._train", lambda *_: None)
    options = {"loss": nn.mse, "optimizer": nn.SGD(model.parameters(), 1)} | options
    nn.fit(model, X, [0] * len(X), **options)
    return bool(used)


def test_auto_weighs_the_work_and_not_the_parameters(monkeypatch):
    table = nn.Sequential(nn.Embedding(2000, 8), nn.Flatten(), nn.Layer(40, 1))
    assert not compiles(monkeypatch, table, np.ones((25, 5)), epochs=2)
    assert compiles(monkeypatch, table, np.ones((25, 5)), epochs=4, batch_size=1)
    cell = nn.Sequential(nn.Recurrent(nn.RNNCell(1, 8)), nn.Layer(8, 1))
    assert compiles(monkeypatch, cell, np.ones((29, 15, 1)), epochs=9)
    assert not compiles(monkeypatch, cell, [np.ones((n, 1)) for n in range(1, 30)], epochs=9)


def test_auto_weighs_a_loss_of_ones_own(monkeypatch):
    def series(terms):
        return lambda a, y: sum(((a - y) * k).sin() for k in range(terms))

    assert not compiles(monkeypatch, nn.MLP(2, [1]), X, epochs=20, loss=series(1))
    assert compiles(monkeypatch, nn.MLP(2, [1]), X, epochs=20, loss=series(100))


def test_weighing_a_loss_leaves_no_mark():
    calls, count = [], stepgrad.constant(0)

    def logs(a, y):
        calls.append(1)
        return nn.mse(a, y)

    def assigns(a, y):
        stepgrad.assign(count, count + 1)
        return nn.mse(a, y)

    for loss in logs, assigns:
        train(nn.MLP(2, [1]), "auto", epochs=5, loss=loss)
    assert len(calls) == count.data == 5 * len(X)


def test_weighing_a_loss_draws_none_of_its_dropout():
    def trained(engine):
        dropout = nn.Dropout(0.5, seed=1)
        return train(
            nn.MLP(2, [1], seed=0), engine, epochs=5, loss=lambda a, y: dropout([a - y])[0]
        )

    assert trained("auto") == trained("eager")


class Noisy(nn.Module):
    def __init__(self):
        self.layer, self.generator = nn.Layer(2, 1, seed=0), np.random.default_rng(0)

    def __call__(self, x):
        return self.layer(x)[0] + stepgrad.uniform(self.generator)


@pytest.mark.parametrize("start", [-1e9, 1e9])
def test_choosing_an_engine_draws_no_number_of_its_own(start, monkeypatch):
    monkeypatch.setattr("stepgrad.nn.training.engine_choice.START_SCORING", start)
    np.testing.assert_allclose(nn.predict(Noisy(), X), nn.predict(Noisy(), X, engine="eager"))


def sequences(lengths):
    draw = np.random.default_rng(0)
    return [draw.integers(6, size=length) for length in lengths]


WORDS = sequences([1, 3, 2, 3, 3, 4, 3, 3, 1, 3, 3, 3, 2, 3, 3, 3])


def reader(*middle):
    cell = nn.Recurrent(nn.LSTMCell(2, 2, seed=1))
    return nn.Sequential(nn.Embedding(6, 2, seed=0), *middle, cell, nn.Layer(2, 1, seed=2))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1},
        {"batch_size": None, "l2": 0.01, "clip_norm": 0.1, "params": slice(3, None)},
        {"validation": (sequences([5, 2, 2]), Y[:3])},
    ],
    ids=lambda options: ",".join(options),
)
def test_sequences_of_uneven_length(options, machine_code_only):
    assert_engines_agree(reader(nn.Dropout(0.3)), X=WORDS, y=Y[:16], epochs=2, **options)


class Tagger(nn.Module):
    """An output for each token, from one of two tables."""

    def __init__(self):
        self.tables = [nn.Embedding(6, 2, seed=seed) for seed in (0, 1)]

    def __call__(self, word):
        return self.tables[int(word[0]) % 2](word)


def test_uneven_targets_and_plain_indices(machine_code_only):
    def loss(outputs, tags):
        return sum(scores[tag] ** 2 for scores, tag in zip(outputs, tags, strict=True))

    def losses(engine):
        model, tags = Tagger(), [word % 2 for word in WORDS]
        options = {"optimizer": nn.SGD(model.parameters(), 0.1), "epochs": 2, "engine": engine}
        return nn.fit(model, WORDS, tags, loss=loss, batch_size=5, seed=0, **options).loss

    np.testing.assert_allclose(losses("compiled"), losses("eager"), rtol=1e-9)
    with pytest.raises(ValueError, match="differ in length"):
        nn.predict(Tagger(), WORDS, engine="compiled")


def test_uneven_steps_that_machine_code_leaves_to_the_eager_engine(monkeypatch):
    run, calls = descent.Descent.run, []

    def stopping_short(self, rows, order, bounds):
        calls.append(1)
        return run(self, rows, order, bounds[: len(calls) % 3])

    monkeypatch.setattr(descent.Descent, "run", stopping_short)
    assert_engines_agree(reader(nn.Dropout(0.3)), X=WORDS, y=Y[:16])
    assert len(calls) > 3


def test_machine_code_is_reused_but_never_stale():
    def fits(model, engine):
        optimizer, losses, kernels = nn.Adam(model.parameters(), 0.01), [], []
        changes = [
            lambda: setattr(optimizer, "lr", 0.1),
            lambda: setattr(model[1], "p", 0.5),
            lambda: model[1].eval(),
            lambda: setattr(model[0].neurons[0], "activation", "sin"),
            lambda: model.layers.append(nn.Elementwise("tanh")),
            lambda: setattr(model.parameters()[0], "data", 3.0),
        ]
        for change in [lambda: None, *changes]:
            change()
            kernels.append(len(machine._addresses))
            options = {"loss": nn.mse, "optimizer": optimizer, "epochs": 2, "seed": 0}
            losses += nn.fit(model, X, Y, engine=engine, **options).loss
        assert kernels[1] == kernels[2]  # a new learning rate compiles nothing
        return losses

    model = nn.Sequential(nn.Layer(2, 4, "tanh", seed=0), nn.Dropout(0.1), nn.Layer(4, 1, seed=1))
    expected = fits(copy.deepcopy(model), "eager")
    np.testing.assert_allclose(fits(model, "compiled"), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        nn.MLP(2, [1], seed=0),
        Custom(lambda self, x: (self.w[0] + 1).log().relu() + self.w[0] * x[0]),
    ],
)
def test_divergence_is_reported_as_by_the_eager_engine(model):
    outcomes = []
    for engine in ("eager", "compiled"):
        twin = copy.deepcopy(model)
        with pytest.raises(NumericalError) as raised:
            train(twin, engine, optimizer=lambda params, lr: nn.SGD(params, 30), epochs=500)
        outcomes.append((str(raised.value).split("(")[0], list(twin.state_dict().values())))
    assert outcomes[0][0] == outcomes[1][0]
    np.testing.assert_allclose(outcomes[0][1], outcomes[1][1], rtol=1e-8)


def test_padding_lanes_never_raise(machine_code_only):
    assert_engines_agree(Custom(lambda self, x: self.w[0] * (1 / x[0]).log()), X=abs(X))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_leaves_a_whole_step():
    model, twin = nn.MLP(2, [4, 1], seed=0), nn.MLP(2, [4, 1], seed=0)
    optimizer = nn.SGD(model.parameters(), 1e-6)
    options = {"loss": nn.mse, "engine": "compiled"}
    nn.fit(model, X, Y, optimizer=optimizer, epochs=1, **options)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            nn.fit(model, X, Y, optimizer=optimizer, epochs=10**9, **options)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    nn.fit(twin, X, Y, optimizer=nn.SGD(twin.parameters(), 1e-6), epochs=optimizer.steps, **options)
    assert optimizer.steps > 1
    assert model.state_dict() == twin.state_dict()


def test_working_memory_does_not_grow_with_epochs():
    def peak(epochs):
        tracemalloc.start()
        train(nn.MLP(2, [4, 1]), "compiled", np.tile(X, (100, 1)), np.tile(Y, 100), epochs=epochs)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(4000) < 1.3 * peak(400)


@pytest.mark.parametrize("token", [6, -1, 0.5])
def test_a_wrong_token_in_an_uneven_sequence_is_found_before_training(token):
    model, words = reader(), [*WORDS[:7], [1, token, 2], *WORDS[8:]]
    before = model.state_dict()
    with pytest.raises(ValueError, match="no such token"):
        train(model, "compiled", X=words, y=Y[:16], batch_size=1, shuffle=False)
    assert model.state_dict() == before
