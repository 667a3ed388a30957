"""Higher derivatives, Jacobians, Hessians and forward mode."""

import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from exact import derivative, exact_function
from hypothesis import given, settings
from hypothesis import strategies as st

from stepgrad import NumericalError, Value, define_op, dot, grad, hessian, jacobian, jvp, no_grad
from stepgrad.autograd.backward import topological_order
from stepgrad.strategies import graphs, numbers

directions = st.lists(numbers(-2, 2), min_size=3, max_size=3)


def close(expected):
    return pytest.approx(np.array(expected), rel=1e-7, abs=1e-8)


def slope(output, x):
    return grad(output, [x], create_graph=True)[0]


def operations(output):
    return [node.op for node in topological_order(output) if node.op]


def test_any_order():
    x = Value(0.3)
    found = (2 * x).sin()
    for order in range(1, 9):
        found = slope(found, x)
        assert found.data == pytest.approx(2**order * math.sin(0.6 + order * math.pi / 2))
    assert x.grad == 0


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x, y: x**2, ["mul"]),
        (lambda x, y: x**3 + 5 * x + y.exp(), ["pow", "mul", "add"]),
        (lambda x, y: y - x.sin(), ["cos", "neg"]),
        (lambda x, y: x.tanh(), ["tanh", "mul", "sub"]),
        (lambda x, y: x.relu() * x.log(), ["relu", "log", "truediv", "mul", "add"]),
        (lambda x, y: x + y, []),
    ],
)
def test_derivative_graphs_are_tidy(f, expected):
    x, y = Value(1.5), Value(2)
    assert sorted(operations(slope(f(x, y), x))) == sorted(expected)


@given(graphs())
def test_no_derivative_graph_holds_a_needless_step(graph):
    inputs = [Value(x) for x in graph.x]
    output = graph(inputs)
    for node in topological_order(slope(output, inputs[0])):
        if node.op and node.created > output.created:
            constants = [x.data for x in node.inputs if x.role == "constant"]
            assert node.op != "where"
            assert len(constants) < len(node.inputs)
            assert {"mul": 1, "add": 0}.get(node.op) not in constants


def test_a_gradient_is_never_a_node_of_the_forward_graph():
    x, y, z = Value(2), Value(3, "y"), Value(4)
    dx, dz = grad((x + z) * y, [x, z], create_graph=True)
    dx.label, dx.data = "dx", 0
    assert (y.label, y.data, dz.data, grad(dz, [y])) == ("y", 3, 3, [1])


def test_only_the_paths_asked_for_are_differentiated():
    x, y = Value(2), Value(0, "y")
    out = x**3 + y.sqrt()
    assert slope(out, x).data == 12
    with pytest.raises(NumericalError, match=r"sqrt\(y=0.0\)"):
        slope(out, y)


def test_a_graph_of_changed_values_is_refused():
    x = Value(2, "x")
    out = x * x * x
    x.data = 5
    with pytest.raises(RuntimeError, match=r"x has changed from 2\.0 to 5\.0"):
        slope(out, x)


def test_a_deep_graph_has_a_second_derivative():
    x = out = Value(1)
    for _ in range(3000):
        out = out * x
    assert grad(slope(out, x), [x]) == [3001 * 3000]


def test_shapes():
    def f(x):
        return [x[0] * x[1], x[1], 7]

    assert jacobian(f, np.array([2, 3])) == [[3, 2], [0, 1], [0, 0]]
    assert jvp(f, (2, 3), (1, 10)) == ([6, 3, 7], [23, 10, 0])
    assert jacobian(lambda x: f(x)[0], [2, 3]) == [3, 2]
    assert jvp(lambda x: f(x)[0], [2, 3], [1, 10]) == (6, 23)
    assert hessian(lambda x: x[0] ** 2 * x[1], [2, 3]) == [[6, 4], [4, 0]]
    assert hessian(lambda x: x[0], [2, 3]) == hessian(lambda x: 1, [2, 3]) == [[0, 0], [0, 0]]
    with pytest.raises(ValueError, match="one output, not 3"):
        hessian(f, [2, 3])
    with pytest.raises(ValueError, match=r"2 numbers.*has 1"):
        jvp(f, [2, 3], [1])
    with pytest.raises(TypeError, match="not NoneType"):
        jacobian(lambda x: None, [1])


@given(graphs(), directions)
def test_forward_mode_equals_reverse_mode(graph, v):
    v = v[: len(graph.x)]
    value, found = jvp(graph, graph.x, v)
    assert value == graph(graph.x)
    assert found == close(dot(jacobian(graph, graph.x), v))


@settings(max_examples=60)
@given(graphs())
def test_hessians_are_symmetric_and_match_mpmath(graph):
    found, positions = np.array(hessian(graph, graph.x)), range(len(graph.x))
    exact = exact_function(graph)
    assert found == close(found.T)
    assert found == close(
        [[derivative(exact, graph.x, [i, j]) for j in positions] for i in positions]
    )


@given(graphs(), numbers(-3, 3), numbers(-3, 3))
def test_differentiation_is_linear(f, a, b):
    def g(x):
        return f(x).sin() * x[0]

    for differentiate in (jacobian, hessian):
        of_f, of_g = (np.array(differentiate(h, f.x)) for h in (f, g))
        assert close(a * of_f + b * of_g) == differentiate(lambda x: a * f(x) + b * g(x), f.x)


WAYS = {
    "jvp": lambda f, x: jvp(lambda xs: f(xs[0]), [x], [1])[1],
    "jacobian": lambda f, x: jacobian(lambda xs: f(xs[0]), [x])[0],
    "hessian": lambda f, x: hessian(lambda xs: f(xs[0]) * xs[1], [x, 1])[0][1],
}


@pytest.mark.parametrize("inner", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("outer", WAYS.values(), ids=WAYS)
class TestNesting:
    def test_variables_are_not_mixed_up(self, outer, inner):
        assert outer(lambda x: x * inner(lambda y: x + y, 1), 1) == 1
        assert outer(lambda x: x * inner(lambda y: x * y, 1), 3) == 6
        assert outer(lambda x: x * inner(lambda y: x * y, x), 3) == 6
        assert outer(lambda x: inner(lambda y: outer(lambda z: x * y * z**2, y), x), 3) == 24

    @settings(max_examples=15)
    @given(graph=graphs(max_inputs=1))
    def test_on_random_graphs(self, outer, inner, graph):
        found = outer(lambda x: inner(lambda y: x * graph([y]), x), graph.x[0])
        first, second = (derivative(exact_function(graph), graph.x, [0] * n) for n in (1, 2))
        assert found == close(first + graph.x[0] * second)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_constants_stay_constant(way):
    def f(x):
        with no_grad():
            frozen = x * WAYS["jvp"](lambda y: y * y, x)
        return x * x.detach() + x * frozen

    assert way(f, 3) == 3 + 18
    with no_grad():
        assert way(lambda x: x * x, 3) == 6


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_undefined_derivatives_raise_unless_switched_off(way):
    assert way(lambda x: (x.sqrt() - 1).relu() + x, 0) == 1
    with pytest.raises(NumericalError, match="sqrt"):
        way(lambda x: x.sqrt() + 1, 0)
    with pytest.raises(NumericalError, match=r"log\(-1.0\)"):
        way(lambda x: x.log(), -1)
    assert type(way(lambda x: x * x, 1)) is float  # no mode was left behind


def test_a_derivative_can_be_trained_through():
    w = Value(2)
    _, found = jvp(lambda x: (w * x[0]) ** 2, [3], [1], create_graph=True)
    assert (found.data, grad(found, [w])) == (24, [24])
    _, found = jvp(lambda x: x[0] ** 2, [3], [step := Value(0)])
    assert grad(found, [step]) == [6]


def test_jvp_ignores_inputs_that_do_not_move():
    assert jvp(lambda x: x[0].sqrt() + x[1], [0, 1], [0, 1]) == (1, 1)


def test_jvp_keeps_no_graph():
    def f(x):
        out = x[0]
        for _ in range(20_000):
            out = out * 1.0 + x[0]
        return out

    tracemalloc.start()
    try:
        assert jvp(f, [1], [1]) == (20_001, 20_001)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_backward_and_grad_inside_jvp():
    w = Value(5)

    def f(x):
        out = w * x[0] ** 3
        try:
            with no_grad():
                out.backward()
        except BaseException:
            return 0
        return slope(out, x[0])

    assert jvp(f, [2], [1]) == (60, 60)
    assert w.grad == 8


def test_jvp_follows_work_done_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        assert jvp(lambda x: pool.submit(lambda: x[0] ** 2).result() + x[0], [3], [1]) == (12, 7)


def test_a_value_left_over_from_one_jvp_is_a_constant_to_the_next():
    kept = []
    jvp(lambda x: kept.append(x[0] * 2) or x[0], [3], [1])
    assert jvp(lambda x: x[0] * kept[0], [1], [1]) == (6, 6)


def test_a_hessian_runs_f_once_and_takes_few_local_derivatives():
    calls = []
    cube = define_op("cube", lambda x: x**3, lambda out, x: calls.append(x) or 3 * x * x)
    found = hessian(lambda x: cube(sum(x)), [0.1] * 30)
    assert found == close(np.full((30, 30), 18))
    assert len(calls) == 2  # once on floats, once on Values


def test_a_hessian_of_a_large_graph_is_taken_some_columns_at_a_time(monkeypatch):
    monkeypatch.setattr("stepgrad.autograd.derivatives.second_order.NUMBERS_AT_ONCE", 1)
    point = np.linspace(-1, 1, 150)
    shares = np.exp(point) / np.exp(point).sum()
    found = hessian(lambda x: sum(a.exp() for a in x).log(), point)
    np.testing.assert_allclose(found, np.diag(shares) - np.outer(shares, shares), rtol=1e-12)


def test_a_plain_grad_inside_a_derivative_is_differentiated_too():
    def f(x):
        return x * grad(x**2, [x])[0]  # 2 x**2

    assert jacobian(lambda x: f(x[0]), [3]) == [12]
    assert jvp(lambda x: f(x[0]), [3], [1]) == (18, 12)
    assert hessian(lambda x: f(x[0]), [3]) == [[4]]


@pytest.mark.parametrize(
    "f",
    [
        lambda x: sum((x[0] * k + x[1] * x[2]).sin() for k in range(200)).exp(),  # the long way
        lambda x: dot(x, x[::-1], x[0]).tanh() / (x[1] * x[1]).log() + (x[0] - x[2]).relu() ** 3,
        lambda x: x[0] ** x[1] * (x[2] - 5).relu() + x[2].gelu() * x[0].detach() * x[1],
    ],
)
def test_a_hessian_equals_the_jacobian_of_the_gradient(f):
    point = [1.3, 0.7, 0.4]
    expected = jacobian(lambda x: grad(f(x), x, create_graph=True), point)
    np.testing.assert_allclose(hessian(f, point), expected, rtol=1e-10)
