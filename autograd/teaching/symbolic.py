"""`symbolic`: gradients as formulas, true on every branch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stepgrad.autograd import table
from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.derivatives.expressions import (
    DEEPEST,
    UNKNOWN,
    ZERO,
    Expression,
    NoFormula,
    applied,
    derivatives,
    in_order,
    lifted,
    operation,
    replaced,
    require_short,
    symbol,
)
from stepgrad.autograd.derivatives.simplifying import Simplifier
from stepgrad.autograd.derivatives.tidying import tidied
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import parameter_name
from stepgrad.autograd.value import Value

MAX_PARTS = 1000  # of a formula, written out


def gradient_formulas(
    top: Expression, by: Sequence[Expression], names: Mapping[Expression, Expression] | None = None
) -> list[Expression]:
    """d top / d each symbol, simplified. `names` gives symbols to write for some of its parts."""
    require_short(top, MAX_PARTS)
    if UNKNOWN in in_order(top):
        raise NoFormula(
            "a branch of where() was given as a function and never ran, so it has no formula; "
            "give it as a Value, or start from numbers that take that branch"
        )
    if any(x.op is table.truediv and x.parts[1] is ZERO for x in in_order(top)):
        raise NoFormula("this formula divides by 0")
    found, simplify = derivatives(top), Simplifier()
    plain = [require_short(found.get(x, ZERO)) for x in by]
    names = names or {}
    definitions = {
        name: applied(x.op, *(replaced(part, names) for part in x.parts))
        for x, name in names.items()
    }
    return [simplify(tidied(replaced(x, names)), definitions) for x in plain]


def symbolic(output: Value, inputs: Value | Iterable[Value]) -> list[Any]:
    """d output / d each input, as SymPy expressions in the labels of the leaves.

    They hold at every point, on each branch of relu, abs, maximum or where. A Python `if` leaves
    no trace in a graph, so only the branch that it took is seen.
    """
    inputs = [inputs] if isinstance(inputs, Value) else list(inputs)
    if not all(isinstance(x, Value) for x in (output, *inputs)):
        raise TypeError("symbolic takes one Value, and the Values to differentiate it by")
    if (count := len(topological_order(output))) > MAX_PARTS:
        raise NoFormula(
            f"this graph has {count:,} nodes, and the limit for formulas is {MAX_PARTS:,}"
        )
    from stepgrad.autograd.derivatives.to_sympy import to_sympy

    writer = _Writer(Snapshot(output, fold=False))
    top = writer.write(writer.snapshot.output.value)
    leaves = [x for x in inputs if x.rule is None and x.role != "constant"]
    found = dict(zip(leaves, gradient_formulas(top, [*map(writer.write, leaves)]), strict=True))
    for x in inputs:
        if x.rule and x in writer.snapshot.node_of:
            found[x] = writer.by_inner(writer.snapshot.node_of[x].value)
    return [to_sympy(found.get(x, ZERO)) for x in inputs]


class _Writer:
    """Values as expressions. A leaf's symbol has the name that pictures give it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self._done = snapshot, dict[Value, Expression]()
        self._taken = {node.name for node in snapshot.nodes}
        self._depth = 0

    def write(self, value: Value) -> Expression:
        if value not in self._done:
            self._depth += 1  # by one for each comparison that rests on another's result
            if self._depth > DEEPEST:
                raise NoFormula(f"comparisons are nested more than {DEEPEST} deep here")
            for x in topological_order(value):
                if x not in self._done:
                    self._done[x] = require_short(self._one(x), MAX_PARTS)
            self._depth -= 1
        return self._done[value]

    def _one(self, x: Value) -> Expression:
        node = self.snapshot.node_of.get(x)
        if node and node.value is not x:  # a loss, which the snapshot has in the textbook's form
            return self.write(node.value)
        if x.rule:
            return operation(x.rule, x, [self._done[part] for part in x.inputs], self.write)
        if x.role == "constant" and (not x.label or x in self.snapshot.textbook.made):
            return lifted(node.data if node else x.data)
        if node:
            return symbol(x.label if parameter_name(x.label) == node.name else node.name)
        stem = name = printable(x.label) or "x"
        for number in range(2, len(self._taken) + 3):
            name = f"{stem}#{number}" if name in self._taken else name
        self._taken.add(name)
        return symbol(name)

    def by_inner(self, value: Value) -> Expression:
        """The gradient of a Value that is no leaf: it is a symbol until the very end."""
        whole, own = self._done, symbol(value)
        self._done = {x: found for x, found in whole.items() if not x.rule} | {value: own}
        (found,) = gradient_formulas(self.write(self.snapshot.output.value), [own])
        self._done = whole
        return tidied(require_short(replaced(found, {own: whole[value]})))
