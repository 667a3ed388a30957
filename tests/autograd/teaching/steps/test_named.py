import math
import random
import subprocess
import sys
from collections import defaultdict

import pytest
from readback.examples import logistic_regression
from walkthroughs import labelled

import stepgrad as sg
from stepgrad import Scope, Value, draw, explain, grad, nn, where
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.tree import Marked, Number
from stepgrad.cli import main
from stepgrad.formula import parse

NG = "z = w1*x1 + w2*x2 + b; a = sigmoid(z); L = -(y*ln(a) + (1-y)*ln(1-a))"


def text(formula, detail=None, **numbers):
    return str(explain(parse(formula, numbers).output, detail=detail))


def neuron(gate):
    w0, x0, w1, x1, w2 = map(Value, [2, -1, -3, -2, -3], ["w0", "x0", "w1", "x1", "w2"])
    z = labelled(w0 * x0 + w1 * x1 + w2, "z")
    with Scope("sigmoid", gate):
        return labelled(1 / (1 + labelled(sg.exp(-z), "t" * (gate == "gate"))), "s")


def test_logistic_regression_is_as_ng_has_it(capsys):
    numbers = ["w1=.5", "w2=-1", "b=.1", "x1=2", "x2=.3", "y=1"]
    assert main(["explain", NG, *numbers, "--data", "x1", "x2", "y", "--notation", "d"]) == 0
    walk = explain(logistic_regression(), notation="d")
    assert (walk.detail, sum(x.phase == "forward" for x in walk.steps)) == ("named", 3)
    for shown in (str(walk), capsys.readouterr().out):
        for line in ("da = -y/a + (1 − y)/(1 − a) =", "dz = a − y =", "dw1 = x1(a − y) ="):
            assert line in shown
        assert "dy" not in shown
        assert "dx1" not in shown


def test_the_sigmoid_neuron_as_gates_and_as_one_gate():
    gates = str(explain(neuron("module"), detail="op"))
    assert "∂s/∂v6 = -1/v6² =" in gates
    assert "∂v5/∂v4 = exp(v4) =" in gates
    for walk in (explain(neuron("gate")), explain(neuron("module"), detail="named")):
        assert "∂s/∂z = s(1 − s) =" in str(walk)
        assert "s = sigmoid(z)" in walk.picture.source
        assert walk.steps[-1].numbers["x1"] == pytest.approx(-0.5898357997244457, rel=1e-14)


def test_softmax_spelled_out_comes_to_p_minus_y(capsys):
    ps = "; ".join(f"p{i} = exp(z{i})/(exp(z0) + exp(z1) + exp(z2))" for i in range(3))
    formula = f"{ps}; L = -(y0*ln(p0) + y1*ln(p1) + y2*ln(p2))"
    numbers = ["z0=2", "z1=1", "z2=.1", "y0=1", "y1=0", "y2=0", "--data", "y0", "y1", "y2"]
    assert main(["explain", formula, *numbers]) == 0
    shown = capsys.readouterr().out
    assert "∂p0/∂z0 = p0(1 − p0) =" in shown
    assert "∂p0/∂z1 = -p0·p1 =" in shown
    assert "as y0 + y1 + y2 = 1" in shown
    assert all(f"∂L/∂z{i} = p{i} − y{i} =" in shown for i in range(3))


def test_a_negative_factor_in_a_sum_has_only_its_own_brackets():
    assert "= 2 + (-1) × 3 − (-1) × 2 =" in text("a + w*x - w*a", "named", a=2, w=-1, x=3)
    assert "out = -x = -1\n" in text("-x", x=1)


def test_the_slope_of_a_sigmoid_stays_together():
    assert "∂a/∂w = a(1 − a)·x = " in text("a = sigmoid(w*x); L = a^2", "named", w=1, x=2)


def test_simplifying_brings_in_no_division_by_zero():
    shown = text("y = sigmoid(u*u)*u*u", "named", u=0)
    assert "/" not in shown.partition("∂y/∂u = ")[2].partition("\n")[0]


def test_typed_softmax_keeps_its_words_and_comes_to_p_minus_y():
    formula = "p = softmax(z0, z1, z2); L = -ln(p0)"
    shown = text(formula, z0=2, z1=1, z2=0.1)
    assert shown.startswith(formula)
    assert "L = -ln(p0) = -ln(0.659) = 0.417" in shown
    assert "∂L/∂z1 = p1 − y1 = 0.2424 − 0 = 0.2424" in shown


def test_only_a_long_formula_with_names_goes_by_name():
    assert explain(parse("u = a*b; u + sin(u)", {"a": 1, "b": 2}).output).detail == "op"
    assert explain(parse("+".join(["sin(x)"] * 9), {"x": 1}).output).detail == "op"
    assert explain(logistic_regression(), detail="op").detail == "op"


def test_a_network_by_name_has_a_node_for_each_neuron():
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    walk = explain(nn.mse(model([1, 2]), 1), detail="named")
    assert sum(step.phase == "forward" for step in walk.steps) == 3 + 1 + 1


def test_an_unlabelled_value_that_is_asked_about_becomes_a_node():
    x = Value(2, "x")
    inner = x.sin()
    y = inner * x + 1
    assert explain(y, detail="named", wrt=inner).steps[-1].numbers == {"sum": 2}
    assert "v1 = sin(x)" in draw(y, detail="named", highlight=inner).source


def test_it_needs_no_sympy():
    program = (
        "import sys; sys.modules['sympy'] = None; from stepgrad.cli import main; "
        f"main(['explain', {NG!r}, 'w1=1', 'w2=1', 'x1=1', 'x2=1', 'b=0', 'y=1'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8")
    assert "∂L/∂a = -y/a + (1 − y)/(1 − a)" in done.stdout, done.stderr


MOVES = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b / 2,
    lambda a, b: a / (1 + b * b),
    lambda a, b: a.sin(),
    lambda a, b: sg.maximum(a, b),
    lambda a, b: where(a > b, a * a, -b),
    lambda a, b: sg.dot([a, b], [a, a]).tanh(),
]


@pytest.mark.parametrize("detail", ["op", "named"])
@pytest.mark.parametrize("seed", range(40))
def test_no_symbol_has_two_numbers_and_no_step_is_a_circle_or_empty(seed, detail):
    pick = random.Random(seed)
    nodes = [Value(pick.uniform(-2, 2), pick.choice(["x", "v1", "out", ""])) for _ in range(2)]
    for _ in range(pick.randint(1, 7)):
        node = pick.choice(MOVES)(nodes[-1], pick.choice(nodes))
        nodes.append(labelled(node, pick.choice(["", "", "u", "v2"])))
    walk, meanings = explain(nodes[-1], detail=detail), defaultdict(list)
    for step in walk.steps:
        assert step.equations
        for line in step.equations:
            left, *sides = (plain(math_text(x)) for x in (line.left, *line.sides))
            assert not any(left in side.split(" × ") for side in sides), step
            end = line.sides[-1].inside if isinstance(line.sides[-1], Marked) else line.sides[-1]
            assert isinstance(end, Number)
            meanings[left].append(end.value)
    for numbers in meanings.values():
        assert numbers == pytest.approx(numbers[:1] * len(numbers), rel=1e-9, abs=1e-14)
    expected = grad(nodes[-1], nodes[1:2])
    assert pytest.approx(expected[0], abs=1e-14) in walk.steps[-1].numbers.values()


@pytest.mark.parametrize("detail", ["op", "named"])
def test_where_is_shown_as_written(detail):
    assert "where(x > 0, ln(x), x)" in text("where(x>0, ln(x), x)", detail, x=-1)
    x = Value(2, "x")
    walk = explain(where((x > 0) & (x * x <= 9), x, lambda: x.log()), detail=detail)
    assert "where(x > 0 ∧ x·x ≤ 9, x, …)" in str(walk)
    assert "where(1" not in walk.picture.source


def test_the_product_of_two_outputs_is_shown_as_a_product():
    first, second = nn.MLP(2, [2, 2], "tanh", seed=0)([1, 2])
    shown = str(explain(first * second))
    assert "= a[2]₁·a[2]₂ =" in shown
    assert "∂out/∂a[2]₁ = a[2]₂ =" in shown


@pytest.mark.parametrize("detail", ["op", "named"])
@pytest.mark.parametrize(
    ("formula", "x"),
    [
        ("x*3 - 0.3", 0.1),
        ("cos(x)", math.pi / 2),
        ("sin(x)", math.pi / 2),
        ("1000*(x*3 - 0.3)*x", 0.1),
        ("(x*3 - 0.3)^2", 0.1),
        ("0.1*x + 0.2*x - 0.3*x", 1),
        ("sin(x)^2 + cos(x)^2", 0.7),
        ("sqrt(x)^2 - x", 2),
        ("x*cos(pi/2) + sin(pi)", 2),
    ],
)
def test_rounding_noise_shows_as_zero(formula, x, detail):
    walk = explain(parse(formula, {"x": x}).output, detail=detail)
    assert "e-" not in str(walk) + walk.picture.source + str(walk.table())


def test_small_numbers_are_not_taken_for_noise():
    assert "= 3e-20" in text("x*3", x=1e-20)
    assert "= 1e-12" in text("x - 1", x=1 + 1e-12).replace("1.000e-12", "1e-12")
    assert "= 1.929e-22" in text("exp(-x)", x=50)


@pytest.mark.parametrize("detail", ["op", "named"])
@pytest.mark.parametrize(
    ("formula", "paper", "floats"),
    [
        ("relu(x*3 - 0.3)", 0, 1),
        ("abs(x*3 - 0.3)", 0, 1),
        ("max(x*3, 0.3)", 0.5, 1),
        ("where(x*3 > 0.3, 3*x, 0)", 0, 1),
    ],
)
def test_noise_across_a_kink_gives_both_answers(formula, paper, floats, detail):
    scale = 3 if detail == "named" else 1
    shown = text(formula, detail, x=0.1)
    assert f"gives {scale * paper:g}. A computer rounds" in shown
    assert f"by 5.6e-17, so backward() gives {scale * floats}." in shown


def test_what_paper_leaves_undefined_is_called_noise():
    assert "is undefined here" in text("1/(x*3 - 0.3)", x=0.1)
    assert "is infinite here" in text("tan(x)", x="pi/2")


@pytest.mark.parametrize("detail", ["neuron", "layer"])
def test_a_network_tells_of_noise_across_a_kink_too(detail):
    model = nn.MLP(1, [2, 1], "relu", seed=0)
    first = model.layers[0].neurons[0]
    first.w[0].data, first.b.data = 0.1, -0.3
    shown = str(explain(nn.mse(model([3]), 1), detail=detail))
    assert "so backward() gives 1." in shown
    assert shown.count("e-17") == shown.count("misses the kink")


def test_constants_alone_give_no_empty_step():
    assert all(step.equations for step in explain(sg.constant(2).sin()).steps)
