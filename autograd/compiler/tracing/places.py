"""Places where Python keeps things, each with a way to read it and a way to put it back."""

import gc
import pickle
from collections.abc import Callable
from functools import partial
from types import CellType
from typing import Any, NamedTuple

import numpy as np

_MISSING = object()


class Place(NamedTuple):
    name: str
    read: Callable[[], Any]  # a shallow copy; written in C, as `jit` reads on every call
    restore: Callable[[Any], None]  # takes what `read` gave


def variable(namespace: dict[str, Any], name: str) -> Place:
    def restore(before: Any) -> None:
        namespace[name] = before
        if before is _MISSING:
            del namespace[name]

    return Place(name, partial(namespace.get, name, _MISSING), restore)


def cell(holder: CellType, name: str) -> Place:
    def restore(before: list[Any]) -> None:
        holder.cell_contents = before[0] if before else None
        if not before:
            del holder.cell_contents

    return Place(name, partial(gc.get_referents, holder), restore)


def slot(owner: Any, name: str) -> Place:
    def restore(before: Any) -> None:
        object.__setattr__(owner, name, before)
        if before is _MISSING:
            object.__delattr__(owner, name)

    return Place(f"{type(owner).__name__}.{name}", partial(getattr, owner, name, _MISSING), restore)


def attributes(owner: Any, title: str) -> Place:
    name = f"an attribute of {title}"
    if not isinstance(owner, type):
        return contents(vars(owner), name)

    def restore(before: dict[str, Any]) -> None:
        for key in vars(owner).keys() - before.keys():
            delattr(owner, key)
        for key, item in before.items():
            if vars(owner).get(key, _MISSING) is not item:
                setattr(owner, key, item)

    return Place(name, vars(owner).copy, restore)


def contents(holder: Any, name: str) -> Place:
    if isinstance(holder, np.ndarray):
        saved = holder.copy()
        return Place(name, holder.tobytes, lambda _: np.copyto(holder, saved))

    def restore(before: Any) -> None:
        holder.clear()
        (holder.update if isinstance(holder, (dict, set)) else holder.extend)(before)

    kind = dict if isinstance(holder, dict) else list
    return Place(name, holder.copy if type(holder) is kind else partial(kind, holder), restore)


def draws(generator: Any) -> Place:
    if hasattr(generator, "getstate"):
        return Place("", generator.getstate, generator.setstate)
    if hasattr(generator, "get_state"):
        read, write = generator.get_state, generator.set_state
    else:
        read = partial(getattr, generator.bit_generator, "state")
        write = partial(setattr, generator.bit_generator, "state")
    state = read()
    return Place("", lambda: pickle.dumps(read()), lambda _: write(state))  # it holds arrays
