"""Turn a table's columns into a network's inputs and targets, and its outputs back again."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.nn.table import Table, listed
from stepgrad.nn.table_numbers import read_numbers

MAX_INPUTS = 2_000
MAX_NUMBERS = 30_000_000  # rows times inputs

Array = NDArray[Any]


@dataclass(frozen=True)
class Numbers:
    """A column that goes into the network as one input, (number - mean) / scale."""

    name: str
    mean: float = 0.0
    scale: float = 1.0
    width = 1

    def read(self, table: Table) -> Array:
        return read_numbers(table, table.find(self.name))

    def fitted_to(self, numbers: Array) -> Numbers:
        # The deviation of equal numbers is rounding error, which must not become the scale.
        spread = float(numbers.std()) if np.ptp(numbers) else 0.0
        return replace(self, mean=float(numbers.mean()), scale=spread or 1.0)

    def inputs(self, numbers: Array) -> Array:
        return self.targets(numbers)[:, None]

    def targets(self, numbers: Array) -> Array:
        return (numbers - self.mean) / self.scale

    def decode(self, outputs: Array) -> Array:
        return outputs.reshape(-1) * self.scale + self.mean


@dataclass(frozen=True)
class Categories:
    """A column that goes in as one input per label: 1 for the row's label, 0 for the others."""

    name: str
    labels: Sequence[str]

    @property
    def width(self) -> int:
        return len(self.labels)

    def read(self, table: Table) -> Array:
        """Each row's position among the labels."""
        name = table.find(self.name)
        cells, known = table.columns[name], {gist(label): i for i, label in enumerate(self.labels)}
        positions = {cell: known.get(gist(cell)) for cell in dict.fromkeys(cells)}
        for cell, position in positions.items():
            if position is None:
                problem = f"is not one of the known categories, {listed(self.labels)}"
                raise table.bad_cell(name, cells.index(cell), problem)
        return np.array([positions[cell] for cell in cells])

    def fitted_to(self, positions: Array) -> Categories:
        return self

    def inputs(self, positions: Array) -> Array:
        return np.eye(self.width)[positions]

    def targets(self, positions: Array) -> Array:
        return positions

    def decode(self, outputs: Array) -> Array:
        return outputs.argmax(axis=1)  # type: ignore[no-any-return]


Column = Numbers | Categories


@dataclass(frozen=True)
class Preprocessing:
    """What `stepgrad predict` needs beside the network: the columns, their scales and labels."""

    features: Sequence[Column]
    target: Column

    @property
    def width(self) -> int:
        return sum(column.width for column in self.features)

    def inputs(self, table: Table) -> Array:
        """The matrix `X` for `nn.fit` and `nn.predict`."""
        return encode(self.features, [column.read(table) for column in self.features])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Any) -> Preprocessing:
        try:
            return cls(
                [_restore(**part) for part in saved["features"]], _restore(**saved["target"])
            )
        except (KeyError, TypeError, ValueError):
            raise ValueError("the model file's description of its columns is damaged") from None


def encode(features: Sequence[Column], values: Sequence[Array]) -> Array:
    rows, width = len(values[0]), sum(column.width for column in features)
    if width > MAX_INPUTS or rows * width > MAX_NUMBERS:
        raise ValueError(
            f"the table makes {rows:,} rows of {width:,} inputs; the limits are "
            f"{MAX_INPUTS:,} inputs and {MAX_NUMBERS:,} numbers in all"
        )
    return np.hstack([column.inputs(part) for column, part in zip(features, values, strict=True)])


def gist(label: str) -> str:
    """What is left of a label without the ways of typing it: "Yes." is "yes", and "1.0" is "1"."""
    text = " ".join(unicodedata.normalize("NFKC", label).replace("−", "-").split())
    if number := re.fullmatch(r"(-?\d{1,15})[.,](\d{1,20})([eE][-+]\d\d)?", text):
        return format(float(number.expand(r"\1.\2\3")), ".15g")
    text = text.removesuffix(".") or text
    # Short codes keep their case: the genotypes AA, Aa and aa are three categories.
    return (
        text.casefold() if len(text) > 2 or text.lower() in ("no", "ja", "si", "sí", "ok") else text
    )


def _restore(name: Any, labels: Any = None, mean: Any = None, scale: Any = None) -> Column:
    if not isinstance(name, str):
        raise TypeError(name)
    if isinstance(labels, list) and labels and all(isinstance(label, str) for label in labels):
        return Categories(name, labels)
    if math.isfinite(mean) and 0 < scale < math.inf:
        return Numbers(name, mean, scale)
    raise ValueError(name)
