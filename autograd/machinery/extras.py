"""The parts of `Value` that have nothing to do with the chain rule."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import isfinite
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

from stepgrad.autograd.machinery.comparisons import Truth
from stepgrad.autograd.machinery.copying import Copyable
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.machinery.habits import Habits
from stepgrad.autograd.machinery.modes import RECORD, current_mode
from stepgrad.autograd.more_rules import MoreMethods

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value


class Extras(MoreMethods, Copyable, Habits):
    """Guards `.data` and `.grad`, compares, and refuses what would silently drop a gradient."""

    __slots__ = ()

    @property
    def data(self) -> float:
        """The number: always a finite float."""
        mode = current_mode.get()
        return self._data if mode is RECORD else mode.read(cast("Value", self))

    @data.setter
    def data(self, number: float) -> None:
        if not (type(number) is float and isfinite(number)):
            number = finite_float(number)
        if (mode := current_mode.get()) is RECORD:
            self._data = number
        else:
            mode.write(cast("Value", self), number)

    @property
    def grad(self) -> float:
        """d output / d self, after `output.backward()`."""
        if (mode := current_mode.get()) is not RECORD:
            mode.need_gradients()
        return self._grad

    @grad.setter
    def grad(self, number: float) -> None:
        if (mode := current_mode.get()) is not RECORD:
            mode.need_gradients()
        if type(number) is int and not number:  # a training loop does this to every parameter
            self._grad = 0.0
        elif type(number) is float and isfinite(number):
            self._grad = number
        else:
            self._grad = finite_float(number)

    def detach(self) -> Value:
        """The same number as a constant: no gradient flows through it."""
        return current_mode.get().detach(cast("Value", self))

    def __pos__(self) -> Self:
        return self

    def __lt__(self, other: Value | float) -> Truth:
        return self._compare(operator.lt, other)

    def __le__(self, other: Value | float) -> Truth:
        return self._compare(operator.le, other)

    def __gt__(self, other: Value | float) -> Truth:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Value | float) -> Truth:
        return self._compare(operator.ge, other)

    def _compare(self, test: Callable[[Any, Any], Any], other: Any) -> Truth:
        comparable = isinstance(other, Extras) or is_number(other)
        compare = current_mode.get().compare
        return cast(
            Truth, compare(test, cast("Value", self), other) if comparable else NotImplemented
        )

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if is_number(other):
            raise TypeError("== between a Value and a number is ambiguous; compare its .data")
        return self is other

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value is neither true nor false; compare it (x > 0) or use its .data")

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would drop its gradient; "
            "use .data for the number, or x.exp() in place of math.exp(x)"
        )

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data}, grad={self._grad}{label})"
