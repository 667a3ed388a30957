"""Read a CSV file into named columns of text, as people and spreadsheets really save them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stepgrad.tabular.cell_kinds import proven_mark
from stepgrad.tabular.headers import MAX_COLUMNS, find_first_sample, find_header, plain_name
from stepgrad.tabular.messages import TableError, counted, listed, no_column, quoted
from stepgrad.tabular.records import read_text, rows_of
from stepgrad.tabular.totals import ends_in_totals


@dataclass
class Table:
    """Columns of text by name. `notes` tells of everything in the file that was passed over."""

    columns: dict[str, Sequence[str]]
    row_numbers: Sequence[int]
    separator: str = ","
    decimal: str | None = None  # "." or ",", where the user has said which
    notes: list[str] = field(default_factory=list)
    has_header: bool = True  # if not, the columns are "column 1", "column 2" and so on

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that the user gave, or on which the columns agree."""
        marks = {self.decimal or proven_mark(cells) for cells in self.columns.values()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def find(self, name: str) -> str:
        """The column that `name` means, whatever its case, spaces and underscores."""
        if name in self.columns:
            return name
        if not self.has_header and f"column {name}" in self.columns:
            return f"column {name}"
        matches = [other for other in self.columns if plain_name(other) == plain_name(name)]
        if len(matches) > 1:
            raise ValueError(f"{quoted(name)} could mean any of the columns {listed(matches)}")
        if not matches:
            raise no_column(name, self.columns)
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

    def bad_cell(self, name: str, index: int, problem: str, doubt: str = "") -> TableError:
        cell = quoted(cell) if (cell := self.columns[name][index]) else "the empty cell"
        place = f"row {self.row_numbers[index]}, column {quoted(name)}"
        return TableError(f"{place}: {cell} {problem}", doubt)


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
    text = read_text(path, encoding)
    if has_header is False:
        separator, first, cells = find_first_sample(text)
        header_number, header = first - 1, [f"column {n + 1}" for n in range(len(cells))]
        model_row = f"row {first}"
    else:
        separator, header_number, header = find_header(text, wanted, bool(has_header))
        model_row = f"the header in row {header_number}"
    if len(header) > MAX_COLUMNS:
        raise ValueError(f"the table has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    width = max(position for position, name in enumerate(header) if name) + 1
    numbers, above = [], 0
    flat: list[str] = []  # one long list is quicker to keep and to cut into columns than many rows
    for number, cells in rows_of(text, separator):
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
