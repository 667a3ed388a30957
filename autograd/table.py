"""The rule table: each operation's value and its derivatives, stated once.

An entry reads `rule(name, forward, partials)`. The partials get `out`, the result of the forward
pass, and then the inputs. They return d out / d input for each input: so `(b, a)` for `a * b`.

`where(test, a, b)` is `a if test else b`, and a `lambda:` puts a branch off until it is chosen.
Written so, one line serves for numbers, higher derivatives, printed formulas and machine code.
`safe_forward` and `safe_partials` name equal formulas that keep their digits for extreme inputs;
you need not read them. `Rule` explains the other keywords; `more_rules.py` continues the table.
"""

import math
import operator
from typing import Any

from stepgrad.autograd.machinery import accurate
from stepgrad.autograd.machinery.base import BUILT_IN, RULES
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.rule import Formula, Rule


def rule(name: str, forward: Formula, partials: Formula, **details: Any) -> Rule:
    RULES[name] = BUILT_IN[name] = Rule(name, forward, partials, **details)
    return RULES[name]


# Arithmetic

add = rule("add", operator.add, lambda out, a, b: (1.0, 1.0), symbol="+", arity=2)
sub = rule("sub", operator.sub, lambda out, a, b: (1.0, -1.0), symbol="−", arity=2)
mul = rule("mul", operator.mul, lambda out, a, b: (b, a), symbol="×", arity=2)
neg = rule("neg", operator.neg, lambda out, x: (-1.0,), symbol="−")
truediv = rule(
    "truediv",
    operator.truediv,
    lambda out, a, b: (1 / b, -a / b**2),
    safe_partials=accurate.quotient_partials,
    symbol="÷",
    arity=2,
    domain=lambda a, b: b != 0,
)
absolute = rule(
    "abs", abs, lambda out, x: (where(x > 0, 1.0, where(x < 0, -1.0, 0.0)),), kinks=lambda x: x
)

# The functions of a first course in calculus

exp = rule("exp", math.exp, lambda out, x: (out,))
log = rule("log", math.log, lambda out, x: (1 / x,), domain=lambda x: x > 0)
power = rule(
    "pow",
    math.pow,
    lambda out, x, n: (n * x ** (n - 1), x**n * log(x)),
    safe_partials=accurate.power_partials,
    symbol="^",
    arity=2,
    domain=lambda x, n: x > 0,
)
sqrt = rule("sqrt", math.sqrt, lambda out, x: (0.5 / out,), domain=lambda x: x > 0)
sin: Rule = rule("sin", math.sin, lambda out, x: (cos(x),))
cos: Rule = rule("cos", math.cos, lambda out, x: (-sin(x),))
tan = rule("tan", math.tan, lambda out, x: (1 + out * out,))

# A neuron: a weighted sum, then an activation. `dot` takes x1..xn, y1..yn, and perhaps a bias.


def _dot(*inputs: float) -> float:
    n = len(inputs) // 2
    xs, ys, bias = inputs[:n], inputs[n : 2 * n], inputs[2 * n :]
    return sum(x * y for x, y in zip(xs, ys, strict=True)) + sum(bias)


def _dot_partials(out: float, *inputs: float) -> tuple[float, ...]:
    n = len(inputs) // 2
    xs, ys, bias = inputs[:n], inputs[n : 2 * n], inputs[2 * n :]
    return ys + xs + (1.0,) * len(bias)


dot = rule("dot", _dot, _dot_partials, safe_forward=accurate.dot, arity=None)
total = rule(
    "total",
    lambda *terms: sum(terms),
    lambda out, *terms: (1.0,) * len(terms),
    safe_forward=accurate.total,
    symbol="Σ",
    arity=None,
)
tanh = rule("tanh", math.tanh, lambda out, x: (1 - out**2,), safe_partials=accurate.tanh_partials)
sigmoid = rule(
    "sigmoid",
    lambda x: 1 / (1 + exp(-x)),
    lambda out, x: (out * (1 - out),),
    safe_forward=accurate.sigmoid,
    safe_partials=accurate.sigmoid_partials,
    symbol="σ",
)
relu = rule(  # at its corner, 0, the derivative is taken to be 0, as in PyTorch
    "relu",
    lambda x: where(x > 0, x, 0.0),
    lambda out, x: (where(x > 0, 1.0, 0.0),),
    kinks=lambda x: x,
    switches=True,
)
