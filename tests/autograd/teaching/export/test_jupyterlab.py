"""The page inside a real JupyterLab, served on loopback, on a 1366×768 laptop."""

import time

import pytest
from lab import jupyterlab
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
    v4, folder = pytest.importorskip("nbformat.v4"), tmp_path_factory.mktemp("lab")
    page = browser.new_page(reduced_motion="reduce")
    page.set_default_timeout(60_000)
    with jupyterlab(folder) as server:
        server.open(page, "walk", v4.new_notebook(cells=[*map(v4.new_code_cell, CELLS)]))
        page.set_viewport_size(WINDOW)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        page.frame_locator(".jp-OutputArea iframe").locator(".v-next").wait_for()
        yield page, folder / "walk.ipynb"
        page.close()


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
    before = step_number(page)
    page.keyboard.press("End")
    assert step_number(page) > before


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
