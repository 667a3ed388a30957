"""A walkthrough as the page's viewer takes it, and as files to save. `page/walk.js` asks."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Layout
from stepgrad.autograd.drawing.canvas.steady import drawn_for_change
from stepgrad.autograd.drawing.views.rooms import READABLE, Room, fitted
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.viewer import viewer_data
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.playground.requests import Reply, Request

FILES = {"picture": "svg", "page": "html", "code": "py"}
STYLE = "circuit"  # the compact one, and always the same, so that typing never changes the look
# The rooms that `page/walk.js` asks for on a large screen, on a laptop and on a phone.
SCREENS = [(980, 900), (1480, 550)], [(638, 540), (974, 320)], [(478, 390)]


def shown(walk: Walkthrough, request: Request) -> Reply:
    """The viewer's data, laid out for the request's "rooms", or for the usual ones.

    Each layout has a "placed". A request that gives one back gets that layout with its new numbers,
    which is several times quicker than choosing one.
    """
    widths: dict[Layout, list[float]] = {}
    placed = request.fields.get("placed")

    @cache
    def draw(layout: Layout) -> Picture:
        least = placed["widths"] if placed else ()
        picture, widths[layout] = drawn_for_change(partial(walk.draw, layout), least)
        return picture

    if placed:
        pictures = [draw(Layout(*placed["layout"]))]
    else:
        screens = [rooms] if (rooms := request.fields.get("rooms")) else SCREENS
        found = {x.layout: x for x in (_chosen(draw, rooms) for rooms in screens)}
        pictures = list(found.values())
    data = viewer_data([[x] for x in pictures], walk.steps, Words(walk.lang))
    for layout, picture in zip(data["layouts"], pictures, strict=True):
        layout["placed"] = {"layout": picture.layout, "widths": widths[picture.layout]}
    return data


def _chosen(draw: Callable[[Layout], Picture], rooms: Sequence[Room]) -> Picture:
    """One that is not wrapped, if any room can hold it. The viewer then finds that room."""
    picture = draw(Layout(STYLE))
    if any(picture.text_size(room) >= READABLE for room in rooms):
        return picture
    return fitted(draw, rooms[0], STYLE)


def saved(walk: Walkthrough, request: Request, name: str, code: str) -> Reply:
    """The reply to a request that has "save". `code` is Python that gives the same numbers."""
    kind = request.choice("save", FILES)
    text = code if kind == "code" else walk.html() if kind == "page" else walk.picture.svg
    return {"file": {"name": f"{name}.{FILES[kind]}", "text": text}}
