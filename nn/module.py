"""`Module`: anything that holds parameters and maps one sample to an output."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

from stepgrad.autograd.value import Value


def parameter(number: float, label: str = "") -> Value:
    """A leaf that training adjusts. Pictures draw it differently from an input."""
    leaf = Value(number, label)
    leaf.role = "parameter"
    return leaf


class Module:
    """Subclass it, keep Values and other Modules in attributes, and define `__call__`.

    Lists, tuples and dictionaries of them are found too.
    """

    training = True

    def __call__(self, x: Any) -> Any:
        return self.forward(x)

    def forward(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__ or forward method")

    def batch(self, rows: Iterable[Any]) -> list[Any]:
        """The outputs for several samples. Override it where samples affect each other."""
        return [self(row) for row in rows]

    def parameters(self) -> list[Value]:
        return [part for part in self._parts() if _is_parameter(part)]

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, with its path of attributes, such as `layers.0.neurons.1.b`."""
        return [
            (".".join(map(str, path)), part)
            for part, path in self._parts().items()
            if _is_parameter(part)
        ]

    def modules(self) -> list[Module]:
        """This module and all those inside it."""
        return [part for part in self._parts() if isinstance(part, Module)]

    def zero_grad(self) -> None:
        for value in self.parameters():
            value._grad = 0.0

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def _parts(self) -> dict[Any, tuple[Any, ...]]:
        """Every Value and Module inside, with the first path of keys that leads to it."""
        found: dict[Any, tuple[Any, ...]] = {self: ()}
        _search(vars(self).items(), (), found)
        return found


def _search(items: Iterable[Any], path: tuple[Any, ...], found: dict[Any, Any]) -> None:
    for key, item in items:
        if isinstance(item, Value):
            found.setdefault(item, (*path, key))
        elif isinstance(item, (list, tuple)):
            _search(enumerate(item), (*path, key), found)
        elif isinstance(item, dict):
            _search(item.items(), (*path, key), found)
        elif isinstance(item, Module) and item not in found:
            found[item] = (*path, key)
            _search(vars(item).items(), (*path, key), found)


def _is_parameter(part: object) -> bool:
    return isinstance(part, Value) and part.role in ("input", "parameter")
