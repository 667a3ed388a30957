"""Activations and losses from courses. A wrong one has the words that would name its bug."""

import math
from math import atan, cos, cosh, exp, log, pi, sin, sinh, sqrt, tan, tanh

import numpy as np

import stepgrad as sg

L, A, C = 1.0507, 1.6733, math.sqrt(2 / math.pi)


def sig(x):
    return 1 / (1 + exp(-x))


def selu(x):
    return L * x if x > 0 else L * A * (exp(x) - 1)


def gelu(x):
    return 0.5 * x * (1 + tanh(C * (x + 0.044715 * x**3)))


def gelu_slope(x, k=3):
    t = tanh(C * (x + 0.044715 * x**3))
    return 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * C * (1 + k * 0.044715 * x * x)


def softplus(x):
    return math.log1p(exp(x))


def mish(x):
    return x * tanh(softplus(x))


def huber(p, t):
    return (p - t) ** 2 / 2 if abs(p - t) <= 1 else abs(p - t) - 0.5


def gauss(x, m, s):
    return log(s) + (x - m) ** 2 / (2 * s * s)


def focal(p):
    return -((1 - p) ** 2) * log(p)


def clip(x, low, high):
    return min(max(x, low), high)


def logit_loss(z, y):
    return max(z, 0) - z * y + log(1 + exp(-abs(z)))


RIGHT = [
    (selu, lambda out, x: L if x > 0 else out + L * A),
    (gelu, lambda out, x: gelu_slope(x)),
    (mish, lambda out, x: tanh(softplus(x)) + x * sig(x) / cosh(softplus(x)) ** 2),
    (huber, lambda out, p, t: (clip(p - t, -1, 1), -clip(p - t, -1, 1))),
    (huber, lambda out, p, t: (clip(p - t, -1, 1), None)),
    (gauss, lambda out, x, m, s: ((x - m) / s**2, (m - x) / s**2, 1 / s - (x - m) ** 2 / s**3)),
    (focal, lambda out, p: 2 * (1 - p) * sg.log(p) - (1 - p) ** 2 / p),
    (logit_loss, lambda out, z, y: (sg.sigmoid(z) - y, -z)),
    (logit_loss, lambda out, z, y: (sig(z) - y, None)),
    (lambda z, y: log(1 + exp(-y * z)), lambda out, z, y: (-y * sig(-y * z), -z * sig(-y * z))),
    (lambda x: log(sig(x)), lambda out, x: 1 - sg.exp(out)),
    (lambda x: (sqrt(x * x + 1) - 1) / 2 + x, lambda out, x: x / (2 * sg.sqrt(x * x + 1)) + 1),
    (lambda x: x / sqrt(1 + x * x), lambda out, x: (1 + x * x) ** -1.5),
    (lambda x: x * tanh(x), lambda out, x: sg.tanh(x) + x * (1 - sg.tanh(x) ** 2)),
    (lambda x: max(x, 0) ** 2, lambda out, x: 2 * sg.relu(x)),
    (lambda x: x * abs(x), lambda out, x: 2 * abs(x)),
    (lambda x: abs(x) ** 3, lambda out, x: 3 * x * abs(x)),
    (lambda x: x**x, lambda out, x: out * (log(x) + 1) if x > 0 else math.nan, (0, None)),
    (lambda x: clip(0.2 * x + 0.5, 0, 1), lambda out, x: 0.2 * (0 < out < 1)),
    (lambda x: math.copysign(math.log1p(abs(x)), x), lambda out, x: 1 / (1 + abs(x))),
    (lambda x: (exp(x) - exp(-x)) / (exp(x) + exp(-x)), lambda out, x: 1 - out**2),
    (lambda x: np.where(x > 0, x, 0.1 * x), lambda out, x: np.where(x > 0, 1, 0.1)),
    (lambda x: log(x + 1e-8), lambda out, x: 1 / (x + 1e-8)),
    (lambda x: np.float32(1) / (1 + np.exp(-np.float32(x))), lambda out, x: out * (1 - out)),
    (lambda a, b: np.float32(a) * np.float32(b), lambda out, a, b: (b, a)),
    (lambda x: 1 / tan(x), lambda out, x: -1 - out * out),
    (min, lambda out, a, b: (0.5, 0.5) if a == b else (a < b, b < a)),
    (lambda a, b: a * b / (a + b), lambda out, a, b: ((b / (a + b)) ** 2, (a / (a + b)) ** 2)),
    (lambda a, b: exp(a) / (exp(a) + exp(b)), lambda o, a, b: (o * (1 - o), -o * (1 - o))),
    (lambda p, q: p * log(p / q), lambda out, p, q: (sg.log(p / q) + 1, -p / q)),
    (lambda m, v, e: m + sqrt(v) * e, lambda out, m, v, e: (1, e / (2 * sqrt(v)), sqrt(v))),
    (lambda a, b: a * sig(b), lambda out, a, b: (sg.sigmoid(b), out * (1 - sg.sigmoid(b)))),
    (lambda x, a: x if x > 0 else a * x, lambda out, x, a: (1, 0) if x > 0 else (a, x)),
    (lambda a, b, c: sqrt(a * a + b * b + c * c), lambda o, a, b, c: (a / o, b / o, c / o)),
    (lambda r, y: exp(r) - y * r, lambda out, r, y: (sg.exp(r) - y, None)),
]

WRONG = [
    (selu, lambda out, x: 1 if x > 0 else out + L * A, "x > 0"),
    (selu, lambda out, x: L if x > 0 else L * (out + A), "x < 0|x ≤ 0"),
    (lambda x: x if x > 0 else exp(x) - 1, lambda out, x: 1 if x > 0 else x + 1, "x < 0"),
    (lambda x: max(x, 0.01 * x), lambda out, x: 1 if x > 0 else -0.01, "sign flipped"),
    (lambda x: max(x, 0), lambda out, x: x < 0, "branches swapped"),
    (lambda x: max(x, 0), lambda out, x: out >= 0, "x < 0"),
    (lambda x: max(x, 0), lambda out, x: out, "result itself"),
    (lambda x: clip(x, 0, 6), lambda out, x: x > 0, "above about 6"),
    (gelu, lambda out, x: gelu_slope(x, 1), "exponent not brought down"),
    (gelu, lambda out, x: 0.5 * (1 + tanh(C * (x + 0.044715 * x**3))), "product rule"),
    (mish, lambda out, x: tanh(softplus(x)) + x / cosh(softplus(x)) ** 2, "inner derivative"),
    (mish, lambda out, x: tanh(softplus(x)), "product rule"),
    (softplus, lambda out, x: 1 / (1 + exp(x)), "inner derivative|wrong sign"),
    (softplus, lambda out, x: sig(out), "output used for input"),
    (sig, lambda out, x: x * (1 - x), "input used for output"),
    (sig, lambda out, x: out * (1 + out), "wrong sign"),
    (sig, lambda out, x: 1 - out**2, "derivative of tanh"),
    (sig, lambda out, x: exp(-x) / (1 + exp(-x)), "not squared|square missing"),
    (lambda x: x * sig(x), lambda out, x: x * sig(x) * (1 - sig(x)), "product rule"),
    (lambda x: x * sig(x), lambda out, x: out + sig(x) * (1 + out), "wrong sign|sign flipped"),
    (tanh, lambda out, x: (1 - out) ** 2, "square misplaced"),
    (tanh, lambda out, x: 1 / cosh(x), "square missing"),
    (np.tanh, lambda out, x: 1 - np.tanh(out) ** 2, "applied twice"),
    (lambda x: tanh(3 * x), lambda out, x: 1 - out**2, "inner derivative"),
    (lambda x: x / (1 + abs(x)), lambda out, x: 1 / (1 + abs(x)), "not squared|square missing"),
    (atan, lambda out, x: 1 / (1 - x**2), "wrong sign"),
    (math.acos, lambda out, x: 1 / sqrt(1 - x * x), "sign flipped"),
    (math.asinh, lambda out, x: 1 / (x * x + 1), "square root missing"),
    (cosh, lambda out, x: -sinh(x), "sign flipped"),
    (tan, lambda out, x: 1 / sin(x) ** 2, "cos(x) in place of sin(x)"),
    (math.log10, lambda out, x: 1 / x, "constant factor"),
    (lambda x: 10**x, lambda out, x: out, "logarithm missing"),
    (lambda x: 1 / x, lambda out, x: log(abs(x)), "integrated"),
    (lambda x: x**-2, lambda out, x: -2 * x**-1, "exponent raised"),
    (sqrt, lambda out, x: 0.5 * x**0.5, "exponent not lowered"),
    (lambda x: (2 * x + 1) ** 4, lambda out, x: 8 * (2 * x + 1) ** 4, "exponent not lowered"),
    (lambda x: log(1 + x * x), lambda out, x: 1 / (1 + x * x), "inner derivative"),
    (lambda x: log(cosh(x)), lambda out, x: 1 / cosh(x), "inner derivative"),
    (lambda x: cos(x) ** 2, lambda out, x: 2 * cos(x), "inner derivative"),
    (lambda x: x * log(x), lambda out, x: log(x), "product rule"),
    (lambda x: x * exp(-x), lambda out, x: exp(-x) + out, "inner derivative|sign"),
    (math.erf, lambda out, x: 2 / sqrt(pi) * exp(x * x), "wrong sign"),
    (focal, lambda out, p: -((1 - p) ** 2) / p, "product rule"),
    (lambda a, b: a / b, lambda out, a, b: (1 / b, -a / b), "not squared"),
    (lambda a, b: a - b, lambda out, a, b: (1, 1), "sign flipped"),
    (math.atan2, lambda o, y, x: (-y / (x * x + y * y), x / (x * x + y * y)), "swapped"),
    (huber, lambda out, p, t: (p - t, t - p), "one branch"),
    (
        gauss,
        lambda o, x, m, s: ((x - m) / s**2, (m - x) / s**2, -((x - m) ** 2) / s**3),
        "missing term",
    ),
    (lambda a, b: max(a, b), lambda out, a, b: (out == a, out == b), "tie mishandled"),
    (abs, lambda out, x: x / (out + 1e-6), "small constant"),
    (lambda x: x**3, lambda out, x: 3 * out / x, "undefined partial"),
    (lambda x, a: x if x > 0 else a * x, lambda out, x, a: (1 if x > 0 else a, x), "x > 0"),
    (logit_loss, lambda out, z, y: (y - sig(z), None), "sign flipped"),
    (lambda x: np.exp(np.float32(2 * x)), lambda out, x: out, "inner derivative|0.5 times"),
    (lambda x: sin(x) * exp(2 * x), lambda out, x: (sin(x) - cos(x)) * exp(2 * x), "two slips"),
]
