"""Wrong rules as students write them, each with words that its diagnosis must contain."""

import math
from math import cos, exp, log, sin, sqrt, tanh

import numpy as np

import stepgrad as sg


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


WRONG = {
    # No value where the function is smooth, ties, and single points
    "relu_by_out": (
        lambda x: max(x, 0),
        lambda out, x: x / out,
        "undefined partial: it fails for x < 0",
    ),
    "mul_by_out": (lambda a, b: a * b, lambda out, a, b: (out / a, out / b), "where an input is 0"),
    "unguarded_pow": (
        lambda x, n: x**n,
        lambda out, x, n: (n * x ** (n - 1), out * log(x)),
        "or_undefined",
    ),
    "numpy_square": (np.square, lambda out, x: 2 * np.float64(out) / x, "undefined partial"),
    "infinite": (lambda x: x, lambda out, x: math.inf, "undefined partial"),
    "max_twice": (max, lambda out, a, b: (a >= b, b >= a), "add up to 2"),
    "min_never": (min, lambda out, a, b: (a < b, b < a), "add up to 0"),
    "max_of_three": (max, lambda out, a, b, c: (a == out, b == out, c == out), "tie mishandled"),
    "wrong_at_a_tie": (lambda a, b: a * b, lambda out, a, b: (b * (a != b), a), "only at a = b"),
    "second_at_zero": (
        lambda x: x * x,
        lambda out, x: sg.where(abs(x) > 0, 2 * x, 0.0),
        "as a graph",
    ),
    "second_by_relu": (lambda x: x * x / 2, lambda out, x: sg.relu(x) - sg.relu(-x), "as a graph"),
    "second_of_cos": (cos, lambda out, x: sg.where(x > 0, -1, 1) * sg.sin(abs(x)), "as a graph"),
    # Near misses
    "log_eps": (log, lambda out, x: 1 / (x + 1e-8), "small constant added: write x in place of"),
    "eps_in_forward": (lambda x: log(x + 1e-8), lambda out, x: 1 / x, "close but not exact"),
    "sqrt_eps": (sqrt, lambda out, x: 0.5 / (out + 1e-7), "small constant added"),
    # Calculus
    "inner": (lambda x: sin(x * x), lambda out, x: cos(x * x), "inner derivative forgotten"),
    "inner_numpy": (lambda x: np.exp(-(x**2)), lambda out, x: out, "inner derivative forgotten"),
    "inner_asin": (
        lambda x: math.asin(x**3),
        lambda out, x: 1 / sqrt(1 - x**6),
        "inner derivative",
    ),
    "inner_hypot": (
        lambda a, b: sqrt(a * a + b * b),
        lambda out, a, b: (0.5 / out, 0.5 / out),
        "inner derivative",
    ),
    "outer": (lambda x: exp(sin(x)), lambda out, x: cos(x), "outer derivative forgotten"),
    "product": (
        lambda x: x * sigmoid(x),
        lambda out, x: sigmoid(x),
        "missing term: in the product rule",
    ),
    "product_naive": (
        lambda x: x**2 * sin(x),
        lambda out, x: 2 * x * cos(x),
        "product rule forgotten",
    ),
    "quotient": (lambda x: sin(x) / x, lambda out, x: (x * cos(x) - sin(x)) / x, "not squared"),
    "quotient_plus": (lambda x: exp(x) / x, lambda out, x: (x + 1) * exp(x) / x**2, "wrong sign"),
    "exponent": (lambda x: x**3, lambda out, x: 3 * x**3, "exponent not lowered"),
    "exponent_spelled": (lambda x: x * x * x, lambda out, x: 3 * x * x * x, "exponent not lowered"),
    "exponent_n": (
        math.pow,
        lambda out, x, n: (n * x**n, sg.or_undefined(lambda: out * log(x))),
        "exponent not lowered",
    ),
    "exponential": (lambda x: 2**x, lambda out, x: x * 2 ** (x - 1), "power rule used"),
    # The pen
    "tanh_unsquared": (tanh, lambda out, x: 1 - out, "square missing"),
    "tanh_plus": (tanh, lambda out, x: 1 + out**2, "wrong sign"),
    "tanh_as_sigmoid": (tanh, lambda out, x: out * (1 - out), "derivative of sigmoid"),
    "tanh_twice": (tanh, lambda out, x: 1 - tanh(out) ** 2, "function applied twice"),
    "sigmoid_twice": (sigmoid, lambda out, x: sigmoid(out) * (1 - sigmoid(out)), "applied twice"),
    "asin_no_root": (math.asin, lambda out, x: 1 / (1 - x * x), "square root missing"),
    # float32, and a label
    "single": (lambda x: np.tanh(np.float32(x)), lambda out, x: 1 - out, "square missing"),
    "label": (lambda p, y: (p - y) ** 2, lambda out, p, y: (p - y, None), "0.5 times"),
}
