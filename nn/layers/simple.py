"""Layers without weighted sums: activations, dropout and embeddings."""

from collections.abc import Iterable, Iterator
from typing import Any

from stepgrad.autograd.functions import pick, uniform
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import Activation, name_of, resolve, softmax
from stepgrad.nn.arguments import non_negative, whole_number
from stepgrad.nn.initializers import Seed, source
from stepgrad.nn.module import Module, Numbered, parameter
from stepgrad.nn.samples import flatten, is_scalar, map_each, sized


class Elementwise(Numbered):
    """An activation as a layer of its own, applied to every number."""

    kind = name = "activation"

    def __init__(self, activation: Activation) -> None:
        resolve(activation)
        self.activation = activation

    def __call__(self, x: Any) -> Any:
        with Scope(self.name, self.kind):
            return map_each(resolve(self.activation) or Value.__pos__, x)

    def __repr__(self) -> str:
        return f"Elementwise({name_of(self.activation) or self.activation!r})"


class Softmax(Numbered):
    """`softmax` as a layer."""

    kind = name = "softmax"

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        with Scope(self.name, self.kind):
            return softmax(x)

    def __repr__(self) -> str:
        return "Softmax()"


class Flatten(Module):
    """Joins a sequence of vectors, such as an Embedding's, into one vector."""

    def __call__(self, x: Any) -> list[Value]:
        return flatten(x)

    def __repr__(self) -> str:
        return "Flatten()"


class PReLU(Numbered):
    """A leaky ReLU that learns its slope: one for all inputs, or one for each of `size` inputs.

    With one slope it also serves as a layer's `activation`.
    """

    kind = "prelu"

    def __init__(self, size: int = 1, slope: float = 0.25) -> None:
        self.slopes = [parameter(slope) for _ in range(whole_number("size", size))]
        self.renumber("")

    def __call__(self, x: Any) -> Any:
        if isinstance(x, Value) and len(self.slopes) == 1:
            return x.leaky_relu(self.slopes[0])  # as a neuron's activation, it joins that scope
        with Scope(self.name, self.kind):
            if len(self.slopes) == 1:
                return map_each(lambda value: value.leaky_relu(self.slopes[0]), x)
            return list(map(Value.leaky_relu, sized(x, len(self.slopes), self.name), self.slopes))

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        for position, slope in enumerate(self.slopes, 1):
            yield slope, f"slope{tag}[{position}]" if len(self.slopes) > 1 else f"slope{tag}"

    def __repr__(self) -> str:
        return f"PReLU({len(self.slopes)})"


class Dropout(Numbered):
    """In training, zeroes each number with probability `p`, and scales up the rest to make up."""

    kind = name = "dropout"

    def __init__(self, p: float = 0.5, *, seed: Seed = None) -> None:
        from numpy.random import default_rng

        self.p = non_negative("p", p, below=1)
        self.generator = default_rng(source(seed).getrandbits(64))

    def __call__(self, x: Any) -> Any:
        with Scope(self.name, self.kind):
            return map_each(self._drop if self.training and self.p else Value.__pos__, x)

    def _drop(self, value: Value) -> Value:
        mask: Value | float = where(uniform(self.generator) < self.p, 0.0, 1 / (1 - self.p))
        return value * mask

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


class Embedding(Numbered):
    """A learned vector for each of `count` tokens. A sequence of tokens gives a list of vectors."""

    kind = "embedding"

    def __init__(self, count: int, size: int, *, seed: Seed = None) -> None:
        draw = source(seed).gauss
        self.vectors = [
            [parameter(draw(0, 1)) for _ in range(whole_number("size", size))]
            for _ in range(whole_number("count", count))
        ]
        self.renumber("")

    def __call__(self, x: Any) -> list[Any]:
        if isinstance(x, str):
            raise TypeError(f"{self.name} takes token numbers, not text")
        if not is_scalar(x):
            return [self(token) for token in x]
        with Scope(self.name, self.kind):
            try:
                return list(pick(self.vectors, x))
            except ValueError as error:
                raise ValueError(f"{self.name} has no such token: {error}") from error

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        for token, vector in enumerate(self.vectors):
            for position, value in enumerate(vector, 1):
                yield value, f"e{tag}[{token},{position}]"

    def __repr__(self) -> str:
        return f"Embedding({len(self.vectors)}, {len(self.vectors[0])})"
