"""An `Expression` as SymPy's. It is built from SymPy's objects: no text is ever parsed."""

from __future__ import annotations

import inspect
import math
import operator
from functools import partial
from typing import Any

import sympy

from stepgrad.autograd import more_rules, table
from stepgrad.autograd.derivatives.expressions import (
    TESTS,
    Expression,
    NoFormula,
    applied,
    in_order,
    lifted,
    replaced,
    require_short,
)
from stepgrad.autograd.derivatives.tidying import HIGHEST, SUMS, exact
from stepgrad.autograd.rule import Rule

MAX_NESTED_CHOICES = 3  # in one comparison; each doubles its cases
_PLAIN = (*SUMS, table.mul, table.truediv, table.neg, table.total)
_HYPERBOLIC = ("tanh", "sinh", "cosh")  # the slowest for SymPy to check
_CONSTANTS = {
    math.pi: sympy.pi,
    math.log(2): sympy.log(2),
    math.log(10): sympy.log(10),
    math.sqrt(2): sympy.sqrt(2),
    math.sqrt(2 * math.pi): sympy.sqrt(2 * sympy.pi),
    2 / math.sqrt(math.pi): 2 / sympy.sqrt(sympy.pi),
}
_ARITHMETIC: dict[Rule | str, Any] = {
    **{table.add: sympy.Add, table.total: sympy.Add, table.mul: sympy.Mul, table.power: sympy.Pow},
    **{table.sub: operator.sub, table.truediv: operator.truediv, table.neg: operator.neg},
}
# Each of these takes `evaluate`.
_OWN: dict[str, Any] = {
    **{"<": sympy.Lt, "≤": sympy.Le, ">": sympy.Gt, "≥": sympy.Ge},
    **{"and": sympy.And, "or": sympy.Or, "xor": sympy.Xor, "not": sympy.Not},
    **{"abs": sympy.Abs, "maximum": sympy.Max, "minimum": sympy.Min},
    "relu": partial(sympy.Max, 0),
    "where": lambda test, a, b, **how: sympy.Piecewise((a, test), (b, True), **how),
    "expm1": lambda x, **how: sympy.exp(x, **how) - 1,
    "log1p": lambda x, **how: sympy.log(1 + x, **how),
    "log2": lambda x, **how: sympy.log(x, **how) / sympy.log(2),
    "log10": lambda x, **how: sympy.log(x, **how) / sympy.log(10),
}


def to_sympy(x: Expression) -> Any:
    """Its symbols' keys are their names."""
    done: dict[Expression, Any] = {}
    nesting: dict[Expression, int] = {}  # how many functions stand inside one another
    hidden: dict[Any, Any] = {}  # a deep call is a plain symbol while SymPy does arithmetic
    top = require_short(_spelled(x, {}))
    for part in in_order(top):
        cost = 0 if part.op in _PLAIN else 2 if getattr(part.op, "name", "") in _HYPERBOLIC else 1
        nesting[part] = max((nesting[p] + cost for p in part.parts), default=0)
        if not part.parts:
            done[part] = sympy.Symbol(str(part.key)) if part.op == "symbol" else _number(part)
            continue
        # SymPy's own checks take time that doubles with each function inside another.
        is_quick = nesting[part] <= 2 and part.size < 60
        inputs = [done[p] for p in part.parts]
        # It would work out 2 to the power of a whole 10⁹ in full.
        if part.op is table.power and abs(part.parts[1].number or 0) > (HIGHEST if is_quick else 4):
            inputs[1] = sympy.Float(part.parts[1].number)
        if part.op in _ARITHMETIC:
            done[part] = _ARITHMETIC[part.op](*inputs)
            continue
        function = _OWN[part.op] if isinstance(part.op, str) else _counterpart(part.op)
        found = function(*(_restored(each, hidden) for each in inputs), evaluate=is_quick)
        done[part] = found if is_quick or part.op in TESTS else sympy.Dummy()
        hidden[done[part]] = found
    return _restored(done[top], hidden)


def _restored(x: Any, hidden: dict[Any, Any]) -> Any:
    """`x` with each hidden call put back, unseen by SymPy's checks."""
    if x not in hidden:
        is_arithmetic = x.is_Add or x.is_Mul or x.is_Pow or x.is_Function
        args = tuple(_restored(arg, hidden) for arg in x.args) if is_arithmetic else x.args
        hidden[x] = x if args == x.args else x.func(*args, evaluate=False)
    return hidden[x]


def _spelled(top: Expression, done: dict[Expression, Expression]) -> Expression:
    """In operations that SymPy has."""
    for x in in_order(top):
        if x in done:
            continue
        parts = [done[part] for part in x.parts]
        if x.op is more_rules.choose and parts[0].op not in TESTS:
            parts[0] = parts[0] > 0
        if not parts:
            found = x
        elif isinstance(x.op, str):
            found = _without_choices(applied(x.op, *parts))
        else:
            found = (
                applied(x.op, *parts) if _counterpart(x.op) else _spelled(_body(x.op, parts), done)
            )
        done[x] = done[found] = require_short(found)
    return done[top]


def _body(rule: Rule, parts: list[Expression]) -> Expression:
    try:
        return lifted(inspect.unwrap(rule.textbook_forward)(*parts))
    except Exception:  # a user's rule written for floats alone can fail in any way
        raise NoFormula(
            f"{rule.name} has no formula, because its forward works only on numbers; "
            "write it with operators, where() and stepgrad's functions"
        ) from None


def _without_choices(test: Expression) -> Expression:
    """where(c, a, b) > 0 as (c and a > 0) or (not c and b > 0), which SymPy can hold as it is."""
    choices = [x for x in in_order(test) if x.op is more_rules.choose]
    if len(choices) > MAX_NESTED_CHOICES:
        raise NoFormula(
            f"a comparison here depends on {len(choices)} other choices between branches, "
            f"and the limit for formulas is {MAX_NESTED_CHOICES}"
        )
    if not choices:
        return test
    holds, *branches = choices[-1].parts
    yes, no = (_without_choices(replaced(test, {choices[-1]: x})) for x in branches)
    return applied("or", holds & yes, ~holds & no)


def _counterpart(rule: Rule) -> Any:
    name = rule.name if rule.is_built_in else ""
    is_from_math = getattr(rule.textbook_forward, "__module__", "") == "math"
    found = getattr(sympy, rule.textbook_forward.__name__, None) if is_from_math else None
    return _ARITHMETIC.get(rule) or _OWN.get(name, found)


def _number(x: Expression) -> Any:
    number = x.number or 0.0
    if abs(number) in _CONSTANTS:
        return _CONSTANTS[abs(number)] * (1 if number > 0 else -1)
    fraction = exact(number)
    if fraction is None or fraction.denominator > 1000:
        return sympy.Float(number, 17)
    return sympy.Rational(fraction.numerator, fraction.denominator)


class _Printer(sympy.StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, x: Any) -> str:
        """`gamma`, `E` or `lambda` would be read back as something else."""
        name: str = x.name
        is_plain = name[0].isalpha() and name.isascii() and (name[1:].isdigit() or len(name) == 1)
        return name if is_plain and not hasattr(sympy, name) else f"Symbol({name!r})"


def sympy_text(x: Expression) -> str:
    """Text that `sympy.sympify` reads back."""
    return str(_Printer({"order": "none"}).doprint(to_sympy(x)))
