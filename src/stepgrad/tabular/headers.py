"""Find where a table begins: its separator, and its row of names or its first sample."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from stepgrad.tabular.cell_kinds import NO_NUMBER, marks_that_fit, present
from stepgrad.tabular.messages import no_column
from stepgrad.tabular.records import Row, rows_of

MAX_COLUMNS = 5_000
HEADER_WITHIN = 100  # rows from the top
SEPARATORS = "\t;,|"  # a table of one column counts as the first, so its commas split nothing


class NoHeader(ValueError):
    def __init__(self, row: int, width: int) -> None:
        super().__init__(f"the file seems to have no header: row {row} looks like a sample")
        self.width = width


def _top_rows(text: str) -> dict[str, list[Row]]:
    """The first rows, as each separator would cut them."""
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    errors = []
    for separator, rows in tops.items():
        try:
            rows.extend(islice(rows_of(text[:1_000_000], separator), HEADER_WITHIN))
        except ValueError as error:  # the wrong separator may be to blame
            errors.append(error)
    if not any(tops.values()):
        raise errors[0] if errors else ValueError("the file is empty")
    return tops


def find_first_sample(text: str) -> tuple[str, int, list[str]]:
    """The separator that cuts the most rows alike, and the first of those rows."""
    candidates = []
    for separator, rows in _top_rows(text).items():
        widths = Counter(len(cells) for _, cells in rows)
        for number, cells in rows:
            rank = (widths[len(cells)] * (_filled(cells) > 1), -number)
            candidates.append((rank, separator, number, cells))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def find_header(text: str, wanted: Sequence[str], trusted: bool) -> tuple[str, int, list[str]]:
    """The separator and the row that together show the most wanted names."""
    names, candidates = set(map(plain_name, wanted)), []
    for separator, rows in _top_rows(text).items():
        widest = max((_filled(cells) for _, cells in rows), default=0)
        for number, cells in rows:
            found = len(names.intersection(map(plain_name, cells[:MAX_COLUMNS])))
            if found and _is_data(number, cells, rows):
                found = 0
            # A title may hold a wanted name too, but it does not span the table.
            rank = (found, 2 * _filled(cells) > widest > 1, -number, _filled(cells))
            candidates.append((rank, separator, number, cells))
    rank, separator, number, header = max(candidates, key=lambda candidate: candidate[0])
    if len(header) > MAX_COLUMNS:
        return separator, number, header
    cut, start, row = (separator, number, header) if rank[0] else find_first_sample(text)
    below = (cells for n, cells in rows_of(text, cut) if n > start)
    asked_for = [place for place, cell in enumerate(row) if plain_name(cell) in names]
    if not trusted and _is_sample(row, below, asked_for):
        raise NoHeader(start, len(row))
    if not rank[0]:
        raise no_column(wanted[0], filter(None, header))
    return separator, number, header


def _is_data(number: int, cells: list[str], rows: list[Row]) -> bool:
    """Whether a row only seems the header, as when a class is given for the column's name."""
    if not any(n < number and _filled(other) >= _filled(cells) > 1 for n, other in rows):
        return False
    below = {place for n, other in rows if n > number for place in enumerate(other) if place[1]}
    has_number = any(re.fullmatch(r"-?\d[\d.,]*", cell) for cell in cells)
    return has_number or not below.isdisjoint(enumerate(cells))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def _is_sample(
    row: Sequence[str], below: Iterable[Sequence[str]], asked_for: Sequence[int]
) -> bool:
    """Whether a row is like those below it. `asked_for` are the places of names the user gave."""
    below = (other for other in below if len(other) >= len(row))
    near = list(islice(below, 100))
    numbers, repeats, unlike = [], 0, set()
    for place, cell in enumerate(row):
        column = present(other[place] for other in near)
        if cell.casefold() in NO_NUMBER or not column:
            continue
        if 2 * sum(bool(marks_that_fit(other)) for other in column) <= len(column):
            repeats += cell in column
            unlike |= {place} if cell not in column else set()
        elif marks_that_fit(cell):
            numbers.append(cell)
        elif not any(map(str.isdigit, cell)) or all(map(marks_that_fit, column)):
            return False  # a word over numbers
    if len(numbers) + repeats <= len(unlike) - bool(repeats):
        return False
    if len(numbers) > 1 and all(map(str.isdecimal, numbers)) and not repeats:
        steps = {float(b) - float(a) for a, b in pairwise(numbers)}
        if len(steps) == 1 and 0 < min(steps) <= (1 if len(numbers) == 2 else math.inf):
            return False  # 0, 1, 2 and 2019, 2020 are names
    if names := unlike.intersection(asked_for):  # a class would come again further down
        return any(other[place] == row[place] for other in below for place in names)
    return bool(numbers or repeats)
