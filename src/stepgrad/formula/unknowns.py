"""A formula whose variables have no numbers."""

from typing import Any, NamedTuple

from stepgrad.autograd.derivatives.expressions import Expression, lifted, symbol
from stepgrad.autograd.notation.convention import Written
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.reading.building import Reader
from stepgrad.autograd.reading.known_names import PI, function_named
from stepgrad.autograd.reading.softmax_names import stem_of
from stepgrad.autograd.reading.tokens import FormulaError, Token, plain
from stepgrad.autograd.reading.values import MAX_LENGTH


class Unknowns(NamedTuple):
    """`named` has the statements' results, and `name` is the last one's, if it has any."""

    output: Expression
    name: str
    variables: dict[str, Expression]
    named: dict[str, Expression]
    written: Written


def without_numbers(text: str) -> Unknowns | None:
    """None if it has no variable, or gives one a number itself, as in `x = 2; x*y`."""
    reader = _UnknownsReader()
    if len(text) <= MAX_LENGTH:
        reader.run(text)
    if reader.has_numbers or not reader.unknowns:
        return None
    results = dict(reader.results)
    name = next((x for x in reversed(results) if results[x] is reader.last), "")
    written = Written(reader.typed, reader.spellings)
    return Unknowns(lifted(reader.last), name, reader.unknowns, results, written)


def unknown_names(text: str) -> list[str]:
    """The variables that need a number, in the order of their first use."""
    reader = _UnknownsReader()
    if len(text) <= MAX_LENGTH:
        reader.run(text)
    return list(reader.unknowns)


class _UnknownsReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self.unknowns: dict[str, Expression] = {}
        self.results: dict[str, Expression] = {}
        self.has_numbers, self.last = False, lifted(0)

    def evaluate(self, node: Any, depth: int = 0) -> Any:
        self.last = super().evaluate(node, depth)
        return self.last

    def define(self, name: Token, result: Any) -> Any:
        if plain(name) in self.named:
            raise FormulaError(f"{name} is given a value twice, or after it is used", name)
        if not isinstance(result, Expression):
            self.has_numbers, self.variables[name] = True, result
            result = symbol(Name(str(name)))
        self.named[plain(name)] = self.results[str(name)] = result
        return result

    def look_up(self, token: Token) -> Any:
        is_new = token.is_name and token not in (*self.named, *PI)
        if is_new and not function_named(token) and stem_of(token) not in self.several:
            name = str(token)
            self.named[name] = self.unknowns[name] = symbol(Name(name))  # type: ignore[assignment]
            self.variables[name] = self.named[name]
        return super().look_up(token)
