"""`jit(f).backward`, and tokens as list indices, against the eager engine."""

import importlib.util
import random
from functools import reduce

import numpy as np
import pytest

from stepgrad import NumericalError, TraceError, Value, dot, jit, maximum, nn, no_grad, pick, where
from stepgrad.autograd.compiler.tracing.rehearsal import Original


@pytest.fixture
def never_eager(monkeypatch):
    monkeypatch.delattr(Original, "run")


def matrix(rows, columns):
    draw = random.Random(rows)
    return [[Value(draw.gauss(0, 1)) for _ in range(columns)] for _ in range(rows)]


def assert_like_eager(f, leaves, points):
    """Gradients are not cleared between points, so they must add up alike."""

    def outcome(backward):
        for leaf in leaves:
            leaf.grad = 0.5
        return [[backward(point), *(leaf.grad for leaf in leaves)] for point in points]

    def eagerly(point):
        (y := f(point)).backward()
        return y.data

    np.testing.assert_allclose(outcome(jit(f).backward), outcome(eagerly), rtol=1e-10, atol=1e-12)


def language_model():
    """Its table of tokens is also its last layer."""
    weights = {"token": matrix(5, 3), "mix": matrix(3, 3)}

    def loss(word):
        state, losses = [0.0] * 3, []
        for token, target in zip(word, word[1:], strict=False):  # noqa: RUF007
            x = [a + b for a, b in zip(weights["token"][token], state, strict=True)]
            state = [dot(row, x).tanh() for row in weights["mix"]]
            scores = [dot(row, state) for row in weights["token"]]
            top = reduce(maximum, scores).detach()
            grown = [(score - top).exp() for score in scores]
            losses.append(-[1.0, 2.0, 1.0, 3.0, 1.0][target] * (grown[target] / sum(grown)).log())
        return sum(losses) / len(losses)

    return loss, [w for rows in weights.values() for row in rows for w in row]


def test_words_of_any_length_with_tokens_as_list_indices(never_eager):
    loss, params = language_model()
    code = loss.__code__
    assert_like_eager(loss, params, [[0, 1], [4, 4, 4, 2], [3, 0], [1, 2, 3], [0, 3, 1, 1]])
    assert loss.__code__ is code


def test_a_training_loop_traces_once_for_each_length(never_eager):
    def train(compile):
        loss, params = language_model()
        compiled, draw = jit(loss), random.Random(0)
        for _ in range(30):
            word = draw.choices(range(5), k=draw.choice([2, 4]))
            compiled.backward(word) if compile else loss(word).backward()
            for p in params:
                p.data, p.grad = p.data - 0.1 * p.grad, 0
        assert len(compiled._traces) == 2 * compile
        return [p.data for p in params]

    np.testing.assert_allclose(train(True), train(False), rtol=1e-9)


def test_unusual_indices_mean_what_they_do_in_python():
    loss, params = language_model()
    assert_like_eager(loss, params, [[0, 1], [-1, -2]])
    with pytest.raises(IndexError):
        jit(loss).backward([5, 0])
    with pytest.raises(TypeError, match="whole number"):
        jit(loss).backward([0.5, 0])


def test_code_that_tests_types_is_checked_on_real_tokens():
    table = matrix(4, 2)

    def f(x):
        return table[x[0]][x[1]] * (2 if isinstance(table, list) else 3)

    assert_like_eager(f, [w for row in table for w in row], [[3, 1], [0, 0]])


def test_other_uses_of_a_token_are_refused():
    table, calls = matrix(4, 2), []

    def changes_the_row(x):
        table[x[0]][0] = table[0][1]
        return table[0][0]

    def counts(x):
        calls.append(table[x[0]][0])
        return x[0]

    def slices(x):
        return sum(table[0][: x[0]])

    def without_source():
        return eval("lambda x: table[x[0]][0]", {"table": table, "__name__": "typed"})

    for f in changes_the_row, counts, slices, without_source():
        with pytest.raises(TraceError):
            jit(f).backward([1])
    assert not calls


def test_source_that_was_edited_since_is_not_used(tmp_path):
    file = tmp_path / "edited.py"
    file.write_text("def f(x):\n    return [x[1], 3.0][x[0]] * 2\n")
    spec = importlib.util.spec_from_file_location("edited", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    file.write_text("def f(x):\n    return [x[1], 3.0][x[0]] * 5\n")
    with pytest.raises(TraceError, match="pick"):
        jit(module.f)([0, 1.0])


def test_a_table_adds_nothing_to_the_program_but_its_leaves(never_eager):
    def edges(rows):
        table, ones = matrix(rows, 2), np.ones((rows, 2))
        f = jit(lambda x: sum(dot(pick(table, k), pick(ones, k)) for k in x))
        assert f.backward([1, 2, 1]) == pytest.approx(
            sum(w.data for k in (1, 2, 1) for w in table[k])
        )
        assert [w.grad for w in table[1] + table[0]] == [2, 2, 0, 0]
        return sum(len(instruction.inputs) for instruction in f.program.instructions)

    assert edges(3) == edges(300)


def test_a_list_that_changes_between_picks(never_eager):
    (row,) = matrix(1, 3)

    def f(x):
        options = row[:2]
        first = pick(options, x[0])
        options[0] = row[2]
        return first * pick(options, x[0]) + pick([1.0, 2.0], x[0]) * pick(
            [first, row[0] * 2], x[0]
        )

    assert_like_eager(f, row, [[0], [1]])


def test_a_captured_result_passes_its_gradient_on(never_eager):
    w = Value(3.0)
    square = w * w
    assert_like_eager(lambda x: square * x[0] + w, [w], [[2.0], [0.0]])


def test_freezing_and_batches(never_eager):
    a, b = Value(2.0), Value(3.0)
    f = jit(lambda x: a * b * x[0])
    assert f.backward([[1.0], [2.0]]).tolist() == [6, 12]
    b.role = "constant"
    f.backward([1.0])
    assert (a.grad, b.grad) == (12, 6)


def test_dropout_draws_as_eager_does(never_eager):
    def grads(compile):
        model = nn.Sequential(nn.Layer(2, 6, seed=0), nn.Dropout(0.5, seed=0))
        compiled = jit(f := lambda x: sum(model(x)))
        for point in [1.0, 2.0], [3.0, -1.0]:
            compiled.backward(point) if compile else f(point).backward()
        return [p.grad for p in model.parameters()]

    np.testing.assert_allclose(grads(True), grads(False))


def test_numbers_that_are_not_finite():
    w = Value(0.0)
    assert_like_eager(lambda x: where(w > 0, w.sqrt(), w * x[0]), [w], [[2.0]])
    before = w.grad
    for f, point in (lambda x: w.sqrt(), 1), (lambda x: w + x[0].log(), -1), (sum, np.nan):
        with pytest.raises(NumericalError):
            jit(f).backward([point])
    assert w.grad == before
    with no_grad(), pytest.raises(ValueError, match="no_grad"):
        jit(sum).backward([1.0])
