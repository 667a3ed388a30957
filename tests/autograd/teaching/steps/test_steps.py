import math

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from walkthroughs import awkward, check_arithmetic, labelled, shared

import stepgrad
from stepgrad import Value, define_op, explain, no_grad
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import MAX_STEPS, frames


def backward_steps(walk):
    return [step for step in walk.steps if "local" in step.numbers]


def test_the_passes_come_in_order_with_the_numbers_of_the_chain_rule():
    walk = explain(shared())
    assert [s.phase for s in walk.steps] == ["start", *["forward"] * 3, *["backward"] * 6, "end"]
    slope = float(mpmath.cos(-1.4))
    found = [tuple(step.numbers.values()) for step in backward_steps(walk)]
    du = 1 + slope
    expected = [
        (1, 1, 1, 1),
        (1, 1, 1, 1),
        (1, slope, slope, du),
        (du, -0.7, -0.7 * du, -0.7 * du),
        (du, 2, 2 * du, 2 * du),
    ]
    assert found == [pytest.approx(row, rel=1e-14) for row in expected]


def test_a_backward_step_shows_symbols_then_numbers_then_the_running_sum():
    text = str(explain(shared()).steps[7])
    assert "∂v1/∂u = cos(u) = cos(-1.4) = 0.17" in text
    assert "∂L/∂v1 × ∂v1/∂u = 1 × 0.17 = 0.17" in text
    assert "∂L/∂u = (∂L/∂u)₁ + (∂L/∂u)₂ = 1 + 0.17 = 1.17" in text


def test_a_gradient_is_pending_then_partial_then_final():
    walk = explain(shared())
    (key,) = walk.steps[5].partial
    states = [frame.state(key) for frame in frames(walk.steps)]
    assert states == ["pending"] * 5 + ["partial"] * 2 + ["final"] * 4
    assert [frame.numbers.get(key) for frame in frames(walk.steps)][5:8] == [1, 1, None]


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (stepgrad.tanh, 0.5, "= 1 − y² ="),
        (stepgrad.sigmoid, 0.5, "= y(1 − y) ="),
        (stepgrad.sqrt, 4, "= 1/(2y) ="),
        (stepgrad.cos, 1, "= -sin(x) ="),
        (lambda x: x**2, -3, "= 2x = 2 × (-3) = -6"),
        (lambda x: x**3, 2, "= 3x² ="),
        (lambda x: x**-1, 2, "= -1/x² ="),
        (lambda x: 3 / x, -2, "= -3/x² = -3/(-2)² = -0.75"),
        (lambda x: 2**x, 3, "∂y/∂x = 2^x·ln(2) = y·ln(2) ="),
        (stepgrad.log2, 3, "∂y/∂x = 1/(x·ln(2)) ="),
        (stepgrad.exp, 1, "∂y/∂x = exp(x) = y ="),
        (stepgrad.tanh, 25, "= 1 − y² = sech²(x) = sech²(25) = 7.715e-22"),
        (lambda x: x * x, 3, "∂y/∂x = 2x = 2 × 3 = 6"),
        (stepgrad.relu, -1, "as x < 0"),
        (stepgrad.relu, -1, "switched off"),
        (stepgrad.relu, 0, "kink"),
        (lambda x: stepgrad.maximum(x, 2), 3, "as x > 2"),
        (stepgrad.sqrt, 0, "no finite derivative"),
    ],
)
def test_formulas_read_like_a_textbook(function, x, expected):
    assert expected in str(explain(labelled(function(Value(x, "x")), "y")))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("point", [(0.7, 1.3, 0.4), (-0.6, -2, 3), (9, -0.5, -1), (-5, 2, 1)])
def test_every_printed_formula_works_out_to_the_engines_number(name, point):
    rule = BUILT_IN[name]
    numbers = point[: rule.arity or 3]
    if rule.domain and not rule.domain(*numbers):
        numbers = [abs(x) for x in numbers]
    inputs = [Value(x) for x in numbers]
    output = rule(*inputs)
    walk = explain(2 * output)
    assert check_arithmetic(walk.steps) >= len(inputs)
    assert [step.numbers["local"] for step in backward_steps(walk)[1:]] == list(output.local_grads)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 99)] * 3), min_size=1, max_size=80))
def test_the_sums_end_at_the_gradients_of_backward(moves):
    operations = [
        lambda a, b: a + b,
        lambda a, b: a - b,
        lambda a, b: (a * b).tanh(),
        lambda a, b: stepgrad.maximum(a, -b),
    ]
    leaves = [Value(0.3, "p"), Value(-1.1, "q")]
    nodes = list(leaves)
    for kind, a, b in moves:
        nodes.append(operations[kind % 4](nodes[-1 - a % 2], nodes[b % len(nodes)]))
    output = stepgrad.total(nodes)
    walk = explain(output)
    output.backward()
    assert walk.steps[-1].numbers == {"p": leaves[0].grad, "q": leaves[1].grad}
    for leaf in leaves:
        own = [s.numbers for s in backward_steps(walk) if s.title.endswith(f"to {leaf.label}")]
        assert sum(x["contribution"] for x in own) == pytest.approx(leaf.grad, abs=1e-9)


def test_users_operations_show_their_formula_or_just_their_number():
    cube = define_op("taught_cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    sine = define_op("taught_sine", math.sin, lambda out, x: (math.cos(x),))
    assert "∂out/∂x = 3x² = 3 × 2² = 12" in str(explain(cube(Value(2, "x"))))
    assert "∂out/∂x = 0.5403\n" in str(backward_steps(explain(sine(Value(1, "x"))))[0])


def test_it_changes_no_gradient_and_ignores_later_writes():
    x = Value(3, "x")
    y = x * x
    before = str(explain(y))
    x.data = 100
    with no_grad():
        assert str(explain(y)) == before
    assert x.grad == y.grad == 0


def test_a_label_that_is_a_formula_gets_brackets():
    assert "(a+b)·c" in str(explain(Value(1, "a+b") * Value(2, "c")))


def test_labels_cannot_control_the_terminal():
    walk = explain(awkward())
    assert "\x1b" not in str(walk)
    assert "\x1b[31m" not in walk.text(colour=True)
    assert "\\x1b[31m[red]{}" in str(walk)


def test_chinese_has_every_phrase_with_the_same_blanks():
    from string import Formatter

    def blanks(lang):
        phrases = Words(lang).phrases.items()
        return {key: {x[1] for x in Formatter().parse(text)} - {None} for key, text in phrases}

    assert blanks("zh") == blanks("en")
    text = str(explain(shared(), "zh"))
    assert all(
        term in text for term in ("前向传播", "反向传播", "上游梯度", "局部导数", "链式法则")
    )


def test_errors_name_the_choices_or_the_limit():
    with pytest.raises(ValueError, match="en or zh"):
        explain(shared(), "fr")
    with pytest.raises(ValueError, match="op, named, neuron, layer"):
        explain(shared(), detail="all")
    with pytest.raises(ValueError, match="no neurons"):
        explain(Value(1).sin(), detail="layer")
    with pytest.raises(TypeError, match="one Value"):
        explain([shared()])
    x = Value(1)
    for _ in range(MAX_STEPS):
        x = x.sin()
    with pytest.raises(ValueError, match=f"limit is {MAX_STEPS:,}"):
        explain(x)
