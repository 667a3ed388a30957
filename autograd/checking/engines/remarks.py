"""What a learner should know about the engine, but is no failure."""

from collections.abc import Iterator
from dataclasses import replace

from stepgrad.autograd.checking.engines.engine import Engine, Run
from stepgrad.autograd.checking.engines.forms import Form, plain_name
from stepgrad.autograd.checking.engines.operations import Survey
from stepgrad.autograd.checking.engines.programs import Program, Step
from stepgrad.autograd.checking.engines.trials import close

DEPTH = 2000


def remarks(engine: Engine, found: Survey, unknown: list[str]) -> Iterator[str]:
    if missing := _missing(found):
        yield f"Not supported, so not checked: {', '.join(f'`{x}`' for x in missing)}."
    if unknown:
        yield f"Not known to the checker, so not checked: {', '.join(f'`{x}`' for x in unknown)}."
    for form in found.passed:
        if meaning := next(iter(form.meanings)):
            yield f"`{form.method}` was checked with {meaning}."
    joins = [form for form in found.passed if plain_name(form.method) in ("add", "mul")]
    for join in [form for form in joins if form.arity == 2][:1]:
        yield from _second_pass(engine, join)
        yield from _depth(engine, join)
    for form in found.passed:
        yield from _extremes(engine, form)


def _missing(found: Survey) -> list[str]:
    """One example of each kind; an operator that is missing altogether, only once."""
    offered = {form.method for form in found.offered}
    examples: dict[tuple[str, int], str] = {}
    for form in found.missing:
        direct = form.method.replace("__r", "__")
        key = (form.method, form.arity) if direct in offered else (direct, 0)
        examples.setdefault(key, form.text)
    return list(examples.values())


def _extremes(engine: Engine, form: Form) -> Iterator[str]:
    name = plain_name(form.method)
    if name in ("tanh", "sigmoid", "softplus", "silu", "swish"):
        for x in 400.0, -400.0, 800.0, -800.0:
            run = engine.run(Program.of(form, (x,)), backward=False)
            if run.error or not close(run.values[-1], form.reference(x)):
                yield f"`{form.text}` overflows: at {x:g} it {_outcome(run, run.values)}."
                break
    if name in ("relu", "abs", "leakyrelu"):
        program = Program.of(form, (0.0,))
        run = engine.run(program)
        ours, theirs = program.solution.grads[0] if program.solution else 0, run.grads[:1]
        if not theirs or not close(theirs[0] or 0, ours):
            outcome = _outcome(run, theirs)
            yield f"At 0 the derivative of `{form.text}` {outcome}; stepgrad takes {ours:g}."


def _outcome(run: Run, numbers: list[float | None]) -> str:
    if run.error:
        return f"raises {type(run.error).__name__}"
    return f"is {numbers[-1]:g}" if numbers and numbers[-1] is not None else "is no number"


def _second_pass(engine: Engine, join: Form) -> Iterator[str]:
    program = Program((2.0, 3.0), (Step(join, (0, 1)), Step(join, (2, 1))))
    first = engine.run(program)
    if not (first.grads and first.grads[0] and engine.backward):
        return
    again = f"A second `{engine.backward_name}()` on the same graph"
    try:
        engine.backward(first.nodes[-1])
    except Exception as error:
        yield f"{again} raises {type(error).__name__}."
        return
    grad = engine.grad_of(first.nodes[0])
    if grad is None or close(grad, first.grads[0]):
        yield f"{again} leaves the gradients as they are; in stepgrad it adds to them."
    elif not close(grad, 2 * first.grads[0]):
        yield (
            f"{again} takes a gradient from {first.grads[0]:g} to {grad:g}, "
            f"not to {2 * first.grads[0]:g}; reset every node's gradient between passes."
        )


def _depth(engine: Engine, join: Form) -> Iterator[str]:
    # Each link has a leaf of its own, so that a pass that follows every path is still quick.
    link = replace(join, apply=lambda x: join.apply(x, engine.leaf(1.0)))
    run = engine.run(Program((1.0,), tuple(Step(link, (at,)) for at in range(DEPTH))))
    if isinstance(run.error, RecursionError):
        yield f"A chain of {DEPTH:,} operations meets Python's recursion limit."
