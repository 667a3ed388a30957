"""Time and peak memory at a usual size and at ten times that, each in a new process."""

import subprocess
import sys

PROLOGUE = """
import copy, resource, time, numpy as np, stepgrad
from stepgrad import Value, nn
def chain(x, n):
    for k in range(n // 2):
        x = (x * 1.001).tanh()
    return x
def fit(model, rows, epochs, batch=32):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    optimizer = nn.Adam(model.parameters())
    options = dict(loss=nn.mse, optimizer=optimizer, batch_size=batch, engine="compiled")
    nn.fit(model, X, X[:, 0], epochs=epochs, **options)
def batchnorm():
    return nn.Sequential(nn.Layer(2, 16), nn.BatchNorm(16), nn.Layer(16, 1, None))
start = time.perf_counter()
"""
EPILOGUE = (
    "\nprint(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)
JOBS = {
    "eager chain: build, backward, copy (nodes)": (
        100_000,
        "y = chain(Value(0.5), n); y.backward(); copy.deepcopy(y)",
    ),
    "`jit` of a chain (operations)": (
        10_000,
        "stepgrad.jit(lambda x: chain(x[0], n)).value_and_grad([0.5])",
    ),
    "`fit` (layers of 16)": (10, "fit(nn.MLP(2, [16] * n + [1]), 320, 10)"),
    "`fit` (rows)": (100_000, "fit(nn.MLP(2, [16, 16, 1]), n, 5)"),
    "`fit` (epochs)": (10_000, "fit(nn.MLP(2, [16, 16, 1]), 100, n)"),
    "`fit` with BatchNorm (batch size)": (32, "fit(batchnorm(), 640, 100, n)"),
    "`predict` (rows)": (100_000, "nn.predict(nn.MLP(2, [16, 16, 1]), np.ones((n, 2)))"),
}

if __name__ == "__main__":
    print("| job | usual size | time, memory | at ten times |\n|---|---|---|---|")
    for name, (size, job) in JOBS.items():
        cells = []
        for n in size, 10 * size:
            script = f"n = {n}\n{PROLOGUE}{job}{EPILOGUE}"
            seconds, kilobytes = map(
                float, subprocess.check_output([sys.executable, "-c", script]).split()
            )
            cells.append(f"{seconds:.2f} s, {kilobytes / 1024:.0f} MB")
        print(f"| {name} | {size:,} | {' | '.join(cells)} |")
