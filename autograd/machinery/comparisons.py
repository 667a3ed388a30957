"""`where`, and `Truth`: what comparing Values gives."""

from __future__ import annotations

import operator
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from stepgrad.autograd.machinery.base import RULES, ValueBase
from stepgrad.autograd.machinery.errors import finite_float, is_number

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value

    PlainBranch = float | Callable[[], float]
    Branch = Value | float | Callable[[], Value | float]


@overload
def where(condition: bool, a: PlainBranch, b: PlainBranch) -> float: ...  # type: ignore[overload-overlap]
@overload
def where(condition: Truth | bool, a: Branch, b: Branch) -> Value: ...
def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the comparison holds, else `b`; unlike `if`, it can be compiled.

    Pass a branch that is invalid when not chosen as a function:
    `where(x > 0, lambda: x.log(), 0)`.
    """
    if condition is True:
        chosen, other = a, b
    elif condition is False:
        chosen, other = b, a
    elif hasattr(condition, "select_branch"):  # a comparison of Values
        return condition.select_branch(a, b)
    elif is_number(condition) and condition in (0, 1):
        return where(bool(condition), a, b)
    else:  # such as ~(x > 0) on floats, which Python makes -1 or -2
        raise TypeError(
            "where() needs a comparison such as x > 0; to negate one, swap the branches"
        )
    if type(chosen) is float is type(other):
        return chosen
    if callable(chosen):
        chosen = chosen()
    if isinstance(chosen, ValueBase) or isinstance(other, ValueBase):
        return RULES["where"](*_operands(condition, chosen, 0.0 if callable(other) else other))
    return float(chosen) if is_number(chosen) else finite_float(chosen)


def _operands(holds: bool, chosen: Any, other: Any) -> tuple[Any, Any, Any]:
    return (1.0, chosen, other) if holds else (0.0, other, chosen)


class Choice(NamedTuple):
    """What a `where` node was written as. Its first input, the 1 or 0, keeps this.

    test     (operator, *operands), each a Value, a number, a bool or another test
    skipped  None if both branches are inputs; else the other one's formula, or ... if it never ran
    """

    test: tuple[Any, ...]
    skipped: Any = None


def choice_of(holds: ValueBase) -> Choice | None:
    return vars(holds).get("_choice")


def note_choice(node: Any, test: tuple[Any, ...], skipped: Any) -> None:
    if getattr(node, "rule", None) is RULES["where"] and node.inputs:  # else no graph is kept
        vars(node.inputs[0])["_choice"] = Choice(test, skipped)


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

    __slots__ = ("about", "holds", "test")

    def __init__(self, holds: object, about: ValueBase, test: tuple[Any, ...] = ()) -> None:
        self.holds, self.about = bool(holds), about  # one of the Values that were compared
        self.test = test

    def __bool__(self) -> bool:
        return self.holds

    def select_branch(self, a: Any, b: Any) -> Value:
        chosen: Any = where(self.holds, a, b)
        if isinstance(chosen, float):
            chosen = self.about.applying(RULES["where"], _operands(self.holds, chosen, 0.0))
        if self.test and isinstance(self.about, type(chosen)):  # not in a trace
            note_choice(chosen, self.test, ... if callable(b if self.holds else a) else None)
        return chosen  # type: ignore[no-any-return]

    def __and__(self, other: Any) -> Truth:
        return self._joined(other & self.holds, operator.and_, other)

    def __or__(self, other: Any) -> Truth:
        return self._joined(other | self.holds, operator.or_, other)

    def __xor__(self, other: Any) -> Truth:
        return self._joined(other ^ self.holds, operator.xor, other)

    def __invert__(self) -> Truth:
        return self._joined(not self.holds, operator.not_)

    def _joined(self, result: Any, sign: Any, *other: Any) -> Truth:
        if not is_number(result):  # with an array or a traced comparison, it is one of those
            return result  # type: ignore[no-any-return]
        tests = [x.test or x.holds if isinstance(x, Truth) else bool(x) for x in (self, *other)]
        return Truth(result, self.about, self.test and (sign, *tests))  # a trace keeps no test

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
