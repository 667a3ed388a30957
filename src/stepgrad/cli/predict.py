"""`stepgrad predict model.json new.csv`"""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stepgrad.cli import Parser
from stepgrad.cli.table_options import add_reading_options, check_output, naming_flags, print_notes
from stepgrad.nn.storage.files import write_atomically
from stepgrad.nn.storage.model_file import load, load_preprocessing
from stepgrad.tabular.csv_reader import Table, read_table
from stepgrad.tabular.csv_writer import as_csv, csv_bytes
from stepgrad.tabular.headers import NoHeader
from stepgrad.tabular.messages import counted, listed

if TYPE_CHECKING:
    from stepgrad.tabular.decimals import Array
    from stepgrad.tabular.preprocessing import Column, Preprocessing

Columns = list[tuple[str, Sequence[str]]]


@naming_flags()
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
    from stepgrad.nn.training.predicting import predict
    from stepgrad.tabular.preprocessing import Preprocessing

    saved = load_preprocessing(options.model)
    if saved is None:
        raise ValueError(f"{options.model} names no columns: it is not from `stepgrad train`")
    preprocessing = Preprocessing.from_dict(saved)
    model, table = load(options.model), _read(options, preprocessing)
    columns: Columns = [(name, table.columns[name]) for name in map(table.find, options.keep or ())]
    inputs = preprocessing.inputs(table)
    try:
        outputs = predict(model, inputs).reshape(len(inputs), preprocessing.target.width)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{options.model} is damaged: its network and columns differ") from error

    # The answer is written as the question was, so that the same spreadsheet opens it.
    marks = {getattr(column, "decimal", None) for column in preprocessing.features}
    commas = "," in marks or any("," in "".join(cells) for _, cells in columns)
    mark = table.mark or ("," if commas and table.separator == ";" else ".")
    columns += _answers(preprocessing.target, outputs, options.probabilities, mark)
    rows = zip(*((heading, *column) for heading, column in columns), strict=True)
    text = as_csv(rows, ";" if mark == "," else ",")
    if options.output:
        write_atomically(options.output, csv_bytes(text))
    else:
        sys.stdout.write(text)
    print_notes(table.notes)
    return 0


def _read(options: Namespace, preprocessing: Preprocessing) -> Table:
    """Columns go by name. If they had none in training, they may go by position."""
    wanted, count = [c.name for c in preprocessing.features], preprocessing.unnamed_columns
    read = partial(read_table, options.data, wanted, options.encoding, options.decimal)
    if not count:
        if options.header is False:
            raise ValueError(f"this model needs a header with the columns {listed(wanted)}")
        try:
            return read(options.header)
        except NoHeader as error:
            with suppress(ValueError):  # the model's own names may be numbers
                return read(True)
            raise ValueError(f"{error}; add a row that names {listed(wanted)}") from None
    table = read(bool(options.header))
    if not table.has_header and len(table.columns) != count:
        names = [f"column {n + 1}" for n in range(count)]
        names = [name for name in names if name != preprocessing.target.name]
        if len(table.columns) != len(names):
            raise ValueError(
                f"the file has {counted(len(table.columns), 'column')}; this model needs the "
                f"{count} that it was trained on, or those without the target"
            )
        table.columns = dict(zip(names, table.columns.values(), strict=True))
    return table


def _answers(target: Column, outputs: Array, probabilities: bool, mark: str) -> Columns:
    import numpy as np

    from stepgrad.tabular.preprocessing import Numbers

    heading, answers = f"predicted_{target.name}", target.decode(outputs).tolist()
    if isinstance(target, Numbers):
        if probabilities:
            raise ValueError("--probabilities needs a model of classes, and this is a regression")
        digits = 7 - math.floor(math.log10(target.scale))  # far finer than the model's error
        return [(heading, [repr(round(amount, digits)).replace(".", mark) for amount in answers])]
    columns: Columns = [(heading, [target.labels[position] for position in answers])]
    if probabilities:
        shares = np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True))
        for label, column in zip(target.labels, shares.T.tolist(), strict=True):
            cells = [f"{share:.6f}".replace(".", mark) for share in column]
            columns.append((f"probability_{label}", cells))
    return columns
