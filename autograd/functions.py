"""Functions that need more than a call of their table entry: defaults, sequences, side effects."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, overload

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.machinery.errors import finite_float
from stepgrad.autograd.machinery.modes import RECORD, current_mode
from stepgrad.autograd.value import Value, apply

Option = TypeVar("Option")
Terms = Iterable[Value | float]


@overload
def leaky_relu(x: float, slope: float = ...) -> float: ...  # type: ignore[overload-overlap]
@overload
def leaky_relu(x: Value | float, slope: Value | float = ...) -> Value: ...
def leaky_relu(x: Value | float, slope: Value | float = 0.01) -> Value | float:
    """`x` where it is positive, else `slope * x`."""
    return more_rules.leaky_relu(x, slope)


@overload
def elu(x: float, alpha: float = ...) -> float: ...  # type: ignore[overload-overlap]
@overload
def elu(x: Value | float, alpha: Value | float = ...) -> Value: ...
def elu(x: Value | float, alpha: Value | float = 1.0) -> Value | float:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return more_rules.elu(x, alpha)


@overload
def total(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def total(xs: Terms) -> Value: ...
def total(xs: Terms) -> Value | float:
    """The sum as one node, whatever the length. Plain numbers alone give a float."""
    return table.total(*xs)


@overload
def dot(xs: Iterable[float], ys: Iterable[float], bias: float | None = ...) -> float: ...  # type: ignore[overload-overlap]
@overload
def dot(xs: Terms, ys: Terms, bias: Value | float | None = ...) -> Value: ...
def dot(xs: Terms, ys: Terms, bias: Value | float | None = None) -> Value | float:
    """x1*y1 + x2*y2 + ... (+ bias) as one node. Plain numbers alone give a float."""
    xs, ys = tuple(xs), tuple(ys)
    if len(xs) != len(ys):
        raise ValueError(f"dot needs two sequences of one length, not {len(xs)} and {len(ys)}")
    inputs: tuple[Value | float, ...] = xs + ys if bias is None else xs + ys + (bias,)
    if type(bias) is Value and current_mode.get() is RECORD:
        try:  # a neuron's inputs are all Values, and trying is quicker than looking at each
            return apply(table.dot, inputs, RECORD)  # type: ignore[arg-type]
        except AttributeError:
            pass
    return table.dot(*inputs)


# The three below do what plain Python would, in a way that the compiler can follow.


def pick(options: Sequence[Option], index: Value | float) -> Option:
    """`options[index]` for a class index or a token. Options are Values, or equal lists of them."""
    return current_mode.get().pick(options, index)  # type: ignore[no-any-return]


def assign(target: Value, new: Value | float) -> None:
    """`target.data = new.data`, for state such as a running mean."""
    current_mode.get().write(target, new if isinstance(new, Value) else finite_float(new))


def uniform(generator: Any) -> Any:
    """The next number in [0, 1) from a NumPy generator, drawn anew on every pass."""
    return current_mode.get().uniform(generator)
