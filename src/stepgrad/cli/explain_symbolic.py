"""`stepgrad explain` without numbers: the gradients as formulas."""

import argparse
import json
from collections.abc import Sequence

from stepgrad.autograd.derivatives.expressions import Expression, replaced, symbol
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import following, in_force
from stepgrad.autograd.notation.gradients import GradientSymbols
from stepgrad.autograd.notation.tree import Math, Name, row
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.notation.writing import written
from stepgrad.autograd.reading.tokens import plain
from stepgrad.autograd.teaching.symbolic import gradient_formulas
from stepgrad.formula.unknowns import Unknowns


def formulas_output(formula: Unknowns, arguments: argparse.Namespace, say: Words) -> str:
    for option in ("output", "lr", "mode", "table"):
        if getattr(arguments, option) not in (None, False, "reverse"):
            first = next(iter(formula.variables))
            raise ValueError(
                f"--{option} needs numbers, and {first} has no value; give it one, as in {first}=1"
            )
    wanted = [plain(arguments.wrt).strip()] if arguments.wrt else [*formula.variables]
    data = [plain(name).strip() for name in arguments.data]
    if unknown := next((x for x in (*wanted, *data) if x not in formula.variables), None):
        known = ", ".join(formula.variables)
        raise ValueError(f"there is no variable {unknown}; the variables are {known}")
    wanted = [name for name in wanted if name not in data]
    with following(in_force()._replace(written=formula.written)):
        return _json(formula, wanted) if arguments.json else _text(formula, wanted, say)


def _json(formula: Unknowns, variables: Sequence[str]) -> str:
    from stepgrad.autograd.derivatives.to_sympy import sympy_text

    found = gradient_formulas(formula.output, [formula.variables[x] for x in variables])
    return json.dumps({"formulas": dict(zip(variables, map(sympy_text, found), strict=True))})


def _text(formula: Unknowns, variables: Sequence[str], say: Words) -> str:
    """The statements, and then each gradient in their names."""
    taken = {*formula.variables, *formula.named}
    free = next(x for x in (say("out") + "′" * n for n in range(len(taken) + 1)) if x not in taken)
    output = Name(formula.name or free)
    statements = {**formula.named, output.text: formula.output}
    names: dict[Expression, Expression] = {}
    by = [formula.variables[x] for x in variables]
    inner = {x: symbol(Name(name)) for name, x in reversed(formula.named.items()) if x.parts}
    gradients = gradient_formulas(formula.output, by, inner)

    lines = []
    for name, x in statements.items():
        lines.append(_line(Name(name), replaced(x, names)))
        if x.parts:
            names.setdefault(x, symbol(Name(name)))
    symbols = GradientSymbols(in_force().notation or "partial", output, map(Name, taken))
    lines += ["", *(_line(symbols.of(x.key), g) for x, g in zip(by, gradients, strict=True))]
    return "\n".join([*lines, "", say("formulas_note", name=next(iter(formula.variables)))])


def _line(left: Math, x: Expression) -> str:
    return math_text(row(left, "=", written(x)))
