"""Faults planted in each form must be caught by reading it back.

Most are planted in the notation just before it is printed, so the file is what a printer with that
fault would write. The rest are edits to what was written.
"""

import copy
import dataclasses
import re

import pytest
from readback import forms, slides
from readback.arithmetic import WrongMathematics, check
from readback.verdicts import check_form, check_picture, example_named

from stepgrad.autograd.notation import tree as n

BATCH = "by layer, a batch"


def is_derivative(fraction):
    return "∂" in n.walk(fraction)


def flipped(x):
    return dataclasses.replace(x, above=x.below, below=x.above)


# The example, the kind of part to spoil, and what is printed in its place.
IN_NOTATION = {
    "fractions upside down": (
        "formula",
        n.Fraction,
        lambda x: x if is_derivative(x) else flipped(x),
    ),
    "derivatives upside down": (
        "formula",
        n.Fraction,
        lambda x: flipped(x) if is_derivative(x) else x,
    ),
    "no minus on numbers": (
        "formula",
        n.Number,
        lambda x: dataclasses.replace(x, value=abs(x.value)),
    ),
    "numbers 1% too large": (
        "by neuron",
        n.Number,
        lambda x: dataclasses.replace(x, value=1.01 * x.value),
    ),
    "no leading minus": ("formula", str, lambda x: " " if x == n.MINUS else x),
    "plus for minus": ("by neuron", str, lambda x: "+" if x == "−" else x),
    "no exponents": ("formula", n.Power, lambda x: x.base),
    "no brackets round sums": (
        "by neuron",
        n.Brackets,
        lambda x: x.inside if isinstance(x.inside, n.Row) and "−" in x.inside.items else x,
    ),
    "brackets for bars": ("formula", n.Brackets, lambda x: dataclasses.replace(x, pair="()")),
    "no transposes": (BATCH, str, lambda x: " " if x == n.TRANSPOSED else x),
    "matrix product for ⊙": (BATCH, str, lambda x: "·" if x == "⊙" else x),
    "columns for rows": (
        BATCH,
        n.Matrix,
        lambda x: (
            dataclasses.replace(x, rows=tuple(zip(*x.rows, strict=True))) if x.shape == "2×2" else x
        ),
    ),
    "shapes backwards": (
        "by layer",
        n.Matrix,
        lambda x: dataclasses.replace(x, shape=x.shape[::-1]),
    ),
}


def rewritten(part, kind, fault):
    if isinstance(part, n.Name | n.Number | n.Function):
        pass
    elif dataclasses.is_dataclass(part):
        inside = {x.name: getattr(part, x.name) for x in dataclasses.fields(part)}
        part = type(part)(**{name: rewritten(x, kind, fault) for name, x in inside.items()})
    elif isinstance(part, tuple):
        return tuple(rewritten(x, kind, fault) for x in part)
    return fault(part) if isinstance(part, kind) else part


def spoiled(example, kind, fault):
    def equation(x):
        left, sides = rewritten((x.left, x.sides), kind, fault)
        return x._replace(left=left, sides=sides)

    walk = copy.copy(example.walk)
    walk.steps = [
        dataclasses.replace(step, equations=list(map(equation, step.equations)))
        for step in walk.steps
    ]
    return example._replace(walk=walk)


def in_forms(faults):
    """Drawing takes a while, so the quick tests draw only two of the faults."""
    quick = ("fractions upside down", "no minus on numbers")
    for fault in faults:
        for form in forms.FORMS:
            is_slow = form == "pdf handout" or (form == "slides" and fault not in quick)
            yield pytest.param(fault, form, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize(("fault", "form"), list(in_forms(IN_NOTATION)))
def test_faults_in_the_notation(fault, form, tmp_path):
    name, kind, change = IN_NOTATION[fault]
    with pytest.raises(WrongMathematics):
        check_form(spoiled(example_named(name), kind, change), form, tmp_path)


@pytest.mark.parametrize("form", ["terminal", "page", "latex"])
def test_planting_nothing_is_no_fault(form, tmp_path):
    check_form(spoiled(example_named(BATCH), str, lambda x: x), form, tmp_path)


def edited(text, pattern, replacement):
    text, count = re.subn(pattern, replacement, text)
    assert count, "there was nowhere to plant the fault"
    return text


@pytest.mark.parametrize(
    ("name", "ending", "reader", "pattern", "replacement"),
    [
        (BATCH, "tex", forms.read_latex, r"\{\}\^\{\\top\}", ""),
        (BATCH, "md", forms.read_markdown, r"\{\}'", ""),
        (BATCH, "txt", forms.read_terminal, r"A\[1\]ᵀ", "A[2]ᵀ"),
        ("formula", "html", forms.read_html, r"(</?)sup>", r"\1span>"),
        ("powers and roots", "txt", forms.read_terminal, r"e-(\d)", r"e\1"),
    ],
)
def test_faults_in_a_file(name, ending, reader, pattern, replacement, tmp_path):
    example = example_named(name)
    file = example.walk.save(tmp_path / f"walk.{ending}")[0]
    lines = reader(edited(file.read_text("utf-8"), pattern, replacement))
    with pytest.raises(WrongMathematics):
        check(lines, example.symbols)


def test_a_slide_is_read_by_position_and_not_by_the_order_of_drawing(tmp_path):
    example = example_named("formula")
    slide = example.walk.save(tmp_path / "slide.svg")[1]
    check(slides.read_page(slide), example.symbols)
    svg = slide.read_text("utf-8")
    pattern = r"<!-- {} -->\s*<g [^>]*translate\(\S+ (\S+)\)"
    above, below = (re.search(pattern.format(x), svg)[1] for x in (r"1\.5", r"−0\.7"))
    svg = edited(svg, rf" ({above}|{below})\)", lambda y: f" {below if y[1] == above else above})")
    slide.write_text(svg, "utf-8")
    with pytest.raises(WrongMathematics):
        check(slides.read_page(slide), example.symbols)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("formula", r"= (\w+)/(\w+)", r"= \2/\1"),
        ("formula", r"(\w+) − (\w+)", r"\2 − \1"),
        ("formula", r"(number local.*?>)-(\d)", r"\1\2"),
        ("formula", r">(value|grad)<", lambda x: ">grad<" if x[1] == "value" else ">value<"),
        ("by neuron", r">-(\d)", r">\1"),
        ("by neuron", r">d([az])<", lambda x: ">da<" if x[1] == "z" else ">dz<"),
        ("by neuron", r"w\[1\](.),(.)", r"w[1]\2,\1"),
        (BATCH, r"T</tspan>", "1</tspan>"),
        (BATCH, "Σ ", ""),
        (BATCH, r">-(\d)", r">\1"),
    ],
)
def test_faults_in_a_picture(name, pattern, replacement):
    example = example_named(name)
    svg = edited(example.walk.picture.svg, pattern, replacement)
    with pytest.raises(WrongMathematics):
        check_picture(example, svg)
