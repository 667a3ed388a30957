"""A named matrix of numbers, read from a grid of nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.tree import TRANSPOSED, Math, Name, row

Grid = Sequence[Sequence[Node]]


class Array(NamedTuple):
    """`grid` has the nodes whose values or gradients it holds, if any do."""

    name: Math
    rows: list[list[float]]
    grid: Grid = ()

    @classmethod
    def of(cls, name: Math, grid: Sequence[Sequence[Any]], field: str = "data") -> Array:
        """The "data" or the "grad" of each Node, or of each Value."""
        return cls(name, [[getattr(x, field) for x in nodes] for nodes in grid], grid)

    @property
    def nodes(self) -> list[Node]:
        return [node for nodes in self.grid for node in nodes]

    @property
    def shape(self) -> str:
        return f"{len(self.rows)}×{len(self.rows[0])}"

    @property
    def gradient(self) -> Array:
        assert isinstance(self.name, Name)
        return Array.of(self.name.gradient, self.grid, "grad")

    @property
    def transposed(self) -> Array:
        return Array(row(self.name, TRANSPOSED), [list(x) for x in zip(*self.rows, strict=True)])
