"""What a view is asked to show, and the notes that it makes about what it left out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from stepgrad.autograd.drawing.canvas.scene import Layout
from stepgrad.autograd.graph.network import LayerCall
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.notation.words import Words

VIEWS = ("forward", "backward", "both")


@dataclass
class Options:
    view: str = "both"
    lang: str = "en"
    numbers: bool = True
    explains: bool = True  # whether notes say how much was folded, and how to open it
    abridges: bool = False  # whether a long sum shows only some of its terms
    tangents: Mapping[Node, float] | None = None  # in forward mode, in place of the gradients
    layout: Layout = field(default_factory=Layout)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.view not in VIEWS:
            raise ValueError(f"unknown view {self.view!r}; choose one of {', '.join(VIEWS)}")
        self.say = Words(self.lang)

    @property
    def forward(self) -> bool:
        return self.view != "backward"

    @property
    def backward(self) -> bool:
        return self.view != "forward"

    def title(self, layer: LayerCall) -> str:
        """The name of a layer: its own, unless that is the usual one or it has none."""
        title = shorten(self.say.layer_name(layer.name), 24) or symbols(layer)
        if layer.neurons and re.fullmatch(r"(?:layer)? ?\d*", layer.name):
            title = self.say("layer", number=layer.index)
        return self.say("layer_at_step", layer=title, step=layer.step) if layer.step else title

    def note(self, phrase: str, **parts: object) -> None:
        if (note := self.say(phrase, **parts)) not in self.notes:
            self.notes.append(note)


def symbols(layer: LayerCall) -> str:
    """The kinds of operation in it."""
    return shorten(
        " ".join(dict.fromkeys(printable(x.rule.symbol) for x in layer.nodes if x.rule)), 24
    )
