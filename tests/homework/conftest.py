import csv
import json
import shutil

import pytest

from stepgrad import set_homework
from stepgrad.cli import main


@pytest.fixture(scope="session")
def _set_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    roster = folder / "roster.csv"
    roster.write_text("id,name\n007,Ada Lovelace\n8,李雷\n9,=Bob <b>\n10,Eve\n", "utf-8")
    ranges = {"w": "-2..2", "x": [2, 3], "b": "-1..1"}
    formula = "z = w*x + b; a = tanh(z); L = a*w"
    set_homework(formula, ranges, folder, roster=roster, ask="z a L dL/dz dL/dw", pdf=False)
    return folder


@pytest.fixture
def folder(_set_once, tmp_path):
    """Homework for four, whose w reaches L along two paths."""
    return shutil.copytree(_set_once, tmp_path / "week3")


@pytest.fixture
def rows():
    def rows(file):
        with open(file, encoding="utf-8-sig", newline="") as table:
            return list(csv.DictReader(table))

    return rows


@pytest.fixture
def mark(capsys):
    """The students of `stepgrad mark --json` by id, and its notes."""

    def mark(*arguments):
        capsys.readouterr()
        assert main(["mark", *map(str, arguments), "--json"]) == 0
        out, err = capsys.readouterr()
        return {x["id"]: x for x in json.loads(out)["students"]}, err

    return mark
