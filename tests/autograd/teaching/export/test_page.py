"""The page in headless Chromium. Every test also fails on a console error or a request."""

import shutil

import pytest
from walkthroughs import AWKWARD_LABELS, awkward, shared, two_two_two

from stepgrad import Value, explain, nn

pytestmark = pytest.mark.slow
STEP = "#step section:not([hidden])"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    page, problems, file = browser.new_page(), [], tmp_path / "page.html"
    page.set_default_timeout(10_000)
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda r: r.url == file.as_uri() or problems.append(r.url))

    def visit(html, size=(1280, 720)):
        file.write_text(html, "utf-8")
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert problems == []


def step_number(page):
    return int(page.locator("#slider").input_value())


def gradient_of_u(page):
    number = page.locator('.node:has(title:text-is("u")) .number.grad')
    classes = set(number.get_attribute("class").split()) - {"number", "grad", "lit"}
    return (classes or {"final"}).pop(), number.text_content()


def test_keys_buttons_and_slider_step_and_nothing_moves(visit):
    page = visit(explain(shared()).html())
    places = "[...document.querySelectorAll('.number rect')].map(x => x.getBoundingClientRect().x + ' ' + x.getBoundingClientRect().y)"  # noqa: E501
    start, seen = page.evaluate(places), []
    for _ in range(11):
        seen.append(gradient_of_u(page))
        assert page.evaluate(places) == start
        page.keyboard.press("ArrowRight")
    assert seen == [("pending", "")] * 5 + [("partial", "1")] * 2 + [("final", "1.17")] * 4
    page.click("#back")
    page.keyboard.press("ArrowLeft")
    assert step_number(page) == 9
    page.locator("#slider").fill("8")
    assert "1 + 0.17 = 1.17" in page.inner_text(STEP)
    page.keyboard.press("Home")
    page.click("#next")
    assert (step_number(page), gradient_of_u(page)) == (2, ("pending", ""))


def test_play_runs_to_the_end_and_stops(visit):
    page = visit(explain(shared()).html())
    page.clock.install()
    page.click("#play")
    page.clock.run_for(5100)
    assert (step_number(page), page.inner_text("#play")) == (4, "Pause")
    page.clock.run_for(60_000)
    assert (step_number(page), page.inner_text("#play")) == (11, "Play")


def test_a_click_jumps_to_a_nodes_steps_and_a_drag_pans(visit):
    page = visit(explain(shared()).html())
    node, visited = page.locator('.node:has(title:text-is("u"))'), []
    for _ in range(4):
        node.click()
        visited.append(step_number(page))
    assert visited == [2, 6, 8, 2]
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
    page.click("#fit")
    assert node.bounding_box() == before


def answer(page, text):
    page.fill(f"{STEP} input", text)
    page.keyboard.press("Enter")
    return page.get_attribute("#verdict", "class")


def test_the_quiz_hides_each_number_until_it_is_typed(visit):
    page = visit(explain(shared()).html())
    page.locator("#slider").fill("8")
    page.click("#quiz")
    assert "0.17" not in page.inner_text("body") + page.text_content("#stage")
    page.click("#next")
    assert (step_number(page), gradient_of_u(page)) == (8, ("blank", ""))
    assert [answer(page, x) for x in ("0.18", "0.17", "0.17")] == ["wrong", "correct", "correct"]
    assert "1.17" not in page.inner_text("body")
    page.click("#reveal")
    assert gradient_of_u(page) == ("final", "1.17")
    page.keyboard.press("ArrowRight")
    assert step_number(page) == 9


def test_the_quiz_accepts_sensible_rounding(visit):
    page = visit(explain(Value(0.9, "x").tanh()).html())
    right = ["-0.19661", "−0.197", "-.2", "-0,1966", "－０．１９７", "-1.97e-1", "-24/122"]
    wrong = ["0.197", "-0.19", "-0.198", "0", "", "-", "abc", "1/0"]
    accepted = page.evaluate("xs => xs.filter(x => accepts(x, -0.196612))", right + wrong)
    assert accepted == right
    # 1 − 0.9993² is 0.0014, which the exact 0.001368 is not; the student saw only 0.9993.
    page = visit(explain(Value(3.99, "x").tanh()).html())
    page.locator("#slider").fill("4")
    page.click("#quiz")
    assert answer(page, "0.0013995") == "correct"


@pytest.mark.parametrize("size", [(1920, 1080), (1280, 720), (1024, 768), (390, 800)])
def test_it_fits_projectors_and_phones(visit, size):
    page = visit(explain(two_two_two()[0]).html(), size)
    spills = """() => [document.documentElement, ...document.querySelectorAll('.equation')]
        .some(x => x.scrollWidth > x.clientWidth + 1)"""
    scrolls = "byId('step').scrollHeight > byId('step').clientHeight"
    for _ in range(15):
        assert not page.evaluate(spills)
        assert size[0] < size[1] or not page.evaluate(scrolls)
        page.keyboard.press("ArrowRight")
    for control in ("#next", "#quiz", "#slider", "#fit"):
        box = page.locator(control).bounding_box()
        assert box["x"] + box["width"] <= size[0]
        assert box["y"] + box["height"] <= size[1]


def test_several_in_one_notebook_keep_to_themselves(visit):
    walks = explain(awkward()), explain(shared(), "zh")
    page = visit('<meta charset="utf-8">' + "".join(walk._repr_html_() for walk in walks))
    first, second = page.frames[1:]
    second.click("#next")
    page.keyboard.press("ArrowRight")
    assert (step_number(first), step_number(second)) == (1, 3)
    assert "前向传播" in second.inner_text(STEP)
    assert AWKWARD_LABELS[0] in first.inner_text(STEP)


def test_a_close_up_keeps_each_step_readable_on_a_phone(visit):
    page = visit(explain(shared()).html(), (390, 800))
    page.click("#close-up")
    for _ in range(10):
        page.keyboard.press("ArrowRight")
        box = page.locator(".number.lit rect").last.bounding_box()
        assert box["height"] > 14
        assert page.evaluate("subject().left > 0 && subject().right < innerWidth")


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
