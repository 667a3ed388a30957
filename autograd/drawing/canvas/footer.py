"""The legend and the notes under a picture."""

import re
from collections.abc import Sequence

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import moved
from stepgrad.autograd.drawing.canvas.scene import Scene, Shape, Text
from stepgrad.autograd.notation.numbers import text_width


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
