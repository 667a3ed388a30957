"""The loss at the end of a graph: its kind, its targets, and its weight in a batch's cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp, fsum, isclose
from typing import NamedTuple

from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.graph.textbook import Call
from stepgrad.autograd.machinery.accurate import sigmoid

_KINDS = {
    **{"mse": "squares", "half_sse": "squares", "hinge": "hinge", "cross_entropy": "classes"},
    **{"binary_cross_entropy": "binary", "binary_cross_entropy_with_logits": "logits"},
}


class Loss(NamedTuple):
    """One sample's loss: `factor` times a sum with a term for each prediction.

    kind     "squares", "hinge", "binary" (of probabilities), "logits" (the same, of their logits)
             or "classes" (softmax, then cross-entropy)
    weight   d output / d this loss, such as the 1/M of a batch
    call     the built-in loss or softmax that it was read from, if any
    """

    kind: str
    predictions: Sequence[Node]
    targets: Sequence[float]
    value: float
    weight: float
    factor: float = 1.0
    call: Call | None = None

    @property
    def probabilities(self) -> list[float]:
        """For the kinds that take logits."""
        logits = [x.data for x in self.predictions]
        if self.kind == "logits":
            return list(map(sigmoid, logits))
        largest = max(logits)
        powers = [exp(z - largest) for z in logits]
        whole = fsum(powers)
        return [power / whole for power in powers]

    @property
    def slopes(self) -> list[float]:
        """Each term's derivative by its prediction."""
        pairs = [(x.data, y) for x, y in zip(self.predictions, self.targets, strict=True)]
        if self.kind == "squares":
            return [2 * (a - y) for a, y in pairs]
        if self.kind == "hinge":
            return [-y * (1 - y * a > 0) for a, y in pairs]
        if self.kind == "binary":
            return [-y / a + (1 - y) / (1 - a) if 0 < a < 1 else 0.0 for a, y in pairs]
        return [p - y for p, y in zip(self.probabilities, self.targets, strict=True)]

    @property
    def is_only_use(self) -> bool:
        """Whether its formula gives the whole gradient of each prediction."""
        scale = self.weight * self.factor
        pairs = zip(self.predictions, self.slopes, strict=True)
        return all(isclose(x.grad, scale * s, rel_tol=1e-9, abs_tol=1e-15) for x, s in pairs)

    @property
    def before_sigmoid(self) -> Loss | None:
        """The same loss as one of logits, if each probability is a sigmoid's output."""
        if self.kind != "binary" or any(x.op != "sigmoid" for x in self.predictions):
            return None
        return self._replace(kind="logits", predictions=[x.inputs[0] for x in self.predictions])


def find_losses(snapshot: Snapshot) -> Iterator[Loss]:
    """The built-in ones, and a cross-entropy that the user has written after `softmax`."""
    for loss in _losses(snapshot.by_operation):
        shown = [snapshot.node_of[x.value] for x in loss.predictions if x.value in snapshot.node_of]
        if len(shown) == len(loss.predictions):
            yield loss._replace(predictions=shown)


def _losses(snapshot: Snapshot) -> Iterator[Loss]:
    node_of = snapshot.node_of
    for call, results in snapshot.textbook.results.items():
        predictions = [node_of[x] for x in call.predictions]
        name, n = call.form.name, len(predictions)
        if name == "softmax":
            yield from _after_softmax(
                call, predictions, [node_of.get(x) for x in results], snapshot
            )
        elif name in _KINDS:
            targets, node = call.numbers[n:], node_of[results[0]]
            factor = 0.5 if name == "half_sse" else 1 / n
            if call.form.takes_class:
                targets, factor = [float(i == targets[0]) for i in range(n)], 1
            yield Loss(_KINDS[name], predictions, targets, node.data, node.grad, factor, call)


def _after_softmax(
    call: Call, logits: list[Node], probabilities: list[Node | None], snapshot: Snapshot
) -> Iterator[Loss]:
    users = [snapshot.users[p] if p else [] for p in probabilities]
    if all(x.op == "log" for logs in users for x in logs):
        shares = [-sum(x.grad for x in logs) for logs in users]
        if (weight := sum(shares)) > 0 and min(shares) >= 0:
            value = -sum(-x.grad * x.data for logs in users for x in logs) / weight
            yield Loss("classes", logits, [x / weight + 0 for x in shares], value, weight, 1, call)


def squared_errors(predictions: Sequence[Node], count: int, snapshot: Snapshot) -> Loss | None:
    """A sum of (prediction − target)² that the user has written, for one of `count` samples."""
    targets, squares = [], []
    for node in predictions:
        error, *others = snapshot.users[node] or [node]
        target = next((x for x in error.inputs if x is not node), node)
        square, *more = dict.fromkeys(snapshot.users[error] or [error])
        is_power = square.op == "pow" and square.inputs[1].data == 2 and not square.inputs[1].rule
        is_square = is_power or (square.op == "mul" and square.inputs == (error, error))
        if others or more or error.op != "sub" or target.rule or not is_square:
            return None
        targets.append(target.data)
        squares.append(square)
    scale = squares[0].grad
    if scale <= 0 or not all(isclose(x.grad, scale) for x in squares):
        return None
    weight = 1 / count if isclose(mean_of(snapshot.output)[0], count) else 1.0
    value = scale / weight * fsum(x.data for x in squares)
    return Loss("squares", predictions, targets, value, weight, scale / weight)


def mean_of(output: Node) -> tuple[int, list[Node]]:
    """The M and the terms of (t1 + t2 + ...) / M, however it is written; else 0 and none."""
    if output.op not in ("truediv", "mul"):
        return 0, []
    whole, by = output.inputs
    if output.op == "mul" and not whole.rule:
        whole, by = by, whole
    if by.rule or not by.data:
        return 0, []
    count = by.data if output.op == "truediv" else 1 / by.data
    terms = [whole]
    # Python's sum() nests to the left, and starts from a constant 0.
    while len(terms) < count - 0.5 and terms[-1].op in ("add", "total"):
        terms += [x for x in terms.pop().inputs[::-1] if x.role != "constant" or x.data]
    is_mean = 1 < count < len(terms) + 0.5 and isclose(round(count), count)
    return (round(count), terms[::-1]) if is_mean else (0, [])
