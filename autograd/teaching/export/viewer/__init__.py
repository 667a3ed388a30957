"""The viewer: the script and style that show a walkthrough in any element, and the data it takes.

    const viewer = stepgrad.mount(element, data);   // data from viewer_data(), as JSON
    viewer.load(newData);                           // the step and the view stay put

`viewer.js` lists its methods and the hooks that the quiz uses.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Number, Part
from stepgrad.autograd.drawing.views.rooms import Room
from stepgrad.autograd.notation.as_html import equation_html, span
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import Section, outline
from stepgrad.autograd.teaching.steps.step import Step

_SCRIPTS = ("boxes", "drawing", "camera", "gestures", "panel", "typed", "quiz", "viewer")
_PHRASES = (
    "next previous play pause steps graph zoom_in zoom_out close_up fit full_screen map click_hint "
    "pending partial final quiz check hint reveal go_on correct revealed ask_number ask_choice "
    "not_a_number your_answer question_of see_score score revisit all_right retry_missed "
    "start_again"
)
# The picture's room on a laptop (beside the step), a phone, a laptop (above it) and in a notebook.
# Where text of 12 px will do, the room counts as 14/12 of its size.
ROOMS = (860, 590), (470, 490), (1290, 390), (680, 460)
_MOST_SVG = 480_000  # characters, in all the layouts of a page


@cache
def viewer_script() -> str:
    """Defines one global, `stepgrad`."""
    source = "\n".join(files(__name__).joinpath(f"{x}.js").read_text("utf-8") for x in _SCRIPTS)
    return f'const stepgrad = (() => {{\n"use strict";\n{source}\nreturn {{ mount }};\n}})();\n'


@cache
def viewer_style() -> str:
    sheets = ("math.css", "viewer/viewer.css", "viewer/quiz.css")
    folder = files(__name__.rpartition(".")[0])
    return "".join(folder.joinpath(name).read_text("utf-8") for name in sheets)


def some_layouts(
    plain: Sequence[Picture], pictures_for: Callable[[Room], Sequence[Picture]]
) -> list[Sequence[Picture]]:
    """A layout for each of `ROOMS`, or for as many as keep a page small and quick to make."""
    rooms = ROOMS[: _MOST_SVG // sum(len(x.svg) for x in plain)]
    found = {x[0].layout: x for x in map(pictures_for, rooms)}
    plainest_first = sorted(found, key=lambda x: (x.style != "cards", x.down, x.rows))
    return [found[layout] for layout in plainest_first] or [plain]


def script_literal(data: object) -> str:
    """As JSON in which no label can end the script that holds it."""
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


def viewer_data(
    layouts: Iterable[Sequence[Picture]],
    steps: Sequence[Step],
    say: Words,
    quiz: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Each of `layouts` has a picture for each pass. The viewer shows the one that suits it.

    `quiz` is from `quiz_data`. Without it there is no Quiz button.
    """
    layouts = list(layouts)
    passes = list(zip(*layouts, strict=True))
    shown = [{key for x in pictures for key in (*x.numbers, *x.parts)} for pictures in passes]
    return {
        "title": "",  # a page puts its own heading here
        "lang": say.lang,
        "quiz": quiz,
        "words": {phrase: say.phrases[phrase] for phrase in _PHRASES.split()},
        "layouts": [_layout(pictures) for pictures in layouts],
        "steps": [
            {"html": _section(section)}
            | _changes(step, passes[step.picture][0], shown[step.picture])
            for step, section in zip(steps, outline(steps, say), strict=True)
        ],
    }


def _layout(pictures: Sequence[Picture]) -> dict[str, Any]:
    """With what it takes to choose a layout before showing it."""
    scene = pictures[0].scene
    nodes = [x.outline.bounds for x in scene.items if isinstance(x, Part) and x.kind != "edge"]
    return {
        "pictures": [x.svg for x in pictures],
        "size": pictures[0].size,
        "type": min((x.size for x in scene.flattened() if isinstance(x, Number)), default=16),
        "largest": [round(max((x[at + 2] - x[at] for x in nodes), default=0)) for at in (0, 1)],
    }


def _changes(step: Step, picture: Picture, shown: set[str]) -> dict[str, Any]:
    digits = picture.frame.digits
    return {
        "settles": [key for key in step.settles if key in shown],
        "partial": {key: digits(x) for key, x in step.partial.items() if key in shown},
        "replaces": {key: digits(x) for key, x in step.replaces.items() if key in shown},
        "highlight": [key for key in step.highlight if key in shown],
        "subjects": [key for key in step.subjects if key in shown],
        "picture": step.picture,
    }


def _section(section: Section) -> str:
    return (
        f'<section class="{section.phase}"><p class="phase">{section.heading}'
        f"<span>{section.progress}</span></p><h2>{escape(section.title)}</h2>"
        f"{section_body(section)}</section>"
    )


def section_body(section: Section) -> str:
    groups = ""
    for caption, phrases, equations in section.passages:
        words = "".join(span(part, escape(x)) if part else escape(x) for x, part in phrases)
        groups += f'<div class="group{"" if caption else " bare"}">'
        groups += caption and f'<div class="caption">{words}</div>'
        groups += f"{''.join(map(equation_html, equations))}</div>"
    note = section.note and f'<p class="note">{escape(section.note)}</p>'
    return f'<div class="groups">{groups}</div>{note}'
