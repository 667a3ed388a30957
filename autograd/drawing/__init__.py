"""Pictures of graphs.

    Value -> Snapshot (-> Network) -> a view lays out a Scene -> Picture -> SVG, PNG, PDF, DOT

To show a computation step by step, lay it out once and vary the frame:

    snapshot = Snapshot(loss)
    picture = draw(snapshot, detail="op")
    node = snapshot.nodes[3]
    frame = Frame({node.grad_key: "partial"}, {node.grad_key: 0.5}, highlight={node.key})
    picture.at(frame).save("step.png")

A key means the same at every detail. By neuron, a circle answers to the keys of all its neuron's
nodes, and a line to both of `NeuronCall.edge_keys`; by layer, a block answers to `LayerCall.key`.
`Picture.numbers` and `Picture.parts` list the keys that a picture shows.
"""

from stepgrad.autograd.drawing.layout import TooLarge
from stepgrad.autograd.drawing.network import LayerCall, Network, Sample
from stepgrad.autograd.drawing.neurons import NeuronCall
from stepgrad.autograd.drawing.picture import FORMATS, Picture
from stepgrad.autograd.drawing.scene import Frame
from stepgrad.autograd.drawing.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.drawing.text import format_number, printable
from stepgrad.autograd.drawing.views import draw

__all__ = [
    "FORMATS",
    "Edge",
    "Frame",
    "LayerCall",
    "Network",
    "NeuronCall",
    "Node",
    "Picture",
    "Sample",
    "Snapshot",
    "TooLarge",
    "draw",
    "format_number",
    "printable",
]
