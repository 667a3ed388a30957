"""`check_grad`: test the backward pass of any function of Values at one point."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cache, partial

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.checking.claim import Claim, Point, probing
from stepgrad.autograd.checking.diagnosis import diagnose_point
from stepgrad.autograd.checking.mismatch import Inconclusive, mismatch
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.rule_check import Report, first_derivative
from stepgrad.autograd.derivatives.reverse_mode import Function, grad, only_output, variables
from stepgrad.autograd.value import Value


def check_grad(f: Function, x: Iterable[Value | float]) -> Report:
    """Compare the gradient of `f` at `x` with a numerical one, or raise `GradientMismatch`.

    `f` takes one list of Values. An input that cannot be judged, as at a kink, gets a warning.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line and the message
    if not isinstance(x, Iterable):
        raise TypeError("x must be a list of numbers, as in check_grad(lambda x: x[0] ** 2, [3])")
    inputs = variables(list(x), linked=False)
    if not inputs:
        raise ValueError("check_grad needs at least one input")
    point = tuple(v.data for v in inputs)
    names = [f"x[{i}]" for i in range(len(point))]
    name = getattr(f, "__name__", "f").replace("<lambda>", "f")

    def value(at: Point) -> float:
        return only_output(f, variables(at, linked=False)).data

    @cache
    def gradient(at: Point) -> list[float]:
        leaves = variables(at, linked=False)
        return grad(only_output(f, leaves), leaves)

    def component(position: int, at: Point) -> float:
        return gradient(at)[position]

    def require_steady(calls: int) -> None:
        if len({value(point) for _ in range(calls)}) > 1:
            raise Inconclusive(
                f"{name} gives different values for the same input, so it has no slope to "
                "measure. If it uses Dropout, call .eval() on the model first."
            )

    with probing():
        gradient(point)  # an error at x itself is the caller's to see
        require_steady(6)
        samples = {
            label: Claim(value, partial(component, i), i).test(point)
            for i, label in enumerate(names)
        }
        if any(s.verdict is not Verdict.AGREES for s in samples.values()):
            require_steady(60)
        for sample in samples.values():
            if sample.verdict is Verdict.WRONG:
                culprit, mistake = _culprit(only_output(f, inputs)), diagnose_point(sample, samples)
                raise mismatch(sample, name, names, "; ".join(filter(None, [culprit, mistake])))
    unsure = [label for label, s in samples.items() if s.verdict is Verdict.UNSURE]
    if unsure:
        message = f"check_grad could not judge {', '.join(unsure)}: {Verdict.UNSURE.value}"
        warnings.warn(message, stacklevel=2)
    return Report(name, len(point) - len(unsure), len(unsure), second_order=0)


def _culprit(output: Value) -> str:
    """The first of the user's operations in the graph whose own local derivative is wrong."""
    for node in topological_order(output):
        if node.rule and not node.rule.is_built_in:
            for position in range(len(node.inputs)):
                sample = first_derivative(node.rule, position).test(node.recorded[1:])
                if sample.verdict is Verdict.WRONG:
                    return f"the rule of {node.rule.name} is wrong (check_rule can say more)"
    return ""
