"""Starting weights. An initialiser maps (nin, nout) to the standard deviation to draw with."""

import random
from collections.abc import Callable
from math import sqrt

from stepgrad.autograd.graph.neurons import RECTIFIERS
from stepgrad.nn.activations import Activation, name_of, resolve
from stepgrad.nn.arguments import non_negative, whole_number

Initializer = Callable[[int, int], float]
Init = str | Initializer | None
Seed = int | random.Random | None


def lecun(nin: int, nout: int) -> float:
    """Keeps a signal's size on the way forward."""
    return sqrt(1 / nin)


def xavier(nin: int, nout: int) -> float:
    """A compromise between the signal's size going forward and the gradient's going back."""
    return sqrt(2 / (nin + nout))


def he(nin: int, nout: int) -> float:
    """A rectifier zeroes half of its inputs, so its weights need twice the variance."""
    return sqrt(2 / nin)


def zeros(nin: int, nout: int) -> float:
    """All neurons of a layer start alike, and so they stay alike."""
    return 0.0


def normal(scale: float) -> Initializer:
    """The same standard deviation, whatever the layer's size."""
    scale = non_negative("scale", scale)
    return lambda nin, nout: scale


BY_NAME = {function.__name__: function for function in (lecun, xavier, he, zeros)}


def choose(init: Init, activation: Activation) -> Initializer:
    """The initialiser that was asked for, or else the one that suits the activation."""
    if init is None:
        rectifies = name_of(activation) in RECTIFIERS or getattr(activation, "kind", "") == "prelu"
        return he if rectifies else lecun
    if callable(init) and init is not normal:  # type: ignore[comparison-overlap]
        return init
    if init not in BY_NAME:
        names = ", ".join(BY_NAME)
        raise ValueError(f"unknown initialiser {init!r}; pass nn.normal(scale) or one of {names}")
    return BY_NAME[str(init)]


def for_layer(nin: int, nout: int, activation: Activation, init: Init) -> Initializer:
    """The initialiser for each neuron of a layer, since a neuron does not know `nout`."""
    return normal(choose(init, activation)(whole_number("nin", nin), whole_number("nout", nout)))


def starting_weights(nin: int, activation: Activation, init: Init, seed: Seed) -> list[float]:
    resolve(activation)
    scale, draw = choose(init, activation)(whole_number("nin", nin), 1), source(seed).gauss
    return [draw(0, scale) for _ in range(nin)]


def source(seed: Seed) -> random.Random:
    """Where random numbers come from. Without a seed, `random.seed` governs them."""
    if seed is None:
        return random  # type: ignore[return-value]
    if seed is random or isinstance(seed, random.Random):  # type: ignore[comparison-overlap]
        return seed  # type: ignore[return-value]
    return random.Random(whole_number("seed", seed, least=0))
