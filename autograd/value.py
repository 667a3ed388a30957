"""`Value`: a number that remembers how it was computed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import count
from math import isfinite, nan
from typing import Any, Literal, NoReturn

from stepgrad.autograd import table
from stepgrad.autograd.backward import backward, topological_order
from stepgrad.autograd.machinery.modes import RECORD, Mode, current_mode
from stepgrad.autograd.rule import MATH_ERRORS, Rule, finite_float, is_number
from stepgrad.autograd.scope import Scope, current_scope

Role = Literal["input", "parameter", "constant", "result"]

_clock = count()
_blank = object.__new__


def _operator(rule: Rule, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    """The method behind `a + b`; reflected, the one behind `2 + a`."""

    def method(self: Value, other: Any) -> Value:
        if not isinstance(other, Value):
            if not is_number(other):
                return NotImplemented  # type: ignore[no-any-return]
            other = constant(other)
        if reflected:
            self, other = other, self
        return apply(rule, (self, other), (self._data, other._data))

    return method


def _method(rule: Rule) -> Callable[[Value], Value]:
    return lambda self: apply(rule, (self,), (self._data,))


def _comparison(test: Callable[[Any, Any], Any]) -> Callable[[Value, Value | float], bool]:
    def method(self: Value, other: Any) -> Any:
        if not isinstance(other, Value) and not is_number(other):
            return NotImplemented
        return current_mode.get().compare(test, self, other)

    return method


class Value:
    """A number in a computation graph.

    data      the number
    grad      the derivative of an output by this Value, after `output.backward()`
    inputs    the Values that it was computed from, in order; empty for a leaf
    rule      the operation that computed it; None for a leaf
    recorded  (out, *inputs) as numbers, as the forward pass saw them; empty if no pass made it
    role      "input", "parameter" or "constant" for a leaf, else "result"
    """

    __slots__ = (
        *("_data", "_grad", "label", "inputs", "rule", "recorded", "role", "scope", "created"),
        *("_visit", "_sum", "__weakref__"),
    )
    _data: float
    _grad: float
    label: str
    inputs: tuple[Value, ...]
    rule: Rule | None
    recorded: tuple[float, ...]
    role: Role
    scope: Scope | None
    created: int
    _visit: object
    _sum: float

    def __init__(self, data: float, label: str = "") -> None:
        self._data = data if type(data) is float and isfinite(data) else finite_float(data)
        self._grad = 0.0
        self.label = label
        self.inputs = self.recorded = ()
        self.rule = self.scope = self._visit = None
        self.role = "input"
        self.created = next(_clock)

    @property
    def data(self) -> float:
        return current_mode.get().read(self)

    @data.setter
    def data(self, number: float) -> None:
        current_mode.get().write(self, finite_float(number))

    @property
    def grad(self) -> float:
        current_mode.get().need_gradients()
        return self._grad

    @grad.setter
    def grad(self, number: float) -> None:
        current_mode.get().need_numbers("writing .grad")
        self._grad = finite_float(number)

    @property
    def op(self) -> str | None:
        return self.rule.name if self.rule else None

    @property
    def local_grads(self) -> tuple[float, ...]:
        """d self / d input for each input, at the forward pass's numbers; NaN if undefined."""
        try:
            return self.rule.partials(*self.recorded) if self.rule else ()
        except MATH_ERRORS:
            return (nan,) * len(self.inputs)

    def backward(self) -> None:
        """Add d self / d leaf to every leaf's `.grad`, and set that of the nodes between."""
        current_mode.get().need_gradients()
        backward(self)

    def detach(self) -> Value:
        """The same number as a constant: no gradient flows through it."""
        return current_mode.get().detach(self)

    __add__, __radd__ = _operator(table.add), _operator(table.add, reflected=True)
    __sub__, __rsub__ = _operator(table.sub), _operator(table.sub, reflected=True)
    __mul__, __rmul__ = _operator(table.mul), _operator(table.mul, reflected=True)
    __truediv__, __rtruediv__ = _operator(table.truediv), _operator(table.truediv, reflected=True)
    __pow__, __rpow__ = _operator(table.power), _operator(table.power, reflected=True)
    __neg__, __abs__ = _method(table.neg), _method(table.absolute)
    exp, expm1, sqrt = _method(table.exp), _method(table.expm1), _method(table.sqrt)
    log, log1p, erfc = _method(table.log), _method(table.log1p), _method(table.erfc)
    sin, cos, tan = _method(table.sin), _method(table.cos), _method(table.tan)
    tanh, sigmoid, softplus = _method(table.tanh), _method(table.sigmoid), _method(table.softplus)
    relu, gelu, silu = _method(table.relu), _method(table.gelu), _method(table.silu)

    def leaky_relu(self, slope: Value | float = 0.01) -> Value:
        return table.leaky_relu(self, slope)

    def elu(self, alpha: Value | float = 1.0) -> Value:
        return table.elu(self, alpha)

    def __pos__(self) -> Value:
        return self

    def _as_constant(self) -> Value:
        leaf = constant(self._data, self.label)
        leaf.recorded = (self._data,) if self.recorded else ()
        return leaf

    @staticmethod
    def _apply(rule: Rule, inputs: Sequence[Value | float], mode: Mode | None = None) -> Value:
        values = tuple([x if isinstance(x, Value) else constant(x) for x in inputs])
        return apply(rule, values, tuple([x._data for x in values]), mode)

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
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

    def __reduce__(self) -> tuple[Any, ...]:
        current_mode.get().need_numbers("copying a Value")
        return _rebuild, (self.inputs, {name: getattr(self, name) for name in _COPIED})

    def __deepcopy__(self, memo: dict[int, Any]) -> Value:
        # Python's own deep copy recurses, and would fail on a graph a thousand nodes deep.
        for node in topological_order(self, skip=lambda node: id(node) in memo):
            inputs, fields = node.__reduce__()[1]
            memo[id(node)] = _rebuild(tuple([memo[id(x)] for x in inputs]), fields)
        return memo[id(self)]  # type: ignore[no-any-return]


_COPIED = ("_data", "_grad", "label", "rule", "recorded", "role", "scope")


def _rebuild(inputs: tuple[Value, ...], fields: dict[str, Any]) -> Value:
    node = Value(0.0)
    node.inputs = inputs
    for name, field in fields.items():
        setattr(node, name, field)
    return node


def constant(number: float, label: str = "") -> Value:
    """A leaf that takes no gradient. Plain numbers in a formula become these."""
    leaf = Value(number, label)
    leaf.role = "constant"
    return leaf


def apply(
    rule: Rule, inputs: tuple[Value, ...], numbers: tuple[float, ...], mode: Mode | None = None
) -> Value:
    """The forward pass of one operation: compute the result and record where it came from."""
    if mode is None:
        mode = current_mode.get()
    if mode is not RECORD:
        return mode.apply(rule, inputs)
    try:
        out = rule.forward(*numbers)
    except MATH_ERRORS as cause:
        raise rule.failure(numbers, [x.label for x in inputs]) from cause
    if not isfinite(out):
        raise rule.failure(numbers, [x.label for x in inputs])
    node = _blank(Value)  # Value(out) would check and set everything twice
    node._data = out
    node._grad = 0.0
    node.label = ""
    node.inputs = inputs
    node.rule = rule
    node.recorded = (out,) + numbers  # noqa: RUF005 (unpacking goes through a list)
    node.role = "result"
    node.scope = current_scope.get()
    node.created = next(_clock)
    node._visit = None
    return node
