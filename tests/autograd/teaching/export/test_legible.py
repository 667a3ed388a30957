"""Slides and printed sheets can be read, and written on, for the examples that courses show."""

import re
import subprocess
from functools import cache

import pytest
from standard import STANDARD, chain, standard

from stepgrad import Value, explain, nn
from stepgrad.autograd.drawing.canvas.scene import Number, Part, Text
from stepgrad.autograd.teaching.export.outline import outline, split
from stepgrad.autograd.teaching.export.slides import Slides

MM, POINT = 96 / 25.4, 96 / 72  # in pixels


def far_apart():
    x = Value(0.5, "x")
    y = x
    for _ in range(40):
        y = y.sin()
    return explain(y * x)


OTHERS = {
    "a long chain": lambda: explain(chain(45)),
    "a long edge": far_apart,
    "wide layers": lambda: explain(
        nn.mse(nn.MLP(4, [10, 8, 1], seed=0)([1, 2, 3, 4]), 1), detail="layer"
    ),
}


@cache
def example(name):
    return OTHERS[name]() if name in OTHERS else standard(name)


def shown(page):
    """Each part, text and number of its pictures, with how much it is enlarged."""
    for picture, (left, top, width, height) in page.pictures:
        assert 0 <= left <= page.size[0] - width and 0 <= top <= page.size[1] - height
        scale = min(width / picture.size[0], height / picture.size[1])
        x, y, across, down = picture.scene.page
        for item in picture.scene.flattened():
            if isinstance(item, Text | Number):
                a, b, c, d = item.bounds
                assert x - 1 <= a and c <= x + across + 1 and y - 1 <= b and d <= y + down + 1
        yield from ((item, scale) for item in picture.scene.items if isinstance(item, Part))
        yield from ((item, scale) for item in picture.scene.flattened())


def texts(page):
    """Its own, but for the small print under a matrix and in an exponent."""
    found = [x for x in page.items if isinstance(x, Text)]
    assert all(x.x > 0 and x.y > 0 and x.x < page.size[0] and x.y < page.size[1] for x in found)
    return [x for x in found if not re.fullmatch(r"\d+×\d+", x.text)]


@pytest.mark.parametrize("name", [*STANDARD, *OTHERS])
@pytest.mark.slow
def test_a_slide_has_its_step_in_14_pixels_at_1280_by_720(name):
    walk = example(name)
    slides = Slides(walk.pictures_for, walk.steps, walk._say, walk.title)
    in_picture = walk.picture.parts | walk.picture.numbers.keys()
    for step, pages in zip(walk.steps, slides.by_step(), strict=True):
        readable = set()
        for page in pages:
            assert min(x.size for x in texts(page)) * 2 / 3 >= 14, step.title
            for item, scale in shown(page):
                marks = item.items if isinstance(item, Part) else [item]
                sizes = [x.size for x in marks if isinstance(x, Text | Number)]
                if sizes and min(sizes) * scale * 2 / 3 >= 14:
                    readable.update(getattr(item, "keys", [getattr(item, "key", "")]))
        about = {key for key in step.highlight if key in in_picture and key[0] != "e"}
        assert about <= readable, step.title


def test_a_step_that_is_too_long_is_split_and_loses_nothing():
    walk = standard("3-4-4-1")
    *_, paths = outline(walk.steps, walk._say)

    def sides(part):
        return [side for x in part.passages for each in x.equations for side in each.sides]

    for most in (1, 3, 5):
        parts = split(paths, lambda part, most=most: len(sides(part)) <= most)
        assert max(len(sides(part)) for part in parts) <= most
        assert [side for part in parts for side in sides(part)] == sides(paths)
        assert "".join(part.note for part in parts) == paths.note


@pytest.mark.parametrize("name", [*STANDARD, *OTHERS])
@pytest.mark.slow
def test_a4_has_9_points_and_blanks_of_5_mm(name):
    walk = example(name)
    for sheet in walk.worksheet(), walk.answer_key(), walk.handout():
        printed = set()
        for page in sheet.pages():
            assert sorted(page.size) == [794, 1123]
            assert all(x.size >= 9 * POINT for x in texts(page))
            for item, scale in shown(page):
                if isinstance(item, Text | Number):
                    assert item.size * scale >= 9 * POINT
                if isinstance(item, Number):
                    printed.add(item.key)
                    height = scale * (item.bounds[3] - item.bounds[1])
                    assert sheet.kind != "worksheet" or height >= 5 * MM
        assert printed == set(walk.picture.numbers)


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=60, check=True)
    return done.stdout.decode(errors="replace")


def check_pdf(file, sheet):
    """As poppler reads it: A4, with each given number, and no number shrunk."""
    xml = run("pdftohtml", "-xml", "-stdout", "-i", "-zoom", "1", file.name, folder=file.parent)
    pages = re.findall(r'<page .*?height="(\d+)" width="(\d+)"', xml)
    assert all(abs(min(map(int, x)) - 595) < 2 and abs(max(map(int, x)) - 842) < 2 for x in pages)
    text = run("pdftotext", "-bbox", file.name, "-", folder=file.parent)
    corners = r'xMin="(\S+)" yMin="(\S+)" xMax="(\S+)" yMax="(\S+)">(0\.\d\d+)<'
    for *box, number in re.findall(corners, text):
        left, top, right, bottom = map(float, box)
        # Our narrowest font has digits of half its size, and a point of a quarter.
        assert max(right - left, bottom - top) >= 9 * (len(number) / 2 - 0.25), number
    text = " ".join(re.findall(">(.*)</word>", text))
    frame = sheet.picture.frame
    given = [x for key, x in sheet.picture.numbers.items() if frame.state(key) == "final"]
    assert all(frame.digits(x) in text for x in given)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["neuron", "2-2-2 update", "3-5-2", "recurrent", "kernel"])
def test_latex_prints_the_graph_at_its_own_size_and_overfills_nothing(tmp_path, name):
    sheet = standard(name).worksheet(fields=["Name"], question="50% of {this} & that")
    sheet.save(tmp_path / "a.tex")
    log = run("pdflatex", "-interaction=nonstopmode", "a.tex", folder=tmp_path)
    assert "Overfull" not in log
    assert not re.search(r"includegraphics\[[^]]*(width|scale)", (tmp_path / "a.tex").read_text())
    check_pdf(tmp_path / "a.pdf", sheet)
    sheet.save(tmp_path / "own.pdf")
    check_pdf(tmp_path / "own.pdf", sheet)


MEASURE = """() => {
  const all = (x) => [...document.querySelectorAll(x)];
  const size = (x) => parseFloat(getComputedStyle(x).fontSize) * (x.getScreenCTM?.().a ?? 1);
  const boxes = (x) => all(x).map((each) => each.getBoundingClientRect());
  return {
    text: Math.min(...all("svg text, .equation, .cells, .caption, .note").map(size)),
    blank: Math.min(...boxes("span.blank, .number.blank rect").map((x) => x.height)),
    right: Math.max(...boxes(".side, figure:not(.turned)").map((x) => x.right)),
  };
}"""


@pytest.mark.slow
def test_printed_html_has_9_points_and_blanks_of_5_mm(tmp_path):
    from shutil import which

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium"))
        page = browser.new_page(viewport={"width": 680, "height": 1000})  # A4 less its margins
        page.emulate_media(media="print")
        for name in STANDARD:
            for sheet in standard(name).answer_key(), standard(name).worksheet():
                page.goto(sheet.save(tmp_path / "a.html")[0].as_uri())
                found = page.evaluate(MEASURE)
                assert found["text"] >= 9 * POINT - 0.01 and found["right"] <= 680, (name, found)
            assert found["blank"] >= 5 * MM, name
            page.pdf(path=tmp_path / "a.pdf", prefer_css_page_size=True)
            check_pdf(tmp_path / "a.pdf", sheet)
        browser.close()
