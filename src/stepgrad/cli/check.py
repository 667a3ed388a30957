"""`stepgrad check`: test the operations that a file defines, or the built-in ones, or engines."""

import json
import runpy
import sys
import traceback
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stepgrad.autograd.checking import GradientMismatch, Inconclusive, check_rule
from stepgrad.autograd.custom import collecting
from stepgrad.autograd.drawing.canvas.signing import remove_signed, sign
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.notation.numbers import spelled_out
from stepgrad.autograd.rule import Rule
from stepgrad.cli import Parser, check_engines


def main(argv: list[str]) -> int:
    parser = Parser("check")
    parser.add_argument(
        "file", nargs="?", type=Path, help="a file of rules or an engine, or a folder"
    )
    parser.add_argument("--seed", type=int, default=0, help="another seed tries other points")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw each mistake here")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    check_engines.add_options(parser)
    options = parser.parse_args(argv)
    if check_engines.is_for_engines(options):
        return check_engines.main(options)

    with redirect_stdout(sys.stderr):  # what the file prints is no part of the verdict
        rules, results = _load(options.file) if options.file else (list(BUILT_IN.values()), [])
        results = [_check(rule, options.seed, options.plots) for rule in rules] + results
    passed = all(result["verdict"] == "ok" for result in results)
    if options.json:
        print(json.dumps({"passed": passed, "rules": results}))
    else:
        _show(results)
    return 0 if passed else 1


def _load(path: Path) -> tuple[list[Rule], list[dict[str, Any]]]:
    """Run the file: the operations that it defines, and the failure of a check that it makes."""
    path.open("rb").close()  # a missing file or a folder is an OSError that says so
    failures = []
    sys.path.insert(0, str(path.resolve().parent))  # as when Python runs it
    try:
        with collecting() as defined:
            runpy.run_path(str(path), run_name="rules")
    except GradientMismatch as error:
        failures.append(_result(path.name, "wrong", f"the file stopped at its own check: {error}"))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise ValueError(f"{path}{''.join(lines[-1:])}: {_describe(error)}") from error
    finally:
        with suppress(ValueError):
            sys.path.remove(str(path.resolve().parent))
    rules = list(defined.values())
    if not rules and not failures:
        raise ValueError(f"{path} defines no operation with define_op, and no engine's class")
    return rules, failures


def _check(rule: Rule, seed: int, plots: Path | None) -> dict[str, Any]:
    plot = plots / f"{quote(rule.name, safe='')}.png" if plots else None
    if plot:
        remove_signed([plot])  # it shows a mistake that may since have been mended
    try:
        report = check_rule(rule, seed)
    except Inconclusive as error:
        return _result(rule.name, "inconclusive", str(error))
    except GradientMismatch as error:
        if plot:
            plot.parent.mkdir(parents=True, exist_ok=True)
            error.plot(plot)
            sign(plot)
        return _result(rule.name, "wrong", str(error))
    except (Exception, SystemExit) as error:  # one broken rule must not hide the others' marks
        return _result(rule.name, "error", f"{rule.name}: {_describe(error)}")
    counts = {"first": report.judged, "second": report.second_order, "unjudged": report.skipped}
    return _result(rule.name, "ok") | counts


def _result(name: str, verdict: str, message: str = "") -> dict[str, Any]:
    return {"name": name, "verdict": verdict, "message": message}


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _show(results: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    counts = [Column(f"{order} derivatives", justify="right") for order in ("1st", "2nd")]
    counts.append(Column("not judged", justify="right"))
    table = Table(Column("operation", overflow="fold"), "verdict", *counts, box=box.SIMPLE_HEAD)
    for result in results:
        verdict = Text(result["verdict"], "green" if result["verdict"] == "ok" else "bold red")
        judged = [str(result.get(order) or "-") for order in ("first", "second", "unjudged")]
        table.add_row(Text(spelled_out(result["name"])), verdict, *judged)
    Console().print(table)
    for result in results:
        if result["message"]:
            print(spelled_out(result["message"]), end="\n\n")
    print(f"{sum(result['verdict'] == 'ok' for result in results)} of {len(results)} passed")
