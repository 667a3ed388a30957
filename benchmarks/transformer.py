"""A step of a one-layer transformer on one sequence: compiled, eager, and in micrograd."""

import math
import random
import sys
import time
from functools import reduce
from types import SimpleNamespace

import micrograd.engine
import numpy as np

import stepgrad
from stepgrad import nn

TOKENS, LENGTH, SIZE, HEADS, RATE = 27, 8, 16, 4, 0.01
SHAPES = {
    "token": (TOKENS, SIZE),
    "place": (LENGTH, SIZE),
    **dict.fromkeys(["query", "key", "value", "mix"], (SIZE, SIZE)),
    "widen": (4 * SIZE, SIZE),
    "narrow": (SIZE, 4 * SIZE),
    "out": (TOKENS, SIZE),
}


def linearised(function, derivative):
    """micrograd has no exp or log. A tangent line has the same value and gradient."""
    return lambda x: x * (slope := derivative(x.data)) + (function(x.data) - slope * x.data)


MICROGRAD = SimpleNamespace(
    Value=micrograd.engine.Value,
    dot=lambda xs, ys: reduce(lambda a, b: a + b, [x * y for x, y in zip(xs, ys, strict=True)]),
    pick=lambda options, index: options[index],
    exp=linearised(math.exp, math.exp),
    log=linearised(math.log, lambda x: 1 / x),
)


class Transformer(nn.Module):
    def __init__(self, engine):
        self.engine, draw = engine, random.Random(0)
        self.weights = {
            name: [[engine.Value(draw.gauss(0, 0.1)) for _ in range(n)] for _ in range(m)]
            for name, (m, n) in SHAPES.items()
        }

    def linear(self, name, x):
        return [self.engine.dot(row, x) for row in self.weights[name]]

    def normalise(self, x):
        scale = (self.engine.dot(x, x) / SIZE + 1e-5) ** -0.5
        return [value * scale for value in x]

    def softmax(self, scores):
        grown = [self.engine.exp(score) for score in scores]
        shrink = sum(grown) ** -1
        return [value * shrink for value in grown]

    def attend(self, query, keys, values):
        for start in range(0, SIZE, SIZE // HEADS):
            head = slice(start, start + SIZE // HEADS)
            shares = self.softmax([self.engine.dot(query[head], key[head]) * 0.5 for key in keys])
            for column in zip(*[value[head] for value in values], strict=True):
                yield self.engine.dot(shares, column)

    def __call__(self, tokens):
        keys, values, outputs = [], [], []
        for token, place in zip(tokens, self.weights["place"], strict=True):
            x = add(self.engine.pick(self.weights["token"], token), place)
            seen = self.normalise(x)
            keys.append(self.linear("key", seen))
            values.append(self.linear("value", seen))
            x = add(x, self.linear("mix", [*self.attend(self.linear("query", seen), keys, values)]))
            hidden = [z.relu() for z in self.linear("widen", self.normalise(x))]
            outputs.append(self.softmax(self.linear("out", add(x, self.linear("narrow", hidden)))))
        return outputs

    def loss(self, outputs, targets):
        return -sum(map(self.engine.log, map(self.engine.pick, outputs, targets))) / LENGTH


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


def with_micrograd(text):
    model, start = Transformer(MICROGRAD), time.perf_counter()
    weights = [w for matrix in model.weights.values() for row in matrix for w in row]
    for row in text.tolist():
        loss = model.loss(model(row[:-1]), row[1:])
        loss.backward()
        for weight in weights:
            weight.data, weight.grad = weight.data - RATE * weight.grad, 0
    return time.perf_counter() - start, weights[-1].data


def with_stepgrad(text, engine, epochs=1):
    model, start = Transformer(stepgrad), time.perf_counter()
    optimizer = nn.SGD(model.parameters(), RATE)
    options = {"batch_size": 1, "shuffle": False, "engine": engine, "epochs": epochs}
    nn.fit(model, text[:, :-1], text[:, 1:], loss=model.loss, optimizer=optimizer, **options)
    return time.perf_counter() - start, model.parameters()[-1].data


if __name__ == "__main__":
    sys.setrecursionlimit(10_000)  # for micrograd
    text = np.random.default_rng(0).integers(TOKENS, size=(10, LENGTH + 1))
    (peer, expected), (eager, _) = with_micrograd(text), with_stepgrad(text, "eager")
    building, weight = with_stepgrad(text, "compiled")
    np.testing.assert_allclose(weight, expected, rtol=1e-9)
    compiled = (
        with_stepgrad(text, "compiled", 3001)[0] - with_stepgrad(text, "compiled")[0]
    ) / 3000
    print(
        f"{len(Transformer(stepgrad).parameters()):,} parameters; compiling takes {building:.2f} s"
    )
    print("\n| engine | step | ratio |\n|---|---|---|")
    for name, seconds in ("micrograd", peer), ("eager", eager), ("compiled", compiled):
        print(f"| {name} | {seconds / len(text) * 1e3:.3f} ms | {peer / seconds:,.0f}x |")
