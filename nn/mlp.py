"""Neurons, layers of neurons, and the multilayer perceptron.

A `Module` finds the parameters in its attributes, for `parameters()` and `zero_grad()`. The two
decorators label the weights for pictures, and put slips such as a wrong length into words.
"""

from collections.abc import Sequence
from itertools import pairwise

from stepgrad.autograd.functions import dot
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import Activation
from stepgrad.nn.initializers import Init, Seed, for_layer, source, starting_weights
from stepgrad.nn.layers.mlp_extras import (
    LayerExtras,
    MLPExtras,
    NeuronExtras,
    function_named,
    labelled,
    one_block,
)
from stepgrad.nn.module import parameter
from stepgrad.nn.samples import Sample


class Neuron(NeuronExtras):
    """A weighted sum of its `nin` inputs, plus a bias, put through an activation."""

    @labelled
    def __init__(
        self, nin: int, activation: Activation = "relu", *, init: Init = None, seed: Seed = None
    ) -> None:
        self.w = [parameter(number) for number in starting_weights(nin, activation, init, seed)]
        self.b = parameter(0.0)
        self.activation = activation

    @one_block
    def __call__(self, x: Sample) -> Value:
        activation = function_named(self.activation)
        return activation(dot(self.w, x, bias=self.b))  # w1*x1 + w2*x2 + ... + b, as one node


class Layer(LayerExtras):
    """`nout` neurons that all see the same inputs."""

    @labelled
    def __init__(
        self,
        nin: int,
        nout: int,
        activation: Activation = "relu",
        *,
        init: Init = None,
        seed: Seed = None,
    ) -> None:
        init, seed = for_layer(nin, nout, activation, init), source(seed)
        self.neurons = [Neuron(nin, activation, init=init, seed=seed) for _ in range(nout)]

    @one_block
    def __call__(self, x: Sample) -> list[Value]:
        return [neuron(x) for neuron in self.neurons]


class MLP(MLPExtras):
    """Layers of the given sizes, each feeding the next. `MLP(3, [4, 1])` has 3 inputs."""

    @labelled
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
        *hidden, last = pairwise(self.widths(nin, sizes, activation))
        seed = source(seed)  # one stream of random numbers for all the layers
        self.layers = [Layer(m, n, activation, init=init, seed=seed) for m, n in hidden]
        self.layers.append(Layer(*last, output_activation, init=init, seed=seed))

    def __call__(self, x: Sample) -> Value | list[Value]:
        for layer in self.layers:
            x = outputs = layer(x)
        return outputs[0] if len(outputs) == 1 else outputs
