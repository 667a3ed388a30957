"""What the Network tab lets a learner choose."""

import random
import tomllib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

from stepgrad import nn
from stepgrad.nn import patterns
from stepgrad.nn.initializers import Init
from stepgrad.playground.requests import Reply

MAX_HIDDEN_LAYERS = 6
MAX_NEURONS = 8  # in a layer
MAX_SEED = 999_999
MAX_RATE = 1000

Sample = tuple[list[float], list[float]]  # the inputs and the targets


class Data(NamedTuple):
    """`kind` says how it is plotted: as two "classes", a "curve", or a lone "sample".

    `losses` are those that suit it, the usual one first, each with the activation of the outputs.
    """

    kind: str
    samples: Callable[[], list[Sample]]
    losses: dict[str, str]


def _rounded(number: float) -> float:
    """Two decimals, so that a sample can be followed by hand."""
    return round(number, 2) + 0.0


def _classes(pattern: patterns.Pattern, noise: float) -> Data:
    def samples() -> list[Sample]:
        blur = random.Random(0).gauss
        return [([_rounded(blur(each, noise)) for each in x], [y]) for x, y in pattern]

    losses = {"binary_cross_entropy": "sigmoid", "mse": "sigmoid", "half_sse": "sigmoid"}
    return Data("classes", samples, losses | {"hinge": "linear"})


def _sine() -> list[Sample]:
    blur = random.Random(0).gauss
    return [([_rounded(x)], [_rounded(blur(y, 0.08))]) for (x,), y in patterns.sine(30)]


DATA = {
    "moons": _classes(patterns.moons(45), 0.08),  # with even classes, zero weights never move
    "circles": _classes(patterns.circles(40), 0.06),
    "xor": _classes(patterns.xor(32), 0.12),
    "spirals": _classes(patterns.spirals(60), 0.02),
    "sine": Data("curve", _sine, {"mse": "linear", "half_sse": "linear"}),
    "example": Data(
        "sample",
        lambda: [([0.05, 0.10], [0.01, 0.99])],
        dict.fromkeys(("half_sse", "mse", "binary_cross_entropy"), "sigmoid"),
    ),
}
ACTIVATIONS = ("tanh", "sigmoid", "relu", "leaky_relu", "elu", "linear")
INITS: dict[str, Init] = {
    **{name: name for name in ("lecun", "xavier", "he")},
    "small": nn.normal(0.01),
    "large": nn.normal(3),
    "zeros": "zeros",
}


class Method(NamedTuple):
    optimizer: type[nn.SGD | nn.Adam]
    options: dict[str, Any]
    usual_rate: str


METHODS = {
    "adam": Method(nn.Adam, {}, "0.1"),
    "sgd": Method(nn.SGD, {}, "0.3"),
    "momentum": Method(nn.SGD, {"momentum": 0.9}, "0.1"),
}

# The tab's state. The second half is the run so far, which `Run.state` writes.
DEFAULTS = {
    **{"data": "moons", "hidden": "4,4", "activation": "tanh", "init": "lecun", "seed": "2"},
    **{"loss": "binary_cross_entropy", "optimizer": "adam", "rate": "0.1", "biases": "trained"},
    **dict.fromkeys(("start", "weights", "memory", "losses", "steps"), ""),
}


def presets() -> dict[str, dict[str, str]]:
    """How each differs from `DEFAULTS`."""
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))


def for_page() -> Reply:
    """All that the controls need, so that they are there before Python has started."""
    return {
        "defaults": DEFAULTS,
        "presets": presets(),
        "losses": {name: list(data.losses) for name, data in DATA.items()},
        "activations": ACTIVATIONS,
        "inits": list(INITS),
        "rates": {name: method.usual_rate for name, method in METHODS.items()},
        "mostLayers": MAX_HIDDEN_LAYERS,
        "mostNeurons": MAX_NEURONS,
    }
