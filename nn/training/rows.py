"""Data for `fit` and `predict`: from lists, arrays and frames to checked arrays, then to Values."""

from collections.abc import Iterator, Sequence
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.machinery.errors import is_number
from stepgrad.autograd.value import Value
from stepgrad.nn.samples import Given

# Floats, with a sample at each first index. If the samples differ in length, an array of arrays.
Rows = NDArray[Any]


def as_inputs(data: Any, name: str = "X") -> Rows:
    """Like `as_rows`, but a flat list is one feature for each sample."""
    rows = as_rows(data, name)
    return rows[:, None] if rows.ndim == 1 and not is_ragged(rows) else rows


def as_examples(X: Any, y: Any, prefix: str = "") -> tuple[Rows, Rows]:
    inputs, targets = as_inputs(X, f"{prefix}X"), as_rows(y, f"{prefix}y")
    if len(inputs) != len(targets):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but y has {len(targets)}")
    return inputs, targets


def as_rows(data: Any, name: str) -> Rows:
    """`data` as floats. Anything missing, infinite or not a number is refused by its position."""
    if isinstance(data, Iterator):
        data = list(data)
    if hasattr(data, "filled") and isinstance(data, np.ma.MaskedArray):  # np.ma is slow to load
        data = np.where(np.ma.getmaskarray(data), nan, data.data)
    try:
        cells = np.asarray(data)
    except ValueError:  # NumPy's answer to rows of different lengths
        return _ragged(data, name)
    if cells.ndim == 0:
        raise ValueError(f"{name} must be a list, array or data frame, not {type(data).__name__}")
    if cells.size == 0:
        raise ValueError(f"{name} is empty")
    if cells.dtype == object and cells.ndim == 1 and np.ndim(cells[0]):
        return as_rows(list(cells), name)  # a column that holds sequences
    if cells.dtype.kind in "biuf":
        rows = np.ascontiguousarray(cells, dtype=float)
    else:
        # One word turns a whole list into text, so look at the cells as they were given.
        cells = np.asarray(data, dtype=object) if cells.dtype.kind in "US" else cells
        rows = np.array([_number(cell) for cell in cells.flat]).reshape(cells.shape)
    finite = np.isfinite(rows)
    if not finite.all():
        index = np.unravel_index(finite.argmin(), rows.shape)
        place = f"{name}[{', '.join(map(str, index))}]"
        if hasattr(data, "columns"):
            place += f" (column {data.columns[index[1]]!r})"
        raise ValueError(f"{place} {_complaint(cells[index])}")
    return rows


def _ragged(data: Sequence[Any], name: str) -> Rows:
    rows = np.empty(len(data), dtype=object)
    for index, sample in enumerate(data):
        rows[index] = as_rows(sample, f"{name}[{index}]")
    return rows


def is_ragged(rows: Rows) -> bool:
    return bool(rows.dtype == object)


def by_shape(*tables: Rows) -> list[NDArray[np.int64]]:
    """The row numbers, in groups whose samples have one shape in each table."""
    if not any(map(is_ragged, tables)):
        return [np.arange(len(tables[0]))]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for index, row in enumerate(zip(*tables, strict=True)):
        groups.setdefault(tuple([sample.shape for sample in row]), []).append(index)
    return list(map(np.array, groups.values()))


def stacked(table: Rows, group: NDArray[np.int64]) -> Rows:
    """One group's samples as one array."""
    if is_ragged(table):
        return np.stack(list(table[group]))
    return table if len(group) == len(table) else table[group]


def _number(cell: Any) -> float:
    if isinstance(cell, Value):
        return cell.data
    try:
        return float(cell) if is_number(cell) else nan
    except (OverflowError, TypeError):
        return nan


def _complaint(cell: Any) -> str:
    if isinstance(cell, str):
        return f"is the text {str(cell)[:40]!r}; encode text as numbers first"
    if str(cell) in ("nan", "None", "<NA>", "NaT"):
        return "is missing; fill it in or drop that row"
    return f"is {str(cell)[:40]}, not a finite real number"


def as_samples(rows: Any) -> list[Any]:
    """Nested lists of Values, in the shape of `rows`."""
    if rows.ndim == 1 and not is_ragged(rows):
        return list(map(Given, rows.tolist()))
    return [as_samples(row) for row in rows]
