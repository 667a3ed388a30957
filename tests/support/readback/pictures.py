"""The formulas and numbers of a picture as equations. `output` is the name of its last Value."""

import math
import re
import xml.etree.ElementTree as ET
from itertools import groupby

from readback.writing import matrix, superscript

SVG = "{http://www.w3.org/2000/svg}"


def _words(text):
    return (text.text or "") + "".join(
        superscript(x.text) if x.get("font-size") else x.text for x in text
    )


def _place(text):
    return float(text.get("x")), float(text.get("y"))


def _texts(element):
    return [_words(text) for text in element.iter(f"{SVG}text")]


def _parts(svg, kind):
    return [x for x in ET.fromstring(svg).iter(f"{SVG}g") if kind in x.get("class").split()]


def _points(part):
    numbers = [float(x) for x in re.findall(r"-?[\d.]+", part.find(f"{SVG}path").get("d"))]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _distance(point, card):
    spans = zip(point, zip(*_points(card), strict=True), strict=True)
    return math.hypot(*(max(min(span) - at, at - max(span), 0) for at, span in spans))


def read_operations(svg, output):
    """A tag is the derivative between the two cards that its edge touches."""
    lines, cards = [], _parts(svg, "node")
    for card in cards:
        title, *rows = _texts(card)
        captions = [{"数值": "value", "梯度": "grad"}.get(x, x) for x in rows[::2]]
        name, numbers = title.split(" = ")[0], dict(zip(captions, rows[1::2], strict=True))
        if "value" in numbers:  # a long list of operands is not written out
            lines.append(f"{name if '…' in title else title} = {numbers['value']}")
        if "grad" in numbers:
            lines.append(f"∂{output}/∂{name} = {numbers['grad']}")
    for edge in _parts(svg, "edge"):
        for tag in _texts(edge):
            start, *_, end = _points(edge)
            touched = [min(cards, key=lambda card: _distance(x, card)) for x in (end, start)]
            target, source = (_texts(card)[0].split(" = ")[0] for card in touched)
            lines.insert(0, f"tag∂{target}/∂{source} = {tag}")
    return lines


def read_neurons(svg, output):
    lines = []
    for name, *rows in map(_texts, _parts(svg, "node")):
        if rows[0] in ("z", "a"):
            for caption, number in zip(rows[::2], rows[1::2], strict=True):
                symbol = caption[-1] + name[1:]
                lines.append(f"{f'∂{output}/∂' * caption.startswith('d')}{symbol} = {number}")
        else:
            symbols = (name, f"∂{output}/∂{name}")
            lines += [f"{a} = {b}" for a, b in zip(symbols, rows, strict=False)]
    return lines


def read_layers(svg, output):
    """A matrix is a name, a shape, and the numbers that follow, in rows by their height."""
    texts = list(ET.fromstring(svg).iter(f"{SVG}text"))
    words = [_words(text) for text in texts]
    lines = [x for x in words if " = " in x]
    for at, shape in enumerate(words):
        if size := re.fullmatch(r"(\d+)×(\d+)", shape):
            cells = texts[at + 1 : at + 1 + int(size[1]) * int(size[2])]
            cells.sort(key=lambda cell: _place(cell)[::-1])
            rows = [list(map(_words, row)) for _, row in groupby(cells, lambda x: _place(x)[1])]
            lines.append(f"{words[at - 1]} = {matrix(rows, shape)}")
        elif shape == output:
            lines.append(f"{output} = {words[at + 1]}")
    return lines


PICTURES = {
    "op": read_operations,
    "named": read_operations,
    "neuron": read_neurons,
    "layer": read_layers,
}
