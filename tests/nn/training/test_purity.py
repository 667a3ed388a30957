"""Compiled equals eager: what is more than arithmetic runs eagerly, and leaves the same marks."""

import argparse
import collections
import contextlib
import copy
import dataclasses
import enum
import fractions
import functools
import itertools
import logging
import math
import numbers
import os
import random
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stepgrad
from stepgrad import NumericalError, TraceError, Value, define_op, jit, nn, where

pytest.importorskip("llvmlite")

X, Y = nn.datasets.moons(24, seed=0)
CALLS = 0


@pytest.fixture(autouse=True)
def compile_small_jobs(monkeypatch):
    monkeypatch.setattr("stepgrad.nn.training.engine_choice.START_TRAINING", -1e9)


def outcome(case, engine):
    """Train what `case` makes. It gives `loss`, `part` or `optimizer`, and perhaps `marks`."""
    random.seed(0)
    np.random.seed(0)
    made = case()
    model = nn.Sequential(nn.MLP(2, [3, 1], "tanh", seed=0), made.get("part", "linear"))
    optimizer = made.get("optimizer", nn.SGD)(model.parameters(), 0.1)
    loss = made.get("loss", nn.mse)
    history = nn.fit(model, X, Y, loss=loss, optimizer=optimizer, epochs=4, engine=engine)
    numbers = [*history.loss, *nn.predict(model, X, engine=engine)]
    return numbers, copy.deepcopy(made.get("marks", list)())


def assert_like_eager(case, engine):
    expected, expected_marks = outcome(case, "eager")
    found, marks = outcome(case, engine)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert marks == expected_marks


def counting(count):
    """A loss that changes after 30 calls."""
    return {"loss": lambda p, t: nn.mse(p, t) * (3 if count() > 30 else 1), "marks": count}


def op(forward):
    return {"part": define_op("own", forward, lambda out, x: (1.0,))}


IMPURE, PURE = [], []


@IMPURE.append
def closure():
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    return counting(count)


@IMPURE.append
def global_variable():
    global CALLS
    CALLS = 0

    def count():
        global CALLS
        CALLS += 1
        return CALLS

    return counting(count)


@IMPURE.append
def default_argument():
    return counting(lambda seen=[]: seen.append(0) or len(seen))


@IMPURE.append
def array():
    calls = np.zeros(1)
    return counting(lambda: int(np.add(calls, 1, out=calls)[0]))


@IMPURE.append
def iterator():
    return counting(itertools.count().__next__)


@IMPURE.append
def generator_function():
    ticks = (k for k in range(10**6))
    return counting(lambda: next(ticks))


@IMPURE.append
def counter():
    calls = collections.Counter()
    return counting(lambda: calls.update("a") or calls["a"])


def attribute_of(owner):
    def count():
        owner.calls = getattr(owner, "calls", 0) + 1
        return owner.calls

    return counting(count)


IMPURE += [
    lambda: attribute_of(types.SimpleNamespace()),
    lambda: attribute_of(types.ModuleType("settings")),
    lambda: attribute_of(type("Stats", (), {})),
    lambda: attribute_of(type("Slots", (), {"__slots__": ("calls",)})()),
    lambda: attribute_of(lambda: None),
    lambda: attribute_of(Value(1.0)),
]


@IMPURE.append
def method_behind_a_property():
    class Schedule:
        calls = 0

        def advance(self):
            type(self).calls += 1

        @property
        def now(self):
            self.advance()
            return self.calls

    schedule = Schedule()
    return counting(lambda: schedule.now)


@IMPURE.append
def log_of_one_class_only():
    log = []

    def loss(p, t):
        if t != Y[0]:
            log.append(p[0])
        return nn.mse(p, t)

    return {"loss": loss, "marks": lambda: [p.data for p in log]}


@IMPURE.append
def last_output():
    class Keeps(nn.Module):
        def __init__(self):
            self.last = collections.deque(maxlen=1)

        def __call__(self, x):
            self.last.append(x[0])
            return x

    part = Keeps()
    return {"part": part, "marks": lambda: part.last[0].data}


@IMPURE.append
def callable_with_a_generator():
    class Jitter:
        def __init__(self):
            self.draw = np.random.default_rng(0).normal

        def __call__(self, x):
            return x[0] + self.draw()

    return {"part": Jitter()}


@IMPURE.append
def noisy_optimizer():
    class Langevin(nn.SGD):
        def update(self, data, grad, state, step):
            return data - self.lr * grad + np.random.normal(0, 0.01), state

    return {"optimizer": Langevin}


@IMPURE.append
def optimizer_that_tests_a_type():
    class Clips(nn.SGD):
        def update(self, data, grad, state, step):
            return data - self.lr * (np.clip(grad, -0.1, 0.1) if np.isscalar(grad) else grad), state

    return {"optimizer": Clips}


@IMPURE.append
def loss_that_reads_the_optimizer():
    made = []

    def optimizer(params, lr):
        made.append(nn.SGD(params, lr, momentum=0.5))
        return made[0]

    return {"loss": lambda p, t: nn.mse(p, t) * (1 + made[0].state[0][0]), "optimizer": optimizer}


@IMPURE.append
def swallowed_refusal():
    def part(x):
        try:
            return x[0] * math.exp(x[0].data)
        except BaseException:
            return x[0]

    return {"part": part}


@IMPURE.append
def handler_that_counts():
    failures = []

    def part(x):
        try:
            return x[0].sqrt()
        except NumericalError:
            failures.append(0)
            return x[0]

    return {"part": part, "marks": lambda: len(failures)}


IMPURE += [
    lambda: op(lambda x: x + random.gauss(0, 0.1)),
    lambda: op(lambda x: x + random.random() if x > 0.3 else x),
    lambda: {"part": lambda x: nn.Dropout(0.3)(x)},
    lambda: {"part": lambda x: nn.Dropout(0.3, seed=1)(x)},
    lambda: {"part": lambda x: nn.Neuron(1, "tanh")(x)},
    lambda: {"part": lambda x: x[0] * {True: 2}.get(x[0] > 0, 1)},
    lambda: {"part": lambda x: x[0] * (2 if isinstance(x[0] > 0, numbers.Integral) else 1)},
    lambda: {"part": lambda x: copy.deepcopy(x[0]).detach() + x[0]},
    lambda: {"part": lambda x: print(end="") or x},
]


@pytest.mark.parametrize("case", IMPURE, ids=lambda case: case.__name__)
def test_impure_code_runs_eagerly_and_says_so(case, capsys):
    assert_like_eager(case, "auto")
    assert "running eagerly" in capsys.readouterr().err
    with pytest.raises(TraceError):
        outcome(case, "compiled")


def guarded_sigmoid(x):
    try:
        return 1 / (1 + math.exp(-x))
    except Exception:
        return 0.0


@PURE.append
def handler_that_only_computes():
    def part(x):
        try:
            return x[0].sqrt()
        except NumericalError:
            return x[0]

    return {"part": part}


@PURE.append
def module_with_unused_baggage():
    class Kind(enum.Enum):
        WIDE = 2

    @dataclasses.dataclass(frozen=True)
    class Settings:
        kind: Kind = Kind.WIDE
        share: fractions.Fraction = fractions.Fraction(1, 3)

    class Base(nn.Module):
        def forward(self, x):
            return x[0]

    class Scaled(Base):
        def __init__(self):
            self.w, self.settings = Value(random.Random(0).random()), Settings()
            self.logger, self.out = logging.getLogger("model"), sys.stdout
            self.pair = collections.namedtuple("Pair", "a b")(np.array([0.5, 2.0]), 1)

        def report(self):
            print(time.time(), file=self.out)

        @stepgrad.no_grad()
        def size(self):
            return abs(self.w)

        def forward(self, x):
            assert len(x) == 1
            terms = [x[0] * k * math.pi for k in self.pair.a]
            terms.append(super().forward(x) * self.pair.a[1] * np.sqrt(self.settings.kind.value))
            return functools.reduce(Value.__add__, terms) * self.w * float(self.settings.share)

    return {"part": Scaled()}


@PURE.append
def operation_that_reads_a_parameter():
    class Gain(nn.Module):
        def __init__(self):
            self.w = Value(1.0)
            self.op = define_op("gain", lambda x: x * self.w.data, lambda out, x: (self.w.data,))

        def __call__(self, x):
            return self.op(x[0]) * self.w

    return {"part": Gain()}


PURE += [
    lambda: {"part": np.vectorize(lambda x: x.tanh(), otypes=[object])},
    lambda: {"part": np.frompyfunc(lambda x: x.tanh(), 1, 1)},
    lambda: {"part": functools.partial(lambda args, x: args.k * x[0], argparse.Namespace(k=2))},
    lambda: op(guarded_sigmoid),
    lambda: {"part": lambda x: x[0] * np.random.default_rng(3).normal()},
    lambda: op(lambda x: min(x, 0.2) if np.isscalar(x) else x),
    lambda: op(lambda x: x / 2 if type(x) is float and x > 0.2 else x),
    lambda: {"loss": lambda p, t: {0: 1, 1: 5}.get(t, 1) * nn.mse(p, t)},
    lambda: {"loss": functools.partial(lambda k, p, t: k[t] * nn.mse(p, t), {0: 1, 1: 5})},
    lambda: {"part": lambda x: x[0] * 2 if isinstance(x, list) else x},
]


@pytest.mark.parametrize("case", PURE, ids=lambda case: case.__name__)
def test_pure_code_compiles(case):
    assert_like_eager(case, "compiled")


@pytest.mark.parametrize("engine", ["eager", "compiled"])
def test_a_target_is_found_in_a_dictionary_or_a_set(engine):
    def losses(weight):
        return outcome(lambda: {"loss": lambda p, t: weight(t) * nn.mse(p, t)}, engine)[0]

    expected = losses(lambda t: 1 + 4 * t)
    assert losses(lambda t: {0: 1, 1: 5}.get(t, 1)) == pytest.approx(expected, rel=1e-9)
    assert losses(lambda t: 5 if t in {1} else 1) == pytest.approx(expected, rel=1e-9)


@functools.cache
def remembered(k):
    return k


@pytest.mark.parametrize(
    "number",
    [
        lambda: np.random.default_rng().normal(),
        lambda: random.Random().random(),
        lambda: random.Random(None).random() < 1e-9,
        lambda: np.random.RandomState().rand(),
        lambda: np.random.Generator(np.random.PCG64()).random(),
        lambda: random.SystemRandom().random(),
        lambda: time.time(),
        lambda: os.urandom(1)[0],
        lambda: __import__("time").time(),
        lambda: logging.getLogger().debug("") or 1,
        lambda: remembered(2),
        np.frompyfunc(lambda: random.random(), 0, 1),
        np.vectorize(lambda: random.random()),
    ],
)
def test_jit_refuses_the_outside_world(number):
    with pytest.raises(TraceError):
        jit(lambda x: x[0] * number())([1.0])


def test_jit_leaves_nothing_of_its_own_behind():
    kept = {"log": []}
    with pytest.raises(TraceError, match="changes kept"):
        jit(lambda x: kept["log"].append(x[0]) or x[0])([1.0])
    assert kept == {"log": []}


def test_jit_of_guarded_code():
    sigmoid = define_op("guarded", guarded_sigmoid, lambda out, x: (out * (1 - out),))
    assert jit(lambda x: sigmoid(x[0]))([[1], [-800]]).tolist() == [1 / (1 + math.exp(-1)), 0]

    def f(x):
        with contextlib.suppress(NumericalError):
            return x[0].log()
        return where(x[0] < 0, 7, 8) * x[0]

    assert [part.tolist() for part in jit(f).value_and_grad([[1], [-1]])] == [[0, -7], [[1], [7]]]


def test_jit_follows_modes_and_settings():
    model, gain = nn.Sequential(nn.Layer(2, 40, "tanh"), nn.Dropout(), nn.MLP(40, [1])), np.ones(1)
    compiled = jit(lambda x: model(x) * gain[0])
    assert compiled([1, 2]) != compiled([1, 2])
    for change in (
        model.eval,
        lambda: gain.fill(3),
        lambda: model.layers.append(nn.Neuron(1, None)),
    ):
        change()
        assert compiled([1, 2]) == pytest.approx(model([1, 2]).data * gain[0])
    model.train()
    assert compiled([1, 2]) != compiled([1, 2])


@pytest.mark.parametrize("engine", ["eager", "compiled"])
def test_threads_predict_with_one_model(engine, request):
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-5)
    model = nn.Sequential(nn.Layer(2, 8, seed=0), nn.Dropout(), nn.MLP(8, [1], seed=0))
    expected = nn.predict(model, X, engine=engine).tolist()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: nn.predict(model, X, engine=engine).tolist(), range(24))
        assert list(found) == [expected] * 24
    assert all(part.training for part in model.modules())


@pytest.mark.parametrize("owner", [nn.MLP, Value, math])
def test_a_count_that_is_kept_in_a_library_is_not_frozen(owner, monkeypatch):
    def count():
        owner.calls += 1
        return owner.calls

    def case():
        monkeypatch.setattr(owner, "calls", 0, raising=False)
        return counting(count)

    assert_like_eager(case, "auto")


def test_jit_sees_methods_that_are_added_to_value_and_code_that_is_reloaded(monkeypatch):
    def own(x):
        return 2 * x

    monkeypatch.setattr(Value, "own", own, raising=False)
    compiled = jit(lambda x: x[0].own())
    assert compiled([1]) == 2
    own.__code__ = (lambda x: 3 * x).__code__  # as IPython's autoreload does
    assert compiled([1]) == 3
    Value.own = lambda x: x * random.random()
    with pytest.raises(TraceError, match="random numbers"):
        compiled([1])


def test_predict_puts_back_a_switch_that_the_models_own_train_sets():
    class Switched(nn.MLP):
        def train(self, mode=True):
            self.noisy = mode
            return super().train(mode)

    model = Switched(2, [1]).train()
    nn.predict(model, X)
    assert model.noisy
