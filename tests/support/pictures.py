"""Reading pictures back, and the networks that the tests of pictures share."""

import itertools
import xml.etree.ElementTree as ET

from stepgrad import nn
from stepgrad.autograd.drawing.canvas.scene import Frame, Number, Text

SVG = "{http://www.w3.org/2000/svg}"
X, Y = [0.05, 0.10], [0.01, 0.99]
# dE/dw1 to dE/dw8 of `two_two_two`, from PyTorch, to four digits.
WEIGHT_GRADIENTS = "0.0004386 0.0008771 0.0004977 0.0009954 0.08217 0.08267 -0.0226 -0.02274"


def two_two_two():
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    numbers = [(0.15, 0.2, 0.35), (0.25, 0.3, 0.35), (0.4, 0.45, 0.6), (0.5, 0.55, 0.6)]
    for neuron, (first, second, bias) in zip(neurons, numbers, strict=True):
        neuron.w[0].data, neuron.w[1].data, neuron.b.data = first, second, bias
    return model


def texts(picture):
    return ["".join(text.itertext()) for text in ET.fromstring(picture.svg).iter(f"{SVG}text")]


def lit(picture):
    """The keys of each highlighted node, edge, block and number."""
    groups = ET.fromstring(picture.svg).iter(f"{SVG}g")
    return {
        key
        for group in groups
        if "lit" in group.get("class").split()
        for key in group.get("data-key").split()
    }


def text_size_on_slide(picture):
    root = ET.fromstring(picture.svg)
    *_, width, height = map(float, root.get("viewBox").split())
    size = min(float(text.get("font-size")) for text in root.iter(f"{SVG}text"))
    return size * min(1920 / width, 1080 / height)


def overlapping(boxes):
    """The pairs of texts that overlap, from (text, (left, top, right, bottom))."""
    return [
        (first, second)
        for (first, a), (second, b) in itertools.combinations(boxes, 2)
        if min(a[2], b[2]) - max(a[0], b[0]) > 0.5 and min(a[3], b[3]) - max(a[1], b[1]) > 0.5
    ]


def overlaps(picture):
    items = [x.text(Frame()) if isinstance(x, Number) else x for x in picture.scene.flattened()]
    return overlapping(
        [(x.text, x.bounds) for x in items if isinstance(x, Text) and x.text.strip()]
    )
