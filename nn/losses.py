"""Losses: `(prediction, target) -> Value` for one sample.

A loss may carry `check_targets(targets, outputs)`. `fit` calls it once, before the first step, with
the targets as a 2-D array (a row for each sample) and the number of the model's outputs.
"""

from collections.abc import Callable, Sequence
from math import exp
from typing import Any, TypeVar

from stepgrad.autograd.functions import dot, pick, total
from stepgrad.autograd.graph.softmax import below_largest, written_softmax
from stepgrad.autograd.graph.textbook import Form, Formula, compute
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.value import Value
from stepgrad.nn.outputs import refuse_probabilities, refuse_rectified
from stepgrad.nn.samples import flatten

Loss = Callable[[Any, Any], Value]
AnyLoss = TypeVar("AnyLoss", bound=Loss)

LOG_FLOOR = -100.0  # PyTorch's stand-in for log(0)


def _accepts(needs: str = "", suits: Any = None) -> Callable[[AnyLoss], AnyLoss]:
    """Give a loss its check: one target for each output, and each of them one that `suits`."""

    def attach(loss: AnyLoss) -> AnyLoss:
        def check_targets(targets: Any, outputs: int) -> None:
            _check_lengths(outputs, targets.shape[1])
            if suits:
                _refuse_unless(suits(targets), targets, f"{loss.__name__} needs {needs}")

        loss.check_targets = check_targets  # type: ignore[attr-defined]
        return loss

    return attach


def _refuse_unless(suitable: Any, targets: Any, needs: str) -> None:
    if not suitable.all():
        row, column = divmod(int(suitable.argmin()), targets.shape[1])
        raise ValueError(f"{needs}, but the target at index {row} is {targets[row, column]:.12g}")


def _check_lengths(outputs: int, targets: int) -> None:
    if outputs != targets or not outputs:
        raise ValueError(f"the prediction has {outputs} number(s), but the target has {targets}")


def _vectors(prediction: Any, target: Any) -> tuple[list[Value], list[Value]]:
    outputs, targets = flatten(prediction), flatten(target)
    _check_lengths(len(outputs), len(targets))
    return outputs, targets


def _sum(terms: list[Value]) -> Value:
    return terms[0] if len(terms) == 1 else total(terms)


def _averaged(term: Callable[[Value, Value], Value]) -> Formula:
    def mean(outputs: list[Value], targets: list[Value]) -> list[Value]:
        terms = list(map(term, outputs, targets))
        return terms if len(terms) == 1 else [total(terms) / len(terms)]

    return mean


def _squared_error(output: Value, wanted: Value) -> Value:
    return (output - wanted) ** 2  # error * error would split every path into two halves


def _half_squares(outputs: list[Value], targets: list[Value]) -> list[Value]:
    return [0.5 * _sum(list(map(_squared_error, outputs, targets)))]


def _margin(score: Value, label: Value) -> Value:
    return (1 - label * score).relu()


def _surprise(p: Value, y: Value) -> Value:
    # Only the ends are floored: outside [0, 1] the logarithm must still fail.
    log_yes = where((p >= 0) & (p < exp(LOG_FLOOR)), LOG_FLOOR, p.log)
    log_no = where((p >= 1) & (p <= 1), LOG_FLOOR, lambda: (-p).log1p())
    return -dot([y, 1 - y], [log_yes, log_no])


def _written_surprise(p: Value, y: Value) -> Value:
    return -(y * p.log() + (1 - y) * (1 - p).log())


def _written_with_logits(logits: list[Value], targets: list[Value]) -> Sequence[Value]:
    probabilities = [z.sigmoid() for z in logits]
    for place, p in enumerate(probabilities, 1):
        p.label = f"p{place}" if len(logits) > 1 else "p"
    return _averaged(_written_surprise)(probabilities, targets)


def _class_surprise(outputs: list[Value], index: list[Value]) -> list[Value]:
    logits = below_largest(outputs)
    return [total([z.exp() for z in logits]).log() - pick(logits, index[0])]


def _written_class_surprise(logits: list[Value], index: list[Value]) -> list[Value]:
    return [-pick(written_softmax(logits), index[0]).log()]


# Each loss as it is computed, and as pictures and walkthroughs show it.
_MSE = Form("mse", _averaged(_squared_error), _averaged(_squared_error))
_HALF_SSE = Form("half_sse", _half_squares, _half_squares)
_HINGE = Form("hinge", _averaged(_margin), _averaged(_margin))
_BINARY = Form("binary_cross_entropy", _averaged(_surprise), _averaged(_written_surprise))
_WITH_LOGITS = Form(
    "binary_cross_entropy_with_logits",
    _averaged(lambda z, y: z.softplus() - y * z),
    _written_with_logits,
)
_CLASSES = Form("cross_entropy", _class_surprise, _written_class_surprise, takes_class=True)

_between_0_and_1 = _accepts("targets from 0 to 1", lambda y: (y >= 0) & (y <= 1))


@_accepts()
def mse(prediction: Any, target: Any) -> Value:
    """(prediction - target)², averaged over the outputs."""
    return compute(_MSE, *_vectors(prediction, target))[0]


@_accepts()
def half_sse(prediction: Any, target: Any) -> Value:
    """½ Σ (prediction - target)², whose derivative is simply prediction - target."""
    return compute(_HALF_SSE, *_vectors(prediction, target))[0]


@_accepts("labels -1 and 1 (for labels 0 and 1, pass 2*y - 1)", lambda y: abs(y) == 1)
def hinge(prediction: Any, target: Any) -> Value:
    """max(0, 1 - label × score), for labels -1 and 1."""
    scores, labels = _vectors(prediction, target)
    refuse_probabilities(scores, "hinge", "scores of either sign", "")
    return compute(_HINGE, scores, labels)[0]


@_between_0_and_1
def binary_cross_entropy(prediction: Any, target: Any) -> Value:
    """-(y log p + (1 - y) log(1 - p)) for a probability p, such as a sigmoid's output."""
    probabilities, targets = _vectors(prediction, target)
    refuse_rectified(probabilities)
    try:
        return compute(_BINARY, probabilities, targets)[0]
    except NumericalError as error:
        raise NumericalError(
            f"{error}: binary_cross_entropy needs predictions from 0 to 1, so end the model "
            "with a sigmoid or use binary_cross_entropy_with_logits"
        ) from error


@_between_0_and_1
def binary_cross_entropy_with_logits(prediction: Any, target: Any) -> Value:
    """The same for p = sigmoid(z). It simplifies to softplus(z) - y z, which cannot overflow."""
    logits, targets = _vectors(prediction, target)
    refuse_probabilities(logits, _WITH_LOGITS.name, "logits", ", or use binary_cross_entropy")
    return compute(_WITH_LOGITS, logits, targets)[0]


def cross_entropy(prediction: Any, target: Any) -> Value:
    """-log softmax(logits)[target], for a class index counted from 0."""
    outputs, index = flatten(prediction), flatten(target)
    _check_class_shape(len(outputs), len(index))
    refuse_probabilities(outputs, "cross_entropy", "logits", ", as the loss applies softmax itself")
    return compute(_CLASSES, outputs, index)[0]


def _check_class_shape(outputs: int, targets: int) -> None:
    if outputs < 2:
        raise ValueError(
            "cross_entropy needs an output for each class; "
            "with one output, use binary_cross_entropy_with_logits"
        )
    if targets != 1:
        raise ValueError(
            f"cross_entropy needs one class index for each sample, not {targets} numbers; "
            "for one-hot rows, pass y.argmax(axis=1)"
        )


def _check_classes(targets: Any, outputs: int) -> None:
    _check_class_shape(outputs, targets.shape[1])
    needs = f"with {outputs} outputs, cross_entropy needs whole classes from 0 to {outputs - 1}"
    _refuse_unless((targets >= 0) & (targets < outputs) & (targets % 1 == 0), targets, needs)


cross_entropy.check_targets = _check_classes  # type: ignore[attr-defined]
