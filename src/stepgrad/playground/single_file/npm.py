"""The two npm packages, fetched once into the user's cache and checked each time they are read."""

import os
import shutil
import subprocess
import sys
import tarfile
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha512
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple


class Package(NamedTuple):
    name: str
    version: str
    sha512: str  # as `npm view NAME@VERSION dist.integrity` gives it


PYODIDE = Package(
    "pyodide",
    "314.0.8",
    "74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ==",
)
VIZ = Package(
    "@viz-js/viz",
    "3.31.0",
    "r7zlQdRvcwvIpjHGgs+KNWHeE/P5/Dq7k8ZAKaMCbZqomxCBJV78gVuQYaHzFVca+kB0mX0fMW9UFevCOBG50A==",
)


def cache_folder() -> Path:
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    folder = Path(os.getenv("XDG_CACHE_HOME") or os.getenv("LOCALAPPDATA") or usual) / "stepgrad"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def contents(package: Package, report: Callable[[str], None]) -> dict[str, bytes]:
    """Its files, by their paths. Nothing is installed, so none of its scripts runs."""
    kept = cache_folder() / f"{package.name.rpartition('/')[2]}-{package.version}.tgz"
    if not _is_whole(kept, package):
        _fetch(package, kept, report)
    with tarfile.open(kept) as archive:
        opened = ((x.name.removeprefix("package/"), archive.extractfile(x)) for x in archive)
        return {name: file.read() for name, file in opened if file}


def _is_whole(file: Path, package: Package) -> bool:
    return (
        file.exists() and b64encode(sha512(file.read_bytes()).digest()).decode() == package.sha512
    )


def _fetch(package: Package, target: Path, report: Callable[[str], None]) -> None:
    if not (npm := shutil.which("npm")):
        raise OSError(
            "writing the file needs npm: install Node.js from nodejs.org, "
            "or leave out -o to play here"
        )
    wanted = f"{package.name}@{package.version}"
    report(f"Fetching {wanted} through npm, this once")
    with TemporaryDirectory(dir=target.parent) as folder:
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", wanted]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if done.returncode or not (fetched := next(Path(folder).glob("*.tgz"), None)):
            reason = " ".join(done.stderr.replace("npm error", "").splitlines()[:3])
            raise OSError(f"npm could not fetch {wanted}: {' '.join(reason.split())}")
        if not _is_whole(fetched, package):
            raise OSError(f"what npm fetched as {wanted} has the wrong hash, so it was not used")
        fetched.replace(target)
