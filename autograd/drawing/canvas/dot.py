"""A scene's graph as DOT, for those who want to lay it out or restyle it with Graphviz."""

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.scene import Scene

_ROLES = {
    "input": {"style": "filled,rounded", "fillcolor": style.FORWARD_TINT, "color": style.FORWARD},
    "parameter": {"style": "filled,bold", "fillcolor": style.PARAMETER_TINT},
    "constant": {"style": "dashed", "color": style.LINE},
    "result": {"style": "filled,rounded", "fillcolor": style.PANEL, "color": style.LINE},
    "neuron": {"shape": "ellipse", "style": "filled", "fillcolor": style.PANEL},
}


def to_dot(scene: Scene) -> str:
    import graphviz

    if not scene.nodes:
        raise ValueError("this figure is not a graph, so it has no DOT; save it as SVG, PNG or PDF")
    only_backward = bool(scene.edges) and all(backward for *_, backward in scene.edges)
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "RL" if only_backward else "LR"},
        node_attr={"shape": "box", "fontname": "Helvetica"},
        edge_attr={"fontname": "Helvetica"},
    )
    for name, (lines, role) in scene.nodes.items():
        graph.node(name, graphviz.nohtml(r"\n".join(map(_literal, lines))), **_ROLES[role])
    for tail, head, label, backward in scene.edges:
        colour = style.BACKWARD if backward else style.LINE
        graph.edge(tail, head, graphviz.nohtml(_literal(label)), color=colour)
    return str(graph.source)


def _literal(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even in a quoted string."""
    return text.replace("\\", "\\\\").replace("&", "&amp;")
