"""An outline as a LaTeX document."""

from collections.abc import Sequence

from stepgrad.autograd.notation.as_latex import aligned_rows, escape, is_chinese
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.autograd.teaching.export.outline import Section

_PREAMBLE = r"""\documentclass[11pt,a4paper,fleqn]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,graphicx,iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\setlength{\parindent}{0pt}
\allowdisplaybreaks"""


def formula_lines(formula: str) -> list[str]:
    """In full on the first page, and as the running head of the others."""
    lines = [
        f"{{\\large\\raggedright {escape(formula)}\\par}}\\medskip",
        f"\\pagestyle{{myheadings}}\\markright{{{escape(shorten(formula, 80))}}}",
        "\\thispagestyle{plain}",
    ]
    return lines if formula else []


def to_latex(
    title: str, lead: str, sections: Sequence[Section], picture: str, formula: str = ""
) -> str:
    """`picture` is the name of a PDF file beside the document, which compiles without it too."""
    size = r"width=\linewidth,height=0.45\textheight,keepaspectratio"
    lines = [
        f"{{\\LARGE\\bfseries {escape(title)}\\par}}\\medskip",
        *formula_lines(formula),
        escape(lead),
        f"\\IfFileExists{{{picture}}}{{\\begin{{center}}"
        f"\\includegraphics[{size}]{{{picture}}}\\end{{center}}}}{{}}",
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
