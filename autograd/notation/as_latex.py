"""The tree as LaTeX, which Markdown borrows."""

import re
import unicodedata
from collections.abc import Callable

from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import block, equation_text, plain
from stepgrad.autograd.notation.tree import Equation, Math
from stepgrad.autograd.notation.words import has_chinese

_SIGNS = {
    **{"−": "-", "×": r"\times ", "·": r"\cdot ", "⊙": r"\odot ", "∂": r"\partial "},
    **{"√": r"\surd ", "π": r"\pi ", "⋯": r"\cdots ", "⋮": r"\vdots ", "⋱": r"\ddots "},
    **{"÷": r"\div ", "′": "{}'", "<": " < ", ">": " > ", " ": r"\thinspace "},
    tree.NEXT: "{}^{+}",
    **{"↓": r"\downarrow ", "↑": r"\uparrow "},
    **{"≤": r"\le ", "≥": r"\ge ", "∧": r"\wedge ", "∨": r"\vee ", "⊕": r"\oplus "},
    **{"¬": r"\neg ", "…": r"\ldots "},
    **{"⟨": r"\langle ", "⟩": r"\rangle ", "ᵢ": "_{i}"},
    tree.TRANSPOSED: r"{}^{\top}",
    tree.BLANK: r"\underline{\hspace{4em}\rule{0pt}{5mm}}",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_ESCAPES = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"[": "{[}", "]": "{]}", '"': r"\textquotedbl{}", "-": "-{}", "'": r"\textquotesingle{}"},
}
_LINE = 75  # characters of plain text that fit on a line of the page


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"\\{name.capitalize() if letter.isupper() else name.lower()} "


def is_chinese(character: str) -> bool:
    return bool(re.match("[\u3000-\u30ff\u4e00-\u9fff\uff01-\uff5e]", character))


def escape(text: str) -> str:
    """For text mode. A character that TeX's fonts lack would vanish, so its number is given."""
    pieces = re.split(f"((?:.[{tree.BAR}{tree.LONG_BAR}])+|.{tree.DOT})", text)
    return "".join(
        f"\\ensuremath{{{_word(x, 'textit', escape)}}}"
        if at % 2
        else "".join(map(_escape_character, x))
        for at, x in enumerate(pieces)
    )


def _escape_character(c: str) -> str:
    if c.isascii():
        return _ESCAPES.get(c, c)
    if c in _GREEK or c in _SIGNS:
        return f"\\ensuremath{{{_SIGNS.get(c) or _greek(c)}}}"
    folded = unicodedata.normalize("NFKD", c)
    if folded.isascii() and folded.isdigit() and c in "₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹":
        return f"\\ensuremath{{{{}}{'_' if c in '₀₁₂₃₄₅₆₇₈₉' else '^'}{folded}}}"
    is_accented = c <= "ž" and folded[0].isascii() and folded[0].isalpha() and c not in "ŉĿŀſ"
    return c if is_accented or c in "ßøØæÆ" or is_chinese(c) else f"[U+{ord(c):04X}]"


def math_latex(math: Math, as_text: Callable[[str], str] = escape) -> str:
    def write(math: Math) -> str:
        match math:
            case str() if math and not math.strip(tree.SUBSCRIPTS):
                return f"_{{{unicodedata.normalize('NFKC', math).replace('−', '-')}}}"
            case str():
                return _SIGNS.get(math, math)
            case tree.Name(raised=layer):
                stem, index, place = math.split()
                name = (
                    _word(stem, "text" if has_chinese(stem) else "textit", as_text)
                    + (f"_{{{index}}}" if index else "")
                    + place
                )
                layer = "".join(_SIGNS.get(c, c) for c in layer)
                return f"{{{name}^{{{layer}}}}}" if layer else name
            case tree.Number():
                return _number(math.digits)
            case tree.Function(name):
                return _word(name, "text", as_text)
            case tree.Row(items):
                return " ".join(map(write, items))
            case tree.Brackets(inside, pair):
                return f"\\left{pair[0]}{write(inside)}\\right{pair[1]}"
            case tree.Marked(_, inside):
                return write(inside)
            case tree.Power(base, exponent):
                return f"{{{write(base)}}}^{{{write(exponent)}}}"
            case tree.Fraction(above, below):
                return f"\\frac{{{write(above)}}}{{{write(below)}}}"
            case tree.Matrix(rows, shape):
                cells = r" \cr ".join(" & ".join(map(write, cells)) for cells in rows)
                size = shape.replace("×", r"\times ")
                return f"\\underset{{{size}}}{{\\begin{{bmatrix}}{cells}\\end{{bmatrix}}}}"

    return write(math)


def _number(digits: str) -> str:
    if not re.fullmatch(r"-?[0-9.]+", digits):  # 3e-9, NaN
        return f"{{{'-' * digits.startswith('-')}\\text{{{digits.removeprefix('-')}}}}}"
    return f"{{{digits}}}" if digits.startswith("-") else digits


def _word(text: str, command: str, as_text: Callable[[str], str]) -> str:
    if under := tree.unbarred(text):
        return f"\\{'bar' if len(under) == 1 else 'overline'}{{{_word(under, command, as_text)}}}"
    if text[1:] == tree.DOT:
        return f"\\dot{{{_word(text[0], command, as_text)}}}"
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
        for place, piece in enumerate(_lines(side))
    ]
    return [f"{left} {rows[0]}", *rows[1:]]


def _lines(side: Math) -> list[tree.Row]:
    lines: list[tree.Row] = []
    for piece in tree.pieces(side):
        if lines and len(block(tree.row(lines[-1], piece))[0]) <= _LINE - 10:
            piece = tree.row(*lines.pop().items, *piece.items)
        lines.append(piece)
    return lines
