"""The trace table in every form: two equations to a row, with their = signs in columns."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stepgrad.autograd.notation import as_latex
from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.tree import BLANK, Equation, Math, row
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import latex, markdown, notebook, page
from stepgrad.autograd.teaching.export.sheet import FORMATS, file_format

HALF = 4  # cells: a name, its formula, the same in numbers, the result
Cells = list[Math | None]


class Line(NamedTuple):
    """One node. A constant has no `derivative`."""

    name: str
    number: float
    value: Equation
    derivative: Equation | None


def _cells(equation: Equation | None, blank: bool) -> Cells:
    if equation is None:
        return [None] * HALF
    *working, result = equation.sides
    if blank and working:
        working, result = working[: equation.hint], BLANK
    middle: Cells = [row("=", side) for side in working[:1] + working[1:][-1:]]
    return [equation.left, *middle, *[None] * (2 - len(middle)), row("=", result)]


class Table:
    """What `table()` returns. `rows` has a `Line` for each node."""

    def __init__(
        self,
        rows: Sequence[Line],
        heads: tuple[str, str],
        lead: str,
        say: Words,
        blank: bool,
        formula: str = "",
    ) -> None:
        self.rows, self.title, self._heads, self._lead = list(rows), say("trace"), heads, lead
        self._lang, self._formula = say.lang, formula
        self._grid = [_cells(x.value, blank) + _cells(x.derivative, blank) for x in rows]

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write .pdf, .html, .md, .tex or .txt, or the table as one .svg or .png picture."""
        file = Path(path)
        format = file_format(file, FORMATS, "table")
        writers = {"html": self._html, "md": self._markdown, "tex": self._latex}
        if format in (*writers, "txt"):
            file.write_text(writers[format]() if format in writers else f"{self}\n", "utf-8")
        else:
            from stepgrad.autograd.teaching.export.table_pages import table_bytes

            file.write_bytes(
                table_bytes(self.title, self._formula, self._lead, self._heads, self._grid, format)
            )
        return [file]

    def __str__(self) -> str:
        from rich.cells import cell_len

        def padded(text: str, width: int) -> str:
            return text + " " * (width - cell_len(text))

        texts = [["" if x is None else plain(math_text(x)) for x in cells] for cells in self._grid]
        widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        spaced = [list(map(padded, cells, widths)) for cells in texts]
        halves = [self._heads, *(("".join(x[:HALF]), "".join(x[HALF:])) for x in spaced)]
        left, right = (max(map(cell_len, column)) for column in zip(*halves, strict=True))
        lines = [f"{padded(a, left)} │ {b}".rstrip() for a, b in halves]
        lines.insert(1, f"{'─' * left}─┼─{'─' * right}")
        return "\n".join([*filter(None, [self.title, self._formula, self._lead]), "", *lines])

    def _html_table(self) -> str:
        heads = "".join(f'<th colspan="{HALF}">{escape(x)}</th>' for x in self._heads)
        rows = (
            "".join(f"<td>{'' if x is None else math_html(x)}</td>" for x in cells)
            for cells in self._grid
        )
        body = "\n".join(f"<tr>{cells}</tr>" for cells in rows)
        table = f"<table><thead><tr>{heads}</tr></thead><tbody>\n{body}\n</tbody></table>"
        return f'<div class="trace">{table}</div>'

    def _html(self) -> str:
        return page.plain_page(
            self.title, self._lead, "", self._html_table(), self._lang, self._formula
        )

    def _markdown(self) -> str:
        def half(cells: Cells) -> str:
            return markdown.in_cell(row(*(x for x in cells if x is not None)))

        rows = [[markdown.escape(x) for x in self._heads], ["---", "---"]]
        rows += [[half(cells[:HALF]), half(cells[HALF:])] for cells in self._grid]
        table = "\n".join(f"| {a} | {b} |" for a, b in rows)
        formula = self._formula and f"**{markdown.escape(self._formula)}**\n\n"
        return f"# {self.title}\n\n{formula}{markdown.escape(self._lead)}\n\n{table}\n"

    def _latex(self) -> str:
        def cell(math: Math | None) -> str:
            return "" if math is None else f"$\\displaystyle {{}}{as_latex.math_latex(math)}$"

        half = "@{\\,}".join("l" * HALF)
        heads = " & ".join(
            f"\\multicolumn{{{HALF}}}{{l}}{{\\bfseries {as_latex.escape(x)}}}" for x in self._heads
        )
        lines = [f"{{\\LARGE\\bfseries {as_latex.escape(self.title)}\\par}}\\medskip"]
        lines += latex.formula_lines(self._formula)
        lines.append(as_latex.escape(self._lead) + "\\par\\medskip")
        for at in range(0, len(self._grid), 20):  # rows to a page
            rows = [
                " & ".join(map(cell, cells)) + " \\\\[1.8ex]" for cells in self._grid[at : at + 20]
            ]
            # A table wider than the page is scaled down to it.
            lines += [
                f"\\sbox0{{\\begin{{tabular}}{{{half}|{half}}}",
                f"{heads} \\\\ \\hline",
                *rows,
            ]
            lines.append(
                "\\end{tabular}}\\ifdim\\wd0>\\linewidth\\resizebox{\\linewidth}{!}{\\usebox0}"
                "\\else\\usebox0\\fi\\par"
            )
        return latex.document(lines)

    def __repr__(self) -> str:
        say = Words(self._lang)
        return say("print_or_save", what=say("trace_of", count=len(self.rows)))

    def _repr_html_(self) -> str:
        body = notebook.trace_html(self._heads, [(x[:HALF], x[HALF:]) for x in self._grid])
        return notebook.paper(self._lang, self.title, [self._formula, self._lead], body)
