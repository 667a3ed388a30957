import pytest
from example_engines import CLOSURES, LOCALS, TAPE, build

from stepgrad import draw, explain


def cards(picture):
    return sorted(lines for lines, _ in picture.scene.nodes.values())


def test_it_shows_what_the_graph_holds_and_nothing_else():
    Value = build(CLOSURES)
    x = Value(3, label="<x>")
    y = x * x + 1
    x.grad = 99  # wrong, but its own
    picture = draw(y)
    assert cards(picture) == [
        ["", "value 1", "grad 0"],
        ["*", "value 9", "grad 0"],
        ["+", "value 10", "grad 0"],
        ["<x>", "value 3", "grad 99"],
    ]
    assert len(picture.scene.edges) == 3 and len(picture.numbers) == 8  # a set holds x once
    assert "<x>" not in picture.svg and x.grad == 99
    assert len(draw(y, highlight=x).frame.highlight) == 5


def test_other_names_and_missing_gradients():
    x = build(LOCALS.replace("__slots__", "_").replace("parents", "came_from"))(2)
    assert len(draw(x * x).scene.edges) == 2
    assert cards(draw(build(TAPE)(1 / 3), digits=2)) == [["", "value 0.33"]]


def test_refusals():
    y = x = build(CLOSURES)(1)
    with pytest.raises(ValueError, match="drawn whole"):
        draw(x, detail="layer")
    with pytest.raises(TypeError, match="another engine's Value"):
        explain(x)
    for _ in range(3000):
        y = y + x
    with pytest.raises(ValueError, match="limit is 2,000"):
        draw(y)
    x._prev.add(x)
    with pytest.raises(ValueError, match="its own inputs"):
        draw(x)
