"""`draw`: choose the detail, and the part of the graph to show."""

from stepgrad.autograd.drawing.highlight import Highlight, highlighted
from stepgrad.autograd.drawing.op_view import draw_ops
from stepgrad.autograd.drawing.options import Options
from stepgrad.autograd.drawing.picture import Picture
from stepgrad.autograd.drawing.scene import Frame
from stepgrad.autograd.drawing.snapshot import Snapshot
from stepgrad.autograd.value import Value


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
) -> Picture:
    """A picture of the graph behind `value`. It changes no `.grad` and needs no `backward()`.

    view       "forward" (values), "backward" (gradients and local derivatives) or "both"
    detail     "op", "neuron" or "layer"; left out, the finest that stays readable
    highlight  a Value, to pick out every path to it, or some of the paths from `paths()`
    sample     which sample of a batch to open, counted from 0 like the rows of the data
    layer      which layer to open, counted from 1 like the names in the picture
    numbers    False leaves only names and shapes
    lang       "en" or "zh"
    """
    options = Options(view, lang, numbers)
    snapshot = value if isinstance(value, Snapshot) else Snapshot(value)
    frame = Frame() if highlight is None else Frame(highlight=highlighted(snapshot, highlight))
    return Picture(draw_ops(snapshot.nodes, options), frame, "op", tuple(options.notes))
