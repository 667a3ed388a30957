"""`Rule`: what stepgrad knows about one operation, such as `*` or `tanh`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from stepgrad.autograd.machinery.base import RuleBase, ValueBase
from stepgrad.autograd.machinery.errors import checked_result, wrong_count

if TYPE_CHECKING:
    from stepgrad.autograd.value import Value

Formula = Callable[..., Any]


class Rule(RuleBase):
    """How to compute an operation, and how its result changes with each input.

    name      what `Value.op` reports
    forward   (*inputs) -> out, the result
    partials  (out, *inputs) -> the local derivatives: d out / d input, one for each input
    symbol    what pictures and formulas show
    arity     how many inputs it takes; None for any number
    domain    (*inputs) -> whether the result and its derivatives exist there
    kinks     (*inputs) -> a number that is zero at a corner, where a derivative jumps
    switches  whether it can ignore an input altogether, as relu ignores a negative one

    Where floats would overflow or lose their digits in the textbook's formula, `safe_forward` or
    `safe_partials` is an equal formula that is computed in its place.
    """

    def __init__(
        self,
        name: str,
        forward: Formula,
        partials: Formula,
        *,
        safe_forward: Formula | None = None,
        safe_partials: Formula | None = None,
        symbol: str = "",
        arity: int | None = 1,
        domain: Formula | None = None,
        kinks: Formula | None = None,
        switches: bool = False,
    ) -> None:
        self.name, self.symbol, self.arity = name, symbol or name, arity
        self.textbook_forward, self.textbook_partials = forward, partials
        self.forward, self.partials = safe_forward or forward, safe_partials or partials
        self.domain, self.kinks, self.switches = domain, kinks, switches

    @overload
    def __call__(self, *inputs: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *inputs: Value | float) -> Value: ...
    def __call__(self, *inputs: Any) -> Any:
        """`tanh(0.5)` is a float, and `tanh(Value(0.5))` is a Value."""
        if self.arity not in (len(inputs), None):
            raise wrong_count(self, inputs)
        for x in inputs:
            if isinstance(x, ValueBase):
                return x.applying(self, inputs)
        return checked_result(self, inputs)

    def is_open(self, local: float) -> bool:
        """Whether a gradient can pass back along an edge that has this local derivative."""
        return local != 0 or not self.switches
