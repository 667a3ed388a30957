"""The bar for legibility, at every step of every example on every kind of screen."""

import pytest
from sweep import EXAMPLES, SCREENS, SWEEP, example

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_step_can_be_read(visit, name):
    walk = example(name)
    html = walk.html()
    assert len(html.encode()) < 1_000_000
    for screen, (size, bar) in SCREENS.items():
        found = visit(html, size).evaluate(SWEEP, bar)
        assert found["faults"] == [], screen
        assert found["steps"] == list(range(len(walk.steps)))


@pytest.mark.parametrize(
    ("spoiler", "fault"),
    [
        (".v-stage text { font-size: 9px }", "text of"),
        (".v-stage > svg { translate: 70% }", "out of view"),
        (".v-stage > svg { translate: 30px }", "is cut"),
        (".v-step h2 { height: 600px }", "the step scrolls"),
        (".v-step .equation { white-space: nowrap; letter-spacing: 1em }", "scrolls sideways"),
        (".v-step .side { font-size: 9px }", "an equation of"),
        (".v-next { min-height: 0 !important; height: 30px }", "too small for a thumb"),
        (".v-map { visibility: hidden }", "no map"),
    ],
)
def test_the_sweep_finds_a_planted_fault(visit, spoiler, fault):
    size, bar = SCREENS["phone"]
    page = visit(example("3-4-4-1").html(), size)
    page.add_style_tag(content=spoiler)
    assert fault in " ".join(page.evaluate(SWEEP, bar)["faults"])
