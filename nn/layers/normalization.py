"""Normalisation: zero mean and unit variance, then a learned scale (γ) and shift (β).

BatchNorm measures each feature across the samples; LayerNorm, each sample across its features.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepgrad.autograd.functions import assign, dot, total
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value, constant
from stepgrad.nn.arguments import non_negative, positive, whole_number
from stepgrad.nn.module import Numbered, parameter
from stepgrad.nn.samples import sized


def _statistics(values: Sequence[Value]) -> tuple[Value, Value, list[Value]]:
    """The mean, the variance, and each value's distance from the mean."""
    mean = total(values) / len(values)
    centered = [value - mean for value in values]
    return mean, dot(centered, centered) / len(values), centered


class Normalization(Numbered):
    def __init__(self, size: int, eps: float = 1e-5) -> None:
        self.eps = positive("eps", eps)
        self.gamma = [parameter(1.0) for _ in range(whole_number("size", size))]
        self.beta = [parameter(0.0) for _ in range(size)]
        self.renumber("")

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        prefix = f"{self.kind[0]}n{tag}"
        for symbol, values in (("γ", self.gamma), ("β", self.beta)):
            for position, value in enumerate(values, 1):
                yield value, f"{prefix}.{symbol}[{position}]"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.gamma)})"


class LayerNorm(Normalization):
    """Normalises each sample by its own mean and variance, in training and evaluation alike."""

    kind = "layernorm"

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        with Scope(self.name, self.kind):
            _, variance, centered = _statistics(sized(x, len(self.gamma), self.name))
            shrink = 1 / (variance + self.eps).sqrt()
            return [
                value * shrink * gamma + beta
                for value, gamma, beta in zip(centered, self.gamma, self.beta, strict=True)
            ]


class BatchNorm(Normalization):
    """Normalises by the batch's statistics in training, and by running ones in evaluation."""

    kind = "batchnorm"

    def __init__(self, size: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__(size, eps)
        self.momentum = non_negative("momentum", momentum)
        if momentum > 1:
            raise ValueError(f"momentum must be from 0 to 1, not {momentum!r}")
        self.running_mean = [constant(0.0, f"mean[{i + 1}]") for i in range(size)]
        self.running_variance = [constant(1.0, f"variance[{i + 1}]") for i in range(size)]

    @property
    def couples_samples(self) -> bool:
        return self.training

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        return self._normalize([x])[0]

    def batch(self, rows: Iterable[Any]) -> list[Any]:
        return self._normalize(rows) if self.training else super().batch(rows)

    def _normalize(self, rows: Iterable[Any]) -> list[list[Value]]:
        samples = [sized(row, len(self.gamma), self.name) for row in rows]
        if self.training and len(samples) < 2:
            raise ValueError(
                f"in training, {self.name} needs two or more samples at once: call model.eval() "
                "first, or model.batch(rows); a Module of your own must pass rows on in its batch()"
            )
        with Scope(self.name, self.kind):
            features = [self._feature(i, xs) for i, xs in enumerate(zip(*samples, strict=True))]
        return [list(sample) for sample in zip(*features, strict=True)]

    def _feature(self, i: int, values: Sequence[Value]) -> list[Value]:
        if self.training:
            mean, variance, centered = _statistics(values)
            self._track(self.running_mean[i], mean)
            # A sample's variance is below the population's by (n - 1) / n.
            self._track(self.running_variance[i], variance * (len(values) / (len(values) - 1)))
        else:
            variance = self.running_variance[i]
            centered = [value - self.running_mean[i] for value in values]
        scale = self.gamma[i] / (variance + self.eps).sqrt()
        return [value * scale + self.beta[i] for value in centered]

    def _track(self, running: Value, latest: Value) -> None:
        assign(running, (1 - self.momentum) * running + self.momentum * latest)
