"""Pictures of one graph with different numbers in it, laid out so that nothing moves."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

from stepgrad.autograd.drawing.canvas.scene import Shape

if TYPE_CHECKING:
    from stepgrad.autograd.drawing.canvas.picture import Picture

# While a picture is drawn: the widths that it has taken so far, and the least that each may be.
_widths: ContextVar[tuple[list[float], Sequence[float]] | None] = ContextVar("widths", default=None)
_room_to_spare: ContextVar[bool] = ContextVar("room_to_spare", default=False)


def steady(width: float) -> float:
    """Every width that depends on a number's digits goes through here."""
    if measured := _widths.get():
        taken, least = measured
        width = max([width, *least[len(taken) : len(taken) + 1]])
        taken.append(width)
    return width


def to_hold(least: str, numbers: Sequence[str]) -> list[str]:
    """The texts that a slot must have room for.

    Where numbers will change, all slots are alike, and one as long as -0.0001234 uses the margins.
    """
    if not _room_to_spare.get():
        return [least, *numbers]
    return ["-0.00000", *(x for x in numbers if len(x) > 10)]


def drawn_for_change(
    draw: Callable[[], Picture], least: Sequence[float]
) -> tuple[Picture, list[float]]:
    """With room for numbers yet to come. Give its widths back as `least`, and none will shrink."""
    token = _room_to_spare.set(True)
    try:
        return _measured(draw, least)
    finally:
        _room_to_spare.reset(token)


def drawn_alike(
    draws: Sequence[Callable[[], Picture]], shapes: Sequence[Hashable]
) -> list[Picture]:
    """Those of one shape get the room that any of them needs, and all get one size of page."""
    first = [_measured(draw, ()) for draw in draws]
    widest: dict[Hashable, list[float]] = {}
    for shape, (_, taken) in zip(shapes, first, strict=True):
        widest[shape, len(taken)] = list(map(max, taken, widest.get((shape, len(taken)), taken)))
    pictures = [
        picture if taken == (least := widest[shape, len(taken)]) else _measured(draw, least)[0]
        for draw, shape, (picture, taken) in zip(draws, shapes, first, strict=True)
    ]
    lefts, tops, rights, bottoms = zip(*(x.scene.bounds for x in pictures), strict=True)
    for picture in pictures:
        picture.scene.add(Shape((min(lefts), min(tops)), [((max(rights), max(bottoms)),)]))
    return pictures


def _measured(draw: Callable[[], Picture], least: Sequence[float]) -> tuple[Picture, list[float]]:
    taken: list[float] = []
    token = _widths.set((taken, least))
    try:
        return draw(), taken
    finally:
        _widths.reset(token)
