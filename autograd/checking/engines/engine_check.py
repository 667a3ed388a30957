"""`check_engine`: test someone's own Value class against stepgrad's."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from stepgrad.autograd.checking.engines import operations, shared_nodes
from stepgrad.autograd.checking.engines.blame import root_causes
from stepgrad.autograd.checking.engines.engine import Engine, Run
from stepgrad.autograd.checking.engines.explanations import Bug
from stepgrad.autograd.checking.engines.forms import Form
from stepgrad.autograd.checking.engines.programs import Program
from stepgrad.autograd.checking.engines.remarks import remarks
from stepgrad.autograd.checking.engines.results import EngineMismatch, EngineReport, finding
from stepgrad.autograd.checking.engines.trials import Failure
from stepgrad.autograd.checking.mismatch import Inconclusive


def check_engine(
    cls: type,
    *,
    leaf: Callable[[float], Any] | None = None,
    backward: Callable[[Any], Any] | None = None,
    seed: int = 0,
) -> EngineReport:
    """Return a report if the engine is right; else raise `GradientMismatch`, with `.findings`.

    cls       the class of its nodes
    leaf      makes a node from a number; `cls(number)` if left out
    backward  runs the backward pass from a node; `node.backward()` if left out
    seed      another seed tries other graphs
    """
    if not isinstance(cls, type):
        raise TypeError(f"check_engine takes the class itself, not a {type(cls).__name__} object")
    # A print or a warning in the engine would otherwise come a thousand times.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        engine = Engine(cls, leaf, backward)
        with engine.steadied():
            report = _examine(engine, seed)
    if report.findings:
        raise EngineMismatch.of(report)
    return report


def _examine(engine: Engine, seed: int) -> EngineReport:
    forms, unknown = engine.forms()
    found = operations.survey(engine, forms)
    if not found.offered:
        nothing = Inconclusive(f"{engine.name} has no operation to check; start with __add__")
        vars(nothing).update(findings=(), notes=())
        raise nothing
    in_graphs, count = shared_nodes.search(engine, found.passed, seed)
    bugs = root_causes(engine, found.bugs + in_graphs, found.calls)
    if engine.backward is None:
        bugs.append(_no_backward(engine, found.offered[0]))
    methods = tuple(dict.fromkeys(form.method for form in found.offered))
    findings = tuple(finding(engine, bug) for bug in bugs)
    notes = tuple(remarks(engine, found, unknown))
    return EngineReport(engine.name, methods, count, notes, findings)


def _no_backward(engine: Engine, form: Form) -> Bug:
    program = Program.of(form, form.points[0])
    assert program.solution is not None
    failure = Failure(program, program.solution, Run(engine.run(program).values), "backward", 0)
    failure.run.grads = [None] * program.size
    mistake = "The class has no `backward` method yet, so only its values were checked."
    return Bug("no gradient", "backward", mistake, failure)
