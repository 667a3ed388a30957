"""What `stepgrad train` and `stepgrad predict` share: options for reading, and care with output."""

import sys
from argparse import BooleanOptionalAction
from collections.abc import Iterable
from pathlib import Path

from stepgrad.cli import Parser


def add_reading_options(parser: Parser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument("--encoding", default="utf-8", help="such as cp1252, gbk or utf-16")
    group.add_argument(
        "--header",
        action=BooleanOptionalAction,
        help="whether a row names the columns; without one, they go by number from 1",
    )
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help=". or , if the file leaves it in doubt",
    )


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
        print(f"note: {note}", file=sys.stderr)
