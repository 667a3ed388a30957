"""`explain_training`: really train for a few steps, tell each of them, and put everything back."""

from collections.abc import Callable
from copy import copy
from typing import Any

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.convention import following, in_force
from stepgrad.autograd.teaching.steps.step import check_length
from stepgrad.autograd.teaching.steps.update import Move, Update
from stepgrad.autograd.teaching.training import Training
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain
from stepgrad.autograd.value import Value
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.training.undoing import undone

MAX_UPDATES = 100


@collecting_seldom()
def explain_training(
    loss: Callable[[], Value],
    optimizer: Optimizer,
    steps: int = 1,
    lang: str = "en",
    detail: str | None = None,
    **options: Any,
) -> Training:
    """Forward, backward and update, `steps` times, and then the last forward pass.

    `loss()` builds the loss. The other arguments are those of `explain`. The parameters, their
    `.grad`, the optimiser, running statistics and random generators are left as they were.
    """
    if isinstance(loss, Value) or not callable(loss):
        raise TypeError(
            "loss must be a function that builds the loss, such as lambda: (w*x - y)**2"
        )
    if not isinstance(optimizer, Optimizer):
        raise TypeError("optimizer must be an nn.Optimizer, such as nn.SGD(parameters, lr=0.5)")
    if whole_number("steps", steps) > MAX_UPDATES:
        raise ValueError(f"{steps:,} updates are too many to explain; the limit is {MAX_UPDATES}")
    if options.get("mode", "reverse") != "reverse" or options.get("wrt") is not None:
        raise ValueError("training goes by backpropagation; explain one loss to use mode or wrt")
    passes: list[Walkthrough] = []
    updates: list[Update] = []
    with undone(loss, optimizer) as keep:
        twin = optimizer.twin()
        try:
            for lap in range(steps + 1):
                output = _fresh_loss(loss, twin)
                moves = [x for update in updates[-1:] for x in update.moves.values()]
                computed = frozenset(abs(x.after[0]) for x in moves if x.after != x.before)
                with following(in_force()._replace(computed=computed)):
                    passes.append(explain(output, lang, detail, **options))
                detail = passes[0].detail
                check_length(steps * len(passes[0].steps), "take fewer steps, or a coarser detail")
                if lap < steps:
                    twin.follow()
                    keep(twin.params)
                    updates.append(_step(twin, output))
        except NumericalError as error:
            if not updates:
                raise
            advice = "a smaller learning rate may avoid this"
            raise NumericalError(f"after update {len(updates)}: {error}; {advice}") from error
        training = Training(passes, updates)  # it runs the optimiser's code too
    check_length(len(training.steps), "take fewer steps, or a coarser detail")
    return training


def _fresh_loss(loss: Callable[[], Value], optimizer: Optimizer) -> Value:
    started, output = Value(0.0).created, loss()
    if not isinstance(output, Value):
        raise TypeError(f"loss() must return one Value, not {type(output).__name__}")
    trained = set(optimizer.params)
    if any(
        x.created < started and trained.intersection(x.inputs) for x in topological_order(output)
    ):
        raise ValueError(
            "loss() uses a result that was computed from the parameters earlier, and would not "
            "follow their update; do the whole forward pass inside loss()"
        )
    return output


def _step(optimizer: Optimizer, output: Value) -> Update:
    params, grads = optimizer.params, grad(output, optimizer.params)
    for value, slope in zip(params, grads, strict=True):
        value.grad = slope
    before, frozen, count = _numbers(optimizer), copy(optimizer), optimizer.steps + 1
    optimizer.step()
    moves = dict(zip(params, map(Move, grads, before, _numbers(optimizer)), strict=True))

    def formula(settings: dict[str, Any], *arguments: Any) -> Any:
        named = copy(frozen)
        for key, item in vars(frozen).items():
            if type(item) is tuple:
                item = tuple(settings.get(f"{key}{at}", x) for at, x in enumerate(item, 1))
            vars(named)[key] = settings.get(key, item)
        return named.update(*arguments)

    name = type(optimizer).__name__
    return Update(name, count, moves, _settings(frozen), optimizer.state_names, formula)


def _numbers(optimizer: Optimizer) -> list[tuple[float, ...]]:
    return [(x.data, *state) for x, state in zip(optimizer.params, optimizer.state, strict=True)]


def _settings(optimizer: Optimizer) -> dict[str, tuple[str, float]]:
    """Its attributes that are numbers, the learning rate first. A pair gives betas1 and betas2."""
    found = {}
    for key, item in sorted(vars(optimizer).items(), key=lambda pair: pair[0] != "lr"):
        places = enumerate(item, 1) if type(item) is tuple else [("", item)]
        for at, number in places:
            is_number = isinstance(number, float) or type(number) is int
            if is_number and not key.startswith("_") and key != "made_at" and abs(number) < 1e308:
                found[f"{key}{at}"] = f"{optimizer.symbols.get(key, key)}{at}", float(number)
    return found
