"""The manual's examples run, its links lead somewhere, and it lists every public name."""

import re
import shlex
from pathlib import Path

import pytest

import stepgrad
from stepgrad import nn
from stepgrad.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("demos/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, name(page), "exec"), names)


def test_explain_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = set(re.findall(r"stepgrad (explain .*)", shell))
    assert commands
    for command in commands:
        assert main(shlex.split(command, comments=True)) == 0, command


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_is_listed():
    listed = set(
        re.findall(
            r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/api.md").read_text("utf-8")))
        )
    )
    assert {*stepgrad.__all__, *nn.__all__} <= listed
