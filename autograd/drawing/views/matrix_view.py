"""A matrix with its name and shape, and as many of its numbers as there is room for."""

from typing import Any, NamedTuple

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import (
    Group,
    Pen,
    bracketed,
    label,
    row,
    slot_width,
    stack,
)
from stepgrad.autograd.drawing.canvas.scene import Number
from stepgrad.autograd.drawing.canvas.typeset import typeset
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Node

SIZE = 18


class Room(NamedTuple):
    """The most rows and columns that a matrix shows whole; a larger one shows fewer, and dots."""

    rows: int
    columns: int


def matrix(array: Array, kind: Any, room: Room | None, rate: float = 0) -> Group:
    """`kind` is "value" or "grad". With `rate`, the values after a step against the gradient."""
    colour = style.FORWARD if kind == "value" else style.BACKWARD
    grid = array.grid
    title = typeset(array.name, Pen(SIZE + 2, colour, bold=True, anchor="middle"))
    heading = [title, label(array.shape, SIZE, style.MUTED)]
    if room is None:
        return stack(heading)
    height, width = _shown(len(grid), room.rows), _shown(len(grid[0]), room.columns)
    numbers = [[_number(x, kind, rate) for x in nodes[:width]] for nodes in grid[:height]]
    columns = []
    for column in zip(*numbers, strict=True):
        across = slot_width([number for _, number in column], SIZE)
        items = [Number(key, kind, number, 0, 0, across, SIZE) for key, number in column]
        cells = [Group(across, 1.35 * SIZE, [item]) for item in items]
        columns.append(stack(cells + [label("⋮", SIZE, style.MUTED)] * (height < len(grid))))
    body = row(columns + [label("⋯", SIZE, style.MUTED, width=24)] * (width < len(grid[0])), 2)
    return stack([row(heading, 6), bracketed(body, SIZE, style.MUTED)], 4)


def _shown(count: int, most: int) -> int:
    return count if count <= most else max(1, most - 2)


def _number(node: Node, kind: str, rate: float) -> tuple[str, float]:
    if rate:
        return f"u{node.index}", node.data - rate * node.grad * (node.role != "constant")
    return (node.value_key, node.data) if kind == "value" else (node.grad_key, node.grad)
