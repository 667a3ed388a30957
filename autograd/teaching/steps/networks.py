"""What the walkthroughs by neuron and by layer share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from stepgrad.autograd.graph.costs import mean_of
from stepgrad.autograd.graph.network import LayerCall, Network, Sample
from stepgrad.autograd.graph.snapshot import Node, Snapshot, slopes
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Stretch
from stepgrad.autograd.notation.tree import Marked, Math, Name, Number, answer, equation
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.loss_steps import TERMS, mean_equation
from stepgrad.autograd.teaching.steps.step import Step, sentences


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


def loss_step(
    output: Node,
    name: Name,
    sides: Sequence[Math],
    say: Words,
    note: str,
    title: str = "loss_forward",
) -> Step:
    result = answer(output.data) if sides else Number(output.data)
    return Step(
        "forward",
        say(title, name=name),
        [equation("", name, *sides, Marked("value", result), hint=1)],
        note,
        {str(name): output.data},
        settles=[output.value_key, output.grad_key],
        highlight=[output.key, output.value_key],
        subjects=[output.key],
    )


def plain_loss_step(
    network: Network, loss: Stretch | None, name: Name, say: Words, note: str
) -> Step:
    """The loss as the user wrote it, or as the mean of a batch."""
    output = network.snapshot.output
    is_mean = mean_of(output)[0] == len(network.samples)
    if is_mean and (mean := mean_equation(network.snapshot, name, say)):
        step = loss_step(output, name, (), say, sentences(mean[1], note), "cost_forward")
        return replace(step, equations=[mean[0]])
    return loss_step(output, name, (loss and loss.forward(output.data)) or (), say, note)


def winners_note(
    layer: LayerCall, names: Mapping[Node, Name], say: Words, back: bool = False
) -> str:
    """Which inputs max pooling passes on; nothing for another kind of layer."""
    if layer.kind != "pool":
        return ""
    found = [slopes(x, set(layer.nodes)) for x in layer.outputs[:TERMS]]
    winners = [x for each in found for x, slope in each.items() if slope and x in names]
    listed = ", ".join(math_text(names[x]) for x in winners) + ", …" * (len(layer.outputs) > TERMS)
    tie = say("tie_note") * (len(winners) > len(found))
    return sentences(say("winner_back_note" if back else "winner_note", names=listed), tie)
