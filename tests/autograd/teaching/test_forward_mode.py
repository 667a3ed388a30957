"""Forward mode and the trace table, against the books and against reverse mode."""

import json
import math
import re

import pytest
from hypothesis import given, settings
from readback.arithmetic import check
from readback.forms import FORMS, read_html, read_latex
from walkthroughs import AWKWARD_LABELS

from stepgrad import Value, constant, explain, grad, nn, total
from stepgrad.autograd.backward import topological_order
from stepgrad.cli import main
from stepgrad.formula import parse
from stepgrad.strategies import graphs

BAYDIN = "y = ln(x1) + x1*x2 - sin(x2)", {"x1": 2, "x2": 5}


def labelled(output):
    """Every node named, and the numbers of its symbols by reverse mode."""
    nodes = [x for x in topological_order(output) if x.role != "constant"]
    for place, node in enumerate(nodes):
        node.label = f"u{place}"
    symbols = {x.label: [x.data] for x in nodes}
    for node in nodes:
        for by, slope in zip(nodes, grad(node, nodes), strict=True):
            symbols[f"∂{node.label}/∂{by.label}"] = [slope]
    return symbols


def halves(table):
    body = str(table).partition("─\n")[2]
    return [x.strip() for line in body.splitlines() for x in line.split("│") if x.strip()]


def test_olahs_graph_in_both_modes():
    formula = parse("c = a + b; d = b + 1; e = c*d", {"a": 2, "b": 1})
    walk = explain(formula.output, mode="forward", wrt=formula.find("b"))
    assert walk.tangents == {"a": 0, "b": 1, "c": 1, "d": 1, "e": 5}
    assert "∂e/∂b = d × ∂c/∂b + c × ∂d/∂b = 2 × 1 + 3 × 1 = 5" in str(walk)
    assert {
        x.name: walk.picture.numbers[x.grad_key] for x in walk.snapshot.nodes if x.labelled
    } == (walk.tangents)
    assert "Backpropagation" not in str(walk.worksheet())
    found = re.findall(r"│ ∂e/∂(\w) .*= (\d)$", str(explain(formula.output).table()), re.M)
    assert dict(found) == {"a": "2", "b": "5", "c": "2", "d": "3", "e": "1"}


def test_baydins_tables():
    formula = parse(*BAYDIN)
    options = {"notation": "bar", "detail": "op"}
    forward = explain(formula.output, mode="forward", wrt=formula.find("x1"), **options).table()
    reverse = explain(formula.output, **options).table()
    values = [2, 5, 0.693, 10, 10.693, -0.959, 11.652]
    for table, slopes in [
        (forward, [1, 0, 0.5, 5, 5.5, 0, 5.5]),
        (reverse, [5.5, 1.716, 1, 1, 1, -1, 1]),
    ]:
        shown = [float(x.split("=")[-1]) for x in halves(table)]
        assert shown[::2] == pytest.approx(values, rel=5e-4)
        assert shown[1::2] == slopes
    assert "v̇3 − v̇4" in str(forward)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_back(form, tmp_path):
    x, y = Value(1.5), Value(-0.7)
    output = (x / y).tanh() * x - x * x + (-y).sqrt()
    symbols = labelled(output)
    walk = explain(output, mode="forward", wrt=y, detail="op")
    final = f"∂{output.label}/∂{y.label}"
    check(FORMS[form](walk, tmp_path), symbols, {final: symbols[final][0]})


@settings(max_examples=25)
@given(graphs(max_steps=6).filter(lambda g: g.steps))
def test_any_graph_and_its_tables(graph):
    inputs = [Value(x) for x in graph.x]
    output = graph(inputs)
    symbols = labelled(output)
    wrt = next(x for x in topological_order(output) if x.role != "constant")
    walk = explain(output, mode="forward", wrt=wrt, detail="op")
    check(FORMS["terminal"](walk, None), symbols)
    for table in (walk.table(), explain(output, detail="op").table()):
        assert [x.name for x in table.rows if x.derivative] != []
        check(halves(table), symbols)


def test_the_table_in_every_file(tmp_path):
    output = parse(*BAYDIN).output
    symbols, table = labelled(output), explain(output, detail="op").table()
    texts = {}
    for ending in ("html", "md", "tex", "txt", "pdf", "svg", "png"):
        [file] = table.save(tmp_path / f"table.{ending}")
        texts[ending] = file.read_bytes().decode(errors="replace")
    assert texts["pdf"].startswith("%PDF")
    assert "1.716" in texts["svg"]
    four = "".join(re.findall("<td>.*</td>", texts["html"]))
    html = re.sub("((?:<td>.*?</td>){4})", r'<div class="equation">\1</div>', four)
    rows = [x.replace("$", "").replace(r"\displaystyle", "") for x in texts["tex"].splitlines()]
    cells = [x.removesuffix(r"\\[1.8ex]").split("&") for x in rows if x.endswith("ex]")]
    latex = [
        re.findall(r"\$(.*?)\$", texts["md"]),
        ["".join(x[at : at + 4]) for x in cells for at in (0, 4)],
    ]
    found = [read_html(f"<div>{html}</div>")]
    found += [[read_latex(rf"\begin{{aligned}}{x}\end{{aligned}}")[0] for x in xs] for xs in latex]
    for lines in found:
        assert len(lines) == 14
        check(lines, symbols)
    assert "<table" in table._repr_html_()
    assert "1.716" not in str(explain(output).table(blank=True))


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_stay_text(label):
    x = Value(2, label)
    html = explain(x * x, mode="forward", wrt=x, notation="bar").table()._repr_html_()
    tags = set(re.findall(r"<(\w+)", html.partition("</style>")[2]))
    assert tags <= {
        "div",
        "h2",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "span",
        "var",
    } | {
        "sub",
        "sup",
    }


def test_an_undefined_slope_counts_only_where_it_moves_and_gets_through():
    x, y = Value(0, "x"), Value(2, "y")
    assert explain(x.sqrt() + y * y, mode="forward", wrt=y).tangents["out"] == 4
    assert explain((x.sqrt() - 1).relu() + x, mode="forward", wrt=x).tangents["out"] == 1
    walk = explain(x.sqrt() + y, mode="forward", wrt=x)
    assert math.isnan(walk.tangents["out"])
    assert "no finite derivative" in str(walk)


def test_from_an_inner_value_and_through_a_network():
    x = Value(3, "x")
    u = x * x
    assert explain(u * x, mode="forward", wrt=u).tangents == {"x": 0, "v1": 1, "out": 3}
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    loss, w = total(nn.mse(model([1, n]), [0]) for n in range(8)), model.parameters()[0]
    tangents = explain(loss, mode="forward", wrt=w).tangents
    assert list(tangents.values())[-1] == pytest.approx(grad(loss, [w])[0])


def test_an_input_that_the_output_does_not_use():
    walk = explain(Value(3, "x") ** 2, mode="forward", wrt=Value(1, "q"))
    assert "∂out/∂q = 0\n" in str(walk.steps[-1])
    assert "does not depend on q" in walk.steps[-1].note


def test_mistakes_are_named():
    x, c = Value(3, "x"), constant(2, "c")
    for options, words in [
        ({"mode": "forward"}, "needs wrt"),
        ({"mode": "sideways"}, "unknown mode"),
        ({"mode": "forward", "wrt": c}, "constant"),
        ({"mode": "forward", "wrt": x, "detail": "layer"}, "goes by"),
    ]:
        with pytest.raises(ValueError, match=words):
            explain(x * c, **options)


def test_the_command(capsys, tmp_path):
    command = ["explain", "c = a + b; d = b + 1; e = c*d", "a=2", "b=1", "--mode", "forward"]
    assert main(command) == 2
    assert "--wrt" in capsys.readouterr().err
    assert main([*command, "--wrt", "b", "--json", "-o", str(tmp_path / "graph.svg")]) == 0
    assert json.loads(capsys.readouterr().out)["tangents"]["e"] == 5
    assert ">tangent<" in (tmp_path / "graph.svg").read_text("utf-8")
    assert main([*command, "--wrt", "b", "--table", "--lang", "zh"]) == 0
    assert "切向量 ↓" in capsys.readouterr().out


def test_by_name():
    text = "z = w*x + b; a = sigmoid(z); L = -(y*ln(a) + (1 - y)*ln(1 - a))"
    formula = parse(text, {"w": 0.5, "x": 2, "b": -0.3, "y": 1})
    formula.mark_as_data(["x", "y"])
    output, w = formula.output, formula.find("w")
    walk = explain(output, detail="named", mode="forward", wrt=w)
    assert list(walk.tangents) == ["w", "b", "z", "a", "L"]
    assert walk.tangents["L"] == pytest.approx(grad(output, [w])[0])
    assert re.search("dz .*= a − y", str(explain(output, detail="named", notation="d").table()))


def test_terms_that_cancel_leave_no_noise():
    x = Value(1, "x")
    assert explain(x * 0.1 * 3 - x * 0.3 + 1, mode="forward", wrt=x).tangents["out"] == 0
