"""From a formula and its variables to a graph of Values. Nothing in it is ever run as Python."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

from stepgrad.autograd.graph.textbook import keep_labels
from stepgrad.autograd.notation.convention import WRITTEN, Written
from stepgrad.autograd.reading.evaluating import Evaluator, logits_of
from stepgrad.autograd.reading.softmax_names import output_names
from stepgrad.autograd.reading.syntax import (
    in_full,
    statements_of,
    syntax_tree,
)
from stepgrad.autograd.reading.tokens import FormulaError, Token, plain
from stepgrad.autograd.reading.values import MAX_LENGTH, split_values
from stepgrad.autograd.value import Value, constant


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
    reader = Reader()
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
    if type(number) is float and isfinite(number):
        return number + 0.0
    try:
        return parse(str(number)).output.data
    except FormulaError as error:
        place = Token("", error.start, error.end)
        raise FormulaError(f"{name}={number} is not a number: {error}", place) from None


class Reader(Evaluator):
    """Runs the statements in turn, and gives their results their names."""

    def __init__(self) -> None:
        super().__init__()
        self.variables: dict[str, Value] = {}
        self.leaves: Mapping[str, Value] = {}
        self.typed = ""  # the statements on one line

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
            inputs = ["".join(self.place(x)) for x in logits_of(call)]
            names = self.several[stem] = [*map(stem.beside, output_names(stem, inputs, used))]
        if is_last:
            message = f"the result must be one number; go on, as in ...; L = -ln({names[0]})"
            raise FormulaError(message, *self.place(call))
        for name, output in zip(names, outputs, strict=True):
            self.define(name, output)
        keep_labels(outputs)
        return names


def _right_side(tokens: list[Token]) -> list[Token]:
    return tokens[tokens.index(Token("=")) + 1 :] if "=" in tokens else tokens


def _as_typed(text: str, tokens: list[Token]) -> str:
    typed = text[tokens[0].start : tokens[-1].end]
    return "".join(filter(str.isprintable, " ".join(typed.split())))
