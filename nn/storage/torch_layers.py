"""PyTorch's equal of each built-in layer. Importing this file imports PyTorch."""

from typing import Any

import torch
from torch.nn.utils.parametrize import register_parametrization

from stepgrad.autograd.value import Value, constant
from stepgrad.nn.activations import name_of
from stepgrad.nn.layers.containers import Residual, Sequential
from stepgrad.nn.layers.normalization import BatchNorm, LayerNorm
from stepgrad.nn.layers.recurrent import Cell, LSTMCell, Recurrent, RNNCell
from stepgrad.nn.layers.simple import Dropout, Elementwise, Embedding, Flatten, PReLU, Softmax
from stepgrad.nn.mlp import MLP, Layer, Neuron
from stepgrad.nn.module import Module
from stepgrad.nn.samples import flatten
from stepgrad.nn.storage.architecture import (
    ARGUMENTS,
    NotBuiltIn,
    lstm_arguments,
    shared_activation,
)


class Sin(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x.sin()


class TorchResidual(torch.nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class TorchRecurrent(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, cell: Any) -> None:
        super().__init__()
        self.cell = cell

    def forward(self, sequences: Any) -> Any:
        state: Any = None
        for x in sequences.unbind(1):
            state = self.cell(x.reshape(len(x), -1), state)
        return state[0] if isinstance(state, tuple) else state


class Pinned(torch.nn.Module):  # type: ignore[misc]
    """Holds some numbers of a tensor still. PyTorch itself freezes only whole tensors."""

    def __init__(self, frozen: Any, numbers: Any) -> None:
        super().__init__()
        self.register_buffer("frozen", frozen)
        self.register_buffer("numbers", numbers.detach().clone())

    def forward(self, tensor: Any) -> Any:
        return torch.where(self.frozen, self.numbers, tensor)


ACTIVATIONS = {
    "linear": torch.nn.Identity,
    "relu": torch.nn.ReLU,
    "leaky_relu": torch.nn.LeakyReLU,
    "elu": torch.nn.ELU,
    "gelu": torch.nn.GELU,
    "silu": torch.nn.SiLU,
    "softplus": lambda: torch.nn.Softplus(threshold=40),  # the default is too low for float64
    "tanh": torch.nn.Tanh,
    "sigmoid": torch.nn.Sigmoid,
    "sin": Sin,
}


class Converter:
    """Converts each part once, so that a layer that is used twice stays one layer."""

    def __init__(self) -> None:
        self.done: dict[int, Any] = {}
        self.copied: set[Value] = set()

    def convert(self, part: Any) -> Any:
        if not isinstance(part, Module) and (name := name_of(part)):
            return ACTIVATIONS[name]()
        if type(part) not in ARGUMENTS:
            name = getattr(part, "__name__", type(part).__name__)
            raise NotBuiltIn(f"to_torch converts only the built-in layers, and {name} is not one")
        if id(part) not in self.done:
            self.done[id(part)] = self._equal_of(part)
            self.done[id(part)].training = part.training
        return self.done[id(part)]

    def _equal_of(self, part: Module) -> Any:
        match part:
            case Neuron():
                return self._dense([part], part.activation)
            case Layer():
                return self._dense(part.neurons, shared_activation(part))
            case MLP() | Sequential():
                return torch.nn.Sequential(*map(self.convert, part.layers))
            case Residual():
                return TorchResidual(*map(self.convert, part.layers))
            case Recurrent():
                return TorchRecurrent(self.convert(part.cell))
            case Elementwise():
                return self.convert(part.activation)
            case Softmax():
                return torch.nn.Softmax(dim=-1)
            case Flatten():
                return torch.nn.Flatten()
            case Dropout():
                return torch.nn.Dropout(part.p)
            case PReLU():
                return self._filled(torch.nn.PReLU(len(part.slopes)), weight=part.slopes)
            case Embedding():
                table = torch.nn.Embedding(len(part.vectors), len(part.vectors[0]))
                return self._filled(table, weight=part.vectors)
            case LayerNorm():
                norm = torch.nn.LayerNorm(len(part.gamma), part.eps)
                return self._filled(norm, weight=part.gamma, bias=part.beta)
            case BatchNorm():
                return self._filled(
                    torch.nn.BatchNorm1d(len(part.gamma), part.eps, part.momentum),
                    weight=part.gamma,
                    bias=part.beta,
                    running_mean=part.running_mean,
                    running_var=part.running_variance,
                )
            case RNNCell():
                activation = shared_activation(part.gates["hidden"])
                if activation not in ("tanh", "relu"):
                    raise NotBuiltIn(f"PyTorch's RNNCell has tanh or relu, not {activation!r}")
                return self._cell(
                    torch.nn.RNNCell(part.nin, part.size, nonlinearity=activation), part
                )
            case LSTMCell():
                return self._cell(torch.nn.LSTMCell(*lstm_arguments(part).values()), part)

    def _dense(self, neurons: list[Neuron], activation: Any) -> Any:
        linear = torch.nn.Linear(len(neurons[0].w), len(neurons))
        self._filled(linear, weight=[n.w for n in neurons], bias=[n.b for n in neurons])
        if name_of(activation) == "linear":
            return linear
        return torch.nn.Sequential(linear, self.convert(activation))

    def _cell(self, equal: Any, cell: Cell) -> Any:
        neurons = [neuron for gate in cell.gates.values() for neuron in gate.neurons]
        return self._filled(
            equal,
            weight_ih=[n.w[: cell.nin] for n in neurons],
            weight_hh=[n.w[cell.nin :] for n in neurons],
            bias_ih=[n.b for n in neurons],
            # Two biases that add up would learn twice as fast as one.
            bias_hh=[constant(0.0) for _ in neurons],
        )

    def _filled(self, layer: Any, **contents: Any) -> Any:
        layer.double()
        for name, nested in contents.items():
            values, tensor = flatten(nested), getattr(layer, name)
            expected = len(self.copied) + len(values)
            self.copied.update(values)
            if len(self.copied) < expected:
                raise ValueError("to_torch cannot tie single Values together, only whole layers")
            numbers = torch.tensor([value.data for value in values], dtype=torch.float64)
            tensor.data.copy_(numbers.view_as(tensor))
            frozen = torch.tensor([value.role in ("constant", "result") for value in values])
            if frozen.all():
                tensor.requires_grad_(False)
            elif frozen.any() and tensor.requires_grad:
                register_parametrization(layer, name, Pinned(frozen.view_as(tensor), tensor))
        return layer
