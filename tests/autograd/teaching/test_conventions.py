"""Digits, notations and headings, in steps and in pictures."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepgrad import Value, draw, explain, nn, paths
from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.scene import Number
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.convention import NOTATIONS
from stepgrad.cli import main
from stepgrad.formula import parse
from stepgrad.strategies import graphs

TYPED = "z = 2w x + 1; L = ln(z)^2"


def typed(**options):
    return explain(parse(TYPED, {"w": 1.2345, "x": 2}).output, detail="named", **options)


def network():
    loss = nn.mse(nn.MLP(2, [2, 2], "sigmoid", seed=0)([1, 0.5]), [0, 1])
    loss.label = "L"
    return loss


def lefts(walk):
    return [plain(math_text(x.left)) for step in walk.steps for x in step.equations]


@pytest.mark.parametrize(
    ("notation", "inner", "leaf", "latex"),
    [
        ("partial", "∂L/∂z", "∂L/∂w", r"\frac{\partial  L}{\partial  w}"),
        ("Ng", "dz", "dw", r"\textit{dw}"),
        ("bar", "z\u0304", "w\u0304", r"\bar{w}"),
        ("nielsen", "δ", "∂L/∂w", r"\delta"),
    ],
)
def test_each_notation_in_a_formula(notation, inner, leaf, latex, tmp_path):
    walk = typed(notation=notation)
    assert f"{leaf} = {inner} × ∂z/∂w = " in str(walk)
    assert f"{leaf} " in str(walk.table())
    for ending in ("md", "tex"):
        assert latex in walk.save(tmp_path / f"a.{ending}")[0].read_text("utf-8")
    assert (f"{inner} 是 ∂L/∂z 的简写" in str(typed(notation=notation, lang="zh"))) == (
        notation != "partial"
    )


@pytest.mark.parametrize(
    ("notation", "sums", "weights"),
    [
        ("partial", "∂L/∂Z[1]", "∂L/∂W[1]"),
        ("d", "dZ[1]", "dW[1]"),
        ("bar", "Z\u0304[1]", "W\u0304[1]"),
        ("delta", "δ[1]", "∂L/∂W[1]"),
    ],
)
def test_each_notation_by_layer(notation, sums, weights):
    walk = explain(network(), detail="layer", notation=notation)
    assert f"{weights} = {sums} A[0]ᵀ" in re.sub(" +", " ", str(walk))
    assert f"{weights} = {sums} A[0]ᵀ" in walk.picture.source
    drawn = re.sub("<[^>]*>", "", walk.picture.svg)
    assert ("dW" in drawn) == ("dW" in str(walk)) == (notation == "d")


def test_a_gradient_is_typeset_with_the_subscript_of_its_variable():
    assert "<var>dw</var><sub>1</sub>" in explain(Value(2, "w1").sin(), notation="d").html()


def test_each_neuron_has_one_delta():
    found = [x for x in lefts(explain(network(), detail="neuron", notation="delta")) if "δ" in x]
    assert len(set(found)) == 4
    assert not any("_" in x for x in found)


CLASHING = ["x", "dx", "ddx", "d", "z", "Z", "z1", "δ", "δ1", "δ_x", "x\u0304", "a", "ā", "a*b"]


@settings(max_examples=40)
@given(graphs(max_steps=6), st.permutations(CLASHING), st.sampled_from(["op", "named"]))
def test_a_notation_renames_gradients_one_for_one(graph, labels, detail):
    output = graph([Value(x) for x in graph.x])
    nodes = [x for x in topological_order(output) if x.role != "constant"]
    for node, label in zip(nodes, labels, strict=False):
        node.label = label
    before = lefts(explain(output, detail=detail))
    for notation in NOTATIONS:
        after = lefts(explain(output, detail=detail, notation=notation))
        after = [unicodedata.normalize("NFD", x) for x in after]
        assert len(set(zip(before, after, strict=True))) == len(set(before)) == len(set(after))


def test_digits_reach_steps_paths_and_pictures():
    x = Value(2, "x")
    y = x.sin() * x
    walk = explain(y, digits=9)
    shown = str(walk), walk.html(), draw(y, digits=9).svg, str(paths(y, x, digits=9))
    assert all("0.0770037537" in text for text in shown)
    assert "0.0770037537" not in draw(y).svg
    assert "x = 0.1\n" in str(explain(Value(0.1, "x").sin(), digits=17))


@pytest.mark.parametrize("digits", [1, 4, 9, 17])
def test_every_number_fits_its_slot(digits):
    for detail in ("op", "neuron", "layer"):
        picture = draw(network(), detail=detail, digits=digits)
        for slot in (x for x in picture.scene.flattened() if isinstance(x, Number)):
            left, _, right, _ = slot.text(picture.frame).bounds
            assert right - left <= slot.width


def test_given_numbers_keep_their_digits():
    walk = explain(Value(1.2345, "w") * Value(1 / 3, "x") + 0.123456, digits=3)
    assert "= 1.2345 × 0.333 = 0.411" in str(walk)
    assert ">1.2345<" in walk.picture.svg and ">0.123456<" in walk.picture.svg


@pytest.mark.parametrize(
    "options", [{"notation": "newton"}, {"digits": 0}, {"digits": 18}, {"digits": 2.5}], ids=str
)
def test_what_is_unknown_gets_one_line(options):
    x = Value(1)
    for show in (explain, draw, lambda y, **options: paths(y, x, **options)):
        with pytest.raises(ValueError, match=f"^[^\n]*{next(iter(options))}[^\n]*$"):
            show(x * x, **options)


def test_a_local_derivative_has_one_colour():
    walk = typed()
    slots = [x for x in walk.picture.scene.flattened() if isinstance(x, Number)]
    colours = {x.text(walk.picture.frame).colour for x in slots if x.kind == "local"}
    assert colours == {style.PARTS["local"]} == {re.search(r"--local: (#\w+)", walk.html())[1]}


def test_the_formula_heads_every_form(tmp_path):
    walk = typed()
    assert str(walk).startswith(TYPED) and f">{TYPED}</h1>" in walk.html()
    for sheet in (walk.handout(), walk.worksheet(), walk.answer_key(), walk.table()):
        for ending in ("txt", "html", "md"):
            assert TYPED in sheet.save(tmp_path / f"a.{ending}")[0].read_text("utf-8")
        assert "z = 2w x + 1; L" in sheet.save(tmp_path / "a.tex")[0].read_text("utf-8")
    assert all(TYPED in file.read_text("utf-8") for file in walk.save(tmp_path / "slide.svg"))


def test_values_made_in_python_are_headed_by_their_own_formula():
    x = Value(2, "x")
    z = 3 * x + 1
    z.label = "z"
    for detail in ("op", "named"):
        assert explain(z**2 + x.sin(), detail=detail).title == "z = 3x + 1; out = z² + sin(x)"
    assert explain(z, title="Week\n1\x1b").title == r"Week 1\x1b"
    assert explain(z, mode="forward", wrt=x, title="Week 1").title == "Week 1"
    assert explain(z, title="").title == explain(network()).title == ""


@pytest.mark.parametrize("more", [[], ["--lr", "0.1"], ["--table"], ["--wrt", "x"]])
def test_the_command(more, capsys):
    assert main(["explain", "e^x ln(w)", "w=3", "x=1", "--digits=7", "--notation=d", *more]) == 0
    printed = capsys.readouterr().out
    assert all(x in printed for x in ("e^x ln(w)\n", "dx ", "2.718282", "= ln(w)", "= e^x"))


def test_statements_without_numbers_are_shown_as_written(capsys):
    assert main(["explain", "u = x + 1; L = x(u + y)"]) == 0
    assert capsys.readouterr().out.startswith("u = x + 1\nL = x·(u + y)\n")
