import io
import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from types import SimpleNamespace

import pytest
from pictures import SVG, lit, overlaps, texts
from PIL import Image

from stepgrad import Value, draw, no_grad, total
from stepgrad.autograd.drawing.canvas.fonts import families
from stepgrad.autograd.drawing.canvas.scene import Frame
from stepgrad.autograd.drawing.views import choice
from stepgrad.autograd.drawing.views.placement import TooLarge
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.nn import parameter

AWKWARD = [
    "<script>alert(1)</script>",
    "<b>",
    'a|{b}"c',
    "back\\",
    'quote\\"',
    "\\N\\l",
    "&amp; $x^$",
    "权重",
]


@pytest.fixture
def graph():
    w, x, b = parameter(-3, "w"), Value(2, "x"), parameter(6.5, "b")
    return SimpleNamespace(w=w, x=x, b=b, out=(w * x + b).tanh() + x / 4)


def read_dot(picture):
    """The texts of the nodes and the edges, as Graphviz itself would draw them."""
    pygraphviz = pytest.importorskip("pygraphviz")
    drawn = ET.fromstring(pygraphviz.AGraph(string=picture.source).draw(format="svg", prog="dot"))

    def read(kind):
        groups = drawn.findall(f".//{SVG}g[@class='{kind}']")
        return [(g.findtext(f"{SVG}title"), g.findtext(f"{SVG}text", "")) for g in groups]

    nodes = dict(read("node"))
    edges = [(*map(nodes.get, ends.split("->")), label) for ends, label in read("edge")]
    return nodes, edges


def test_each_view_shows_its_own_numbers(graph):
    forward, backward, both = (
        set(texts(draw(graph.out, view))) for view in ("forward", "backward", "both")
    )
    values, gradients = {"6.5", "0.4621", "0.9621"}, {"1.573", "-2.109", "0.7864", "0.25"}
    assert values <= forward and not gradients & forward
    assert gradients <= backward and not values & backward
    assert values | gradients <= both
    assert not (values | gradients) & set(texts(draw(graph.out, numbers=False)))
    assert graph.w.grad == graph.out.grad == 0


def test_a_square_has_two_edges_which_the_backward_view_reverses():
    x = Value(3, "x")
    assert read_dot(draw(x * x, "forward"))[1] == [("x", "out = x × x", "")] * 2
    assert read_dot(draw(x * x, "backward"))[1] == [("out = x × x", "x", "3")] * 2
    paths = ET.fromstring(draw(x * x).svg).findall(f"{SVG}g[@class='edge']")
    assert len({edge[0].get("d") for edge in paths}) == 2


def test_the_order_of_operands_is_visible():
    a, b = Value(2, "a"), Value(3, "b")
    for out, title in [(b - a, "b − a"), (a / b, "a/b"), (2**a, "2^a"), (a**-1, "a⁻¹")]:
        assert f"out = {title}" in texts(draw(out))


def test_roles_differ_without_colour(graph):
    cards = {
        part.title: part.outline for part in draw(graph.out).scene.items if hasattr(part, "keys")
    }
    looks = {(len(cards[x].steps), cards[x].width, cards[x].dashed) for x in ("w", "x", "4", "out")}
    assert len(looks) == 4


def test_odd_graphs_still_draw():
    with no_grad():
        constant = Value(2) * 3
    assert "6" in texts(draw(constant))
    assert "3e-9" in texts(draw(Value(3e-9)))
    assert "NaN" in texts(draw(Value(0).sqrt()))


@pytest.mark.parametrize("label", AWKWARD)
def test_labels_stay_text(label):
    picture = draw(Value(1, label).exp())
    assert label in texts(picture)
    assert read_dot(picture)[0]["n0"] == label
    assert picture.render("png", 1).startswith(b"\x89PNG")


def test_chinese_has_real_glyphs():
    if families("权") == families("a"):
        pytest.skip("no Chinese font is installed")
    # Missing glyphs would both be the same box.
    assert draw(Value(1, "权")).render("png") != draw(Value(1, "重")).render("png")
    assert "梯度" in texts(draw(Value(1), lang="zh"))


def test_files(graph, tmp_path):
    picture = draw(graph.out)
    for name, start in {"a.svg": b"<svg", "a.PDF": b"%PDF", "a.dot": b"digraph"}.items():
        assert picture.save(tmp_path / name).read_bytes().startswith(start)
    with Image.open(picture.save(str(tmp_path / "a.png"))) as image:
        assert image.size == pytest.approx([2 * side for side in picture.size], abs=1)
        assert image.convert("L").getextrema()[0] < 60
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf, \.dot"):
        picture.save(tmp_path / "a.jpg")
    assert not (tmp_path / "a.jpg").exists()
    assert "<img" in picture._repr_html_()
    assert not overlaps(picture)


def test_a_fresh_process_without_graphviz_on_its_path_is_quiet_and_draws_the_same():
    pytest.importorskip("pygraphviz")
    script = (
        "from stepgrad import Value, draw; x = Value(2, '权重🧮'); p = draw(x * x - x.exp());"
        "p.render('png'); p.render('pdf'); print(ascii(p.source + p.svg))"
    )
    x = Value(2, "权重🧮")
    picture = draw(x * x - x.exp())
    picture.render("png")  # the first use ever lists the fonts, and may say so
    environment = os.environ | {"PATH": "", "PYTHONHASHSEED": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert run.stderr == b""
    assert run.stdout.decode().strip() == ascii(picture.source + picture.svg)


@pytest.mark.skipif(not shutil.which("dot"), reason="no Graphviz program is installed")
def test_the_dot_program_stands_in_for_pygraphviz(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    picture = draw(graph.out)
    assert "-2.109" in texts(picture) and not overlaps(picture)


def test_without_any_graphviz_the_error_says_what_to_install(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="install pygraphviz"):
        draw(graph.out)


def test_frames_change_looks_but_move_nothing(graph):
    snapshot = Snapshot(graph.out)
    picture, key = draw(snapshot), snapshot.node_of[graph.x].grad_key
    states = ("final", "partial", "pending", "blank", "hidden")
    frames = [picture.at(Frame({key: state})) for state in states]

    def places(frame):
        elements = ET.fromstring(frame.svg).iter()
        return [[x.get(name) for name in ("x", "y", "d", "viewBox")] for x in elements]

    assert all(places(frame) == places(picture) for frame in frames)
    greys = {Image.open(io.BytesIO(f.render("png", 1))).convert("L").tobytes() for f in frames}
    assert len(greys) == len(states)
    assert ["-2.109" in frame.svg for frame in frames] == [True, True, False, False, False]
    assert "0.125" in texts(picture.at(Frame(numbers={key: 0.125})))


def test_highlighting_a_value_or_one_path():
    x, y = Value(2), Value(3)
    sine, product = x.sin(), x * y
    out = sine + product
    nx, ny, nsine, nproduct, nout = Snapshot(out).nodes
    via_sine = {nx.key, nsine.key, nout.key, nsine.edge_key(0), nout.edge_key(0)}
    via_product = {nproduct.key, nproduct.edge_key(0), nout.edge_key(1)}
    assert lit(draw(out, highlight=[SimpleNamespace(nodes=[out, sine, x])])) == via_sine
    assert lit(draw(out, highlight=x)) == via_sine | via_product | {nx.grad_key}
    assert ny.key in lit(draw(out, highlight=y))
    with pytest.raises(ValueError, match="does not depend"):
        draw(out, highlight=Value(1))


def test_a_long_sum_is_folded_and_says_so():
    picture = draw(sum(Value(i) for i in range(100)), detail="op")
    assert picture.notes == ("99 additions are folded into sums (Σ).",)
    assert "4950" in texts(picture)


def test_a_long_sum_is_abridged_unless_the_detail_is_given():
    w, xs = Value(0, "w"), [Value(i, f"x{i}") for i in range(1500)]
    out = total((w * x).sin() for x in xs)
    picture = draw(out, highlight=xs[700])
    assert {"x0", "x3", "x700", "x1499", "1.124e6"} <= set(texts(picture))  # 0 + 1 + ... + 1499
    assert "x4" not in texts(picture)
    assert "4,482 nodes are left out" in picture.notes[0]
    assert max(picture.size) < 2000 and not overlaps(picture)
    assert "x20" in texts(draw(total(xs[:40]), detail="op"))


def test_graphs_past_each_limit_are_refused(monkeypatch):
    chain = long_edges = Value(0.5)
    for _ in range(2000):
        chain = chain.sin()
    for factor in [Value(1) for _ in range(90)] * 2:
        long_edges = long_edges * factor
    wide = total([Value(1)] * 4001)
    for out, limit in [(chain, "2,000"), (long_edges, "6,000"), (wide, "4,000")]:
        with pytest.raises(TooLarge, match=f"the limit is {limit}; draw a part"):
            draw(out)
    monkeypatch.setattr(choice, "MAX_GRAPH", 1000)
    with pytest.raises(TooLarge, match="fewer samples"):
        draw(chain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "up"}, "forward, backward, both"),
        ({"detail": "ops"}, "op, named, neuron, layer"),
        ({"lang": "fr"}, "en or zh"),
        ({"detail": "layer"}, "no neurons or layers"),
    ],
)
def test_bad_options_name_the_choices(options, message):
    with pytest.raises(ValueError, match=message):
        draw(Value(1).exp(), **options)


def test_a_list_of_outputs_is_refused():
    with pytest.raises(TypeError, match="one Value"):
        draw([Value(1), Value(2)])
