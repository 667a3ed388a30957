"""The backward pass: put the graph in order, then apply the chain rule from the output back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import isfinite
from operator import attrgetter
from threading import RLock
from typing import TYPE_CHECKING

from stepgrad.autograd.rule import NumericalError

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value

# The gradient of a node that no open path has reached. Any sum is a new object, so `is` tells this
# zero from one that was computed.
UNREACHED = float(0)

# A pass keeps its notes on the nodes (`_visit`, `_sum`), which is twice as quick as a dictionary.
# Threads may share nodes, so they take turns.
_one_pass_at_a_time = RLock()


def topological_order(output: Value, skip: Callable[[Value], bool] | None = None) -> list[Value]:
    """`output` and all that it was computed from, each node after its inputs."""
    nodes, waiting, visit = [], [output], object()
    with _one_pass_at_a_time:
        while waiting:  # a stack of our own, not recursion, so any depth will do
            node = waiting.pop()
            nodes.append(node)
            for source in node.inputs:
                if source._visit is not visit:
                    source._visit = visit
                    if not (skip and skip(source)):
                        waiting.append(source)
    # A node is made after its inputs, so the order of making is the order we need.
    nodes.sort(key=attrgetter("created"))
    return nodes


def chain_rule(order: list[Value]) -> list[float]:
    """d output / d node for each node of `order`, whose last node is the output.

    An undefined derivative travels on as NaN or infinity, for the caller to judge.
    """
    with _one_pass_at_a_time:
        for node in order:
            node._sum = UNREACHED
        order[-1]._sum = 1.0
        for node in reversed(order):
            upstream, rule = node._sum, node.rule
            if rule is None or upstream is UNREACHED:
                continue
            always_open = not rule.switches
            for source, local in zip(node.inputs, node.local_grads):  # noqa: B905 (strict is slow)
                if always_open or local:
                    source._sum += upstream * local  # where paths meet, their contributions add
        return [node._sum for node in order]


def gradients(output: Value) -> dict[Value, float]:
    """The gradient of every node, in topological order; `.grad` is left alone."""
    order = topological_order(output)
    return dict(zip(order, chain_rule(order), strict=True))


def backward(output: Value) -> None:
    order = topological_order(output)
    grads = chain_rule(order)
    for node, grad in zip(order, grads, strict=True):
        if node.rule is None and node.role != "constant" and not isfinite(node._grad + grad):
            raise undefined_gradient(node, gradients(output))
    # Nothing can fail from here on, so a failed pass has changed no .grad.
    for node, grad in zip(order, grads, strict=True):
        if node.rule is not None:
            # If it is not finite, it reached no leaf: its path is switched off further down.
            node._grad = grad if isfinite(grad) else 0.0
        elif node.role != "constant":
            node._grad += grad


def open_edges(node: Value) -> Iterable[tuple[int, Value, float]]:
    """(position, input, local derivative) for each input that `node` has not switched off."""
    for position, (source, local) in enumerate(zip(node.inputs, node.local_grads, strict=True)):
        if local or not (node.rule and node.rule.switches):
            yield position, source, local


def undefined_gradient(target: Value, grads: dict[Value, float]) -> NumericalError:
    """Follow a gradient that is not finite up from `target` to the operation where it began."""
    spoiled = {target}
    reason = "it overflows"
    for node, upstream in grads.items():
        if node.rule is None or upstream is UNREACHED:
            continue
        for position, source, local in open_edges(node):
            if source in spoiled and not isfinite(upstream * local):
                spoiled.add(node)
                call = node.rule.describe(node.recorded[1:], [x.label for x in node.inputs])
                if not isfinite(local):
                    reason = f"{call} has no finite derivative by its input {position + 1}"
                elif isfinite(upstream):
                    reason = f"it overflows at {call}"
    name = f" of {target.label!r}" if target.label else ""
    return NumericalError(f"the gradient{name} is not finite: {reason}")
