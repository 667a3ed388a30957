"""The picture by neuron: columns of circles, with the weights on the lines between them.

The weights of a small layer are listed in front of each neuron, one to a line, so that numbers
never sit where lines cross. In a larger layer the width of a line stands for its number.
"""

from collections.abc import Callable
from math import hypot, isfinite
from typing import Any

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, label, row, slot_width, stack
from stepgrad.autograd.drawing.canvas.lettering import text_width
from stepgrad.autograd.drawing.canvas.scene import Number, Part, Point, Scene, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import around, box, circle, flow, head, line
from stepgrad.autograd.drawing.views.columns import Column, Link, Unit
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.graph.network import LayerCall
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.gradients import gradient_text
from stepgrad.autograd.notation.numbers import format_number, printable, shorten

SIZE = 18
MAX_LISTED, MAX_NAMED = 32, 9  # the most weights and biases that a layer lists; without numbers
MAX_ROUND = 5  # a column with more nodes than this has its numbers beside the circles
TAG = 30  # the height of a listed weight

Entry = tuple[str, Any, Node]  # a caption, "value" or "grad", and whose


def lists_weights(layer: LayerCall) -> bool:
    return len(layer.neurons) * (len(layer.inputs) + 1) <= MAX_LISTED


def draw_neurons(
    columns: list[Column], options: Options, name_weights: bool = True, below: Group | None = None
) -> Scene:
    most = MAX_LISTED if options.numbers else MAX_NAMED
    view = _NeuronView(columns, options, most if name_weights else 0)
    if below:
        left, _, right, bottom = view.scene.bounds
        view.scene.add(*below.at((left + right) / 2, bottom + 36 + below.height / 2))
    add_footer(view.scene, view.legend(), options.notes, SIZE)
    return view.scene


class _NeuronView:
    def __init__(self, columns: list[Column], options: Options, most_listed: int) -> None:
        self.most_listed = most_listed
        self.columns, self.options, self.scene = columns, options, Scene()
        self.place = {unit.node: (at, unit) for at, c in enumerate(columns) for unit in c.units}
        self.has_widths = False
        self.lanes: dict[int, float] = {}
        for column in columns:
            column.units = [self._with_shown_links(unit) for unit in column.units]
            self._measure(column)
        self._arrange()
        for at, column in enumerate(columns):
            self._add_links(at, column)
        # Heavy lines go over light ones, and the listed weights over all.
        self.scene.items.sort(
            key=lambda x: (x.kind, x.outline.width) if isinstance(x, Part) else ()
        )
        for column in columns:
            for unit in column.units:
                self._add_unit(column, unit)
        self._add_titles()

    def _with_shown_links(self, unit: Unit) -> Unit:
        unit.links = [x for x in unit.links if x.source is None or x.source in self.place]
        return unit

    def _entries(self, unit: Unit, brief: bool) -> list[Entry]:
        """A circle's numbers, in the order that they are computed."""
        node, neuron = unit.node, unit.neuron
        named = [("a", node)]
        if neuron and neuron.z is not node and not brief:
            named.insert(0, ("z", neuron.z))
        values: list[Entry] = [(name * bool(neuron), "value", x) for name, x in named]
        grads: list[Entry] = [
            (gradient_text(name, x is neuron.z) if neuron else "", "grad", x)
            for name, x in reversed(named)
            if x.role != "constant"
        ]
        return self._wanted(values + grads)

    def _wanted(self, entries: list[Entry]) -> list[Entry]:
        shown = {"value": self.options.forward, "grad": self.options.backward}
        return [entry for entry in entries if shown[entry[1]] and self.options.numbers]

    def _weight_entries(self, weight: Node) -> list[Entry]:
        return self._wanted([("", "value", weight), ("", "grad", weight)])

    def _measure(self, column: Column) -> None:
        units = column.units
        brief = len(units) > MAX_ROUND
        entries = {unit: self._entries(unit, brief) for unit in units}
        cell = _cells([entry for each in entries.values() for entry in each], brief)
        for unit in units:
            name = label(_short(unit.node, unit.name, 16), SIZE, bold=True)
            numbers = [cell(entry) for entry in entries[unit]]
            if brief:
                column.faces[unit] = label(str(unit.place), SIZE if unit.place < 100 else 14)
                column.beside[unit] = row(numbers, 2)
            else:
                column.faces[unit] = stack([name, *numbers])
        corners = (
            hypot(x, y)
            for face in column.faces.values()
            for item in face.items
            for x in item.bounds[::2]
            for y in item.bounds[1::2]
        )
        column.radius = 17 if brief else max(30, 5 + max(corners))
        weights = [link.weight for unit in units for link in unit.links if link.weight]
        if len(weights) <= self.most_listed:
            column.tags = self._tags(weights, column.names)
        listed = max(len(unit.links) for unit in units) if column.tags else 0
        pitch = max(2 * column.radius + (8 if brief else 22), (TAG + 4) * listed + 18)
        column.height = pitch * (len(units) + sum(unit.after_gap for unit in units))

    def _tags(self, weights: list[Node], places: dict[Node, str]) -> dict[Node, Group]:
        entries = {weight: self._weight_entries(weight) for weight in weights}
        cell = _cells([entry for each in entries.values() for entry in each], True)
        names = {
            w: ""
            if w.role == "constant" and not w.labelled
            else _short(w, places.get(w, w.name), 14)
            for w in weights
        }
        width = max((text_width(name, SIZE) for name in names.values()), default=0)
        return {
            w: row([label(names[w], SIZE, width=width), *map(cell, entries[w])], 4) for w in weights
        }

    def _arrange(self) -> None:
        tallest = max(*(column.height for column in self.columns), 1)
        # Columns share one pitch where they can, so that equal layers line up.
        pitch = max(column.height / len(column.units) for column in self.columns)
        if all(len(column.units) <= 3 for column in self.columns):
            tallest, pitch = 1.2 * tallest, 1.2 * pitch
        x, least = 0.0, 0 if any(column.tags for column in self.columns) else 170
        for column in self.columns:
            tags = max((tag.width + 14 + 44 for tag in column.tags.values()), default=0)
            beside = max((group.width for group in column.beside.values()), default=0)
            title = text_width(_listing(column.titles), SIZE, bold=True)
            column.left, column.x = x, x + tags + column.radius
            column.right = column.x + column.radius + (beside + 12 if beside else 0)
            x = max(column.right + min(max(48 + 0.16 * tallest, least), 200), column.x + title)
            slots = len(column.units) + sum(unit.after_gap for unit in column.units)
            column.height = min(tallest, slots * pitch, 2.5 * column.height)
            slot = -1
            for unit in column.units:
                slot += 1 + unit.after_gap
                unit.y = column.height * ((slot + 0.5) / slots - 0.5)
        self.top = -max(column.height for column in self.columns) / 2

    def _route(self, source: Node, at: int, end: Point) -> list[Point]:
        start_at, unit = self.place[source]
        points = [(self.columns[start_at].right, unit.y)]
        if at - start_at > 1:  # past the columns between, above them
            y = self.lanes.setdefault(start_at, self.top - 12 - 14 * len(self.lanes))
            points += [(self.columns[start_at + 1].left, y), (self.columns[at - 1].right, y)]
        return [*points, end]

    def _add_links(self, at: int, column: Column) -> None:
        weights = [x.weight for unit in column.units for x in unit.links if x.weight and x.source]
        largest = max((abs(n) for n in map(self._strength, weights) if isfinite(n)), default=0)
        for unit in column.units:
            pitch = min(column.height / len(column.units) / (len(unit.links) + 0.6), TAG + 22)
            for place, link in enumerate(unit.links):
                if link.weight in column.tags:
                    y = unit.y + pitch * (place - (len(unit.links) - 1) / 2)
                    self._add_listed(at, unit, link, y)
                elif link.source:
                    self._add_plain(at, unit, link.source, link, largest)
                self._describe(unit, link)

    def _strength(self, weight: Node) -> float:
        return weight.grad if self.options.backward else weight.data

    def _add_plain(self, at: int, unit: Unit, source: Node, link: Link, largest: float) -> None:
        column = self.columns[at]
        points = self._route(source, at, (column.x - column.radius, unit.y))
        paint: dict[str, Any] = {"stroke": style.LINE, "width": 1.3}
        title = ""
        if link.weight and self.options.numbers and in_force().public is None:
            self.has_widths = True
            number = self._strength(link.weight)
            share = min(1, abs(number) / largest) if largest else 0
            paint = self._stroke(share, number < 0)
            title = f"{link.weight.name}: {format_number(number)}"
        path = (line if len(points) == 2 else flow)(points, **paint)
        items = [path]
        if not link.weight and len(unit.links) <= MAX_ROUND:
            items += self._heads(source, points, points[-2:] if len(points) == 2 else [])
        self.scene.add(Part(link.keys, "edge", path, items, title))

    def _heads(self, source: Node | None, start: list[Point], end: list[Point]) -> list[Shape]:
        """Arrowheads for a line that leaves `source` along `start` and arrives along `end`."""
        heads = [head(end[0], end[1], style.FORWARD)] if self.options.forward and end else []
        if self.options.backward and source and source.role != "constant":
            x, y = start[0]
            heads.append(head(start[1] if len(start) == 2 else (x + 1, y), (x, y), style.BACKWARD))
        return heads

    def _stroke(self, share: float, negative: bool) -> dict[str, Any]:
        colour = style.BACKWARD if self.options.backward else style.FORWARD
        faded = style.blend(style.FAINT, colour, share)
        return {
            "stroke": faded,
            "width": 0.4 + 2.8 * share**1.5,
            "dashed": negative and share > 0.1,
        }

    def _add_listed(self, at: int, unit: Unit, link: Link, y: float) -> None:
        column, weight = self.columns[at], link.weight
        assert weight
        tag = column.tags[weight]
        right = column.left + tag.width + 14
        # Aim at the circle's centre, but from a height that keeps the heads apart.
        rise = max(-0.8, min(0.8, 0.55 * (y - unit.y) / max(column.radius, abs(y - unit.y) * 0.7)))
        tip = (column.x - column.radius * (1 - rise**2) ** 0.5, unit.y + column.radius * rise)
        points = self._route(link.source, at, (column.left - 12, y)) if link.source else []
        colour = style.LINE if self.options.forward else style.BACKWARD
        steps = (line if len(points) < 3 else flow)([*points, (right, y)])
        path = steps._replace(steps=[*steps.steps, ((right + 8, y),), (tip,)], stroke=colour)
        items = [path, *self._heads(link.source, points, [(right + 8, y), tip])]
        self.scene.add(Part(link.keys, "edge", path, items))
        x = (column.left + right) / 2
        border = box(around(x, y, tag.width + 14, TAG), fill=style.PAPER, **_WEIGHT_OUTLINE)
        self.scene.add(Part((weight.key,), "node", border, [border, *tag.at(x, y)], weight.name))

    def _describe(self, unit: Unit, link: Link) -> None:
        if link.source is None:
            return
        shown = self._weight_entries(link.weight) if link.weight else []
        text = " ".join([link.weight.name, *map(_spoken, shown)] if link.weight else [])
        tail, tip = link.source.key, unit.node.key
        tail, tip = (tail, tip) if self.options.forward else (tip, tail)
        self.scene.edges.append((tail, tip, text, not self.options.forward))

    def _add_unit(self, column: Column, unit: Unit) -> None:
        x, y, radius = column.x, unit.y, column.radius
        fill, stroke = (style.PANEL, style.INK) if unit.links else _INPUT_COLOURS
        # Only a neuron or an input is round.
        corner = radius if unit.neuron or not unit.links else radius / 3
        outline = box(around(x, y, 2 * radius, 2 * radius), corner, fill=fill, stroke=stroke)
        items: list[Mark] = [outline, *column.faces[unit].at(x, y)]
        if (beside := column.beside.get(unit)) and beside.width:
            behind = box((x, y - 14, column.right, y + 14), 6, fill=style.PAPER, stroke=style.FAINT)
            items = [behind, *items, *beside.at(x + radius + 6 + beside.width / 2, y)]
        self.scene.add(Part(unit.keys, "node", outline, items, unit.name))
        if unit.after_gap:
            above = column.units[column.units.index(unit) - 1]
            dots = Text(x, (y + above.y) / 2, "⋮", SIZE + 6)
            self.scene.add(Part(unit.gap_keys, "node", circle(x, dots.y, 13), [dots]))
        lines = [unit.name, *map(_spoken, self._entries(unit, False))]
        self.scene.nodes[unit.node.key] = lines, "neuron"

    def _add_titles(self) -> None:
        y = min([self.top + 6, *self.lanes.values()]) - 22
        lift = 25 * any(column.activations for column in self.columns)
        for column in self.columns:
            x = (column.x - column.radius + column.right) / 2
            self.scene.add(Text(x, y - lift, _listing(column.titles), SIZE, bold=True))
            if column.activations:
                self.scene.add(Text(x, y, _listing(column.activations), SIZE, style.MUTED))

    def legend(self) -> list[tuple[Shape, str]]:
        say, options = self.options.say, self.options
        legend = []
        if options.numbers and options.forward:
            legend.append((circle(0, 0, 7, fill=style.FORWARD), say("value")))
        if options.numbers and options.backward:
            legend.append((circle(0, 0, 7, fill=style.BACKWARD), say("gradient")))
        if any(column.tags for column in self.columns):
            legend.append(
                (
                    box(around(0, 0, 24, 15), **_WEIGHT_OUTLINE),
                    say("weight_" + (options.view if options.numbers else "name")),
                )
            )
        if self.has_widths:
            meaning = say("width_gradient" if options.backward else "width_weight")
            legend.append((line([(-12, 0), (12, 0)], **self._stroke(1, False)), meaning))
            legend.append((line([(-12, 0), (12, 0)], **self._stroke(0.7, True)), say("negative")))
        return legend


_INPUT_COLOURS = style.FORWARD_TINT, style.FORWARD
_WEIGHT_OUTLINE: dict[str, Any] = {"stroke": style.PARAMETER, "width": 1.6}


def _short(node: Node, name: str, length: int) -> str:
    return node.short_name(length) if name == node.name else shorten(name, length)


def _listing(names: list[str]) -> str:
    names = [shorten(printable(name), 24) for name in dict.fromkeys(names)]
    return ", ".join(names if len(names) <= 2 else [names[0], "…"])


def _number(entry: Entry) -> tuple[str, float]:
    _, kind, node = entry
    return (node.value_key, node.data) if kind == "value" else (node.grad_key, node.grad)


def _spoken(entry: Entry) -> str:
    return f"{entry[0] or entry[1]} {format_number(_number(entry)[1])}"


def _cells(entries: list[Entry], in_row: bool) -> Callable[[Entry], Group]:
    """A function that sets any of `entries` so that it lines up with the others."""
    widths = {
        kind: slot_width([_number(e)[1] for e in entries if e[1] == kind or not in_row], SIZE)
        for kind in ("value", "grad")
    }

    captions = max([1.4 * SIZE, *(text_width(caption, SIZE) for caption, _, _ in entries)])

    def cell(entry: Entry) -> Group:
        caption, kind, _ = entry
        key, number = _number(entry)
        item = Number(key, kind, number, 0, 0, widths[kind], SIZE)
        group = Group(item.width, 1.35 * SIZE, [item])
        if caption and not in_row:
            return row([label(caption, SIZE, style.MUTED, width=captions), group], 3)
        return group

    return cell
