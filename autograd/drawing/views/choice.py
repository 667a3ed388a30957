"""`draw`: choose the detail, and the part of the graph to show."""

from copy import copy
from dataclasses import replace
from functools import cached_property, partial

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Frame, Layout, Scene
from stepgrad.autograd.drawing.views.columns import MAX_COLUMNS, MAX_NEURONS, columns_of
from stepgrad.autograd.drawing.views.foreign_view import draw_foreign
from stepgrad.autograd.drawing.views.highlight import Highlight, highlighted
from stepgrad.autograd.drawing.views.layer_view import draw_layers
from stepgrad.autograd.drawing.views.neuron_view import draw_neurons, lists_weights
from stepgrad.autograd.drawing.views.op_view import draw_ops
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.placement import TooLarge
from stepgrad.autograd.drawing.views.rooms import Room, check_fit, fitted
from stepgrad.autograd.graph.foreign import is_node
from stepgrad.autograd.graph.named import by_name
from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.snapshot import FOLD_ABOVE, Node, Snapshot
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.convention import Convention, chosen, following
from stepgrad.autograd.value import Value

DETAILS = ("op", "named", "neuron", "layer")
MAX_GRAPH = 500_000
MAX_TERMS, FIRST_TERMS = 32, 4
LEAST_TEXT = 13  # pixels, in a readable picture fitted to a 1920 x 1080 screen


@collecting_seldom()
def draw(
    value: Value | Snapshot,
    view: str = "both",
    detail: str | None = None,
    *,
    highlight: Highlight | None = None,
    sample: int | None = None,
    layer: int | None = None,
    numbers: bool = True,
    lang: str = "en",
    digits: int | None = None,
    notation: str | None = None,
    room: Room | None = None,
    style: str | None = None,
) -> Picture:
    """A picture of the graph behind `value`. It changes no `.grad` and needs no `backward()`.

    view       "forward" (values), "backward" (gradients and local derivatives) or "both"
    detail     "op", "named", "neuron" or "layer"; left out, the finest that stays readable
    highlight  a Value, to pick out every path to it, or some of the paths from `paths()`
    sample     which sample of a batch to open, counted from 0 like the rows of the data
    layer      which layer to open, counted from 1 like the names in the picture
    numbers    False leaves only names and shapes
    lang       "en" or "zh"
    digits     significant digits; 4 if left out
    notation   a gradient's symbol: "partial" (∂L/∂z), "d" (dz), "bar" (z̄) or "delta" (δ)
    room       a width and a height in pixels; to suit them it may wrap, or run downwards
    style      "cards", or "circuit" for small gates; left out, cards unless `room` is too small
    """
    options = Options(view, lang, numbers, abridges=detail is None)
    check_detail(detail)
    check_fit(room, style)
    if not isinstance(value, Value | Snapshot) and is_node(value):
        if detail not in (None, "op") or style == "circuit" or (sample, layer) != (None, None):
            raise ValueError(
                "the graph of another engine is drawn whole, with a card for each node"
            )
        with following(chosen(digits, notation)):
            return draw_foreign(value, options, highlight, room)
    if isinstance(value, Value) and (size := len(topological_order(value))) > MAX_GRAPH:
        raise TooLarge(
            f"too large to draw: it has {size:,} nodes, and the limit is {MAX_GRAPH:,}; "
            "draw the loss of fewer samples, or an inner Value"
        )
    snapshot = value if isinstance(value, Snapshot) else Snapshot(value, out=options.say("out"))
    if detail == "named":
        if sample is not None or layer is not None:
            raise ValueError('detail="named" shows the whole graph; leave out sample= and layer=')
        snapshot = by_name(snapshot, highlight if isinstance(highlight, Value) else None)
    frame = Frame() if highlight is None else Frame(highlight=highlighted(snapshot, highlight))
    subject = Subject(snapshot, sample, layer, frame)
    convention = chosen(digits, notation, snapshot)
    for choice in [detail] if detail else subject.details():
        with following(convention):
            picture = fitted(partial(subject.laid_out, choice, options), room, style)
        if picture.text_size((1920, 1080)) >= LEAST_TEXT:
            break
    return picture


def check_detail(detail: str | None) -> None:
    if detail not in (None, *DETAILS):
        raise ValueError(f"unknown detail {detail!r}; choose one of {', '.join(DETAILS)}")


class Subject:
    """The graph to draw, and the sample or layer of it that is opened."""

    def __init__(
        self,
        snapshot: Snapshot,
        sample: int | None = None,
        layer: int | None = None,
        frame: Frame | None = None,
        has_loss: bool = True,
    ) -> None:
        self.snapshot, self.frame = snapshot, frame or Frame()
        self.row, self.number, self.has_loss = sample, layer, has_loss
        self.is_whole = sample is None and layer is None

    @cached_property
    def network(self) -> Network:
        network = copy(Network.of(self.snapshot))
        if not self.has_loss:
            network.loss = None
        return network

    @cached_property
    def sample(self) -> Sample:
        """The one asked for; or else the first that is highlighted; or else the first."""
        asked = self.network.sample(self.row)
        candidates = self.network.samples if self.row is None else []
        lit = (s for s in candidates if self.frame.lights(*(x.key for x in s.outputs)))
        return next(lit, asked)

    @cached_property
    def layer(self) -> LayerCall | None:
        if self.number is None:
            return None
        dense = {layer.number: layer for layer in self.sample.layers if layer.neurons}
        numbered = dense or dict(enumerate(self.sample.layers, 1))
        if self.number not in numbered:
            raise ValueError(f"layer must be from 1 to {len(numbered)}, not {self.number!r}")
        return numbered[self.number]

    @property
    def layers(self) -> list[LayerCall]:
        return [self.layer] if self.layer else self.sample.layers

    def details(self) -> list[str]:
        """Those worth trying, finest first."""
        nodes = self.snapshot.nodes
        is_small = len(nodes) <= FOLD_ABOVE
        if self.is_whole and not any(node.value.scope for node in nodes):
            # Many a formula holds a w*x + b. It takes more than that to be shown as a network.
            samples = [] if is_small else self.network.samples
            if len(samples) < 2 and all(len(x.neurons) < 2 for s in samples for x in s.layers):
                return ["op"]
        details = ["op"] * (is_small and self.is_whole)
        if self.layer and not lists_weights(self.layer):
            return ["layer"]  # only there can its weights be read
        if len(self.layers) <= MAX_COLUMNS and all(
            len(x.outputs) <= MAX_NEURONS for x in self.layers
        ):
            details.append("neuron")
        return [*details, "layer"]

    def laid_out(
        self, detail: str, options: Options, layout: Layout, rate: float | None = None
    ) -> Picture:
        return self.picture(detail, replace(options, layout=layout, notes=[*options.notes]), rate)

    def picture(self, detail: str, options: Options, rate: float | None = None) -> Picture:
        unused = replace(options, notes=[*options.notes])
        try:
            if detail in ("op", "named"):
                scene = self._by_operation(options)
            elif detail == "neuron":
                self._note_folding([self.sample], options)
                columns = columns_of(self.network, self.sample, self.layers, options)
                scene = draw_neurons(columns, options)
            else:
                samples = self.network.batch(self.row)
                if self.sample is not samples[0]:  # a highlighted one
                    samples = [self.sample]
                self._note_folding(samples, options, in_columns=True)
                scene = draw_layers(self.network, samples, self.layer, options, rate)
        except TooLarge as reason:
            advice = "draw a part of it, such as an inner Value or a single term"
            if self.network.samples:
                advice = 'use detail="layer", or open one part with sample= or layer='
            raise TooLarge(
                f'too large to draw with detail="{detail}": {reason}; {advice}'
            ) from None
        picture = Picture(scene, self.frame, detail, tuple(options.notes), options.layout)
        picture.refit = partial(self._refitted, detail, unused, rate, scene.convention)
        return picture

    def _refitted(
        self, detail: str, options: Options, rate: float | None, convention: Convention, room: Room
    ) -> Picture:
        with following(convention):
            draw = partial(self.laid_out, detail, options, rate=rate)
            return fitted(draw, room, options.layout.style)

    def _by_operation(self, options: Options) -> Scene:
        if self.is_whole:
            if self.snapshot.folded:
                options.note("sums", count=self.snapshot.folded)
            nodes = self._abridged() if options.abridges else self.snapshot.nodes
            if left_out := len(self.snapshot.nodes) - len(nodes):
                options.note("long_sums", most=MAX_TERMS, count=left_out)
            return draw_ops(nodes, options)
        self._note_part([self.sample], options)
        inside = {node for layer in self.layers for node in layer.nodes}
        shown = inside | {source for node in inside for source in node.inputs}
        return draw_ops(sorted(shown, key=lambda node: node.index), options)

    def _abridged(self) -> list[Node]:
        """The nodes that remain if a long sum keeps its first terms, its last and some lit ones."""
        shown = {self.snapshot.output}
        for node in filter(shown.__contains__, reversed(self.snapshot.nodes)):
            terms = node.inputs
            if node.op == "total" and len(terms) > MAX_TERMS:
                lit = [term for term in terms if self.frame.lights(term.key)]
                terms = (*terms[:FIRST_TERMS], terms[-1], *lit[:FIRST_TERMS])
            shown.update(terms)
        return [node for node in self.snapshot.nodes if node in shown]

    def _note_folding(
        self, samples: list[Sample], options: Options, in_columns: bool = False
    ) -> None:
        if options.explains and (len(self.snapshot.nodes) > FOLD_ABOVE or not self.is_whole):
            total, rest = len(self.snapshot.node_of), len(self.network.rest)
            options.note(
                "folded" if rest and not self.layer else "folded_all", total=total, rest=rest
            )
        self._note_part(samples, options, in_columns)

    def _note_part(self, samples: list[Sample], options: Options, in_columns: bool = False) -> None:
        count = len(self.network.samples)
        if in_columns and any(layer.position for layer in self.layers):
            options.note("positions")
        elif len(samples) > 1:
            options.note("columns", count=count)
        elif count > 1:
            options.note("one_sample", row=self.network.samples.index(samples[0]), count=count)
        if self.layer:
            options.note("one_layer", layer=options.title(self.layer))
        learned = [x for layer in self.layers for x in layer.parameters if x.role != "constant"]
        if (
            options.backward
            and options.numbers
            and any(len(self.snapshot.users[x]) > len(samples) for x in learned)
        ):
            options.note("shared")
        if (
            options.explains
            and self.is_whole
            and (count > 1 or len(self.snapshot.nodes) > FOLD_ABOVE)
        ):
            options.note("how_to_open")
