"""How long walkthroughs and paths take, and how large their files are."""

import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from stepgrad import Value, constant, dot, explain, nn, paths, symbolic, total


def formula(steps):
    """A chain of neurons that share one weight; each adds eight steps."""
    w, x = Value(0.9, "w"), Value(0.5, "x")
    for _ in range((steps - 3) // 8 + 1):
        x = (w * x + Value(0.1)).tanh()
    return x


def network_loss(sizes, samples):
    rng = random.Random(0)
    model = nn.MLP(sizes[0], sizes[1:], seed=0)
    rows = [[rng.random() for _ in range(sizes[0])] for _ in range(samples)]
    weights = model.parameters()
    return total(nn.mse(model(row), 1) for row in rows) / samples + 1e-4 * dot(weights, weights)


def training(sizes, samples, steps):
    rng = random.Random(0)
    model = nn.MLP(sizes[0], sizes[1:], "tanh", seed=0)
    rows = [[rng.random() for _ in range(sizes[0])] for _ in range(samples)]

    def loss():
        return total(nn.mse(model(row), [1] * sizes[-1]) for row in rows) / samples

    return nn.explain_training(loss, nn.Adam(model.parameters()), steps)


def forward_mode(steps):
    output = formula(steps)
    return explain(output, mode="forward", wrt=output.inputs[0].inputs[0].inputs[0])


def logistic(samples):
    """A loss with three named nodes for each sample, and its weights."""
    w, b, losses = Value(0.5, "w"), Value(0.1, "b"), []
    for i in range(samples):
        x, y = constant(i / samples, f"x{i}"), constant(i % 2, f"y{i}")
        z = w * x + b
        a = z.sigmoid()
        losses.append(-(y * a.log() + (1 - y) * (1 - a).log()))
        z.label, a.label, losses[-1].label = f"z{i}", f"a{i}", f"L{i}"
    return total(losses), [w, b]


def diamonds(count):
    x = y = Value(1, "x")
    for _ in range(count):
        y = 0.75 * y + 0.25 * y
    return y, x


def timed(job):
    start = time.perf_counter()
    result = job()
    return result, f"{time.perf_counter() - start:.3f}"


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def save(value, file):
    walk = explain(value)
    return len(walk.steps), sum(written.stat().st_size for written in walk.save(file))


def main(folder):
    small = nn.half_sse(nn.MLP(2, [2, 2], "sigmoid", "sigmoid", seed=0)([0.05, 0.1]), [0.01, 0.99])
    cases = [
        ("formula (first call, with imports)", formula(200), "html"),
        ("formula", formula(200), "html"),
        ("formula", formula(2000), "html"),
        ("formula", formula(2000), "txt"),
        ("2-16-16-1, 100 samples, L2", network_loss([2, 16, 16, 1], 100), "html"),
        ("2-16-16-1, 1000 samples, L2", network_loss([2, 16, 16, 1], 1000), "html"),
        ("784-16-10-1, 1 sample, L2", network_loss([784, 16, 10, 1], 1), "html"),
        *(("2-2-2 by neuron", small, x) for x in ("html", "md", "tex", "pdf", "png", "gif")),
    ]
    table("Walkthrough", "Format", "Steps", "Seconds", "kB")
    for name, value, ending in cases:
        (steps, size), seconds = timed(lambda v=value, e=ending: save(v, folder / f"walk.{e}"))
        row(name, ending, steps, seconds, round(size / 1000))

    table("Update, forward mode, trace", "Format", "Seconds", "kB")
    for name, make, endings in [
        ("2-2-2, 3 updates", partial(training, [2, 2, 2], 1, 3), ("txt", "html")),
        ("2-2-2, 30 updates", partial(training, [2, 2, 2], 1, 30), ("txt", "html")),
        ("2-16-16-1, 10 samples, 3 updates", partial(training, [2, 16, 16, 1], 10, 3), ("html",)),
        ("2-16-16-1, 100 samples, 3 updates", partial(training, [2, 16, 16, 1], 100, 3), ("html",)),
        ("forward mode, 75 operations", partial(forward_mode, 200), ("txt", "html")),
        ("forward mode, 750 operations", partial(forward_mode, 2000), ("txt", "html")),
        ("table, 42 rows", lambda: explain(formula(80)).table(), ("txt", "pdf")),
        ("table, 402 rows", lambda: explain(formula(800)).table(), ("txt", "pdf")),
    ]:
        for ending in endings:
            [file], seconds = timed(lambda m=make, e=ending: m().save(folder / f"walk.{e}"))
            row(name, ending, seconds, round(file.stat().st_size / 1000))

    table("Logistic regression", "By name, as text (s)", "`symbolic` (s)")
    for name, samples in (
        ("1 sample, with SymPy's import", 1),
        ("3 samples", 3),
        ("30 samples", 30),
    ):
        loss, weights = logistic(samples)
        named = timed(lambda loss=loss: str(explain(loss, detail="named")))[1]
        row(name, named, timed(partial(symbolic, loss, weights))[1])

    table("Paths", "Nodes", "Count and total (s)", "Printing (s)")
    for count in (2_000, 20_000):
        graph = diamonds(count)
        found, seconds = timed(lambda g=graph: paths(*g))
        row(f"2^{found.count.bit_length() - 1}", 5 * count + 1, seconds, timed(found.__str__)[1])

    table("`stepgrad explain`", "Seconds")
    neuron = ["tanh(w*x + b)", "w=-3", "x=2", "b=6.5"]
    for name, arguments in {
        "a neuron": neuron,
        "a neuron, to HTML": [*neuron, "-o", str(folder / "walk.html")],
        "a formula of 2,000 characters": ["x+" * 999 + "x", "x=1"],
        "refusing one nested too deeply": ["-" * 1999 + "x", "x=1"],
    }.items():
        command = [sys.executable, "-m", "stepgrad", "explain", *arguments]
        row(name, timed(lambda c=command: subprocess.run(c, capture_output=True, check=False))[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
