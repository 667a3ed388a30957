"""A graph as plain data, so that marking needs neither the teacher's code nor a pickle.

Variants mostly differ in their leaves' numbers alone, so the `Shape` is kept apart from them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.graph import softmax
from stepgrad.autograd.graph.textbook import Call, Form, note_result, result_of
from stepgrad.autograd.machinery.base import BUILT_IN, RULES
from stepgrad.autograd.machinery.modes import RECORD
from stepgrad.autograd.notation.convention import WRITTEN, Written
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value, apply

Shape = dict[str, Any]


def described(output: Value) -> tuple[Shape, list[float]]:
    """Its shape, and the numbers of its leaves."""
    results = (result_of(value) for value in topological_order(output))
    calls = list(dict.fromkeys(found[0] for found in results if found))
    compared = (x for call in calls for x in (*call.predictions, *call.targets))
    values = topological_order(output, *compared)
    places = {value: at for at, value in enumerate(values)}
    scopes: dict[Scope, int] = {}

    def place_of(scope: Scope | None) -> int | None:
        if scope and scope not in scopes:
            place_of(scope.parent)
            scopes[scope] = len(scopes)
        return scopes[scope] if scope else None

    nodes = []
    for value in values:
        node: dict[str, Any] = {"role": value.role}
        if value.rule:
            node = {"op" if value.rule.is_built_in else "own_op": value.rule.name}
            node["inputs"] = [places[x] for x in value.inputs]
        if value.label:
            node["label"] = str(value.label)
        if value.scope:
            node["scope"] = place_of(value.scope)
        if found := result_of(value):
            node["result"] = [calls.index(found[0]), found[1]]
        nodes.append(node)
    written = WRITTEN.get(output, Written())
    shape = {
        "nodes": nodes,
        "output": places[output],
        "scopes": [{"name": x.name, "kind": x.kind, "parent": place_of(x.parent)} for x in scopes],
        "calls": [
            {
                "name": call.form.name,
                "predictions": [places[x] for x in call.predictions],
                "targets": [places[x] for x in call.targets],
                "labels": list(call.labels),
            }
            for call in calls
        ],
        "formula": written.text,
        "spellings": dict(written.spellings),
    }
    return shape, [x.data for x in values if not x.rule]


def rebuilt(shape: Shape, numbers: Sequence[float]) -> Value:
    scopes: list[Scope] = []
    for each in shape["scopes"]:
        scopes.append(Scope(each["name"], each["kind"]))
        scopes[-1].parent = None if each["parent"] is None else scopes[each["parent"]]
    values: list[Value] = []
    remaining = list(reversed(numbers))
    for node in shape["nodes"]:
        if "role" in node:
            value = Value(remaining.pop())
            value.role = node["role"]
        else:
            if "own_op" in node and node["own_op"] not in RULES:
                raise ValueError(
                    f"this homework uses your own operation {node['own_op']!r}; "
                    "define it, and call mark_homework from Python"
                )
            rule = BUILT_IN[node["op"]] if "op" in node else RULES[node["own_op"]]
            value = apply(rule, tuple(values[at] for at in node["inputs"]), RECORD)
        value.label = node.get("label", "")
        value.scope = scopes[node["scope"]] if "scope" in node else None
        values.append(value)
    calls = []
    for each in shape["calls"]:
        predictions, targets = ([values[at] for at in each[x]] for x in ("predictions", "targets"))
        calls.append(Call(_forms()[each["name"]], predictions, targets))
        calls[-1].labels = each["labels"]
    for node, value in zip(shape["nodes"], values, strict=True):
        if "result" in node:
            note_result(value, calls[node["result"][0]], node["result"][1])
    output: Value = values[shape["output"]]
    if shape["formula"]:
        WRITTEN[output] = Written(shape["formula"], shape["spellings"])
    return output


@cache
def _forms() -> dict[str, Form]:
    """The built-in losses and softmax, which steps show as a textbook writes them."""
    from stepgrad.nn import losses

    everything = (x for module in (losses, softmax) for x in vars(module).values())
    return {x.name: x for x in everything if isinstance(x, Form)}
