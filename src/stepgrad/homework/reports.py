"""What marking gives back: the grades, their table, and each student's feedback."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import dataclass, field
from html import escape
from itertools import count
from pathlib import Path

from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import page
from stepgrad.autograd.teaching.marking import Report
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.homework.assignment import Assignment, Student
from stepgrad.homework.sheets import Templates, figure, symbol_of, with_ending
from stepgrad.nn.storage.files import write_atomically
from stepgrad.tabular.csv_writer import as_csv, csv_bytes
from stepgrad.tabular.messages import counted


@dataclass
class Grade:
    """One student's marks.

    score     from 0 to 1 over all the questions; None if the student could not be marked
    mistakes  all that explain `first_wrong`
    verdicts  by key: "right", "follows", "wrong", "unreadable" or "blank"
    remarks   what the teacher should know
    """

    id: str
    name: str
    score: float | None = None
    first_wrong: str | None = None
    mistakes: tuple[str, ...] = ()
    answers: dict[str, str] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def mistake(self) -> str | None:
        """The mistake, if just one fits."""
        return self.mistakes[0] if len(self.mistakes) == 1 else None

    @property
    def earned(self) -> int:
        return sum(x in ("right", "follows") for x in self.verdicts.values())


@dataclass
class Grades:
    """`students` has a `Grade` for each; `problems` are those that are no one student's."""

    questions: list[str]
    students: list[Grade]
    problems: list[str]
    table: Path
    folder: Path

    @property
    def marked(self) -> list[Grade]:
        return [x for x in self.students if x.score is not None]

    def first_mistakes(self) -> list[tuple[tuple[str, str], int]]:
        """How many first went wrong at each question, with each mistake; the commonest first."""
        found = ((x.first_wrong, " or ".join(x.mistakes)) for x in self.students if x.first_wrong)
        return Counter(found).most_common()

    @property
    def notes(self) -> list[str]:
        """The problems, and each remark with its student's name."""
        remarks = (
            printable(f"{x.name} ({x.id}): {remark}" if x.name else f"{x.id}: {remark}")
            for x in self.students
            for remark in x.remarks
        )
        return [*self.problems, *remarks]

    def summary(self) -> str:
        scores = [x.score or 0.0 for x in self.marked]
        lines = [f"Marked {len(scores):,} of {counted(len(self.students), 'student')}."]
        if scores:
            lines[0] += f" The mean score is {sum(scores) / len(scores):.0%}."
        for (key, mistake), times in self.first_mistakes()[:5]:
            lines.append(f"  {times} first went wrong at {key}" + f": {mistake}" * bool(mistake))
        files = self.table, self.folder / "feedback", self.folder / "mistakes.png"
        return "\n".join([*lines, printable("Wrote {}, {} and {}".format(*files))])

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"note: {note}" for note in self.notes)])


def write_table(grades: Grades) -> None:
    keys, file = grades.questions, grades.table
    rows = [["id", "name", "score", "points", "out_of", "first_wrong", "mistake", "remarks", *keys]]
    for x in grades.students:
        marks = ["", ""] if x.score is None else [f"{x.score:.4g}", str(x.earned)]
        found = [x.first_wrong or "", " or ".join(x.mistakes), printable("; ".join(x.remarks))]
        rows.append([x.id, x.name, *marks, str(len(keys)), *found])
        rows[-1] += [x.verdicts.get(key, "") for key in keys]
    content = csv_bytes(as_csv(rows))
    if file.is_file() and file.read_bytes() != content:  # it may have been edited
        earlier = set_aside(file, file.parent)
        grades.problems.append(printable(f"the earlier {file.name} is now {earlier}"))
    write_atomically(file, content)


def set_aside(file: Path, folder: Path) -> Path:
    """Copy it into `folder`, under a name that nothing there has."""
    names = (folder / f"{file.stem}-earlier-{n}{file.suffix}" for n in count(1))
    return Path(shutil.copy2(file, next(x for x in names if not x.exists())))


def feedback_page(
    assignment: Assignment,
    student: Student,
    grade: Grade,
    marked: tuple[Walkthrough, Report] | None,
    templates: Templates,
) -> str:
    """It points into the picture, and holds none of the right answers."""
    say = Words(assignment.options["lang"])
    title = say("homework_feedback", title=assignment.title)
    who = "  ·  ".join(filter(None, [grade.name, say("homework_id", id=student.id)]))
    if marked is None:
        body = f"<p>{say('homework_unmarked')}</p>"
        return with_ending(page.plain_page(title, who, "", body, say.lang, ""), "")
    walk, report = marked
    score = say("mark_score", earned=grade.earned, count=len(assignment.keys))
    above = f"<h2>{score}</h2>"
    for at, key in enumerate(x for x, verdict in report.verdicts.items() if verdict == "wrong"):
        found = report.feedback(key)
        above += f"<p>{escape(say('mark_next' if at else 'mark_first', text=found.text))}</p>"
        if not at:
            above += figure(templates.picture(walk, student.graph, found.picture))
    heads = (say(x) for x in ("homework_question", "your_answer", "homework_mark"))
    rows = ["".join(f"<th>{x}</th>" for x in heads)]
    for key, verdict in grade.verdicts.items():
        symbol = math_html(symbol_of(walk.marker.question(key)))
        typed = escape(shorten(printable(grade.answers.get(key, "")), 200))
        rows.append(
            f'<td><div class="equation">{symbol}</div></td><td>{typed}</td>'
            f'<td class="{verdict.replace("blank", "")}">{say(f"homework_{verdict}")}</td>'
        )
    table = "\n".join(f"<tr>{cells}</tr>" for cells in rows)
    body = f'<table class="marks">\n{table}\n</table>'
    return with_ending(page.plain_page(title, who, above, body, say.lang, walk.title), "")
