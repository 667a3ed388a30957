"""What heads every page, slide and sheet of a walkthrough."""

from stepgrad.autograd.graph.snapshot import FOLD_ABOVE, Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.formulas import Stretch
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import Name, row

LONGEST = 140  # characters


def heading(snapshot: Snapshot, shows_operations: bool) -> str:
    """The user's title; or else the formula as it was typed; or else as the graph has it.

    The graph's formula would not do for a network, whose steps have other names for its nodes.
    """
    convention = in_force()
    if convention.title is not None:
        return printable(convention.title)
    return convention.written.text or (_formula_of(snapshot) if shows_operations else "")


def _formula_of(snapshot: Snapshot) -> str:
    """`z = w·x + b; L = z²`: one for each labelled result. Nothing, if it is long or has gaps."""
    nodes = snapshot.nodes
    if len(nodes) > FOLD_ABOVE:
        return ""
    results = [x for x in nodes if x.rule and (x.labelled or x is snapshot.output)]
    leaves = [x for x in nodes if not x.rule and (x.labelled or x.role != "constant")]
    names = {node: Name(node.name) for node in (*leaves, *results)}
    statements = []
    for node in results:
        if not (formula := Stretch(node, names).forward(node.data)):
            return ""
        statements.append(math_text(row(names[node], "=", formula.symbols)))
    text = "; ".join(statements)
    return "" if "…" in text or len(text) > LONGEST else text
