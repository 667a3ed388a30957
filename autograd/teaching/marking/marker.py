"""`Marker`: one walkthrough's questions, and the right and the mistaken numbers for each."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import pairwise
from math import inf, isclose, nan
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.convention import chosen, following
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.marking import spans, typed
from stepgrad.autograd.teaching.marking.attempt import (
    Attempt,
    Honest,
    Nudged,
    Sheet,
    Work,
    Written,
    closeness,
)
from stepgrad.autograd.teaching.marking.cells import Cell, behind
from stepgrad.autograd.teaching.marking.feedback import Feedback, Place, Report, on_wrong_answer
from stepgrad.autograd.teaching.marking.mistakes import Mistake, Slip, mistakes_in
from stepgrad.autograd.teaching.marking.naming import Naming
from stepgrad.autograd.teaching.marking.questions import DERIVATIVES, Grid, Index, Question
from stepgrad.autograd.teaching.marking.spans import Span
from stepgrad.autograd.teaching.marking.verdicts import TOO_SHORT, Answer, Marking
from stepgrad.autograd.teaching.marking.working import Link, Pass

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.walkthrough import Walkthrough
    from stepgrad.autograd.value import Value

DIGITS = 3  # as the worksheet's instructions say
CARRIED = 100  # questions through which a learner may carry their own rounding, and not look
DRIFT = 5  # per cent at three digits, which is all that it may come to after those
MAX_EDGES = 100_000
MAX_SUSPECTS = 3000  # with more, only habits are tried, and not each single slip


class Range(NamedTuple):
    """The numbers from `low` to `high`, and what to say to someone who gives one."""

    low: float
    high: float
    feedback: Feedback


class Ranges(NamedTuple):
    """All that a page needs to mark one question. Look in `right` first, then in `wrong`.

    otherwise  for a number in neither
    lucky      the names of the mistakes that would pass as right; not looked for if `shown`
    """

    right: list[Span]
    wrong: list[Range]
    otherwise: Feedback
    lucky: tuple[str, ...]


class Marker:
    """Marks answers to one walkthrough. `digits` are those that the sheet asks for."""

    def __init__(self, walk: Walkthrough, digits: int | None = None) -> None:
        self.digits = (
            min(DIGITS, walk.convention.digits) if digits is None else chosen(digits).digits
        )
        self._shown_digits = walk.convention.digits
        self.say, self._index = Words(walk.lang), Index()
        self._namings: list[Naming] = []
        self._near: tuple[Cell | None, set[Cell]] = None, set()
        if (edges := walk.edge_count) > MAX_EDGES:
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
        self._key = Honest(self._sheet, Work())
        self._ranks = {x.cell: at for at, x in reversed([*enumerate(self.questions)])}

    def _add_pass(self, walk: Walkthrough, lap: Walkthrough, at: int) -> None:
        network = Network.of(lap.snapshot) if lap.detail in ("neuron", "layer") else None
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
        marking = Marking(self, formulas and {self.question(key) for key in formulas})
        found = []
        for key, given in answers.items():
            asked = self._index.find(key)
            if isinstance(asked, Question):
                found.append(Answer(key, asked, given))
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

    def allows(self, cell: Cell, number: float) -> bool:
        """Whether it is in `right(cell)`."""
        return self._key.allows(cell, number)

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

    @cached_property
    def _values(self) -> set[Cell]:
        return {cell for naming in self._namings for cell in naming.work.values.values()}

    def _suspects(self, cells: Sequence[Cell]) -> list[Mistake]:
        """For the last of `cells`. Who forgets an activation does not go on to differentiate it."""
        found = list(dict.fromkeys(x for cell in cells for x in self._mistakes_at.get(cell, ())))
        if cells[-1] not in self._values:
            found = [x for x in found if x.name != "missing activation"]
        return found if len(found) <= MAX_SUSPECTS else [x for x in found if len(x.slips) > 1]

    def fitting(self, attempt: Attempt, cell: Cell, number: float) -> dict[Mistake, int]:
        """The mistakes since the last written numbers that give `number`, and how well."""
        unseen = behind(cell, attempt.written)
        within, found = set(unseen), {}
        ends = (x for span in self._key.possible(cell) for x in span)
        reach = max((abs(x - cell.number) for x in ends), default=0)
        reach += 2 * closeness(self.digits) * abs(number)
        for mistake in self._suspects(unseen):
            exact = (redo.planted(mistake, within).get(cell, nan) for redo in attempt.exact)
            if any(abs(x - number) <= reach for x in exact):
                found[mistake] = attempt.outcomes(mistake, [cell], within)[cell].fit(number)
        return {mistake: fit for mistake, fit in found.items() if fit}

    def shortened(self, number: float) -> list[float]:
        """What too few digits make of it, if that is still near."""
        found = (spans.rounded(number, digits) for digits in range(1, self.digits))
        return [x for x in found if 0 < abs(x - number) <= 0.1 * abs(number)]

    def told(self, question: Question, mistakes: Sequence[Mistake], *more: str) -> Feedback:
        """`more` are mistakes that have no place in the graph."""
        places: dict[str, list[Place]] = {}
        panel = "value" if question.kind == "value" else "grad"
        for mistake in mistakes:
            own = mistake.slips.get(question.cell)
            for slip in [own] if own else self._felt(mistake, question.cell):
                places.setdefault(mistake.name, []).append(self._place(slip.place, panel))
        places |= {name: [] for name in more}
        return on_wrong_answer(question, self.text_of(question), places, self.digits, self.say)

    def _felt(self, mistake: Mistake, cell: Cell) -> list[Slip]:
        """Of a habit's slips, those that lead to `cell` in its own pass, forward or back."""
        slips = list(mistake.slips.values())
        if len(slips) == 1:
            return slips
        if self._near[0] is not cell:  # one question's many ranges ask in a row
            self._near = cell, set(behind(cell, () if cell in self._values else self._values))
        near = self._near[1]
        return [slip for slip in slips if slip.cell in near] or slips

    def _place(self, nodes: Sequence[Node], panel: str) -> Place:
        graph = nodes[-1].graph
        graphs = ((x, y) for x in self._namings for y in (x.snapshot, x.snapshot.by_operation))
        naming = next(x for x, snapshot in graphs if snapshot.node_of is graph)
        titles = dict(map(naming.title, nodes))
        shown = list(titles.values())
        keys = [key for x in shown for key in naming.picture(x, x.key, panel)]
        keys += [edge.key for edge in shown[-1].edges_from.get(shown[0], [])]
        return Place(tuple(titles), tuple(keys))

    def text_of(self, question: Question) -> str:
        if not question.lap:
            return question.text
        return self.say("mark_in_pass", symbol=question.text, number=question.lap + 1)

    # For pages and homework

    @cached_property
    def all_shown(self) -> Attempt:
        """The work of someone who takes each earlier number from the walkthrough."""
        attempt = self.attempt()
        for x in self.questions:
            attempt.written[x.cell] = Written(spans.rounded(x.answer, self._shown_digits), True)
        return attempt

    def names_in(self, lap: int) -> Mapping[Node, Name]:
        """What the steps of that pass call its nodes."""
        return self._namings[lap].names

    @cached_property
    def _slopes(self) -> dict[Cell, list[Link]]:
        found: dict[Cell, list[Link]] = {}
        for work in (naming.work for naming in self._namings):
            is_forward = work.derivatives.get(work.snapshot.output.value) is not work.one
            found |= {x.cell: [*x.links] for x in work.totals if is_forward}
            found |= {x.product: [x] for x in work.links if is_forward or x.known is work.one}
            found |= {x.local: [x] for x in work.links}
        return found

    def slopes_in(self, question: Question) -> list[tuple[Node, Node]]:
        """(target, source) of each local derivative that it is the first to need."""
        return [
            (x.target, x.source)
            for x in self._slopes.get(question.cell, ())
            if x.known.number or x.local is question.cell
        ]

    @cached_property
    def _before(self) -> dict[Cell, Cell]:
        changes = (x for naming in self._namings for x in naming.work.changes.values())
        return {new: old for x in changes for new, old in zip(x.after, x.before, strict=False)}

    def before(self, question: Question) -> float | None:
        """The number that an update replaces."""
        old = self._before.get(question.cell) if question.kind == "update" else None
        return old.number if old else None

    def ranges(self, key: str, shown: bool = False) -> Ranges:
        """For one answer alone; or with the earlier answers `shown`, as in a quiz."""
        question = self.question(key)
        cell, attempt = question.cell, self.all_shown if shown else self.attempt()
        unseen, right = behind(cell, attempt.written), self._key.possible(cell)
        if not shown or self._ranks.get(cell, 0) <= CARRIED:
            right = self.right(cell)
        within, found, lucky = set(unseen), [], []
        for mistake in self._suspects(unseen):
            for outcome in attempt.outcomes(mistake, [cell], within).values():
                found += [(span, 1, mistake) for span in outcome.near]
                found += [(span, 2, mistake) for span in outcome.tried]
            number = nan if shown else attempt.exact[0].planted(mistake, within).get(cell, nan)
            if spans.holds(right, number) and self._matters(mistake, [cell], self._nudged):
                lucky.append(mistake.name)
        short = [span for x in self.shortened(cell.number) for span in spans.accepted((x, x), 9)]
        if shown:
            right = self._narrowed(cell, right, [x[0] for x in found])
        ends = {x for span in (*right, *short, *(x[0] for x in found)) for x in span}
        tell = cache(partial(self.told, question))
        wrong: list[Range] = []
        # Between two ends that only noise sets apart lies no number. 0 has no noise about it.
        pieces = [x for x in pairwise(sorted(ends)) if not isclose(*x, rel_tol=spans.NOISE)]
        for low, high in sorted(pieces + [(0.0, 0.0)] * (0 in ends)):
            middle = (low + high) / 2
            fits = {x: fit for (a, b), fit, x in found if a <= middle <= b}
            best = max(fits.values(), default=0)
            fitting = [x for x in fits if fits[x] == best]
            more = [TOO_SHORT] * spans.holds(short, middle)
            if (fitting or more) and not spans.holds(right, middle):
                told = tell(tuple(fitting), *more)
                if wrong and wrong[-1][1:] == (low, told):
                    low = wrong.pop().low
                wrong.append(Range(low, high, told))
        return Ranges(right, wrong, self.told(question, []), tuple(dict.fromkeys(lucky)))

    def _narrowed(self, cell: Cell, right: list[Span], mistaken: Iterable[Span]) -> list[Span]:
        """Rounding from the very start can come to almost anything after a long calculation.

        Who has the earlier numbers on show drifts less, and not onto a mistake's number.
        """
        number, near = cell.number, abs(cell.number) * 10.0 ** (1 - self.digits)
        far = [(-inf, number - DRIFT * near), (number + DRIFT * near, inf)]
        far *= self._ranks.get(cell, 0) > CARRIED
        doubtful = spans.without([*mistaken, *far], [(number - near, number + near)])
        own = spans.without(right, doubtful)
        return spans.merged([*own, *self.all_shown.unaided.accepted(cell)])

    def lucky(
        self, keys: Iterable[str] | None = None, exact: Collection[Value] = ()
    ) -> tuple[str, ...]:
        """The mistakes that get all of `keys` right with these given numbers, and not with others.

        With x = 1, leaving out the local derivative of w·x is one. The `exact` leaves could
        have no other numbers, as a label of 0 or 1 could not, so what they hide is not luck.
        """
        return tuple(self.each_lucky(keys, exact))

    def each_lucky(
        self, keys: Iterable[str] | None, exact: Collection[Value], likely: Collection[str] = ()
    ) -> Iterator[str]:
        """The same one by one, for a search that needs only one. `likely` names go first."""
        asked = self.questions if keys is None else map(self.question, keys)
        cells, redo = {x.cell for x in asked}, self.attempt().exact[0]
        given = self._namings[0].work.values
        moved = {*given.values()} - {given.get(x) for x in exact}
        nudged = Nudged(self._sheet, moved, 0.01) if exact else self._nudged
        found: set[str] = set()
        for mistake in sorted(self._mistakes, key=lambda x: x.name not in likely):
            if mistake.name not in found:
                reached = redo.planted(
                    mistake, unless=lambda x, y: x in cells and not self.allows(x, y)
                )
                if reached and self._matters(mistake, cells.intersection(reached), nudged):
                    found.add(mistake.name)
                    yield mistake.name

    @cached_property
    def _nudged(self) -> Nudged:
        return Nudged(self._sheet, None, 0.01)

    def _matters(self, mistake: Mistake, cells: Iterable[Cell], redo: Nudged) -> bool:
        found = redo.planted(mistake)
        return any(not isclose(found[x], redo.used(x), abs_tol=1e-13) for x in cells if x in found)
