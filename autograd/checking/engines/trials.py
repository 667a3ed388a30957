"""Run a program on the engine, and find the first node at which it parts from stepgrad."""

from dataclasses import dataclass
from typing import Literal

from stepgrad.autograd.checking.engines.engine import Engine, Run
from stepgrad.autograd.checking.engines.programs import Program, Solution

# Loose enough for 32-bit floats, e typed as 2.71828, or a 1e-8 that guards a division.
TOLERANCE, FLOOR = 1e-4, 0.02
ORDERS = 8  # of the engine's sets, for the programs that depend on them most


def close(got: float | None, expected: float, scale: float = 0, loose: float = 1) -> bool:
    allowed = loose * TOLERANCE * max(abs(expected), scale, FLOOR)
    return got is not None and abs(got - expected) <= allowed


@dataclass
class Failure:
    """`at` is the first wrong node: in the forward pass, or else among the leaves' gradients."""

    program: Program
    solution: Solution
    run: Run
    phase: Literal["forward", "backward"]
    at: int
    sometimes: bool = False  # whether other runs of the same program are right

    @property
    def expected(self) -> float:
        return (self.solution.values if self.phase == "forward" else self.solution.grads)[self.at]

    @property
    def got(self) -> float | None:
        """None if there is no such number."""
        numbers = self.run.values if self.phase == "forward" else self.run.grads
        return numbers[self.at] if self.at < len(numbers) else None

    @property
    def first_wrong(self) -> int:
        """As `at`, but an inner node if the backward pass went wrong there first."""
        grads, right = self.run.grads, self.solution
        if self.phase == "forward" or not grads:
            return self.at if self.phase == "forward" else self.program.size - 1
        inner = range(self.program.size - 1, len(self.program.leaves) - 1, -1)
        if not any(grads[at] for at in inner):  # some engines keep only the leaves' gradients
            return self.at
        wrong = (at for at in inner if not close(grads[at] or 0, right.grads[at], right.reach[at]))
        return next(wrong, self.at)


def attempt(engine: Engine, program: Program, repeats: int = 1, loose: float = 1) -> Failure | None:
    """None if every run is right, or if the program has no right answer."""
    if (solution := program.solution) is None:
        return None
    # The runs are kept to the end, so that each one's nodes have other addresses.
    runs: list[Run] = []
    is_pair = len(program.steps) == 1 and len(program.leaves) == 2
    first = max(repeats, (ORDERS if is_pair else 2) * engine.uses_sets)
    for count in first, ORDERS:  # more after a failure, to learn if it always fails
        runs += [engine.run(program, order) for order in range(len(runs), count)]
        failures = [x for run in runs if (x := _compare(engine, program, solution, run, loose))]
        if not failures:
            return None
    failures[0].sometimes = len(failures) < len(runs)
    return failures[0]


def _compare(
    engine: Engine, program: Program, solution: Solution, run: Run, loose: float
) -> Failure | None:
    for at, expected in enumerate(solution.values):
        if at >= len(run.values) or not close(run.values[at], expected, loose > 1, loose):
            return Failure(program, solution, run, "forward", at)
    for at in range(len(program.leaves) if engine.backward else 0):
        expected, reach = solution.grads[at], solution.reach[at]
        if run.error or not close(run.grads[at] or 0.0, expected, reach, loose):
            return Failure(program, solution, run, "backward", at)
    return None
