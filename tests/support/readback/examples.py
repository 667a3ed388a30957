"""Walkthroughs, each with what its symbols stand for according to the engine."""

import random
import re
from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import numpy as np

from stepgrad import Value, constant, dot, explain, grad, maximum, nn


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


def scalar_symbols(loss, names, by_name=False):
    """One number for each symbol. Only the tags of a picture, which have no symbol, have more."""
    totals = dict(zip(names, grad(loss, list(names)), strict=True))
    symbols, shares = defaultdict(list), defaultdict(list)
    for node, name in sorted(names.items(), key=lambda pair: -pair[0].created):
        symbols[name].append(node.data)
        symbols[f"∂L/∂{name}"].append(totals[node])
        slopes = defaultdict(float)
        for place, (source, local) in enumerate(_edges(node, names, by_name), 1):
            if source in names:
                slopes[source] += local
                symbols[f"tag∂{name}/∂{names[source]}"] += [local] * (not by_name)
                if node is not loss:
                    symbols[f"(∂{name}/∂{names[source]}){place}"].append(local)
        for source, local in slopes.items():
            symbols[f"tag∂{name}/∂{names[source]}"] += [local] * by_name
            if node is not loss:
                symbols[f"∂{name}/∂{names[source]}"].append(local)
            shares[source].append(totals[node] * local if totals[node] and local else 0.0)
    for node, terms in shares.items():
        for count, term in enumerate(terms, 1):
            symbols[f"(∂L/∂{names[node]}){count}"].append(term)
            symbols[f"(∂L/∂{names[node]})1-{count}"].append(sum(terms[:count]))
    return symbols, totals, shares


def _edges(node, names, by_name):
    """Its inputs and their local derivatives; by name, each path down to the next name."""
    for source, local in zip(node.inputs, node.local_grads, strict=True):
        if by_name and source not in names:
            yield from ((x, local and local * rest) for x, rest in _edges(source, names, True))
        else:
            yield source, local


def by_operation(function, x, wrt=False, detail="op", **options):
    """By name, every third result has a label."""
    inputs = [Value(number, f"x{place}") for place, number in enumerate(x, 1)]
    loss = function(inputs)
    results = [node for node in nodes_of(loss) if node.op]
    for place, node in enumerate(results):
        node.label = f"u{place}" if detail == "op" or place % 3 == 0 else ""
    loss.label = "L"
    return labelled_graph(loss, detail, wrt=inputs[0] if wrt else None, **options)


def labelled_graph(loss, detail, **options):
    names = {node: node.label for node in nodes_of(loss) if node.label}
    symbols, totals, _ = scalar_symbols(loss, names, detail == "named")
    finals = {f"∂L/∂{name}": totals[x] for x, name in names.items() if x.role != "constant"}
    finals |= {name: node.data for node, name in names.items()}
    walk = explain(loss, detail=detail, **options)
    return Example(walk, {name: list(set(x)) for name, x in symbols.items()}, finals)


def logistic_regression(x1=2, x2=0.3, y=1):
    """Andrew Ng's three nodes."""
    x1, x2, y = constant(x1, "x1"), constant(x2, "x2"), constant(y, "y")
    z = Value(0.5, "w1") * x1 + Value(-1, "w2") * x2 + Value(0.1, "b")
    a = z.sigmoid()
    loss = -(y * a.log() + (1 - y) * (1 - a).log())
    z.label, a.label, loss.label = "z", "a", "L"
    return loss


def network(detail, sizes, activations, samples=1, seed=0, classes=False, **options):
    draw = random.Random(seed)
    model = nn.MLP(sizes[0], sizes[1:], *activations, seed=seed)
    for parameter in model.parameters():
        parameter.data = draw.uniform(-1.2, 1.2)
    rows = [[Value(draw.uniform(-2, 2)) for _ in range(sizes[0])] for _ in range(samples)]
    targets = [[draw.random() for _ in range(sizes[-1])] for _ in rows]
    costs = [nn.half_sse(model(row), y) for row, y in zip(rows, targets, strict=True)]
    if classes:
        targets = [np.eye(sizes[-1])[np.argmax(y)].tolist() for y in targets]
        costs = [nn.cross_entropy(model(x), y.index(1)) for x, y in zip(rows, targets, strict=True)]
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
    powers = np.exp(symbols[f"A[{len(model.layers)}]"][0])
    symbols["P"] = [powers / powers.sum(axis=0)]
    symbols |= {"Y": [np.transpose(targets)], "M": [samples], "loss": [[[x.data for x in costs]]]}
    symbols |= {f"y{i}": [y] for i, y in enumerate(targets[0], 1)} | {"y": targets[0][:1]}
    if detail == "layer":
        finals = {name: x[0] for name, x in symbols.items() if name[:2] in ("dW", "dB", "dZ")}
    else:
        finals = {f"∂L/∂{names[x]}": totals[x] for x in model.parameters()}
    return Example(explain(loss, detail=detail, **options), symbols, finals | {"L": loss.data})


def _user(value, nodes):
    return next(node for node in nodes if any(x is value for x in node.inputs))


def in_notation(example, symbol_for):
    """Only the course's symbol for a gradient of L has a meaning, so a stray ∂L/∂u is a fault."""

    def renamed(symbols):
        return {re.sub(r"∂L/∂(\w+)", lambda x: symbol_for(x[1]), k): v for k, v in symbols.items()}

    return example._replace(symbols=renamed(example.symbols), finals=renamed(example.finals))


def recurrent():
    """Three steps of a cell, against backpropagation through time in NumPy."""
    model, inputs, y = nn.Recurrent(nn.RNNCell(1, 2, seed=0)), [0.5, -1, 2], np.array([[1], [0]])
    rows = np.reshape([x.data for x in model.parameters()], (2, 4))
    w, b, a = rows[:, :3], rows[:, 3:], np.zeros((2, 1))
    known = {"W[1]": w, "W[1][:,2:3]": w[:, 1:], "B[1]": b, "A[1]⟨0⟩": a, "Y": y}
    for t, x in enumerate(inputs, 1):
        stacked = np.vstack([[x], a])
        a = np.tanh(z := w @ stacked + b)
        known |= {f"x⟨{t}⟩": [[x]], f"X⟨{t}⟩": stacked, f"Z[1]⟨{t}⟩": z, f"A[1]⟨{t}⟩": a}
    finals, da = {"L": np.mean((a - y) ** 2), "dW[1]": 0, "dB[1]": 0}, a - y
    for t in (3, 2, 1):
        dz = da * (1 - known[f"A[1]⟨{t}⟩"] ** 2)
        parts = {"dA[1]": da, "dZ[1]": dz, "dW[1]": dz @ known[f"X⟨{t}⟩"].T, "dB[1]": dz}
        known |= {f"{name}⟨{t}⟩": x for name, x in parts.items()}
        finals |= {name: finals[name] + parts[name] for name in ("dW[1]", "dB[1]")}
        da = w[:, 1:].T @ dz
    walk = explain(nn.mse(model([[x] for x in inputs]), [1, 0]))
    return Example(walk, {name: [x] for name, x in (known | finals).items()}, finals)


def kernel():
    """Two weights that slide along four numbers, and then max pooling."""
    weights = [Value(0.5, "k1"), Value(-1.5, "k2")]
    signal = [Value(x, f"x{at}") for at, x in enumerate((1, 2, -1, 3), 1)]
    sums = [dot(weights, signal[at : at + 2]) for at in range(3)]
    for at, node in enumerate(sums, 1):
        node.label = f"s{at}"
    loss = reduce(maximum, sums)
    loss.label = "L"
    return labelled_graph(loss, "neuron")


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
    "by name": lambda: by_operation(
        lambda x: (x[0] * x[1]).tanh() * x[0] - (x[0] ** 3).sqrt(), [1.5, -0.7], detail="named"
    ),
    "logistic regression": lambda: labelled_graph(logistic_regression(y=0.8), "named", lang="zh"),
    "a name used three times": lambda: by_operation(
        lambda x: x[0] * x[0] + x[0].sin() / x[0] + x[0], [0.9], wrt=True
    ),
    "by neuron": lambda: network("neuron", [2, 2, 2], ["tanh", "sigmoid"]),
    "by neuron, linear output": lambda: network("neuron", [3, 2, 1], ["relu", None], seed=3),
    "by layer": lambda: network("layer", [3, 2, 1], ["sigmoid", None]),
    "by layer, classes": lambda: network("layer", [2, 2, 3], ["tanh", None], 2, classes=True),
    # Square matrices, so that only the numbers can give away a missing transpose.
    "by layer, a batch": lambda: network("layer", [2, 2, 2], ["tanh", "sigmoid"], samples=2),
}

# The reader of pictures knows neither shared weights nor these symbols.
IN_WORDS = {
    "a recurrent cell": recurrent,
    "a kernel": kernel,
    "Ng's notation": lambda: in_notation(
        by_operation(_quotient, [1.5, -0.7], notation="d"), lambda name: f"d{name}"
    ),
    "adjoints": lambda: in_notation(
        by_operation(_quotient, [1.5, -0.7], notation="bar"), lambda x: f"{x[0]}\u0304{x[1:]}"
    ),
    "Nielsen's notation": lambda: in_notation(
        by_operation(_quotient, [1.5, -0.7], notation="delta"),
        lambda name: f"δ{name}" if name[0] == "u" else f"∂L/∂{name}",
    ),
}
