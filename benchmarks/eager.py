"""An eager training step beside micrograd and a minimal Value class, with garbage collection."""

import gc
import random
import statistics
import time

import micrograd.nn
import minimal

from stepgrad import Value, nn, total

SHAPES = [(2, [16, 16, 1], 100), (3, [4, 4, 1], 4), (10, [32, 1], 50), (8, [32, 32, 32, 1], 40)]


class OperatorMLP:
    """One node for each `*` and `+`, as micrograd builds it, on any Value class."""

    def __init__(self, make_value, nin, sizes):
        self.layers = [
            [[make_value(x.data) for x in (n.b, *n.w)] for n in layer.neurons]
            for layer in nn.MLP(nin, sizes).layers
        ]
        self.weights = [w for layer in self.layers for neuron in layer for w in neuron]

    def __call__(self, x):
        for layer in self.layers:
            x = [sum((w * v for w, v in zip(ws, x, strict=True)), b) for b, *ws in layer]
            if layer is not self.layers[-1]:
                x = [z.relu() for z in x]
        return x[0]

    def parameters(self):
        return self.weights

    def zero_grad(self):
        for weight in self.weights:
            weight.grad = 0


def training_step(model, make_value, add_up, rows, targets):
    errors = [model([*map(make_value, row)]) - y for row, y in zip(rows, targets, strict=True)]
    loss = add_up([error * error for error in errors]) / len(rows)
    model.zero_grad()
    loss.backward()
    for weight in model.parameters():
        weight.data -= 1e-6 * weight.grad


def seconds_per_step(*step_arguments, budget=1.0):
    """The mean over a run of steps, so that the collector's share is counted."""
    gc.collect()
    start, steps = time.perf_counter(), 0
    while steps < 3 or time.perf_counter() - start < budget:
        training_step(*step_arguments)
        steps += 1
    return (time.perf_counter() - start) / steps


def main():
    print("| network | samples | micrograd | minimal class | `nn` | plain operators |")
    print("|---|---|---|---|---|---|")
    for nin, sizes, samples in SHAPES:
        random.seed(0)
        rows = [[random.gauss(0, 1) for _ in range(nin)] for _ in range(samples)]
        targets = [random.gauss(0, 1) for _ in rows]
        contenders = [
            (micrograd.nn.MLP(nin, sizes), micrograd.nn.Value, sum),
            (OperatorMLP(minimal.Value, nin, sizes), minimal.Value, sum),
            (nn.MLP(nin, sizes), Value, total),
            (OperatorMLP(Value, nin, sizes), Value, sum),
        ]
        rounds = [[seconds_per_step(*c, rows, targets) for c in contenders] for _ in range(3)]
        first, second, *ours = map(statistics.median, zip(*rounds, strict=True))
        cells = " | ".join(f"{t * 1e3:.2f} ms ({first / t:.1f}x, {second / t:.1f}x)" for t in ours)
        name = "-".join(map(str, [nin, *sizes]))
        print(f"| {name} | {samples} | {first * 1e3:.2f} ms | {second * 1e3:.2f} ms | {cells} |")


if __name__ == "__main__":
    main()
