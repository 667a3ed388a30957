"""A traced computation as a flat list of instructions, each referring only to earlier ones."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.functions import pick
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, as_values, constant

Array = NDArray[np.float64]

# `pick(options, index)` with a traced index. Its inputs are the index, then the options.
PICK = Rule("pick", pick, lambda *_: (), arity=None)


class Lookup(Rule):
    """A `pick` among captured Values or among plain numbers, such as a column of an embedding.

    Its one input is the index, so a large table makes the program no longer.
    """

    def __init__(self, options: tuple[Any, ...]) -> None:
        super().__init__("lookup", pick, lambda *_: ())
        self.options, self._hash = options, hash(options)
        self.captured: tuple[Value, ...] = options if isinstance(options[0], Value) else ()

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lookup) or bool(self.captured) != bool(other.captured):
            return False
        return self.options == other.options


class Instruction(NamedTuple):
    rule: Rule | None  # None for a leaf
    inputs: tuple[int, ...] = ()
    guard: int | None = None  # in a `where` branch given as a function: run only where this is 1


@dataclass
class Program:
    """Instructions are named by their position. A leaf is in one of the four tables below."""

    instructions: list[Instruction] = field(default_factory=list)
    arguments: list[int] = field(default_factory=list)
    constants: dict[int, float] = field(default_factory=dict)
    captured: dict[int, Value] = field(default_factory=dict)  # read afresh at each call
    noise: dict[int, Any] = field(default_factory=dict)  # drawn from this generator at each call
    outputs: list[int] = field(default_factory=list)
    writes: dict[int, int] = field(default_factory=dict)  # captured leaf <- its number afterwards

    @cached_property
    def size(self) -> int:
        """Nodes and edges: a measure of the work in one run."""
        return sum(1 + len(instruction.inputs) for instruction in self.instructions)

    def uses(self) -> Counter[int]:
        """How many times each instruction's result is read."""
        reads = [instruction.inputs for instruction in self.instructions]
        return Counter(chain(*reads, self.outputs, self.writes.values()))

    def capture(self, values: Iterable[Value]) -> None:
        """Give these Values a leaf each, even if nothing reads them."""
        present = set(self.captured.values())
        for value in dict.fromkeys(values):
            if value not in present:
                self.captured[len(self.instructions)] = value
                self.instructions.append(Instruction(None))

    def with_noise(self, rows: Array) -> Array:
        """The rows with a column for each random draw, in the order of an eager run."""
        if not self.noise:
            return rows
        columns = defaultdict(list)
        for column, generator in enumerate(self.noise.values()):
            columns[generator].append(column)
        noise = np.empty((len(rows), len(self.noise)))
        for generator, own in columns.items():
            noise[:, own] = generator.random((len(rows), len(own)))
        return np.hstack([rows, noise])

    def replay(self, point: Sequence[Value]) -> list[Value]:
        """Run it on the eager engine. `point` is the arguments, then the noise."""
        values = dict(zip([*self.arguments, *self.noise], point, strict=True))
        values |= {at: constant(number) for at, number in self.constants.items()}
        values |= self.captured
        for at, (rule, inputs, guard) in enumerate(self.instructions):
            if rule is None:
                continue
            operands = [values[source] for source in inputs]
            if guard is not None and not values[guard].data:
                values[at] = constant(0.0)
            elif isinstance(rule, Lookup):
                (values[at],) = as_values([pick(rule.options, operands[0])])
            else:
                values[at] = pick(operands[1:], operands[0]) if rule is PICK else rule(*operands)
        return [values[at] for at in self.outputs]

    def __str__(self) -> str:
        leaves = {at: f"argument {position}" for position, at in enumerate(self.arguments)}
        leaves |= {at: repr(number) for at, number in self.constants.items()}
        leaves |= {at: f"captured {value.label!r}" for at, value in self.captured.items()}
        leaves |= dict.fromkeys(self.noise, "uniform")
        lines = []
        for at, (rule, inputs, guard) in enumerate(self.instructions):
            source = f"{rule.name}({_names(inputs)})" if rule else leaves[at]
            lines.append(f"v{at} = {source}" + ("" if guard is None else f" if v{guard}"))
        lines += [f"assign v{target} <- v{new}" for target, new in self.writes.items()]
        return "\n".join([*lines, f"return {_names(self.outputs)}"])


def with_noise_by_kind(programs: Sequence[Program], kinds: NDArray[np.int64], rows: Array) -> Array:
    """`with_noise`, where row k is for `programs[kinds[k]]` and is padded to the longest."""
    if len(programs) == 1:
        return programs[0].with_noise(rows)
    width = max(len(program.arguments) + len(program.noise) for program in programs)
    rows = np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
    for generator in dict.fromkeys(g for program in programs for g in program.noise.values()):
        columns = [
            [k for k, g in enumerate(each.noise.values(), len(each.arguments)) if g is generator]
            for each in programs
        ]
        wanted = np.array([np.isin(np.arange(width), own) for own in columns])[kinds]
        rows[wanted] = generator.random(wanted.sum())  # a mask fills in row by row
    return rows


def _names(positions: Sequence[int]) -> str:
    return ", ".join(f"v{at}" for at in positions)
