"""From a formula as people type or paste it to syntax trees, refusing whatever has two readings."""

import ast
import re
import unicodedata
from itertools import groupby, pairwise

from stepgrad.autograd.machinery.base import RULES

MAX_NESTING = 50

SIGNS = {
    **dict.fromkeys("×·⋅∙∗✕", "*"),
    **dict.fromkeys("−–‐‑﹣", "-"),
    **dict.fromkeys("÷∕", "/"),
    **dict.fromkeys("\u200b\u2060\u2061\ufeff", ""),  # invisible, and common in pasted formulas
    **{"ˆ": "^", "≤": "<=", "≥": ">=", "、": ",", "【": "[", "】": "]", "√": " sqrt "},
}
HINTS = {
    "|": "write abs(x)",
    ".": "write functions as in tanh(x)",
    "\\": "write it without LaTeX commands",
}
BRACKETS = {"(": ")", "[": "]", "{": "}"}
ALIASES = {"ln": "log", "max": "maximum", "min": "minimum", "sum": "total", "σ": "sigmoid"}

NAME = r"[^\W\d][\w\u0300-\u036f']*"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
TOKEN = re.compile(rf"{NUMBER}|{NAME}|\*\*|//|[<>=!]=|\n|\S")
SYMBOLS = {"**", "<=", ">=", *"+-*/^<>=,;\n()[]{}"}
INFIX = {"**", *"+-*/^="}


def plain(text: str) -> str:
    """Typographic signs, wide forms and superscripts, as a keyboard would give them."""
    pieces = []
    for raised, run in groupby(unicodedata.normalize("NFC", text), _is_superscript):
        piece = "".join(map(_plain_character, run))
        # The \0 marks where a superscript ended, to tell `x²^3` from `x^(2)^3`.
        pieces.append(f"^({piece})\0" if raised else piece)
    typed = "".join(pieces)
    if re.search(r"\0\s*(\^|\*\*)", typed):
        raise ValueError("a superscript followed by ^ is ambiguous; add brackets")
    return typed.replace("\0", "")


def _is_superscript(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def _plain_character(character: str) -> str:
    # Unicode's own folding would misread ½, ① and ™, so it is used on these kinds only.
    kind = unicodedata.decomposition(character).partition(" ")[0]
    foldable = kind in ("<wide>", "<font>", "<sub>", "<super>", "<small>") or character.isalpha()
    folded = unicodedata.normalize("NFKC", character)
    if foldable and len(folded) == 1 and (kind != "<sub>" or folded.isalnum()):
        character = folded
    elif character == "\0" or (character.isnumeric() and not re.match("[0-9一-鿿]", character)):
        raise _unsupported(character)
    return SIGNS.get(character, character)


def _unsupported(token: str) -> ValueError:
    name = unicodedata.name(token, "").lower() if len(token) == 1 else ""
    hint = f"; {HINTS[token]}" if token in HINTS else ""
    return ValueError(f"{token!r}{f' ({name})' if name else ''} is not supported{hint}")


def statements_of(text: str) -> list[list[str]]:
    """The tokens of each statement, with the brackets checked."""
    lines: list[list[str]] = [[]]
    opened: list[str] = []
    for token in TOKEN.findall(plain(text)):
        if token not in SYMBOLS and not _is_operand(token):
            raise _unsupported(token)
        if token in BRACKETS:
            opened.append(token)
            if len(opened) > MAX_NESTING:
                raise too_deep()
        elif token in BRACKETS.values() and not (opened and BRACKETS[opened.pop()] == token):
            raise ValueError(f"the bracket {token!r} has no partner")
        if token != "\n":
            lines[-1].append(token)
        unfinished = opened or (lines[-1] and lines[-1][-1] in INFIX)
        if token in (";", "\n") and not unfinished:
            lines.append([])
    if opened:
        raise ValueError(f"the bracket {opened[-1]!r} is never closed")
    statements: list[list[str]] = []
    for line in filter(None, lines):
        if statements and _continues(statements[-1], line):
            statements[-1] += line
        else:
            statements.append(line)
    trimmed = [tokens[:-1] if tokens[-1] == ";" else tokens for tokens in statements]
    return [tokens for tokens in trimmed if tokens]


def _continues(statement: list[str], line: list[str]) -> bool:
    """A line that starts with an operator goes on from the last, but not `-u` after `u = ...`."""
    uses_result = statement[1:2] == ["="] and statement[0] in line
    stands_alone = line[0] in "+-" and uses_result
    return line[0] in INFIX and statement[-1] != ";" and not stands_alone


def _is_operand(token: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER}|{NAME}", token))


def too_deep() -> ValueError:
    return ValueError(f"the formula is nested too deeply; the limit is {MAX_NESTING} levels")


def _check_neighbours(tokens: list[str]) -> None:
    """`1/2x` means two things to two readers, so a product always needs its sign."""
    for position, (left, right) in enumerate(pairwise(tokens)):
        is_name = re.fullmatch(NAME, left)
        ends = _is_operand(left) or left in BRACKETS.values()
        if is_name and right in BRACKETS:
            if right != "(":
                raise ValueError(f"{left}{right}...{BRACKETS[right]} is not supported; use (...)")
        elif ends and (_is_operand(right) or right in BRACKETS):
            if ALIASES.get(left, left) in RULES:
                # In `sin 2x` or `sin x^2`, only the writer knows where the input ends.
                inside = "..." if tokens[position + 2 :] else right
                raise ValueError(f"{left} needs brackets: write {left}({inside})")
            advice = f"for a product, write {left}*{right}"
            if re.fullmatch(NUMBER, left) and re.fullmatch(NUMBER, right):
                advice = "write a number without spaces, and a product with *"
            elif is_name and len(left) > 2:  # such as `sinh x` or `log2 x`
                advice = f"a function needs brackets, and a product is written {left}*{right}"
            raise ValueError(f"an operator is missing between {left!r} and {right!r}; {advice}")


def _check_powers_of_functions(tokens: list[str]) -> None:
    """Refuse `sin^2 x`, `sin²(x)` and `sin^{-1} x`. A variable named `max` may have a power."""
    power = r"(\S+) (?:\^|\*\*) ([-+] )?([(\[{] [^()\[\]{}]* [)\]}]|[\w.]+) (?=[\w.(\[{])"
    for name, sign, exponent in re.findall(power, " ".join(tokens)):
        if ALIASES.get(name, name) in RULES:
            exponent = (sign + exponent.strip("()[]{}")).replace(" ", "")
            shown = exponent if _is_operand(exponent) else f"({exponent})"
            caution = f", which is 1/{name}(x) and not the inverse" if exponent == "-1" else ""
            raise ValueError(
                f"a power of {name} is ambiguous; write it as in {name}(x)^{shown}{caution}"
            )


def syntax_tree(tokens: list[str]) -> ast.stmt:
    """Python parses a copy in which token 7 is `t7`, so any name will do, `lambda` included."""
    _check_powers_of_functions(tokens)
    _check_neighbours(tokens)
    if "=" in tokens and tokens[tokens.index("=") - 1] == ")":
        raise ValueError("the left of = must be one name: write f = x^2 for f(x) = x^2")
    python = {"^": "**", "[": "(", "{": "(", "]": ")", "}": ")"}
    words = [f"t{i}" if _is_operand(t) else python.get(t, t) for i, t in enumerate(tokens)]
    try:
        return ast.parse(" ".join(words)).body[0]
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except SyntaxError as error:
        position = " ".join(words)[: max((error.offset or 1) - 1, 0)].count(" ")
        near = " ".join(tokens[max(position - 3, 0) : position + 3])
        raise ValueError(f"cannot read the formula near {near!r}") from None
