"""The operations that an engine may have, each way of writing them, and where to try them."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import pi, sqrt
from typing import Any

from stepgrad.autograd import functions, more_rules, table

Function = Callable[..., Any]
Point = tuple[float, ...]
Numbers = tuple[float, ...]

# Simplest first, since the first that fails is the one shown. None is at a kink.
ANYWHERE: Numbers = (2.0, -3.0, 0.5, -0.7, 1.0, 7.5, 0.0)
NOT_ZERO: Numbers = ANYWHERE[:-1]
POSITIVE: Numbers = (2.0, 3.0, 0.5, 1.0, 7.5)
PAIRS = ((2.0, 3.0), (-3.0, 2.0), (0.5, -1.5), (-2.0, -0.7), (3.0, 3.0), (0.0, 2.0))


@dataclass(frozen=True, eq=False)
class Form:
    """One way to write an operation: `x - y`, `x - 2` and `2 - x` are three.

    method     what Python calls for it
    template   its source text, with a {} for each operand that is a node
    apply      does it to the engine's nodes
    meanings   what it may rightly compute, on stepgrad's Values, by name; the usual one first
    points     the numbers to try it at
    reverse    the same with its operands exchanged
    """

    method: str
    template: str
    apply: Function
    meanings: dict[str, Function]
    points: tuple[Point, ...]
    reverse: Function | None = None

    @property
    def arity(self) -> int:
        return len(self.points[0])

    @property
    def text(self) -> str:
        return self.template.format("x", "y")

    @property
    def reference(self) -> Function:
        return next(iter(self.meanings.values()))

    @property
    def has_number(self) -> bool:
        return self.arity == 1 and self.reverse is not None

    def meaning(self, name: str) -> "Form":
        return replace(self, meanings={name: self.meanings[name]})


def _alone(numbers: tuple[float, ...]) -> tuple[Point, ...]:
    return tuple((x,) for x in numbers)


def _right(function: Function, number: float) -> Function:
    return lambda x: function(x, number)


def _swapped(function: Function) -> Function:
    return lambda a, b: function(b, a)


OPERATORS = {"add": "+", "mul": "*", "sub": "-", "truediv": "/", "pow": "**"}
EXPONENTS: dict[float, Numbers] = {2: (3.0, *ANYWHERE), 3: ANYWHERE, 1: NOT_ZERO, 0: NOT_ZERO}
EXPONENTS |= {-1: NOT_ZERO, -2: NOT_ZERO, 0.5: POSITIVE, -1.5: POSITIVE}


def operator_forms(name: str) -> Iterator[Form]:
    """Between two nodes, then with plain numbers on the right, then on the left."""
    sign, function = OPERATORS[name], getattr(operator, name)
    pairs: tuple[Point, ...] = PAIRS if name == "truediv" else (*PAIRS, (2.0, 0.0))
    rights: dict[Any, Any] = dict.fromkeys((3, -1.5), (2.0, -0.7, 0.0))
    lefts: dict[Any, Any] = dict.fromkeys((3, -1.5), (2.0, -0.7))
    if name == "pow":
        pairs = tuple(pair for pair in pairs if pair[0] > 0)
        rights, lefts = EXPONENTS, dict.fromkeys((3, 0.5), (2.0, -0.7, 0.0))
    both = f"{{}} {sign} {{}}"
    yield Form(f"__{name}__", both, function, {"": function}, pairs, _swapped(function))
    for number, xs in rights.items():
        apply, text = _right(function, number), both.format("{}", number)
        yield Form(f"__{name}__", text, apply, {"": apply}, _alone(xs), partial(function, number))
    for number, xs in lefts.items():
        apply, text = partial(function, number), both.format(number, "{}")
        yield Form(f"__r{name}__", text, apply, {"": apply}, _alone(xs), _right(function, number))


def _gelu_by_tanh(x: Any) -> Any:
    return 0.5 * x * (1 + table.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))


_LOGS: dict[str, Function] = {"": table.log, "base 10": more_rules.log10, "base 2": more_rules.log2}
_SLOPES = (0.01, 0.1, 0.2, 0.3, 0.25, 0.5, 0.05, 0.03, 0.02, 0.001)

# By a method's name, in lower case and without underscores: its meanings, and where to try it.
FUNCTIONS: dict[str, tuple[dict[str, Function], tuple[float, ...]]] = {
    "neg": ({"": operator.neg}, ANYWHERE),
    "abs": ({"": abs}, NOT_ZERO),
    "exp": ({"": table.exp}, ANYWHERE),
    "log": (_LOGS, POSITIVE),
    "ln": ({"": table.log}, POSITIVE),
    "log2": ({"": more_rules.log2}, POSITIVE),
    "log10": ({"": more_rules.log10}, POSITIVE),
    "sqrt": ({"": table.sqrt}, POSITIVE),
    "square": ({"": lambda x: x * x}, (3.0, *ANYWHERE)),
    "sin": ({"": table.sin}, ANYWHERE),
    "cos": ({"": table.cos}, ANYWHERE),
    "tan": ({"": table.tan}, ANYWHERE),
    "atan": ({"": more_rules.atan}, ANYWHERE),
    "sinh": ({"": more_rules.sinh}, ANYWHERE),
    "cosh": ({"": more_rules.cosh}, ANYWHERE),
    "tanh": ({"": table.tanh}, ANYWHERE),
    "sigmoid": ({"": table.sigmoid}, ANYWHERE),
    "softplus": ({"": more_rules.softplus}, ANYWHERE),
    "silu": ({"": more_rules.silu}, ANYWHERE),
    "swish": ({"": more_rules.silu}, ANYWHERE),
    "relu": ({"": table.relu}, (*NOT_ZERO, 0.01, -0.01, 100.0)),
    "leakyrelu": ({f"slope {s}": _right(functions.leaky_relu, s) for s in _SLOPES}, NOT_ZERO),
    "elu": ({f"alpha {a}": _right(functions.elu, a) for a in (1.0, *_SLOPES)}, NOT_ZERO),
    "gelu": ({"": more_rules.gelu, "the approximation by tanh": _gelu_by_tanh}, ANYWHERE),
}


def plain_name(method: str) -> str:
    return method.replace("_", "").lower()


def function_form(method: str) -> Form:
    meanings, xs = FUNCTIONS[plain_name(method)]
    special: dict[str, tuple[str, Function]] = {
        "__neg__": ("-{}", operator.neg),
        "__abs__": ("abs({})", abs),
    }
    template, apply = special.get(method, (f"{{}}.{method}()", operator.methodcaller(method)))
    return Form(method, template, apply, meanings, _alone(xs))


def spelled_form(method: str, name: str) -> Form:
    """`x.mul(y)`, or `x.pow(3)`, in place of the operator `name`."""
    between, _, cubed, *_ = operator_forms(name)
    if name == "pow":
        apply: Function = operator.methodcaller(method, 3)
        return replace(cubed, method=method, template=f"{{}}.{method}(3)", apply=apply)
    template = f"{{}}.{method}({{}})"
    return replace(
        between, method=method, template=template, apply=lambda x, y: getattr(x, method)(y)
    )
