"""Fetching a package, with a stand-in for npm; and doing without npm or Node.js."""

import io
import sys
import tarfile
import zipfile
from base64 import b64encode
from hashlib import sha512

import pytest

from stepgrad.cli import main
from stepgrad.playground.single_file import archives, npm


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """An empty cache, and an empty PATH to put programs on."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


@pytest.fixture
def package(programs):
    """One that `npm` has."""
    if sys.platform == "win32":
        pytest.skip("the stand-in is a shell script")
    with tarfile.open(source := programs / "source", "w:gz") as archive:
        (member := tarfile.TarInfo("package/a.js")).size = 2
        archive.addfile(member, io.BytesIO(b"42"))
    (programs / "npm").write_text(f"#!/bin/sh\n/bin/cp '{source}' fetched.tgz\n")
    (programs / "npm").chmod(0o755)
    return npm.Package(
        "@some/thing", "1.2", b64encode(sha512(source.read_bytes()).digest()).decode()
    )


def test_a_package_is_fetched_once_and_again_if_it_is_damaged(package):
    lines = []
    for fetches in 1, 1:
        assert npm.contents(package, lines.append) == {"a.js": b"42"} and len(lines) == fetches
    (kept,) = npm.cache_folder().iterdir()
    kept.write_bytes(b"damaged")
    assert npm.contents(package, lines.append) == {"a.js": b"42"} and len(lines) == 2


def test_a_package_with_another_hash_is_not_kept(package):
    with pytest.raises(OSError, match="wrong hash"):
        npm.contents(package._replace(sha512=npm.VIZ.sha512), print)
    assert not list(npm.cache_folder().iterdir())


def test_it_passes_on_why_npm_failed(package, programs):
    (programs / "npm").write_text("#!/bin/sh\necho 'npm error code ENOTFOUND' >&2; exit 1\n")
    with pytest.raises(OSError, match=r"could not fetch @some/thing@1\.2: code ENOTFOUND$"):
        npm.contents(package, print)


@pytest.mark.parametrize(
    ("name", "lang", "words"),
    [
        ("a.html", "en", "needs npm: install Node.js"),
        ("a.html", "zh", "需要 npm"),
        ("a.py", "en", ".html"),
        ("nowhere/a.html", "en", "no folder"),
    ],
)
def test_the_command_says_in_one_line_what_is_missing(name, lang, words, tmp_path, capsys):
    assert main(["play", "-o", str(tmp_path / name), "--lang", lang]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and not (tmp_path / name).exists()


def test_without_node_the_source_goes_in_as_it_is():
    lines = []
    found = archives.archives({"python_stdlib.zip": b""}, lines.append)
    assert "start more slowly" in lines[-1]
    assert (
        "stepgrad/autograd/value.py"
        in zipfile.ZipFile(io.BytesIO(found["stepgrad.zip"])).namelist()
    )
