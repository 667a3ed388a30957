"""Each lesson computes what its prose says, and its exercise tells right from wrong."""

import math

import numpy as np
import pytest
from lessons import LESSONS, answer, run, solution
from pytest import approx

from stepgrad import paths, relu, sigmoid

COIN_TOSS = math.log(2)


def chain_rule(it):
    assert it.point.grad == 5 == approx(it.slope, rel=1e-5)
    assert it.w.grad == approx(it.by_hand) == approx(2 / math.cosh(0.5) ** 2)
    assert [path.product for path in paths(it.area, it.s)] == [8, 6]
    assert it.nudged == approx(14, rel=1e-5) and "for any s: 4*s + 2" in it.printed


def neuron(it):
    # The reference numbers here and in `by_hand` are PyTorch's.
    assert it.a.data == approx(0.7310585786300049, rel=1e-12)
    grads = [value.grad for value in (*it.neuron.w, it.neuron.b, *it.x)]
    assert grads == approx(0.19661193324148188 * np.array([-1, -2, 1, 2, -3]), rel=1e-12)
    assert it.dz == approx(it.neuron.b.grad)
    assert it.steepest == approx({"sigmoid": 0.25, "tanh": 1, "ReLU": 1, "leaky ReLU": 1})


def why_activations(it):
    assert it.collapsed < 1e-13
    assert min(it.wrong_order, it.with_tanh) > 0.1
    assert it.accuracy[None] < 0.7 and it.accuracy["tanh"] > 0.97


def by_hand(it):
    first = [0.0004385677344743467, 0.0008771354689486934, 0.0004977127352608599]
    rest = [0.0009954254705217198, 0.08216704056423077, 0.08266762784753325]
    last = [-0.022602540477475067, -0.02274024221597822]
    assert [w.grad for w in it.weights] == approx(first + rest + last, rel=1e-12)
    assert it.delta1 * it.h1 == approx(it.w5.grad)
    both = approx([0.000668396021, -0.000229828287], rel=1e-8)
    assert [it.via_o1, it.via_o2] == both
    assert [path.product for path in paths(it.E, it.w1)] == both
    assert it.nudged == approx(it.w1.grad) and it.via_o1 / it.nudged == approx(1.5, abs=0.05)
    assert it.E.data == approx(0.2983711087600027, rel=1e-12) and it.uphill > it.E.data
    assert it.update.losses[-1] == approx(0.29102777369359933, rel=1e-12)


def matrices(it):
    assert it.cost.data == approx(it.J)
    for k, layer in it.layers.items():
        assert (it.dW[k].shape, it.dB[k].shape) == (layer.dW.shape, layer.dB.shape)
        np.testing.assert_allclose(it.dW[k], layer.dW, rtol=1e-9)
        np.testing.assert_allclose(it.dB[k], layer.dB, rtol=1e-9)
        for variable, gradient in (it.W, it.dW), (it.B, it.dB), (it.Z, it.dZ), (it.A, it.dA):
            assert gradient[k].shape == variable[k].shape
    assert "does not even fit" in it.printed and it.untransposed > 0.1
    assert it.J_after < it.J


def gradient_descent(it):
    for rate, trail in it.trails.items():
        assert trail - 3 == approx(-3 * (1 - 2 * rate) ** np.arange(9))
    small, good, large = (curve[-1] for curve in it.costs.values())
    assert good < 0.01 and small > 10 * good and large > 0.1
    rows = it.at_zero.layers[0].W
    assert (rows == rows[0]).all() and rows.all()
    zero, random = (curve[-1] for curve in it.curves.values())
    assert zero > 0.1 and random < 0.01
    assert "[0. 0. 0. 0. 0.]" in it.printed and "Identical neurons" in it.printed


def moons(it):
    parts = [set(map(tuple, X)) for X in (it.X_train, it.X_valid, it.X_test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 600
    assert it.best != "no hidden layer" and it.test_accuracy > 0.92
    assert "dz = a − y" in str(it.logistic)


def vanishing_gradients(it):
    arrives, factors = it.chain(sigmoid, 1)
    assert max(factors) <= 0.25 and arrives == approx(np.prod(factors)) and arrives < 1e-6
    assert [it.chain(relu, w)[0] for w in (0.5, 2)] == [2**-10, 2**10]
    flow = [{k for k in found.kinds if "gradients" in k} for found in it.diagnoses.values()]
    assert flow == [{"vanishing gradients"}] * 2 + [{"exploding gradients"}, set()]
    assert all(len(set(signs)) == 1 for signs in it.signs["sigmoid"])
    assert all(len(set(signs)) == 2 for signs in it.signs["tanh"])
    assert "saturated units" in it.saturated.kinds
    assert 0.4 < it.sparsity < 0.6
    assert it.largest.pop("ReLU") == 0 and all(it.largest.values())
    assert it.histories.pop("ReLU").loss[-1] == approx(COIN_TOSS)
    assert all(history.loss[-1] < 0.35 for history in it.histories.values())


def final(histories):
    return [history.loss[-1] if history else math.inf for history in histories.values()]


def remedies(it):
    small, large, he = final(it.by_init)
    assert min(small, large) > 0.6 and he < 0.2
    free, clipped = final(it.by_clipping)
    assert free > 0.45 and clipped < free / 2 and clipped < 0.3
    for sizes in it.weight_size, it.gradient_size:
        assert sizes["no penalty"] > 2 * sizes["L2 penalty"]
    overfitted, regularised = (run.validation_loss[-1] for run in it.by_penalty.values())
    assert regularised < overfitted / 1.5
    assert [it.normalised.mean(), it.normalised.var()] == approx([0, 1], abs=1e-4)
    assert [it.rescaled.mean(), it.rescaled.var()] == approx([5, 4], abs=1e-4)
    plain, *helped = it.arriving.values()
    assert min(helped) > 100 * plain
    plain, *helped = final(it.by_block)
    assert plain > 0.65 and max(helped) < 0.35
    assert "dW[1] = dW[1]⟨1⟩ + dW[1]⟨2⟩ + dW[1]⟨3⟩ + dW[1]⟨4⟩" in str(it.through_time)
    assert it.reach["LSTM"][0] > 100 * it.reach["plain cell"][0]
    assert np.median(it.scores["LSTM"]) > 0.95
    assert np.mean(it.scores["LSTM"]) > np.mean(it.scores["plain cell"])


def write_an_operation(it):
    assert it.mismatch.inputs[0] < 0 and "x < 0" in it.mismatch.mistake
    assert it.report.judged > 200
    assert "swapped" in it.caught["swapped"] and "sign" in it.caught["stray minus"]
    assert "1.001" in it.caught["nearly right"]


def second_derivatives(it):
    assert (it.first.data, it.second.data) == (27, 18)
    assert "3*x**2 and 6*x" in it.printed and it.forwards.tangents["y"] == 5.5
    *_, before, after, last = it.newton_errors
    assert after < before**2 and last < 1e-12 and it.descent_errors[-1] > 0.1
    for f, point, passes in (it.many_to_one, [0.3] * 50, (50, 1)), (it.one_to_many, [2], (1, 50)):
        forward, reverse = it.by_forward_mode(f, point), it.by_reverse_mode(f, point)
        assert np.shape(forward[0]) == np.shape(reverse[0])
        np.testing.assert_allclose(forward[0], reverse[0])
        assert (forward[1], reverse[1]) == passes


def transformer(it):
    assert it.history.validation_loss[-1] < it.bigram_loss - 1
    assert "p0 − y0" in str(it.one_place)
    assert len(set(it.samples) - set(it.words)) >= 5
    assert np.mean([bool(set(word) & set("aeiouy")) for word in it.samples]) > 0.9
    whole, start = it.model(it.tokens(".stone")), it.model(it.tokens(".st"))
    assert [logit.data for logit in whole[2]] == [logit.data for logit in start[2]]  # no peeking


def build_an_engine(it):
    stages = it.no_backward, it.overwritten, it.out_of_order, it.reversed_operands
    assert [x.kind for (x,) in stages] == ["no gradient", "overwrite", "order", "forward"]
    assert "out = x + x" in it.overwritten[0].program and "a + a" in it.out_of_order[0].program
    assert it.in_order == it.mended == ()
    assert it.weight.grad == approx(2 / math.cosh(0.5) ** 2)


# Each lesson's claims, and a slip in its solution that the exercise must notice.
COURSE = {
    1: (chain_rule, "(-2 + 1)", "-2"),
    2: (neuron, "da_db * 3", "da_db * 0.5"),
    3: (why_activations, "v2 = -2", "v2 = -1"),
    4: (by_hand, "0.55", "0.50"),
    5: (matrices, "dA * (Z > 0)", "dA"),
    6: (gradient_descent, "0.2", "0.19"),
    7: (moons, "[16, 16, 1]", "[2, 1]"),
    8: (vanishing_gradients, "20", "21"),
    9: (remedies, " if length > limit else grads", ""),
    10: (write_an_operation, "-x", "x"),
    11: (second_derivatives, "/ second", "* second"),
    12: (transformer, "/ temperature", "* temperature"),
    13: (build_an_engine, "(n - 1)", "n"),
}
LONG = {6, 8, 9, 12, 13}
SEEDED = [n for n, path in LESSONS.items() if "\nSEED = 0" in path.read_text("utf-8")]


@pytest.mark.parametrize(
    "number", [pytest.param(n, marks=[pytest.mark.slow] * (n in LONG)) for n in LESSONS]
)
def test_claims_and_exercise(number, tmp_path):
    claims, right, wrong = COURSE[number]
    script = run(number, tmp_path)
    claims(script)
    assert script.printed.splitlines()[-1].startswith("Exercise: not answered yet")
    assert "Exercise: correct!" in answer(number, script, solution(number))
    assert "not right yet" in answer(number, script, solution(number).replace(right, wrong))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("number", SEEDED)
def test_claims_with_other_seeds(number, seed, tmp_path):
    COURSE[number][0](run(number, tmp_path, seed))
