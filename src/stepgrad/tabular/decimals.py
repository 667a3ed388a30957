"""Tell a table's columns of numbers from its text, and read them with either decimal mark."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.tabular.cell_kinds import NO_NUMBER, as_number, marks_that_fit, present, proven_mark
from stepgrad.tabular.csv_reader import Table

Array = NDArray[Any]

LARGEST = 1e150  # its square still fits in a float
DOUBTFUL = "could have a decimal or a thousands mark", "decimal"

# $5, R$ 5, EUR 5, <5, 5 kg, (5)
_WITH_UNIT = re.compile(r"(\W{0,3}?|[A-Z]{1,3}[$£¥] ?|[A-Z]{3} )[-−]?\d[\d.,]*+(\D{0,12})")
_CODE = re.compile(r"[A-Z][\w./ -]*\d{3}")  # PC 17599


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether a column is meant as numbers: a slip or a unit must not turn it into categories."""
    filled = present(cells[:: len(cells) // 500 + 1]) or present(cells)
    texts = set(filled)
    numbers = set(filter(marks_that_fit, texts))
    codes = sum(bool(_CODE.fullmatch(text)) for text in texts - numbers)
    if numbers and codes > max(2, len(texts) / 20):  # tickets, some of which are all digits
        return False
    units = {
        text: unit.groups() for text in texts - numbers if (unit := _WITH_UNIT.fullmatch(text))
    }
    if len(numbers) > 2 or max(Counter(units.values()).values(), default=0) > 2:
        numbers |= units.keys()
    # Different texts count too, for most cells may be one text, such as <0.05.
    mostly = 2 * sum(cell in numbers for cell in filled) >= len(filled) > 0
    return mostly or (len(numbers) > 2 and 2 * len(numbers) > len(texts))


def read_numbers(table: Table, name: str, doubt: str = "", expected: str | None = None) -> Array:
    """A column as floats, with NaN in its gaps. Any other text is named in a TableError."""
    cells, mark = table.columns[name], decimal_mark(table, name, expected) or "."
    numbers = _read_plain(cells, mark)
    if numbers is None:
        numbers = np.array([as_number(cell, mark) for cell in cells])
        for index in np.flatnonzero(np.isnan(numbers)).tolist():
            if cells[index].casefold() in NO_NUMBER:
                continue
            if marks_that_fit(cells[index]):
                raise table.bad_cell(name, index, f"is not a number with the decimal mark {mark!r}")
            plain = "; write plain numbers, without a unit or currency sign"
            advice = plain if _WITH_UNIT.fullmatch(cells[index]) else ""
            raise table.bad_cell(name, index, f"is not a number{advice}", doubt)
    if (too_large := abs(numbers) > LARGEST).any():
        raise table.bad_cell(name, int(too_large.argmax()), f"is past the limit of {LARGEST:g}")
    return numbers


def _read_plain(cells: Sequence[str], mark: str) -> Array | None:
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


def decimal_mark(table: Table, name: str, expected: str | None = None) -> str | None:
    """The mark of a column that has any. Only if all are like 1,234 does the rest have a say.

    `expected` is the mark that the column had in training.
    """
    cells = table.columns[name]
    if table.decimal or not re.search("[.,]", "".join(cells)):
        return table.decimal
    if proven := proven_mark(cells):
        return proven
    numbers = list(filter(marks_that_fit, cells))
    doubtful = [cell for cell in numbers if "." in cell or "," in cell]
    if not doubtful or table.mark:
        return table.mark if doubtful else None
    shown = "," if "," in doubtful[0] else "."
    usual = {",": ".", ";": ","}.get(table.separator)  # tabs go with either mark
    if expected and usual in (expected, None):
        return expected
    # Whoever writes 950, and not 950.000, would write 1.5 and not 1.500.
    grouped = len(doubtful) < len(numbers) and any(cell.endswith("0") for cell in doubtful)
    if not expected and not grouped and shown == ("." if len(table.columns) == 1 else usual):
        return shown
    raise table.bad_cell(name, cells.index(doubtful[0]), *DOUBTFUL)
