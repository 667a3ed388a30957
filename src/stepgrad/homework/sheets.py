"""A student's sheet: the worksheet's graph and formulas, with only the chosen blanks."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Layout
from stepgrad.autograd.drawing.views.rooms import READABLE
from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import following
from stepgrad.autograd.notation.tree import BLANK, Equation, Math, Number, row
from stepgrad.autograd.notation.tree import walk as parts_of
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import page
from stepgrad.autograd.teaching.export.outline import Section, outline
from stepgrad.autograd.teaching.export.paper import TEXT, UPRIGHT, Heading, pieces
from stepgrad.autograd.teaching.marking import Question
from stepgrad.autograd.teaching.steps.step import Phase, Step, given_frame, sentences
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.homework.assignment import ANSWERS_FORMAT, VERSION, Assignment, Student

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.export.pages import Page

GRAPH_HEIGHT = 400  # pixels of the page, if its text can still be read


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def symbol_of(question: Question) -> Math:
    entry = question.text.removeprefix(math_text(question.symbol))
    return row(question.symbol, entry) if entry else question.symbol


class Templates:
    """Graphs of one shape take the layout and the symbols that were found for the first."""

    def __init__(self) -> None:
        self._layouts: dict[int, Layout] = {}
        self._questions: dict[int, list[Question]] = {}

    def questions(self, walk: Walkthrough, shape: int, keys: Sequence[str]) -> list[Question]:
        """For their symbols only: their answers may be another student's."""
        if shape not in self._questions:
            self._questions[shape] = [walk.marker.question(key) for key in keys]
        return self._questions[shape]

    def picture(self, walk: Walkthrough, shape: int, highlight: Iterable[str] = ()) -> Picture:
        walk = walk.discreet()
        if shape not in self._layouts:
            room = UPRIGHT[0] * READABLE / TEXT, GRAPH_HEIGHT * READABLE / TEXT
            self._layouts[shape] = walk.pictures_for(room)[0].layout
        return walk.draw(self._layouts[shape]).at(given_frame(walk.steps, highlight))


def figure(picture: Picture) -> str:
    """As wide as the page, but never so small that it cannot be read: it scrolls instead."""
    least, most = (size / picture.smallest_text * picture.size[0] for size in (11, 15))
    sizes = f"--least:{least:.0f}px;--most:{most:.0f}px"
    return f'<figure class="graph" tabindex="0" style="{sizes}">{picture.svg}</figure>'


class StudentSheet:
    """`questions` are in the order of its blanks."""

    def __init__(
        self, assignment: Assignment, student: Student, walk: Walkthrough, templates: Templates
    ) -> None:
        self.assignment, self.student, self.walk = assignment, student, walk
        self.say = Words(walk.lang)
        worksheet = walk.worksheet(title=assignment.title, question=assignment.question)
        self.given = worksheet.steps[0]
        who = "  ·  ".join(filter(None, [student.name, self.say("homework_id", id=student.id)]))
        self.heading = worksheet.heading._replace(
            paragraphs=[who, *worksheet.heading.paragraphs],
            fields=[] if student.name else [self.say("homework_name")],
        )
        self._picture = templates.picture(walk, student.graph)
        self.questions: list[Question] = []
        waiting = templates.questions(walk, student.graph, assignment.keys)
        forward = [step for step in worksheet.steps if step.phase == "forward"]
        formulas = [*self._formulas(forward, waiting)]
        formulas += self._blanks([x for x in waiting if x.kind == "value"])
        notes = sentences(*(step.note for step in forward))
        steps = [self.given, self._step("forward", formulas, notes)]
        if gradients := self._blanks(waiting):
            steps.append(self._step("backward", gradients))
        self.sections = _unheaded(steps, self.say)

    def _step(self, phase: Phase, equations: Sequence[Equation], note: str = "") -> Step:
        return Step(phase, self.say(phase), equations, note)

    def _formulas(self, steps: Iterable[Step], asked: Sequence[Question]) -> Iterator[Equation]:
        """What each name stands for. A blank follows it only if it is asked for."""
        by_symbol, symbols = {x.text: x for x in asked}, {math_text(x.symbol) for x in asked}
        for x in (equation for step in steps for equation in step.equations):
            sides, name = x.sides, math_text(x.left)
            if BLANK in parts_of(sides[-1]):
                sides = sides[:-1]
            elif sides[1:] or x.is_question or name in symbols:  # the worksheet filled it in
                sides = sides[:-1][:1]
            if question := by_symbol.pop(name, None):
                self.questions.append(question)
                sides = (*sides, BLANK)
            if sides:
                yield Equation("", x.left, sides)

    def _blanks(self, asked: Iterable[Question]) -> list[Equation]:
        new = [x for x in asked if x not in self.questions]
        self.questions += new
        return [Equation("", symbol_of(x), (BLANK,)) for x in new]

    def pages(self, with_graph: bool) -> list[Page]:
        from stepgrad.autograd.teaching.export.sheet_pages import sheet_pages

        graph = pieces(lambda _: [self._picture], self._picture.frame, False, self.say)
        if len(graph) <= 2:  # whole, with its legend, and perhaps larger than it need be
            picture, width, height, *_ = graph[0]
            least = TEXT / picture.smallest_text * picture.size[1]
            share = min(1, max(GRAPH_HEIGHT, least) / height)
            graph[0] = graph[0]._replace(width=share * width, height=share * height)
        with following(self.walk.convention):
            return sheet_pages(self.heading, graph * with_graph, self.sections)

    def key(self, right: Mapping[str, float]) -> Step:
        """The given numbers and the answers, in a few lines."""
        with following(self.walk.convention):
            answers = [Equation("", symbol_of(x), (Number(right[x.key]),)) for x in self.questions]
        given = (x for x in self.given.equations if isinstance(x.sides[-1], Number))
        note = ",  ".join(math_text(row(x.left, "=", x.sides[-1])) for x in given)
        return Step("end", str(self.student), answers, note)

    def html(self) -> str:
        """The same sheet with a field in each blank."""
        say, student, count = self.say, self.student, len(self.questions)
        fields = [("", name, "name") for name in self.heading.fields]
        fields += [(x.key, x.text, "off") for x in self.questions]
        inputs = (
            f'<input data-key="{escape(key)}" aria-label="{escape(label)}" maxlength="200" '
            f'autocomplete="{completion}" autocapitalize="off" spellcheck="false">'
            for key, label, completion in fields
        )
        sheet = page.sheet_page(self.heading, [], self.sections, say.lang)
        sheet = sheet.replace("<section>", f"{figure(self._picture)}\n<section>", 1)
        sheet = re.sub(re.escape(math_html(BLANK)), lambda _: next(inputs), sheet)
        about = {"format": ANSWERS_FORMAT, "version": VERSION, "assignment": self.assignment.code}
        about |= {"title": self.assignment.title, "id": student.id, "name": student.name}
        file = f"{student.file}.json"
        return with_ending(
            sheet,
            f'<div id="hand-in" data-about="{escape(json.dumps(about))}" data-file="{file}">'
            f"<p>{say('homework_how')}</p><button>{say('homework_save')}</button> "
            f'<span id="status" role="status" data-filled="{say("homework_filled", count=count)}" '
            f'data-saved="{say("homework_saved", count=count, file=file)}"></span>'
            f'<p id="forgets" hidden>{say("homework_forgets")}</p>'
            f"<noscript><p>{say('homework_no_scripts')}</p></noscript></div>\n"
            f"<script>\n{asset('fill_in.js')}</script>\n",
        )


def with_ending(sheet: str, ending: str) -> str:
    """A sheet's page with homework's own style, and more at its foot."""
    sheet = sheet.replace("</style>", f"{asset('homework.css')}</style>", 1)
    return sheet.replace("</body>", f"{ending}</body>")


def _unheaded(steps: Sequence[Step], say: Words) -> list[Section]:
    return [section._replace(opens=False) for section in outline(steps, say)]


def key_pages(title: str, formula: str, keys: Sequence[Step], say: Words) -> list[Page]:
    from stepgrad.autograd.teaching.export.sheet_pages import sheet_pages

    heading = Heading(say("homework_keys", title=title), formula, [], [])
    return sheet_pages(heading, [], _unheaded(keys, say))
