"""Softmax: as it is computed, and as a textbook writes it."""

from collections.abc import Iterable
from functools import reduce

from stepgrad.autograd import more_rules
from stepgrad.autograd.functions import total
from stepgrad.autograd.graph.textbook import Form, compute
from stepgrad.autograd.value import Value, as_values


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
