"""The legend and the notes under a picture."""

from collections.abc import Sequence

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Pen, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.scene import Footer, Scene, Shape


def add_footer(
    scene: Scene, legend: Sequence[tuple[Shape, str]], notes: Sequence[str], size: float
) -> None:
    left, top, right, bottom = scene.bounds
    width = max(right - left, (30 if right - left > bottom - top else 22) * size)
    scene.footer = Footer(legend, notes, size, len(scene.items))
    scene.add(*set_footer(scene.footer, width).from_corner(left, bottom + 1.56 * size))


def set_footer(footer: Footer, width: float) -> Group:
    legend, notes, size, _ = footer
    pen = Pen(size, style.MUTED)
    entries = [row([Group(1.5 * size, 0, [x]), pen.write(text)], size / 2) for x, text in legend]
    lines = [*lines_of(entries, width, 1.2 * size), *(pen.paragraph(x, width) for x in notes)]
    return stack(lines, 0.42 * size, left=True)
