"""`explain`: choose how finely to step, and hold the steps and their picture."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Layout
from stepgrad.autograd.drawing.views.choice import Subject, check_detail
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.rooms import Room, check_fit, fitted
from stepgrad.autograd.graph.named import by_name, has_long_loss, suits_names
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.convention import chosen, following, in_force
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import notebook, page
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.export.sheet import Sheet, file_format
from stepgrad.autograd.teaching.export.terminal import to_text
from stepgrad.autograd.teaching.export.trace_table import Table
from stepgrad.autograd.teaching.export.viewer import some_layouts
from stepgrad.autograd.teaching.heading import heading
from stepgrad.autograd.teaching.steps.by_layer import layer_steps
from stepgrad.autograd.teaching.steps.by_neuron import count_neuron_steps, neuron_steps
from stepgrad.autograd.teaching.steps.by_op import count_steps, node_names, op_steps
from stepgrad.autograd.teaching.steps.chains import Paths, snapshot_with
from stepgrad.autograd.teaching.steps.loss_steps import TERMS, LossSteps
from stepgrad.autograd.teaching.steps.noise import with_noise_notes
from stepgrad.autograd.teaching.steps.rewriting import rewritten
from stepgrad.autograd.teaching.steps.step import MAX_STEPS, Step, check_length
from stepgrad.autograd.teaching.steps.tangent_steps import Tangents, forward_mode_steps
from stepgrad.autograd.teaching.steps.trace_rows import trace
from stepgrad.autograd.value import Value

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.marking import Marker, Report
    from stepgrad.autograd.teaching.steps.update import Update

FORMATS = ("html", "pdf", "png", "svg", "gif", "md", "tex", "txt")
MODES = ("reverse", "forward")
FEW_NEURONS = 16
_ADVICE = 'explain a part of it, or step through a network with detail="layer"'


class Walkthrough:
    """The forward pass and then the backward pass. One list of `steps` feeds every form."""

    mode = "reverse"
    carried: Tangents | None = None  # in forward mode
    updates: Sequence[Update] = ()  # in training

    def __init__(
        self, snapshot: Snapshot, steps: Iterable[Step], detail: str, sample: int | None, say: Words
    ) -> None:
        self.plain_steps = list(steps)  # before any notation is applied
        self.steps, self.detail = rewritten(self.plain_steps, snapshot, detail, say), detail
        self.convention = in_force()
        self.title = heading(snapshot, detail not in ("neuron", "layer"))
        self.snapshot, self.sample, self._say = snapshot, sample, say

    @cached_property
    def pictures(self) -> list[Picture]:
        """One for each pass. Laid out once, on first use: text needs none."""
        return self.pictures_for()

    def pictures_for(self, room: Room | None = None, style: str | None = None) -> list[Picture]:
        """`pictures`, with the same keys, laid out for a width and a height as `draw` does."""
        check_fit(room, style)
        return [fitted(self.draw, room, style)]

    @property
    def picture(self) -> Picture:
        return self.pictures[0]

    def draw(self, layout: Layout) -> Picture:
        with following(self.convention):
            return self._subject.laid_out(self.detail, self._options(), layout)

    def discreet(self) -> Self:
        """A copy in whose pictures no width, dash or tooltip gives an answer away."""
        twin = copy(self)
        vars(twin).pop("pictures", None)
        given = frozenset(node.data for node in self.snapshot.nodes if not node.rule)
        twin.convention = self.convention._replace(public=given)
        return twin

    @cached_property
    def _subject(self) -> Subject:
        return Subject(self.snapshot, self.sample)

    def _options(self) -> Options:
        return Options(lang=self._say.lang)

    @property
    def lang(self) -> str:
        return self._say.lang

    @property
    def laps(self) -> Sequence[Walkthrough]:
        """A walkthrough for each forward pass."""
        return [self]

    @property
    def edge_count(self) -> int:
        """Between single operations, over all the passes."""
        return sum(len(x.inputs) for lap in self.laps for x in lap.snapshot.by_operation.nodes)

    @cached_property
    def marker(self) -> Marker:
        """Its questions, and the numbers that are right for each."""
        from stepgrad.autograd.teaching.marking import Marker

        return Marker(self)

    @collecting_seldom()
    def mark(self, answers: Mapping[str, Any]) -> Report:
        """Mark any of its numbers, as in `{"z": 0.5, "dL/dz": "-0.7/1.4"}`. Print the result."""
        return self.marker.mark(answers)

    def text(self, colour: bool = False) -> str:
        """For a terminal; `colour` adds ANSI codes."""
        return to_text(outline(self.steps, self._say), colour, self.title)

    @collecting_seldom()
    def html(self) -> str:
        """A whole page that works offline."""
        from stepgrad.autograd.teaching.quiz import quiz_data

        layouts, quiz = some_layouts(self.pictures, self.pictures_for), quiz_data(self)
        return page.walkthrough_page(layouts, self.steps, self._say, self.mode, self.title, quiz)

    def handout(self, **heading: Any) -> Sheet:
        """The graph and all the steps, to print. `Sheet` lists the options."""
        return Sheet("walkthrough", self, self._say, **heading)

    def worksheet(self, **options: Any) -> Sheet:
        """The graph and the steps, with blanks for the numbers to work out."""
        return Sheet("worksheet", self.discreet(), self._say, **options)

    def answer_key(self, **options: Any) -> Sheet:
        """The worksheet, filled in."""
        return Sheet("answer_key", self, self._say, **options)

    def table(self, blank: bool = False) -> Table:
        """The evaluation trace, a row for each node; `blank` leaves its numbers to be filled in."""
        with following(self.convention):
            return self._table(blank)

    def _table(self, blank: bool) -> Table:
        renamed = {}
        samples = Network.of(self.snapshot).samples if self.detail in ("neuron", "layer") else []
        if len(samples) == 1:
            renamed = {x: name for x, name in samples[0].names.items() if x.rule}
        return trace(self.snapshot, None, renamed, self._say, blank)

    @collecting_seldom()
    def save(self, path: str | PathLike[str], seconds: float = 2) -> list[Path]:
        """Write it as the file's extension says, and return the files written.

        .html       the interactive page
        .pdf        a slide for each step
        .png .svg   the same slides as numbered files: walk.png gives walk-01.png, walk-02.png, ...
                    and removes those left by a longer walkthrough, unless you have changed them
        .gif        the same slides as an animation, `seconds` each
        .md .tex    a handout, with the graph in a file beside it
        .txt        plain text
        """
        file = Path(path)
        format = file_format(file, FORMATS, "walkthrough")
        if format in ("md", "tex"):
            return self.handout().save(file)
        if format in ("html", "txt"):
            file.write_text(self.html() if format == "html" else f"{self}\n", "utf-8")
            return [file]
        from stepgrad.autograd.teaching.export.slides import Slides

        return Slides(self.pictures_for, self.steps, self._say, self.title).save(
            file, format, seconds
        )

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self._say("print_or_save", what=self._say("walk_of", count=len(self.steps)))

    def _repr_html_(self) -> str:
        say = self._say
        frame = page.framed(self.html(), say.in_mode(self.mode, "walkthrough"))
        body = notebook.steps_html(self.picture, outline(self.steps, say))
        static = notebook.paper(say.lang, self.title, [say("not_trusted")], body)
        return notebook.live_or_static(frame, static)


class ForwardMode(Walkthrough):
    """One pass, which carries a tangent along with each value. `tangents` has them by name."""

    mode = "forward"
    carried: Tangents

    def __init__(self, snapshot: Snapshot, wrt: Value, detail: str, say: Words) -> None:
        self.carried = Tangents(snapshot, wrt)
        found = self.carried.numbers.items()
        self.tangents = {x.name: number for x, number in found if x.role != "constant"}
        super().__init__(snapshot, forward_mode_steps(self.carried, say), detail, None, say)

    def _options(self) -> Options:
        options = Options(lang=self._say.lang, tangents=self.carried.numbers)
        options.note("tangents_by", name=self.carried.wrt)
        return options

    def _table(self, blank: bool) -> Table:
        return trace(self.snapshot, self.carried, {}, self._say, blank)


@collecting_seldom()
def explain(
    value: Value,
    lang: str = "en",
    detail: str | None = None,
    *,
    sample: int | None = None,
    wrt: Value | None = None,
    mode: str = "reverse",
    digits: int | None = None,
    notation: str | None = None,
    title: str | None = None,
) -> Walkthrough:
    """Backpropagation through `value`, step by step. It changes no `.grad`.

    lang    "en" or "zh"
    detail  "op", "named", "neuron" or "layer". Left out, a long formula with labels goes by name,
            and a network by neuron if it is small
    sample  which sample of a batch to follow, counted from 0
    wrt     a Value; a last step then shows the paths that lead to it
    mode    "forward" carries the derivative with respect to `wrt` forwards, by operation or name
    digits  significant digits; 4 if left out. Given numbers keep all of theirs
    notation  a gradient's symbol: "partial" (∂L/∂z), "d" (dz), "bar" (z̄) or "delta" (δ)
    title   heads every page, slide and sheet; left out, the formula does if it is short
    """
    say = Words(lang)
    check_detail(detail)
    _check_mode(mode, wrt, detail, sample)
    if isinstance(value, Value) and detail in (None, "op"):
        _refuse_huge(value, detail)
    snapshot = snapshot_with(value, wrt, lang)
    if detail == "named" or (detail is None and sample is None and suits_names(snapshot)):
        detail, snapshot = "named", by_name(snapshot, wrt)
    if mode == "forward" and wrt is not None:
        check_length(3 + sum(bool(node.rule) for node in snapshot.nodes), "explain a part of it")
        with following(chosen(digits, notation, snapshot, title)):
            return ForwardMode(snapshot, wrt, detail or "op", say)
    # Many a formula holds a w*x + b. It takes a scope, or size, to be treated as a network.
    is_formula = (
        not any(x.value.scope for x in snapshot.nodes) and count_steps(snapshot) <= MAX_STEPS
    )
    is_formula = is_formula and detail is None and sample is None and not _shares_weights(snapshot)
    network = None if is_formula or detail in ("op", "named") else Network.of(snapshot)
    if detail is None:
        detail = _choose_detail(network, sample)
        if detail == "op" and has_long_loss(snapshot):
            detail, snapshot = "named", by_name(snapshot, wrt)
    with following(chosen(digits, notation, snapshot, title)):
        if network is None or detail in ("op", "named"):
            if sample is not None:
                raise ValueError('sample= needs a network, and detail="neuron" or detail="layer"')
            check_length(count_steps(snapshot), _ADVICE)
            losses = LossSteps(snapshot, node_names(snapshot), say)
            steps = losses.added_to([*op_steps(snapshot, say, losses.unused_probabilities())])
        elif detail == "neuron":
            one = network.sample(sample)
            check_length(count_neuron_steps(one), 'use detail="layer"')
            steps = list(neuron_steps(network, one, say))
        else:
            batch = network.batch(sample)
            check_length(3 + 5 * len(batch[0].layers), "explain a part of it")
            steps = with_noise_notes(layer_steps(network, batch, say), snapshot, say)
        if wrt is not None:
            steps.append(Paths(snapshot, wrt, say).step())
        return Walkthrough(snapshot, steps, detail, sample, say)


def _check_mode(mode: str, wrt: Value | None, detail: str | None, sample: int | None) -> None:
    if mode not in MODES:
        raise ValueError(f"unknown mode {mode!r}; choose {' or '.join(MODES)}")
    if mode == "forward" and wrt is None:
        raise ValueError("forward mode needs wrt=, the Value to take derivatives with respect to")
    if wrt is not None and not isinstance(wrt, Value):
        raise TypeError(f"wrt must be one Value, not {type(wrt).__name__}")
    if mode == "forward" and (detail in ("neuron", "layer") or sample is not None):
        raise ValueError('forward mode goes by detail="op" or "named", through every sample')


def _refuse_huge(value: Value, detail: str | None) -> None:
    """Far past the limit, say so before spending seconds on a snapshot."""
    operations = [node for node in topological_order(value) if node.rule]
    if len(operations) > 20 * MAX_STEPS and (detail or not any(x.scope for x in operations)):
        check_length(len(operations), _ADVICE)


def _shares_weights(snapshot: Snapshot) -> bool:
    """Whether plain Values make a kernel that slides, or a recurrent cell."""
    samples = Network.of(snapshot).samples if count_steps(snapshot) > 24 else []
    layers = (x for sample in samples for x in sample.layers if len(x.inputs) > 1)
    return any(x.position or (x.step > 2 and x.activation) for x in layers)


def _choose_detail(network: Network | None, sample: int | None) -> str:
    if network is None or not network.samples:
        return "op"
    neurons = [neuron for layer in network.sample(sample).layers for neuron in layer.neurons]
    is_alone = sample is not None or len(network.samples) == 1
    if len(neurons) < 2 and sample is None and is_alone and count_steps(network.snapshot) <= 200:
        return "op"
    if any(layer.step and layer.name for layer in network.sample(sample).layers):
        return "layer"  # where a recurrent cell has its one W
    is_small = len(neurons) <= FEW_NEURONS and all(len(x.inputs) < TERMS for x in neurons)
    return "neuron" if is_small and is_alone else "layer"
