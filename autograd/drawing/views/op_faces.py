"""How a Value looks in the picture by operation: as a card, or as a gate in a circuit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Mark, slot_width
from stepgrad.autograd.drawing.canvas.lettering import text_width
from stepgrad.autograd.drawing.canvas.scene import Bounds, Number, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import around, box, circle, line
from stepgrad.autograd.drawing.canvas.steady import steady
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.named import Gate
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import choice_titles, definition
from stepgrad.autograd.notation.numbers import format_number, printable, shorten
from stepgrad.autograd.notation.tree import Function, Name, row

SIZE, SMALL = 16, 14
HEADER, ROW, PAD, GATE = 29, 24, 9, 36

# Corner radius, the title's fill, and the outline: roles differ in shape as well as in colour.
_ROLES: dict[str, tuple[float, str, dict[str, Any]]] = {
    "input": (14, style.FORWARD_TINT, {"stroke": style.FORWARD, "width": 1.8}),
    "parameter": (0, style.PARAMETER_TINT, {"stroke": style.PARAMETER, "width": 2.6}),
    "constant": (5, style.PAPER, {"stroke": style.LINE, "width": 1.3, "dashed": True}),
    "result": (5, style.PANEL, {"stroke": style.LINE, "width": 1.3}),
}


class Face(NamedTuple):
    outline: Shape
    items: list[Mark]


class Cards:
    """A title with the formula, over the value and the gradient."""

    gap, bend, tag_size = 20, 38, SMALL  # between two of a column; for edges to turn in

    def __init__(self, nodes: Sequence[Node], options: Options) -> None:
        self.nodes, self.options, self.down = nodes, options, options.layout.down
        slope = options.say("grad" if options.tangents is None else "tangent")
        self.captions = {"value": options.say("value"), "grad": slope}
        self.caption_width = max(text_width(x, SMALL) for x in self.captions.values())
        self.titles = {node: self._title(node) for node in nodes}
        for node in nodes:
            self.titles |= choice_titles(node, 14)

    def _title(self, node: Node) -> str:
        """`u = a − b`: the operands in their order."""
        if node.role == "constant" and not node.labelled:
            return format_number(node.data)
        name = node.short_name(40)
        return math_text(row(Name(name), "=", definition(node, 14))) if node.rule else name

    def rows(self, node: Node) -> list[tuple[Any, str, float]]:
        """The kind, key and number of each that it shows."""
        slope = self.options.tangents[node] if self.options.tangents else node.grad
        value, grad = ("value", node.value_key, node.data), ("grad", node.grad_key, slope)
        if node.role == "constant":
            return [value] * (node.labelled and self.options.numbers)
        rows = [value] * self.options.forward + [grad] * self.options.backward
        return rows * self.options.numbers

    def lines(self, node: Node) -> list[str]:
        numbers = [f"{self.captions[kind]} {format_number(x)}" for kind, _, x in self.rows(node)]
        return [self.titles[node], *numbers]

    def size(self, node: Node, ports: float) -> tuple[float, float]:
        """Its width and height. `ports` is the room that its inputs need, side by side."""
        numbers = [number for *_, number in self.rows(node)]
        body = self.caption_width + 4 + slot_width(numbers, SIZE) if numbers else 0
        width = steady(max(text_width(self.titles[node], SIZE, bold=True), body, 22) + 2 * PAD)
        height = HEADER + (ROW * len(numbers) + 6 if numbers else 0)
        return (max(width, ports), height) if self.down else (width, max(height, ports))

    def face(self, node: Node, bounds: Bounds, ports: float) -> Face:
        left, top, right, bottom = bounds
        radius, tint, outline = _ROLES[node.role]
        rows, title = self.rows(node), self.titles[node]
        split = top + HEADER if rows else bottom
        border = box(bounds, radius, **outline)
        is_constant = node.role == "constant"
        ink = style.MUTED if is_constant else style.INK
        items: list[Mark] = [
            box(bounds, radius, fill=style.PAPER),
            box((left, top, right, split), radius, 0 if rows else radius, fill=tint),
            border,
            Text((left + right) / 2, (top + split) / 2, title, SIZE, ink, bold=not is_constant),
        ]
        for place, (kind, key, number) in enumerate(rows):
            y = min((split + bottom) / 2, split + 2 * ROW) + ROW * (place - (len(rows) - 1) / 2)
            start, end = left + PAD + self.caption_width + 4, right - PAD
            items.append(Text(left + PAD, y, self.captions[kind], SMALL, style.MUTED, "start"))
            items.append(Number(key, kind, number, (start + end) / 2, y, end - start, SIZE))
        return Face(border, items)

    def legend(self) -> list[tuple[Shape, str]]:
        roles = {node.role for node in self.nodes} - {"result"}
        return [
            (box(around(0, 0, 22, 15), radius / 2, fill=tint, **outline), self.options.say(role))
            for role, (radius, tint, outline) in _ROLES.items()
            if role in roles
        ]


class Gates(Cards):
    """A small gate and the wire that leaves it, with the value above and the gradient below."""

    gap, bend, tag_size = 8, 10, SIZE

    def _symbol(self, node: Node) -> str:
        if not node.rule:
            return self.titles[node]
        if isinstance(node.rule, Gate):
            return math_text(definition(node, 14))
        return shorten(printable(Function(node.rule.symbol).name), 14)

    def _name(self, node: Node) -> str:
        return node.short_name(40) if node.rule else ""

    def _gate(self, node: Node, ports: float) -> tuple[float, float]:
        width = max(GATE, text_width(self._symbol(node), SIZE, bold=True) + 14)
        height = GATE if node.rule else 28
        return (max(width, ports), height) if self.down else (width, max(height, ports - 10))

    def size(self, node: Node, ports: float) -> tuple[float, float]:
        (width, height), rows = self._gate(node, ports), self.rows(node)
        slot = _slot(rows) if rows else 0
        name = text_width(self._name(node), SIZE, bold=True)
        if self.down:
            wide = max(width + 2 * (name + 5) * bool(name), slot)
            return steady(wide), height + (ROW * len(rows) + 8) * bool(rows)
        high = max(height + 42 * bool(name), 2 * ROW * bool(rows))
        return steady(max(width + slot + 4, name)), high

    def face(self, node: Node, bounds: Bounds, ports: float) -> Face:
        left, top, right, bottom = bounds
        (width, height), rows = self._gate(node, ports), self.rows(node)
        x, y = (left + right) / 2, (top + bottom) / 2
        x, y = (x, top + height / 2) if self.down else (left + width / 2, y)
        radius, tint, paint = _ROLES[node.role]
        if node.rule:
            radius, paint = GATE / 2, {"stroke": style.INK, "width": 1.6}
        gate = box(around(x, y, width, height), radius, fill=tint, **paint)
        is_constant, symbol = node.role == "constant", self._symbol(node)
        size = SIZE + 4 * (bool(node.rule) and len(symbol) == 1)
        end = (x, bottom) if self.down else (right, y)
        items: list[Mark] = [
            line([(x, y), end], stroke=style.LINE, width=1.6),
            gate,
            Text(
                x, y, symbol, size, style.MUTED if is_constant else style.INK, bold=not is_constant
            ),
        ]
        if (name := self._name(node)) and self.down:
            items.append(Text(x - width / 2 - 5, y, name, SIZE, anchor="end"))
        elif name:
            start = max(left, x - text_width(name, SIZE) / 2)
            items.append(Text(start, y - height / 2 - 12, name, SIZE, anchor="start"))
        if self.down and rows:
            slot, first = min(right - left, _slot(rows)), top + height + 6
            items.append(box((x - 4, first, x + 4, first + ROW * len(rows)), fill=style.PAPER))
            for place, (kind, key, number) in enumerate(rows):
                items.append(Number(key, kind, number, x, first + ROW * (place + 0.5), slot, SIZE))
        elif rows:
            start = left + width + 4
            for kind, key, number in rows:
                level = y + (-13 if kind == "value" else 13)
                items.append(Number(key, kind, number, (start + right) / 2, level, right - start))
        return Face(gate, items)

    def legend(self) -> list[tuple[Shape, str]]:
        kinds = {kind for node in self.nodes for kind, _, _ in self.rows(node)}
        colours = {"value": style.FORWARD, "grad": style.BACKWARD}
        dots = [(circle(0, 0, 7, fill=colours[x]), self.captions[x]) for x in colours if x in kinds]
        return [*super().legend(), *dots]


def _slot(rows: Sequence[tuple[Any, str, float]]) -> float:
    return slot_width([number for *_, number in rows], SIZE, "-0.000")
