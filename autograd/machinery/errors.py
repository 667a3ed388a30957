"""Keeping every number finite, and saying where one was not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isfinite, nan
from numbers import Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepgrad.autograd.rule import Rule
    from stepgrad.autograd.value import Value

# How Python reports 1/0, log(-1) and exp(1000).
MATH_ERRORS = (ArithmeticError, ValueError)


class NumericalError(ArithmeticError):
    """A value or a derivative is not a finite real number."""


def is_number(thing: object) -> bool:
    # NumPy registers its numbers as Real, but not its bool.
    return isinstance(thing, (float, int, Real)) or type(thing).__name__ in ("bool", "bool_")


def finite_float(number: object) -> float:
    """`number` as a float; anything but a finite real number is refused."""
    if type(number) is float and isfinite(number):
        return number
    if type(number) is not int and not is_number(number):
        raise TypeError(f"expected a real number, not {type(number).__name__}")
    try:
        converted = float(number)  # type: ignore[arg-type]
    except OverflowError:
        raise NumericalError("this number is too large for a float") from None
    if not isfinite(converted):
        raise NumericalError(f"{converted} is not a finite real number")
    return converted


def or_undefined(partial: Callable[[], Any]) -> Any:
    """One partial derivative, or NaN if it does not exist while the others may.

    (-2)**3 has a derivative in its base and none in its exponent.
    """
    try:
        return partial()
    except MATH_ERRORS:
        return nan


def checked_result(rule: Rule, numbers: Sequence[Any]) -> Any:
    try:
        out = rule.forward(*map(finite_float, numbers))
    except MATH_ERRORS as cause:
        raise failure(rule, numbers) from cause
    if not isfinite(out):
        raise failure(rule, numbers)
    return out


def wrong_count(rule: Rule, inputs: Sequence[Any]) -> TypeError:
    return TypeError(f"{rule.name} takes {rule.arity} input(s), not {len(inputs)}")


def failure(rule: Rule, numbers: Sequence[float], inputs: Sequence[Value] = ()) -> NumericalError:
    return NumericalError(f"{describe(rule, numbers, inputs)} is not a finite real number")


def describe(rule: Rule, numbers: Sequence[float], inputs: Sequence[Value] = ()) -> str:
    """The call as an error message shows it: `pow(x=-8.0, 0.5)`."""
    shown = [str(number) for number in numbers[:8]] + ["..."] * (len(numbers) > 8)
    for position, source in enumerate(inputs[:8]):
        if label := str(source.label):
            shown[position] = f"{label if label.isprintable() else ascii(label)}={shown[position]}"
    return f"{rule.name}({', '.join(shown)})"


def require_finite(order: list[Value], grads: dict[Value, float]) -> None:
    """Raise if a leaf's `.grad` would not be finite. An inner gradient that is not becomes 0:
    it reached no leaf, so its path is switched off further down."""
    if sum(map(abs, grads.values())) < 1e290:  # too small to make any float overflow
        return
    for node in order:
        takes_gradient = node.role in ("input", "parameter")
        if takes_gradient and not isfinite(node.grad + grads.get(node, 0.0)):
            raise undefined_gradient(node, grads)
    grads.update({node: 0.0 for node, grad in grads.items() if not isfinite(grad)})


def undefined_gradient(target: Value, grads: dict[Value, float]) -> NumericalError:
    """Follow a gradient that is not finite up from `target` to the operation where it began."""
    spoiled = {target}
    reason = "it overflows"
    for node in sorted(grads, key=lambda node: node.created):
        for source, local in node.edges():
            if node.rule and source in spoiled and not isfinite(grads[node] * local):
                spoiled.add(node)
                call = describe(node.rule, node.recorded[1:], node.inputs)
                if not isfinite(local):
                    edges = zip(node.inputs, map(isfinite, node.local_grads), strict=True)
                    place = [x is source and not finite for x, finite in edges].index(True) + 1
                    reason = f"{call} has no finite derivative by its input {place}"
                elif isfinite(grads[node]):
                    reason = f"it overflows at {call}"
    name = f" of {target.label!r}" if target.label else ""
    return NumericalError(f"the gradient{name} is not finite: {reason}")
