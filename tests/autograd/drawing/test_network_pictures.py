import random
import shutil

import numpy as np
import pytest
from pictures import (
    WEIGHT_GRADIENTS,
    X,
    Y,
    lit,
    overlapping,
    overlaps,
    text_size_on_slide,
    texts,
    two_two_two,
)

from stepgrad import Scope, Value, dot, draw, nn
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Snapshot

ROWS = [[0.1, 0.5], [1.0, -1.0], [0.1, 0.5]]


def structure(loss):
    """For each sample, the kind, inputs and outputs of each of its layers."""
    samples = Network(Snapshot(loss)).samples
    return [[(x.kind, len(x.inputs), len(x.outputs)) for x in s.layers] for s in samples]


def batch_loss(model, rows=ROWS):
    return sum(nn.mse(output, [1.0]) for output in model.batch(rows))


class OfNeurons(nn.Module):
    def __init__(self):
        self.hidden = [nn.Neuron(2, "tanh") for _ in range(3)]
        self.last = nn.Neuron(3, None)

    def __call__(self, x):
        return self.last([neuron(x) for neuron in self.hidden])


class OfOperators(nn.Module):
    def __init__(self):
        rng = random.Random(0)
        self.rows = [[Value(rng.gauss(0, 1)) for _ in range(n + 1)] for n in (2, 2, 2, 3)]

    def __call__(self, x):
        def linear(row, x):
            return sum(v * w for v, w in zip(x, row[1:], strict=True)) + row[0]

        return linear(self.rows[3], [linear(row, x).tanh() for row in self.rows[:3]])


@pytest.mark.parametrize(
    "model",
    [nn.MLP(2, [3, 1]), nn.MLP(2, [3, 1], lambda z: z * z.sigmoid()), OfNeurons(), OfOperators()],
)
def test_layers_are_found_however_the_model_is_written(model):
    loss = batch_loss(model) + 0.1 * sum(p * p for p in model.parameters())
    assert structure(loss) == [[("layer", 2, 3), ("layer", 3, 1)]] * 3
    first = Network(Snapshot(loss)).samples[1].layers[0]
    weights = np.array([[w.data for w in neuron.weights] for neuron in first.neurons])
    dz = np.array([neuron.z.grad for neuron in first.neurons])
    assert [x.data for x in first.inputs] == ROWS[1]
    assert [x.grad for x in first.inputs] == pytest.approx(weights.T @ dz, rel=1e-12)


def test_batch_statistics_do_not_merge_samples():
    model = nn.Sequential(nn.BatchNorm(2), nn.Layer(2, 3), nn.BatchNorm(3), nn.Layer(3, 1))
    kinds = [[kind for kind, *_ in sample] for sample in structure(batch_loss(model))]
    assert kinds == [["batchnorm", "layer", "batchnorm", "layer"]] * 3


def test_the_steps_of_a_sequence_are_one_sample():
    model = nn.Recurrent(nn.RNNCell(1, 1))
    loss = batch_loss(model, [[[0.1], [0.2], [0.3]], [[0.4], [0.5]]])
    assert [len(sample) for sample in structure(loss)] == [3, 2]
    assert any("sample 0 of 2" in note for note in draw(loss, detail="layer").notes)


def test_a_loss_with_targets_that_are_values_is_not_a_layer():
    outputs = nn.MLP(2, [2], output_activation="sigmoid")(X)
    loss = -dot([Value(1), Value(0)], [p.log() for p in outputs])
    assert structure(loss) == [[("layer", 2, 2)]]


def test_a_scope_makes_a_block_and_its_name_stays_text():
    with Scope("<i>my {block}", "layer"):
        outputs = [Value(x).sin() for x in X]
    loss = outputs[0] * outputs[1]
    assert "<i>my {block}: forward" in texts(draw(loss, detail="layer"))
    assert "<i>my {block}" in texts(draw(loss, detail="neuron"))


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("detail", ["neuron", "layer"])
def test_the_two_two_two_network_is_legible_on_a_slide(detail, lang):
    picture = draw(nn.half_sse(two_two_two()(X), Y), detail=detail, lang=lang)
    assert {*WEIGHT_GRADIENTS.split(), "0.15", "0.5933", "0.2984"} <= set(texts(picture))
    assert text_size_on_slide(picture) >= 16
    assert not overlaps(picture)


def test_paths_to_a_weight_are_picked_out_by_neuron():
    model = two_two_two()
    snapshot = Snapshot(nn.half_sse(model(X), Y))
    hidden, last = (layer.neurons for layer in Network(snapshot).samples[0].layers)
    keys = lit(draw(snapshot, detail="neuron", highlight=model.layers[0].neurons[0].w[0]))
    assert [neuron.a.key in keys for neuron in hidden + last] == [True, False, True, True]
    lines = [neuron.edge_keys(j)[0] in keys for neuron in hidden + last for j in (0, 1)]
    assert lines == [True, False, False, False, True, False, True, False]


def test_formulas_add_where_gradients_also_come_from_elsewhere():
    model = nn.Sequential(nn.Layer(2, 2), nn.Residual(nn.Layer(2, 2)), nn.Layer(2, 1))
    plain = texts(draw(batch_loss(model), detail="layer"))
    assert {"dA[0] = W[1]T dZ[1]", "dA[1] += W[2]T dZ[2]", "dW[1] = dZ[1] A[0]T"} <= set(plain)
    penalised = batch_loss(model) + nn.l2_penalty(model.parameters())
    assert "dW[1] += dZ[1] A[0]T" in texts(draw(penalised, detail="layer"))


@pytest.fixture(scope="module")
def large():
    model, rng = nn.MLP(2, [16, 16, 1], seed=0), random.Random(0)
    loss = batch_loss(model, [[rng.random(), rng.random()] for _ in range(100)]) / 100
    return Snapshot(loss + 1e-3 * sum(p * p for p in model.parameters()))


def test_a_large_loss_folds_to_something_readable(large):
    picture = draw(large)
    assert picture.detail == "neuron"
    assert text_size_on_slide(picture) >= 16 and not overlaps(picture)
    assert "sample 0 of 100" in " ".join(picture.notes)
    assert "16×100" in texts(draw(large, detail="layer"))
    with pytest.raises(ValueError, match='use detail="layer"'):
        draw(large, detail="op")


def test_one_sample_or_layer_opens(large):
    samples = Network(large).samples
    assert samples[7].outputs[0].value_key in draw(large, sample=7).numbers
    assert samples[7].outputs[0].key in draw(large, highlight=samples[7].inputs[0].value).parts
    weights = [w for neuron in samples[0].layers[1].neurons for w in neuron.weights]
    shown = draw(large, layer=2).numbers
    assert [shown[w.grad_key] for w in weights] == [w.grad for w in weights]
    last = samples[7].layers[2]
    nodes = {key for key in draw(large, detail="op", sample=7, layer=3).parts if key[0] == "n"}
    assert nodes == {x.key for x in last.nodes + last.inputs + last.parameters}
    for options, message in [({"sample": 100}, "0 to 99"), ({"layer": 0}, "1 to 3")]:
        with pytest.raises(ValueError, match=message):
            draw(large, **options)


def test_the_detail_coarsens_as_the_network_grows():
    sizes = [[1], [4, 4, 1], [40, 1], [3] * 12 + [1]]
    pictures = [draw(nn.mse(nn.MLP(2, each, seed=0)(X), 1.0)) for each in sizes]
    assert [picture.detail for picture in pictures] == ["op", "neuron", "layer", "layer"]
    assert "8 layers in the middle are left out." in pictures[-1].notes


def assorted():
    models = [
        nn.MLP(2, [20, 6, 1], seed=0),
        nn.Sequential(nn.Layer(2, 3), nn.LayerNorm(3), nn.Residual(nn.Layer(3, 3)), nn.Layer(3, 1)),
        OfOperators(),
    ]
    losses = [batch_loss(model) for model in models]
    losses.append(batch_loss(nn.Recurrent(nn.LSTMCell(1, 1)), [[[0.1], [0.2]]]))
    return [(loss, detail) for loss in losses for detail in ("neuron", "layer")]


@pytest.mark.parametrize("view", ["forward", "backward", "both"])
def test_no_texts_overlap(view):
    for loss, detail in assorted():
        for numbers in (True, False):
            picture = draw(loss, view, detail, numbers=numbers)
            assert not overlaps(picture)
            assert "->" in picture.source


@pytest.mark.slow
def test_in_a_browser_texts_are_apart_and_classes_restyle_numbers():
    playwright = pytest.importorskip("playwright.sync_api")
    loss = nn.half_sse(two_two_two()(X), Y)
    pictures = [draw(loss, detail=detail) for detail in ("op", "layer", "neuron")]
    measure = """texts => texts.map(text => {
        const {x, y, width, height} = text.getBBox();  // the line's box, taller than its ink
        return [text.textContent, [x, y + 0.15 * height, x + width, y + 0.85 * height]];
    })"""
    restyle = """group => {
        group.classList.add("pending");
        return getComputedStyle(group.querySelector("text")).visibility;
    }"""
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for picture in pictures:
            page.set_content(picture.svg)
            boxes = page.eval_on_selector_all("text", measure)
            left, top, width, height = picture.scene.page
            assert len(boxes) > 30 and not overlapping(boxes)
            for _, (x1, y1, x2, y2) in boxes:
                assert left < x1 <= x2 < left + width and top < y1 <= y2 < top + height
            assert page.eval_on_selector(".number.grad", restyle) == "hidden"
