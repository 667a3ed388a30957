"""What the walkthrough by name adds: simplified derivatives, and gradients such as a − y."""

from collections.abc import Mapping

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import ONE, ZERO, Expression, applied
from stepgrad.autograd.derivatives.simplifying import MAX_PARTS, Simplifier, weight
from stepgrad.autograd.derivatives.tidying import tidied
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.notation.formulas import Operation, agrees, sides
from stepgrad.autograd.notation.tree import Math

SHORT = 7  # names, numbers and functions, in a gradient that is worth showing


class GradientFormulas:
    """The backward pass on formulas. Ask for the edges in the order of that pass."""

    def __init__(self, snapshot: Snapshot, operations: Mapping[Node, Operation]) -> None:
        self._output, self._operations, self._simplify = snapshot.output, operations, Simplifier()
        self._gradients: dict[Node, Expression] = {snapshot.output: ONE}
        self._terms: dict[Node, list[tuple[Node, Expression | None]]] = {}

    def local(self, edge: Edge) -> list[Expression]:
        target = edge.target
        forms = self._operations[target].slopes(edge.source, edge.local)
        upstream = self._gradients.get(target) if target.reached else ZERO
        term = upstream * forms[-1] if forms and upstream is not None else None
        self._terms.setdefault(edge.source, []).append((target, term))
        return forms

    def gradient(self, node: Node) -> tuple[Math, ...]:
        """Its sides, in symbols and in numbers, if it is short and says something new."""
        terms = [term for _, term in self._terms[node] if term is not None]
        if len(terms) < len(self._terms[node]) or sum(x.size for x in terms) > MAX_PARTS:
            return ()
        found = self._simplify(tidied(applied(table.total, *terms)))
        if not agrees(found, node.grad):
            return ()
        self._gradients[node] = found
        is_new = any(target is not self._output for target, _ in self._terms[node])
        return sides([found]) if is_new and weight(found) <= SHORT else ()
