"""Graphs with shared nodes, made of the operations that have passed: these test the order."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path
from random import Random

from stepgrad.autograd.checking.engines import explanations
from stepgrad.autograd.checking.engines.engine import Engine
from stepgrad.autograd.checking.engines.explanations import Bug
from stepgrad.autograd.checking.engines.forms import Form, plain_name
from stepgrad.autograd.checking.engines.programs import Program, Step
from stepgrad.autograd.checking.engines.trials import Failure, attempt
from stepgrad.autograd.checking.search import find

EXAMPLES, MOST_STEPS = 60, 10
NUMBERS = (2.0, 3.0, 1.0, -1.0, 0.5, -2.0, 1.5, -0.5, 0.3, -0.8, 1.2, -1.7, 2.5, 0.7, -3.0, 6.0)
LOOSE = 20  # small errors grow along a graph, and a wrong order makes no small error
REPEATS = 12
shared_folder: ContextVar[Path | None] = ContextVar("shared_folder", default=None)

# The shapes that are known to tell orders apart, as the inputs of each step. Two leaves come first.
SHAPES = (
    ((0, 1), (2, 2)),
    *(((0, 1), a, b) for a in ((2, 0), (0, 2)) for b in ((2, 3), (3, 2))),
    ((0, 1), (2, 0), (2, 1), (3, 4)),
    *(((0, 1), (2, 0), (3, 0), last) for last in ((2, 4), (4, 2))),
    ((0, 0), (1, 1), (2, 3)),
    ((0, 1), (0, 1), (2, 3)),  # different nodes with equal values
)


def search(engine: Engine, passed: list[Form], seed: int) -> tuple[list[Bug], int]:
    """The bugs, and how many graphs were tried."""
    bugs: list[Bug] = []
    count = 0
    while passed:
        failure = None
        for program, repeats in _candidates(passed, seed):
            count += 1
            if failure := attempt(engine, program, repeats, LOOSE):
                break
        if failure is None:
            break
        bugs.append(
            bug := _step_at_fault(engine, failure) or explanations.between(_shrunk(engine, failure))
        )
        if bug.form is None:
            break
        passed = [form for form in passed if form.method != bug.method]
    return bugs, count


def _candidates(forms: list[Form], seed: int) -> Iterator[tuple[Program, int]]:
    for join in [form for form in forms if form.arity == 2][:1]:
        for shape in SHAPES:
            program = Program((2.0, 3.0), tuple(Step(join, inputs) for inputs in shape))
            if _is_tame(program):
                yield program, REPEATS
    programs = dict.fromkeys(_built(forms, _replaying(x)) for x in _choices(forms, seed))
    for program in sorted((x for x in programs if x.steps), key=lambda x: x.size):
        yield program, 1


def _replaying(choices: Sequence[int]) -> Callable[[int], int]:
    left = iter(choices)
    return lambda count: next(left) % count


def _choices(forms: list[Form], seed: int) -> list[Sequence[int]]:
    """What builds each graph. Finding them is most of a check, so a class shares what is found."""
    described = [(form.method, form.template, [*form.meanings]) for form in forms]
    folder, name = shared_folder.get(), sha256(repr((described, seed)).encode()).hexdigest()
    if folder:
        with suppress(OSError, ValueError):  # not there, or still being written
            return list(json.loads((folder / name).read_text()))
    # In a thread of its own, Hypothesis is not disturbed by a @given test that calls the checker.
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(_generated, forms, seed).result()
    if folder:
        (folder / name).write_text(json.dumps(found))
    return found


def _generated(forms: list[Form], seed: int) -> list[Sequence[int]]:
    from hypothesis import strategies as st

    # Only coin flips, which repeat for a seed: into its integers Hypothesis mixes constants from
    # whichever modules are loaded.
    @st.composite
    def choices(draw: st.DrawFn) -> Sequence[int]:
        flip, made = st.booleans(), []

        def below(count: int) -> int:
            places = range((count - 1).bit_length())
            made.append(sum(draw(flip) << place for place in places) % count)
            return made[-1]

        _built(forms, below)
        return tuple(made)

    found: dict[Sequence[int], None] = {}
    find(choices(), lambda x: bool(found.setdefault(x)), EXAMPLES, Random(seed), shrink=False)
    return list(found)


def _built(forms: list[Form], below: Callable[[int], int]) -> Program:
    """Each step takes the latest node or the one before, and may join it to any earlier one."""
    joins = [form for form in forms if form.arity == 2] or forms
    leaves = tuple(NUMBERS[below(len(NUMBERS))] for _ in range(3))
    values = list(leaves)
    steps: list[Step] = []
    for _ in range(MOST_STEPS - 2 * below(4)):
        choices = joins if below(2) else forms
        form = choices[below(len(choices))]
        inputs = [len(values) - 1 - (below(4) == 3)]
        if form.arity == 2:
            inputs.insert(below(2), below(len(values)))
        alone = Program.of(form, tuple(values[at] for at in inputs))
        if _is_tame(alone) and alone.solution:
            steps.append(Step(form, tuple(inputs)))
            values.append(alone.solution.values[-1])
    return Program(leaves, tuple(steps)).pruned()


def _is_tame(program: Program) -> bool:
    """Far from kinks, poles and overflow, where right engines may differ."""
    if (solution := program.solution) is None:
        return False
    for (form, inputs), slopes in zip(program.steps, solution.slopes, strict=True):
        is_smooth = plain_name(form.method) in ("add", "mul", "sub", "radd", "rmul", "rsub", "neg")
        if not is_smooth and not all(0.05 < abs(solution.values[at]) < 12 for at in inputs):
            return False
        if form.arity == 2 and "**" in form.template and solution.values[inputs[0]] < 0:
            return False
        if max(map(abs, slopes)) > 50:
            return False
    return max(map(abs, solution.values)) < 200


def _step_at_fault(engine: Engine, failure: Failure) -> Bug | None:
    """An operation may be wrong only at numbers that it had not met before."""
    for form, inputs in failure.program.steps:
        point = [failure.solution.values[at] for at in inputs]
        for digits in 1, 2, 17:
            rounded = Program.of(form, tuple(float(f"{x:.{digits}g}") for x in point))
            if _is_tame(rounded) and (alone := attempt(engine, rounded)):
                return explanations.alone(engine, form, [alone])
    return None


def _shrunk(engine: Engine, failure: Failure) -> Failure:
    for program in filter(_is_tame, dict.fromkeys(failure.program.smaller())):
        smaller = attempt(engine, program, REPEATS, LOOSE)
        if smaller and smaller.sometimes <= failure.sometimes:
            return _shrunk(engine, smaller)
    return failure
