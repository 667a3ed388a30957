import csv
import io
import json
from textwrap import indent

import pytest
from example_engines import CLOSURES, PATHS, TAPE, edited

from stepgrad.cli import main

OVERWRITES = edited(CLOSURES, "+= total", "= total")
SKIPPED = "Skipped cell 5, which is not valid Python."
DEMO = """
import a_missing_plotting_library as plt
x = Value(2.0)
print(x.no_such_attribute)
plt.show()
name = input("Your name? ")
def train():
    while Value(1): pass
train()
open("scribble.txt", "w").write("hello")
raise SystemExit(1)
"""


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "class Value:"}, *code]})


def hand_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return str(folder)


def test_one_file_gets_its_findings_in_full(tmp_path, capsys):
    hand_in(tmp_path, {"engine.py": OVERWRITES + DEMO})
    assert main(["check", str(tmp_path / "engine.py")]) == 1
    out = capsys.readouterr().out
    assert "`=` for `+=`" in out and "    out = x + x\n" in out and "0 of 1 passed" in out
    assert [path.name for path in tmp_path.iterdir()] == ["engine.py"]


@pytest.mark.slow
def test_a_folder_as_students_hand_it_in(tmp_path, capsys):
    patch = "def sin(a): return Value(math.sin(a.val)).record((a, 1))\nValue.sin = sin"
    magics = "%matplotlib inline\n!pip install \\\n  graphviz torch\nfiles = !ls\nValue?"
    files = {
        "a.ipynb": notebook(magics, OVERWRITES, DEMO, "%%time\n" + TAPE, "%%bash\nls -l *", DEMO),
        "b.ipynb": notebook(indent(TAPE, "  "), patch, "from micrograd.engine import Value"),
        "c.ipynb": notebook(TAPE, "class Value:\n  def f(:"),
        "d.ipynb": notebook(TAPE)[:90],
        "e.PY": ("# 引擎\n" + PATHS).replace("\n", "\r\n").encode("utf-8-sig"),
        "f.py": "import os\nos._exit(3)\n" + TAPE,
        "g.py": "print('hello')",
        "h/grad/engine.py": "from .tape import TAPE\n" + edited(TAPE, "TAPE = []", ""),
        "h/grad/tape.py": "TAPE = []",
        "h/.ipynb_checkpoints/old.py": OVERWRITES,
        "i/readme.py": "",
        "j.py": "from __future__ import annotations\n" + edited(TAPE, "(a, b):", "(a, b: Value):"),
        "k.zip": "",
        "marks.txt": "",
    }
    assert main(["check", hand_in(tmp_path, files), "--json"]) == 1
    out, err = capsys.readouterr()
    rows = {row["name"]: row for row in json.loads(out)["engines"]}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        **dict.fromkeys(["a.ipynb", "e.PY", "h/grad/engine.py", "j.py"], "ok"),
        **dict.fromkeys(["c.ipynb", "d.ipynb", "f.py"], "error"),
        **dict.fromkeys(["g.py", "i", "k.zip"], "no engine"),
        "b.ipynb": "wrong",
    }
    assert "no sandbox" in err and "cell 4" in rows["a.ipynb"]["notes"][0]
    assert [x for x in rows["a.ipynb"]["notes"] if "Skipped" in x] == [SKIPPED]
    assert rows["b.ipynb"]["findings"][0]["method"] == "sin"
    assert rows["c.ipynb"]["message"].startswith("cell 2, line 2: SyntaxError")


@pytest.mark.slow
def test_a_hang_costs_only_its_own_row_and_names_stay_text(tmp_path, capsys):
    hangs = edited(TAPE, "TAPE.clear()", "while True: pass")
    folder = hand_in(tmp_path / "in", {"=1+1.py": OVERWRITES, "hangs.py": hangs, "ok.py": TAPE})
    assert main(["check", folder, "--csv", "--timeout", "6", "-o", str(tmp_path / "t.csv")]) == 1
    out = capsys.readouterr().out
    wrong, late, right = csv.DictReader(io.StringIO(out))
    assert (wrong["name"], wrong["kinds"], wrong["methods"]) == ("'=1+1.py", "overwrite", "__add__")
    assert (late["verdict"], right["verdict"]) == ("timeout", "ok") and "line 22" in late[
        "mistakes"
    ]
    assert (tmp_path / "t.csv").read_text("utf-8-sig") == out


@pytest.mark.slow
def test_a_class_can_be_named_and_a_mended_one_loses_its_picture(tmp_path):
    hand_in(tmp_path, {"two.py": OVERWRITES.replace("Value", "First") + TAPE})
    command = ["check", str(tmp_path / "two.py"), "--plots", str(tmp_path)]
    assert main([*command, "--class", "First"]) == 1 and (tmp_path / "two.py-1.png").exists()
    assert main(command) == 0 and not list(tmp_path.glob("*.png"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "holds no"), (["--timeout", "0"], "--timeout"), (["-o", "engine.py"], ".csv")],
)
def test_bad_input_gets_one_line(options, cause, tmp_path, capsys):
    assert main(["check", str(tmp_path), *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
