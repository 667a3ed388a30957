"""Read a CSV file into named columns of text, as people and spreadsheets really save them."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from stepgrad.tabular.samples_and_totals import ends_in_totals, is_sample

MAX_BYTES = 50_000_000
MAX_COLUMNS = 5_000
HEADER_WITHIN = 100  # rows from the top
SEPARATORS = "\t;,|"  # a table of one column counts as the first, so its commas split nothing

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


class NoHeader(ValueError):
    def __init__(self, row: int, width: int) -> None:
        super().__init__(f"the file seems to have no header: row {row} looks like a sample")
        self.width = width


@dataclass
class Table:
    """Columns of text by name. `notes` tells of everything in the file that was passed over."""

    columns: dict[str, Sequence[str]]
    row_numbers: Sequence[int]
    separator: str = ","
    decimal: str | None = None  # "." or ",", where the user has said which
    notes: list[str] = field(default_factory=list)
    proven_marks: dict[str, str | None] = field(default_factory=dict)  # by column, once looked for
    has_header: bool = True  # if not, the columns are "column 1", "column 2" and so on

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str:
        """The column that `name` means, whatever its case, spaces and underscores."""
        if name in self.columns:
            return name
        if not self.has_header and f"column {name}" in self.columns:
            return f"column {name}"
        matches = [other for other in self.columns if _plain(other) == _plain(name)]
        if len(matches) > 1:
            raise ValueError(f"{quoted(name)} could mean any of the columns {listed(matches)}")
        if not matches:
            raise _no_column(name, list(self.columns))
        return matches[0]

    def leave_out(self, rows: set[int]) -> None:
        """Drop the rows at these positions."""
        kept = [index for index in range(len(self)) if index not in rows]
        self.columns = {name: [cells[i] for i in kept] for name, cells in self.columns.items()}
        self.row_numbers = [self.row_numbers[i] for i in kept]
        self.refuse_totals()  # they may have stood above a footnote

    def refuse_totals(self) -> None:
        if ends_in_totals(list(self.columns.values())):
            raise ValueError(f"row {self.row_numbers[-1]} holds totals, not a sample; remove it")

    def bad_cell(self, name: str, index: int, problem: str) -> ValueError:
        cell = self.columns[name][index]
        place = f"row {self.row_numbers[index]}, column {quoted(name)}"
        return ValueError(f"{place}: {quoted(cell) if cell else 'the empty cell'} {problem}")


def read_table(
    path: str | Path,
    wanted: Sequence[str],
    encoding: str = "utf-8",
    decimal: str | None = None,
    has_header: bool | None = None,
) -> Table:
    """The table in a file. Its header is the row that names the `wanted` columns.

    Unless `has_header` says which it is, a header that looks like a sample is refused.
    """
    text = _read_text(path, encoding)
    if has_header is False:
        separator, first, cells = _find_first_sample(text)
        header_number, header = first - 1, [f"column {n + 1}" for n in range(len(cells))]
        model_row = f"row {first}"
    else:
        separator, header_number, header = _find_header(text, wanted, bool(has_header))
        model_row = f"the header in row {header_number}"
    if len(header) > MAX_COLUMNS:
        raise ValueError(f"the table has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    width = max(position for position, name in enumerate(header) if name) + 1
    numbers, above = [], 0
    flat: list[str] = []  # one long list is quicker to keep and to cut into columns than many rows
    for number, cells in _rows(text, separator):
        if number <= header_number:
            above += number < header_number or has_header is False
            continue
        if len(cells) < width or any(cells[width:]):
            count = counted(len(cells), "cell")
            raise ValueError(f"row {number} has {count}, but {model_row} has {width}")
        numbers.append(number)
        flat += cells[:width]
    if not numbers:
        raise ValueError(f"there are no data rows below the header in row {header_number}")

    table = Table({}, numbers, separator, decimal, has_header=has_header is not False)
    if above:
        top = "header" if table.has_header else "table"
        table.notes.append(f"skipped {counted(above, 'row')} above the {top}")
    if empty := numbers[-1] - header_number - len(numbers):
        table.notes.append(f"skipped {counted(empty, 'empty row')}")
    for position, name in enumerate(header[:width]):
        column = flat[position::width]
        if name in table.columns:
            raise ValueError(f"two columns are named {quoted(name)}; rename one")
        if name:
            table.columns[name] = column
        elif any(column):
            table.notes.append(f"left out column {position + 1}: it has no name")
        if "\n" in "".join(column):  # two stray quotes can make one cell of several rows
            row = next(n for n, cell in zip(numbers, column, strict=True) if "\n" in cell)
            table.notes.append(f"column {quoted(name)} has cells of several lines, as in row {row}")
    table.refuse_totals()
    return table


def _read_text(path: str | Path, encoding: str) -> str:
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    advice = "save it as CSV UTF-8, or name its encoding, as in --encoding cp1252, gbk or utf-16"
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding: there is no text encoding named {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} of {path} is not {encoding} text; {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"line {line} of {path} has a NUL byte, which text does not; {advice}")
    return text.removeprefix("\ufeff")


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty, without the spaces around their cells."""
    source = io.StringIO(text, newline="").readlines()
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    number, lines = 0, 0
    try:
        for number, cells in enumerate(reader, 1):
            # A quote that is never closed takes the rows below into one cell without an error.
            if reader.line_num > lines + 1:
                _check_quotes("".join(source[lines : reader.line_num]), separator, number)
            lines = reader.line_num
            cells = list(map(str.strip, cells))
            if any(cells):
                yield number, cells
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} cannot be read: {error}; is a quote left open?"
        ) from None


def _check_quotes(record: str, separator: str, number: int) -> None:
    """A row may span lines if each quoted cell ends where its quote closes."""
    lines = io.StringIO(re.sub(r'" +', '"', record), newline="")
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(f"row {number} opens a quote that swallows the rows below it") from None


def _top_rows(text: str) -> dict[str, list[Row]]:
    """The first rows, as each separator would cut them."""
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    errors = []
    for separator, rows in tops.items():
        try:
            rows.extend(islice(_rows(text[:1_000_000], separator), HEADER_WITHIN))
        except ValueError as error:  # the wrong separator may be to blame
            errors.append(error)
    if not any(tops.values()):
        raise errors[0] if errors else ValueError("the file is empty")
    return tops


def _find_first_sample(text: str) -> tuple[str, int, list[str]]:
    """The separator that cuts the most rows alike, and the first of those rows."""
    candidates = []
    for separator, rows in _top_rows(text).items():
        widths = Counter(len(cells) for _, cells in rows)
        for number, cells in rows:
            rank = (widths[len(cells)] * (_filled(cells) > 1), -number)
            candidates.append((rank, separator, number, cells))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _find_header(text: str, wanted: Sequence[str], trusted: bool) -> tuple[str, int, list[str]]:
    """The separator and the row that together show the most wanted names."""
    names, candidates = set(map(_plain, wanted)), []
    for separator, rows in _top_rows(text).items():
        widest = max((_filled(cells) for _, cells in rows), default=0)
        for number, cells in rows:
            found = len(names.intersection(map(_plain, cells[:MAX_COLUMNS])))
            if found and _is_data(number, cells, rows):
                found = 0
            # A title may hold a wanted name too, but it does not span the table.
            rank = (found, 2 * _filled(cells) > widest > 1, -number, _filled(cells))
            candidates.append((rank, separator, number, cells))
    rank, separator, number, header = max(candidates, key=lambda candidate: candidate[0])
    if len(header) > MAX_COLUMNS:
        return separator, number, header
    cut, start, row = (separator, number, header) if rank[0] else _find_first_sample(text)
    below = (cells for n, cells in _rows(text, cut) if n > start)
    asked_for = [place for place, cell in enumerate(row) if _plain(cell) in names]
    if not trusted and is_sample(row, below, asked_for):
        raise NoHeader(start, len(row))
    if not rank[0]:
        raise _no_column(wanted[0], [name for name in header if name])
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


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def _no_column(name: str, names: list[str]) -> ValueError:
    return ValueError(f"there is no column {quoted(name)}; the columns are {listed(names)}")


# Words for messages. A cell can be any length, and a message is one line.


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Iterable[str], limit: int = 12) -> str:
    texts = list(texts)
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(map(quoted, texts[:limit])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
