"""The loop of `backward.py` for gradients that are more than one float: graphs, or many rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from stepgrad.autograd.value import Value

Gradient = TypeVar("Gradient")
Terms = list[tuple[Gradient, Any]]  # each is an upstream gradient and a local derivative


def pull_back(
    order: Sequence[Value],
    arriving: dict[Value, Terms[Gradient]],
    edges: Callable[[Value], Iterable[tuple[Value, Any]]],
    add_products: Callable[[Terms[Gradient]], Gradient],
) -> Iterator[tuple[Value, Gradient]]:
    """Each node that is reached, with its gradient. `arriving` starts with the outputs."""
    for node in reversed(order):
        if node in arriving:
            gradient = add_products(arriving.pop(node))
            yield node, gradient
            for source, local in edges(node):
                arriving.setdefault(source, []).append((gradient, local))
