"""Handouts, worksheets and answer keys: the graph once, then the steps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal
from zlib import crc32

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Frame
from stepgrad.autograd.notation.tree import BLANK, Equation, Marked, Math, Matrix, equation
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import notebook, page
from stepgrad.autograd.teaching.export.latex import to_latex
from stepgrad.autograd.teaching.export.markdown import to_markdown
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.export.terminal import to_text
from stepgrad.autograd.teaching.steps.step import Step

FORMATS = ("pdf", "html", "md", "tex", "txt", "svg", "png")


def file_format(file: Path, formats: Sequence[str], what: str) -> str:
    """Checked before any work is done, as slides can take a while."""
    format = file.suffix[1:].lower()
    if format not in formats:
        endings = ", ".join(f".{ending}" for ending in formats)
        raise ValueError(f"cannot save a {what} as {file.name!r}; use one of {endings}")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"cannot write {file}: there is no folder {file.parent}")
    return format


class Sheet:
    """What `handout()`, `worksheet()` and `answer_key()` return."""

    def __init__(
        self,
        kind: Literal["walkthrough", "worksheet", "answer_key"],
        picture: Picture,
        steps: Sequence[Step],
        say: Words,
        mode: str = "reverse",
        formula: str = "",
    ) -> None:
        self.title = say.in_mode(mode, kind)
        self.picture, self.steps, self._say = picture, list(steps), say
        self._lead, self._formula = "", formula
        if kind != "walkthrough":
            self.steps = [step for step in steps if step.phase != "end"]
        if kind == "worksheet":
            given = Frame(dict.fromkeys(steps[0].settles, "final"), default="blank")
            self.picture = picture.at(given)
            self.steps[1:] = [_with_blanks(step, say) for step in self.steps[1:]]
            self._lead = say.in_mode(mode, "instructions")
        self._sections = outline(self.steps, say)

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write .pdf, .html, .md, .tex or .txt; .svg and .png hold the graph alone.

        Markdown and LaTeX put the graph in a second file, NAME-graph.svg or NAME-graph.pdf.
        """
        file = Path(path)
        format = file_format(file, FORMATS, "sheet")
        if format in ("svg", "png"):
            return [self.picture.save(file)]
        if format == "pdf":
            from stepgrad.autograd.teaching.export.slides import handout_pdf

            file.write_bytes(
                handout_pdf(self.title, self._lead, self.picture, self._sections, self._formula)
            )
            return [file]
        if format in ("html", "txt"):
            file.write_text(self._html() if format == "html" else f"{self}\n", "utf-8")
            return [file]
        graph = file.with_name(f"{_plain_stem(file)}-graph.{'svg' if format == 'md' else 'pdf'}")
        image = f"![{self._say('graph')}]({graph.name})"
        write, link = (to_markdown, image) if format == "md" else (to_latex, graph.name)
        file.write_text(write(self.title, self._lead, self._sections, link, self._formula), "utf-8")
        return [file, self.picture.save(graph)]

    def _html(self) -> str:
        return page.sheet_page(
            self.title, self._lead, self.picture, self._sections, self._say.lang, self._formula
        )

    def __str__(self) -> str:
        return "\n\n".join(
            filter(None, [self.title, self._formula, self._lead, to_text(self._sections)])
        )

    def __repr__(self) -> str:
        return self._say("print_or_save", what=self.title)

    def _repr_html_(self) -> str:
        body = notebook.steps_html(self.picture, self._sections)
        return notebook.paper(self._say.lang, self.title, [self._formula, self._lead], body)


def _plain_stem(file: Path) -> str:
    """A name that needs no escaping in a link or in LaTeX, and still differs for each file."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "", file.stem)
    return stem if stem == file.stem else f"{stem}{crc32(ascii(file.stem).encode()):08x}"


def _with_blanks(step: Step, say: Words) -> Step:
    equations = [_blanked(x, say) if x.is_question or x.repeats else x for x in step.equations]
    return replace(step, equations=equations, note="", numbers={})


def _blanked(question: Equation, say: Words) -> Equation:
    hints = question.sides[: min(question.hint, len(question.sides) - 1)]
    # "local derivative, as x > 0" would give a part of the answer away.
    caption = say("local") if question.caption.startswith(say("local")) else question.caption
    return equation(caption, question.left, *hints, _blank(question.sides[-1]))


def _blank(result: Math) -> Math:
    match result:
        case Marked(_, Matrix(rows, shape)) | Matrix(rows, shape):
            return Matrix(tuple((BLANK,) * len(cells) for cells in rows), shape)
    return BLANK
