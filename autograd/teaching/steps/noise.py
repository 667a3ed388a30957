"""What a step says where rounding noise has made `backward()` differ from paper."""

from collections.abc import Iterable
from dataclasses import replace

from stepgrad.autograd.graph.snapshot import Edge, Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Operation
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.notation.writing import written
from stepgrad.autograd.teaching.steps.step import Step, sentences


def with_noise_notes(steps: Iterable[Step], snapshot: Snapshot, say: Words) -> list[Step]:
    """For steps that take many nodes at once: a note where the first such gradient is found."""
    edges = {e.source.grad_key: e for x in snapshot.nodes if x.crossing for e in x.edges[:1]}

    def noted(step: Step) -> Step:
        edge = next((edges[key] for key in step.settles if key in edges), None)
        note = noise_note(Operation(edge.target, {}), say, edge) if edge else ""
        return replace(step, note=sentences(step.note, note)) if note else step

    return list(map(noted, steps))


def noise_note(operation: Operation, say: Words, edge: Edge | None = None) -> str:
    """For the step forward, or for the step back along `edge`."""
    if not operation.crossings:
        return ""
    node, formula = operation.crossings[0]
    assert node.crossing and node.rule
    gap, paper = format_number(node.crossing.gap, 2), node.crossing.paper
    call = math_text(written(formula)) if operation.is_shown else operation.node.name
    if paper is None:
        return say("noise_undefined" if node.crossing.gap else "noise_pole", call=call, gap=gap)
    if edge is None:
        return say("noise_forward", call=call, gap=gap)
    numbers = [operation.local_on_paper(edge.source), operation.local(edge.source)]
    on_paper, in_floats = map(format_number, numbers)
    if on_paper == in_floats:
        return ""
    return say("noise_kink", call=call, gap=gap, paper=on_paper, floats=in_floats)
