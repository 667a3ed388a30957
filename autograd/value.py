"""`Value`: a number that remembers how it was computed."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from math import isfinite, nan

from stepgrad.autograd import table
from stepgrad.autograd.backward import backward
from stepgrad.autograd.machinery.base import Role
from stepgrad.autograd.machinery.errors import MATH_ERRORS, failure, finite_float, is_number
from stepgrad.autograd.machinery.extras import Extras
from stepgrad.autograd.machinery.habits import leaves_only
from stepgrad.autograd.machinery.modes import RECORD, Mode, current_mode
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.scope import Scope, current_scope

_clock = count()  # 0, 1, 2, ...
_blank = object.__new__


class Value(Extras):
    """A number in a computation graph. `Extras` adds comparisons, checks and rarer functions."""

    @leaves_only
    def __init__(self, data: float, label: str = "") -> None:
        self._data = finite_float(data)  # the number, which users read and write as .data
        self._grad = 0.0  # likewise .grad: d output / d self, after output.backward()
        self.label = label  # its name in pictures
        self.role: Role = "input"  # or "parameter", "constant", or the "result" of an operation
        self.created = next(_clock)

        # Where a result came from. A leaf, which no operation made, leaves these empty.
        self.rule: Rule | None = None
        self.inputs: tuple[Value, ...] = ()
        self.recorded: tuple[float, ...] = ()  # (result, *inputs), as the numbers were then
        self.scope: Scope | None = None  # the layer that pictures draw it in

    @property
    def op(self) -> str | None:
        """The name of the operation that made it; None for a leaf."""
        return self.rule.name if self.rule else None

    @property
    def local_grads(self) -> tuple[float, ...]:
        """The local derivatives: d self / d input for each input; NaN where there is none."""
        try:
            return self.rule.partials(*self.recorded) if self.rule else ()
        except MATH_ERRORS:
            return (nan,) * len(self.inputs)

    def edges(self) -> Iterable[tuple[Value, float]]:
        """Each input that a gradient can pass back to, with its local derivative."""
        edges = zip(self.inputs, self.local_grads)  # noqa: B905
        if self.rule and self.rule.switches:
            return [(source, local) for source, local in edges if self.rule.is_open(local)]
        return edges

    def backward(self) -> None:
        """Work out d self / d x for every Value x that went into this one, into `x.grad`."""
        backward(self)

    # Python turns `a * b` into `a.__mul__(b)`, and `2 * a` into `a.__rmul__(2)`.

    def __add__(self, other: Value | float) -> Value:
        return _operator(table.add, self, other)

    def __radd__(self, other: float) -> Value:
        return _operator(table.add, other, self)

    def __sub__(self, other: Value | float) -> Value:
        return _operator(table.sub, self, other)

    def __rsub__(self, other: float) -> Value:
        return _operator(table.sub, other, self)

    def __mul__(self, other: Value | float) -> Value:
        return _operator(table.mul, self, other)

    def __rmul__(self, other: float) -> Value:
        return _operator(table.mul, other, self)

    def __truediv__(self, other: Value | float) -> Value:
        return _operator(table.truediv, self, other)

    def __rtruediv__(self, other: float) -> Value:
        return _operator(table.truediv, other, self)

    def __pow__(self, other: Value | float) -> Value:
        return _operator(table.power, self, other)

    def __rpow__(self, other: float) -> Value:
        return _operator(table.power, other, self)

    def __neg__(self) -> Value:
        return apply(table.neg, (self,))

    def __abs__(self) -> Value:
        return apply(table.absolute, (self,))

    def exp(self) -> Value:
        """e to the power x."""
        return apply(table.exp, (self,))

    def log(self) -> Value:
        """The natural logarithm, ln x."""
        return apply(table.log, (self,))

    def sqrt(self) -> Value:
        """The square root."""
        return apply(table.sqrt, (self,))

    def sin(self) -> Value:
        """The sine of x radians."""
        return apply(table.sin, (self,))

    def cos(self) -> Value:
        """The cosine of x radians."""
        return apply(table.cos, (self,))

    def tan(self) -> Value:
        """The tangent of x radians."""
        return apply(table.tan, (self,))

    def tanh(self) -> Value:
        """An S-shaped curve from -1 to 1."""
        return apply(table.tanh, (self,))

    def sigmoid(self) -> Value:
        """1 / (1 + exp(-x)), an S-shaped curve from 0 to 1."""
        return apply(table.sigmoid, (self,))

    def relu(self) -> Value:
        """x where it is positive, else 0."""
        return apply(table.relu, (self,))

    def applying(
        self, rule: Rule, operands: Iterable[Value | float], mode: Mode | None = None
    ) -> Value:
        """What a call such as `tanh(x)` does when it is given a Value."""
        return apply(rule, tuple(as_values(operands)), mode)


def apply(rule: Rule, inputs: tuple[Value, ...], mode: Mode | None = None) -> Value:
    """The forward pass of one operation: compute the result, and note where it came from."""
    mode = mode or current_mode.get()
    if mode is not RECORD:  # no_grad() and the compiler do something else in place of this
        return mode.apply(rule, inputs)
    numbers = [x._data for x in inputs]
    try:
        number = rule.forward(*numbers)
    except MATH_ERRORS as cause:  # such as log(-1) or 1/0
        raise failure(rule, numbers, inputs) from cause
    if not isfinite(number):
        raise failure(rule, numbers, inputs)
    out = _blank(Value)  # __init__ is for leaves
    out._data, out._grad, out.label = number, 0.0, ""
    out.role, out.created = "result", next(_clock)
    out.rule, out.inputs, out.recorded = rule, inputs, (number, *numbers)
    out.scope = current_scope.get()
    return out


def _operator(rule: Rule, a: Value | float, b: Value | float) -> Value:
    if not isinstance(a, Value):
        if not is_number(a):
            return NotImplemented  # type: ignore[no-any-return]  # Python then asks the other side
        a = constant(a)
    if not isinstance(b, Value):
        if not is_number(b):
            return NotImplemented  # type: ignore[no-any-return]
        b = constant(b)
    return apply(rule, (a, b))


def constant(number: float, label: str = "") -> Value:
    """A leaf that takes no gradient, like the 2 in `2 * x`."""
    leaf = Value(number, label)
    leaf.role = "constant"
    return leaf


def as_values(xs: Iterable[Value | float]) -> list[Value]:
    """The same list, with each plain number made a constant."""
    return [x if isinstance(x, Value) else constant(x) for x in xs]
