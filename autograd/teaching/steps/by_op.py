"""The walkthrough by operation or by name: a step forward for each node, and back to each input."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite

from stepgrad.autograd.derivatives.expressions import Expression
from stepgrad.autograd.graph.named import Gate
from stepgrad.autograd.graph.rounding import added_up
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Definitions, Operation, sides
from stepgrad.autograd.notation.tree import (
    Equation,
    Marked,
    Math,
    Name,
    Number,
    answer,
    derivative,
    equation,
    operand,
    row,
    share,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.by_name import GradientFormulas
from stepgrad.autograd.teaching.steps.noise import noise_note
from stepgrad.autograd.teaching.steps.step import Step, given_step, gradients_step, sentences


def node_names(snapshot: Snapshot) -> dict[Node, Name]:
    """Plain constants are left out: they are written as their numbers."""
    named = (x for x in snapshot.nodes if x.labelled or x.role != "constant")
    return {snapshot.output: Name(snapshot.out)} | {node: Name(node.name) for node in named}


def count_steps(snapshot: Snapshot) -> int:
    operations = [node for node in snapshot.nodes if node.rule]
    return 3 + sum(1 + sum(x.role != "constant" for x in {*n.inputs}) for n in operations)


def op_steps(
    snapshot: Snapshot, say: Words, also_named: Mapping[Node, Definitions] | None = None
) -> Iterator[Step]:
    """A node's derivatives may use what `also_named` has for it, though the graph lacks that."""
    names, output = node_names(snapshot), snapshot.output
    leaves = [node for node in snapshot.nodes if not node.rule]
    operations = {node: Operation(node, names) for node in snapshot.nodes if node.rule}
    for node, definitions in (also_named or {}).items():
        operations[node].also_named = definitions

    if any(leaf in names for leaf in leaves):
        yield given_step(leaves, names, say)
    for node, operation in operations.items():
        yield Step(
            "forward",
            say("compute", name=node.name),
            [forward_equation(_gate_caption(node, say), node, operation, names)],
            noise_note(operation, say),
            numbers={"value": node.data},
            settles=[node.value_key],
            highlight=[node.key, node.value_key, *(edge.key for edge in node.edges)],
            subjects=[node.key],
        )
    yield Step(
        "backward",
        say("seed", name=names[output]),
        [equation("", derivative(names[output], names[output]), Marked("result", Number(1)))],
        say("seed_note"),
        {"sum": 1.0},
        settles=[output.grad_key],
        highlight=[output.key, output.grad_key],
        subjects=[output.key],
    )
    backward = _BackwardPass(snapshot, operations, names, say)
    for node in reversed(operations):
        for source, edges in node.edges_from.items():
            if source.role != "constant":
                yield backward.step(edges)
    if any(leaf.role != "constant" for leaf in leaves):
        yield gradients_step(output, leaves, names, say)


def _gate_caption(node: Node, say: Words) -> str:
    title = node.rule.title if isinstance(node.rule, Gate) else ""
    return title and say("gate", name=title)


def forward_equation(
    caption: str, node: Node, operation: Operation, names: Mapping[Node, Name]
) -> Equation:
    result = Marked("value", answer(node.data))
    return equation(caption, names[node], *operation.forward(), result, hint=1)


def local_equation(
    edge: Edge, operation: Operation, names: Mapping[Node, Name], say: Words
) -> tuple[Equation, str]:
    """d target / d source in symbols and in numbers, and a note if that is a convention."""
    local = operation.local(edge.source)
    return _local_equation(edge, operation, operation.slopes(edge.source, local), names, say)


def _local_equation(
    edge: Edge,
    operation: Operation,
    forms: Sequence[Expression],
    names: Mapping[Node, Name],
    say: Words,
) -> tuple[Equation, str]:
    branches = operation.branches
    since = ", ".join(map(math_text, branches))
    caption = say("local_since", side=since) if 0 < len(branches) < 4 else say("local")
    number = answer(operation.local(edge.source))
    left = Marked("local", derivative(names[edge.target], names[edge.source]))
    is_kink = any("=" in side.items for side in branches)
    note = sentences(say("kink_note") * is_kink, noise_note(operation, say, edge))
    return equation(caption, left, *sides(forms), Marked("local", number)), note


def chain_link(upstream: Math, local: Math) -> Math:
    """upstream gradient × local derivative, each in its colour."""
    return row(operand(Marked("upstream", upstream)), "×", operand(Marked("local", local)))


class _BackwardPass:
    """Follows the engine's order, so each running sum is the one that the engine held."""

    def __init__(
        self,
        snapshot: Snapshot,
        operations: Mapping[Node, Operation],
        names: Mapping[Node, Name],
        say: Words,
    ) -> None:
        self.snapshot, self.operations, self.names, self.say = snapshot, operations, names, say
        self.uses = Counter(source for node in operations for source in node.edges_from)
        self.sums: dict[Node, float] = {}
        self.counts: Counter[Node] = Counter()
        self.formulas = GradientFormulas(snapshot, operations) if snapshot.is_by_name else None

    def step(self, edges: Sequence[Edge]) -> Step:
        """Back along `edges`, which all run from one source to one target."""
        edge, say = edges[0], self.say
        source, target = edge.source, edge.target
        slope = self.operations[target].local(source)
        self.counts[source] += 1
        count, uses = self.counts[source], self.uses[source]
        before, added = self.sums.get(source, 0.0), added_up([x.contribution for x in edges])
        after = self.sums[source] = source.grad if count == uses else added_up([before, added])

        operation, whole = self.operations[target], self._gradient(source)
        forms = self.formulas.local(edge) if self.formulas else operation.slopes(source, slope)
        local, note = _local_equation(edge, operation, forms, self.names, say)
        left = whole if uses == 1 else share(whole, count)
        notes = [note, self._trouble(edges, added)]
        if target is self.snapshot.output:  # the chain rule would only multiply by 1
            equations = [local._replace(left=left)]
            notes.append(say("output_note", name=target.name))
        else:
            equations = [local, self._product(left, edge, added)]
        if len(edges) > 1:
            notes.append(say("places_note", name=source.name, count=len(edges)))
        if count > 1:
            equations.append(self._running_sum(source, before, added))
        if uses > 1:
            phrase = "final_note" if count == uses else "partial_note"
            notes.append(say(phrase, name=source.name, of=uses))
        if count == 1 < uses:
            notes.append(say("share_note"))
        short, given = (
            self.formulas.gradient(source) if self.formulas and count == uses else ((), "")
        )
        if short:
            caption = say("simplified_since", side=given) if given else say("simplified")
            result = Marked("result", answer(after))
            equations.append(equation(caption, whole, *short, result, repeats=True))
        keys, tags = [x.key for x in edges], [x.local_key for x in edges]
        return Step(
            "backward",
            say("back", target=target.name, source=source.name),
            equations,
            sentences(*notes),
            {"upstream": target.grad, "local": slope, "contribution": added, "sum": after},
            settles=[*tags, *[source.grad_key] * (count == uses)],
            partial={source.grad_key: after} if count < uses else {},
            highlight=[*keys, target.key, source.key, *tags, source.grad_key],
            subjects=[source.key, *keys],
        )

    def _gradient(self, node: Node) -> Math:
        return derivative(self.names[self.snapshot.output], self.names[node])

    def _product(self, left: Math, edge: Edge, added: float) -> Equation:
        upstream, local = edge.target.grad, self.operations[edge.target].local(edge.source)
        partial = derivative(self.names[edge.target], self.names[edge.source])
        symbols = chain_link(self._gradient(edge.target), partial)
        numbers = chain_link(Number(upstream), Number(local))
        result = Marked("contribution", answer(added))
        return equation(self.say("chain_rule"), left, symbols, numbers, result, hint=1)

    def _running_sum(self, node: Node, before: float, added: float) -> Equation:
        count, uses, whole = self.counts[node], self.uses[node], self._gradient(node)
        symbols = row(share(whole, 1, count - 1), "+", share(whole, count))
        numbers = row(Number(before), "+", operand(Marked("contribution", Number(added))))
        total = answer(self.sums[node])
        return equation(
            self.say("running_sum", count=count, of=uses),
            whole if count == uses else share(whole, 1, count),
            symbols,
            numbers,
            Marked("result" if count == uses else "partial", total),
            hint=1,
            repeats=True,
        )

    def _trouble(self, edges: Sequence[Edge], added: float) -> str:
        if not edges[0].target.reached:
            return self.say("unreached_note", name=edges[0].target.name)
        if not any(edge.is_open for edge in edges):
            return self.say("closed_note")
        return "" if isfinite(added) else self.say("undefined_note")
