"""What one cell of a table says: a number with either decimal mark, a gap, or text."""

import re
from collections.abc import Iterable

NO_TEXT = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "."})
NO_NUMBER = NO_TEXT | {"none", "-", "--", "–", "—", "..", "missing"}  # as text, these may be labels


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} '\xa0\u202f]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?")


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # by decimal mark
_TO_PYTHON = {
    ".": str.maketrans("−", "-", ", '\xa0\u202f"),
    ",": str.maketrans("−,", "-.", ". '\xa0\u202f"),
}


def marks_that_fit(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number: both for 12 or 1.234, none for text."""
    return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    readings = (marks_that_fit(cell) for cell in cells if "." in cell or "," in cell)
    return next((marks[0] for marks in readings if len(marks) == 1), None)


def as_number(cell: str, mark: str) -> float:
    """The cell's number, or NaN if it has none."""
    return float(cell.translate(_TO_PYTHON[mark]) if NUMBER[mark].fullmatch(cell) else "nan")


def present(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.casefold() not in NO_NUMBER]


def text_gaps(labels: Iterable[str]) -> frozenset[str]:
    """The spellings of a gap among these labels. Beside EU or US, NA is a place."""
    codes = any(re.fullmatch("[A-Z]{2}", label) and label not in ("NA", "NO") for label in labels)
    return NO_TEXT - {"na"} if codes else NO_TEXT
