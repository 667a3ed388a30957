"""Measure a network layer by layer: what each unit computes, and the gradient that reaches it."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.functions import dot, total
from stepgrad.autograd.graph.neurons import ACTIVATIONS, NeuronCall
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.graph.stages import Stage, find_stages
from stepgrad.autograd.machinery.modes import Mode, using
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value, as_values
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.diagnostics.sizes import gradient_size
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module
from stepgrad.nn.samples import flatten
from stepgrad.nn.training.predicting import in_fitted_order
from stepgrad.nn.training.rows import Rows, as_examples, as_inputs, as_samples, is_ragged

SAMPLES = 200

Array = NDArray[np.float64]


@dataclass(frozen=True)
class LayerProbe:
    """One layer's numbers. Each array has a row per unit and a column per sample."""

    name: str
    activation: str | None  # the named one that all of z passes through; else "g"
    depth: int  # 1 for a layer that sees only the inputs; a recurrent layer has one per step
    follows: bool  # whether it is only an activation, after the layer of that depth
    z: Array  # before the activation
    a: Array  # after it
    slope: Array  # of the named activation
    dz: Array  # d loss / dz

    @property
    def gradient(self) -> float:
        return gradient_size(self.dz.tolist())


@dataclass(frozen=True)
class Probe:
    layers: list[LayerProbe]  # from the inputs to the outputs
    loss: float | None  # the mean over the samples
    parameter_grads: dict[str, float]
    outputs: list[Value]  # of every sample
    ends_in_sums: bool  # whether each of them is a neuron's z, which nothing bounds
    linear: bool  # whether nothing bends the numbers on their way from one weight to another

    @property
    def main_path(self) -> list[LayerProbe]:
        """A layer for each depth. Of several, like an LSTM's gates, the one with most gradient."""
        by_depth = groupby((x for x in self.layers if not x.follows), key=lambda layer: layer.depth)
        return [max(layers, key=lambda layer: layer.gradient) for _, layers in by_depth]


class _NoticesBranches(Mode):
    """A ReLU written with `if` or `max` leaves no node, but it must look at the number."""

    looked = False

    def read(self, value: Value) -> float:
        self.looked = True
        return super().read(value)

    def compare(self, test: Callable[[Any, Any], Any], a: Value, b: Value | float) -> Any:
        self.looked = True
        return super().compare(test, a, b)


def probe(
    model: Module, X: Any, y: Any = None, loss: Loss | None = None, samples: int = SAMPLES
) -> Probe:
    """One forward and backward pass, as in training, over at most `samples` rows.

    Without `y` and `loss`, a random gradient is sent back from the outputs.
    """
    if (y is None) != (loss is None):
        raise ValueError("pass both y and loss, or neither")
    X = in_fitted_order(model, X)
    inputs, answers = (as_inputs(X),) * 2 if y is None else as_examples(X, y)
    rows, targets = _sample(inputs, answers, samples)
    model = copy.deepcopy(model).train()  # a pass would move running statistics and random draws
    with using(branches := _NoticesBranches()):
        predictions = model.batch(rows)
    outputs = flatten(predictions)
    if loss and hasattr(loss, "check_targets") and not is_ragged(answers):
        loss.check_targets(answers.reshape(len(answers), -1), len(flatten(predictions[0])))
    with Scope("loss", "loss"):
        signs = random.Random(0).choices([-1.0, 1.0], k=len(outputs))
        cost = total(map(loss, predictions, targets)) if loss else dot(outputs, signs)
    snapshot = Snapshot(as_values([cost])[0], fold=False, named=False)
    stages = find_stages(snapshot, set(outputs))
    if not stages:
        raise ValueError("the model's outputs do not depend on its parameters")
    names, seen, layers = Counter(stage.name for stage in stages), Counter[str](), []
    for stage in stages:
        seen[name := stage.name] += 1
        layers.append(_measure(f"{name} #{seen[name]}" if names[name] > 1 else name, stage))
    nodes = {name: snapshot.node_of.get(value) for name, value in model.named_parameters()}
    calls = [call for stage in stages for unit in stage.units.values() for call in unit]
    return Probe(
        layers,
        snapshot.output.data / len(rows) if loss else None,
        {name: node.grad / len(rows) if node else 0.0 for name, node in nodes.items()},
        outputs,
        {n.z.value for n in calls if n.bias}.issuperset(outputs),
        not branches.looked and _is_linear(snapshot, {n.weights[0] for n in calls if n.weights}),
    )


def _measure(name: str, stage: Stage) -> LayerProbe:
    def numbers(call: NeuronCall) -> tuple[float, ...]:
        slope = bend.value.local_grads[0] if (bend := _bend(call)) else 1.0
        return call.z.data, call.a.data, slope, call.z.grad

    first, count = next(iter(stage.units.values()))[0], max(map(len, stage.units.values()))
    # A model that branches on its input may use a unit for some samples only.
    arrays = [np.resize(list(map(numbers, calls)), (count, 4)) for calls in stage.units.values()]
    activation = bend.op if (bend := _bend(first)) else first.activation and "g"
    z, a, slope, dz = np.stack(arrays).transpose(2, 0, 1)
    return LayerProbe(name, activation, stage.depth, stage.follows, z, a, slope, dz)


def _bend(call: NeuronCall) -> Node | None:
    """The tanh of 1.7 * tanh(z / 2), but not the sigmoid of z * sigmoid(z)."""
    chain = call.nodes[call.nodes.index(call.z) :]
    if len(chain) > 2 and any(
        x in chain[:at] for at, node in enumerate(chain[1:]) for x in node.inputs
    ):
        return None
    return next((node for node in chain[1:] if node.op in ACTIVATIONS), None)


def size(numbers: Array) -> float:
    """The root mean square, even of numbers whose squares leave the float range."""
    largest = float(np.abs(numbers).max())
    if not 0 < largest < np.inf:
        return 0.0 if largest == 0 else np.inf
    return largest * float(np.sqrt(np.mean((numbers / largest) ** 2)))


def _sample(rows: Rows, targets: Rows, samples: int) -> tuple[list[Any], list[Any]]:
    count = min(whole_number("samples", samples), len(rows))
    chosen = random.Random(0).sample(range(len(rows)), count)
    return as_samples(rows[chosen]), as_samples(targets[chosen])


def _is_linear(snapshot: Snapshot, weights: set[Node]) -> bool:
    parameters = weights | {x for x in snapshot.nodes if x.role == "parameter"}  # frozen ones too
    weighted: set[Node] = set()  # the results that a parameter has had a part in
    bent: set[Node] = set()
    for node in snapshot.nodes:
        inputs, kind = node.inputs, node.value.scope and node.value.scope.kind
        if kind == "loss":
            break
        if not bent.isdisjoint(inputs):
            if not parameters.isdisjoint(inputs):
                return False
            bent.add(node)
        # Once trained, batch normalisation only scales and shifts.
        elif kind != "batchnorm" and not weighted.isdisjoint(inputs) and _bends(node, weighted):
            bent.add(node)
        if not (weighted.isdisjoint(inputs) and parameters.isdisjoint(inputs)):
            weighted.add(node)
    return True


def _bends(node: Node, weighted: set[Node]) -> bool:
    if node.op in ("mul", "dot"):
        half = len(node.inputs) // 2
        pairs = zip(node.inputs[:half], node.inputs[half:], strict=False)
        return any(map(weighted.issuperset, pairs))
    if node.op == "truediv":
        return node.inputs[1] in weighted
    return node.op not in ("add", "sub", "neg", "total", "copy")
