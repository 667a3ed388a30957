"""Verdicts, mistakes and feedback, on numbers that were worked out by hand."""

import math
import subprocess
import sys

import numpy as np
import pytest

from stepgrad import Value, explain, nn
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.marking import Marker, is_right, marker
from stepgrad.formula import parse

MAZUR = (
    "h1 = sigmoid(w1*i1 + w2*i2 + 0.35); h2 = sigmoid(w3*i1 + w4*i2 + 0.35);"
    "o1 = sigmoid(w5*h1 + w6*h2 + 0.6); o2 = sigmoid(w7*h1 + w8*h2 + 0.6);"
    "E = 0.5*((0.01 - o1)^2 + (0.99 - o2)^2)",
    "i1=0.05 i2=0.1 w1=0.15 w2=0.2 w3=0.25 w4=0.3 w5=0.4 w6=0.45 w7=0.5 w8=0.55",
)
NEURON = "z = w*x + b; a = sigmoid(z); L = (a - 1)^2", "w=0.5 x=3 b=-2"


def walk_of(text, numbers, **options):
    return explain(parse(text, numbers.split()).output, **options)


def verdict(walk, key, answer):
    return walk.mark({key: answer}).verdicts[key]


@pytest.mark.parametrize("detail", ["op", "named", "neuron"])
@pytest.mark.parametrize(
    ("answer", "mistake"), [(0.0554, "missing path"), (0.07445, "sign"), (0.0727, "lost factor")]
)
def test_a_final_answer_alone_shows_the_mistake(detail, answer, mistake):
    walk = walk_of(*MAZUR, detail=detail)
    report = walk.mark({"dE/dh1": answer})
    assert (report.first_wrong, report.mistake, report.score) == ("dE/dh1", mistake, 0)
    assert "036" not in str(report)
    assert verdict(walk, "dE/dh1", 0.0364) == "right"


@pytest.mark.parametrize(
    ("text", "numbers", "key", "answer", "mistake"),
    [
        ("z = w*x; L = sin(z) + z^2", "x=0.7 w=2", "dL/dw", 0.7, "missing upstream"),
        ("L = 3*exp(x)", "x=0.7", "dL/dx", 3, "missing local"),
        ("L = ln(x)", "x=3", "dL/dx", 1 / math.log(3), "output for input"),
        ("L = sigmoid(x)", "x=0.3", "dL/dx", 0.21, "input for output"),
        ("L = a*b + 1", "a=2 b=5", "dL/da", 2, "swapped operands"),
        ("L = a/b", "a=2 b=5", "L", 2.5, "swapped operands"),
        ("L = 3*relu(x)", "x=-2", "dL/dx", 3, "closed relu"),
        ("L = 3*max(x, y)", "x=-2 y=4", "dL/dx", 3, "closed branch"),
        ("L = x*x", "x=3", "dL/dx", 3, "missing path"),
        ("L = x^3", "x=5", "dL/dx", 25, "power rule"),
        ("L = sin(x)", "x=2", "L", 0.0349, "degrees"),
        ("L = y*ln(x)", "x=5 y=3", "dL/dy", 0.699, "log base 10"),
        ("L = a - b", "a=2 b=5", "dL/db", 1, "sign"),
        ("L = sigmoid(x)", "x=1", "L", 0.73, "too few digits"),
    ],
)
def test_mistakes_are_named_in_both_languages(text, numbers, key, answer, mistake):
    for lang in ("en", "zh"):
        report = walk_of(text, numbers, lang=lang).mark({key: answer})
        assert report.mistake == mistake
        assert Words(lang)("mistake_" + mistake.replace(" ", "_"), digits=3) in str(report)


def test_it_says_both_mistakes_or_neither():
    report = walk_of("u = w*x; L = sin(u)", "w=2 x=-1").mark(
        {"u": -2, "dL/du": -0.416, "dL/dw": -0.416}
    )
    assert (report.mistake, set(report.mistakes)) == (None, {"sign", "missing local"})
    assert "(1)" in str(report) and "(2)" in str(report)
    report = walk_of(*NEURON).mark({"dL/dw": 17})
    assert (report.first_wrong, report.mistake, report.mistakes) == ("dL/dw", None, ())


def test_right_working_from_a_wrong_number_earns_credit():
    answers = {"dL/dw": -0.318, "a": 0.731, "z": 1, "dL/dz": -0.106, "L": 0.5, "dL/db": None}
    report = walk_of(*NEURON).mark(answers)
    assert list(report.verdicts) == ["z", "a", "L", "dL/dz", "dL/dw"]
    assert list(report.verdicts.values()) == ["wrong", "follows", "wrong", "follows", "follows"]
    assert (report.first_wrong, report.score) == ("z", 0.6)


def test_feedback_points_at_the_edge_where_it_went_wrong():
    walk = walk_of(*NEURON)
    told = walk.mark({"dL/dw": 0.705}).feedback("dL/dw")
    assert "the edge from z to a" in told.text
    assert next(x for x in walk.snapshot.nodes if x.name == "a").edges[0].key in told.picture


@pytest.mark.parametrize(
    ("text", "numbers", "right", "wrong"),
    [
        ("L = a*b", "a=10 b=20", [200, "2e2"], [201, 200.1, 199.9]),
        ("L = a*b", "a=2 b=617", [1234, 1230], [1232, 1240]),
        ("L = cos(t)", "t=pi/2", [0, 6.1e-17, -0.000204], [0.01]),
        ("L = exp(x) - 2.7", "x=1", [0.0183, 0.018, 0.02], [0.017, 0.021, -0.0183]),
        ("L = x/8", "x=1.004", [0.1255, 0.125, 0.126], [0.124, 0.127]),
        ("L = exp(x)", "x=-50", [1.93e-22], [0, 2.1e-22]),
    ],
)
def test_honest_rounding_is_right_and_nothing_else(text, numbers, right, wrong):
    walk = walk_of(text, numbers)
    assert {verdict(walk, "L", x) for x in right} == {"right"}
    assert {verdict(walk, "L", x) for x in wrong} == {"wrong"}


def test_a_sheet_may_ask_for_other_digits():
    walk = walk_of("L = sigmoid(x)", "x=1", digits=2)
    assert verdict(walk, "L", 0.73) == "right"
    assert Marker(walk, digits=5).mark({"L": 0.731}).mistake == "too few digits"
    with pytest.raises(ValueError, match="digits"):
        Marker(walk, digits=0)


@pytest.mark.parametrize(
    "typed",
    ["-1/2", "(-0.5)", "−0,5", "-5e-1", " － ０.５ ", "z = -1/2 ≈ -0.5", "-5×10^-1", Value(-0.5)],
)
def test_answers_as_typed(typed):
    assert verdict(walk_of(*NEURON), "z", typed) == "right"


@pytest.mark.parametrize(
    "typed", ["half", "1/0", "__import__('os')", "w*x + b", "z", "9" * 5000, [1], "="]
)
def test_an_unreadable_answer_is_reported_and_the_rest_are_marked(typed):
    report = walk_of(*NEURON).mark({"z": typed, "a": 0.378})
    assert report.verdicts == {"z": "wrong", "a": "right"}
    assert list(report.unreadable) == ["z"] and report.mistake == "unreadable"


def test_a_comma_may_be_either_kind():
    assert verdict(walk_of("L = 2*x", "x=617"), "L", "1,234") == "right"
    assert verdict(walk_of("L = 2*x", "x=0.617"), "L", "1,234") == "right"


def test_formulas():
    walk = walk_of(*NEURON)
    assert verdict(walk, "da/dz", "a(1 - a)") == verdict(walk, "∂L/∂a", "2a − 2") == "right"
    assert walk.mark({"da/dz": "z(1 - z)"}).mistake == "input for output"
    assert walk_of("L = x^2", "x=2").mark({"dL/dx": "x^2"}).mistake == "coincidence"
    assert walk.marker.mark({"z": "w*x + b"}, formulas=["z"]).score == 1
    assert walk.marker.mark({"z": "z"}, formulas=["z"]).score == 0
    assert walk.marker.mark({"da/dz": "a(1 - a)"}, formulas=()).score == 0


def test_an_unknown_key_is_an_error():
    with pytest.raises(ValueError, match=r"no question 'dL/dq'.*dL/d"):
        walk_of(*NEURON).mark({"dL/dq": 1})


def test_forward_mode():
    f = parse("u = x*y; L = sin(u) + x", {"x": 2, "y": 5})
    walk = explain(f.output, mode="forward", wrt=f.find("x"))
    assert walk.mark({"du/dx": 5, "dL/dx": -3.2}).score == 1
    assert walk.mark({"du/dx": 5, "dL/dx": -4.2}).mistake == "missing path"
    assert walk.mark({"du/dx": 2, "dL/dx": -0.678}).verdicts["dL/dx"] == "follows"


@pytest.fixture
def layers():
    model = nn.MLP(2, [2, 2], "tanh", None, seed=4)
    x, y = [0.5, -1], [0, 1]
    optimizer = nn.SGD(model.parameters(), lr=0.5)
    walk = nn.explain_training(lambda: nn.half_sse(model(x), y), optimizer, detail="layer")
    w = np.array([[w.data for w in n.w] for n in model.layers[1].neurons])
    a = np.array([[h.data] for h in model.layers[0](x)])
    return walk, w, a, np.array([[o.data - t] for o, t in zip(model(x), y, strict=True)])


def test_matrices(layers):
    walk, w, a, dz = layers
    assert (
        walk.mark({"dA[1]": w.T @ dz, "dW[2]": (dz @ a.T).tolist(), "dZ[2]": dz[:, 0]}).score == 1
    )
    assert verdict(walk, "W[2]", "[{}, {}; {}, {}]".format(*w.flat)) == "right"
    assert walk.mark({"dA[1]": w @ dz}).mistake == "missing transpose"
    assert walk.mark({"dW[2]": a @ dz.T}).mistake == "missing transpose"
    assert walk.mark({"dA[1]": dz.T @ w}).mistake == "missing transpose"
    assert walk.mark({"dW[2]": [1, 2, 3]}).mistake == "shape"
    report = walk.mark({"dW[2]": dz @ a.T * [[1, 1], [1, -1]]})
    assert (report.first_wrong, report.score) == ("dW[2]", 0.75)
    assert report.entries["dW[2][2,2]"] == "wrong" and "dW[2][2,2]" in str(report)


def test_the_update(layers):
    walk, w, a, dz = layers
    dw = dz @ a.T
    assert verdict(walk, "W[2]+", w - dw / 2) == "right"
    assert walk.mark({"dW[2]": dw, "W[2]+": w + dw / 2}).mistake == "sign"
    assert walk.mark({"dW[2]": dw, "W[2]+": w - dw}).mistake == "missing rate"
    assert walk.mark({"dA[1]": (w - dw / 2).T @ dz}).mistake == "updated too early"
    assert walk.mark({"dW[2]": 3 * dw, "W[2]+": w - 1.5 * dw}).verdicts["W[2]+"] == "follows"


def test_lucky_numbers():
    assert "missing local" in walk_of("L = sin(w*x)", "w=3 x=1").marker.lucky()
    assert "swapped operands" in walk_of("L = w*x", "w=3 x=3").marker.ranges("dL/dw").lucky
    assert walk_of("L = sin(w*x + b)", "w=0.3 x=3 b=1.5").marker.lucky() == ()


def test_one_number_alone():
    assert is_right(0.197, 0.19661) and is_right("0,1966", 0.19661) and is_right("0", 0)
    assert not any(
        [is_right(201, 200), is_right(0.2, 0.19661), is_right(0, 1e-20), is_right("x", 1)]
    )
    assert is_right(0.02, Value(1).exp() - 2.7) and not is_right(0.02, math.e - 2.7)


def test_too_large_a_graph_is_refused(monkeypatch):
    monkeypatch.setattr(marker, "MAX_EDGES", 5)
    with pytest.raises(ValueError, match="limit for marking is 5"):
        walk_of(*NEURON).mark({})


def test_it_needs_only_the_standard_library():
    code = (
        "import sys; sys.modules.update(numpy=None, matplotlib=None, sympy=None)\n"
        "from stepgrad import explain; from stepgrad.formula import parse\n"
        f"for detail in 'op', 'named', 'neuron', 'layer':\n"
        f"    output = parse({MAZUR[0]!r}, {MAZUR[1].split()}).output\n"
        "    assert explain(output, detail=detail).mark({'dE/dh1': '0.0554'}).mistake\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("detail", ["op", "named"])
def test_a_sheet_of_zeros_earns_nothing(detail):
    walk = walk_of("z = w*x + b; a = tanh(z); L = (a - 1)^2", "w=0.5 x=3 b=-2", detail=detail)
    report = walk.mark({x.key: 0 for x in walk.marker.questions})
    assert report.score == 0 and "only because an earlier 0" in report.feedback("dL/dw").text


def test_zeros_that_follow_from_a_relu_closed_by_mistake_earn_credit():
    walk = walk_of("z = w*x + b; a = relu(z); L = (a - 1)^2", "w=2 x=3 b=-2")
    report = walk.mark({"z": -8, "a": 0, "L": 1, "dL/da": -2, "dL/dz": 0, "dL/dw": 0})
    assert report.earned == 5


@pytest.mark.parametrize("typed", ["-½", "−0。5", "-0.5.", "1 - 1½", "１\u00a0½ - 2", "-0.5。"])
def test_answers_as_other_keyboards_and_sentences_give_them(typed):
    assert verdict(walk_of(*NEURON), "z", typed) == "right"


@pytest.mark.parametrize("typed", ["0.5½", "1.½"])
def test_a_fraction_sign_after_a_decimal_point_is_not_guessed_at(typed):
    assert "z" in walk_of(*NEURON).mark({"z": typed}).unreadable


def test_wrt_must_be_a_value_that_takes_a_derivative():
    formula = parse("w*x", {"w": 3, "x": 2})
    formula.mark_as_data(["x"])
    with pytest.raises(ValueError, match="constant"):
        explain(formula.output, wrt=formula.find("x"))
    with pytest.raises(TypeError, match="one Value, not str"):
        explain(formula.output, wrt="w")
