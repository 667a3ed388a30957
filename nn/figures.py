"""The figures of a lecture on backpropagation, each drawn from a live model by one call.

A figure shows numbers when it is given data; `numbers=False` leaves them out all the same. The
model runs in evaluation mode and is left as it was. Each call returns a picture with `.save(path)`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Frame
from stepgrad.autograd.drawing.figures.chain_rule import chain_rule
from stepgrad.autograd.drawing.figures.curves import Function, draw_curves
from stepgrad.autograd.drawing.figures.inside_view import draw_inside
from stepgrad.autograd.drawing.views.choice import Subject
from stepgrad.autograd.drawing.views.columns import columns_of
from stepgrad.autograd.drawing.views.highlight import highlighted
from stepgrad.autograd.drawing.views.neuron_view import draw_neurons
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.functions import total
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import Activation, resolve
from stepgrad.nn.losses import half_sse
from stepgrad.nn.mlp import Neuron
from stepgrad.nn.module import Module, in_mode

__all__ = ["activations", "backward", "forward", "network", "neuron", "paths", "training_step"]

Data = Iterable[Any] | None  # one sample, or rows of samples
Loss = Callable[[Any, Any], Value]
_USUAL = ("sigmoid", "tanh", "relu", "leaky_relu")


def network(model: Module, x: Data = None, *, numbers: bool = True, lang: str = "en") -> Picture:
    """The input, hidden and output layers as columns of connected circles."""
    options = _options("forward", lang, numbers, x)
    subject = _predictions(model, x)
    columns = columns_of(subject.network, subject.sample, subject.layers, options)
    hidden = [column for column in columns[1:-1] if column.activations]
    columns[0].titles = [options.say("input_layer")]
    for number, column in enumerate(hidden, 1):
        column.titles = [options.say("hidden_layer", number=number)]
    if columns[-1].activations:
        columns[-1].titles = [options.say("output_layer")]
    return Picture(draw_neurons(columns, options, name_weights=options.numbers), detail="neuron")


def neuron(
    model: Module,
    x: Data = None,
    *,
    layer: int = 1,
    index: int = 1,
    numbers: bool = True,
    lang: str = "en",
) -> Picture:
    """Inside neuron `index` of `layer`, both counted from 1: the weighted sum, the activation."""
    options = _options("forward", lang, numbers, x)
    neurons = _predictions(model, x, layer).layers[0].neurons
    if index not in range(1, len(neurons) + 1):
        raise ValueError(f"layer {layer} has {len(neurons)} neurons, so index cannot be {index!r}")
    return Picture(draw_inside(neurons[index - 1], options), detail="neuron")


def activations(
    model: Module | None = None,
    x: Data = None,
    *,
    functions: Sequence[Activation] | None = None,
    numbers: bool = True,
    lang: str = "en",
) -> Picture:
    """Activation functions with their derivatives: sigmoid, tanh, ReLU and leaky ReLU by default.

    With a model, any others that it uses are added; with `x` too, dots mark where its neurons are.
    """
    options = Options("both", lang, numbers)
    parts = model.modules() if model else []
    own = {part.b: part.activation for part in parts if isinstance(part, Neuron)}
    if functions is None:
        functions = [*_USUAL, *(used for used in own.values() if resolve(used))]
    if isinstance(functions, str) or not functions:
        raise ValueError('functions must be a list of names or functions, such as ["tanh", "elu"]')
    curves: dict[str, Function] = {}
    names: dict[Activation, str] = {}
    for function in dict.fromkeys(functions):
        name = _name(function)
        names[function] = name if name != "g" else f"g{len(curves) + 1}"
        curves[names[function]] = resolve(function) or (lambda z: z)
    marks: dict[str, list[float]] = {}
    if model and x is not None and numbers:
        samples = _predictions(model, x).network.samples
        for call in (n for sample in samples for layer in sample.layers for n in layer.neurons):
            used = own.get(call.bias.value, call.activation) if call.bias else call.activation
            if used in names:
                marks.setdefault(names[used], []).append(call.z.data)
    return Picture(draw_curves(curves, marks, options))


def forward(model: Module, x: Data = None, *, numbers: bool = True, lang: str = "en") -> Picture:
    """Forward propagation: a block per layer, A[l-1] in and A[l] out."""
    return _predictions(model, x).picture("layer", _options("forward", lang, numbers, x))


def backward(
    model: Module,
    x: Data = None,
    y: Any = None,
    *,
    loss: Loss = half_sse,
    numbers: bool = True,
    lang: str = "en",
) -> Picture:
    """Backward propagation: a block per layer, dA[l] in and dA[l-1] out."""
    return _cost(model, x, y, loss).picture("layer", _options("backward", lang, numbers, x))


def training_step(
    model: Module,
    x: Data = None,
    y: Any = None,
    *,
    loss: Loss = half_sse,
    lr: float | None = None,
    numbers: bool = True,
    lang: str = "en",
) -> Picture:
    """Forward, the cost, backward and the updates. With `lr`, the new weights are shown."""
    options = _options("both", lang, numbers, x)
    rate = 0.0 if lr is None else finite_float(lr)
    if rate:
        options.note("rate", number=format_number(rate))
    return _cost(model, x, y, loss).picture("layer", options, rate)


def paths(
    model: Module,
    x: Data = None,
    y: Any = None,
    *,
    wrt: Value | None = None,
    loss: Loss = half_sse,
    numbers: bool = True,
    lang: str = "en",
) -> Picture:
    """The paths from the loss back to `wrt`, the first weight by default, and their chain rule."""
    options = _options("both", lang, numbers, x)
    subject = _cost(model, x, y, loss)
    if len(subject.network.samples) > 1:
        raise ValueError("this figure follows one sample; pass one row as x")
    snapshot, sample = subject.snapshot, subject.sample
    if wrt is None:
        wrt = next((p.value for layer in sample.layers for p in layer.parameters), None)
    if not isinstance(wrt, Value):
        raise TypeError("wrt must be one of the model's parameters")
    frame = Frame(highlight=highlighted(snapshot, wrt))
    columns = columns_of(subject.network, sample, sample.layers, options)
    below = chain_rule(snapshot, sample, snapshot.node_of[wrt], options)
    return Picture(draw_neurons(columns, options, below=below), frame, "neuron")


def _options(view: str, lang: str, numbers: bool, x: Data) -> Options:
    return Options(view, lang, numbers and x is not None, explains=False)


def _name(function: Activation) -> str:
    name = getattr(function, "name", getattr(function, "__name__", function or "linear"))
    return name if isinstance(name, str) and name != "<lambda>" else "g"


def _predictions(model: Module, x: Data, layer: int | None = None) -> Subject:
    outputs, _ = _run(model, x)
    # A graph has one last node. This one only gathers the outputs, and is not drawn.
    gathered = total(-a for output in outputs for a in _listed(output))
    return Subject(Snapshot(gathered), layer=layer, has_loss=False)


def _cost(model: Module, x: Data, y: Any, loss: Loss) -> Subject:
    if (x is None) != (y is None):
        raise ValueError("pass both x and its target y, or neither for a figure without numbers")
    outputs, is_batch = _run(model, x)
    if y is None:
        cost = total(a * a for a in _listed(outputs[0]))  # any loss will do for the shapes
    else:
        targets = list(y) if is_batch else [y]
        if len(targets) != len(outputs):
            raise ValueError(f"x has {len(outputs)} rows, but y has {len(targets)}")
        cost = total(map(loss, outputs, targets)) / len(outputs)
    cost.label = "J"
    return Subject(Snapshot(cost))


def _listed(output: Value | Iterable[Value]) -> list[Value]:
    return [output] if isinstance(output, Value) else list(output)


def _run(model: Module, x: Data) -> tuple[list[Any], bool]:
    """The output for each sample, and whether `x` is a batch."""
    if not isinstance(model, Module):
        raise TypeError(f"expected a model (an nn.Module), not {type(model).__name__}")
    items = [0.5] * _input_count(model) if x is None else list(x)
    is_batch = bool(items) and not (is_number(items[0]) or isinstance(items[0], Value))
    # In training mode, drawing would move running statistics and use up random numbers.
    with in_mode(model, training=False):
        return model.batch(items if is_batch else [items]), is_batch


def _input_count(model: Module) -> int:
    for part in model.modules():
        if isinstance(part, Neuron):
            return len(part.w)
    raise ValueError("cannot tell how many inputs this model takes; pass a sample as x")
