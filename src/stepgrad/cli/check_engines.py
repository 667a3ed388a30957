"""`stepgrad check` on an engine's file, a notebook, or a folder of submissions."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from textwrap import fill
from typing import Any

from stepgrad.autograd.checking.engines.sources import looks_like_engine
from stepgrad.autograd.notation.numbers import printable, spelled_out
from stepgrad.cli import Parser
from stepgrad.tabular.csv_writer import as_csv

Row = dict[str, Any]
NO_SANDBOX = "This is no sandbox: each submission's code runs with your rights."


def add_options(parser: Parser) -> None:
    group = parser.add_argument_group("for engines", NO_SANDBOX)
    group.add_argument("--class", dest="name", metavar="NAME", help="the class to check")
    group.add_argument("--timeout", type=float, default=20, help="seconds for each (20)")
    group.add_argument("--csv", action="store_true", help="print the table as CSV")
    group.add_argument("-o", "--output", type=Path, metavar="FILE", help="write a .csv or .json")


def is_for_engines(options: Namespace) -> bool:
    """A file that defines operations is checked as that, whatever classes it has."""
    path: Path | None = options.file
    if path and (options.name or path.is_dir() or path.suffix.lower() == ".ipynb"):
        return True
    if path and looks_like_engine(path) and b"define_op" not in path.read_bytes():
        return True
    if options.name or options.csv or options.output:
        raise ValueError("--class, --csv and -o need an engine's file, a notebook or a folder")
    return False


def main(options: Namespace) -> int:
    from stepgrad.autograd.checking.engines.submissions import Settings, check_submissions

    options.file.stat()  # a missing file is an OSError that says so
    if not 0 < options.timeout <= 86_400:
        raise ValueError("--timeout is a number of seconds above 0, and at most 86400")
    if options.json and options.csv:
        raise ValueError("choose one of --json and --csv")
    if options.output and options.output.suffix.lower() not in (".csv", ".json"):
        raise ValueError("-o needs a file that ends in .csv or .json")
    if options.output:
        options.output.parent.stat()  # now, and not when all is checked
    settings = Settings(options.timeout, options.seed, options.name, options.plots)
    rows = check_submissions(options.file, settings)
    if options.file.is_dir():
        print(NO_SANDBOX, file=sys.stderr)
    passed = all(row["verdict"] == "ok" for row in rows)
    as_json = json.dumps({"passed": passed, "engines": rows})
    if options.output and options.output.suffix.lower() == ".json":
        options.output.write_text(as_json + "\n")
    elif options.output:
        options.output.write_text(_as_csv(rows), "utf-8-sig")  # Excel needs the mark
    if options.json or options.csv:
        print(as_json if options.json else _as_csv(rows).rstrip("\n"))
    else:
        _show(rows, in_full=not options.file.is_dir())
    return 0 if passed else 1


def _summary(row: Row) -> str:
    return "; ".join(f"{x['method']}: {x['kind']}" for x in row["findings"]) or row["message"]


def _as_csv(rows: list[Row]) -> str:
    def of_findings(field: str) -> list[str]:
        return ["; ".join(x[field] for x in row["findings"]) for row in rows]

    columns = {
        "name": [row["name"] for row in rows],
        "verdict": [row["verdict"] for row in rows],
        "bugs": [str(len(row["findings"])) for row in rows],
        "kinds": of_findings("kind"),
        "methods": of_findings("method"),
        "mistakes": [
            " ".join(x["mistake"] for x in row["findings"]) or row["message"] for row in rows
        ],
        "operations": [" ".join(x.strip("_") for x in row["operations"]) for row in rows],
        "notes": [" ".join(row["notes"]) for row in rows],
    }
    return as_csv(map(printable, x) for x in [columns, *zip(*columns.values(), strict=True)])


def _show(rows: list[Row], in_full: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        Column("submission", overflow="fold"),
        Column("verdict", no_wrap=True),
        Column("operations", justify="right"),
        Column("found", overflow="fold"),
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        verdict = Text(row["verdict"], "green" if row["verdict"] == "ok" else "bold red")
        name, summary = Text(printable(row["name"])), Text(printable(_summary(row)))
        table.add_row(name, verdict, str(len(row["operations"]) or "-"), summary)
    Console().print(table)
    for row in rows if in_full else []:
        for number, finding in enumerate(row["findings"], 1):
            print(spelled_out(f"{number}. {finding['text']}"), end="\n\n")
        for note in row["notes"]:
            print(fill(f"note: {printable(note)}", 96, subsequent_indent="  "))
    right = sum(row["verdict"] == "ok" for row in rows)
    more = "" if in_full or right == len(rows) else "; check one file for its findings in full"
    print(f"{right} of {len(rows)} passed{more}")
