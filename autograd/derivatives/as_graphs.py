"""The backward pass once more, on Values in place of floats: the gradient comes out as a graph."""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose
from typing import Any

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.derivatives.pull_back import Terms, pull_back
from stepgrad.autograd.machinery.base import number_of, numbers_of
from stepgrad.autograd.machinery.modes import RECORD, Mode, using
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, apply, as_values, constant


def edges_to(inputs: Sequence[Value], order: list[Value]) -> dict[Value, list[int]]:
    """For each node that leads down to one of `inputs`, the positions of its edges that do."""
    wanted, edges = {x for x in inputs if x.role != "constant"}, {}
    for node in order:
        if node.rule is None:
            continue
        _require_unchanged(node)
        positions = [i for i, source in enumerate(node.inputs) if source in wanted]
        if node.rule.switches:
            positions = [i for i in positions if node.rule.is_open(node.local_grads[i])]
        if positions:
            edges[node] = positions
            wanted.add(node)
    return edges


def gradient_graphs(output: Value, inputs: Sequence[Value]) -> list[Value]:
    """d output / d input as a Value for each input."""
    order = topological_order(output)
    edges = edges_to(inputs, order)

    def edges_as_values(node: Value) -> list[tuple[Value, Any]]:
        partials = partials_as_values(node, edges[node]) if node in edges else ()
        return [(node.inputs[i], partials[i]) for i in edges.get(node, ())]

    seeds = {output: [(1.0, 1.0)]} if output.role != "constant" else {}
    with using(Tidy()):
        grads = dict(pull_back(order, seeds, edges_as_values, _add_products))
    return _distinct(as_values([grads.get(x, 0.0) for x in inputs]), older_than=output)


def _add_products(terms: Terms[Any]) -> Any:
    return add_up([times(upstream, local) for upstream, local in terms])


def times(a: Any, b: Any) -> Any:
    # `Tidy` would drop a factor of 1 too, but most factors are 1, and this is quicker.
    return a if type(b) is float and b == 1 else b if type(a) is float and a == 1 else a * b


def add_up(terms: list[Any]) -> Any:
    if len(terms) == 1:
        return terms[0]
    terms = [term for term in terms if _number(term) != 0]
    return table.total(*terms) if len(terms) > 2 else sum(terms[1:], terms[0]) if terms else 0.0


class Tidy(Mode):
    """Records a graph as a person would write it: no `1 * x`, `0 + x` or `2 - 1`."""

    def compare(self, test: Any, a: Value, b: Value | float) -> bool:
        return bool(super().compare(test, a, b))  # so that `where` can give a plain number

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        numbers = [number_of(x) if x.role == "constant" else None for x in inputs]
        if None not in numbers:
            return constant(rule(*numbers))  # type: ignore[arg-type]
        shorter = (
            self._shortcut(rule, inputs, numbers) if numbers.count(None) < len(inputs) else None
        )
        if shorter is not None:
            return shorter
        return apply(rule, inputs, RECORD)

    @staticmethod
    def _shortcut(
        rule: Rule, inputs: tuple[Value, ...], numbers: list[float | None]
    ) -> Value | None:
        match rule.name, *numbers:
            case ("mul", 0, _) | ("mul", _, 0) | ("truediv", 0, _):
                return constant(0.0)
            case "pow", _, 0:
                return constant(1.0)
            case ("mul" | "truediv" | "pow", _, 1) | ("add" | "sub", _, 0):
                return inputs[0]
            case ("mul", 1, _) | ("add", 0, _) | ("where", 1, _, _):
                return inputs[1]
            case "where", 0, _, _:
                return inputs[2]
            case "mul", _, -1:
                return -inputs[0]
            case ("mul", -1, _) | ("sub", 0, _):
                return -inputs[1]
        return None


def _number(x: Value | float) -> float | None:
    """The number, if it is a constant."""
    if isinstance(x, Value):
        return number_of(x) if x.role == "constant" else None
    return x


def partials_as_values(node: Value, positions: list[int]) -> Any:
    assert node.rule is not None
    name = node.rule.name
    if node.rule.is_built_in:
        # A constant without a name goes in as its number, which is quicker to compute with.
        inputs = [number_of(x) if x.role == "constant" and not x.label else x for x in node.inputs]
        return node.rule.partials(node, *inputs)
    try:
        partials = node.rule.partials(node, *node.inputs)
    except (TypeError, AttributeError) as cause:
        raise TypeError(
            f"{name} has no higher derivatives, because its partials do not work on Values "
            f"({cause}); write them with operators and stepgrad's functions"
        ) from cause
    for i in positions:
        number, local = number_of(partials[i]), node.local_grads[i]
        if not isclose(number, local, rel_tol=1e-6, abs_tol=1e-9):
            raise RuntimeError(
                f"the partials of {name} give {number} now, but gave {local} in the forward pass"
            )
    return partials


def _require_unchanged(node: Value) -> None:
    """A derivative graph reads the nodes themselves, so they must hold what the pass saw."""
    values = (node, *node.inputs)
    if tuple(numbers_of(values)) == node.recorded:
        return
    value, seen = next((x, n) for x, n in zip(values, node.recorded, strict=True) if x.data != n)
    raise RuntimeError(
        f"{value.label or 'a Value'} has changed from {seen} to {value.data} since the "
        "forward pass; run that pass again before using create_graph=True"
    )


def _distinct(grads: list[Value], older_than: Value) -> list[Value]:
    """d(x*y)/dx comes out as y itself, and labelling that gradient must not relabel y."""
    seen: set[Value] = set()
    for position, found in enumerate(grads):
        if found.role == "constant":
            grads[position] = constant(found.data)
        elif found in seen or found.created <= older_than.created:
            grads[position] = apply(more_rules.copy, (found,), RECORD)
        seen.add(found)
    return grads
