"""Copying and pickling Values."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from stepgrad.autograd.machinery.base import FIELDS, ValueBase
from stepgrad.autograd.machinery.modes import current_mode

_COPIED = [name for name in FIELDS if name not in ("created", "inputs")]


class Copyable(ValueBase):
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        current_mode.get().need_numbers("copying a Value")
        plain = next(cls for cls in type(self).__mro__ if cls.__name__ == "Value")
        fields = {name: getattr(self, name) for name in _COPIED}
        return _rebuild, (plain, self.inputs, fields), vars(self) or None  # a user's attributes

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # Python's own deep copy recurses, and would fail on a graph a thousand nodes deep.
        nodes, found = [self], {id(self)}
        for node in nodes:
            for source in node.inputs:
                if id(source) not in memo and id(source) not in found:
                    found.add(id(source))
                    nodes.append(source)
        for node in sorted(nodes, key=lambda node: node.created):
            plain, inputs, fields = node.__reduce__()[1]
            memo[id(node)] = _rebuild(plain, tuple([memo[id(x)] for x in inputs]), fields)
        # An attribute can lead on to more Values, as a `where` does to what it compared. Theirs
        # join one list, which only the outermost call works through.
        is_outermost = id(_rebuild) not in memo
        waiting = memo.setdefault(id(_rebuild), [])
        waiting += filter(vars, nodes)
        if is_outermost:
            for node in waiting:
                vars(memo[id(node)]).update(deepcopy(vars(node), memo))
            del memo[id(_rebuild)]
        return memo[id(self)]


def _rebuild(plain: Any, inputs: tuple[Any, ...], fields: dict[str, Any]) -> Any:
    node = plain(0.0)  # made after its inputs, as the order of a backward pass needs
    node.inputs = inputs
    for name, field in fields.items():
        setattr(node, name, field)
    return node
