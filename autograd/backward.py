"""The backward pass: put the graph in order, then apply the chain rule from the output back."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING

from stepgrad.autograd.machinery.errors import require_finite

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value


def topological_order(*outputs: Value) -> list[Value]:
    """The outputs and every Value that went into them, each one after its own inputs."""
    waiting = list(dict.fromkeys(outputs))
    nodes, found = [], set(waiting)
    while waiting:  # unlike recursion, a list of our own works at any depth
        node = waiting.pop()
        nodes.append(node)
        for source in node.inputs:
            if source not in found:
                found.add(source)
                waiting.append(source)
    # A Value can only be made after its inputs, so the order of making is the order we need.
    return sorted(nodes, key=attrgetter("created"))


def chain_rule(order: list[Value]) -> dict[Value, float]:
    """d output / d node for each node of `order`, whose last node is the output."""
    output = order[-1]
    grads = {output: 1.0}
    for node in reversed(order):
        if node in grads:  # else relu or where has switched off every path to it
            for source, local in node.edges():
                # Along a path, derivatives multiply. Where paths meet, they add.
                grads[source] = grads.get(source, 0.0) + grads[node] * local
    return grads


def gradients(output: Value) -> dict[Value, float]:
    """The gradient of each node that a path leads to, with `.grad` left alone."""
    return chain_rule(topological_order(output))


def backward(output: Value) -> None:
    """Write the gradients into `.grad`."""
    order = topological_order(output)
    grads = chain_rule(order)
    require_finite(order, grads)  # first, so that a pass that fails changes nothing
    for node in order:
        if node.role == "result":
            node._grad = grads.get(node, 0.0)
        elif node.role != "constant":
            node._grad += grads.get(node, 0.0)  # a weight collects from one pass after another
