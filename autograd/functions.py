"""Functions that need more than a call of their table entry: defaults, sequences, side effects."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from stepgrad.autograd import table
from stepgrad.autograd.machinery.modes import current_mode
from stepgrad.autograd.rule import finite_float
from stepgrad.autograd.value import Value, constant

Option = TypeVar("Option")


def leaky_relu(x: Any, slope: Value | float = 0.01) -> Any:
    """`x` where it is positive, else `slope * x`."""
    return table.leaky_relu(x, slope)


def elu(x: Any, alpha: Value | float = 1.0) -> Any:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return table.elu(x, alpha)


def total(xs: Iterable[Value | float]) -> Any:
    """The sum as one node, whatever the length. Plain numbers alone give a float."""
    return table.total(*xs)


def dot(
    xs: Iterable[Value | float], ys: Iterable[Value | float], bias: Value | float | None = None
) -> Any:
    """x1*y1 + x2*y2 + ... (+ bias) as one node. Plain numbers alone give a float."""
    xs, ys = tuple(xs), tuple(ys)
    if len(xs) != len(ys):
        raise ValueError(f"dot needs two sequences of one length, not {len(xs)} and {len(ys)}")
    return table.dot(*xs, *ys) if bias is None else table.dot(*xs, *ys, bias)


def as_values(xs: Iterable[Value | float]) -> list[Value]:
    """The same sequence with each plain number made a constant."""
    return [x if isinstance(x, Value) else constant(x) for x in xs]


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
