"""`stepgrad homework FORMULA w=-2..2 x=1,2,3 --students 60 -o FOLDER`"""

from pathlib import Path

from stepgrad.autograd.notation.convention import NOTATIONS
from stepgrad.autograd.notation.numbers import spelled_out
from stepgrad.cli import Parser, with_minus_as_text
from stepgrad.cli.table_options import naming_flags, print_notes
from stepgrad.formula import split_values


@naming_flags()
def main(argv: list[str]) -> int:
    parser = Parser("homework")
    parser.epilog = (
        'example: stepgrad homework "tanh(w*x + b)" w=-2..2 x=2,3 b=-1..1 --students 60 -o week3'
    )
    add = parser.add_argument
    add("formula", help='in quotes, such as "z = w*x + b; L = (tanh(z) - y)^2"')
    add("variables", nargs="*", metavar="NAME=RANGE", help="w=-2..2, w=0..1:0.25, x=1,2,3 or b=1")
    add("--students", type=int, metavar="N", help="how many variants")
    add("--roster", type=Path, metavar="FILE", help="a name on each line, or a CSV file")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to write it")
    add("--seed", type=int, default=0, metavar="N", help="another gives other numbers")
    add("--title", help="heads each sheet")
    add("--question", default="", help="your own text, above the graph")
    blanks = "the blanks, such as z dL/dw; or values, gradients or final"
    add("--ask", nargs="+", action="extend", metavar="KEY", help=blanks)
    add("--data", nargs="+", action="extend", metavar="NAME", help="variables with no gradient")
    add("--detail", choices=("op", "named"), help="a node for each operation, or each statement")
    add("--notation", help=f"a gradient's symbol: {', '.join(NOTATIONS)}")
    add("--lang", default="en", help="en or zh")
    add("--graph", action="store_true", help="print the graph even if it takes another page")
    add("--no-pdf", action="store_true", help="write only the pages to fill in, which is quicker")
    add("--encoding", default="utf-8", help="of the roster, such as cp1252, gbk or utf-16")
    options = parser.parse_intermixed_args(with_minus_as_text(argv))
    if (options.students is None) == (options.roster is None):
        raise ValueError("give either --students N or --roster FILE")
    # In `--data y w=-2..2`, what has an = is a variable again.
    ranges = [x for words in (options.ask, options.data) for x in words or () if "=" in x]
    ask, data = (
        [x for word in words or () if "=" not in word for x in _split(word)]
        for words in (options.ask, options.data)
    )
    numbers = dict(pairs := split_values(options.variables + ranges))
    if len(numbers) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"{max(names, key=names.count)} is given a range twice")

    from stepgrad.homework import set_homework

    homework = set_homework(
        options.formula,
        numbers,
        options.output,
        students=options.students,
        roster=options.roster,
        seed=options.seed,
        title=options.title,
        question=options.question,
        ask=ask or None,
        data=data,
        detail=options.detail,
        notation=options.notation,
        lang=options.lang,
        pdf=not options.no_pdf,
        graph=options.graph,
        encoding=options.encoding,
    )
    print(spelled_out(str(homework)))
    print_notes(homework.notes)
    return 0


def _split(word: str) -> list[str]:
    return word.replace(",", " ").split()
