"""The work redone from a learner's own numbers: within honest rounding, or with a mistake."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import cached_property
from heapq import heapify, heappop, heappush
from math import isclose, isfinite
from typing import Generic, NamedTuple, TypeVar

from stepgrad.autograd.teaching.marking import spans
from stepgrad.autograd.teaching.marking.cells import Cell, attempted, behind, either
from stepgrad.autograd.teaching.marking.drift import Drift
from stepgrad.autograd.teaching.marking.mistakes import Mistake
from stepgrad.autograd.teaching.marking.spans import Span

Found = TypeVar("Found")


class Written(NamedTuple):
    """A learner's number. The work goes on from it, whether it is right or not."""

    number: float
    is_right: bool


class Work(dict[Cell, Written]):
    """All that a learner has written so far."""

    is_astray = False  # whether any of it is not right


class Sheet(NamedTuple):
    """What all attempts at one walkthrough share.

    digits     those that it asks for
    questions  the cells that it asks for
    """

    digits: int
    questions: Container[Cell]


class _Redo(Generic[Found]):
    """Works out each cell once, and only when it is needed. Ask for answers in their order."""

    def __init__(self, sheet: Sheet, written: Work) -> None:
        self.sheet, self.written = sheet, written
        self._used: dict[Cell, Found] = {}

    def _work(self, cell: Cell) -> Found:
        raise NotImplementedError

    def _passed_on(self, cell: Cell) -> Found:
        raise NotImplementedError

    def used(self, cell: Cell) -> Found:
        """What later cells take for it."""
        used = self._used
        if cell not in used:
            for x in [cell] if cell in self.written else behind(cell, used, self.written):
                used[x] = self._passed_on(x)
        return used[cell]


class Honest(_Redo[Span]):
    """Spans. Where a wrong number sets two formulas apart, `way` picks the first or the last."""

    may_look = True

    def __init__(
        self, sheet: Sheet, written: Work, key: Honest | None = None, way: int = 0
    ) -> None:
        super().__init__(sheet, written)
        self.key, self.way = key, way
        self._astray: set[Cell] = set()
        self._possible: dict[Cell, list[Span]] = {}
        self._accepted: dict[Cell, list[Span]] = {}

    def possible(self, cell: Cell) -> list[Span]:
        """The answers if all roundings may push the same way. Quicker than `accepted`."""
        if cell not in self._possible:
            self._possible[cell] = self._answers(cell, self._work(cell))
        return self._possible[cell]

    def accepted(self, cell: Cell) -> list[Span]:
        """Those of the `possible` answers that rounding does reach."""
        if cell not in self._accepted:
            low, high = self._work(cell)
            near = closeness(self.sheet.digits)
            if high - low > near * abs(low + high):
                least, most = self._drift.reach(cell, near)
                low, high = max(low, least), min(high, most)
            self._accepted[cell] = self._answers(cell, (low, high))
        return self._accepted[cell]

    def allows(self, cell: Cell, number: float) -> bool:
        """Whether it is `accepted`."""
        return spans.holds(self.possible(cell), number) and spans.holds(self.accepted(cell), number)

    def is_misled(self, cell: Cell) -> bool:
        """Whether it is worked out from a number that is not right."""
        self.possible(cell)
        return cell in self._astray

    @cached_property
    def _drift(self) -> Drift:
        return Drift(self.sheet.digits, self.used, self.written)

    def _answers(self, cell: Cell, span: Span) -> list[Span]:
        found = spans.accepted(span, self.sheet.digits)
        if not cell.number and cell not in self._astray:  # a calculator's cos(π/2)
            return spans.merged([*found, (-1e-12, 1e-12)])
        return found

    def _work(self, cell: Cell) -> Span:
        if not cell.function:
            return cell.number, cell.number
        inputs = [self.used(x) for x in cell.inputs]
        if self._astray.isdisjoint(cell.inputs):
            found = spans.worked(cell, inputs, self.sheet.digits)
            return spans.hull([found, (cell.number, cell.number)])
        if cell not in self.written or not self.written[cell].is_right:
            self._astray.add(cell)
        if cell.function is either:
            astray = [x for x in cell.inputs if x in self._astray]
            return self.used(astray[self.way])
        return spans.worked(cell, inputs, self.sheet.digits)

    def _passed_on(self, cell: Cell) -> Span:
        digits = self.sheet.digits
        if cell not in self.written:
            if not cell.function and spans.is_typed(cell.number):
                return cell.number, cell.number
            return spans.widened(*self._work(cell), digits)
        # They may have gone on from more digits than they wrote, or from fewer.
        number, is_right = self.written[cell]
        half = spans.unit(number, max(digits, spans.digits_in(number))) / 2
        low, high = number - half, number + half
        if not is_right:
            self._astray.add(cell)
            return spans.hull([(low, high), spans.widened(number, number, digits)])
        assert self.key
        if not self.written.is_astray:
            least, most = self.key.used(cell)
            low, high = max(low, least), min(high, most)
        shown = cell.number if self.may_look else number
        ends = min(number, shown), max(number, shown)
        return spans.hull([(low, high), spans.widened(*ends, digits)])


class Unaided(Honest):
    """For a learner who goes on from their own numbers, and never from those on show."""

    may_look = False


class Habit(NamedTuple):
    """One way to work: which cells are rounded, and whether by the last formula on offer."""

    rounds: str  # "nothing", "questions", "steps" or "everything"
    other_way: bool = False
    more_digits: int = 0


EXACT = Habit("nothing"), Habit("nothing", True)
ROUNDED = (
    Habit("questions"),
    Habit("steps"),
    Habit("everything"),
    Habit("everything", more_digits=1),
    Habit("steps", True),
)


class Worked(_Redo[float]):
    """Single numbers, as a learner of one habit gets them."""

    def __init__(self, sheet: Sheet, written: Work, habit: Habit) -> None:
        super().__init__(sheet, written)
        self.habit = habit
        self._astray: set[Cell] = set()

    def _rounded(self, cell: Cell, number: float) -> float:
        rounds, digits = self.habit.rounds, self.sheet.digits + self.habit.more_digits
        if rounds == "nothing" or (not cell.function and spans.is_typed(number)):
            return number
        if not cell.function:
            return spans.rounded(number, max(digits, self.sheet.digits + (rounds != "everything")))
        is_kept = cell in self.sheet.questions or (rounds == "steps" and cell.is_step)
        is_kept = is_kept or rounds == "everything"
        return spans.rounded(number, digits) if is_kept else number

    def _way(self, cell: Cell, changed: Container[Cell]) -> Cell:
        if self.habit.other_way:
            return cell.inputs[-1]
        return next((x for x in cell.inputs if x in changed), cell.inputs[0])

    def _work(self, cell: Cell) -> float:
        numbers = [self.used(x) for x in cell.inputs]
        if not self._astray.isdisjoint(cell.inputs):
            self._astray.add(cell)
        elif not cell.function or self.habit.rounds == "nothing":
            return cell.number
        assert cell.function
        if cell.function is either:
            return self.used(self._way(cell, self._astray))
        return attempted(cell.function, numbers)

    def _passed_on(self, cell: Cell) -> float:
        if cell not in self.written:
            return self._rounded(cell, self._work(cell))
        number, is_right = self.written[cell]
        if not is_right:
            self._astray.add(cell)
        return cell.number if is_right and self.habit.rounds == "nothing" else number

    def plain(self, cell: Cell) -> float:
        """Without a mistake."""
        return self._work(cell)

    def planted(
        self,
        mistake: Mistake,
        within: Container[Cell] | None = None,
        unless: Callable[[Cell, float], bool] | None = None,
    ) -> dict[Cell, float]:
        """What it makes of each cell that it reaches. It goes no further than a written number.

        It gives up, with nothing, at a cell and a number for which `unless` holds.
        """
        slips, used = mistake.slips, self.used
        queue = [(x.index, x) for x in slips if within is None or x in within]
        queued = {x for _, x in queue}
        found: dict[Cell, float] = {}
        changed: dict[Cell, float] = {}
        heapify(queue)
        while queue:
            cell = heappop(queue)[1]
            slip = slips.get(cell)
            function, inputs = (
                (slip.function, slip.inputs) if slip else (cell.function, cell.inputs)
            )
            assert function
            if function is either:
                inputs = [self._way(cell, changed)]
            number = attempted(function, [changed[x] if x in changed else used(x) for x in inputs])
            if unless and unless(cell, number):
                return {}
            found[cell] = number
            if cell not in self.written:
                changed[cell] = self._rounded(cell, number)
                for x in cell.users:
                    if x not in queued and (within is None or x in within):
                        queued.add(x)
                        heappush(queue, (x.index, x))
        return found


class Nudged(Worked):
    """The calculation on slightly other given numbers, which tells a rule from a coincidence."""

    def __init__(self, sheet: Sheet, moved: Container[Cell] | None, size: float) -> None:
        super().__init__(sheet, Work(), EXACT[0])
        self.moved, self.size = moved, size

    def _work(self, cell: Cell) -> float:
        if cell.function or cell.is_fixed or not (self.moved is None or cell in self.moved):
            return super()._work(cell)
        self._astray.add(cell)
        share = 0.5 + len(self._used) * 0.6180339887 % 1  # no two alike
        return cell.number + self.size * share * (abs(cell.number) or 1.0)


class Outcome(NamedTuple):
    """A mistake's numbers by the habits that were tried, and those `near` enough for others."""

    tried: list[Span]
    near: list[Span]

    def fit(self, number: float) -> int:
        """2 is better than 1, and 0 is none."""
        return spans.holds(self.near, number) + spans.holds(self.tried, number)


class Attempt:
    """One learner's numbers, which are added to `written` in the order of the cells."""

    def __init__(self, sheet: Sheet, key: Honest) -> None:
        self.sheet, self.written = sheet, Work()
        self.honest = [Honest(sheet, self.written, key, way) for way in (0, -1)]
        self.unaided = Unaided(sheet, self.written, key)
        self.exact = [Worked(sheet, self.written, habit) for habit in EXACT]
        self.rounded = [Worked(sheet, self.written, habit) for habit in ROUNDED]

    def follows(self, cell: Cell, number: float) -> bool:
        """Whether right working from the earlier numbers can give this one."""
        return any(redo.allows(cell, number) for redo in self.honest)

    def outcomes(
        self, mistake: Mistake, cells: Iterable[Cell], within: Container[Cell] | None = None
    ) -> dict[Cell, Outcome]:
        """What someone who makes `mistake` writes for each of `cells` that it reaches."""
        tries = {redo: redo.planted(mistake, within) for redo in (*self.exact, *self.rounded)}
        first, other = self.exact
        found = {}
        for cell in filter(tries[first].__contains__, cells):
            # The last formula on offer may go round the mistake.
            goes_round = isclose(tries[other][cell], other.plain(cell))
            made = (
                x[cell] for redo, x in tries.items() if not (redo.habit.other_way and goes_round)
            )
            found[cell] = _around([x for x in made if isfinite(x)], self.sheet.digits)
        return found


def _around(numbers: list[float], digits: int) -> Outcome:
    """Numbers that lie close stand for their neighbours too, which other habits would give.

    Spans would hold every habit, but are so wide that some mistake would fit most numbers.
    """
    groups: list[Span] = []
    for x in sorted(numbers):
        if groups and x - groups[-1][1] <= closeness(digits) * abs(x):
            groups[-1] = groups[-1][0], x
        else:
            groups.append((x, x))
    wider = ((low - (high - low) / 2, high + (high - low) / 2) for low, high in groups)
    tried = spans.merged(span for x in set(numbers) for span in spans.accepted((x, x), digits))
    near = (span for group in wider for span in spans.accepted(group, digits))
    return Outcome(tried, spans.merged([*near, *tried]))


def closeness(digits: int) -> float:
    """How far apart, as a share, two ways of rounding may leave one mistake."""
    return min(50 * 10.0**-digits, 0.2)
