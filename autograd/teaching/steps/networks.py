"""What the walkthroughs by neuron and by layer share."""

from collections.abc import Collection

from stepgrad.autograd.graph.network import Sample
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.formulas import Formula
from stepgrad.autograd.notation.tree import Marked, Name, Number, answer, equation
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import Step


def sample_names(snapshot: Snapshot, sample: Sample) -> dict[Node, Name]:
    """The nodes that a picture of the network shows. The loss's inner nodes stay unnamed."""
    shown = [snapshot.output]
    for layer in sample.layers:
        learned = (x for x in layer.parameters if x.labelled or x.role != "constant")
        shown += [*layer.inputs, *layer.outputs, *learned, *(neuron.z for neuron in layer.neurons)]
    return {node: Name(sample.name(node)) for node in shown}


def from_elsewhere(snapshot: Snapshot, node: Node, own: Collection[Node]) -> float | None:
    """What reaches `node` from operations outside `own`; None if there are none."""
    edges = snapshot.leaving(node, own)
    return sum(edge.contribution for edge in edges) if edges else None


def loss_step(output: Node, name: Name, formula: Formula | None, say: Words, note: str) -> Step:
    result = answer(output.data) if formula else Number(output.data)
    return Step(
        "forward",
        say("loss_forward", name=name),
        [equation("", name, *formula or (), Marked("value", result), hint=1)],
        note,
        {str(name): output.data},
        settles=[output.value_key, output.grad_key],
        highlight=[output.key, output.value_key],
        subjects=[output.key],
    )
