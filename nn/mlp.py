"""Neurons, layers of neurons, and the multilayer perceptron."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from stepgrad.autograd.scope import Scope
from stepgrad.autograd.table import dot
from stepgrad.autograd.value import Value, apply
from stepgrad.nn.activations import Activation, name_of, resolve
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.initializers import Init, Seed, choose, normal, source
from stepgrad.nn.layers.as_arrays import matrix_of
from stepgrad.nn.module import Module, Numbered, parameter
from stepgrad.nn.samples import vector


class Neuron(Numbered):
    """activation(w1*x1 + w2*x2 + ... + b)"""

    kind = name = "neuron"

    def __init__(
        self,
        nin: int,
        activation: Activation = "relu",
        *,
        init: Init = None,
        seed: Seed = None,
        place: tuple[str, str] = ("", ""),
    ) -> None:
        resolve(activation)
        scale = choose(init, activation)(whole_number("nin", nin), 1)
        draw = source(seed).gauss
        self.w = [parameter(draw(0, scale)) for _ in range(nin)]
        self.b = parameter(0.0)
        self.activation = activation
        for value, label in self.labels(place[1], layer=place[0]):
            value.label = label

    def __call__(self, x: Iterable[Value | float]) -> Value:
        with Scope(self.name, "neuron"):
            return fire([self], x, "this neuron")[0]

    def labels(self, tag: str, layer: str = "") -> Iterator[tuple[Value, str]]:
        prefix = f"{tag}," if tag else ""
        for column, weight in enumerate(self.w, 1):
            yield weight, f"w{layer}[{prefix}{column}]"
        yield self.b, f"b{layer}[{tag}]" if tag else "b"

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {name_of(self.activation) or self.activation!r})"


def fire(neurons: list[Neuron], x: Iterable[Value | float], name: str) -> list[Value]:
    try:
        inputs = vector(x)
    except TypeError as error:
        if isinstance(x, Iterator):  # the error may be the generator's own
            raise
        raise TypeError(
            f"{name} takes one sample, a list of numbers ({error}); "
            "for several samples, use model.batch(rows) or nn.predict(model, rows)"
        ) from error
    numbers = [value._data for value in inputs]
    outputs = []
    activation = activate = None
    for neuron in neurons:
        w, b = neuron.w, neuron.b
        if len(w) != len(inputs):
            raise ValueError(f"{name} takes {len(w)} inputs, but got {len(inputs)}")
        # This is dot(w, inputs, b), with the inputs read once for all the neurons.
        z = apply(dot, (*w, *inputs, b), (*[weight._data for weight in w], *numbers, b._data))
        if neuron.activation is not activation:
            activation, activate = neuron.activation, resolve(neuron.activation)
        outputs.append(activate(z) if activate else z)
    return outputs


class Layer(Numbered):
    """`nout` neurons that all see the same inputs.

    `W`, `B`, `dW` and `dB` are its numbers as NumPy matrices, with a row for each neuron.
    """

    kind = "layer"
    W = matrix_of(lambda neuron: neuron.w, "data")
    B = matrix_of(lambda neuron: [neuron.b], "data")
    dW = matrix_of(lambda neuron: neuron.w, "grad")
    dB = matrix_of(lambda neuron: [neuron.b], "grad")

    def __init__(
        self,
        nin: int,
        nout: int,
        activation: Activation = "relu",
        *,
        init: Init = None,
        seed: Seed = None,
        number: int | None = None,
    ) -> None:
        scale = choose(init, activation)(whole_number("nin", nin), whole_number("nout", nout))
        init, seed = normal(scale), source(seed)
        self.tag = "" if number is None else str(number)
        self.name = f"layer {self.tag}".strip()
        self.neurons = [
            Neuron(nin, activation, init=init, seed=seed, place=(self.tag, str(row + 1)))
            for row in range(nout)
        ]

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        with Scope(self.name, "layer"):
            return fire(self.neurons, x, self.name)

    @property
    def nin(self) -> int:
        return len(self.neurons[0].w)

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

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        for row, neuron in enumerate(self.neurons, 1):
            yield from neuron.labels(str(row), tag)

    def __repr__(self) -> str:
        return f"Layer({self.nin}, {self.nout}, {name_of(self.activation) or self.activation!r})"


class MLP(Module):
    """Layers of the given sizes, each feeding the next."""

    def __init__(
        self,
        nin: int,
        sizes: Sequence[int],
        activation: Activation = "relu",
        output_activation: Activation = None,
        seed: Seed = None,
        *,
        init: Init = None,
    ) -> None:
        if not isinstance(sizes, Iterable) or not (sizes := list(sizes)):
            raise ValueError(f"sizes must list each layer's width, like [16, 1], not {sizes!r}")
        widths = [nin, *[whole_number("each of the sizes", size) for size in sizes]]
        resolve(activation)
        activations = [activation] * (len(sizes) - 1) + [output_activation]
        seed = source(seed)
        self.layers = [
            Layer(before, after, activations[index], init=init, seed=seed, number=index + 1)
            for index, (before, after) in enumerate(pairwise(widths))
        ]

    def __call__(self, x: Iterable[Value | float]) -> Any:
        outputs: Any = x
        for layer in self.layers:
            outputs = layer(outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


def initialize(model: Module, init: Init = None, seed: Seed = None) -> None:
    """Draw new weights for every neuron in `model`, and set its bias to zero."""
    modules, draw = model.modules(), source(seed).gauss
    widths = {id(n): m.nout for m in modules if isinstance(m, Layer) for n in m.neurons}
    for neuron in modules:
        if isinstance(neuron, Neuron):
            scale = choose(init, neuron.activation)(len(neuron.w), widths.get(id(neuron), 1))
            for weight in neuron.w:
                weight.data = draw(0, scale)
            neuron.b.data = 0.0
