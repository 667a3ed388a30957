"""The rule table continued: the operations that a first reading can do without."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, cast

from stepgrad.autograd.machinery import accurate
from stepgrad.autograd.machinery.base import ValueBase
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.table import exp, log, rule, sigmoid, tanh

if TYPE_CHECKING:
    from stepgrad.autograd.rule import Formula, Rule
    from stepgrad.autograd.value import Value

# Choices. In a tie each side gets half of the gradient, as in PyTorch.


def _share(a: float, b: float) -> float:
    return where(a > b, 1.0, where(a < b, 0.0, 0.5))


_picks_one = {"arity": 2, "kinks": lambda a, b: a - b, "switches": True}
maximum = rule(
    "maximum",
    lambda a, b: where(a > b, a, b),
    lambda out, a, b: (_share(a, b), _share(b, a)),
    symbol="max",
    **_picks_one,
)
minimum = rule(
    "minimum",
    lambda a, b: where(a < b, a, b),
    lambda out, a, b: (_share(b, a), _share(a, b)),
    symbol="min",
    **_picks_one,
)
choose = rule(  # the node that `where` leaves in a graph; `holds` is 1 or 0
    "where",
    lambda holds, a, b: where(holds > 0, a, b),
    lambda out, holds, a, b: (0.0, where(holds > 0, 1.0, 0.0), where(holds > 0, 0.0, 1.0)),
    arity=3,
    kinks=lambda holds, a, b: holds,
    switches=True,
)

# More functions and activations

copy = rule("copy", lambda x: x, lambda out, x: (1.0,), symbol="=")  # the same number, a new node
expm1 = rule("expm1", math.expm1, lambda out, x: (exp(x),))
log1p = rule("log1p", math.log1p, lambda out, x: (1 / (1 + x),), domain=lambda x: x > -1)
erfc = rule(
    "erfc",
    math.erfc,
    lambda out, x: (-2 / math.sqrt(math.pi) * exp(-(x**2)),),
    safe_partials=accurate.erfc_partials,
)


def _logarithm(base: float, forward: Formula) -> Rule:
    def partials(out: Any, x: Any) -> tuple[Any]:
        # As a node, it is printed as ln(2) and not as 0.6931.
        ln_base = x.applying(log, [base]) if isinstance(x, ValueBase) else log(base)
        return (1 / (x * ln_base),)

    safe = accurate.logarithm_partials(base)
    return rule(f"log{base}", forward, partials, safe_partials=safe, domain=lambda x: x > 0)


log2, log10 = _logarithm(2, math.log2), _logarithm(10, math.log10)
atan = rule(
    "atan", math.atan, lambda out, x: (1 / (1 + x**2),), safe_partials=accurate.atan_partials
)
sinh: Rule = rule("sinh", math.sinh, lambda out, x: (cosh(x),))
cosh: Rule = rule("cosh", math.cosh, lambda out, x: (sinh(x),))
sech_squared = rule(
    "sech_squared",
    lambda x: 1 - tanh(x) ** 2,
    lambda out, x: (-2 * out * tanh(x),),
    safe_forward=accurate.sech_squared,
    symbol="sech²",
)
leaky_relu = rule(
    "leaky_relu",
    lambda x, slope: where(x > 0, x, slope * x),
    lambda out, x, slope: (where(x > 0, 1.0, slope), where(x > 0, 0.0, x)),
    arity=2,
    kinks=lambda x, slope: x,
)
elu = rule(
    "elu",
    lambda x, alpha: where(x > 0, x, lambda: alpha * expm1(x)),
    lambda out, x, alpha: (
        where(x > 0, 1.0, lambda: alpha * exp(x)),
        where(x > 0, 0.0, lambda: expm1(x)),
    ),
    arity=2,
    kinks=lambda x, alpha: x,
)
softplus = rule(
    "softplus",
    lambda x: log(1 + exp(x)),
    lambda out, x: (sigmoid(x),),
    safe_forward=accurate.softplus,
)
silu = rule("silu", lambda x: x * sigmoid(x), lambda out, x: (sigmoid(x) + out * sigmoid(-x),))


def _normal_cdf(x: float) -> float:
    return 0.5 * erfc(-x / math.sqrt(2))


gelu = rule(
    "gelu",
    lambda x: x * _normal_cdf(x),
    lambda out, x: (_normal_cdf(x) + x * exp(-(x**2) / 2) / math.sqrt(2 * math.pi),),
    safe_partials=accurate.gelu_partials,
)


class MoreMethods(ValueBase):
    """`Value` inherits these."""

    __slots__ = ()

    def leaky_relu(self, slope: Value | float = 0.01) -> Value:
        """x where it is positive, else slope * x."""
        return leaky_relu(cast("Value", self), slope)

    def elu(self, alpha: Value | float = 1.0) -> Value:
        """x where it is positive, else alpha * (exp(x) - 1)."""
        return elu(cast("Value", self), alpha)

    def softplus(self) -> Value:
        """log(1 + exp(x)), a smooth relu."""
        return softplus(cast("Value", self))

    def silu(self) -> Value:
        """x * sigmoid(x)."""
        return silu(cast("Value", self))

    def gelu(self) -> Value:
        """x times the chance that a standard normal number is below x."""
        return gelu(cast("Value", self))

    def expm1(self) -> Value:
        """exp(x) - 1, accurate for a tiny x too."""
        return expm1(cast("Value", self))

    def log1p(self) -> Value:
        """log(1 + x), accurate for a tiny x too."""
        return log1p(cast("Value", self))

    def log2(self) -> Value:
        """The logarithm to base 2."""
        return log2(cast("Value", self))

    def log10(self) -> Value:
        """The logarithm to base 10."""
        return log10(cast("Value", self))

    def atan(self) -> Value:
        """The angle, in radians, whose tangent is x."""
        return atan(cast("Value", self))

    arctan = atan  # NumPy's name, which PyTorch has too

    def sinh(self) -> Value:
        """(exp(x) - exp(-x)) / 2."""
        return sinh(cast("Value", self))

    def cosh(self) -> Value:
        """(exp(x) + exp(-x)) / 2."""
        return cosh(cast("Value", self))

    def erfc(self) -> Value:
        """1 - erf(x), the tail of the bell curve."""
        return erfc(cast("Value", self))
