"""The graph on A4, large enough to read and to write in: whole, turned, or in parts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stepgrad.autograd.drawing.canvas.footer import set_footer
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import SLOT, Bounds, Frame, Scene
from stepgrad.autograd.drawing.canvas.windows import Windows, size_of
from stepgrad.autograd.drawing.views.rooms import READABLE, Room
from stepgrad.autograd.notation.words import Words

A4, MARGIN = (794, 1123), 57  # in pixels of 1/96 inch; the margin is 15 mm
UPRIGHT, TURNED = (676, 960), (1000, 630)  # the room for a graph
TEXT, BLANK = 12.1, 19.1  # a little over 9 pt, and 5 mm
LARGEST = 15


class Heading(NamedTuple):
    """What stands above the graph. Each of `fields` has a line to write on."""

    title: str
    formula: str
    paragraphs: Sequence[str]
    fields: Sequence[str]

    @property
    def lines(self) -> list[str]:
        """All but the title, as plain text."""
        fields = "   ".join(f"{name} {'_' * 16}" for name in self.fields)
        return list(filter(None, [fields, self.formula, *self.paragraphs]))


class Piece(NamedTuple):
    """The graph, a part of it or its legend. One that is turned has a page to itself."""

    picture: Picture
    width: float
    height: float
    is_turned: bool = False
    caption: str = ""


class _Tiling(NamedTuple):
    windows: Windows
    tiles: list[Bounds]
    is_cramped: bool  # whether a node is too large for the page
    pages: float


def _tiled(
    pictures_for: Callable[[Room], Sequence[Picture]], frame: Frame, least: float, room: Room
) -> _Tiling:
    """With text of `least` pixels."""
    # It may use its margins, and should leave a part of the first page to the heading.
    wanted = (room[0] + 30) * READABLE / least, min(room[1], 800) * READABLE / least
    windows = Windows(pictures_for(wanted)[0].at(frame))
    scale = least / windows.picture.smallest_text
    width, height = room[0] / scale - 1, room[1] / scale - 1
    tiles = windows.tiles((width, height))
    sizes = list(map(size_of, tiles))
    is_cramped = any(across > width or down > height for across, down in sizes)
    pages = len(tiles) if room is TURNED else sum(down for _, down in sizes) / height
    return _Tiling(windows, tiles, is_cramped, pages)


def pieces(
    pictures_for: Callable[[Room], Sequence[Picture]],
    frame: Frame,
    has_blanks: bool,
    say: Words,
) -> list[Piece]:
    least = BLANK / SLOT if has_blanks else TEXT
    upright = _tiled(pictures_for, frame, least, UPRIGHT)
    tiling = upright
    if upright.is_cramped or len(upright.tiles) > 1:
        turned = _tiled(pictures_for, frame, least, TURNED)
        tiling = min(upright, turned, key=lambda x: (x.is_cramped, len(x.tiles) > 1, x.pages))
    windows, tiles, _, _ = tiling
    picture, is_turned = windows.picture, tiling is not upright
    room, scale = TURNED if is_turned else UPRIGHT, least / picture.smallest_text
    if len(tiles) == 1:
        scale = max(scale, min(LARGEST / picture.smallest_text, 600 / size_of(tiles[0])[1]))
    found = []
    for number, tile in enumerate(tiles, 1):
        part = windows.cut(tile)
        width, height = part.size
        own = min(scale, room[0] / width, room[1] / height)
        words = say("graph_part", number=number, count=len(tiles)) if len(tiles) > 1 else ""
        found.append(Piece(part, own * width, own * height, is_turned, words))
    if footer := picture.scene.footer:
        footer = footer._replace(notes=[x for x in footer.notes if x != say("how_to_open")])
        scale = TEXT / footer.size
        if (key := set_footer(footer, UPRIGHT[0] / scale - 12)).items:
            size = round(key.width) + 10, round(key.height) + 10
            scene = Scene(list(key.from_corner(5, 5)), paper=size)
            found.append(Piece(Picture(scene), scale * size[0], scale * size[1]))
    return found
