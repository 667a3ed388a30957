"""`jit` beside CasADi on irregular graphs, and beside `jax.jit` on a small formula."""

import random
import time
import timeit
from types import SimpleNamespace

import casadi
import jax
import numpy as np

import stepgrad

jax.config.update("jax_enable_x64", True)
INPUTS, CALLS = 20, 10_000

CASADI = SimpleNamespace(
    tanh=casadi.tanh, sin=casadi.sin, exp=casadi.exp, log=casadi.log, maximum=casadi.fmax
)
# Each keeps its result near 1, so that a graph of any depth stays finite.
ARITHMETIC = [
    (2, lambda m, a, b: (a + b) * 0.5),
    (2, lambda m, a, b: a * b * 0.5),
    (2, lambda m, a, b: 0.8 - a * a),
    (3, lambda m, a, b: a / (1 + b * b)),
    (2, lambda m, a, b: (a - b) * 0.5),
]
MIXED = [
    *ARITHMETIC,
    (2, lambda m, a, b: m.tanh(a - b)),
    (1, lambda m, a, b: m.sin(a)),
    (3, lambda m, a, b: m.exp(-(a * a))),
    (3, lambda m, a, b: m.log(1 + a * a)),
    (2, lambda m, a, b: m.maximum(a, b * 0.9)),
]


def irregular(math, x, operations, pieces, reach):
    """Random pieces, each on two of the last `reach` results. Unused results are summed."""
    draw, nodes, used = random.Random(operations), list(x), set()
    while operations > 0:
        cost, piece = draw.choice(pieces)
        a, b = (draw.randrange(max(0, len(nodes) - reach), len(nodes)) for _ in range(2))
        nodes.append(piece(math, nodes[a], nodes[b]))
        used.add(a)
        operations -= cost
    return sum(node for k, node in enumerate(nodes) if k not in used)


def with_stepgrad(point, *graph):
    compiled = stepgrad.jit(lambda x: irregular(stepgrad, x, *graph))
    value, gradient = compiled.value_and_grad(point)
    return lambda: compiled.value_and_grad(point), [value, *gradient]


def with_casadi(point, *graph):
    x = casadi.SX.sym("x", INPUTS)
    y = irregular(CASADI, casadi.vertsplit(x), *graph)
    function = casadi.Function("f", [x], [y, casadi.densify(casadi.gradient(y, x))])
    buffer, call = function.buffer()
    value, gradient = np.zeros(1), np.zeros(INPUTS)
    buffer.set_arg(0, memoryview(point))
    buffer.set_res(0, memoryview(value))
    buffer.set_res(1, memoryview(gradient))
    call()
    KEEP.append((function, buffer, value, gradient))
    return call, [*value, *gradient]


KEEP = []  # CasADi's buffer does not keep its arrays alive


def per_call(call):
    number = max(1, int(0.03 / min(timeit.repeat(call, number=1, repeat=3))))
    return min(timeit.repeat(call, number=number, repeat=7)) / number


def measure(build, *arguments):
    start = time.perf_counter()
    call, numbers = build(*arguments)
    return time.perf_counter() - start, per_call(call), numbers


def graphs():
    point = np.random.default_rng(0).uniform(-0.9, 0.9, INPUTS)
    print("| graph | operations | call | CasADi | ratio | build + 10,000 calls | CasADi | ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for name, pieces, reach in [
        ("mixed, wide", MIXED, 10**9),
        ("mixed, deep", MIXED, 20),
        ("arithmetic, wide", ARITHMETIC, 10**9),
        ("arithmetic, deep", ARITHMETIC, 20),
    ]:
        for operations in 1_000, 10_000, 100_000:
            build, call, ours = measure(with_stepgrad, point, operations, pieces, reach)
            peer_build, peer_call, theirs = measure(with_casadi, point, operations, pieces, reach)
            np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)
            whole, peer_whole = build + CALLS * call, peer_build + CALLS * peer_call
            print(
                f"| {name} | {operations:,} | {call * 1e6:.1f} µs | {peer_call * 1e6:.1f} µs "
                f"| {peer_call / call:.1f}x | {whole:.3f} s | {peer_whole:.3f} s "
                f"| {peer_whole / whole:.1f}x |"
            )


def small_formula():
    def formula(math, x):
        return math.tanh(x[0] * x[1] + x[2]) * math.exp(-x[0]) + math.sin(x[1]) / (x[2] + 3)

    point = np.array([0.3, -0.8, 0.5])
    ours = stepgrad.jit(lambda x: formula(stepgrad, x)).value_and_grad
    theirs, on_device = (
        jax.jit(jax.value_and_grad(lambda x: formula(jax.numpy, x))),
        jax.device_put(point),
    )
    np.testing.assert_allclose(ours(point)[1], theirs(on_device)[1])
    call = per_call(lambda: ours(point))
    peer = min(per_call(lambda x=x: theirs(x)[0].block_until_ready()) for x in (point, on_device))
    print(f"\nTen operations: {call * 1e6:.2f} µs; jax.jit {peer * 1e6:.2f} µs; {peer / call:.1f}x")


if __name__ == "__main__":
    graphs()
    small_formula()
