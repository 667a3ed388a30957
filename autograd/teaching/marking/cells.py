"""A hand calculation as cells: each is one number, worked out from earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import count
from math import nan
from operator import attrgetter

from stepgrad.autograd.derivatives.expressions import Expression
from stepgrad.autograd.graph.rounding import added_up
from stepgrad.autograd.rule import Rule

Function = Callable[..., float]
in_order = attrgetter("index")
_made = count()


def times(a: float, b: float) -> float:
    """A path that is switched off gives 0, even beside a NaN."""
    return a * b if a and b else 0.0


def added(*terms: float) -> float:
    return added_up(terms)


def either(*ways: float) -> float:
    """One number by several formulas, as with 1 − y² and sech²(x). The first is the one on show."""
    return ways[0]


def attempted(function: Function, numbers: Iterable[float]) -> float:
    try:
        return float(function(*numbers))
    except Exception:  # a user's rule can fail in any way on a learner's numbers
        return nan


class Cell:
    """function  None for a given number
    number    the right one
    is_fixed  whether no variable can change it, as with the 1 in the derivative of a + b
    is_step   whether it is a value or a derivative, and not just a part of one's formula
    """

    __slots__ = ("function", "index", "inputs", "is_fixed", "is_step", "number", "users")

    def __init__(
        self, function: Function | None, inputs: Sequence[Cell] = (), number: float | None = None
    ) -> None:
        self.index, self.function, self.inputs = next(_made), function, tuple(inputs)
        if number is None:
            assert function
            number = attempted(function, [x.number for x in inputs])
        self.number: float = number
        self.is_fixed = True
        self.is_step = False
        self.users: list[Cell] = []
        for x in inputs:
            x.users.append(self)
            self.is_fixed &= x.is_fixed


def given(number: float, varies: bool = False) -> Cell:
    cell = Cell(None, (), number)
    cell.is_fixed = not varies
    return cell


def step(function: Function, inputs: Sequence[Cell], number: float | None = None) -> Cell:
    cell = Cell(function, inputs, number)
    cell.is_step = True
    return cell


def spelled_out(formula: Expression, symbols: Mapping[object, Cell]) -> Cell:
    """A cell for each operation of a formula, as a learner may round after each."""
    if formula.op == "symbol" and formula.key in symbols:
        return symbols[formula.key]
    if not isinstance(formula.op, Rule):
        return given(nan if formula.number is None else float(formula.number))
    parts = [spelled_out(x, symbols) for x in formula.parts]
    return Cell(function_of(formula.op), parts)


def function_of(rule: Rule) -> Function:
    own: dict[str, Function] = {"add": added, "total": added, "mul": times}
    return own.get(rule.name, rule.forward)


def behind(cell: Cell, stop: Container[Cell] = (), too: Container[Cell] = ()) -> list[Cell]:
    """In order, `cell` and all that it is worked out from, but nothing in `stop` or in `too`."""
    found, stack = {cell}, [cell]
    while stack:
        for x in stack.pop().inputs:
            if x not in found and x not in stop and x not in too:
                found.add(x)
                stack.append(x)
    return sorted(found, key=in_order)
