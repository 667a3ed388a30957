"""What the page draws of a network: its numbers, and each neuron's output across the inputs.

Places are shares of the plot's width and height.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from math import ceil, floor

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.graph.stages import Stage, find_stages
from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.tree import Name, parameter_name
from stepgrad.autograd.value import Value
from stepgrad.nn.diagnostics.sizes import gradient_size
from stepgrad.playground.network.run import Run
from stepgrad.playground.requests import Reply

GRID = 29  # points along each side of the plane
CURVE = 81  # points along a lone input
Range = tuple[float, float]


def measured(run: Run, summed: Value) -> Reply:
    """`summed` is the loss of all the samples, at the run's present weights."""
    snapshot, count = Snapshot(summed, fold=False, named=False), len(run.samples)
    stages = find_stages(snapshot, ())
    layers = [_layer(stage, count) for stage in stages]
    outputs = [[call.a.data for call in calls] for calls in stages[-1].units.values()]
    reply: Reply = {
        "loss": summed.data / count,
        "lossText": format_number(summed.data / count, 9 if run.is_textbook else 4),
        "layers": layers,
        "kind": run.data.kind,
        "samples": [
            {"x": _texts(x), "y": _texts(y), "output": _texts(output)}
            for (x, y), *output in zip(run.samples, *outputs, strict=True)
        ],
    }
    if run.data.kind == "sample":
        ((_, targets),) = run.samples
        return reply | {"bars": [(a, y) for (a,), y in zip(outputs, targets, strict=True)]}
    if run.data.kind == "classes":
        (sums,) = stages[-1].units.values()
        pairs = zip(sums, run.samples, strict=True)
        reply["right"] = sum((call.z.data > 0) == (y > 0) for call, (_, (y,)) in pairs)
    return reply | _plotted(run, reply["samples"], layers)


def _texts(numbers: Iterable[float]) -> list[str]:
    return [format_number(x) for x in numbers]


def _layer(stage: Stage, count: int) -> Reply:
    units = stage.units.values()
    size = gradient_size([[call.z.grad for call in calls] for calls in units])
    return {
        "gradient": min(size, 1e300),
        # 0.00013 is too wide for a phone's column.
        "gradientText": f"{size * 1e4:.1f}e-4"
        if 1e-4 <= size < 9.95e-4
        else format_number(size, 2),
        "neurons": [_neuron(calls, count) for calls in units],
    }


def _neuron(calls: Sequence[NeuronCall], count: int) -> Reply:
    first = calls[0]
    return {
        "isDead": first.activation == "relu" and not any(call.a.data for call in calls),
        "output": format_number(first.a.data, 2) if count == 1 else None,
        "parameters": [
            {
                "name": node.value.label,
                "html": _typeset(node.value.label),
                "number": node.data,
                "text": format_number(node.data),
                "gradient": format_number(node.grad / count),
            }
            for node in (*first.weights, first.bias)
            if node
        ],
    }


@cache
def _typeset(label: str) -> str:
    return math_html(Name(parameter_name(label)))


def _plotted(run: Run, samples: list[Reply], layers: list[Reply]) -> Reply:
    """Also gives each sample its "place", and each neuron its "tile"."""
    points = [(*x, *y)[:2] for x, y in run.samples]
    is_plane = run.data.kind == "classes"
    across, up = _ranges(points, is_plane)
    for sample, (x, y), (_, (target,)) in zip(samples, points, run.samples, strict=True):
        sample |= {"place": (_share(x, across), _share(y, up)), "isPositive": target > 0}
    if is_plane:  # row by row, from the top
        xs, ys = _spread(across, GRID), _spread(up, GRID)[::-1]
        columns = [xs * GRID, [y for y in ys for _ in xs]]
    else:
        columns = [_spread(across, CURVE)]
    *tiles, last = _swept(run, columns)
    neurons = [neuron for layer in layers for neuron in layer["neurons"]]
    inputs = [_tile(column) for column in columns]
    for neuron, (_, a) in zip(neurons, [*tiles, last], strict=True):
        neuron["tile"] = _tile(a)
    sums, outputs = last
    reply: Reply = {"inputs": inputs, "across": _ticks(across), "up": _ticks(up)}
    if not is_plane:
        return reply | {"curve": [_share(y, up) for y in outputs]}
    # The boundary is where the last sum is 0; the shade is how sure the output is.
    is_probability = run.model.layers[-1].activation == "sigmoid"
    shades = [2 * a - 1 if is_probability else max(-1, min(a, 1)) for a in outputs]
    neurons[-1]["tile"] = [round(100 * x) for x in shades]
    return reply | {"sums": _tile(sums, 10_000)}


def _swept(run: Run, columns: list[list[float]]) -> list[tuple[list[float], list[float]]]:
    """Each neuron's z and a at many inputs. One graph is built, and its rules are run again."""
    values = [Value(0.0) for _ in columns]
    swept, neurons = dict(zip(values, columns, strict=True)), []
    for layer in run.model.layers:
        values = layer(values)
        neurons += [(a if layer.activation == "linear" else a.inputs[0], a) for a in values]
    for node in topological_order(*values):
        if node.rule:
            inputs = (swept.get(x) or repeat(x.data) for x in node.inputs)
            swept[node] = list(map(node.rule.forward, *inputs))
    return [(swept[z], swept[a]) for z, a in neurons]


def _tile(numbers: list[float], most: int = 100) -> list[int]:
    """Scaled so that the largest is `most`."""
    largest = max(map(abs, numbers)) or 1
    return [round(most * (x / largest)) for x in numbers]


def _ranges(points: Sequence[Sequence[float]], is_square: bool) -> list[Range]:
    ends = [(min(each), max(each)) for each in zip(*points, strict=True)]
    longest = max(high - low for low, high in ends)
    halves = [0.58 * (longest if is_square else high - low) for low, high in ends]
    return [(sum(x) / 2 - half, sum(x) / 2 + half) for x, half in zip(ends, halves, strict=True)]


def _spread(ends: Range, count: int) -> list[float]:
    low, high = ends
    return [low + (high - low) * at / (count - 1) for at in range(count)]


def _share(number: float, ends: Range) -> float:
    low, high = ends
    return round(max(-10, min((number - low) / (high - low), 10)), 4)


def _ticks(ends: Range) -> list[tuple[float, int]]:
    return [(_share(at, ends), at) for at in range(ceil(ends[0]), floor(ends[1]) + 1)]
