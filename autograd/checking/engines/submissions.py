"""Check files that hold engines, each in a process of its own. This is no sandbox."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic
from typing import Any
from urllib.parse import quote

from stepgrad.autograd.checking.engines.loading import place
from stepgrad.autograd.checking.engines.sources import SUFFIXES, looks_like_engine
from stepgrad.autograd.drawing.canvas.signing import remove_signed, sign

Row = dict[str, Any]
START_UP = 15  # seconds for Python to start, on top of the limit
_NOT_WORK = ("__pycache__", "__MACOSX", "site-packages", "venv", "node_modules")
_ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz")
_ENVIRONMENT = {"MPLBACKEND": "agg", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Settings:
    timeout: float
    seed: int = 0
    name: str | None = None  # of the class
    plots: Path | None = None


def check_submissions(path: Path, settings: Settings) -> list[Row]:
    """A row for the file, or for each submission in the folder."""
    found = dict(_submissions(path)) if path.is_dir() else {path.name: path}
    if not found:
        raise ValueError(f"{path} holds no .py or .ipynb file")
    stop = Event()
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as shared,
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
    ):
        try:
            return list(
                pool.map(lambda name: _row(name, found[name], settings, shared, stop), found)
            )
        finally:  # after Ctrl-C, the processes must end too
            stop.set()


def _submissions(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file; from a subfolder, those with an engine, or else the subfolder itself."""
    for entry in sorted(filter(_is_work, folder.iterdir()), key=lambda x: x.name.casefold()):
        if entry.is_dir():
            files = list(_code_in(entry))
            for file in [x for x in files if looks_like_engine(x)] or [entry] * bool(files):
                yield file.relative_to(folder).as_posix(), file
        elif entry.suffix.lower() in SUFFIXES + _ARCHIVES:
            yield entry.name, entry


def _is_work(path: Path) -> bool:
    return not path.name.startswith(".") and path.name not in _NOT_WORK


def _code_in(folder: Path) -> Iterator[Path]:
    for entry in sorted(filter(_is_work, folder.iterdir())):
        if entry.is_dir() and not entry.is_symlink():
            yield from _code_in(entry)
        elif entry.suffix.lower() in SUFFIXES and os.access(entry, os.R_OK):
            yield entry


def _row(name: str, path: Path, settings: Settings, shared: str, stop: Event) -> Row:
    row: Row = {"name": name, "verdict": "no engine", "message": "", "class": None}
    row |= {"operations": [], "findings": [], "notes": []}
    if path.is_dir():
        return row | {"message": "no file in it has a class with __add__ or __mul__"}
    if path.suffix.lower() in _ARCHIVES:
        return row | {"message": "unpack the archive first"}
    with TemporaryDirectory(dir=shared, ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        row |= _in_own_process(path, settings, folder, stop)
        if settings.plots:
            _keep_pictures(folder, settings.plots, quote(name, safe=""))
    return row


def _in_own_process(path: Path, settings: Settings, folder: Path, stop: Event) -> Row:
    job = vars(settings) | {"path": str(path.resolve()), "plots": bool(settings.plots)}
    (folder / "job.json").write_text(json.dumps(job))
    (folder / "work").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker", folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,
    )
    deadline = monotonic() + settings.timeout + START_UP
    while process.poll() is None and monotonic() < deadline and not stop.wait(0.02):
        pass
    status = process.poll()
    if sys.platform != "win32":
        with suppress(OSError):  # with whatever it started
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "result.json").read_text()))
    stack = folder / "stack.txt"
    frames = stack.read_text("utf-8", "replace") if stack.exists() else ""
    if status is not None and not frames:
        return {"verdict": "error", "message": f"its process ended early, with status {status}"}
    own = re.search(rf'File "(cell \d+|{re.escape(path.name)})", line (\d+)', frames)
    where = f", at {place(own[1], int(own[2]))}" if own else ""
    return {"verdict": "timeout", "message": f"still running after {settings.timeout:g} s{where}"}


def _keep_pictures(source: Path, folder: Path, stem: str) -> None:
    earlier = (folder / f"{stem}-{number}.png" for number in count(1))
    remove_signed(list(takewhile(Path.exists, earlier)))  # their bugs may since have been mended
    for picture in source.glob("*.png"):
        folder.mkdir(parents=True, exist_ok=True)
        kept = folder / f"{stem}-{picture.name}"
        kept.write_bytes(picture.read_bytes())
        sign(kept)
