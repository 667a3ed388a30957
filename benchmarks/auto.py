"""`engine="auto"` beside both engines, on jobs near where its choice changes.

Each is the CPU time of one call in a new process, so compiling includes loading LLVM.
"""

import subprocess
import sys
from time import process_time

import numpy as np

from stepgrad import dot, nn, total

DRAW = np.random.default_rng(0)


def tokens(table):
    model = nn.Sequential(nn.Embedding(table, 8), nn.Flatten(), nn.Layer(1600, 1))
    return model, DRAW.integers(table, size=(25, 200))


def dense(*sizes, rows):
    return nn.MLP(sizes[0], sizes[1:]), DRAW.normal(size=(rows, sizes[0]))


def uneven(rows):
    model = nn.Sequential(nn.Recurrent(nn.LSTMCell(2, 8)), nn.Layer(8, 1))
    return model, [DRAW.normal(size=(length, 2)) for length in DRAW.integers(3, 16, rows)]


def normalised():
    model = nn.Sequential(nn.Layer(4, 16), nn.BatchNorm(16), nn.Layer(16, 1))
    return model, DRAW.normal(size=(128, 4))


def residual():
    block = nn.Sequential(nn.LayerNorm(12), nn.Layer(12, 12, "gelu"), nn.Dropout(0.1))
    model = nn.Sequential(nn.Layer(5, 12), nn.Residual(block), nn.Layer(12, 1, None))
    return model, DRAW.normal(size=(60, 5))


class Attention(nn.Module):
    def __init__(self):
        self.query, self.key = nn.Layer(4, 4, None), nn.Layer(4, 4, None)

    def __call__(self, steps):
        keys = [self.key(x) for x in steps]
        shares = [nn.softmax([dot(self.query(x), key) for key in keys]) for x in steps]
        return total(dot(row, [x[0] for x in steps]) for row in shares)


def series_loss(prediction, target):
    """Far more work than the model that it judges."""
    return total(((prediction - target) * k).sin() ** 2 / k**2 for k in range(1, 60))


# What to make, the batch size, numbers of epochs (0 stands for `predict`), and perhaps a loss.
JOBS = {
    "Embedding(5000, 8), 25 × 200 tokens": (lambda: tokens(5000), None, [0, 1, 4, 16]),
    "Embedding(50, 8), 25 × 200 tokens": (lambda: tokens(50), None, [1, 16]),
    "2-4-1, 100 rows": (lambda: dense(2, 4, 1, rows=100), None, [10, 40]),
    "2-16-16-1, 100 rows, batch 1": (lambda: dense(2, 16, 16, 1, rows=100), 1, [1, 5]),
    "2-16-16-1, 2,000 rows": (lambda: dense(2, 16, 16, 1, rows=2000), None, [0]),
    "200-64-1, 40 rows": (lambda: dense(200, 64, 1, rows=40), None, [0, 1, 3]),
    "LSTM, 40 uneven rows": (lambda: uneven(40), 8, [0, 1, 4]),
    "BatchNorm, batch 64": (normalised, 64, [2, 12]),
    "residual block with dropout": (residual, 20, [0, 2, 6]),
    "attention, 20 × 6 steps": (lambda: (Attention(), DRAW.normal(size=(20, 6, 4))), 5, [2, 8]),
    "12-10, cross-entropy": (lambda: dense(12, 10, rows=100), 25, [3, 12], nn.cross_entropy),
    "2-4-1, a loss of one's own": (
        lambda: dense(2, 4, 1, rows=100),
        None,
        [10],
        lambda a, y: abs(a - y),
    ),
    "2-1, a loss of 240 operations": (lambda: dense(2, 1, rows=50), None, [1, 20], series_loss),
}


def once(name, epochs, engine):
    make, batch, _, loss = (*JOBS[name], nn.mse)[:4]
    model, X = make()
    options = {"loss": loss, "optimizer": nn.Adam(model.parameters(), 0.001), "engine": engine}
    fit, predict, start = nn.fit, nn.predict, process_time()
    if int(epochs):
        fit(model, X, np.zeros(len(X)), epochs=int(epochs), batch_size=batch, **options)
    else:
        predict(model, X, engine=engine)
    print(process_time() - start, int("llvmlite" in sys.modules))


def measure(*job):
    return [
        *map(float, subprocess.check_output([sys.executable, __file__, *map(str, job)]).split())
    ]


def main():
    print("| model | job | eager | compiled | auto | chose | auto / better |")
    print("|---|---|---|---|---|---|---|")
    for name, (_, _, counts, *_) in JOBS.items():
        for epochs in counts:
            (eager, _), (compiled, _), (auto, chose) = (
                measure(name, epochs, engine) for engine in ("eager", "compiled", "auto")
            )
            print(
                f"| {name} | {f'epochs={epochs}' if epochs else 'predict'} | {eager:.2f} s "
                f"| {compiled:.2f} s | {auto:.2f} s | {'compiled' if chose else 'eager'} "
                f"| {auto / min(eager, compiled):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    once(*sys.argv[1:]) if sys.argv[1:] else main()
