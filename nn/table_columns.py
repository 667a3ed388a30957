"""Decide what a table's columns are: classes or amounts, and which are worth learning from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from stepgrad.nn.preprocessing import Array, Categories, Column, Numbers, gist
from stepgrad.nn.table import Table, counted, listed, quoted
from stepgrad.nn.table_numbers import is_numeric, read_numbers

MAX_CATEGORIES = 100
TOO_VARIED = f"it has more than {MAX_CATEGORIES} different texts"
ROW_COUNTERS = r"(.*[ _])?(id|index|idx)|no\.?|nr\.?|#|row|unnamed: 0|序号|编号"
NO_LABEL = ("", "n/a", "#n/a", "nan", "null", "?")  # "NA" and "none" can be real classes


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
        if (label := labels.setdefault(gist(cell), cell)) != cell:
            respelled.append(f"{quoted(cell)} as {quoted(label)}")
    if respelled and len(labels) <= MAX_CATEGORIES:
        table.notes.append(f"in column {quoted(name)}, read {', '.join(respelled)}")
    spellings = Counter(map(str.casefold, labels))
    if alike := [label for key, label in labels.items() if spellings[key.casefold()] > 1]:
        table.notes.append(f"in column {quoted(name)}, kept apart by their case: {listed(alike)}")
    # Padded with zeros, 2 comes before 10.
    order = sorted(labels, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(9), key))
    return Categories(name, [labels[key] for key in order])
