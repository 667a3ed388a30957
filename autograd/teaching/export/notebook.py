"""What a notebook shows. It stays right when scripts, frames and styles are taken out of it."""

from collections.abc import Sequence
from html import escape

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.notation.as_bare_html import BareHtml, styled
from stepgrad.autograd.notation.tree import Math, row
from stepgrad.autograd.teaching.export.outline import Section

_write = BareHtml(style.PARTS)
_ASIDE = f"color:{style.MUTED};font-size:14px"


def paper(lang: str, title: str, leads: Sequence[str], body: str) -> str:
    """Dark on white in any theme, as the pictures are."""
    head = title and styled("div", "font-size:20px", f"<b>{escape(title)}</b>")
    head += "".join(styled("p", "margin:0.3em 0", escape(x)) for x in leads if x)
    look = f"color:{style.INK};background-color:white;font-size:16px;line-height:1.4;padding:4px"
    # The class keeps JupyterLab from reading a $ in a label as the start of LaTeX.
    return f'<div lang="{lang}" class="mathjax_ignore" style="{look}">{head}{body}</div>'


def section_html(section: Section, numbered: bool = True) -> str:
    title = f"{section.number}. " * numbered + escape(section.title)
    lines = [styled("div", "margin-top:0.8em", f"<b>{title}</b>")]
    for caption, phrases, equations in section.passages:
        words = (
            styled("span", f"color:{style.PARTS[p]}", escape(x)) if p else escape(x)
            for x, p in phrases
        )
        lines += [styled("div", _ASIDE, "".join(words))] * bool(caption)
        lines += map(_write.equation, equations)
    lines += [styled("div", _ASIDE, escape(section.note))] * bool(section.note)
    return "".join(lines)


def steps_html(picture: Picture, sections: Sequence[Section]) -> str:
    parts = (f"<h3>{x.heading}</h3>" * x.opens + section_html(x) for x in sections)
    return picture.embedded() + "".join(parts)


def trace_html(heads: Sequence[str], rows: Sequence[Sequence[Sequence[Math | None]]]) -> str:
    """A row has a half under each head. A half that is too long breaks before an =."""
    cell = f"text-align:left;font-size:16px;border-bottom:1px solid {style.FAINT};max-width:none"
    lines = ["".join(styled("th", cell, escape(x)) for x in heads)]
    for halves in rows:
        texts = (
            " ".join(styled("span", "display:inline-block", _write.math(row(x))) for x in half if x)
            for half in halves
        )
        lines.append("".join(styled("td", cell, x) for x in texts))
    body = "".join(styled("tr", "background-color:white", x) for x in lines)
    return styled("table", "margin:0;color:inherit;table-layout:auto", body)


def live_or_static(frame: str, static: str) -> str:
    """Wherever the frame is kept, this style is too, and hides the static form behind it."""
    hide = "<style>div:has(> iframe) + .stepgrad-static{display:none}</style>"
    return f'<div>{hide}{frame}<div class="stepgrad-static">{static}</div></div>'
