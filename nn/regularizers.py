"""Keeping things small: penalties on the parameters, and clipping of their gradients."""

from collections.abc import Iterable
from math import hypot, isfinite
from typing import Any

from stepgrad.autograd.functions import dot, total
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.value import Value
from stepgrad.nn.arguments import positive


def distinct(params: Iterable[Value]) -> list[Value]:
    """Each parameter once, in order."""
    if not isinstance(params, Iterable):
        raise TypeError(f"expected model.parameters(), not {type(params).__name__}")
    listed = list(params)
    for item in listed:
        if not isinstance(item, Value):
            raise TypeError(f"parameters must be Values, not {type(item).__name__}")
    return list(dict.fromkeys(listed))


def l1_penalty(params: Iterable[Value]) -> Value:
    """Σ |p|"""
    return total(map(abs, distinct(params)))


def l2_penalty(params: Iterable[Value]) -> Value:
    """Σ p²"""
    values = distinct(params)
    return dot(values, values)


# The next two formulas take floats or Values, so the compiler can trace them.


def clip_factor(norm: Any, limit: Any) -> Any:
    """What to multiply gradients of this norm by. The 1e-6 is PyTorch's guard against 0 / 0."""
    return where(norm + 1e-6 > limit, lambda: limit / (norm + 1e-6), 1.0)


def clamp(grad: Any, limit: Any) -> Any:
    """The nearest number to `grad` from -limit to limit."""
    return where(grad > limit, limit, where(grad < -limit, -limit, grad))


def clip_grad_norm(params: Iterable[Value], limit: float) -> float:
    """Shrink all gradients alike until their norm is at most `limit`. Returns the norm before."""
    values = distinct(params)
    norm = hypot(*[value.grad for value in values])
    if not isfinite(norm):
        raise NumericalError("the norm of the gradients overflows")
    factor = clip_factor(norm, positive("limit", limit))
    for value in values:
        value.grad *= factor
    return norm


def clip_grad_value(params: Iterable[Value], limit: float) -> None:
    """Cut each gradient off at ±limit. Unlike clipping by norm, this can change the direction."""
    limit = positive("limit", limit)
    for value in distinct(params):
        value.grad = clamp(value.grad, limit)
