import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from walkthroughs import AWKWARD_LABELS, awkward, shared, two_two_two

from stepgrad import Value, explain, nn


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def chain(length):
    x = Value(0.5, "x")
    for _ in range(length):
        x = x.sin()
    return x


def test_slides_have_a_page_or_frame_for_each_step(tmp_path):
    walk = explain(chain(1))
    walk.save(tmp_path / "a.pdf")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) == 5
    files = walk.save(tmp_path / "a.png")
    assert [file.name for file in files] == [f"a-0{n}.png" for n in range(1, 6)]
    assert len({file.read_bytes() for file in files}) == 5
    with Image.open(files[0]) as image:
        assert image.size == (1920, 1080)
    walk.save(tmp_path / "a.gif", seconds=1.5)
    with Image.open(tmp_path / "a.gif") as image:
        assert (image.n_frames, image.info["duration"]) == (5, 1500)


@pytest.mark.parametrize("ending", ["png", "svg"])
def test_fewer_slides_clear_away_the_old_ones_but_nothing_of_the_users(tmp_path, ending):
    *_, stale, edited = explain(chain(2)).save(tmp_path / f"a[1].{ending}")
    copied, own = (tmp_path / f"a[1]-{n}.{ending}" for n in ("08", "2024"))
    shutil.copy(stale, copied)
    own.write_text("mine")
    edited.write_bytes(edited.read_bytes().replace(b"Matplotlib", b"An editor.", 1))
    files = explain(chain(1)).save(tmp_path / f"a[1].{ending}")
    assert stale not in files
    assert set(tmp_path.iterdir()) == {*files, edited, copied, own}
    if ending == "png":
        with Image.open(files[0]) as image:
            image.verify()
    else:
        assert ET.parse(files[0]).getroot().tag.endswith("svg")


def test_a_page_grows_with_the_graph_plus_the_steps():
    small, large = (len(explain(chain(n)).html().encode()) for n in (100, 400))
    assert small < 1_000_000
    assert large < 4.2 * small


def test_labels_stay_text_in_pages(monkeypatch):
    # Labels of other widths would get other layouts, with other numbers of shapes.
    monkeypatch.setattr("stepgrad.autograd.teaching.export.viewer.ROOMS", [(9000, 9000)])
    walk = explain(awkward(), title=" ".join(AWKWARD_LABELS))
    harmless = explain(awkward([f"x-{c}" for c in "abcd"]), title="x")
    for html, expected in [
        (walk.html(), harmless.html()),
        (walk.handout()._html(), harmless.handout()._html()),
    ]:
        page = Page(html)
        assert [tag for tag, _ in page.tags] == [tag for tag, _ in Page(expected).tags]
        assert all(label in page.text for label in AWKWARD_LABELS[:3])


def test_a_notebook_gets_the_page_in_a_frame():
    walk = explain(awkward())
    frames = [x["srcdoc"] for tag, x in Page(walk._repr_html_()).tags if tag == "iframe"]
    assert frames == [walk.html()]


def test_markdown_typesets_plain_names_and_keeps_other_labels_text(tmp_path):
    text, picture = explain(shared()).save(tmp_path / "a.md")
    assert f"]({picture.name})" in text.read_text("utf-8")
    assert r"{\partial  u}\right) _{2} = 1 + 0.17 = 1.17" in text.read_text("utf-8")
    text, _ = explain(awkward()).save(tmp_path / "b (1).md")
    page = Page(MarkdownIt().render(text.read_text("utf-8")))
    assert all(f"back to {label}" in page.text for label in AWKWARD_LABELS[:3])
    assert not {"a", "b", "script"} & {tag for tag, _ in page.tags}
    (image,) = (attributes for tag, attributes in page.tags if tag == "img")
    assert (tmp_path / image["src"]).exists()


@pytest.mark.parametrize("ending", ["html", "md", "tex", "txt", "svg"])
@pytest.mark.parametrize("detail", ["op", "neuron", "layer"])
def test_a_worksheet_hides_what_its_key_shows(tmp_path, ending, detail):
    walk = explain(two_two_two()[0], detail=detail)
    sheet, key = (
        each.save(tmp_path / f"{name}.{ending}")[0].read_text("utf-8")
        for name, each in (("sheet", walk.worksheet()), ("key", walk.answer_key()))
    )
    for answer in ("0.3775", "0.5933", "0.2984", "0.1385", "0.03635", "0.0004386"):
        assert answer in key
        assert answer not in sheet
    assert "0.05" in sheet


def test_a_worksheet_does_not_repeat_an_answer_further_on():
    x = Value(0.7, "x")
    assert "0.7648" not in str(explain(x.exp() + x.sin()).worksheet())
    walk = explain(nn.MLP(2, [2, 1], "tanh", seed=0)([1, 2]) ** 2, detail="layer")
    output = f"{walk.steps[3].numbers['Z[2]'].item():.4g}"
    assert output in str(walk.answer_key())
    assert output not in str(walk.worksheet())


def test_errors_name_the_choices_or_the_limit(tmp_path):
    with pytest.raises(ValueError, match=r"\.html, \.pdf"):
        explain(shared()).save(tmp_path / "a.docx")
    with pytest.raises(ValueError, match="limited to 300"):
        explain(chain(150)).save(tmp_path / "a.gif")
    with pytest.raises(FileNotFoundError, match="no folder"):
        explain(shared()).save(tmp_path / "missing" / "a.pdf")
    assert not list(tmp_path.iterdir())


def run(*command, folder):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=60, check=False)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output[-1500:]
    return output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "make", "expected"),
    [
        ("pdflatex", lambda: explain(awkward()), r"$x$ \input{a} 50% #1 & _^~"),
        ("pdflatex", lambda: explain(awkward(["θ₁", "café", "д", "x<y"])), "café"),
        ("pdflatex", lambda: explain(nn.MLP(6, [7, 6, 1], "gelu", seed=0)([1e-7] * 6)), "Layer 3"),
        ("pdflatex", lambda: explain(two_two_two()[0]).worksheet(), "Fill in"),
        ("xelatex", lambda: explain(awkward(["权重", "λ"]), "zh"), "上游梯度"),
    ],
)
def test_latex_compiles(tmp_path, engine, make, expected):
    make().save(tmp_path / "a.tex")
    log = run(engine, "-interaction=nonstopmode", "a.tex", folder=tmp_path)
    assert "Missing character" not in log + (tmp_path / "a.log").read_text("latin-1")
    assert "a-graph.pdf" in (tmp_path / "a.log").read_text("latin-1")
    assert expected in run("pdftotext", "a.pdf", "-", folder=tmp_path)


@pytest.mark.slow
def test_pdf_sheets_hold_their_text(tmp_path):
    walk = explain(shared())
    walk.worksheet().save(tmp_path / "sheet.pdf")
    walk.answer_key().save(tmp_path / "key.pdf")
    sheet, key = (run("pdftotext", f"{x}.pdf", "-", folder=tmp_path) for x in ("sheet", "key"))
    assert "From u back to b" in sheet
    assert "2.34" in key
    assert "2.34" not in sheet
