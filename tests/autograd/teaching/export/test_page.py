"""The page in headless Chromium. Every test also fails on a console error or a request."""

import pytest
from walkthroughs import AWKWARD_LABELS, awkward, shared

from stepgrad import Value, explain, nn

pytestmark = pytest.mark.slow
STEP = ".v-step section"


def step_number(page):
    return int(page.locator(".v-slider").input_value())


def gradient_of_u(page):
    number = page.locator('.node:has(title:text-is("u")) .number.grad')
    classes = set(number.get_attribute("class").split()) - {"number", "grad", "lit", "jumps"}
    return (classes or {"final"}).pop(), number.text_content()


def test_keys_buttons_and_slider_step_and_nothing_moves(visit):
    page = visit(explain(shared()).html(), (1920, 1080))
    places = "[...document.querySelectorAll('.number rect')].map(x => x.getBoundingClientRect().x + ' ' + x.getBoundingClientRect().y)"  # noqa: E501
    start, seen = page.evaluate(places), []
    for _ in range(11):
        seen.append(gradient_of_u(page))
        assert page.evaluate(places) == start
        page.keyboard.press("ArrowRight")
    assert seen == [("pending", "")] * 5 + [("partial", "1")] * 2 + [("final", "1.17")] * 4
    page.click(".v-back")
    page.keyboard.press("ArrowLeft")
    assert step_number(page) == 9
    page.locator(".v-slider").fill("8")
    assert "1 + 0.17 = 1.17" in page.inner_text(STEP)
    page.keyboard.press("Home")
    page.click(".v-next")
    assert (step_number(page), gradient_of_u(page)) == (2, ("pending", ""))


def test_play_runs_to_the_end_and_stops(visit):
    page = visit(explain(shared()).html())
    page.clock.install()
    page.click(".v-play")
    page.clock.run_for(5100)
    assert (step_number(page), page.inner_text(".v-play")) == (4, "Pause")
    page.clock.run_for(60_000)
    assert (step_number(page), page.inner_text(".v-play")) == (11, "Play")


def test_a_click_jumps_to_a_nodes_steps_and_a_drag_pans(visit):
    page = visit(explain(shared()).html(), (1920, 1080))
    node, visited = page.locator('.node:has(title:text-is("u"))'), []
    for _ in range(4):
        node.locator("text").first.click()
        visited.append(step_number(page))
    assert visited == [2, 6, 8, 2]
    node = node.locator("text").first
    before = node.bounding_box()
    page.mouse.wheel(0, -100)
    page.wait_for_timeout(200)
    zoomed = node.bounding_box()
    assert zoomed["width"] > 1.2 * before["width"]
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 80, before["y"] + 30)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(zoomed["x"] + 80, abs=2)
    assert step_number(page) == 2
    page.click(".v-fit")
    assert node.bounding_box() == before


def test_several_in_one_notebook_keep_to_themselves(visit):
    walks = explain(awkward()), explain(shared(), "zh")
    page = visit('<meta charset="utf-8">' + "".join(walk._repr_html_() for walk in walks))
    first, second = page.frames[1:]
    second.click(".v-next")
    page.keyboard.press("ArrowRight")
    assert (step_number(first), step_number(second)) == (1, 3)
    assert "前向传播" in second.inner_text(STEP)
    assert AWKWARD_LABELS[0] in first.inner_text(STEP)


def test_training_changes_the_numbers_and_moves_nothing(visit):
    w = Value(3, "w")
    walk = nn.explain_training(lambda: (w / 7).exp(), nn.SGD([w], 100), 2, detail="op")
    page = visit(walk.html())
    places = "[...document.querySelectorAll('.number rect')].map(x => JSON.stringify(x.getBoundingClientRect()))"  # noqa: E501
    number = page.locator('.node:has(title:text-is("w")) .number.value')
    start, seen = page.evaluate(places), []
    for _ in walk.steps:
        seen.append(number.text_content())
        assert page.evaluate(places) == start
        page.keyboard.press("ArrowRight")
    assert list(dict.fromkeys(seen)) == ["3", "-18.93", "-19.89"]
    page.keyboard.press("Home")
    assert number.text_content() == "3"
