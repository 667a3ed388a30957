"""CSV that a spreadsheet opens as it is meant, with users' text kept as text."""

import csv
import io
import re
from collections.abc import Iterable
from functools import cache

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
# Where a spreadsheet splits at semicolons or tabs, a cell begins after each of those too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[-=+@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_csv(rows: Iterable[Iterable[str]], separator: str = ",") -> str:
    text, as_text = io.StringIO(), cache(_as_text)
    cells = (map(as_text, row) for row in rows)
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(cells)
    return text.getvalue()


def csv_bytes(text: str) -> bytes:
    """Excel needs the byte-order mark to read anything but ASCII as UTF-8."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _as_text(cell: str) -> str:
    """The cell such that neither a spreadsheet nor a terminal takes it for a command."""
    if _NUMBER.fullmatch(cell):
        return cell
    cell = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], cell.replace("\r\n", "\n"))
    return _FORMULA.sub(r"\1'", cell)
