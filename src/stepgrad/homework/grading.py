"""`mark_homework`: whose answers are whose, and what the marker makes of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.teaching.marking import Report
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain
from stepgrad.homework.assignment import FILE, Assignment, Student, open_assignment
from stepgrad.homework.graphs import rebuilt
from stepgrad.homework.handed_in import HandIn, read_hand_ins
from stepgrad.homework.reports import Grade, Grades, feedback_page, set_aside, write_table
from stepgrad.homework.roster import plain_id
from stepgrad.homework.sheets import Templates
from stepgrad.tabular.messages import listed, quoted

Place = str | PathLike[str]


@collecting_seldom()
def mark_homework(
    folder: Place, *answers: Place, output: Place | None = None, encoding: str = "utf-8"
) -> Grades:
    """Mark saved files, folders of them, and tables of answers. Print the result.

    It writes the grade table to `output`, by default `folder`/teacher/grades.csv, and each
    student's feedback and the class's chart to `folder`/teacher.
    """
    from stepgrad.homework.chart import class_chart

    folder, paths, problems = Path(folder), [Path(x) for x in answers], list[str]()
    assignment, teacher = open_assignment(folder), folder / "teacher"
    table = teacher / "grades.csv" if output is None else Path(output)
    _check_output(table, folder, paths)
    by_id = _sorted_out(read_hand_ins(paths, assignment, encoding, problems), assignment, problems)
    if not by_id:
        raise ValueError("; ".join(["there are no answers to mark", *problems[:3]]))

    grades, templates = [], Templates()
    (teacher / "feedback").mkdir(exist_ok=True)
    for student in assignment.students:
        grade, marked = _graded(assignment, student, by_id.get(student.id, []), folder)
        grades.append(grade)
        page = feedback_page(assignment, student, grade, marked, templates).encode()
        file = teacher / "feedback" / f"{student.file}.html"
        if student.id not in by_id and file.exists() and file.read_bytes() != page:
            (earlier := teacher / "feedback-earlier").mkdir(exist_ok=True)
            set_aside(file, earlier)
            grade.remarks.append(f"the feedback from an earlier run is now in {earlier.name}")
        file.write_bytes(page)
    problems += _suspicions(grades, by_id)
    result = Grades(assignment.keys, grades, list(map(printable, problems)), table, teacher)
    write_table(result)
    class_chart(assignment.title, result).save(teacher / "mistakes.png")
    return result


def _check_output(table: Path, folder: Path, inputs: Sequence[Path]) -> None:
    if table.is_dir() or not table.parent.is_dir():
        raise ValueError(f"cannot write {table}: give a file in a folder that exists")
    if (folder / "students").resolve() in table.resolve().parents:
        raise ValueError(f"{table} would be handed out with the sheets; choose another place")
    own = [folder / "teacher" / x for x in ("key.csv", "answers.csv", "class.csv", FILE.name)]
    within = (x for path in inputs if path.is_dir() for x in path.rglob(table.name))
    if table.exists() and any(x.exists() and table.samefile(x) for x in (*own, *inputs, *within)):
        raise ValueError(f"writing {table} would overwrite an input; choose another name")
    if table.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".json", ".pdf", ".html"):
        raise ValueError(f"the grade table is CSV; name it {table.with_suffix('.csv')}")


def _sorted_out(
    hand_ins: Iterable[HandIn], assignment: Assignment, problems: list[str]
) -> dict[str, list[HandIn]]:
    """By id. A name will do in its place if only one student has it."""
    names: dict[str, list[Student]] = {}
    for student in assignment.students:
        names.setdefault(plain_id(student.name), []).append(student)
    known = names | {plain_id(x.id): [x] for x in assignment.students}
    found: dict[str, list[HandIn]] = {}
    for each in hand_ins:
        students = known.get(plain_id(each.who), []) if each.who else []
        if len(students) == 1:
            found.setdefault(students[0].id, []).append(each)
        elif students:
            problems.append(f"{each.source}: several are called {quoted(each.who)}; give the id")
        else:
            who = f"the id {quoted(each.who)} is unknown" if each.who else "there is no id"
            problems.append(f"{each.source}: {who}, so it was not marked")
    return found


def _graded(
    assignment: Assignment, student: Student, hand_ins: Sequence[HandIn], folder: Path
) -> tuple[Grade, tuple[Walkthrough, Report] | None]:
    grade = Grade(student.id, student.name)
    if not hand_ins:
        grade.remarks.append("missing: nothing was handed in")
        return grade, None
    first, *others = hand_ins
    grade.name = grade.name or shorten(printable(first.name), 80)
    if others:
        sources = "; ".join(x.source for x in hand_ins[:5])
        if any(x.answers != first.answers for x in others):
            grade.remarks.append(f"not marked: repeated with other answers ({sources}); keep one")
            return grade, None
        grade.remarks.append(f"repeated with the same answers ({sources})")
    if first.fault:
        grade.remarks.append(f"not marked: {first.source} {first.fault}")
        return grade, None

    try:
        output = rebuilt(assignment.graphs[student.graph], student.numbers)
        walk = explain(output, **assignment.options)
    except (LookupError, TypeError):
        raise ValueError(f"{folder / FILE}: it is damaged") from None
    grade.answers = first.answers
    sound = {key: text for key, text in first.answers.items() if key not in first.spoilt}
    report = walk.marker.mark(sound, formulas=())
    unreadable = first.spoilt | report.unreadable
    for key in assignment.keys:
        grade.verdicts[key] = (
            "unreadable" if key in unreadable else report.verdicts.get(key, "blank")
        )
    grade.score = report.earned / len(assignment.keys)
    grade.first_wrong, grade.mistakes = report.first_wrong, report.mistakes
    for key, why in unreadable.items():
        grade.remarks.append(f"unreadable: {quoted(grade.answers[key])} for {key} ({why})")
    if blank := [key for key, verdict in grade.verdicts.items() if verdict == "blank"]:
        grade.remarks.append(f"left blank: {listed(blank)}")
    if len(first.answers) > 2 and len({*first.answers.values()}) == 1 and grade.score < 1:
        grade.remarks.append("every answer is the same, so any credit may be by chance")
    if not grade.score and not grade.remarks:
        grade.remarks.append("no answer is right; check that this is the student's own sheet")
    return grade, (walk, report)


def _suspicions(grades: Iterable[Grade], by_id: dict[str, list[HandIn]]) -> Iterator[str]:
    """A roster's ids and the same formula can come again next week, with other numbers."""
    tables: dict[str, list[bool]] = {}
    for grade in grades:
        if grade.verdicts:
            first = next((x for x in grade.verdicts.values() if x != "blank"), "")
            file = by_id[grade.id][0].source.rpartition(", row ")[0]
            tables.setdefault(file, []).append(first == "right")
    for file, starts in tables.items():
        if file and len(starts) > 2 and sum(starts) < len(starts) / 4:
            yield (
                f"{file}: {len(starts) - sum(starts)} of {len(starts)} rows go wrong at once; "
                "is it from another assignment, or are its ids in another order?"
            )
