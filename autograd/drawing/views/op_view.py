"""The picture by operation: a card for each Value, and a tag with each edge's local derivative."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import slot_width
from stepgrad.autograd.drawing.canvas.lettering import text_width
from stepgrad.autograd.drawing.canvas.scene import Bounds, Number, Part, Point, Scene, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import HEAD, around, box, flow, head, line
from stepgrad.autograd.drawing.canvas.steady import steady
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.placement import TooLarge, lay_out
from stepgrad.autograd.graph.snapshot import Edge, Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import choice_titles, definition
from stepgrad.autograd.notation.numbers import format_number, shorten
from stepgrad.autograd.notation.tree import Name, row

MAX_NODES, MAX_EDGES = 2000, 4000
SIZE, SMALL = 16, 14
HEADER, ROW, PORT = 29, 24, 27  # heights: a card's title, one of its numbers, one of its inputs
PAD = 9
# Edges from one node share a lane. Past this many bends a new edge starts where the last one left
# the lane, or a Value that feeds every link of a chain would cost the square of its length.
LONGEST_RETRACED = 8

# Corner radius, the title's fill, and the outline: roles differ in shape as well as in colour.
_CARDS: dict[str, tuple[float, str, dict[str, Any]]] = {
    "input": (14, style.FORWARD_TINT, {"stroke": style.FORWARD, "width": 1.8}),
    "parameter": (0, style.PARAMETER_TINT, {"stroke": style.PARAMETER, "width": 2.6}),
    "constant": (5, style.PAPER, {"stroke": style.LINE, "width": 1.3, "dashed": True}),
    "result": (5, style.PANEL, {"stroke": style.LINE, "width": 1.3}),
}


def _title(node: Node) -> str:
    """`u = a − b`: the operands in their order."""
    if node.role == "constant" and not node.labelled:
        return format_number(node.data)
    name = shorten(node.name, 40)
    return math_text(row(Name(name), "=", definition(node, 14))) if node.rule else name


def draw_ops(nodes: Sequence[Node], options: Options) -> Scene:
    """`nodes` may be a part of a graph; edges from outside it are left out."""
    if len(nodes) > MAX_NODES:
        raise TooLarge(f"it has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}")
    shown = set(nodes)
    if (count := sum(x in shown for node in nodes for x in node.inputs)) > MAX_EDGES:
        raise TooLarge(f"it has {count:,} edges, and the limit is {MAX_EDGES:,}")
    return _OpView(nodes, options).scene


class _OpView:
    def __init__(self, nodes: Sequence[Node], options: Options) -> None:
        self.nodes, self.options, self.scene = nodes, options, Scene()
        shown = set(nodes)
        self.into = {node: [e for e in node.edges if e.source in shown] for node in nodes}
        self.edges = [edge for edges in self.into.values() for edge in edges]
        self.forward_mode = options.tangents is not None
        slope = options.say("tangent" if self.forward_mode else "grad")
        self.captions = {"value": options.say("value"), "grad": slope}
        self.caption_width = max(text_width(x, SMALL) for x in self.captions.values())
        self.titles = {node: _title(node) for node in nodes}
        for node in nodes:
            self.titles |= choice_titles(node, 14)
        self.heights = {node: self._height(node) for node in nodes}
        self.column, self.y = lay_out(nodes, self.heights, gap=20)
        self.turns: dict[Node, list[int]] = {node: [] for node in nodes}
        for (node, at), y in self.y.items():  # where the edges from each node change height
            if at > self.column[node] and (
                at - 1 == self.column[node] or y != self.y[node, at - 1]
            ):
                self.turns[node].append(at)
        self.drawn_to: dict[Node, int] = {}  # how far along its lane each node's edges have come
        self._measure_columns()
        starts, ends = self._ports()
        for edge in self.edges:
            self._add_edge(edge, starts[edge.key], ends[edge.key])
        for node in nodes:
            self._add_card(node)
        add_footer(self.scene, self._legend(), options.notes, SMALL)

    def _rows(self, node: Node) -> list[tuple[Any, str, float]]:
        """The kind, key and number of each row under the title."""
        slope = self.options.tangents[node] if self.options.tangents else node.grad
        value, grad = ("value", node.value_key, node.data), ("grad", node.grad_key, slope)
        if node.role == "constant":
            return [value] * (node.labelled and self.options.numbers)
        rows = [value] * self.options.forward + [grad] * self.options.backward
        return rows * self.options.numbers

    def _tagged(self, edge: Edge) -> bool:
        return self.options.backward and self.options.numbers and edge.source.role != "constant"

    def _height(self, node: Node) -> float:
        rows = len(self._rows(node))
        return max(HEADER + (ROW * rows + 6 if rows else 0), PORT * len(self.into[node]))

    def _width(self, node: Node) -> float:
        numbers = [number for *_, number in self._rows(node)]
        body = self.caption_width + 4 + slot_width(numbers, SIZE) if numbers else 0
        return steady(max(text_width(self.titles[node], SIZE, bold=True), body, 22) + 2 * PAD)

    def _measure_columns(self) -> None:
        """Left to right, a column is: room for edges to bend, room for tags, the cards."""
        count = max(self.column.values()) + 1
        self.widths, self.tags, climbs = [0.0] * count, [0.0] * count, [0.0] * count
        for node, at in self.column.items():
            self.widths[at] = max(self.widths[at], self._width(node))
            for edge in self.into[node]:
                climbs[at] = max(climbs[at], abs(self.y[node, at] - self.y[edge.source, at - 1]))
                if self._tagged(edge):
                    self.tags[at] = max(self.tags[at], slot_width([edge.local], SMALL, "0.00") + 12)
        leads = [tag + HEAD + 6 for tag in self.tags]
        bends = [min(38 + 0.16 * climb, 320) for climb in climbs]
        self.rights = list(accumulate(map(sum, zip(bends, leads, self.widths, strict=True))))
        self.lefts = [right - width for right, width in zip(self.rights, self.widths, strict=True)]
        self.entries = [left - lead for left, lead in zip(self.lefts, leads, strict=True)]

    def _bounds(self, node: Node) -> Bounds:
        at = self.column[node]
        plain = node.role == "constant" and not node.labelled
        left = self.rights[at] - self._width(node) if plain else self.lefts[at]
        y, half = self.y[node, at], self.heights[node] / 2
        return left, y - half, self.rights[at], y + half

    def _ports(self) -> tuple[dict[str, float], dict[str, float]]:
        """The height at which each edge leaves and arrives, in an order that avoids crossings."""
        starts: dict[str, float] = {}
        ends: dict[str, float] = {}
        leaving: dict[Node, dict[float, list[Edge]]] = {node: {} for node in self.nodes}
        for node, edges in self.into.items():
            at = self.column[node]
            for place, edge in enumerate(sorted(edges, key=lambda e: self.y[e.source, at - 1])):
                ends[edge.key] = self.y[node, at] + PORT * (place - (len(edges) - 1) / 2)
                after = self.column[edge.source] + 1
                goal = ends[edge.key] if after == at else self.y[edge.source, after]
                leaving[edge.source].setdefault(goal, []).append(edge)
        for node, goals in leaving.items():
            pitch = min(PORT, (self.heights[node] - 14) / max(len(goals), 1))
            for place, goal in enumerate(sorted(goals)):
                y = self.y[node, self.column[node]] + pitch * (place - (len(goals) - 1) / 2)
                starts.update((edge.key, y) for edge in goals[goal])
        return starts, ends

    def _add_edge(self, edge: Edge, start: float, end: float) -> None:
        first, last = self.column[edge.source], self.column[edge.target]
        tail, tip = (self.rights[first], start), (self.lefts[last], end)
        moves = self.options.backward and edge.source.role != "constant"
        carries = moves and not self.forward_mode
        # The line stops short under an arrowhead, or it would blunt the tip.
        points: list[Point] = [(tail[0] + 4 * carries, start), (tail[0] + HEAD, start)]
        turns, drawn = self.turns[edge.source], self.drawn_to.get(edge.source, first)
        self.drawn_to[edge.source] = max(drawn, last - 1)
        skipped = bisect(turns, min(drawn, last - 1))
        if joins := skipped > LONGEST_RETRACED:
            points = [(self.entries[turns[skipped - 1]], self.y[edge.source, turns[skipped - 1]])]
        for at in turns[skipped * joins : bisect(turns, last - 1)]:
            level = (self.rights[at - 1] + HEAD, points[-1][1])
            points += [level, (self.entries[at], self.y[edge.source, at])]
        points.append((self.rights[last - 1] + HEAD, points[-1][1]))
        points += [(self.entries[last], end), (tip[0] - 4 * self.options.forward, end)]
        colour = style.BACKWARD if carries and not self.options.forward else style.LINE
        curve = flow(points, stroke=colour, width=1.6, dashed=moves and not edge.is_open)
        items: list[Shape | Text | Number] = [curve]
        if self.options.forward:
            items.append(head((tip[0] - 1, end), tip, style.FORWARD))
        if carries and not joins:
            items.append(head(points[1], tail, style.BACKWARD))
        if self._tagged(edge):
            left, width = self.entries[last], self.tags[last]
            items.append(_tag(left, end, width, self.forward_mode))
            x = left + (-4 if self.forward_mode else 4) + width / 2
            items.append(Number(edge.local_key, "local", edge.local, x, end, width - 12, SMALL))
        self.scene.add(Part((edge.key,), "edge", curve, items))
        ends = (edge.source.key, edge.target.key)
        label = format_number(edge.local) if self._tagged(edge) else ""
        tail_key, head_key = ends if self.options.forward else ends[::-1]
        self.scene.edges.append((tail_key, head_key, label, not self.options.forward))

    def _add_card(self, node: Node) -> None:
        left, top, right, bottom = bounds = self._bounds(node)
        radius, tint, outline = _CARDS[node.role]
        rows, title = self._rows(node), self.titles[node]
        split = top + HEADER if rows else bottom
        border = box(bounds, radius, **outline)
        is_constant = node.role == "constant"
        ink = style.MUTED if is_constant else style.INK
        items: list[Shape | Text | Number] = [
            box(bounds, radius, fill=style.PAPER),
            box((left, top, right, split), radius, 0 if rows else radius, fill=tint),
            border,
            Text((left + right) / 2, (top + split) / 2, title, SIZE, ink, bold=not is_constant),
        ]
        lines = [title]
        for place, (kind, key, number) in enumerate(rows):
            y = min((split + bottom) / 2, split + 2 * ROW) + ROW * (place - (len(rows) - 1) / 2)
            start, end = left + PAD + self.caption_width + 4, right - PAD
            items.append(Text(left + PAD, y, self.captions[kind], SMALL, style.MUTED, "start"))
            items.append(Number(key, kind, number, (start + end) / 2, y, end - start, SIZE))
            lines.append(f"{self.captions[kind]} {format_number(number)}")
        self.scene.add(Part((node.key,), "node", border, items, node.name))
        self.scene.nodes[node.key] = lines, node.role

    def _legend(self) -> list[tuple[Shape, str]]:
        roles = {node.role for node in self.nodes} - {"result"}
        legend = [
            (box(around(0, 0, 22, 15), radius / 2, fill=tint, **outline), self.options.say(role))
            for role, (radius, tint, outline) in _CARDS.items()
            if role in roles
        ]
        if any(map(self._tagged, self.edges)):
            legend.append((_tag(-12, 0, 24, self.forward_mode, 8), self.options.say("local")))
        return legend


def _tag(left: float, y: float, width: float, forwards: bool, half: float = 11) -> Shape:
    """It points the way that the gradient or the tangent goes."""
    tip, neck, end = (
        (left + width, left + width - 8, left) if forwards else (left, left + 8, left + width)
    )
    corners = [(tip, y), (neck, y - half), (end, y - half), (end, y + half), (neck, y + half)]
    return line(corners, fill=style.LOCAL_TINT, stroke=style.LOCAL, width=0.8, closed=True)
