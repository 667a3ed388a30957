import subprocess
import sys

import pytest
from pictures import overlaps

from stepgrad.autograd.drawing.canvas.groups import Pen
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Scene, Shape, Text
from stepgrad.autograd.drawing.canvas.typeset import typeset, typeset_equation
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.tree import Fraction, Matrix, Name, Number, Power, row

PEN, A, B = Pen(20), Name("a"), Name("b")
TALL = Fraction(Fraction(A, B), Name("c"))
PIECES = [
    row(Name("W", "[2]"), tree.TRANSPOSED, " ", Name("w1[2,3]")),
    Power(tree.Brackets(TALL), Fraction(Name("x1"), Number(-2))),
    Power(tree.Brackets(Power(A, Number(2))), Number(3)),
    row(tree.Marked("local", Number(-1)), "×", tree.Function("sin"), tree.Brackets(TALL)),
    row(A, "=", Matrix(((Number(1), TALL), (tree.BLANK, "⋯")), "2×9"), "+", B),
]


def placed(group):
    return {text: x for x in group.items if isinstance(x, Text) for text in [letters(x)]}


def letters(item):
    return "".join(filter(str.isprintable, item.text))


@pytest.mark.parametrize("math", PIECES)
def test_any_piece_keeps_within_its_room_and_clear_of_itself(math):
    group = typeset(math, PEN)
    scene = Scene(list(group.items))
    left, top, right, bottom = scene.bounds
    assert max(-left, right) <= group.width / 2 + 1e-6
    assert max(-top, bottom) <= group.height / 2 + 1e-6
    assert not overlaps(Picture(scene))


def test_signs_are_level_with_the_bar_of_a_lopsided_fraction():
    group = typeset(row(Name("y"), "=", TALL), PEN)
    at = placed(group)
    bar = max(x.start[1] for x in group.items if isinstance(x, Shape))
    assert at["a"].y < at["b"].y < bar < at["c"].y
    assert at["y ="].y == pytest.approx(bar) == group.axis


def test_a_long_sum_breaks_before_a_plus_and_never_inside_a_product():
    terms = tree.joined("+", [row(Number(k), "×", Number(k + 1)) for k in range(10, 20)])
    group = typeset_equation(tree.equation("", A, terms), PEN, 300)
    assert group.width <= 300
    assert list(placed(group)) == ["a", "= 10 × 11", *(f"+ {k} × {k + 1}" for k in range(11, 20))]


def test_pictures_with_formulas_need_neither_matplotlib_nor_numpy():
    script = """
import sys
sys.modules["matplotlib"] = sys.modules["numpy"] = None
from stepgrad import Value, draw, explain, nn
out = nn.MLP(2, [2, 1], "tanh", seed=0)([1.0, 2.0]) ** 2
assert "⊙" in draw(out, detail="layer").svg
assert "²" in explain(Value(3) ** 2).html()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
