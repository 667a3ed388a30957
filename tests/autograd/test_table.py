"""Every entry of the rule table against mpmath, over the whole range of floats."""

import json
import math
import sys
from itertools import combinations_with_replacement
from pathlib import Path

import pytest
from exact import EXACT, derivative
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from mpmath import mp, mpf

import stepgrad
from stepgrad import NumericalError, Value, grad
from stepgrad.autograd.machinery.base import BUILT_IN

EDGES = json.loads((Path(__file__).parents[1] / "data" / "edges.json").read_text())
LARGEST, SMALLEST = sys.float_info.max, sys.float_info.min

by_size = st.builds(lambda m, e: m * 10.0**e, st.floats(-9, 9), st.integers(-300, 300))
numbers = st.one_of(
    st.floats(-8, 8),
    st.floats(-760, 760),
    by_size,
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-5, 5).map(float),
)


@pytest.mark.parametrize("name", BUILT_IN)
@given(data=st.data())
def test_the_textbook_formula_equals_its_safe_form(name, data):
    rule = BUILT_IN[name]
    moderate = st.floats(0.05, 8) | st.floats(-8, -0.05)  # past 7 and 4, the safe forms differ
    point = [data.draw(moderate) for _ in range(rule.arity or data.draw(st.integers(1, 5)))]
    assume(not rule.domain or rule.domain(*point))
    out = rule.forward(*point)
    found = rule.textbook_forward(*point), *rule.textbook_partials(out, *point)
    assert found == pytest.approx((out, *rule.partials(out, *point)), rel=1e-12, abs=1e-13)


def test_no_operation_escapes_these_tests():
    assert set(EXACT) == set(BUILT_IN)


@pytest.mark.parametrize("row", EDGES, ids=lambda row: f"{row['op']}{row['args']}")
def test_hard_points(row):
    inputs = [Value(x) for x in row["args"]]
    operation = getattr(stepgrad, row["op"], None) or BUILT_IN[row["op"]]
    out = operation(*inputs)
    out.backward()
    assert out.data == pytest.approx(row["value"], rel=1e-12, abs=0)
    assert [x.grad for x in inputs] == pytest.approx(row["grads"], rel=1e-12, abs=0)
    assert operation(*row["args"]) == out.data


def exact_value(name, point):
    """None if it is not a real number."""
    if name == "pow" and point[0] and abs(point[1] * math.log(abs(point[0]))) > 1e4:
        if point[0] < 0 and point[1] % 1:
            return None
        return mpf("inf") if point[1] * math.log(abs(point[0])) > 0 else mpf(0)
    try:
        value = EXACT[name](*map(mpf, point))
    except ZeroDivisionError:
        return None
    return value if isinstance(value, mpf) else None


def exact_slope(name, point, position):
    # The step is far below the input's size, and there are digits to spare for 1e-308 beside 1e308.
    x = mpf(point[position])
    step = min(abs(x), 1) * mpf(10) ** -30 if x else mpf(10) ** -360
    if name == "pow":
        step /= max(abs(point[1]), 1)
    moved = [[*point[:position], x + k * step, *point[position + 1 :]] for k in (-1, 1)]
    left, right = (EXACT[name](*map(mpf, at)) for at in moved)
    return (right - left) / (2 * step)


def assert_value_and_slopes(name, point):
    rule, inputs = BUILT_IN[name], [Value(x) for x in point]
    with mp.workdps(1100 if len(point) > 1 else 700):
        value = exact_value(name, point)
        if value is None or abs(value) > LARGEST * mpf(1 + 1e-12):
            with pytest.raises(NumericalError, match=name):
                rule(*inputs)
            return
        if abs(value) > LARGEST * (1 - 1e-12):
            return
        out = rule(*inputs)
        rounding = 0.0  # a sum is accurate relative to its terms, not to what they cancel to
        if rule.arity is None:
            rounding = float(EXACT[name](*[abs(mpf(x)) for x in point]) * 1e-15)
        assert out.data == pytest.approx(float(value), rel=1e-12, abs=max(SMALLEST, rounding))
        if (rule.kinks and rule.kinks(*point) == 0) or (rule.domain and not rule.domain(*point)):
            return
        if name == "pow" and not value:
            return
        for position, x in enumerate(inputs):
            slope = exact_slope(name, point, position)
            if abs(slope) > LARGEST * mpf(1.001):
                with pytest.raises(NumericalError):
                    grad(out, [x])
            elif abs(slope) < LARGEST / 1.001:
                near_root = name in ("gelu", "silu") and -2 < point[0] < 0
                floor = 1e-15 if near_root else SMALLEST
                if name == "elu":  # exp(x) underflows before alpha scales it
                    floor *= max(abs(point[1]), 1)
                assert grad(out, [x])[0] == pytest.approx(float(slope), rel=1e-12, abs=floor)


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=50)
@given(data=st.data())
def test_value_and_derivatives_over_all_floats(name, data):
    arity = BUILT_IN[name].arity or data.draw(st.integers(1, 5))
    assert_value_and_slopes(name, [data.draw(numbers) for _ in range(arity)])


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("atan", [1e155]),
        ("log10", [1.7e308]),
        ("log2", [1e-308]),
        ("sinh", [710.4]),
        ("cosh", [-710.4]),
        ("total", [1e308, 1e308, -1e308]),
        ("dot", [1e200, -1e200, 1e200, 1e200, 1.0]),
        ("truediv", [1e300, 1e200]),
        ("truediv", [1e-322, 3e-9]),
        ("pow", [1e-310, 1e-5]),
        ("pow", [0.5, -1010.0]),
        ("pow", [1e300, 1e-3]),
        ("pow", [1e-160, 2.0]),
        ("pow", [1.0, 1e200]),
        ("gelu", [1e200]),
        ("gelu", [-37.6]),
        ("silu", [-714.0]),
        ("softplus", [1e308]),
        ("tanh", [25.0]),
    ],
)
def test_no_rule_leaves_the_float_range_on_the_way(name, point):
    assert_value_and_slopes(name, point)


# Zero, both sides of each place where a formula changes branch, and zeros of a local derivative.
PLACES = [0.0, 0.3, -0.3, 1.0, -1.0, 2.5, math.pi / 2, math.pi, 7.0, 6.999, 25.0, -25.0, 40.0]
PLACES += [4.0, -4.0, 3.999, -3.999, -40.0, -0.7517915246935645, -1.2784645427610737]
PAIRS = [(0.0, 1.5), (1.5, 0.0), (1.0, 1.0), (1.0, 0.0), (2.0, 1.0), (0.7, 2.0), (-1.5, 2.5)]
PAIRS += [(1.5, -2.0), (2.0, 0.5), (1.001, 1000.0), (1.001, 1001.0)]


@pytest.mark.parametrize("name", BUILT_IN)
def test_derivatives_to_third_order(name):
    rule = BUILT_IN[name]
    points = {1: [(x,) for x in PLACES], 2: PAIRS}.get(rule.arity, [(1, 0, 2), (-1, 3, 0.5)])
    if rule.domain:
        points = [point for point in points if rule.domain(*point)]
    if rule.kinks:
        points = [point for point in points if rule.kinks(*point) != 0]
    assert len(points) > 1
    for point in points:
        inputs = [Value(x) for x in point]
        found = {(): rule(*inputs)}
        for order in (1, 2, 3):
            for by in combinations_with_replacement(range(len(point)), order):
                (found[by],) = grad(found[by[:-1]], [inputs[by[-1]]], create_graph=True)
                # In the tails only relative accuracy will do.
                floor = 1e-60 if abs(point[0]) > 20 else 1e-14
                expected = derivative(EXACT[name], point, by, digits=70)
                assert found[by].data == pytest.approx(expected, rel=1e-10, abs=floor), (point, by)


@pytest.mark.parametrize("x", [0.0, -2.0])
@pytest.mark.parametrize("n", [0, 1, 2, 3, 4])
def test_whole_powers_are_smooth_at_zero_and_below(x, n):
    leaf = Value(x)
    found = leaf**n
    for order in range(1, 6):
        (found,) = grad(found, [leaf], create_graph=True)
        assert found.data == (math.perm(n, order) * x ** (n - order) if order <= n else 0)


@pytest.mark.parametrize(
    ("f", "x", "slopes"),
    [
        (lambda x: x.relu(), [0], [0]),
        (abs, [0], [0]),
        (lambda x: x.leaky_relu(0.2), [0], [0.2]),
        (lambda x: x.elu(3), [0], [3]),
        (stepgrad.maximum, [2, 2], [0.5, 0.5]),
        (stepgrad.minimum, [2, 2], [0.5, 0.5]),
        (lambda x: x**0, [0], [0]),
        (lambda x: 0**x, [2], [0]),
    ],
)
def test_kinks_follow_pytorch(f, x, slopes):
    inputs = [Value(a) for a in x]
    assert grad(f(*inputs), inputs) == slopes


def test_sums_add_from_left_to_right_on_every_python():
    total, dot, terms = stepgrad.total, stepgrad.dot, [1e16, 1.0, -1e16]
    assert total(terms) == dot(terms, [1, 1, 1]) == (1e16 + 1.0) - 1e16 == 0
    assert total([Value(0.1)] * 10).data == 0.9999999999999999
    assert {type(total([])), type(dot([], [])), type(total([1]))} == {float}


@pytest.mark.parametrize("name", ["atan", "arctan", "sinh", "cosh", "log2", "log10"])
def test_methods_have_the_names_and_slopes_of_pytorch(name):
    torch = pytest.importorskip("torch")
    x, tensor = Value(0.7), torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    for each in (x, tensor):
        getattr(each, name)().backward()
    assert x.grad == pytest.approx(tensor.grad.item(), rel=1e-14)
