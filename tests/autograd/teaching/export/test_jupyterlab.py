"""The page inside a real JupyterLab, served on loopback, on a 1366×768 laptop."""

import json
import os
import re
import secrets
import subprocess
import sys
import time

import pytest
from sweep import SCREENS, SWEEP

pytestmark = pytest.mark.slow
WINDOW = {"width": 1366, "height": 625}  # what a browser's bars and the taskbar leave
CELLS = [
    "from stepgrad import explain, nn\n"
    "explain(nn.mse(nn.MLP(3, [4, 4, 1], 'tanh', seed=0)([2, 3, -1]), 1))",
    "'the second cell'",
    "'the third cell'",
]


def eventually(look):
    for _ in range(600):
        if found := look():
            return found
        time.sleep(0.1)
    pytest.fail("waited a minute")


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    pytest.importorskip("jupyterlab")
    nbformat = pytest.importorskip("nbformat")
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "walk.ipynb")
    own = {f"JUPYTER_{x}_DIR": str(folder / x) for x in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        # With these it asks nothing of the internet.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = folder / "log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=os.environ | own, stderr=output)
    page = browser.new_page(viewport=WINDOW, reduced_motion="reduce")
    try:
        address = eventually(lambda: re.search(r"http://127.0.0.1:[1-9]\d*", log.read_text()))[0]
        page.set_default_timeout(60_000)
        page.goto(f"{address}/lab/tree/walk.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        page.frame_locator(".jp-OutputArea iframe").locator(".v-next").wait_for()
        yield page, folder / "walk.ipynb"
    finally:
        page.close()
        server.terminate()
        server.wait()


def inside(page):
    return page.locator(".jp-OutputArea iframe").element_handle().content_frame()


def step_number(page):
    return int(inside(page).locator(".v-slider").input_value())


def active_cell(page):
    return page.locator(".jp-Cell.jp-mod-active .cm-content").inner_text()


def test_picture_step_and_controls_fit_the_visible_area(lab):
    page, _ = lab
    frame = page.locator(".jp-OutputArea iframe")
    frame.evaluate("x => x.scrollIntoView({block: 'center'})")
    box, area = frame.bounding_box(), page.locator(".jp-WindowedPanel-outer").bounding_box()
    assert area["y"] <= box["y"] <= area["y"] + area["height"] - box["height"]
    (width, height), bar = SCREENS["notebook"]
    assert box["width"] >= width and box["height"] >= height  # the sweep is no kinder than this
    inside(page).locator(".v-slider").fill("1")
    assert inside(page).evaluate(SWEEP, bar)["faults"] == []


def test_ctrl_s_saves_and_the_page_keeps_the_keys(lab):
    page, file = lab
    inside(page).locator(".v-slider").fill("1")
    inside(page).click(".v-stage", position={"x": 2, "y": 2})
    page.keyboard.press("Control+s")
    eventually(lambda: "iframe" in file.read_text())
    inside(page).locator(".v-slider").evaluate("x => x.value = 9")
    page.keyboard.press("Home")
    assert step_number(page) == 1
    assert len(json.loads(file.read_text())["cells"]) == 3


def test_escape_gives_the_keys_back(lab):
    page, _ = lab
    page.locator(".jp-Cell .cm-content").last.click()
    inside(page).click(".v-next")
    before = step_number(page)
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowDown")
    eventually(lambda: active_cell(page) == CELLS[1])
    page.keyboard.press("End")
    assert step_number(page) == before


def test_shift_enter_runs_the_cell_that_holds_the_page(lab):
    page, _ = lab
    page.locator(".jp-Cell .cm-content").last.click()
    inside(page).click(".v-next")
    page.keyboard.press("Shift+Enter")
    page.locator(".jp-InputPrompt").first.get_by_text("[2]").wait_for()
    assert active_cell(page) == CELLS[1]
