"""A worksheet can be solved from itself, and says what its teacher wants it to."""

import re

import pytest
from standard import STANDARD, standard

from stepgrad import Value, define_op, dot, explain, nn
from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.cli import main


def network(detail, sizes=(3, 2), penalty=0, samples=1):
    model = nn.MLP(7, list(sizes), "leaky_relu", seed=0)
    rows = [[(i + j) / 7 for i in range(7)] for j in range(samples)]
    loss = sum(nn.cross_entropy(model(row), 1) for row in rows) / samples
    weights = model.parameters()
    return explain(loss + penalty * dot(weights, weights) if penalty else loss, detail=detail)


def long_formula():
    return explain(
        sum(Value(i / 9, f"u{i}") * Value(1 / i, f"w{i}") for i in range(1, 13)), detail="op"
    )


OTHERS = [long_formula] + [
    lambda detail=detail, options=options: network(detail, **options)
    for detail in ("neuron", "layer")
    for options in ({"penalty": 0.01}, {"samples": 2}, {"sizes": (8, 2)})
]
WALKS = [*(lambda name=name: standard(name) for name in STANDARD), *OTHERS]


def is_blank(equation):
    return tree.BLANK in tree.walk(equation.sides[-1])


def numbers(*maths):
    return {abs(x.value) for math in maths for x in tree.walk(math) if isinstance(x, tree.Number)}


@pytest.mark.parametrize("make", WALKS)
def test_every_number_that_the_key_uses_is_printed_or_was_worked_out(make):
    walk = make()
    sheet, key = walk.worksheet(), walk.answer_key()
    told, blanks = {0, 1}, 0
    for asked, solved in zip(sheet.steps, key.steps, strict=True):
        told |= {float(x) for x in re.findall(r"= (\d+)", asked.note)}
        told |= numbers(*(side for x in asked.equations for side in x.sides))
        left_blank = [x.left for x in asked.equations if is_blank(x)]
        blanks += len(left_blank)
        for x in solved.equations:
            # With no formula on the sheet, the student finds the derivative and its numbers.
            # And A − Y is shown already subtracted.
            formula = math_text(x.sides[0])
            if "− Y)" in formula:
                assert tree.Name("Y") in [each.left for each in sheet.steps[0].equations]
            elif x.left in left_blank and x.hint and "′" not in formula:
                used = {f"{n:.9g}" for n in numbers(*x.sides[1:-1])}
                assert used <= {f"{n:.9g}" for n in told}, plain(math_text(x.left))
            told |= numbers(x.sides[-1])
    assert blanks >= sum(x.is_question for step in key.steps for x in step.equations) > 0


@pytest.mark.parametrize("make", WALKS)
def test_every_input_and_weight_is_in_the_text_of_the_sheet(make):
    walk = make()
    text = str(walk.worksheet())
    nodes = [x for x in walk.snapshot.nodes if not x.rule and x.role != "constant"]
    assert [x.name for x in nodes if walk.picture.frame.digits(x.data) not in text] == []
    assert "not shown" not in text.split("Forward pass")[0]


def test_a_sheet_states_its_conventions():
    x, y = Value(0, "x"), Value(2, "y")
    walk = explain(x.relu() + x.leaky_relu(0.2) + y.log().sin().sigmoid())
    for words in (
        "relu′(0) to be 0.",
        "else 0.2·x",
        "natural logarithm",
        "radians",
        "σ(x) is 1/(1",
    ):
        assert words in str(walk.worksheet())
    text = str(standard("3-5-2").worksheet())
    for words in ("⊙ multiplies", "M = 4", "B is added to every column", "Σ adds up each row"):
        assert words in text
    assert "y0 = 1" in str(standard("softmax").worksheet())


@pytest.mark.parametrize("name", ["mystery", "sinh"])
def test_what_the_sheet_cannot_define_is_filled_in(name, monkeypatch):
    monkeypatch.setitem(RULES, "sinh", RULES["sinh"])  # put back afterwards
    cube = define_op(name, lambda x: x**3, lambda out, x: (3 * x * x,))
    text = str(explain(cube(Value(1.1, "x")) * 2).worksheet())
    assert "1.331" in text and "3.63" in text and "7.26" not in text


def test_wrt_asks_for_the_paths(tmp_path):
    for form in ("worksheet", "key"):
        words = ["c = a + b; d = b + 1; e = c*d", "a=2", "b=1", "--wrt", "b", f"--{form}"]
        assert main(["explain", *words, "-o", str(tmp_path / f"{form}.txt")]) == 0
    sheet, key = ((tmp_path / f"{x}.txt").read_text("utf-8") for x in ("worksheet", "key"))
    assert "∂e/∂d × ∂d/∂b = ____" in sheet and "∂e/∂b = 3 + 2 = 5" in key
    assert "= 5" not in sheet


@pytest.mark.parametrize("ending", ["txt", "md", "tex", "html"])
def test_a_teacher_sets_the_heading(tmp_path, ending):
    sheet = standard("olah").worksheet(title="Week 3 <b>", question="One.\nTwo.", fields=["Seat"])
    text = sheet.save(tmp_path / f"a.{ending}")[0].read_text("utf-8")
    assert all(words in text for words in ("Week 3", "One.", "Two.", "Seat"))
    assert ending == "txt" or "<b>" not in text


def test_a_teacher_chooses_the_blanks():
    walk = standard("baydin")
    sheet = walk.worksheet(blanks=["backward"])
    assert "11.65" in str(sheet) and "11.65" in sheet.picture.svg
    assert "1.716" not in str(sheet) + sheet.picture.svg
    one = walk.worksheet(blanks=lambda step: step.title == "Compute out")
    assert str(one).count("= ____") == 1
    with pytest.raises(ValueError, match="choose from start, forward"):
        walk.worksheet(blanks=["back"])


@pytest.mark.parametrize("training", [False, True])
def test_no_line_or_tooltip_of_a_worksheet_depends_on_the_gradients(training):
    def graph(target):
        model = nn.MLP(7, [6, 1], seed=0)

        def loss():
            return (model([0.5] * 7) - target) ** 2

        optimizer = nn.SGD(model.parameters(), 0.1)
        walk = nn.explain_training(loss, optimizer, detail="neuron") if training else None
        svg = (walk or explain(loss(), detail="neuron")).worksheet().picture.svg
        return re.findall(r"<title>.*?</title>|stroke[\w-]*=\S+", svg)

    assert graph(100.5) == graph(-3.25)
