"""What is set: a formula or a function with a range for each number, and the blanks to ask."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.teaching.marking import Question
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.autograd.value import Value, constant
from stepgrad.formula import parse
from stepgrad.homework.ranges import Choices, Range, read_range
from stepgrad.tabular.messages import listed

ONE_PAGE = 20  # blanks
MAX_BLANKS = 200


class Problem:
    """`variables` are names, or Values that exist already, such as a network's weights."""

    def __init__(
        self,
        source: str | Callable[..., Value],
        numbers: Mapping[Any, Choices],
        data: Collection[str],
    ) -> None:
        self.source, self.data = source, [data] if isinstance(data, str) else list(data)
        self.variables: dict[str | Value, Range] = {}
        for key, choices in numbers.items():
            if isinstance(key, str):
                self.variables[key] = read_range(key, choices)
            elif isinstance(source, str):
                raise TypeError("a formula's variables go by their names")
            else:
                self.variables |= dict.fromkeys(_leaves(key), read_range("weights", choices))
        self.names = [x for x in self.variables if isinstance(x, str)]
        if unknown := [name for name in self.data if name not in self.names]:
            raise ValueError(f"{listed(unknown)} is not among the variables, {listed(self.names)}")

    def look(self, numbers: Sequence[float], at: Callable[[Value, list[Value]], Any]) -> Any:
        """`at(output, leaves)` with these numbers. The teacher's Values then get theirs back."""
        pairs = list(zip(self.variables, numbers, strict=True))
        kept = {x: x.data for x in self.variables if isinstance(x, Value)}
        try:
            for key, number in pairs:
                if isinstance(key, Value):
                    key.data = number
            with using(RECORD):
                output, named = self._built({x: n for x, n in pairs if isinstance(x, str)})
                return at(output, [named[x] if isinstance(x, str) else x for x in self.variables])
        finally:
            for value, number in kept.items():
                value.data = number

    def _built(self, numbers: dict[str, float]) -> tuple[Value, dict[str, Value]]:
        if isinstance(self.source, str):
            formula = parse(self.source, numbers)
            named = dict(formula.variables)
            formula.mark_as_data(self.data)
            return formula.output, named
        named = {x: (constant if x in self.data else Value)(n, x) for x, n in numbers.items()}
        output = self.source(**named)
        if not isinstance(output, Value):
            kind = type(output).__name__
            raise TypeError(f"the function must return one Value, such as a loss, not {kind}")
        return output, named


def _leaves(key: Any) -> list[Value]:
    found = key.parameters() if hasattr(key, "parameters") else key
    values = list(found) if isinstance(found, Iterable) else [found]
    if not all(isinstance(x, Value) and not x.rule for x in values):
        raise TypeError("a range belongs to a name, a module, a weight or a tuple of weights")
    return values


def asked(walk: Walkthrough, ask: str | Iterable[str] | None) -> list[str]:
    """The keys of the blanks, in the order of working."""
    marker, snapshot = walk.marker, walk.snapshot
    values = [x for x in marker.questions if x.kind == "value"]
    gradients = [x for x in marker.questions if x.kind == "gradient"]
    ends = {x.grad_key for x in snapshot.nodes if not x.rule and x.role != "constant"}
    final = values[-1:] + [x for x in gradients if ends.intersection(x.picture)]
    groups = {"values": values, "gradients": gradients, "final": final}
    found: list[Question] = []
    if ask is None:
        shorter = final[:1] + final[1:][1 - ONE_PAGE :]
        choices = [values + gradients, values + final[1:], final, shorter]
        found = next(x for x in choices if len(x) <= ONE_PAGE)
    for key in ask.split() if isinstance(ask, str) else ask or ():
        each = groups[key] if key in groups else marker.find(key)
        for x in each if isinstance(each, list) else [each]:
            found += x if isinstance(x, list) else [x]
    found = sorted(dict.fromkeys(found), key=lambda x: marker.rank(x.cell))
    if given := [x.key for x in found if x.kind == "given"]:
        raise ValueError(f"{listed(given)} is given, so there is nothing to work out")
    if not found:
        raise ValueError("there is nothing to ask")
    if len(found) > MAX_BLANKS:
        raise ValueError(f"that is {len(found):,} blanks; the limit is {MAX_BLANKS}")
    return [x.key for x in found]
