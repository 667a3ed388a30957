"""Turns a function on numbers, such as a table entry, into vector code by tracing it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.compiler.codegen.callback import Callback
from stepgrad.autograd.compiler.codegen.ir import Register, Variable
from stepgrad.autograd.compiler.codegen.primitives import (
    C_LIBRARY,
    CHEAP,
    POWERS,
    SERIES,
    each_lane,
)
from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.trace import (
    BOTH,
    CONDITIONS,
    EITHER,
    NOT,
    Traced,
    TraceError,
    Tracer,
    trace,
)
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

_PRIMITIVES = {*CHEAP, *SERIES, *C_LIBRARY, *CONDITIONS, more_rules.choose}
_NEVER_RAISE = {table.add, table.sub, table.mul, table.neg, table.absolute, more_rules.choose}


class _Expander(Tracer):
    """Writes down primitives only: any other operation is replaced by its own forward formula."""

    def hashes_as_number(self, value: Traced) -> bool:
        return True  # the traced code gets floats in an eager run

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Any:
        if rule in _PRIMITIVES or isinstance(rule, Callback):
            return super().apply(rule, inputs)
        if rule in (table.total, table.dot):
            half = len(inputs) // 2 * (rule is table.dot)
            products = [a * b for a, b in zip(inputs[:half], inputs[half:], strict=False)]
            return sum([*products, *inputs[2 * half :]])
        return rule.forward(*inputs)


class Formula:
    """`function` from numbers to several numbers. A `strict` one checks its every step.

    `pool` gives a constant a place in memory, so that a new learning rate needs no new kernel.
    """

    def __init__(
        self,
        function: Callable[..., Iterable[Any]],
        arity: int,
        strict: bool = False,
        pool: Callable[[float], int] | None = None,
    ) -> None:
        program = trace(lambda inputs: function(*inputs), arity, _Expander(share=True))
        if program.captured or program.noise:
            raise TraceError("a formula may use only its arguments and plain numbers")
        self.program, self.strict = program, strict
        self.uses_series = any(rule in SERIES for rule, _, _ in program.instructions)
        exponents = {inputs[1] for rule, inputs, _ in program.instructions if rule is table.power}
        constants = program.constants.items()
        self.pooled = {at: pool(x) for at, x in constants if at not in exponents} if pool else {}
        numbers = tuple([(at, self.pooled.get(at, x.hex())) for at, x in constants])
        self._key = (tuple(program.instructions), tuple(program.outputs), numbers, strict)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._key == other._key

    def shared(self, inputs: dict[int, Register]) -> dict[int, Register]:
        """Emit what depends on the given arguments alone, for a loop to reuse through `emit`."""
        program = self.program
        lowering = _Lowering(self, {program.arguments[k]: x for k, x in inputs.items()})
        for at, (rule, sources, _) in enumerate(program.instructions):
            if rule and all(i in lowering.done or i in program.constants for i in sources):
                lowering.number(at)
        return lowering.done

    def emit(
        self,
        inputs: Sequence[Register],
        outputs: Iterable[int] | None = None,
        shared: dict[int, Register] | None = None,
    ) -> list[Register]:
        """The code for the given outputs (by default all), and for nothing else."""
        program = self.program
        known = {at: x.shuffle([0] * inputs[0].width) for at, x in (shared or {}).items()}
        lowering = _Lowering(self, known | dict(zip(program.arguments, inputs, strict=False)))
        if self.strict:  # Python raises at 1/0 or exp(1000) even if the result is finite in the end
            for at, (rule, _, guard) in enumerate(program.instructions):
                step = lowering.number(at)
                if rule and rule not in _NEVER_RAISE and rule not in CONDITIONS:
                    inputs[0].code.check(
                        step if guard is None else lowering.flag(guard).select(step, 0.0)
                    )
        wanted = program.outputs if outputs is None else [program.outputs[k] for k in outputs]
        return [lowering.number(at) for at in wanted]


class _Lowering:
    """Emits each instruction when its result is first asked for."""

    def __init__(self, formula: Formula, done: dict[int, Register]) -> None:
        self.program, self.pooled, self.done = formula.program, formula.pooled, done
        sample = next(iter(done.values()))
        self.code, self.width = sample.code, sample.width

    def number(self, at: int) -> Register:
        result = self._get(at)
        return result.select(1.0, 0.0) if result.element == "i1" else result

    def flag(self, at: int) -> Register:
        result = self._get(at)
        return result if result.element == "i1" else result > 0

    def _get(self, at: int) -> Register:
        if at in self.pooled:
            return (self.code.values + self.pooled[at]).splat(self.width)
        if at in self.program.constants:
            return self.code.literal(self.program.constants[at], width=self.width)
        if at not in self.done:
            self.done[at] = self._emit(*self.program.instructions[at][:2])
        return self.done[at]

    def _emit(self, rule: Any, inputs: tuple[int, ...]) -> Register:
        if rule is more_rules.choose:
            return self._where(*inputs)
        if rule is NOT:
            return self.flag(inputs[0]).binary("xor", 1)
        if rule in (BOTH, EITHER):
            return self.flag(inputs[0]).binary(rule.name, self.flag(inputs[1]))
        numbers = [self.number(at) for at in inputs]
        if rule in CONDITIONS:
            return numbers[0].compare("o" + rule.name, numbers[1])
        if rule is table.power and self.program.constants.get(inputs[1]) in POWERS:
            return POWERS[self.program.constants[inputs[1]]](numbers[0])
        if isinstance(rule, Callback):
            kind = f"double({','.join(['double'] * len(numbers))})*"
            return each_lane(f"inttoptr (i64 {rule.address} to {kind})", *numbers)
        if rule in C_LIBRARY:
            return each_lane(C_LIBRARY[rule], *numbers)
        return (CHEAP.get(rule) or SERIES[rule])(*numbers)

    def _where(self, condition: int, a: int, b: int) -> Register:
        holds = self.flag(condition)
        branches = [(a, holds), (b, holds.binary("xor", 1))]
        costly = [(at, wanted) for at, wanted in branches if self._costly(condition, at, set())]
        if not costly:
            return holds.select(self.number(a), self.number(b))
        cheap = [self.number(at) for at in (a, b) if at not in dict(costly)]
        result = Variable(cheap[0] if cheap else self.code.zero(self.width))
        for at, wanted in costly:
            before = dict(self.done)
            with self.code.when(wanted.any()):  # skipped when no lane wants it
                result.set(wanted.select(self.number(at), result.get()))
            self.done = before
        return result.get()

    def _costly(self, condition: int, at: int, seen: set[int]) -> bool:
        """Whether the branch has a costly step of its own. What it only borrows is emitted now."""
        rule, inputs, guard = self.program.instructions[at]
        if rule is None or at in self.done or at in seen:
            return False
        seen.add(at)
        if guard is None or guard < condition:
            self._get(at)
            return False
        exponent = self.program.constants.get(inputs[-1]) if rule is table.power else None
        cheap = (
            rule in CHEAP or rule in CONDITIONS or rule is more_rules.choose or exponent in POWERS
        )
        return any([not cheap, *(self._costly(condition, source, seen) for source in inputs)])


@cache
def _callbacks(rule: Rule, arity: int) -> list[Callback]:
    def partial(position: int) -> Callback:
        return Callback(lambda *numbers: rule.partials(*numbers)[position], arity + 1)

    return [Callback(rule.forward, arity), *map(partial, range(arity))]


def rule_formula(
    rule: Rule, arity: int, *, partials: bool, guarded: bool, exponent: float | None
) -> Formula:
    """inputs (and a guard) -> the operation's value, then its partial derivatives."""
    # A user's operation may read numbers that have changed since, so it is always traced anew.
    return (_remembered if _is_ours(rule) else _trace_rule)(
        rule, arity, partials, guarded, exponent
    )


def _trace_rule(
    rule: Rule, arity: int, partials: bool, guarded: bool, exponent: float | None
) -> Formula:
    def traced(*inputs: Any) -> list[Any]:
        inputs = inputs if exponent is None else (inputs[0], exponent)
        out = rule(*inputs)
        derivatives = rule.partials(out, *inputs) if partials else ()
        return [out, *(derivatives if exponent is None else [*derivatives[:1], 0.0])]

    def called_back(*inputs: Any) -> list[Any]:
        forward, *derivatives = _callbacks(rule, arity)
        out = forward(*inputs)
        return [out, *[derivative(out, *inputs) for derivative in derivatives if partials]]

    def formula(results: Callable[..., list[Any]], strict: bool) -> Formula:
        def under_guard(*inputs: Any) -> list[Any]:
            holds = inputs[-1] > 0

            def zero_elsewhere() -> list[Any]:
                outputs = [
                    more_rules.choose(holds, output, 0.0) for output in results(*inputs[:-1])
                ]
                return [Traced(holds.tracer, holds.tracer.position(output)) for output in outputs]

            return list(holds.tracer.branch(holds, zero_elsewhere))

        return Formula(under_guard if guarded else results, arity + guarded, strict)

    if _is_ours(rule):
        return formula(traced, strict=False)
    watch = Watch(rule)
    if watch.type_blind:
        with watch.undisturbed(), suppress(Exception):  # it may use `math`, `if` or the like
            return formula(traced, strict=True)
    watch.require_harmless(f"calls back into Python for {rule.name}")
    return formula(called_back, strict=False)


_remembered = cache(_trace_rule)


def _is_ours(rule: Rule) -> bool:
    return rule in _PRIMITIVES or rule.is_built_in
