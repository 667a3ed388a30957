"""The machine forms of the few operations that the rest of the table is written in.

The C library takes one number at a time. The common functions are therefore Taylor series here,
on whole vectors, after the argument is reduced to where the series converges in about 12 terms.
They agree with `math` to a few units in the last place; unusual arguments go to the C library.
"""

import math
import operator
from collections.abc import Callable, Sequence

from stepgrad.autograd import table
from stepgrad.autograd.compiler import trace
from stepgrad.autograd.compiler.ir import Register, Variable
from stepgrad.autograd.rule import Rule

# Each constant as a sum of doubles, since a multiple of it is subtracted from a larger number.
LN2 = (math.log(2), 2.3190468138462996e-17)
PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number and leaves it in the lowest bits


def each_lane(function: str, *inputs: Register) -> Register:
    code = inputs[0].code
    lanes = range(inputs[0].width)
    return code.pack([code.call(function, [x.lane(lane) for x in inputs]) for lane in lanes])


def _unless_unusual(usual: Register, result: Register, function: str, x: Register) -> Register:
    answer = Variable(result)
    with x.code.when(usual.binary("xor", 1).any(), rarely=True):
        answer.set(usual.select(result, each_lane(function, x)))
    return answer.get()


def _polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    # Neighbouring terms pair up, then the pairs do: less waiting than in Horner's scheme.
    terms = [x.like(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [
            high.times_plus(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)
        ]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _subtract(x: Register, multiple: Register, constant: Sequence[float]) -> Register:
    for part in constant:
        x = multiple.intrinsic("fma", -part, x)
    return x


def _bits(x: Register) -> Register:
    return x.convert("bitcast", "i64")


def _split_exp(x: Register) -> tuple[Register, Register]:
    """(2**n, e**r - 1), where x = n ln 2 + r."""
    rounded = x.times_plus(1 / LN2[0], ROUNDER + 1023)
    r = _subtract(x, rounded - (ROUNDER + 1023), LN2)
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, 13)])
    return _bits(rounded).binary("shl", 52).convert("bitcast", "double"), series.times_plus(
        r * r, r
    )


def _exp(x: Register) -> Register:
    scale, small = _split_exp(x)
    return _unless_unusual(x.intrinsic("fabs") < 700, scale.times_plus(small, scale), "@exp", x)


def _usual_expm1(x: Register) -> Register:
    scale, small = _split_exp(x)
    return scale.times_plus(small, scale - 1)


def _expm1(x: Register) -> Register:
    return _unless_unusual(x.intrinsic("fabs") < 700, _usual_expm1(x), "@expm1", x)


def _tanh(x: Register) -> Register:
    size = x.intrinsic("fabs")
    grown = _usual_expm1((size > 20).select(20.0, size) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def _log(x: Register) -> Register:
    # x = 2**n m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
    n = (_bits(x) - _bits(x.like(math.sqrt(0.5)))).binary("ashr", 52)
    m = (_bits(x) - n.binary("shl", 52)).convert("bitcast", "double")
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(11)])
    result = n.convert("trunc", "i32").convert("sitofp", "double").times_plus(LN2[0], series)
    return _unless_unusual((x > 1e-300).binary("and", x < 1e300), result, "@log", x)


def _log1p(x: Register) -> Register:
    rounded = x + 1
    return _log(rounded) + (x - (rounded - 1)) / rounded  # gives back what rounding took


def _wave(x: Register, shift: float, function: str) -> Register:
    """sin(x + shift pi) = (-1)**n sin(r), where x + shift pi = n pi + r."""
    rounded = x.times_plus(1 / math.pi, shift) + ROUNDER
    r = _subtract(x, rounded - ROUNDER - shift, PI)
    series = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 11)])
    sine = _bits(series.times_plus(r * r * r, r)).binary("xor", _bits(rounded).binary("shl", 63))
    return _unless_unusual(
        x.intrinsic("fabs") < 1e6, sine.convert("bitcast", "double"), function, x
    )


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
    table.expm1: _expm1,
    table.tanh: _tanh,
    table.log: _log,
    table.log1p: _log1p,
    table.sin: lambda x: _wave(x, 0.0, "@sin"),
    table.cos: lambda x: _wave(x, 0.5, "@cos"),
}
C_LIBRARY = {table.power: "@pow", table.tan: "@tan", table.erfc: "@erfc"}
