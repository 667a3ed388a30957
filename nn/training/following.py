"""Keeps an optimiser that was given all of a Module's parameters up to date with that Module.

An optimiser gets a plain list, which may have been copied or joined to another. So each Module
signs the list that it gives out, under its first parameter, and is looked up from there.
"""

import dis
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from inspect import unwrap
from itertools import chain
from operator import is_
from types import FunctionType
from typing import Any, cast

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module, Path, dotted, fields_of, has_fields, listed_by


class Follower:
    """The Modules that `params` cover, and what they held at the last look."""

    def __init__(self, params: list[Value]) -> None:
        held = set(params)
        listers = {id(module): module for value in params for module in listed_by(value)}
        covered = [module for module in listers.values() if held.issuperset(module.parameters())]
        parts = {id(part) for module in covered for part in module.modules()[1:]}
        self.modules = [module for module in covered if id(module) not in parts]
        self.known = {value for module in self.modules for value in module.parameters()}
        self.homes = self._homes()
        self.results: dict[Value, float | None] = {x: None for _, x in self._places() if x.rule}
        self.holders: list[Iterable[Any]] = []
        self.contents: list[Any] | None = None

    def changes(self, between_passes: bool) -> tuple[list[Value], set[Value]]:
        """The parameters that have come since the last call, and those that made way for them.

        A pass may leave its inputs in an attribute, and they look like `Value(...)` weights. So
        unless it is `between_passes`, such a Value counts only where parameters have been, or as
        an attribute that the model's own code does not set.
        """
        if not between_passes and self._undisturbed():
            return [], set()
        now = dict.fromkeys(value for module in self.modules for value in module.parameters())
        come = [value for value in now if value not in self.known]
        if come and not between_passes:
            weights = {x for place, x in self._places() if _without_positions(place) in self.homes}
            weights.update(_set_from_outside(self.modules))
            come = [x for x in come if x.role == "parameter" or x in weights]
        if come:
            self.known.update(come)
            self.homes |= self._homes()
        # A layer that was only taken out may still be in use, such as by the loss.
        gone = self.known.difference(now) if come else set()
        self.known -= gone
        self.holders = list(_holders(self.modules, set()))
        self.contents = list(chain.from_iterable(self.holders))
        return come, gone

    def refuse_stale_results(self) -> None:
        """`self.v = 2 * self.w` in `__init__` keeps its first number, however far w moves."""
        for result, earlier in list(self.results.items()):
            self.results[result] = result.grad  # each backward pass through it sets a new float
            if earlier is None or earlier is result.grad or not result.grad:
                continue
            place = next((place for place, x in self._places() if x is result), None)
            if place and not self.known.isdisjoint(topological_order(result)):
                raise ValueError(
                    f"the model's {dotted(place[1:-1], place[-1])} was computed from parameters "
                    "that have moved since; compute it in __call__, or detach() it to keep it fixed"
                )
            del self.results[result]

    def _undisturbed(self) -> bool:
        """Far quicker than listing the parameters, as every step must ask."""
        now, before = list(chain.from_iterable(self.holders)), self.contents
        return before is not None and len(now) == len(before) and all(map(is_, now, before))

    def _homes(self) -> set[Path]:
        return {_without_positions(place) for place, x in self._places() if x in self.known}

    def _places(self) -> Iterator[tuple[Path, Value]]:
        for index, module in enumerate(self.modules):
            for item, path, key in module.places():
                if isinstance(item, Value):
                    yield (index, *path, key), item


def _without_positions(place: Path) -> Path:
    return (place[0], *[key for key in place[1:] if not isinstance(key, int)])


def _set_from_outside(roots: list[Module]) -> Iterator[Value]:
    for module in chain.from_iterable(root.modules() for root in roots):
        own = _sets(cast(type, type(module)))
        yield from (x for key, x in vars(module).items() if isinstance(x, Value) and key not in own)


@lru_cache
def _sets(cls: type) -> set[str]:
    """The attributes that the methods of a class assign to, once it has been made."""
    methods = [x for base in cls.__mro__ for name, x in vars(base).items() if name != "__init__"]
    steps = (dis.get_instructions(unwrap(x)) for x in methods if isinstance(x, FunctionType))
    return {step.argval for step in chain.from_iterable(steps) if step.opname == "STORE_ATTR"}


class _Fields:
    def __init__(self, record: object) -> None:
        self.record = record

    def __iter__(self) -> Iterator[Any]:
        return iter(fields_of(self.record).values())


def _holders(items: Iterable[Any], seen: set[int]) -> Iterator[Iterable[Any]]:
    """A live view of everything that a parameter could be put into."""
    for item in items:
        if isinstance(item, Value) or id(item) in seen:
            continue
        view: Any
        if isinstance(item, (Module, dict)):
            view = (vars(item) if isinstance(item, Module) else item).values()
        elif isinstance(item, (list, tuple, deque)) and not _is_record(item):
            view = item
        elif has_fields(item):
            view = _Fields(item)
        elif type(item).__name__ == "ndarray" and item.dtype == object:
            view = item.ravel("K")
        else:
            continue
        seen.add(id(item))
        yield view
        yield from _holders(view, seen)


def _is_record(item: Any) -> bool:
    """Data, or a log that grows with every step."""
    if isinstance(item, (list, tuple, deque)):
        return bool(item) and _is_record(item[0]) and _is_record(item[-1])
    return isinstance(item, (int, float)) or (isinstance(item, Value) and bool(item.recorded))
