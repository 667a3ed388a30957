"""The rule table's formulas once more, where floats would overflow or cancel in the textbook's.

tanh(25) rounds to 1, so 1 - tanh² gives 0 where the answer is 7.7e-22. Each formula here equals
its entry's on paper, and a test holds the two together.
"""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import or_undefined

Number = Any  # a float or a Value. Entries are looked up by name, as the table imports this file.


def quotient_partials(out: Number, a: Number, b: Number) -> tuple[Number, Number]:
    return 1 / b, or_undefined(lambda: -out / b)  # b**2 would overflow


def power_partials(out: Number, x: Number, n: Number) -> tuple[Number, Number]:
    if type(n) is float and 2 <= n <= 1000:  # the common powers need none of the care below
        by_base = 2.0 * x if n == 2 else or_undefined(lambda: n * x ** (n - 1))
    else:
        by_base = or_undefined(lambda: _power_by_base(out, x, n))
    if type(x) is float:
        return by_base, out * math.log(x) if x > 0 else 0.0 if x == 0 else math.nan
    if type(n) is float:  # a Value to a plain power: spare it the log
        return by_base, math.nan
    return by_base, or_undefined(lambda: where(abs(x) > 0, lambda: out * RULES["log"](x), 0.0))


def _power_by_base(out: Number, x: Number, n: Number) -> Number:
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

    return where((n >= 1) & (n <= 1000), textbook, with_care)


def logarithm_partials(base: float) -> Callable[[Number, Number], tuple[Number]]:
    factor = 1 / math.log(base)
    return lambda out, x: (factor / x,)  # x * log(10) would overflow


def atan_partials(out: Number, x: Number) -> tuple[Number]:
    return (where(abs(x) < 1e150, lambda: 1 / (1 + x * x), lambda: 1 / x / x),)  # x * x overflows


def sech_squared(x: Number) -> Number:
    small = RULES["exp"](-abs(x))
    return (2 * small / (1 + small * small)) ** 2


def tanh_partials(out: Number, x: Number) -> tuple[Number]:
    return (where(abs(x) < 4, 1 - out * out, lambda: RULES["sech_squared"](x)),)


def sigmoid(x: Number) -> Number:
    small = RULES["exp"](-abs(x))  # exp(-x) would overflow for x = -800
    return where(x > 0, 1.0, small) / (1 + small)


def sigmoid_partials(out: Number, x: Number) -> tuple[Number]:
    return (where(x < 7, out * (1 - out), lambda: out * RULES["sigmoid"](-x)),)


def softplus(x: Number) -> Number:
    return RULES["relu"](x) + RULES["log1p"](RULES["exp"](-abs(x)))


def _bell(x: Number, width: float) -> Number:
    # Past 40 the bell is zero in floats, and further out x * x would overflow.
    return where(abs(x) < 40, lambda: RULES["exp"](-(x * x) / width), 0.0)


def erfc_partials(out: Number, x: Number) -> tuple[Number]:
    return (-2 / math.sqrt(math.pi) * _bell(x, 1.0),)


def gelu_partials(out: Number, x: Number) -> tuple[Number]:
    below = 0.5 * RULES["erfc"](-x / math.sqrt(2))
    return (below + x * _bell(x, 2.0) / math.sqrt(2 * math.pi),)


class _PlainFloat(float):
    """From Python 3.12, `sum` corrects its rounding, unless it starts from a subclass of float."""


# Adding plainly from left to right gives the same bits on every version of Python.
_ZERO = _PlainFloat() if sys.version_info >= (3, 12) else 0.0


def dot(*inputs: float) -> float:
    n = len(inputs) // 2
    out: float = sum(map(operator.mul, inputs, inputs[n : 2 * n]), _ZERO) if n else 0.0
    if len(inputs) % 2:
        out += inputs[-1]
    return out if math.isfinite(out) else _exactly(inputs[:n], inputs[n : 2 * n], inputs[2 * n :])


def total(*terms: float) -> float:
    out = sum(terms, _ZERO) if terms else 0.0
    return out if math.isfinite(out) else _exactly((), (), terms)


def _exactly(xs: Sequence[float], ys: Sequence[float], terms: Sequence[float]) -> float:
    """1e308 + 1e308 - 1e308 overflows on the way, but fractions reach its answer."""
    from fractions import Fraction

    products = map(operator.mul, map(Fraction, xs), map(Fraction, ys))
    return float(sum(products) + sum(map(Fraction, terms)))
