"""Try each operation: alone, after and before another, and with an input that is used twice.

Each program here is a chain, so that it has just one order, and its other step is one that has
passed so far. So a failure lies with the operation under test, whatever else is wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from stepgrad.autograd.checking.engines import explanations
from stepgrad.autograd.checking.engines.engine import Engine
from stepgrad.autograd.checking.engines.explanations import Bug
from stepgrad.autograd.checking.engines.forms import Form, Point, plain_name
from stepgrad.autograd.checking.engines.programs import Program, Step
from stepgrad.autograd.checking.engines.trials import Failure, attempt


@dataclass
class Survey:
    offered: list[Form] = field(default_factory=list)
    passed: list[Form] = field(default_factory=list)
    missing: list[Form] = field(default_factory=list)
    bugs: list[Bug] = field(default_factory=list)
    calls: dict[Form, set[str]] = field(default_factory=dict)  # the other methods that each uses


def survey(engine: Engine, forms: list[Form]) -> Survey:
    found, right_alone = Survey(), []
    for form in forms:
        form, failures = _best_meaning(engine, form)
        refused = [x for x in failures if explanations.is_refusal(engine, form, x)]
        if len(refused) == len(form.points):
            found.missing.append(form)
            continue
        found.offered.append(form)
        if failures:
            found.bugs.append(explanations.alone(engine, form, failures))
        else:
            right_alone.append(form)
    codes = {form.method: engine.code(form.method) for form in found.offered}
    for form in found.offered:
        called = engine.called_by(form) - {codes[form.method]}
        found.calls[form] = {method for method, code in codes.items() if code in called}
    if engine.backward is None:
        return found
    stuck = list(_dead_ends(engine, right_alone))
    found.bugs += stuck
    sound = [form for form in right_alone if all(bug.form is not form for bug in stuck)]
    # In what follows, the inputs of the form are leaves, which have nothing to pass on.
    unrecorded = [x.form for x in stuck if x.form and not engine.steps_on_operand(x.form)]
    for form in sound + unrecorded:
        found.bugs += _in_company(engine, form, _joins(sound))
    faulty = {bug.form.method for bug in found.bugs if bug.form}
    found.passed = [x for x in sound if faulty.isdisjoint({x.method, *found.calls[x]})]
    return found


def _joins(forms: list[Form]) -> list[Form]:
    return [form for form in forms if form.arity == 2 and plain_name(form.method) != "pow"]


def _dead_ends(engine: Engine, forms: list[Form]) -> Iterator[Bug]:
    """The forms whose operands get their gradient, but do not pass it on."""
    stuck: dict[Form, Failure] = {}
    passes_on = False
    for feeder in _joins(forms)[:1]:
        for form in forms:
            for inputs in [(2,)] if form.arity == 1 else [(2, 1), (1, 2)]:
                program = Program((1.5, 0.5), (Step(feeder, (0, 1)), Step(form, inputs)))
                failure = attempt(engine, program)
                if failure and failure.run.grads and failure.at == 0 and not failure.got:
                    stuck.setdefault(form, failure)
                elif program.solution and program.solution.grads[0]:
                    passes_on = True
    everywhere = not passes_on or any(failure.sometimes for failure in stuck.values())
    for form, failure in stuck.items():
        yield explanations.dead_end(engine, form, failure, everywhere)


def _best_meaning(engine: Engine, form: Form) -> tuple[Form, list[Failure]]:
    """A method such as `leaky_relu` may mean several things. Take the one that fits its values."""
    tried = []
    for meant in map(form.meaning, form.meanings):
        failures = [x for point in form.points if (x := attempt(engine, Program.of(meant, point)))]
        tried.append((meant, failures))
        # A logarithm to another base is a slip, unless its derivative says that it is meant.
        is_slip = failures and plain_name(form.method) == "log" and len(tried) > 1
        if not is_slip and all(x.phase == "backward" for x in failures):
            return meant, failures
    return tried[0]


def _in_company(engine: Engine, form: Form, joins: list[Form]) -> Iterator[Bug]:
    """`joins` are the operations of two nodes that are right when they come last."""
    points = _telling(form)
    step, result = Step(form, tuple(range(form.arity))), form.arity
    scale = next((x for x in joins if plain_name(x.method) != "add"), None)
    for point in points if scale else []:
        assert scale is not None
        scaled = Program((*point, 5.0), (step, Step(scale, (result + 1, result))))
        if failure := attempt(engine, scaled):
            yield (bug := explanations.under_another(form, failure))
            if bug.kind != "upstream" or plain_name(joins[0].method) != "add":
                return
            break
    twice = form.arity == 2 and attempt(engine, Program((3.0,), (Step(form, (0, 0)),)))
    for point in points if joins else []:
        for at in range(form.arity):
            shared = Program(point, (step, Step(joins[0], (result, at))))
            if failure := attempt(engine, shared):
                if not failure.run.error and failure.at != at:
                    yield explanations.under_another(form, failure)
                    return
                slopes = failure.solution.slopes
                bug = explanations.with_shared_input(form, failure, slopes[0][at] * slopes[1][0])
                yield replace(bug, failure=twice) if twice and bug.kind == "overwrite" else bug
                return
    if twice:
        yield explanations.with_one_input_twice(form, twice)


def _telling(form: Form) -> list[Point]:
    """A positive and a negative point, for a method with a branch for each."""
    negative = [point for point in form.points if point[0] < 0]
    return [form.points[0], *negative[:1]]
