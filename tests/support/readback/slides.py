"""Equations from a page that matplotlib saved as SVG, by where its texts and rules stand."""

import re
import xml.etree.ElementTree as ET
from itertools import groupby
from typing import NamedTuple

from readback.writing import fraction, matrix, superscript, whole_equations

SVG = "{http://www.w3.org/2000/svg}"
GREY = "#5d6874"  # of captions, notes and the shapes of matrices


class Ink(NamedTuple):
    """A text, a "rule" or a "bracket". A text's top and bottom are both the middle of its line."""

    kind: str
    left: float
    right: float
    top: float
    bottom: float
    text: str = ""
    size: float = 0

    @property
    def middle(self):
        return (self.top + self.bottom) / 2


def read_page(file, opening=""):
    """The steps stand below and right of the first title that begins with this pattern."""
    parser = ET.XMLParser(target=ET.TreeBuilder(insert_comments=True))
    inks = list(_inks(ET.parse(file, parser).getroot().find(f"{SVG}g")))
    heading = next((x for x in inks if x.kind == "title" and re.match(opening, x.text)), None)
    if heading is None:  # a page that holds only the graph
        return []
    inks = [x for x in inks if x.left >= heading.left and x.top > heading.top and x.kind != "title"]
    # The key to the colours is a caption too: it shares a line with grey words.
    captions = {(x.top, x.size) for x in inks if x.kind == "grey"}
    inks = [x for x in inks if (x.top, x.size) not in captions]
    return whole_equations(map(_read_line, _lines(_fold_matrices(_fold_fractions(inks)))))


def _numbers(text):
    return [float(x) for x in re.findall(r"-?[\d.]+(?:e-?\d+)?", text)]


def _inks(elements):
    text = None
    for element in elements:
        if element.tag is ET.Comment:  # matplotlib draws outlines, and puts their text before them
            text = element.text.strip().replace("&lt;", "<").replace("&gt;", ">")
        elif element.tag == f"{SVG}g" and element.get("transform"):
            x, baseline, scale, *_ = _numbers(element.get("transform"))
            glyphs = element.findall(f"{SVG}use")
            if not glyphs:
                continue
            size, last = 100 * scale, _numbers(glyphs[-1].get("transform", "0"))[0]
            is_title = "Bold" in str(glyphs[0].attrib) and not re.fullmatch(r"[-−\d.e()]+", text)
            kind = "grey" if GREY in element.get("style", "") else "text"
            kind = "shape" if re.fullmatch(r"\d+×\d+", text) else kind
            y = baseline - 0.35 * size
            right = x + scale * last + 0.6 * size
            yield Ink("title" if is_title else kind, x, right, y, y, text, size)
        elif element.get("clip-path"):  # a line of the graph, which may run on under the steps
            continue
        elif element.tag == f"{SVG}path" and not re.search("[zC]", element.get("d")):
            points = _numbers(element.get("d"))
            xs, ys = points[::2], points[1::2]
            yield Ink("rule" if len(xs) == 2 else "bracket", min(xs), max(xs), min(ys), max(ys))


def _fold_fractions(inks):
    """What stands just above a rule is over what stands just below it. Inner ones go first."""
    for rule in sorted((x for x in inks if x.kind == "rule"), key=lambda x: x.right - x.left):
        under = [x for x in inks if x.kind == "text" and rule.left <= x.left < rule.right]
        near = [x for x in under if min(abs(y - rule.top) for y in x[3:5]) < 1.2 * x.size]
        size = max(x.size for x in near if x.text not in "()|")
        near = [x for x in under if min(abs(y - rule.top) for y in x[3:5]) < 1.6 * size]
        above = _read_line([x for x in near if x.middle < rule.top])
        below = _read_line([x for x in near if x.middle > rule.top])
        reach = max(abs(x.middle - rule.top) for x in near) - 0.7 * size
        whole = Ink("text", *rule[1:3], rule.top - reach, rule.top + reach)
        whole = whole._replace(text=fraction(above, below), size=size)
        inks = [whole if x is rule else x for x in inks if x not in near]
    return inks


def _fold_matrices(inks):
    brackets = [x for x in inks if x.kind == "bracket"]
    shapes = [x for x in inks if x.kind == "shape"]
    for first, second, shape in zip(brackets[::2], brackets[1::2], shapes, strict=True):
        inside = [
            x
            for x in inks
            if x.kind == "text"
            and first.left < x.left < second.left
            and first.top < x.middle < first.bottom
        ]
        cells = sorted(_lines(inside, gap=0.5), key=lambda cell: round(cell[0].middle))
        rows = [
            [_read_line(cell) for cell in sorted(row, key=lambda cell: cell[0].left)]
            for _, row in groupby(cells, lambda cell: round(cell[0].middle))
        ]
        text, size = matrix(rows, shape.text), max(x.size for x in inside)
        whole = Ink("text", first.left, second.right, first.top, first.bottom, text, size)
        inks = [whole if x is first else x for x in inks if x not in (*inside, second, shape)]
    return inks


def _lines(inks, gap=1.3):
    """A new line starts further left, after a wide gap, or at another height."""
    lines = []
    for ink in inks:
        last = lines[-1][-1] if lines else None
        size = last and max(last.size, ink.size * (ink.text != "("))  # a bracket may have grown
        if (
            not last
            or not last.left < ink.left < last.right + gap * size
            or abs(ink.middle - last.middle) > 1.2 * size
        ):
            lines.append([])
        lines[-1].append(ink)
    return lines


def _read_line(inks):
    """From left to right. Small type is a superscript if it is raised, and else an index."""
    inks = sorted(inks, key=lambda x: x.left)
    base = next(x for x in inks if x.text not in "()|")

    def level(ink):
        if ink.size > 0.8 * base.size:
            return "line"
        return "raised" if ink.middle < base.middle - 0.1 * base.size else "lowered"

    text = ""
    for where, run in groupby(inks, level):
        if where != "raised":
            text += "".join(x.text for x in run)
            continue
        run = list(run)
        if re.fullmatch(r"\[\d+\]", run[0].text):  # A[1]ᵀ has two
            text += run.pop(0).text
        text += superscript(_read_line(run)) if run else ""
    return text
