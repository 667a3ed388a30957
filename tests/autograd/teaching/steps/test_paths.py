import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from walkthroughs import check_arithmetic, two_two_two

from stepgrad import NumericalError, Value, draw, grad, paths


def test_the_two_paths_to_w1():
    loss, weights = two_two_two()
    found = paths(loss, weights[0])
    assert found.count == 2
    assert [x.product for x in found] == pytest.approx([0.000668396021, -0.000229828287], rel=1e-8)
    assert found.total == pytest.approx(0.0004385677344743467, rel=1e-12)
    text = str(found)
    assert "0.7414 × 0.1868 × 0.4 × 0.2413 × 0.05" in text
    assert "(-0.2171) × 0.1755 × 0.5 × 0.2413 × 0.05" in text
    assert "∂E/∂a[2]₁ × ∂a[2]₁/∂z[2]₁ × ∂z[2]₁/∂a[1]₁ × ∂a[1]₁/∂z[1]₁ × ∂z[1]₁/∂w1" in text
    assert check_arithmetic([found.step()]) == 3
    assert weights[0].grad == 0


def every_product(node, end):
    if node is end:
        return [1.0]
    pairs = zip(node.inputs, node.local_grads, strict=True)
    return [local * rest for source, local in pairs for rest in every_product(source, end)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 99)] * 3), min_size=1, max_size=8))
def test_it_lists_what_recursion_finds_largest_first(moves):
    nodes = [Value(0.8), Value(-0.6)]
    for kind, a, b in moves:
        a, b = nodes[a % len(nodes)], nodes[b % len(nodes)]
        nodes.append([a + b, a * b, a.sin() - b, (a - b).relu()][kind % 4])
    found, expected = paths(nodes[-1], nodes[0]), every_product(nodes[-1], nodes[0])
    products = [path.product for path in found]
    assert found.count == len(expected)
    assert sorted(products) == pytest.approx(sorted(expected))
    assert list(map(abs, products)) == pytest.approx(sorted(map(abs, expected), reverse=True))
    assert found.total == grad(nodes[-1], nodes[:1])[0]
    assert all(math.prod(path.factors) == path.product for path in found)


def test_more_paths_than_could_be_listed():
    x = y = Value(1, "x")
    for _ in range(200):
        y = 0.75 * y + 0.25 * y
    found = paths(y, x)
    assert (found.count, found.total) == (2**200, 1)
    assert [path.product for path in found.largest(2)] == pytest.approx(
        [0.75**200, 0.25 * 0.75**199], rel=1e-9, abs=0
    )
    assert "left out: about 1.61e60" in str(found)
    assert len(str(found)) < 3000


def test_printing_says_how_many_are_left():
    x = Value(1, "x")
    assert "left out: 3." in str(paths(sum([x] * 8), x))


def test_no_path_and_the_empty_path():
    x, other = Value(2, "x"), Value(1, "other")
    found = paths(x * x, other)
    assert (found.count, found.total, list(found)) == (0, 0, [])
    assert "does not depend on other" in str(found)
    assert [(path.factors, path.product) for path in paths(x, x)] == [((), 1)]


def test_a_sum_inside_a_long_chain_of_sums_can_be_the_end():
    inner = Value(1) + Value(2)
    found = paths(3 * sum([Value(1) for _ in range(80)], inner + inner.sin() * 0), inner)
    assert (found.count, found.total) == (2, 3)
    middle = Value(1) + Value(2)
    (path,) = paths(sum([Value(1) for _ in range(80)], middle), middle)
    assert path.nodes[-1] is middle


def test_an_infinite_derivative_raises_unless_it_is_switched_off():
    x = Value(0, "x")
    with pytest.raises(NumericalError, match="sqrt"):
        paths(x.sqrt(), x)
    assert [path.product for path in paths((x.sqrt() - 1).relu(), x)] == [0]


def test_draw_picks_out_one_path_or_all():
    loss, weights = two_two_two()
    found = paths(loss, weights[0])
    one, both = (set(draw(loss, highlight=x).frame.highlight) for x in (found.largest(1), found))
    assert set() < one < both
