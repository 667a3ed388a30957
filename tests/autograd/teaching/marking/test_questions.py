"""Every blank of every kind of walkthrough is a question that the marker knows."""

import re

import pytest
from readback.examples import EXAMPLES, logistic_regression

from stepgrad import Value, explain, nn
from stepgrad.autograd.notation.tree import Number, walk
from stepgrad.autograd.teaching.quiz import quiz_data
from stepgrad.formula import parse


def formula(text, detail=None, **numbers):
    return explain(parse(text, numbers).output, detail=detail)


def forward_mode(detail, notation=None):
    f = parse("u = x1*x2; y = ln(x1) + u - sin(x2)", {"x1": 2, "x2": 5})
    return explain(f.output, "en", detail, mode="forward", wrt=f.find("x1"), notation=notation)


def training(detail, optimizer=nn.SGD, **settings):
    model = nn.MLP(2, [2, 2], "tanh", "sigmoid", seed=1)
    optimizer = optimizer(model.parameters(), lr=0.5, **settings)
    return nn.explain_training(
        lambda: nn.mse(model([0.5, -1]), [0, 1]), optimizer, 2, detail=detail
    )


def batch(loss, targets, detail, activation="tanh", last=None, **options):
    model = nn.MLP(2, [3, 2], activation, last, seed=2)
    rows = [[0.5, -1], [1.5, 0.25], [-2, 1]][: len(targets)]
    losses = [loss(model(x), y) for x, y in zip(rows, targets, strict=True)]
    return explain(sum(losses) / len(rows) if rows[1:] else losses[0], detail=detail, **options)


def recurrent(detail):
    w, u, b, h = Value(0.5, "w"), Value(-0.8, "u"), Value(0.1, "b"), Value(0.2, "h0")
    for t, x in enumerate([1, -1, 0.5, 2], 1):
        h = (w * Value(x, f"x{t}") + u * h + b).tanh()
    return explain((h - 1) ** 2, detail=detail)


def kernel(detail):
    k = [nn.parameter(x, f"k{at}") for at, x in enumerate([1, -0.5, 0.25, 2])]
    image = [Value(x / 4 - x % 2) for x in range(9)]
    sums = [
        sum(w * image[at + x] for w, x in zip(k, (0, 1, 3, 4), strict=True)) for at in (0, 1, 3)
    ]
    return explain(sum(x.tanh() for x in sums) ** 2, detail=detail)


DETAILS = ("op", "named", "neuron", "layer")
WALKS = {name: lambda make=make: make().walk for name, make in EXAMPLES.items()}
WALKS |= {
    "Ng's notation": lambda: explain(logistic_regression(), detail="named", notation="d"),
    "kinks": lambda: formula("max(x, y)*relu(x - y) + where(x > 0, x^2, y)", x=2, y=3),
    "softmax": lambda: formula("p = softmax(a, b, c); L = -ln(p0)", a=2, b=1, c=0.1),
    "noise": lambda: formula("cos(t)*x + sqrt(0.1*y - 0.3 + 1)", t="pi/2", x=2, y=3),
    "a leaf": lambda: explain(Value(2, "x")),
    "undefined": lambda: formula("sqrt(x)*y", x=0, y=2),
    "forward mode": lambda: forward_mode("op"),
    "forward mode, dots": lambda: forward_mode("named", "bar"),
    "momentum": lambda: training("layer", momentum=0.9),
    "Adam": lambda: training("neuron", nn.Adam),
}
for each in DETAILS:
    WALKS |= {
        f"training, {each}": lambda x=each: training(x),
        f"classes, {each}": lambda x=each: batch(nn.cross_entropy, [0, 1], x),
        f"one class, {each}": lambda x=each: batch(nn.cross_entropy, [1], x, notation="delta"),
        f"squares, {each}": lambda x=each: batch(nn.mse, [[0, 1]] * 3, x, lambda z: z * z.tanh()),
        f"binary, {each}": lambda x=each: batch(
            nn.binary_cross_entropy, [[0, 1]] * 2, x, last="sigmoid"
        ),
        f"logits, {each}": lambda x=each: batch(nn.binary_cross_entropy_with_logits, [[0, 1]], x),
        f"hinge, {each}": lambda x=each: batch(nn.hinge, [[-1, 1]] * 2, x, "relu"),
        f"recurrent, {each}": lambda x=each: recurrent(x),
        f"kernel, {each}": lambda x=each: kernel(x),
    }


@pytest.fixture(scope="module", params=WALKS)
def lesson(request):
    return WALKS[request.param]()


def test_each_blank_is_a_question_with_its_answer(lesson):
    marker, seen = lesson.marker, set()
    for at, step in enumerate(lesson.steps):
        for place, equation in enumerate(step.equations):
            blanks = [x for x in walk(equation.sides[-1]) if isinstance(x, Number) and x.asked]
            asked = [x for x in marker.asked_in(at) if x.equation == place]
            if asked or not (equation.repeats or (step.lap, equation.left) in seen):
                answers = pytest.approx([x.value for x in blanks], rel=1e-9, abs=1e-14)
                assert [x.answer for x in asked] == answers, step
            seen.add((step.lap, equation.left))
            for question, blank in zip(asked, blanks, strict=False):
                assert marker.mark({question.key: blank.digits}).score == 1


@pytest.mark.slow
def test_the_quiz_takes_each_number_as_it_is_shown(lesson):
    tasks = (quiz_data(lesson) or {"tasks": []})["tasks"]
    assert tasks or not lesson.marker.questions
    for task in tasks:
        if "options" in task:
            formulas, replies = zip(*task["options"], strict=True)
            assert replies.count(-1) == 1
            assert 3 <= len(set(formulas)) == len(formulas) <= 4
            continue
        last = lesson.steps[task["step"]].equations[task["equation"]].sides[-1]
        shown = [x for x in walk(last) if isinstance(x, Number) and x.asked]
        for blank, number in zip(task["blanks"], shown, strict=True):
            for typed in (float(number.digits), number.value) if blank else ():
                assert next(x for low, high, x in blank[0] if low <= typed <= high) == -1


def test_keys_are_distinct_and_in_the_order_of_working(lesson):
    questions = lesson.marker.questions
    assert all(lesson.marker.question(x.key) is x for x in questions)
    report = lesson.mark({x.key: f"{x.answer:.3g}" for x in reversed(questions)})
    assert list(report.verdicts.items()) == [(x.key, "right") for x in questions]


@pytest.mark.parametrize(
    "name", ["formula", "by name", "kinks", "forward mode", "by neuron", "by layer", "momentum"]
)
def test_ranges_agree_with_the_marker(name):
    marker = WALKS[name]().marker
    for question in marker.questions[:: 1 + len(marker.questions) // 3]:
        ranges = marker.ranges(question.key)
        for low, high in ranges.right:
            assert (
                marker.mark({question.key: low}).score
                == marker.mark({question.key: high}).score
                == 1
            )
        for low, high, feedback in ranges.wrong[:: 1 + len(ranges.wrong) // 3]:
            report = marker.mark({question.key: (low + high) / 2})
            assert report.first_wrong == question.key
            assert set(report.mistakes) == set(feedback.mistakes)
        quiz = marker.ranges(question.key, shown=True)
        assert any(low <= question.answer <= high for low, high in quiz.right)
        for told in (quiz.otherwise, *(x.feedback for x in quiz.wrong)):
            assert not re.search(r"\d\.\d", told.text)


@pytest.mark.parametrize("name", ["formula", "by name", "forward mode", "by neuron", "by layer"])
def test_questions_point_into_the_picture(name):
    lesson = WALKS[name]()
    page = lesson.html()
    for question in lesson.marker.questions:
        assert any(re.search(rf"\b{key}\b", page) for key in question.picture), question
