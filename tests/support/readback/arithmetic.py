"""A calculator for printed equations. It knows how far rounding can move each result.

It reads the terminal's notation, with a matrix on one line as ⟦1, 2; 3, 4⟧ and a blank as □.
"""

import math
import re
from itertools import product
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

ROUNDING = 5.1e-4  # of a number with four significant digits
NOISE = 1e-12
NUMBER = r"\d+\.?\d*(?:e-?\d+)?"


class WrongMathematics(AssertionError):
    """An equation was read, and it is false."""


class Rounded(NamedTuple):
    value: np.ndarray
    error: np.ndarray


def exact(value):
    value = np.asarray(value, float)
    return Rounded(value, NOISE * abs(value))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erfc = np.vectorize(math.erfc)
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "log2", "log10", "arctan")},
    "atan": np.arctan,
    **{"max": np.maximum, "min": np.minimum, "σ": sigmoid, "sigmoid": sigmoid, "erfc": erfc},
    "ln": np.log,
    "sech^(2)": lambda x: np.cosh(x) ** -2,
    "√": np.sqrt,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "where": lambda condition, a, b: np.where(condition > 0, a, b),
    "Σ": lambda *terms: sum(terms),
    "Σi": None,
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=0),
}


def apply(function, *arguments):
    """The error is the sum of what each argument's error can do."""
    values = [argument.value for argument in arguments]
    with np.errstate(all="ignore"):
        value = np.asarray(function(*values), float)
        error = NOISE * abs(value)
        for at, (middle, reach) in enumerate(arguments):
            ends = [function(*values[:at], middle + x, *values[at + 1 :]) for x in (reach, -reach)]
            error = error + np.nan_to_num(np.fmax(*(abs(end - value) for end in ends)))
    return Rounded(value, error)


def times(a, b):
    if not (a.value.ndim and b.value.ndim):
        return apply(np.multiply, a, b)
    if a.value.shape[1] != b.value.shape[0]:
        raise WrongMathematics(f"a {a.value.shape} matrix times a {b.value.shape} one")
    return Rounded(a.value @ b.value, abs(a.value) @ b.error + a.error @ (abs(b.value) + b.error))


def slope(function):
    return lambda x: (function(x + 1e-6) - function(x - 1e-6)) / 2e-6


class Calculator:
    """Recursive descent with the usual order of operations. It adds no brackets of its own."""

    def __init__(self, tokens):
        self.tokens, self.open_bars = [*tokens, "end"], 0

    def take(self, *signs):
        if isinstance(self.tokens[0], str) and self.tokens[0] in signs:
            return self.tokens.pop(0)
        return None

    def sum_until(self, *ends):
        result = self.term()
        while sign := self.take("+", "-"):
            result = apply(np.add if sign == "+" else np.subtract, result, self.term())
        end = self.take(*ends)
        assert end, f"expected one of {ends} before {self.tokens}"
        return result, end

    def term(self):
        result = self.signed()
        while True:
            ahead = self.tokens[0]
            if sign := self.take("/", "÷", "⊙"):
                result = apply(np.multiply if sign == "⊙" else np.divide, result, self.signed())
            elif self.take("×", "·") or isinstance(ahead, Rounded) or self.starts_a_factor(ahead):
                result = times(result, self.signed())
            else:
                return result

    def starts_a_factor(self, token):
        return token in ("(", "⟦", *FUNCTIONS) or (token == "|" and not self.open_bars)

    def signed(self):
        if self.take("-"):
            return apply(np.negative, self.signed())
        result = self.atom()
        if self.take("ᵀ"):
            return Rounded(result.value.T, result.error.T)
        return apply(np.power, result, self.signed()) if self.take("^") else result

    def atom(self):
        token = self.tokens.pop(0)
        if isinstance(token, Rounded):
            return token
        if token == "(":
            return self.sum_until(")")[0]
        if token == "|":
            self.open_bars += 1
            inside, _ = self.sum_until("|")
            self.open_bars -= 1
            return apply(np.abs, inside)
        if token == "⟦":
            rows = self.rows_until("⟧")
            if rows[0][0].value.ndim:
                return Rounded(*(np.vstack([row[0][part] for row in rows]) for part in (0, 1)))
            cells = np.array(rows)
            return Rounded(cells[..., 0], cells[..., 1])
        if token == "Σi":  # over the outputs, which are the rows
            return Rounded(*(part.sum(axis=0, keepdims=True) for part in self.signed()))
        function = slope(FUNCTIONS[token]) if self.take("′") else FUNCTIONS[token]
        if self.take("("):
            return apply(function, *self.rows_until(")")[0])
        if token == "Σ":  # over the samples, which are the columns
            return Rounded(*(part.sum(axis=1, keepdims=True) for part in self.atom()))
        return apply(function, self.atom())

    def rows_until(self, last):
        rows, end = [[]], None
        while end != last:
            cell, end = self.sum_until(",", ";", last)
            rows[-1].append(cell)
            rows += [[]] * (end == ";")
        return rows


def tidy(side):
    # An entry of a layer is w[2]₃,₁ as text, and w3,1[2] when typeset. Its label is w2[3,1].
    side = re.sub(r"(?<=[wbzaδ\u0304])(\d+(?:,\d+)?)\[(\d+)\]", r"\2[\1]", side)
    level = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
    side = re.sub(
        r"\[(\d+)\]([₀-₉]+(?:,[₀-₉]+)?)", lambda x: f"{x[1]}[{x[2].translate(level)}]", side
    )
    lowered = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
    side = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"^({power[0].translate(lowered)})", side)
    side = re.sub("(?<=[])])[₀-₉₋]+", lambda index: normalize("NFKC", index[0]), side)
    return re.sub("Σ ?[ᵢi]", "Σi", side).replace("−", "-").replace("δ_", "δ").strip()


def readings(side, symbols):
    """What `side` can come to: more than one number only if a symbol has several meanings."""
    meanings = {"π": [math.pi], "e": [math.e], **symbols}
    words = sorted((x for x in (*meanings, *FUNCTIONS) if x in side), key=len, reverse=True)
    choices = []
    for token in re.findall("|".join([NUMBER, *map(re.escape, words), r"\S"]), side):
        if token in meanings:
            choices.append([exact(meaning) for meaning in meanings[token]])
        elif re.fullmatch(NUMBER, token):
            choices.append([Rounded(np.array(float(token)), np.array(ROUNDING * float(token)))])
        elif token in FUNCTIONS or token in "+-×·⊙/÷^ᵀ′()|⟦⟧,;":
            choices.append([token])
        else:
            raise WrongMathematics(f"{side} names something that the graph does not have")
    return [Calculator(tokens).sum_until("end")[0] for tokens in product(*choices)]


def agree(a, b):
    close = a.value.shape == b.value.shape or a.value.size == b.value.size == 1
    return close and bool(np.all(abs(a.value - b.value) <= 1.1 * (a.error + b.error) + 1e-9))


def sides_of(line):
    return [tidy(side) for side in line.split("=")]


def check(lines, symbols, finals=None):
    """Every side of a line equals the last one, and each of `finals` ends on its number.

    `symbols` gives the numbers that each name may stand for.
    """
    last = {}
    for line in lines:
        sides = [side for side in sides_of(line) if "□" not in side]
        found = [readings(side, symbols) for side in sides]
        if not any(all(any(agree(x, end) for x in side) for side in found) for end in found[-1]):
            numbers = [[x.value.tolist() for x in side] for side in found]
            raise WrongMathematics(f"{line}\nhas sides that come to {numbers}")
        last[sides[0]] = found[-1]
    for name, number in (finals or {}).items():
        if not any(agree(shown, exact(number)) for shown in last.get(name, [])):
            raise WrongMathematics(f"{name} is {number}, but is left at {last.get(name)}")
