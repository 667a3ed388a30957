"""What a view is asked to show, and the legend and notes that go under every view."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from stepgrad.autograd.drawing import style
from stepgrad.autograd.drawing.groups import moved
from stepgrad.autograd.drawing.network import LayerCall
from stepgrad.autograd.drawing.scene import Scene, Shape, Text
from stepgrad.autograd.drawing.text import printable, shorten, text_width, words

VIEWS = ("forward", "backward", "both")


@dataclass
class Options:
    view: str = "both"
    lang: str = "en"
    numbers: bool = True
    explains: bool = True  # whether notes say how much was folded, and how to open it
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.view not in VIEWS:
            raise ValueError(f"unknown view {self.view!r}; choose one of {', '.join(VIEWS)}")
        words(self.lang)

    @property
    def forward(self) -> bool:
        return self.view != "backward"

    @property
    def backward(self) -> bool:
        return self.view != "forward"

    def say(self, phrase: str, **parts: object) -> str:
        return words(self.lang)[phrase].format(**parts)

    def title(self, layer: LayerCall) -> str:
        """The name of a layer: its own, unless that is the usual one or it has none."""
        if layer.neurons and (usual := re.fullmatch(r"(?:layer)? ?(\d*)", layer.name)):
            return self.say("layer", number=usual[1] or layer.number)
        return shorten(layer.name, 24) or symbols(layer)

    def note(self, phrase: str, **parts: object) -> None:
        if (note := self.say(phrase, **parts)) not in self.notes:
            self.notes.append(note)


def symbols(layer: LayerCall) -> str:
    """The kinds of operation in it."""
    return shorten(
        " ".join(dict.fromkeys(printable(x.rule.symbol) for x in layer.nodes if x.rule)), 24
    )


def add_footer(
    scene: Scene, legend: Sequence[tuple[Shape, str]], notes: Sequence[str], size: float
) -> None:
    """Each entry of `legend` is a swatch centred on (0, 0) and its meaning."""
    left, _, right, y = scene.bounds
    right, x = max(right, left + 30 * size), left
    y += 2.2 * size if legend else 0.5 * size
    for swatch, meaning in legend:
        width = 2 * size + text_width(meaning, size)
        if x > left and x + width > right:
            x, y = left, y + 1.7 * size
        scene.add(moved(swatch, x + 0.75 * size, y))
        scene.add(Text(x + 2 * size, y, meaning, size, style.MUTED, "start"))
        x += width + 1.2 * size
    for note in notes:
        y += 0.2 * size
        for line in _wrap(note, size, right - left):
            y += 1.45 * size
            scene.add(Text(left, y, line, size, style.MUTED, "start"))


def _wrap(text: str, size: float, width: float) -> list[str]:
    lines = [""]
    for piece in re.split("(?<=[ ，；。])", text):  # Chinese has no spaces to break at
        if lines[-1] and text_width(lines[-1] + piece.rstrip(), size) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]
