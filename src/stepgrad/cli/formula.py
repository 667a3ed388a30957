"""From a formula as people type it to a graph of Values. Nothing in it is ever run as Python."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, pairwise
from typing import Any

from stepgrad.autograd import table
from stepgrad.autograd.rule import RULES, where
from stepgrad.autograd.value import Value, constant

MAX_LENGTH = 2000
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
DEFAULTS = {"leaky_relu": 0.01, "elu": 1.0}
OPERATORS: dict[type, Any] = {
    ast.Add: table.add,
    ast.Sub: table.sub,
    ast.Mult: table.mul,
    ast.Div: table.truediv,
    ast.Pow: table.power,
}
COMPARISONS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}

NAME = r"[^\W\d][\w\u0300-\u036f']*"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
TOKEN = re.compile(rf"{NUMBER}|{NAME}|\*\*|//|[<>=!]=|\n|\S")
SYMBOLS = {"**", "<=", ">=", *"+-*/^<>=,;\n()[]{}"}


@dataclass
class Formula:
    """`variables` are the leaves, by their names as typed; `named` adds the statements' results."""

    output: Value
    variables: dict[str, Value]
    named: dict[str, Value]

    def find(self, name: str) -> Value:
        key = _plain(name).strip()
        if key not in self.named:
            raise ValueError(f"there is no variable {name}; the names are {', '.join(self.named)}")
        return self.named[key]


def parse(text: str, assignments: Sequence[str] = ()) -> Formula:
    """The graph of `text`, with variables set by assignments such as `x=2` or `t=pi/4`."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula has {len(text)} characters; the limit is {MAX_LENGTH}")
    reader = _Reader()
    for name, number in _split_assignments(assignments):
        try:
            value = _Reader().run(number)
        except (ValueError, ArithmeticError) as error:
            raise ValueError(f"{name}={number} is not a number: {error}") from None
        reader.define(name, value.data)
    return Formula(reader.run(text), reader.variables, reader.named)


def _split_assignments(assignments: Sequence[str]) -> list[tuple[str, str]]:
    # Joined first, because `x = 2` arrives as three arguments and "x=1, y=2" as one.
    text = " ".join(assignments).replace("＝", "=")
    if len(text) > 5 * MAX_LENGTH:
        raise ValueError(f"the variables take more than {5 * MAX_LENGTH} characters")
    stray, *parts = re.split(r"(?:^|[\s,;，；])([^\s=,;，；]+)\s*=", text)
    if stray.strip():
        raise ValueError(
            f"expected a variable such as x=2, not {stray.strip()!r}; put the formula in quotes"
        )
    numbers = [number.strip().rstrip(",;，；") for number in parts[1::2]]
    for name, number in zip(parts[::2], numbers, strict=True):
        if not re.fullmatch(NAME, _plain(name)) or "=" in number:
            raise ValueError(f"expected a variable such as x=2, not '{name}={number}'")
    return list(zip(parts[::2], numbers, strict=True))


def _plain(text: str) -> str:
    """Typographic signs, wide forms and superscripts, as a keyboard would give them."""
    pieces = []
    for raised, run in groupby(unicodedata.normalize("NFC", text), _is_superscript):
        piece = "".join(map(_plain_character, run))
        # The \0 marks where a superscript ended, to tell `x²^3` from `x^(2)^3`.
        pieces.append(f"^({piece})\0" if raised else piece)
    plain = "".join(pieces)
    if re.search(r"\0\s*(\^|\*\*)", plain):
        raise ValueError("a superscript followed by ^ is ambiguous; add brackets")
    return plain.replace("\0", "")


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


def _statements(text: str) -> list[list[str]]:
    """The tokens of each statement, with the brackets checked."""
    statements: list[list[str]] = [[]]
    opened: list[str] = []
    for token in TOKEN.findall(_plain(text)):
        if token not in SYMBOLS and not _is_operand(token):
            raise _unsupported(token)
        if token in BRACKETS:
            opened.append(token)
            if len(opened) > MAX_NESTING:
                raise _too_deep()
        elif token in BRACKETS.values() and not (opened and BRACKETS[opened.pop()] == token):
            raise ValueError(f"the bracket {token!r} has no partner")
        if token in (";", "\n") and not opened:
            statements.append([])
        elif token != "\n":
            statements[-1].append(token)
    if opened:
        raise ValueError(f"the bracket {opened[-1]!r} is never closed")
    return [tokens for tokens in statements if tokens]


def _is_operand(token: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER}|{NAME}", token))


def _too_deep() -> ValueError:
    return ValueError(f"the formula is nested too deeply; the limit is {MAX_NESTING} levels")


def _check_neighbours(tokens: list[str]) -> None:
    """`1/2x` means two things to two readers, so a product always needs its sign."""
    for left, right in pairwise(tokens):
        is_name = re.fullmatch(NAME, left)
        ends = _is_operand(left) or left in BRACKETS.values()
        if is_name and right in BRACKETS:
            if right != "(":
                raise ValueError(f"{left}{right}...{BRACKETS[right]} is not supported; use (...)")
        elif ends and (_is_operand(right) or right in BRACKETS):
            if ALIASES.get(left, left) in RULES:
                raise ValueError(f"{left} needs brackets: write {left}({right})")
            raise ValueError(
                f"an operator is missing between {left!r} and {right!r}; "
                f"for a product, write {left}*{right}"
            )


def _syntax_tree(tokens: list[str]) -> ast.stmt:
    """Python parses a copy in which token 7 is `t7`, so any name will do, `lambda` included."""
    for name in re.findall(r"(\w+) \^ (?:\( [^()]* \)|\w+) \(", " ".join(tokens)):
        if ALIASES.get(name, name) in RULES:
            raise ValueError(f"a power of {name} is ambiguous; write it as in {name}(x)^2")
    _check_neighbours(tokens)
    if "=" in tokens and tokens[tokens.index("=") - 1] == ")":
        raise ValueError("the left of = must be one name: write f = x^2 for f(x) = x^2")
    python = {"^": "**", "[": "(", "{": "(", "]": ")", "}": ")"}
    words = [f"t{i}" if _is_operand(t) else python.get(t, t) for i, t in enumerate(tokens)]
    try:
        return ast.parse(" ".join(words)).body[0]
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except SyntaxError as error:
        position = " ".join(words)[: max((error.offset or 1) - 1, 0)].count(" ")
        near = " ".join(tokens[max(position - 3, 0) : position + 3])
        raise ValueError(f"cannot read the formula near {near!r}") from None


class _Reader:
    """Walks the syntax tree and applies table entries: numbers give numbers, Values give Values."""

    def __init__(self) -> None:
        self.variables: dict[str, Value] = {}
        self.named: dict[str, Value] = {}
        self.tokens: list[str] = []

    def define(self, name: str, result: Value | float) -> Value:
        key = _plain(name)
        if key in self.named:
            raise ValueError(f"{name} is given a value twice")
        if not isinstance(result, Value):
            result = self.variables[name] = Value(result)
        result.label = result.label or name
        self.named[key] = result
        return result

    def run(self, text: str) -> Value:
        statements = _statements(text)
        if not statements:
            raise ValueError("the formula is empty")
        for self.tokens in statements:
            match _syntax_tree(self.tokens):
                case ast.Assign(targets=[ast.Name() as target], value=value) if self.is_name(
                    target
                ):
                    result = self.define(self.token(target), self.evaluate(value))
                case ast.Expr(value=value) if self.tokens is statements[-1]:
                    result = self.evaluate(value)
                case ast.Expr():
                    unused = " ".join(self.tokens)
                    raise ValueError(f"{unused!r} is never used; name it, as in u = a*b; u + 1")
                case _:
                    raise ValueError("the left of = must be one name, as in u = a*b")
        return result if isinstance(result, Value) else constant(result)

    def token(self, node: ast.Name) -> str:
        return self.tokens[int(node.id[1:])]

    def is_name(self, node: ast.Name) -> bool:
        return bool(re.fullmatch(NAME, self.token(node)))

    def evaluate(self, node: ast.expr, depth: int = 0) -> Any:
        if depth > 2 * MAX_NESTING:  # one level of brackets can hold a call and an operator
            raise _too_deep()
        match node:
            case ast.Name():
                return self.look_up(self.token(node))
            case ast.UnaryOp(op=sign, operand=operand):
                result = self.evaluate(operand, depth + 1)
                return -result if isinstance(sign, ast.USub) else result
            case ast.BinOp():
                return self.chain(node, depth)
            case ast.Call(func=ast.Name() as function, args=arguments, keywords=[]):
                return self.call(self.token(function), arguments, depth + 1)
            case ast.Compare():
                raise ValueError("a comparison belongs in where, as in where(x > 0, x, 0)")
            case ast.Tuple(elts=[_, *_]):
                raise ValueError("a comma only separates a function's inputs; write 1.5 for 1,5")
        raise ValueError(f"cannot read {' '.join(self.tokens)[:60]!r} as a formula")

    def chain(self, node: ast.expr, depth: int) -> Any:
        """`a + b + c + ...` leans left as far as it is long, so a loop reads it."""
        links = []
        while isinstance(node, ast.BinOp) and not self.is_exponential(node):
            links.append(node)
            node = node.left
        if isinstance(node, ast.BinOp):
            result = table.exp(self.evaluate(node.right, depth + 1))
        else:
            result = self.evaluate(node, depth)
        for link in reversed(links):
            result = OPERATORS[type(link.op)](result, self.evaluate(link.right, depth + 1))
        return result

    def is_exponential(self, node: ast.BinOp) -> bool:
        is_e = isinstance(node.left, ast.Name) and self.token(node.left) == "e"
        return is_e and isinstance(node.op, ast.Pow) and "e" not in self.named

    def look_up(self, token: str) -> Value | float:
        if token in self.named:
            return self.named[token]
        if token in ("pi", "π"):
            return math.pi
        if re.fullmatch(NUMBER, token):
            if math.isinf(float(token)):
                raise ValueError(f"{token} is too large for a float")
            return float(token)
        if token in RULES:
            raise ValueError(
                f"{token} is a function; write {token}(x), or {token}(x)^2 for a power"
            )
        hint = ", or write exp(1) for Euler's number" if token == "e" else ""
        if len(token) > 1 and all(letter in self.named for letter in token):
            hint = f", or write {'*'.join(token)} for a product"
        raise ValueError(f"{token} has no value; give it one, as in {token}=1{hint}")

    def call(self, name: str, arguments: list[ast.expr], depth: int) -> Any:
        if name in self.named or name in ("pi", "π"):
            raise ValueError(
                f"{name} is a variable, not a function; for a product write {name}*(...)"
            )
        if name == "where":
            return self.where(arguments, depth)
        rule = RULES.get(ALIASES.get(name, name))
        if rule is None or rule is table.dot:
            known = sorted({*RULES, *ALIASES} - {"add", "sub", "mul", "truediv", "neg", "dot"})
            raise ValueError(f"unknown function {name}; the functions are {', '.join(known)}")
        inputs = [self.evaluate(argument, depth) for argument in arguments]
        if rule.name in DEFAULTS and len(inputs) == 1:
            inputs.append(DEFAULTS[rule.name])
        if rule in (table.maximum, table.minimum) and len(inputs) > 2:
            return reduce(rule, inputs)
        if len(inputs) != (rule.arity or max(len(inputs), 1)):
            raise ValueError(
                f"{name} takes {rule.arity or 'one or more'} input(s), not {len(inputs)}"
            )
        return rule(*inputs)

    def where(self, arguments: list[ast.expr], depth: int) -> Any:
        match arguments:
            case [ast.Compare(left=left, ops=[test], comparators=[right]), a, b]:
                sides = self.evaluate(left, depth), self.evaluate(right, depth)
                holds = COMPARISONS[type(test)](*sides)
                # The other branch may be outside its domain, but a mistyped name is still wrong.
                with suppress(ArithmeticError):
                    self.evaluate(b if holds else a, depth)
                return where(
                    holds, lambda: self.evaluate(a, depth), lambda: self.evaluate(b, depth)
                )
        raise ValueError("where takes a comparison and two results, as in where(x > 0, x, 0)")
