"""The rule table: each operation's value and its derivatives, stated once.

An entry reads `rule(name, forward, partials)`. The partials get `out`, the result of the forward
pass, and then the inputs; they return d out / d input for each input. They use only operators,
other entries and `where` in place of `if`, so the same line gives numbers on floats, higher
derivatives on Values, the formulas in walkthroughs, and machine code. `Rule` explains the keywords.
"""

import math
import operator
import sys
from collections.abc import Sequence
from typing import Any

from stepgrad.autograd.rule import RULES, Rule, or_undefined, where

Number = Any  # a float or a Value


def rule(name: str, forward: Any, partials: Any, **details: Any) -> Rule:
    RULES[name] = Rule(name, forward, partials, **details)
    return RULES[name]


# Arithmetic

add = rule("add", operator.add, lambda out, a, b: (1.0, 1.0), symbol="+", arity=2)
sub = rule("sub", operator.sub, lambda out, a, b: (1.0, -1.0), symbol="−", arity=2)
mul = rule("mul", operator.mul, lambda out, a, b: (b, a), symbol="×", arity=2)
neg = rule("neg", operator.neg, lambda out, x: (-1.0,), symbol="−")
copy = rule("copy", lambda x: x, lambda out, x: (1.0,), symbol="=")  # the same number, a new node
truediv = rule(
    "truediv",
    operator.truediv,
    lambda out, a, b: (1 / b, or_undefined(lambda: -out / b)),  # -a / b**2 would overflow in b**2
    symbol="÷",
    arity=2,
    domain=lambda a, b: b != 0,
)


def _power_partials(out: Number, x: Number, n: Number) -> tuple[Number, Number]:
    def in_halves() -> Number:
        half = abs(x) ** (n / 2)
        return n * half / x * half * where(out < 0, -1.0, 1.0)

    def textbook() -> Number:
        return n * x ** (n - 1)

    def with_care() -> Number:
        # Out here x**(n - 1) can leave the float range although n times it does not.
        extreme = (abs(x) > 0) & ((abs(n) > 1000) | (abs(n) < 1) & (abs(x) < 1e-150))
        zero_to_zero = (abs(x) <= 0) & (abs(n) <= 0)
        return where(extreme, in_halves, lambda: where(zero_to_zero, 0.0, textbook))

    def by_base() -> Number:
        return where((n >= 1) & (n <= 1000), textbook, with_care)

    def by_exponent() -> Number:
        return where(abs(x) > 0, lambda: out * log(x), 0.0)

    if type(n) is float and type(x) is not float:  # a Value to a plain power: spare it the log
        return or_undefined(by_base), math.nan
    return or_undefined(by_base), or_undefined(by_exponent)


power = rule("pow", math.pow, _power_partials, symbol="^", arity=2, domain=lambda x, n: x > 0)

# Elementary functions

exp = rule("exp", math.exp, lambda out, x: (out,))
expm1 = rule("expm1", math.expm1, lambda out, x: (exp(x),))
log = rule("log", math.log, lambda out, x: (1 / x,), domain=lambda x: x > 0)
log1p = rule("log1p", math.log1p, lambda out, x: (1 / (1 + x),), domain=lambda x: x > -1)
sqrt = rule("sqrt", math.sqrt, lambda out, x: (0.5 / out,), domain=lambda x: x > 0)
sin: Rule = rule("sin", math.sin, lambda out, x: (cos(x),))
cos: Rule = rule("cos", math.cos, lambda out, x: (-sin(x),))
tan = rule("tan", math.tan, lambda out, x: (1 + out * out,))


def _bell(x: Number, width: float) -> Number:
    # Past 40 the bell is zero in floats, and further out x * x would overflow.
    return where(abs(x) < 40, lambda: exp(-(x * x) / width), 0.0)


erfc = rule("erfc", math.erfc, lambda out, x: (-2 / math.sqrt(math.pi) * _bell(x, 1.0),))

# Selection. At a kink the choice is PyTorch's: 0 for relu and abs, half each for a tie.

absolute = rule(
    "abs",
    abs,
    lambda out, x: (where(x > 0, 1.0, where(x < 0, -1.0, 0.0)),),
    kinks=lambda x: x,
)


def _share(a: Number, b: Number) -> Number:
    return where(a > b, 1.0, where(a < b, 0.0, 0.5))


maximum = rule(
    "maximum",
    lambda a, b: where(a > b, a, b),
    lambda out, a, b: (_share(a, b), _share(b, a)),
    symbol="max",
    arity=2,
    kinks=lambda a, b: a - b,
    switches=True,
)
minimum = rule(
    "minimum",
    lambda a, b: where(a < b, a, b),
    lambda out, a, b: (_share(b, a), _share(a, b)),
    symbol="min",
    arity=2,
    kinks=lambda a, b: a - b,
    switches=True,
)
choose = rule(  # the node that `where` leaves in a graph; `holds` is 1 or 0
    "where",
    lambda holds, a, b: where(holds > 0, a, b),
    lambda out, holds, a, b: (0.0, where(holds > 0, 1.0, 0.0), where(holds > 0, 0.0, 1.0)),
    arity=3,
    kinks=lambda holds, a, b: holds,
    switches=True,
)

# Activations. Where `out` nears 1, the textbook's 1 - out cancels to nothing, so the tails of
# tanh and sigmoid take an equal formula that does not subtract.


def _sech_squared(x: Number) -> Number:
    small = exp(-abs(x))
    return (2 * small / (1 + small * small)) ** 2


sech_squared: Rule = rule(
    "sech_squared", _sech_squared, lambda out, x: (-2 * out * tanh(x),), symbol="sech²"
)
tanh: Rule = rule(
    "tanh",
    math.tanh,
    lambda out, x: (where(abs(x) < 4, 1 - out * out, lambda: sech_squared(x)),),
)


def _sigmoid(x: Number) -> Number:
    small = exp(-abs(x))  # exp(-x) would overflow for x = -800
    return where(x > 0, 1.0, small) / (1 + small)


sigmoid: Rule = rule(
    "sigmoid",
    _sigmoid,
    lambda out, x: (where(x < 7, out * (1 - out), lambda: out * sigmoid(-x)),),
    symbol="σ",
)
softplus = rule("softplus", lambda x: relu(x) + log1p(exp(-abs(x))), lambda out, x: (sigmoid(x),))
silu = rule("silu", lambda x: x * sigmoid(x), lambda out, x: (sigmoid(x) + out * sigmoid(-x),))
relu: Rule = rule(
    "relu",
    lambda x: where(x > 0, x, 0.0),
    lambda out, x: (where(x > 0, 1.0, 0.0),),
    kinks=lambda x: x,
    switches=True,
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


def _normal_cdf(x: Number) -> Number:
    return 0.5 * erfc(-x / math.sqrt(2))  # 1 + erf(...) would cancel for negative x


gelu = rule(
    "gelu",
    lambda x: x * _normal_cdf(x),
    lambda out, x: (_normal_cdf(x) + x * _bell(x, 2.0) / math.sqrt(2 * math.pi),),
)

# Sums of any length. `dot` takes x1..xn, then y1..yn, then perhaps a bias.


class _PlainFloat(float):
    """From Python 3.12, `sum` corrects its rounding, unless it starts from a subclass of float."""


# Adding plainly from left to right gives the same bits on every version of Python.
_ZERO = _PlainFloat() if sys.version_info >= (3, 12) else 0.0


def _dot(*inputs: float) -> float:
    n = len(inputs) // 2
    out: float = sum(map(operator.mul, inputs, inputs[n : 2 * n]), _ZERO) if n else 0.0
    if len(inputs) % 2:
        out += inputs[-1]
    return out if math.isfinite(out) else _exact_dot(inputs[:n], inputs[n : 2 * n], inputs[2 * n :])


def _dot_partials(out: Number, *inputs: Number) -> tuple[Number, ...]:
    n = len(inputs) // 2
    return inputs[n : 2 * n] + inputs[:n] + (1.0,) * (len(inputs) % 2)


def _total(*terms: float) -> float:
    out = sum(terms, _ZERO) if terms else 0.0
    return out if math.isfinite(out) else _exact_dot((), (), terms)


def _exact_dot(xs: Sequence[float], ys: Sequence[float], terms: Sequence[float]) -> float:
    """1e308 + 1e308 - 1e308 overflows on the way, but fractions reach its answer."""
    from fractions import Fraction

    products = map(operator.mul, map(Fraction, xs), map(Fraction, ys))
    return float(sum(products) + sum(map(Fraction, terms)))


total = rule("total", _total, lambda out, *terms: (1.0,) * len(terms), symbol="Σ", arity=None)
dot = rule("dot", _dot, _dot_partials, arity=None)

BUILT_IN = dict(RULES)
