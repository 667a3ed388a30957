"""The search for numbers that are friendly, fair and different for each student."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from math import prod
from random import Random
from typing import Any, NamedTuple

from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.machinery.comparisons import choice_of
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.teaching.marking import Marker
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain
from stepgrad.autograd.value import Value
from stepgrad.homework.graphs import Shape, described
from stepgrad.homework.problem import Problem, asked

MAX_NODES = 1000
NEAR = 0.01  # of the numbers that lead to a kink: rounding could cross so small a gap
FLAT = {"tanh": 0.05} | dict.fromkeys(("sigmoid", "softplus", "elu", "atan", "erfc"), 0.02)
CERTAIN = 0.98  # a softmax that gives one class more is saturated
VANISHED = 1e-3


class Variant(NamedTuple):
    drawn: Sequence[float]  # one for each of the problem's variables
    shape: Shape
    leaves: list[float]
    answers: tuple[float, ...]


class Search:
    """The first variant that it looks at settles `keys` and the `detail` in `options`."""

    def __init__(
        self, problem: Problem, ask: str | Iterable[str] | None, options: Mapping[str, Any]
    ) -> None:
        self.problem, self.options = problem, dict(options)
        self.ask = ask if ask is None or isinstance(ask, str) else list(ask)
        self.keys: list[str] = []
        self.unseen: tuple[str, ...] = ()  # the mistakes that the teacher's fixed numbers hide
        self._shapes: list[Shape] = []
        self._lucky: Counter[str] = Counter()

    def variants(self, count: int, seed: int) -> list[Variant]:
        """From the roundest numbers that give enough."""
        random, ranges = Random(seed), self.problem.variables.values()
        steps = sorted({step for x in ranges for step in x.steps} or {Decimal(1)}, reverse=True)
        # 0 and ±1 so often hide a mistake, or make two look alike, that they are tried last.
        levels = [[x.plain(step) for x in ranges] for step in steps]
        levels.append([x.levels[-1] for x in ranges])
        sizes = [prod(map(len, choices)) for choices in levels]
        if sizes[-1] < count:
            raise _too_few(f"{sizes[-1]:,} different variants", count)
        found: dict[tuple[str, ...], Variant] = {}
        tried: set[Sequence[float]] = set()
        reasons: Counter[str] = Counter()
        for choices, size in zip(levels, sizes, strict=True):
            is_last = choices is levels[-1]
            is_finest = is_last or choices is levels[-2]
            if size < 2 * count and not is_finest:
                continue
            patience, reward = (400, 50) if is_finest else (20, 4)
            for drawn in _shuffled(choices, random):
                if drawn in tried:
                    continue
                tried.add(drawn)
                variant = self._tried(drawn)
                if isinstance(variant, str):
                    reasons[variant] += 1
                elif found.setdefault(_rounded(variant.answers), variant) is not variant:
                    reasons["the answers are another student's"] += 1
                else:
                    patience += reward
                if len(found) == count:
                    return random.sample(list(found.values()), count)
                if not (patience := patience - 1):
                    break
        why = "; ".join(f"in {n:,} {reason}" for reason, n in reasons.most_common(3))
        raise _too_few(f"{len(found):,} fair variants in {len(tried):,} tried ({why})", count)

    def _tried(self, drawn: Sequence[float]) -> Variant | str:
        """The variant, or what is wrong with it."""

        def judged(output: Value, leaves: list[Value]) -> Variant | str:
            if fault := _fault(Snapshot(output)):
                return fault
            walk = explain(output, **self.options)
            if not self.keys:
                self.keys, self.options["detail"] = asked(walk, self.ask), walk.detail
            return self._judged(walk, drawn, output, leaves)

        try:
            found: Variant | str = self.problem.look(drawn, judged)
        except NumericalError:
            return "the result is undefined"
        return found

    def _judged(
        self, walk: Walkthrough, drawn: Sequence[float], output: Value, leaves: list[Value]
    ) -> Variant | str:
        marker: Marker = walk.marker
        try:
            questions = [marker.question(key) for key in self.keys]
        except ValueError:
            return "another branch is taken, which has other steps"
        gradients = [x.answer for x in questions if x.kind == "gradient"]
        if gradients and not any(gradients):
            return "the gradient is zero or nearly so"
        ranges = list(zip(leaves, self.problem.variables.values(), strict=True))
        labels = [x for x, each in ranges if each.is_label]
        labels += [x for x in walk.snapshot.textbook.made if not x.rule]  # a loss's targets
        varied = {x for x, each in ranges if not each.is_fixed}
        fixed = [x for x in walk.snapshot.by_operation.node_of if not x.rule and x not in varied]
        likely = dict(self._lucky.most_common(3))
        if lucky := next(marker.each_lucky(self.keys, labels + fixed, likely), None):
            self._lucky[lucky] += 1
            return f"the mistake {lucky!r} gives the right answers by luck"
        shape, numbers = described(output)
        if not self._shapes:
            self.unseen = marker.lucky(self.keys, labels)
        if shape not in self._shapes:
            self._shapes.append(shape)
        shape = self._shapes[self._shapes.index(shape)]  # one copy for all
        return Variant(drawn, shape, numbers, tuple(x.answer for x in questions))


def _too_few(what: str, count: int) -> ValueError:
    return ValueError(
        f"these ranges give only {what}, and {count:,} are needed; "
        "widen a range, vary another number, or give a finer step, as in w=-2..2:0.01"
    )


def _rounded(answers: Iterable[float]) -> tuple[str, ...]:
    return tuple(f"{x + 0.0:.9g}" for x in answers)


def _shuffled(choices: Sequence[Sequence[float]], random: Random) -> Iterator[tuple[float, ...]]:
    """Every combination once, in random order. Only the swaps of the shuffle are kept."""
    size, moved = prod(map(len, choices)), dict[int, int]()
    for first in range(size):
        other = random.randrange(first, size)
        index, moved[other] = moved.get(other, other), moved.get(first, first)
        drawn = []
        for numbers in choices:
            index, place = divmod(index, len(numbers))
            drawn.append(numbers[place])
        yield tuple(drawn)


def _fault(snapshot: Snapshot) -> str:
    nodes = snapshot.nodes
    if len(nodes) > MAX_NODES:
        raise ValueError(
            f"this graph has {len(nodes):,} nodes; the limit for homework is {MAX_NODES:,}"
        )
    if not all(abs(x.grad) < float("inf") for x in nodes if x.role != "constant"):
        return "a gradient is undefined"
    if any(map(_is_at_kink, nodes)):
        return "an input is at a kink"
    if any(_is_saturated(x, snapshot) for x in nodes if x.reached):
        return "a function is saturated"
    slopes = [abs(x.grad) for x in nodes if not x.rule and x.role != "constant"]
    if not slopes:
        raise ValueError("the result depends on no variable, so there is no gradient to ask for")
    return "the gradient is zero or nearly so" * (max(slopes) < VANISHED)


def _is_at_kink(node: Node) -> bool:
    if node.op == "where":
        choice = choice_of(node.inputs[0].value)
        return choice is not None and _is_tie(choice.test)
    if not node.rule or not node.rule.kinks or all(x.role == "constant" for x in node.inputs):
        return False
    size = max(abs(x.data) for source in node.inputs for x in (source, *source.inputs))
    return bool(abs(node.rule.kinks(*node.recorded[1:])) <= NEAR * size)


def _is_tie(test: Any) -> bool:
    """Whether a comparison, or one of several that are joined, could go either way."""
    if not isinstance(test, tuple):
        return False
    sides = [x.data if isinstance(x, Value) else x for x in test[1:]]
    if len(sides) != 2 or any(isinstance(x, tuple | bool) for x in sides):
        return any(map(_is_tie, sides))
    return bool(abs(sides[0] - sides[1]) <= NEAR * max(map(abs, sides)))


def _is_saturated(node: Node, snapshot: Snapshot) -> bool:
    if node.op in FLAT:
        return abs(node.edges[0].local) < FLAT[node.op]
    if node.op not in ("add", "total") or not any(x.op == "exp" for x in node.inputs):
        return False
    # The sum below the line of a softmax, or of a sigmoid that is written out.
    divides = any(x.op == "truediv" and x.inputs[1] is node for x in snapshot.users[node])
    terms = [x.data for x in node.inputs]
    return divides and min(terms) > 0 and max(terms) > CERTAIN * node.data
