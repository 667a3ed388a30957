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
    live: Any = None  # a list or a dictionary, to compare with that copy without making another


def variable(namespace: dict[str, Any], name: str) -> Place:
    def restore(before: Any) -> None:
        namespace[name] = before
        if before is _MISSING:
            del namespace[name]

    return Place(name, partial(namespace.get, name, _MISSING), restore)


def cell(holder: CellType, name: str) -> Place:
    def restore(before: list[Any]) -> None:
        _put(holder, "cell_contents", before[0] if before else _MISSING)

    return Place(name, partial(gc.get_referents, holder), restore)


def attribute(owner: Any, name: str) -> Place:
    return Place(f".{name}", partial(getattr, owner, name, _MISSING), partial(_put, owner, name))


def attributes(owner: Any, title: str) -> Place:
    def restore(before: dict[str, Any]) -> None:
        for key in {*vars(owner), *before}:
            if vars(owner).get(key, _MISSING) is not before.get(key, _MISSING):
                _put(owner, key, before.get(key, _MISSING))

    name, held = f"an attribute of {title}", vars(owner)
    return contents(held, name) if type(held) is dict else Place(name, held.copy, restore, held)


def _put(owner: Any, name: str, item: Any) -> None:
    """Goes round the owner's own `__setattr__`, which may refuse."""
    plain: Any = type if isinstance(owner, type) else object
    plain.__setattr__(owner, name, item)
    if item is _MISSING:
        plain.__delattr__(owner, name)


def contents(holder: Any, name: str) -> Place:
    if isinstance(holder, np.ndarray):
        saved = holder.copy()
        return Place(name, holder.tobytes, lambda _: np.copyto(holder, saved))

    def restore(before: Any) -> None:
        holder.clear()
        (holder.update if isinstance(holder, (dict, set)) else holder.extend)(before)

    kind = dict if isinstance(holder, dict) else list
    return Place(name, partial(kind, holder), restore, holder if type(holder) is kind else None)


def order(holder: dict[Any, Any], name: str) -> Place:
    """Dictionaries are equal whatever their order, but a loop sees it. `contents` puts it back."""
    return Place(name, partial(list, holder), lambda _: None)


def draws(generator: Any) -> Place:
    if hasattr(generator, "getstate"):
        return Place("", generator.getstate, generator.setstate)
    if hasattr(generator, "get_state"):
        read, write = generator.get_state, generator.set_state
    else:
        _, read, write, _ = attribute(generator.bit_generator, "state")
    state = read()
    return Place("", lambda: pickle.dumps(read()), lambda _: write(state))  # it holds arrays
