"""What a user's function takes."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any


def positional_names(function: Callable[..., Any]) -> list[str]:
    return [p.name for p in _parameters(function) if p.kind <= p.POSITIONAL_OR_KEYWORD]


def required_count(function: Callable[..., Any]) -> int:
    """How many arguments it must be given by position."""
    parameters = _parameters(function)
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def takes_any_number(function: Callable[..., Any]) -> bool:
    return any(p.kind is p.VAR_POSITIONAL for p in _parameters(function))


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(signature(function).parameters.values())
    except ValueError:  # some functions written in C, such as math.hypot, have no signature
        return [Parameter("inputs", Parameter.VAR_POSITIONAL)]
