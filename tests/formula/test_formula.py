import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepgrad import explain, grad
from stepgrad.autograd.reading.syntax import MAX_NESTING
from stepgrad.autograd.reading.values import MAX_LENGTH
from stepgrad.formula import FormulaError, parse

x, y = 3.0, 2.0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2 + 1", 10),
        ("2*x^2", 18),
        ("-x^2", -9),
        ("y^x^y", 512),
        ("y^-x*4", 0.5),
        ("x**y", 9),
        ("x/y*4", 6),
        ("x - y - 1", 0),
        ("u = x*y; u + sin(u)", 6 + math.sin(6)),
        ("u = x*y\r\nL = u + 1\r\n", 7),
        ("(x +\n y)", 5),
        ("L = x*y\n  + 5*x", 21),
        ("L = x*y\r\n\r\n− x\n* y", 0),
        ("L =\n x*y +\n x", 9),
        ("x\n/ y", 1.5),
        ("u = x\n + y\nL = u\n - x*u", -10),
        ("u = x*y\n-u + 1", -5),
        ("u = x*y\n-x +\n u", 3),
        ("u = x*y; v = x; where(x > 0, u, v)", 6),
        ("max = 4; max^2 * x", 48),
        ("  x × y − 1 ÷ 2;", 5.5),
        ("x·y", 6),
        ("（ｘ＋１）＊ｙ", 8),
        ("u＝x；max（u，y）", 3),
        ("\ufeff𝑥\u00a0+\u3000𝑦\u200b", 5),
        ("[x + 1]*{y}", 8),
        ("x²+y³", 17),
        ("x⁻¹", 1 / 3),
        ("y¹⁰", 1024),
        ("yˣ", 8),
        ("e^{-x}", math.exp(-3)),
        ("-e^x*2", -2 * math.exp(3)),
        ("√(x)", math.sqrt(3)),
        ("ln(x) + pi + π", math.log(3) + 2 * math.pi),
        ("max(y, 1, x) - min(x, y)", 1),
        ("sum(x, y, 1) + abs(-x) + pow(x, y)", 18),
        ("σ(0*x)", 0.5),
        ("leaky_relu(-x) + elu(y)", 1.97),
        ("where(x < 0, log(-x), y)", 2),
        ("1e-1*x + .5 + 007", 7.8),
        ("2 + 2", 4),
        ("2x", 6),
        ("3x^2 - 2x + 1", 22),
        ("-2x²y", -36),
        ("3x^2 y", 54),
        ("2x/3", 2),
        ("(1/2)x", 1.5),
        ("1/2 + 2x", 6.5),
        ("2(x+1)^2", 32),
        ("(x)(y)[x]", 18),
        ("x(1 - x)y", -12),
        ("x(y+1)^2", 27),
        ("x y", 6),
        ("a = x y; a(1 - a)", -30),
        ("2pi x", 6 * math.pi),
        ("2e^x", 2 * math.exp(3)),
        ("e^{-2x}y", 2 * math.exp(-6)),
        ("2sin(x)cos(x)", math.sin(6)),
        ("e^-x sin(y)", math.exp(-3) * math.sin(2)),
        ("2e3x", 6000),
        ("ReLU(x) + LeakyReLU(-x) + TANH(0) + Where(x > 0, 1, 0) + Σ(x, y)", 8.97),
        ("|y - x|", 1),
        ("2|x| + 3|y|^2", 18),
        ("|x||y| - |-x|y", 0),
        ("||y| - |x|| * |(|y| - 4)|", 2),
        ("ln|y - 2x|", math.log(4)),
        ("atan(x) - arctan(x) + log2(8) + log₁₀(100) + cosh(x) - sinh(x)", 5 + math.exp(-3)),
        ("softmax(x, y)[1]", 1 / (1 + math.e)),
        ("2Softmax([x, y])[1]^2", 2 / (1 + math.e) ** 2),
        ("p = softmax(x, y); p1", 1 / (1 + math.e)),
        ("p = softmax(x, y); p_1", 1 / (1 + math.e)),
        ("z1 = x; z2 = y; p = softmax(z1, z2); p2", 1 / (1 + math.e)),
        ("z1 = x; z2 = y; p = softmax(z1, z2); p[1]", 1 / (1 + math.e)),
        ("cat, dog = softmax(x, y); dog", 1 / (1 + math.e)),
    ],
)
def test_reads_formulas_as_people_type_them(text, expected):
    assert parse(text, ["x=3", "y=2"]).output.data == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    "name", ["θ", "权重", "一", "lambda", "in", "True", "x₁", "ŷ", "e", "pi", "x'"]
)
def test_any_name_can_be_a_variable(name):
    formula = parse(f"{name}^2", [f"{name}=3"])
    assert list(formula.variables) == [name]
    assert grad(formula.output, [formula.find(name)]) == [6]


@pytest.mark.parametrize(
    "assignments",
    [
        ["x", "=", "-2", "y=", ".5"],
        ["x=-2,", "y=1/2"],
        ["x＝−２；y＝0.5"],
        ["y=5e-1", "x=2*cos(pi)"],
    ],
)
def test_reads_variables_as_people_type_them(assignments):
    variables = parse("x*y", assignments).variables
    assert {name: value.data for name, value in variables.items()} == {"x": -2, "y": 0.5}


def test_a_statement_can_set_a_variable_or_name_a_result():
    formula = parse("a = 2; b = a; u = a*b; u")
    assert list(formula.variables) == ["a"]
    assert formula.find("b").label == "a"
    assert grad(formula.output, [formula.find("a"), formula.find("u")]) == [4, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/2x", r"mean \(1/2\)\*x or 1/\(2\*x\)"),
        ("y + x/2(x+1)", r"\(x/2\)\*\(x\+1\) or"),
        ("1/x² y", "mean"),
        ("1/-sin(x) y", "mean"),
        ("e^-2x", r"mean \(e\^-2\)\*x or e\^\(-2\*x\)"),
        ("e^2 x", "mean"),
        ("x^2y", "mean"),
        ("(x+1)2", "a factor or a power"),
        ("f = x^2; f(2)", "f is a variable"),
        ("|2|x|-1|", "two ways"),
        ("ln|x|^2", "what has the power"),
        ("(|x)|", "never closed"),
        ("softmax(x, y)", "several outputs"),
        ("p = softmax(x, y)", "one number"),
        ("p = softmax(x, y); ln(p)", "are p0, p1"),
        ("p = softmax(x, y); p[2]", r"are p\[0\], p\[1\]"),
        ("p = softmax(x, y); x", "never used"),
        ("softmax(x, y)[2]", r"\[0\] to \[1\]"),
        ("softmax(x)[0]", "two or more"),
        ("a, b, c = softmax(x, y); a", "2 outputs"),
        ("xy", r"write x\*y"),
        ("0x10", "x10 has no value"),
        ("1j", "j has no value"),
        ("sin x", "needs brackets"),
        ("sin²(x)", "power of sin"),
        ("sin^2 x", r"as in sin\(x\)\^2$"),
        ("1 + cos³x", r"as in cos\(x\)\^3$"),
        ("2*ln**{2} x", r"as in ln\(x\)\^2$"),
        ("tan^-1 x", "not the inverse"),
        ("sin⁻¹(x)", "not the inverse"),
        ("sin 2x", r"write sin\(\.\.\.\)"),
        ("arcoth x", "function needs brackets"),
        ("1 000 * x", "without spaces"),
        ("L = x*y; + x", "'L = x . y' is never used"),
        ("L = x*y\n y*x", "never used"),
        ("u = x*y; v = u + 1; L = x", "'v = u . 1' is never used"),
        ("u = x; y", "never used"),
        ("x²^3", "superscript"),
        ("1½", "one half"),
        ("x①", "circled"),
        ("x + e", "Euler"),
        ("x + z", "z has no value"),
        ("where(x > 0, x, z)", "z has no value"),
        ("foo(x)", "unknown function foo"),
        ("log(x, 2)", "takes 1 input"),
        ("x % 2", "percent"),
        ("x // 2", "'//'"),
        ("|x", "never closed"),
        ("x.tanh()", r"tanh\(x\)"),
        ("x # note", "number sign"),
        ("__import__('os')", "not supported"),
        ("x*1,5", "comma"),
        ("x > 1", "comparison"),
        ("x +", "cannot read"),
        ("sin(*x)", "cannot read"),
        ("(x", "never closed"),
        ("(x]", "no partner"),
        ("x[y]", "not supported"),
        ("x; y", "never used"),
        ("x = x + 1", "twice"),
        ("2 = x", "left of ="),
        ("f(x) = x", "left of ="),
        ("1e999", "too large"),
        (" ; ", "empty"),
        ("x+" * MAX_LENGTH + "x", str(MAX_LENGTH)),
        ("(" * 51 + "x" + ")" * 51, "nested"),
        ("-" * 1999 + "x", "nested"),
        ("x^" * 999 + "x", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_refuses_by_name(text, message):
    with pytest.raises(FormulaError, match=message) as caught:
        parse(text, ["x=3", "y=2"])
    assert text[caught.value.start : caught.value.end] or message == "empty"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("x² + ｚ", "ｚ"),
        ("u = √(x)\nu + 1/2x^2 + 1", "1/2x^2"),
        ("y\u0302 = x; 2y\u0302 % 2", "%"),
        ("1 + ln(y - x) + 2", "ln(y - x)"),
        ("2|x| + foo(y)", "foo"),
        ("x + * y", "*"),
    ],
)
def test_an_error_says_where_it_is(text, fault):
    with pytest.raises(FormulaError) as caught:
        parse(text, {"x": 3, "y": "1 + 1"})
    assert (text[caught.value.start : caught.value.end], caught.value.variable) == (fault, None)


def test_an_error_in_a_number_names_its_variable():
    with pytest.raises(FormulaError) as caught:
        parse("x", {"x": "1 + t"})
    assert (caught.value.variable, caught.value.start, caught.value.end) == ("x", 4, 5)


def test_softmax_with_cross_entropy_gives_p_minus_y():
    formula = parse("p = softmax(z0, z1, z2); L = -ln(p0)", {"z0": 2, "z1": 1, "z2": 0.1})
    assert formula.output.data == pytest.approx(0.4170300163)
    slopes = grad(formula.output, formula.variables.values())
    assert slopes == pytest.approx([0.6590011389 - 1, 0.2424329707, 0.0985658904])
    steps = str(explain(formula.output, notation="d"))
    assert steps.startswith("p = softmax(z0, z1, z2); L = -ln(p0)\n")
    assert "dz1 = p1 − y1" in steps and "log(" not in steps


def test_functions_keep_their_spelling():
    walk = explain(parse("ln(x) + ReLU(x)", {"x": 2}).output, detail="op")
    for shown in (str(walk), walk.picture.svg):
        assert "= ln(x)" in shown and "= ReLU(x)" in shown
        assert "log(" not in shown and "relu(" not in shown


def test_another_base_shows_its_logarithm():
    assert "= 1/(x·ln(2)) = " in str(explain(parse("log2(x)", {"x": 3}).output))


def test_it_needs_no_numpy():
    program = (
        "import sys; sys.modules['numpy'] = None; from stepgrad.formula import parse;"
        "print(parse('softmax(x, x)[0]', {'x': 1}).output.data)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"0.5"


@pytest.mark.parametrize(
    "assignments",
    [["x=1", "x=2"], ["x=1", "ｘ=2"], ["x=nan"], ["x=1,5"], ["x=1", "2"], ["x="], ["x"], ["2=x"]],
)
def test_refuses_bad_variables(assignments):
    with pytest.raises(ValueError, match=r"x|ｘ"):
        parse("x", assignments)


def test_formulas_at_the_limits_are_read():
    assert parse("x+" * (MAX_LENGTH // 2 - 1) + "x", ["x=1"]).output.data == MAX_LENGTH // 2
    assert parse("abs(1+" * MAX_NESTING + "x" + ")" * MAX_NESTING, ["x=1"]).output.data == 51


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"xy2.e+-*/^()[],;=<²−|' \n", "sin(", "softmax("]), max_size=12))
def test_any_text_gives_a_number_or_a_plain_error(pieces):
    try:
        number = parse("".join(pieces), ["x=3", "y=2"]).output.data
    except FormulaError as error:
        assert 0 <= error.start <= error.end <= len("".join(pieces))
    else:
        assert math.isfinite(number)
