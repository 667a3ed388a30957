import copy
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from exact import derivative, exact_function
from hypothesis import given

from stepgrad import NumericalError, Value, dot, grad, maximum, minimum, total, where
from stepgrad.strategies import graphs


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=0)


def test_the_2_2_2_network():
    w = [Value(x) for x in (0.15, 0.20, 0.25, 0.30, 0.40, 0.45, 0.50, 0.55)]

    def loss():
        hidden = [dot(row, (0.05, 0.10), 0.35).sigmoid() for row in (w[0:2], w[2:4])]
        o1, o2 = (dot(row, hidden, 0.60).sigmoid() for row in (w[4:6], w[6:8]))
        return ((0.01 - o1) ** 2 + (0.99 - o2) ** 2) / 2

    assert loss().data == close(0.2983711087600027)
    loss().backward()
    assert [x.grad for x in w] == close(
        [
            *(0.0004385677344743467, 0.0008771354689486934, 0.0004977127352608599),
            *(0.0009954254705217198, 0.08216704056423077, 0.08266762784753325),
            *(-0.022602540477475067, -0.02274024221597822),
        ]
    )
    for x in w:
        x.data -= 0.5 * x.grad
    assert loss().data == close(0.29102777369359933)


def test_the_sigmoid_neuron():
    w0, w1, w2, x0, x1 = leaves = [Value(x) for x in (2, -3, -3, -1, -2)]
    out = (w0 * x0 + w1 * x1 + w2).sigmoid()
    assert out.data == close(0.7310585786300049)
    assert grad(out, leaves) == close(
        [
            *(-0.19661193324148188, -0.39322386648296376, 0.19661193324148188),
            *(0.39322386648296376, -0.5898357997244457),
        ]
    )


@given(graphs(max_steps=15))
def test_random_graphs_against_mpmath(graph):
    inputs = [Value(x) for x in graph.x]
    graph(inputs).backward()
    expected = [derivative(exact_function(graph), graph.x, [i]) for i in range(len(inputs))]
    assert [x.grad for x in inputs] == pytest.approx(expected, rel=1e-8, abs=1e-10)


def test_leaves_accumulate_and_inner_nodes_do_not():
    x = Value(3)
    square = x * x
    out = square * 2
    for calls in (1, 2, 3):
        out.backward()
        assert (x.grad, square.grad, out.grad) == (12 * calls, 2, 1)


def test_grad_leaves_every_grad_alone():
    x, unused = Value(3), Value(1)
    square = x * x
    assert grad(square * 2, iter([x, square, unused, x])) == [12, 2, 0, 12]
    assert (x.grad, square.grad, grad(x, [x])) == (0, 0, [1])
    with pytest.raises(TypeError, match="not float"):
        grad(square, [3.0])


def test_a_failed_pass_changes_no_grad():
    good, bad = Value(2), Value(0, "bad")
    inner = good * good
    out = inner + bad.sqrt()
    good.grad, inner.grad = 5, 7
    with pytest.raises(NumericalError, match=r"'bad'.*sqrt\(bad=0.0\)"):
        out.backward()
    assert (good.grad, inner.grad, bad.grad, out.grad) == (5, 7, 0, 0)
    assert grad(out, [good]) == [4]


def test_the_exponent_of_a_negative_base_has_no_derivative():
    x, n = Value(-2), Value(3, "n")
    assert grad(x**n, [x]) == [12]
    with pytest.raises(NumericalError, match=r"pow\(-2.0, n=3.0\).*input 2"):
        (x**n).backward()


def test_a_gradient_that_overflows_raises():
    x = Value(1e-300)
    with pytest.raises(NumericalError, match="overflows"):
        (x * 1e200 * 1e200).backward()
    x.grad = 1.5e308
    with pytest.raises(NumericalError, match="overflows"):
        (x * 1e308).backward()
    assert x.grad == 1.5e308


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (x.sqrt() - 1).relu(),
        lambda x: (x - 1).relu().sqrt(),
        lambda x: maximum(x.sqrt(), 1),
        lambda x: minimum(-1, x.sqrt()),
        lambda x: where(x > 0, x.sqrt(), 0),
    ],
)
def test_a_switched_off_path_cannot_raise(f):
    x = Value(0)
    out = f(x) + 3 * x
    out.backward()
    assert x.grad == grad(out, [x], create_graph=True)[0].data == 3


def test_multiplying_by_zero_does_not_hide_an_infinite_derivative():
    x = Value(0)
    with pytest.raises(NumericalError):
        (x.sqrt() * x.sqrt()).backward()  # the derivative is 1, and 0 would be a wrong answer


def test_later_writes_do_not_reach_an_earlier_pass():
    x = Value(3)
    inner = x.exp()
    out = x * inner
    expected = grad(out, [x]), out.local_grads
    x.data, inner.data = 100, -1
    assert (grad(out, [x]), out.local_grads) == expected


def test_the_same_bits_on_every_run():
    program = """
from stepgrad import Value, total
x = Value(0.1)
total([(x * 1.1**i).sin() for i in range(200)]).backward()
print(x.grad.hex())
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | seed)
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    ]
    assert runs[0] == runs[1]


def test_threads_can_share_nodes():
    x = Value(1)
    shared = sum([x] * 3000)
    with ThreadPoolExecutor(4) as pool:
        slopes = list(pool.map(lambda k: grad(shared * k, [x])[0], range(20)))
    assert slopes == [3000 * k for k in range(20)]


def test_paths_are_not_walked_one_by_one():
    x = out = Value(1)
    for _ in range(200):
        out = total([out, out])
    assert grad(out, [x]) == [2.0**200]


@pytest.mark.parametrize("depth", [10_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_chain_is_built_differentiated_copied_and_freed(depth):
    x = out = Value(1)
    for _ in range(depth):
        out = out + x
    out.backward()
    twin, leaf = copy.deepcopy([out, x])
    assert (x.grad, leaf.grad, twin.data) == (depth + 1,) * 3
    assert leaf is twin.inputs[1] is not x
    alive = weakref.ref(x)
    del x, out
    assert alive() is None
