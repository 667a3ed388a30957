"""`diagnose`: why a network does not learn, with the place, the numbers and the usual remedy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.numbers import printable
from stepgrad.nn.diagnostics.probe import SAMPLES, LayerProbe, Probe, probe, size
from stepgrad.nn.losses import (
    Loss,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge,
)
from stepgrad.nn.module import Module
from stepgrad.nn.outputs import WrongOutputs
from stepgrad.nn.training.rows import as_rows, is_ragged

UNSUITED = "outputs that do not suit the loss"
REMEDIES = {
    UNSUITED: "leave the last layer without an activation for a loss that takes logits or scores, "
    "and end it with a sigmoid for binary_cross_entropy",
    "no activations": "give the hidden layers an activation, such as ReLU or tanh",
    "vanishing gradients": "use ReLU or tanh with He or Xavier starting weights, fewer layers, "
    "BatchNorm, Residual blocks or, in a recurrent network, an LSTM cell",
    "exploding gradients": "start from smaller weights (He or Xavier) and scale the inputs and "
    "targets; in training, use clip_norm, l2 or a lower learning rate",
    "dead units": "use leaky_relu, elu or PReLU, start the biases at zero, "
    "or lower the learning rate",
    "saturated units": "scale the inputs, start from smaller weights (Xavier), or add BatchNorm",
    "identical neurons": "start the weights at random; only the biases may start at zero",
}


SHRINKS, GROWS = 1e-3, 1e3  # a layer's gradient over the last layer's
HUGE = 1e4  # a parameter's gradient
STEEPEST = {"tanh": 1.0, "sigmoid": 0.25}
FLAT = 0.02  # as a share of the steepest slope
FITS = 0.05  # a classifier with a loss below this is sure of its answers for good reason


@dataclass(frozen=True)
class Finding:
    """One fault in one place. `kind` is a key of `REMEDIES`; `units` count from 1."""

    kind: str
    where: str
    detail: str
    units: tuple[int, ...] = ()

    @property
    def remedy(self) -> str:
        return REMEDIES[self.kind]

    def __str__(self) -> str:
        return str(Diagnosis([self]))


class Diagnosis(list[Finding]):
    """A list of findings that prints as a report. It is empty for a healthy network."""

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self}

    def __str__(self) -> str:
        paragraphs = []
        for kind, remedy in REMEDIES.items():
            places = [f"  {printable(f.where)}: {f.detail}." for f in self if f.kind == kind]
            if places:
                paragraphs.append("\n".join([kind.capitalize(), *places, f"  Remedy: {remedy}."]))
        return "\n\n".join(paragraphs) or "No problems found."

    __repr__ = __str__


def diagnose(
    model: Module, X: Any, y: Any = None, *, loss: Loss | None = None, samples: int = SAMPLES
) -> Diagnosis:
    """Look for each kind of fault in `REMEDIES`, such as vanishing gradients or dead units.

    It measures one pass over at most `samples` rows, and leaves the model as it was.
    """
    try:
        measured = probe(model, X, y, loss, samples)
    except WrongOutputs as error:
        return Diagnosis([Finding(UNSUITED, "the outputs", str(error).partition("; ")[0])])
    except NumericalError as error:
        if loss is binary_cross_entropy and "predictions from 0 to 1" in str(error):
            return Diagnosis([_not_probabilities()])
        # Overflow shows as huge operands. Anything else, like log(0), is an error in the model.
        if not isinstance(error.__cause__, OverflowError) and "e+" not in str(error):
            raise
        return Diagnosis([Finding("exploding gradients", "the forward pass", str(error))])

    fits = measured.loss is not None and measured.loss < FITS and _are_labels(y)
    findings = Diagnosis()
    told: set[tuple[int, tuple[int, ...]]] = set()  # twins stay twins in a separate activation
    for layer in measured.layers:
        hidden = layer.depth < measured.layers[-1].depth
        findings += _dead(layer, fits)
        if not fits and (hidden or loss):
            findings += _saturated(layer)
        if hidden:  # equal output neurons part at once, since their targets differ
            twins = [twin for twin in _identical(layer) if (layer.depth, twin.units) not in told]
            told.update((layer.depth, twin.units) for twin in twins)
            findings += twins
    findings += _gradient_flow(measured, explained=bool(findings))
    if not fits:
        findings[:0] = [*_unsuited(measured, loss), *_collapsed(measured)]
    return findings


def _not_probabilities() -> Finding:
    detail = "binary_cross_entropy takes probabilities, but nothing keeps them from 0 to 1"
    return Finding(UNSUITED, "the outputs", detail)


def _unsuited(measured: Probe, loss: Loss | None) -> Iterator[Finding]:
    """What the losses let through, as it does train, though badly."""
    ends = {output.op for output in measured.outputs}
    if loss is binary_cross_entropy and measured.ends_in_sums:
        yield _not_probabilities()
    elif loss in (binary_cross_entropy_with_logits, cross_entropy, hinge):
        if ends == {"relu"}:
            yield Finding(UNSUITED, "the outputs", "a ReLU keeps them from going below 0")
        elif ends == {"tanh"} and loss is not hinge:
            yield Finding(UNSUITED, "the outputs", "a tanh keeps the logits between -1 and 1")


def _collapsed(measured: Probe) -> Iterator[Finding]:
    *hidden, last = measured.main_path
    if measured.linear and hidden:
        detail = "only sums lie between these layers, so together they can do no more than one"
        yield Finding("no activations", f"{hidden[0].name} to {last.name}", detail)


def _are_labels(y: Any) -> bool:
    targets = as_rows(y, "y")
    return not is_ragged(targets) and bool((targets == targets.round()).all())


def _gradient_flow(measured: Probe, explained: bool) -> Iterator[Finding]:
    *earlier, last = measured.main_path
    if earlier and last.gradient:
        ranked = sorted(earlier, key=lambda layer: layer.gradient)
        low, high = ranked[0], ranked[-1]
        if high.gradient > GROWS * last.gradient:
            yield _compared("exploding gradients", high, last)
            return
        # No gradient at all is the doing of dead units or zero weights, where those were found.
        if low.gradient < SHRINKS * last.gradient and (low.gradient or not explained):
            yield _compared("vanishing gradients", low, last)
    name, grad = max(measured.parameter_grads.items(), key=lambda item: abs(item[1]))
    if measured.loss is not None and not abs(grad) < HUGE:
        detail = f"its gradient is {grad:.2g}, at a loss of {measured.loss:.2g}"
        yield Finding("exploding gradients", name, detail)


def _compared(kind: str, layer: LayerProbe, last: LayerProbe) -> Finding:
    factor = (layer.gradient / last.gradient) ** (1 / (last.depth - layer.depth))
    detail = (
        f"the gradient has size {layer.gradient:.2g}, against {last.gradient:.2g} in "
        f"{printable(last.name)}: a factor of {factor:.2g} per layer"
    )
    return Finding(kind, layer.name, detail)


def _dead(layer: LayerProbe, fits: bool) -> Iterator[Finding]:
    dead = ~layer.slope.any(axis=1)
    if layer.activation != "relu" or not dead.any():
        return
    # Chance leaves a few units of any ReLU layer just below zero, and they often come back.
    highest = layer.z[dead].max(axis=1)
    if (dead.mean() > 0.5 and not fits) or highest.min() < -3 * size(layer.z[~dead]):
        detail = f"off for all {layer.z.shape[1]} samples, with z at most {highest.max():.2g}"
        yield _among("dead units", layer, dead, detail)


def _saturated(layer: LayerProbe) -> Iterator[Finding]:
    if layer.activation not in STEEPEST:
        return
    flat = layer.slope < FLAT * STEEPEST[layer.activation]
    mostly, stuck = flat.mean(axis=1) > 0.5, (layer.slope < 1e-6).all(axis=1)
    if flat.mean() > 0.6 or stuck.any():
        detail = (
            f"on the flat ends of {layer.activation} for {flat[mostly].mean():.0%} of samples, "
            f"with a median slope of {np.median(layer.slope[mostly]):.2g}"
        )
        yield _among("saturated units", layer, mostly, detail)


def _identical(layer: LayerProbe) -> Iterator[Finding]:
    mantissas, exponents = np.frexp(layer.z)
    sums = np.hstack([mantissas.round(9), exponents])  # equal up to rounding
    _, group, sizes = np.unique(sums, axis=0, return_inverse=True, return_counts=True)
    for twins in np.flatnonzero(sizes > 1):
        detail = f"the same on all {layer.z.shape[1]} samples, and so do the work of one"
        yield _among("identical neurons", layer, group.reshape(-1) == twins, detail)


def _among(kind: str, layer: LayerProbe, affected: Any, detail: str) -> Finding:
    units = tuple((np.flatnonzero(affected) + 1).tolist())
    numbers = ", ".join(map(str, units[:8])) + ", ..." * (len(units) > 8)
    verb = "is" if len(units) == 1 else "are"
    count = f"{len(units)} of {len(affected)} units (no. {numbers})"
    return Finding(kind, layer.name, f"{count} {verb} {detail}", units)
