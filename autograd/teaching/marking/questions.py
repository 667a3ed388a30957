"""A question, and the index that finds one by its key and its place in the steps."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from math import isfinite

from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    Equation,
    Math,
    Matrix,
    Number,
    unmarked,
)
from stepgrad.autograd.teaching.marking.cells import Cell
from stepgrad.autograd.teaching.steps.step import Step

DERIVATIVES = ("local", "contribution", "sum", "gradient", "tangent")


@dataclass(eq=False)
class Question:
    """One number to work out.

    key       in keyboard signs: "z", "dL/dz", "dz/dx", "(dL/dx)2", "dW[1][2,1]", "w+"
    kind      "value", "local", "contribution", "sum" (a running one), "gradient", "tangent" or
              "update"; "given" for what nobody has to work out
    symbol    as its step writes it, for `math_text`, `math_html` or `math_latex`
    picture   the keys of its number, node or edge in picture number `lap`
    step      its place in `walk.steps`
    equation  its place in that step's equations; None if the step has no blank for it
    entry     its row and column, from 0, if `symbol` is a matrix
    matrix    the key of that matrix
    """

    key: str
    kind: str
    symbol: Math = field(repr=False)
    cell: Cell = field(repr=False)
    picture: tuple[str, ...] = field(default=(), repr=False)
    lap: int = field(default=0, repr=False)
    step: int = field(default=-1, repr=False)
    equation: int | None = field(default=None, repr=False)
    entry: tuple[int, int] | None = field(default=None, repr=False)
    matrix: str = field(default="", repr=False)

    @property
    def answer(self) -> float:
        return self.cell.number

    @property
    def text(self) -> str:
        """`symbol` as text, with its entry."""
        return math_text(self.symbol) + (entry_text(*self.entry) if self.entry else "")


Grid = list[list[Question]]


def entry_text(i: int, j: int) -> str:
    return f"[{i + 1},{j + 1}]"


@lru_cache(4096)  # a class's sheets all have the same keys
def keyed(text: str) -> str:
    """∂L/∂w₁ as one types it: dL/dw1."""
    signs: dict[str, str | int | None] = {"∂": "d", "−": "-", "⟨": "<", "⟩": ">", " ": None}
    return unicodedata.normalize("NFKC", text).translate(str.maketrans(signs))


def _respellings(text: str) -> Iterator[str]:
    """The key itself, and then what it means if its indices are written as in code or LaTeX."""
    yield text
    yield (plain := re.sub(r"[{}]|_(?=\{?\d)|\^(?=\{?\[)", "", keyed(text)))
    yield re.sub(r"(?<=[a-z])(\d{1,9})\[([\d,]{1,20})\]", r"[\1]\2", plain)  # a2[1] for a[2]₁
    yield re.sub(r"(?<=[A-Z])(\d+)", r"[\1]", plain)  # dW2 for dW[2]


class Index:
    """All that can be answered, by any of its spellings.

    questions  those that the steps work out, in their order
    titles     by layer, the entry that each node is
    """

    def __init__(self) -> None:
        self.questions: list[Question] = []
        self.titles: dict[Node, str] = {}
        self._exact: dict[str, Question | Grid] = {}
        self._loose: dict[str, Question | Grid] = {}
        self._all: list[Question] = []
        self._settled: dict[tuple[int, str], list[Question]] = {}

    def add(self, found: Question | Grid, *spellings: str) -> None:
        """A spelling keeps the first meaning that it was given."""
        for spelling in spellings:
            self._exact.setdefault(spelling, found)
            self._loose.setdefault(keyed(spelling), found)

    def get(self, key: str) -> Question | Grid | None:
        return self._exact.get(key) or self._loose.get(keyed(key))

    def find(self, key: object) -> Question | Grid:
        text = printable(key)
        for spelling in _respellings(text):
            if found := self.get(spelling):
                return found
        keys = list(dict.fromkeys(x.matrix or x.key for x in self.questions))
        near = get_close_matches(keyed(text[:80]), keys[:2000], 5, 0.5) or keys[:5]
        raise ValueError(f"there is no question {text[:80]!r}; keys look like {', '.join(near)}")

    def ask(self, question: Question, *spellings: str, settles: str = "") -> Question:
        self.add(question, *spellings, question.key)
        self._all.append(question)
        self._settled.setdefault((question.lap, settles), []).append(question)
        return question

    def locate(self, plain: Sequence[Step], shown: Sequence[Step]) -> None:
        """Find each question's blank in the steps; failing that, the step that settles it."""
        for at, (each, written) in enumerate(zip(plain, shown, strict=True)):
            for place, equation in enumerate(each.equations):
                marks = "+" * each.picture
                for question in self._asked(equation, marks):
                    if question.equation is None:
                        question.step, question.equation = at, place
                        question.symbol = unmarked(written.equations[place].left)
                        self.add(question, question.text + marks)
        with_blank = {x.cell for x in self._all if x.step >= 0}
        for at, each in enumerate(plain):
            for key in (*each.settles, *(f"new {key}" for key in each.replaces)):
                for question in self._settled.get((each.picture, key), ()):
                    if question.cell not in with_blank:
                        question.step = at
                        with_blank.add(question.cell)
        found = (x for x in self._all if x.step >= 0 and isfinite(x.answer))
        found = (x for x in found if x.equation is not None or x.kind != "given")
        self.questions = sorted(found, key=_place)

    def _asked(self, equation: Equation, marks: str) -> list[Question]:
        last = unmarked(equation.sides[-1])
        if not isinstance(last, Matrix) and not _is_blank(last):
            return []
        found = self.get(math_text(unmarked(equation.left)) + marks)
        if isinstance(found, list) and isinstance(last, Matrix):
            cells = ((i, j, x) for i, each in enumerate(last.rows) for j, x in enumerate(each))
            return [found[i][j] for i, j, x in cells if _is_blank(x)]
        return [found] if isinstance(found, Question) else []


def _place(question: Question) -> tuple[float, ...]:
    return question.step, 1e9 if question.equation is None else question.equation


def _is_blank(math: Math) -> bool:
    return isinstance(math, Number) and math.asked
