"""An outline as Markdown, with the `$$` mathematics that GitHub, Jupyter and VS Code typeset."""

import re
from collections.abc import Sequence
from html import escape as escape_html

from stepgrad.autograd.notation.as_latex import aligned_rows, math_latex
from stepgrad.autograd.notation.as_text import equation_text, math_text, plain
from stepgrad.autograd.notation.tree import DOT, Equation, Function, Math, Name, unbarred, walk
from stepgrad.autograd.notation.words import has_chinese
from stepgrad.autograd.teaching.export.outline import Section
from stepgrad.autograd.teaching.export.paper import Heading


def escape(text: str) -> str:
    # Some viewers look for $ after undoing backslashes, so a dollar gets an element of its own.
    marked = re.sub(r"([\\`*_\[\]#|~!@]|:(?! ))", r"\\\1", escape_html(text, quote=False))
    return marked.replace("$", "<span>$</span>").replace("www.", "www\\.")


def _is_safe(equation: Equation) -> bool:
    """Viewers disagree on escapes inside `$$`, so only names that need none are typeset."""
    parts = [part for side in (equation.left, *equation.sides) for part in walk(side)]
    texts = [unbarred(x.split()[0]) or x.split()[0] for x in parts if isinstance(x, Name)]
    texts = [text.removesuffix(DOT) for text in texts]
    texts += [x.name for x in parts if isinstance(x, Function)]
    return all(re.fullmatch(r"(?:[^\W_]|[ ,.'])+(\[[0-9,]+\])?", text) for text in texts)


def _equations(equations: Sequence[Equation]) -> str:
    if all(map(_is_safe, equations)):
        rows = " \\cr\n".join(row for x in equations for row in aligned_rows(x, str))
        return f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$"
    return "\n".join(f"    {plain(line)}" for x in equations for line in equation_text(x))


def in_cell(math: Math) -> str:
    """For a table, where a | would end the cell."""
    if not (text := plain(math_text(math))) or not _is_safe(Equation("", math, ())):
        return escape(text)
    return "$" + math_latex(math, str).replace("|", "\\vert ").strip() + "$"


def _paragraph(text: str) -> str:
    """It may begin with a label or a number, which must not start a list."""
    return re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", escape(text))


def to_markdown(heading: Heading, sections: Sequence[Section], image: str) -> str:
    blocks = [f"# {escape(heading.title)}"]
    blocks += [f"**{escape(x)}**" if x == heading.formula else _paragraph(x) for x in heading.lines]
    blocks.append(image)
    for section in sections:
        blocks += [f"## {section.heading}"] * section.opens
        blocks.append(f"### {section.number}. {escape(section.title)}")
        for caption, _, equations in section.passages:
            slant = "" if has_chinese(caption) else "*"
            blocks += [caption and slant + escape(caption) + slant, _equations(equations)]
        blocks.append(_paragraph(section.note))
    return "\n\n".join(filter(None, blocks)) + "\n"
