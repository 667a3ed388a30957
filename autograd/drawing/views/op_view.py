"""The picture by operation: a face for each Value, and a tag with each edge's local derivative.

It is worked out from left to right. A picture that runs downwards swaps x and y at the end.
"""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, pairwise

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import Mark, slot_width
from stepgrad.autograd.drawing.canvas.scene import Number, Part, Point, Scene, Shape
from stepgrad.autograd.drawing.canvas.shapes import HEAD, around, box, flow, head, line, swapped
from stepgrad.autograd.drawing.views.op_faces import Cards, Gates
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.placement import TooLarge, lay_out
from stepgrad.autograd.graph.snapshot import Edge, Node
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.numbers import format_number

MAX_NODES, MAX_EDGES = 2000, 4000
PORT, TAG = 27, 22  # heights: one of a node's inputs, and its tag
# Edges from one node share a lane. Past this many bends a new edge starts where the last one left
# the lane, or a Value that feeds every link of a chain would cost the square of its length.
LONGEST_RETRACED = 8
MOST_WRAPPED, WIRES = 5, 9  # how many wires may go round to the next row, and how far apart


def draw_ops(nodes: Sequence[Node], options: Options) -> Scene:
    """`nodes` may be a part of a graph; edges from outside it are left out."""
    if len(nodes) > MAX_NODES:
        raise TooLarge(f"it has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}")
    shown = set(nodes)
    if (count := sum(x in shown for node in nodes for x in node.inputs)) > MAX_EDGES:
        raise TooLarge(f"it has {count:,} edges, and the limit is {MAX_EDGES:,}")
    return OpView(nodes, options).scene


class OpView:
    def __init__(self, nodes: Sequence[Node], options: Options, faces: Cards | None = None) -> None:
        self.nodes, self.options, self.scene = nodes, options, Scene()
        self.down, self.is_circuit = options.layout.down, options.layout.style == "circuit"
        self.faces = faces or (Gates if self.is_circuit else Cards)(nodes, options)
        shown = set(nodes)
        self.into = {node: [e for e in node.edges if e.source in shown] for node in nodes}
        self.edges = [edge for edges in self.into.values() for edge in edges]
        self.forward_mode = options.tangents is not None
        self.slots = {node: self._slot(node) for node in nodes}
        self.lengths: dict[Node, float] = {}
        self.heights: dict[Node, float] = {}
        for node in nodes:
            size = self.faces.size(node, self._ports_room(node))
            self.lengths[node], self.heights[node] = size[::-1] if self.down else size
        self.column, self.y = lay_out(nodes, self.heights, self.faces.gap)
        self._measure_columns()
        self.turns: dict[Node, list[int]] = {node: [] for node in nodes}
        for (node, at), y in self.y.items():  # where the edges from each node change height
            if at > self.column[node] and (
                at - 1 == self.column[node] or y != self.y[node, at - 1]
            ):
                self.turns[node].append(at)
        self.drawn_to: dict[Node, int] = {}  # how far along its lane each node's edges have come
        starts, ends = self._ports()
        for edge in self.edges:
            self._add_edge(edge, starts[edge.key], ends[edge.key])
        for node in nodes:
            self._add_node(node)
        add_footer(self.scene, self._legend(), options.notes, self.faces.tag_size)

    def _tagged(self, edge: Edge) -> bool:
        return self.options.backward and self.options.numbers and edge.source.role != "constant"

    def _slot(self, node: Node) -> float:
        """The width of the local derivatives in front of it."""
        numbers = [edge.local for edge in self.into[node] if self._tagged(edge)]
        return slot_width(numbers, self.faces.tag_size, "-0.00") if numbers else 0

    def _port(self, node: Node) -> float:
        return max(PORT, self.slots[node] + 6) if self.down else PORT

    def _ports_room(self, node: Node) -> float:
        count = len(self.into[node])
        if self.down and self.is_circuit:  # a gate need only reach from wire to wire
            return self._port(node) * (count - 1) + 30
        return self._port(node) * count

    def _hangs_tag(self, node: Node) -> bool:
        """Under a gate that has one input there is room for its local derivative."""
        return self.is_circuit and not self.down and len(self.into[node]) == 1

    def _measure_columns(self) -> None:
        """Left to right, a column is: room for edges to bend, room for tags, the nodes."""
        count = max(self.column.values()) + 1
        widths, self.tags, climbs = [0.0] * count, [0.0] * count, [0.0] * count
        for node, at in self.column.items():
            widths[at] = max(widths[at], self.lengths[node])
            for edge in self.into[node]:
                climbs[at] = max(climbs[at], abs(self.y[node, at] - self.y[edge.source, at - 1]))
            if self.slots[node] and not self._hangs_tag(node):
                length = TAG if self.down else self.slots[node] + 12 * (not self.is_circuit)
                self.tags[at] = max(self.tags[at], length)
        leads = [tag + HEAD + 6 for tag in self.tags]
        least = min(self.faces.bend, 22) if self.down else self.faces.bend
        bends = [
            min(least + 16 * (climb > 4) * self.is_circuit + 0.16 * climb, 320) for climb in climbs
        ]
        self.rights = list(accumulate(map(sum, zip(bends, leads, widths, strict=True))))
        self._wrap()
        self.lefts = [right - width for right, width in zip(self.rights, widths, strict=True)]
        self.entries = [left - lead for left, lead in zip(self.lefts, leads, strict=True)]

    def _wrap(self) -> None:
        """Move the columns into rows. `returns` has each wire's way from one row to the next."""
        self.returns: dict[tuple[Node, int], tuple[float, float, float]] = {}
        spots: list[list[Node]] = [[] for _ in self.rights]
        for node, at in self.y:
            spots[at].append(node)
        cuts = _cuts(self.rights, list(map(len, spots)), self.options.layout.rows)
        starts, floor = [0.0, *self.rights], 0.0
        for first, end in pairwise([0, *cuts, len(spots)]) if cuts else ():
            row = [(node, at) for at in range(first, end) for node in spots[at]]
            halves = {(x, at): self.heights[x] / 2 * (at == self.column[x]) for x, at in row}
            drop = floor - min(self.y[spot] - half for spot, half in halves.items())
            self.y.update((spot, self.y[spot] + drop) for spot in row)
            self.rights[first:end] = [x - starts[first] for x in self.rights[first:end]]
            floor = max(self.y[spot] + half for spot, half in halves.items()) + 20
            wires = sorted(spots[end - 1], key=lambda node: -self.y[node, end - 1])
            for place, node in enumerate(wires):  # nested, so that none crosses another
                right = self.rights[end - 1] + HEAD + WIRES * (place + 1)
                self.returns[node, end] = right, floor, WIRES * (place - len(wires))
                floor += WIRES
            floor += 8

    def _ports(self) -> tuple[dict[str, float], dict[str, float]]:
        """The height at which each edge leaves and arrives. Inputs arrive in operand order."""
        starts: dict[str, float] = {}
        ends: dict[str, float] = {}
        leaving: dict[Node, dict[float, list[Edge]]] = {node: {} for node in self.nodes}
        for node, edges in self.into.items():
            at, pitch = self.column[node], self._port(node)
            for place, edge in enumerate(edges):
                ends[edge.key] = self.y[node, at] + pitch * (place - (len(edges) - 1) / 2)
                after = self.column[edge.source] + 1
                goal = ends[edge.key] if after == at else self.y[edge.source, after]
                leaving[edge.source].setdefault(goal, []).append(edge)
        for node, goals in leaving.items():
            pitch = min(PORT, (self.heights[node] - 14) / max(len(goals), 1))
            pitch *= not self.is_circuit  # there, one wire leaves and then forks
            for place, goal in enumerate(sorted(goals)):
                y = self.y[node, self.column[node]] + pitch * (place - (len(goals) - 1) / 2)
                starts.update((edge.key, y) for edge in goals[goal])
        return starts, ends

    def _turn(self, source: Node, at: int, start: float, end: float) -> list[Point]:
        """From the end of the column before `at` to its entry."""
        leave, enter = (self.rights[at - 1] + HEAD, start), (self.entries[at], end)
        if (source, at) not in self.returns:
            return [leave, enter]
        right, y, left = self.returns[source, at]
        return [leave, (right, start), (right, y), (left, y), (left, end), enter]

    def _add_edge(self, edge: Edge, start: float, end: float) -> None:
        source, first, last = edge.source, self.column[edge.source], self.column[edge.target]
        tail, tip = (self.rights[first], start), (self.lefts[last], end)
        moves = self.options.backward and source.role != "constant"
        carries = moves and not self.forward_mode
        points_back = carries and not (self.is_circuit and self.options.forward)
        # The line stops short under an arrowhead, or it would blunt the tip.
        points: list[Point] = [(tail[0] + 4 * points_back, start), (tail[0] + HEAD, start)]
        turns, drawn = self.turns[source], self.drawn_to.get(source, first)
        self.drawn_to[source] = max(drawn, last - 1)
        skipped = bisect(turns, min(drawn, last - 1))
        if joins := skipped > LONGEST_RETRACED:
            points = [(self.entries[turns[skipped - 1]], self.y[source, turns[skipped - 1]])]
        for at in turns[skipped * joins : bisect(turns, last - 1)]:
            points += self._turn(source, at, points[-1][1], self.y[source, at])
        points += self._turn(source, last, points[-1][1], end)
        points.append((tip[0] - 4 * self.options.forward, end))
        colour = style.BACKWARD if carries and not self.options.forward else style.LINE
        is_closed = moves and not edge.is_open and in_force().public is None
        shapes = [flow(points, stroke=colour, width=1.6, dashed=is_closed)]
        if self.options.forward:
            shapes.append(head((tip[0] - 1, end), tip, style.FORWARD))
        if points_back and not joins:
            shapes.append(head(points[1], tail, style.BACKWARD))
        shapes = list(map(swapped, shapes)) if self.down else shapes
        tag = self._tag(edge, end) if self._tagged(edge) else []
        self.scene.add(Part((edge.key,), "edge", shapes[0], [*shapes, *tag]))
        ends = (source.key, edge.target.key)
        label = format_number(edge.local) if tag else ""
        tail_key, head_key = ends if self.options.forward else ends[::-1]
        self.scene.edges.append((tail_key, head_key, label, not self.options.forward))

    def _tag(self, edge: Edge, y: float) -> list[Mark]:
        at, slot = self.column[edge.target], self.slots[edge.target]
        left, length = self.entries[at], self.tags[at]
        x = left + length / 2
        if self._hangs_tag(edge.target):
            x, y = self.lefts[at] + 18, y + 35
        elif self.down:
            x, y = y, x
        else:
            slot = length - 12 * (not self.is_circuit)
        if self.down or self.is_circuit:
            shape = box(around(x, y, slot, TAG), 5, fill=style.LOCAL_TINT)
        else:
            shape, x = _pointed(left, y, length, self.forward_mode), x + 4 - 8 * self.forward_mode
        return [shape, Number(edge.local_key, "local", edge.local, x, y, slot, self.faces.tag_size)]

    def _add_node(self, node: Node) -> None:
        at = self.column[node]
        plain = node.role == "constant" and not node.labelled
        left = self.rights[at] - self.lengths[node] if plain else self.lefts[at]
        y, half, right = self.y[node, at], self.heights[node] / 2, self.rights[at]
        bounds = (
            (y - half, left, y + half, right) if self.down else (left, y - half, right, y + half)
        )
        outline, items = self.faces.face(node, bounds, self._ports_room(node))
        self.scene.add(Part((node.key,), "node", outline, items, node.name))
        self.scene.nodes[node.key] = self.faces.lines(node), node.role

    def _legend(self) -> list[tuple[Shape, str]]:
        swatch = _pointed(-12, 0, 24, self.forward_mode, 8)
        if self.down or self.is_circuit:
            swatch = box(
                around(0, 0, 22, 15), 4, fill=style.LOCAL_TINT, stroke=style.LOCAL, width=0.8
            )
        tags = [(swatch, self.options.say("local"))] * any(self.slots.values())
        return [*self.faces.legend(), *tags]


def _cuts(rights: Sequence[float], wires: Sequence[int], rows: int) -> list[int]:
    """The columns that start a new row: evenly spread, where few wires have to go round."""
    length, cuts = rights[-1] / rows, set()
    for goal in (length * row for row in range(1, rows)):
        near = range(bisect(rights, goal - length), bisect(rights, goal + length))
        places = [at for at in near if at + 1 < len(rights) and wires[at] <= MOST_WRAPPED]
        if places:
            cuts.add(1 + min(places, key=lambda at: abs(rights[at] - goal) + 50 * wires[at]))
    return sorted(cuts)


def _pointed(left: float, y: float, width: float, forwards: bool, half: float = TAG / 2) -> Shape:
    """A tag that points the way that the gradient or the tangent goes."""
    tip, neck, end = (
        (left + width, left + width - 8, left) if forwards else (left, left + 8, left + width)
    )
    corners = [(tip, y), (neck, y - half), (end, y - half), (end, y + half), (neck, y + half)]
    return line(corners, fill=style.LOCAL_TINT, stroke=style.LOCAL, width=0.8, closed=True)
