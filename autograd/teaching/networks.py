"""What the walkthroughs by neuron and by layer share."""

from collections.abc import Collection, Iterable

from stepgrad.autograd.drawing import NeuronCall, Node, Sample, Snapshot
from stepgrad.autograd.teaching.by_op import contribution
from stepgrad.autograd.teaching.formulas import Formula
from stepgrad.autograd.teaching.notation import Marked, Name, Number, answer, equation
from stepgrad.autograd.teaching.steps import Step
from stepgrad.autograd.teaching.words import Words


def sample_names(snapshot: Snapshot, sample: Sample) -> dict[Node, Name]:
    """The nodes that a picture of the network shows. The loss's inner nodes stay unnamed."""
    shown = [snapshot.output]
    for layer in sample.layers:
        learned = (x for x in layer.parameters if x.labelled or x.role != "constant")
        shown += [*layer.inputs, *layer.outputs, *learned, *(neuron.z for neuron in layer.neurons)]
    return {node: Name(sample.name(node)) for node in shown}


def other_uses(snapshot: Snapshot, node: Node, own: Collection[Node]) -> float | None:
    """What reaches `node` from operations outside `own`; None if there are none."""
    others = [user for user in dict.fromkeys(snapshot.users[node]) if user not in own]
    edges = [edge for user in others for edge in user.edges if edge.source is node]
    return sum(map(contribution, edges), 0.0) if edges else None


def slope(neuron: NeuronCall) -> float:
    """g'(z): the chain rule over the activation's own nodes, of which there is usually one."""
    by_z = {neuron.z: 1.0}
    for node in neuron.nodes[neuron.nodes.index(neuron.z) + 1 :]:
        edges = [edge for edge in node.edges if edge.source in by_z and edge.is_open]
        by_z[node] = sum((edge.local * by_z[edge.source] for edge in edges), 0.0)
    return by_z[neuron.a]


def value_keys(nodes: Iterable[Node]) -> list[str]:
    return [node.value_key for node in nodes]


def grad_keys(nodes: Iterable[Node]) -> list[str]:
    return [node.grad_key for node in nodes]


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
