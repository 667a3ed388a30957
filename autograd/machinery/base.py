"""What the machinery knows of Values and Rules, which are defined on top of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from stepgrad.autograd.machinery.modes import Mode
    from stepgrad.autograd.rule import Rule
    from stepgrad.autograd.value import Value

Role = Literal["input", "parameter", "constant", "result"]
FIELDS = ("_data", "_grad", "label", "role", "created", "rule", "inputs", "recorded", "scope")

RULES: dict[str, Rule] = {}  # every operation, by name
BUILT_IN: dict[str, Rule] = {}  # those that are not from define_op


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise ValueError(f"there is no operation named {name!r}")
    return RULES[name]


def built_in_named(name: str) -> Rule:
    return BUILT_IN[name]


class RuleBase:
    """A copy of a graph shares its rules, and a pickle holds only their names."""

    name: str

    @property
    def is_built_in(self) -> bool:
        """Its name does not tell: a user's operation may be called atan too."""
        return BUILT_IN.get(self.name) is self

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_built_in:
            return built_in_named, (self.name,)
        if RULES.get(self.name) is not self:
            raise TypeError(f"cannot pickle {self.name}: it has been defined again since")
        return rule_named, (self.name,)


class ValueBase:
    __slots__ = FIELDS
    _data: float  # behind .data
    _grad: float  # behind .grad
    label: str
    created: int
    inputs: tuple[Value, ...]

    def applying(
        self, rule: Rule, operands: Iterable[Value | float], mode: Mode | None = None
    ) -> Value:
        raise NotImplementedError


# For code that has done its own checks, and runs in any mode: no guard stands in front of these.


def number_of(x: ValueBase | float) -> float:
    return x._data if isinstance(x, ValueBase) else x


def numbers_of(values: Iterable[ValueBase]) -> list[float]:
    return [value._data for value in values]


def write_numbers(values: Iterable[ValueBase], numbers: Iterable[float]) -> None:
    for value, number in zip(values, numbers, strict=True):
        value._data = number


def clear_grads(values: Iterable[ValueBase]) -> None:
    for value in values:
        value._grad = 0.0


def add_to_grads(values: Iterable[ValueBase], grads: Iterable[float]) -> None:
    for value, grad in zip(values, grads, strict=True):
        value._grad += grad
