"""Modes: what happens when Values are used. The usual mode records a graph.

`no_grad` here, forward mode and the compiler's trace each swap in another mode for a while.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

from stepgrad.autograd.machinery.base import RULES, ValueBase, number_of, write_numbers
from stepgrad.autograd.machinery.comparisons import Truth

if TYPE_CHECKING:
    from stepgrad.autograd.rule import Rule
    from stepgrad.autograd.value import Value


class Mode:
    """Every way in which a program can touch a Value, with the usual meaning of each."""

    tracing = False
    can_be_shown = False  # whether a picture or a walkthrough may be made of its graphs

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        return inputs[0].applying(rule, inputs, RECORD)

    def detach(self, value: Value) -> Value:
        leaf = NoGrad(self).apply(RULES["copy"], (value,))
        leaf.label, leaf.scope = value.label, None
        leaf.recorded = leaf.recorded[:1] if value.recorded else ()
        return leaf

    def read(self, value: Value) -> float:
        return number_of(value)

    def write(self, value: Value, new: Any) -> None:
        write_numbers([value], [number_of(new)])

    def compare(self, test: Callable[[Any, Any], Any], a: Value, b: Value | float) -> Any:
        # Left as a NumPy float32, `b` would round the other side down to its own precision.
        return Truth(test(number_of(a), float(number_of(b))), a, (test, a, b))

    def pick(self, options: Sequence[Any], index: Value | float) -> Any:
        position = number_of(index)
        if not 0 <= position < len(options) or position % 1:
            raise ValueError(f"index {position} is not a whole number from 0 to {len(options) - 1}")
        return options[int(position)]

    def uniform(self, generator: Any) -> Any:
        return generator.random()

    def need_gradients(self) -> None:
        """Called before a derivative is taken or `.grad` is used, which some modes cannot offer."""

    def need_numbers(self, what: str) -> None:
        """Called before a use of state that compiled code would leave out of date."""

    def without_gradients(self) -> Mode:
        return NoGrad(self)


class NoGrad(Mode):
    def __init__(self, outer: Mode) -> None:
        self.outer = outer

    def need_gradients(self) -> None:
        self.outer.need_gradients()

    def apply(self, rule: Rule, inputs: tuple[Value, ...]) -> Value:
        node = super().apply(rule, inputs)
        node.inputs, node.rule, node.role = (), None, "constant"
        return node

    def pick(self, options: Sequence[Any], index: Value | float) -> Any:
        option = super().pick(options, index)
        if isinstance(option, (list, tuple)):
            return [self.pick([item], 0) for item in option]
        return self.detach(cast("Value", option)) if isinstance(option, ValueBase) else option


RECORD = Mode()
RECORD.can_be_shown = True
current_mode = ContextVar("current_mode", default=RECORD)


@contextmanager
def using(mode: Mode) -> Iterator[None]:
    token = current_mode.set(mode)
    try:
        yield
    finally:
        current_mode.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Inside `with no_grad():` every result is a constant, and no graph is kept."""
    with using(current_mode.get().without_gradients()):
        yield
