"""The verdict on each of one learner's answers, and the mistakes that explain a wrong one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from math import isclose, isfinite, nan
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.teaching.marking import spans, typed
from stepgrad.autograd.teaching.marking.attempt import Written
from stepgrad.autograd.teaching.marking.cells import Cell, behind
from stepgrad.autograd.teaching.marking.feedback import Feedback, Report, Verdict
from stepgrad.autograd.teaching.marking.mistakes import Mistake
from stepgrad.autograd.teaching.marking.questions import DERIVATIVES, Grid, Question

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.marking.marker import Marker

TOO_SHORT = "too few digits"


class Answer(NamedTuple):
    key: str  # as it was given; for an entry, its matrix's
    question: Question
    given: Any


class Marking:
    """One learner's answers."""

    def __init__(self, marker: Marker, formulas: Collection[Any] | None) -> None:
        self.marker, self.formulas, self.say = marker, formulas, marker.say
        self.attempt = marker.attempt()
        self.known: dict[str, Feedback] = {}  # by key, where the form of the answer is at fault
        self.unreadable: dict[str, str] = {}
        self.numbers: dict[tuple[str, Question], float] = {}
        self.zeros: dict[Cell, bool] = {}  # each wrong 0, and whether it only follows from another

    def entries_of(self, key: str, grid: Grid, given: Any) -> Iterator[Answer]:
        shape, questions = (len(grid), len(grid[0])), [x for each in grid for x in each]
        rows = typed.rows_of(given, shape)
        if [len(x) for x in rows] == [shape[1]] * shape[0]:
            entries = [x for each in rows for x in each]
        else:
            is_turned = [len(x) for x in rows] == [shape[0]] * shape[1]
            phrase = "mark_turned" if is_turned else "mark_shape"
            first = questions[0]
            text = self.say(phrase, symbol=first.matrix)
            name = "missing transpose" if is_turned else "shape"
            self.known[key] = Feedback(text, (name,), first.picture[-1:])
            entries = [nan] * len(questions)
        return (Answer(key, x, y) for x, y in zip(questions, entries, strict=True))

    def report(self, answers: list[Answer]) -> Report:
        marker, judged = self.marker, {}
        answers.sort(key=lambda x: (x.question.cell.index, x.question.step))
        for at, answer in enumerate(answers):
            judged[at] = self._judge(answer)
        verdicts: dict[str, Verdict] = {}
        entries: dict[str, Verdict] = {}
        worst: dict[str, tuple[Answer, Verdict]] = {}
        for at in sorted(judged, key=lambda at: marker.rank(answers[at].question.cell)):
            answer, verdict = answers[at], judged[at]
            key, question = answer.key, answer.question
            is_entry = question.entry and not isinstance(marker.find(key), Question)
            own = question.key if is_entry else key
            entries[own], worst[own] = verdict, worst.get(own) or (answer, verdict)
            order = ("right", "follows", "wrong")
            if key not in verdicts or order.index(verdict) > order.index(verdicts[key]):
                verdicts[key], worst[key] = verdict, (answer, verdict)
        explain = cache(lambda key: self._explain(*worst[key]))
        return Report(verdicts, entries, self.unreadable, explain, self.say)

    def _read(self, answer: Answer) -> list[float]:
        """Nothing, if its form is at fault."""
        marker, (key, question, given) = self.marker, answer
        names = typed.names_in(given, lambda name: marker.named(name, question.lap))
        cells = {x: cell for x in names if (cell := marker.named(x, question.lap))}
        allowed = (
            question.kind in DERIVATIVES if self.formulas is None else question in self.formulas
        )
        symbol = marker.text_of(question)
        is_refused = cells and (not allowed or question.cell in cells.values())
        try:
            if is_refused:
                raise ValueError("expected a number, not a formula")
            numbers = typed.readings(given, {name: x.number for name, x in cells.items()})
        except ValueError as error:
            self.unreadable[key] = shorten(printable(error), 160)
            text = self.say(
                "mark_number_wanted" if is_refused else "mark_unreadable", symbol=symbol
            )
            self.known[key] = Feedback(text, ("unreadable",), question.picture)
            return []
        is_hit = cells and spans.holds(marker.right(question.cell), numbers[0])
        if is_hit and not marker.is_rule(given, cells, question.cell):
            text = self.say("mark_coincidence", symbol=symbol)
            self.known[key] = Feedback(text, ("coincidence",), question.picture)
            return []
        return numbers

    def _judge(self, answer: Answer) -> Verdict:
        cell, numbers = answer.question.cell, self._read(answer)
        if not isfinite(cell.number):
            return "right" if numbers and not isfinite(numbers[0]) else "wrong"
        judged = [(self._verdict(cell, x), x) for x in numbers if isfinite(x)]
        if not judged:
            return "wrong"
        verdict, number = min(judged, key=lambda pair: pair[0] == "wrong")
        # Anything times 0 is 0, so a whole sheet of zeros would follow from its first one.
        is_hollow = number == 0 and verdict == "follows" and self._uses_a_wrong_zero(cell)
        if is_hollow or (number == 0 and verdict == "wrong"):
            self.zeros[cell], verdict = is_hollow, "wrong"
        self.numbers[answer.key, answer.question] = number
        self.attempt.written[cell] = Written(number, verdict == "right")
        self.attempt.written.is_astray |= verdict != "right"
        return verdict

    def _uses_a_wrong_zero(self, cell: Cell) -> bool:
        sources = (x for each in behind(cell, self.attempt.written) for x in (each, *each.inputs))
        return not self.zeros.keys().isdisjoint(sources)

    def _verdict(self, cell: Cell, number: float) -> Verdict:
        marker, attempt = self.marker, self.attempt
        if spans.holds(spans.accepted((cell.number, cell.number), marker.digits), number):
            return "right"
        if marker.allows(cell, number):
            # Cancellation can make that range wide. Their own earlier numbers narrow it again.
            is_near = isclose(number, cell.number, rel_tol=10.0 ** (1 - marker.digits))
            if is_near or not attempt.written or attempt.unaided.is_misled(cell):
                return "right"
            if any(x.unaided.allows(cell, number) for x in (attempt, marker.all_shown)):
                return "right"
            return "wrong" if marker.fitting(attempt, cell, number) else "right"
        same = attempt.written.get(cell)  # A and Z of a layer without an activation
        if attempt.follows(cell, number) or (same and isclose(same.number, number, rel_tol=1e-3)):
            return "follows" if self.attempt.written.is_astray else "right"
        return "wrong"

    def _explain(self, answer: Answer, verdict: Verdict) -> Feedback:
        marker, (key, question, _) = self.marker, answer
        if verdict != "wrong":
            text = self.say(f"mark_{verdict}", symbol=marker.text_of(question))
            return Feedback(text, (), question.picture)
        if key in self.known:
            return self.known[key]
        if (number := self.numbers.get((key, question))) is None:
            return marker.told(question, [])
        if self.zeros.get(cell := question.cell):
            text = self.say("mark_zero", symbol=marker.text_of(question))
            return Feedback(text, (), question.picture)
        fits = marker.fitting(self.attempt, cell, number)
        support = {x: (count, fit) for x, fit in fits.items() if (count := self._support(x))}
        best = max(support.values(), default=(0, 0))
        short = marker.shortened(self.attempt.exact[0].plain(cell))
        more = [TOO_SHORT] * (best[0] < 2 and any(isclose(number, x) for x in short))
        return marker.told(question, [x for x in support if support[x] == best], *more)

    def _support(self, mistake: Mistake) -> int:
        """How many wrong answers it explains; none, if a right one rules it out."""
        written, count = self.attempt.written, 0
        for cell, outcome in self.attempt.outcomes(mistake, written).items():
            number, is_right = written[cell]
            if outcome.fit(number):
                count += not is_right
            elif is_right:
                right = self.marker.right(cell)
                if not any(spans.holds(right, x) for span in outcome.near for x in span):
                    return 0
        return count
