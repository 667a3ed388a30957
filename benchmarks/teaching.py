"""How long walkthroughs and paths take, and how large their files are."""

import gc
import random
import tempfile
import time
from pathlib import Path

from stepgrad import Value, dot, explain, nn, paths, total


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


def diamonds(count):
    x = y = Value(1, "x")
    for _ in range(count):
        y = 0.75 * y + 0.25 * y
    return y, x


def timed(job):
    gc.collect()  # what an earlier job left is not this one's cost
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

    table("Paths", "Nodes", "Count and total (s)", "Printing (s)")
    for count in (2_000, 20_000):
        graph = diamonds(count)
        found, seconds = timed(lambda g=graph: paths(*g))
        row(f"2^{found.count.bit_length() - 1}", 5 * count + 1, seconds, timed(found.__str__)[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
