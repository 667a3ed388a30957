"""Activations by name, and softmax."""

from collections.abc import Callable

from stepgrad.autograd import functions
from stepgrad.autograd.graph.neurons import ACTIVATIONS
from stepgrad.autograd.graph.softmax import softmax as softmax
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.value import Value

Activation = str | Callable[[Value], Value] | None

BY_NAME: dict[Activation, Callable[[Value], Value] | None] = {
    **{name: getattr(Value, name) for name in ACTIVATIONS},
    "linear": None,
}


def resolve(activation: Activation) -> Callable[[Value], Value] | None:
    """The function to apply to a weighted sum; None leaves the sum as it is."""
    if isinstance(activation, str) and activation in BY_NAME:
        return BY_NAME[activation]
    if activation is None or (callable(activation) and activation is not softmax):  # type: ignore[comparison-overlap]
        return activation
    if activation in ("softmax", softmax):
        raise ValueError(
            "softmax acts on a whole layer, not on one neuron: leave the outputs linear for "
            "nn.cross_entropy, or use nn.Sequential(model, nn.softmax)"
        )
    names = ", ".join(map(str, BY_NAME))
    raise ValueError(f"unknown activation {activation!r}; pass a function, None or one of {names}")


def name_of(activation: Activation) -> str | None:
    """The name "tanh" for "tanh", `Value.tanh` or `stepgrad.tanh`; None for a user's function."""
    if activation is None or isinstance(activation, str):
        return activation or "linear"
    for name in ACTIVATIONS:
        function = getattr(functions, name, None) or BUILT_IN[name]
        if activation is function or activation is BY_NAME[name]:
            return name
    return None
