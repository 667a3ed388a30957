"""The page in headless Firefox, driven by Marionette."""

import shutil
import socket
from itertools import count

import pytest
from sweep import SCREENS, SWEEP, example
from walkthroughs import shared

from stepgrad import explain

pytestmark = pytest.mark.slow
RIGHT, END = "\ue014", "\ue010"  # as WebDriver spells them


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    driver = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    firefox = driver.Marionette(
        bin=program,
        port=port,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
        prefs={"ui.prefersReducedMotion": 1},
    )
    firefox.start_session()
    firefox.timeout.script = 120
    firefox.set_window_rect(width=1366, height=900)
    yield firefox
    firefox.quit(in_app=False)
    firefox.cleanup()


@pytest.fixture
def show(firefox, tmp_path):
    numbers = count()

    def show(html):
        file = tmp_path / f"{next(numbers)}.html"
        file.write_text(html, "utf-8")
        firefox.navigate(file.as_uri())
        return file.name

    return show


def find(firefox, selector):
    return firefox.find_element("css selector", selector)


def step_number(firefox):
    return int(find(firefox, ".v-slider").get_property("value"))


def mouse(firefox):
    return firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})


def press(firefox, keys):
    firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()


@pytest.mark.parametrize("name", ["neuron", "baydin forward", "2-2-2 update", "3-5-2", "3-4-4-1"])
def test_every_step_can_be_read(firefox, show, name):
    file = show(example(name).html())
    for screen in ("laptop", "notebook", "phone"):
        (width, height), bar = SCREENS[screen]
        # A window cannot be made as narrow as a phone, but a frame can.
        show(f'<iframe src="{file}" width="{width}" height="{height}" style="border:0"></iframe>')
        firefox.switch_to_frame(0)
        script = f"return window.eval(arguments[0])({bar!r})".replace("True", "true")
        found = firefox.execute_script(script, [SWEEP], sandbox=None)
        assert found["faults"] == [], screen
        assert len(found["steps"]) == len(example(name).steps)


def test_keys_clicks_and_reload(firefox, show):
    show(explain(shared()).html())
    press(firefox, RIGHT * 2)
    find(firefox, ".v-next").click()
    press(firefox, " ")
    assert (step_number(firefox), find(firefox, ".v-play").text) == (5, "Pause")
    press(firefox, " ")
    firefox.refresh()
    assert step_number(firefox) == 5
    mouse(firefox).click(find(firefox, ".node .number.grad.pending rect")).perform()
    assert step_number(firefox) > 5
    assert "Backward" in find(firefox, ".phase").text
    press(firefox, END)
    assert step_number(firefox) == 11


def test_a_drag_pans_and_selects_nothing_and_a_step_comes_back(firefox, show):
    show(example("long chain").html())
    press(firefox, RIGHT)
    view = "return document.querySelector('.v-stage svg').getAttribute('viewBox')"
    before = firefox.execute_script(view)
    mouse(firefox).pointer_move(700, 300).pointer_down().pointer_move(20, 60).pointer_up().perform()
    assert firefox.execute_script(view) != before
    assert firefox.execute_script("return String(getSelection())") == ""
    press(firefox, RIGHT)
    stage, node = find(firefox, ".v-stage").rect, find(firefox, ".node.lit").rect
    assert 0 <= node["x"] - stage["x"] <= stage["width"] - node["width"]
    assert 0 <= node["y"] - stage["y"] <= stage["height"] - node["height"]
