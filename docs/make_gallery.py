"""Write gallery.md and its images: `python docs/make_gallery.py [FOLDER]`.

Each picture is made by the code that the page shows above it.
"""

import ast
import sys
from io import BytesIO
from pathlib import Path
from textwrap import dedent

from PIL import Image

WIDTH = 1400  # pixels, at most

INTRODUCTION = """\
# Gallery

Each picture comes from the code above it, whose last line a notebook shows inline. In a script, add
`.save("name.png")`. The [lessons](../demos/README.md) draw many more. `python docs/make_gallery.py`
makes this page.
"""

# The title, the image's file, and code that ends in the picture. Each builds on those before it.
ENTRIES = [
    (
        "A walkthrough",
        "walkthrough.gif",
        """
        from stepgrad import Value, draw, explain, nn

        w, x, b = Value(-3, "w"), Value(2, "x"), Value(6.5, "b")
        out = (w * x + b).tanh()
        explain(out)  # .save("name.gif") animates it
        """,
    ),
    ("The same in Chinese", "walkthrough.zh.gif", 'explain(out, lang="zh")'),
    ("A graph, with the paths to one Value", "graph.png", "draw(out * w, highlight=w)"),
    (
        "Logistic regression, by name",
        "named.png",
        """
        from stepgrad import constant

        x, y = constant(2, "x"), constant(1, "y")
        z = Value(0.5, "w") * x + Value(0.1, "b")
        a = z.sigmoid()
        loss = -(y * a.log() + (1 - y) * (1 - a).log())
        z.label, a.label, loss.label = "z", "a", "L"
        draw(loss, detail="named")
        """,
    ),
    (
        "Forward mode",
        "tangents.png",
        """
        from stepgrad.formula import parse

        f = parse("y = ln(x1) + x1*x2 - sin(x2)", {"x1": 2, "x2": 5})
        explain(f.output, mode="forward", wrt=f.find("x1")).picture
        """,
    ),
    (
        "A circuit, as on lecture slides",
        "circuit.png",
        """
        numbers = {"w0": 2, "x0": -1, "w1": -3, "x1": -2, "w2": -3}
        neuron = parse("1/(1 + exp(-(w0*x0 + w1*x1 + w2)))", numbers)
        draw(neuron.output, style="circuit")
        """,
    ),
    ("A trace table", "trace.png", 'explain(f.output, notation="bar").table()'),
    ("The network", "network.png", "nn.figures.network(nn.MLP(3, [5, 4, 1]))"),
    (
        "Inside a neuron",
        "neuron.png",
        """
        model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
        hidden, output = model.layers
        hidden.W, hidden.B = [[0.15, 0.20], [0.25, 0.30]], [0.35, 0.35]
        output.W, output.B = [[0.40, 0.45], [0.50, 0.55]], [0.60, 0.60]
        x, y = [0.05, 0.10], [0.01, 0.99]
        nn.figures.neuron(model, x)
        """,
    ),
    ("Activations and their derivatives", "activations.png", "nn.figures.activations()"),
    ("Forward propagation", "forward.png", "nn.figures.forward(model, x)"),
    ("Backward propagation", "backward.png", "nn.figures.backward(model, x, y)"),
    ("The whole training step", "training_step.png", "nn.figures.training_step(model)"),
    ("Both paths to a weight", "paths.png", "nn.figures.paths(model, x, y)"),
    (
        "An update of the weights",
        "update.gif",
        """
        w = nn.parameter(0.5, "w")
        nn.explain_training(lambda: (1.3 * w - 2) ** 2, nn.SGD([w], lr=0.1))
        """,
    ),
    (
        "Softmax and cross-entropy",
        "softmax.png",
        """
        logits = [Value(2, "z0"), Value(1, "z1"), Value(0.1, "z2")]
        explain(nn.cross_entropy(logits, 0)).picture
        """,
    ),
    (
        "One matrix, shared by three steps in time",
        "recurrent.png",
        """
        reader = nn.Recurrent(nn.RNNCell(1, 2, seed=0))
        draw(nn.mse(reader([[0.5], [-1], [2]]), [1, 0]), detail="layer", numbers=False)
        """,
    ),
    (
        "What a network has learned",
        "boundary.png",
        """
        X, y = nn.datasets.spirals(150, classes=3)
        model = nn.MLP(2, [16, 16, 3], "tanh", seed=0)
        optimizer = nn.Adam(model.parameters(), 0.02)
        nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, epochs=300)
        nn.plot_boundary(model, X, y)
        """,
    ),
    (
        "Vanishing and exploding gradients",
        "gradients.png",
        """
        sizes = [12] * 9 + [1]
        deep = {
            "sigmoid": nn.MLP(2, sizes, "sigmoid", seed=0),
            "ReLU, large weights": nn.MLP(2, sizes, seed=0, init=nn.normal(2)),
            "ReLU, He weights": nn.MLP(2, sizes, seed=0),
        }
        nn.plot_gradients(deep, X, samples=20)
        """,
    ),
]


def last_value(code: str, names: dict) -> object:
    """Run the code as a notebook would, and give the value of its last line."""
    *statements, last = ast.parse(code).body
    exec(compile(ast.Module(statements, []), "gallery", "exec"), names)
    return eval(compile(ast.Expression(last.value), "gallery", "eval"), names)


def shrink(file: Path) -> None:
    """Fewer pixels and colours, to keep the repository small."""
    image = Image.open(BytesIO(file.read_bytes())).convert("RGB")
    image.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    image.quantize(256, dither=Image.Dither.NONE).save(file, optimize=True)


def main(folder: Path) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    page, names = [INTRODUCTION], {}
    for title, name, indented in ENTRIES:
        code, file = dedent(indented).strip(), folder / "images" / name
        last_value(code, names).save(file)
        if file.suffix == ".png":
            shrink(file)
        page.append(f"## {title}\n\n```python\n{code}\n```\n\n![{title}](images/{name})\n")
    (folder / "gallery.md").write_text("\n".join(page), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
