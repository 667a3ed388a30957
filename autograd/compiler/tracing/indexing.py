"""Traces a function of data rows that uses a column as a Python index, as in `logits[target]`.

A list cannot be indexed by a traced Value. But the rows are known, so the function is traced once
for each combination of indices in them. Where these traces differ only in which Value they took,
one program with a `pick` there does for every row; a new column tells it which option to take.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stepgrad.autograd.compiler.tracing.program import PICK, Array, Lookup, Program
from stepgrad.autograd.compiler.tracing.trace import Traced, TraceError, Tracer, trace
from stepgrad.autograd.machinery.modes import using
from stepgrad.autograd.value import Value

Function = Callable[[list[Value]], Sequence[Any]]
Name = tuple[str, Any]  # what an instruction is called in every trace alike

MOST_WORK = 20_000_000  # nodes and edges over all the traces; some tens of seconds


class _RowTracer(Tracer):
    def __init__(self, function: Function, row: Array, lookups: bool) -> None:
        super().__init__()
        self.row, self.columns_read, self.lookups = row, set[int](), lookups
        try:
            trace(function, len(row), self)
        except IndexError as error:  # both branches of a where() are traced for every row
            raise TraceError(f"{error} for some row; index with pick()") from error

    def columns(self, options: Any) -> list[Lookup]:
        return super().columns(options) if self.lookups else []

    def hashes_as_number(self, value: Traced) -> bool:
        return value.at < len(self.row) or super().hashes_as_number(value)

    def number(self, value: Traced, purpose: str) -> float:
        if value.at >= len(self.row):  # the arguments come first
            return super().number(value, purpose)
        self.columns_read.add(value.at)
        return float(self.row[value.at])


def trace_rows(
    function: Function, rows: Array, most_traces: float, lookups: bool = True
) -> tuple[Program, Array]:
    """The program, and the rows with any columns that it needs added."""
    first = _RowTracer(function, rows[0], lookups)
    if not first.columns_read:
        return first.program, rows
    if not most_traces:
        raise TraceError("it indexes a list with a sample's number; use pick()")
    indices = rows[:, sorted(first.columns_read)]
    _, examples, combination = np.unique(indices, axis=0, return_index=True, return_inverse=True)
    if len(examples) > min(most_traces, MOST_WORK / first.program.size):
        raise TraceError(f"it indexes lists in {len(examples):,} different ways; use pick()")
    shape, operands = _outline(first.program)
    differences: dict[int, dict[int, Name]] = defaultdict(dict)
    for number, example in enumerate(examples):
        other = _RowTracer(function, rows[example], lookups)
        other_shape, other_operands = _outline(other.program)
        if other_shape != shape or other.columns_read != first.columns_read:
            if lookups:  # an index may choose the table, and only a `pick` lists its options
                return trace_rows(function, rows, most_traces, lookups=False)
            raise TraceError(
                "its operations differ from row to row; choose with where() and < or >"
            )
        for slot, name in enumerate(other_operands):
            if name != operands[slot]:
                differences[slot][number] = name
    choices = {
        slot: [names.get(number, operands[slot]) for number in range(len(examples))]
        for slot, names in differences.items()
    }
    program, added = _merge(first.program, shape, operands, choices)
    return program, np.column_stack([rows, *[np.take(c, combination.ravel()) for c in added]])


def _outline(program: Program) -> tuple[list[Any], list[Name]]:
    """What is done, and to what: every operation's inputs in turn, then the outputs."""
    names: dict[int, Name] = {at: ("argument", k) for k, at in enumerate(program.arguments)}
    names |= {at: ("noise", k) for k, at in enumerate(program.noise)}
    names |= {at: ("leaf", value) for at, value in program.captured.items()}
    names |= {at: ("number", number) for at, number in program.constants.items()}
    shape: list[Any] = []
    operands = []
    for at, (rule, inputs, guard) in enumerate(program.instructions):
        if rule is not None:
            names[at] = ("result", len(shape))
            shape.append((rule, len(inputs), guard and names[guard]))
            operands += [names[source] for source in inputs]
    shape.append((len(program.outputs), *program.noise.values()))
    return shape, operands + [names[at] for at in program.outputs]


def _merge(
    first: Program, shape: list[Any], operands: list[Name], choices: dict[int, list[Name]]
) -> tuple[Program, list[tuple[int, ...]]]:
    if first.writes:
        raise TraceError("it both assigns to a Value and indexes a list; use pick()")
    tracer = Tracer()
    known: dict[str, list[Any]] = {
        "argument": [tracer.argument() for _ in first.arguments],
        "noise": [tracer.uniform(generator) for generator in first.noise.values()],
        "result": [],
    }
    columns: dict[tuple[int, ...], Traced] = {}
    picks: dict[tuple[Name, ...], Any] = {}

    def named(name: Name) -> Any:
        return known[name[0]][name[1]] if name[0] in known else name[1]

    def operand(slot: int) -> Any:
        if slot not in choices:
            return named(operands[slot])
        choice = tuple(choices[slot])
        if choice not in picks:
            options = {name: k for k, name in enumerate(dict.fromkeys(choice))}
            column = tuple([options[name] for name in choice])
            if column not in columns:
                columns[column] = tracer.argument()
            picks[choice] = PICK(columns[column], *map(named, options))
        return picks[choice]

    slot = 0
    with using(tracer):
        for rule, arity, guard in shape[:-1]:
            inputs = tuple(map(operand, range(slot, slot + arity)))
            slot += arity
            run = partial(tracer.apply, rule, inputs)
            known["result"].append(tracer.branch(named(guard), run) if guard else run())
        return tracer.finish([*map(operand, range(slot, len(operands)))]), list(columns)
