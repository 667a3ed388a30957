"""Rules that the checker was not built with. A wrong one has words for its bug."""

import math
from math import atan, cos, cosh, exp, log, pi, sin, sinh, sqrt, tan, tanh

import numpy as np

import stepgrad as sg


def sig(x):
    return 1 / (1 + exp(-x))


def celu(x):
    return max(0, x) + min(0, 2 * (exp(x / 2) - 1))


def shrink(x):
    return x - 0.5 if x > 0.5 else x + 0.5 if x < -0.5 else 0


def pinball(p, t):
    return max(0.9 * (t - p), 0.1 * (p - t))


def density(x, s):
    return exp(-x * x / (2 * s * s)) / (s * sqrt(2 * pi))


def cosine(a, b):
    return a / math.hypot(a, b)


def nll(z, y):
    return -(y * np.log(sig(z)) + (1 - y) * np.log(1 - sig(z)))


def smoothstep(x):
    return 0 if x < 0 else 1 if x > 1 else 3 * x**2 - 2 * x**3


RIGHT = [
    (celu, lambda out, x: 1 if x > 0 else exp(x / 2)),
    (shrink, lambda out, x: abs(x) > 0.5),
    (pinball, lambda out, p, t: (-0.9, 0.9) if t > p else (0.1, -0.1)),
    (density, lambda out, x, s: (-x / s**2 * out, out * (x * x / s**3 - 1 / s))),
    (cosine, lambda o, a, b: (b * b / (a * a + b * b) ** 1.5, -a * b / (a * a + b * b) ** 1.5)),
    (nll, lambda out, z, y: (sig(z) - y, -z)),
    (nll, lambda out, z, y: (sig(z) - y, None)),
    (smoothstep, lambda out, x: sg.where((x > 0) & (x < 1), 6 * x * (1 - x), 0.0)),
    (lambda x: x * sig(1.702 * x), lambda out, x: (s := sig(1.702 * x)) + 1.702 * out * (1 - s)),
    (lambda x: (x + sqrt(x * x + 4)) / 2, lambda out, x: out * out / (out * out + 1)),
    (lambda x: 1.7159 * tanh(2 * x / 3), lambda out, x: 2 / 3 * (1.7159 - out * out / 1.7159)),
    (lambda x: exp(-exp(-x)), lambda out, x: out * sg.exp(-x)),
    (lambda x: 2 * atan(tanh(x / 2)), lambda out, x: 1 / sg.cosh(x)),
    (lambda x: 1 - exp(-exp(x)), lambda out, x: sg.exp(x - sg.exp(x))),
    (lambda x: x * cos(x), lambda out, x: sg.cos(x) - x * sg.sin(x)),
    (lambda x: sqrt(abs(x)), lambda out, x: out / (2 * x)),
    (lambda x: x - math.floor(x + 0.5), lambda out, x: 1),
    (lambda x: np.clip(x, -1, 1), lambda out, x: float(-1 <= x <= 1)),
    (lambda x: np.sqrt(np.float32(x)), lambda out, x: 0.5 / out),
    (lambda x: np.float32(x) * np.sin(np.float32(x)), lambda out, x: sin(x) + x * cos(x)),
    (lambda a, b: np.logaddexp(a, b), lambda out, a, b: (sg.sigmoid(a - b), sg.sigmoid(b - a))),
    (lambda a, b: max(0, 1 - a + b), lambda out, a, b: (-(out > 0), out > 0)),
    (lambda a, b, c: max(a, b, c), lambda o, a, b, c: np.eye(3)[np.argmax([a, b, c])]),
    (
        lambda g, v: g / (sqrt(v) + 1e-8),
        lambda o, g, v: (1 / (sqrt(v) + 1e-8), -o / (sqrt(v) + 1e-8) / (2 * sqrt(v))),
    ),
    (lambda m, v: (m * m + exp(v) - 1 - v) / 2, lambda out, m, v: (m, (sg.exp(v) - 1) / 2)),
]

WRONG = [
    (celu, lambda out, x: 1 if x > 0 else 2 * exp(x / 2), "inner derivative|x < 0"),
    (celu, lambda out, x: exp(x / 2) if x > 0 else 1, "branches swapped"),
    (shrink, lambda out, x: x > 0.5, "below about -0.5"),
    (pinball, lambda out, p, t: (-0.9, 0.9) if t > p else (-0.1, 0.1), "sign flipped"),
    (density, lambda out, x, s: (-x / s**2 * out, out * x * x / s**3), "missing term"),
    (density, lambda out, x, s: (-x / s * out, 0), "square missing|missing factor|extra factor"),
    (cosine, lambda out, a, b: (1 / math.hypot(a, b), 0), "missing term"),
    (nll, lambda out, z, y: (y - sig(z), None), "sign flipped"),
    (nll, lambda out, z, y: (z - y, None), "sigmoid"),
    (smoothstep, lambda out, x: 6 * x - 6 * x * x, "one branch"),
    (smoothstep, lambda out, x: 6 * x - 6 * x**3 if 0 < x < 1 else 0, "exponent"),
    (lambda x: x * sig(1.702 * x), lambda out, x: (s := sig(1.702 * x)) + out * (1 - s), "inner"),
    (lambda x: (x + sqrt(x * x + 4)) / 2, lambda out, x: (1 + 0.5 / sqrt(x * x + 4)) / 2, "inner"),
    (
        lambda x: 1.7159 * tanh(2 * x / 3),
        lambda out, x: 1.7159 * 2 / 3 * (1 - out**2),
        "scaled out",
    ),
    (lambda x: exp(-exp(-x)), lambda out, x: out, "inner derivative"),
    (lambda x: x * cos(x), lambda out, x: cos(x) + x * sin(x), "sign"),
    (lambda x: x * cos(x), lambda out, x: -sin(x), "product rule"),
    (lambda x: x * x * exp(x), lambda out, x: 2 * x * exp(x), "product rule"),
    (lambda x: log(x) / x, lambda out, x: (log(x) - 1) / x**2, "sign flipped"),
    (lambda x: x / (1 + x * x), lambda out, x: 1 / (2 * x), "quotient rule"),
    (lambda x: (x - 1) / (x + 1), lambda out, x: 2 / (x + 1), "not squared"),
    (lambda x: x**5, lambda out, x: 5 * x**5, "exponent not lowered"),
    (lambda x: x**1.5, lambda out, x: x**0.5, "not brought down"),
    (lambda x: 1 / x, lambda out, x: -out, "not squared|square missing"),
    (lambda x: 1 / sqrt(x), lambda out, x: -0.5 / sqrt(x), "exponent"),
    (lambda x: sin(x) ** 3, lambda out, x: 3 * sin(x) ** 2, "inner derivative"),
    (lambda x: np.log(np.sin(x)), lambda out, x: np.cos(x), "outer derivative"),
    (lambda x: sqrt(1 + exp(x)), lambda out, x: 1 / (2 * out), "inner derivative"),
    (exp, lambda out, x: exp(out), "applied twice"),
    (sqrt, lambda out, x: 0.5 / sqrt(out), "applied twice"),
    (lambda x: (exp(2 * x) - 1) / (exp(2 * x) + 1), lambda out, x: 1 - out, "square missing"),
    (lambda x: (exp(2 * x) - 1) / (exp(2 * x) + 1), lambda out, x: 1 + out * out, "wrong sign"),
    (sig, lambda out, x: out * (out - 1), "sign flipped"),
    (sig, lambda out, x: 1 - out, "missing factor"),
    (tan, lambda out, x: 1 - out**2, "wrong sign"),
    (sinh, lambda out, x: cos(x), "cosh(x) in place"),
    (math.atanh, lambda out, x: 1 / (1 + x * x), "wrong sign"),
    (lambda x: 1 / cosh(x), lambda out, x: -out * tan(x), "tanh(x) in place"),
    (math.log1p, lambda out, x: 1 / x, "missing 1"),
    (log, lambda out, x: 1 / out, "output used for input"),
    (log, lambda out, x: 1 / max(x, 1e-3), "one branch"),
    (lambda x: 1 / x, lambda out, x: -1 / (x * x + 1e-9), "small constant"),
    (lambda a, b: a * b * b, lambda out, a, b: (out / a, 2 * out / b), "undefined partial"),
    (min, lambda out, a, b: (a <= b, b <= a), "tie mishandled"),
    (min, lambda out, a, b: (a > b, a <= b), "swapped"),
    (lambda a, b: (a - b) ** 2, lambda out, a, b: (2 * (a - b), 2 * (a - b)), "sign flipped"),
    (lambda a, b: np.logaddexp(a, b), lambda out, a, b: (exp(a), exp(b)), "outer derivative"),
    (lambda m, v: (m * m + exp(v) - 1 - v) / 2, lambda out, m, v: (m, exp(v) / 2), "term"),
    (lambda x: np.sqrt(np.float32(x)), lambda out, x: 1 / out, "2 times"),
    (lambda x: x**3 + x, lambda out, x: sg.where(abs(x) > 0, 3 * x * x + 1, x + 1), "as a graph"),
]
