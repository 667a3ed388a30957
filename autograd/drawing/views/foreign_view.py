"""The graph of someone else's engine, with the numbers that it holds and no others."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from math import nan
from typing import Any, NamedTuple

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Frame, Layout, Shape
from stepgrad.autograd.drawing.views.op_faces import Cards
from stepgrad.autograd.drawing.views.op_view import MAX_EDGES, MAX_NODES, OpView
from stepgrad.autograd.drawing.views.options import Options
from stepgrad.autograd.drawing.views.placement import TooLarge
from stepgrad.autograd.drawing.views.rooms import Room, fitted
from stepgrad.autograd.graph import foreign
from stepgrad.autograd.graph.snapshot import Edge, Node
from stepgrad.autograd.machinery.base import Role
from stepgrad.autograd.notation.numbers import printable, shorten
from stepgrad.autograd.value import Value


class Card(NamedTuple):
    """One node. A number that is None is not shown; `inputs` are the places of earlier cards."""

    title: str
    data: float | None
    grad: float | None
    inputs: Sequence[int]


def draw_foreign(output: Any, options: Options, highlight: Any, room: Room | None) -> Picture:
    """`highlight` is one of its nodes, to pick out with every path to it."""
    found, inputs = {id(output): output}, {}
    queue = [output]
    for node in queue:
        sources = foreign.inputs_of(node)
        inputs[id(node)] = [id(source) for source in sources]
        fresh = {id(source): source for source in sources if id(source) not in found}
        found |= fresh
        queue += fresh.values()
        if len(found) > MAX_NODES:
            raise TooLarge(f"too large to draw: the limit is {MAX_NODES:,} nodes; draw a part")
    if sum(map(len, inputs.values())) > MAX_EDGES:
        raise TooLarge(f"too large to draw: the limit is {MAX_EDGES:,} edges; draw a part")
    try:
        place = {key: at for at, key in enumerate(TopologicalSorter(inputs).static_order())}
    except CycleError:
        raise ValueError("cannot draw this graph: a node is among its own inputs") from None
    cards = [_card(found[key], [place[source] for source in inputs[key]]) for key in place]
    if highlight is None:
        return draw_cards(cards, options, (), room)
    if id(highlight) not in place:
        raise ValueError("highlight must be a node of this graph")
    lit = {place[id(highlight)]}
    for at, card in enumerate(cards):
        if not lit.isdisjoint(card.inputs):
            lit.add(at)
    return draw_cards(cards, options, sorted(lit), room)


def _card(node: Any, inputs: list[int]) -> Card:
    label, op = (printable(foreign.text_of(node, x)) for x in (foreign.LABEL, foreign.OPERATION))
    label, op = shorten(label, 22), shorten(op, 14)
    title = f"{label}  ({op})" if label and op else label or op
    return Card(title, foreign.data_of(node), foreign.grad_of(node), inputs)


def draw_cards(
    cards: Sequence[Card], options: Options, lit: Sequence[int] = (), room: Room | None = None
) -> Picture:
    """The cards at the places `lit` are picked out, with the edges between them."""
    nodes: list[Node] = []
    for at, card in enumerate(cards):
        inputs = tuple(nodes[source] for source in card.inputs)
        role: Role = "result" if inputs else "input"
        node = Node(at, Value(0), nan, nan, True, role, None, (), inputs, name=card.title)
        vars(node)["edges"] = tuple(Edge(x, node, place, nan) for place, x in enumerate(inputs))
        nodes.append(node)
    marked = {nodes[at] for at in lit}
    keys = {x.key for x in marked} | {e.key for x in marked for e in x.edges if e.source in marked}

    def laid_out(layout: Layout) -> Picture:
        arranged = replace(options, layout=layout)
        scene = _Untagged(nodes, arranged, _HeldNumbers(cards, nodes, arranged)).scene
        return Picture(scene, Frame(highlight=keys), "op", tuple(options.notes), layout)

    return fitted(laid_out, room, "cards")


class _Untagged(OpView):
    def _tagged(self, edge: Edge) -> bool:
        return False  # such a graph holds no local derivatives


class _HeldNumbers(Cards):
    def __init__(self, cards: Sequence[Card], nodes: Sequence[Node], options: Options) -> None:
        self.cards = cards
        super().__init__(nodes, options)

    def _title(self, node: Node) -> str:
        return node.name

    def rows(self, node: Node) -> list[tuple[Any, str, float]]:
        card = self.cards[node.index]
        held = {"value": card.data, "grad": card.grad}
        rows = [(kind, key, held[kind]) for kind, key, _ in super().rows(node)]
        return [(kind, key, number) for kind, key, number in rows if number is not None]

    def legend(self) -> list[tuple[Shape, str]]:
        return []  # nor does it tell a constant from an input
