"""`nn.fit` per step beside JAX with its whole loop compiled. Both sides must reach one loss."""

import statistics
import sys
import time
import timeit
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stepgrad import nn
from stepgrad.autograd.compiler.codegen.ir import Kernel, Variable
from stepgrad.autograd.compiler.codegen.machine import Tape, vector_width

jax.config.update("jax_enable_x64", True)
RATE = 1e-3


class Case(NamedTuple):
    sizes: tuple
    activation: str
    batch: int
    rows: int = 0  # the batch, if not given
    adam: bool = False

    def __str__(self):
        shape = "-".join(map(str, self.sizes))
        extras = ", Adam" * self.adam + ", cross-entropy" * (self.sizes[-1] > 1)
        return f"{shape} {self.activation}, batch {self.batch}{extras}"


SMALL_RELU = [
    Case((2, 16, 16, 1), "relu", 100),
    Case((2, 8, 1), "relu", 100),
    Case((4, 12, 12, 1), "relu", 32, 320),
    Case((10, 20, 10, 1), "relu", 64, 640),
    Case((3, 4, 4, 1), "relu", 4),
    Case((13, 30, 1), "relu", 200),
]
OTHERS = [
    Case((2, 16, 16, 1), "tanh", 100),
    Case((2, 16, 16, 1), "sigmoid", 100),
    Case((4, 10, 10, 10, 10, 10, 10, 1), "tanh", 50),
    Case((10, 40, 40, 1), "relu", 100),
    Case((60, 32, 1), "tanh", 128, 512),
    Case((2, 16, 16, 1), "relu", 1, 100),
    Case((10, 40, 40, 1), "tanh", 1, 100),
    Case((2, 16, 16, 1), "relu", 8, 96),
    Case((2, 16, 16, 1), "relu", 1000),
    Case((2, 16, 16, 1), "relu", 100, adam=True),
    Case((4, 16, 3), "tanh", 150, adam=True),
    Case((20, 36, 30, 5), "relu", 32, 320, adam=True),
]
WIDE = [
    Case((13, 30, 1), "relu", 200),
    Case((10, 40, 40, 1), "relu", 100),
    Case((60, 32, 1), "tanh", 128, 512),
    Case((30, 64, 1), "relu", 64, 640),
    Case((20, 50, 20, 1), "tanh", 100),
    Case((64, 32, 10), "relu", 50, 500),
    Case((8, 64, 64, 1), "relu", 32, 320),
    Case((100, 20, 1), "sigmoid", 256),
    Case((5, 100, 1), "relu", 500),
]


def problem(case):
    draw, rows = np.random.default_rng(0), case.rows or case.batch
    X = draw.normal(size=(rows, case.sizes[0]))
    y = draw.integers(case.sizes[-1], size=rows) if case.sizes[-1] > 1 else np.sin(X.sum(axis=1))
    return nn.MLP(case.sizes[0], case.sizes[1:], case.activation, seed=0), X, y


def with_stepgrad(case, epochs):
    model, X, y = problem(case)
    optimizer = (nn.Adam if case.adam else nn.SGD)(model.parameters(), RATE)
    loss = nn.cross_entropy if case.sizes[-1] > 1 else nn.mse
    options = {"batch_size": case.batch, "shuffle": False, "engine": "compiled", "progress": False}
    start = time.perf_counter()
    nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=epochs, **options)
    return time.perf_counter() - start, model.layers[-1].neurons[0].b.data


def jax_trainer(case, by_column):
    """`by_column` puts a sample in each column. Which way is quicker depends on the shape."""
    model, X, y = problem(case)
    activate = {"relu": jax.nn.relu, "tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid}[case.activation]
    turn = (lambda a: a.swapaxes(-1, -2)) if by_column else (lambda a: a)
    start = [
        (
            jnp.array(turn(np.array([[w.data for w in n.w] for n in layer.neurons]).T)),
            jnp.array(turn(np.array([[n.b.data for n in layer.neurons]]))),
        )
        for layer in model.layers
    ]
    y = np.eye(case.sizes[-1])[y] if case.sizes[-1] > 1 else y[:, None]
    X, y = (jnp.array(turn(a.reshape(-1, case.batch, a.shape[1]))) for a in (X, y))

    def loss(parameters, a, targets):
        for k, (W, b) in enumerate(parameters):
            a = activate(a) if k else a
            a = (W @ a if by_column else a @ W) + b
        if case.sizes[-1] == 1:
            return jnp.mean((a - targets) ** 2)
        return -jnp.sum(jax.nn.log_softmax(a, axis=0 if by_column else 1) * targets) / case.batch

    def step(X, y, t, state):
        parameters, mean, square = state
        batch = t % len(X) if len(X) > 1 else 0
        grads = jax.grad(loss)(parameters, X[batch], y[batch])
        if not case.adam:
            return jax.tree.map(lambda p, g: p - RATE * g, parameters, grads), mean, square
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
        rate, boost = RATE / (1 - 0.9 ** (t + 1)), 1 / (1 - 0.999 ** (t + 1))
        move = lambda p, m, v: p - rate * m / (jnp.sqrt(v * boost) + 1e-8)  # noqa: E731
        return jax.tree.map(move, parameters, mean, square), mean, square

    @jax.jit
    def train(parameters, X, y, steps):
        zeros = jax.tree.map(jnp.zeros_like, parameters) if case.adam else None
        return jax.lax.fori_loop(0, steps, partial(step, X, y), (parameters, zeros, zeros))[0]

    def run(epochs):
        began = time.perf_counter()
        bias = float(np.asarray(train(start, X, y, epochs * len(X))[-1][1]).flat[0])
        return time.perf_counter() - began, bias

    return run


def seconds_per_step(case):
    """Ours and JAX's. A one-epoch run is taken off each, which leaves out tracing and compiling."""
    runs = [partial(with_stepgrad, case), jax_trainer(case, False), jax_trainer(case, True)]
    ours, *theirs = (run(5)[1] for run in runs)
    np.testing.assert_allclose(theirs, ours, rtol=1e-7)
    steps = (case.rows or case.batch) // case.batch
    epochs = max(10, int(50 * 0.25 / min(run(50)[0] for run in runs[1:])))
    times = [[(run(epochs + 1)[0], run(1)[0]) for run in runs] for _ in range(3)]
    ours, *theirs = np.subtract(*np.min(times, axis=0).T) / (epochs * steps)
    return ours, min(theirs)


@cache
def measured(case):
    """Our step, JAX's, and the core's peak at that time. A case in two tables is timed once."""
    return *seconds_per_step(case), peak_rate()


def table(cases):
    print("\n| network | stepgrad | JAX | ratio |\n|---|---|---|---|")
    ratios = {}
    for case in cases:
        ours, theirs, _ = measured(case)
        ratios[str(case)] = theirs / ours
        print(f"| {case} | {ours * 1e6:.2f} µs | {theirs * 1e6:.2f} µs | {theirs / ours:.1f}x |")
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios.values()):.1f}x |")
    return ratios


def peak_rate(sums=12, turns=20_000_000):
    """Multiply-adds a second on one core, from a loop that does nothing else."""
    code, width = Kernel(), vector_width()
    factor = code.values.load(width)
    totals = [Variable((code.values + k * width).load(width)) for k in range(sums)]
    with code.loop(turns):
        for total in totals:
            total.set(factor.times_plus(factor, total.get()))
    for k, total in enumerate(totals):
        (code.grads + k * width).store(total.get())
    tape = Tape()
    tape.add(code.text())
    run = tape.link().bind(np.random.default_rng(0).random(sums * width), np.zeros(sums * width))
    return sums * width * turns / min(timeit.repeat(run, number=1, repeat=5))


def multiply_adds(case):
    """Those of the weighted sums in a step: forward, to the weights, and to hidden inputs."""
    weights = [nin * nout for nin, nout in pairwise(case.sizes)]
    return (3 * sum(weights) - weights[0]) * case.batch


def wide_table():
    print("\n| wide network | stepgrad | JAX | ratio | share of the peak | needed for 2x |")
    print("|---|---|---|---|---|---|")
    peaks = []
    for case in WIDE:
        ours, theirs, peak = measured(case)
        peaks.append(peak)
        floor = multiply_adds(case) / peak
        print(
            f"| {case} | {ours * 1e6:.2f} µs | {theirs * 1e6:.2f} µs | {theirs / ours:.1f}x "
            f"| {floor / ours:.0%} | {2 * floor / theirs:.0%} |"
        )
    print(f"\nThe peak: {statistics.median(peaks) / 1e9:.0f} billion multiply-adds a second")


def plot(groups, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplots()
    for (label, ratios), colour in zip(groups.items(), ["#0072B2", "#E69F00"], strict=True):
        bars = axes.barh(list(ratios), list(ratios.values()), color=colour, label=label)
        axes.bar_label(bars, fmt=" %.1fx")
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="training steps per second, as a multiple of JAX's")
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    results = {"small ReLU networks": table(SMALL_RELU), "others": table(OTHERS)}
    wide_table()
    if sys.argv[1:]:
        plot(results, sys.argv[1])
