"""Right rules from outside the table, and ways to plant a mistake in any rule.

None declares a domain or kinks, and many are written as a student would, round-off and all.
"""

import math
from math import pi
from random import Random

import numpy as np

import stepgrad as sg
from stepgrad import exp, log, sqrt, where
from stepgrad.autograd.rule import Rule


def sign(x):
    return where(x > 0, 1.0, where(x < 0, -1.0, 0.0))


RIGHT = {
    # Inverse trigonometric and hyperbolic
    "asin": (math.asin, lambda out, x: 1 / sqrt(1 - x * x)),
    "acos": (math.acos, lambda out, x: -((1 - x**2) ** -0.5)),
    "atan": (math.atan, lambda out, x: 1 / (1 + x * x)),
    "atan_by_out": (math.atan, lambda out, x: sg.cos(out) ** 2),
    "asinh": (lambda x: math.log(x + math.sqrt(x * x + 1)), lambda out, x: 1 / sqrt(x * x + 1)),
    "acosh": (math.acosh, lambda out, x: 1 / sqrt(x * x - 1)),
    "atanh": (math.atanh, lambda out, x: 1 / (1 - x * x)),
    "asec": (lambda x: math.acos(1 / x), lambda out, x: 1 / (abs(x) * sqrt(x * x - 1))),
    "sinh": (math.sinh, lambda out, x: math.cosh(x)),
    "erf": (math.erf, lambda out, x: 2 / math.sqrt(pi) * exp(-x * x)),
    # Piecewise
    "my_relu": (lambda x: max(x, 0.0), lambda out, x: 1.0 if x >= 0 else 0.0),
    "relu6": (lambda x: min(max(x, 0), 6), lambda out, x: 0 < x < 6),
    "hardtanh": (lambda x: min(max(x, -1), 1), lambda out, x: where(abs(x) < 1, 1.0, 0.0)),
    "huber": (
        lambda x: x * x / 2 if abs(x) < 1 else abs(x) - 0.5,
        lambda out, x: where(abs(x) < 1, x, sign(x)),
    ),
    "hardswish": (
        lambda x: x * min(max(x + 3, 0), 6) / 6,
        lambda out, x: where(x < -3, 0.0, where(x > 3, 1.0, x / 3 + 0.5)),
    ),
    "hardshrink": (lambda x: x if abs(x) > 0.01 else 0, lambda out, x: abs(x) > 0.01),
    "softsign": (lambda x: x / (1 + abs(x)), lambda out, x: 1 / (1 + abs(x)) ** 2),
    "floor": (math.floor, lambda out, x: 0),
    "sawtooth": (lambda x: x % 1, lambda out, x: 1),
    "rectified_sine": (lambda x: abs(math.sin(x)), lambda out, x: sign(sg.sin(x)) * sg.cos(x)),
    "cube_root": (math.cbrt, lambda out, x: 1 / (3 * out * out)),
    # Steep, oscillating, huge and tiny
    "steep_tanh": (lambda x: math.tanh(1e6 * x), lambda out, x: 1e6 * (1 - out * out)),
    "steep_step": (
        lambda x: 1 / (1 + math.exp(-1e4 * (x - 3.3))),
        lambda out, x: 1e4 * out * (1 - out),
    ),
    "steep_softplus": (
        lambda x: math.log(1 + math.exp(50 * x)) / 50,
        lambda out, x: exp(50 * x) / (1 + exp(50 * x)),
    ),
    "spike": (
        lambda x: math.exp(-((300 * (x - 2.7)) ** 2)),
        lambda out, x: -2 * 300**2 * (x - 2.7) * out,
    ),
    "fast_sine": (lambda x: math.sin(1000 * x), lambda out, x: 1000 * sg.cos(1000 * x)),
    "whole_turns": (lambda x: math.sin(2 * pi * x), lambda out, x: 2 * pi * sg.cos(2 * pi * x)),
    "sin_inverse": (lambda x: math.sin(1 / x), lambda out, x: -sg.cos(1 / x) / x**2),
    "snake": (lambda x: x + math.sin(x) ** 2, lambda out, x: 1 + sg.sin(2 * x)),
    "ripple": (lambda x: x * x + 1e-4 * math.sin(1e4 * x), lambda out, x: 2 * x + sg.cos(1e4 * x)),
    "exp_exp": (lambda x: math.exp(math.exp(x)), lambda out, x: out * exp(x)),
    "pole": (lambda x: 1 / (x - 0.3), lambda out, x: -out * out),
    "tiny": (lambda x: 1e-30 * math.sin(x), lambda out, x: 1e-30 * sg.cos(x)),
    "offset": (lambda x: 1e6 + math.sin(x), lambda out, x: sg.cos(x)),
    # Round-off in the value, the derivative or both
    "naive_sigmoid": (lambda x: 1 / (1 + math.exp(-x)), lambda out, x: out * (1 - out)),
    "naive_softplus": (lambda x: math.log(1 + math.exp(x)), lambda out, x: 1 - exp(-out)),
    "naive_tanh": (math.tanh, lambda out, x: 1 - out**2),
    "log_cosh": (lambda x: math.log(math.cosh(x)), lambda out, x: sg.tanh(x)),
    "versine": (lambda x: 1 - math.cos(x), lambda out, x: sg.sin(x)),
    "tanhshrink": (lambda x: x - math.tanh(x), lambda out, x: sg.tanh(x) ** 2),
    "sinc": (lambda x: math.sin(x) / x, lambda out, x: (x * sg.cos(x) - sg.sin(x)) / x**2),
    "exprel": (lambda x: math.expm1(x) / x, lambda out, x: (x * exp(x) - exp(x) + 1) / x**2),
    "cosc": (lambda x: (1 - math.cos(x)) / x**2, lambda out, x: sg.sin(x) / x**2 - 2 * out / x),
    "gap": (lambda x: math.sqrt(x * x + 1) - x, lambda out, x: x / sqrt(x * x + 1) - 1),
    "expanded": (lambda x: x**3 - 3 * x**2 + 3 * x - 1, lambda out, x: 3 * (x - 1) ** 2),
    "naive_gelu": (
        lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
        lambda out, x: sg.erfc(-x / math.sqrt(2)) / 2 + x * exp(-x * x / 2) / math.sqrt(2 * pi),
    ),
    "mish": (
        lambda x: x * math.tanh(math.log(1 + math.exp(x))),
        lambda out, x: (t := sg.tanh(sg.softplus(x))) + x * (1 - t * t) * sg.sigmoid(x),
    ),
    "log_miss": (lambda x: math.log(1 - 1 / (1 + math.exp(-x))), lambda out, x: -sg.sigmoid(x)),
    # Narrow domains
    "logit": (lambda p: math.log(p / (1 - p)), lambda out, p: 1 / (p * (1 - p))),
    "entropy": (lambda p: -p * math.log(p), lambda out, p: -log(p) - 1),
    "sliver": (lambda x: math.asin(100 * (x - 2.5)), lambda out, x: 100 / sg.cos(out)),
    "speck": (lambda x: math.sqrt(1e-6 - x * x), lambda out, x: -x / out),
    "far_arch": (lambda x: ((x - 100) * (101 - x)) ** 0.5, lambda out, x: (100.5 - x) / out),
    "log_log": (lambda x: math.log(math.log(x)), lambda out, x: 1 / (x * log(x))),
    # Several inputs
    "atan2": (math.atan2, lambda out, y, x: (x / (x * x + y * y), -y / (x * x + y * y))),
    "hypot": (math.hypot, lambda out, a, b: (a / out, b / out)),
    "guarded_pow": (
        lambda x, n: x**n,
        lambda out, x, n: (n * x ** (n - 1), sg.or_undefined(lambda: out * log(x))),
    ),
    "geometric_mean": (lambda a, b: math.sqrt(a * b), lambda out, a, b: (b / out / 2, a / out / 2)),
    "first_max": (max, lambda out, a, b: (a >= b, a < b)),
    "bce_of_sigmoid": (
        lambda z, y: -y * math.log(p := 1 / (1 + math.exp(-z))) - (1 - y) * math.log(1 - p),
        lambda out, z, y: (sg.sigmoid(z) - y, -z),
    ),
    "log_base": (math.log, lambda out, x, b: (1 / (x * log(b)), -out / (b * log(b)))),
    "logaddexp": (
        lambda a, b: math.log(math.exp(a) + math.exp(b)),
        lambda out, a, b: (exp(a - out), exp(b - out)),
    ),
    "distance": (lambda a, b: abs(a - b), lambda out, a, b: (sign(a - b), sign(b - a))),
    "remainder": (lambda a, b: a % b, lambda out, a, b: (1, -(a // b))),
    "bce": (
        lambda p, t: -t * math.log(p) - (1 - t) * math.log(1 - p),
        lambda out, p, t: ((p - t) / (p * (1 - p)), log(1 - p) - log(p)),
    ),
    "swish": (
        lambda x, b: x / (1 + math.exp(-b * x)),
        lambda out, x, b: (b * out + sg.sigmoid(b * x) * (1 - b * out), out * (x - out)),
    ),
    # Labels, float32, and three inputs
    "bce_by_class": (
        lambda p, y: -math.log(p if y == 1 else 1 - p),
        lambda out, p, y: (1 / (1 - y - p), None),
    ),
    "hinge": (lambda s, y: max(0, 1 - y * s), lambda out, s, y: (where(y * s < 1, -y, 0.0), None)),
    "single_tanh": (lambda x: np.tanh(np.float32(x)), lambda out, x: 1 - out * out),
    "single_softplus": (lambda x: np.log(1 + np.exp(np.float32(x))), lambda out, x: sg.sigmoid(x)),
    "single_partial": (math.sin, lambda out, x: np.cos(np.float32(x))),
    "lerp": (lambda a, b, t: a + t * (b - a), lambda out, a, b, t: (1 - t, t, b - a)),
}


def right_rule(name):
    return sg.define_op(name, *RIGHT[name])


def planted(rule):
    """(kind, spoiled rule) for each kind of mistake that changes what `rule` computes."""

    def only(position, change):
        def partials(out, *xs):
            found = list(rule.partials(out, *xs))
            found[position] = change(found[position], xs)
            return tuple(found)

        return partials

    def side(xs):
        return rule.kinks(*xs) if rule.kinks else xs[0] - 1

    def swapped(out, *xs):
        found = rule.partials(out, *xs)
        return (*found[:-2], found[-1], found[-2])

    mistakes = []
    for i in range(rule.arity or 2):
        mistakes += [
            ("sign", only(i, lambda d, xs: -d)),
            ("factor", only(i, lambda d, xs: 2 * d)),
            ("0.01%", only(i, lambda d, xs: 1.0001 * d)),
            ("branch", only(i, lambda d, xs: d + 0.01 if side(xs) < 0 else d)),
            ("branch 0.01%", only(i, lambda d, xs: 0.9999 * d if side(xs) > 0 else d)),
        ]
    if rule.arity != 1:
        mistakes.append(("swapped", swapped))
    mistakes.append(("out for x", lambda out, x, *rest: rule.partials(out, out, *rest)))
    mistakes.append(("x for out", lambda out, x, *rest: rule.partials(x, x, *rest)))
    for kind, partials in mistakes:
        if _differs(rule, partials):
            partials.__wrapped__ = rule.partials  # for the names of the inputs
            yield (
                kind,
                Rule(rule.name, rule.forward, partials, arity=rule.arity, domain=rule.domain),
            )


def _differs(rule, partials):
    """Negating a zero, or swapping the partials of a sum, plants nothing."""
    rng = Random(0)
    for _ in range(200):
        xs = [rng.uniform(-3, 3) for _ in range(rule.arity or 2)]
        try:
            out = rule(*xs)
            pairs = list(zip(rule.partials(out, *xs), partials(out, *xs), strict=True))
        except (ArithmeticError, ValueError):
            continue
        if any(abs(a - b) > 1e-5 * abs(a) + 1e-12 for a, b in pairs):
            return True
    return False
