"""What differs between students' machines: the wheels that exist, and the encoding of output."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("system", "machine", "python", "newest"),
    [
        ("linux", "x86_64", "3.11", "0.50.0"),
        ("linux", "aarch64", "3.15", "0.50.0"),
        ("linux", "x86_64", "3.16", None),
        ("linux", "armv7l", "3.11", None),
        ("darwin", "arm64", "3.14", "0.50.0"),
        ("darwin", "x86_64", "3.13", "0.45.1"),
        ("darwin", "x86_64", "3.14", None),
        ("win32", "AMD64", "3.11", "0.50.0"),
        ("win32", "ARM64", "3.11", None),
        ("win32", "ARM64", "3.12", "0.50.0"),
        ("win32", "ARM64", "3.15", None),
    ],
)
def test_pip_is_led_to_an_llvmlite_that_has_a_wheel(system, machine, python, newest):
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    chosen = [
        max(needed.specifier.filter(["0.44.0", "0.45.1", "0.46.0", "0.50.0"]))
        for needed in map(Requirement, PROJECT["project"]["dependencies"])
        if needed.name == "llvmlite" and needed.marker.evaluate(platform)
    ]
    assert chosen == ([newest] if newest else [])


@pytest.fixture(params=["cp1252", "cp936"])
def redirected(request, tmp_path):
    """Run Python as Windows does when its output goes to a file."""

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": request.param},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_a_script_prints_its_walkthrough_and_its_own_text_in_one_encoding(redirected):
    script = "from stepgrad import Value, explain; print('é权'); print(explain(-Value(2, 'x')))"
    printed = redirected("-c", script)
    assert printed.startswith("é权") and "∂x" in printed


def test_the_command_line_prints_any_name(redirected, tmp_path):
    rows = "".join(f"{n * 7 % 20 + 0.5},{'猫🐕'[n * 7 % 20 > 9]}\n" for n in range(20))
    (tmp_path / "t.csv").write_text("体重,种类\n" + rows, "utf-8")
    train = ["-m", "stepgrad", "train", "t.csv", "--epochs", "5", "-o", "m.json", "--target"]
    assert "种类" in redirected(*train, "种类")
    assert "🐕" in redirected("-m", "stepgrad", "predict", "m.json", "t.csv")
    assert "颜色" in redirected(*train, "颜色", status=2)
