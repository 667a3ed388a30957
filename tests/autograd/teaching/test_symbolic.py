"""Formulas are made at one point, and held to `grad` at others."""

import copy
import json
import math
import pickle
import random

import mpmath
import pytest
import sympy

import stepgrad as sg
from stepgrad import Value, constant, define_op, grad, nn, symbolic, where
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.cli import main
from stepgrad.formula import parse

MOVES = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (1 + b * b),
    lambda a, b: -0.3 * a + 2,
    lambda a, b: a**2 - b / 4,
    lambda a, b: 2 ** a.tanh(),
    lambda a, b: a.sigmoid() * b.cos(),
    lambda a, b: (a + 0.123).relu(),
    lambda a, b: abs(a - 0.321),
    lambda a, b: sg.maximum(a, 0.5 - b),
    lambda a, b: sg.minimum(a + 0.111, 2 * b),
    lambda a, b: where((a > 0.11) & ~(b * b >= 1.1), a * b, -a),
    lambda a, b: sg.dot([a, b], [b, 3], a),
]


def at(formula, **numbers):
    return float(formula.subs({sympy.Symbol(name): x for name, x in numbers.items()}).doit())


def check(function, start, *points):
    def leaves(point):
        return [Value(x, name) for x, name in zip(point, "xyz", strict=False)]

    inputs = leaves(start)
    formulas = symbolic(function(*inputs), inputs)
    for point in (start, *points):
        inputs = leaves(point)
        found = [at(f, **{x.label: x.data for x in inputs}) for f in formulas]
        assert found == pytest.approx(grad(function(*inputs), inputs), rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_on_other_branches(seed):
    draw = random.Random(seed)
    moves = [(draw.choice(MOVES), draw.randrange(9)) for _ in range(draw.randint(1, 4))]

    def function(*nodes):
        for move, other in moves:
            nodes += (move(nodes[-1], nodes[other % len(nodes)]),)
        return nodes[-1]

    check(function, *([draw.uniform(-2, 2) for _ in "xy"] for _ in range(4)))


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_operation(name):
    rule = BUILT_IN[name]
    points = [p[: rule.arity or 3] for p in [(0.7, 1.3, 0.4), (-0.6, -2, 3), (2.5, -0.5, -1)]]
    check(rule, *(p for p in points if not rule.domain or rule.domain(*p)))


def test_choices_inside_comparisons():
    check(lambda x, y: (x.elu() - y).leaky_relu().elu() * x, [1, 2], [-1, -2], [-1, 2], [3, 1])


def test_a_huge_power_is_not_worked_out():
    x = Value(0.5, "x")
    assert at(symbolic((2 * x) ** 1e9, [x])[0], x=0.5) == pytest.approx(2e9, rel=1e-6)


def test_a_branch_that_is_switched_off_may_be_undefined():
    check(lambda x: x.relu().sqrt(), [4], [-1])
    check(lambda x, y: x.relu() ** y, [4, 1.5], [-1, 2.5])
    check(lambda x: where(x > 0, lambda: x.sqrt(), 0), [4], [-1], [0])


def test_they_are_the_formulas_of_a_book():
    w, x, b = Value(1, "w"), Value(2, "x"), Value(3, "b")
    W, X = sympy.symbols("w x")
    assert symbolic(w * x + b, [w, x, b, Value(1)]) == [X, W, 1, 0]
    assert symbolic(1 / x + 2**w, [x, w]) == [-1 / X**2, 2**W * sympy.log(2)]
    assert symbolic(constant(5, "w") * x, x) == [W]
    u, twin = w * x, w * x
    assert symbolic(u * u + twin, [u]) == [2 * W * X]


def test_a_copy_keeps_its_comparison():
    x = Value(2, "x")
    y = where(x > 0, x * x, -x)
    for x2, y2 in (copy.deepcopy((x, y)), pickle.loads(pickle.dumps((x, y)))):
        assert at(symbolic(y2, [x2])[0], x=-3) == -1


def test_losses():
    check(lambda *z: nn.cross_entropy(z, 0), [2, 1, 0.1], [-1, 4, 0])
    check(lambda z: nn.binary_cross_entropy(z.sigmoid(), 0.25), [2], [-1])


def test_labels_are_never_parsed():
    labels = ["print('hit')", "a b, c", "E", "1/0"]
    xs = [Value(2, label) for label in labels]
    found = symbolic(math.prod(xs), xs)
    assert {x.name for f in found for x in f.free_symbols} == set(labels)


def test_your_own_operations():
    soft = define_op(
        "symbolic_soft", lambda x: x / (1 + abs(x)), lambda out, x: (1 / (1 + abs(x)) ** 2,)
    )
    check(lambda x: soft(x) * x, [2], [-3])
    sine = define_op("symbolic_sine", math.sin, lambda out, x: (math.cos(x),))
    ramp = define_op("symbolic_ramp", lambda x: max(x, 0), lambda out, x: (1 if x > 0 else 0,))
    x = Value(1, "x")
    for rule in (sine, ramp):
        with pytest.raises(ValueError, match=f"^{rule.name} has no formula[^\n]*$"):
            symbolic(rule(x), [x])


def test_what_has_no_formula_is_refused():
    x = y = Value(-1, "x")
    with pytest.raises(ValueError, match="never ran"):
        symbolic(where(x > 0, lambda: x.log(), 0), [x])
    for _ in range(40):
        y = (y * y).sin()
    with pytest.raises(ValueError, match="limit is 1,000 parts"):
        symbolic(y, [x])


def test_a_typed_where_has_both_branches():
    formula = parse("where(x > 0, ln(x), x^2)", {"x": -1})
    assert at(symbolic(formula.output, formula.variables.values())[0], x=4) == 0.25


def test_the_command_without_numbers(capsys):
    assert main(["explain", "z = w*x + b; a = sigmoid(z); L = -(y*ln(a) + (1-y)*ln(1-a))"]) == 0
    assert "∂L/∂w = x(a − y)\n" in capsys.readouterr().out
    assert main(["explain", "gamma*E*ln(lambda - 5) + relu(θ)", "--json"]) == 0
    formulas = json.loads(capsys.readouterr().out)["formulas"]
    point = {"gamma": 2, "E": 3, "lambda": 7, "θ": -1}
    found = {name: at(sympy.sympify(text), **point) for name, text in formulas.items()}
    ln2 = float(mpmath.log(2))
    assert found == pytest.approx({"gamma": 3 * ln2, "E": 2 * ln2, "lambda": 3, "θ": 0})


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["w*x", "w=1"], "x has no value"),
        (["w = 1; w*x"], "x has no value"),
        (["w*x", "-o", "walk.html"], "needs numbers"),
        (["w*x", "--data", "y"], "no variable y"),
        (["a=x*x; b=a*a; c=b*b; d=c*c; f=d*d; g=f*f; h=g*g; i=h*h; j=i*i; j*j"], "the limit is"),
    ],
)
def test_the_command_refuses_in_one_line(words, cause, capsys):
    assert main(["explain", *words]) == 2
    error = capsys.readouterr().err
    assert cause in error
    assert error.count("\n") == 1


def test_deep_formulas_print_as_they_are():
    x, y = Value(0.5, "x"), Value(-0.7, "y")
    output = (y / x.tan().elu().silu().sigmoid()).silu().silu()
    printed = [sympy.sympify(str(formula)) for formula in symbolic(output, [x, y])]
    assert [at(f, x=0.5, y=-0.7) for f in printed] == pytest.approx(grad(output, [x, y]))


def test_functions_nested_deeply():
    def nest(x):
        y = x
        for _ in range(6):
            y = x / (y.tanh() + 2)
        return y

    x = Value(0.7, "x")
    slope = sympy.lambdify(sympy.Symbol("x"), symbolic(nest(x), [x])[0], "math", docstring_limit=0)
    x = Value(-1.3)
    assert slope(-1.3) == pytest.approx(grad(nest(x), [x])[0])
