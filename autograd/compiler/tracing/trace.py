"""Tracing: run a function on Values that hold no number, and write down what it does to them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from math import copysign, isfinite
from typing import Any, NoReturn

import numpy as np

from stepgrad.autograd import more_rules
from stepgrad.autograd.compiler.tracing.program import PICK, Instruction, Lookup, Program
from stepgrad.autograd.machinery.base import FIELDS, number_of
from stepgrad.autograd.machinery.comparisons import Truth
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.machinery.modes import Mode, current_mode, using
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value, apply, as_values


class TraceError(TypeError):
    """The function does something that compiled code could not repeat."""

    def __init__(self, *reason: object) -> None:
        super().__init__(*reason)
        if isinstance(tracer := current_mode.get(), Tracer):
            tracer.refusals.append(self)  # so that no `except` in the function can clear it


class NumberNeeded(TraceError):
    """Python wants a traced Value as an index or a key."""


def _flat(name: str, forward: Callable[..., Any], arity: int) -> Rule:
    return Rule(name, forward, lambda *_: (0.0,) * arity, arity=arity, switches=True)


def _comparison(test: Callable[[Any, Any], Any]) -> Rule:
    return _flat(test.__name__, lambda a, b: float(test(a, b)), 2)


# What leaves no node in an eager graph, but must be done again on each call of a compiled one.
COMPARE = {test: _comparison(test) for test in (operator.lt, operator.le, operator.gt, operator.ge)}
BOTH = _flat("and", min, 2)
EITHER = _flat("or", max, 2)
NOT = _flat("not", lambda holds: 1.0 - holds, 1)
DETACH = _flat("detach", lambda x: x, 1)
CONDITIONS = {*COMPARE.values(), BOTH, EITHER, NOT}

_ADVICE = "use where() to choose, pick() to index, or detach() to stop a gradient"


def _refuse(what: str, error: type[TraceError] = TraceError) -> NoReturn:
    raise error(f"{what} would fix one number for every call; {_ADVICE}")


class Traced(Value):
    """Stands for the result of instruction `at`."""

    __slots__ = ("at", "guard", "tracer")

    def __init__(self, tracer: Tracer, at: int, guard: int | None = None) -> None:
        self.tracer, self.at, self.guard = tracer, at, guard

    def __hash__(self) -> int:
        if type(self) is Condition or self.tracer.hashes_as_number(self):
            return hash(self.tracer.number(self, "looking up"))
        return id(self)

    def __getattr__(self, name: str) -> Any:
        if name == "label":
            return ""
        if name in FIELDS:
            _refuse(f"reading .{name} of a traced Value")
        raise AttributeError(f"a Value has no attribute {name!r}")

    @property
    def data(self) -> float:
        _refuse("reading .data")

    @data.setter
    def data(self, number: float) -> None:
        _refuse("writing .data")

    def __bool__(self) -> NoReturn:
        _refuse("a Python branch (if, while, and, or, max, min) on a traced Value")

    def __float__(self) -> NoReturn:
        _refuse("float() or a math function on a traced Value")

    def __int__(self) -> int:
        return int(self.tracer.number(self, "int() of"))

    def __index__(self) -> int:
        number = self.tracer.number(self, "indexing a list with")
        if not number.is_integer():
            raise TypeError(f"{number} is not a whole number")
        return int(number)

    def __eq__(self, other: object) -> bool:
        if self is not other and (isinstance(other, Traced) or is_number(other)):
            return self.tracer.number(self, "== on") == other
        return self is other

    def __repr__(self) -> str:
        return f"Traced(v{self.at})"


class Condition(Traced):
    """A traced comparison: 1 where it holds and 0 where not."""

    __slots__ = ()

    def select_branch(self, a: Any, b: Any) -> Value:
        a = self.tracer.branch(self, a) if callable(a) else a
        b = self.tracer.branch(~self, b) if callable(b) else b
        return more_rules.choose(self, a, b)

    def __and__(self, other: Any) -> Any:
        if isinstance(other, Condition):
            return BOTH(self, other)
        return self if other else Truth(False, self)

    def __or__(self, other: Any) -> Any:
        if isinstance(other, Condition):
            return EITHER(self, other)
        return Truth(True, self) if other else self

    def __invert__(self) -> Any:
        return NOT(self)

    def __xor__(self, other: Any) -> Any:
        return (self | other) & ~(self & other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


class Tracer(Mode):
    """The mode that builds a `Program`. With `share`, repeated work is written down once."""

    tracing = True

    def __init__(self, share: bool = False) -> None:
        self.program = Program()
        self.refusals: list[TraceError] = []
        self._start = Value(0.0).created
        self.detaching = False
        self._guards: list[Condition] = []
        self._positions: dict[Value, int] = {}
        self._captured: dict[Value, int] = {}
        self._numbers: dict[tuple[float, float], int] = {}
        self._known: dict[Instruction, int] | None = {} if share else None
        self._tables: dict[int, tuple[Any, list[Any], list[Lookup]]] = {}
        self._lookups: set[Rule] = set()

    def argument(self) -> Traced:
        self.program.arguments.append(self._leaf())
        return Traced(self, self.program.arguments[-1])

    def finish(self, outputs: Sequence[Any]) -> Program:
        self.program.outputs = [self.position(output) for output in outputs]
        return self.program

    def position(self, value: Any) -> int:
        """Which instruction holds `value`; a Value or number met for the first time gets one."""
        if type(value) is Value and (known := self._positions.get(value)) is not None:
            return known
        if isinstance(value, Traced):
            if value.tracer.program is not self.program:
                raise TraceError("a Value that was kept from another trace holds no number")
            if value.guard is not None and all(value.guard != open.at for open in self._guards):
                raise TraceError("a Value made inside a branch of where() is used outside it")
            return value.at
        if not isinstance(value, Value):
            return self._constant(finite_float(value))
        if value in self._positions:
            return self._positions[value]
        if value.created > self._start:
            return self._constant(number_of(value))
        at = self._positions[value] = self._captured[value] = self._leaf()
        self.program.captured[at] = value
        return at

    def _positions_of(self, values: Sequence[Any]) -> tuple[int, ...]:
        """`position` of each. Neurons have many inputs, so the usual kinds are spared a call."""
        known = self._positions
        return tuple(
            [
                x.at
                if type(x) is Traced and x.guard is None and x.tracer is self
                else (type(x) is Value and known.get(x)) or self.position(x)
                for x in values
            ]
        )

    def branch(self, condition: Condition, compute: Callable[[], Any]) -> Any:
        self._guards.append(self._guards[-1] & condition if self._guards else condition)
        try:
            result = compute()
            if isinstance(result, Traced):  # the one Value that may leave the branch
                return type(result)(self, self.position(result))
            return result
        finally:
            self._guards.pop()

    def number(self, value: Traced, purpose: str) -> float:
        _refuse(f"{purpose} a traced Value", NumberNeeded)

    def hashes_as_number(self, value: Traced) -> bool:
        """Whether an eager run has a number here, which a dictionary would find by its size."""
        return value.at in self.program.noise

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        guard = self._guards[-1].at if self._guards else None
        if type(rule) is Lookup and rule not in self._lookups:
            self._lookups.add(rule)
            for option in rule.captured:
                self.position(option)
        instruction = Instruction(rule, self._positions_of(inputs), guard)
        at = fresh = len(self.program.instructions)
        if self._known is not None:
            at = self._known.setdefault(instruction, fresh)
        if at == fresh:
            self.program.instructions.append(instruction)
        if rule in CONDITIONS:
            return Condition(self, at, guard)
        if self.detaching and rule is not DETACH:
            return self.detach(Traced(self, at))
        return Traced(self, at, guard)

    def detach(self, value: Value) -> Value:
        return self.apply(DETACH, (value,))

    def read(self, value: Value) -> float:
        if value.created < self._start or value in self._positions:
            _refuse("reading .data")
        return number_of(value)

    def write(self, value: Value, new: Any) -> None:
        if self._guards or value.role != "constant":
            _refuse("assigning inside a branch, or to a Value that takes a gradient,")
        self.position(value)
        self._tables.clear()
        self._positions[value] = self.position(DETACH(new))
        if value in self._captured:
            self.program.writes[self._captured[value]] = self._positions[value]

    def compare(self, test: Callable[[Any, Any], Any], a: Value, b: Value | float) -> Any:
        if isinstance(b, float) and not isfinite(b):  # every Value is finite
            return Truth(test(0.0, b), a)
        return COMPARE[test](a, b)

    def pick(self, options: Sequence[Any], index: Value | float) -> Any:
        if not isinstance(index, Value) and not self.detaching:
            return super().pick(options, index)
        if lookups := self.columns(options):
            found = [apply(lookup, tuple(as_values([index]))) for lookup in lookups]
            return found if isinstance(options[0], Iterable) else found[0]
        if isinstance(options[0], Iterable):
            return [self.pick(column, index) for column in zip(*options, strict=True)]
        if not all(isinstance(option, Value) or is_number(option) for option in options):
            raise TraceError("pick() compiles only among Values, numbers or equal lists of them")
        return apply(PICK, tuple(as_values([index, *options])))

    def columns(self, options: Any) -> list[Lookup]:
        """A Lookup for each column, if `options` holds only numbers, or Values from before."""
        given = options
        options = options.tolist() if isinstance(options, np.ndarray) else options
        with suppress(KeyError, TypeError, ValueError):  # the last two: it cannot be compared
            _, before, lookups = self._tables[id(given)]
            if before == (options if type(options) is list else list(options)):
                return lookups
        nested = isinstance(options[0], (list, tuple))
        lookups = []
        for column in zip(*options, strict=True) if nested else [tuple(options)]:
            if all(map(self._is_captured, column)):
                lookups.append(Lookup(column))
            elif all(map(is_number, column)):
                lookups.append(Lookup(tuple(map(finite_float, column))))
            else:
                return []
        before = [row[:] for row in options] if nested else [*options]
        self._tables[id(given)] = given, before, lookups  # kept, so that its id is not used again
        return lookups

    def _is_captured(self, value: Any) -> bool:
        if isinstance(value, Traced) or not isinstance(value, Value):
            return False
        unassigned = self._positions.get(value) == self._captured.get(value)
        return unassigned and value.created < self._start

    def uniform(self, generator: Any) -> Any:
        if self._guards:
            _refuse("drawing a random number inside a branch of where()")
        if not hasattr(generator, "bit_generator"):
            raise TraceError("uniform() compiles only with a generator from np.random.default_rng")
        at = self._leaf()
        self.program.noise[at] = generator
        return Traced(self, at)

    def need_gradients(self) -> None:
        raise TraceError("grad(), backward() and .grad cannot be used inside a compiled function")

    def need_numbers(self, what: str) -> None:
        raise TraceError(f"{what} cannot be compiled")

    def without_gradients(self) -> Mode:
        twin = copy(self)  # writes to the same program
        twin.detaching = True
        return twin

    def _leaf(self) -> int:
        self.program.instructions.append(Instruction(None))
        return len(self.program.instructions) - 1

    def _constant(self, number: float) -> int:
        key = (number, copysign(1.0, number))  # 0.0 == -0.0
        if key not in self._numbers:
            self._numbers[key] = self._leaf()
            self.program.constants[self._numbers[key]] = number
        return self._numbers[key]


def trace(
    function: Callable[[list[Value]], Iterable[Any]], arguments: int, tracer: Tracer | None = None
) -> Program:
    """What `function` does to a list of so many Values to get its outputs."""
    tracer = tracer or Tracer()
    with using(tracer):
        outputs = list(function([tracer.argument() for _ in range(arguments)]))
    if tracer.refusals:
        raise tracer.refusals[0]
    return tracer.finish(outputs)
