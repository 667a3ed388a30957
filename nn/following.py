"""Keeps an optimiser that was given all of a Module's parameters up to date with that Module.

An optimiser gets a plain list, which may have been copied or joined to another. So each Module
signs the list that it gives out, under its first parameter, and is looked up from there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import is_
from typing import Any

from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module, Path, listed_by


class Follower:
    """The Modules that `params` cover, and what they held at the last look."""

    def __init__(self, params: list[Value]) -> None:
        held = set(params)
        listers = {id(module): module for value in params for module in listed_by(value)}
        covered = [module for module in listers.values() if held.issuperset(module.parameters())]
        parts = {id(part) for module in covered for part in module.modules()[1:]}
        self.modules = [module for module in covered if id(module) not in parts]
        self.known = {value for module in self.modules for value in module.parameters()}
        self.places = {place for place, value in self._places() if value in self.known}
        self.holders: list[Iterable[Any]] = []
        self.contents: list[Any] | None = None

    def changes(self, between_passes: bool) -> tuple[list[Value], set[Value]]:
        """The parameters that have come since the last call, and those that made way for them.

        A pass may leave its inputs in an attribute, and they look like `Value(...)` weights. So
        unless it is `between_passes`, such a Value counts only in the place of a parameter.
        """
        if not between_passes and self._undisturbed():
            return [], set()
        now = dict.fromkeys(value for module in self.modules for value in module.parameters())
        come = [value for value in now if value not in self.known]
        if come:
            places = list(self._places())
            if not between_passes:
                replacing = {value for place, value in places if place in self.places}
                come = [x for x in come if x.role == "parameter" or x in replacing]
            self.known.update(come)
            self.places.update(place for place, value in places if value in self.known)
        # A layer that was only taken out may still be in use, such as by the loss.
        gone = self.known.difference(now) if come else set()
        self.known -= gone
        self.holders = list(_holders(self.modules, set()))
        self.contents = list(chain.from_iterable(self.holders))
        return come, gone

    def _undisturbed(self) -> bool:
        """Far quicker than listing the parameters, as every step must ask."""
        now, before = list(chain.from_iterable(self.holders)), self.contents
        return before is not None and len(now) == len(before) and all(map(is_, now, before))

    def _places(self) -> Iterator[tuple[Path, Value]]:
        for index, module in enumerate(self.modules):
            for item, path, key in module.places():
                if isinstance(item, Value):
                    yield (index, *path, key), item


def _holders(items: Iterable[Any], seen: set[int]) -> Iterator[Iterable[Any]]:
    """A live view of everything that a parameter could be put into."""
    for item in items:
        if isinstance(item, Value) or id(item) in seen:
            continue
        view: Any
        if isinstance(item, (Module, dict)):
            view = (vars(item) if isinstance(item, Module) else item).values()
        elif isinstance(item, (list, tuple)) and not _is_record(item):
            view = item
        elif type(item).__name__ == "ndarray" and item.dtype == object:
            view = item.ravel("K")
        else:
            continue
        seen.add(id(item))
        yield view
        yield from _holders(view, seen)


def _is_record(item: Any) -> bool:
    """Data, or a log that grows with every step."""
    if isinstance(item, (list, tuple)):
        return bool(item) and _is_record(item[0]) and _is_record(item[-1])
    return isinstance(item, (int, float)) or (isinstance(item, Value) and bool(item.recorded))
