"""Puts a program's instructions into groups that one call of one kernel can run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.compiler.codegen.primitives import POWERS
from stepgrad.autograd.compiler.tracing.program import PICK, Lookup, Program
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

_ANY_LENGTH = (table.dot, table.total, PICK)  # their kernels take a count


class Layer(NamedTuple):
    """`dot` nodes with the same inputs and captured weights of their own."""

    inputs: tuple[int, ...]
    bias: bool
    weights: tuple[int, ...]  # input by input, then the biases
    members: tuple[int, ...]
    rectified: bool  # the members are then the relu nodes, and their sums need no place


class Operation(NamedTuple):
    """What nodes must have in common to run through one kernel."""

    rule: Rule
    arity: int
    guarded: bool
    exponent: float | None


def find_layers(program: Program, matrices: dict[tuple[Value, ...], None]) -> list[Layer]:
    """`matrices` are those that have a place in memory so far; new ones are added."""
    all_captured = cache(set(program.captured).issuperset)  # a recurrent layer comes up often
    rows: dict[tuple[tuple[int, ...], bool], dict[int, tuple[int, ...]]] = defaultdict(dict)
    relu_of = {}
    for at, (rule, inputs, guard) in enumerate(program.instructions):
        if rule is table.relu and guard is None:
            relu_of[inputs[0]] = at
        elif rule is table.dot and (n := len(inputs) // 2):
            bias = inputs[2 * n :]
            for weights, x in (inputs[:n], inputs[n : 2 * n]), (inputs[n : 2 * n], inputs[:n]):
                if all_captured(weights + bias):
                    rows[x, bool(bias)][at] = weights + bias
                    break
    # A weight has one place in memory, so it can be in one matrix only, used any number of times.
    uses = program.uses() if rows and relu_of else Counter()
    layers, placed = [], {weight for matrix in matrices for weight in matrix}

    @cache
    def as_matrix(*neurons: tuple[int, ...]) -> tuple[int, ...] | None:
        weights = tuple([w for column in zip(*neurons, strict=True) for w in column])
        matrix = tuple(map(program.captured.__getitem__, weights))
        if matrix not in matrices and len(set(matrix) - placed) == len(matrix):
            matrices[matrix] = None
            placed.update(matrix)
        return weights if matrix in matrices else None

    for (x, has_bias), members in rows.items():
        if placed_weights := as_matrix(*members.values()):
            rectified = all(at in relu_of and uses[at] == 1 for at in members)
            results = map(relu_of.__getitem__, members) if rectified else members
            layers.append(Layer(x, has_bias, placed_weights, tuple(results), rectified))
    return layers


def groups(program: Program, layers: list[Layer]) -> Iterator[tuple[Operation | Layer, list[int]]]:
    """In an order that can run: each time, the largest group whose inputs are all ready."""
    instructions = program.instructions
    kinds: list[Operation | Layer] = [*layers]
    numbers: dict[object, int] = {}
    kind_of = {at: number for number, layer in enumerate(layers) for at in layer.members}
    absorbed = {
        instructions[at].inputs[0] for layer in layers if layer.rectified for at in layer.members
    }
    users: list[list[int]] = [[] for _ in instructions]
    waiting = [0] * len(instructions)
    ready: dict[int, list[int]] = defaultdict(list)
    for at, (rule, inputs, guard) in enumerate(instructions):
        if rule is None or at in absorbed:
            continue
        if at in kind_of:  # a layer waits as one, under its first member
            layer = layers[kind_of[at]]
            if at != layer.members[0]:
                continue
            inputs = layer.inputs
        else:
            rule = PICK if type(rule) is Lookup else rule
            exponent = program.constants.get(inputs[1]) if rule is table.power else None
            arity = 0 if rule in _ANY_LENGTH else len(inputs)
            key = (rule, arity, guard is not None, exponent if exponent in POWERS else None)
            if key not in numbers:
                numbers[key] = len(kinds)
                kinds.append(Operation(*key))
            kind_of[at] = numbers[key]
            inputs = inputs if guard is None else (*inputs, guard)
        for source in inputs:
            if instructions[source].rule is not None:
                users[source].append(at)
                waiting[at] += 1
        if not waiting[at]:
            ready[kind_of[at]].append(at)
    # Layers leave `ready` at once, so that the search for the largest group stays short.
    while ready:
        chosen = [number for number in ready if number < len(layers)]
        for number in chosen or [max(ready, key=lambda number: len(ready[number]))]:
            kind, members = kinds[number], sorted(ready.pop(number))
            if isinstance(kind, Layer):
                members = list(kind.members)
            yield kind, members
            for member in members:
                for user in users[member]:
                    waiting[user] -= 1
                    if not waiting[user]:
                        ready[kind_of[user]].append(user)
