"""The viewer's view, focus and address, and the viewer mounted in another page."""

import json

import pytest
from sweep import SWEEP, example
from walkthroughs import shared

from stepgrad import Value, explain
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.viewer import viewer_data, viewer_script, viewer_style

pytestmark = pytest.mark.slow
PHONE = 390, 844
U = '.v-stage > svg > .node:has(title:text-is("u"))'


def step_number(page):
    return int(page.locator(".v-slider").first.input_value())


def view(page):
    return page.locator(".v-stage > svg").first.get_attribute("viewBox")


def in_view(page, selector):
    stage, box = (page.locator(x).first.bounding_box() for x in (".v-stage", selector))
    return all(
        0 <= box[at] - stage[at] <= stage[size] - box[size]
        for at, size in [("x", "width"), ("y", "height")]
    )


def drag(page, across, down):
    page.mouse.move(200, 200)
    page.mouse.down()
    page.mouse.move(200 + across, 200 + down)
    page.mouse.up()


@pytest.mark.parametrize("name", ["olah", "long chain"])
def test_after_a_drag_a_step_brings_the_view_back(visit, name):
    page = visit(example(name).html())
    page.keyboard.press("ArrowRight")
    for _ in range(12):
        drag(page, -190, -190)
    assert not in_view(page, ".node.lit")
    page.keyboard.press("ArrowRight")
    assert in_view(page, ".node.lit")


def test_fit_lasts_until_close_up_and_the_map_moves_the_view(visit):
    page = visit(example("long chain").html(), PHONE)
    page.click(".v-fit")
    whole = view(page)
    page.locator(".v-slider").fill("5")
    assert view(page) == whole and not page.is_visible(".v-map")
    page.click(".v-close-up")
    assert view(page) != whole and in_view(page, ".node.lit")
    page.click(".v-map")
    assert not in_view(page, ".node.lit")


def test_space_plays_after_a_click_and_presses_a_button_reached_by_tab(visit):
    page = visit(explain(shared()).html())
    page.clock.install()
    for button in ("next", "full-screen"):
        page.click(f".v-{button}")
        page.keyboard.press(" ")
        assert page.inner_text(".v-play") == "Pause"
        page.keyboard.press(" ")
    page.wait_for_function("document.fullscreenElement")
    page.keyboard.press("Tab")
    page.keyboard.press(" ")  # Back
    assert (step_number(page), page.inner_text(".v-play")) == (3, "Play")


def test_the_address_keeps_the_step(visit):
    page = visit(explain(shared()).html())
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    page.wait_for_url("**#step=4")  # the browser hears of a new address a moment after the page
    page.reload()
    assert step_number(page) == 4
    address = page.url.partition("#")[0]
    for ending, step in [("step=7", 7), ("step=900", 11), ("step=x", 1)]:
        page.goto(f"{address}#{ending}")
        page.wait_for_function(f"viewer.index === {step - 1}")


def test_a_gradient_leads_to_the_steps_that_add_to_it(visit):
    page = visit(explain(shared()).html())
    visited = []
    for _ in range(3):
        page.click(f"{U} .number.grad rect", force=True)
        visited.append(step_number(page))
    assert visited == [6, 8, 6]


def test_tab_reaches_a_node_out_of_sight_and_enter_goes_to_its_step(visit):
    page = visit(example("long chain").html(), PHONE)
    for _ in range(30):
        page.keyboard.press("Tab")
    name = page.text_content(":focus > title")
    assert in_view(page, ":focus")
    page.keyboard.press("Enter")
    assert step_number(page) > 15 and name in page.inner_text(".v-step h2")


def test_a_long_step_comes_in_parts_and_back_retraces_them(visit):
    page = visit(example("3-4-4-1").html(), (390, 664))
    seen = []
    for _ in range(30):
        seen.append(page.inner_text(".v-step"))
        page.keyboard.press("ArrowRight")
    assert len(set(seen)) == 30 > step_number(page)
    for text in reversed(seen):
        page.keyboard.press("ArrowLeft")
        assert page.inner_text(".v-step") == text


def test_turning_the_phone_keeps_the_step_in_view(visit):
    page = visit(example("neuron").html(), PHONE)
    page.locator(".v-slider").fill("8")
    page.set_viewport_size({"width": 844, "height": 390})
    page.wait_for_selector("[data-shape=beside]")
    assert step_number(page) == 8 and in_view(page, ".node.lit")


def test_a_frame_that_starts_hidden_is_laid_out_when_shown(visit):
    page = visit(f'<meta charset="utf-8"><main hidden>{example("2-2-2")._repr_html_()}</main>')
    page.evaluate("document.querySelector('main').hidden = false")
    page.frames[1].wait_for_selector("[data-shape=stacked], [data-shape=beside]")
    assert page.frames[1].evaluate(SWEEP, {"least": 12})["faults"] == []


def test_without_scripts_it_says_so_and_shows_every_step(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(explain(shared()).html())
    text = page.inner_text("body")
    assert "Scripts are off" in text and "Step 11 of 11" in text and page.is_visible("svg")
    page.close()


def data_at(x):
    walk = explain((Value(x, "x") * Value(3, "y")).sin())
    return viewer_data([walk.pictures], walk.steps, Words("en")) | {"title": "<b>title"}


def test_two_mount_side_by_side_and_new_numbers_leave_step_and_view_alone(visit):
    room = '<div style="width:900px;height:470px"></div>'
    head = f'<!DOCTYPE html><meta charset="utf-8"><style>{viewer_style()}</style>'
    page = visit(f"{head}{room * 2}<input><script>{viewer_script()}</script>")
    page.evaluate(
        "data => { window.viewers = [...document.querySelectorAll('div')]"
        ".map(x => stepgrad.mount(x, JSON.parse(data))) }",
        json.dumps(data_at(0.5)),
    )
    page.locator(".v-next").first.click()
    page.keyboard.press("+")
    drag(page, 30, 20)
    page.focus("body > input")
    page.keyboard.press("ArrowRight")
    before = view(page)
    page.evaluate("data => viewers[0].load(JSON.parse(data))", json.dumps(data_at(0.7)))
    assert page.evaluate("viewers.map(x => x.index)") == [1, 0]
    assert view(page) == before and page.evaluate("document.activeElement.matches('body > input')")
    assert "2.1" in page.locator(".v-step").first.inner_text()
    assert page.locator(".number.lit").first.text_content() == "2.1"
    assert page.locator(".v-title").first.inner_text() == "<b>title"
    page.evaluate("viewers[0].destroy()")
    assert page.locator(".viewer").count() == 1
