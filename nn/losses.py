"""Losses: `(prediction, target) -> Value` for one sample.

A loss may carry `check_targets(targets, outputs)`. `fit` calls it once, before the first step, with
the targets as a 2-D array (a row for each sample) and the number of the model's outputs.
"""

from collections.abc import Callable
from math import exp
from typing import Any, TypeVar

from stepgrad.autograd.functions import dot, pick, total
from stepgrad.autograd.machinery.comparisons import where
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import below_largest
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


def _pairs(prediction: Any, target: Any) -> list[tuple[Value, Value]]:
    outputs, targets = flatten(prediction), flatten(target)
    _check_lengths(len(outputs), len(targets))
    return list(zip(outputs, targets, strict=True))


def _mean(terms: list[Value]) -> Value:
    return terms[0] if len(terms) == 1 else total(terms) / len(terms)


def _squared_errors(prediction: Any, target: Any) -> list[Value]:
    # error * error would split every path from the loss into two halves.
    return [(output - wanted) ** 2 for output, wanted in _pairs(prediction, target)]


_between_0_and_1 = _accepts("targets from 0 to 1", lambda y: (y >= 0) & (y <= 1))


@_accepts()
def mse(prediction: Any, target: Any) -> Value:
    """(prediction - target)², averaged over the outputs."""
    return _mean(_squared_errors(prediction, target))


@_accepts()
def half_sse(prediction: Any, target: Any) -> Value:
    """½ Σ (prediction - target)², whose derivative is simply prediction - target."""
    squares = _squared_errors(prediction, target)
    return 0.5 * (squares[0] if len(squares) == 1 else total(squares))


@_accepts("labels -1 and 1 (for labels 0 and 1, pass 2*y - 1)", lambda y: abs(y) == 1)
def hinge(prediction: Any, target: Any) -> Value:
    """max(0, 1 - label × score), for labels -1 and 1."""
    pairs = _pairs(prediction, target)
    refuse_probabilities([score for score, _ in pairs], "hinge", "scores of either sign", "")
    return _mean([(1 - label * score).relu() for score, label in pairs])


def _surprise(p: Value, y: Value) -> Value:
    # Only the ends are floored: outside [0, 1] the logarithm must still fail.
    log_yes = where((p >= 0) & (p < exp(LOG_FLOOR)), LOG_FLOOR, p.log)
    log_no = where((p >= 1) & (p <= 1), LOG_FLOOR, lambda: (-p).log1p())
    return -dot([y, 1 - y], [log_yes, log_no])


@_between_0_and_1
def binary_cross_entropy(prediction: Any, target: Any) -> Value:
    """-(y log p + (1 - y) log(1 - p)) for a probability p, such as a sigmoid's output."""
    pairs = _pairs(prediction, target)
    refuse_rectified([p for p, _ in pairs])
    try:
        return _mean([_surprise(p, y) for p, y in pairs])
    except NumericalError as error:
        raise NumericalError(
            f"{error}: binary_cross_entropy needs predictions from 0 to 1, so end the model "
            "with a sigmoid or use binary_cross_entropy_with_logits"
        ) from error


@_between_0_and_1
def binary_cross_entropy_with_logits(prediction: Any, target: Any) -> Value:
    """The same for p = sigmoid(z). It simplifies to softplus(z) - y z, which cannot overflow."""
    pairs, advice = _pairs(prediction, target), ", or use binary_cross_entropy"
    refuse_probabilities(
        [z for z, _ in pairs], "binary_cross_entropy_with_logits", "logits", advice
    )
    return _mean([z.softplus() - y * z for z, y in pairs])


def cross_entropy(prediction: Any, target: Any) -> Value:
    """-log softmax(logits)[target], for a class index counted from 0."""
    outputs, index = flatten(prediction), flatten(target)
    _check_class_shape(len(outputs), len(index))
    refuse_probabilities(outputs, "cross_entropy", "logits", ", as the loss applies softmax itself")
    logits = below_largest(outputs)
    return total([z.exp() for z in logits]).log() - pick(logits, index[0])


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
