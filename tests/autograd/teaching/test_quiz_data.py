"""What Python hands to the page's quiz."""

import math
import re
from html import unescape

import pytest
from walkthroughs import two_two_two

from stepgrad import Value, explain, nn
from stepgrad.autograd.teaching.quiz import quiz_data
from stepgrad.formula import parse


def formula(text, **numbers):
    return explain(parse(text, numbers).output, detail="op")


def bare(html):
    html = html.replace("<sup>", "^").replace('<span class="below">', "/")
    return unescape(re.sub(r"<[^>]*>|\s", "", html))


def said(data, reply):
    return "right" if reply < 0 else "".join(data["texts"][x] for x in data["replies"][reply][0])


def options(walk):
    data = quiz_data(walk)
    tasks = [x for x in data["tasks"] if "options" in x]
    return [{bare(html): said(data, reply) for html, reply in x["options"]} for x in tasks]


def reply_to(walk, key, number):
    data, question = quiz_data(walk), walk.marker.question(key)
    place = question.step, question.equation
    (task,) = (x for x in data["tasks"] if (x["step"], x["equation"]) == place and "blanks" in x)
    ranges, otherwise = task["blanks"][0]
    return said(data, next((x for low, high, x in ranges if low <= number <= high), otherwise))


@pytest.mark.parametrize(
    ("text", "right", "wrong", "why"),
    [
        ("sigmoid(x)", "out·(1−out)", "x(1−x)", "the input was put in"),
        ("x^3", "3x^2", "x^2", "power rule"),
        ("x*x", "2x", "x", "path is missing"),
        ("ln(x)", "1/x", "1/out", "at the operation's output"),
        ("cos(x)", "−sin(x)", "sin(x)", "sign"),
    ],
)
def test_a_rule_is_chosen_from_among_its_mistakes(text, right, wrong, why):
    (found,) = options(formula(text, x=0.7))
    assert found[right] == "right"
    assert why in found[wrong]


def test_a_formula_that_is_right_by_luck_is_no_wrong_option():
    assert "x^2" not in options(formula("x^2", x=2))[0]
    assert "x" not in options(formula("x*y", x=3, y=3))[0]


def test_each_rule_is_asked_once_and_then_recalled():
    tasks = quiz_data(formula("tanh(tanh(tanh(x)))", x=0.7))["tasks"]
    assert sum("options" in x for x in tasks) == 2  # tanh, and the chain rule
    assert [x["sides"] for x in tasks[-2:]] == [0, 0]


def test_the_classic_mistakes_of_the_2_2_2_network():
    walk = explain(two_two_two()[0])
    key = next(x.key for x in walk.marker.questions if x.answer == pytest.approx(0.03635, 1e-3))
    assert reply_to(walk, key, 0.0364) == "right"
    assert "path is missing" in reply_to(walk, key, 0.0554)
    assert "sign" in reply_to(walk, key, 0.07445)
    assert any("path is missing" in x for each in options(walk) for x in each.values())


def test_rounding_is_judged_by_the_marker():
    assert reply_to(formula("x*y", x=10, y=20), "out", 201) != "right"
    assert reply_to(formula("cos(x)", x=math.pi / 2), "out", 0) == "right"
    # 1 − 0.9993² is 0.0014, which the exact 0.001368 is not; the student saw only 0.9993.
    assert reply_to(formula("tanh(x)", x=3.99), "dout/dx", 0.0013995) == "right"


def test_the_numbers_on_show_bring_out_a_mistake_that_cancellation_hid():
    walk = formula("u = exp(x) - y; out = 3*u", x=1, y=2.717)
    assert "sign" in reply_to(walk, "out", -0.003845)
    assert reply_to(walk, "out", 0.003845) == reply_to(walk, "out", 0.009) == "right"


def test_a_long_quiz_is_a_sample_and_no_laxer_at_its_end():
    y = x = Value(0.3, "x")
    for at in range(25):
        y = (y * Value(0.9 + at / 50, f"w{at}") + Value(0.1, f"b{at}")).tanh()
    walk = explain(y, detail="op")
    assert sum("blanks" in x for x in quiz_data(walk)["tasks"]) <= 200
    y.backward()
    assert walk.mark({"dout/dx": 1.1 * x.grad}).score == 1
    right = walk.marker.ranges("dout/dx", shown=True).right
    assert 0.94 * x.grad < right[0][0] < x.grad < right[-1][1] < 1.06 * x.grad


def test_an_old_weight_is_not_taken_for_the_new_one():
    w = Value(0.15, "w")
    walk = nn.explain_training(lambda: w * 0.002, nn.SGD([w], 0.1), 1, detail="op")
    assert reply_to(walk, "w+", 0.1498) == "right"
    assert "before the update" in reply_to(walk, "w+", 0.15)
    assert "against the gradient" in options(walk)[-1]["w+α·∂out/∂w"]


def test_no_quiz_with_nothing_to_ask_or_past_the_limit():
    assert quiz_data(explain(Value(2, "x"))) is None
    y = Value(0.5, "x")
    for _ in range(260):
        y = y.sin()
    assert quiz_data(explain(y, detail="op")) is None
