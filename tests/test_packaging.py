"""Installs from a wheel and from a git URL, outside the checkout and beside HIPS autograd."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {"autograd": "stepgrad/autograd", "nn": "stepgrad/nn", "src/stepgrad": "stepgrad"}

pytestmark = pytest.mark.slow


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository with symlinks off, as git on Windows would leave it."""
    folder = tmp_path_factory.mktemp("clone")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_symlink():
            (folder / name).write_text(str((ROOT / name).readlink()))
        elif (ROOT / name).exists():
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qmt", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    pytest.importorskip("build")
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, clone, cwd=folder)  # by way of the sdist
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_else(clone, wheel):
    expected = {
        f"{target}/{path.relative_to(clone / source).as_posix()}"
        for source, target in FOLDERS.items()
        for path in (clone / source).rglob("*.*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_main_jobs_run_after_a_plain_install(clone, wheel, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    tools = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    install = [tools / "python", "-m", "pip", "install", "-q", "--no-compile"]
    for source in [wheel, "autograd"], ["--force-reinstall", "--no-deps", f"git+{clone.as_uri()}"]:
        run(*install, *source, cwd=tmp_path)
        formula = ["tanh(w*x + b)", "w=-3", "x=2", "b=6.5"]
        assert "0.4621" in run(tools / "stepgrad", "explain", *formula, "-o", "g.png", cwd=tmp_path)
        assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
        (tmp_path / "g.png").unlink()
    script = (
        "import autograd, stepgrad\n"
        "stepgrad.check_rule(stepgrad.tanh)\n"
        "print(autograd.grad(lambda x: x * x)(3.0), stepgrad.jit(lambda x: x[0] * x[0])([3]))"
    )
    assert run(tools / "python", "-c", script, cwd=tmp_path).split() == ["6.0", "9.0"]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="numba 0.61 has no wheel")
def test_it_installs_and_compiles_beside_the_numba_of_colab(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    pip = [python, "-m", "pip"]
    run(*pip, "install", "-q", "--no-compile", "numba==0.61.*", cwd=tmp_path)
    before = set(run(*pip, "freeze", cwd=tmp_path).splitlines())
    run(*pip, "install", "-q", "--no-compile", f"{wheel}[test]", cwd=tmp_path)
    assert "llvmlite==0.44.0" in before
    assert before < set(run(*pip, "freeze", cwd=tmp_path).splitlines())
    script = (
        "import numba, stepgrad\n"
        "print(numba.njit(lambda x: x + 1)(1), stepgrad.jit(lambda x: x[0] * 2)([2]))\n"
        "print(numba.njit(lambda x: x + 2)(1))"
    )
    assert run(python, "-c", script, cwd=tmp_path).split() == ["2", "4.0", "3"]
    tests = ["tests/autograd/compiler", "tests/nn/training/test_compiled.py"]
    run(python, "-P", "-m", "pytest", "-q", "-m", "not slow", *tests, cwd=ROOT)
