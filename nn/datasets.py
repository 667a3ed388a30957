"""Small generated data sets, and the split into training and test rows.

Each generator gives NumPy arrays `X` (one row per sample) and `y`. Classes are 0, 1, ...; the
same `seed` gives the same data, and `seed=None` gives new data on every call.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.nn import patterns

Data = tuple[NDArray[np.float64], NDArray[Any]]


def xor(n: int = 4, noise: float = 0.0, seed: int | None = 0) -> Data:
    """The corners of the unit square in turn; the class is 1 where exactly one input is."""
    return _blurred(patterns.xor(n), noise, seed)


def moons(n: int = 100, noise: float = 0.1, seed: int | None = 0) -> Data:
    """Two half circles that hook into each other."""
    return _blurred(patterns.moons(n), noise, seed)


def circles(n: int = 100, noise: float = 0.08, seed: int | None = 0) -> Data:
    """A ring of radius 1 (class 0) around a ring of radius 0.5 (class 1)."""
    return _blurred(patterns.circles(n), noise, seed)


def spirals(
    n: int = 200, noise: float = 0.03, seed: int | None = 0, *, classes: int = 2, turns: float = 1.0
) -> Data:
    """One arm per class, winding outwards `turns` times."""
    return _blurred(patterns.spirals(n, classes, turns), noise, seed)


def sine(n: int = 100, noise: float = 0.1, seed: int | None = 0) -> Data:
    """One period of sin(x) from -pi to pi, for regression. `X` has one column."""
    X, y = _arrays(patterns.sine(n))
    return X, y + np.random.default_rng(seed).normal(0, noise, n)


def train_test_split(
    X: Any, y: Any, test_size: float = 0.2, *, stratify: bool = False, seed: int | None = 0
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """`X_train, X_test, y_train, y_test`. `stratify` keeps each class's share in both parts."""
    X, y = np.asarray(X), np.asarray(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} rows, but y has {len(y)}")
    train, test = split_rows(y, test_size, stratify=stratify, seed=seed)
    return X[train], X[test], y[train], y[test]


def split_rows(
    y: NDArray[Any], test_size: float, *, stratify: bool, seed: int | None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions of the training rows and of the test rows, both shuffled."""
    if not 0 < test_size < 1:
        raise ValueError(f"the test size is a share between 0 and 1, not {test_size}")
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))
    classes = np.unique(y, axis=0, return_inverse=True)[1] if stratify else np.zeros(len(y), int)
    classes = classes.reshape(-1)[order]
    # Space each class's rows evenly from 0 to 1, so that any cut takes the same share of each.
    place = np.empty(len(y))
    for label, size in enumerate(np.bincount(classes)):
        place[classes == label] = (np.arange(size) + 0.5) / size
        place[np.flatnonzero(classes == label)[-1]] = np.inf  # every class is trained on
    spare = np.isfinite(place).sum()
    if not spare:
        raise ValueError("there are too few rows to hold any out: each class needs one to train on")
    held = np.zeros(len(y), bool)
    held[np.argsort(place, kind="stable")[: np.clip(round(test_size * len(y)), 1, spare)]] = True
    return order[~held], order[held]


def _arrays(pattern: patterns.Pattern) -> Data:
    rows, targets = zip(*pattern, strict=True)
    return np.array(rows, float), np.array(targets)


def _blurred(pattern: patterns.Pattern, noise: float, seed: int | None) -> Data:
    X, y = _arrays(pattern)
    return X + np.random.default_rng(seed).normal(0, noise, X.shape), y
