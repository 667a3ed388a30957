"""Reading a user's function as a formula, by running it on symbols that have numbers.

`math.sin` takes no symbol, so we run a copy of the function that sees stand-ins for `math` and
NumPy. The user's own function and its module are left as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from inspect import unwrap
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from stepgrad.autograd.derivatives.expressions import Expression, applied, lifted, symbol
from stepgrad.autograd.machinery.base import BUILT_IN
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.notation.writing import written
from stepgrad.autograd.rule import Rule

LARGEST = 300  # parts of a formula, written out
_LIBRARIES = ("math", "numpy")
_ALSO_CALLED = {"power": "pow", "arctan": "atan", "fabs": "abs", "absolute": "abs"}


def read(
    function: Callable[..., Any], names: Sequence[str], numbers: Sequence[float], position: int = 0
) -> Expression | None:
    """The formula of the branch that these numbers take; of the result at `position` if several."""
    symbols = [symbol(Name(name), x) for name, x in zip(names, numbers, strict=True)]
    try:
        found = _stand_in(unwrap(function))(*symbols)
        formula = lifted(found[position] if isinstance(found, (tuple, list)) else found)
    except Exception:  # code written for floats alone can fail in any way
        return None
    return formula if formula.size <= LARGEST and formula.number is not None else None


def text(formula: Expression) -> str:
    return math_text(written(formula))


def shape(formula: Expression) -> Any:
    """What stays the same from point to point."""
    if formula.parts:
        return formula.op, *map(shape, formula.parts)
    return formula.number if formula.is_fixed else formula.key


def _stand_in(thing: Any) -> Any:
    if isinstance(thing, ModuleType):
        return _Library(thing) if thing.__name__ in _LIBRARIES else thing
    home = (getattr(thing, "__module__", None) or type(thing).__module__).partition(".")[0]
    if callable(thing) and home in _LIBRARIES:
        return partial(_call, thing)
    if isinstance(thing, FunctionType) and home != "stepgrad":
        return lambda *args, **keywords: _copy(thing)(*args, **keywords)
    return thing


class _Library:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _copy(function: FunctionType) -> FunctionType:
    known = function.__globals__
    seen = {name: _stand_in(known[name]) for name in _names(function.__code__) if name in known}
    cells = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
    seen.setdefault("float", lambda x: x if isinstance(x, Expression) else float(x))
    twin = FunctionType(function.__code__, seen, None, function.__defaults__, cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _names(code: CodeType) -> list[str]:
    inner = [name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x)]
    return [*code.co_names, *inner]


def _call(function: Callable[..., Any], *inputs: Any) -> Any:
    if not any(isinstance(x, Expression) for x in inputs):
        return function(*inputs)
    known = BUILT_IN.get(_ALSO_CALLED.get(function.__name__, function.__name__))
    return applied(known if known and known.arity == len(inputs) else _measured(function), *inputs)


@lru_cache
def _measured(function: Callable[..., Any]) -> Rule:
    """A function that the table lacks, such as asin, with numerical derivatives."""

    def forward(*xs: float) -> float:
        return float(function(*xs))

    def slope(xs: tuple[float, ...], i: int) -> float:
        step = 1e-6 * (abs(xs[i]) or 1)
        above, below = (forward(*xs[:i], xs[i] + h, *xs[i + 1 :]) for h in (step, -step))
        return (above - below) / (2 * step)

    def partials(out: float, *xs: float) -> list[float]:
        return [slope(xs, i) for i in range(len(xs))]

    return Rule(function.__name__, forward, partials, arity=None)
