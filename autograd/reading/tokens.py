"""From text as people type or paste it to tokens, each of which knows where it stood."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Self

SIGNS = {
    **dict.fromkeys("×·⋅∙∗✕", "*"),
    **dict.fromkeys("−–‐‑﹣", "-"),
    **dict.fromkeys("÷∕", "/"),
    **dict.fromkeys("∣│", "|"),
    **dict.fromkeys("\u200b\u2060\u2061\ufeff", ""),  # invisible, and common in pasted formulas
    **{"ˆ": "^", "≤": "<=", "≥": ">=", "、": ",", "【": "[", "】": "]", "√": " sqrt "},
}
HINTS = {".": "write functions as in tanh(x)", "\\": "write it without LaTeX commands"}
BRACKETS = {"(": ")", "[": "]", "{": "}"}
POWERS = ("^", "**")

NAME = r"[^\W\d][\w\u0300-\u036f']*(?:\[[0-9]+\])?"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
TOKEN = re.compile(rf"{NUMBER}|{NAME}|\*\*|//|[<>=!]=|\n|\S")
SYMBOLS = {"**", "<=", ">=", *"+-*/^<>=,;|\n()[]{}"}


class Token(str):
    """A name, number or sign as a keyboard gives it. It was typed as `text[start:end]`."""

    start: int
    end: int

    def __new__(cls, text: str, start: int = 0, end: int = 0) -> Self:
        token = super().__new__(cls, text)
        token.start, token.end = start, end
        return token

    @property
    def is_name(self) -> bool:
        return bool(re.fullmatch(NAME, self))

    @property
    def is_number(self) -> bool:
        return bool(re.fullmatch(NUMBER, self))

    @property
    def is_operand(self) -> bool:
        return self.is_name or self.is_number

    def beside(self, text: str) -> "Token":
        """One that was not typed, but is meant here."""
        return Token(text, self.start, self.end)


class FormulaError(ValueError):
    """What cannot be read or worked out. The fault is at `text[start:end]` of the formula, or of
    the number that was given for `variable` if that is not None."""

    variable: str | None = None

    def __init__(self, message: str, *tokens: Token) -> None:
        super().__init__(message)
        self.start = min((token.start for token in tokens), default=0)
        self.end = max((token.end for token in tokens), default=0)


def tokens_of(text: str) -> Iterator[Token]:
    characters = list(_plain_characters(text))
    for found in TOKEN.finditer("".join(characters)):
        token = Token(found[0], characters[found.start()].start, characters[found.end() - 1].end)
        if token not in SYMBOLS and not token.is_operand:
            raise _unsupported(token)
        yield token


def plain(text: str) -> str:
    """Typographic signs, wide forms and superscripts, as a keyboard would give them."""
    return "".join(_plain_characters(text))


def _plain_characters(text: str) -> Iterator[Token]:
    letters = (
        Token(character, *found.span())
        for found in re.finditer(r"(?s).[\u0300-\u036f\u1160-\u11ff\u3099\u309a]*", text)
        for character in unicodedata.normalize("NFC", found[0])
    )
    for raised, run in groupby(letters, _is_superscript):
        typed = list(run)
        characters = [x.beside(c) for x in typed for c in _plain_character(x)]
        if raised:
            if re.match(r"\s*([\^ˆ＾]|[*＊]{2})", text[typed[-1].end :]):
                raise FormulaError("a superscript followed by ^ is ambiguous; add brackets", *typed)
            characters = [*map(typed[0].beside, "^("), *characters, typed[-1].beside(")")]
        yield from characters


def _is_superscript(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def _plain_character(character: Token) -> str:
    # Unicode's own folding would misread ½, ① and ™, so it is used on these kinds only.
    kind = unicodedata.decomposition(character).partition(" ")[0]
    foldable = kind in ("<wide>", "<font>", "<sub>", "<super>", "<small>") or character.isalpha()
    folded = unicodedata.normalize("NFKC", character)
    if foldable and len(folded) == 1 and (kind != "<sub>" or folded.isalnum()):
        return SIGNS.get(folded, folded)
    if character.isnumeric() and not re.match("[0-9一-鿿]", character):
        raise _unsupported(character)
    return SIGNS.get(character, character)


def _unsupported(token: Token) -> FormulaError:
    name = unicodedata.name(token, "").lower() if len(token) == 1 else ""
    hint = f"; {HINTS[token]}" if token in HINTS else ""
    return FormulaError(f"{token!r}{f' ({name})' if name else ''} is not supported{hint}", token)
