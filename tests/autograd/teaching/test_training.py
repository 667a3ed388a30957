"""`nn.explain_training`, against ordinary training loops and the published 2-2-2 example."""

import json
import math
import random
import re

import numpy as np
import pytest
from readback.arithmetic import check
from readback.forms import FORMS

from stepgrad import NumericalError, Value, assign, constant, grad, nn, no_grad, where
from stepgrad.autograd.drawing.canvas.scene import Number
from stepgrad.autograd.teaching.steps.step import frames
from stepgrad.cli import main

X, Y = [[1.0, 2.0], [0.5, -1.0], [-1.5, 0.3]], [[1.0], [0.0], [0.5]]


class Lion(nn.Optimizer):
    state_size = 1

    def __init__(self, params, lr):
        super().__init__(params)
        self.lr, self.decay = lr, 0.8

    def update(self, data, grad, state, step):
        mean = self.decay * state[0] + (1 - self.decay) * grad
        return data - self.lr * where(mean > 0, 1.0, -1.0), (mean,)


class FloatsOnly(nn.Optimizer):
    def update(self, data, grad, state, step):
        return data - 0.1 * math.tanh(grad), state


class Clipped(nn.SGD):
    def step(self):
        nn.clip_grad_value(self.params, 0.01)
        self.lr *= 0.5
        super().step()


OPTIMIZERS = {
    "sgd": lambda p: nn.SGD(p, 0.1),
    "momentum": lambda p: nn.SGD(p, 0.1, 0.9),
    "adam": lambda p: nn.Adam(p, 0.05),
    "own": lambda p: Lion(p, 0.05),
    "floats only": FloatsOnly,
    "own step": lambda p: Clipped(p, 0.5),
}


def train(loss, optimizer, steps):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        (output := loss()).backward()
        optimizer.step()
        losses.append(output.data)
    return [*losses, loss().data]


def updates(walk):
    return [step for step in walk.steps if step.phase == "update"]


def test_the_published_update():
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    hidden, output = model.layers
    hidden.W, hidden.B = [[0.15, 0.20], [0.25, 0.30]], [0.35, 0.35]
    output.W, output.B = [[0.40, 0.45], [0.50, 0.55]], [0.60, 0.60]
    weights = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
    walk = nn.explain_training(
        lambda: nn.half_sse(model([0.05, 0.1]), [0.01, 0.99]), nn.SGD(weights, 0.5), digits=9
    )
    assert walk.losses == pytest.approx([0.2983711087600027, 0.29102777369359933], rel=1e-14)
    assert "= 0.4 − 0.5 × 0.0821670406 = 0.35891648\n" in str(walk)
    assert "= 0.291027774" in str(walk.steps[-1])


@pytest.mark.parametrize("detail", ["op", "neuron", "layer"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_it_is_the_training_that_follows_and_nothing_moves(name, detail):
    model = nn.MLP(2, [2, 1], "tanh", seed=1)
    optimizer = OPTIMIZERS[name](model.parameters())

    def loss():
        return nn.mse(model(X[0]), Y[0])

    train(loss, optimizer, 1)  # so that there are gradients and state to disturb
    grads = [x.grad for x in model.parameters()]
    walk = nn.explain_training(loss, optimizer, 2, detail=detail)
    assert [x.grad for x in model.parameters()] == grads
    assert walk.losses == train(loss, optimizer, 2)
    assert [x.data for x in model.parameters()] == [x[-1] for x in walk.history.values()]
    assert ("no short formula" in str(walk)) == (name in ("floats only", "own step")) or (
        (name, detail) == ("own", "layer")  # entries of one matrix take different branches
    )
    slots = [
        [(x.key, x.x, x.y, x.width) for x in picture.scene.flattened() if isinstance(x, Number)]
        for picture in walk.pictures
    ]
    assert slots[0] == slots[1] == slots[2]
    assert len({picture.scene.page for picture in walk.pictures}) == 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["sgd", "momentum", "adam"])
def test_every_form_reads_back(name, form, tmp_path):
    w, x = Value(1.5, "w"), constant(-0.7, "x")

    def loss():
        output = w * x
        output.label = "L"
        return output

    optimizer = OPTIMIZERS[name]([w])
    train(loss, optimizer, 1)
    walk = nn.explain_training(loss, optimizer)
    old, kept = w.data, optimizer.state[0]
    losses = train(loss, optimizer, 1)
    symbols = {"w": [old, w.data], "w⁺": [w.data], "x": [-0.7], "L": losses, "t": [2]}
    symbols |= {"∂L/∂L": [1], "∂L/∂w": [-0.7], "α": [optimizer.lr], "ε": [1e-8]}
    symbols |= {"β": [0.9], "β1": [0.9], "β2": [0.999]}
    for stem, before, after in zip(optimizer.state_names, kept, optimizer.state[0], strict=True):
        for symbol in (f"{stem}_w", f"{stem}w"):  # typeset, it is a subscript
            symbols |= {symbol: [before], f"{symbol}⁺": [after]}
    lines = [line.replace("^(+)", "⁺") for line in FORMS[form](walk, tmp_path)]
    check(lines, symbols, {"w⁺": w.data, "L": losses[1]})


def test_the_picture_takes_the_new_number_and_then_starts_again():
    w = Value(3, "w")
    walk = nn.explain_training(lambda: w**2, nn.SGD([w], 0.25))
    at, shown = walk.steps.index(*updates(walk)), list(frames(walk.steps))
    node, output = walk.snapshot.node_of[w], walk.snapshot.output
    assert shown[at].numbers == {node.value_key: 1.5}
    assert shown[at + 1].state(output.value_key) == shown[at + 1].state(node.grad_key) == "pending"
    assert walk.pictures[1].numbers[output.value_key] == 2.25


def test_a_worksheet_gives_no_new_number_away():
    w = Value(3, "w")
    walk = nn.explain_training(lambda: w**2, nn.SGD([w], 0.11), 2)
    assert all(x in str(walk.answer_key()) for x in ("2.34", "1.825", "5.476"))
    assert not any(x in str(walk.worksheet()) for x in ("2.34", "1.825", "5.476"))


@pytest.mark.parametrize("fails", [False, True])
def test_statistics_and_generators_are_left_as_they_were(fails):
    def run(explains):
        model = nn.Sequential(nn.Layer(2, 2, seed=0), nn.BatchNorm(2), nn.Dropout(0.3, seed=1))
        optimizer, seen, calls = nn.Adam(model.parameters()), constant(0), []
        draws = random.Random(1), np.random.default_rng(2), np.random.RandomState(3)
        random.seed(4)
        np.random.seed(5)

        def loss():
            print(end="")  # which the compiler's search would refuse
            with no_grad():
                assign(seen, seen + 1)
            noise = sum(x.random() for x in draws) + random.random() + np.random.random()
            outputs = model.batch(X)
            calls.append(1)
            if fails and explains and len(calls) == 3:
                raise KeyboardInterrupt
            return nn.mse([row[0] for row in outputs], [noise] * 3) + seen

        if explains and fails:
            with pytest.raises(KeyboardInterrupt):
                nn.explain_training(loss, optimizer, 3, detail="op")
        elif explains:
            assert "as with dropout" in str(nn.explain_training(loss, optimizer, 2, detail="op"))
        leaves = [(x.data, x.grad) for _, x in model.named_leaves()]
        return leaves, optimizer.steps, list(optimizer.state), train(loss, optimizer, 2)

    assert run(explains=True) == run(explains=False)


def test_a_graph_that_changes_shape_says_so():
    w = Value(1, "w")
    walk = nn.explain_training(lambda: where(w > 0, lambda: w * w, lambda: -w), nn.SGD([w], 1))
    assert walk.losses == [1, 1]
    assert "another shape" in str(walk)
    assert walk.pictures[0].size == walk.pictures[1].size


def test_noise_is_not_taught_as_the_new_number():
    w = Value(0.3, "w")
    [step] = updates(nn.explain_training(lambda: 3 * w, nn.SGD([w], 0.1)))
    assert "0.3 − 0.1 × 3 = 0\n" in str(step)
    assert "rounding leaves -5.551e-17" in step.note


def test_a_setting_never_takes_a_name_of_the_graph():
    w = Value(2, "α")
    assert "α⁺ = α − lr·" in str(nn.explain_training(lambda: w**2, nn.SGD([w], 0.1)))


def test_mistakes_are_named():
    w = Value(3, "w")
    optimizer, early = nn.SGD([w], 1e100), w * 2
    for loss, steps, error, words in [
        (early, 1, TypeError, "must be a function"),
        (lambda: [w], 1, TypeError, "one Value"),
        (lambda: early**2, 1, ValueError, "inside loss"),
        (lambda: w**2, 0, ValueError, "steps"),
        (lambda: w**2, 101, ValueError, "limit is 100"),
        (lambda: w**2, 5, NumericalError, "after update 2.*smaller learning rate"),
    ]:
        with pytest.raises(error, match=words):
            nn.explain_training(loss, optimizer, steps)
        assert (w.data, w.grad, optimizer.steps) == (3, 0, 0)


def test_the_command(capsys):
    command = ["explain", "(w*x + b - y)^2", "w=1.5", "x=2", "b=0", "y=1", "--json"]
    assert main([*command, "--lr", "0.05", "--update", "w", "b", "--steps", "3"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["losses"] == pytest.approx([4, 1, 0.25, 0.0625])
    assert result["grads"]["w"] == 8
    assert main([*command[:-1], "--lr", "0.05", "--data", "x", "y"]) == 0
    assert not {"∂x", "∂y", "x⁺"} & set(re.findall("∂[a-z]+|.⁺", capsys.readouterr().out))
    for wrong in ("--steps 2", "--lr -1", "--lr nan", "--lr 1 --update q", "--lr 1 --wrt w"):
        assert main([*command, *wrong.split()]) == 2
        assert capsys.readouterr().err.count("\n") == 1


def test_the_update_uses_the_notation():
    w = Value(3, "w")
    walk = nn.explain_training(lambda: w**2, nn.SGD([w], 0.1), notation="d", lang="zh")
    assert f"w⁺ = w − α·dw = 3 − 0.1 × {grad(w**2, [w])[0]:g} = 2.4" in str(walk)


def test_a_loss_may_use_another_library():
    frame = pytest.importorskip("pandas").DataFrame({"x": [1.0, 2.0, 4.0, 8.0]})
    w, draws = Value(0.5, "w"), np.random.default_rng(0)
    optimizer = nn.SGD([w], 0.01)

    def loss():
        return (w * float(frame.sample(1, random_state=draws).x.iloc[0]) - 1) ** 2

    assert nn.explain_training(loss, optimizer, 3).losses == train(loss, optimizer, 3)
