"""`Truth`: what comparing Values gives."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from stepgrad.autograd.rule import is_number, where
from stepgrad.autograd.table import choose


def _as_for_bool(name: str) -> Any:
    """`bool`'s own method, so that `sum(x > 0 for x in xs)` counts and `(x > 0) * 2` is 2."""

    def method(self: Truth, *other: Any) -> Any:
        other = tuple([x.holds if isinstance(x, Truth) else x for x in other])
        left = float(self.holds) if other and isinstance(other[0], float) else self.holds
        return getattr(left, f"__{name}__")(*other)

    return method


@Integral.register
class Truth:
    """True or False, with one more duty: it tells `where` to give a Value whichever it is.

    `bool` cannot be subclassed. A subclass of `int` would mislead: NumPy would read a list of
    them as row numbers, not as a mask.
    """

    __slots__ = ("holds",)

    def __init__(self, holds: object) -> None:
        self.holds = bool(holds)

    def __bool__(self) -> bool:
        return self.holds

    def _where(self, a: Any, b: Any) -> Any:
        from stepgrad.autograd.value import Value

        chosen = where(self.holds, a, b)
        if isinstance(chosen, Value):
            return chosen
        return Value._apply(choose, (1, chosen, 0) if self.holds else (0, 0, chosen))

    def __and__(self, other: Any) -> Any:
        return _joined(other & self.holds)

    def __or__(self, other: Any) -> Any:
        return _joined(other | self.holds)

    def __xor__(self, other: Any) -> Any:
        return _joined(other ^ self.holds)

    def __invert__(self) -> Truth:
        return Truth(not self.holds)

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        import numpy

        return numpy.array(self.holds, dtype)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __add__, __radd__, __sub__, __rsub__ = map(_as_for_bool, ("add", "radd", "sub", "rsub"))
    __mul__, __rmul__, __truediv__, __neg__ = map(_as_for_bool, ("mul", "rmul", "truediv", "neg"))
    __eq__, __lt__, __le__, __gt__, __ge__ = map(_as_for_bool, ("eq", "lt", "le", "gt", "ge"))
    __index__, __hash__, __repr__, __format__ = map(
        _as_for_bool, ("index", "hash", "repr", "format")
    )


def _joined(result: Any) -> Any:
    return Truth(result) if is_number(result) else result  # else an array, or a traced comparison
