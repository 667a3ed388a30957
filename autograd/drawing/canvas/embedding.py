"""A picture as <img> tags. A notebook that is not trusted removes <svg>, but keeps these."""

from base64 import b64encode
from dataclasses import replace
from html import escape
from math import ceil

from stepgrad.autograd.drawing.canvas.scene import Frame, Item, Part, Scene, Shape
from stepgrad.autograd.drawing.canvas.svg import to_svg

ROOM = 900  # pixels across an output of JupyterLab, on a screen 1366 wide
LEAST_TEXT = 12
REFIT = (1050, 1100)  # a room whose text of 14 pixels has 12 in `ROOM`; a notebook scrolls down
OVERLAP = 0.3  # of a close-up's width, at least, so that what one cuts is whole in the next
MAX_CLOSE_UPS = 8


def least_scale(scene: Scene) -> float:
    sizes = [x.size for x in scene.flattened() if not isinstance(x, Shape)]
    return LEAST_TEXT / min(sizes, default=LEAST_TEXT)


def fits(scene: Scene) -> bool:
    return scene.page[2] * least_scale(scene) <= ROOM


def images(scene: Scene, frame: Frame) -> str:
    """The whole picture; and close-ups from left to right, where it is too wide to be read."""
    left, top, width, height = scene.page
    scale = least_scale(scene)
    needed, span = ceil(width * scale), int(ROOM / scale)
    usual = min(1, max(ROOM / height, 1.17 * scale))  # a tall one need not be at its full size
    whole = _image(scene, frame, max(round(width * usual), needed))
    count = ceil((width - OVERLAP * span) / (span - OVERLAP * span))
    if fits(scene) or count > MAX_CLOSE_UPS:
        return whole
    close_ups = ""
    for at in range(count):
        start = left + (width - span) * at / (count - 1)
        items = _within(scene.items, start, start + span)
        part = replace(scene, items=items)
        view = (round(start), top, span, height)
        close_ups += f"<div>{at + 1}/{count}</div>{_image(part, frame, ROOM, view)}"
    # Where styles are allowed, a window that is wide enough shows no close-ups.
    name = f"stepgrad-below-{needed}"
    style = f"<style>@container (min-width:{needed}px){{.{name}{{display:none}}}}</style>"
    return (
        f'<div style="container-type:inline-size">{style}{whole}'
        f'<div class="{name}">{close_ups}</div></div>'
    )


def _within(items: list[Item], left: float, right: float) -> list[Item]:
    """Without the texts that an edge would cut: a number cut short reads as another number."""

    def is_whole(x: Item) -> bool:
        return isinstance(x, (Shape, Part)) or left <= x.bounds[0] <= x.bounds[2] <= right

    return [
        x._replace(items=[*filter(is_whole, x.items)]) if isinstance(x, Part) else x
        for x in filter(is_whole, items)
    ]


def _image(
    scene: Scene, frame: Frame, width: int, view: tuple[int, int, int, int] | None = None
) -> str:
    data = b64encode(to_svg(scene, frame, view).encode()).decode()
    names = " ".join(x.title for x in scene.items if isinstance(x, Part) and x.kind != "edge")
    return (
        f'<div><img src="data:image/svg+xml;base64,{data}" width="{width}" '
        f'alt="{escape(names[:200])}" style="max-width:100%;height:auto"></div>'
    )
