"""Forward mode: one pass, in which each node gets its value and its tangent."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite, nan
from unicodedata import normalize

from stepgrad.autograd.derivatives.forward_mode import Tangent, push
from stepgrad.autograd.graph.rounding import added_up
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.formulas import Operation
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    DOT,
    MINUS,
    Brackets,
    Equation,
    Fraction,
    Marked,
    Math,
    Name,
    Number,
    Row,
    answer,
    derivative,
    equation,
    operand,
    row,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.teaching.steps.by_op import forward_equation, node_names
from stepgrad.autograd.teaching.steps.loss_steps import TERMS
from stepgrad.autograd.teaching.steps.noise import noise_note
from stepgrad.autograd.teaching.steps.step import LISTED, Step, given_step, more_note, sentences
from stepgrad.autograd.value import Value


class Tangents:
    """∂ node / ∂ `wrt` for every node, in `numbers`; NaN where there is none."""

    def __init__(self, snapshot: Snapshot, wrt: Value) -> None:
        self.snapshot, self.names = snapshot, node_names(snapshot)
        self.seed = snapshot.node_of.get(wrt)
        if wrt.role == "constant":
            raise ValueError("wrt is a constant, which takes no derivative")
        self._moves: dict[Node, Tangent] = {self.seed: 1.0} if self.seed else {}
        for node in snapshot.nodes:
            if node.rule and node is not self.seed:
                self._moves[node] = _pushed(node, [self._moves.get(x) for x in node.inputs])
        found = ((x, self._moves.get(x)) for x in snapshot.nodes)
        self.numbers = {x: nan if isinstance(t, NumericalError) else t or 0.0 for x, t in found}
        self._taken = {normalize("NFD", str(name)) for name in self.names.values()}
        label = printable(wrt.label) or "wrt"  # for one that the output does not depend on
        unused = Name(f"{label}#0" if label in self._taken else label)
        self.wrt = self.names[self.seed] if self.seed else unused

    def fraction(self, node: Node) -> Math:
        """Not a `Derivative`: a notation for gradients does not apply to it."""
        written = derivative(self.names[node], self.wrt)
        return Fraction(written.above, written.below)

    def symbol(self, node: Node) -> Math:
        """Books that give an adjoint a bar give a tangent a dot."""
        name = self.names[node]
        if in_force().notation == "bar" and len(name.split()[0]) == 1:
            dotted = name.text[0] + DOT + name.text[1:]
            if normalize("NFD", dotted) not in self._taken:
                return Name(dotted, name.layer)
        return self.fraction(node)

    def terms(self, node: Node) -> list[Edge]:
        """Those that stand still or are switched off count as 0, even beside a NaN."""
        return [
            edge
            for edge in node.edges
            if edge.source.role != "constant"
            and (isfinite(edge.local) or self._moves.get(edge.source) is not None)
            and (isfinite(self.numbers[edge.source]) or edge.is_open)
        ]

    def equation(self, caption: str, node: Node, operation: Operation | None) -> Equation:
        left, number = self.symbol(node), self.numbers[node]
        if operation is None or node is self.seed or not (edges := self.terms(node)):
            return equation(caption, left, Marked("result", Number(number)))
        links = [(e, self.symbol(e.source), self.numbers[e.source], operation) for e in edges]
        return chain_sum(caption, left, number, links, local_first=True)


def _pushed(node: Node, tangents: list[Tangent]) -> Tangent:
    """The engine's own rule, on the local derivatives as the snapshot shows them."""
    assert node.rule
    locals_ = [edge.local for edge in node.edges]
    rule = Rule(node.rule.name, node.rule.forward, lambda *_: locals_, switches=node.rule.switches)
    found = push(rule, node.data, node.recorded[1:], tangents)
    terms = [a * b for a, b in zip(locals_, tangents, strict=True) if isinstance(b, float)]
    return 0.0 if isinstance(found, float) and not added_up(terms) else found  # not noise


def chain_sum(
    caption: str,
    left: Math,
    total: float,
    links: Sequence[tuple[Edge, Math, float, Operation]],
    local_first: bool = False,
) -> Equation:
    """A sum over edges of a known derivative (its symbol, its number) times the local one."""
    symbols: list[Math] = []
    numbers: list[Math] = []
    is_long = len(links) > TERMS
    for at, (edge, symbol, number, operation) in enumerate(links):
        if is_long and 3 <= at < len(links) - 1:
            for items in (symbols, numbers) if at == 3 else ():
                items += ["+", "⋯"]
            continue
        formula = operation.partial(edge.position, edge.local)
        local = Number(edge.local)
        # As in the books, the tangent of a − b has no 1 × and no (−1) ×.
        is_sign = local_first and len(links) > 1 and not formula and abs(edge.local) == 1
        sign = ("−" if at else MINUS) if is_sign and edge.local < 0 else "+"
        written = (symbols, symbol, formula.symbols if formula else local)
        for items, known, slope in (written, (numbers, Number(number), local)):
            pair = [operand(Marked("upstream", known)), Marked("local", _factor(slope))]
            items += [sign] if at or sign != "+" else []
            items.append(pair[0] if is_sign else row(pair[local_first], "×", pair[not local_first]))
    result = Marked("contribution", Number(total) if is_long else answer(total))
    return equation(caption, left, row(*symbols), row(*numbers), result)


def _factor(math: Math) -> Math:
    is_sum = isinstance(math, Row) and any(item in ("+", "−") for item in math.items)
    return Brackets(math) if is_sum or math_text(math).startswith("-") else math


def forward_mode_steps(tangents: Tangents, say: Words) -> Iterator[Step]:
    snapshot, names, seed = tangents.snapshot, tangents.names, tangents.seed
    leaves = [node for node in snapshot.nodes if not node.rule]
    yield given_step(leaves, names, say)
    variables = sorted((x for x in leaves if x.role != "constant"), key=lambda x: x is not seed)
    if variables:
        short, long = tangents.symbol(variables[0]), tangents.fraction(variables[0])
        meaning = say("short_for", symbol=math_text(short), meaning=math_text(long))
        yield Step(
            "start",
            say("seed_tangents", name=tangents.wrt),
            [tangents.equation("", x, None) for x in variables[:LISTED]],
            sentences(
                say("tangent_note", name=tangents.wrt),
                meaning if isinstance(short, Name) else "",
                more_note(len(variables) - LISTED, say),
            ),
            {x.name: tangents.numbers[x] for x in variables},
            settles=[x.grad_key for x in variables],
            highlight=[seed.key, seed.grad_key] if seed and not seed.rule else [],
            subjects=[x.key for x in variables],
        )
    for node in snapshot.nodes:
        if node.rule:
            yield _node_step(node, tangents, names, say)
    output = snapshot.output
    number = tangents.numbers[output]
    symbols = dict.fromkeys([tangents.symbol(output), tangents.fraction(output)])
    yield Step(
        "end",
        say("tangent_result", name=names[output], wrt=tangents.wrt),
        [equation("", *symbols, Marked("result", Number(number)))],
        say("forward_mode_note", name=names[output], wrt=tangents.wrt)
        if seed
        else say("no_path", output=names[output], wrt=tangents.wrt),
        {str(tangents.wrt): number},
        highlight=[output.key, output.grad_key],
    )


def _node_step(node: Node, tangents: Tangents, names: Mapping[Node, Name], say: Words) -> Step:
    operation, number = Operation(node, names), tangents.numbers[node]
    notes = []
    if node is tangents.seed:
        notes.append(say("tangent_note", name=tangents.wrt))
    else:
        for side in operation.branches[:3]:
            notes.append(say("side_note", side=math_text(side)))
            notes += [say("kink_note")] * ("=" in side.items)
    edges = tangents.terms(node)[:TERMS]
    notes += [x for edge in edges if (x := noise_note(operation, say, edge))][:1] or [
        noise_note(operation, say)
    ]
    notes += [say("no_tangent_note")] * (not isfinite(number))
    caption = say("tangent" if node is tangents.seed else "tangent_rule")
    keys = [node.value_key, *(edge.local_key for edge in node.edges), node.grad_key]
    return Step(
        "forward",
        say("compute_with_tangent", name=node.name),
        [
            forward_equation(say("value"), node, operation, names),
            tangents.equation(caption, node, operation),
        ],
        sentences(*notes),
        {"value": node.data, "tangent": number},
        settles=keys,
        highlight=[node.key, *(edge.key for edge in node.edges), *keys],
        subjects=[node.key, *(edge.key for edge in node.edges)],
    )
