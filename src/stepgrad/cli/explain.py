"""`stepgrad explain`: the value of a formula, its gradients, and every step on the way."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from functools import partial
from math import isfinite
from pathlib import Path

from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.drawing import draw
from stepgrad.autograd.drawing.canvas.picture import FORMATS as PICTURES
from stepgrad.autograd.graph.named import by_name, suits_names
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import NOTATIONS, chosen, following
from stepgrad.autograd.notation.numbers import format_number, printable
from stepgrad.autograd.notation.tree import Name, Number, row
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching import explain, paths
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.export.sheet import file_format
from stepgrad.autograd.teaching.export.terminal import to_text
from stepgrad.autograd.teaching.steps.chains import Paths, snapshot_with
from stepgrad.autograd.teaching.training import Training
from stepgrad.autograd.teaching.walkthrough import MODES, ForwardMode, Walkthrough
from stepgrad.autograd.value import Value
from stepgrad.cli import Parser, with_minus_as_text
from stepgrad.cli.explain_symbolic import formulas_output
from stepgrad.cli.language import language_of
from stepgrad.formula import Formula, parse
from stepgrad.formula.unknowns import without_numbers

WALKTHROUGHS = ("html", "md", "tex", "gif", "txt")
FORMS = {
    "slides": "a slide for each step: one .pdf, or numbered .png or .svg files",
    "handout": "the graph and all the steps, to print",
    "worksheet": "the graph and the steps with blanks",
    "key": "the worksheet's answers",
}


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = Parser("explain", language_of(argv))
    parser.epilog = 'example: stepgrad explain "tanh(w*x + b)" w=-3 x=2 b=6.5 -o walk.html'
    parser.add_argument("formula", help='in quotes, such as "u = a*b; u + sin(u)"')
    parser.add_argument("variables", nargs="*", metavar="NAME=NUMBER", help="such as x=2 or t=pi/4")
    parser.add_argument(
        "--detail", choices=("op", "named"), help="a step for each operation, or each statement"
    )
    parser.add_argument(
        "--data", nargs="+", default=[], metavar="NAME", help="variables that take no gradient"
    )
    parser.add_argument("--wrt", metavar="NAME", help="also show the chain-rule paths to this name")
    parser.add_argument("--mode", choices=MODES, default="reverse", help="forward needs --wrt")
    parser.add_argument("--lr", type=float, metavar="RATE", help="go on to update the variables")
    parser.add_argument("--update", nargs="+", metavar="NAME", help="which ones (default: all)")
    parser.add_argument("--steps", type=int, metavar="N", help="how many updates (default: 1)")
    parser.add_argument(
        "--table", action="store_true", help="the trace table in place of the steps"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the picture as .svg, .png, .pdf or .dot; the steps as .html, .md, .tex, .gif or .txt",
    )
    forms = parser.add_mutually_exclusive_group()
    for form, meaning in FORMS.items():
        forms.add_argument(
            f"--{form}", dest="form", action="store_const", const=form, help=f"-o writes {meaning}"
        )
    parser.add_argument("--view", choices=("forward", "backward", "both"), help="of the picture")
    parser.add_argument("--digits", type=int, metavar="N", help="significant digits (default: 4)")
    parser.add_argument("--notation", help=f"a gradient's symbol: {', '.join(NOTATIONS)}")
    parser.add_argument("--title", help="heads pages, slides and sheets in place of the formula")
    parser.add_argument("--lang", default="en", help="en or zh")
    parser.add_argument("--brief", action="store_true", help="print the result without the steps")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_intermixed_args(with_minus_as_text(argv))
    # `--data y w=1`: what has an = is a variable, wherever it stands.
    words = [x for word in arguments.data for x in ([word] if "=" in word else word.split(","))]
    arguments.variables += [word for word in words if "=" in word]
    arguments.data = [word for word in words if word and "=" not in word]
    if arguments.form and not arguments.output:
        raise ValueError(f"--{arguments.form} needs a file to write: add -o FILE")
    if arguments.variables and not re.search("[=＝]", " ".join(arguments.variables[:2])):
        stray = arguments.variables[0].strip()
        raise ValueError(
            f"expected a variable such as x=2, not {stray!r}; put the formula in quotes"
        )
    if arguments.form and arguments.table:
        raise ValueError(f"choose one of --{arguments.form} and --table")
    if arguments.mode == "forward" and arguments.wrt is None:
        raise ValueError("forward mode needs --wrt NAME, the variable to nudge")
    if arguments.lr is None and (arguments.update or arguments.steps is not None):
        raise ValueError("--update and --steps need a learning rate: add --lr, as in --lr 0.1")
    if arguments.lr is not None and (arguments.wrt is not None or arguments.table):
        raise ValueError("--lr does not go with --wrt, --mode forward or --table")
    if arguments.update:  # in `--update w x=2`, the last word is a variable again
        arguments.variables += [word for word in arguments.update if "=" in word]
        arguments.update = [word for word in arguments.update if "=" not in word]
    return arguments


def main(argv: list[str]) -> int:
    arguments = _arguments(argv)
    with following(chosen(arguments.digits, arguments.notation, title=arguments.title)):
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    say = Words(arguments.lang)
    if not arguments.variables and (unknowns := without_numbers(arguments.formula)):
        _print(formulas_output(unknowns, arguments, say))
        return 0
    formula = parse(arguments.formula, arguments.variables)
    formula.mark_as_data(arguments.data)
    output, variables = formula.output, formula.variables
    grads = dict(zip(variables, grad(output, variables.values()), strict=True))
    wrt = None if arguments.wrt is None else formula.find(arguments.wrt)
    snapshot = snapshot_with(output, wrt, say.lang)
    arguments.detail = arguments.detail or ("named" if suits_names(snapshot) else "op")
    is_forward = arguments.mode == "forward"
    found = None if wrt is None or is_forward else paths(output, wrt, say.lang)
    walk = None  # made here if it is more than one pass of backpropagation
    if is_forward:
        walk = explain(output, say.lang, arguments.detail, wrt=wrt, mode="forward")
    elif arguments.lr is not None:
        from stepgrad.cli.explain_update import trained  # only this needs nn

        walk = trained(arguments, formula, arguments.detail)
    written = _write(arguments, output, wrt, walk) if arguments.output else []

    if arguments.json:
        result: dict[str, object] = {"value": output.data, "grads": grads}
        if found:
            largest = [{"factors": x.factors, "product": x.product} for x in found.largest()]
            result["paths"] = {"count": found.count, "total": found.total, "largest": largest}
        if isinstance(walk, Training):
            result["losses"] = walk.losses
        if isinstance(walk, ForwardMode):
            result["tangents"] = {x: t if isfinite(t) else None for x, t in walk.tangents.items()}
        print(json.dumps(result))
        return 0
    parts = []
    if arguments.table and not arguments.brief:
        parts.append(str((walk or explain(output, say.lang, arguments.detail)).table()))
    elif walk and not arguments.brief:
        parts.append(walk.text(colour=sys.stdout.isatty()))
    elif not arguments.brief:
        # The table below says what the last step would, with more digits.
        once = explain(output, say.lang, arguments.detail)
        parts.append(to_text(outline(once.steps[:-1], say), sys.stdout.isatty(), once.title))
    if found and wrt is not None and arguments.detail == "named":
        found = Paths(by_name(snapshot, wrt), wrt, say)
    parts += [str(found)] if found else []
    if isinstance(walk, Training):
        parts.append(_progress(formula, walk, say))
    elif not walk or arguments.brief:
        parts.append(_table(formula, snapshot, say))
    _print("\n\n".join(parts))
    if written:
        more = f" … {written[-1]}" if len(written) > 2 else f", {written[-1]}" * (len(written) - 1)
        _print("\n" + say("wrote", files=printable(f"{written[0]}{more}")))
    return 0


def _write(
    arguments: argparse.Namespace, output: Value, wrt: Value | None, walk: Walkthrough | None
) -> list[Path]:
    file, form = arguments.output, arguments.form
    if arguments.table:
        return (walk or explain(output, arguments.lang, arguments.detail)).table().save(file)
    choices = ("pdf", "png", "svg", "gif") if form == "slides" else (*PICTURES, *WALKTHROUGHS)
    format = file_format(file, choices, "slide" if form == "slides" else "graph")
    if format in PICTURES and not form and isinstance(walk, ForwardMode):
        if arguments.view:
            raise ValueError("--view is for reverse mode; forward mode has one pass")
        return [walk.picture.save(file)]
    if format in PICTURES and not form:
        # There is nothing to pick out if the output does not depend on it.
        highlight = wrt if wrt is not None and paths(output, wrt).count else None
        view = arguments.view or "both"
        picture = draw(output, view, arguments.detail, highlight=highlight, lang=arguments.lang)
        return [picture.save(file)]
    if arguments.view:
        raise ValueError("--view is for pictures; the steps always show both passes")
    walk = walk or explain(output, arguments.lang, arguments.detail, wrt=wrt)
    sheets = {"handout": walk.handout, "worksheet": walk.worksheet, "key": walk.answer_key}
    return sheets[form]().save(file) if form in sheets else walk.save(file)


def _table(formula: Formula, snapshot: Snapshot, say: Words) -> str:
    """The snapshot's numbers, in which rounding noise is 0."""
    nodes = {name: snapshot.node_of.get(x) for name, x in formula.variables.items()}
    grads = {name: node.grad if node else 0.0 for name, node in nodes.items()}
    exact = partial(Number, significant=max(10, chosen().digits))
    rows = [(say("variable"), say("value"), say("gradient"))]
    rows += [(x, exact(formula.variables[x].data).digits, exact(grads[x]).digits) for x in grads]
    output = Name(formula.output.label or say("value"))
    result = math_text(row(output, "=", exact(snapshot.output.data)))
    return f"{result}\n\n{_aligned(rows, names_first=True)}" if grads else result


def _progress(formula: Formula, walk: Training, say: Words) -> str:
    """The updated variables and the result, before the first update and after each."""
    digits = max(10, chosen().digits)
    history = {x.label: numbers for x, numbers in walk.history.items()}
    columns = [[say("updates"), *map(str, range(len(walk.losses)))]]
    for name, numbers in [*history.items(), (formula.output.label or say("value"), walk.losses)]:
        columns.append([name, *(format_number(x, digits) for x in numbers)])
    return _aligned(list(zip(*columns, strict=True)))


def _aligned(rows: Sequence[Sequence[str]], names_first: bool = False) -> str:
    """Numbers go flush right in their columns, and names flush left."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, text: str) -> str:
        gap = " " * (widths[at] - cell_len(text))
        return text + gap if names_first and at == 0 else gap + text

    return "\n".join("   ".join(padded(*cell) for cell in enumerate(cells)) for cells in rows)


def _print(text: str) -> None:
    """In colour on a terminal; as plain text when piped."""
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        Console(soft_wrap=True).print(Text.from_ansi(text))
        return
    print(text)
