"""Each feature at a usual size and at ten times that: CPU time in a new process.

Arguments, if any, pick the jobs whose names contain one of them.
"""

import copy
import os
import random
import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path

import stepgrad as sg
from stepgrad import Value, nn

JOBS = {}
PIECES = ["sin({a})*{b}", "({a} - {b})^2/4", "sigmoid({a} + {b})", "ln(1 + {a}^2) - {b}/3"]
ENGINE = """
import math

class Value:
    def __init__(self, data, edges=()):
        self.data, self.grad, self.edges = data, 0.0, edges
    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data + other.data, [(self, 1), (other, 1)])
    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data * other.data, [(self, other.data), (other, self.data)])
    def tanh(self):
        return Value(y := math.tanh(self.data), [(self, 1 - y * y)])
    __radd__, __rmul__ = __add__, __mul__
    def backward(self):
        order = []
        def visit(node):
            if node not in order:
                for source, _ in node.edges:
                    visit(source)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for source, local in node.edges:
                source.grad {assign} node.grad * local
"""


def job(name, usual):
    return lambda run: JOBS.setdefault(name, (usual, run))


def statements(count):
    """A formula of so many named parts, each made of two recent ones."""
    draw, names, lines = random.Random(1), ["p", "q", "r"], []
    for k in range(count):
        lines.append(
            f"u{k}=" + draw.choice(PIECES).format(a=names[-1], b=draw.choice(names[-4:-1]))
        )
        names.append(f"u{k}")
    return [";".join(lines).replace(" ", "") + f";L={names[-1]}+p*q*r", "p=0.7", "q=-0.4", "r=1.2"]


def formula(count):
    from stepgrad.formula import parse

    text, *numbers = statements(count)
    return parse(text, numbers).output


def command(*arguments):
    from stepgrad.cli import main

    assert main(list(map(str, arguments))) in (0, 1)


def classifier(samples, hidden=6):
    draw, model = random.Random(0), nn.MLP(4, [hidden, 3], "tanh", seed=0)
    rows = [[draw.gauss(0, 1) for _ in range(4)] for _ in range(samples)]
    return (
        model,
        lambda: sum(nn.cross_entropy(model(x), k % 3) for k, x in enumerate(rows)) / samples,
    )


def rounded(walk):
    """Every answer to three digits, with one sign flipped half way."""
    questions = walk.marker.questions
    flipped = questions[len(questions) // 2]
    return {x.key: f"{x.answer * (-1 if x is flipped else 1):.3g}" for x in questions}


for label, options in {
    "by operation": ["--detail", "op"],
    "by name": ["--detail", "named"],
    "to a page with its quiz": ["--detail", "op", "-o", "walk.html"],
    "to a page, by name": ["--detail", "named", "-o", "walk.html"],
    "to a worksheet": ["--detail", "op", "--worksheet", "-o", "sheet.pdf"],
    "to slides, by name": ["--detail", "named", "--slides", "-o", "slides.pdf"],
    "in forward mode": ["--mode", "forward", "--wrt", "p", "-o", "walk.html"],
    "as a table": ["--detail", "op", "--table", "-o", "table.pdf"],
    "with three updates": ["--lr", 0.1, "--steps", 3, "-o", "walk.html"],
}.items():
    job(f"`explain` {label} (statements)", 4)(
        lambda n, options=options: command("explain", *statements(n), *options)
    )


@job("`explain` without numbers (terms)", 3)
def _(n):
    command("explain", "+".join(f"(sigmoid(w*x{k}+b)-y{k})^2" for k in range(n)))


@job("softmax and cross-entropy, to a page (classes)", 3)
def _(n):
    sg.explain(nn.cross_entropy([Value(k / n, f"z{k}") for k in range(n)], 0)).save("walk.html")


@job("a batch by layer, to a page (samples)", 32)
def _(n):
    sg.explain(classifier(n)[1]()).save("walk.html")


@job("a network by neuron, to a page (neurons)", 3)
def _(n):
    sg.explain(classifier(1, n)[1](), detail="neuron").save("walk.html")


@job("a recurrent cell, to a page (time steps)", 4)
def _(n):
    cell = nn.Recurrent(nn.RNNCell(2, 3, seed=0))
    sg.explain(nn.mse(cell([[k / n, 1] for k in range(n)]), [1, 0, 0])).save("walk.html")


@job("a kernel, to a page (positions)", 9)
def _(n):
    kernel = nn.Neuron(3, "tanh", seed=0)
    features = [kernel([(k + a) % 5 / 4 for a in range(3)]) for k in range(n)]
    sg.explain(reduce(sg.maximum, features)).save("walk.html")


@job("two Adam updates, to a page (samples)", 8)
def _(n):
    model, loss = classifier(n)
    nn.explain_training(loss, nn.Adam(model.parameters()), 2).save("walk.html")


@job("`mark` a formula (statements)", 4)
def _(n):
    walk = sg.explain(formula(n), detail="op")
    assert walk.mark(rounded(walk)).first_wrong


@job("`mark` a batch by layer (samples)", 4)
def _(n):
    walk = sg.explain(classifier(n)[1]())
    assert walk.mark(rounded(walk)).first_wrong


@job("`homework` with its PDFs, and `mark` (students)", 30)
def _(n):
    ranges = ["p=-2..2", "q=-2..2", "r=1..3"]
    command("homework", statements(2)[0], *ranges, "--students", n, "-o", "week")
    command("mark", "week", "week/teacher/key.csv")


@job("`check` a folder of engines (students)", 10)
def _(n):
    Path("engines").mkdir()
    for k in range(n):
        Path(f"engines/{k}.py").write_text(ENGINE.replace("{assign}", "+=" if k % 3 else "="))
    command("check", "engines")


@job("`check_backward` of a wrong layer (inputs)", 4)
def _(n):
    import numpy as np

    def backward(upstream, x, w):
        inner = upstream * (1 - np.tanh(x @ w))
        return inner @ w.T, x.T @ inner

    try:
        sg.check_backward(lambda x, w: np.tanh(x @ w), backward, (8, n), (n, 5))
    except sg.GradientMismatch:
        return
    raise AssertionError("the mistake was missed")


@job("`diagnose` (samples)", 100)
def _(n):
    X, y = nn.datasets.moons(n)
    str(nn.diagnose(nn.MLP(2, [16, 16, 1], seed=0), X, y, loss=nn.binary_cross_entropy_with_logits))


def chain(x, length):
    for _ in range(length // 2):
        x = (x * 1.001).tanh()
    return x


def fit(model, rows, epochs, batch=32):
    import numpy as np

    X = np.random.default_rng(0).normal(size=(rows, 2))
    options = {"epochs": epochs, "batch_size": batch, "engine": "compiled"}
    nn.fit(model, X, X[:, 0], loss=nn.mse, optimizer=nn.Adam(model.parameters()), **options)


@job("eager chain: build, backward, copy (nodes)", 100_000)
def _(n):
    end = chain(Value(0.5), n)
    end.backward()
    copy.deepcopy(end)


@job("`jit` of a chain (operations)", 10_000)
def _(n):
    sg.jit(lambda x: chain(x[0], n)).value_and_grad([0.5])


@job("`fit` with BatchNorm (batch size)", 32)
def _(n):
    fit(nn.Sequential(nn.Layer(2, 16), nn.BatchNorm(16), nn.Layer(16, 1, None)), 640, 100, n)


job("`fit` (layers of 16)", 10)(lambda n: fit(nn.MLP(2, [16] * n + [1]), 320, 10))
job("`fit` (rows)", 100_000)(lambda n: fit(nn.MLP(2, [16, 16, 1]), n, 5))
job("`fit` (epochs)", 10_000)(lambda n: fit(nn.MLP(2, [16, 16, 1]), 100, n))
job("`predict` (rows)", 100_000)(lambda n: nn.predict(nn.MLP(2, [16, 16, 1]), [[1.0, 2.0]] * n))


def measure(name, size):
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.executable, Path(__file__).resolve(), "--run", name, str(size)]
        process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
    if status:
        return "failed"
    return f"{used.ru_utime + used.ru_stime:.2f} s, {used.ru_maxrss / 1000:.0f} MB"


def main(words):
    print("| job | usual size | CPU time, memory | at ten times |\n|---|---|---|---|")
    for name, (usual, _) in JOBS.items():
        if any(word in name for word in words or [""]):
            cells = measure(name, usual), measure(name, 10 * usual)
            print(f"| {name} | {usual:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        JOBS[sys.argv[2]][1](int(sys.argv[3]))
    else:
        main(sys.argv[1:])
