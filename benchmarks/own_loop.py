"""A one-file GPT in micrograd's style: on its own minimal Value class, and through `jit`.

`python benchmarks/own_loop.py 1000 100` gives the peer only the first 100 of the 1,000 steps, and
scales its time up. Each side runs in a new process, and pays for its imports and its compiling.
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ENGINE = Path(__file__).with_name("minimal.py").read_text()

GPT = """
import random

random.seed(0)
LETTERS, LONGEST, SIZE, HEAD = 27, 16, 16, 4

def matrix(rows, columns):
    return [[Value(random.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]

weights = {name: matrix(SIZE, SIZE) for name in ("query", "key", "value", "mix")}
weights |= {"token": matrix(LETTERS, SIZE), "place": matrix(LONGEST, SIZE)}
weights |= {"widen": matrix(4 * SIZE, SIZE), "narrow": matrix(SIZE, 4 * SIZE)}
weights |= {"out": matrix(LETTERS, SIZE)}
params = [p for rows in weights.values() for row in rows for p in row]

def linear(x, name):
    return [sum(w * a for w, a in zip(row, x)) for row in weights[name]]

def add(xs, ys):
    return [x + y for x, y in zip(xs, ys)]

def normalise(x):
    scale = (sum(a * a for a in x) / len(x) + 1e-5) ** -0.5
    return [a * scale for a in x]

def softmax(scores):
    top = max(score.data for score in scores)
    grown = [(score - top).exp() for score in scores]
    whole = sum(grown)
    return [a / whole for a in grown]

def gpt(token, place, keys, values):
    x = normalise(add(weights["token"][token], weights["place"][place]))
    seen = normalise(x)
    query, heard = linear(seen, "query"), []
    keys.append(linear(seen, "key"))
    values.append(linear(seen, "value"))
    for start in range(0, SIZE, HEAD):
        head = range(start, start + HEAD)
        shares = softmax([sum(query[j] * key[j] for j in head) / HEAD**0.5 for key in keys])
        heard += [sum(share * value[j] for share, value in zip(shares, values)) for j in head]
    x = add(x, linear(heard, "mix"))
    x = add(x, linear([a.relu() for a in linear(normalise(x), "widen")], "narrow"))
    return linear(x, "out")

def loss_of(tokens):
    keys, values, losses = [], [], []
    for place in range(len(tokens) - 1):
        chances = softmax(gpt(tokens[place], place, keys, values))
        losses.append(-chances[tokens[place + 1]].log())
    return sum(losses) / len(losses)

m, v, history = [0.0] * len(params), [0.0] * len(params), []
for step, word in enumerate(words):
    loss = loss_of([0, *word, 0])
    loss.backward()
    history.append(loss.data)
    rate = 0.01 * (1 - step / 1000)
    for i, p in enumerate(params):
        m[i] = 0.85 * m[i] + (1 - 0.85) * p.grad
        v[i] = 0.99 * v[i] + (1 - 0.99) * p.grad**2
        mean, square = m[i] / (1 - 0.85 ** (step + 1)), v[i] / (1 - 0.99 ** (step + 1))
        p.data -= rate * mean / (square**0.5 + 1e-8)
        p.grad = 0
"""

IMPORTS = "from functools import reduce\nfrom stepgrad import Value, jit, maximum\n"
CHANGES = {
    "max(score.data for score in scores)": "reduce(maximum, scores).detach()",
    "m, v, history =": "compiled = jit(loss_of)\nm, v, history =",
    "loss_of([0, *word, 0])\n    loss.backward()": "compiled.backward([0, *word, 0])",
    "loss.data": "loss",
}
REPORT = "import time\nprint([time.process_time(), history])"


def with_stepgrad():
    program = GPT
    for old, new in CHANGES.items():
        program = program.replace(old, new)
    return IMPORTS + program


def made_up_words(count):
    """As long as first names are: six letters on average, and from 2 to 15."""
    draw = random.Random(0)
    lengths = [min(15, max(2, round(draw.lognormvariate(1.75, 0.33)))) for _ in range(count)]
    return [[draw.randint(1, 26) for _ in range(length)] for length in lengths]


def run(program, words):
    with TemporaryDirectory() as folder:
        script = Path(folder, "gpt.py")
        script.write_text(f"words = {words}\n{program}\n{REPORT}")
        return json.loads(subprocess.check_output([sys.executable, script]))


def main(steps=1000, peer_steps=1000):
    words = made_up_words(steps)
    ours, losses = run(with_stepgrad(), words)
    peer, expected = run(ENGINE + GPT, words[:peer_steps])
    assert all(abs(a - b) < 1e-6 for a, b in zip(losses[:100], expected, strict=False))
    peer *= sum(len(word) + 1 for word in words) / sum(len(word) + 1 for word in words[:peer_steps])
    print("| steps | lengths | `jit(f).backward` | minimal Value class | ratio |")
    print("|---|---|---|---|---|")
    lengths = len({*map(len, words)})
    print(f"| {steps:,} | {lengths} | {ours:.1f} s | {peer:.0f} s | {peer / ours:.1f}x |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
