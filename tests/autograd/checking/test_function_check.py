import math

import pytest
from hypothesis import given, settings

from stepgrad import (
    GradientMismatch,
    Inconclusive,
    NumericalError,
    Value,
    check_grad,
    define_op,
    jvp,
    nn,
)
from stepgrad.autograd.backward import topological_order
from stepgrad.strategies import graphs, values


@pytest.mark.filterwarnings("ignore:check_grad could not judge")
@given(graphs())
def test_no_false_alarm_on_random_graphs(graph):
    report = check_grad(graph, graph.x)
    assert report.judged + report.skipped == len(graph.x)


@pytest.mark.parametrize("x", [0, 1e-300, 1e-9, 0.7, -30, 1e5])
@pytest.mark.parametrize("name", ["sin", "tanh", "softplus"])
def test_a_hundredth_of_a_percent_at_one_point(name, x):
    def f(inputs):
        return getattr(inputs[0], name)() + 2 * inputs[0]

    skewed = define_op("skewed", lambda x: x, lambda out, x: 1.0001)
    assert check_grad(f, [x]).judged == 1
    with pytest.raises(GradientMismatch, match=r"the rule of skewed is wrong.*1\.0001 times"):
        check_grad(lambda inputs: skewed(f(inputs)), [x])


def test_a_cut_path_is_named():
    with pytest.raises(GradientMismatch, match="no gradient arrives") as caught:
        check_grad(lambda x: x[0] * math.exp(x[1].data), [2, 0])
    assert (caught.value.position, caught.value.claimed) == (1, 0)
    assert caught.value.numerical == pytest.approx(2)


def test_swapped_partials_are_named():
    times = define_op("times", lambda a, b: a * b, lambda out, a, b: (a, b))
    with pytest.raises(GradientMismatch, match="arguments swapped"):
        check_grad(lambda x: times(*x), [2, 3])


def test_kinks_that_cancel_are_no_excuse():
    with pytest.raises(GradientMismatch):
        check_grad(lambda x: x[0].relu() - (-x[0]).relu(), [0])


def test_a_kink_is_reported_and_does_not_fail():
    with pytest.warns(UserWarning, match=r"could not judge x\[0\]"):
        report = check_grad(lambda x: x[0].relu() + x[1], [0, 1])
    assert (report.judged, report.skipped) == (1, 1)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x[0].relu(), 1e-9),
        (lambda x: x[0].log(), 1e-200),
        (lambda x: x[0].exp(), 709),
        (lambda x: (x[0] - 3) ** 2 + 1, 3),
        (lambda x: jvp(lambda y: y[0].sin() * x[0], x, [1])[1], 0.5),
    ],
)
def test_near_kinks_edges_and_minima(f, x):
    assert check_grad(f, [x]).judged == 1


@pytest.mark.filterwarnings("ignore:check_grad could not judge")
def test_a_gradient_too_small_to_show_in_the_value_is_no_mismatch():
    report = check_grad(lambda x: (1 + (x[0] / 1e9 - 70).exp()).log(), [0.4])
    assert report.judged + report.skipped == 1


@pytest.mark.filterwarnings("ignore:check_grad could not judge")
def test_a_sine_where_floats_are_too_far_apart_to_follow_it():
    for x in [2.46e16, *(1.37**power for power in range(40, 200, 3)), 1e300]:
        report = check_grad(lambda x: x[0].sin(), [x])
        assert report.judged + report.skipped == 1
    with pytest.raises(GradientMismatch):
        check_grad(lambda x: x[0] * x[0].detach(), [2.46e16])


@pytest.mark.parametrize("seed", range(5))
def test_active_dropout_cannot_pass(seed):
    dropout = nn.Dropout(0.2, seed=seed)
    with pytest.raises(Inconclusive, match=r"eval\(\)"):
        check_grad(lambda x: sum(dropout(x)), [1, 2])
    dropout.eval()
    assert check_grad(lambda x: sum(dropout(x)), [1, 2]).judged == 2


def test_one_point_names_no_constant_factor():
    with pytest.raises(GradientMismatch, match="one point cannot tell") as caught:
        check_grad(lambda x: x[0].sin() * x[0].detach(), [0.7])
    assert "constant factor" not in caught.value.mistake


def test_an_undefined_point_is_an_error():
    with pytest.raises(NumericalError):
        check_grad(lambda x: x[0].sqrt(), [0])


def test_no_grad_is_touched():
    w, x = Value(2), Value(3)
    check_grad(lambda inputs: w * inputs[0], [x])
    assert (w.grad, x.grad, x.data) == (0, 0, 3)


@given(values(-1, 2))
def test_the_strategy_for_values(x):
    assert -1 <= x.data <= 2 and x.op is None


@settings(max_examples=20)
@given(graphs([define_op("half", lambda x: x / 2, lambda out, x: 0.5), "sub"], max_steps=4))
def test_the_strategy_for_graphs_takes_your_operations(graph):
    nodes = topological_order(graph([Value(x) for x in graph.x]))
    assert {node.op for node in nodes} <= {"half", "sub", None}
    assert 1 <= len(graph.steps) == sum(node.op is not None for node in nodes) <= 4


def test_the_report_counts_only_what_was_checked():
    assert repr(check_grad(lambda x: x[0] ** 2, [3])) == "f: 1 first derivative agrees"
    assert repr(check_grad(lambda x: x[0] * x[1], [3, 4])) == "f: 2 first derivatives agree"


def test_a_bare_number_is_refused_with_an_example():
    with pytest.raises(TypeError, match="list of numbers"):
        check_grad(lambda x: x * x, 3)
