"""Fresh problems, and the marks on a learner's working."""

import re

import pytest
from asking import ask

from stepgrad.playground.practice import problems

NEURON = {
    "text": "z = w*x + b; a = sigmoid(z); L = (a - y)^2",
    "values": "w=0.5;x=3;b=-2;y=1",
    "data": "y",
    "how": "named",
}
WORKING = "z:-0.5\na:0.378\ndL/da:2*(0.378 - 1)\ndL/dz:0.235\ndL/dw:0.705"


@pytest.mark.parametrize("level", problems())
def test_every_formula_makes_problems_with_fresh_numbers(level):
    found = [ask("problem", level=level, seed=seed) for seed in range(3 * len(problems()[level]))]
    assert {x["text"] for x in found} == {x["text"] for x in problems()[level]}
    assert len({x["values"] for x in found}) > 2 * len(problems()[level])
    for state in found[: len(problems()[level])]:
        keys = {x["key"] for x in ask("practice", **state)["blanks"] if x["kind"] == "value"}
        assert keys == set(re.findall(r"(\w+) =", state["text"]))


def test_the_first_mistake_is_named_and_what_follows_earns_credit():
    reply = ask("practice", **NEURON, answers=WORKING, checked=1)
    blanks = {x["key"]: x for x in reply["blanks"] if x["verdict"]}
    assert [x["verdict"] for x in blanks.values()] == [*["right"] * 3, "wrong", "follows"]
    assert (reply["firstWrong"], reply["earned"]) == ("dL/dz", 4)
    assert "upstream gradient" in blanks["dL/dz"]["feedback"]


def test_the_picture_fills_in_with_right_answers_only():
    (blank,) = ask("practice", **NEURON, answers=WORKING)["walk"]["steps"]
    (marked,) = ask("practice", **NEURON, answers=WORKING, checked=1)["walk"]["steps"]
    (wrong,) = ask("practice", **NEURON, answers="z:7", checked=1)["walk"]["steps"]
    assert not blank["highlight"] and marked["highlight"]
    assert wrong["settles"] == blank["settles"]
    assert set(marked["settles"]) > set(blank["settles"])
    assert len(ask("practice", **NEURON, revealed=1)["walk"]["steps"]) > 8


def test_answers_from_a_link_may_be_anything():
    reply = ask("practice", **NEURON, answers="nothing\nq:1\nz:<b>", checked=1)
    assert [x["key"] for x in reply["blanks"] if x["verdict"]] == ["z"] == [reply["firstWrong"]]
    too_long = ask("practice", **NEURON, answers="z:" + "1" * 201, checked=1)
    assert "200" in too_long["error"]["message"]
