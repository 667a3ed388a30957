"""In Chinese, no English is left for a learner to read, and nothing Chinese is slanted."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from pictures import X, Y, two_two_two

import stepgrad
from stepgrad import Value, draw, explain, nn, paths
from stepgrad.cli import main
from stepgrad.translation import chinese, translated

HAN = "[一-鿿]"
CODE = """stepgrad sin cos tanh relu sigmoid exp log softmax where sqrt abs pow truediv draw sample
layer detail forward svg png pdf dot html tex gif txt partial bar delta xyz print save logit"""


def english(text):
    words = re.findall(r"(?<![-\w])[a-z]{3,}", text, re.ASCII)
    return set(words) - set(CODE.split())


@pytest.mark.parametrize(
    "arguments",
    [
        *("x*y x=1", "xy x=1 y=2", "e*x x=1", "(x x=1", "x) x=1", "x@y", "x.sin x=1", "|x x=1"),
        *("ln(x) x=-1", "sqrt(x) x=0", "1/x x=0", "x x=y", "x x=1 x=2", "sin^-1(x) x=1", "x+ x=1"),
        *("sin(x,x) x=1", "x>1 x=1", "x x=1 --wrt q", "x x=1 --digits q", "x x=1 --digits 0"),
        *("x x=1 --view q", "x x=1 --wrt", "x x=1 --zz", "x x=1 --key", "x x=1 --mode forward"),
        *("x x=1 -o a.xyz", "x x=1 -o q/a.svg", "x x=1 --notation q", "x --table", "x + 1", ""),
        *("x^2 x=9 --lr 1e300 --steps 3", "x x=1 --lr -1", "x x=1 --lr 1 --steps 0", "x x=(1"),
        *("x x=1 --lr 1 --steps 9999", "x x=1 --key --slides", "u=x;2x x=1", "x x=1e999"),
    ],
)
def test_an_error(arguments, capsys):
    assert main(["explain", *shlex.split(arguments), "--lang", "zh"]) == 2
    error = capsys.readouterr().err
    assert re.search(HAN, error) and english(error) <= {"backward", "both"}, error


@pytest.mark.parametrize(
    "options", ["", "x=2", "x=2 --table", "x=2 --wrt x", "x=2 --wrt x --mode forward", "x=2 --lr 1"]
)
def test_the_steps(options, capsys):
    assert main(["explain", "x*sin(x)", *options.split(), "--lang=zh"]) == 0
    assert not english(capsys.readouterr().out)


def test_the_help(capsys):
    with pytest.raises(SystemExit):
        main(["explain", "--lang", "zh", "--help"])
    text = re.sub(r"\{.*?\}", "", capsys.readouterr().out)
    assert english(text) <= {"explain", "formula", "walk"}


def test_every_message_of_the_formula_reader_has_an_entry():
    def sample(node):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        return "".join(x.value if isinstance(x, ast.Constant) else "7" for x in parts)

    folder, messages = Path(stepgrad.__file__).parent, []
    reader = [*folder.glob("formula/*.py"), *folder.glob("autograd/reading/*.py")]
    for file in [*reader, folder / "cli/explain.py"]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            match node:
                case ast.Raise(exc=ast.Call(args=[ast.JoinedStr() | ast.Constant() as text, *_])):
                    messages.append(sample(text))
                case ast.Assign([ast.Name("message")], ast.JoinedStr() | ast.Constant() as text):
                    messages.append(sample(text))
    assert len(messages) > 40
    # Some end in a hint that may be empty, and one gets its subject later.
    forms = ([x, x.removesuffix("7"), f"7 {x}"] for x in messages if english(x))
    assert [x[0] for x in forms if all(english(translated(y, "zh")) for y in x)] == []
    assert all(re.search(HAN, x) for x in chinese().values())


def test_networks_and_their_pictures():
    model, logits = two_two_two(), nn.MLP(2, [3, 2], "tanh", seed=0)
    loss, w = nn.half_sse(model(X), Y), model.parameters()[0]
    batch = sum(nn.cross_entropy(logits([i, 1]), 0) for i in range(3)) / 3
    cell = nn.mse(nn.Recurrent(nn.RNNCell(1, 2, seed=0))([[0.5], [-1]]), [1, 0])
    gated = nn.mse(nn.Recurrent(nn.LSTMCell(1, 2, seed=0))([[0.5], [-1]]), [1, 0])
    parts = nn.LayerNorm(2), nn.Residual(nn.Layer(2, 2, "tanh")), nn.Dropout(0.1), nn.Layer(2, 2)
    mixed = nn.mse(nn.Sequential(*parts)(X), Y)
    walks = [
        explain(x, "zh", d) for x in (loss, batch, cell, gated, mixed) for d in ("neuron", "layer")
    ]
    walks.append(nn.explain_training(lambda: nn.mse(model(X), Y), nn.SGD([w], 1), lang="zh"))
    pictures = [draw(loss, lang="zh"), *(x.picture for x in walks)]
    for figure in nn.figures.backward, nn.figures.training_step, nn.figures.paths:
        pictures.append(figure(model, X, Y, lang="zh"))
    pictures += [x(model, X, lang="zh") for x in (nn.figures.network, nn.figures.neuron)]
    texts = [" ".join(re.findall("<text.*?</text>", x.svg)) for x in pictures]
    texts = [re.sub("<[^>]*>", " ", x) for x in texts]
    for text in [*texts, *map(str, walks), repr(walks[0]), str(paths(loss, w, "zh"))]:
        assert not english(text)


def test_nothing_is_slanted(tmp_path):
    weight = Value(2, "权重")
    walk = explain(weight * weight.sin(), "zh", wrt=weight)
    markdown, latex = (walk.save(tmp_path / x)[0].read_text("utf-8") for x in ("a.md", "a.tex"))
    assert not re.search(rf"(?m)^\*{HAN}|textit\{{{HAN}", markdown + latex)
    for html in walk.html(), walk.handout()._repr_html_(), walk.picture.svg:
        assert "权重" in html
        assert not re.search(f'(<var>|font-style="italic"[^>]*>)[^<]*{HAN}', html)
