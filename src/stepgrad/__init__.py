"""stepgrad: scalar automatic differentiation that shows every step."""

from typing import TYPE_CHECKING

from stepgrad.autograd.derivatives.reverse_mode import grad, hessian, jacobian
from stepgrad.autograd.functions import assign, dot, elu, leaky_relu, pick, total, uniform
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import NumericalError, or_undefined
from stepgrad.autograd.machinery.lazy import lazy_names
from stepgrad.autograd.machinery.modes import no_grad
from stepgrad.autograd.more_rules import (
    atan,
    cosh,
    erfc,
    expm1,
    gelu,
    log1p,
    log2,
    log10,
    maximum,
    minimum,
    silu,
    sinh,
    softplus,
)
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.table import cos, exp, log, relu, sigmoid, sin, sqrt, tan, tanh
from stepgrad.autograd.value import Value, constant

if TYPE_CHECKING:
    from stepgrad import nn
    from stepgrad import strategies as strategies
    from stepgrad.autograd.checking import GradientMismatch, Inconclusive, check_grad, check_rule
    from stepgrad.autograd.checking.engines.engine_check import check_engine
    from stepgrad.autograd.checking.layer_check import check_backward
    from stepgrad.autograd.compiler import TraceError, jit
    from stepgrad.autograd.custom import define_op
    from stepgrad.autograd.derivatives.forward_mode import jvp
    from stepgrad.autograd.drawing import draw
    from stepgrad.autograd.teaching import explain, paths
    from stepgrad.autograd.teaching.symbolic import symbolic
    from stepgrad.homework import mark_homework, set_homework
    from stepgrad.lesson import Lesson
else:  # hidden from type checkers, which would take any misspelt name for one of these
    __getattr__ = lazy_names(
        globals(),
        {
            "nn": [],
            "strategies": [],
            "homework": ["mark_homework", "set_homework"],
            "lesson": ["Lesson"],
            "autograd.checking": ["GradientMismatch", "Inconclusive", "check_grad", "check_rule"],
            "autograd.checking.layer_check": ["check_backward"],
            "autograd.checking.engines.engine_check": ["check_engine"],
            "autograd.compiler": ["TraceError", "jit"],
            "autograd.custom": ["define_op"],
            "autograd.drawing": ["draw"],
            "autograd.derivatives.forward_mode": ["jvp"],
            "autograd.teaching": ["explain", "paths"],
            "autograd.teaching.symbolic": ["symbolic"],
        },
    )

__all__ = [
    "GradientMismatch",
    "Inconclusive",
    "Lesson",
    "NumericalError",
    "Scope",
    "TraceError",
    "Value",
    "assign",
    "atan",
    "check_backward",
    "check_engine",
    "check_grad",
    "check_rule",
    "constant",
    "cos",
    "cosh",
    "define_op",
    "dot",
    "draw",
    "elu",
    "erfc",
    "exp",
    "explain",
    "expm1",
    "gelu",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "leaky_relu",
    "log",
    "log1p",
    "log2",
    "log10",
    "mark_homework",
    "maximum",
    "minimum",
    "nn",
    "no_grad",
    "or_undefined",
    "paths",
    "pick",
    "relu",
    "set_homework",
    "sigmoid",
    "silu",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "symbolic",
    "tan",
    "tanh",
    "total",
    "uniform",
    "where",
]


def __dir__() -> list[str]:
    return __all__
