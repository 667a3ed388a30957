"""The Network tab in Chromium, used by mouse, keyboard and touch."""

import re
from pathlib import Path
from threading import Thread

import pytest
from sweep import SCREENS, SWEEP

from stepgrad import nn, total
from stepgrad.playground.assembly import opening
from stepgrad.playground.network.settings import DATA
from stepgrad.playground.server import Server

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def url():
    with Server(opening()) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"{server.url}#tab=network"
        server.shutdown()


@pytest.fixture
def visit(browser, url):
    pages, problems = [], []

    def visit(link="", viewport=LAPTOP):
        page = browser.new_page(
            viewport=viewport, has_touch=viewport is PHONE, reduced_motion="reduce"
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(url + link)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not problems


def cost(model):
    samples = DATA["moons"].samples()
    return total([nn.binary_cross_entropy(model(x), y) for x, y in samples]) / len(samples)


def assert_shows(page, model):
    """The loss, and the weights and gradients of layer 2's third neuron."""
    model.zero_grad()
    (loss := cost(model)).backward()
    expect(page.locator("#net-loss-now")).to_have_text(f"{loss.data:.4g}")
    page.get_by_role("button", name="Layer 2, neuron 3").click()
    cells = page.locator(".net-weight").all()
    for cell, value in zip(cells, model.layers[1].neurons[2].parameters(), strict=True):
        assert float(cell.locator("input").input_value()) == pytest.approx(value.data, 1e-3)
        assert float(cell.locator("output").inner_text()) == pytest.approx(value.grad, 1e-3)


def test_the_numbers_are_the_librarys_through_edits_steps_a_reload_and_back(visit):
    page, model = visit(), nn.MLP(2, [4, 4, 1], "tanh", "sigmoid", seed=2)
    for value in model.parameters():
        value.data = float(f"{value.data:.3g}")
    optimizer = nn.Adam(model.parameters(), 0.1)
    assert_shows(page, model)

    def step():
        page.click("#net-step")
        optimizer.step()
        assert_shows(page, model)

    for column, typed, number in (1, "-3/2", -1.5), (4, "2", 2):
        page.get_by_label(f"w2[3,{column}]", exact=True).fill(typed)
        page.locator(".net-note").click()
        model.layers[1].neurons[2].w[column - 1].data = number
        assert_shows(page, model)
        step()
    expect(page).to_have_url(re.compile("steps=2"))
    page.reload()
    step()
    page.click("#net-restart")
    expect(page.locator("#net-steps")).to_have_text("Step 0")
    expect(page.get_by_label("w2[3,1]", exact=True)).to_have_value("-1.5")
    page.go_back()
    assert_shows(page, model)

    page.select_option("#net-sample", "7")
    page.click("#net-by-neuron")
    expect(page.locator("#network .v-step section")).to_have_class(re.compile("backward"))
    page.keyboard.press("End")
    x, y = DATA["moons"].samples()[6]
    model.zero_grad()
    nn.binary_cross_entropy(model(x), y).backward()
    drawn = list(map(float, page.locator("#network .v-stage .grad text").all_text_contents()))
    for value in model.parameters():
        assert pytest.approx(value.grad, 1e-3) in drawn


def test_training_fits_the_moons_and_pauses_by_keyboard(visit):
    page = visit()
    expect(page.locator("#net-steps")).to_have_text("Step 0")
    page.keyboard.press("Space")
    expect(page.locator("#net-right")).to_have_text("45 of 45 right", timeout=60_000)
    page.keyboard.press("Space")
    expect(page.locator("#net-play")).to_have_text("Train")
    page.get_by_role("button", name="Layer 1, neuron 1").focus()
    for key in "ArrowRight", "ArrowDown":
        page.keyboard.press(key)
    expect(page.locator("#net-neuron")).to_have_value("2,1")


def test_the_slider_keeps_every_key_press_and_a_typing_error_can_be_left(visit):
    page = visit()
    page.select_option("#net-preset", "example")
    field = page.get_by_label("w1", exact=True)
    expect(field).to_have_value("0.15")
    page.focus("#net-slider")
    for _ in range(20):
        page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile(r"start=0\.35;0\.2;"))
    expect(page.locator("#net-loss-now")).not_to_have_text("0.298371109")
    field.fill("1+")
    expect(page.locator("#net-fault")).to_contain_text("w1 must be a number")
    page.click("#net-restart")
    expect(field).to_have_value("0.35")


def test_a_run_or_a_link_that_goes_wrong_says_why_and_can_be_left(visit):
    page = visit("&network.hidden=4,<b>9</b>")
    expect(page.locator("#net-fault")).to_contain_text("1 to 8 neurons, not '<b>9</b>'")
    page.click("#net-restart")
    expect(page.locator("#net-fault")).to_be_hidden()
    page.select_option("#net-preset", "diverging")
    page.click("#net-play")
    expect(page.locator("#net-stopped")).to_contain_text("Lower the learning rate")
    expect(page.locator("#net-play")).to_have_text("Train")


def test_a_phone_picks_a_sample_and_saves_its_code(visit):
    page = visit("&lang=zh", PHONE)
    page.locator(".net-plot circle:not(.chosen)").nth(21).tap()
    expect(page.locator("#net-sample")).to_have_value("22")
    page.tap("#net-by-layer")
    expect(page.locator("#network .v-step")).to_contain_text("反向传播")
    page.tap("#open-share")
    with page.expect_download() as download:
        page.tap("#share [name=code]")
    assert "samples[21]" in Path(download.value.path()).read_text("utf-8")


FAULTS = """() => {
  const found = [...document.querySelectorAll("#network *")].filter((x) => {
    if (!x.checkVisibility() || x.matches("option")) return false;
    const hasText = x.matches("input") || [...x.childNodes].some((y) => y.data?.trim());
    const isClipped = x.matches("input, button, .net-gauge") && x.scrollWidth > x.clientWidth + 1;
    return isClipped || (hasText && parseFloat(getComputedStyle(x).fontSize) < 12);
  }).map((x) => x.outerHTML);
  return document.documentElement.scrollWidth > innerWidth ? [...found, "sideways"] : found;
}"""


@pytest.mark.parametrize("viewport, lang", [(LAPTOP, "zh"), (PHONE, "en")])
def test_nothing_is_small_or_clipped_even_in_the_largest_network(visit, viewport, lang):
    link = "&network.hidden=8,8,8,8,8,8&network.activation=sigmoid&network.optimizer=sgd"
    page = visit(f"&lang={lang}{link}", viewport)
    page.select_option("#net-neuron", "2,0")
    page.click("#net-step")
    expect(page.locator("#net-steps")).to_contain_text("1")
    assert page.evaluate(FAULTS) == []


@pytest.mark.parametrize("screen, viewport", [("laptop", LAPTOP), ("phone", PHONE)])
def test_a_samples_walk_can_be_read_at_every_step(visit, screen, viewport):
    page = visit("", viewport)
    page.select_option("#net-preset", "example")
    page.evaluate("""() => {
      const ask = backend.ask;
      backend.ask = (x) => ask(x).then((reply) => ((window.viewer = { data: reply.walk }), reply));
      document.querySelector(".net-check").remove(); // its label is what a thumb presses
    }""")
    for detail, first in ("neuron", "Back through the neuron"), ("layer", "Back to"):
        page.click(f"#net-by-{detail}")
        expect(page.locator(".v-step h2")).to_contain_text(first)
        page.fill(".v-slider", "1")
        faults = page.evaluate(SWEEP, SCREENS[screen][1])["faults"]
        # A phone scrolls to the page's own controls; those of the viewer must be in sight.
        assert [x for x in faults if ": v-" in x or "off the screen" not in x] == []
