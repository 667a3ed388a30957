"""One finding for each mistake, however many operations it spoils."""

import traceback
from types import CodeType

from stepgrad.autograd.checking.engines.engine import Engine
from stepgrad.autograd.checking.engines.explanations import Bug
from stepgrad.autograd.checking.engines.forms import Form


def root_causes(engine: Engine, bugs: list[Bug], calls: dict[Form, set[str]]) -> list[Bug]:
    """`x - y` is not at fault if it is built on a `+` that is wrong."""
    for kind in dict.fromkeys(bug.kind for bug in bugs):
        bugs = _with_backward_blamed(engine, bugs, kind, [x for x in calls if not calls[x]])

    def follows(bug: Bug, cause: Bug) -> bool:
        if bug.form is None or not calls.get(bug.form) or bug is cause:
            return False
        if cause.method == "backward":
            return bug.failure.phase == "backward" and bug.method != "backward"
        is_mutual = any(bug.method in calls[x] for x in calls if x.method == cause.method)
        if cause.method not in calls[bug.form] or is_mutual:
            return False
        return cause.failure.phase == "forward" or bug.failure.phase == "backward"

    distinct: dict[tuple[object, str], Bug] = {}
    for bug in bugs:
        if not any(follows(bug, cause) for cause in bugs):
            method = engine.method(bug.method)  # `__radd__ = __add__` is one with two names
            distinct.setdefault((id(method) if method else bug.method, bug.kind), bug)
    return list(distinct.values())


def _with_backward_blamed(
    engine: Engine, bugs: list[Bug], kind: str, basic: list[Form]
) -> list[Bug]:
    """What goes wrong in all the `basic` forms alike lies in the backward pass that they share."""
    alike = [x for x in bugs if x.kind == kind and x.failure.phase == "backward"]
    failing = [x for x in alike if x.form in basic]
    if not failing or kind == "order":
        return bugs
    first = failing[0]
    if first.failure.program.steps[0].inputs == (0, 0) and "same node" in first.mistake:
        basic = [form for form in basic if form.arity == 2]
    # An operation that failed sooner never came to show this mistake.
    accounted = {bug.form.method for bug in bugs if bug.form}
    if not accounted.issuperset(form.method for form in basic):
        return bugs
    if not (mistake := _shared_mistake(engine, failing)):
        return bugs
    others = [bug for bug in bugs if not any(bug is x for x in alike)]
    return [Bug(kind, "backward", mistake, first.failure), *others]


def _shared_mistake(engine: Engine, bugs: list[Bug]) -> str | None:
    """None if each operation makes the mistake in code of its own."""
    first, methods = bugs[0], {bug.method for bug in bugs}
    if first.kind == "no gradient" and not first.failure.run.grads[-1]:
        return "Every gradient stays 0: the pass must start by setting the output's to 1."
    seeds = [x.failure.run.grads[-1] for x in bugs if x.failure.run.grads]
    if first.kind == "formula" and seeds and all(seed not in (None, 0, 1) for seed in seeds):
        return f"The output's gradient must start at 1, and here it is {seeds[0]:g}."
    if len(methods) < 2 and first.kind not in ("overwrite", "upstream"):
        return None
    if first.kind == "no gradient":
        is_silent = not any(any(x.failure.run.grads[:-1]) for x in bugs)
        never = "No operation passes a gradient back: the nodes' steps are never run."
        return never if is_silent else None
    if first.kind == "formula":
        ratio, *rest = {round((x.failure.got or 0) / (x.failure.expected or 1), 3) for x in bugs}
        scaled = (
            f"Every gradient is {ratio:g} times what it should be: the output's must start at 1, "
            "and each node's step must run once."
        )
        return None if rest else scaled
    if error := first.failure.run.error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        return None if first.method in frame.f_code.co_qualname.split(".") else first.mistake
    has_steps = any(_has_own_step(engine.code(method), engine.grad) for method in methods)
    return None if has_steps else first.mistake


def _has_own_step(code: CodeType | None, grad: str) -> bool:
    """Whether a method holds a closure that handles gradients."""
    inner = [x for x in code.co_consts if isinstance(x, CodeType)] if code else []
    return any(grad in x.co_names for x in inner)
