import math
import pickle
import random
import re
import subprocess
import sys

import course_rules
import numpy as np
import pytest
from example_rules import RIGHT, planted, right_rule
from hypothesis import given, settings
from hypothesis import strategies as st
from wrong_rules import WRONG

import stepgrad
from stepgrad import GradientMismatch, check_rule, define_op, exp, no_grad, where
from stepgrad.autograd.checking import Inconclusive
from stepgrad.autograd.machinery.base import BUILT_IN


def failure(forward, partials, **details):
    with pytest.raises(GradientMismatch) as caught:
        check_rule(define_op("f", forward, partials, **details))
    assert caught.type is GradientMismatch
    return caught.value


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_table_passes_to_second_order(name):
    report = check_rule(name)
    assert report.judged > 200 and report.second_order > 50


@pytest.mark.parametrize("name", RIGHT)
def test_no_false_alarm(name):
    assert check_rule(right_rule(name)).judged >= 20


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_no_false_alarm_with_another_seed(name):
    assert check_rule(right_rule(name), seed=len(name)).judged >= 20


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_planted_mistake_is_caught(name):
    mistakes = list(planted(BUILT_IN[name]))
    assert len(mistakes) >= 4
    for seed, (kind, spoiled) in enumerate(mistakes):
        with pytest.raises(GradientMismatch) as caught:
            check_rule(spoiled, seed)
        assert caught.type is GradientMismatch, kind


@pytest.mark.parametrize(
    "name", ["steep_tanh", "steep_step", "spike", "sliver", "tiny", "sawtooth"]
)
def test_a_hundredth_of_a_percent_shows_in_awkward_functions(name):
    forward, partial = RIGHT[name]
    error = failure(forward, lambda out, x: 1.0001 * partial(out, x))
    assert "constant factor: the rule gives 1.0001 times" in error.mistake


@pytest.mark.parametrize(
    ("forward", "partials", "mistake"),
    [
        (math.cos, lambda out, x: math.sin(x), "sign flipped"),
        (lambda x: x**3, lambda out, x: x * x, "constant factor: the rule gives 0.333333 times"),
        (math.expm1, lambda out, x: out, "constant term: the rule is too small by 1"),
        (math.exp, lambda out, x: 0, "derivative left out"),
        (lambda a, b: a * b, lambda out, a, b: (b, 0), "derivative left out"),
        (math.atan, lambda out, x: 1 / (1 + out * out), "output used for input"),
        (math.tanh, lambda out, x: 1 - x * x, "input used for output"),
        (math.tanh, lambda x, out: 1 - out * out, "take (out, *inputs), in that order"),
        (lambda a, b: a * b, lambda out, a, b: (a, b), "arguments swapped"),
        (lambda x: max(x, 0), lambda out, x: 1, "one branch is wrong: it fails for x < 0"),
        (max, lambda out, a, b: (1, a < b), "one branch is wrong: it fails for a < b"),
        (abs, lambda out, x: 1, "for x < 0 (there, sign flipped)"),
        (math.cbrt, lambda out, x: x ** (-2 / 3) / 3, "x < 0 (there, the formula has no value)"),
        (lambda x: min(x, 600), lambda out, x: 1, "for x above about 6"),
        (lambda x: x * (abs(x) > 0.01), lambda out, x: 1, "one branch is wrong"),
        (stepgrad.softplus, lambda out, x: stepgrad.sigmoid(x) * (abs(x) > 0), "this point alone"),
        (lambda x: math.sin(x * x), lambda out, x: math.cos(x * x), "chain rule"),
    ],
)
def test_the_mistake_is_named(forward, partials, mistake):
    assert mistake in failure(forward, partials).mistake


@pytest.mark.parametrize("name", WRONG)
def test_classic_slips_are_named(name):
    forward, partials, words = WRONG[name]
    assert words in failure(forward, partials).mistake


@pytest.mark.parametrize("name", ["log_eps", "eps_in_forward", "wrong_at_a_tie", "relu_by_out"])
def test_no_branch_is_blamed_where_there_is_none(name):
    assert "branch" not in failure(*WRONG[name][:2]).mistake


def test_a_constant_is_not_taken_for_another_functions_derivative():
    mistake = failure(lambda x: max(x, 0), lambda out, x: 1).mistake
    assert mistake == "one branch is wrong: it fails for x < 0"


def test_partials_that_compare_with_out_pass_at_first_order():
    def partials(out, *xs):
        return [(x == out) / sum(y == out for y in xs) for x in xs]

    assert check_rule(define_op("f", lambda *xs: max(xs), partials)).judged > 99


def test_reading_a_formula_leaves_the_users_module_alone():
    failure(*WRONG["sigmoid_twice"][:2])
    assert WRONG["sigmoid_twice"][0].__globals__["math"] is math


@pytest.mark.parametrize("seed", range(6))
def test_a_forward_that_loses_its_digits_along_another_input(seed):
    assert check_rule(right_rule("bce_of_sigmoid"), seed).judged > 99


def test_the_report_tells_of_float32_and_of_labels():
    assert "float32" in repr(check_rule(right_rule("single_tanh")))
    assert "y takes no gradient" in repr(check_rule(right_rule("hinge")))


def test_a_label_gets_no_gradient():
    score, label = stepgrad.Value(0.25, "s"), stepgrad.Value(1, "y")
    loss = right_rule("hinge")(score, label)
    loss.backward()
    assert (score.grad, label.grad) == (-1, 0)
    assert stepgrad.jit(lambda x: loss.rule(*x)).value_and_grad([0.25, 1])[1][1] == 0
    assert "hinge" in str(stepgrad.explain(loss))


def test_a_domain_may_list_the_labels():
    def forward(s, y):
        return (1 - y * s) ** 2

    def either(s, y):
        return y in (-1, 1)

    rule = define_op("f", forward, lambda out, s, y: (2 * (s - y), None), domain=either)
    assert check_rule(rule).judged > 99
    assert failure(forward, lambda out, s, y: (2 * (s - 1), None), domain=either).inputs[1] == -1


@settings(max_examples=2)
@given(st.sampled_from([2, 3]))
def test_inside_a_property_test(n):
    assert check_rule(define_op("f", lambda x: n * x, lambda out, x: n)).judged > 99
    assert failure(lambda x: n * x, lambda out, x: -n).mistake == "sign flipped"


def test_a_kind_of_mistake_is_named_once():
    # Swapping the partials mends this rule, and so does swapping a and b in them.
    mistake = failure(math.hypot, lambda out, a, b: (b / out, a / out)).mistake
    assert mistake.count("arguments swapped") == 1


def test_a_failure_shows_a_simple_input_the_argument_and_both_derivatives():
    error = failure(lambda a, b: a / b, lambda out, a, b: (1 / b, a / b**2))
    assert (error.inputs, error.position, error.order, error.claimed) == ((1, 1), 1, 1, 1)
    assert error.numerical == pytest.approx(-1)
    assert isinstance(error, AssertionError)
    for part in ("d f / d b", "a = 1.0, b = 1.0", "claimed:        1\n", "numerical:      -1 "):
        assert part in str(error)
    twin = pickle.loads(pickle.dumps(error))
    assert (str(twin), twin.inputs) == (str(error), error.inputs)


def test_a_failure_can_be_plotted(tmp_path):
    figure = failure(math.sin, lambda out, x: -math.cos(x)).plot(tmp_path / "sin.png")
    numerical, claimed, _ = figure.axes[0].lines
    assert numerical.get_ydata() == pytest.approx(np.cos(numerical.get_xdata()), abs=1e-6)
    assert claimed.get_ydata() == pytest.approx(-np.cos(claimed.get_xdata()))
    assert (tmp_path / "sin.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_second_derivative_is_caught():
    bad_cos = define_op("bad_cos", math.cos, lambda out, x: math.sin(x))
    error = failure(math.sin, lambda out, x: bad_cos(x))
    assert error.order == 2
    assert "second derivative of f by x and x" in str(error)


def test_partials_for_floats_alone_pass_at_first_order():
    assert check_rule(define_op("f", math.sin, lambda out, x: math.cos(x))).second_order == 0


@pytest.mark.parametrize(
    ("forward", "partials"),
    [
        (lambda x: math.log(-abs(x)), lambda out, x: 1 / x),
        (lambda x: x + random.Random(x).random(), lambda out, x: 1),
        (lambda x: round(math.sin(x), 4), lambda out, x: math.cos(x)),
        (lambda x: 1e20 + math.sin(x), lambda out, x: -math.cos(x)),
    ],
)
def test_too_few_points_do_not_pass(forward, partials):
    with pytest.raises(Inconclusive, match="too few points"):
        check_rule(define_op("f", forward, partials))


def test_a_declared_domain_guides_and_limits_the_search():
    def forward(x):
        return math.log(x - 12345.678) + math.log(12345.679 - x)

    def partials(out, x):
        return 1 / (x - 12345.678) - 1 / (12345.679 - x)

    assert check_rule(define_op("f", forward, partials, domain=(12345.678, 12345.679))).judged > 99
    for domain in [(0, None), lambda x: x > 0]:
        assert check_rule(define_op("f", abs, lambda out, x: 1, domain=domain)).judged > 99


def test_a_declared_kink_is_left_out():
    def partials(out, x):
        return where(abs(x - 1) > 0, exp(x), 0.0)

    assert failure(math.exp, partials).inputs == (1,)
    for kinks in (1, lambda x: x - 1, lambda x: x == 1, lambda x: np.isclose(x, 1)):
        assert check_rule(define_op("f", math.exp, partials, kinks=kinks)).judged > 99


def test_public_functions_stand_for_their_rules():
    with no_grad():
        assert check_rule(stepgrad.leaky_relu) == check_rule("leaky_relu")
    assert [check_rule(f).name for f in (stepgrad.dot, stepgrad.where)] == ["dot", "where"]
    with pytest.raises(TypeError, match="check_grad"):
        check_rule(math.sin)
    with pytest.raises(ValueError, match="no operation named"):
        check_rule("nothing")


@pytest.mark.filterwarnings("error")
def test_numpy_rules_raise_no_warnings():
    rule = define_op("f", lambda x: np.log(np.sinh(x)), lambda out, x: np.cosh(x) / np.sinh(x))
    assert check_rule(rule).judged > 99


def test_every_run_says_the_same_and_leaves_nothing_behind(tmp_path):
    program = """
import math, random, stepgrad
random.seed(1)
state = random.getstate()
print(stepgrad.check_rule("pow"))
try:
    stepgrad.check_rule(stepgrad.define_op("f", math.sin, lambda out, x: math.cos(x) * (x < 77.7)))
except AssertionError as error:
    print(error)
assert random.getstate() == state
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", extra + program], cwd=tmp_path)
        for extra in ("", "import stepgrad.nn")
    )
    assert first == second and b"one branch" in first
    assert not list(tmp_path.iterdir())


def test_a_claim_that_runs_off_does_not_flatten_the_plot():
    error = failure(lambda x: min(x**6, 1), lambda out, x: 6 * x**5)
    low, high = error.plot().axes[0].get_ylim()
    assert low < min(error.claimed, error.numerical) < max(error.claimed, error.numerical) < high
    assert high - low < 5 * abs(error.claimed - error.numerical)


@pytest.mark.slow
def test_rules_from_courses():
    for forward, partials, *domain in course_rules.RIGHT:
        check_rule(define_op("f", forward, partials, domain=next(iter(domain), None)))
    said = [(failure(*rule).mistake, words) for *rule, words in course_rules.WRONG]
    missed = [found for found, words in said if not re.search(words.replace("(x)", ".x."), found)]
    assert len(missed) <= 3 and all(found.startswith("none of") for found in missed)
