"""Decide what a table's columns are: classes or amounts, and which are worth learning from."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from stepgrad.tabular.cell_kinds import NO_NUMBER, text_gaps
from stepgrad.tabular.csv_reader import Table
from stepgrad.tabular.decimals import Array, decimal_mark, is_numeric, read_numbers
from stepgrad.tabular.messages import COUNTS_ROWS, TableError, counted, listed, quoted
from stepgrad.tabular.preprocessing import Categories, Column, Numbers, gist

MAX_CATEGORIES = 100
TOO_VARIED = f"it has more than {MAX_CATEGORIES} different texts"
MANY_GAPS = 0.1  # from this share on, that a text is missing is itself worth learning from


def read_target(
    table: Table, name: str, task: str | None, as_written: bool = False
) -> tuple[Column, Array, str]:
    """The column to predict, its values, and why it is taken for classes or for amounts.

    Rows with no target are dropped from the table. With `as_written`, those are the empty ones.
    """
    cells, reason = table.columns[name], "as asked"
    numeric = task == "regression" or (not as_written and is_numeric(cells))
    gaps = NO_NUMBER if numeric else {""} if as_written else text_gaps(set(cells))
    if unlabelled := {i for i, cell in enumerate(cells) if cell.casefold() in gaps}:
        if len(unlabelled) == len(cells):
            raise ValueError(f"{quoted(name)} is missing in every row")
        rows, spelled = counted(len(unlabelled), "row"), sorted({cells[i] for i in unlabelled})
        table.notes.append(f"left out {rows} where {quoted(name)} is missing ({listed(spelled)})")
        table.leave_out(unlabelled)
        cells = table.columns[name]
    if numeric and task != "classification":
        numbers = read_numbers(table, name, "" if task else "task")
        distinct = np.unique(numbers)
        if task is None:
            task = "classification" if _are_classes(distinct, len(cells)) else "regression"
            kind = "whole number" if task == "classification" else "number"
            reason = f"holds {counted(len(distinct), f'different {kind}')}"
        if task == "regression" and len(distinct) > 1:
            return Numbers(name, decimal=decimal_mark(table, name)), numbers, reason
    elif task is None:
        reason = "holds text"
    target = _categories(table, name, set())
    if target.width == 1:
        raise ValueError(f"{quoted(name)} is the same in every row, so there is nothing to learn")
    if target.width > MAX_CATEGORIES or target.width == len(cells):
        raise ValueError(
            f"{quoted(name)} has {target.width:,} classes in {len(cells):,} rows; "
            f"classes must repeat, and the limit is {MAX_CATEGORIES}"
        )
    return target, target.read(table), reason


def read_features(
    table: Table,
    names: Sequence[str],
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    classes: bool = True,
) -> tuple[list[Column], list[Array]]:
    """The columns worth learning from, and their values. The table's notes tell of the others."""
    features, values = [], []
    if len(names) == 1 and not classes:  # a curve over 1, 2, 3, ...
        numeric = [*numeric, *(name for name in names if is_numeric(table.columns[name]))]
    for name in names:
        cells, asked_for = table.columns[name], name in categorical or name in numeric
        if name not in categorical and (name in numeric or is_numeric(cells)):
            read = read_numbers(table, name, "kind")
            column: Column = Numbers(name, decimal=decimal_mark(table, name))
        elif len(texts := set(cells)) > 10 * MAX_CATEGORIES:  # no respelling brings that down
            table.notes.append(f"left out column {quoted(name)}: {TOO_VARIED}")
            continue
        else:
            spellings = {""} if asked_for else text_gaps(texts)
            column = _categories(table, name, {t for t in texts if t.casefold() in spellings})
            read = column.read(table)
        if flaw := _flaw(column, read, asked_for, classes):
            table.notes.append(f"left out column {quoted(name)}: {flaw}")
            continue
        if isinstance(column, Categories) and not asked_for and _are_amounts(column.labels):
            problem = "looks like an amount; write plain numbers"
            raise table.bad_cell(name, cells.index(column.labels[-1]), problem, "kind")
        features.append(column)
        values.append(read)
    if not features:
        problem = "; ".join(["there is no column to learn from", *table.notes[-3:]])
        raise TableError(problem, "counter" if COUNTS_ROWS in problem else "")
    return features, values


def _are_amounts(labels: Sequence[str]) -> bool:
    """Rs. 250 and Rs. 40 are amounts. Day 1, Day 2 and Day 3 are names, for they count up."""
    found = [re.fullmatch(r"[^\d\s]{1,4}[ .$] ?(\d[\d.,]{0,20})", text) for text in labels if text]
    digits = [int(re.sub(r"\D", "", match[1])) for match in found if match]
    return len(digits) == len(found) > 5 and max(digits) - min(digits) > 2 * len(digits)


def _are_classes(distinct: Array, rows: int) -> bool:
    """Class codes are whole numbers, few, and each used many times."""
    few = len(distinct) <= min(rows // 2, max(10, min(20, rows // 20)))
    return few and bool((distinct == distinct.round()).all())


def _flaw(column: Column, values: Array, asked_for: bool, classes: bool) -> str | None:
    if isinstance(column, Numbers):
        values = values[~np.isnan(values)]
    distinct = len(np.unique(values))
    if distinct <= 1:
        return "it is the same in every row that has it"
    if isinstance(column, Numbers):
        return COUNTS_ROWS if not asked_for and _counts_rows(column, values, classes) else None
    if "" in column.labels:
        values = values[values != column.labels.index("")]
    if distinct > MAX_CATEGORIES:
        return TOO_VARIED
    if distinct > max(10, len(values) / 2) and not asked_for:
        return "most of its texts differ, as names or dates do"
    return None


def _counts_rows(column: Numbers, values: Array, classes: bool) -> bool:
    """In a file sorted by its target, a row's number gives the target away."""
    rows, steps = len(values), np.diff(np.unique(values))
    repeats = rows - 1 - len(steps)
    if rows <= 5 or repeats > rows // 20 or (values != values.round()).any():
        return False
    if np.mean(steps == 1) >= 0.75 or (classes and np.ptp(np.diff(values)) == 0):
        return True
    # Measurements that lay so close together would repeat. Far apart, only a name can tell.
    close = np.median(steps) <= rows / 15
    return not repeats and bool(close or re.search(r"(^|[ _])(?i:id)$|[a-z]I[dD]$", column.name))


def _categories(table: Table, name: str, gaps: set[str]) -> Categories:
    """A column's labels in sorted order, each in its commonest spelling."""
    labels: dict[str, str] = {}
    respelled = []
    counts = Counter(table.columns[name])
    missing = sum(counts.pop(gap) for gap in gaps)
    if missing and (missing >= MANY_GAPS * len(table) or len(counts) < 2):
        labels[""] = ""
    for cell, _ in counts.most_common():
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
