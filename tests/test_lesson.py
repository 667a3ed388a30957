import numpy as np
import pytest

from stepgrad import Lesson, Value, draw, explain, nn


def unwritten(answer):
    raise NotImplementedError


def is_even(answer):
    assert answer % 2 == 0, "It is odd."


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        (0.1967, 0.196612, "correct"),
        (0.197, 0.196612, "correct"),
        ("1/(1 + 4,086)", 0.196612, "correct"),
        (201, 200, "not right"),
        ([Value(2), 1e-17], np.array([2, 0]), "correct"),
        (4, is_even, "correct"),
        (4, lambda x: x > 3, "correct"),
        (0.2, 0.196612, "not right yet. The number is off."),
        (0, 1e-20, "not right"),
        ([1, 5], [1, 2], "not right yet. Number 2 of 2"),
        (1, [1, 1], "not right yet. The answer has shape ()"),
        ("two", 2, "not right yet. The answer must be numbers"),
        (None, 2, "not right"),
        (3, is_even, "not right yet. It is odd."),
        (2, lambda x: np.isclose(x, 3), "not right"),
        (0, lambda x: 1 / x, "not right yet. division by zero"),
        (..., is_even, "not answered"),
        ([1, ...], [1, 2], "not answered"),
        (1, unwritten, "not answered"),
    ],
)
def test_verdicts(answer, expected, verdict, capsys):
    Lesson("a").check(answer, expected, "think")
    printed = capsys.readouterr().out
    assert printed.startswith(f"Exercise: {verdict}")
    assert ("Hint: think" in printed) == verdict.startswith("not right")


def test_a_mistake_is_named_and_shown_in_the_graph(tmp_path, capsys):
    lesson, p = Lesson("a", tmp_path), Value(3, "p")
    loss = (p * Value(-4, "q") + p) ** 2
    lesson.check({"dL/dp": 54, "dL/dq": ...}, loss)
    lesson.check({"dL/dp": 54, "dL/dq": "-18*3"}, explain(loss))
    assert capsys.readouterr().out.endswith("again.\nExercise: correct!\n")
    assert not list(tmp_path.iterdir())
    lesson.check({"dL/dp": 72}, loss)
    printed = capsys.readouterr().out.replace(str(tmp_path), "")
    assert "A path is missing" in printed and "54" not in printed
    assert (tmp_path / "a_exercise.png").exists()


def test_show_saves_each_kind_of_picture(tmp_path, capsys):
    lesson, y = Lesson("a", tmp_path / "new"), Value(2, "x") ** 2
    ax = lesson.axes("across", "up")
    ax.plot([1, 2], label="rises")
    ax.plot([2, 1], label="falls")
    left, right = lesson.panels("left", "right")
    nn.plot_loss([2, 1], ax=left)
    shown = {"graph.svg": draw(y), "steps": explain(y), "curves": ax, "both": right}
    for name, picture in (shown | {"loss": nn.plot_loss([2, 1])}).items():
        lesson.show(picture, name)
    files = ["a_both.png", "a_curves.png", "a_graph.svg", "a_loss.png", "a_steps.html"]
    assert sorted(file.name for file in lesson.folder.iterdir()) == files
    assert str(lesson.folder / "a_steps.html") in capsys.readouterr().out
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["rises", "falls"]
