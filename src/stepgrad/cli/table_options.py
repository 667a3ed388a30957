"""What `stepgrad train` and `stepgrad predict` share: options for reading, and care with output."""

import sys
from argparse import BooleanOptionalAction
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stepgrad.cli import Parser
from stepgrad.tabular.messages import COUNTS_ROWS, TableError

REMEDIES = {
    "encoding": "save it as CSV UTF-8, or pass --encoding, such as cp1252, gbk or utf-16",
    "decimal": "pass --decimal . or --decimal ,",
    "task": "if the column holds classes, pass --task classification",
    "kind": "correct it, or pass --categorical or --ignore",
    "use": "pass --ignore",
    "counter": "if it is a measurement, pass --numeric",
}


@contextmanager
def naming_flags() -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise ValueError(f"{error}; {REMEDIES[error.doubt]}") if error.doubt else error from None


def add_reading_options(parser: Parser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument("--encoding", default="utf-8", help="such as cp1252, gbk or utf-16")
    header = "whether a row names the columns; without one, they go by number from 1"
    group.add_argument("--header", action=BooleanOptionalAction, help=header)
    decimal = ". or , if the file leaves it in doubt"
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=decimal)


def check_output(path: Path | None, *inputs: Path) -> None:
    """Refuse, before any work, a path that cannot be written or would destroy an input."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise ValueError(f"writing {path} would overwrite the input; choose another name")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        remedy = f" ({REMEDIES['counter']})" if note.endswith(COUNTS_ROWS) else ""
        print(f"note: {note}{remedy}", file=sys.stderr)
