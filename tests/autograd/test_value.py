import copy
import gc
import math
import operator
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from fractions import Fraction

import numpy as np
import pytest

import stepgrad
from stepgrad import NumericalError, Scope, Value, dot, grad, no_grad, total, where

OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "truediv": operator.truediv,
    "pow": operator.pow,
}
METHODS = ["exp", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "tanh", "sigmoid"]
METHODS += ["softplus", "relu", "leaky_relu", "elu", "gelu", "silu", "erfc"]
METHODS += ["atan", "sinh", "cosh", "log2", "log10"]


def test_a_leaf():
    x = Value(2, label="x")
    assert (x.data, x.grad, x.label, x.op, x.inputs, x.local_grads) == (2, 0, "x", None, (), ())
    assert type(x.data) is float
    assert repr(x) == "Value(data=2.0, grad=0.0, label='x')"


def test_inputs_keep_their_order_and_repeats():
    a, b = Value(6), Value(3)
    assert ((a / b).inputs, (a / b).local_grads) == ((a, b), (1 / 3, -2 / 3))
    assert (a * a).inputs == (a, a)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("two", [2, 2.0, np.float64(2), np.float32(2), np.int8(2), Fraction(2)])
def test_a_number_on_either_side_is_a_constant_of_one_node(name, two):
    x, op = Value(3), OPERATORS[name]
    for out, expected, position in [(op(x, two), op(3, 2), 0), (op(two, x), op(2, 3), 1)]:
        assert (out.op, out.data, type(out.data)) == (name, expected, float)
        assert out.inputs[position] is x
        out.backward()
        assert out.inputs[1 - position].grad == 0


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_also_a_function(name):
    x, function = Value(0.5), getattr(stepgrad, name)
    assert getattr(x, name)().op == function(x).op == name
    assert getattr(x, name)().data == function(x).data == function(0.5)
    assert type(function(1)) is type(function(np.float32(1))) is float


def test_total_and_dot_are_one_node():
    xs = [Value(i) for i in range(1000)]
    assert total(iter(xs)).inputs == tuple(xs)
    out = dot(xs, np.full(1000, 2.0), bias=1)
    assert (out.op, out.data, grad(out, xs)) == ("dot", 999_001, [2] * 1000)
    assert (total([]), dot([], []), dot([1, 2], [3, 4])) == (0, 0, 11)
    with pytest.raises(ValueError, match="2 and 1"):
        dot(xs[:2], xs[:1])


def test_where_runs_only_the_chosen_branch():
    x = Value(-1)
    out = where(x > 0, lambda: x.log(), 0)
    assert (out.data, grad(out, [x])) == (0, [0])
    assert grad(where((x < 0) & ~(x < -2), lambda: x * 3, lambda: x.log()), [x]) == [3]
    assert where(2 > 1, 5, 6) == 5
    with pytest.raises(TypeError, match="comparison"):
        where(x, 1, 2)


@pytest.mark.parametrize("bad", ["2", None, 1j, [1], Value(1)])
def test_only_real_numbers_are_data(bad):
    x = Value(1)
    for attempt in (Value, lambda n: setattr(x, "data", n), lambda n: setattr(x, "grad", n)):
        with pytest.raises(TypeError):
            attempt(bad)
    assert (x.data, x.grad) == (1, 0)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 10**400, np.float32("inf")])
def test_only_finite_numbers_are_data(bad):
    x = Value(1)
    attempts = [Value, x.__add__, lambda n: setattr(x, "data", n), lambda n: setattr(x, "grad", n)]
    for attempt in attempts:
        with pytest.raises(NumericalError):
            attempt(bad)


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: x.log(), -1, "log(x=-1.0)"),
        (lambda x: x.exp(), 1000, "exp(x=1000.0)"),
        (lambda x: x**0.5, -8, "pow(x=-8.0, 0.5)"),
        (lambda x: 1 / x, 0, "truediv(1.0, x=0.0)"),
        (lambda x: x * x, 1e200, "mul(x=1e+200, x=1e+200)"),
        (lambda x: total([x, x]), 1e308, "total(x=1e+308, x=1e+308)"),
        (lambda x: stepgrad.sqrt(x.data), -1, "sqrt(-1.0)"),
    ],
)
def test_an_error_names_the_operation_and_its_operands(f, x, message):
    with pytest.raises(ArithmeticError) as caught:
        f(Value(x, "x"))
    assert caught.type is NumericalError
    assert message in str(caught.value)


def test_order_is_by_data_and_equality_by_identity():
    a, b = Value(1), Value(1)
    assert a <= b and a >= b and a < 2 and 0 < a and not a > b  # noqa: SIM300
    assert a != b and len({a, b, a}) == 2
    assert max(a, Value(3)).data == 3
    assert Value(0.1) < np.float32(0.1)  # which is 0.100000001


@pytest.mark.parametrize("misuse", [bool, float, math.exp, lambda x: x == 0, lambda x: 0.0 != x])  # noqa: SIM300
def test_what_would_mislead_points_to_data(misuse):
    with pytest.raises(TypeError, match=r"\.data"):
        misuse(Value(0))


def test_detach_and_no_grad_give_constants():
    x = Value(-2)
    with no_grad():
        frozen = x * -1
        assert (frozen.inputs, frozen.op) == ((), None)
    for two in (frozen, (-x).detach()):
        out = x**two + (two - 2).sqrt()  # neither has a derivative by `two`
        x.grad = 0
        out.backward()
        assert (x.grad, two.grad, grad(out, [two])) == (-4, 0, [0])


def test_no_grad_ends_with_its_block_even_on_an_error():
    with pytest.raises(NumericalError), no_grad():
        Value(0).log()
    assert (Value(1) * 2).op == "mul"


def test_scopes_nest():
    with Scope("outer") as outer, Scope("inner", "neuron") as inner:
        node = Value(1) + 1
    assert (node.scope, inner.parent, (node + 1).scope) == (inner, outer, None)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_shared_nodes(duplicate):
    x = Value(3, "x")
    with Scope("layer"):
        shared = x * x
    first, second, leaf = duplicate([shared + 1, shared.tanh() * shared, x])
    assert first.inputs[0] is second.inputs[1] is not shared
    first.backward()
    assert (leaf.grad, leaf.label, x.grad, first.inputs[1].grad) == (6, "x", 0, 0)


def test_a_deep_copy_follows_comparisons_and_attributes_to_any_depth():
    step = last = Value(1)
    for count in range(5000):
        step = stepgrad.where(step > 0, 1.0, 2.0)
        before, last = last, Value(count)
        last.before = before
    twin, link = copy.deepcopy([step, last])
    assert (twin.op, twin.data) == ("where", 1)
    for _ in range(4999):
        link, last = link.before, last.before
    assert (link.data, link is last) == (0, False)


def test_pickle_refuses_a_deep_graph_with_an_error():
    with pytest.raises(RecursionError):
        pickle.dumps(sum([Value(1)] * 50_000))


def test_a_graph_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        x = Value(2)
        out = (x * x).tanh() + x
        out.backward()
        (slope,) = grad(out, [x], create_graph=True)
        alive = weakref.ref(x)
        del x, out, slope
        assert alive() is None
    finally:
        gc.enable()


def test_a_node_takes_under_half_of_micrograds_758_bytes():
    a, b, count = Value(1.5), Value(2.5), 20_000
    tracemalloc.start()
    try:
        for _ in range(count):
            a = a + b
        a.backward()
        assert tracemalloc.get_traced_memory()[0] / count <= 758 / 2
    finally:
        tracemalloc.stop()


def test_the_core_loads_only_the_standard_library_and_changes_no_settings():
    program = """
import gc, sys
settings = lambda: (gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit())
before, loaded = settings(), set(sys.modules)
import stepgrad
sum([stepgrad.Value(1)] * 5000).backward()
assert settings() == before
print(*set(sys.modules) - loaded)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"stepgrad"}
    heavy = {"inspect", "dataclasses", "nn", "checking", "compiler", "drawing", "teaching"}
    assert not heavy & {part for name in loaded for part in name.split(".")}


def test_comparisons_work_as_a_numpy_mask():
    scores = [Value(-1), Value(2), Value(3)]
    assert np.array([10, 20, 30])[[score > 0 for score in scores]].tolist() == [20, 30]
    assert np.mean([(score > 0) == np.True_ for score in scores]) == 2 / 3


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
)
@pytest.mark.parametrize("holds", [True, False])
def test_a_comparison_computes_like_a_bool(name, holds):
    op, truth = getattr(operator, name), Value(holds) > 0.5
    assert op(truth, Value(1) > 0) == op(holds, True)
    for other in [True, False, 1] + [2.5] * (name not in ("and_", "or_", "xor")):
        assert (op(truth, other), op(other, truth)) == (op(holds, other), op(other, holds))
    assert (f"{truth}", float(truth), "ab"[truth]) == (str(holds), float(holds), "ab"[holds])
    assert (truth * Value(3)).data == 3 * holds


def test_a_format_shows_the_number_and_a_caret_says_how_to_write_a_power():
    x = Value(0.126)
    assert (f"{x:.2f}", f"{x}") == ("0.13", str(x))
    with pytest.raises(TypeError, match=r"x\*\*2"):
        x ^ 2
