"""The update of the parameters. Its formula is the optimiser's own, run on named Values."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isclose
from typing import Any, NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.machinery.modes import Mode, using
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.formulas import Formula, Stretch
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    NEXT,
    Equation,
    Marked,
    Math,
    Name,
    Number,
    answer,
    derivative,
    equation,
    operand,
    row,
    substituted,
    walk,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.teaching.steps.matrix_steps import matrix as matrix_of
from stepgrad.autograd.teaching.steps.step import LISTED, Step, more_note, sentences
from stepgrad.autograd.value import Value

PER_STEP = 4  # equations
# Where a formula has these, each parameter's own names go in.
_DATA, _GRAD = Name("w", "[data]"), Name("g", "[grad]")


class Move(NamedTuple):
    """What one update did to one parameter: (its number, *its state), before and after."""

    grad: float
    before: tuple[float, ...]
    after: tuple[float, ...]


@dataclass
class Update:
    """One step of an optimiser.

    settings  attribute -> (its symbol, its number), as in "lr": ("α", 0.5)
    formula   (settings, data, grad, state, count) -> (data, state), on floats or on Values. The
              settings that it is not given keep their numbers
    """

    optimizer: str
    count: int
    moves: dict[Value, Move]
    settings: dict[str, tuple[str, float]]
    state_names: Sequence[str]
    formula: Callable[..., Any]

    def names(self, snapshot: Snapshot) -> dict[Value, Name]:
        """A parameter that this pass does not use can still move, by its momentum."""
        taken = {node.name for node in snapshot.nodes}
        spare = (name for number in itertools.count(1) if (name := f"p{number}") not in taken)
        names = {}
        for value in self.moves:
            if node := snapshot.node_of.get(value):
                name = node.name
            elif not (name := printable(value.label)) or name in taken:
                name = next(spare)
            taken.add(name)
            names[value] = Name(name)
        return names


class _Setting(Value):
    """It passes for a number in `if self.momentum:`."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return self.data != 0


class _AsWritten(Mode):
    """Code has c*g*g and x * (1/y) for speed, where a book has c·g² and x/y."""

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        if rule is table.mul:
            a, b = inputs
            if a.rule is table.mul and a.inputs[1] is b:
                inputs = a.inputs[0], b**2
            elif (
                b.rule is table.truediv and b.inputs[0].role == "constant" and b.inputs[0].data == 1
            ):
                rule, inputs = table.truediv, (a, b.inputs[1])
        elif rule is table.truediv and inputs[0].rule is table.mul:
            a, b = inputs[0].inputs
            if a.rule is table.truediv:  # two fractions side by side, not one on top of the other
                rule, inputs = table.mul, (a, b / inputs[1])
        return super().apply(rule, inputs)


class _Kept(Name):
    """m_w, which an optimiser keeps for w, is typeset with w as its subscript."""

    @property
    def raised(self) -> str:
        return Name(self.text[2:], self.layer).raised if self._is_plain else self.layer

    @property
    def _is_plain(self) -> bool:
        """No printer escapes a subscript."""
        stem = Name(self.text[2:]).split()[0]
        return self.text[1] == "_" and bool(re.fullmatch("[A-Za-z0-9]+", stem))

    def split(self) -> tuple[str, str, str]:
        stem, index, place = Name(self.text[2:]).split()
        return (self.text[0], stem + index, place) if self._is_plain else (self.text, "", "")


def _shown(move: Move, place: int) -> float:
    """0.3 − 0.1 × 3 is 0, whatever rounding leaves of it."""
    is_noise = abs(move.after[place]) < 4 * sys.float_info.epsilon * abs(move.before[place])
    return 0.0 if is_noise else move.after[place]


class _Line(NamedTuple):
    """How entry `place` of (data, *state) changes."""

    place: int
    formula: Formula | None


def _slot(place: int, new: bool = False) -> Name:
    return Name("s", f"[{place}{'+' * new}]") if place or new else _DATA


class UpdateSteps:
    """`names` has every parameter's name. `taken` holds the symbols that the graph uses."""

    def __init__(
        self,
        update: Update,
        snapshot: Snapshot,
        names: Mapping[Value, Name],
        output: Name,
        taken: set[str],
        say: Words,
    ) -> None:
        self.update, self.snapshot, self.names, self.say = update, snapshot, names, say
        self.output = output
        self.symbols: dict[str, Name] = {}
        for key, (symbol, _) in {**update.settings, "step": ("t", 0)}.items():
            spellings = (symbol, key, *(key + "_" * n for n in range(1, len(taken) + 2)))
            self.symbols[key] = Name(next(x for x in spellings if x not in taken))

    def steps(self, arrays: Sequence[Array] | None) -> Iterator[Step]:
        """One for each of `arrays` that is updated whole, then the other parameters by name."""
        left = {
            x: move
            for x, move in self.update.moves.items()
            if x in self.snapshot.node_of or move.before != move.after
        }
        found = []
        for array in arrays or ():
            if all(x.value in left for x in array.nodes):
                found.append(self._matrix_step(array))
                for node in array.nodes:
                    left.pop(node.value, None)
        values = list(left)
        listed = values if arrays is None else values[:LISTED]
        size = 1 if any(x.before[1:] != x.after[1:] for x in left.values()) else PER_STEP
        for at in range(0, len(listed), size):
            is_last = at + size >= len(listed)
            found.append(self._step(listed[at : at + size], values[at + size :] if is_last else []))
        nothing = Step("update", self.say("update"), [], self.say("unused_note"))
        yield from found or [nothing]

    def _move(self, value: Value) -> Move:
        """With the gradient that the backward pass showed."""
        move, node = self.update.moves[value], self.snapshot.node_of.get(value)
        return move._replace(grad=0.0) if node and not node.grad else move

    def _lines(self, move: Move) -> list[_Line]:
        """The state first, as the parameter's own formula uses it."""
        update = self.update
        named = list(update.settings)
        # An optimiser may test a setting in a way that only a float allows.
        traces = (self._traced(move, keys) for keys in (named, named[:1], []))
        results, names = next(filter(None, traces), ([], {}))
        lines = []
        for place in (*range(1, len(move.after)), 0):
            result = results[place] if place < len(results) else None
            if isinstance(result, Value) and result.rule:
                names.setdefault(result, _slot(place, new=True))
                lines.append(_line(place, result, names, move.after[place]))
            elif not place or move.before[place] != move.after[place]:
                lines.append(_Line(place, None))
        return lines

    def _traced(self, move: Move, keys: list[str]) -> tuple[list[Any], dict[Value, Name]] | None:
        update = self.update
        settings = {key: _Setting(update.settings[key][1]) for key in keys}
        data, *state = map(Value, move.before)
        grad, count = Value(move.grad), Value(update.count)
        names = {x: _slot(place) for place, x in enumerate([data, *state])}
        names |= {grad: _GRAD, count: self.symbols["step"]}
        names |= {x: self.symbols[key] for key, x in settings.items()}
        try:
            with using(_AsWritten()):
                data, state = update.formula(settings, data, grad, tuple(state), count)
            return [data, *state], names
        except Exception:  # written for floats alone, it can fail in any way on Values
            return None

    def _own(self, name: Name, gradient: Math, size: int) -> dict[Math, Math]:
        """One parameter's names for the slots of a formula: w, v_w; w⁺, v_w⁺."""
        given = self.update.state_names
        own: dict[Math, Math] = {_GRAD: gradient}
        for place in range(size):
            stem = given[place - 1] if 0 < place <= len(given) else f"s{place}"
            old = operand(_Kept(f"{stem}_{name.text}", name.layer) if place else name)
            own[_slot(place)], own[_slot(place, new=True)] = old, row(old, NEXT)
        return own

    def _step(self, values: Sequence[Value], unlisted: Sequence[Value]) -> Step:
        equations, lines = [], []
        for value in values:
            move, name = self._move(value), self.names[value]
            own = self._own(name, derivative(self.output, name), len(move.after))
            for line in self._lines(move):
                lines.append(line)
                place, formula = line
                new = _shown(move, place)
                number = answer(new) if formula else Number(new)
                sides = (substituted(formula.symbols, own), formula.numbers) if formula else ()
                left = own[_slot(place, new=True)]
                equations.append(equation("", left, *sides, Marked("value", number), hint=1))
        title = ", ".join(str(self.names[x]) for x in values)
        more = more_note(len(unlisted), self.say)
        everything = [*values, *unlisted]
        numbers = {str(self.names[x]): self.update.moves[x].after[0] for x in everything}
        return self._finished(title, equations, lines, everything, numbers, more)

    def _matrix_step(self, array: Array) -> Step:
        import numpy as np

        assert isinstance(array.name, Name)
        moves = [[self._move(x.value) for x in nodes] for nodes in array.grid]
        flat = [move for each in moves for move in each]
        lines = self._shared_lines(flat)
        own = self._own(array.name, array.gradient.name, len(flat[0].after))

        def grid(read: Callable[[Move], float]) -> Array:
            return Array(array.name, [list(map(read, each)) for each in moves])

        numbers: dict[Math, Math] = {_GRAD: matrix_of(grid(lambda move: move.grad))}
        numbers[_DATA] = matrix_of(array)
        numbers |= {self.symbols[k]: Number(x) for k, (_, x) in self.update.settings.items()}
        equations = []
        for place, formula in lines:
            new = grid(partial(_shown, place=place))
            sides = [substituted(formula.symbols, own)] if formula else []
            parts = {x for x in walk(formula.symbols) if isinstance(x, Name)} if formula else set()
            is_worked = formula and len(lines) == 1 and len(parts) <= 3 and parts <= numbers.keys()
            if formula and is_worked:
                sides.append(substituted(formula.symbols, numbers))
            is_whole = "⋯" not in (cells := list(walk(matrix_of(new)))) and "⋮" not in cells
            result = Marked("value", matrix_of(new, answer if formula and is_whole else Number))
            equations.append(equation("", own[_slot(place, new=True)], *sides, result, hint=1))
        values = [node.value for node in array.nodes]
        result_numbers = {str(array.name): np.array(grid(lambda move: move.after[0]).rows)}
        note = self.say("entries_note")
        return self._finished(str(array.name), equations, lines, values, result_numbers, note)

    def _shared_lines(self, moves: Sequence[Move]) -> list[_Line]:
        """A formula stands for a matrix only if its entries take the same branch of it."""
        largest = max(moves, key=lambda move: move.grad)
        probes = [moves[0], largest, min(moves, key=lambda move: move.grad)]
        probes.append(min(moves, key=lambda move: abs(move.grad)))
        found = [self._lines(move) for move in (moves if len(moves) <= 25 else probes)]
        symbols = {tuple((x.place, x.formula and x.formula.symbols) for x in y) for y in found}
        return found[0] if len(symbols) == 1 else [_Line(0, None)]

    def _finished(
        self,
        title: str,
        equations: list[Equation],
        lines: list[_Line],
        values: Sequence[Value],
        numbers: Mapping[str, Any],
        note: str,
    ) -> Step:
        update, say = self.update, self.say
        used = {part for x in lines if x.formula for part in walk(x.formula.symbols)}
        settings = {key: x for key, (_, x) in update.settings.items()} | {"step": update.count}
        given = [
            equation("", self.symbols[key], Number(x, significant=10))
            for key, x in settings.items()
            if self.symbols[key] in used
        ]
        captions = [say("new_number", name=math_text(x.left).removesuffix(NEXT)) for x in equations]
        notes = [say("next_note"), note]
        notes += [say("rate_note", name=x) for x in [self.symbols.get("lr")] if x in used]
        notes += [say("count_note", name=x) for x in [self.symbols["step"]] if x in used]
        notes += [say("state_note")] * any(x.place for x in lines)
        notes += [say("no_formula_note")] * any(not x.formula for x in lines)
        left = [update.moves[x].after[0] for x in values if not _shown(update.moves[x], 0)]
        notes += [say("remainder_note", number=Number(x).digits) for x in left if x][:1]
        nodes = [self.snapshot.node_of[x] for x in values if x in self.snapshot.node_of]
        return Step(
            "update",
            say("update_of", names=title, optimizer=printable(update.optimizer)),
            [*given, *(x._replace(caption=c) for x, c in zip(equations, captions, strict=True))],
            sentences(*notes),
            numbers,
            replaces={x.value_key: _shown(update.moves[x.value], 0) for x in nodes},
            highlight=[key for x in nodes for key in (x.key, x.grad_key, x.value_key)],
            subjects=[x.key for x in nodes],
        )


def _line(place: int, result: Value, names: Mapping[Value, Name], expected: float) -> _Line:
    """A formula is shown only if it gives what the optimiser's step really gave."""
    if not isclose(result.data, expected, rel_tol=1e-9, abs_tol=1e-15):
        return _Line(place, None)
    snapshot = Snapshot(result, fold=False, named=False)
    named = {x: names[x.value] for x in snapshot.nodes if x.value in names}
    formula = Stretch(snapshot.output, named).forward(result.data)
    return _Line(place, formula)
