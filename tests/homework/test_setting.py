import gc
import math
import subprocess

import pytest

from stepgrad import Value, define_op, mark_homework, nn, set_homework
from stepgrad.cli import main
from stepgrad.homework.ranges import read_range
from stepgrad.homework.roster import read_roster


def command(folder, *arguments):
    return main(["homework", *arguments, "--no-pdf", "-o", str(folder)])


def drawn(folder, rows):
    found = rows(folder / "teacher/class.csv")
    return [{k: float(v) for k, v in list(row.items())[3:]} for row in found]


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_variants_are_distinct_friendly_and_fair_and_the_key_is_right(tmp_path, rows):
    ranges = "w=-2..2", "x=1,2,3", "b=-1..1"
    assert command(tmp_path, "tanh(w*x + b)*w", *ranges, "--students", "25") == 0
    numbers, keys = drawn(tmp_path, rows), rows(tmp_path / "teacher/key.csv")
    assert len({tuple(x.values()) for x in numbers}) == len({x["id"] for x in keys}) == 25
    assert len(list((tmp_path / "students").iterdir())) == 25
    for each, key in zip(numbers, keys, strict=True):
        w, x, b = each.values()
        a = math.tanh(w * x + b)
        assert (round(w, 1), round(b, 1)) == (w, b)
        assert 1 - a * a >= 0.05 and a != 0  # not saturated, and both paths count
        assert w not in (0, 1, x) and x != 1
        assert float(key["dout/dw"]) == pytest.approx(a + w * (1 - a * a) * x, rel=1e-9)


@pytest.mark.parametrize(
    ("formula", "is_fair"),
    [
        ("relu(w - b)*w", lambda w, b: w > b),
        ("abs(w + b)*w", lambda w, b: w + b != 0),
        ("max(w, b)*3", lambda w, b: w != b),
        ("where(w > b, w*w*b, b*3*w)", lambda w, b: w != b),
        ("ln(w + b)*w", lambda w, b: w + b > 0 and w + b != 1),
        ("1/(1 + exp(-w*b))", lambda w, b: abs(w * b) < 4),
    ],
)
def test_no_kink_saturation_or_zero_gradient(formula, is_fair, tmp_path, rows):
    set_homework(formula, {"w": "-4..4:1", "b": "-4..4:1"}, tmp_path, students=8, pdf=False)
    assert all(is_fair(**x) for x in drawn(tmp_path, rows))


def test_labels_of_0_and_1_are_not_luck(tmp_path, rows):
    formula = "a = sigmoid(w*x); L = -(y*ln(a) + (1 - y)*ln(1 - a))"
    numbers = {"w": "-1..1", "x": "2,3", "y": "0,1"}
    homework = set_homework(formula, numbers, tmp_path, students=8, data="y", pdf=False)
    assert {x["y"] for x in drawn(tmp_path, rows)} == {0, 1} and homework.notes == []


def test_a_fixed_number_that_hides_a_mistake_is_named(tmp_path):
    homework = set_homework("tanh(w*x)", {"w": "-2..2", "x": 1}, tmp_path, students=2, pdf=False)
    assert "missing local" in homework.notes[0]


def test_a_seed_settles_every_file(tmp_path):
    for name, seed in ("a", "1"), ("b", "1"), ("c", "2"):
        command(tmp_path / name, "-x*w", "w=-9..9", "x=2..9", "--students", "3", "--seed", seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("w*x w=2,3 x=4,5 --students 5", "only 4 different variants, and 5 are needed"),
        ("w*x w=1,2 x=0,2,3 --students 5", "only 1 fair variants in 6 tried"),
        ("tanh(w*x) w=5..9 x=2,3 --students 2", "saturated"),
        ("w*x w=2..1 x=2 --students 1", "the smaller end comes first"),
        ("w*x w=a..b x=2 --students 1", "'a' is not a number"),
        ("w*x w=0..1:0.00001 x=2 --students 1", "at most 10,000 numbers"),
        ("w*x w=2..9 --students 1", "x"),
        ("w*x w=2..9 w=3 x=2 --students 1", "w is given a range twice"),
        ("w*x w=2..9 x=2", "either --students N or --roster FILE"),
        ("w*x w=2..9 x=2 --students 0", "from 1 to 10,000 students"),
        ("w*x w=2..9 x=2 --students 1 --ask dz", "there is no question 'dz'"),
        ("w*x w=2..9 x=2 --students 1 --ask w", "'w' is given"),
    ],
)
def test_refusals_leave_nothing_behind(arguments, message, tmp_path, capsys):
    assert command(tmp_path / "new", *arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_homework_is_never_overwritten(folder, capsys):
    before = contents(folder)
    assert command(folder, "w*x", "w=2..9", "x=2", "--students", "2") == 2
    assert "never overwritten" in capsys.readouterr().err and contents(folder) == before


WIDE = nn.MLP(2, [7, 1], "relu", seed=0)


@pytest.mark.parametrize(
    ("problem", "detail"),
    [
        ("relu(w - 3.45)*w + sin(w*w)", "op"),
        *((lambda w: nn.mse(WIDE([w.data, 0.3]), 9), detail) for detail in ("neuron", "layer")),
    ],
)
def test_pages_differ_only_in_what_is_given(problem, detail, tmp_path, rows):
    """So nothing in them, down to a tooltip or the width of a box, comes from an answer."""
    numbers = {"w": [2.113, 2.617, 3.219, 3.821, 4.423, 4.927]}
    set_homework(problem, numbers, tmp_path, students=4, detail=detail, ask="final", pdf=False)
    pages = set()
    for row in rows(tmp_path / "teacher/class.csv"):
        page = (tmp_path / "students" / row["page"]).read_text("utf-8")
        assert f"{row['w']}<" in page
        pages.add(page.replace(row["id"], "").replace(f"{row['w']}<", "<"))
    assert len(pages) == len({x.suffix for x in (tmp_path / "students").iterdir()}) == 1


def test_awkward_names_stay_text(tmp_path, rows):
    (tmp_path / "r.csv").write_text("id,name\n../../x,A/B\nCON,\n=1+1,@c\nx,a-b\n", "utf-8")
    text = "</script><i>$x"
    options = {"roster": tmp_path / "r.csv", "title": text, "question": text, "pdf": False}
    set_homework("w*w*w", {"w": "2..9"}, tmp_path, **options)
    pages = sorted((tmp_path / "students").iterdir())
    assert [x.stem for x in pages] == ["1-1-c", "CON-", "x-A-B", "x-a-b-2"]
    assert "<i>" not in pages[0].read_text("utf-8")
    assert rows(tmp_path / "teacher/key.csv")[2]["id"] == "'=1+1"
    assert [x.score for x in mark_homework(tmp_path, tmp_path / "teacher/key.csv").students] == [
        1
    ] * 4
    assert rows(tmp_path / "teacher/grades.csv")[2]["name"] == "'@c"


NETWORK = nn.MLP(2, [2, 2], "tanh", seed=0)
LOSSES = {
    "squares": lambda x: nn.half_sse(NETWORK([x, 0.5]), [0, 1]),
    "classes": lambda x: nn.cross_entropy(NETWORK([x, 0.5]), 1),
    "batch": lambda x: sum(nn.mse(NETWORK([x, k]), [0, 1]) for k in (0.5, -2)) / 2,
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_network_is_marked_without_its_code(loss, tmp_path, mark):
    before = [w.data for w in NETWORK.parameters()]
    numbers = {NETWORK: "-1..1", "x": [2, 3]}
    homework = set_homework(loss, numbers, tmp_path, students=2, data="x", pdf=False)
    assert [w.data for w in NETWORK.parameters()] == before
    assert sum(key.startswith("d") for key in homework.questions) == len(before)
    students, notes = mark(tmp_path, tmp_path / "teacher/key.csv")
    assert [x["score"] for x in students.values()] == [1, 1] and not notes


def test_an_operation_of_your_own_keeps_its_answer_to_itself(tmp_path):
    cube = define_op("homework_cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    set_homework(lambda w: cube(w) * w, {"w": [1.7]}, tmp_path, students=1, pdf=False)
    assert "4.913" not in next((tmp_path / "students").iterdir()).read_text("utf-8")
    assert mark_homework(tmp_path, tmp_path / "teacher/key.csv").students[0].score == 1


def test_a_function_with_random_numbers_of_its_own_is_refused(tmp_path):
    numbers = iter(range(2, 99))
    with pytest.raises(ValueError, match="another graph each time"):
        set_homework(lambda w: w * Value(next(numbers)), {"w": "-9..-2"}, tmp_path, students=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "numbers"),
    [
        (
            "1/(1 + exp(-(w0*x0 + w1*x1 + w2)))",
            dict.fromkeys(["w0", "x0", "w1", "x1", "w2"], "-3..3"),
        ),
        *((loss, {NETWORK: "-1..1", "x": 2}) for loss in LOSSES.values()),
    ],
)
def test_the_default_is_one_page_for_each_student(problem, numbers, tmp_path):
    homework = set_homework(problem, numbers, tmp_path, roster=["Ada", "Bo"], question="Be neat.")

    def text(file):
        command = ["pdftotext", tmp_path / file, "-"]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    *pages, _ = text("students/sheets.pdf").split("\f")
    assert ["Ada" in x for x in pages] == [True, False] and "Be neat." in pages[1]
    for page, answers in zip(pages, homework.answers.values(), strict=True):
        last = f"{abs([*answers.values()][-1]):.4g}"
        assert last in text("teacher/keys.pdf") and last not in page


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("-2..2", [-2, -1, 0, 1, 2]),
        ("-1..1", [-1, -0.5, 0, 0.5, 1]),
        ("0.1..0.5", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("0..0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("−1, 1/2, 1/2", [-1, 0.5]),
    ],
)
def test_ranges(text, numbers):
    assert read_range("w", text).levels[0] == numbers


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("Ada Lovelace\n\nBo\n", [("", "Ada Lovelace"), ("", "Bo")]),
        ("Lovelace, Ada\nBo\n", [("", "Lovelace, Ada"), ("", "Bo")]),
        ("\ufeffName\r\nAda\r\n", [("", "Ada")]),
        ("Class 3;;\n\nStudent ID;Surname;First name\n07;King;Ada\n;;\n", [("07", "Ada King")]),
        ('email,NAME\na@b.c,"King, Ada"\n', [("", "King, Ada")]),
        ("id\n1\n2\n", [("1", ""), ("2", "")]),
    ],
)
def test_rosters(text, people, tmp_path):
    (tmp_path / "r.csv").write_text(text, "utf-8", newline="")
    assert read_roster(tmp_path / "r.csv", "utf-8", []) == people


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("id,name\n1,Ada\n,Printed on Monday\n2,Sum\n", "row 3 of the roster has no id"),
        ("name,email\nAda,a@b.c\n,d@e.f\nSum,\n", "row 3 of the roster has no name"),
        ("name;email\nAda;a@b.c\nSum;\n;\nTotal: 2;\n", "row 5 of the roster, 'Total: 2'"),
        ("id,name\n1,Ada\n2,Sum\nTOTAL,2\n", "row 4 of the roster, 'TOTAL 2'"),
        ("Ada\nSum\n2 students\n", "row 3 of the roster, '2 students'"),
    ],
)
def test_a_stray_row_of_a_roster_is_reported_and_gets_no_sheet(text, note, tmp_path):
    (roster := tmp_path / "r.csv").write_text(text, "utf-8")
    homework = set_homework("w*w*w", {"w": "2..9"}, tmp_path, roster=roster, pdf=False)
    assert [x.stem.rpartition("-")[2] for x in sorted(tmp_path.glob("students/*"))] == [
        "Ada",
        "Sum",
    ]
    assert any(note in x for x in homework.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\n07,Ada\n7,Bo\n", "the id '7' twice"),
        ("1,Ada\n2,Bo\n", "none is headed 'name' or 'id'"),
        ("id,name\n1,King, Ada\n", "row 2 of the roster has more cells"),
        ("name\n", "names no student"),
    ],
)
def test_rosters_in_doubt(text, message, tmp_path):
    (tmp_path / "r.csv").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        read_roster(tmp_path / "r.csv", "utf-8", [])


def test_the_garbage_collector_is_left_as_it_was(tmp_path):
    before = gc.get_threshold()
    with pytest.raises(ValueError, match="different variants"):
        set_homework("w*w", {"w": [2, 3]}, tmp_path, students=3)
    assert gc.get_threshold() == before
