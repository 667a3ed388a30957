"""What the single file holds: the page, then Pyodide, Graphviz, Python's modules and licences."""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable
from importlib.metadata import files as installed_files
from importlib.resources import files
from string import Template
from typing import Any

from stepgrad.autograd.teaching.export.viewer import script_literal
from stepgrad.playground.assembly import examples, page
from stepgrad.playground.policy import confined
from stepgrad.playground.single_file.archives import archives
from stepgrad.playground.single_file.npm import PYODIDE, VIZ, contents


def single_file(opening: dict[str, Any], report: Callable[[str], None]) -> str:
    """`report` gets a line before each step that takes a while."""
    pyodide, viz = contents(PYODIDE, report), contents(VIZ, report)
    runtime = {x: pyodide[x] for x in ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm")}
    runtime["viz.js"] = viz["dist/viz.js"]
    # With no packages listed, Pyodide has none that it could try to download.
    lock = json.loads(pyodide["pyodide-lock.json"]) | {"packages": {}}
    runtime["lock.json"] = json.dumps(lock).encode()
    packed = {x: gzip.compress(y, 6, mtime=0) for x, y in runtime.items()}
    packed |= archives(pyodide, report)
    settings = {
        "licences": _licences(),
        "worker": _text("worker.js"),
        "warmUp": json.dumps({"ask": "formula", "room": [800, 500], **examples()[0]["state"]}),
    }
    literal = script_literal(settings)
    html = confined(page(f"const PACKED = {literal};\n{_text('backend.js')}", opening))
    # Last, and not as JavaScript, which would be hashed and parsed before it could be used.
    blocks = "".join(
        f'<script type="text/plain" data-file="{name}">{b64encode(data).decode()}</script>\n'
        for name, data in packed.items()
    )
    before, end, after = html.rpartition("</body>")
    return before + blocks + end + after


def _text(path: str) -> str:
    return files(__package__).joinpath(path).read_text("utf-8")


def _licences() -> str:
    """The npm packages come without the text of theirs, so it is kept in `licences/`."""
    texts = {x: _text(f"licences/{x}.txt") for x in ("MIT", "MPL-2.0", "Python-2.0", "EPL-2.0")}
    for name in "SymPy", "mpmath":
        listed = installed_files(name) or []
        own = [x for x in listed if x.name == "LICENSE" and x.parts[0].endswith("-info")]
        texts[name] = "\n".join(x.read_text("utf-8") for x in own)
    notice = Template(_text("licences/NOTICE.txt"))
    parts = [notice.substitute(pyodide=PYODIDE.version, viz=VIZ.version)]
    return "\n\n".join(parts + [f"======== {name} ========\n\n{x}" for name, x in texts.items()])
