"""One sample, in the shapes that layers and losses accept."""

from collections.abc import Callable, Iterable
from typing import Any

from stepgrad.autograd.functions import as_values
from stepgrad.autograd.rule import is_number
from stepgrad.autograd.value import Value


def is_scalar(x: object) -> bool:
    return isinstance(x, Value) or is_number(x)


def vector(x: Any) -> list[Value]:
    """A list of Values; a lone number counts as a list of one."""
    return as_values(x if type(x) is list or not is_scalar(x) else [x])


def sized(x: Iterable[Value | float], size: int, name: str) -> list[Value]:
    values = vector(x)
    if len(values) != size:
        raise ValueError(f"{name} takes {size} inputs, but got {len(values)}")
    return values


def flatten(x: Any) -> list[Value]:
    """All the numbers of a sample, in reading order."""
    if isinstance(x, str):
        raise TypeError("expected numbers, not text")
    return vector(x) if is_scalar(x) else [value for item in x for value in flatten(item)]


def map_each(function: Callable[[Value], Value], x: Any) -> Any:
    """Apply `function` to every number of a sample, keeping its shape."""
    if is_scalar(x) or isinstance(x, str):
        return function(*as_values([x]))
    return [map_each(function, item) for item in x]
