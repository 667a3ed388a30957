"""Steps as HTML. The page holds the picture once; each step lists only what it changes."""

import json
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.tree import (
    BLANK,
    SPACED,
    TRANSPOSED,
    Brackets,
    Equation,
    Fraction,
    Function,
    Marked,
    Math,
    Matrix,
    Name,
    Number,
    Power,
    Row,
    has_matrix,
    walk,
)
from stepgrad.autograd.teaching.export.terminal import by_phase
from stepgrad.autograd.teaching.steps.step import Step, is_wide
from stepgrad.autograd.teaching.words import Words

_SIGNS = {"-": "−", ",": ", ", "·": "\u2009·\u2009", " ": "\u2009", TRANSPOSED: "<sup>T</sup>"}


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _span(classes: str, inside: str, attributes: str = "") -> str:
    return f'<span class="{classes}"{attributes}>{inside}</span>'


def math_html(math: Math) -> str:
    """Spans that `math.css` typesets, which needs no mathematics font and no script."""
    match math:
        case str():
            if math == BLANK:
                return _span("blank", "")
            # The spaces let a long sum break at its signs.
            return f" {escape(math)} " if math in SPACED else _SIGNS.get(math, math)
        case Name(_, layer):
            stem, index, place = math.split()
            lowered, raised = index and f"<sub>{index}</sub>", layer and f"<sup>{layer}</sup>"
            return f"<var>{escape(stem)}</var>{lowered}{place}{raised}"
        case Number(value, asked, by_hand):
            digits = math.digits.replace("-", "−")
            answers = " ".join(repr(x) for x in (value, by_hand) if x is not None)
            return _span("answer", digits, f' data-answers="{answers}"') if asked else digits
        case Function(name):
            return escape(name)
        case Row(items):
            return "".join(map(math_html, items))
        case Brackets(inside, pair):
            if any(isinstance(part, Fraction) for part in walk(inside)):
                return _span(
                    "bars" if pair == "||" else "brackets", _span("row", math_html(inside))
                )
            return pair[0] + math_html(inside) + pair[1]
        case Marked(part, inside):
            return _span(part, math_html(inside))
        case Power(base, exponent):
            return f"{math_html(base)}<sup>{math_html(exponent)}</sup>"
        case Fraction(above, below):
            return _span(
                "fraction", _span("above", math_html(above)) + _span("below", math_html(below))
            )
        case Matrix(rows, shape):
            cells = "".join(f"<span>{math_html(cell)}</span>" for cells in rows for cell in cells)
            columns = f' style="grid-template-columns:repeat({len(rows[0])},auto)"'
            return _span("matrix", _span("cells", cells, columns) + _span("shape", shape))


def _equation_html(equation: Equation) -> str:
    """A line may break before each =, and before each sign between matrices."""
    pieces = [math_html(equation.left)]
    for side in equation.sides:
        pieces.append("= ")
        for item in side.items if isinstance(side, Row) and has_matrix(side) else [side]:
            if isinstance(item, str):
                pieces.append("")
            pieces[-1] += math_html(item)
    return f'<div class="equation">{" ".join(_span("side", piece) for piece in pieces)}</div>'


def _caption_html(caption: str, say: Words) -> str:
    """The caption of the chain rule is the key to its colours."""
    text = escape(caption)
    if caption == say("chain_rule"):
        for part in ("upstream", "local", "contribution"):
            text = text.replace(say(part), _span(part, say(part)))
    return caption and f'<div class="caption">{text}</div>'


def _body_html(step: Step, say: Words) -> str:
    groups = (
        f'<div class="group{"" if caption else " bare"}">{_caption_html(caption, say)}'
        f"{''.join(map(_equation_html, equations))}</div>"
        for caption, equations in groupby(step.equations, lambda x: x.caption)
    )
    note = step.note and f'<p class="note">{escape(step.note)}</p>'
    return f'<div class="groups">{"".join(groups)}</div>{note}'


def step_html(step: Step, say: Words) -> str:
    """One step by itself, for a notebook."""
    return (
        f'<style>{_asset("math.css")}</style><div class="stepgrad" lang="{say.lang}">'
        f"<h2>{escape(step.title)}</h2>{_body_html(step, say)}</div>"
    )


def walkthrough_page(picture: Picture, steps: Sequence[Step], say: Words) -> str:
    sections = [
        f'<section class="{step.phase}"{" hidden" * (number > 1)}>'
        f'<p class="phase">{say(step.phase)}<span>{say("step_of", step=number, steps=len(steps))}'
        f"</span></p><h2>{escape(step.title)}</h2>{_body_html(step, say)}</section>"
        for number, step in enumerate(steps, 1)
    ]
    shown = picture.numbers.keys() | picture.parts
    # Only our own keys and numbers go into the script. Labels stay in the escaped HTML.
    changes = [
        {
            "settles": [key for key in step.settles if key in shown],
            "partial": {key: format_number(x) for key, x in step.partial.items()},
            "highlight": [key for key in step.highlight if key in shown],
            "subjects": [key for key in step.subjects if key in shown],
        }
        for step in steps
    ]
    return Template(_asset("page.html")).substitute(
        {phrase: escape(text) for phrase, text in say.phrases.items()},
        lang=say.lang,
        layout="wide" if is_wide(picture) else "",
        style=_asset("math.css") + _asset("page.css"),
        script=_asset("page.js"),
        picture=picture.svg,
        sections="\n".join(sections),
        last=len(steps),
        changes=json.dumps(changes, separators=(",", ":")),
    )


def sheet_page(title: str, lead: str, picture: Picture, steps: Sequence[Step], say: Words) -> str:
    parts = []
    for phase, numbered in by_phase(steps):
        parts.append(f"<h2>{say(phase)}</h2>")
        for number, step in numbered:
            heading = f"<h3>{number}. {escape(step.title)}</h3>"
            parts.append(f"<section>{heading}{_body_html(step, say)}</section>")
    return Template(_asset("sheet.html")).substitute(
        lang=say.lang,
        title=escape(title),
        lead=escape(lead),
        style=_asset("math.css"),
        picture=picture.svg,
        sections="\n".join(parts),
    )


def framed(page: str, title: str) -> str:
    """In a frame of its own, a page shares no keys or styles with the notebook or another page."""
    return (
        f'<div><iframe title="{escape(title)}" allowfullscreen '
        'style="width:100%;height:680px;border:1px solid #c9d0d8;border-radius:10px;'
        f'box-sizing:border-box" srcdoc="{escape(page)}"></iframe></div>'
    )
