"""`stepgrad predict model.json new.csv`"""

from __future__ import annotations

import csv
import io
import math
import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from stepgrad.cli import Parser
from stepgrad.cli.tables import add_reading_options, check_output, print_notes
from stepgrad.nn.files import write_atomically
from stepgrad.nn.storage import load, load_preprocessing
from stepgrad.nn.table import read_table

if TYPE_CHECKING:
    from stepgrad.nn.preprocessing import Array, Column

Columns = list[tuple[str, Sequence[str]]]

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
# Where a spreadsheet splits at semicolons or tabs, a cell begins after each of those too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[-=+@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def main(argv: list[str]) -> int:
    parser = Parser("predict")
    add = parser.add_argument
    add("model", type=Path, help="a file from `stepgrad train -o`")
    add("data", type=Path, help="a CSV file with the model's feature columns, in any order")
    add("-o", "--output", type=Path, metavar="FILE", help="write the CSV there, not to the screen")
    add("--keep", nargs="+", action="extend", metavar="COLUMN", help="columns to copy, like an id")
    add("--probabilities", action="store_true", help="add a column for each class")
    add_reading_options(parser)
    options = parser.parse_args(argv)
    check_output(options.output, options.model, options.data)

    # These load NumPy, which --help need not wait for.
    from stepgrad.nn.preprocessing import Preprocessing
    from stepgrad.nn.training import predict

    saved = load_preprocessing(options.model)
    if saved is None:
        raise ValueError(f"{options.model} names no columns: it is not from `stepgrad train`")
    preprocessing = Preprocessing.from_dict(saved)
    wanted = [column.name for column in preprocessing.features]
    table = read_table(options.data, wanted, options.encoding, options.decimal)
    columns: Columns = [(name, table.columns[name]) for name in map(table.find, options.keep or ())]
    outputs = predict(load(options.model), preprocessing.inputs(table))
    columns += _answers(preprocessing.target, outputs, options.probabilities)

    text = _as_csv(columns)
    if options.output:
        # Excel needs the byte-order mark to read anything but ASCII as UTF-8.
        write_atomically(options.output, text.encode("ascii" if text.isascii() else "utf-8-sig"))
    else:
        sys.stdout.write(text)
    print_notes(table.notes)
    return 0


def _answers(target: Column, outputs: Array, probabilities: bool) -> Columns:
    import numpy as np

    from stepgrad.nn.preprocessing import Numbers

    if outputs.size != len(outputs) * target.width:
        raise ValueError("the model file is damaged: its outputs do not suit its target")
    heading, answers = f"predicted_{target.name}", target.decode(outputs).tolist()
    if isinstance(target, Numbers):
        if probabilities:
            raise ValueError("--probabilities needs a model of classes, and this is a regression")
        digits = 7 - math.floor(math.log10(target.scale))  # far finer than the model's error
        return [(heading, [repr(round(amount, digits)) for amount in answers])]
    columns: Columns = [(heading, [target.labels[position] for position in answers])]
    if probabilities:
        shares = np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True))
        for label, column in zip(target.labels, shares.T.tolist(), strict=True):
            columns.append((f"probability_{label}", [f"{share:.6f}" for share in column]))
    return columns


def _as_csv(columns: Columns) -> str:
    text, as_text = io.StringIO(), cache(_as_text)
    cells = (map(as_text, (heading, *column)) for heading, column in columns)
    csv.writer(text, lineterminator="\n").writerows(zip(*cells, strict=True))
    return text.getvalue()


def _as_text(cell: str) -> str:
    """The cell such that neither a spreadsheet nor a terminal takes it for a command."""
    if _NUMBER.fullmatch(cell):
        return cell
    cell = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], cell.replace("\r\n", "\n"))
    return _FORMULA.sub(r"\1'", cell)
