import pickle
from contextvars import copy_context

import pytest
from example_engines import CLOSURES, LOCALS, PATHS, PLANTED, RIGHT, TAPE, build, edited
from hypothesis import given, settings
from hypothesis import strategies as st

import stepgrad
from stepgrad import GradientMismatch, Inconclusive, check_engine, no_grad
from stepgrad.autograd.checking.engines import shared_nodes


def findings(source, **options):
    with pytest.raises(GradientMismatch) as caught:
        check_engine(build(source), **options)
    return caught.value.findings


def some_quick(cases, quick):
    return [pytest.param(x, marks=[pytest.mark.slow] * (not quick(x))) for x in cases]


@pytest.mark.parametrize("name", some_quick(RIGHT, lambda name: name in ("a tape", "every path")))
def test_right_engines_pass(name):
    report = check_engine(build(RIGHT[name]))
    assert {"__add__", "__mul__"} <= set(report.operations) and report.graphs > 30


@pytest.mark.parametrize("number", some_quick(range(len(PLANTED)), lambda number: number % 11 == 0))
def test_a_planted_bug_is_named_and_its_program_fails_until_it_is_mended(number):
    kind, method, words, right, *edits = PLANTED[number]
    wrong = edited(right, *edits)
    (found,) = findings(wrong)
    assert (found.kind, found.method) == (kind, method) and words in found.mistake
    assert len(found.program.splitlines()) <= 8
    exec(found.program, {"Value": build(right)})
    if not found.sometimes:
        with pytest.raises(Exception if isinstance(found.got, str) else AssertionError):
            exec(found.program, {"Value": build(wrong)})


def test_micrograd_passes_with_notes():
    report = check_engine(pytest.importorskip("micrograd.engine").Value)
    assert len(report.operations) == 11
    assert all(words in str(report) for words in ("`x ** y`", "second", "recursion limit"))


@pytest.mark.slow
def test_stepgrad_itself_passes():
    assert {"__rpow__", "sigmoid"} <= set(check_engine(stepgrad.Value).operations)


def test_conventions_and_limits_are_notes():
    cls = build(CLOSURES)
    notes = "\n".join(check_engine(cls).notes)
    assert "`x.tanh()` overflows: at 400" in notes and "`x.relu()` is 1; stepgrad takes 0" in notes
    assert "__hash__" not in vars(cls)


BREADTH_FIRST = next(x[4:] for x in PLANTED if "queue" in x[-1])


def test_one_bug_does_not_hide_the_next():
    edits = "-self + other", "self - other", "+= e.data", "= e.data", " * t.grad", ""
    found = findings(edited(CLOSURES, *edits, "+= total", "= total", *BREADTH_FIRST))
    assert {(x.method, x.kind) for x in found} == {
        ("__rsub__", "forward"),
        ("exp", "overwrite"),
        ("__add__", "overwrite"),
        ("tanh", "upstream"),
        ("backward", "order"),
    }


@pytest.mark.slow
def test_the_order_of_sets_does_not_change_the_findings():
    source = edited(CLOSURES, *BREADTH_FIRST)
    assert len({str(*findings(source, seed=seed)) for seed in range(3)}) == 1
    # Operands in a set, and their slopes in a tuple: right on half of all runs.
    zipped = edited(LOCALS, "0, parents, slopes", "0, set(parents), slopes")
    first, again = findings(zipped), findings(zipped)
    assert first == again and any(x.sometimes and "set" in x.mistake for x in first)


def test_the_picture_marks_the_first_wrong_node_and_has_the_engines_numbers(tmp_path):
    with pytest.raises(GradientMismatch) as caught:
        check_engine(build(edited(PATHS, "(share * slope)", "(self.grad * slope)")))
    error = pickle.loads(pickle.dumps(caught.value))
    (found,) = error.findings
    assert found.picture.frame.highlight == {"n0"}
    assert found.picture.numbers["g0"] == found.got != found.expected
    error.plot(tmp_path / "bug.png")
    assert (tmp_path / "bug.png").stat().st_size > 5000


def test_adapters():
    source = edited(TAPE, "(self, val)", "(self, tag, val)", "return Value(", "return Value(0, ")
    cls = build(edited(source, "def backward", "def go"))
    with pytest.raises(TypeError, match="leaf=lambda"):
        check_engine(cls)
    assert check_engine(cls, leaf=lambda x: cls(0, x), backward=lambda y: y.go(1)).graphs


def test_a_backward_pass_is_found_outside_the_class():
    source = edited(TAPE, "def backward", "def go") + "def back_prop(root): root.go(1)"
    assert check_engine(build(source)).graphs


def test_a_class_with_nothing_to_check_does_not_pass():
    stubs = "class Value:\n def __init__(s, x): s.data = x\n def __add__(s, o): pass"
    with pytest.raises(Inconclusive, match="no operation"):
        check_engine(build(stubs))
    with pytest.raises(TypeError, match="class itself"):
        check_engine(build(stubs)(1))


def test_graphs_that_a_class_shares_give_the_same_report(tmp_path, monkeypatch):
    def report():
        shared_nodes.shared_folder.set(tmp_path)
        return str(check_engine(build(TAPE)))

    first = copy_context().run(report)
    monkeypatch.delattr(shared_nodes, "_generated")
    assert copy_context().run(report) == first


@settings(max_examples=1)
@given(st.just(0))
def test_it_works_inside_a_property_test_and_without_gradients(seed):
    with no_grad():
        assert check_engine(build(TAPE), seed=seed).graphs
