"""Run a lesson in a folder of its own, and hand back what it computed."""

import contextlib
import io
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from stepgrad import Lesson

DEMOS = Path(__file__).parents[2] / "demos"
LESSONS = {int(path.name[:2]): path for path in sorted(DEMOS.glob("[0-9][0-9]_*.py"))}


def cells(number):
    return re.split(r"^(?=# %%)", LESSONS[number].read_text("utf-8"), flags=re.M)[1:]


def solution(number):
    page = (DEMOS / "solutions.md").read_text("utf-8")
    return re.search(rf"^## {number}\n.*?```py\n(.*?)```", page, re.M | re.S)[1]


def describe(lesson, picture, name):
    """In place of rendering, which takes most of the time: print what the picture holds."""
    if hasattr(picture, "figure"):
        print([[line.get_xydata().tolist() for line in ax.lines] for ax in picture.figure.axes])
    else:
        print(getattr(picture, "svg", picture))


def execute(code, script, show=lambda *_: None):
    """What the code prints, when run as the main program among the script's names."""
    printed = io.StringIO()
    main, sys.modules["__main__"] = sys.modules["__main__"], script
    try:
        with contextlib.redirect_stdout(printed), patch.object(Lesson, "show", show):
            exec(compile(code, script.__file__, "exec"), vars(script))
    finally:
        sys.modules["__main__"] = main
    return printed.getvalue()


def fresh_script(number, folder):
    shutil.copy(DEMOS / "words.txt", folder)
    script = ModuleType("__main__")
    script.__file__ = str(folder / LESSONS[number].name)
    return script


def run(number, folder, seed=0):
    """The lesson's variables as attributes, with its output as `.printed`."""
    script = fresh_script(number, folder)
    code, replaced = re.subn(r"(?m)^SEED = 0", f"SEED = {seed}", "".join(cells(number)))
    assert replaced or not seed, "this lesson has no seed"
    script.printed = execute(code, script)
    return script


def answer(number, script, code):
    """What the exercise's check prints for this answer."""
    return execute(code + cells(number)[-1], script)
