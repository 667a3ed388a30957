"""Steps as Markdown, with the `$$` mathematics that GitHub, Jupyter and VS Code typeset."""

import re
from collections.abc import Sequence
from html import escape as escape_html
from itertools import groupby

from stepgrad.autograd.notation.tree import Equation, Function, Name, walk
from stepgrad.autograd.teaching.export.latex import aligned_rows
from stepgrad.autograd.teaching.export.terminal import by_phase, equation_text, plain
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.teaching.words import Words


def _escape(text: str) -> str:
    # Some viewers look for $ after undoing backslashes, so a dollar gets an element of its own.
    marked = re.sub(r"([\\`*_\[\]#|~!@]|:(?! ))", r"\\\1", escape_html(text, quote=False))
    return marked.replace("$", "<span>$</span>").replace("www.", "www\\.")


def _is_safe(equation: Equation) -> bool:
    """Viewers disagree on escapes inside `$$`, so only names that need none are typeset."""
    parts = [part for side in (equation.left, *equation.sides) for part in walk(side)]
    texts = [x.text for x in parts if isinstance(x, Name)]
    texts += [x.name for x in parts if isinstance(x, Function)]
    return all(re.fullmatch(r"(?:[^\W_]|[ ,.'])+(\[[0-9,]+\])?", text) for text in texts)


def _equations(equations: Sequence[Equation]) -> str:
    if all(map(_is_safe, equations)):
        rows = " \\cr\n".join(row for x in equations for row in aligned_rows(x, str))
        return f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$"
    return "\n".join(f"    {plain(line)}" for x in equations for line in equation_text(x))


def to_markdown(title: str, lead: str, steps: Sequence[Step], say: Words, picture: str) -> str:
    """`picture` is the name of an image file beside the document."""
    blocks = [f"# {title}", lead, f"![{say('graph')}]({picture})"]
    for phase, numbered in by_phase(steps):
        blocks.append(f"## {say(phase)}")
        for number, step in numbered:
            blocks.append(f"### {number}. {_escape(step.title)}")
            for caption, equations in groupby(step.equations, lambda x: x.caption):
                blocks += [caption and f"*{_escape(caption)}*", _equations(list(equations))]
            # A note may begin with a label, which must not start a list.
            blocks.append(re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", _escape(step.note)))
    return "\n\n".join(filter(None, blocks)) + "\n"
