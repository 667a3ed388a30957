"""`define_op`: add your own operation to the rule table."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf, nan, prod
from numbers import Complex
from typing import Any

from stepgrad.autograd.machinery.base import BUILT_IN, RULES, rule_named
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import finite_float, is_number
from stepgrad.autograd.machinery.signatures import (
    required_count,
    takes_any_number,
)
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

Interval = tuple[float | None, float | None]
# Favourites for a first operation of one's own. `stepgrad.atan` and `x.atan()` stay the table's.
FREE_NAMES = ("atan", "sinh", "cosh", "log2", "log10")

_collected: ContextVar[dict[str, Rule] | None] = ContextVar("collected", default=None)


def define_op(
    name: str,
    forward: Callable[..., Any],
    partials: Callable[..., Any],
    *,
    domain: Callable[..., bool] | Interval | Sequence[Interval | None] | None = None,
    kinks: Callable[..., float] | float | Iterable[float] | None = None,
    symbol: str = "",
) -> Rule:
    """A new operation, to call on Values or floats.

    forward   (*floats) -> float
    partials  (out, *inputs) -> d out / d input, one per input. Written with operators and
              stepgrad's functions, it also gives higher derivatives. None is for an input that
              takes no gradient, such as a label.
    domain    where `check_rule` should look: a predicate, (low, high), or one interval per input
    kinks     where a derivative jumps: numbers, or a function of the inputs that is 0 or True there
    """
    if not isinstance(name, str):
        raise TypeError(f"an operation's name is a string, not {type(name).__name__}")
    if not name.strip() or not name.isprintable():
        raise ValueError(f"an operation needs a printable name, not {name!r}")
    # Steps and pictures know the built-in operations by name, so these stay out of the table.
    is_taken, collected = name in BUILT_IN and name not in FREE_NAMES, _collected.get()
    if is_taken and collected is None:
        raise ValueError(f"{name!r} is a built-in operation; choose another name")
    arity = _count_inputs(name, forward, partials)
    rule = CustomRule(
        name,
        _checked_forward(name, forward),
        _checked_partials(name, partials),
        symbol=symbol,
        arity=arity,
        domain=domain if domain is None or callable(domain) else Intervals(domain, arity),
        kinks=None if kinks is None else _zero_at(kinks) if callable(kinks) else Kinks(kinks),
    )
    for table in (None if is_taken else RULES, collected):
        if table is not None:
            table.pop(name, None)  # so that the table stays in order of definition
            table[name] = rule
    return rule


@contextmanager
def collecting() -> Iterator[dict[str, Rule]]:
    """The operations defined meanwhile. As they are only to be marked, any name will do."""
    rules: dict[str, Rule] = {}
    token = _collected.set(rules)
    try:
        yield rules
    finally:
        _collected.reset(token)


def latest_named(name: str) -> Rule:
    return (_collected.get() or {}).get(name) or rule_named(name)


class CustomRule(Rule):
    """Takes its local derivatives during the forward pass, where a built-in rule waits.

    A mistake then shows on the line that uses the operation, and a graph keeps its gradient when
    a notebook cell rebinds a name that the partials read.
    """

    def __call__(self, *inputs: Any) -> Any:
        node: Any = super().__call__(*inputs)
        if type(node) is Value and node.rule is self:
            out = _Output(node.recorded[0])
            out.local_grads = node.local_grads
            node.recorded = (out, *node.recorded[1:])
        return node


class _Output(float):
    """A recorded result, with the local derivatives that went with it."""

    local_grads: tuple[float, ...]


class Intervals:
    """A domain given as one open interval for every input, or one for each. None is no bound."""

    def __init__(self, domain: Any, arity: int | None) -> None:
        try:
            shared = len(domain) == 2 and any(map(is_number, domain))
            pairs = [pair if pair is not None else (None, None) for pair in domain]
            self.bounds = [
                (-inf if low is None else float(low), inf if high is None else float(high))
                for low, high in ([domain] if shared else pairs)
            ]
        except (TypeError, ValueError):
            raise TypeError("domain is a predicate, (low, high), or one pair per input") from None
        if not shared and len(self.bounds) != (arity or 1):
            raise ValueError(f"domain has {len(self.bounds)} interval(s) for {arity} input(s)")
        if not all(low < high for low, high in self.bounds):
            raise ValueError(f"domain {domain} is empty: each interval is (low, high)")

    def of(self, position: int) -> tuple[float, float]:
        return self.bounds[position % len(self.bounds)]

    def __call__(self, *inputs: float) -> bool:
        return all(self.of(i)[0] < x < self.of(i)[1] for i, x in enumerate(inputs))


class Kinks:
    """Kinks given as numbers: zero when any input is one of them."""

    def __init__(self, kinks: Any) -> None:
        self.points = [finite_float(x) for x in ([kinks] if is_number(kinks) else kinks)]

    def __call__(self, *inputs: float) -> float:
        return prod([x - kink for x in inputs for kink in self.points], start=1.0)


def _zero_at(kinks: Callable[..., Any]) -> Callable[..., Any]:
    """`lambda x: x == 0` says True at a kink, where `lambda x: x` says 0."""

    def distance(*inputs: Any) -> Any:
        found = kinks(*inputs)
        return float(not found) if type(found).__name__ in ("bool", "bool_") else found

    return distance


def _count_inputs(name: str, forward: Any, partials: Any) -> int | None:
    """The required parameters of `partials` after `out`; None if both take `*inputs`."""
    if not (callable(forward) and callable(partials)):
        raise TypeError(f"the forward and the partials of {name} must be functions")
    if takes_any_number(partials):
        return None if takes_any_number(forward) else required_count(forward)
    arity = required_count(partials) - 1
    if arity < 1:
        raise TypeError(f"the partials of {name} take the result, then each input: (out, x)")
    try:
        inspect.signature(forward).bind(*range(arity))
    except TypeError:
        raise TypeError(
            f"the partials of {name} take out and {arity} input(s), but its forward does not "
            f"take {arity}"
        ) from None
    except ValueError:  # it has no signature
        pass
    return arity


def _checked_forward(name: str, forward: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*inputs: Any) -> Any:
        out = forward(*inputs)
        return out if type(out) is float else _number(out, inputs, f"the forward of {name}")

    checked.__wrapped__ = forward  # type: ignore[attr-defined]  # for formulas without numbers
    return checked


def _checked_partials(name: str, partials: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    def checked(out: Any, *inputs: Any) -> tuple[Any, ...]:
        if type(out) is _Output:
            return out.local_grads
        found = partials(out, *inputs)
        if not isinstance(found, (tuple, list)):
            found = tuple(found) if getattr(found, "ndim", 0) else (found,)
        if len(found) != len(inputs):
            raise TypeError(
                f"{name} has {len(inputs)} input(s), but its partials returned {len(found)} "
                "derivative(s); return one for each input"
            )
        if len(found) > 1:  # a lone None is a forgotten return
            found = [0.0 if x is None else x for x in found]
        return tuple([_number(x, (out, *inputs), f"the partials of {name}") for x in found])

    checked.__wrapped__ = partials  # type: ignore[attr-defined]  # keeps the inputs' names
    return checked


def _number(result: Any, inputs: tuple[Any, ...], source: str) -> Any:
    """What a user's function returned, as a float; or as a Value, if Values went in."""
    if type(result) is float:
        return result
    if isinstance(result, Value):
        if any(isinstance(x, Value) for x in inputs):
            return result
        raise TypeError(f"{source} returned a Value for floats; pass that Value in as an input")
    if getattr(result, "shape", None) == ():  # NumPy's scalars and 0-d arrays
        result = result.item()
    if is_number(result):
        return float(result)
    if isinstance(result, Complex):  # such as (-1.0) ** 0.5: undefined among the reals
        return nan
    if hasattr(result, "select_branch"):  # a traced comparison
        return where(result, 1.0, 0.0)
    raise TypeError(f"{source} returned {type(result).__name__}, not a real number")
