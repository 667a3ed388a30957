"""From tokens to statements and their syntax trees, refusing whatever has two readings."""

import ast
import re
from collections.abc import Container

from stepgrad.autograd.reading.known_names import function_named
from stepgrad.autograd.reading.shorthand import Products, without_bars
from stepgrad.autograd.reading.tokens import BRACKETS, FormulaError, Token, tokens_of

MAX_NESTING = 50
INFIX = {"**", *"+-*/^="}


def statements_of(text: str) -> list[list[Token]]:
    """The tokens of each statement, with the brackets checked."""
    lines: list[list[Token]] = [[]]
    opened: list[Token] = []
    for token in tokens_of(text):
        if token in BRACKETS:
            opened.append(token)
            if len(opened) > MAX_NESTING:
                raise too_deep(token)
        elif token in BRACKETS.values() and not (opened and BRACKETS[opened.pop()] == token):
            raise FormulaError(f"the bracket {token!r} has no partner", token)
        if token != "\n":
            lines[-1].append(token)
        unfinished = opened or (lines[-1] and lines[-1][-1] in INFIX)
        if token in (";", "\n") and not unfinished:
            lines.append([])
    if opened:
        raise FormulaError(f"the bracket {opened[-1]!r} is never closed", opened[-1])
    statements: list[list[Token]] = []
    for line in filter(None, lines):
        if statements and _continues(statements[-1], line):
            statements[-1] += line
        else:
            statements.append(line)
    trimmed = [tokens[:-1] if tokens[-1] == ";" else tokens for tokens in statements]
    return [tokens for tokens in trimmed if tokens]


def _continues(statement: list[Token], line: list[Token]) -> bool:
    """A line that starts with an operator goes on from the last, but not `-u` after `u = ...`."""
    uses_result = statement[1:2] == ["="] and statement[0] in line
    stands_alone = line[0] in "+-" and uses_result
    return line[0] in INFIX and statement[-1] != ";" and not stands_alone


def too_deep(*tokens: Token) -> FormulaError:
    message = f"the formula is nested too deeply; the limit is {MAX_NESTING} levels"
    return FormulaError(message, *tokens)


def _check_powers_of_functions(tokens: list[Token], names: Container[str]) -> None:
    """Refuse `sin^2 x`, `sin²(x)` and `sin^{-1} x`. A variable named `max` may have a power."""
    power = r"(\S+) (?:\^|\*\*) ([-+] )?([(\[{] [^()\[\]{}]* [)\]}]|[\w.]+) (?=[\w.(\[{])"
    spaced = " ".join(tokens)
    for found in re.finditer(power, spaced):
        name, sign, exponent = found.groups("")
        if function_named(name) and name not in names:
            exponent = (sign + exponent.strip("()[]{}")).replace(" ", "")
            shown = exponent if Token(exponent).is_operand else f"({exponent})"
            caution = f", which is 1/{name}(x) and not the inverse" if exponent == "-1" else ""
            first, end = (spaced.count(" ", 0, at) for at in found.span())
            raise FormulaError(
                f"a power of {name} is ambiguous; write it as in {name}(x)^{shown}{caution}",
                *tokens[first:end],
            )


def in_full(tokens: list[Token], variables: Container[str], names: set[str]) -> list[Token]:
    """A statement with nothing left out. `names` are the variables and the results so far."""
    if "=" in tokens and tokens[(at := tokens.index(Token("="))) - 1] == ")":
        message = "the left of = must be one name: write f = x^2 for f(x) = x^2"
        raise FormulaError(message, *tokens[:at])
    tokens = without_bars(tokens, names)
    _check_powers_of_functions(tokens, names)
    return Products(tokens, variables, {x for x in names if x not in variables}).spelled_out()


def syntax_tree(tokens: list[Token]) -> ast.stmt:
    """Python parses a copy in which token 7 is `t7`, so any name will do, `lambda` included."""
    python = {"^": "**", "[": "(", "{": "(", "]": ")", "}": ")"}
    words = " ".join(f"t{i}" if t.is_operand else python.get(t, t) for i, t in enumerate(tokens))
    try:
        tree = ast.parse(words).body[0]
    except (RecursionError, MemoryError):
        raise too_deep(*tokens) from None
    except SyntaxError as error:
        position = words[: max((error.offset or 1) - 1, 0)].count(" ")
        near = " ".join(tokens[max(position - 3, 0) : position + 3])
        raise FormulaError(f"cannot read the formula near {near!r}", tokens[position]) from None
    # From here on, a node's offsets count tokens.
    token_at = [at for at, word in enumerate(words.split(" ")) for _ in f"{word} "]
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            node.col_offset = token_at[node.col_offset]
            node.end_col_offset = token_at[node.end_col_offset or 0] + 1
    return tree
