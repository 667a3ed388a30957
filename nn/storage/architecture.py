"""The built-in layers as JSON data, and back. A file can build only the types named here."""

from collections.abc import Callable
from math import prod
from typing import Any

from stepgrad.nn.activations import name_of
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.layers.containers import Residual, Sequential
from stepgrad.nn.layers.normalization import BatchNorm, LayerNorm
from stepgrad.nn.layers.recurrent import LSTMCell, Recurrent, RNNCell
from stepgrad.nn.layers.simple import Dropout, Elementwise, Embedding, Flatten, PReLU, Softmax
from stepgrad.nn.mlp import MLP, Layer, Neuron
from stepgrad.nn.module import Module


class NotBuiltIn(ValueError):
    """Part of the model is the user's own code, which data cannot describe."""


def shared_activation(layer: Layer) -> Any:
    """The one activation of a layer's neurons: its name if it has one."""
    if type(layer) is not Layer:
        raise NotBuiltIn(f"{type(layer).__name__} is not built in")
    first, *others = [name_of(n.activation) or n.activation for n in layer.neurons]
    if any(other != first for other in others) or {type(n) for n in layer.neurons} != {Neuron}:
        raise NotBuiltIn(f"the neurons of {layer.name} are not all alike")
    return first


def lstm_arguments(cell: LSTMCell) -> dict[str, Any]:
    usual = ["sigmoid", "sigmoid", "tanh", "sigmoid"]
    if list(map(shared_activation, cell.gates.values())) != usual:
        raise NotBuiltIn(f"the gates of {cell.name} do not have the usual activations")
    return {"nin": cell.nin, "size": cell.size}


# For each type, the arguments that build it again.
ARGUMENTS: dict[type[Module], Callable[[Any], dict[str, Any]]] = {
    Neuron: lambda m: {"nin": len(m.w), "activation": name_of(m.activation) or m.activation},
    Layer: lambda m: {"nin": m.nin, "nout": m.nout, "activation": shared_activation(m)},
    MLP: lambda m: {"layers": m.layers},
    Sequential: lambda m: {"layers": m.layers},
    Residual: lambda m: {"layers": m.layers},
    Elementwise: lambda m: {"activation": name_of(m.activation) or m.activation},
    Softmax: lambda m: {},
    Flatten: lambda m: {},
    PReLU: lambda m: {"size": len(m.slopes)},
    Dropout: lambda m: {"p": m.p},
    Embedding: lambda m: {"count": len(m.vectors), "size": len(m.vectors[0])},
    LayerNorm: lambda m: {"size": len(m.gamma), "eps": m.eps},
    BatchNorm: lambda m: {"size": len(m.gamma), "eps": m.eps, "momentum": m.momentum},
    RNNCell: lambda m: {
        "nin": m.nin,
        "size": m.size,
        "activation": shared_activation(m.gates["hidden"]),
    },
    LSTMCell: lstm_arguments,
    Recurrent: lambda m: {"cell": m.cell},
}
TYPES: dict[str, Any] = {kind.__name__: kind for kind in ARGUMENTS}
SEEDED = (Neuron, Layer, Dropout, Embedding, RNNCell, LSTMCell)


def describe(model: Module) -> Any:
    """A part that occurs again is written as {"same_as": n}, counting finished parts from 0."""
    numbers: dict[int, int] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, (str, int, float)):
            return item
        if isinstance(item, list):
            return [encode(each) for each in item]
        if id(item) in numbers:
            return {"same_as": numbers[id(item)]}
        if type(item) not in ARGUMENTS:
            raise NotBuiltIn(f"{getattr(item, '__name__', type(item).__name__)} is not built in")
        if any(callable(getattr(type(item), key, None)) for key in vars(item)):
            raise NotBuiltIn(f"a method of {type(item).__name__} was replaced")
        arguments = {key: encode(each) for key, each in ARGUMENTS[type(item)](item).items()}
        numbers[id(item)] = len(numbers)
        return {"type": type(item).__name__, **arguments}

    return encode(model)


def build(description: Any, numbers: int) -> Module:
    """The model that `describe` described, if it holds no more than so many numbers."""
    built: list[Module] = []

    def decode(item: Any) -> Any:
        nonlocal numbers
        if isinstance(item, list):
            return [decode(each) for each in item]
        if not isinstance(item, dict):
            return item
        if "same_as" in item:
            return built[whole_number("same_as", item["same_as"], least=0)]
        if item.get("type") not in TYPES:
            raise ValueError(f"there is no layer type {item.get('type')!r}")
        kind = TYPES[item["type"]]
        arguments = {key: decode(each) for key, each in item.items() if key != "type"}
        numbers -= _least_numbers(kind, arguments)
        if numbers < 0:  # a damaged size must not fill the memory
            raise ValueError("the layers need more numbers than were saved")
        if kind in SEEDED:
            arguments["seed"] = len(built)  # leaves the caller's `random` alone
        built.append(_construct(kind, arguments))
        return built[-1]

    return _module(decode(description))


def _least_numbers(kind: type[Module], arguments: dict[str, Any]) -> int:
    keys = [key for key in ("nin", "count", "nout", "size") if key in arguments]
    sizes = [whole_number(key, arguments[key]) for key in keys]
    if kind in (RNNCell, LSTMCell):
        return sum(sizes) * sizes[-1]
    return prod(sizes) if sizes else 0


def _construct(kind: Any, arguments: dict[str, Any]) -> Module:
    if kind is Recurrent:
        return Recurrent(_module(arguments["cell"]))
    if kind not in (MLP, Sequential, Residual):
        return _module(kind(**arguments))
    container = kind.__new__(kind)  # MLP's own constructor would make new layers
    container.layers = [_module(layer) for layer in arguments["layers"]]
    container.name_parts()
    return _module(container)


def _module(item: object) -> Module:
    if not isinstance(item, Module):
        raise ValueError(f"expected a layer, not {type(item).__name__}")
    return item
