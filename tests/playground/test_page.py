"""The Formula and Practice tabs and Share, used as a learner would, in Chromium."""

import json
import re
from urllib.parse import urlencode

import pytest
from sweep import SCREENS, SWEEP

from stepgrad.playground import assembly
from stepgrad.playground.answers import answer

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect
# While `held` is a promise, no reply arrives. The sweep reads the last walkthrough from `viewer`.
BACKEND = """
var asked = [], held = null, viewer = null;
const backend = {
  ready: Promise.resolve(),
  async ask(request) {
    asked.push(request);
    await held;
    const reply = JSON.parse(await answer(JSON.stringify(request)));
    viewer = { data: reply.walk };
    return reply;
  },
};
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "playground.html"
    file.write_text(assembly.page(BACKEND, assembly.opening()), "utf-8")
    return file.as_uri()


@pytest.fixture
def visit(browser, url):
    page, problems = browser.new_page(reduced_motion="reduce"), []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.expose_function("answer", answer)

    def visit(state=(), size=(1280, 720)):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(f"{url}#{urlencode(state)}")
        return settled(page)

    yield visit
    page.close()
    assert problems == []


def settled(page):
    page.wait_for_function("document.body.matches('.ready:not(.busy)')")
    return page


def field(page, name):
    return page.locator(".tab:visible").get_by_label(name, exact=True)


def gradient(page, name):
    return page.locator(f'[data-gradient="{name}"]').inner_text()


def step(page):
    return int(page.locator(".v-slider:visible").input_value())


def test_a_slider_changes_the_numbers_and_moves_nothing(visit):
    page = visit()
    assert page.evaluate("asked") == [] and gradient(page, "w") == "1.711"
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    places = "[...document.querySelectorAll('.node > path, .variable input')]"
    places += ".map((x) => x.getBoundingClientRect().toJSON())"
    before = page.evaluate(places)
    field(page, "Slider for w").fill("-2")
    assert gradient(settled(page), "w") == "0.0008082"  # 2 / cosh²(4.6)
    assert field(page, "w").input_value() == "-2"
    assert (step(page), page.evaluate(places)) == (9, before)


def test_only_the_last_of_many_edits_is_asked_about(visit):
    page = visit()
    page.evaluate("() => { held = new Promise((end) => (window.release = end)); }")
    field(page, "b").fill("")
    field(page, "b").press_sequentially("-3/4 - 0.25")
    page.evaluate("release()")
    assert gradient(settled(page), "b") == "1"
    assert page.evaluate("asked.length") == 2


def test_a_reply_leaves_typing_alone(visit):
    page = visit()
    field(page, "x").fill("")
    for key in "1,5":
        field(page, "x").press(key)
        settled(page)
    assert field(page, "x").input_value() == "1,5"
    expect(page.locator("#formula .message")).to_contain_text("write 1.5", timeout=30_000)


def test_a_typing_error_is_pointed_at_and_the_graph_stays(visit):
    page = visit()
    graph = page.inner_html(".v-stage")
    field(page, "Formula").fill("𝑥 + tanhh(w)")
    assert settled(page).inner_text(".formula-box mark") == "tanhh"
    assert page.inner_html(".v-stage") == graph
    field(page, "Formula").fill("x*k")
    assert gradient(settled(page), "k") == "2"
    field(page, "Formula").fill("x*b")
    assert gradient(settled(page), "x") == "-0.6"


def test_gradient_steps_leave_a_trail(visit):
    page = visit({"formula.text": "w^2", "formula.values": "w=1"})
    page.get_by_role("button", name="Descend").click()
    for _ in range(2):
        settled(page).get_by_role("button", name="Take a step").click()
    assert field(settled(page), "w").input_value() == "0.64"
    assert page.locator(".plot .visited").count() == 3
    page.get_by_role("textbox", name="Learning rate").fill("1.5")
    assert field(settled(page), "w").input_value() == "4"
    assert "overshot" in page.inner_text(".tools")


def test_dragging_on_the_plot_moves_the_variable(visit):
    page = visit()
    paper = page.locator(".plot .paper").bounding_box()
    page.mouse.move(paper["x"] + 0.8 * paper["width"], paper["y"] + 50)
    page.mouse.down()
    page.mouse.move(paper["x"] + 0.25 * paper["width"], paper["y"] + 50, steps=3)
    assert float(field(settled(page), "w").input_value()) == pytest.approx(-1, abs=0.03)


def test_reload_and_back(visit):
    page = visit()
    field(page, "x").fill("3")
    field(settled(page), "Examples").select_option(label="Two paths to one variable (Olah)")
    settled(page).get_by_role("button", name="Step through").click()
    page.get_by_role("button", name="Next").click()
    page.click("#language")
    page.reload()
    assert (gradient(settled(page), "b"), step(page)) == ("5", 2)
    assert not re.search("[a-z]{3}", page.inner_text("main aside") + page.inner_text(".viewer"))
    page.go_back()
    expect(field(page, "x")).to_have_value("3", timeout=30_000)
    field(page, "Formula").press_sequentially(" + x")
    settled(page).go_back()
    expect(field(page, "Formula")).to_have_value("y = tanh(w*x + b)", timeout=30_000)


def test_what_a_link_holds_stays_text(visit):
    text = "<i id=planted>&amp;</i>"
    keys = ["formula." + x for x in ("text", "values", "data", "focus", "how", "nudge", "step")]
    for state in [*({x: text} for x in keys), {"tab": text, "lang": "constructor"}]:
        assert not visit(state).locator("#planted").count()
    page = visit({"tab": "practice", "practice.text": "L = x^2", "practice.answers": f"L:{text}"})
    expect(field(page, "L")).to_have_value(text, timeout=30_000)
    page = visit({"formula.text": "x" * 70_000})
    expect(page.locator("#notice")).to_contain_text("too long", timeout=30_000)


def test_practice(visit):
    page = visit({"tab": "practice"})
    first = field(page, "Formula").input_value()
    page.get_by_role("button", name="New problem").click()
    assert field(settled(page), "Formula").input_value() not in ("", first)
    page.get_by_role("button", name="My own").click()
    field(settled(page), "Formula").fill("u = w*x; L = u^2")
    field(settled(page), "w").fill("3")
    for key, typed in {"u": "6", "L": "36", "dL/du": "12", "dL/dw": "2"}.items():
        field(settled(page), key).fill(typed)
    page.keyboard.press("Enter")
    settled(page).reload()
    assert "upstream gradient" in settled(page).inner_text("[data-verdict=wrong]")
    shown = set(page.locator("#practice .number text").all_text_contents())
    assert shown == {"", "3", "2", "6", "36", "12"}
    field(page, "dL/dw").fill("12*2")
    field(page, "dL/dx").fill("36")
    page.get_by_role("button", name="Check").click()
    assert "All right" in settled(page).inner_text(".score")
    page.get_by_role("button", name="Show the working").click()
    assert step(settled(page)) == 1


def test_share(visit):
    page = visit({"formula.text": "x^3", "formula.values": "x=7", "formula.step": 2})
    page.click("#open-share")
    assert page.input_value("#share input") == page.url and "formula.step=2" in page.url
    for kind, ending, part in (
        ("picture", "svg", "147"),
        ("page", "html", "147"),
        ("code", "py", "7"),
    ):
        with page.expect_download() as download:
            page.click(f"#share [name={kind}]")
        assert download.value.suggested_filename == f"formula.{ending}"
        assert part in download.value.path().read_text("utf-8")


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_every_example_can_be_read_at_every_step(visit, screen):
    size, bar = SCREENS[screen]
    page, faults = visit(size=size), {}
    page.evaluate("document.querySelector('.data').remove()")  # its label is what a thumb presses
    for example in reversed(assembly.examples()):
        field(page, "Examples").select_option(label=example["en"])
        settled(page).locator(".v-slider").fill("1")
        # A phone scrolls down to the plot, and a long list of variables scrolls.
        if found := [x for x in page.evaluate(SWEEP, bar)["faults"] if "off the screen" not in x]:
            faults[example["en"]] = found
    assert not faults, json.dumps(faults, indent=1)
