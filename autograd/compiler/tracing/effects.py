"""Compiled code repeats the arithmetic of one run, so it must be shown that there is no more to it.

A loss that counts its calls, logs its results or draws a random number does something else each
time. `Watch` notices that during the trace, puts everything back, and refuses.
"""

import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from operator import call
from types import FrameType
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.tracing import places
from stepgrad.autograd.compiler.tracing.reach import Reach
from stepgrad.autograd.compiler.tracing.trace import TraceError

_DRAWS = "it draws random numbers; draw them with stepgrad.uniform(), outside any operation"

# The built-ins that treat a float and a Value alike, or else fail on the Value.
_TYPE_BLIND = {abs, sum, pow, min, max, len, all, any, range, zip, map, enumerate, reversed}
_TYPE_BLIND |= {float, int, bool, tuple, list, dict, super, object}
_TYPE_BLIND_HOMES = ("stepgrad.", "math", "_operator", "_functools", "itertools", "abc")

_CHANGES = {name for kind in (list, dict, set, deque) for name in vars(kind)}
_CHANGES -= {*dir(tuple), *dir(frozenset), "get", "items", "keys", "values", "maxlen"}
_CHANGES |= {"fill", "put", "copyto", "out", "setitem", "STORE_SUBSCR", "DELETE_SUBSCR"}


class Watch:
    """Remembers what is in every place that `roots` can reach."""

    def __init__(self, *roots: Any) -> None:
        self.reach = reach = Reach(*roots)
        self._before = [(place, place.read()) for place in reach.places]
        self._live = [place.live for place in reach.places if place.live is not None]
        self._readers = [place.read for place in reach.places if place.live is None]
        self._contents = [x for _, x in sorted(self._before, key=lambda x: x[0].live is None)]
        if self.catches:  # no trace goes through an `except`
            self.require_harmless("has a `try`")

    @property
    def catches(self) -> bool:
        bytecodes = self.reach.bytecodes
        handlers = bytecodes["PUSH_EXC_INFO"] - bytecodes["WITH_EXCEPT_START"]
        return handlers > 0 or "suppress" in self.reach.names

    @property
    def type_blind(self) -> bool:
        """Whether the code has no way to tell what kind of number it is given."""
        if self.catches or self.reach.bytecodes["MATCH_CLASS"] or "__class__" in self.reach.names:
            return False
        return all(map(_is_type_blind, self.reach.calls))

    def require_harmless(self, why: str) -> None:
        """For code with paths that were not watched: refuse if any path could leave a mark."""
        reach = self.reach
        does = reach.names | {bytecode for bytecode, count in reach.bytecodes.items() if count}
        if reach.generators or reach.makes_generators:
            raise TraceError(f"it {why}, and may draw random numbers")
        changes_contents = reach.names_a_container and not does.isdisjoint(_CHANGES)
        if reach.rebinds or changes_contents or does & {"STORE_ATTR", "DELETE_ATTR", "setattr"}:
            raise TraceError(f"it {why}, and may change something as it runs")

    def is_stale(self) -> bool:
        """Whether something that the code may read has been changed from outside."""
        try:
            return [*self._live, *map(call, self._readers)] != self._contents
        except (TypeError, ValueError):  # a new Value or array, which cannot be compared
            return True

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        drawn = [(place, place.read()) for place in map(places.draws, self.reach.generators)]
        changes: list[str] = []
        try:
            with _noting_entropy(changes) if self.reach.makes_generators else nullcontext():
                yield
        finally:
            for place, before in self._before + drawn:
                if not _same(place.read(), before):
                    place.restore(before)
                    changes.append(place.name)
        for name in changes:
            raise TraceError(
                f"it changes {name} as it runs, which compiled code cannot do" if name else _DRAWS
            )


@contextmanager
def _noting_entropy(changes: list[str]) -> Iterator[None]:
    """A generator made on the way repeats itself only if it was given a seed."""

    def on_call(frame: FrameType, *_: Any) -> None:
        unseeded = frame.f_code is random.Random.seed.__code__ and frame.f_locals["a"] is None
        if unseeded or frame.f_code is random.SystemRandom.getrandbits.__code__:  # NumPy's way
            changes.append("")

    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(debugger)


def _is_type_blind(function: Any) -> bool:
    if isinstance(function, type) and issubclass(function, Exception):
        return True
    home = getattr(function, "__module__", "")
    return (
        type(function) is np.ufunc or function in _TYPE_BLIND or home.startswith(_TYPE_BLIND_HOMES)
    )


def _same(now: Any, before: Any) -> bool:
    """Like `==`, but never asks a Value or a user's object what it thinks."""
    if now is before:
        return True
    if type(now) is not type(before):
        return False
    if type(now) is dict:
        return _same([*now, *now.values()], [*before, *before.values()])
    if type(now) in (list, tuple):
        return len(now) == len(before) and all(map(_same, now, before))
    return type(now) in (int, float, str, bytes) and bool(now == before)
