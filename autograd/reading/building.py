"""From a formula and its variables to a graph of Values. Nothing in it is ever run as Python."""

import ast
import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeGuard

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import Expression, lifted, symbol
from stepgrad.autograd.graph.rounding import without_noise
from stepgrad.autograd.graph.softmax import softmax
from stepgrad.autograd.graph.textbook import keep_labels
from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.machinery.comparisons import Truth, note_choice, where
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.convention import WRITTEN, Written
from stepgrad.autograd.reading.functions import PI, function_named, function_names
from stepgrad.autograd.reading.softmax import output_names, stem_of
from stepgrad.autograd.reading.syntax import (
    MAX_NESTING,
    in_full,
    statements_of,
    syntax_tree,
    too_deep,
)
from stepgrad.autograd.reading.tokens import FormulaError, Token, plain
from stepgrad.autograd.reading.values import MAX_LENGTH, split_values
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, constant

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

    def mark_as_data(self, names: Sequence[str]) -> None:
        """These variables take no gradient."""
        for name in names:
            if (value := self.find(name)).rule:
                raise ValueError(f"{name} is worked out from others, so it cannot be data")
            value.role = "constant"
        self.variables = {name: x for name, x in self.variables.items() if x.role != "constant"}

    def find(self, name: str) -> Value:
        key = plain(name).strip()
        if key not in self.named:
            raise ValueError(f"there is no variable {name}; the names are {', '.join(self.named)}")
        return self.named[key]


class _Undefined(FormulaError, NumericalError):
    """It can be read, but is outside a function's domain."""


def parse(
    text: str,
    assignments: Mapping[str, float | str] | Sequence[str] = (),
    leaves: Mapping[str, Value] | None = None,
) -> Formula:
    """The graph of `text`, with variables set by `{"x": 2, "t": "pi/4"}` or `["x=2", "t=pi/4"]`.

    Walkthroughs of its output are headed by `text`, and spell functions as it does.
    With the `leaves` of an earlier graph, it is built again on those Values as they now are.
    """
    if len(text) > MAX_LENGTH:
        message = f"the formula has {len(text)} characters; the limit is {MAX_LENGTH}"
        raise FormulaError(message, Token("", MAX_LENGTH, len(text)))
    reader = _Reader()
    reader.leaves = leaves or {}
    pairs = assignments.items() if isinstance(assignments, Mapping) else split_values(assignments)
    for name, number in pairs:
        try:
            reader.define(Token(name), _number(name, number))
        except FormulaError as error:
            error.variable = name
            raise
    output = reader.run(text)
    WRITTEN[output] = Written(reader.typed, reader.spellings)
    return Formula(output, reader.variables, reader.named)


def _number(name: str, number: float | str) -> float:
    try:
        return parse(str(number)).output.data
    except FormulaError as error:
        place = Token("", error.start, error.end)
        raise FormulaError(f"{name}={number} is not a number: {error}", place) from None


class _Reader:
    """Walks the syntax tree and applies table entries: numbers give numbers, Values give Values."""

    def __init__(self) -> None:
        self.variables: dict[str, Value] = {}
        self.named: dict[str, Value] = {}
        self.leaves: Mapping[str, Value] = {}
        self.tokens: list[Token] = []
        self.typed = ""  # the statements on one line
        self.spellings: dict[str, str] = {}
        self.several: dict[str, list[Token]] = {}  # p -> p0, p1, ..., after p = softmax(...)

    def define(self, name: Token, result: Value | float) -> Value:
        key = plain(name)
        if key in self.named or key in self.several:
            raise FormulaError(f"{name} is given a value twice", name)
        if not isinstance(result, Value):
            result = self.variables[str(name)] = self.leaves.get(name, Value(result))
        result.label = result.label or str(name)
        self.named[key] = result
        return result

    def run(self, text: str) -> Value:
        statements = statements_of(text)
        if not statements:
            raise FormulaError("the formula is empty")
        self.typed = "; ".join(_as_typed(text, tokens) for tokens in statements)
        used = {x for tokens in statements[:-1] for x in _right_side(tokens)} | {*statements[-1]}
        unused = []
        for tokens in statements:
            self.tokens = in_full(tokens, {*map(plain, self.variables)}, {*self.named})
            is_last = tokens is statements[-1]
            match syntax_tree(self.tokens):
                case ast.Assign(targets=[left], value=right) if self.is_softmax(right):
                    names = self.name_outputs(left, right, used, is_last)
                case ast.Assign(targets=[ast.Name() as left], value=right) if self.is_name(left):
                    names = [self.token(left)]
                    result = self.define(names[0], self.evaluate(right))
                case ast.Expr(value=value) if is_last:
                    names, result = [], self.evaluate(value)
                case ast.Expr():
                    message = "is never used; name it, as in u = a*b; u + 1"
                    raise FormulaError(f"{' '.join(tokens)[:60]!r} {message}", *tokens)
                case _:
                    raise FormulaError("the left of = must be one name, as in u = a*b", *tokens)
            # An unused variable shows, with its gradient of 0.
            if not is_last and used.isdisjoint(names) and names[0] not in self.variables:
                unused.append((names[0], tokens))
        for name, tokens in unused:
            raise FormulaError(
                f"{' '.join(tokens)[:60]!r} is never used: the result is the last statement, "
                f"so use {name} there or leave it out",
                *tokens,
            )
        return constant(result) if isinstance(result, float) else result

    def token(self, node: ast.Name) -> Token:
        return self.tokens[node.col_offset]

    def is_name(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.token(node).is_name

    def place(self, node: ast.expr) -> list[Token]:
        return self.tokens[node.col_offset : node.end_col_offset]

    def apply(self, rule: Rule, inputs: Sequence[Any], node: ast.expr) -> Any:
        try:
            is_plain = all(isinstance(x, float) for x in inputs)
            return without_noise(rule, inputs) if is_plain else rule(*inputs)
        except NumericalError as error:
            raise _Undefined(str(error), *self.place(node)) from None

    def evaluate(self, node: ast.expr, depth: int = 0) -> Any:
        if depth > 2 * MAX_NESTING:  # one level of brackets can hold a call and an operator
            raise too_deep(*self.place(node))
        match node:
            case ast.Name():
                return self.look_up(self.token(node))
            case ast.UnaryOp(op=sign, operand=operand):
                result = self.evaluate(operand, depth + 1)
                return -result if isinstance(sign, ast.USub) else result
            case ast.BinOp():
                return self.chain(node, depth)
            case ast.Call(func=call, args=index, keywords=[]) if self.is_softmax(call):
                return self.one_output(call, index, depth)
            case ast.Call(func=ast.Name() as function, keywords=[]):
                return self.call(self.token(function), node, depth + 1)
            case ast.Compare():
                message = "a comparison belongs in where, as in where(x > 0, x, 0)"
            case ast.Tuple(elts=[_, *_]):
                message = "a comma only separates a function's inputs; write 1.5 for 1,5"
            case _:
                message = f"cannot read {' '.join(self.tokens)[:60]!r} as a formula"
        raise FormulaError(message, *self.place(node))

    def chain(self, node: ast.expr, depth: int) -> Any:
        """`a + b + c + ...` leans left as far as it is long, so a loop reads it."""
        links = []
        while isinstance(node, ast.BinOp) and not self.is_exponential(node):
            links.append(node)
            node = node.left
        if isinstance(node, ast.BinOp):
            self.spellings["e^"] = "e^"
            result = self.apply(table.exp, [self.evaluate(node.right, depth + 1)], node)
        else:
            result = self.evaluate(node, depth)
        for link in reversed(links):
            inputs = [result, self.evaluate(link.right, depth + 1)]
            result = self.apply(OPERATORS[type(link.op)], inputs, link)
        return result

    def is_exponential(self, node: ast.BinOp) -> bool:
        is_e = isinstance(node.left, ast.Name) and self.token(node.left) == "e"
        return is_e and isinstance(node.op, ast.Pow) and "e" not in self.named

    def look_up(self, token: Token) -> Value | float:
        if token in self.named:
            return self.named[token]
        if token in PI:
            return math.pi
        if token.is_number:
            if math.isinf(float(token)):
                raise FormulaError(f"{token} is too large for a float", token)
            return float(token)
        if names := self.several.get(stem_of(token)):
            message = f"the outputs of that softmax are {', '.join(names)}; use one of them"
            raise FormulaError(message, token)
        if function_named(token):
            message = f"{token} is a function; write {token}(x), or {token}(x)^2 for a power"
            raise FormulaError(message, token)
        hint = ", or write exp(1) for Euler's number" if token == "e" else ""
        factors = re.findall(r"[^\W\d]\d*", token)
        if "".join(factors) == token and all(factor in self.named for factor in factors):
            hint = f", or write {'*'.join(factors)} for a product"
        raise FormulaError(f"{token} has no value; give it one, as in {token}=1{hint}", token)

    def call(self, name: Token, node: ast.Call, depth: int) -> Any:
        if name in self.named:
            message = f"{name} is a variable, not a function; for a product write {name}*(...)"
            raise FormulaError(message, name)
        if (known := function_named(name)) is None:
            message = f"unknown function {name}; the functions are {', '.join(function_names())}"
            raise FormulaError(message, name)
        if known == "where":
            return self.where(node, depth)
        if known not in RULES:
            message = f"{name} has several outputs: write {name}(a, b)[0], or p = {name}(a, b); p0"
            raise FormulaError(message, *self.place(node))
        rule = RULES[known]
        if rule.symbol.isidentifier() and rule is not table.total:  # sum(a, b) shows as a + b
            self.spellings.setdefault(rule.symbol, str(name))
        inputs = [self.evaluate(argument, depth) for argument in node.args]
        if rule.name in DEFAULTS and len(inputs) == 1:
            inputs.append(DEFAULTS[rule.name])
        if rule in (more_rules.maximum, more_rules.minimum) and len(inputs) > 2:
            return reduce(rule, inputs)
        if len(inputs) != (rule.arity or max(len(inputs), 1)):
            message = f"{name} takes {rule.arity or 'one or more'} input(s), not {len(inputs)}"
            raise FormulaError(message, *self.place(node))
        return self.apply(rule, inputs, node)

    def unevaluated(self, node: ast.expr, depth: int) -> Any:
        """The formula of a branch that is not taken, and so may be outside its domain."""
        named = self.named
        self.named = {key: symbol(x) if isinstance(x, Value) else x for key, x in named.items()}  # type: ignore[misc]
        try:
            return lifted(self.evaluate(node, depth))
        except ArithmeticError:
            return ...
        finally:
            self.named |= named  # and any names that it has met for the first time

    def where(self, node: ast.Call, depth: int) -> Any:
        match node.args:
            case [ast.Compare(left=left, ops=[test], comparators=[right]), a, b]:
                sides = self.evaluate(left, depth), self.evaluate(right, depth)
                holds = COMPARISONS[type(test)](*sides)
                if isinstance(holds, Expression):
                    return holds.select_branch(self.evaluate(a, depth), self.evaluate(b, depth))
                skipped = self.unevaluated(b if holds else a, depth)
                result = where(
                    holds, lambda: self.evaluate(a, depth), lambda: self.evaluate(b, depth)
                )
                if isinstance(holds, Truth):
                    note_choice(result, holds.test, skipped)
                return result
        message = "where takes a comparison and two results, as in where(x > 0, x, 0)"
        raise FormulaError(message, *self.place(node))

    # Softmax, the one function with several outputs

    def is_softmax(self, node: ast.expr) -> TypeGuard[ast.Call]:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return False
        name = self.token(node.func)
        return function_named(name) == "softmax" and "softmax" not in RULES and not node.keywords

    def softmax(self, node: ast.Call, depth: int) -> list[Value]:
        if len(_logits(node)) < 2:
            message = "softmax takes two or more inputs, as in softmax(a, b, c)"
            raise FormulaError(message, *self.place(node))
        logits = [self.evaluate(x, depth + 1) for x in _logits(node)]
        if any(isinstance(z, Expression) for z in logits):
            powers = [table.exp(lifted(z)) for z in logits]  # type: ignore[call-overload]
            return [power / table.total(*powers) for power in powers]
        try:
            return softmax(logits)
        except NumericalError as error:
            raise _Undefined(str(error), *self.place(node)) from None

    def name_outputs(
        self, left: ast.expr, call: ast.Call, used: set[Token], is_last: bool
    ) -> list[Token]:
        outputs = self.softmax(call, 0)
        targets = left.elts if isinstance(left, ast.Tuple) else [left]
        if len(targets) not in (1, len(outputs)) or not all(map(self.is_name, targets)):
            message = f"this softmax has {len(outputs)} outputs: give one name, or {len(outputs)}"
            raise FormulaError(message, *self.place(left))
        names = [self.tokens[target.col_offset] for target in targets]
        if len(names) == 1:
            stem = names[0]
            if stem in self.named:
                raise FormulaError(f"{stem} is given a value twice", stem)
            inputs = ["".join(self.place(x)) for x in _logits(call)]
            names = self.several[stem] = [*map(stem.beside, output_names(stem, inputs, used))]
        if is_last:
            message = f"the result must be one number; go on, as in ...; L = -ln({names[0]})"
            raise FormulaError(message, *self.place(call))
        for name, output in zip(names, outputs, strict=True):
            self.define(name, output)
        keep_labels(outputs)
        return names

    def one_output(self, call: ast.Call, index: list[ast.expr], depth: int) -> Value:
        """softmax(a, b, c)[0]"""
        outputs = {str(at): x for at, x in enumerate(self.softmax(call, depth))}
        place = [token for part in index for token in self.place(part)]
        if len(place) != 1 or place[0] not in outputs:
            message = f"the outputs of this softmax are [0] to [{len(outputs) - 1}]"
            raise FormulaError(message, *place or self.place(call))
        return outputs[place[0]]


def _logits(call: ast.Call) -> list[ast.expr]:
    """Of softmax(a, b) or softmax([a, b])."""
    match call.args:
        case [ast.Tuple(elts=logits)]:
            return logits
    return call.args


def _right_side(tokens: list[Token]) -> list[Token]:
    return tokens[tokens.index(Token("=")) + 1 :] if "=" in tokens else tokens


def _as_typed(text: str, tokens: list[Token]) -> str:
    typed = text[tokens[0].start : tokens[-1].end]
    return "".join(filter(str.isprintable, " ".join(typed.split())))
