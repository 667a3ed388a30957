"""Walkthroughs, each with what its symbols stand for according to the engine."""

import random
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from stepgrad import Value, explain, grad, nn


class Example(NamedTuple):
    walk: object
    symbols: dict  # each symbol's numbers
    finals: dict  # what a reader must have been told by the end
    output: str = "L"


def nodes_of(output):
    found = [output]
    for node in found:
        found += [x for x in dict.fromkeys(node.inputs) if all(x is not y for y in found)]
    return found


def scalar_symbols(loss, names):
    """A gradient's symbol also serves for its running sums, and for a local derivative."""
    totals = dict(zip(names, grad(loss, list(names)), strict=True))
    symbols, sums = defaultdict(list), defaultdict(lambda: {0.0})
    for node, name in names.items():
        symbols[name].append(node.data)
        symbols[f"∂L/∂{name}"].append(totals[node])
        for source, local in zip(node.inputs, node.local_grads, strict=True):
            if source in names:
                symbols[f"∂{name}/∂{names[source]}"].append(local)
                sums[source] |= {x + totals[node] * local for x in sums[source]}
    return symbols, totals, sums


def by_operation(function, x, wrt=False, **options):
    inputs = [Value(number, f"x{place}") for place, number in enumerate(x, 1)]
    loss = function(inputs)
    results = [node for node in nodes_of(loss) if node.op]
    for place, node in enumerate(results):
        node.label = f"u{place}"
    loss.label = "L"
    names = {node: node.label for node in nodes_of(loss) if node.label}
    symbols, totals, sums = scalar_symbols(loss, names)
    for node, running in sums.items():
        if sum(x is node for user in results for x in user.inputs) > 1:
            symbols[f"∂L/∂{names[node]}"] += running
    finals = {f"∂L/∂{name}": totals[node] for node, name in names.items()}
    finals |= {name: node.data for node, name in names.items()}
    walk = explain(loss, detail="op", wrt=inputs[0] if wrt else None, **options)
    return Example(walk, {name: list(set(x)) for name, x in symbols.items()}, finals)


def network(detail, sizes, activations, samples=1, seed=0, **options):
    draw = random.Random(seed)
    model = nn.MLP(sizes[0], sizes[1:], *activations, seed=seed)
    for parameter in model.parameters():
        parameter.data = draw.uniform(-1.2, 1.2)
    rows = [[Value(draw.uniform(-2, 2)) for _ in range(sizes[0])] for _ in range(samples)]
    costs = [nn.half_sse(model(row), [draw.random() for _ in range(sizes[-1])]) for row in rows]
    loss = sum(costs) / samples if samples > 1 else costs[0]
    loss.label = "L"

    grids = {"A[0]": list(zip(*rows, strict=True))}
    graphs = [nodes_of(cost) for cost in costs]
    for number, layer in enumerate(model.layers, 1):
        z = [[_user(x.b, nodes) for nodes in graphs] for x in layer.neurons]
        is_linear = activations[number == len(model.layers)] is None
        a = z if is_linear else [list(map(_user, row, graphs)) for row in z]
        w, b = [x.w for x in layer.neurons], [[x.b] for x in layer.neurons]
        grids |= {f"{x}[{number}]": grid for x, grid in zip("WBZA", (w, b, z, a), strict=True)}

    names = {loss: "L"}
    for name, grid in grids.items():
        for (i, j), node in np.ndenumerate(np.array(grid, object)):
            letter, number = name[0].lower(), name[2:-1]
            if letter == "w":
                names[node] = f"w{number}[{i + 1},{j + 1}]"
            elif j == 0:
                names[node] = f"x{i + 1}" if number == "0" else f"{letter}{number}[{i + 1}]"
    symbols, totals, _ = scalar_symbols(loss, names)
    for name, grid in grids.items():
        symbols[name] = [[[node.data for node in row] for row in grid]]
        symbols[f"d{name}"] = [[grad(loss, list(row)) for row in grid]]
    if detail == "layer":
        finals = {name: x[0] for name, x in symbols.items() if name[:2] in ("dW", "dB", "dZ")}
    else:
        finals = {f"∂L/∂{names[x]}": totals[x] for x in model.parameters()}
    return Example(explain(loss, detail=detail, **options), symbols, finals | {"L": loss.data})


def _user(value, nodes):
    return next(node for node in nodes if any(x is value for x in node.inputs))


def _quotient(x):
    return (x[0] / x[1]).tanh() * x[0] - (x[0] ** 3).sqrt() + abs(x[1])


def _tails(x):
    return -(x[0].gelu() ** x[1]) + x[0].erfc().log() / (1e-7 * x[1]).exp()


EXAMPLES = {
    "formula": lambda: by_operation(_quotient, [1.5, -0.7]),
    "powers and roots": lambda: by_operation(_tails, [0.8, -1.3]),
    "paths, in Chinese": lambda: by_operation(
        lambda x: x[0] * x[1] + (x[0] / x[1]).sin(), [2, -0.7], wrt=True, lang="zh"
    ),
    "by neuron": lambda: network("neuron", [2, 2, 2], ["tanh", "sigmoid"]),
    "by neuron, linear output": lambda: network("neuron", [3, 2, 1], ["relu", None], seed=3),
    "by layer": lambda: network("layer", [3, 2, 1], ["sigmoid", None]),
    # Square matrices, so that only the numbers can give away a missing transpose.
    "by layer, a batch": lambda: network("layer", [2, 2, 2], ["tanh", "sigmoid"], samples=2),
}
