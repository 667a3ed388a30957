"""Derivatives that leave `.grad` alone."""

from collections.abc import Iterable
from math import isfinite

from stepgrad.autograd.backward import gradients, undefined_gradient
from stepgrad.autograd.mode import current_mode
from stepgrad.autograd.value import Value


def grad(output: Value, inputs: Iterable[Value]) -> list[float]:
    """d output / d input for each input."""
    current_mode.get().need_gradients()
    grads = gradients(output)
    found = []
    for x in inputs:
        found.append(0.0 if x.role == "constant" else grads.get(x, 0.0))
        if not isfinite(found[-1]):
            raise undefined_gradient(x, grads)
    return found
