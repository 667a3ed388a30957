"""What holds on any graph, in every detail, mode, notation and language, and in training."""

import random
from functools import reduce
from itertools import cycle

import pytest
from walkthroughs import check_arithmetic, labelled

from stepgrad import Value, dot, explain, maximum, nn, where
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.convention import NOTATIONS

# Each is, or is close to, a name that stepgrad may choose by itself.
LABELS = ["x", "v1", "out", "L", "J", "L1", "a1", "z1", "dx", "x̄", "δ", "p0", "p1", "y", "M", "α"]
MOVES = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b / 2,
    lambda a, b: a / (1 + b * b),
    lambda a, b: a.sin(),
    lambda a, b: maximum(a, b),
    lambda a, b: where(a > b, a * a, -b),
    lambda a, b: dot([a, b], [a, a]).tanh(),
    lambda a, b: nn.softmax([a, b, 0.3])[1],
    lambda a, b: nn.cross_entropy([a + 1, b * 2], 1),
    lambda a, b: nn.binary_cross_entropy(a.sigmoid(), 1),
    lambda a, b: nn.binary_cross_entropy_with_logits(a - 1, 0),
    lambda a, b: nn.mse([a, b], [1, 0]),
]


def formula(seed):
    """Like the other makers, it gives a function that builds a loss, and that loss's parameters."""
    pick = random.Random(seed)

    def label():
        return pick.choice(LABELS) if pick.random() < 0.4 else ""

    leaves = [nn.parameter(pick.uniform(-2, 2), label()) for _ in range(2)]
    plan = [(pick.choice(MOVES), pick.randrange(at + 2), label()) for at in range(1 + seed % 5)]

    def loss():
        nodes = [*leaves]
        for move, other, name in plan:
            nodes.append(labelled(move(nodes[-1], nodes[other]), name))
        return nodes[-1]

    return loss, leaves[::-1]


def batch(seed):
    model = nn.MLP(2, [2, 2][seed % 2 :], "tanh", seed=seed)
    each = [lambda z: nn.mse(z, [1, 0]), lambda z: nn.cross_entropy(z, 1)][seed // 2 % 2]
    rows = [[0.5, -1], [2, 0.3]][: 1 + seed // 4 % 2]
    return lambda: sum(each(model(x)) for x in rows) / len(rows), model.parameters()


def recurrent(seed):
    model = nn.Recurrent([nn.RNNCell, nn.LSTMCell][seed % 2](1, 1, seed=seed))
    return lambda: nn.mse(model([[0.5], [-1], [2]]), 1), model.parameters()


def kernel(seed):
    neuron, signal = nn.Neuron(2, "tanh", seed=seed), [*map(Value, (1, 2, -1, 3))]

    def loss():
        features = [neuron(signal[at : at + 2]) for at in range(3)]
        return reduce(maximum, features) if seed % 2 else nn.mse(features, [1, 0, 1])

    return loss, neuron.parameters()


def walks(loss, parameters, details):
    optimizer = nn.SGD(parameters, 0.1, momentum=0.5)
    for detail in details:
        yield lambda detail=detail, **how: explain(loss(), detail=detail, **how)
        yield lambda detail=detail, **how: nn.explain_training(
            loss, optimizer, detail=detail, **how
        )
    for detail in ("op", "named"):
        forward = {"detail": detail, "mode": "forward", "wrt": parameters[0]}
        yield lambda forward=forward, **how: explain(loss(), **forward, **how)


def check(walk):
    meanings = {}
    for step in walk.steps:
        assert step.equations, step.title
        if "old" in step.numbers:  # the one step that sets rounds side by side, under captions
            continue
        for line in step.equations:
            left, *sides = (plain(math_text(x)) for x in (line.left, *line.sides))
            assert not any(left in side.split(" × ") for side in sides), step
            found = [x.value for x in tree.walk(line.sides[-1]) if isinstance(x, tree.Number)]
            first = meanings.setdefault((step.lap, left), found)
            assert first == pytest.approx(found, rel=1e-9, abs=1e-14), f"{left}\n{walk}"
    assert "log1p" not in str(walk)
    check_arithmetic(walk.steps)


SEEDS = {formula: (10, 40), batch: (1, 8), recurrent: (1, 2), kernel: (2, 2)}  # quick, and in all
CASES = [
    pytest.param(make, seed, marks=[pytest.mark.slow] * (seed >= quick))
    for make, (quick, count) in SEEDS.items()
    for seed in range(count)
]


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_no_symbol_has_two_numbers_and_no_step_is_empty_or_a_circle(make, seed):
    """The notations and languages take turns, from a start that moves with the seed."""
    notations = [None, *NOTATIONS]
    styles = zip(cycle(notations[seed % 5 :] + notations[: seed % 5]), cycle(["en", "zh"]))
    details = [None, "op", "named", *["neuron", "layer"] * (make is not formula)]
    for walk, (notation, lang) in zip(walks(*make(seed), details), styles, strict=False):
        check(walk(notation=notation, lang=lang))
