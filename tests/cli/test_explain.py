import json
import math
import os
import subprocess
import sys

import pytest

from stepgrad.cli import main

NEURON = ["tanh(w*x + b)", "w=-3", "x=2", "b=6.5"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["explain", *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_json_is_one_object(run):
    slope = 1 / math.cosh(0.5) ** 2
    assert json.loads(run(*NEURON, "--json", "-o", "a.svg")) == {
        "value": pytest.approx(math.tanh(0.5)),
        "grads": pytest.approx({"w": 2 * slope, "x": -3 * slope, "b": slope}),
    }


def test_it_prints_the_steps_the_value_and_a_table(run):
    text = run(*NEURON)
    assert "1 − out²" in text
    assert "value = 0.4621171573" in text
    assert text.splitlines()[-3].split() == ["w", "-3", "1.572895466"]
    assert "Backward pass" not in run(*NEURON, "--brief")
    assert "反向传播" in run(*NEURON, "--lang", "zh")


@pytest.mark.parametrize(
    "arguments", [["-x^2", "x=3", "--json"], ["--json", "-o*o", "o=3"], ["-h^2", "--json", "h=3"]]
)
def test_a_leading_minus_is_not_an_option(run, arguments):
    assert json.loads(run(*arguments))["value"] == -9


def test_wrt_shows_paths(run):
    formula = ["u = a*b; u + sin(u)", "a=2", "b=3", "c=1"]
    assert "the sum over 2 paths" in run(*formula, "--wrt", "a")
    assert "does not depend on c" in run(*formula, "--wrt", "c", "-o", "a.svg")
    found = json.loads(run(*formula, "--wrt=u", "--json"))["paths"]
    assert (found["count"], found["total"]) == (2, pytest.approx(1 + math.cos(6)))


@pytest.mark.parametrize(
    ("options", "file", "content"),
    [
        (["-o", "a.svg", "--wrt", "x"], "a.svg", b'class="halo lit"'),
        (["-o", "a.PNG"], "a.PNG", b"\x89PNG"),
        (["-o", "a.pdf"], "a.pdf", b"/Count 1"),
        (["-o", "a.dot", "--view", "forward"], "a.dot", b"digraph"),
        (["-o", "a.html", "--wrt", "x"], "a.html", b"The paths from out to x"),
        (["-o", "a.md"], "a.md", b"$$"),
        (["-o", "a.tex"], "a.tex", b"\\documentclass"),
        (["-o", "a.gif"], "a.gif", b"GIF89a"),
        (["-o", "a.pdf", "--slides"], "a.pdf", b"/Count 5"),
        (["-o", "a.svg", "--slides"], "a-05.svg", b"<svg"),
        (["-o", "a.html", "--handout"], "a.html", b"<h3>5. "),
        (["-o", "a.txt", "--worksheet"], "a.txt", b"sin(x) = ____"),
        (["-o", "a.txt", "--key"], "a.txt", b"0.5403"),
    ],
)
def test_output_files(run, tmp_path, options, file, content):
    assert file in run("sin(x)", "x=1", *options)
    assert content in (tmp_path / file).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "formula"),
        (["x + y", "x=1"], "y has no value"),
        (["x", "x=1", "x=2"], "twice"),
        (["foo(x)", "x=1"], "foo"),
        (["log(-1)"], "log"),
        (["log(x)", "x=-1"], "log(x=-1.0)"),
        (["sqrt(x)", "x=0"], "derivative"),
        (["x", "+", "1", "x=1"], "in quotes"),
        (["x", "x=1", "--wrt", "y"], "no variable y"),
        (["x", "x=1", "--lang", "fr"], "en or zh"),
        (["x", "x=1", "--jsn"], "--jsn"),
        (["x", "x=1", "--worksheet"], "-o FILE"),
        (["x", "x=1", "-o", "a.docx"], ".svg"),
        (["x", "x=1", "-o", "a.md", "--slides"], ".pdf"),
        (["x", "x=1", "-o", "missing/a.svg"], "missing"),
        (["x", "x=1", "-o", "folder.svg"], "folder.svg"),
    ],
)
def test_bad_input_gets_one_line(capsys, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.svg").mkdir()
    assert main(["explain", *arguments]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


def test_a_pipe_gets_plain_utf8_whatever_the_locale():
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252", "FORCE_COLOR": "1"}
    command = [sys.executable, "-m", "stepgrad", "explain", *NEURON]
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert "∂out/∂w" in output.decode("utf-8")
    assert b"\x1b" not in output
