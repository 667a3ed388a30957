"""Turn a table's columns into a network's inputs and targets, and its outputs back again."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.nn.table import Table, counted, listed, quoted
from stepgrad.nn.table_numbers import is_numeric, read_numbers

MAX_CATEGORIES = 100
MAX_INPUTS = 2_000
MAX_NUMBERS = 30_000_000  # rows times inputs
TOO_VARIED = f"it has more than {MAX_CATEGORIES} different texts"
ROW_COUNTERS = r"(.*[ _])?(id|index|idx)|no\.?|nr\.?|#|row|unnamed: 0|序号|编号"
NO_LABEL = ("", "n/a", "#n/a", "nan", "null", "?")  # "NA" and "none" can be real classes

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
        cells, known = table.columns[name], {_gist(label): i for i, label in enumerate(self.labels)}
        positions = {cell: known.get(_gist(cell)) for cell in dict.fromkeys(cells)}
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


def read_target(table: Table, name: str, task: str | None) -> tuple[Column, Array, str]:
    """The column to predict, its values, and why it is taken for classes or for amounts."""
    cells, reason = table.columns[name], "as asked"
    if task == "regression" or (task is None and is_numeric(cells)):
        advice = "; if the column holds classes, pass --task classification"
        numbers = read_numbers(table, name, "" if task else advice)
        distinct = np.unique(numbers)
        if task is None:
            task = "classification" if _are_classes(distinct, len(cells)) else "regression"
            kind = "whole number" if task == "classification" else "number"
            reason = f"holds {counted(len(distinct), f'different {kind}')}"
        if task == "regression" and len(distinct) > 1:
            return Numbers(name), numbers, reason
    elif task is None:
        reason = "holds text"
    for cell in dict.fromkeys(cells):
        if cell.casefold() in NO_LABEL:
            problem = "is a missing class; fill it in or remove the row"
            raise table.bad_cell(name, cells.index(cell), problem)
    target = _categories(table, name)
    if target.width == 1:
        raise ValueError(f"{quoted(name)} is the same in every row, so there is nothing to learn")
    if target.width > MAX_CATEGORIES or target.width == len(cells):
        raise ValueError(
            f"{quoted(name)} has {target.width:,} classes in {len(cells):,} rows; "
            f"classes must repeat, and the limit is {MAX_CATEGORIES}"
        )
    return target, target.read(table), reason


def read_features(
    table: Table, names: Sequence[str], categorical: Sequence[str] = ()
) -> tuple[list[Column], list[Array]]:
    """The columns worth learning from, and their values. The table's notes tell of the others."""
    features, values = [], []
    for name in names:
        cells = table.columns[name]
        if name not in categorical and is_numeric(cells):
            column: Column = Numbers(name)
            read = read_numbers(table, name, "; correct it, or pass --categorical or --ignore")
        elif len(set(cells)) > 10 * MAX_CATEGORIES:  # too many for any respelling to bring down
            table.notes.append(f"left out column {quoted(name)}: {TOO_VARIED}")
            continue
        else:
            column = _categories(table, name)
            read = column.read(table)
        if flaw := _flaw(column, read, asked_for=name in categorical):
            table.notes.append(f"left out column {quoted(name)}: {flaw}")
            continue
        if empty := cells.count(""):
            table.notes.append(
                f"column {quoted(name)} has {counted(empty, 'empty cell')}, taken as one category"
            )
        features.append(column)
        values.append(read)
    if not features:
        raise ValueError("; ".join(["there is no column to learn from", *table.notes[:3]]))
    return features, values


def _are_classes(distinct: Array, rows: int) -> bool:
    """Class codes are whole numbers, few, and each used many times."""
    few = len(distinct) <= min(rows // 2, max(10, min(20, rows // 20)))
    return few and bool((distinct == distinct.round()).all())


def _flaw(column: Column, values: Array, asked_for: bool) -> str | None:
    distinct = len(np.unique(values))
    if distinct == 1:
        return "it is the same in every row"
    if isinstance(column, Numbers):
        # In a file sorted by class, a row's number gives its class away.
        named_so = (
            re.fullmatch(ROW_COUNTERS, column.name, re.IGNORECASE) or column.name[-2:] == "Id"
        )
        counts = distinct == len(values) > 5 and (values == values.round()).all()
        return "it numbers the rows" if named_so and counts else None
    if distinct > MAX_CATEGORIES:
        return TOO_VARIED
    if distinct > max(10, len(values) / 2) and not asked_for:
        return "most of its texts differ, as names or dates do"
    return None


def _categories(table: Table, name: str) -> Categories:
    """A column's labels in sorted order, each in its commonest spelling."""
    labels: dict[str, str] = {}
    respelled = []
    for cell, _ in Counter(table.columns[name]).most_common():
        if (label := labels.setdefault(_gist(cell), cell)) != cell:
            respelled.append(f"{quoted(cell)} as {quoted(label)}")
    if respelled and len(labels) <= MAX_CATEGORIES:
        table.notes.append(f"in column {quoted(name)}, read {', '.join(respelled)}")
    order = sorted(
        labels, key=lambda gist: re.sub(r"\d+", lambda n: n[0].zfill(9), gist)
    )  # 2 before 10
    return Categories(name, [labels[gist] for gist in order])


def _gist(label: str) -> str:
    """What is left of a label without the ways of typing it: "Yes." is "yes", and "1.0" is "1"."""
    text = " ".join(unicodedata.normalize("NFKC", label).replace("−", "-").split())
    if number := re.fullmatch(r"(-?\d{1,15})[.,](\d{1,20})([eE][-+]\d\d)?", text):
        return format(float(number.expand(r"\1.\2\3")), ".15g")
    text = text.removesuffix(".") or text
    # Short codes keep their case: the genotypes AA, Aa and aa are three categories.
    return text.casefold() if len(text) > 2 or text.lower() == "no" else text


def _restore(name: Any, labels: Any = None, mean: Any = None, scale: Any = None) -> Column:
    if not isinstance(name, str):
        raise TypeError(name)
    if isinstance(labels, list) and labels and all(isinstance(label, str) for label in labels):
        return Categories(name, labels)
    if math.isfinite(mean) and 0 < scale < math.inf:
        return Numbers(name, mean, scale)
    raise ValueError(name)
