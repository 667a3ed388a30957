"""Headless Chromium. A test that visits a page also fails on a console error or a request."""

from itertools import count

import pytest


@pytest.fixture
def visit(browser, tmp_path):
    page, problems, numbers = browser.new_page(reduced_motion="reduce"), [], count()
    page.set_default_timeout(20_000)
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or problems.append(r.url))

    def visit(html, size=(1280, 720)):
        file = tmp_path / f"{next(numbers)}.html"
        file.write_text(html, "utf-8")
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert problems == []
