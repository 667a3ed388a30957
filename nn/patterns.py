"""The generated data sets before their noise is added, as plain lists: they need no NumPy."""

from collections.abc import Iterator
from math import cos, pi, sin

Pattern = list[tuple[list[float], float]]  # each sample's inputs and its target


def xor(n: int) -> Pattern:
    corners = (divmod(at % 4, 2) for at in _count(n))
    return [([first, second], first ^ second) for first, second in corners]


def moons(n: int) -> Pattern:
    arcs = ((y, cos(pi * along), sin(pi * along)) for y, along in _arms(n, 2))
    return [([1 - across, 0.5 - up] if y else [across, up], y) for y, across, up in arcs]


def circles(n: int) -> Pattern:
    return [(_polar(0.5 if y else 1.0, along), y) for y, along in _arms(n, 2)]


def spirals(n: int, classes: int = 2, turns: float = 1.0) -> Pattern:
    if classes < 1:
        raise ValueError(f"spirals need at least one class, not {classes}")
    arms = _arms(n, classes)
    return [(_polar(0.15 + 0.85 * along, turns * along + y / classes), y) for y, along in arms]


def sine(n: int) -> Pattern:
    xs = (pi if 0 < at == n - 1 else at * (2 * pi / max(n - 1, 1)) - pi for at in _count(n))
    return [([x], sin(x)) for x in xs]


def _count(n: int) -> range:
    if n < 1:
        raise ValueError(f"a data set needs at least one sample, not {n}")
    return range(n)


def _arms(n: int, classes: int) -> Iterator[tuple[int, float]]:
    """Each sample's class, taking turns, and how far along its class's curve it lies (0 to 1)."""
    for at in _count(n):
        step, y = divmod(at, classes)
        yield y, (step + 0.5) / len(range(y, n, classes))


def _polar(radius: float, turns: float) -> list[float]:
    return [radius * cos(2 * pi * turns), radius * sin(2 * pi * turns)]
