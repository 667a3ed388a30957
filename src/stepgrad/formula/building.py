"""From a formula and its variables to a graph of Values. Nothing in it is ever run as Python."""

import ast
import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.value import Value, constant
from stepgrad.formula.syntax import (
    ALIASES,
    MAX_NESTING,
    NAME,
    NUMBER,
    plain,
    statements_of,
    syntax_tree,
    too_deep,
)

MAX_LENGTH = 2000

UNLISTED = {"add", "sub", "mul", "truediv", "neg", "dot", "copy"}  # among the known functions
DEFAULTS = {"leaky_relu": 0.01, "elu": 1.0}
OPERATORS: dict[type, Any] = {
    ast.Add: table.add,
    ast.Sub: table.sub,
    ast.Mult: table.mul,
    ast.Div: table.truediv,
    ast.Pow: table.power,
}
COMPARISONS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


@dataclass
class Formula:
    """`variables` are the leaves, by their names as typed; `named` adds the statements' results."""

    output: Value
    variables: dict[str, Value]
    named: dict[str, Value]

    def find(self, name: str) -> Value:
        key = plain(name).strip()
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
        if not re.fullmatch(NAME, plain(name)) or "=" in number:
            raise ValueError(f"expected a variable such as x=2, not '{name}={number}'")
    return list(zip(parts[::2], numbers, strict=True))


class _Reader:
    """Walks the syntax tree and applies table entries: numbers give numbers, Values give Values."""

    def __init__(self) -> None:
        self.variables: dict[str, Value] = {}
        self.named: dict[str, Value] = {}
        self.tokens: list[str] = []

    def define(self, name: str, result: Value | float) -> Value:
        key = plain(name)
        if key in self.named:
            raise ValueError(f"{name} is given a value twice")
        if not isinstance(result, Value):
            result = self.variables[name] = Value(result)
        result.label = result.label or name
        self.named[key] = result
        return result

    def run(self, text: str) -> Value:
        statements = statements_of(text)
        if not statements:
            raise ValueError("the formula is empty")
        for self.tokens in statements:
            match syntax_tree(self.tokens):
                case ast.Assign(targets=[ast.Name() as name], value=value) if self.is_name(name):
                    result = self.define(self.token(name), self.evaluate(value))
                case ast.Expr(value=value) if self.tokens is statements[-1]:
                    result = self.evaluate(value)
                case ast.Expr():
                    unused = " ".join(self.tokens)
                    raise ValueError(f"{unused!r} is never used; name it, as in u = a*b; u + 1")
                case _:
                    raise ValueError("the left of = must be one name, as in u = a*b")
        self.refuse_unused(statements)
        return result if isinstance(result, Value) else constant(result)

    def refuse_unused(self, statements: list[list[str]]) -> None:
        """The output is the last statement. An unused variable shows, with its gradient of 0."""
        used = {token for tokens in statements[:-1] for token in tokens[2:]} | {*statements[-1]}
        for name, *rest in statements[:-1]:
            if name not in used and name not in self.variables:
                raise ValueError(
                    f"{' '.join([name, *rest])[:60]!r} is never used: the result is the last "
                    f"statement, so use {name} there or leave it out"
                )

    def token(self, node: ast.Name) -> str:
        return self.tokens[int(node.id[1:])]

    def is_name(self, node: ast.Name) -> bool:
        return bool(re.fullmatch(NAME, self.token(node)))

    def evaluate(self, node: ast.expr, depth: int = 0) -> Any:
        if depth > 2 * MAX_NESTING:  # one level of brackets can hold a call and an operator
            raise too_deep()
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
            known = sorted({*RULES, *ALIASES, "where"} - UNLISTED)
            raise ValueError(f"unknown function {name}; the functions are {', '.join(known)}")
        inputs = [self.evaluate(argument, depth) for argument in arguments]
        if rule.name in DEFAULTS and len(inputs) == 1:
            inputs.append(DEFAULTS[rule.name])
        if rule in (more_rules.maximum, more_rules.minimum) and len(inputs) > 2:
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
