"""An outline as a LaTeX document."""

from collections.abc import Sequence

from stepgrad.autograd.notation.as_latex import aligned_rows, escape, is_chinese
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.autograd.teaching.export.outline import Section
from stepgrad.autograd.teaching.export.paper import Heading, Piece

_PREAMBLE = r"""\documentclass[11pt,a4paper,fleqn]{article}
\usepackage[hmargin=15mm,top=17mm,bottom=13mm,headsep=3mm,footskip=7mm]{geometry}
\usepackage{amsmath,graphicx,iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\setlength{\parindent}{0pt}
\allowdisplaybreaks"""
_LINE = r"\underline{\hspace{4cm}\rule{0pt}{6mm}}"


def formula_lines(formula: str) -> list[str]:
    """In full on the first page, and as the running head of the others."""
    lines = [
        f"{{\\large\\raggedright {escape(formula)}\\par}}\\medskip",
        f"\\pagestyle{{myheadings}}\\markright{{{escape(shorten(formula, 80))}}}",
        "\\thispagestyle{plain}",
    ]
    return lines if formula else []


def _included(piece: Piece, file: str, page: int) -> str:
    """At its own size. The document compiles without the file too."""
    image = f"\\includegraphics[page={page}{',angle=90' * piece.is_turned}]{{{file}}}"
    caption = piece.caption and f"{{\\small {escape(piece.caption)}}}\\\\*"
    return f"\\IfFileExists{{{file}}}{{\\begin{{center}}{caption}{image}\\end{{center}}}}{{}}"


def to_latex(
    heading: Heading, sections: Sequence[Section], graph: Sequence[Piece], file: str
) -> str:
    """`file` is the name of a PDF beside the document, with a page for each piece of the graph."""
    fields = [f"\\mbox{{{escape(x)} {_LINE}}}\\quad" for x in heading.fields]
    lines = [
        f"{{\\LARGE\\bfseries\\raggedright {escape(heading.title)}\\par}}\\medskip",
        *[f"{{\\raggedright {' '.join(fields)}\\par}}\\medskip"] * bool(fields),
        *formula_lines(heading.formula),
        *(f"{escape(paragraph)}\\par\\smallskip" for paragraph in heading.paragraphs),
        *(_included(piece, file, page) for page, piece in enumerate(graph, 1)),
    ]
    for section in sections:
        lines += [f"\n\\section*{{{escape(section.heading)}}}"] * section.opens
        lines.append(f"\n\\subsubsection*{{{section.number}. {escape(section.title)}}}")
        for caption, _, equations in section.passages:
            rows = " \\\\\n".join(row for x in equations for row in aligned_rows(x))
            lines += [f"{{\\small {escape(caption)}}}"] * bool(caption)
            lines.append(f"\\begin{{align*}}\n{rows}\n\\end{{align*}}")
        lines += [escape(section.note)] * bool(section.note)
    return document(lines)


def document(lines: Sequence[str]) -> str:
    body = "\n".join(lines)
    head = _PREAMBLE
    if any(map(is_chinese, body)):
        head = f"% !TeX program = xelatex\n{head}\n\\usepackage{{ctex}}"
    return f"{head}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
