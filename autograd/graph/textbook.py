"""The built-in losses and softmax, shown as a textbook writes them.

They are computed by formulas that cannot overflow, which teach nothing. Each leaves a note on its
result, and a snapshot swaps the noted stretch of the graph for the textbook's operations. Where
floats cannot follow those, as with a logit of 1000, it shows one gate in their place.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from math import isclose
from typing import Any, NamedTuple

from stepgrad.autograd.backward import gradients, topological_order
from stepgrad.autograd.machinery.base import FIELDS, numbers_of, write_numbers
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.machinery.modes import RECORD, current_mode, using
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, apply, constant

Formula = Callable[[list[Value], list[Value]], Sequence[Value]]  # (predictions, targets) -> results
MAX_GATES = 2500  # edges; a larger softmax of extreme logits is shown as it is computed
_SAFE = 1e100  # past this size, or below its inverse, a derivative may leave the range of floats


class Form(NamedTuple):
    """Two ways to the same results. `written` may label its probabilities p, or p0, p1, ..."""

    name: str
    computed: Formula
    written: Formula
    takes_class: bool = False  # whether its target is an index, which is no input of any node


class Call:
    """One use of a `Form`, with the numbers as they were then."""

    __slots__ = ("form", "labels", "numbers", "predictions", "targets")

    def __init__(self, form: Form, predictions: list[Value], targets: list[Value]) -> None:
        self.form, self.predictions, self.targets = form, predictions, targets
        self.numbers = numbers_of(predictions + targets)
        self.labels: Sequence[str] = ()  # of all its results, if the user has named them


class _Noted(tuple[float, ...]):
    """A result's `recorded`, which also says what it is the result of."""

    call: Call
    place: int

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def compute(form: Form, predictions: list[Value], targets: list[Value]) -> Sequence[Value]:
    """The results by the safe formula, noted for a snapshot to find."""
    results = form.computed(predictions, targets)
    if current_mode.get().can_be_shown:
        call = Call(form, predictions, targets)
        for place, result in enumerate(results):
            note_result(result, call, place)
    return results


def note_result(result: Value, call: Call, place: int) -> None:
    result.recorded = note = _Noted(result.recorded)
    note.call, note.place = call, place


def result_of(value: Value) -> tuple[Call, int] | None:
    """The call that gave it, and its place among that call's results."""
    return (note.call, note.place) if isinstance(note := value.recorded, _Noted) else None


def keep_labels(results: Sequence[Value]) -> None:
    """Show all the results of one call under their labels, even those that nothing uses."""
    if isinstance(note := getattr(results[0], "recorded", None), _Noted):
        note.call.labels = [result.label for result in results]


class Rewriting:
    """A graph in the textbook's operations. The user's own Values are left as they are.

    order     each Value after its inputs
    stand_in  the user's Value -> the one in its place, for all that follow a noted call
    made      the operations and targets that are the textbook's, and not the user's
    results   for each call, its results as they are shown; some may not lead to the output
    """

    def __init__(self, order: list[Value]) -> None:
        self.order = order
        self.stand_in: dict[Value, Value] = {}
        self.results: dict[Call, Sequence[Value]] = {}
        self.made: set[Value] = set()
        noted: dict[Call, dict[int, Value]] = {}
        for value in order:
            if type(note := value.recorded) is _Noted and value.rule:
                noted.setdefault(note.call, {})[note.place] = value
        if not noted:
            return
        usual = {x for each in noted.values() for at, x in each.items() if x.label == f"p{at}"}
        self._stems = {x.label.rstrip("0123456789[],") for x in order if x not in usual}
        self._calls = Counter(call.form for call in noted)
        self._seen: Counter[Form] = Counter()
        self._places: dict[Call, int] = {}
        self._letters = {x: self._free_letter(x + others) for x, others in ("pq", "yt")}
        firsts = {next(iter(results.values())): call for call, results in noted.items()}
        for value in order:
            if value in firsts:
                self._rewrite(firsts[value], noted[firsts[value]], value)
            if value not in self.stand_in and not self.stand_in.keys().isdisjoint(value.inputs):
                self.stand_in[value] = self._rewired(value)
        self.order = topological_order(self.stand_in.get(order[-1], order[-1]))

    @property
    def losses(self) -> dict[Value, Call]:
        """The results that are losses, which a softmax's are not."""
        return {results[0]: call for call, results in self.results.items() if call.targets}

    @property
    def letters(self) -> dict[Value, str]:
        """What books call each loss, a prediction that is a sigmoid, and that sigmoid's input."""
        found = dict.fromkeys(self.losses, "L")
        for call in self.losses.values():
            for a in (self.stand_in.get(x, x) for x in call.predictions if x.op == "sigmoid"):
                found |= {z: "z" for z in a.inputs if z.rule} | {a: "a"}
        return found

    def user_wrote(self, op: str) -> bool:
        return any(value.op == op and value not in self.made for value in self.order)

    def _free_letter(self, letters: str) -> str:
        return next((x for x in letters if x not in self._stems), letters[0])

    def label(self, label: str, call: Call) -> str:
        """p0 for one call; p0[1], p0[2], ... for those of a batch."""
        place = f"[{self._places[call]}]" if self._calls[call.form] > 1 else ""
        return self._letters[label[0]] + label[1:] + place

    def _rewired(self, value: Value) -> Value:
        copy = object.__new__(Value)
        for name in FIELDS:
            setattr(copy, name, getattr(value, name))
        copy.inputs = tuple([self.stand_in.get(x, x) for x in value.inputs])
        copy.recorded = tuple(value.recorded)
        return copy

    def _rewrite(self, call: Call, used: dict[int, Value], first: Value) -> None:
        leaves = [constant(number) for number in call.numbers]
        with using(RECORD):
            results = _written(call, leaves, used) or _gates(call, leaves)
        if not results:
            return
        self.results[call] = results
        self._seen[call.form] += 1
        self._places[call] = self._seen[call.form]
        made = topological_order(*results)
        self.made.update(made)
        sources = dict(zip(leaves, call.predictions + call.targets, strict=True))
        for place, value in used.items():
            results[place].label = value.label or results[place].label
        own = {results[place] for place, value in used.items() if value.label}
        for at, value in enumerate(made, 1):
            # They take the place of the first result in the order of the forward pass.
            value.created = first.created - 1 + at / (len(made) + 1)  # type: ignore[assignment]
            if value.rule:
                value.scope = first.scope
            if value.label and value not in own:
                value.label = self.label(value.label, call)
        targets = leaves[len(call.predictions) :] * (not call.form.takes_class)
        for place, leaf in enumerate(targets, 1):
            if sources[leaf].role == "constant" and not sources[leaf].label:
                leaf.label = self.label(f"y{place}" if len(targets) > 1 else "y", call)
                del sources[leaf]
        sources = {leaf: self.stand_in.get(x, x) for leaf, x in sources.items()}
        for value in made:
            value.inputs = tuple([sources.get(x, x) for x in value.inputs])
        for place, value in used.items():
            shown = self.stand_in[value] = results[place]
            shown.recorded = (value.recorded[0], *shown.recorded[1:])
            write_numbers([shown], shown.recorded[:1])


def _written(call: Call, leaves: list[Value], used: dict[int, Value]) -> Sequence[Value]:
    """Nothing if the textbook's formula loses its digits at these numbers."""
    n = len(call.predictions)
    try:
        results = call.form.written(leaves[:n], leaves[n:])
    except NumericalError:
        return ()
    agrees = all(isclose(results[i].data, x.recorded[0], rel_tol=1e-11) for i, x in used.items())
    powers = (x.data for x in topological_order(*results) if x.op in ("exp", "sigmoid"))
    return results if agrees and all(1 / _SAFE < x < _SAFE for x in powers) else ()


def _gates(call: Call, leaves: list[Value]) -> Sequence[Value]:
    """One node for each result, which computes it and its derivatives the safe way."""
    form, n = call.form, len(call.predictions)
    inputs = leaves[:n] if form.takes_class else leaves
    outputs = 1 if call.targets else n
    if outputs > 1 and outputs * n > MAX_GATES:
        return ()

    def gate(place: int) -> Value:
        def run(numbers: Sequence[float]) -> tuple[Value, list[Value]]:
            xs = [Value(x) for x in (*numbers, *call.numbers[len(numbers) :])]
            with using(RECORD):
                return form.computed(xs[:n], xs[n:])[place], xs[: len(numbers)]

        def partials(out: float, *numbers: float) -> tuple[float, ...]:
            result, xs = run(numbers)
            grads = gradients(result)
            return tuple(grads.get(x, 0.0) for x in xs)

        name = form.name + (str(place) if outputs > 1 else "")
        result = apply(Rule(name, lambda *xs: run(xs)[0].data, partials, arity=None), tuple(inputs))
        result.label = "" if call.targets else f"p{place}"
        return result

    return [gate(place) for place in range(outputs)]
