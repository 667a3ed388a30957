"""The machine forms of the few operations that the rest of the table is written in.

The C library takes one number at a time. The common functions are therefore series here, on whole
vectors, after the argument is reduced to where they converge in about 12 terms.
They agree with `math` to a few units in the last place.
"""

import math
import operator
from collections.abc import Callable, Sequence

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.compiler.codegen.ir import Register, Variable
from stepgrad.autograd.compiler.tracing import trace
from stepgrad.autograd.rule import Rule

# Each constant as a sum of doubles, since a multiple of it is subtracted from a larger number.
LN2 = (math.log(2), 2.3190468138462996e-17)
PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
FLAT = 354.9  # from here on sech² is below every normal float
ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number and leaves it in the lowest bits


def each_lane(function: str, *inputs: Register) -> Register:
    code = inputs[0].code
    lanes = range(inputs[0].width)
    return code.pack([code.call(function, [x.lane(lane) for x in inputs]) for lane in lanes])


def _polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    """c0 + c1 x + c2 x**2 + ..."""
    if len(coefficients) > 6:  # two chains side by side halve the wait
        even, odd = (_polynomial(x * x, coefficients[k::2]) for k in (0, 1))
        return odd.times_plus(x, even)
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.times_plus(x, coefficient)
    return result


def _clamp(x: Register, low: float, high: float) -> Register:
    x = (x < low).select(low, x)
    return (x > high).select(high, x)


def _subtract(x: Register, multiple: Register, constant: Sequence[float]) -> Register:
    for part in constant:
        x = multiple.intrinsic("fma", -part, x)
    return x


def _bits(x: Register) -> Register:
    return x.convert("bitcast", "i64")


def _double(bits: Register) -> Register:
    return bits.convert("bitcast", "double")


def _split_exp(x: Register) -> tuple[Register, Register, Register]:
    """(a, b, e**r - 1), where x = n ln 2 + r and a b = 2**n, which alone might not fit."""
    x = _clamp(x, -746.0, 710.0)
    rounded = x.times_plus(1 / LN2[0], ROUNDER + 2 * 1023)
    r = _subtract(x, rounded - (ROUNDER + 2 * 1023), LN2)
    series = _polynomial(r, [1 / math.factorial(k) for k in range(1, 13)])
    half = _bits(rounded).binary("lshr", 1).binary("shl", 52)
    return _double(half), _double(_bits(rounded).binary("shl", 52) - half), series * r


def _exp(x: Register) -> Register:
    a, b, small = _split_exp(x)
    return a.times_plus(small, a) * b


def _expm1(x: Register) -> Register:
    a, b, small = _split_exp(x)
    return (x > 40).select(a.times_plus(small, a) * b, (a * b).times_plus(small, a * b - 1))


def _split_tanh(x: Register) -> tuple[Register, Register]:
    """(a, b), where tanh |x| = a / (a + b). LLVM computes them once for both functions below."""
    # |x| = n ln 2 / 2 + r. Lambert's continued fraction gives tanh r as odd / even, so that
    # e**(2|x|) = 2**n (even + odd) / (even - odd).
    size = x.intrinsic("fabs")
    size = (size > FLAT).select(FLAT, size)
    rounded = size.times_plus(2 / LN2[0], ROUNDER + 1022)
    r = (rounded - (ROUNDER + 1022)).times_plus(-LN2[0] / 2, size)
    square, half_scale = r * r, _double(_bits(rounded).binary("shl", 52))
    odd = r * _polynomial(square, [1, 4 / 33, 1 / 495])
    even = _polynomial(square, [1, 5 / 11, 2 / 99, 1 / 10395])
    return (half_scale - 0.5).times_plus(even + odd, odd), even - odd


def _tanh(x: Register) -> Register:
    a, b = _split_tanh(x)
    return (a / (a + b)).intrinsic("copysign", x)


def _sech_squared(x: Register) -> Register:
    a, b = _split_tanh(x)
    gap = b / (a + b)
    return (x.intrinsic("fabs") > FLAT).select(0.0, gap * (gap.like(2.0) - gap))


def _log(x: Register) -> Register:
    # x = 2**n m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
    subnormal = x < 1e-300
    bits = _bits(subnormal.select(x * 2.0**64, x))
    n = (bits - _bits(x.like(math.sqrt(0.5)))).binary("ashr", 52)
    m = _double(bits - n.binary("shl", 52))
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(11)])
    twos = n.convert("trunc", "i32").convert("sitofp", "double") - subnormal.select(64.0, 0.0)
    return (x > 0).binary("and", x < math.inf).select(twos.times_plus(LN2[0], series), math.nan)


def _log1p(x: Register) -> Register:
    rounded = x + 1
    return _log(rounded) + (x - (rounded - 1)) / rounded  # gives back what rounding took


def _wave(x: Register, shift: float, function: str) -> Register:
    """sin(x + shift pi) = (-1)**n sin(r), where x + shift pi = n pi + r."""
    rounded = x.times_plus(1 / math.pi, shift) + ROUNDER
    r = _subtract(x, rounded - ROUNDER - shift, PI)
    series = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 11)])
    sine = _bits(series.times_plus(r * r * r, r)).binary("xor", _bits(rounded).binary("shl", 63))
    result, huge = Variable(_double(sine)), x.intrinsic("fabs") > 1e6
    with x.code.when(huge.any(), rarely=True):  # these need more digits of pi
        result.set(huge.select(each_lane(function, x), result.get()))
    return result.get()


# x**n for the exponents that people write, and those that their derivatives need.
POWERS: dict[float, Callable[[Register], Register]] = {
    0.0: lambda x: x.like(1.0),
    1.0: lambda x: x,
    2.0: lambda x: x * x,
    3.0: lambda x: x * x * x,
    4.0: lambda x: POWERS[2](x * x),
    0.5: lambda x: x.intrinsic("sqrt"),
    -0.5: lambda x: x.like(1.0) / x.intrinsic("sqrt"),
    -1.5: lambda x: POWERS[-0.5](x) / x,
    -1.0: lambda x: x.like(1.0) / x,
    -2.0: lambda x: POWERS[-1](x) / x,
    -3.0: lambda x: POWERS[-2](x) / x,
}

CHEAP: dict[Rule, Callable[..., Register]] = {
    table.add: operator.add,
    table.sub: operator.sub,
    table.mul: operator.mul,
    table.truediv: operator.truediv,
    table.neg: operator.neg,
    table.absolute: lambda x: x.intrinsic("fabs"),
    table.sqrt: lambda x: x.intrinsic("sqrt"),
    trace.DETACH: lambda x: x,
}
SERIES: dict[Rule, Callable[..., Register]] = {
    table.exp: _exp,
    more_rules.expm1: _expm1,
    table.tanh: _tanh,
    more_rules.sech_squared: _sech_squared,
    table.log: _log,
    more_rules.log1p: _log1p,
    table.sin: lambda x: _wave(x, 0.0, "@sin"),
    table.cos: lambda x: _wave(x, 0.5, "@cos"),
}
C_LIBRARY = {
    table.power: "@pow",
    table.tan: "@tan",
    more_rules.atan: "@atan",
    more_rules.sinh: "@sinh",
    more_rules.cosh: "@cosh",
    more_rules.log2: "@log2",
    more_rules.log10: "@log10",
    more_rules.erfc: "@erfc",
}
