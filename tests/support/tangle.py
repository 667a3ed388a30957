"""Random models wide enough for the compiler's groups, runs, layers and folded sums."""

import random

import stepgrad
from stepgrad import Value, constant, dot, nn, where


class Tangle(nn.Module):
    """Eight inputs, one output, and a random mixture of vector-like moves between."""

    def __init__(self, seed):
        self.seed = seed
        shapes = [(5, "relu"), (9, "tanh"), (5, None), (6, "relu")]
        self.layers = [nn.Layer(5, size, name, seed=seed + size) for size, name in shapes]
        self.gains = [Value(0.2 * k - 0.5) for k in range(8)]

    def __call__(self, x):
        draw = random.Random(self.seed)
        moves = [
            *[lambda xs, ys: draw.choice(self.layers)(xs[:5])] * 4,
            lambda xs, ys: [a * b for a, b in zip(xs, ys, strict=False)],
            lambda xs, ys: [a + b for a, b in zip(xs, self.gains, strict=False)],
            lambda xs, ys: [(a - 0.5).sin() for a in xs],
            lambda xs, ys: [a.leaky_relu(self.gains[0]) + a.detach() for a in xs],
            lambda xs, ys: [
                stepgrad.maximum(a, b + 0.01) / 2 for a, b in zip(xs, ys, strict=False)
            ],
            lambda xs, ys: [where(a > 0.1, a.sqrt, lambda a=a: a**2 / (1 + a * a)) for a in xs],
            lambda xs, ys: [sum(a * b for b in ys[:3]).tanh() for a in xs],
            lambda xs, ys: [dot(xs[:4], ys[:4], a).sigmoid() for a in xs],
            lambda xs, ys: [dot(self.layers[0].neurons[k].w, xs[:5]) for k in (0, 1, 2, 2, 4)],
            lambda xs, ys: draw.sample(xs + ys, 8),
            lambda xs, ys: [*xs[:3], constant(0.5), constant(2.0), *ys[:4]],
        ]
        made = [list(x), self.gains, list(x)]
        for _ in range(draw.randrange(2, 14)):
            made.append(draw.choice(moves)(made[-1], draw.choice(made)))
        return sum(made[-1]) + draw.choice(made)[0]
