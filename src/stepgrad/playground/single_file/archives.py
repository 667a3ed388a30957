"""The zip files that Python imports from in the browser.

Compiling source would be most of the page's start-up. Only Pyodide's own version of Python can do
it beforehand, so Node.js, which comes with npm, runs Pyodide here.
"""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from stepgrad.playground.single_file.npm import cache_folder

_ENDINGS = (".py", ".toml", ".css", ".html", ".js")
# Folders that the playground never imports from.
_LEFT_OUT = {
    "stepgrad": "cli compiler page",
    "sympy": "benchmarks codegen diffgeom holonomic liealgebras physics stats tests vector",
    "mpmath": "tests",
}


def archives(pyodide: Mapping[str, bytes], report: Callable[[str], None]) -> dict[str, bytes]:
    """By name. `pyodide` has the files of that package."""
    sources = {
        "python_stdlib.zip": pyodide["python_stdlib.zip"],
        "stepgrad.zip": _zipped("stepgrad"),
        "sympy.zip": _zipped("sympy", "mpmath"),
    }
    script = files(__package__).joinpath("precompile.mjs").read_bytes()
    digest = sha256(b"".join([script, *sources.values()])).hexdigest()
    kept = cache_folder() / f"compiled-{digest[:20]}.zip"
    if not kept.exists():
        report("Compiling for the browser, this once")
        try:
            _compile({**pyodide, **sources, "precompile.mjs": script}, kept)
        except (OSError, subprocess.SubprocessError) as error:  # as with a Node.js before 18
            report(f"Node.js could not compile it, so the page will start more slowly: {error}")
            return sources
    with ZipFile(kept) as compiled:
        return {name: compiled.read(name) for name in sources}


def _zipped(*packages: str) -> bytes:
    """The same bytes for the same files, whatever their dates."""
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for package in packages:
            for name, file in _walk(files(package), package, _LEFT_OUT[package].split()):
                archive.writestr(ZipInfo(name), file.read_bytes(), ZIP_DEFLATED)
    return buffer.getvalue()


def _walk(folder: Traversable, path: str, left_out: list[str]) -> Iterator[tuple[str, Traversable]]:
    for each in sorted(folder.iterdir(), key=lambda x: x.name):
        if each.is_dir() and each.name not in left_out:
            yield from _walk(each, f"{path}/{each.name}", left_out)
        elif each.name.endswith(_ENDINGS):
            yield f"{path}/{each.name}", each


def _compile(inputs: Mapping[str, bytes], target: Path) -> None:
    with TemporaryDirectory(dir=target.parent) as folder:
        for name, data in inputs.items():
            Path(folder, name).write_bytes(data)
        command = ["node", "precompile.mjs"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=600)
        older = sorted(target.parent.glob("compiled-*.zip"), key=lambda x: x.stat().st_mtime)
        Path(folder, "compiled.zip").replace(target)
    for file in older[:-2]:  # a few stay, for a user with several installations
        file.unlink(missing_ok=True)
