"""Hypothesis strategies for numbers, Values and random graphs, to use in your own tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from hypothesis import strategies as st

from stepgrad.autograd.checking.claim import attempt
from stepgrad.autograd.machinery.base import BUILT_IN, rule_named
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value

Step = tuple[Rule, tuple[int, ...]]  # an operation, and the positions of the nodes that it takes


def numbers(low: float | None = None, high: float | None = None) -> st.SearchStrategy[float]:
    """Finite floats from `low` to `high`."""
    return st.floats(low, high, allow_nan=False, allow_infinity=False)


def values(low: float | None = None, high: float | None = None) -> st.SearchStrategy[Value]:
    """Leaves that hold such a number."""
    return st.builds(Value, numbers(low, high))


@dataclass(frozen=True)
class Graph:
    """A function of `len(x)` inputs that is smooth around the point `x`."""

    x: tuple[float, ...]
    steps: tuple[Step, ...]

    def __call__(self, inputs: Iterable[Any], apply: Callable[..., Any] = Rule.__call__) -> Any:
        """The output for Values or floats. For other numbers, give `apply(rule, *operands)`."""
        nodes = list(inputs)
        for rule, sources in self.steps:
            nodes.append(apply(rule, *[nodes[i] for i in sources]))
        return nodes[-1]

    def __repr__(self) -> str:
        lines = [repr(x) for x in self.x]
        lines += [f"{rule.name}({', '.join(f'n{i}' for i in at)})" for rule, at in self.steps]
        return "Graph(" + "; ".join(f"n{i} = {line}" for i, line in enumerate(lines)) + ")"


@st.composite
def graphs(
    draw: st.DrawFn,
    ops: Iterable[Rule | str] | None = None,
    *,
    max_inputs: int = 3,
    max_steps: int = 10,
) -> Graph:
    """Random graphs with shared nodes, made of `ops` (by default, every built-in operation)."""
    rules = [rule_named(op) if isinstance(op, str) else op for op in ops or BUILT_IN.values()]
    sizes = numbers(0.1, 3)
    x = draw(st.lists(sizes | sizes.map(lambda a: -a), min_size=1, max_size=max_inputs))
    nodes, steps = list(x), []
    for _ in range(draw(st.integers(1, max_steps))):
        rule = draw(st.sampled_from(rules))
        arity = rule.arity or draw(st.integers(2, 5))
        sources = [draw(st.integers(0, len(nodes) - 1)) for _ in range(arity)]
        sources[draw(st.integers(0, arity - 1))] = len(nodes) - 1  # so every step counts
        operands = tuple(nodes[i] for i in sources)
        if _tame(rule, operands):
            nodes.append(rule(*operands))
            steps.append((rule, tuple(sources)))
    return Graph(tuple(x), tuple(steps))


def _tame(rule: Rule, operands: Sequence[float]) -> bool:
    """Inside the domain, clear of kinks, and neither huge nor steep."""

    def largest(point: tuple[float, ...]) -> float:
        out = rule(*point)
        found = [out, *rule.partials(out, *point)]
        return max(map(abs, found)) if all(map(isfinite, found)) else float("inf")

    for shift in (0, -1e-3, 1e-3):
        if rule.domain and not rule.domain(*[a + shift for a in operands]):
            return False
    at_kink = rule.kinks is not None and abs(rule.kinks(*operands)) < 1e-3
    return not at_kink and attempt(largest, tuple(operands)) < 100
