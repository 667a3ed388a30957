"""The page that a student fills in, opened from a file in Chromium."""

import pytest

from stepgrad import set_homework

pytestmark = pytest.mark.slow
IS_TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"


@pytest.mark.parametrize("size", [(1366, 768), (360, 740)], ids=["laptop", "phone"])
def test_from_typing_to_feedback(size, browser, tmp_path, mark):
    numbers = {"w": "-2..2", "x": "2,3", "b": "-1..1"}
    homework = set_homework("tanh(w*x + b)*w", numbers, tmp_path, students=2, pdf=False)
    (own, answers), (other, _) = homework.answers.items()
    context = browser.new_context(viewport={"width": size[0], "height": size[1]})
    page, neighbour, problems = context.new_page(), context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or problems.append(r.url))

    # It stays open, as a private window may drop its storage between two pages.
    neighbour.goto((tmp_path / f"students/{other}.html").as_uri())
    page.goto((tmp_path / f"students/{own}.html").as_uri())
    page.get_by_label("Name").fill("Ada")
    for key, number in answers.items():
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.dataset.key") == key
        page.keyboard.insert_text(
            f"{-number if key == 'dout/dx' else number:.4g}".replace(".", ",")
        )
    neighbour.reload()
    assert neighbour.inner_text("#status") == f"0 of {len(answers)} filled in."
    page.reload()
    assert page.inner_text("#status") == f"{len(answers)} of {len(answers)} filled in."
    assert not page.evaluate(IS_TOO_WIDE)
    with page.expect_download() as download:
        page.get_by_role("button").click()
    download.value.save_as(saved := tmp_path / "in" / download.value.suggested_filename)
    assert saved.name == f"{own}.json" and saved.stat().st_size < 1000

    grade = mark(tmp_path, saved.parent)[0][own]
    assert (grade["name"], grade["first_wrong"], grade["mistake"]) == ("Ada", "dout/dx", "sign")
    page.goto((tmp_path / f"teacher/feedback/{own}.html").as_uri())
    assert page.locator(".halo.lit").count() and not page.evaluate(IS_TOO_WIDE)
    page.close()
    assert problems == []
