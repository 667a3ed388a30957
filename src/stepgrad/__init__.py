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

# These load on first use, so that `import stepgrad` stays quick.
_LAZY = {
    "nn": "stepgrad.nn",
}

__all__ = [
    "NumericalError",
    "Scope",
    "Value",
    "assign",
    "constant",
    "cos",
    "dot",
    "elu",
    "erfc",
    "exp",
    "expm1",
    "gelu",
    "grad",
    "leaky_relu",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "nn",
    "no_grad",
    "or_undefined",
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
