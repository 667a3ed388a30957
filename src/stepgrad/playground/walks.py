"""A walkthrough as the page's viewer takes it, and as files to save. `page/walk.js` asks."""

from functools import partial

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Layout
from stepgrad.autograd.drawing.canvas.steady import drawn_for_change
from stepgrad.autograd.drawing.views.fitting import fitted
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.viewer import ROOMS, viewer_data
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.playground.requests import Reply, Request

FILES = {"picture": "svg", "page": "html", "code": "py"}


def shown(walk: Walkthrough, request: Request) -> Reply:
    """The viewer's data, laid out for the request's "room", or for the usual ones if it has none.

    Each layout has a "placed". A request that gives one back gets that layout with its new numbers,
    which is several times quicker than choosing one.
    """
    widths: dict[Layout, list[float]] = {}
    placed = request.fields.get("placed")

    def draw(layout: Layout) -> Picture:
        least = placed["widths"] if placed else ()
        picture, widths[layout] = drawn_for_change(partial(walk.draw, layout), least)
        return picture

    if placed:
        pictures = [draw(Layout(*placed["layout"]))]
    else:
        rooms = [tuple(room)] if (room := request.fields.get("room")) else ROOMS
        pictures = list({x.layout: x for x in (fitted(draw, r, None) for r in rooms)}.values())
    data = viewer_data([[x] for x in pictures], walk.steps, Words(walk.lang))
    for layout, picture in zip(data["layouts"], pictures, strict=True):
        layout["placed"] = {"layout": picture.layout, "widths": widths[picture.layout]}
    return data


def saved(walk: Walkthrough, request: Request, name: str, code: str) -> Reply:
    """The reply to a request that has "save". `code` is Python that gives the same numbers."""
    kind = request.choice("save", FILES)
    text = code if kind == "code" else walk.html() if kind == "page" else walk.picture.svg
    return {"file": {"name": f"{name}.{FILES[kind]}", "text": text}}
