"""Choosing the layout that suits a room."""

from collections.abc import Callable, Iterator
from math import ceil, isfinite, sqrt

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import STYLES, Layout

Room = tuple[float, float]  # width and height in pixels
READABLE, NEARLY = 14, 0.85  # pixels of text, and the share of them that is better than scrolling
WORTH_IT = 1.12  # how much larger its text must be for a less plain layout to be chosen


def check_fit(room: Room | None, style: str | None) -> None:
    if style not in (None, *STYLES):
        raise ValueError(f"unknown style {style!r}; choose {' or '.join(STYLES)}")
    is_pair = isinstance(room, tuple | list) and len(room) == 2
    if room is not None and not (
        is_pair and all(isinstance(x, int | float) and isfinite(x) and x >= 1 for x in room)
    ):
        raise ValueError(f"room is a width and a height in pixels, like (1280, 720), not {room!r}")


def fitted(draw: Callable[[Layout], Picture], room: Room | None, style: str | None) -> Picture:
    """The plainest layout that can be read whole; or else the best to follow step by step."""
    if room is None:
        return draw(Layout(style or "cards"))
    tried: list[Picture] = []
    for picture in _candidates(draw, room, style):
        if picture.text_size(room) >= WORTH_IT * READABLE:
            return picture
        tried.append(picture)
    best = max(tried, key=lambda x: x.text_size(room) / (1 if x is tried[0] else 1.05))
    if best.text_size(room) >= READABLE:
        return next(x for x in (*tried, best) if x.text_size(room) >= READABLE)
    if room[0] > room[1] and best.text_size(room) >= NEARLY * READABLE:
        return best
    # A view that follows the steps should have to move one way only.
    narrow = [x for x in tried if x.text_size((room[0], float("inf"))) >= READABLE]
    if room[0] > room[1]:
        narrow = [x for x in narrow if x.size[1] / x.layout.rows < 0.6 * room[1]]
    unwrapped = [x for x in tried if x.layout.rows == 1]
    return max(narrow or unwrapped, key=lambda x: x.text_size(room))


def _candidates(
    draw: Callable[[Layout], Picture], room: Room, style: str | None
) -> Iterator[Picture]:
    for each in [style] if style else STYLES:
        yield (plain := draw(Layout(each)))
        if plain.detail == "neuron":
            return
        width, height = plain.size
        if room[0] < 1.3 * room[1]:
            yield draw(Layout(each, down=True))
        if plain.detail == "layer":
            return
        by_shape = sqrt(width / height * room[1] / room[0])
        by_width = READABLE / plain.text_size((room[0], float("inf")))
        # Rows are never quite even. If even the best shape is far too small, do not try it.
        shaped = {int(by_shape) + more for more in range(3) if by_width < 2 * by_shape}
        for rows in sorted({*shaped, ceil(1.15 * by_width), ceil(1.4 * by_width)}):
            if 1 < rows <= width / 330:
                yield draw(Layout(each, rows=rows))
