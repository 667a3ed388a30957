"""Reading the nodes of someone else's engine, whatever their attributes are called."""

from typing import Any

DATA = ("data", "value", "val", "_data", "_value", "_val", "number", "num", "scalar", "v", "x")
GRAD = ("grad", "gradient", "_grad", "_gradient", "derivative", "deriv", "adjoint", "grad_value")
INPUTS = ("prev", "children", "parents", "inputs", "operands", "previous", "child", "creator")
OPERATION = ("op", "operation", "operator", "oper")
LABEL = ("label", "name")


def as_number(held: Any) -> float | None:
    """A float from a Python or NumPy number, or an array of one; None from anything else."""
    try:
        held = held.item() if hasattr(held, "dtype") else held
        is_number = hasattr(held, "__float__") and not hasattr(held, "backward")
        return float(held) if is_number else None
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None


def data_of(node: Any) -> float | None:
    numbers = (as_number(getattr(node, name, None)) for name in DATA)
    return next((number for number in numbers if number is not None), None)


def grad_of(node: Any) -> float | None:
    held = next((getattr(node, name) for name in GRAD if hasattr(node, name)), None)
    return data_of(held) if isinstance(held, type(node)) else as_number(held)


def _held(node: Any, names: tuple[str, ...]) -> list[Any]:
    spellings = (prefix + name for name in names for prefix in ("_", ""))
    return [getattr(node, name) for name in spellings if hasattr(node, name)]


def text_of(node: Any, names: tuple[str, ...]) -> str:
    """Its `LABEL` or its `OPERATION`; empty if it has none."""
    texts = (getattr(held, "__name__", getattr(held, "name", held)) for held in _held(node, names))
    return next((text for text in texts if isinstance(text, str) and text), "")


def is_node(node: Any) -> bool:
    """Unlike a number or an array, it has a place for a gradient or for its inputs."""
    has_place = any(hasattr(node, name) for name in GRAD) or _held(node, INPUTS)
    return bool(has_place) and not hasattr(node, "dtype") and data_of(node) is not None


def inputs_of(node: Any) -> list[Any]:
    """Those in a set are sorted by what they show, so that every run gives the same order."""
    for held in _held(node, INPUTS) or getattr(node, "__dict__", {}).values():
        if isinstance(held, tuple | list | set | frozenset | dict):
            # Some engines keep each input in a pair with its local derivative.
            pairs = (entry if isinstance(entry, tuple | list) else [entry] for entry in held)
            if inputs := [x for pair in pairs for x in pair if is_node(x)]:
                return sorted(inputs, key=_shown) if isinstance(held, set | frozenset) else inputs
    return []


def _shown(node: Any) -> tuple[str, str, float | None]:
    return text_of(node, LABEL), text_of(node, OPERATION), data_of(node)
