"""Graphs to explain, and a calculator that works a printed equation as a student would."""

import math

import numpy as np

from stepgrad import Value, nn
from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.notation import tree as n

AWKWARD_LABELS = [
    "</script><b id=hit>",
    "$x$ \\input{a} 50% #1 & _^~",
    "[a](b) *c* `d` |e| \"f'",
    "\x1b[31m[red]{}",
]


def labelled(value, label):
    value.label = label
    return value


def shared():
    """L = u + sin(u) with u = a*b: eleven steps, and two contributions meet at u."""
    u = labelled(Value(2, "a") * Value(-0.7, "b"), "u")
    return labelled(u + u.sin(), "L")


def awkward(labels=AWKWARD_LABELS):
    first, *others = (Value(0.5 + place, label) for place, label in enumerate(labels))
    for other in others:
        first = (first * other).relu() + other
    return first


def two_two_two():
    """Matt Mazur's numbers. Returns the loss and w1..w8."""
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    weights = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
    for place, w in enumerate(weights):
        w.data, w.label = [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55][place], f"w{place + 1}"
    for layer, bias in zip(model.layers, (0.35, 0.6), strict=True):
        for neuron in layer.neurons:
            neuron.b.data = bias
    o1, o2 = model([0.05, 0.1])
    return labelled(0.5 * ((0.01 - o1) ** 2 + (0.99 - o2) ** 2), "E"), weights


def calculate(side):
    """The number or array that a side stands for; None if it holds a name or dots."""
    if any(isinstance(x, n.Name) or x in ("⋯", "⋮") for x in n.walk(side)):
        return None
    functions = {rule.symbol: rule for rule in RULES.values()} | {"ln": math.log}
    names = {"f": functions, "np": np, "root": math.sqrt, "pi": math.pi}
    return eval(_python(side, "@" if n.has_matrix(side) else "*"), names)


def _python(part, dot):
    """Adds no brackets that the reader would not see, so a missing pair gives a wrong number."""
    match part:
        case str():
            return {"−": "-", "×": "*", "⊙": "*", "·": dot}.get(part, part)
        case n.Number(value):
            return repr(value)
        case n.Function(name):
            return f"f[{name!r}]"
        case n.Row(("√", inside)):
            return f"root({_python(inside, dot).replace('2π', '2*pi').replace('π', 'pi')})"
        case n.Row(items):
            return "".join(_python(item, dot) for item in items)
        case n.Brackets(inside, pair):
            return "abs" * (pair == "||") + f"({_python(inside, dot)})"
        case n.Marked(_, inside):
            return _python(inside, dot)
        case n.Power(base, exponent):
            return f"{_python(base, dot)}**({_python(exponent, dot)})"
        case n.Fraction(above, below):
            return f"(({_python(above, dot)})/({_python(below, dot)}))"
        case n.Matrix(rows):
            return f"np.array({[[cell.value for cell in cells] for cells in rows]})"


def check_arithmetic(steps):
    """Every side that is all numbers equals the equation's result. Returns how many there were."""
    checked = 0
    for step in steps:
        for equation in step.equations:
            for side in equation.sides[:-1]:
                if (found := calculate(side)) is not None:
                    result = calculate(equation.sides[-1])
                    np.testing.assert_allclose(found, result, 1e-9, 1e-13, err_msg=str(step))
                    checked += 1
    return checked
