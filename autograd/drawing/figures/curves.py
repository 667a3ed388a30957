"""Activation functions and their derivatives as curves, computed by the engine itself."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import ceil, floor, isfinite, log10

from stepgrad.autograd.backward import gradients
from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.footer import add_footer
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, label, row, stack
from stepgrad.autograd.drawing.canvas.scene import Point, Scene, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import around, box, circle, line
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.numbers import format_number, printable, shorten
from stepgrad.autograd.value import Value

Function = Callable[[Value], Value]
SIZE, WIDTH, HEIGHT = 16, 420, 230
REACH = 4  # the curves run from -4 to 4, or further to take in the marks
_VALUE = {"stroke": style.FORWARD, "width": 3}
_SLOPE = {"stroke": style.BACKWARD, "width": 2.5, "dashed": True}


def draw_curves(
    functions: Mapping[str, Function], marks: Mapping[str, Sequence[float]], options: Options
) -> Scene:
    """A panel for each function, with a dot on its curves at each z of its `marks`."""
    panels = [_panel(name, g, marks.get(name, ()), options) for name, g in functions.items()]
    across = 2 if len(panels) <= 4 else 3
    rows = [row(panels[at : at + across], 30) for at in range(0, len(panels), across)]
    scene = Scene(list(stack(rows, 24, left=True).items))
    legend = [
        (line([(-12, 0), (12, 0)], **_VALUE), options.say("function")),
        (line([(-12, 0), (12, 0)], **_SLOPE), options.say("derivative")),
    ]
    if any(marks.values()):
        legend.append((_dot((0, 0), style.INK), options.say("neurons_here")))
    add_footer(scene, legend, options.notes, SIZE + 2)
    return scene


def _evaluate(function: Function, z: float) -> tuple[float, float] | None:
    """g(z) and g'(z); None outside the function's domain."""
    start = Value(z)
    try:
        out = function(start)
    except NumericalError:
        return None
    slope = gradients(out).get(start, 0.0)
    return (out.data, slope) if isfinite(slope) else None


def _panel(name: str, function: Function, marks: Sequence[float], options: Options) -> Group:
    reach = max([REACH, *(1.05 * abs(z) for z in marks)])
    # The two points beside 0 keep a kink sharp, and its derivative's jump upright.
    grid = sorted([reach * step / 100 for step in range(-100, 101) if step] + [-1e-9, 1e-9])
    samples = {z: pair for z in grid if (pair := _evaluate(function, z))}
    if not samples:
        raise ValueError(f"{name} is defined nowhere between {-reach:g} and {reach:g}")
    heights = [0, *(y for pair in samples.values() for y in pair)]
    margin = 0.08 * (max(heights) - min(heights) or 1)
    low, high = min(heights) - margin, max(heights) + margin

    def place(z: float, y: float) -> Point:
        return WIDTH * z / reach / 2, HEIGHT * (0.5 - (y - low) / (high - low))

    items: list[Mark] = [box(around(0, 0, WIDTH, HEIGHT), stroke=style.FAINT, width=1)]
    for z in _ticks(-reach, reach):
        items.append(_rule([place(z, low), place(z, high)], z))
        if options.numbers:
            items.append(Text(place(z, 0)[0], HEIGHT / 2 + 15, format_number(z), SIZE, style.MUTED))
    for y in _ticks(low, high):
        left, right = place(-reach, y), place(reach, y)
        items.append(_rule([left, right], y))
        if options.numbers:
            items.append(Text(left[0] - 8, left[1], format_number(y), SIZE, style.MUTED, "end"))
    items.append(Text(WIDTH / 2 + 12, place(0, 0)[1], "z", SIZE + 2, style.MUTED))
    for which, paint in enumerate((_VALUE, _SLOPE)):
        points = [place(z, pair[which]) for z, pair in samples.items()]
        items += [line(piece, **paint) for piece in _pieces(points)]
        marked = [(z, pair[which]) for z in marks if (pair := _evaluate(function, z))]
        items += [_dot(place(z, y), str(paint["stroke"])) for z, y in marked]
    heading = [label(shorten(printable(name), 24), SIZE + 4, bold=True)]
    if options.numbers:
        slopes = [slope for _, slope in samples.values()]
        least, most = format_number(min(slopes), 2), format_number(max(slopes), 2)
        heading.append(label(options.say("slopes", least=least, most=most), SIZE, style.BACKWARD))
    return stack([row(heading, 14), Group(WIDTH + 70, HEIGHT + 16, items), Group(0, 16)])


def _pieces(points: list[Point]) -> list[list[Point]]:
    """The curve, cut where it jumps or is undefined."""
    pieces = [[points[0]]]
    for (x1, y1), (x2, y2) in pairwise(points):
        if (x2 - x1 < 1e-3 and abs(y2 - y1) > 1) or x2 - x1 > WIDTH / 150:
            pieces.append([])
        pieces[-1].append((x2, y2))
    return pieces


def _ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** floor(log10((high - low) / 5))
    step = next(unit * k for k in (1, 2, 2.5, 5, 10) if (high - low) / (unit * k) <= 5)
    return [step * k for k in range(ceil(low / step), floor(high / step) + 1)]


def _rule(points: list[Point], at: float) -> Shape:
    return line(points, stroke=style.PANEL if at else style.LINE, width=1.2)


def _dot(centre: Point, colour: str) -> Shape:
    return circle(*centre, 5.5, fill=style.PAPER, stroke=colour, width=2.5)
