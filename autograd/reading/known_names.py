"""The names that a formula knows without being told."""

from stepgrad.autograd.machinery.base import RULES

PI = ("pi", "π", "Pi", "PI")
ALIASES = {"ln": "log", "max": "maximum", "min": "minimum", "sum": "total", "arctan": "atan"}
ALIASES |= {"σ": "sigmoid", "Σ": "total"}
_OWN = ("where", "softmax")  # the reader works these out itself
_UNLISTED = {"add", "sub", "mul", "truediv", "neg", "dot", "copy", "Σ"}


def function_named(typed: str) -> str | None:
    """The table's name for `ln`, `ReLU` or `LeakyReLU`; None if it is no function."""
    names = {**ALIASES, **{name: name for name in (*RULES, *_OWN) if name != "dot"}}
    if typed in names:
        return names[typed]
    return next((name for known, name in names.items() if _loose(known) == _loose(typed)), None)


def function_names() -> list[str]:
    return sorted({*RULES, *ALIASES, *_OWN} - _UNLISTED)


def _loose(name: str) -> str:
    return name.lower().replace("_", "")
