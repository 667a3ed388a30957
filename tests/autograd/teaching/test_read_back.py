"""Every form is read back, and what it says must be true. `readback` says how to add one."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from readback.arithmetic import check
from readback.examples import EXAMPLES, IN_WORDS, by_operation, network
from readback.forms import FORMS, SHEETS
from readback.verdicts import check_form, check_picture, example_named

from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.strategies import graphs

ACTIVATIONS = ["relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh", "sigmoid", "sin"]

small_graphs = graphs(max_steps=6).filter(lambda g: g.steps)
formulas = small_graphs.map(lambda g: by_operation(g, g.x))
# The reader of slides cannot follow a fraction inside a fraction, so these are read as text only.
named = small_graphs.map(lambda g: by_operation(g, g.x, detail="named"))


@st.composite
def networks(draw):
    detail = draw(st.sampled_from(["neuron", "layer"]))
    return network(
        detail,
        sizes=draw(st.lists(st.integers(2, 3), min_size=3, max_size=4)),
        activations=[draw(st.sampled_from(x)) for x in (ACTIVATIONS, [None, "sigmoid"])],
        samples=draw(st.integers(1, 2)) if detail == "layer" else 1,
        seed=draw(st.integers(0, 999)),
    )


def slow_if_painted(form):
    return pytest.param(form, marks=[pytest.mark.slow] * (form in ("slides", "pdf handout")))


@pytest.mark.parametrize("form", [slow_if_painted(form) for form in FORMS])
@pytest.mark.parametrize("name", EXAMPLES | IN_WORDS)
def test_examples(name, form, tmp_path):
    check_form(example_named(name), form, tmp_path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_pictures(name):
    check_picture(example_named(name))


@pytest.mark.parametrize("name", EXAMPLES | IN_WORDS)
def test_the_reader_allows_each_symbol_one_number(name):
    symbols = example_named(name).symbols
    assert [x for x in symbols if len(symbols[x]) > 1 and not x.startswith("tag")] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_operation(name, tmp_path):
    rule = BUILT_IN[name]
    example = by_operation(lambda x: rule(*x), [0.7, -0.4, 0.9][: rule.arity or 3])
    for form in ("terminal", "page", "markdown"):
        check_form(example, form, tmp_path)
    check_picture(example)


@pytest.mark.parametrize("sheet", SHEETS)
@pytest.mark.parametrize("name", EXAMPLES)
def test_worksheets_and_keys(name, sheet, tmp_path):
    example = example_named(name)
    lines = SHEETS[sheet](example.walk, tmp_path)
    is_key = "key" in sheet
    assert any("□" in line for line in lines) != is_key
    check(lines, example.symbols, example.finals if is_key else {})


@settings(max_examples=25, phases=[Phase.generate])
@given(formulas | named | networks())
def test_generated_graphs_as_text(tmp_path_factory, example):
    for form in ("terminal", "page", "markdown"):
        check_form(example, form, tmp_path_factory.mktemp("text"))
    check_picture(example)


@pytest.mark.slow
@settings(max_examples=25, phases=[Phase.generate])
@given(formulas | networks())
def test_generated_graphs_in_every_form(tmp_path_factory, example):
    for form in FORMS:
        check_form(example, form, tmp_path_factory.mktemp("form"))
