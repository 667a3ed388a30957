"""Activations by name, and the scale of starting weights that suits each."""

from collections.abc import Callable

from stepgrad.autograd.value import Value

Activation = str | Callable[[Value], Value] | None

RECTIFIERS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")
BY_NAME: dict[Activation, Callable[[Value], Value] | None] = {
    **{name: getattr(Value, name) for name in (*RECTIFIERS, "tanh", "sigmoid", "sin")},
    "linear": None,
}


def resolve(activation: Activation) -> Callable[[Value], Value] | None:
    """The function to apply to a weighted sum; None leaves the sum as it is."""
    if not isinstance(activation, str):
        return activation
    if activation not in BY_NAME:
        names = ", ".join(map(str, BY_NAME))
        raise ValueError(f"unknown activation {activation!r}; pass a function or one of {names}")
    return BY_NAME[activation]


def weight_scale(activation: Activation, nin: int) -> float:
    """The standard deviation that keeps a signal's size from layer to layer."""
    name = getattr(activation, "name", getattr(activation, "__name__", activation))
    # A rectifier zeroes half of its inputs, so its weights need twice the variance.
    return float(((2 if name in RECTIFIERS else 1) / nin) ** 0.5)
