"""Handouts, worksheets and answer keys: the graph once, then the steps."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args
from zlib import crc32

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Frame
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.convention import following
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import notebook, page
from stepgrad.autograd.teaching.export.blanks import Questions, has_blanks, is_paths, with_all_given
from stepgrad.autograd.teaching.export.latex import to_latex
from stepgrad.autograd.teaching.export.markdown import to_markdown
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.export.paper import Heading, Piece, pieces
from stepgrad.autograd.teaching.export.terminal import to_text
from stepgrad.autograd.teaching.steps.step import Phase, Step

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.export.pages import Page
    from stepgrad.autograd.teaching.walkthrough import Walkthrough

PHASES = get_args(Phase)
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
    """What `handout()`, `worksheet()` and `answer_key()` return.

    title     in place of the usual one
    question  text above the graph; each line is a paragraph
    fields    what a student fills in at the top, such as ("Name", "Number")
    blanks    which steps are left to work out: some phases, such as ["backward"], or a function
              that takes a Step and says whether it is. Left out, all are
    """

    def __init__(
        self,
        kind: Literal["walkthrough", "worksheet", "answer_key"],
        walk: Walkthrough,
        say: Words,
        *,
        title: str | None = None,
        question: str = "",
        fields: Sequence[str] = (),
        blanks: Collection[str] | Callable[[Step], bool] = PHASES,
    ) -> None:
        self.kind, self._walk, self._say = kind, walk, say
        self.title = say.in_mode(walk.mode, kind) if title is None else printable(title)
        self.steps, self._frame, is_asked = list(walk.steps), Frame(), _chooser(blanks)
        paragraphs = [printable(x) for x in question.splitlines() if x.strip()]
        with following(walk.convention):
            if kind != "walkthrough":
                self.steps = [x for x in self.steps if x.phase != "end" or is_paths(x)]
                self.steps[0] = with_all_given(self.steps[0], walk.snapshot, say)
            if kind == "worksheet":
                self.steps = Questions(walk.snapshot, say).of(self.steps, is_asked)
                self._frame = _frame_with_blanks(self.steps)
                paragraphs.append(say.in_mode(walk.mode, "instructions"))
        if is_paths(walk.steps[-1]):
            self._frame = replace(self._frame, highlight=frozenset(self.steps[-1].highlight))
        names = [printable(x) for x in ([fields] if isinstance(fields, str) else fields)]
        self.heading = Heading(self.title, walk.title, paragraphs, names)
        self._sections = outline(self.steps, say)

    @cached_property
    def picture(self) -> Picture:
        """The graph in one piece, as a screen shows it."""
        return self._walk.picture.at(self._frame)

    @cached_property
    def pieces(self) -> list[Piece]:
        """The graph as it is printed. A key is laid out like its worksheet."""
        return pieces(self._walk.pictures_for, self._frame, self.kind != "walkthrough", self._say)

    def pages(self) -> list[Page]:
        """Those of its PDF. `pages.to_pdf` can join the pages of many sheets in one file."""
        from stepgrad.autograd.teaching.export.sheet_pages import sheet_pages

        with following(self._walk.convention):
            return sheet_pages(self.heading, self.pieces, self._sections)

    @collecting_seldom()
    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write .pdf, .html, .md, .tex or .txt; .svg and .png hold the graph alone.

        Markdown and LaTeX put the graph in a second file, NAME-graph.svg or NAME-graph.pdf.
        """
        file = Path(path)
        format = file_format(file, FORMATS, "sheet")
        if format in ("svg", "png"):
            return [self.picture.save(file)]
        if format in ("html", "txt"):
            file.write_text(self._html() if format == "html" else f"{self}\n", "utf-8")
            return [file]
        graph = file.with_name(f"{_plain_stem(file)}-graph.{'svg' if format == 'md' else 'pdf'}")
        if format == "md":
            image = f"![{self._say('graph')}]({graph.name})"
            file.write_text(to_markdown(self.heading, self._sections, image), "utf-8")
            return [file, self.picture.save(graph)]
        from stepgrad.autograd.teaching.export.pages import to_pdf
        from stepgrad.autograd.teaching.export.sheet_pages import graph_pages

        if format == "pdf":
            file.write_bytes(to_pdf(self.pages()))
            return [file]
        file.write_text(to_latex(self.heading, self._sections, self.pieces, graph.name), "utf-8")
        graph.write_bytes(to_pdf(graph_pages(self.pieces)))
        return [file, graph]

    def _html(self) -> str:
        return page.sheet_page(self.heading, self.pieces, self._sections, self._say.lang)

    def __str__(self) -> str:
        return "\n\n".join([self.title, *self.heading.lines, to_text(self._sections)])

    def __repr__(self) -> str:
        return self._say("print_or_save", what=self.title)

    def _repr_html_(self) -> str:
        body = notebook.steps_html(self.picture, self._sections)
        return notebook.paper(self._say.lang, self.title, self.heading.lines, body)


def _chooser(blanks: Collection[str] | Callable[[Step], bool]) -> Callable[[Step], bool]:
    if callable(blanks):
        return blanks
    phases = {blanks} if isinstance(blanks, str) else set(blanks)
    if unknown := phases.difference(PHASES):
        raise ValueError(f"unknown phase {unknown.pop()!r}; choose from {', '.join(PHASES)}")
    return lambda step: step.phase in phases


def _frame_with_blanks(steps: Sequence[Step]) -> Frame:
    """The graph shows a number only if the steps do."""
    first_pass = [step for step in steps if not step.picture]
    shown = {key for step in first_pass if not has_blanks(step) for key in step.settles}
    asked = {key for step in first_pass if has_blanks(step) for key in step.settles}
    return Frame(dict.fromkeys(shown - asked | {*steps[0].settles}, "final"), default="blank")


def _plain_stem(file: Path) -> str:
    """A name that needs no escaping in a link or in LaTeX, and still differs for each file."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "", file.stem)
    return stem if stem == file.stem else f"{stem}{crc32(ascii(file.stem).encode()):08x}"
