"""The quiz in headless Chromium."""

from importlib.resources import files

import pytest
from walkthroughs import AWKWARD_LABELS, awkward, shared, two_two_two

from stepgrad import Value, explain, nn
from stepgrad.autograd.teaching.marking.typed import readings

pytestmark = pytest.mark.slow
STEP, BOX = ".v-step section", ".v-step input"

# Answers rightly up to task `end`. With a `bar`, each is first got wrong, and the page is measured.
TAKE = """([end, bar]) => {
  const all = (x) => [...document.querySelectorAll(x)].filter((x) => x.getClientRects().length);
  const [faults, check] = [[], () => document.querySelector(".v-check").click()];
  const type = (pick, task) => {
    task.blanks.filter(Boolean).forEach(([ranges], at) => {
      const [[low, high], input] = [pick(ranges), document.querySelectorAll(".v-step input")[at]];
      input.value = (low + high) / 2;
      input.dispatchEvent(new Event("input"));
    });
    check();
  };
  const measure = (at) => {
    const panel = document.querySelector(".v-step"), room = panel.getBoundingClientRect();
    const size = (x) => parseFloat(getComputedStyle(x).fontSize);
    const isOut = (x) => x.left < room.left || x.right > room.right || x.bottom > room.bottom + 1;
    const found = {
      scrolls: panel.scrollHeight > panel.clientHeight + 1,
      spills: all(".option").some((x) => x.scrollWidth > x.clientWidth),
      sideways: document.body.scrollWidth > innerWidth,
      "in parts": viewer.panel.parts.length > 1,
      "small type": all(".v-side :is(input, .equation, .v-verdict)").some((x) => size(x) < bar),
      "small picture": all(".number.lit text").some((x) => size(x) * x.getScreenCTM().a < bar),
      outside: all(".v-step :is(input, .option)").map((x) => x.getBoundingClientRect()).some(isOut),
    };
    for (const name in found) if (found[name]) faults.push(`${at}: ${name}`);
  };
  viewer.data.quiz.tasks.slice(0, end ?? undefined).forEach((task, at) => {
    const choose = (test) => all(".option")[task.options.findIndex(test)].click();
    if (bar) {
      if (task.options) choose((x) => x[1] >= 0);
      else type((ranges) => ranges.findLast((x) => x[2] >= 0) ?? [99, 99], task);
      measure(at);
    }
    if (document.querySelector(".v-verdict.correct")) throw Error(`${at}: a mistake passed`);
    if (task.options) choose((x) => x[1] < 0);
    else type((ranges) => ranges.findLast((x) => x[2] < 0), task);
    if (!document.querySelector(".v-verdict.correct")) faults.push(`${at}: refused`);
    check();
  });
  return faults;
}"""


def by_layer(lang="en"):
    model = nn.MLP(3, [4, 2], "tanh", seed=1)
    return explain(nn.mse(model([0.5, -1, 2]), [1, 0]), lang, "layer")


def forward_mode():
    a, b = Value(2, "x1"), Value(5, "x2")
    return explain(a.log() + a * b - b.sin(), mode="forward", wrt=a)


def training():
    w, b = Value(0.5, "w"), Value(-2, "b")
    return nn.explain_training(lambda: (w * 3 + b).sigmoid(), nn.Adam([w, b], 0.1), 2)


def start(visit, walk, answered=0, size=(1280, 720)):
    page = visit(walk.html(), size)
    page.keyboard.press("q")
    assert page.evaluate(TAKE, [answered, 0]) == []
    return page


def step_number(page):
    return int(page.locator(".v-slider").input_value())


def answer(page, text):
    page.fill(BOX, text)
    page.keyboard.press("Enter")
    return page.inner_text(".v-verdict")


def entries(page):
    return [x.input_value() for x in page.locator(BOX).all()]


def test_it_starts_at_the_first_question_and_nothing_leads_past_it(visit):
    page = visit(explain(shared()).html())
    page.keyboard.press("End")
    page.click(".v-quiz")
    for move in (
        lambda: None,
        lambda: page.locator('.node:has(title:text-is("L"))').click(),
        lambda: page.keyboard.press("End"),
        lambda: page.locator(".v-slider").fill("9"),
        lambda: page.click(".v-next"),
        lambda: page.evaluate("location.hash = '#step=10'"),
    ):
        page.locator(".viewer").focus()
        move()
        assert step_number(page) == 2
        assert "1.4" not in page.inner_text("body") + page.text_content(".v-stage")


def test_space_and_play_keep_the_quiz_and_q_leaves_it_without_loss(visit):
    page = start(visit, explain(shared()), 1)
    page.keyboard.type("-0.9")
    page.locator(".viewer").press(" ")
    assert page.is_disabled(".v-play")
    assert (page.inner_text(".v-play"), entries(page)) == ("Play", ["-0.9"])
    page.press(BOX, "q")
    assert (entries(page), step_number(page)) == ([], 2)
    page.keyboard.press("q")
    assert (entries(page), step_number(page)) == (["-0.9"], 3)


def test_feedback_names_the_mistake_points_at_it_and_does_not_linger(visit):
    page = start(visit, explain(shared()), 1)
    assert "not a number" in answer(page, "abc")
    assert "radians" in answer(page, "-0.02443")
    assert page.locator(".halo.marked").count() == 1
    assert "0.985" not in page.inner_text("body")
    assert answer(page, "(−0,985)") == "Correct."
    assert page.locator(f"{BOX}, .marked").count() == 0
    page.keyboard.press("Enter")
    assert (entries(page), page.inner_text(".v-verdict")) == ([""], "")


def test_by_keys_alone_to_the_score_and_the_steps_to_revisit(visit):
    x = Value(3, "x")
    page = start(visit, explain(x * x))
    page.keyboard.type("9\n\n\n")
    formulas = page.locator(".option .equation").all_inner_texts()
    page.keyboard.press("abcd"[formulas.index("x")])
    assert "path is missing" in page.inner_text(".v-verdict")
    page.keyboard.press("abcd"[formulas.index("2x")])
    page.keyboard.type("\n")
    assert "2 × 3" not in page.inner_text(STEP)
    page.click(".v-help")
    assert "2 × 3" in page.inner_text(STEP)
    page.keyboard.type("6\n\n\n")
    assert page.inner_text(f"{STEP} h2") == "2 of 3 right at the first try"  # x*x is asked once
    assert page.inner_text(".revisit").startswith("4. From out back to x\nA path is missing")
    page.reload()
    page.click(".revisit button")
    assert "2 × 3" in page.inner_text(STEP)
    page.click(".v-check")
    page.click(".v-missed")
    page.locator(".option").nth(formulas.index("2x")).click()
    page.click(".v-check")
    assert page.inner_text(f"{STEP} h2") == "3 of 3 right at the first try"
    page.click(".v-again")
    assert (step_number(page), entries(page)) == (2, [""])


def test_a_grid_keeps_its_entries_and_the_activation_shows_z(visit):
    walk = by_layer()
    page = start(visit, walk, 2)
    assert f"{walk.marker.question('Z[1][2,1]').answer:.4g}" in page.inner_text(STEP)
    page.keyboard.type("1\n2\n")
    for key in ("ArrowLeft", "ArrowDown", "ArrowDown", "4"):
        page.keyboard.press(key)
    typed = ["1", "2", "", "4"]
    assert (step_number(page), entries(page)) == (3, typed)
    page.click(".v-back")
    page.click(".v-next")
    assert entries(page) == typed
    page.reload()
    assert (step_number(page), entries(page)) == (3, typed)


def test_by_touch(browser):
    page = browser.new_page(viewport={"width": 390, "height": 844}, has_touch=True)
    page.set_content(by_layer("zh").html())  # such a page is refused all storage
    page.tap(".v-quiz")
    options = page.locator(".option").all()
    assert min(x.bounding_box()["height"] for x in options) >= 44
    page.locator(".option", has_not_text="B[1]").tap()
    assert "偏置" in page.inner_text(".v-verdict")
    page.tap(".v-reveal")
    page.tap(".v-check")
    assert len(entries(page)) == 4
    page.close()


def test_a_layer_does_not_show_the_formula_that_is_asked(visit):
    page = start(visit, by_layer())
    formula = page.locator(".block > text", has_text="=").first
    assert not formula.is_visible()
    assert page.evaluate(TAKE, [1, 0]) == []
    assert formula.is_visible()


def test_the_page_reads_a_number_as_the_marker_does(visit):
    page = visit("<meta charset=utf-8><script>" + _asset("typed.js") + "</script>")
    texts = ["−0,5", "(-0.7)", "1e-3", "-.2", "－０．１９７", "-0.7311/1.368", "-(1)/(-4)", " +2. "]
    for text in [*texts, "1,234", "z = 0.5", "2×10^-3", "(1/4)", "- 3"]:
        assert page.evaluate("readings", text) == pytest.approx(readings(text)), text
    for text in ("", "-", "abc", "1/0", "1 2", "1.2.3", "0x10", "1/2/3", "Infinity"):
        assert page.evaluate("readings", text) == [], text


def _asset(name):
    folder = files("stepgrad.autograd.teaching.export.viewer")
    return folder.joinpath(name).read_text("utf-8")


def test_in_a_notebook_each_frame_keeps_its_own_progress_and_labels_stay_text(visit):
    walks = explain(awkward()), explain(shared(), "zh")
    page = visit('<meta charset="utf-8">' + "".join(walk._repr_html_() for walk in walks))
    first, second = page.frames[1:]
    first.click(".v-quiz")
    first.evaluate(TAKE, [None, 1])
    assert AWKWARD_LABELS[0] in first.inner_text(".revisit")
    assert first.locator("#hit").count() == 0
    second.click(".v-quiz")
    page.keyboard.type("-1.4\n")
    assert second.inner_text(".v-verdict") == "正确。"
    page.reload()
    second = page.frames[2]
    second.click(".v-check")
    assert "第 2 题" in second.inner_text(STEP)


@pytest.mark.parametrize(
    "make",
    [
        lambda: explain(shared(), "zh"),
        lambda: explain(two_two_two()[0]),
        by_layer,
        forward_mode,
        training,
    ],
)
def test_every_question_and_its_feedback_can_be_read(visit, make):
    html = make().html()
    for size, bar in (((1280, 720), 14), ((900, 500), 12), ((390, 844), 12)):
        page = visit(html, size)
        page.evaluate("localStorage.clear(), sessionStorage.clear(), viewer.load(viewer.data)")
        page.keyboard.press("q")
        assert page.evaluate(TAKE, [None, bar]) == [], size
        assert page.locator(".revisit button").count() > 1
