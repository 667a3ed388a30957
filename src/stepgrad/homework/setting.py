"""`set_homework`: from a problem and a class to a folder."""

from __future__ import annotations

import json
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from numbers import Integral
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.numbers import format_number, printable
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain
from stepgrad.autograd.value import Value
from stepgrad.homework.assignment import FILE, Assignment, Student, file_stem
from stepgrad.homework.graphs import Shape, described
from stepgrad.homework.problem import Problem
from stepgrad.homework.ranges import Choices
from stepgrad.homework.roster import Person, named, read_roster
from stepgrad.homework.sheets import StudentSheet, Templates, key_pages
from stepgrad.homework.variants import Search, Variant
from stepgrad.tabular.csv_writer import as_csv, csv_bytes
from stepgrad.tabular.messages import counted, listed

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.export.pages import Page

MAX_STUDENTS = 10_000
MAX_TITLE, MAX_QUESTION = 200, 5000  # characters
_LETTERS = "BCDFGHJKNPQTVWXZ"  # they spell no word, and nothing that a spreadsheet takes for a date
NO_ROOM = (
    "to fit one page, printed sheets give the formulas without the graph; "
    "to print it too, pass --graph, or graph=True"
)


@dataclass
class Homework:
    """What was set. `answers` has each student's, by id and then by question."""

    folder: Path
    questions: list[str]
    answers: dict[str, dict[str, float]]
    notes: list[str]

    def __str__(self) -> str:
        count, keys = counted(len(self.answers), "variant"), ", ".join(self.questions)
        return (
            f"Set {count}, asking for {keys}.\n"
            f"Hand out {self.folder / 'students'}, and keep {self.folder / 'teacher'}."
        )

    def __repr__(self) -> str:
        return "\n".join([str(self), *(f"note: {note}" for note in self.notes)])


@collecting_seldom()
def set_homework(
    problem: str | Callable[..., Value],
    numbers: Mapping[Any, Choices],
    folder: str | PathLike[str],
    *,
    students: int | None = None,
    roster: str | PathLike[str] | Iterable[str] | None = None,
    seed: int = 0,
    title: str | None = None,
    question: str = "",
    ask: str | Iterable[str] | None = None,
    data: Collection[str] = (),
    detail: str | None = None,
    notation: str | None = None,
    lang: str = "en",
    pdf: bool = True,
    graph: bool = False,
    encoding: str = "utf-8",
) -> Homework:
    """Write a different, fair variant for each student into `folder`/students, and the keys.

    problem   a formula, or a function that takes each named variable as a Value and returns one
    numbers   a range for each variable: "-2..2", "0..1:0.25", [1, 2, 3] or 1. In place of a name
              may stand a module, a weight or a tuple of weights; they are left as they were
    students  how many; or else give a `roster`: a file, or a list of names
    ask       keys such as "z" and "dL/dw", or "values", "gradients" or "final"
    data      the variables that take no gradient
    graph     print the graph even if a sheet then takes more than one page
    """
    folder, notes, say = Path(folder), list[str](), Words(lang)
    _check_free(folder)
    title = printable(title or say("homework"))
    if len(title) > MAX_TITLE or len(question) > MAX_QUESTION:
        raise ValueError(f"a title has at most {MAX_TITLE} characters, a question {MAX_QUESTION:,}")
    people = _class(students, roster, encoding, notes)
    options = {"lang": lang, "detail": detail, "notation": notation}
    search = Search(Problem(problem, numbers, data), ask, options)
    variants = search.variants(len(people), seed)
    if search.unseen:
        notes.append(f"a number that you fixed hides the mistake {listed(search.unseen)}")
    assignment = _assignment(title, question, search, people, variants)
    walks = (_walk(search, variant) for variant in variants)
    answers = {
        student.id: dict(zip(search.keys, variant.answers, strict=True))
        for student, variant in zip(assignment.students, variants, strict=True)
    }
    homework, made = Homework(folder, search.keys, answers, notes), []
    try:
        for part in ("teacher", "students"):
            (folder / part).mkdir(parents=True)
            made.append(folder / part)
        notes += _write_sheets(homework, assignment, walks, pdf, graph)
        _write_tables(folder / "teacher", assignment, search.problem, variants)
        (folder / FILE).write_text(assignment.as_json(), "utf-8")
    except BaseException:  # half a homework would stand in the way of the next try
        for each in made:
            shutil.rmtree(each, ignore_errors=True)
        raise
    return homework


def _check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file; choose a folder")
    for part in ("teacher", "students"):
        if (folder / part).exists():
            raise FileExistsError(
                f"{folder / part} already exists, and homework is never overwritten; "
                "choose another folder"
            )


def _class(count: Any, roster: Any, encoding: str, notes: list[str]) -> list[Person]:
    if (count is None) == (roster is None):
        raise ValueError("give either a number of students or a roster")
    if roster is not None:
        is_file = isinstance(roster, str | PathLike)
        people = read_roster(roster, encoding, notes) if is_file else named(roster)
        count = len(people)
    if not isinstance(count, Integral) or not 1 <= int(count) <= MAX_STUDENTS:
        raise ValueError(f"a class has from 1 to {MAX_STUDENTS:,} students, not {count!r}")
    if roster is None:
        return [Person()] * int(count)
    names = Counter(x.name for x in people if not x.id)
    if twice := [name for name, times in names.items() if times > 1]:
        notes.append(f"the roster repeats {listed(twice)}; each line got a sheet of its own")
    return people


def _assignment(
    title: str, question: str, search: Search, people: Sequence[Person], variants: Sequence[Variant]
) -> Assignment:
    shapes: list[Shape] = list({id(x.shape): x.shape for x in variants}.values())
    content = [title, question, search.keys, people, shapes, [x.leaves for x in variants]]
    code = sha256(json.dumps(content).encode()).hexdigest()[:16]
    # Its own letters in each id tell a table of answers from one to other homework.
    letters, width = "".join(Random(code).choices(_LETTERS, k=3)), max(2, len(str(len(people))))
    students, taken = [], set[str]()
    for number, (person, variant) in enumerate(zip(people, variants, strict=True), 1):
        own = person.id or f"{letters}{number:0{width}}"
        file, graph = file_stem(own, person.name, taken), shapes.index(variant.shape)
        students.append(Student(own, person.name, file, graph, variant.leaves))
    return Assignment(code, title, question, search.keys, search.options, shapes, students)


def _walk(search: Search, variant: Variant) -> Walkthrough:
    """Made again, as a large class's walkthroughs would not fit in memory together."""

    def explained(output: Value, _: object) -> Walkthrough:
        if described(output) != (variant.shape, variant.leaves):
            raise ValueError(
                "the function gives another graph each time; "
                "build the network outside it, and leave random numbers to the ranges"
            )
        return explain(output, **search.options)

    walk: Walkthrough = search.problem.look(variant.drawn, explained)
    return walk


def _write_sheets(
    homework: Homework, assignment: Assignment, walks: Iterable[Walkthrough], pdf: bool, graph: bool
) -> list[str]:
    templates, keys, lengths, formulas = Templates(), list[Step](), set[int](), set[str]()
    folder, notes = homework.folder, list[str]()

    def sheets() -> Iterator[StudentSheet]:
        for student, walk in zip(assignment.students, walks, strict=True):
            sheet = StudentSheet(assignment, student, walk, templates)
            (folder / "students" / f"{student.file}.html").write_text(sheet.html(), "utf-8")
            yield sheet

    def pages() -> Iterator[Page]:
        for sheet in sheets():
            keys.append(sheet.key(homework.answers[sheet.student.id]))
            formulas.add(sheet.heading.formula)
            found = sheet.pages(with_graph=not notes)
            if len(found) > 1 and not graph and not notes:
                notes.append(NO_ROOM)
                found = sheet.pages(with_graph=False)
            lengths.add(len(found))
            yield from found

    if not pdf:
        for _ in sheets():
            pass
        return []
    from stepgrad.autograd.teaching.export.pages import to_pdf

    (folder / "students" / "sheets.pdf").write_bytes(to_pdf(pages()))
    formula, say = formulas.pop() * (not formulas), Words(assignment.options["lang"])
    key = to_pdf(key_pages(assignment.title, formula, keys, say))
    (folder / "teacher" / "keys.pdf").write_bytes(key)
    return notes + [f"a sheet takes {max(lengths)} pages"] * (max(lengths) > 1)


def _write_tables(
    folder: Path, assignment: Assignment, problem: Problem, variants: Sequence[Variant]
) -> None:
    keys, pairs = assignment.keys, list(zip(assignment.students, variants, strict=True))
    places = [at for at, x in enumerate(problem.variables) if isinstance(x, str)]
    tables = {
        "key": [["id", *keys], *([x.id, *_cells(v.answers)] for x, v in pairs)],
        "answers": [["id", *keys], *([x.id, *[""] * len(keys)] for x, _ in pairs)],
        "class": [
            ["id", "name", "page", *problem.names],
            *(
                [x.id, x.name, f"{x.file}.html", *_cells(v.drawn[at] for at in places)]
                for x, v in pairs
            ),
        ],
    }
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_bytes(csv_bytes(as_csv(rows)))


def _cells(numbers: Iterable[float]) -> list[str]:
    return [format_number(x, 12) for x in numbers]
