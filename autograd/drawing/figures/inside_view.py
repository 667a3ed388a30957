"""Inside one neuron: weighted inputs and a bias make z, and the activation makes a."""

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, label, row, stack
from stepgrad.autograd.drawing.canvas.scene import Part, Scene, Text
from stepgrad.autograd.drawing.canvas.shapes import around, arrow, box, circle, line, towards
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.neurons import NeuronCall
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.formulas import activation
from stepgrad.autograd.notation.numbers import format_number

SIZE, MAX_INPUTS = 20, 6
RADIUS, PITCH = 112, 104
_INPUTS_X, _WEIGHTS_X, _OUTPUT_X = -520, -330, 290


def draw_inside(neuron: NeuronCall, options: Options) -> Scene:
    scene, count = Scene(), len(neuron.inputs)
    shown: list[int | None] = list(range(count))
    if count > MAX_INPUTS:
        shown = [0, 1, 2, None, count - 1]

    def face(name: str, node: Node) -> list[Group]:
        number = label(format_number(node.data), SIZE - 2, style.FORWARD)
        title = typeset(tree.Name(name), Pen(SIZE + 2, bold=True, anchor="middle"))
        return [title._replace(height=31), *[number] * options.numbers]

    def add_round(name: str, node: Node, x: float, y: float) -> None:
        group = stack(face(name, node), -4)
        radius = 46 if options.numbers else 32
        outline = box(
            around(x, y, max(2 * radius, group.width + 14), 2 * radius),
            radius,
            fill=style.FORWARD_TINT,
            stroke=style.FORWARD,
        )
        scene.add(Part((node.key,), "node", outline, [outline, *group.at(x, y)]))
        scene.nodes[node.key] = [name], "input"

    def add_weight(name: str, node: Node, x: float, y: float) -> None:
        group = row(face(name, node), 8)
        bounds = around(x, y, group.width + 20, 38)
        outline = box(bounds, fill=style.PAPER, stroke=style.PARAMETER, width=2)
        scene.add(Part((node.key,), "node", outline, [outline, *group.at(x, y)]))

    for place, j in enumerate(shown):
        y = PITCH * (place - (len(shown) - 1) / 2)
        if j is None:
            scene.add(Text(_INPUTS_X, y, "⋮", 28), Text(_WEIGHTS_X, y, "⋮", 28))
            continue
        bend = (_WEIGHTS_X + 100, y)
        scene.add(*arrow([(_INPUTS_X, y), bend, towards((0, 0), bend, RADIUS)], style.LINE))
        add_round(f"x{j + 1}", neuron.inputs[j], _INPUTS_X, y)
        add_weight(f"w{j + 1}", neuron.weights[j], _WEIGHTS_X, y)
        scene.edges.append((neuron.inputs[j].key, "sum", f"w{j + 1}", False))
    if neuron.bias:
        corner = (-30, -RADIUS - 72)
        scene.add(*arrow([corner, (-30, -((RADIUS**2 - 30**2) ** 0.5))], style.LINE))
        add_weight("b", neuron.bias, *corner)

    g = activation(neuron.activation, 10).name
    scene.add(circle(0, 0, RADIUS, fill=style.PANEL, stroke=style.INK, width=2))
    scene.add(line([(0, -RADIUS), (0, RADIUS)], stroke=style.INK, width=1.2))
    for x, symbol, name, node in ((-53, "Σ", "z", neuron.z), (53, g, "a", neuron.a)):
        sign = label(symbol, 40 if len(symbol) == 1 else min(26, 140 / len(symbol)))
        scene.add(*stack([sign._replace(height=48), *face(name, node)], -2).at(x, 0))
    scene.add(*arrow([(RADIUS, 0), (_OUTPUT_X - (46 if options.numbers else 32), 0)], style.LINE))
    add_round("a", neuron.a, _OUTPUT_X, 0)
    scene.nodes["sum"] = ["z"], "neuron"
    scene.edges.append(("sum", neuron.a.key, g, False))

    _, top, _, bottom = scene.bounds
    for x, phrase in ((_INPUTS_X, "inputs"), (_WEIGHTS_X, "weights"), (_OUTPUT_X, "output")):
        scene.add(Text(x, top - 26, options.say(phrase), SIZE, bold=True))
    scene.add(Text(0, top - 26, options.say("neuron"), SIZE, bold=True))
    equations = _equations(neuron, shown, g, options)
    scene.add(*equations.at((_INPUTS_X + _OUTPUT_X) / 2, bottom + 30 + equations.height / 2))
    add_footer(scene, [], options.notes, SIZE)
    return scene


def _equations(neuron: NeuronCall, shown: list[int | None], g: str, options: Options) -> Group:
    def factor(node: Node) -> tree.Math:
        return tree.operand(tree.Number(node.data))

    def term(j: int | None) -> tuple[tree.Math, tree.Math]:
        if j is None:
            return "⋯", "⋯"
        symbols = tree.row(tree.Name(f"w{j + 1}"), tree.Name(f"x{j + 1}"))
        return symbols, tree.row(factor(neuron.weights[j]), "×", factor(neuron.inputs[j]))

    z, a, b = map(tree.Name, "zab")
    terms = [*map(term, shown), *([(b, factor(neuron.bias))] if neuron.bias else [])]
    symbols, numbers = (tree.joined("+", each) for each in zip(*terms, strict=True))
    result: list[tree.Math] = [a, tree.row(tree.Function(g), tree.Brackets(z))]
    result += [] if neuron.activation else [z]
    lines: list[tuple[str, list[tree.Math]]] = [
        (options.say("weighted_sum"), [z, symbols]),
        *[("", [z, numbers, tree.Number(neuron.z.data)])] * options.numbers,
        (options.say("activation"), [*result, *[tree.Number(neuron.a.data)] * options.numbers]),
    ]
    captions = [Pen(SIZE, style.MUTED).write(caption) for caption, _ in lines]
    formulas = [typeset(tree.joined("=", sides), Pen(SIZE)) for _, sides in lines]
    return row([stack(captions, 9, left=True), stack(formulas, 9, left=True)], 18)
