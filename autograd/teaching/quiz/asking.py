"""Which equations the quiz asks, what is on show meanwhile, and the ranges of each blank."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from random import Random
from typing import TYPE_CHECKING, Any
from zlib import crc32

from stepgrad.autograd.notation.as_html import equation_html, math_html
from stepgrad.autograd.notation.convention import following
from stepgrad.autograd.notation.tree import (
    Equation,
    Math,
    Name,
    Number,
    has_matrix,
    unmarked,
    walk,
)
from stepgrad.autograd.teaching.marking import Feedback, Question, spans
from stepgrad.autograd.teaching.marking.cells import Cell
from stepgrad.autograd.teaching.marking.feedback import phrase_for
from stepgrad.autograd.teaching.marking.verdicts import TOO_SHORT
from stepgrad.autograd.teaching.quiz import choices
from stepgrad.autograd.teaching.quiz.choices import Choice

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.walkthrough import Walkthrough

MAX_STEPS, MAX_EDGES = 500, 5000  # past these, a page has no quiz
MOST_ASKED = 200  # equations; of more, an even sample
RIGHT = -1  # in the place of a reply


def quiz_data(lesson: Walkthrough) -> dict[str, Any] | None:
    """None if there is nothing to ask, or too much.

    id       changes with the numbers, so that saved progress fits its page
    tasks    in order. Each has its `step` and `equation`, the equations `given` with it, and
             either `options`, a list of [html, reply], with their `prompt` and `left` side,
             or `blanks`, how many `sides` are on show before a hint (None for all), and the
             earlier equations of the step that it `needs`.
             A blank is None if it is not asked, and otherwise [ranges, the reply outside them].
             A range is [low, high, reply], and the first that holds the number counts
    replies  [sentences, keys of the picture, whether it costs the point, sentences for the score]
    texts    the sentences and keys, which the replies give by their places here
    """
    if len(lesson.steps) > MAX_STEPS or lesson.edge_count > MAX_EDGES:
        return None
    quiz = _Quiz(lesson)
    tasks = list(quiz.tasks())
    data = {"tasks": tasks, "replies": list(quiz.replies), "texts": list(quiz.texts)}
    return {"id": crc32(ascii(data).encode())} | data if tasks else None


class _Quiz:
    def __init__(self, lesson: Walkthrough) -> None:
        self.lesson, self.marker, self.say = lesson, lesson.marker, lesson.marker.say
        self.pictured = [
            {name for x, name in self.marker.names_in(lap).items() if x.value_key in keys}
            for lap, keys in enumerate(set(x.numbers) for x in lesson.pictures)
        ]
        self.texts: dict[str, int] = {}
        self.replies: dict[Hashable, int] = {}
        self.matrices: dict[Math, Equation] = {}  # the latest of each name
        self.rules: set[Hashable] = set()  # those that have been asked

    def tasks(self) -> Iterator[dict[str, Any]]:
        asked: set[Cell] = set()
        places = list(
            {(x.step, x.equation): 0 for x in self.marker.questions if x.equation is not None}
        )
        count = min(len(places), MOST_ASKED)
        sample = {places[at * len(places) // count] for at in range(count)}
        for at, step in enumerate(self.lesson.steps):
            groups = {x: [*y] for x, y in groupby(self.marker.asked_in(at), lambda x: x.equation)}
            for place, equation in enumerate(step.equations):
                questions = groups[place] if (at, place) in sample else []
                if any(x.kind != "given" and x.cell not in asked for x in questions):
                    asked.update(x.cell for x in questions)
                    with following(self.lesson.laps[step.picture].convention):
                        found = self._on(equation, questions)
                    yield from ({"step": at, "equation": place} | x for x in found)
                if has_matrix(equation.sides[-1]):
                    self.matrices[equation.left] = equation._replace(sides=equation.sides[-1:])

    def _on(self, equation: Equation, questions: Sequence[Question]) -> list[dict[str, Any]]:
        """A rule is a choice the first time. After that, the learner has to recall it."""
        first = questions[0]
        earlier = self.lesson.steps[first.step].equations[: first.equation]
        numbers = [x for x in walk(equation.sides[-1]) if isinstance(x, Number) and x.asked]
        blanks = [self._blank(x, y) for x, y in zip(questions, numbers, strict=True)]
        if not any(blanks):
            return []
        new = [x for x in self._choices(equation, first) if x and self._is_new(x)]
        sides = None
        if self._is_in_picture(first):
            is_formula = first.kind == "value" or new
            sides = sum(map(_has_names, equation.sides[:-1])) if is_formula else 0
        names = (x for side in equation.sides[:-1] for x in walk(side) if isinstance(x, Name))
        is_bare = not any(map(has_matrix, equation.sides[:-1])) and len(equation.sides) < 3
        given = [self.matrices[x] for x in dict.fromkeys(names) if is_bare and x in self.matrices]
        if first.kind == "tangent" and earlier:  # the operation that it is the tangent of
            about = earlier[-1]._replace(sides=earlier[-1].sides[:1])
            new = [x._replace(about=x.about or about) for x in new]
        tasks = [self._choice(x, first) for x in new]
        if new and len(equation.sides) == 1:  # the rule is a number, so it has been asked
            return tasks
        parts = {x for side in equation.sides[:-1] for x in walk(side)} if sides is not None else ()
        needs = [at for at, x in enumerate(earlier) if unmarked(x.left) in parts]
        return [*tasks, {"blanks": blanks, "sides": sides, "needs": needs, "given": _html(given)}]

    def _is_in_picture(self, question: Question) -> bool:
        """Whether the picture has all the numbers that it takes, so the step need not show them."""
        if question.kind == "update" or self.lesson.detail == "layer":
            return False
        assert question.equation is not None
        equation = self.lesson.plain_steps[question.step].equations[question.equation]
        needed = {x for side in equation.sides for x in walk(side) if isinstance(x, Name)}
        # A running sum is blank in the picture while the next one is asked.
        return needed <= self.pictured[question.lap] and not equation.repeats

    def _choices(self, equation: Equation, question: Question) -> Iterator[Choice | None]:
        names = self.marker.names_in(question.lap)
        for target, source in self.marker.slopes_in(question) if not question.entry else ():
            if target in names and source in names:
                yield choices.on_local(target, source, names)
        yield choices.on_equation(equation, question.kind)

    def _is_new(self, choice: Choice) -> bool:
        is_new = choice.is_worth_asking and choice.kind not in self.rules
        if is_new:
            self.rules.add(choice.kind)
        return is_new

    def _choice(self, choice: Choice, question: Question) -> dict[str, Any]:
        options = [[math_html(choice.right), RIGHT]]
        for phrase, formula in choice.wrong:
            text = self.say(phrase)
            told = Feedback(f"{self.say('not_that')}{text}", (), question.picture)
            options.append([math_html(formula), self._reply(told, [text])])
        left = math_html(choice.left)
        Random(f"{left} {question.answer}").shuffle(options)
        given = _html([choice.about] if choice.about else [])
        return {"prompt": self.say(choice.prompt), "left": left, "options": options, "given": given}

    def _blank(self, question: Question, shown: Number) -> list[Any] | None:
        found = self.marker.ranges(question.key, shown=True)
        ranges = [[*span, RIGHT] for span in found.right]
        ranges += [[x.low, x.high, self._told(x.feedback, question)] for x in found.wrong]
        if (old := self.marker.before(question)) is not None:
            if Number(old).digits == shown.digits:  # a change too small to show cannot be asked
                return None
            ranges[:0] = self._unchanged(question, old, shown, found.right)
        otherwise = self._told(found.otherwise, question)
        return [[[_short(low), _short(high), x] for low, high, x in ranges], otherwise]

    def _unchanged(
        self, question: Question, old: float, new: Number, right: Sequence[spans.Span]
    ) -> Iterator[list[Any]]:
        """0.15 may be 0.1498 rounded, so it costs no point. But it does not show an update."""
        forms = {spans.rounded(old, x) for x in range(self.marker.digits, 13)}
        for number in sorted(forms - {float(new.digits), new.value}):
            is_near = spans.holds(right, number)
            text = self.say("old_number_near" if is_near else "old_number")
            reply = self._reply(Feedback(text, (), question.picture), [text], not is_near)
            yield [*spans.accepted((number, number), 12)[0], reply]

    def _told(self, told: Feedback, question: Question) -> int:
        own = [phrase_for(x, question, self.say) for x in told.mistakes if x != TOO_SHORT]
        summary = [self.say(x) for x in own if len(own) == 1]
        return self._reply(told, summary, told.mistakes != (TOO_SHORT,))

    def _reply(self, told: Feedback, summary: Sequence[str], costs: bool = True) -> int:
        sentences = re.split(r"(?<=\. )|(?<=。)", told.text)
        reply = self._places(sentences), self._places(told.picture), +costs, self._places(summary)
        return self.replies.setdefault(reply, len(self.replies))

    def _places(self, texts: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.texts.setdefault(x, len(self.texts)) for x in texts if x)


def _short(number: float) -> float:
    """The ends of a range lie a billionth outside it, so this loses no number."""
    return float(f"{number:.10e}")


def _has_names(side: Math) -> bool:
    return any(isinstance(x, Name) for x in walk(side))


def _html(equations: Iterable[Equation]) -> str:
    return "".join(map(equation_html, equations))
