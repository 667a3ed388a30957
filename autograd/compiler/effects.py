"""What a trace cannot see: a draw from a random generator, or a change to a Module's attribute.

Compiled code would not repeat either, so both are looked for, undone and refused.
"""

import pickle
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.trace import TraceError
from stepgrad.autograd.value import Value

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_LONGEST = 1000  # a longer list is data, and not searched


class Watch:
    """Watches the generators and Modules that `roots` can reach, and the roots themselves.

    With `only_values`, plain attributes may change: `jit` fixes plain numbers at its first call.
    """

    def __init__(self, *roots: Any, only_values: bool = False) -> None:
        self.only_values = only_values
        found = _reachable(roots)
        self.generators = [random, np.random, *(x for x in found if isinstance(x, _GENERATORS))]
        self.holders: list[tuple[str, Any]] = []
        for owner in found:
            if _has_state(owner, roots):
                name = type(owner).__name__
                self.holders.append((f"an attribute of {name}", vars(owner)))
                self.holders += [
                    (f"{name}.{key}", item)
                    for key, item in vars(owner).items()
                    if isinstance(item, (list, dict))
                ]

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        contents = [copy(holder) for _, holder in self.holders]
        states = list(map(_state, self.generators))
        changes = []
        try:
            yield
        finally:
            for (name, holder), before in zip(self.holders, contents, strict=True):
                if self._identities(holder) != self._identities(before):
                    changes.append(f"it changes {name} as it runs, which compiled code cannot do")
                    holder.clear()
                    holder.update(before) if isinstance(holder, dict) else holder.extend(before)
            for generator, (state, restore) in zip(self.generators, states, strict=True):
                if _state(generator)[0] != state:
                    changes.append("it draws random numbers; draw them with stepgrad.uniform()")
                    if threading.active_count() == 1:  # else the draws may be another thread's
                        restore()
        if changes:
            raise TraceError(changes[0])

    def _identities(self, holder: Any) -> list[int]:
        items = holder.values() if isinstance(holder, dict) else holder
        return [id(x) for x in items if not self.only_values or isinstance(x, (Value, list))]


def _has_state(item: Any, roots: tuple[Any, ...]) -> bool:
    is_module = hasattr(type(item), "parameters") or any(item is root for root in roots)
    return is_module and hasattr(item, "__dict__") and not isinstance(item, (FunctionType, partial))


def _reachable(roots: tuple[Any, ...]) -> list[Any]:
    found, seen = list(roots), set(map(id, roots))
    for item in found:
        for other in _inside(item, roots):
            if not isinstance(other, (Value, float, int, str)) and id(other) not in seen:
                seen.add(id(other))
                found.append(other)
    return found


def _inside(item: Any, roots: tuple[Any, ...]) -> list[Any]:
    if isinstance(item, (list, tuple, dict)):
        return (
            [] if len(item) > _LONGEST else [*(item.values() if isinstance(item, dict) else item)]
        )
    if isinstance(item, MethodType):
        return [item.__self__, item.__func__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, FunctionType) and not str(item.__module__).startswith("stepgrad."):
        captured = [item.__globals__.get(name) for name in _names(item.__code__)]
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                captured.append(cell.cell_contents)
        return [*captured, item.__defaults__]
    if _has_state(item, roots):
        methods = [x for cls in type(item).__mro__[:-1] for x in vars(cls).values()]
        return [*vars(item).values(), *(x for x in methods if isinstance(x, FunctionType))]
    return []


def _names(code: CodeType) -> list[str]:
    inner = [name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x)]
    return [*code.co_names, *inner]


def _state(generator: Any) -> tuple[Any, Callable[[], None]]:
    """Something to compare, and a way back to it."""
    if isinstance(generator, np.random.Generator):
        state = generator.bit_generator.state
        return pickle.dumps(state), partial(setattr, generator.bit_generator, "state", state)
    if isinstance(generator, random.SystemRandom):
        raise TraceError("it holds a SystemRandom; draw with stepgrad.uniform()")
    if hasattr(generator, "getstate"):
        return generator.getstate(), partial(generator.setstate, generator.getstate())
    return pickle.dumps(generator.get_state()), partial(generator.set_state, generator.get_state())
