"""What a view is asked to show, and the legend and notes that go under every view."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stepgrad.autograd.drawing import style
from stepgrad.autograd.drawing.scene import Scene, Shape, Text
from stepgrad.autograd.drawing.text import format_number, text_width, words

VIEWS = ("forward", "backward", "both")


@dataclass
class Options:
    view: str = "both"
    lang: str = "en"
    numbers: bool = True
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

    def note(self, phrase: str, **parts: object) -> None:
        self.notes.append(self.say(phrase, **parts))


def slot_width(numbers: Sequence[float], size: float, least: str = "-0.0000") -> float:
    """Room for any of `numbers`, and for a partial sum or a handwritten answer like `least`."""
    return max(text_width(text, size) for text in [least, *map(format_number, numbers)]) + 8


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
        scene.add(_moved(swatch, x + 0.75 * size, y))
        scene.add(Text(x + 2 * size, y, meaning, size, style.MUTED, "start"))
        x += width + 1.2 * size
    for note in notes:
        y += 0.2 * size
        for line in _wrap(note, size, right - left):
            y += 1.45 * size
            scene.add(Text(left, y, line, size, style.MUTED, "start"))


def _moved(shape: Shape, across: float, down: float) -> Shape:
    steps = [tuple((x + across, y + down) for x, y in step) for step in shape.steps]
    return shape._replace(start=(shape.start[0] + across, shape.start[1] + down), steps=steps)


def _wrap(text: str, size: float, width: float) -> list[str]:
    lines = [""]
    for word in text.split(" "):
        if lines[-1] and text_width(f"{lines[-1]} {word}", size) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines
