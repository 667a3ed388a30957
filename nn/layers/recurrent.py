"""Recurrent networks. A cell takes one step; `Recurrent` runs it along a sequence.

Each gate is an ordinary Layer over the step's input followed by the previous hidden state.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value
from stepgrad.nn.activations import Activation
from stepgrad.nn.arguments import whole_number
from stepgrad.nn.initializers import Init, Seed, source
from stepgrad.nn.mlp import Layer
from stepgrad.nn.module import Module, Numbered
from stepgrad.nn.samples import sized

Vector = list[Value]


class Cell(Numbered):
    def __init__(
        self, nin: int, size: int, gates: dict[str, Activation], init: Init, seed: Seed
    ) -> None:
        self.nin, self.size = whole_number("nin", nin), whole_number("size", size)
        seed = source(seed)
        self.gates = {
            name: Layer(nin + size, size, activation, init=init, seed=seed)
            for name, activation in gates.items()
        }
        for value, label in self.labels(""):
            value.label = label
        self.renumber("")

    def _memory(self, values: Iterable[Value | float] | None) -> Vector:
        start = [0.0] * self.size if values is None else values
        return sized(start, self.size, f"the state of {self.name}")

    def _open_gates(self, x: Any, hidden: Iterable[Value | float] | None) -> list[Vector]:
        inputs = sized(x, self.nin, self.name) + self._memory(hidden)
        return [gate(inputs) for gate in self.gates.values()]

    def owned(self) -> Iterable[Module]:
        return self.gates.values()

    def labels(self, tag: str) -> Iterator[tuple[Value, str]]:
        for name, gate in self.gates.items():
            yield from gate.labels(name[0] + tag)

    def renumber(self, tag: str) -> None:
        super().renumber(tag)
        for name, gate in self.gates.items():
            gate.name = f"{self.name} {name}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.nin}, {self.size})"


class RNNCell(Cell):
    """h' = activation(W [x, h] + b). The state is h, and starts as zeros."""

    kind = "rnn"

    def __init__(
        self,
        nin: int,
        size: int,
        activation: Activation = "tanh",
        *,
        init: Init = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(nin, size, {"hidden": activation}, init, seed)

    def __call__(self, x: Any, state: Iterable[Value | float] | None = None) -> Vector:
        with Scope(self.name, self.kind):
            return self._open_gates(x, state)[0]


class LSTMCell(Cell):
    """The state is (h, c). The memory c is only scaled and added to, so its gradient lasts."""

    kind = "lstm"

    def __init__(self, nin: int, size: int, *, init: Init = None, seed: Seed = None) -> None:
        gates: dict[str, Activation] = {
            "input": "sigmoid",
            "forget": "sigmoid",
            "candidate": "tanh",
            "output": "sigmoid",
        }
        super().__init__(nin, size, gates, init, seed)

    def __call__(self, x: Any, state: tuple[Any, Any] | None = None) -> tuple[Vector, Vector]:
        hidden, memory = (None, None) if state is None else state
        with Scope(self.name, self.kind):
            admit, keep, candidate, show = self._open_gates(x, hidden)
            terms = zip(keep, self._memory(memory), admit, candidate, strict=True)
            with Scope(f"{self.name} memory", "memory"):
                memory = [f * c + i * g for f, c, i, g in terms]
            return [o * c.tanh() for o, c in zip(show, memory, strict=True)], memory


class Recurrent(Module):
    """Runs `cell(x, state)` along a sequence, and gives the last hidden state."""

    def __init__(self, cell: Module) -> None:
        self.cell = cell

    def __call__(self, sequence: Iterable[Any]) -> Vector:
        state = None
        for x in sequence:
            state = self.cell(x, state)
        if state is None:
            raise ValueError("a sequence needs at least one step")
        return list(state[0] if isinstance(state, tuple) else state)

    def __repr__(self) -> str:
        return f"Recurrent({self.cell!r})"
