"""A `Layer`: a user's forward and backward on NumPy arrays, made safe to call again and again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.checking.numerical import (
    EPSILON,
    SAFETY,
    UNKNOWN,
    Estimate,
    Verdict,
    five_points,
)
from stepgrad.autograd.checking.precision import EPSILON_32
from stepgrad.autograd.machinery.errors import MATH_ERRORS
from stepgrad.autograd.machinery.signatures import (
    required_count,
)

Array = NDArray[Any]
Index = tuple[int, ...]

STEPS = (1e-5, 1e-3, 0.019, 0.29)  # as fractions of the entry that is nudged
TOLERANCE = 1e-4  # courses put a 1e-8 in the forward's log or root, and none in the backward's
TOLERANCE_32 = 3e-3


@dataclass(frozen=True)
class Layer:
    forward: Callable[..., Any]
    backward: Callable[..., Any]
    inputs: tuple[Any, ...]
    seed: int

    def replacing(self, changed: dict[int, Any]) -> Layer:
        inputs = tuple(changed.get(i, x) for i, x in enumerate(self.inputs))
        return Layer(self.forward, self.backward, inputs, self.seed)

    def call(self, function: Callable[..., Any], *first: Any) -> Any:
        """On copies, which it may overwrite, and with the same dropout mask every time."""
        np.random.seed(self.seed)
        return function(*deepcopy((*first, *self.inputs)))

    def output(self) -> Array:
        found = self.call(self.forward)
        out = np.array(found[0] if isinstance(found, tuple) else found)
        if out.dtype.kind not in "fiub":
            raise TypeError(f"forward must return an array or a number, not {type(found).__name__}")
        return out

    def gradients(self, upstream: Array, changed: dict[int, Any] | None = None) -> list[Any]:
        """What backward returns, as a list. Forward runs first, as it may store what it needs."""
        found = self.call(self.forward)
        if isinstance(found, tuple) and len(found) == 2 and required_count(self.backward) == 2:
            grads = self.backward(upstream.copy()[()], found[1])
        else:
            grads = self.replacing(changed or {}).call(self.backward, upstream[()])
        return list(grads) if isinstance(grads, (tuple, list)) else [grads]

    def nudged(self, position: int, index: Any, step: Array | float) -> Array:
        moved = np.array(self.inputs[position], float)
        moved[index] += step
        try:
            return self.replacing({position: moved[()]}).output().astype(float)
        except (*MATH_ERRORS, AssertionError):  # outside its domain
            return np.array(np.nan)


@dataclass(frozen=True)
class Entry:
    """One entry of one gradient, beside the numerical one."""

    index: Index
    verdict: Verdict
    claimed: float
    numerical: Estimate  # its error includes the tolerance


@dataclass(frozen=True)
class Probe:
    """Measures the gradient of sum(upstream * output), which is what backward should give."""

    layer: Layer
    out: Array
    upstream: Array
    single: bool  # whether float32 is at work

    def terms(self, position: int, index: Index, step: float) -> Array:
        """What each output contributes to this entry of the gradient."""
        above, below = (self.layer.nudged(position, index, h) for h in (step, -step))
        return np.asarray(self.upstream * (above - below) / (2 * step))

    def suspect(self, position: int, claimed: Array, rng: np.random.Generator) -> int:
        """An entry that is wrong, if any is: nudge half of them at once, and halve again."""
        x = np.asarray(self.layer.inputs[position])
        steps = rng.normal(size=x.size) * (abs(x).mean() or 1) * STEPS[self.single]

        def gap(part: Array) -> float:
            at = np.unravel_index(part, x.shape)
            above, below = (self.layer.nudged(position, at, h) for h in (steps[part], -steps[part]))
            change = np.sum(self.upstream * (above - below)) / 2
            return float(abs(change - claimed[at] @ steps[part]))

        part = np.arange(x.size)
        while len(part) > 1:
            part = max(np.array_split(part, 2), key=gap)
        return int(part[0])

    def entries(self, position: int, claimed: Array, indices: Sequence[Index]) -> list[Entry]:
        x = np.asarray(self.layer.inputs[position])
        least = float(np.sqrt(np.mean(x**2))) / 10 or 1.0
        typical = float(np.mean(abs(np.nan_to_num(claimed, posinf=0, neginf=0))))
        return [
            self._entry(position, i, float(claimed[i]), max(abs(float(x[i])), least), typical)
            for i in indices
        ]

    def _entry(self, position: int, at: Index, claimed: float, scale: float, usual: float) -> Entry:
        epsilon, tolerance = (EPSILON_32, TOLERANCE_32) if self.single else (EPSILON, TOLERANCE)
        size = float(np.linalg.norm(self.upstream * self.out))
        noise, estimates = epsilon * size, []

        def change(by: float) -> float:
            return float(np.sum(self.upstream * (self.layer.nudged(position, at, by) - self.out)))

        for step in (fraction * scale for fraction in STEPS[self.single :]):
            slope, bend = five_points(change, 0.0, step, 0.0)
            if not np.isfinite(slope + bend):
                break
            noise = max(noise, bend)  # a kink shows as a bend, and so does round-off
            slack = tolerance * (abs(slope) + usual / 10)
            estimates.append(Estimate(slope, SAFETY * noise / step + slack, step))
            if abs(slope - claimed) <= slack:
                return Entry(at, Verdict.AGREES, claimed, estimates[-1])
        best = min(estimates, key=lambda e: e.error, default=UNKNOWN)
        if best.allows(claimed):  # such as the gradient, 0, of a bias before batch norm
            is_flat = best.error * scale <= 1e3 * epsilon * size and best.allows(0)
            return Entry(at, Verdict.FLAT if is_flat else Verdict.UNSURE, claimed, best)
        if np.isfinite(claimed):
            supported = any(e.allows(claimed) and not e.allows(best.slope) for e in estimates)
            excused = supported or not abs(claimed - best.slope) > 2 * best.error
        else:
            excused = not best.error <= 10 * tolerance * (abs(best.slope) + usual + size / scale)
        return Entry(at, Verdict.UNSURE if excused else Verdict.WRONG, claimed, best)
