"""Steps as a LaTeX document, and the mathematics that Markdown borrows."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from stepgrad.autograd.notation.tree import (
    BLANK,
    TRANSPOSED,
    Brackets,
    Equation,
    Fraction,
    Function,
    Marked,
    Math,
    Matrix,
    Name,
    Number,
    Power,
    Row,
    has_matrix,
)
from stepgrad.autograd.teaching.export.terminal import block, by_phase, equation_text, plain
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.teaching.words import Words

_SIGNS = {
    **{"−": "-", "×": r"\times ", "·": r"\cdot ", "⊙": r"\odot ", "∂": r"\partial "},
    **{"√": r"\surd ", "π": r"\pi ", "⋯": r"\cdots ", "⋮": r"\vdots ", "⋱": r"\ddots "},
    **{
        "÷": r"\div ",
        "′": "{}'",
        TRANSPOSED: r"{}^{\top}",
        "<": " < ",
        ">": " > ",
        " ": r"\thinspace ",
    },
    BLANK: r"\underline{\hspace{4em}}",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_ESCAPES = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"[": "{[}", "]": "{]}", '"': r"\textquotedbl{}", "-": "-{}", "'": r"\textquotesingle{}"},
}
_LINE = 75  # characters of plain text that fit on a line of the page

_PREAMBLE = r"""\documentclass[11pt,a4paper,fleqn]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,graphicx,iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\setlength{\parindent}{0pt}
\allowdisplaybreaks"""


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"\\{name.capitalize() if letter.isupper() else name.lower()} "


def _is_chinese(character: str) -> bool:
    return bool(re.match("[\u3000-\u30ff\u4e00-\u9fff\uff01-\uff5e]", character))


def escape(text: str) -> str:
    """For text mode. A character that TeX's fonts lack would vanish, so its number is given."""
    return "".join(map(_escape_character, text))


def _escape_character(c: str) -> str:
    if c.isascii():
        return _ESCAPES.get(c, c)
    if c in _GREEK or c in _SIGNS:
        return f"\\ensuremath{{{_SIGNS.get(c) or _greek(c)}}}"
    folded = unicodedata.normalize("NFKD", c)
    if folded.isascii() and folded.isdigit() and c in "₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹":
        return f"\\ensuremath{{{{}}{'_' if c in '₀₁₂₃₄₅₆₇₈₉' else '^'}{folded}}}"
    is_accented = c <= "ž" and folded[0].isascii() and folded[0].isalpha() and c not in "ŉĿŀſ"
    return c if is_accented or c in "ßøØæÆ" or _is_chinese(c) else f"[U+{ord(c):04X}]"


def math_latex(math: Math, as_text: Callable[[str], str] = escape) -> str:
    def write(math: Math) -> str:
        match math:
            case str():
                return _SIGNS.get(math, math)
            case Name(_, layer):
                stem, index, place = math.split()
                name = _word(stem, "textit", as_text) + (f"_{{{index}}}" if index else "") + place
                return f"{{{name}^{{{layer}}}}}" if layer else name
            case Number():
                return _number(math.digits)
            case Function(name):
                return _word(name, "text", as_text)
            case Row(items):
                return " ".join(map(write, items))
            case Brackets(inside, pair):
                return f"\\left{pair[0]}{write(inside)}\\right{pair[1]}"
            case Marked(_, inside):
                return write(inside)
            case Power(base, exponent):
                return f"{{{write(base)}}}^{{{write(exponent)}}}"
            case Fraction(above, below):
                return f"\\frac{{{write(above)}}}{{{write(below)}}}"
            case Matrix(rows, shape):
                cells = r" \cr ".join(" & ".join(map(write, cells)) for cells in rows)
                size = shape.replace("×", r"\times ")
                return f"\\underset{{{size}}}{{\\begin{{bmatrix}}{cells}\\end{{bmatrix}}}}"

    return write(math)


def _number(digits: str) -> str:
    if not re.fullmatch(r"-?[0-9.]+", digits):  # 3e-9, NaN
        return f"{{{'-' * digits.startswith('-')}\\text{{{digits.removeprefix('-')}}}}}"
    return f"{{{digits}}}" if digits.startswith("-") else digits


def _word(text: str, command: str, as_text: Callable[[str], str]) -> str:
    if len(text) == 1 and text in _GREEK:
        return _greek(text)
    if re.fullmatch("[A-Za-z]", text):
        return text
    return f"\\{command}{{{as_text(text)}}}"


def aligned_rows(equation: Equation, as_text: Callable[[str], str] = escape) -> list[str]:
    """One row if it fits a line, else a row for each side, with long sums broken at a +."""
    left, lines = math_latex(equation.left, as_text), equation_text(equation)
    if len(lines) == 1 and len(plain(lines[0])) <= _LINE:
        return [f"{left} &= " + " = ".join(math_latex(x, as_text) for x in equation.sides)]
    rows = [
        ("&\\quad " if place else "&= ") + math_latex(piece, as_text)
        for side in equation.sides
        for place, piece in enumerate(_pieces(side))
    ]
    return [f"{left} {rows[0]}", *rows[1:]]


def _pieces(side: Math) -> Iterator[Math]:
    if not isinstance(side, Row):
        yield side
        return
    start = 0
    for place, item in enumerate(side.items):
        is_cut = item in ("+", "×") or (item in ("·", "⊙") and has_matrix(side))
        if is_cut and len(block(Row(side.items[start : place + 2]))[0]) > _LINE - 10:
            yield Row(side.items[start:place])
            start = place
    yield Row(side.items[start:])


def to_latex(title: str, lead: str, steps: Sequence[Step], say: Words, picture: str) -> str:
    """`picture` is the name of a PDF file beside the document, which compiles without it too."""
    size = r"width=\linewidth,height=0.45\textheight,keepaspectratio"
    lines = [
        f"{{\\LARGE\\bfseries {escape(title)}\\par}}\\medskip",
        escape(lead),
        f"\\IfFileExists{{{picture}}}{{\\begin{{center}}"
        f"\\includegraphics[{size}]{{{picture}}}\\end{{center}}}}{{}}",
    ]
    for phase, numbered in by_phase(steps):
        lines.append(f"\n\\section*{{{escape(say(phase))}}}")
        for number, step in numbered:
            lines.append(f"\n\\subsubsection*{{{number}. {escape(step.title)}}}")
            for caption, equations in groupby(step.equations, lambda x: x.caption):
                rows = " \\\\\n".join(row for x in equations for row in aligned_rows(x))
                lines += [f"{{\\small {escape(caption)}}}"] * bool(caption)
                lines.append(f"\\begin{{align*}}\n{rows}\n\\end{{align*}}")
            lines += [escape(step.note)] * bool(step.note)
    body = "\n".join(lines)
    head = _PREAMBLE
    if any(map(_is_chinese, body)):
        head = f"% !TeX program = xelatex\n{head}\n\\usepackage{{ctex}}"
    return f"{head}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
