"""Mathematics as a small tree. `as_text`, `as_html` and `as_latex` print one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isfinite
from typing import Literal, NamedTuple

from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.numbers import format_number

Part = Literal["value", "upstream", "local", "contribution", "partial", "result"]

_LOWERED, _LEVEL = (
    str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
    str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789"),
)
_OPERATORS = frozenset("-+*/^−×÷·=")
_ENTRY = re.compile(r"(d?[^\W\d_][\u0304\u0307]?)(\[[a-z0-9]+\])([₀-₉,]+)((?:⟨[0-9]+⟩)?)")


def entry(letter: str, layer: str, *places: object) -> str:
    """w[2]₃,₁ is an entry of W[2]: a layer's index is in brackets wherever it appears."""
    return f"{letter}[{layer}]{','.join(map(str, places)).translate(_LOWERED)}"


def parameter_name(label: str) -> str:
    """A layer labels its weights as one types them, w2[3,1]; they are shown as entries."""
    match = re.fullmatch(r"([wb])([a-z]?[0-9]+|[a-z])\[([0-9,]+)\]", label)
    return entry(*match.groups()) if match else label


@dataclass(frozen=True)
class Name:
    """A variable. Its text may be the user's, so every printer escapes it."""

    text: str
    layer: str = ""  # the [2] of W[2]

    def __str__(self) -> str:
        return self.text + self.layer

    @property
    def gradient(self) -> Name:
        """The short way to write the gradient of a matrix: dW[2]."""
        return Gradient(f"d{self.text}", self.layer, variable=self)

    @property
    def raised(self) -> str:
        """What is typeset above the line: its layer, and its step in time."""
        return match[2] + match[4] if (match := _ENTRY.fullmatch(self.text)) else self.layer

    def split(self) -> tuple[str, str, str]:
        """`y1[2]` is typeset as an italic y, the subscript 1, and an upright [2]."""
        if match := _ENTRY.fullmatch(self.text):
            return match[1], match[3].translate(_LEVEL), ""
        if match := re.fullmatch(r"(δ)_([A-Za-z0-9]+)", self.text):
            return match[1], match[2], ""
        match = re.fullmatch(r"(d?[^\W\d_][\u0304\u0307]?)([0-9]*)((?:\[[0-9,]+\])?)", self.text)
        return (match[1], match[2], match[3]) if match else (self.text, "", "")


@dataclass(frozen=True)
class Gradient(Name):
    """dW, which remembers its W so that another notation can take its place."""

    variable: Name | None = None


@dataclass(frozen=True)
class Number:
    """`asked` marks an answer: quizzes hide it and worksheets leave it blank."""

    value: float
    asked: bool = False
    significant: int = 0  # left out, as the convention in force has it

    def __post_init__(self) -> None:
        if not self.significant:
            object.__setattr__(self, "significant", in_force().digits_for(self.value))

    @property
    def digits(self) -> str:
        return format_number(self.value, self.significant)


@dataclass(frozen=True)
class Function:
    """It is spelled as the user typed it: ln stays ln."""

    name: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", in_force().written.spellings.get(self.name, self.name))


@dataclass(frozen=True)
class Row:
    items: tuple[Math, ...]


@dataclass(frozen=True)
class Fraction:
    above: Math
    below: Math


@dataclass(frozen=True)
class Derivative(Fraction):
    """∂of/∂by. Unless it is `Marked` as local, another notation can take its place."""

    of: Name
    by: Name


@dataclass(frozen=True)
class Power:
    base: Math  # already in brackets if it needs them, as a power or a sum does
    exponent: Math


@dataclass(frozen=True)
class Brackets:
    inside: Math
    pair: str = "()"


@dataclass(frozen=True)
class Matrix:
    rows: tuple[tuple[Math, ...], ...]
    shape: str  # of the whole matrix, which may have more rows and columns than are shown


@dataclass(frozen=True)
class Marked:
    """One of the parts of the chain rule, which keep their colours from step to step."""

    part: Part
    inside: Math


# A plain string is one of our own signs, never the user's text.
Math = str | Name | Number | Function | Row | Fraction | Power | Brackets | Matrix | Marked

SPACED = frozenset([*"+−×⊙=<>≤≥∧∨⊕", "+=", ":="])
MINUS = "-"  # the sign of a negative quantity, set close; "−" subtracts
BLANK = "□"
TRANSPOSED = "ᵀ"
NEXT = "⁺"  # w⁺ is w after an update
DOT = "\u0307"  # over the letter before it: a tangent
SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉₋"
BAR, LONG_BAR = "\u0304", "\u0305"  # over the letter before it; over each letter of a word


class Equation(NamedTuple):
    """`left = sides[0] = sides[1] = ...`, under a caption that says what it is.

    `hint` is how many of the sides a worksheet gives away. One that `repeats` an earlier answer
    is not worth a quiz's question, but a worksheet must still leave it blank.
    """

    caption: str
    left: Math
    sides: tuple[Math, ...]
    hint: int = 0
    repeats: bool = False

    @property
    def is_question(self) -> bool:
        return any(isinstance(x, Number) and x.asked for x in walk(self.sides[-1]))


def equation(
    caption: str, left: Math, *sides: Math | None, hint: int = 0, repeats: bool = False
) -> Equation:
    """Leaves out each side that is missing or reads like the next, as in `= x = 2 = 2`."""
    given = [side for side in sides if side is not None]
    kept = [side for side, after in pairwise(given) if not _same_number(side, after)]
    return Equation(caption, left, (*kept, given[-1]), hint, repeats)


def _same_number(a: Math, b: Math) -> bool:
    a, b = unmarked(a), unmarked(b)
    match a:
        case Row(items=(sign, Number() as size)) if sign == MINUS:  # -v at v = 1
            a = replace(size, value=-size.value)
    return isinstance(a, Number) and isinstance(b, Number) and a.digits == b.digits


def answer(value: float) -> Number:
    return Number(value, isfinite(value))


def row(*items: Math) -> Row:
    return Row(items)


def joined(sign: str, items: Iterable[Math]) -> Math:
    spaced = [piece for item in items for piece in (sign, item)][1:]
    return spaced[0] if len(spaced) == 1 else Row(tuple(spaced))


def operand(math: Math) -> Math:
    """A name or number that is safe beside a sign: (−3), or the label (a*b)."""
    if isinstance(math, Marked):
        return Marked(math.part, operand(math.inside))
    negative = isinstance(math, Number) and math.value < 0
    compound = isinstance(math, Name) and not _OPERATORS.isdisjoint(math.text)
    return Brackets(math) if negative or compound else math


def derivative(of: Name, by: Name) -> Fraction:
    return Derivative(row("∂", operand(of)), row("∂", operand(by)), of, by)


def share(whole: Math, *places: int) -> Row:
    """(∂L/∂u)₂ is the second contribution to ∂L/∂u, and (∂L/∂u)₁₋₃ the sum of the first three."""
    index = "-".join(map(str, dict.fromkeys(places)))
    return row(Brackets(whole), index.translate(str.maketrans("0123456789-", SUBSCRIPTS)))


def walk(math: Math) -> Iterator[Math]:
    """`math` and everything inside it, in reading order."""
    yield math
    match math:
        case Row(items):
            inner = items
        case Fraction(first, second) | Power(first, second):
            inner = (first, second)
        case Brackets(inside) | Marked(_, inside):
            inner = (inside,)
        case Matrix(rows):
            inner = tuple(cell for cells in rows for cell in cells)
        case _:
            inner = ()
    for item in inner:
        yield from walk(item)


def mapped(change: Callable[[Math], Math], math: Math) -> Math:
    """`math` with `change` applied to each part directly inside it."""
    match math:
        case Row(items):
            return Row(tuple(map(change, items)))
        case Derivative():
            return math
        case Fraction(first, second) | Power(first, second):
            return type(math)(change(first), change(second))
        case Brackets(inside) | Marked(_, inside):
            return replace(math, inside=change(inside))
        case Matrix(rows):
            return replace(math, rows=tuple(tuple(map(change, cells)) for cells in rows))
    return math


def substituted(math: Math, parts: Mapping[Math, Math]) -> Math:
    """`math` with each name that is a key of `parts` exchanged."""
    if isinstance(math, Name):
        return parts.get(math, math)
    if isinstance(math, Power) and (base := parts.get(math.base)):
        is_plain = isinstance(base, Number) or (isinstance(base, Name) and not base.layer)
        math = math if is_plain else Power(Brackets(math.base), math.exponent)
    return mapped(lambda part: substituted(part, parts), math)


def unbarred(text: str) -> str:
    """The letters under a bar that runs over all of `text`; nothing if there is no such bar."""
    return text[::2] if re.fullmatch(f"(?:.[{BAR}{LONG_BAR}])+", text) else ""


def unmarked(math: Math) -> Math:
    return unmarked(math.inside) if isinstance(math, Marked) else math


def has_matrix(math: Math) -> bool:
    return any(isinstance(part, Matrix) for part in walk(math))


def pieces(math: Math) -> list[Row]:
    """Cut where a line may break: before each +; between matrices or in a product, each sign."""
    items = math.items if isinstance(math, Row) else (math,)
    cuts = ("+",) if "+" in items and not has_matrix(math) else ("+", "×", "·", "⊙")
    places = [0, *(at for at, item in enumerate(items) if at and item in cuts), len(items)]
    return [Row(items[start:end]) for start, end in pairwise(places)]
