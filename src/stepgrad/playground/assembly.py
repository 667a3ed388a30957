"""The page as one string, with its opening example already worked out."""

import json
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from stepgrad.autograd.reading.tokens import plain
from stepgrad.autograd.teaching.export.viewer import script_literal, viewer_script, viewer_style
from stepgrad.formula import split_values
from stepgrad.formula.unknowns import unknown_names
from stepgrad.playground.answers import answer
from stepgrad.playground.network.settings import for_page

# The files of `page/`, in this order: each is named for one of these, as in formula-plot.js.
PARTS = ("frame", "walk", "formula", "network", "practice", "share")


def opening(formula: str = "", values: Sequence[str] = (), lang: str = "") -> dict[str, Any]:
    """What the page shows before its backend is ready. With no `lang`, it takes the browser's."""
    if formula:
        names, given = unknown_names(formula), {}
        for name, text in split_values(values):
            if plain(name) in given:
                raise ValueError(f"{name} is given a value twice")
            given[plain(name)] = text
        for name in given.keys() - names:
            raise ValueError(f"there is no variable {name}; the variables are {', '.join(names)}")
        pairs = (f"{x}={given[x]}" for x in names if x in given)
        state = {"text": formula.strip(), "values": ";".join(pairs)}
    else:
        state = examples()[0]["state"]
    replies = {}
    for each in [lang] if lang else ["en", "zh"]:
        request = {"ask": "formula", "lang": each, **state}
        reply = replies[each] = json.loads(answer(json.dumps(request)))
        if "error" in reply:
            raise ValueError(reply["error"]["message"])
    return {"state": state, "lang": lang, "replies": replies}


def examples() -> list[dict[str, Any]]:
    listed = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
    return list(listed["example"])


def words() -> dict[str, dict[str, str]]:
    """The page's phrases in each language."""
    tables = [tomllib.loads(text) for text in _parts("toml")]
    return {lang: {x: y for t in tables for x, y in t[lang].items()} for lang in ("en", "zh")}


def page(backend_script: str, opening: dict[str, Any]) -> str:
    """`backend_script` is JavaScript that defines `backend`. It comes last, so however large it is,
    the opening example is on screen before it has been read."""
    data = {"opening": opening, "words": words(), "examples": examples(), "network": for_page()}
    front = "\n".join(_parts("js"))
    (frame,) = _parts("html")
    return Template(frame).substitute(
        style=viewer_style() + "".join(_parts("css")),
        data=script_literal(data),
        script=f'{viewer_script()}(() => {{\n"use strict";\n{front}\nstart();\n}})();\n',
        backend=backend_script,
    )


def _parts(ending: str) -> list[str]:
    found = sorted(files(__package__).joinpath("page").iterdir(), key=lambda x: x.name)
    return [
        file.read_text("utf-8")
        for part in PARTS
        for file in found
        if file.name.startswith(part) and file.name.endswith(f".{ending}")
    ]
