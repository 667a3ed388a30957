"""One sample, in the shapes that layers and losses accept."""

from collections.abc import Callable, Iterable
from typing import Any

from stepgrad.autograd.machinery.base import number_of
from stepgrad.autograd.machinery.errors import is_number
from stepgrad.autograd.value import Value, as_values, constant

Sample = Iterable[Value | float]


class Given(Value):
    """An input or a target. It has no gradient to lose, so it also serves as a plain number.

    `x[0].tanh()`, `logits[target]` and `{0: 1, 1: 5}[target]` all work in a user's model or loss.
    """

    def __init__(self, data: float) -> None:
        super().__init__(data)
        self.role, self.recorded = "constant", (data,)  # part of a pass, not of the model

    def as_node(self) -> Value:
        """A plain constant: a graph must tell two equal inputs apart."""
        node = constant(number_of(self))
        node.recorded = self.recorded
        return node

    def __float__(self) -> float:  # type: ignore[override]
        return self.data

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self.data)

    def __int__(self) -> int:
        return int(self.data)

    def __index__(self) -> int:
        if not self.data.is_integer():
            raise TypeError(f"{self.data} is not a whole number")
        return int(self.data)

    def __hash__(self) -> int:
        return hash(number_of(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Given):
            return number_of(self) == number_of(other)
        return bool(self.data == other) if is_number(other) else self is other


def is_scalar(x: object) -> bool:
    return isinstance(x, Value) or is_number(x)


def vector(x: Any) -> list[Value]:
    """A list of Values; a lone number counts as a list of one."""
    xs = x if type(x) is list or not is_scalar(x) else [x]
    return [x if type(x) is Value else _as_node(x) for x in xs]


def _as_node(x: Value | float) -> Value:
    return x.as_node() if isinstance(x, Given) else x if isinstance(x, Value) else constant(x)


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
