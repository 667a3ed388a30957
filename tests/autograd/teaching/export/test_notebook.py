"""What is left to read where a notebook is not trusted, or scripts and styles are taken out."""

import re
from base64 import b64decode
from html import unescape

import pytest
from lab import LAPTOP, jupyterlab
from pictures import X, Y, two_two_two
from walkthroughs import awkward, shared

from stepgrad import Value, draw, explain, nn, paths
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_bare_html import BareHtml
from stepgrad.formula import parse


def outputs():
    f = parse("ln(x1) + x1*x2 - sin(x2)", {"x1": 2, "x2": 5})
    small, model = two_two_two(), nn.MLP(3, [5, 2], "tanh", "sigmoid", seed=0)
    loss = nn.half_sse(small(X), Y)
    batch = sum(nn.mse(model([i / 3, 1.1, -0.57]), [1, 0]) for i in range(4)) / 4
    return {
        "graph": draw(f.output),
        "steps": explain(f.output),
        "matrices": explain(batch),
        "paths": paths(loss, small.parameters()[0]),
        "trace": explain(f.output, notation="bar").table(),
        "worksheet": explain(batch).worksheet(),
        "key": explain(loss, "zh", digits=9).answer_key(),
        "wide": explain(batch, digits=17).answer_key(),
        "softmax": explain(nn.cross_entropy([Value(z) for z in (2, 1, 0.1)], 0)),
        "backward": nn.figures.backward(small, X, Y),
        "both paths": nn.figures.paths(small, X, Y),
        "labels": explain(awkward()).handout(),
    }


@pytest.fixture(scope="module")
def shown():
    return outputs()


@pytest.fixture(scope="module")
def notebook(shown):
    v4 = pytest.importorskip("nbformat.v4")
    format = pytest.importorskip("IPython.core.formatters").DisplayFormatter().format
    cells = [
        v4.new_code_cell(name, outputs=[v4.new_output("display_data", format(x)[0])])
        for name, x in shown.items()
    ]
    return v4.new_notebook(cells=cells)


def numbers(text):
    joined = re.sub(r"[-−]\n?\(?", "-", text)  # a sign may stand before a fraction
    return set(re.findall(r"-?\d+\.\d+", joined))


def svg_of(source):
    return b64decode(source.partition(",")[2]).decode()


FAULTS = """output => {
  const faults = [], edge = output.getBoundingClientRect().right;
  const texts = document.createTreeWalker(output, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) {
    const node = texts.currentNode;
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    range.selectNode(node);
    if (parseFloat(getComputedStyle(node.parentElement).fontSize) < 12) faults.push('small ' + node.data);
    if (range.getBoundingClientRect().right > edge + 1) faults.push('clipped ' + node.data);
  }
  return faults;
}"""  # noqa: E501
IMAGES = "xs => xs.map(x => [x.src, x.width / x.naturalWidth])"


def check_outputs(shown, areas):
    assert len(areas) == len(shown)
    for (name, thing), area in zip(shown.items(), areas, strict=True):
        assert area.evaluate(FAULTS) == [], name
        if not hasattr(thing, "svg"):
            assert numbers(str(thing)) <= numbers(area.inner_text()), name
        if hasattr(picture := getattr(thing, "picture", thing), "svg"):
            # Each of the picture's numbers is in some image in which it has 12 pixels.
            readable = " ".join(
                text
                for source, scale in area.locator("img").evaluate_all(IMAGES)
                for size, text in re.findall(r'font-size="([\d.]+)"[^>]*>([^<]+)', svg_of(source))
                if float(size) * scale >= 11.95
            )
            written = " ".join(re.findall(r"<text [^>]*>([^<]+)", picture.svg))
            assert readable and numbers(written) <= numbers(readable), name


@pytest.mark.slow
def test_jupyterlab_without_trust(browser, notebook, shown, tmp_path):
    page = browser.new_page()
    with jupyterlab(tmp_path) as lab:
        lab.open(page, "handed", notebook)
        page.wait_for_function(
            f"document.querySelectorAll('.jp-RenderedHTML > div').length == {len(shown)}"
        )
        assert not page.locator(".jp-OutputArea :is(iframe, style)").count()  # so it is sanitised
        areas = page.locator(".jp-OutputArea-output").all()
        check_outputs(shown, areas)
        assert "trust the notebook" in areas[1].inner_text()
        bar = areas[3].locator("span[style*=border-bottom]").first
        assert bar.evaluate("x => getComputedStyle(x).borderBottomWidth") == "1px"
        assert not page.locator("mjx-container").count()  # a $ in a label stays text


@pytest.mark.slow
def test_nbconvert_with_and_without_scripts_and_styles(browser, notebook, shown):
    exporter = pytest.importorskip("nbconvert").HTMLExporter(template_name="basic")
    page = browser.new_page(viewport=LAPTOP)
    page.set_content(f'<body style="width:900px">{exporter.from_notebook_node(notebook)[0]}')
    areas = page.locator(".output_html").all()
    assert areas[1].locator("iframe").is_visible() and not areas[1].inner_text().strip()
    page.evaluate("""() => {
      document.querySelectorAll('script, style, iframe, svg').forEach(x => x.remove());
      for (const x of document.querySelectorAll('body *')) x.removeAttribute('style');
    }""")
    for (name, thing), area in zip(shown.items(), areas, strict=True):
        if not hasattr(thing, "svg"):
            assert numbers(str(thing)) <= numbers(area.inner_text()), name
    assert areas[0].locator("img").first.evaluate("x => x.naturalWidth")
    assert "∂v1/∂x1 = 1/x1 = 1/2 = 0.5" in areas[1].inner_text()


@pytest.mark.slow
def test_a_page_with_scripts_off_says_so_and_shows_every_step(browser):
    walk = explain(shared())
    for scripts in True, False:
        page = browser.new_context(java_script_enabled=scripts, viewport=LAPTOP).new_page()
        page.set_content(walk.html())
        assert ("Scripts are off" in page.inner_text("body")) != scripts
    assert all(step.title in page.inner_text("body") for step in walk.steps)
    assert page.locator("svg.stepgrad-picture").first.bounding_box()["height"] > 200
    assert not page.locator("#next").is_visible()


def test_a_fraction_without_its_styles_has_one_reading():
    a, b = tree.Name("a"), tree.Name("b")
    for math, text in [
        (tree.Fraction(tree.row(a, "+", b), tree.row(a, b)), "(a + b)/(ab)"),
        (tree.row(tree.Fraction(a, b), a), "(a/b)a"),
        (tree.Fraction(a, tree.Fraction(a, b)), "a/(a/b)"),
        (tree.row(tree.derivative(a, b), "×", a), "∂a/∂b × a"),
    ]:
        assert unescape(re.sub("<[^>]*>", "", BareHtml({}).math(math))) == text


def test_a_worksheet_carries_no_answers():
    html = explain(Value(0.3, "x").sin()).worksheet()._repr_html_()
    assert "0.2955" not in html + svg_of(re.search('src="(.*?)"', html)[1])
