"""The statements of a script or a notebook, as students hand them in."""

import ast
import json
import re
import tokenize
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

MAX_BYTES = 50_000_000  # a notebook holds its pictures too
SUFFIXES = (".py", ".ipynb")
_ENGINE = re.compile(r"def __(add|mul)__\b|\bclass \w*Value\b|def backward\(self")
_MAGIC = re.compile(r"^([ \t]*)(?:[%!?].*|\w+ ?= ?[%!].*|[\w.]+\?+|pip install .*)$", re.M)


class Cell(NamedTuple):
    """`name` stands for it in tracebacks. With an `error`, it has no statements."""

    name: str
    text: str
    statements: list[ast.stmt]
    error: SyntaxError | None = None


def texts(path: Path) -> dict[str, str]:
    """The code of each cell, by name; a script is one cell."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    if path.suffix.lower() != ".ipynb":
        with tokenize.open(path) as file:
            return {path.name: file.read()}
    try:
        cells = json.loads(path.read_bytes())["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError("the file is not a Jupyter notebook, or is cut short") from error
    return {f"cell {number}": text for number, text in enumerate(code, 1)}


def looks_like_engine(path: Path) -> bool:
    """From its text alone, so that a file with a syntax error is recognised too."""
    return path.stat().st_size > MAX_BYTES or bool(_ENGINE.search(path.read_text("latin-1")))


def cells(path: Path) -> list[Cell]:
    return [_parsed(name, text) for name, text in texts(path).items()]


def _parsed(name: str, text: str) -> Cell:
    """A line for IPython, such as `%matplotlib inline`, is one at which Python's parser stops."""
    lines = dedent(text).split("\n")  # as IPython does
    while True:
        try:
            return Cell(name, text, ast.parse("\n".join(lines), name).body)
        except SyntaxError as error:
            at = (error.lineno or 0) - 1
            if not (0 <= at < len(lines) and (magic := _MAGIC.match(lines[at].rstrip()))):
                return Cell(name, text, [], error)
            end = next((x for x in range(at, len(lines)) if not lines[x].endswith("\\")), at)
            lines[at : end + 1] = [f"{magic[1]}pass", *[""] * (end - at)]
