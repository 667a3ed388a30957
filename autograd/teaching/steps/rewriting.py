"""Finished steps, with their gradients in the notation that is in force."""

from collections.abc import Iterable
from dataclasses import replace

from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.gradients import GradientSymbols
from stepgrad.autograd.notation.tree import Derivative, Gradient, Name, derivative, walk
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import Step, sentences


def rewritten(steps: Iterable[Step], snapshot: Snapshot, detail: str, say: Words) -> list[Step]:
    """The first step that has a short symbol says what it stands for."""
    steps, notation = list(steps), in_force().notation
    if notation is None:
        return steps
    sides = (side for step in steps for x in step.equations for side in (x.left, *x.sides))
    parts = [part for side in sides for part in walk(side)]
    names = [x for x in parts if isinstance(x, Name) and not isinstance(x, Gradient)]
    names += [Name(node.name) for node in snapshot.nodes if node.labelled]
    # A neuron that is the output has the name of its place in the network.
    above = [x.of for x in parts if isinstance(x, Derivative)] if detail == "neuron" else []
    output = Name(snapshot.output.name)
    output = output if output in above or not above else above[0]
    inner = _inner_names(snapshot, detail) if notation == "delta" else ()
    symbols, is_explained = GradientSymbols(notation, output, names, inner), False
    for at, step in enumerate(steps):
        if step.phase in ("start", "forward"):
            continue
        write, note = symbols.rewritten, step.note
        equations = [
            x._replace(left=write(x.left), sides=tuple(map(write, x.sides))) for x in step.equations
        ]
        short = (x for x, s in symbols.symbols.items() if isinstance(s, Name) and x != output)
        if not is_explained and (first := next(short, None)):
            symbol, meaning = math_text(symbols.of(first)), math_text(derivative(output, first))
            note = sentences(say("short_for", symbol=symbol, meaning=meaning), note)
            is_explained = True
        steps[at] = replace(step, equations=equations, note=note)
    return steps


def _inner_names(snapshot: Snapshot, detail: str) -> set[str]:
    """Where a δ belongs: on a network's weighted sums, or on all that a formula works out."""
    if detail not in ("neuron", "layer"):
        return {node.name for node in snapshot.nodes[:-1] if node.rule}
    samples = Network.of(snapshot).samples
    return {s.name(n.z) for s in samples for layer in s.layers for n in layer.neurons}
