"""`Marker`: the verdict on each answer, and the mistakes that explain a wrong one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from math import isclose, isfinite, nan
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.convention import following
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.marking import spans, typed
from stepgrad.autograd.teaching.marking.attempt import Attempt, Honest, Nudged, Sheet, Written
from stepgrad.autograd.teaching.marking.cells import Cell, behind
from stepgrad.autograd.teaching.marking.feedback import Feedback, Report, Verdict
from stepgrad.autograd.teaching.marking.mistakes import Mistake, mistakes_in
from stepgrad.autograd.teaching.marking.questions import DERIVATIVES, Grid, Index, Naming, Question
from stepgrad.autograd.teaching.marking.spans import Span
from stepgrad.autograd.teaching.marking.working import Pass
from stepgrad.autograd.teaching.steps.step import sentences

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.walkthrough import Walkthrough

DIGITS = 3  # as the worksheet's instructions say
MAX_EDGES = 100_000
MAX_SUSPECTS = 3000  # with more, only habits are tried, and not each single slip
TOO_SHORT = "too few digits"


class Range(NamedTuple):
    """The numbers from `low` to `high`, and what to say to someone who gives one."""

    low: float
    high: float
    feedback: Feedback


class Ranges(NamedTuple):
    """All that a page needs to mark one question. Look in `right` first, then in `wrong`.

    otherwise  for a number in neither
    lucky      the names of the mistakes that would pass as right, with these given numbers
    """

    right: list[Span]
    wrong: list[Range]
    otherwise: Feedback
    lucky: tuple[str, ...]


class _Answer(NamedTuple):
    key: str  # as it was given; for an entry, its matrix's
    question: Question
    given: Any


class Marker:
    """Marks answers to one walkthrough. `digits` are those that the sheet asks for."""

    def __init__(self, walk: Walkthrough, digits: int | None = None) -> None:
        self.digits = digits or min(DIGITS, walk.convention.digits)
        self.say, self._index = Words(walk.lang), Index()
        self._namings: list[Naming] = []
        edges = sum(len(x.inputs) for lap in walk.laps for x in lap.snapshot.by_operation.nodes)
        if edges > MAX_EDGES:
            raise ValueError(
                f"this graph has {edges:,} edges, and the limit for marking is {MAX_EDGES:,}; "
                "explain a smaller network, or fewer samples"
            )
        for at, lap in enumerate(walk.laps):
            with following(lap.convention):
                self._add_pass(walk, lap, at)
        self._index.locate(walk.plain_steps, walk.steps)
        self.questions: list[Question] = self._index.questions
        self._sheet = Sheet(self.digits, {x.cell for x in self.questions})
        self._key = Honest(self._sheet, {})
        self._ranks = {x.cell: at for at, x in reversed([*enumerate(self.questions)])}

    def _add_pass(self, walk: Walkthrough, lap: Walkthrough, at: int) -> None:
        network = Network(lap.snapshot) if lap.detail in ("neuron", "layer") else None
        work = Pass(lap.snapshot, network, self._namings[-1].work.changes if at else {})
        if lap.carried:
            work.carry(lap.carried)
        elif at < max(len(walk.updates), 1):
            work.backward()
        self._namings.append(naming := Naming(self._index, lap, work, at, lap.carried))
        naming.enter(self.say)
        for update in walk.updates[at : at + 1]:
            work.update(update)
            naming.enter_update(update.names(lap.snapshot), update.state_names)

    def find(self, key: str) -> Question | Grid:
        return self._index.find(key)

    def question(self, key: str) -> Question:
        found = self._index.find(key)
        if not isinstance(found, Question):
            raise ValueError(f"{key} is a matrix; name one entry, as in {found[0][0].key}")
        return found

    def asked_in(self, step: int) -> list[Question]:
        """Those with a blank in `walk.steps[step]`, in the order of its blanks."""
        return self._by_step.get(step, [])

    @cached_property
    def _by_step(self) -> dict[int, list[Question]]:
        found: dict[int, list[Question]] = {}
        for question in self.questions:
            if question.equation is not None:
                found.setdefault(question.step, []).append(question)
        return found

    # Verdicts

    def mark(self, answers: Mapping[str, Any], formulas: Collection[str] | None = None) -> Report:
        """`formulas` are the keys that take a formula too; left out, those of all derivatives."""
        if not hasattr(answers, "items"):
            raise TypeError('answers must be a dict, such as {"z": 0.5, "dL/dz": "-0.7/1.4"}')
        marking = _Marking(self, formulas and {self.question(key) for key in formulas})
        found = []
        for key, given in answers.items():
            asked = self._index.find(key)
            if isinstance(asked, Question):
                found.append(_Answer(key, asked, given))
            elif not typed.is_blank(given):
                found += marking.entries_of(key, asked, given)
        return marking.report([x for x in found if not typed.is_blank(x.given)])

    def rank(self, cell: Cell) -> tuple[int, int]:
        """Its place in the order of working. One that no step shows comes after its inputs."""
        ranks = self._ranks
        if cell not in ranks:
            for x in behind(cell, ranks):
                ranks[x] = max((ranks[y] for y in x.inputs), default=-1)
        return ranks[cell], cell.index

    def right(self, cell: Cell) -> list[Span]:
        return self._key.accepted(cell)

    def attempt(self) -> Attempt:
        return Attempt(self._sheet, self._key)

    def named(self, name: str, lap: int) -> Cell | None:
        """The value that a formula means by `name`."""
        found = self._index.get(name + "+" * lap) or self._index.get(name)
        is_value = isinstance(found, Question) and found.kind not in DERIVATIVES
        return found.cell if isinstance(found, Question) and is_value else None

    def is_rule(self, text: str, cells: Mapping[str, Cell], cell: Cell) -> bool:
        """Whether a formula that gives the right number still does when its variables move."""
        moved = {x for each in cells.values() for x in behind(each)}
        before = typed.readings(text, {name: x.number for name, x in cells.items()})[0]
        for size in (1e-4, -1e-4):  # one way may cross a kink
            redo = Nudged(self._sheet, moved, size)
            change = redo.used(cell) - cell.number
            try:
                after = typed.readings(text, {name: redo.used(x) for name, x in cells.items()})[0]
            except ValueError:
                continue
            if isclose(
                after - before, change, rel_tol=0.02, abs_tol=1e-11 * max(abs(before), 1e-3)
            ):
                return True
        return False

    # Mistakes

    @cached_property
    def _mistakes(self) -> list[Mistake]:
        return [x for naming in self._namings for x in mistakes_in(naming.work)]

    @cached_property
    def _mistakes_at(self) -> dict[Cell, list[Mistake]]:
        found: dict[Cell, list[Mistake]] = {}
        for mistake in self._mistakes:
            for cell in mistake.slips:
                found.setdefault(cell, []).append(mistake)
        return found

    def _suspects(self, cells: Iterable[Cell]) -> list[Mistake]:
        found = list(dict.fromkeys(x for cell in cells for x in self._mistakes_at.get(cell, ())))
        return found if len(found) <= MAX_SUSPECTS else [x for x in found if len(x.slips) > 1]

    def fitting(self, attempt: Attempt, cell: Cell, number: float) -> list[Mistake]:
        """The mistakes that give `number`, made since the learner's last written numbers."""
        unseen = behind(cell, attempt.written)
        within, found = set(unseen), []
        reach = max((abs(x - cell.number) for span in self.right(cell) for x in span), default=0)
        for mistake in self._suspects(unseen):
            for redo in attempt.exact:
                near = redo.planted(mistake, within).get(cell, nan)
                if abs(near - number) <= 100 * 10.0**-self.digits * abs(number) + reach:
                    if spans.holds(attempt.outcomes(mistake, [cell], within)[cell], number):
                        found.append(mistake)
                    break
        return found

    def shortened(self, number: float) -> list[float]:
        """What too few digits make of it, if that is still near."""
        found = (spans.rounded(number, digits) for digits in range(1, self.digits))
        return [x for x in found if 0 < abs(x - number) <= 0.1 * abs(number)]

    def told(self, question: Question, mistakes: Sequence[Mistake], *more: str) -> Feedback:
        """`more` are mistakes that have no place in the graph."""
        say, naming = self.say, self._namings[question.lap]
        places: dict[str, dict[str, list[str]]] = {}
        for mistake in mistakes:
            own = mistake.slips.get(question.cell)
            for slip in [own] if own else mistake.slips.values():
                titles = dict(self._title(x, naming) for x in slip.place)
                phrase = "mark_edge" if len(titles) > 1 else "mark_node"
                text = say(phrase, source=next(iter(titles)), target=[*titles][-1])
                keys = [key for x in titles.values() for key in naming.picture(x, x.key, "grad")]
                edges = slip.place[-1].edges_from.get(slip.place[0], [])
                places.setdefault(mistake.name, {})[text] = keys + [edge.key for edge in edges]
        names, parts, picture = (*places, *more), [], list(question.picture)
        for name in names:
            phrase = "mistake_" + name.replace(" ", "_")
            special = f"{phrase}_{question.kind}"
            parts.append(say(special if special in say.phrases else phrase, digits=self.digits))
            if 0 < len(found := places.get(name, {})) <= 3:
                parts[-1] = sentences(
                    parts[-1], say("mark_look", places=say("mark_or").join(found))
                )
                picture += [key for keys in found.values() for key in keys]
        if len(parts) > 1:
            parts = [say("mark_several"), *(f"({at}) {x}" for at, x in enumerate(parts, 1))]
        head = say("mark_wrong", symbol=self.text_of(question))
        text = sentences(head, *parts or [say(f"mark_check_{question.kind}")])
        return Feedback(text, names, tuple(dict.fromkeys(picture)))

    def _title(self, node: Node, naming: Naming) -> tuple[str, Node]:
        for each in (naming, *self._namings):
            if (
                node.graph is each.snapshot.node_of
                or node.graph is each.snapshot.by_operation.node_of
            ):
                return each.title(node)
        return naming.title(node)

    def text_of(self, question: Question) -> str:
        if not question.lap:
            return question.text
        return self.say("mark_in_pass", symbol=question.text, number=question.lap + 1)

    # For pages and homework

    @cached_property
    def _all_shown(self) -> Attempt:
        attempt = self.attempt()
        for x in self.questions:
            attempt.written[x.cell] = Written(spans.rounded(x.answer, self.digits + 1), True)
        return attempt

    def ranges(self, key: str, shown: bool = False) -> Ranges:
        """For one answer alone; or with the earlier answers `shown`, as in a quiz."""
        question = self.question(key)
        cell, attempt = question.cell, self._all_shown if shown else self.attempt()
        unseen, right = behind(cell, attempt.written), self.right(cell)
        within, found, lucky = set(unseen), [], []
        for mistake in self._suspects(unseen):
            outcome = attempt.outcomes(mistake, [cell], within).get(cell, [])
            found += [(span, mistake) for span in outcome]
            number = attempt.exact[0].planted(mistake, within).get(cell, nan)
            if spans.holds(right, number) and self._matters(mistake, [cell]):
                lucky.append(mistake.name)
        short = [span for x in self.shortened(cell.number) for span in spans.accepted((x, x), 9)]
        ends = {x for span, _ in found for x in span} | {x for span in short for x in span}
        wrong: list[Range] = []
        for low, high in pairwise(sorted(ends | {x for span in right for x in span})):
            middle = (low + high) / 2
            fitting = list(dict.fromkeys(x for (a, b), x in found if a <= middle <= b))
            more = [TOO_SHORT] * spans.holds(short, middle)
            if (fitting or more) and not spans.holds(right, middle):
                told = self.told(question, fitting, *more)
                if wrong and wrong[-1][1:] == (low, told):
                    low = wrong.pop().low
                wrong.append(Range(low, high, told))
        return Ranges(right, wrong, self.told(question, []), tuple(dict.fromkeys(lucky)))

    def lucky(self, keys: Iterable[str] | None = None) -> tuple[str, ...]:
        """The mistakes that get all of `keys` right with these given numbers, and not with others.

        With x = 1, leaving out the local derivative of w·x is one.
        """
        asked = self.questions if keys is None else map(self.question, keys)
        cells, redo = {x.cell for x in asked}, self.attempt().exact[0]
        found: dict[str, None] = {}
        for mistake in self._mistakes:
            if mistake.name not in found:
                reached = redo.planted(
                    mistake, unless=lambda x, y: x in cells and not spans.holds(self.right(x), y)
                )
                if reached and self._matters(mistake, cells.intersection(reached)):
                    found[mistake.name] = None
        return tuple(found)

    @cached_property
    def _nudged(self) -> Nudged:
        return Nudged(self._sheet, None, 0.01)

    def _matters(self, mistake: Mistake, cells: Iterable[Cell]) -> bool:
        found, redo = self._nudged.planted(mistake), self._nudged
        return any(not isclose(found[x], redo.used(x), abs_tol=1e-13) for x in cells if x in found)


class _Marking:
    """One learner's answers."""

    def __init__(self, marker: Marker, formulas: Collection[Any] | None) -> None:
        self.marker, self.formulas, self.say = marker, formulas, marker.say
        self.attempt = marker.attempt()
        self.known: dict[str, Feedback] = {}  # by key, where the form of the answer is at fault
        self.unreadable: dict[str, str] = {}
        self.numbers: dict[Question, float] = {}
        self.is_astray = False

    def entries_of(self, key: str, grid: Grid, given: Any) -> Iterator[_Answer]:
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
        return (_Answer(key, x, y) for x, y in zip(questions, entries, strict=True))

    def report(self, answers: list[_Answer]) -> Report:
        marker, judged = self.marker, {}
        answers.sort(key=lambda x: (x.question.cell.index, x.question.step))
        for at, answer in enumerate(answers):
            judged[at] = self._judge(answer)
        verdicts: dict[str, Verdict] = {}
        entries: dict[str, Verdict] = {}
        worst: dict[str, tuple[_Answer, Verdict]] = {}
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

    def _read(self, answer: _Answer) -> list[float]:
        """Nothing, if its form is at fault."""
        marker, (key, question, given) = self.marker, answer
        names = typed.names_in(given, lambda name: marker.named(name, question.lap))
        cells = {x: cell for x in names if (cell := marker.named(x, question.lap))}
        allowed = (
            question.kind in DERIVATIVES if self.formulas is None else question in self.formulas
        )
        symbol = marker.text_of(question)
        try:
            if cells and (not allowed or question.cell in cells.values()):
                raise ValueError(self.say("mark_number_wanted"))
            numbers = typed.readings(given, {name: x.number for name, x in cells.items()})
        except ValueError as error:
            self.unreadable[key] = why = shorten(printable(error), 160)
            text = self.say("mark_unreadable", symbol=symbol, why=why)
            self.known[key] = Feedback(text, ("unreadable",), question.picture)
            return []
        is_hit = cells and spans.holds(marker.right(question.cell), numbers[0])
        if is_hit and not marker.is_rule(given, cells, question.cell):
            text = self.say("mark_coincidence", symbol=symbol)
            self.known[key] = Feedback(text, ("coincidence",), question.picture)
            return []
        return numbers

    def _judge(self, answer: _Answer) -> Verdict:
        cell, numbers = answer.question.cell, self._read(answer)
        if not isfinite(cell.number):
            return "right" if numbers and not isfinite(numbers[0]) else "wrong"
        judged = [(self._verdict(cell, x), x) for x in numbers if isfinite(x)]
        if not judged:
            return "wrong"
        verdict, number = min(judged, key=lambda pair: pair[0] == "wrong")
        self.numbers[answer.question] = number
        self.attempt.written[cell] = Written(number, verdict == "right")
        self.is_astray |= verdict != "right"
        return verdict

    def _verdict(self, cell: Cell, number: float) -> Verdict:
        marker, attempt = self.marker, self.attempt
        if isclose(number, cell.number, rel_tol=spans.NOISE):
            return "right"
        if spans.holds(marker.right(cell), number):
            # Cancellation can make that range wide. Their own earlier numbers narrow it again.
            is_near = abs(number - cell.number) <= spans.unit(cell.number, marker.digits)
            if is_near or not attempt.written:
                return "right"
            if attempt.follows(cell, number):
                return "right"
            return (
                "wrong" if not self.is_astray and marker.fitting(attempt, cell, number) else "right"
            )
        same = attempt.written.get(cell)  # A and Z of a layer without an activation
        if attempt.follows(cell, number) or (same and isclose(same.number, number, rel_tol=1e-3)):
            return "follows" if self.is_astray else "right"
        return "wrong"

    def _explain(self, answer: _Answer, verdict: Verdict) -> Feedback:
        marker, (key, question, _) = self.marker, answer
        if verdict != "wrong":
            text = self.say(f"mark_{verdict}", symbol=marker.text_of(question))
            return Feedback(text, (), question.picture)
        if key in self.known:
            return self.known[key]
        if (number := self.numbers.get(question)) is None:
            return marker.told(question, [])
        cell = question.cell
        support = {x: self._support(x) for x in marker.fitting(self.attempt, cell, number)}
        best = max([0, *support.values()])
        short = marker.shortened(self.attempt.exact[0].plain(cell))
        more = [TOO_SHORT] * (best < 2 and any(isclose(number, x) for x in short))
        return marker.told(question, [x for x in support if support[x] == best], *more)

    def _support(self, mistake: Mistake) -> int:
        """How many wrong answers it explains; −1 if a right one rules it out."""
        written, count = self.attempt.written, 0
        for cell, outcome in self.attempt.outcomes(mistake, written).items():
            number, is_right = written[cell]
            if spans.holds(outcome, number):
                count += not is_right
            elif is_right and not any(
                spans.holds(self.marker.right(cell), x) for span in outcome for x in span
            ):
                return -1
        return count
