"""`stepgrad train data.csv --target COLUMN`"""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepgrad.cli import Parser
from stepgrad.cli.table_options import add_reading_options, check_output, naming_flags, print_notes
from stepgrad.nn.activations import BY_NAME
from stepgrad.nn.arguments import non_negative, positive, whole_number
from stepgrad.tabular.csv_reader import read_table
from stepgrad.tabular.headers import NoHeader
from stepgrad.tabular.messages import counted, listed, quoted

if TYPE_CHECKING:
    from stepgrad.tabular.recipe import Trained


@naming_flags()
def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    _check(options)
    try:
        table = read_table(
            options.data, [options.target], options.encoding, options.decimal, options.header
        )
    except NoHeader as error:
        raise ValueError(
            f"{error}; pass --no-header and the target's column number, from 1 to {error.width}, "
            f"as in --no-header --target {error.width} (or --header, if that row holds names)"
        ) from None

    # These load NumPy, which --help and a mistyped name need not wait for.
    from stepgrad.nn.storage.model_file import save
    from stepgrad.tabular.column_kinds import read_features, read_target
    from stepgrad.tabular.preprocessing import Categories
    from stepgrad.tabular.recipe import Settings, train_on_columns

    target_name = table.find(options.target)
    unused = {target_name, *map(table.find, options.ignore)}
    categorical = [table.find(name) for name in options.categorical]
    target, answers, reason = read_target(
        table, target_name, options.task, as_written=target_name in categorical
    )
    features, values = read_features(
        table,
        [name for name in table.columns if name not in unused],
        categorical,
        [table.find(name) for name in options.numeric],
        classes=isinstance(target, Categories),
    )
    given = {field.name: getattr(options, field.name) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    trained = train_on_columns(features, values, target, answers, settings)
    trained.preprocessing.note_gaps(table, values)

    report = _report(trained)
    if options.output:
        unnamed = 0 if table.has_header else len(table.columns)
        columns = replace(trained.preprocessing, unnamed_columns=unnamed)
        save(trained.model, options.output, columns.to_dict())
    if options.plots:
        from stepgrad.cli.train_plots import save_plots

        report["plots"] = save_plots(trained, options.plots)
    print_notes(table.notes)
    print(json.dumps(report) if options.json else _in_words(report, reason, options))
    return 0


def _parser() -> Parser:
    parser = Parser("train")
    add = parser.add_argument
    add("data", type=Path, help="a CSV file")
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--task", choices=["classification", "regression"], help="default: judged by the target")
    add("-o", "--output", type=Path, metavar="FILE", help="save the model for `stepgrad predict`")
    add("--plots", type=Path, metavar="FOLDER", help="save pictures of the training there")
    add("--json", action="store_true", help="print the report as one JSON object")
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    add("--ignore", help="columns to leave out", **columns)
    add("--categorical", help="columns of categories that look like numbers", **columns)
    add("--numeric", help="measurements to keep though they look like row numbers", **columns)
    add = parser.add_argument_group("training").add_argument
    add("--hidden", type=int, nargs="*", metavar="N", help="hidden layer sizes (default: 16 16)")
    add("--activation", choices=BY_NAME, metavar="NAME", help="such as tanh (default: relu)")
    add("--epochs", type=int, metavar="N", help="per run (default: 200; fewer past 1,000 rows)")
    add("--batch-size", type=int, metavar="N", help="default: a fifth of the rows; 128 past 1,000")
    add("--lr", type=float, help="Adam's learning rate (default: 0.01; 0.003 past 1,000 rows)")
    add("--l2", type=float, help="weight penalty (default: the best of four on validation rows)")
    add("--test-size", type=float, metavar="SHARE", help="rows to hold out (default: 0.2)")
    add("--seed", type=int, metavar="N", help="for the split and the weights (default: 0)")
    add("--engine", choices=["auto", "eager", "compiled"], help="as in nn.fit (default: auto)")
    add_reading_options(parser)
    return parser


def _check(options: Namespace) -> None:
    for size in options.hidden or ():
        whole_number("--hidden", size)
    for flag, least in (("--epochs", 1), ("--batch-size", 1), ("--seed", 0)):
        if (given := getattr(options, flag[2:].replace("-", "_"))) is not None:
            whole_number(flag, given, least)
    if options.lr is not None:
        positive("--lr", options.lr)
    if options.l2 is not None:
        non_negative("--l2", options.l2)
    check_output(options.output, options.data)
    if options.plots and options.plots.is_file():
        raise ValueError(f"--plots needs a folder, but {options.plots} is a file")


def _report(trained: Trained) -> dict[str, Any]:
    features, target = trained.preprocessing.features, trained.preprocessing.target
    labels = getattr(target, "labels", None)
    return {
        "task": "classification" if labels else "regression",
        "target": target.name,
        **({"classes": labels} if labels else {}),
        "rows": len(trained.X),
        "train_rows": len(trained.train),
        "test_rows": len(trained.test),
        "features": [column.name for column in features],
        "layers": [trained.X.shape[1], *(len(layer.neurons) for layer in trained.model.layers)],
        "l2": trained.l2,
        **trained.scores(),
    }


def _in_words(report: dict[str, Any], reason: str, options: Namespace) -> str:
    target = quoted(report["target"])
    lines = {"Task": f"{report['task']}: {target} {reason} (--task overrides)"}
    if options.task:
        lines["Task"] = f"{report['task']} of {target}"
    if "classes" in report:
        lines["Classes"] = listed(report["classes"])
    lines["Features"] = listed(report["features"])
    lines["Rows"] = "{rows:,}: {train_rows:,} to train on, {test_rows:,} to test".format(**report)
    lines["Network"] = f"{'-'.join(map(str, report['layers']))}, l2 = {report['l2']:.2g}"
    if "classes" in report:
        lines["Test"] = "{test_accuracy:.1%} accuracy ({train_accuracy:.1%} in training)"
        lines["Baseline"] = "{baseline_accuracy:.1%}, by always giving the commonest class"
    else:
        lines["Test"] = "{test_rmse:.6g} root mean square error ({train_rmse:.6g} in training)"
        lines["Baseline"] = "{baseline_rmse:.6g}, by always giving the mean"
    for heading in ("Test", "Baseline"):
        lines[heading] = lines[heading].format(**report)
    if options.output:
        lines["Model"] = str(options.output)
    if options.plots:
        lines["Plots"] = f"{counted(len(report['plots']), 'picture')} in {options.plots}"
    return "\n".join(f"{heading:10}{text}" for heading, text in lines.items())
