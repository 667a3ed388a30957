"""How long pictures take, and how large their text is on a slide."""

import random
import re
from time import perf_counter

from stepgrad import Value, draw, nn
from stepgrad.autograd.drawing.views.placement import TooLarge


def by_operators(model, x):
    """The model's output from plain * and +, as micrograd computes it."""
    for layer in model.layers:
        x = [sum((w * v for w, v in zip(n.w, x, strict=True)), n.b) for n in layer.neurons]
        x = x if layer is model.layers[-1] else [z.relu() for z in x]
    return x[0]


def training_loss(samples, run=lambda model, x: model(x)):
    rng, model = random.Random(0), nn.MLP(2, [16, 16, 1], seed=0)
    errors = [run(model, [rng.random(), rng.random()]) - rng.random() for _ in range(samples)]
    return sum(e**2 for e in errors) / samples + 1e-3 * sum(p * p for p in model.parameters())


def chain(length):
    x = Value(0.5)
    for _ in range(length):
        x = x.sin()
    return x


def tangle(size, reach):
    """Each node multiplies two of the `reach` nodes before it: the hardest kind to lay out."""
    rng, nodes = random.Random(0), [Value(1.0) for _ in range(reach)]
    for _ in range(size):
        nodes.append(rng.choice(nodes[-reach:]) * rng.choice(nodes[-reach:]))
    return sum(nodes[-reach:])


def smallest_text(svg):
    """In pixels, with the picture fitted to 1920 x 1080."""
    width, height = map(float, re.search(r'viewBox="\S+ \S+ (\S+) (\S+)"', svg).groups())
    size = min(map(float, re.findall(r'<text [^>]*font-size="([\d.]+)"', svg)))
    return size * min(1920 / width, 1080 / height)


def main():
    w, x, b = Value(-3, "w"), Value(2, "x"), Value(6.5, "b")
    small = nn.half_sse(nn.MLP(2, [2, 2], "sigmoid", "sigmoid", seed=0)([0.05, 0.1]), [0.01, 0.99])
    loss = training_loss(100)
    cases = [
        ("tanh(w*x + b), with the first imports", lambda: (w * x + b).tanh(), {}),
        ("tanh(w*x + b)", lambda: (w * x + b).tanh(), {}),
        ("2-2-2 by neuron", lambda: small, {"detail": "neuron"}),
        ("2-16-16-1, 100 samples, L2", lambda: loss, {}),
        ("the same by layer", lambda: loss, {"detail": "layer"}),
        ("the same, layer 2 opened", lambda: loss, {"layer": 2}),
        ("the same, one sample by operation", lambda: loss, {"sample": 7, "detail": "op"}),
        ("the same from plain operators", lambda: training_loss(100, by_operators), {}),
        ("2-16-16-1, 1,000 samples, L2", lambda: training_loss(1000), {}),
        ("sum() of 1,500 Values", lambda: sum(Value(i) for i in range(1500)), {}),
        ("chain of 2,000 nodes", lambda: chain(1999), {}),
        ("random tangle of 1,000 products", lambda: tangle(1000, 40), {}),
        ("chain of 20,000 nodes", lambda: chain(20_000), {}),
    ]
    print("| graph | detail | SVG, s | PNG, s | text on a slide, px |\n|---|---|--:|--:|--:|")
    for name, build, options in cases:
        value, start = build(), perf_counter()
        try:
            picture = draw(value, **options)
        except TooLarge:
            print(f"| {name} | refused | {perf_counter() - start:.3f} | | |")
            continue
        svg, middle = picture.svg, perf_counter()
        picture.render("png")
        times = f"{middle - start:.3f} | {perf_counter() - middle:.3f}"
        print(f"| {name} | {picture.detail} | {times} | {smallest_text(svg):.1f} |", flush=True)


if __name__ == "__main__":
    main()
