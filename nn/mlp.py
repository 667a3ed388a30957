"""Neurons, layers of neurons, and the multilayer perceptron."""

import random
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from stepgrad.autograd.functions import as_values
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.table import dot
from stepgrad.autograd.value import Value, apply
from stepgrad.nn.activations import Activation, resolve, weight_scale
from stepgrad.nn.module import Module, parameter


class Neuron(Module):
    """activation(w1*x1 + w2*x2 + ... + b)"""

    def __init__(
        self,
        nin: int,
        activation: Activation = "relu",
        *,
        rng: random.Random | None = None,
        place: tuple[str, str] = ("", ""),
    ) -> None:
        layer, row = place
        draw, scale = (rng or random).gauss, weight_scale(activation, nin)
        prefix = f"{row}," if row else ""
        self.w = [parameter(draw(0, scale), f"w{layer}[{prefix}{j + 1}]") for j in range(nin)]
        self.b = parameter(0.0, f"b{layer}[{row}]" if row else "b")
        self.activation = activation
        resolve(activation)

    def __call__(self, x: Iterable[Value | float]) -> Value:
        with Scope("neuron", "neuron"):
            return fire([self], x, "this neuron")[0]


def fire(neurons: list[Neuron], x: Iterable[Value | float], name: str) -> list[Value]:
    inputs = as_values(x)
    numbers = [value._data for value in inputs]
    outputs = []
    for neuron in neurons:
        w, b = neuron.w, neuron.b
        if len(w) != len(inputs):
            raise ValueError(f"{name} takes {len(w)} inputs, but got {len(inputs)}")
        # This is dot(w, inputs, b), with the inputs read once for all the neurons.
        z = apply(dot, (*w, *inputs, b), (*[weight._data for weight in w], *numbers, b._data))
        activate = resolve(neuron.activation)
        outputs.append(activate(z) if activate else z)
    return outputs


class Layer(Module):
    """`nout` neurons that all see the same inputs."""

    def __init__(
        self,
        nin: int,
        nout: int,
        activation: Activation = "relu",
        *,
        rng: random.Random | None = None,
        number: int | None = None,
    ) -> None:
        tag = "" if number is None else str(number)
        self.name = f"layer {tag}".strip()
        self.neurons = [
            Neuron(nin, activation, rng=rng, place=(tag, str(i + 1))) for i in range(nout)
        ]

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        with Scope(self.name, "layer"):
            return fire(self.neurons, x, self.name)


class MLP(Module):
    """Layers of the given sizes, each feeding the next."""

    def __init__(
        self,
        nin: int,
        sizes: Sequence[int],
        activation: Activation = "relu",
        output_activation: Activation = None,
        seed: int | None = None,
    ) -> None:
        rng = None if seed is None else random.Random(seed)
        activations = [activation] * (len(sizes) - 1) + [output_activation]
        self.layers = [
            Layer(before, after, activations[index], rng=rng, number=index + 1)
            for index, (before, after) in enumerate(pairwise([nin, *sizes]))
        ]

    def __call__(self, x: Iterable[Value | float]) -> Any:
        outputs: Any = x
        for layer in self.layers:
            outputs = layer(outputs)
        return outputs[0] if len(outputs) == 1 else outputs
