"""Modules made of other Modules: `Sequential` and `Residual`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stepgrad.autograd.rule import Rule
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import name_of, softmax
from stepgrad.nn.layers.simple import Elementwise, Softmax
from stepgrad.nn.module import Module, Numbered
from stepgrad.nn.samples import vector

Part = Module | str | Callable[[Any], Any]


class Container(Module):
    """It passes a whole batch from part to part where one of them, like BatchNorm, needs that."""

    layers: list[Module]

    def run(self, rows: list[Any]) -> list[Any]:
        for layer in self.layers:
            rows = layer.batch([[row] if isinstance(row, Value) else row for row in rows])
        return rows

    def __call__(self, x: Any) -> Any:
        return self.run([x])[0]

    def batch(self, rows: Iterable[Any]) -> list[Any]:
        # A subclass's own __call__ must not be bypassed.
        if self.couples_samples and type(self).__call__ is Container.__call__:
            return self.run(list(rows))
        return super().batch(rows)

    @property
    def couples_samples(self) -> bool:
        overridden = type(self).batch is not Container.batch
        return overridden or any(layer.couples_samples for layer in self.layers)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"


class Sequential(Container):
    """Parts that each feed the next: Modules, activations, or functions of a whole sample."""

    def __init__(self, *layers: Part) -> None:
        self.layers = [_as_module(layer) for layer in layers]

    def __getitem__(self, index: int) -> Module:
        return self.layers[index]

    def __iter__(self) -> Iterator[Module]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)


class Residual(Container, Numbered):
    """x + f(x), where f is the parts in sequence. The sum gives the gradient a way around f."""

    kind = name = "residual"

    def __init__(self, *layers: Part) -> None:
        self.layers = [_as_module(layer) for layer in layers]

    def run(self, rows: list[Any]) -> list[Any]:
        rows = [vector(row) for row in rows]
        return list(map(self._add, rows, map(vector, super().run(rows))))

    def _add(self, x: list[Value], change: list[Value]) -> list[Value]:
        if len(x) != len(change):
            raise ValueError(f"{self.name} cannot add {len(change)} outputs to {len(x)} inputs")
        with Scope(self.name, self.kind):
            return [a + b for a, b in zip(x, change, strict=True)]


class Function(Module):
    """A plain function of one sample, as a part."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, x: Any) -> Any:
        return self.function(x)

    def __repr__(self) -> str:
        return repr(self.function)


def _as_module(part: Any) -> Module:
    if isinstance(part, Module):
        return part
    if part is softmax or part == "softmax":
        return Softmax()
    if isinstance(part, Rule) or name_of(part):
        return Elementwise(part)
    if isinstance(part, type) or not callable(part):
        raise TypeError(
            f"each part must be a Module, an activation or a function, not {part!r}; "
            "pass parts one by one, as in Sequential(Layer(2, 3), Dropout())"
        )
    return Function(part)
