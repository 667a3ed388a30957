"""What the walkthrough by name adds: simplified derivatives, and gradients such as a − y."""

from collections.abc import Mapping
from math import isclose

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import (
    ONE,
    ZERO,
    Expression,
    applied,
    in_order,
    replaced,
)
from stepgrad.autograd.derivatives.simplifying import MAX_PARTS, Simplifier, weight
from stepgrad.autograd.derivatives.tidying import tidied
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Operation, agrees, sides
from stepgrad.autograd.notation.tree import Math, Name
from stepgrad.autograd.notation.writing import written

SHORT = 7  # names, numbers and functions, in a gradient that is worth showing


class GradientFormulas:
    """The backward pass on formulas. Ask for the edges in the order of that pass."""

    def __init__(self, snapshot: Snapshot, operations: Mapping[Node, Operation]) -> None:
        self._output, self._operations, self._simplify = snapshot.output, operations, Simplifier()
        self._data = {Name(x.name) for x in snapshot.nodes if x.role == "constant"}
        self._gradients: dict[Node, Expression] = {snapshot.output: ONE}
        self._terms: dict[Node, list[tuple[Node, Expression | None]]] = {}

    def local(self, edge: Edge) -> list[Expression]:
        target = edge.target
        forms = self._operations[target].slopes(edge.source, edge.local)
        upstream = self._gradients.get(target) if target.reached else ZERO
        term = upstream * forms[-1] if forms and upstream is not None else None
        self._terms.setdefault(edge.source, []).append((target, term))
        return forms

    def gradient(self, node: Node) -> tuple[tuple[Math, ...], str]:
        """Its sides, if it is short and says something new; and what they take from the data."""
        terms = [term for _, term in self._terms[node] if term is not None]
        if len(terms) < len(self._terms[node]) or sum(x.size for x in terms) > MAX_PARTS:
            return (), ""
        whole = tidied(applied(table.total, *terms))
        found = self._simplify(whole)
        if not agrees(found, node.grad):
            return (), ""
        self._gradients[node] = found
        found, given = self._for_a_distribution(whole, found)
        is_new = any(target is not self._output for target, _ in self._terms[node])
        return sides([found]) if is_new and weight(found) <= SHORT else (), given

    def _for_a_distribution(self, whole: Expression, found: Expression) -> tuple[Expression, str]:
        """Shorter still, if its data add up to 1, as one-hot labels do."""
        data = [x for x in in_order(whole) if x.op == "symbol" and x.key in self._data]
        if len(data) < 2 or not isclose(sum(x.number or 0.0 for x in data), 1, rel_tol=1e-14):
            return found, ""
        data.sort(key=lambda x: str(x.key))
        options = []
        for x in data[:2]:
            rest = applied(table.total, *(other for other in data if other is not x))
            options.append(self._simplify(tidied(replaced(whole, {x: 1 - rest}))))
        if weight(best := min(options, key=weight)) > 0.75 * weight(found):
            return found, ""
        return best, f"{math_text(written(applied(table.total, *data)))} = 1"
