"""Activations by name, and softmax."""

from collections.abc import Callable, Iterable
from functools import reduce

from stepgrad.autograd import functions, more_rules
from stepgrad.autograd.functions import total
from stepgrad.autograd.graph.neurons import ACTIVATIONS
from stepgrad.autograd.graph.textbook import Form, compute
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.value import Value, as_values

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


def below_largest(logits: Iterable[Value | float]) -> list[Value]:
    """Each logit minus the largest. Softmax is the same for these, and exp cannot overflow."""
    values = as_values(logits)
    if not values:
        raise ValueError("softmax needs at least one logit")
    largest = reduce(more_rules.maximum, values).detach()
    return [value - largest for value in values]


def _shares(logits: list[Value]) -> list[Value]:
    powers = [logit.exp() for logit in logits]
    whole = total(powers)
    return [power / whole for power in powers]


def written_softmax(logits: list[Value]) -> list[Value]:
    """As a textbook has it, which overflows for large logits."""
    probabilities = _shares(logits)
    for place, p in enumerate(probabilities):
        p.label = f"p{place}"
    return probabilities


_SOFTMAX = Form("softmax", lambda z, _: _shares(below_largest(z)), lambda z, _: written_softmax(z))


def softmax(logits: Iterable[Value | float]) -> list[Value]:
    """Probabilities in proportion to exp(logit)."""
    return list(compute(_SOFTMAX, as_values(logits), []))
