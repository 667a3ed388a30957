"""The evaluation trace: for each node, its value beside its tangent or its gradient."""

from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.formulas import Operation
from stepgrad.autograd.notation.gradients import GradientSymbols
from stepgrad.autograd.notation.tree import Equation, Marked, Math, Name, Number, equation
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.trace_table import Line, Table
from stepgrad.autograd.teaching.heading import heading
from stepgrad.autograd.teaching.steps.by_name import GradientFormulas
from stepgrad.autograd.teaching.steps.by_op import forward_equation, node_names
from stepgrad.autograd.teaching.steps.tangent_steps import Tangents, chain_sum

MAX_ROWS = 500


def trace(
    snapshot: Snapshot, tangents: Tangents | None, renamed: dict[Node, str], say: Words, blank: bool
) -> Table:
    """The given numbers come first. Without `tangents`, the mode is reverse."""
    names = node_names(snapshot) | {node: Name(name) for node, name in renamed.items()}
    if len(names) > MAX_ROWS:
        raise ValueError(
            f"this trace has {len(names):,} rows, and the limit is {MAX_ROWS}; explain a part of it"
        )
    operations = {node: Operation(node, names) for node in snapshot.nodes if node.rule}
    inner = {str(names[node]) for node in operations if node is not snapshot.output}
    notation = in_force().notation or "partial"
    symbols = GradientSymbols(notation, names[snapshot.output], names.values(), inner)

    simplified = _simplified(snapshot, operations) if snapshot.is_by_name and not tangents else {}

    def symbol(node: Node) -> Math:
        return symbols.of(names[node])

    def gradient(node: Node) -> Equation:
        edges = [e for e in snapshot.leaving(node) if e.target.reached]
        if not edges:
            return equation("", symbol(node), Marked("result", Number(node.grad)))
        links = [(e, symbol(e.target), e.target.grad, operations[e.target]) for e in edges[::-1]]
        found = chain_sum("", symbol(node), node.grad, links)
        if short := simplified.get(node):  # a − y says more than the same product in numbers
            return found._replace(sides=(found.sides[0], short[0], found.sides[-1]))
        return found

    lines = []
    leaves = sorted((x for x in names if not x.rule), key=lambda x: x.value.created)
    for node in [*leaves, *operations]:
        operation = operations.get(node)
        value = equation("", names[node], Number(node.data))
        slope = None
        if node.role != "constant":
            slope = tangents.equation("", node, operation) if tangents else gradient(node)
        if operation:
            value = forward_equation("", node, operation, names)
        lines.append(Line(node.name, node.data, value, slope))
    if tangents:
        head, lead = say("trace_tangents"), say("trace_forward", name=tangents.wrt)
    else:
        head, lead = say("trace_gradients"), say("trace_reverse", name=names[snapshot.output])
    return Table(
        lines, (say("trace_values"), head), lead, say, blank, heading(snapshot, not renamed)
    )


def _simplified(
    snapshot: Snapshot, operations: dict[Node, Operation]
) -> dict[Node, tuple[Math, ...]]:
    formulas, found = GradientFormulas(snapshot, operations), {}
    for node in reversed(snapshot.nodes):
        if node is not snapshot.output and node.role != "constant":
            found[node], _ = formulas.gradient(node)
        for source, edges in node.edges_from.items():
            if source.role != "constant":
                formulas.local(edges[0])
    return found
