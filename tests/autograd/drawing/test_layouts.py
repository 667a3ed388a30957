"""Pictures laid out for a room: wrapped, downwards, and as circuits."""

import pytest
from pictures import overlaps, texts
from standard import STANDARD, chain, standard

from stepgrad import Value, draw, explain, nn
from stepgrad.autograd.drawing.canvas.scene import Layout, Number, Part

LAYOUTS = [
    Layout(style, *shape)
    for style in ("cards", "circuit")
    for shape in ((False, 1), (True, 1), (False, 3))
]


def parts(picture):
    return {key: x for x in picture.scene.items if isinstance(x, Part) for key in x.keys}


@pytest.mark.parametrize("name", STANDARD)
def test_every_layout_has_the_same_keys_and_no_text_on_another(name):
    walk = standard(name)
    for layout in LAYOUTS if walk.detail in ("op", "named") else LAYOUTS[:2]:
        picture = getattr(walk, "passes", [walk])[0].draw(layout)
        assert (picture.numbers, picture.parts) == (walk.picture.numbers, walk.picture.parts)
        assert overlaps(picture) == []


def test_a_chain_wraps_on_a_laptop_and_runs_down_a_phone():
    assert draw(chain(10)).text_size((1280, 450)) < 7
    assert draw(chain(10), room=(1280, 450)).text_size((1280, 450)) >= 14
    assert draw(chain(10), room=(1280, 600), style="cards").layout.rows > 1
    tall = draw(chain(10), room=(390, 500))
    assert tall.layout.down and tall.text_size((390, 10_000)) >= 14


def test_a_circuit_has_the_value_above_each_wire_and_the_gradient_below():
    picture = draw(Value(2, "a") * Value(3, "b") + 1, style="circuit")
    assert {"×", "+"} <= set(texts(picture))
    wired = [x for x in parts(picture).values() if x.kind == "node" and x.title != "1"]
    assert len(wired) == 4
    for part in wired:
        value, grad = (x for x in part.items if isinstance(x, Number))
        assert (value.kind, grad.kind) == ("value", "grad")
        assert value.y < part.items[0].start[1] < grad.y


@pytest.mark.parametrize("layout", LAYOUTS)
def test_inputs_arrive_in_operand_order(layout):
    a, b = Value(2, "a"), Value(3, "b")
    walk = explain((a - b) / (b - a) - b**a, detail="op")
    found = parts(walk.draw(layout))
    for node in walk.snapshot.nodes:
        ends = [found[edge.key].outline.points[-1][not layout.down] for edge in node.edges]
        assert ends == sorted(set(ends))


@pytest.mark.parametrize("style", ["cards", "circuit"])
def test_long_names_stay_apart(style):
    stem = "the_weight_from_the_hidden_layer_number_{}_to_the_output_layer"
    first, second = (Value(2, stem.format(x)) for x in ("one", "two"))
    shown = [x for x in texts(draw(first.sin() + second.sin(), style=style)) if "…" in x]
    names = [x.split(" = ")[-1] for x in shown]
    assert len(set(names)) == len(names) >= 2


@pytest.mark.parametrize(
    ("sizes", "detail"), [([30, 2], "neuron"), ([30, 2], "layer"), ([2] * 10, "layer")]
)
def test_a_step_about_what_is_folded_lights_the_dots(sizes, detail):
    walk = explain(nn.mse(nn.MLP(2, sizes, "tanh", seed=0)([1, 2]), [0, 1]), detail=detail)
    shown = walk.picture.parts | walk.picture.numbers.keys()
    passes = [step for step in walk.steps if step.phase in ("forward", "backward")]
    assert [step.title for step in passes if not shown & set(step.highlight)] == []


@pytest.mark.parametrize("room", [(0, 5), (5,), "1280x720", (float("nan"), 3)])
def test_a_bad_room_or_style_is_named(room):
    with pytest.raises(ValueError, match="a width and a height"):
        draw(chain(1), room=room)
    with pytest.raises(ValueError, match="cards or circuit"):
        draw(chain(1), style="gates")
