"""Optimisers: each is one formula for one parameter. The formulas are PyTorch's."""

from collections.abc import Iterable
from copy import copy, deepcopy
from math import inf, isfinite
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from stepgrad.autograd.machinery.base import clear_grads, write_numbers
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.machinery.modes import current_mode
from stepgrad.autograd.table import sqrt
from stepgrad.autograd.value import Value
from stepgrad.nn.arguments import non_negative, positive
from stepgrad.nn.regularizers import distinct
from stepgrad.nn.training.following import Follower

Number = Any  # a float, or a Value while the compiler traces the formula
State = tuple[Number, ...]

_alive: WeakValueDictionary[int, "Optimizer"] = WeakValueDictionary()


def _hidden_from_traces(name: str, advice: str) -> Any:
    def read(optimizer: Any) -> Any:
        current_mode.get().need_numbers(f"optimizer.{name} ({advice})")
        return getattr(optimizer, f"_{name}")

    return property(read, lambda optimizer, item: setattr(optimizer, f"_{name}", item))


class Optimizer:
    """Subclass it, set `state_size`, and write `update`.

    params  the parameters, each once; given all of a Module's, it follows changes to that Module
    state   for each parameter, `state_size` numbers that are kept between steps; zeros at first
    steps   how many steps have been taken
    """

    state_size = 0
    state_names: tuple[str, ...] = ()  # for `explain_training`, like the attributes' `symbols`
    symbols: ClassVar[dict[str, str]] = {"lr": "α", "momentum": "β", "betas": "β", "eps": "ε"}
    steps: int = _hidden_from_traces("steps", "update() is given `step`")
    state: list[State] = _hidden_from_traces("state", "update() is given its own")

    def __init__(self, params: Iterable[Value]) -> None:
        self.params = distinct(params)
        if not self.params:
            raise ValueError("there are no parameters to optimise")
        for value in self.params:
            if value.role in ("constant", "result"):
                raise ValueError(f"{value!r} is a {value.role}, so it cannot be trained")
        self.state = [(0.0,) * self.state_size] * len(self.params)
        self.steps = 0
        self._follower = Follower(self.params)
        self.made_at: float = Value(0.0).created
        _alive[id(self)] = self

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if name != "_follower"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _follower=Follower([]), made_at=inf)  # a copy keeps to its list

    def twin(self) -> "Optimizer":
        """A copy that trains the same parameters, and whose steps leave this one as it is."""
        follower, kept = self._follower, list[Any](self.params)
        kept += [*follower.modules, *follower.known, *follower.results]
        twin = deepcopy(self, {id(item): item for item in kept})
        follower = copy(follower)
        for name in ("known", "homes", "results"):
            setattr(follower, name, getattr(follower, name).copy())
        vars(twin).update(_follower=follower, made_at=self.made_at)
        return twin

    def follow(self, between_passes: bool = False) -> None:
        """Take on the parameters that the model has gained, in place of any that it has lost."""
        come, gone = self._follower.changes(between_passes)
        if come:
            states = dict(zip(self.params, self.state, strict=True))
            for value in self.unclaimed(come):
                states.setdefault(value, (0.0,) * self.state_size)
            self.params = [value for value in states if value not in gone]
            self.state = [states[value] for value in self.params]

    def unclaimed(self, values: list[Value]) -> list[Value]:
        """Those that no optimiser made after this one trains."""
        later = [other for other in list(_alive.values()) if other.made_at > self.made_at]
        claimed = {value for other in later for value in other.params}
        return [value for value in values if value not in claimed]

    def update(self, data: Number, grad: Number, state: State, step: Number) -> tuple[Any, State]:
        """One parameter's new number and state. `step` counts from 1.

        It changes nothing itself, and uses `where` in place of an `if` on its arguments.
        """
        raise NotImplementedError(f"{type(self).__name__} needs an update method")

    def step(self) -> None:
        """Update every parameter, or none if a result is not finite."""
        self.follow()
        self._follower.refuse_stale_results()
        step, numbers, states = self.steps + 1, [], []
        for value, old in zip(self.params, self.state, strict=True):
            try:
                data, state = self.update(value.data, value.grad, old, step)
            except ArithmeticError as cause:
                raise self.failure(value) from cause
            if not (isfinite(data) and all(map(isfinite, state))):
                raise self.failure(value)
            numbers.append(float(data))
            states.append(state)
        try:
            self._commit(numbers, states, step)
        except KeyboardInterrupt:
            self._commit(numbers, states, step)  # finish, so that no step is left half taken
            raise

    def failure(self, value: Value) -> NumericalError:
        name = repr(value.label) if value.label else "a parameter"
        return NumericalError(f"the {type(self).__name__} update of {name} is not finite")

    def _commit(self, numbers: list[float], states: list[State], step: int) -> None:
        write_numbers(self.params, numbers)
        self.state, self.steps = states, step

    def zero_grad(self) -> None:
        self.follow()
        clear_grads(self.params)


class SGD(Optimizer):
    """Gradient descent. With momentum, it steps along a fading sum of the gradients so far."""

    state_size, state_names = 1, ("v",)

    def __init__(self, params: Iterable[Value], lr: float, momentum: float = 0) -> None:
        super().__init__(params)
        self.lr = non_negative("lr", lr)
        self.momentum = non_negative("momentum", momentum)

    def update(self, data: Number, grad: Number, state: State, step: Number) -> tuple[Any, State]:
        if not self.momentum:
            return data - self.lr * grad, state
        velocity = self.momentum * state[0] + grad
        return data - self.lr * velocity, (velocity,)


class Adam(Optimizer):
    """Steps by the gradient's running mean over its running root mean square."""

    state_size, state_names = 2, ("m", "v")

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params)
        self.lr, self.eps = non_negative("lr", lr), positive("eps", eps)
        beta1, beta2 = (non_negative("each of the betas", beta, below=1) for beta in betas)
        self.betas = beta1, beta2

    def update(self, data: Number, grad: Number, state: State, step: Number) -> tuple[Any, State]:
        beta1, beta2 = self.betas
        mean = beta1 * state[0] + (1 - beta1) * grad
        square = beta2 * state[1] + (1 - beta2) * grad * grad
        # Both averages start at zero, which makes them too small at first; these undo that.
        rate = self.lr / (1 - beta1**step)
        boost = 1 / (1 - beta2**step)
        return data - rate * mean / (sqrt(square * boost) + self.eps), (mean, square)
