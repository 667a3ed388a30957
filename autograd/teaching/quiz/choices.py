"""Questions on the rule. Each wrong option is the right formula with a known mistake in it.

An option that comes to the right number is left out, so no right answer is ever refused.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from math import isclose, isfinite, nan, prod
from typing import NamedTuple

from stepgrad.autograd import table
from stepgrad.autograd.derivatives.expressions import ONE, Expression, in_order, lifted, replaced
from stepgrad.autograd.derivatives.expressions import symbol as symbol_of
from stepgrad.autograd.derivatives.tidying import tidied
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.as_text import math_text, plain
from stepgrad.autograd.notation.formulas import Operation
from stepgrad.autograd.notation.tree import (
    TRANSPOSED,
    Equation,
    Marked,
    Math,
    Matrix,
    Name,
    Number,
    Row,
    derivative,
    joined,
    mapped,
    row,
    walk,
)
from stepgrad.autograd.notation.writing import written

MOST_WRONG = 3
LONGEST = 64  # characters of an option; four longer ones are a test of eyesight

Wrong = tuple[str, Math]  # the phrase that names the mistake, and its formula


class Choice(NamedTuple):
    """Which formula is `left`? Choices of one `kind` test the same rule.

    prompt  the phrase that asks
    about   the operation to differentiate, if it is about one
    """

    kind: Hashable
    prompt: str
    left: Math
    right: Math
    wrong: Sequence[Wrong]
    about: Equation | None = None

    @property
    def is_worth_asking(self) -> bool:
        return len(self.wrong) > 1 and _is_short(self.right)


def _is_short(formula: Math) -> bool:
    return len(plain(math_text(formula))) <= LONGEST


def _distinct(right: float, found: Iterable[tuple[str, Math, float]]) -> list[Wrong]:
    numbers, kept = [right], []
    for phrase, formula, number in found:
        is_new = not any(isclose(number, x, rel_tol=1e-6, abs_tol=1e-300) for x in numbers)
        if is_new and isfinite(number) and _is_short(formula):
            numbers.append(number)
            kept.append((phrase, formula))
    return kept[:MOST_WRONG]


def on_local(target: Node, source: Node, names: Mapping[Node, Name]) -> Choice | None:
    """The derivative of one operation, by the rule table."""
    operation = Operation(target, names)
    number = operation.local(source)
    if not (forms := operation.slopes(source, number)):
        return None
    right = forms[-1]
    slips = _slips_in_local(operation, source, names, forms)
    formulas = ((x, written(y), nan if y.number is None else y.number) for x, y in slips)
    about = Equation("", names[target], (operation.forward().symbols,))
    if not _is_short(about.sides[0]):
        return None
    # Either operand of a sum or a product goes by the same rule.
    places = [x.position for x in target.edges_from[source]]
    side = len(places) if target.rule in (table.add, table.total, table.mul) else tuple(places)
    kind = tuple(x.op for x in in_order(operation.formula) if x.parts), side, right.is_fixed
    prompt = "ask_rule_here" if operation.branches else "ask_rule"
    left = derivative(names[target], names[source])
    wrong = _distinct(number, formulas)
    return Choice(kind, prompt, left, written(right), wrong, about)


def _slips_in_local(
    operation: Operation, source: Node, names: Mapping[Node, Name], forms: Sequence[Expression]
) -> Iterator[tuple[str, Expression]]:
    """The likeliest first."""
    node, formula, out = operation.node, operation.formula, operation.symbol
    first, right, x = forms[0], forms[-1], symbol_of(names[source], source.data)
    if operation.branches and not right.number:
        yield ("mistake_closed_relu" if node.op == "relu" else "mistake_closed_branch"), ONE
    elif operation.branches:
        yield "mistake_open_branch", lifted(0)
    if len(node.edges_from[source]) > 1 and formula.op is table.mul:
        yield "mistake_missing_path", x
    if formula.op is table.power and formula.parts[1].is_fixed:
        base, exponent = formula.parts
        yield "mistake_power_rule", tidied(base ** (exponent - 1))
        yield "mistake_power_rule", tidied(exponent * formula)
    if out in in_order(right):
        yield "mistake_input_for_output", replaced(right, {out: x})
    for other in list(node.edges_from)[:3]:
        for form in operation.slopes(other, operation.local(other))[-1:]:
            yield "mistake_other_input", form
    if len(node.inputs) == 1:
        yield "mistake_output_for_input", replaced(first, {x: out})
    yield "mistake_sign", tidied(-right)
    yield "mistake_not_differentiated", formula
    yield "mistake_missing_local", ONE


def on_equation(equation: Equation, kind: str) -> Choice | None:
    """How an equation's parts go together. `kind` is that of its question."""
    symbols, *others = equation.sides
    if not others or not isinstance(symbols, Row):
        return None
    if kind == "update":
        wrong = list(_slips_in_update(symbols))
    elif any(isinstance(x, Matrix) for x in walk(others[-1])):
        shapes = [x.shape for side in others for x in walk(side) if isinstance(x, Matrix)]
        wrong = [] if "1×1" in shapes else list(_slips_in_matrices(symbols))
    elif kind in ("value", "local") or len(others) != 2 or not isinstance(others[0], Row):
        return None
    else:
        wrong = _slips_in_chain_rule(symbols, others[0], kind == "tangent")
    signs = tuple(dict.fromkeys(x for x in walk(symbols) if x in ("+", "−", "×", "⊙")))
    where = [at for at, x in enumerate(symbols.items) if TRANSPOSED in walk(x)]
    prompt = "ask_update" if kind == "update" else "ask_rule" if kind == "value" else "ask_chain"
    return Choice((prompt, signs, *where), prompt, equation.left, symbols, wrong[:MOST_WRONG])


def _slips_in_update(symbols: Row) -> Iterator[Wrong]:
    match symbols.items:
        case (old, "−", change):
            yield "mistake_sign_update", row(old, "+", change)
            match change:
                case Row(items=(Name(), "·", direction)):
                    yield "mistake_missing_rate", row(old, "−", direction)
            yield "mistake_missing_old", change


def _slips_in_matrices(symbols: Row) -> Iterator[Wrong]:
    def unturned(math: Math) -> Math:
        return "" if math == TRANSPOSED else mapped(unturned, math)

    match symbols.items:
        case (weights, " ", inputs, "+", bias):
            yield "mistake_factors_swapped", row(inputs, " ", weights, "+", bias)
            yield "mistake_missing_transpose", row(weights, TRANSPOSED, " ", inputs, "+", bias)
            yield "mistake_missing_bias", row(weights, " ", inputs)
        case (first, " ", second) if TRANSPOSED in walk(symbols):
            yield "mistake_missing_transpose", unturned(symbols)
            yield "mistake_factors_swapped", row(second, " ", first)
            upstream = second if TRANSPOSED in walk(first) else first
            yield "mistake_missing_local", upstream
        case (upstream, "⊙", local):
            yield "mistake_missing_upstream", local
            yield "mistake_missing_local", upstream
            yield "mistake_added_factors", row(upstream, "+", local)


def _slips_in_chain_rule(symbols: Row, numbers: Row, is_tangent: bool) -> list[Wrong]:
    """For a product of an upstream and a local derivative, or a sum of contributions."""
    terms, worked = _terms(symbols), [_factors(x) for x in _terms(numbers)]
    is_chain = all(_marked(x, "upstream") and _marked(x, "local") for x in terms)
    is_sum = len(terms) > 1 and all(len(x) == 1 for x in worked) and "−" not in walk(numbers)
    if len(terms) != len(worked) or not (is_sum or (is_chain and {*map(len, worked)} == {2})):
        return []
    found: list[tuple[str, Math, float]] = []
    if len(terms) > 1:
        found += [("mistake_missing_path", terms[x], prod(worked[x])) for x in (-1, 0)]
    if is_sum:
        found.append(("mistake_multiplied_paths", joined("×", terms), prod(map(prod, worked))))
        return _distinct(sum(map(prod, worked)), found)
    missing = {"local": "missing_upstream" + "_tangent" * is_tangent, "upstream": "missing_local"}
    for part, phrase in missing.items():
        alone = joined("+", (_marked(x, part)[0] for x in terms))
        number = sum(_factors(_marked(x, part)[0])[0] for x in _terms(numbers))
        found.append((f"mistake_{phrase}", alone, number))
    if len(terms) == 1:
        added = joined("+", (_marked(symbols, part)[0] for part in ("upstream", "local")))
        found.append(("mistake_added_factors", added, sum(worked[0])))
    else:
        found.append(found.pop(1))  # one missing path is enough, if there are other mistakes
    return _distinct(sum(map(prod, worked)), found)


def _terms(side: Row) -> list[Math]:
    terms: list[list[Math]] = [[]]
    for item in side.items:
        if item == "+":
            terms.append([])
        else:
            terms[-1].append(item)
    return [x[0] if len(x) == 1 else row(*x) for x in terms]


def _marked(term: Math, part: str) -> list[Math]:
    return [x for x in walk(term) if isinstance(x, Marked) and x.part == part]


def _factors(term: Math) -> list[float]:
    return [x.value for x in walk(term) if isinstance(x, Number)]
