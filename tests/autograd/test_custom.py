import copy
import math
import pickle

import numpy as np
import pytest

import stepgrad
from stepgrad import NumericalError, Value, define_op, grad, hessian, jvp, or_undefined
from stepgrad.autograd.custom import FREE_NAMES
from stepgrad.autograd.machinery.base import RULES


def test_a_new_operation_works_in_every_mode():
    hypot = define_op("hypot", math.hypot, lambda out, a, b: (a / out, b / out))
    a = Value(3)
    out = hypot(a, 4)
    out.backward()
    assert (out.op, out.data, out.local_grads, a.grad) == ("hypot", 5, (0.6, 0.8), 0.6)
    assert hypot(3, 4) == 5
    assert jvp(lambda x: hypot(*x), [3, 4], [0, 1]) == (5, 0.8)
    expected = np.array([[16, -12], [-12, 9]]) / 125
    assert hessian(lambda x: hypot(*x), [3, 4]) == pytest.approx(expected)
    for twin in (copy.deepcopy(out), pickle.loads(pickle.dumps(out))):
        assert grad(twin, twin.inputs[:1]) == [0.6]


def test_rules_may_use_each_other():
    sinh = define_op("sinh", math.sinh, lambda out, x: (cosh(x),))
    cosh = define_op("cosh", math.cosh, lambda out, x: (sinh(x),))
    assert hessian(lambda x: sinh(x[0]), [1]) == [[math.sinh(1)]]


def test_results_come_in_the_forms_that_people_write():
    forms = [lambda out, x: 1, lambda out, x: [x > 0], lambda out, x, k=1: np.array([k])]
    for partials in forms:
        out = define_op("same", lambda x: np.where(True, x, 0), partials)(Value(2))
        assert [type(number) for number in (out.data, *out.local_grads)] == [float, float]
        assert out.local_grads == (1,)


def test_any_number_of_inputs():
    product = define_op("product", lambda *xs: math.prod(xs), lambda o, *xs: [o / x for x in xs])
    assert product(Value(2), 3, 4).local_grads == (12, 8, 6)
    assert define_op("times", lambda a, b: a * b, lambda out, *xs: xs[::-1]).arity == 2


def test_running_a_cell_again_leaves_old_graphs_alone():
    x, graphs = Value(1), []
    for scale in (2, 3):  # the partials read `scale` as a cell's would read a global
        op = define_op("scaled", lambda x: scale * x, lambda out, x: (scale,))  # noqa: B023
        graphs.append(op(x))
    assert [grad(out, [x]) for out in graphs] == [[2], [3]]
    with pytest.raises(RuntimeError, match=r"give 3\.0 now, but gave 2\.0"):
        grad(graphs[0], [x], create_graph=True)


@pytest.mark.parametrize(
    ("forward", "partials", "message"),
    [
        (abs, lambda out, x: (1, 2), "1 input.*returned 2"),
        (abs, lambda out, x: (), "1 input.*returned 0"),
        (abs, lambda out, x: None, "partials of broken returned NoneType"),
        (abs, lambda out, x: ("1",), "partials of broken returned str"),
        (str, lambda out, x: (1,), "forward of broken returned str"),
        (Value, lambda out, x: (1,), "pass that Value in"),
        (abs, lambda x: (1,), r"\(out, x\)"),
        (lambda a, b: a, lambda out, x: (1,), "forward does not"),
        (lambda a, b: a, lambda out, a, b: (1, 0), "takes 2 input"),
        (abs, 1.0, "must be functions"),
    ],
)
def test_a_malformed_rule_is_refused_by_its_first_use(forward, partials, message):
    with pytest.raises(TypeError, match=message):
        define_op("broken", forward, partials)(Value(1))


@pytest.mark.parametrize("name", ["tanh", "add", "", "two\nlines"])
def test_a_name_that_is_taken_or_unprintable_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        define_op(name, abs, lambda out, x: (1,))


def test_complex_and_infinite_results():
    root = define_op("root", lambda x: x**0.5, lambda out, x: (0.5 / out,))
    with pytest.raises(NumericalError, match=r"root\(x=-1.0\)"):
        root(Value(-1, "x"))
    edge = root(Value(0))
    with pytest.raises(NumericalError, match=r"root\(0.0\)"):
        edge.backward()
    with pytest.raises(NumericalError):
        define_op("odd", abs, lambda out, x: (x**0.5,))(Value(-1)).backward()


def test_one_partial_may_be_undefined_while_another_is_not():
    power = define_op(
        "power",
        math.pow,
        lambda out, x, n: (n * x ** (n - 1), or_undefined(lambda: out * stepgrad.log(x))),
    )
    assert hessian(lambda x: power(x[0], 3), [-2]) == [[-12]]


def test_partials_for_floats_alone_give_first_derivatives_only():
    sine = define_op("sine", math.sin, lambda out, x: (math.cos(x),))
    assert jvp(lambda x: sine(x[0]), [0], [1]) == (0, 1)
    with pytest.raises(TypeError, match="sine has no higher derivatives"):
        hessian(lambda x: sine(x[0]), [0])


def two_inputs(**details):
    return define_op("pair", lambda a, b: a, lambda out, a, b: (1, 0), **details)


@pytest.mark.parametrize(
    "domain",
    [(0, None), (0, math.inf), [(0, 5), None], ((0, 5), (None, 9)), lambda a, b: a > 0],
)
def test_domains(domain):
    rule = two_inputs(domain=domain)
    assert rule.domain(1, 2) and not rule.domain(-1, 2)


@pytest.mark.parametrize("domain", [(1, 0), [(0, 1)], 3, "positive", (0, 1, 2)])
def test_malformed_domains(domain):
    with pytest.raises((TypeError, ValueError), match="domain"):
        two_inputs(domain=domain)


@pytest.mark.parametrize("kinks", [1, [-1, 1], lambda a, b: a - 1])
def test_kinks(kinks):
    rule = two_inputs(kinks=kinks)
    assert rule.kinks(1, 5) == 0 != rule.kinks(2, 5)


@pytest.mark.parametrize("name", FREE_NAMES)
def test_an_operation_of_ones_own_may_share_a_name_with_these(name, monkeypatch):
    ours = getattr(stepgrad, name)
    monkeypatch.setitem(RULES, name, ours)  # and so it is put back afterwards
    own = define_op(name, lambda x: 2 * x, lambda out, x: (2.0,))
    x = Value(0.5)
    y = pickle.loads(pickle.dumps([x, own(x) + ours(x)]))[1]
    assert [node.rule for node in y.inputs] == [own, ours]
    assert getattr(x, name)().data == getattr(math, name)(0.5)
    assert stepgrad.jit(lambda x: own(x[0])).value_and_grad([0.5])[0] == 1
    assert stepgrad.check_rule(name).judged
    assert f"{name}(x1)" in str(stepgrad.explain(own(x)))
