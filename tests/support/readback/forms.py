"""A reader for each form of text, and the table of all forms."""

import re
from html.parser import HTMLParser
from unittest import mock
from xml.etree.ElementTree import TreeBuilder

from matplotlib.backends.backend_pdf import PdfPages

from readback.slides import read_page
from readback.writing import fraction, matrix, superscript, whole_equations

BAR = "\u0304"


def read_terminal(text):
    lines = re.sub("\x1b\\[[0-9;]*m", "", text).splitlines()
    found = []
    for at, line in enumerate(lines):
        # Captions and notes may hold an =, but they are in words.
        left = line.partition(" = ")[0]
        is_heading = not line.startswith(" ")
        if (
            " = " in line
            and not is_heading
            and not re.search(r"[a-z]{2},? [a-z]{2}|[\u4e00-\u9fff]", left)
        ):
            for box in reversed(list(re.finditer(r"⎡.*?⎤|\[ .*? \]", line))):
                line = line[: box.start()] + _matrix_under(lines[at:], box) + line[box.end() :]
            found.append(re.sub("_{4,}", "□", line))
    return whole_equations(found)


def _matrix_under(lines, box):
    rows = []
    for line in lines:
        part = line[box.start() : box.end()]
        if part[0] not in "⎡⎢⎣[":
            return matrix(rows, part)
        rows.append(re.split(" {2,}", part[1:-1].strip()))


class _Html(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag in ("meta", "input", "link", "br"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        self.tree.end(tag)

    def handle_data(self, text):
        self.tree.data(text)


def read_html(text):
    parser = _Html()
    parser.feed(text)
    return [_html(x) for x in parser.tree.close().iter() if x.get("class") == "equation"]


def _html(element):
    kind = element.get("class")
    if kind == "fraction":  # a grid shows its children in order, whatever their classes say
        return fraction(*map(_html, element))
    if kind == "matrix":
        grid, shape = element
        width = int(re.search(r"repeat\((\d+)", grid.get("style"))[1])
        cells = [_html(cell) for cell in grid]
        return matrix([cells[at : at + width] for at in range(0, len(cells), width)], shape.text)
    inside = (element.text or "") + "".join(_html(x) + (x.tail or "") for x in element)
    if element.tag == "sup":
        return superscript(inside)
    if kind == "bar":
        return inside + BAR
    return {"brackets": f"({inside})", "bars": f"|{inside}|", "blank": "□"}.get(kind, inside)


_COMMANDS = {
    **{"times": "×", "cdot": "·", "odot": "⊙", "div": "÷", "partial": "∂", "surd": "√"},
    **{"langle": "⟨", "rangle": "⟩"},
    **{"pi": "π", "sigma": "σ", "Sigma": "Σ", "top": "ᵀ", "cr": ";", "thinspace": " "},
    **{"alpha": "α", "beta": "β", "epsilon": "ε", "delta": "δ"},
    **dict.fromkeys(["left", "right", "quad", "text", "textit", "ensuremath", "begin", "end"], ""),
}


def read_latex(text):
    blocks = re.findall(r"\\begin\{align(?:\*|ed)\}(.*?)\\end\{align(?:\*|ed)\}", text, re.S)
    rows = [row for block in blocks for row in re.split(r"\\\\\n|\\cr\n", block)]
    return whole_equations(_latex(re.findall(r"\\[a-zA-Z]+|\\.|\S", row)) for row in rows)


def _latex(tokens):
    """Up to the brace that closes this group."""
    text = ""
    while tokens and tokens[0] != "}":
        text += _latex_item(tokens)
    del tokens[:1]
    return text.replace("&=", "=").removeprefix("&")


def _latex_item(tokens):
    token = tokens.pop(0)
    if token == "{":
        return _latex(tokens)
    if token == "^":
        return superscript(_latex_item(tokens))
    if token == r"\bar":
        return _latex_item(tokens) + BAR
    if token == r"\frac":
        return fraction(_latex_item(tokens), _latex_item(tokens))
    if token == r"\underset":
        shape, body = _latex_item(tokens), _latex_item(tokens).replace("bmatrix", "")
        return matrix([row.split("&") for row in body.split(";")], shape)
    if token == r"\underline":
        del tokens[: tokens.index(r"\rule") + len("r{0pt}{5mm}}")]
        return "□"
    return (
        _COMMANDS[token[1:]] if token[1:].isalpha() else {"_": "", "'": "′"}.get(token, token[-1])
    )


def read_markdown(text):
    """Equations that cannot be typeset safely are indented, as plain text."""
    lines = []
    for typeset, plain in re.findall(r"^\$\$\n((?s:.*?))\n\$\$|((?:^    .*\n)+)", text, re.M):
        lines += read_latex(typeset) + read_terminal(plain)
    return lines


def _saved(reader, ending, sheet=None):
    def read(walk, folder):
        file = folder / f"walk.{ending}"
        (getattr(walk, sheet)() if sheet else walk).save(file)
        return reader(file.read_text("utf-8"))

    return read


def _slides(walk, folder):
    """A step's next slide may repeat its text beside another close-up, or finish an equation."""
    lines, before = [], []
    for file in walk.save(folder / "slide.svg"):
        found = read_page(file)
        goes_on = re.search(r" \([2-9]/\d+\) -->", file.read_text("utf-8"))
        if goes_on and found == before:
            continue
        before = list(found)
        if goes_on and found:
            left, _, sides = found[0].partition("=")
            if left == lines[-1].partition("=")[0]:
                found[0] = f"{lines.pop()} ={sides}"
        lines += found
    return lines


def _pdf_handout(walk, folder):
    """Each page is caught on its way into the PDF, and drawn as SVG."""
    lines = []

    def read(pages, figure, **options):
        figure.savefig(folder / "page.svg", **options)
        lines.extend(read_page(folder / "page.svg", opening=r"\d+\. "))

    with mock.patch.object(PdfPages, "savefig", read):
        walk.handout().save(folder / "handout.pdf")
    return lines


# Each takes a walkthrough and a folder, and gives the equations that the form shows.
FORMS = {
    "terminal": lambda walk, folder: read_terminal(walk.text(colour=True)),
    "page": _saved(read_html, "html"),
    "html handout": _saved(read_html, "html", "handout"),
    "markdown": _saved(read_markdown, "md"),
    "latex": _saved(read_latex, "tex"),
    "slides": _slides,
    "pdf handout": _pdf_handout,
}
SHEETS = {
    f"{ending} {sheet}": _saved(reader, ending, sheet)
    for sheet in ("worksheet", "answer_key")
    for ending, reader in {"txt": read_terminal, "html": read_html, "md": read_markdown}.items()
}
