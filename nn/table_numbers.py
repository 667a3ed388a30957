"""Tell a table's columns of numbers from its text, and read them with either decimal mark."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stepgrad.nn.table import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
LARGEST = 1e150  # its square still fits in a float


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} '\xa0\u202f]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?")


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark
_TO_PYTHON = {
    ".": str.maketrans("−", "-", ", '\xa0\u202f"),
    ",": str.maketrans("−,", "-.", ". '\xa0\u202f"),
}
_WITH_UNIT = re.compile(r"([^\w]{0,3}?|[A-Z]{3} )[-−]?\d[\d.,]*+(\D{0,12})")  # $5, 5 kg, (5)


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether a column is meant as numbers: one typing slip must not turn it into categories."""
    sample = cells[:: len(cells) // 100 + 1]
    filled = _present(sample) or _present(cells)
    others = [cell for cell in filled if not _marks_that_fit(cell)]
    # Amounts that share a unit count too, so that they are refused and not taken for names.
    if len(set(others)) > 2:
        units = Counter(match.groups() for match in map(_WITH_UNIT.fullmatch, others) if match)
        amounts = max(units.values(), default=0)
    else:
        amounts = 0
    return bool(filled) and 2 * (len(others) - amounts) <= len(filled)


def read_numbers(table: Table, name: str, advice: str = "") -> NDArray[np.float64]:
    """A column as floats. The first cell that is not a number is named in a ValueError."""
    cells = table.columns[name]
    mark = table.decimal or _decimal_mark(table, name)
    numbers = _read_plain(cells, mark)
    if numbers is None:
        for index, cell in enumerate(cells):
            if cell.casefold() in MISSING:
                raise table.bad_cell(
                    name, index, "is a missing number; fill it in or remove the row"
                )
            if not NUMBER[mark].fullmatch(cell):
                if _marks_that_fit(cell):
                    advice = f" with the decimal mark {mark!r}"
                elif index == 0 and all(map(_WITH_UNIT.fullmatch, cells)):
                    advice = "; save the column as plain numbers, without a unit or currency sign"
                raise table.bad_cell(name, index, f"is not a number{advice}")
        numbers = np.array([float(cell.translate(_TO_PYTHON[mark])) for cell in cells])
    if abs(numbers).max() > LARGEST:
        raise table.bad_cell(name, int(abs(numbers).argmax()), f"is past the limit of {LARGEST:g}")
    return numbers


def _read_plain(cells: Sequence[str], mark: str) -> NDArray[np.float64] | None:
    """The quick way, for a column with nothing but digits, signs and decimal marks."""
    joined = "|".join(cells)
    if "_" in joined or (mark == "," and "." in joined):  # float() would take 1_0 and 1.234
        return None
    try:
        parts = joined.replace(",", ".").split("|") if mark == "," else cells
        numbers = np.array(parts, dtype=float)
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) and np.isfinite(numbers).all() else None


def _decimal_mark(table: Table, name: str) -> str:
    """A column's own cells decide. Only if all are like 1,234 do the other columns have a say."""
    cells = table.columns[name]
    if not _has_mark("".join(cells)):
        return "."
    if proven := _proven_mark(table, name):
        return proven
    doubtful = (i for i, cell in enumerate(cells) if _has_mark(cell) and _marks_that_fit(cell))
    index = next(doubtful, None)
    if index is None:
        return "."
    mark = "," if "," in cells[index] else "."
    usual = "," if table.separator == ";" else "."
    if len(table.proven_marks) < len(table.columns):
        for other in table.columns:
            _proven_mark(table, other)
    elsewhere = set(table.proven_marks.values()) - {None}
    if mark in elsewhere or (not elsewhere and mark == usual):
        return mark
    if elsewhere == {usual}:
        return usual
    raise table.bad_cell(
        name, index, "could have a decimal or a thousands mark; pass --decimal . or --decimal ,"
    )


def _proven_mark(table: Table, name: str) -> str | None:
    """The decimal mark of the column's first cell that can be read in one way only."""
    if name not in table.proven_marks:
        readings = map(_marks_that_fit, filter(_has_mark, table.columns[name]))
        table.proven_marks[name] = next((marks[0] for marks in readings if len(marks) == 1), None)
    return table.proven_marks[name]


def _marks_that_fit(cell: str) -> list[str]:
    return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]


def _has_mark(text: str) -> bool:
    return "." in text or "," in text


def _present(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.casefold() not in MISSING]
