"""Steps as HTML. The page holds each pass's picture once; each step lists only what it changes."""

import json
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from string import Template

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.notation.as_html import equation_html, span
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import Section, outline
from stepgrad.autograd.teaching.steps.step import Step


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _body(section: Section) -> str:
    groups = ""
    for caption, phrases, equations in section.passages:
        words = "".join(span(part, escape(x)) if part else escape(x) for x, part in phrases)
        groups += f'<div class="group{"" if caption else " bare"}">'
        groups += caption and f'<div class="caption">{words}</div>'
        groups += f"{''.join(map(equation_html, equations))}</div>"
    note = section.note and f'<p class="note">{escape(section.note)}</p>'
    return f'<div class="groups">{groups}</div>{note}'


def step_html(step: Step, say: Words) -> str:
    """One step by itself, for a notebook."""
    return inline(f"<h2>{escape(step.title)}</h2>{_body(outline([step], say)[0])}", say.lang)


def inline(body: str, lang: str) -> str:
    return f'<style>{_asset("math.css")}</style><div class="stepgrad" lang="{lang}">{body}</div>'


def walkthrough_page(
    pictures: Sequence[Picture], steps: Sequence[Step], say: Words, mode: str, formula: str = ""
) -> str:
    sections = [
        f'<section class="{x.phase}"{" hidden" * (x.number > 1)}><p class="phase">{x.heading}'
        f"<span>{x.progress}</span></p><h2>{escape(x.title)}</h2>{_body(x)}</section>"
        for x in outline(steps, say)
    ]
    picture, keys = pictures[0], [x.numbers.keys() | x.parts for x in pictures]
    # Only our own keys and numbers go into the script. Labels stay in the escaped HTML.
    changes = [
        {
            "settles": [key for key in step.settles if key in shown],
            "partial": {key: picture.frame.digits(x) for key, x in step.partial.items()},
            "highlight": [key for key in step.highlight if key in shown],
            "subjects": [key for key in step.subjects if key in shown],
            "replaces": {
                key: pictures[step.picture].frame.digits(x)
                for key, x in step.replaces.items()
                if key in shown
            },
            "picture": step.picture,
        }
        for step in steps
        for shown in [keys[step.picture]]
    ]
    return Template(_asset("page.html")).substitute(
        {phrase: escape(text) for phrase, text in say.phrases.items()},
        lang=say.lang,
        title=escape(formula or say.in_mode(mode, "walkthrough")),
        formula=formula and f'<h1 id="formula">{escape(formula)}</h1>',
        layout="wide" if picture.is_wide else "",
        style=_asset("math.css") + _asset("page.css"),
        script=_asset("page.js"),
        picture=picture.svg,
        later="".join(f"<template>{x.svg}</template>" for x in pictures[1:]),
        sections="\n".join(sections),
        last=len(steps),
        changes=json.dumps(changes, separators=(",", ":")),
    )


def sheet_page(
    title: str, lead: str, picture: Picture, sections: list[Section], lang: str, formula: str = ""
) -> str:
    parts = (
        f"<h2>{x.heading}</h2>\n" * x.opens
        + f"<section><h3>{x.number}. {escape(x.title)}</h3>{_body(x)}</section>"
        for x in sections
    )
    return plain_page(title, lead, picture.svg, "\n".join(parts), lang, formula)


def plain_page(title: str, lead: str, svg: str, body: str, lang: str, formula: str) -> str:
    return Template(_asset("sheet.html")).substitute(
        lang=lang,
        title=escape(title),
        formula=formula and f'<div id="formula">{escape(formula)}</div>',
        lead=escape(lead),
        style=_asset("math.css"),
        picture=svg,
        sections=body,
    )


def framed(page: str, title: str) -> str:
    """In a frame of its own, a page shares no keys or styles with the notebook or another page."""
    return (
        f'<div><iframe title="{escape(title)}" allowfullscreen '
        'style="width:100%;height:680px;border:1px solid #c9d0d8;border-radius:10px;'
        f'box-sizing:border-box" srcdoc="{escape(page)}"></iframe></div>'
    )
