"""The lessons as people run them: as scripts and as notebooks. The gallery too."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest
from lessons import DEMOS, LESSONS, cells, describe, execute, fresh_script, solution
from PIL import Image

import stepgrad

DOCS = DEMOS.parent / "docs"
SOURCES = {number: path.read_text("utf-8") for number, path in LESSONS.items()}


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_uses_public_names_only(number):
    for node in ast.walk(ast.parse(SOURCES[number])):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stepgrad"):
            assert node.module == "stepgrad"
            assert {name.name for name in node.names} <= set(stepgrad.__all__)
        if isinstance(node, ast.Attribute):
            assert not re.match("_[^_]", node.attr)
            if getattr(node.value, "id", "") == "nn":
                assert node.attr in stepgrad.nn.__all__


def test_the_lessons_draw_every_course_figure_and_are_all_listed():
    drawn = re.findall(r"nn\.figures\.(\w+)", "".join(SOURCES.values()))
    assert set(drawn) == set(stepgrad.nn.figures.__all__)
    listed = re.findall(r"\]\((\w+\.py)\)", (DEMOS / "README.md").read_text("utf-8"))
    assert listed == [path.name for path in LESSONS.values()]


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_every_cell_bears_a_rerun(number, tmp_path):
    """Each cell twice in a row. Then each again from the bottom up, after all that follow it."""
    script, first = fresh_script(number, tmp_path), {}
    for cell in cells(number):
        first[cell] = execute(cell, script, describe)
        assert execute(cell, script, describe) == first[cell], cell
    for cell in reversed(first):
        assert execute(cell, script, describe) == first[cell], cell


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_a_notebook_names_its_kernel(number):
    notebook = pytest.importorskip("jupytext").read(LESSONS[number])
    assert notebook.metadata.kernelspec.name == "python3"
    assert notebook.cells[0].source.startswith(f"# {number}. ")


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_a_script_writes_its_pictures_beside_itself(number, tmp_path):
    folder = shutil.copytree(DEMOS, tmp_path / "demos", ignore=shutil.ignore_patterns("output"))
    command = [sys.executable, folder / LESSONS[number].name]
    windows = os.environ | {"PYTHONIOENCODING": "cp936" if number % 2 else "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=windows, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")  # nor a warning, nor a fall back to eager
    named = re.findall(r"^\[see (.*)\]$", done.stdout, re.M)
    assert named and sorted(named) == sorted(map(str, (folder / "output").iterdir()))
    for file in (folder / "output").glob("*.png"):
        assert Image.open(file).convert("L").getextrema()[0] < 100  # not blank


@pytest.mark.slow
def test_a_notebook_shows_each_picture_once_in_a_real_kernel(tmp_path):
    jupytext, nbclient = pytest.importorskip("jupytext"), pytest.importorskip("nbclient")
    *text, _, check = cells(1)
    notebook = jupytext.reads(f"{''.join(text)}# %%\n{solution(1)}\n{check}", "py:percent")
    resources = {"metadata": {"path": tmp_path}}
    nbclient.NotebookClient(notebook, kernel_name="python3", resources=resources).execute()

    assert notebook.cells[0].cell_type == "markdown"
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    plot, graph, walkthrough, two_paths = (output.data for output in outputs if "data" in output)
    assert "image/png" in plot and "<iframe" in walkthrough["text/html"]
    assert "<img" in graph["text/html"] and "height" in two_paths["text/html"]
    assert outputs[-1].text == "Exercise: correct!\n"
    assert len(list((tmp_path / "output").iterdir())) == 4


@pytest.mark.slow
def test_the_gallery_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, DOCS / "make_gallery.py", tmp_path], check=True)
    assert (tmp_path / "gallery.md").read_text("utf-8") == (DOCS / "gallery.md").read_text("utf-8")
    for image in (tmp_path / "images").iterdir():
        kept = DOCS / "images" / image.name
        assert Image.open(kept).n_frames == Image.open(image).n_frames
        assert kept.stat().st_size < 400_000
