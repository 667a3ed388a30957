"""How a failed check reports itself: in words, and as a plot of the two derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite, isnan, nan
from os import PathLike
from typing import TYPE_CHECKING, Any

from stepgrad.autograd.checking.claim import Sample, probing
from stepgrad.autograd.checking.numerical import Curve, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class GradientMismatch(AssertionError):
    """A derivative differs from the numerical one by more than its error can explain.

    inputs     the point at which it does
    position   which input the derivative is by, from 0
    order      1, or 2 for a second derivative
    claimed    the derivative by the rule or the backward pass
    numerical  the numerical derivative
    mistake    the likely cause
    """

    inputs: tuple[float, ...]
    position: int
    order: int
    claimed: float
    numerical: float
    mistake: str
    plotted: tuple[Sample, str, str]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Both derivatives around the failing input; saved if `path` is given."""
        from matplotlib import pyplot

        if not hasattr(self, "plotted"):
            raise ValueError("there is no failing input to plot")
        sample, derivative, argument = self.plotted
        function, claim = sample.claim.curves(sample.point)
        x = self.inputs[self.position]
        with probing():
            xs = _window(function, x)
            estimates = [estimate(function, t) for t in xs]
            claimed = [claim(t) for t in xs]
        limit = 1e-3 * abs(self.numerical)
        numerical = [e.slope if e.sharp or e.error <= limit + 1e-9 else nan for e in estimates]

        figure, axes = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
        pyplot.close(figure)  # or a notebook would show it twice
        axes.plot(xs, numerical, color="#56B4E9", linewidth=4, label="numerical")
        axes.plot(xs, claimed, "--", color="#D55E00", linewidth=2, label="claimed")
        axes.plot([x, x], [self.numerical, self.claimed], "ko:", label=f"{argument} = {x:g}")
        # Neither a pole nor a claim that runs off must flatten the difference at x.
        true = sorted(filter(isfinite, numerical))
        trimmed = true[len(true) // 50 : -len(true) // 50]
        shown = [*trimmed, *filter(isfinite, [self.numerical, self.claimed])]
        (low, high), span = axes.get_ylim(), max(shown) - min(shown)
        if high - low > 4 * span > 0:
            axes.set_ylim(min(shown) - span / 2, max(shown) + span / 2)
        axes.set_xlabel(argument, parse_math=False)
        axes.set_title(derivative, parse_math=False)
        axes.grid(alpha=0.3)
        axes.legend()
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def __reduce__(self) -> tuple[Any, ...]:
        # The plot needs the user's functions, which pickle cannot carry to another process.
        return type(self), self.args, {k: v for k, v in vars(self).items() if k != "plotted"}


class Inconclusive(GradientMismatch):
    """Too few points could be judged to call the rule right."""


def mismatch(sample: Sample, name: str, names: Sequence[str], mistake: str) -> GradientMismatch:
    claim, numerical = sample.claim, sample.numerical
    argument = names[claim.position]
    derivative = f"d {name} / d {argument}"
    if claim.tied is not None:
        derivative += f" + d {name} / d {names[claim.tied]}"
    if claim.order == 2:
        derivative = f"second derivative of {name} by {names[claim.of]} and {argument}"
    at = [f"{label} = {x!r}" for label, x in zip(names, sample.point, strict=True)]
    error = GradientMismatch(
        f"{derivative} is wrong at {', '.join(at if len(at) <= 8 else [at[claim.position]])}\n"
        f"  argument:       {argument} (input {claim.position + 1} of {len(names)})\n"
        f"  claimed:        {'undefined' if isnan(sample.claimed) else f'{sample.claimed:.10g}'}\n"
        f"  numerical:      {numerical.slope:.10g} (± {numerical.error:.1g})\n"
        f"  likely mistake: {mistake}"
    )
    error.inputs, error.position, error.order = sample.point, claim.position, claim.order
    error.claimed, error.numerical, error.mistake = sample.claimed, numerical.slope, mistake
    error.plotted = sample, derivative, argument
    return error


def _window(function: Curve, x: float) -> list[float]:
    """A range around `x`, narrowed until the function changes over a fair part of it."""
    reach = 4 * max(abs(x), 1)
    for _ in range(30):
        xs = [x + reach * (i - 200.3) / 200 for i in range(401)]
        if len({f"{y:.6g}" for y in map(function, xs)}) > 40:
            return xs
        reach /= 2
    return [x + (i - 200.3) / 50 for i in range(401)]
