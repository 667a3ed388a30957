"""Steps as HTML. The page holds each pass's picture once; each step lists only what it changes."""

from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import Section
from stepgrad.autograd.teaching.export.paper import Heading, Piece
from stepgrad.autograd.teaching.export.viewer import (
    script_literal,
    section_body,
    viewer_data,
    viewer_script,
    viewer_style,
)
from stepgrad.autograd.teaching.steps.step import Step


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def walkthrough_page(
    layouts: Iterable[Sequence[Picture]],
    steps: Sequence[Step],
    say: Words,
    mode: str,
    formula: str = "",
    quiz: dict[str, Any] | None = None,
) -> str:
    data = viewer_data(layouts, steps, say, quiz=quiz)
    first, *later = (svg for layout in data["layouts"] for svg in layout.pop("pictures"))
    sections = [step.pop("html") for step in data["steps"]]
    return Template(_asset("page.html")).substitute(
        lang=say.lang,
        title=escape(formula or say.in_mode(mode, "walkthrough")),
        formula=escape(formula),
        no_scripts=say("scripts_off"),
        style=viewer_style(),
        script=viewer_script() + _asset("page.js"),
        pictures=first + "".join(f"<template>{svg}</template>" for svg in later),
        sections="\n".join(sections),
        data=script_literal(data),
    )


def sheet_page(heading: Heading, graph: Sequence[Piece], sections: list[Section], lang: str) -> str:
    parts = (
        f"<h2>{x.heading}</h2>\n" * x.opens
        + f"<section><h3>{x.number}. {escape(x.title)}</h3>{section_body(x)}</section>"
        for x in sections
    )
    fields = "".join(
        f'<span>{escape(x)} <span class="blank"></span></span>' for x in heading.fields
    )
    above = [f'<p class="fields">{fields}</p>'] * bool(fields)
    above += [f"<p>{escape(paragraph)}</p>" for paragraph in heading.paragraphs]
    # A turned page goes last, or the heading would have the first page to itself.
    above += [_figure(x) for x in graph if not x.is_turned]
    body = "\n".join([*parts, *(_figure(x) for x in graph if x.is_turned)])
    return plain_page(heading.title, "", "\n".join(above), body, lang, heading.formula)


def _figure(piece: Piece) -> str:
    return (
        f'<figure class="{"turned" * piece.is_turned}" style="width:{piece.width:.1f}px">'
        f"<figcaption>{escape(piece.caption)}</figcaption>{piece.picture.svg}</figure>"
    )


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
        # 150px is what JupyterLab's own bars take of the window.
        'style="width:100%;height:clamp(440px,100vh - 150px,720px);border:1px solid #c9d0d8;'
        f'border-radius:10px;box-sizing:border-box" srcdoc="{escape(page)}"></iframe></div>'
    )
