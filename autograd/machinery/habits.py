"""What programs written for micrograd or NumPy expect of a number."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, Self, TypeVar, cast

from stepgrad.autograd.machinery.base import ValueBase

Method = TypeVar("Method", bound=Callable[..., None])

_MICROGRAD_NAMES = {"add": "+", "mul": "*", "sub": "-", "neg": "-", "truediv": "/", "relu": "ReLU"}


def _refuse(*_: Any) -> NoReturn:
    raise TypeError(
        "in stepgrad only operations make inner nodes, so there is no Value(data, children, op), "
        "and _backward, _prev and _op cannot be set; add an operation with "
        'define_op("cube", lambda x: x**3, lambda out, x: (3 * x**2,)), '
        'and name a leaf with Value(data, "label")'
    )


def leaves_only(init: Method) -> Method:
    """For `Value.__init__`: tells whoever writes `Value(data, children, op)` what to do."""

    @wraps(init)
    def checked(self: Any, data: float, label: Any = "", *more: Any, **named: Any) -> None:
        if more or named or (label and _holds_values(label)):
            _refuse()
        init(self, data, label)

    return cast(Method, checked)


def _holds_values(label: object) -> bool:
    return isinstance(label, (tuple, list, set)) and any(isinstance(x, ValueBase) for x in label)


def _inputs(node: Any) -> set[Any]:
    """micrograd's name for `inputs`."""
    return set(node.inputs)


def _symbol(node: Any) -> str:
    """micrograd's name for the operation: "+", "**2", "tanh"; "" for a leaf."""
    if node.op == "pow":
        exponent = node.inputs[1]
        return f"**{exponent.data:g}" if exponent.role == "constant" else "**"
    return _MICROGRAD_NAMES.get(node.op, node.op or "")


def _one_step(node: Any) -> Callable[[], None]:
    """`node._backward()` passes `node.grad` on to its inputs: one step of the backward pass."""

    def step() -> None:
        for source, local in node.edges():
            if source.role != "constant":
                source.grad += node.grad * local

    return step


class Habits(ValueBase):
    __slots__ = ()

    _prev = property(_inputs, _refuse)
    _op = property(_symbol, _refuse)
    _backward = property(_one_step, _refuse)

    def __format__(self, spec: str) -> str:
        """f"{loss:.2f}" shows the number."""
        return format(cast(Any, self).data, spec) if spec else str(self)

    def __xor__(self, other: object) -> Any:
        raise TypeError("in Python a power is written x**2; only typed formulas take x^2")

    def conjugate(self) -> Self:
        """Itself, as for any real number. `np.var` and `np.std` ask for it."""
        return self
