"""Telling the windows of an image, which one kernel slides over, from the samples of a batch."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from stepgrad.autograd.graph.snapshot import Node


def overlaps(windows: Iterable[tuple[Hashable, Sequence[Node]]]) -> Iterator[tuple[int, int]]:
    """Pairs of (kernel, window), by their places in the list, where a kernel meets a node again.

    A node that keeps its place, such as an input that all samples share, is no overlap.
    """
    first: dict[tuple[Hashable, Node], tuple[int, int]] = {}
    for number, (kernel, window) in enumerate(windows):
        for place, x in enumerate(window):
            other, its_place = first.setdefault((kernel, x), (number, place))
            if other != number and its_place != place:
                yield other, number


def pooled(nodes: Iterable[Node], outputs: Iterable[Node]) -> set[Node]:
    """The operations that take the largest of some neurons' `outputs`."""
    known, found = set(outputs), set()
    for node in nodes:
        if node.op == "maximum" and known.issuperset(node.inputs):
            known.add(node)
            found.add(node)
    return found
