"""What the walkthroughs by neuron and by layer share."""

from collections.abc import Collection, Iterable, Iterator

from stepgrad.autograd.graph.network import Sample
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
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


class Uses:
    """The edges that leave a node. A penalty has thousands, so each user's are sorted once."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._users = snapshot.users
        self._by_source: dict[Node, dict[Node, list[Edge]]] = {}

    def edges(self, node: Node, outside: Collection[Node] = ()) -> Iterator[Edge]:
        for user in dict.fromkeys(self._users.get(node, ())):  # shared constants have none
            if user in outside:
                continue
            if user not in self._by_source:
                self._by_source[user] = {}
                for edge in user.edges:
                    self._by_source[user].setdefault(edge.source, []).append(edge)
            yield from self._by_source[user][node]

    def rest(self, node: Node, own: Collection[Node]) -> float | None:
        """What reaches `node` from operations outside `own`; None if there are none."""
        edges = list(self.edges(node, own))
        return sum(edge.contribution for edge in edges) if edges else None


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
