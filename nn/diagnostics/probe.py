"""Measure a network layer by layer: what each unit computes, and the gradient that reaches it.

Layers and units are read from the graph, so a user's own Module works too. A unit is an activation,
or a result that leaves a "layer" or "neuron" scope. It is told apart from its neighbours, and
recognised from sample to sample, by the weight that it was last computed with.
"""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.backward import gradients, topological_order
from stepgrad.autograd.functions import dot, total
from stepgrad.autograd.machinery.modes import Mode, using
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import RECTIFIERS
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.losses import Loss
from stepgrad.nn.module import Module
from stepgrad.nn.samples import flatten
from stepgrad.nn.training.predicting import in_fitted_order
from stepgrad.nn.training.rows import Rows, as_examples, as_inputs, as_samples, is_ragged

ACTIVATIONS = (*RECTIFIERS, "tanh", "sigmoid")
SAMPLES = 200

Array = NDArray[np.float64]


@dataclass(frozen=True)
class LayerProbe:
    """One layer's numbers. Each array has a row per unit and a column per sample."""

    name: str
    activation: str | None
    depth: int  # 1 for a layer that sees only the inputs; a recurrent layer has one per step
    z: Array  # before the activation
    a: Array  # after it
    slope: Array  # da/dz
    dz: Array  # d loss / dz

    @property
    def gradient(self) -> float:
        """The length of the vector d loss / dZ, as a root mean square over the samples."""
        return size(self.dz) * float(np.sqrt(len(self.dz)))


@dataclass(frozen=True)
class Probe:
    layers: list[LayerProbe]  # from the inputs to the outputs
    loss: float | None  # the mean over the samples
    parameter_grads: dict[str, float]
    outputs: list[Value]  # of every sample
    linear: bool  # whether nothing bends the numbers on their way from one weight to another

    @property
    def main_path(self) -> list[LayerProbe]:
        """A layer for each depth. Of several, like an LSTM's gates, the one with most gradient."""
        by_depth = groupby(self.layers, key=lambda layer: layer.depth)
        return [max(layers, key=lambda layer: layer.gradient) for _, layers in by_depth]


class _Trail(NamedTuple):
    """What a node knows of the way to it."""

    weight: Value  # the last parameter that it was multiplied by
    scope: Scope | None  # the layer or neuron in which that happened
    depth: int  # the most layers on any path to it
    counted: bool = False  # whether `depth` includes that weight's layer yet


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
    if loss is None:
        signs = random.Random(0).choices([-1.0, 1.0], k=len(outputs))
        cost = dot(outputs, signs)
    else:
        if hasattr(loss, "check_targets") and not is_ragged(answers):
            loss.check_targets(answers.reshape(len(answers), -1), len(flatten(predictions[0])))
        cost = total(map(loss, predictions, targets))
    grads = gradients(cost) if isinstance(cost, Value) else {}
    named = dict(model.named_parameters())
    layers = _layers(outputs, set(named.values()), grads)
    if not layers:
        raise ValueError("the model's outputs do not depend on its parameters")
    return Probe(
        layers,
        cost.data / len(rows) if loss else None,
        {name: grads.get(value, 0.0) / len(rows) for name, value in named.items()},
        outputs,
        not branches.looked and _is_linear(outputs, set(named.values())),
    )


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


def _is_linear(outputs: list[Value], parameters: set[Value]) -> bool:
    weighted: set[Value] = set()  # the results that a parameter has had a part in
    bent: set[Value] = set()
    for node in topological_order(total(outputs)):
        inputs = node.inputs
        if not bent.isdisjoint(inputs):
            if not parameters.isdisjoint(inputs):
                return False
            bent.add(node)
        elif not weighted.isdisjoint(inputs) and _bends(node, weighted):
            bent.add(node)
        if not (weighted.isdisjoint(inputs) and parameters.isdisjoint(inputs)):
            weighted.add(node)
    return True


def _bends(node: Value, weighted: set[Value]) -> bool:
    if node.scope and node.scope.kind == "batchnorm":  # once trained, it only scales and shifts
        return False
    if node.op in ("mul", "dot"):
        half = len(node.inputs) // 2
        pairs = zip(node.inputs[:half], node.inputs[half:], strict=False)
        return any(map(weighted.issuperset, pairs))
    if node.op == "truediv":
        return node.inputs[1] in weighted
    return node.op not in ("add", "sub", "neg", "total", "copy")


def _enclosing(node: Value) -> Scope | None:
    """The nearest layer around a node, or else the nearest neuron."""
    scope, neuron = node.scope, None
    while scope and scope.kind != "layer":
        neuron = neuron or (scope if scope.kind == "neuron" else None)
        scope = scope.parent
    return scope or neuron


def _units(outputs: list[Value], parameters: set[Value]) -> dict[Value, _Trail]:
    """Every unit of every sample, in the order of computing."""
    order = topological_order(total(outputs))[:-1] if outputs else []
    scopes = {node: _enclosing(node) for node in order if node.rule}
    leaving = set(outputs)
    for node, scope in scopes.items():
        leaving.update(x for x in node.inputs if scopes.get(x) not in (scope, None))

    trails: dict[Value, _Trail] = {}
    units = {}
    for node, scope in scopes.items():
        activation = node.op in ACTIVATIONS
        inputs = node.inputs[:1] if activation else node.inputs  # a learned slope is no weight
        earlier = [x for x in inputs if x in trails]
        weight = next((x for x in inputs if x in parameters), None)
        depth = max((trails[x].depth for x in earlier), default=0)
        nearest = trails[max(earlier, key=lambda x: x.created)] if earlier else None
        if weight is not None and nearest and node.scope and node.scope.kind.endswith("norm"):
            # A normalisation has weights, but only rescales the layer before it.
            trail = nearest._replace(weight=weight if node.op != "add" else nearest.weight)
        elif weight is not None and (node.op in ("mul", "dot") or not nearest):
            trail = _Trail(weight, scope, depth)
        elif nearest:
            trail = nearest._replace(depth=depth)
        else:
            continue
        if activation or (node in leaving and trail.scope is scope):
            trail = trail._replace(depth=trail.depth + (not trail.counted), counted=True)
            units[node] = trail
        trails[node] = trail
    return units


def _layers(
    outputs: list[Value], parameters: set[Value], grads: dict[Value, float]
) -> list[LayerProbe]:
    found: dict[tuple[Any, ...], dict[Value, list[tuple[float, ...]]]] = {}
    first_weights: dict[Scope, Value] = {}  # they tell apart two layers of one name
    for node, (weight, scope, depth, _) in _units(outputs, parameters).items():
        activation = node.op if node.op in ACTIVATIONS else None
        name, identity = f"layer {depth}", None
        if scope and scope.kind == "layer":
            name, identity = scope.name, first_weights.setdefault(scope, weight)
            if _enclosing(node) is not scope:
                name = f"{activation} after {name}"
        z, slope = (node.recorded[1], node.local_grads[0]) if activation else (node.data, 1.0)
        numbers = (z, node.data, slope, slope * grads.get(node, 0.0))
        layer = found.setdefault((depth, name, activation, identity), {})
        layer.setdefault(weight, []).append(numbers)

    names, seen = Counter(key[1] for key in found), Counter[str]()
    layers = []
    for (depth, name, activation, _), units in sorted(found.items(), key=lambda item: item[0][0]):
        # A model that branches on its input may use a unit for some samples only.
        count = max(map(len, units.values()))
        arrays = np.array([np.resize(rows, (count, 4)) for rows in units.values()])
        seen[name] += 1
        unique = f"{name} #{seen[name]}" if names[name] > 1 else name
        layers.append(LayerProbe(unique, activation, depth, *np.moveaxis(arrays, 2, 0)))
    return layers
