"""Every operation once more, in mpmath and from its textbook definition, with no rule in sight."""

import operator

import mpmath
from mpmath import mp, mpf


def _dot(*xs):
    n = len(xs) // 2
    return mp.fsum([*map(operator.mul, xs[:n], xs[n : 2 * n]), *xs[2 * n :]])


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _erfc(x):
    return mp.erfc(x) if abs(x) < 1e5 else mpf(0 if x > 0 else 2)  # mpmath overflows far out


EXACT = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "truediv": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "copy": operator.pos,
    "abs": abs,
    "maximum": max,
    "minimum": min,
    **{name: getattr(mpmath, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    **{name: getattr(mpmath, name) for name in ("sin", "cos", "tan", "tanh")},
    **{name: getattr(mpmath, name) for name in ("atan", "sinh", "cosh", "log10")},
    "log2": lambda x: mp.log(x, 2),
    "sech_squared": lambda x: mp.sech(x) ** 2,
    "erfc": _erfc,
    "where": lambda holds, a, b: a if holds > 0 else b,
    "sigmoid": _sigmoid,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "silu": lambda x: x * _sigmoid(x),
    "relu": lambda x: max(x, mpf(0)),
    "leaky_relu": lambda x, slope: x if x > 0 else slope * x,
    "elu": lambda x, alpha: x if x > 0 else alpha * mp.expm1(x),
    "gelu": lambda x: x * _erfc(-x / mp.sqrt(2)) / 2,
    "total": lambda *xs: mp.fsum(xs),
    "dot": _dot,
}


def derivative(f, point, positions, digits=40):
    """The derivative of `f(*point)` by the inputs at `positions`, one after another."""
    orders = [positions.count(i) for i in range(len(point))]
    with mp.workdps(digits):
        return float(mp.diff(f, [mpf(x) for x in point], orders))


def exact_function(graph):
    return lambda *xs: graph(xs, lambda rule, *operands: EXACT[rule.name](*operands))
