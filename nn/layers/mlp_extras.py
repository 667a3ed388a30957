"""What `Neuron`, `Layer` and `MLP` have beyond their arithmetic: labels, matrices and checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from stepgrad.autograd.machinery.errors import is_number
from stepgrad.autograd.scope import Scope, current_scope
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import BY_NAME, Activation, name_of, resolve
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.initializers import Init, Seed, for_layer, source, starting_weights
from stepgrad.nn.layers.as_arrays import matrix_of
from stepgrad.nn.module import Module, Numbered
from stepgrad.nn.samples import sized

if TYPE_CHECKING:
    from stepgrad.nn.mlp import Layer, Neuron

Method = TypeVar("Method", bound=Callable[..., Any])


def function_named(activation: Activation) -> Callable[[Value], Value]:
    found = BY_NAME.get(activation) if type(activation) is str else None
    return found or resolve(activation) or Value.__pos__


def labelled(init: Method) -> Method:
    """For `__init__`: labels the weights afterwards, and takes micrograd's `nonlin`."""

    @wraps(init)
    def with_labels(self: Any, *args: Any, nonlin: bool | None = None, **kwargs: Any) -> None:
        if args and type(args[-1]) is bool and len(args) == self.sizes_given + 1:
            args, nonlin = args[:-1], args[-1]
        if nonlin is None:
            init(self, *args, **kwargs)
        else:
            init(self, *args, activation="relu" if nonlin else None, **kwargs)
        self.label_weights()

    return cast(Method, with_labels)


def one_block(call: Method) -> Method:
    """For `__call__`: checks the sample, and marks the nodes as one block for pictures."""

    @wraps(call)
    def in_scope(self: Any, x: Any) -> Any:
        if self.kind == "neuron" and (scope := current_scope.get()) and scope.kind == "layer":
            return call(self, x if type(x) is list else _sample(self, x))  # the layer is the block
        sample = _sample(self, x)
        with Scope(self.name, self.kind):
            return call(self, sample)

    return cast(Method, in_scope)


def _sample(part: Any, x: Any) -> list[Value]:
    name = "this neuron" if part.kind == "neuron" else part.name
    try:
        return sized(x, part.nin, name)
    except TypeError as error:
        if isinstance(x, Iterator):  # the error may be the generator's own
            raise
        raise TypeError(
            f"{name} takes one sample, a list of numbers ({error}); "
            "for several samples, use model.batch(rows) or nn.predict(model, rows)"
        ) from error


def _shown(activation: Activation) -> str:
    return repr(name_of(activation) or activation)


class NeuronExtras(Numbered):
    kind = name = "neuron"
    sizes_given = 1
    w: list[Value]
    b: Value
    activation: Activation

    @property
    def nin(self) -> int:
        return len(self.w)

    @property
    def nonlin(self) -> bool:
        return resolve(self.activation) is not None

    def label_weights(self) -> None:
        for value, label in self.labels(""):
            value.label = label

    def labels(self, tag: str, layer: str = "") -> Iterator[tuple[Value, str]]:
        prefix = f"{tag}," if tag else ""
        for column, weight in enumerate(self.w, 1):
            yield weight, f"w{layer}[{prefix}{column}]"
        yield self.b, f"b{layer}[{tag}]" if tag else "b"

    def require_values(self) -> None:
        w = getattr(self, "w", ())
        weights = [*(w if isinstance(w, Iterable) else [w]), getattr(self, "b", None)]
        if set(map(type, weights)) != {Value} and any(map(is_number, weights)):
            raise TypeError(
                "a neuron has a plain number for a weight, which would never train; set its number "
                "as in neuron.b.data = 0.5 or layer.W = [[...]], or freeze it with constant(0.5)"
            )

    def __repr__(self) -> str:
        return f"Neuron({self.nin}, {_shown(self.activation)})"


class LayerExtras(Numbered):
    """`W`, `B`, `dW` and `dB` are its numbers as NumPy matrices, with a row for each neuron."""

    kind = "layer"
    sizes_given = 2
    neurons: list[Neuron]
    W = matrix_of(lambda neuron: neuron.w, "data")
    B = matrix_of(lambda neuron: [neuron.b], "data")
    dW = matrix_of(lambda neuron: neuron.w, "grad")
    dB = matrix_of(lambda neuron: [neuron.b], "grad")

    @property
    def nin(self) -> int:
        return len(self.neurons[0].w)

    def __setattr__(self, name: str, item: Any) -> None:
        if name in ("w", "b") and type(self).__module__.startswith("stepgrad."):
            raise AttributeError(f"a Layer does not use .{name}; set its matrix .{name.upper()}")
        super().__setattr__(name, item)

    @property
    def nout(self) -> int:
        return len(self.neurons)

    @property
    def activation(self) -> Activation:
        return self.neurons[0].activation

    @activation.setter
    def activation(self, activation: Activation) -> None:
        resolve(activation)
        for neuron in self.neurons:
            neuron.activation = activation

    def owned(self) -> Iterable[Module]:
        return self.neurons

    def label_weights(self, tag: str = "") -> None:
        self.tag, self.name = tag, f"layer {tag}".strip()
        for value, label in self.labels(tag):
            value.label = label

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        for row, neuron in enumerate(self.neurons, 1):
            yield from neuron.labels(str(row), tag)

    def __repr__(self) -> str:
        return f"Layer({self.nin}, {self.nout}, {_shown(self.activation)})"


class MLPExtras(Module):
    sizes_given = 2
    layers: list[Layer]

    @staticmethod
    def widths(nin: int, sizes: Sequence[int], activation: Activation) -> list[int]:
        if not isinstance(sizes, Iterable) or not (sizes := list(sizes)):
            raise ValueError(f"sizes must list each layer's width, like [16, 1], not {sizes!r}")
        resolve(activation)  # with one layer, nothing else would notice a misspelt one
        return [nin, *[whole_number("each of the sizes", size) for size in sizes]]

    def label_weights(self) -> None:
        for number, layer in enumerate(self.layers, 1):
            layer.label_weights(str(number))

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


def initialize(model: Module, init: Init = None, seed: Seed = None) -> None:
    """Draw new weights for every neuron in `model`, and set its bias to zero."""
    modules, seed = model.modules(), source(seed)
    widths = {id(n): m.nout for m in modules if isinstance(m, LayerExtras) for n in m.neurons}
    for neuron in modules:
        if isinstance(neuron, NeuronExtras):
            nin, activation = neuron.nin, neuron.activation
            scaled = for_layer(nin, widths.get(id(neuron), 1), activation, init)
            for weight, number in zip(
                neuron.w, starting_weights(nin, activation, scaled, seed), strict=True
            ):
                weight.data = number
            neuron.b.data = 0.0
