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

from stepgrad.autograd.drawing.views.choice import draw

__all__ = ["draw"]
