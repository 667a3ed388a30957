"""The value of one side of a statement, from its syntax tree and the rule table."""

import ast
import math
import operator
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeGuard

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import Expression, lifted, symbol
from stepgrad.autograd.graph.rounding import without_noise
from stepgrad.autograd.graph.softmax import softmax
from stepgrad.autograd.machinery.base import RULES
from stepgrad.autograd.machinery.comparisons import Truth, note_choice, where
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.reading.known_names import PI, function_named, function_names
from stepgrad.autograd.reading.softmax_names import stem_of
from stepgrad.autograd.reading.syntax import (
    MAX_NESTING,
    too_deep,
)
from stepgrad.autograd.reading.tokens import FormulaError, Token
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

DEFAULTS = {"leaky_relu": 0.01, "elu": 1.0}
OPERATORS: dict[type, Any] = {
    ast.Add: table.add,
    ast.Sub: table.sub,
    ast.Mult: table.mul,
    ast.Div: table.truediv,
    ast.Pow: table.power,
}
COMPARISONS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


class _Undefined(FormulaError, NumericalError):
    """It can be read, but is outside a function's domain."""


class Evaluator:
    """Walks the syntax tree and applies table entries: numbers give numbers, Values give Values."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []  # of the statement at hand
        self.named: dict[str, Value] = {}
        self.several: dict[str, list[Token]] = {}  # p -> p0, p1, ..., after p = softmax(...)
        self.spellings: dict[str, str] = {}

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
        if len(logits_of(node)) < 2:
            message = "softmax takes two or more inputs, as in softmax(a, b, c)"
            raise FormulaError(message, *self.place(node))
        logits = [self.evaluate(x, depth + 1) for x in logits_of(node)]
        if any(isinstance(z, Expression) for z in logits):
            powers = [table.exp(lifted(z)) for z in logits]  # type: ignore[call-overload]
            return [power / table.total(*powers) for power in powers]
        try:
            return softmax(logits)
        except NumericalError as error:
            raise _Undefined(str(error), *self.place(node)) from None

    def one_output(self, call: ast.Call, index: list[ast.expr], depth: int) -> Value:
        """softmax(a, b, c)[0]"""
        outputs = {str(at): x for at, x in enumerate(self.softmax(call, depth))}
        place = [token for part in index for token in self.place(part)]
        if len(place) != 1 or place[0] not in outputs:
            message = f"the outputs of this softmax are [0] to [{len(outputs) - 1}]"
            raise FormulaError(message, *place or self.place(call))
        return outputs[place[0]]


def logits_of(call: ast.Call) -> list[ast.expr]:
    """Of softmax(a, b) or softmax([a, b])."""
    match call.args:
        case [ast.Tuple(elts=logits)]:
            return logits
    return call.args
