import math

import pytest

from stepgrad import Value
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation.numbers import format_number, printable
from stepgrad.autograd.notation.words import Words


@pytest.mark.parametrize(
    ("number", "shown"),
    [
        (3e-9, "3e-9"),
        (0.0004385677, "0.0004386"),
        (-0.0, "0"),
        (2.0, "2"),
        (9999.7, "10000"),
        (123456.7, "123457"),
        (-1.23456e21, "-1.235e21"),
        (5e-324, "4.941e-324"),
        (-math.inf, "-inf"),
        (math.nan, "NaN"),
    ],
)
def test_numbers_keep_their_significant_digits(number, shown):
    assert format_number(number) == shown


def test_control_characters_are_spelled_out():
    assert printable("a\nb\x1b[31m\u202e\x0e") == r"a b\x1b[31m\u202e\x0e"


def test_both_languages_have_every_phrase():
    assert Words("en").phrases.keys() == Words("zh").phrases.keys()


def test_numbers_are_those_of_the_forward_pass():
    a, b = Value(2, "a"), Value(5, "b")
    product = a * b
    out = product + a
    a.data = product.data = out.data = 100
    snapshot = Snapshot(out)
    assert [(n.data, n.grad) for n in snapshot.nodes] == [(2, 6), (5, 2), (10, 1), (12, 1)]
    assert [edge.local for edge in snapshot.node_of[product].edges] == [5, 2]
    assert a.grad == b.grad == out.grad == 0


def test_names_are_unique_and_keep_clear_of_labels():
    values = [Value(1), Value(1, "x1"), Value(1, "w"), Value(1, "w"), Value(1, "out")]
    out = values[0] * values[1] * values[2] * values[3] * values[4]
    names = [node.name for node in Snapshot(out).nodes]
    assert names == ["x2", "x1", "w", "w#2", "out", "v1", "v2", "v3", "v4"]


def test_a_switched_off_path_is_not_reached():
    x = Value(0)
    snapshot = Snapshot((x.sqrt() - 1).relu())
    assert (snapshot.node_of[x].reached, snapshot.node_of[x].grad) == (False, 0)
    assert not snapshot.output.edges[0].is_open


def test_only_a_large_graph_has_its_sums_folded():
    assert Snapshot(sum(Value(i) for i in range(5))).folded == 0
    terms = [Value(i) for i in range(100)]
    snapshot = Snapshot(sum(terms[1:], terms[0]))
    assert snapshot.output.op == "total"
    assert [edge.source.value for edge in snapshot.output.edges] == terms
    assert snapshot.output.recorded == (4950, *range(100))


def test_a_sum_that_is_labelled_or_used_twice_is_not_folded():
    a, b, c = Value(1), Value(2), Value(3)
    twice, named = a + b, b + c
    named.label = "s"
    snapshot = Snapshot(twice + named + c + twice, fold=True)
    assert [x.value for x in snapshot.output.inputs] == [twice, named, c, twice]
    assert snapshot.node_of[twice].grad == 2
