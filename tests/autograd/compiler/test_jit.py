import math
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce

import numpy as np
import pytest
from hypothesis import given, settings
from tangle import Tangle

import stepgrad
from stepgrad import NumericalError, TraceError, Value, define_op, dot, jit, nn, no_grad, where
from stepgrad.autograd.checking.strategies import graphs
from stepgrad.autograd.compiler import evaluate, function


def eagerly(f, point):
    x = [Value(number) for number in point]
    y = f(x)
    return [y.data, *stepgrad.grad(y, x)]


def assert_like_eager(f, points, compiled=None):
    compiled, points = compiled or jit(f), np.array(points, float)
    expected = np.array([eagerly(f, point) for point in points])
    close = {"rtol": 1e-10, "atol": 1e-11}
    np.testing.assert_allclose(np.column_stack(compiled.value_and_grad(points)), expected, **close)
    np.testing.assert_allclose(
        [np.hstack(compiled.value_and_grad(x)) for x in points], expected, **close
    )
    np.testing.assert_allclose(compiled(points), expected[:, 0], **close)


@settings(max_examples=40)
@given(graphs())
def test_random_graphs(graph):
    assert_like_eager(graph, [graph.x])


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(k, marks=pytest.mark.slow) for k in range(4, 60))]
)
def test_wide_random_graphs(seed, machine_code_only):
    assert_like_eager(Tangle(seed), np.random.default_rng(seed).normal(size=(19, 8)))


@pytest.mark.parametrize("width", [2, 8])
def test_other_vector_widths(width, monkeypatch, machine_code_only):
    for module in (evaluate, function):
        monkeypatch.setattr(module, "vector_width", lambda: width)
    assert_like_eager(Tangle(width), np.random.default_rng(0).normal(size=(11, 8)))


def test_result_types_and_shapes():
    compiled = jit(lambda x: x[0] * x[1])
    value, slope = compiled.value_and_grad((2, 3))
    assert (type(value), value, slope.tolist()) == (float, 6.0, [3.0, 2.0])
    compiled.value_and_grad((5, 7))
    assert slope.tolist() == [3.0, 2.0]
    values, slopes = compiled.value_and_grad(np.ones((0, 2)))
    assert (values.shape, slopes.shape) == ((0,), (0, 2))
    assert compiled(np.arange(12).reshape(2, 6).T).tolist() == [0, 7, 16, 27, 40, 55]


@pytest.mark.parametrize("f", [lambda x: x[1], lambda x: Value(3.0), lambda x: x[0].detach()])
def test_trivial_functions(f):
    assert_like_eager(f, [[1, 2], [3, 4]])


def test_what_the_function_captures_is_read_at_each_call():
    weight, shift = Value(2.0), [1.0]
    compiled = jit(lambda x: weight.exp() * x[0] + shift[0])
    assert compiled([1.0]) == pytest.approx(math.exp(2) + 1)
    weight.data, shift[0] = 0.0, 100.0
    assert (compiled([5.0]), compiled([[5.0]])[0], weight.grad) == (105.0, 105.0, 0.0)


def test_points_of_any_length():
    compiled = jit(lambda x: dot(x, x))
    assert [compiled(x) for x in ([1, 2], [3], [1, 2, 3], [2, 2])] == [5, 9, 14, 8]


def test_detach_and_no_grad_follow_the_input(machine_code_only):
    def f(x):
        with no_grad():
            size = (x[0] * x[0]).sqrt()
            picked = stepgrad.pick(x, 1)
        return size * x[1] + x[1].detach() * x[0] + picked

    assert_like_eager(f, [[0, 2], [-3, 4]])


def test_branches_that_are_invalid_when_not_chosen(machine_code_only):
    def f(x):
        inner = lambda: where(x[1] > 0, lambda: (x[0] * x[1]).sqrt(), x[0].log)  # noqa: E731
        return where((x[0] > 0) & ~(x[1] > 9), inner, 0) + (x[0] < 0) * x[1]

    assert_like_eager(f, [[2, 3], [2, -3], [-2, 3], [0, 0], [2, 0], [1, 10]])


def test_pick():
    f = lambda x: stepgrad.pick([x[1] * 2, x[1].exp(), Value(5.0)], x[0])  # noqa: E731
    assert_like_eager(f, [[0, 1], [1, 2], [2, 3]])
    for index in (-1, 3, 0.5, 1e300):
        with pytest.raises(ValueError, match="whole number from 0 to 2"):
            jit(f)([[0, 1], [index, 1]])


CAPTURED = Value(1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[0] if x[0] > 0 else -x[0],
        lambda x: max(x[0], x[1]),
        lambda x: x[0] * x[0].data,
        lambda x: x[0] * CAPTURED.data,
        lambda x: x[0] if CAPTURED > 0 else x[1],
        lambda x: x[0] * ((x[0] > 0) == (x[1] > 0)),
        lambda x: x[int(x[0])],
        lambda x: x[0] * math.exp(x[1]),
    ],
)
def test_what_a_trace_cannot_follow_is_refused_and_leaves_nothing_behind(f):
    with pytest.raises(TraceError, match=r"where.*detach"):
        jit(f)([1.0, 2.0])
    assert (CAPTURED * 3).data == 3


@pytest.mark.parametrize(
    ("f", "bad", "name"),
    [
        (lambda x: x[0].log().relu(), -1, "log"),
        (lambda x: (-x[0].exp()).relu(), 1000, "exp"),
        (lambda x: (1 / x[0]).tanh(), 0, "truediv"),
        (lambda x: [x[0].sqrt(), x[0]][1], -1, "sqrt"),
        (lambda x: where(x[0] > 0, x[0].log(), 0), -1, "log"),
        (lambda x: dot([CAPTURED, CAPTURED * -1e308], x * 2).relu(), 10, "dot"),
    ],
)
def test_errors_name_the_operation_even_where_they_would_be_hidden(f, bad, name):
    compiled = jit(f)
    for x in [bad], [[1], [1], [bad], [1], [1]]:
        with pytest.raises(NumericalError, match=name):
            compiled(x)
    assert_like_eager(f, [[1]] * 5, compiled)


def test_infinite_derivatives_raise_unless_switched_off():
    root = jit(lambda x: x[0].sqrt())
    assert root([0.0]) == 0
    with pytest.raises(NumericalError, match="sqrt"):
        root.value_and_grad([0.0])
    assert_like_eager(lambda x: (x[0].sqrt() - 1).relu(), [[4], [0], [9]])
    assert_like_eager(lambda x: x[0].relu().sqrt(), [[4], [-1], [0]])


@pytest.mark.parametrize(
    ("x", "error"),
    [
        (1.0, ValueError),
        (np.ones((2, 2, 2)), ValueError),
        ([[1, 2], [3]], ValueError),
        ([1.0], IndexError),
        (["1", "2"], TypeError),
        ([1j, 2], TypeError),
        ([math.nan, 1], NumericalError),
        ([[1, 1], [1, -math.inf]], NumericalError),
    ],
)
def test_bad_points_are_refused(x, error):
    compiled = jit(lambda x: x[0].relu() + x[1].relu())
    compiled([1, 2])
    with pytest.raises(error):
        compiled(x)


def test_own_operations_traced_or_called_back(machine_code_only):
    cube = define_op("cube", lambda x: x * x * x, lambda out, x: (3 * x**2,))
    angle = define_op(
        "angle", math.atan2, lambda out, y, x: (x / (x * x + y * y), -y / (x * x + y * y))
    )
    step = define_op(
        "ramp", lambda x: x if x > 0 else 0.1 * x, lambda out, x: (1 if x > 0 else 0.1,)
    )
    assert_like_eager(lambda x: step(angle(cube(x[0]), x[1])), [[1, 2], [-1, 2], [0.5, -3]])


@pytest.mark.parametrize("exp", [math.exp, stepgrad.exp])
def test_an_overflow_inside_an_own_operation_raises_as_in_eager(exp):
    naive = define_op("naive", lambda x: 1 / (1 + exp(-x)), lambda out, x: (out * (1 - out),))
    with pytest.raises(NumericalError, match="naive"):
        jit(lambda x: naive(x[0]))([-800.0])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_in_a_called_back_operation(request):
    for number, handler in (
        (signal.SIGINT, signal.default_int_handler),  # a shell may ignore it
        (signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT)),
    ):
        request.addfinalizer(partial(signal.signal, number, signal.signal(number, handler)))
    op = define_op("slow", lambda x: math.sqrt(x) + 0 * sum(range(10**5)), lambda out, x: (1.0,))
    compiled = jit(lambda x: op(x[0]))
    compiled(np.ones((20, 1)))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        compiled(np.ones((10**6, 1)))  # half an hour's work
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_own_operations_of_any_length_depth_or_lookup(machine_code_only):
    norm = define_op("norm", math.hypot, lambda out, *xs: tuple(x / out for x in xs))
    long = define_op(
        "long", lambda x: reduce(lambda a, _: a * 0.5 + x, range(600), 0), lambda out, x: (2.0,)
    )
    holed = define_op("holed", lambda x: {1.0: 7.0}.get(x, x), lambda out, x: (1.0,))
    assert_like_eager(lambda x: norm(*x) + norm(*x[:2]) + long(holed(x[0])), [[1, 2, 3], [2, 1, 0]])


def test_conditions_with_plain_truths_and_infinite_bounds(machine_code_only):
    def f(x):
        either = where((x[0] > 0) ^ (x[1] > 0), x[0], x[1] * 2)
        return where(~((x[0] > 0) | True), 0, either) * where(x[0] < math.inf, x[1], 0)

    assert_like_eager(f, [[1, 2], [1, -2], [-1, -2]])


def test_effects_that_would_not_be_repeated_are_refused_and_undone():
    class Remembers(nn.Module):
        def __init__(self):
            self.h = stepgrad.constant(0.0)

        def __call__(self, x):
            self.h = self.h + x[0]
            return self.h

    model, generator = Remembers(), np.random.default_rng(0)
    with pytest.raises(TraceError, match="attribute of Remembers"):
        jit(lambda x: model(x))([1.0])
    assert model([2.0]).data == 2
    with pytest.raises(TraceError, match="uniform"):
        jit(lambda x: x[0] * generator.normal())([1.0])
    noisy = jit(lambda x: x[0] * stepgrad.uniform(generator))
    assert noisy([1.0]) != noisy([1.0])


def test_a_value_cannot_leave_its_branch():
    def f(x):
        shared = cache(x[0].exp)
        return where(x[0] > 0, lambda: shared() + 1, lambda: shared() * 2)

    with pytest.raises(TraceError, match="outside"):
        jit(f)([-1.0])


def test_an_infinite_derivative_in_the_chosen_branch_raises():
    with pytest.raises(NumericalError, match="sqrt"):
        jit(lambda x: where(x[1] > 0, lambda: (x[0] * x[0]).sqrt(), 0)).value_and_grad([0, 1])


def test_threads_share_no_buffers():
    compiled = jit(lambda x: sum((x[0] * k).sin() for k in range(2000)))
    points = [[k / 100] for k in range(400)]
    expected = list(map(compiled, points))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compiled, points)) == expected


def test_the_program_can_be_printed():
    weight = Value(2.0, "w")
    compiled = jit(lambda x: (weight * x[0] + 1).tanh())
    compiled([0.5])
    assert str(compiled.program).splitlines() == [
        "v0 = argument 0",
        "v1 = captured 'w'",
        "v2 = mul(v1, v0)",
        "v3 = 1.0",
        "v4 = add(v2, v3)",
        "v5 = tanh(v4)",
        "return v5",
    ]


def test_a_dictionary_that_is_only_reordered_is_a_change():
    weights = {"a": 1.0, "b": 10.0}
    f = jit(lambda x: sum(w * a for w, a in zip(weights.values(), x, strict=True)))
    assert f([1, 2]) == 21
    weights["a"] = weights.pop("a")
    assert f([1, 2]) == 12
