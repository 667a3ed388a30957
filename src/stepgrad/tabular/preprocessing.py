"""Turn a table's columns into a network's inputs and targets, and its outputs back again."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from stepgrad.tabular.cell_kinds import as_number, marks_that_fit, text_gaps
from stepgrad.tabular.csv_reader import Table
from stepgrad.tabular.decimals import DOUBTFUL, Array, read_numbers
from stepgrad.tabular.headers import MAX_COLUMNS
from stepgrad.tabular.messages import TableError, counted, listed, quoted

MAX_INPUTS = 2_000
MAX_NUMBERS = 30_000_000  # rows times inputs
GAP = -1  # a gap's position among the labels


@dataclass(frozen=True)
class Numbers:
    """A column that goes into the network as one input, (number - mean) / scale.

    A gap is NaN when read, and goes in as the mean.
    """

    name: str
    mean: float = 0.0
    scale: float = 1.0
    decimal: str | None = None  # the mark in the training file, if it showed one
    width = 1

    def read(self, table: Table) -> Array:
        name = table.find(self.name)
        cells, mark = table.columns[name], self.decimal
        if mark is None and not table.mark:
            # Training showed no mark, but the size of its numbers tells whether 1.500 may be 1500.
            for index, cell in enumerate(cells):
                if not cell.isdecimal() and len(marks_that_fit(cell)) == 2:
                    small, large = sorted((as_number(cell, each) for each in ".,"), key=abs)
                    if abs(large - self.mean) < abs(small - self.mean):
                        raise table.bad_cell(name, index, *DOUBTFUL)
            mark = "," if "," in "".join(cells) else "."
        return read_numbers(table, name, expected=mark)

    def fitted_to(self, numbers: Array) -> Numbers:
        numbers = numbers[~np.isnan(numbers)]
        if not len(numbers):
            raise TableError(f"no training row has a number for {quoted(self.name)}", "use")
        # The deviation of equal numbers is rounding error, which must not become the scale.
        spread = float(numbers.std()) if np.ptp(numbers) else 0.0
        return replace(self, mean=float(numbers.mean()), scale=spread or 1.0)

    def gaps(self, numbers: Array) -> tuple[Array, str]:
        """Which rows have a gap, and what fills it."""
        return np.isnan(numbers), f"the training rows' mean, {self.mean:.6g}"

    def inputs(self, numbers: Array) -> Array:
        return np.where(np.isnan(numbers), 0.0, self.targets(numbers))[:, None]

    def targets(self, numbers: Array) -> Array:
        return (numbers - self.mean) / self.scale

    def decode(self, outputs: Array) -> Array:
        return outputs.reshape(-1) * self.scale + self.mean


@dataclass(frozen=True)
class Categories:
    """A column that goes in as one input per label: 1 for the row's label, 0 for the others."""

    name: str
    labels: Sequence[str]
    fill: str | None = None  # for a gap, unless "" is a label: the commonest in training

    @property
    def width(self) -> int:
        return len(self.labels)

    def read(self, table: Table) -> Array:
        """Each row's position among the labels."""
        name = table.find(self.name)
        cells, known = table.columns[name], {gist(label): i for i, label in enumerate(self.labels)}
        positions = {cell: known.get(gist(cell)) for cell in dict.fromkeys(cells)}
        gaps = text_gaps(self.labels)
        for cell, position in positions.items():
            if position is None and cell.casefold() in gaps:
                positions[cell] = known.get("", GAP)
            elif position is None:
                problem = f"is not one of the known categories, {listed(self.labels)}"
                raise table.bad_cell(name, cells.index(cell), problem)
        return np.array([positions[cell] for cell in cells])

    def fitted_to(self, positions: Array) -> Categories:
        counts = np.bincount(positions[positions != GAP], minlength=1)
        return replace(self, fill=self.labels[int(counts.argmax())])

    def gaps(self, positions: Array) -> tuple[Array, str]:
        if "" in self.labels:
            return positions == self.labels.index(""), "a category of their own"
        return positions == GAP, f"the training rows' commonest, {quoted(self.fill or '')}"

    def inputs(self, positions: Array) -> Array:
        if self.fill is not None:
            positions = np.where(positions == GAP, self.labels.index(self.fill), positions)
        elif GAP in positions:
            raise ValueError(
                f"column {quoted(self.name)} has a gap, and this model file is too old to know "
                "what fills it; fill it in, or train the model again"
            )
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
    unnamed_columns: int = 0  # how many the training file had, if it had no header

    @property
    def width(self) -> int:
        return sum(column.width for column in self.features)

    def inputs(self, table: Table) -> Array:
        """The matrix `X` for `nn.fit` and `nn.predict`."""
        values = [column.read(table) for column in self.features]
        self.note_gaps(table, values)
        return encode(self.features, values)

    def note_gaps(self, table: Table, values: Sequence[Array]) -> None:
        for column, part in zip(self.features, values, strict=True):
            gaps, filling = column.gaps(part)
            if count := int(gaps.sum()):
                filled = f"filled {counted(count, 'missing cell')} with {filling}"
                table.notes.append(f"in column {quoted(column.name)}, {filled}")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Any) -> Preprocessing:
        try:
            features = [_restore(**part) for part in saved["features"]]
            target, unnamed = _restore(**saved["target"]), saved.get("unnamed_columns", 0)
            if features and type(unnamed) is int and 0 <= unnamed <= MAX_COLUMNS:
                return cls(features, target, unnamed)
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise ValueError("the model file's description of its columns is damaged")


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
    is_word = len(text) > 2 or text.lower() in ("no", "ja", "si", "sí", "ok")
    return text.casefold() if is_word else text


def _restore(name: Any, **saved: Any) -> Column:
    """Format 1 had no `fill` and no `decimal`, which then stay None."""
    if not isinstance(name, str):
        raise TypeError(name)
    if isinstance(labels := saved.get("labels"), list):
        texts = all(isinstance(label, str) for label in labels)
        if texts and len(set(labels)) == len(labels) > 0 and saved.get("fill") in (None, *labels):
            return Categories(name, **saved)
    elif math.isfinite(saved["mean"]) and math.isfinite(saved["scale"]) and saved["scale"] > 0:
        column = Numbers(name, **saved)
        if column.decimal in (None, ".", ","):
            return column
    raise ValueError(name)
