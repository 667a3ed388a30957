"""The legend and the notes under a picture."""

from collections.abc import Sequence

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.scene import Scene, Shape


def add_footer(
    scene: Scene, legend: Sequence[tuple[Shape, str]], notes: Sequence[str], size: float
) -> None:
    """Each entry of `legend` is a swatch centred on (0, 0) and its meaning."""
    left, top, right, bottom = scene.bounds
    pen, width = (
        Pen(size, style.MUTED),
        max(right - left, (30 if right - left > bottom - top else 22) * size),
    )
    entries = [row([Group(1.5 * size, 0, [x]), pen.write(text)], size / 2) for x, text in legend]
    lines = [*lines_of(entries, width, 1.2 * size), *(pen.paragraph(x, width) for x in notes)]
    scene.add(*stack(lines, 0.42 * size, left=True).from_corner(left, bottom + 1.56 * size))
