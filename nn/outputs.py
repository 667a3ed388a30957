"""What kind of number a model gives, read from the last operations in its graph.

A probability is a valid logit, so a loss cannot tell the two apart by their numbers.
"""

from math import isclose

from stepgrad.autograd import table
from stepgrad.autograd.graph.neurons import is_weighted_sum
from stepgrad.autograd.machinery.modes import current_mode
from stepgrad.autograd.value import Value


class WrongOutputs(ValueError):
    """The model ends in a way that keeps this loss from training it."""


def refuse_probabilities(outputs: list[Value], loss: str, needs: str, advice: str) -> None:
    if current_mode.get().tracing:  # a trace keeps no graph, so `fit` tries the loss eagerly too
        return
    source = probability_source(outputs[0])
    if source and all(map(probability_source, outputs[1:])):
        raise WrongOutputs(
            f"{loss} takes {needs}, but the model ends in a {source}, whose outputs lie from 0 "
            f"to 1, so training would stall; leave the {source} out{advice}"
        )


def refuse_rectified(outputs: list[Value]) -> None:
    """Outside 0 to 1 the logarithm fails, but a ReLU stays at 0, where no gradient passes."""
    if current_mode.get().tracing:
        return
    for output in outputs:
        if output.rule is table.relu and is_weighted_sum(output.inputs[0]):
            raise WrongOutputs(
                "binary_cross_entropy takes probabilities, but the model ends in a ReLU, so "
                "training would stall; end it with a sigmoid"
            )


def probability_source(node: Value) -> str | None:
    """Whether a "sigmoid" or a "softmax" made it, be it stepgrad's or written by hand."""
    while node.rule is table.mul and node.scope and node.scope.kind == "dropout":
        node = node.inputs[0]
    if node.rule is table.sigmoid:
        return "sigmoid"
    if node.rule is table.truediv:
        return _share_of_exponentials(*node.inputs)
    if node.rule and not node.rule.is_built_in and len(node.inputs) == 1:
        out, z = node.recorded  # at 0 and far out, other functions meet the sigmoid too
        if 0 < abs(z) < 20 and isclose(out, table.sigmoid(z), rel_tol=1e-12):
            return "sigmoid"
    return None


def _share_of_exponentials(part: Value, whole: Value) -> str | None:
    """1 / (1 + exp(-z)), or exp(z) over a sum of such."""
    if part.rule is not table.exp and not _is_constant(part, 1):
        return None
    terms, waiting, seen = [], [whole], {whole}
    while waiting:
        node = waiting.pop()
        if node.rule in (table.add, table.total):
            waiting += [x for x in node.inputs if x not in seen]
            seen.update(node.inputs)
        elif not _is_constant(node, 0):  # Python's sum() starts from 0
            terms.append(node)
    others = [term for term in terms if term.rule is not table.exp]
    if len(terms) < 2 or all(term.data != part.data for term in terms):
        return None
    if not others:
        return "softmax"
    return "sigmoid" if len(terms) == 2 and all(_is_constant(x, 1) for x in others) else None


def _is_constant(node: Value, number: float) -> bool:
    return node.role == "constant" and node.data == number
