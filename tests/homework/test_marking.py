import json
import math
import shutil
from pathlib import Path

import pytest

from stepgrad.cli import main

DATA = Path(__file__).parent / "data"
HEADER = "id,z,a,L,dL/dz,dL/dw"


def by_hand(row, z_off=0, paths=2):
    """A row of answers, rounded to three digits at every step."""

    def r(number):
        return float(f"{number:.3g}")

    w, x, b = (float(row[name]) for name in "wxb")
    z = r(w * x + b) + z_off
    a = r(math.tanh(z))
    dz = r(w * r(1 - a * a))
    return ",".join(map(str, [row["id"], z, a, r(a * w), dz, r(r(dz * x) + a * (paths - 1))]))


@pytest.fixture
def people(folder, rows):
    return rows(folder / "teacher/class.csv")


@pytest.fixture
def table(tmp_path):
    def table(*lines, name="typed.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", "utf-8")
        return tmp_path / name

    return table


def test_scores_mistakes_feedback_and_chart(folder, people, table, mark, rows):
    lines = by_hand(people[0]), by_hand(people[1], paths=1), by_hand(people[2], z_off=0.37)
    students, notes = mark(folder, table(HEADER, *lines))
    found = [(x["score"], x["first_wrong"], x["mistake"]) for x in students.values()]
    assert found == [(1, None, None), (0.8, "dL/dw", "missing path"), (0.8, "z", None), (None,) * 3]
    assert notes == "note: Eve (10): missing: nothing was handed in\n"
    grades = rows(folder / "teacher/grades.csv")
    assert [x["score"] for x in grades] == ["1", "0.8", "0.8", ""]
    assert (grades[2]["name"], grades[2]["a"]) == ("'=Bob <b>", "follows")
    feedback = (folder / "teacher/feedback" / people[1]["page"]).read_text("utf-8")
    right = float(rows(folder / "teacher/key.csv")[1]["dL/dw"])
    assert "A path is missing" in feedback and ' lit"' in feedback
    assert not any(f">{right:.{digits}g}<" in feedback for digits in (3, 4))
    assert (folder / "teacher/mistakes.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeffWeek 3;;\r\n\r\n" + text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("-", "−").replace("\n", "\n\n"),
        lambda text: text.upper().replace("007", "7.0").replace("\n", ",,\n"),
        lambda text: (
            text.replace("dL/d", "∂L/∂").replace("id", "Name").replace("007", "ada lovelace")
        ),
    ],
)
def test_tables_as_spreadsheets_save_them(saved, folder, people, table, mark):
    students, notes = mark(folder, table(saved("\n".join([HEADER, *map(by_hand, people)]))))
    assert [x["score"] for x in students.values()] == [1] * 4 and not notes


def test_each_fault_is_named_and_the_rest_are_marked(folder, people, table, mark, tmp_path):
    ada, lei, bob, eve = (by_hand(x).split(",") for x in people)
    ada[1:4] = "<i>no", "1/2/2027", ""
    lines = [",".join(x) for x in (ada, lei, lei, bob, [*bob[:-1], "9"], [*eve, "5"])]
    other = table("id,y,dy/dx", "007,1,2", name="other.csv")
    files = table(HEADER, *lines, "99,1,2,3,4,5"), other, DATA / "formula/answers.json"
    students, notes = mark(folder, *files, tmp_path / "gone.json", table(name="book.xlsx"))
    assert [x["score"] for x in students.values()] == [0.4, 1, None, None]
    for expected in (
        "Ada Lovelace (007): unreadable: '<i>no' for z",
        "'1/2/2027' for a (a spreadsheet has made it a date)",
        "Ada Lovelace (007): left blank: 'L'",
        "李雷 (8): repeated with the same answers",
        "(9): not marked: repeated with other answers",
        "row 7 has more cells than the header",
        "row 8: the id '99' is unknown",
        "other.csv was not marked",
        "answers.json was not marked: it belongs to another assignment",
        "gone.json was not marked: No such file",
        "book.xlsx was not marked: save it as CSV",
    ):
        assert expected in notes
    assert "<i>" not in (folder / "teacher/feedback" / people[0]["page"]).read_text("utf-8")


def test_brackets_for_a_minus_are_not_taken_for_a_wrong_sign(folder, table, mark):
    students, notes = mark(folder, table(HEADER, "8,(0.5),(0.462)"))
    assert students["8"]["first_wrong"] is None and "a minus as brackets" in notes


def test_no_zero_goes_unremarked(folder, people, table, mark):
    students, notes = mark(folder, table(HEADER, *(f"{x['id']},71,72,73,74,75" for x in people)))
    assert all(x["score"] == 0 and x["remarks"] for x in students.values())
    assert "is it from another assignment" in notes


def test_marking_again_loses_nothing(folder, people, table, mark, capsys):
    key, grades = folder / "teacher/key.csv", folder / "teacher/grades.csv"
    grades.write_text("edited by hand")
    mark(folder, key)
    assert (folder / "teacher/grades-earlier-1.csv").read_text() == "edited by hand"
    before, typed = grades.read_bytes(), table(HEADER, by_hand(people[0]))
    for output in key, typed, folder / "students/grades.csv":
        assert main(["mark", str(folder), str(typed), "-o", str(output)]) == 2
    assert main(["mark", str(folder), str(table(HEADER, "99,1"))]) == 2
    assert "no answers to mark" in capsys.readouterr().err and grades.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "first_wrong", "mistake"),
    [("formula", "dL/dw", "missing path"), ("network", "dL/db[1]2", "sign")],
)
def test_files_of_version_1_keep_opening(name, first_wrong, mistake, tmp_path, mark):
    folder = shutil.copytree(DATA / name, tmp_path / name)
    students, notes = mark(folder, folder / "teacher/key.csv")
    assert [x["score"] for x in students.values()] == [1, 1] and not notes
    first, second = mark(folder, folder / "answers.json")[0].values()
    assert (first["first_wrong"], second["score"]) == (first_wrong, None)
    assert mistake in first["mistakes"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"students": [{}]}, "damaged"),
        ({"graphs": []}, "damaged"),
    ],
)
def test_files_that_cannot_be_opened(change, message, folder, capsys):
    file = folder / "teacher/homework.json"
    file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | change))
    assert main(["mark", str(folder), str(folder / "teacher/key.csv")]) == 2
    assert message in capsys.readouterr().err


def test_marking_again_destroys_nothing(folder, people, table, mark, capsys):
    mark(folder, table(HEADER, by_hand(people[0])))
    page = (folder / "teacher/feedback" / people[0]["page"]).read_bytes()
    late, roster = table(HEADER, by_hand(people[1])), table("name", "Ada", name="roster.csv")
    for _ in range(2):
        assert main(["mark", str(folder), str(late), "-o", str(roster)]) == 0
    assert [x.read_bytes() for x in (folder / "teacher/feedback-earlier").iterdir()] == [page]
    assert roster.with_stem("roster-earlier-1").read_text() == "name\nAda\n"
    assert main(["mark", str(folder), str(late), "-o", str(roster.with_suffix(".xlsx"))]) == 2
    assert "roster.csv" in capsys.readouterr().err.splitlines()[-1]


def test_one_number_in_every_blank_is_pointed_out(folder, people, table, mark):
    _, notes = mark(folder, table(HEADER, people[0]["id"] + ",1" * 5))
    assert "every answer is the same" in notes
