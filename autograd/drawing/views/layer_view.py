"""The picture by layer: a block for each, with its formulas, matrices and shapes.

The forward pass runs along the top to the loss, and the backward pass returns below it. The samples
of a batch are the columns of A and Z.
"""

from collections.abc import Iterable, Sequence

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, Pen, label, row, slot_width, stack
from stepgrad.autograd.drawing.canvas.scene import Bounds, Number, Part, Point, Scene, Text
from stepgrad.autograd.drawing.canvas.shapes import arrow, box, circle
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.drawing.views.matrix_view import SIZE, Room, matrix
from stepgrad.autograd.drawing.views.options import Options, symbols
from stepgrad.autograd.graph import layer_formulas as laws
from stepgrad.autograd.graph.blocks import Block, find_blocks
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.gradients import in_notation
from stepgrad.autograd.notation.numbers import format_number, shorten

MAX_BLOCKS = 7  # a deeper network shows its first and last layers
HEADER, PAD, ARROW, BETWEEN = 36, 14, 36, 72
_PEN = Pen(SIZE, anchor="middle")
_COLOURS = {
    "value": (style.FORWARD, style.FORWARD_TINT),
    "grad": (style.BACKWARD, style.BACKWARD_TINT),
    "update": (style.PARAMETER, style.PARAMETER_TINT),
}


def draw_layers(
    network: Network,
    samples: Sequence[Sample],
    opened: LayerCall | None,
    options: Options,
    rate: float | None = None,
) -> Scene:
    """`opened` is one layer of the first sample. With `rate`, the updates are drawn too."""
    blocks = find_blocks(samples, network.snapshot.users)
    places: Sequence[int | None] = range(len(blocks))
    if opened:
        places = [samples[0].layers.index(opened)]
    elif len(blocks) > MAX_BLOCKS:
        options.note("deep", count=len(blocks) - 5)
        places = [0, 1, 2, None, len(blocks) - 2, len(blocks) - 1]
    return _LayerView(blocks, places, None if opened else network.loss, options, rate).scene


def _keys(block: Block, kind: str) -> list[str]:
    return [*(x.key for x in block.calls), *(x.key for x in block.layer.outputs), block.key(kind)]


class _LayerView:
    def __init__(
        self,
        blocks: list[Block],
        places: Sequence[int | None],
        loss: Node | None,
        options: Options,
        rate: float | None,
    ) -> None:
        self.options, self.rate, self.scene = options, rate, Scene()
        self.places, self.down = places, options.layout.down
        self.blocks = [None if at is None else blocks[at] for at in places]
        self.folded = [block for at, block in enumerate(blocks) if at not in places]
        self.room, self.narrow = Room(5, 5), Room(5, 2)
        if len(places) > 4:
            self.room = self.narrow
        elif len(places) == 1:
            self.room, self.narrow = Room(16, 16), Room(16, 2)
        if len(places) < 4 and blocks[0].layer.position:  # so that the winner can be seen
            self.narrow = self.room
        kinds = ["value"] * options.forward + ["grad"] * options.backward
        kinds += ["update"] * (rate is not None)
        self.bodies = {kind: [self._body(b, kind) for b in self.blocks] for kind in kinds}
        self.links = {kind: self._links(kind) for kind in kinds if kind != "update"}
        self._arrange()
        for kind in kinds:
            self._add_row(kind)
        self._add_crossings()
        if loss:
            self._add_loss(loss)
        add_footer(self.scene, [], options.notes, SIZE)

    # What each block holds

    def _matrix(self, array: Array, kind: str, wide: bool = False) -> Group:
        has_numbers = self.options.numbers and (kind != "update" or self.rate)
        room = (self.room if wide else self.narrow) if has_numbers else None
        if kind == "grad":
            return matrix(array.gradient, kind, room)
        return matrix(array, "value", room, (self.rate or 0) * (kind == "update"))

    def _formulas(self, block: Block, kind: str) -> list[tree.Row]:
        if kind == "update":
            return laws.updates(block)
        if kind == "value":
            found = [laws.weighted_sums(block).written(), laws.activations(block).written()]
            if len(block.parts) > 1:
                stacked = tree.joined(";", [part.array.name for part in block.parts])
                found.insert(0, tree.row(block.inputs.name, "=", tree.Brackets(stacked, "[]")))
            return found
        # Where gradients also arrive from elsewhere, this layer gives only a part of the sum.
        gets, passes = ("+=" if also else "=" for also in (block.shared, block.branches))
        onward = [part for part in block.parts if part.maker or len(block.parts) == 1]
        return [
            laws.deltas(block, numbers=False).written(),
            *(law.written(gets) for law in laws.parameter_gradients(block)),
            *(laws.passed_back(block, part).written(passes) for part in onward),
        ]

    def _body(self, block: Block | None, kind: str) -> Group:
        if block is None:
            return Group(40, 0)
        layer = block.layer
        title = Group(label(self._title(block, kind), SIZE, bold=True).width, 1)
        if not layer.neurons and kind == "value" and (formula := laws.Entrywise(block).formula):
            return stack([title, typeset(tree.row(block.outputs.name, "=", formula), _PEN)])
        if not layer.neurons:
            lines = [self.options.say("operations", count=len(layer.nodes)), symbols(layer)]
            return stack([title, *(label(text, SIZE, style.MUTED) for text in lines)])
        formulas = stack([typeset(x, _PEN) for x in self._formulas(block, kind)], 6)
        w, *b = block.parameters
        weights, others = self._matrix(w, kind, wide=True), [self._matrix(x, kind) for x in b]
        if kind != "update":
            others.append(self._matrix(block.sums, kind))
        if kind == "value" and len(block.parts) > 1:  # data that enters here
            others[:0] = [self._matrix(x.array, kind) for x in block.parts[:1] if not x.maker]
        if self.options.numbers and (self.down or len(self.blocks) > 2):  # narrower, to fit a page
            return stack([title, formulas, weights, row(others, 20, top=True)], 9)
        return stack([title, formulas, row([weights, *others], 22, top=True)], 9)

    def _title(self, block: Block, kind: str) -> str:
        return self.options.say(f"{kind}_block", layer=self.options.title(block.layer))

    def _links(self, kind: str) -> list[Group]:
        """What passes before the first block, and after each."""
        first = self.blocks[0]
        assert first
        inputs = first.inputs
        links = [self._matrix(inputs, kind) if inputs.rows else Group(0, 0)]
        return links + [self._matrix(b.outputs, kind) if b else Group(0, 0) for b in self.blocks]

    # Where it goes

    def _turned(self, x: float, y: float) -> Point:
        """Places are worked out from left to right; to run downwards, x and y are exchanged."""
        return (y, x) if self.down else (x, y)

    def _arrange(self) -> None:
        def sizes(groups: Iterable[Group], more: Point = (0, 0)) -> list[Point]:
            return [self._turned(x.width + more[0], x.height + more[1]) for x in groups]

        frame = 2 * PAD, HEADER + PAD + 4
        self.link_spans, self.spans, x = [], [], 0.0
        for at in range(len(self.blocks) + 1):
            width = max(sizes(links[at] for links in self.links.values()))[0]
            self.link_spans.append((x, x + width))
            x += width + (ARROW + 6) * bool(width)
            if at < len(self.blocks):
                width = max(sizes((bodies[at] for bodies in self.bodies.values()), frame))[0]
                self.spans.append((x, x + width))
                x += width + ARROW + 6
        self.end = x
        self.rows, y = {}, 0.0
        for kind, bodies in self.bodies.items():
            height = max(x[1] for x in [*sizes(bodies, frame), *sizes(self.links.get(kind, []))])
            self.rows[kind] = y, y + height
            y += height + BETWEEN

    def _add_arrow(self, points: list[Point], kind: str) -> None:
        points = [self._turned(*x) for x in (points[::-1] if kind == "grad" else points)]
        self.scene.add(*arrow(points, _COLOURS[kind][0]))

    def _add_row(self, kind: str) -> None:
        top, bottom = self.rows[kind]
        y = (top + bottom) / 2
        for at, (block, (left, right)) in enumerate(zip(self.blocks, self.spans, strict=True)):
            if block is None:
                dots = Text(*self._turned((left + right) / 2, y), "⋯", 30, style.MUTED)
                keys = tuple(key for folded in self.folded for key in _keys(folded, kind))
                self.scene.add(Part(keys, "block", circle(dots.x, dots.y, 22), [dots]))
            elif kind != "update" or (block.layer.neurons and block is block.uses[0]):
                self._add_block(block, kind, (left, top, right, bottom), self.bodies[kind][at])
            if kind != "update":
                self._add_flow(at, kind)
        for link, (left, right) in zip(self.links.get(kind, []), self.link_spans, strict=False):
            self.scene.add(*link.at(*self._turned((left + right) / 2, y)))

    def _add_flow(self, at: int, kind: str) -> None:
        """The arrows into block `at` and out of it."""
        (top, bottom), (left, right) = self.rows[kind], self.spans[at]
        y, block = (top + bottom) / 2, self.blocks[at]
        if block is None:
            self._add_arrow([(self.link_spans[at][1] + 6, y), (left, y)], kind)
            return
        self._add_arrow([(right, y), (self.link_spans[at + 1][0] - 6, y)], kind)
        earlier = [-1, *self.places[:at]]
        sources = [earlier.index(x) for x in block.feeders if x in earlier]
        if at == 0 or earlier[-1] is None:
            sources = [*(source for source in sources if source != at), at]
        for source in sources:
            if source == at:
                self._add_arrow(
                    [(min(self.link_spans[at][1] + 6, left - ARROW), y), (left, y)], kind
                )
            else:  # a skip connection goes over the blocks between
                x, lane = sum(self.link_spans[source]) / 2, top - 22 - 6 * (source % 3)
                start = (x, y - self._turned(*self.links[kind][source][:2])[1] / 2 - 4)
                self._add_arrow([start, (x, lane), (left + 28, lane), (left + 28, top)], kind)
            if feeder := source and self.blocks[source - 1]:
                ends = (feeder.key(kind), block.key(kind))
                tail, tip = ends if kind == "value" else ends[::-1]
                name = math_text(
                    in_notation(
                        (feeder.outputs.gradient if kind == "grad" else feeder.outputs).name
                    )
                )
                self.scene.edges.append(
                    (tail, tip, f"{name} {feeder.outputs.shape}", kind == "grad")
                )

    def _add_block(self, block: Block, kind: str, bounds: Bounds, body: Group) -> None:
        title = self._title(block, kind)
        self._add_panel(_keys(block, kind), title, bounds, body, *_COLOURS[kind])
        lines = [title]
        if block.layer.neurons:
            lines += [math_text(in_notation(x)) for x in self._formulas(block, kind)]
            lines.append(f"{math_text(block.parameters[0].name)} {block.parameters[0].shape}")
        self.scene.nodes[block.key(kind)] = lines, "result"

    def _add_panel(
        self, keys: list[str], title: str, bounds: Bounds, body: Group, colour: str, tint: str
    ) -> None:
        left, top, right, bottom = bounds = *self._turned(*bounds[:2]), *self._turned(*bounds[2:])
        x, border = (left + right) / 2, box(bounds, 10, stroke=colour, width=1.8)
        items: list[Mark] = [
            box(bounds, 10, fill=style.PAPER),
            box((left, top, right, top + HEADER), 10, 0, fill=tint),
            border,
            Text(x, top + HEADER / 2, title, SIZE, bold=True),
            *body.at(x, (top + HEADER + bottom) / 2 - 4),
        ]
        self.scene.add(Part(tuple(keys), "block", border, items))

    def _add_crossings(self) -> None:
        """What one row hands to the row below it."""
        for block, (left, right) in zip(self.blocks, self.spans, strict=True):
            if block is None or not block.layer.neurons:
                continue
            kept = tree.row(tree.Function(self.options.say("keep")), " ", block.name("Z"))
            gradients = tree.joined(",", [x.gradient.name for x in block.parameters])
            for above, below, text in (("value", "grad", kept), ("grad", "update", gradients)):
                if {above, below} <= self.rows.keys() and (
                    below == "grad" or block is block.uses[0]
                ):
                    x, start, end = (left + right) / 2, self.rows[above][1], self.rows[below][0]
                    colour = _COLOURS[above][0]
                    ends = [self._turned(x, start), self._turned(x, end)]
                    self.scene.add(*arrow(ends, colour, dashed=above == "value"))
                    if not self.down:  # where the gap is too narrow for words
                        words = typeset(text, Pen(SIZE, colour))
                        self.scene.add(*words.from_corner(x + 12, start + 5))

    def _add_loss(self, loss: Node) -> None:
        rows = {kind: self.rows[kind] for kind in self.links}
        middles = {kind: (top + bottom) / 2 for kind, (top, bottom) in rows.items()}
        title, lines = (
            self.options.say("loss"),
            [label(shorten(loss.name, 20), SIZE + 2, bold=True)],
        )
        if self.options.numbers:
            width = slot_width([loss.data], SIZE)
            number = Number(loss.value_key, "value", loss.data, 0, 0, width, SIZE)
            lines.append(Group(width, 1.35 * SIZE, [number]))
        body = stack(lines, 2)
        right = self.end + max(body.width, label(title, SIZE, bold=True).width) + 2 * PAD
        reach = max(58, (right - self.end) / 2) if self.down else 58
        right = self.end + HEADER + body.height + 2 * PAD if self.down else right
        top, bottom = min(middles.values()) - reach, max(middles.values()) + reach
        self._add_panel(
            [loss.key], title, (self.end, top, right, bottom), body, style.INK, style.PANEL
        )
        self.scene.nodes[loss.key] = (
            [loss.name] + [format_number(loss.data)] * self.options.numbers,
            "result",
        )
        last = self.blocks[-1]
        assert last
        for kind, y in middles.items():
            self._add_arrow([(self.link_spans[-1][1] + 6, y), (self.end, y)], kind)
            ends = (last.key(kind), loss.key)
            tail, tip = ends if kind == "value" else ends[::-1]
            self.scene.edges.append((tail, tip, "", kind == "grad"))
