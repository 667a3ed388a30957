"""From a file's bytes to its rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from stepgrad.tabular.messages import TableError

MAX_BYTES = 50_000_000

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


def read_text(path: str | Path, encoding: str) -> str:
    if Path(path).suffix.lower() in (".xlsx", ".ods", ".numbers"):
        raise ValueError(f"{path} is a workbook; save its sheet as CSV UTF-8")
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding named {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TableError(f"line {line} of {path} is not {encoding} text", "encoding") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise TableError(f"line {line} of {path} has a NUL byte, which text does not", "encoding")
    return text.removeprefix("\ufeff")


def rows_of(text: str, separator: str) -> Iterator[Row]:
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
        raise ValueError(f"row {number + 1} cannot be read: {error}; is a quote open?") from None


def _check_quotes(record: str, separator: str, number: int) -> None:
    """A row may span lines if each quoted cell ends where its quote closes."""
    lines = io.StringIO(re.sub(r'" +', '"', record), newline="")
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(f"row {number} opens a quote that swallows the rows below it") from None
