"""The walkthrough by operation: one step forward for each node, one step back for each edge."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import isfinite

from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Operation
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
    rounded,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import Step, given_step, gradients_step, sentences


def node_names(snapshot: Snapshot) -> dict[Node, Name]:
    """Plain constants are left out: they are written as their numbers."""
    named = (x for x in snapshot.nodes if x.labelled or x.role != "constant")
    return {snapshot.output: Name("out")} | {node: Name(node.name) for node in named}


def count_steps(snapshot: Snapshot) -> int:
    operations = [node for node in snapshot.nodes if node.rule]
    return 3 + len(operations) + sum(x.role != "constant" for n in operations for x in n.inputs)


def op_steps(snapshot: Snapshot, say: Words) -> Iterator[Step]:
    names, output = node_names(snapshot), snapshot.output
    leaves = [node for node in snapshot.nodes if not node.rule]
    operations = {node: Operation(node, names) for node in snapshot.nodes if node.rule}

    yield given_step(leaves, names, say)
    for node, operation in operations.items():
        yield Step(
            "forward",
            say("compute", name=node.name),
            [forward_equation("", node, operation, names)],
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
    backward = _BackwardPass(snapshot, names, say)
    for node, operation in reversed(operations.items()):
        for edge in node.edges:
            if edge.source.role != "constant":
                yield backward.step(edge, operation)
    yield gradients_step(output, leaves, names, say)


def forward_equation(
    caption: str, node: Node, operation: Operation, names: Mapping[Node, Name]
) -> Equation:
    result = Marked("value", answer(node.data, operation.by_hand()))
    return equation(caption, names[node], *operation.forward(), result, hint=1)


def local_equation(
    edge: Edge, operation: Operation, names: Mapping[Node, Name], say: Words
) -> tuple[Equation, str]:
    """d target / d source in symbols and in numbers, and a note if that is a convention."""
    side = operation.side()
    caption = say("local_since", side=math_text(side)) if side else say("local")
    number = answer(edge.local, operation.by_hand(edge.position))
    left = Marked("local", derivative(names[edge.target], names[edge.source]))
    formula = operation.partial(edge.position, edge.local) or ()
    note = say("kink_note") if side and "=" in side.items else ""
    return equation(caption, left, *formula, Marked("local", number)), note


def chain_link(upstream: Math, local: Math) -> Math:
    """upstream gradient × local derivative, each in its colour."""
    return row(operand(Marked("upstream", upstream)), "×", operand(Marked("local", local)))


class _BackwardPass:
    """Follows the engine's order, so each running sum is the one that the engine held."""

    def __init__(self, snapshot: Snapshot, names: Mapping[Node, Name], say: Words) -> None:
        self.snapshot, self.names, self.say = snapshot, names, say
        self.sums: dict[Node, float] = {}
        self.counts: Counter[Node] = Counter()

    def step(self, edge: Edge, operation: Operation) -> Step:
        source, target, say = edge.source, edge.target, self.say
        self.counts[source] += 1
        count, uses = self.counts[source], len(self.snapshot.users[source])
        before, added = self.sums.get(source, 0.0), edge.contribution
        after = self.sums[source] = source.grad if count == uses else before + added

        local, kink_note = local_equation(edge, operation, self.names, say)
        equations = [local, self._product(edge, added, alone=uses == 1)]
        notes = [kink_note, self._trouble(edge, added)]
        if uses > 1 and (target is self.snapshot.output or len(target.edges_from[source]) > 1):
            notes.append(say("one_use_note", name=source.name, position=edge.position + 1))
        if uses > 1:
            terms = row(Number(before), "+", operand(Marked("contribution", Number(added))))
            total = answer(after, rounded(before) + rounded(added)) if count > 1 else Number(after)
            caption = say("running_sum", count=count, of=uses)
            result = Marked("result" if count == uses else "partial", total)
            equations.append(equation(caption, self._gradient(source), terms, result, repeats=True))
            phrase = "final_note" if count == uses else "partial_note"
            notes.append(say(phrase, name=source.name, of=uses))
        return Step(
            "backward",
            say("back", target=target.name, source=source.name),
            equations,
            sentences(*notes),
            {"upstream": target.grad, "local": edge.local, "contribution": added, "sum": after},
            settles=[edge.local_key, *[source.grad_key] * (count == uses)],
            partial={source.grad_key: after} if count < uses else {},
            highlight=[edge.key, target.key, source.key, edge.local_key, source.grad_key],
            subjects=[source.key, edge.key],
        )

    def _gradient(self, node: Node) -> Math:
        return derivative(self.names[self.snapshot.output], self.names[node])

    def _product(self, edge: Edge, added: float, alone: bool) -> Equation:
        """With no other use of the source, the contribution is its whole gradient."""
        upstream, local = edge.target.grad, edge.local
        partial = derivative(self.names[edge.target], self.names[edge.source])
        symbols = chain_link(self._gradient(edge.target), partial)
        numbers = chain_link(Number(upstream), Number(local))
        result = Marked("contribution", answer(added, rounded(upstream) * rounded(local)))
        caption = self.say("chain_rule")
        if alone:
            return equation(caption, self._gradient(edge.source), symbols, numbers, result, hint=1)
        return equation(caption, symbols, numbers, result)

    def _trouble(self, edge: Edge, added: float) -> str:
        if not edge.target.reached:
            return self.say("unreached_note", name=edge.target.name)
        if not edge.is_open:
            return self.say("closed_note")
        return "" if isfinite(added) else self.say("undefined_note")
