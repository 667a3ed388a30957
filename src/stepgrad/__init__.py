"""stepgrad: scalar automatic differentiation that shows every step."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepgrad.autograd.derivatives import grad
from stepgrad.autograd.functions import assign, dot, elu, leaky_relu, pick, total, uniform
from stepgrad.autograd.mode import no_grad
from stepgrad.autograd.rule import NumericalError, or_undefined, where
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.table import (
    cos,
    erfc,
    exp,
    expm1,
    gelu,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    sigmoid,
    silu,
    sin,
    softplus,
    sqrt,
    tan,
    tanh,
)
from stepgrad.autograd.value import Value, constant

if TYPE_CHECKING:
    from stepgrad import nn
    from stepgrad.autograd.checking import GradientMismatch, Inconclusive, check_grad, check_rule
    from stepgrad.autograd.compiler import TraceError, jit
    from stepgrad.autograd.custom import define_op
    from stepgrad.autograd.derivatives import hessian, jacobian
    from stepgrad.autograd.drawing import draw
    from stepgrad.autograd.forward_mode import jvp
    from stepgrad.autograd.teaching import explain, paths
    from stepgrad.nn.lesson import Lesson

# These load on first use, so that `import stepgrad` stays quick.
_LAZY = {
    "nn": "stepgrad.nn",
    "Lesson": "stepgrad.nn.lesson",
    "draw": "stepgrad.autograd.drawing",
    "explain": "stepgrad.autograd.teaching",
    "paths": "stepgrad.autograd.teaching",
    "check_grad": "stepgrad.autograd.checking",
    "check_rule": "stepgrad.autograd.checking",
    "GradientMismatch": "stepgrad.autograd.checking",
    "Inconclusive": "stepgrad.autograd.checking",
    "jit": "stepgrad.autograd.compiler",
    "TraceError": "stepgrad.autograd.compiler",
    "define_op": "stepgrad.autograd.custom",
    "jvp": "stepgrad.autograd.forward_mode",
    "jacobian": "stepgrad.autograd.derivatives",
    "hessian": "stepgrad.autograd.derivatives",
}

__all__ = [
    "GradientMismatch",
    "Inconclusive",
    "Lesson",
    "NumericalError",
    "Scope",
    "TraceError",
    "Value",
    "assign",
    "check_grad",
    "check_rule",
    "constant",
    "cos",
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
    "maximum",
    "minimum",
    "nn",
    "no_grad",
    "or_undefined",
    "paths",
    "pick",
    "relu",
    "sigmoid",
    "silu",
    "sin",
    "softplus",
    "sqrt",
    "tan",
    "tanh",
    "total",
    "uniform",
    "where",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'stepgrad' has no attribute {name!r}")
    module = import_module(_LAZY[name])
    globals()[name] = module if name == "nn" else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
