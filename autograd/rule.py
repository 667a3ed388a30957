"""What an operation is: a `Rule`, and the two helpers that rules are written with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isfinite, nan
from numbers import Real
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value

# How Python reports 1/0, log(-1) and exp(1000).
MATH_ERRORS = (ArithmeticError, ValueError)


class NumericalError(ArithmeticError):
    """A value or a derivative is not a finite real number."""


class Rule:
    """One operation. Calling it on floats gives a float; on Values, a Value.

    name      what `Value.op` reports
    forward   (*inputs) -> out
    partials  (out, *inputs) -> d out / d input, one per input; takes floats or Values
    symbol    what pictures and formulas show
    arity     how many inputs it takes; None for any number
    domain    (*inputs) -> whether the value and the derivatives exist there
    kinks     (*inputs) -> a number that is zero where a derivative jumps
    switches  whether a partial of zero closes that path, even to an infinite derivative
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        partials: Callable[..., tuple[Any, ...]],
        *,
        symbol: str = "",
        arity: int | None = 1,
        domain: Callable[..., bool] | None = None,
        kinks: Callable[..., float] | None = None,
        switches: bool = False,
    ) -> None:
        self.name, self.symbol, self.arity = name, symbol or name, arity
        self.forward, self.partials = forward, partials
        self.domain, self.kinks, self.switches = domain, kinks, switches

    @overload
    def __call__(self, *inputs: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *inputs: Value | float) -> Value: ...
    def __call__(self, *inputs: Any) -> Any:
        if self.arity not in (len(inputs), None):
            raise TypeError(f"{self.name} takes {self.arity} input(s), not {len(inputs)}")
        for x in inputs:
            if hasattr(x, "_apply"):  # a Value
                return x._apply(self, inputs)
        try:
            out = self.forward(*map(finite_float, inputs))
        except MATH_ERRORS as cause:
            raise self.failure(inputs) from cause
        if not isfinite(out):
            raise self.failure(inputs)
        return out

    def failure(self, numbers: Sequence[float], labels: Sequence[str] = ()) -> NumericalError:
        return NumericalError(f"{self.describe(numbers, labels)} is not a finite real number")

    def describe(self, numbers: Sequence[float], labels: Sequence[str] = ()) -> str:
        """The call as an error message shows it: `pow(x=-8.0, 0.5)`."""
        shown = [str(number) for number in numbers[:8]] + ["..."] * (len(numbers) > 8)
        for position, label in enumerate(map(str, labels[:8])):
            if label:
                name = label if label.isprintable() else ascii(label)
                shown[position] = f"{name}={shown[position]}"
        return f"{self.name}({', '.join(shown)})"

    def __repr__(self) -> str:
        return f"<operation {self.name}>"

    def __deepcopy__(self, memo: object) -> Rule:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if RULES.get(self.name) is not self:
            raise TypeError(f"cannot pickle {self.name}: it has been defined again since")
        return rule_named, (self.name,)


RULES: dict[str, Rule] = {}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise ValueError(f"there is no operation named {name!r}")
    return RULES[name]


def finite_float(number: object) -> float:
    """`number` as a float; anything but a finite real number is refused."""
    if type(number) is float and isfinite(number):
        return number
    if not is_number(number):
        raise TypeError(f"expected a real number, not {type(number).__name__}")
    try:
        converted = float(number)  # type: ignore[arg-type]
    except OverflowError:
        raise NumericalError("this number is too large for a float") from None
    if not isfinite(converted):
        raise NumericalError(f"{converted} is not a finite real number")
    return converted


def is_number(thing: object) -> bool:
    # NumPy registers its numbers as Real, but not its bool.
    return isinstance(thing, (float, int, Real)) or type(thing).__name__ in ("bool", "bool_")


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the comparison holds, else `b`; unlike `if`, it can be compiled.

    Pass a branch that is invalid when not chosen as a function:
    `where(x > 0, lambda: x.log(), 0)`.
    """
    if condition is True:
        chosen, other = a, b
    elif condition is False:
        chosen, other = b, a
    elif hasattr(condition, "_where"):  # a comparison of Values
        return condition._where(a, b)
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
    if hasattr(chosen, "_apply") or hasattr(other, "_apply"):
        other = 0.0 if callable(other) else other
        return RULES["where"](1.0, chosen, other) if condition else RULES["where"](0, other, chosen)
    return float(chosen) if is_number(chosen) else finite_float(chosen)


def or_undefined(partial: Callable[[], Any]) -> Any:
    """One partial derivative, or NaN if it does not exist while the others may.

    (-2)**3 has a derivative in its base and none in its exponent.
    """
    try:
        return partial()
    except MATH_ERRORS:
        return nan
