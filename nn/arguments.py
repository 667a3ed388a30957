"""Checks on sizes and hyperparameters, so that a slip is named where it is made."""

from math import inf
from numbers import Integral
from typing import Any

from stepgrad.autograd.machinery.errors import is_number


def whole_number(name: str, given: Any, least: int = 1) -> int:
    if not isinstance(given, Integral) or isinstance(given, bool) or int(given) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {given!r}")
    return int(given)


def non_negative(name: str, given: Any, below: float = inf) -> float:
    if not is_number(given) or not 0 <= given < below:
        bound = "" if below == inf else f" and below {below}"
        raise ValueError(f"{name} must be a finite number, 0 or more{bound}, not {given!r}")
    return float(given)


def positive(name: str, given: Any) -> float:
    if not is_number(given) or not 0 < given < inf:
        raise ValueError(f"{name} must be a finite number above 0, not {given!r}")
    return float(given)
