"""What explains a failure. Each sentence is said only where the engine's numbers bear it out."""

import dis
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import isfinite, log
from typing import Any

from stepgrad.autograd.checking.engines.engine import Engine
from stepgrad.autograd.checking.engines.forms import FUNCTIONS, OPERATORS, Form, operator_forms
from stepgrad.autograd.checking.engines.programs import Program
from stepgrad.autograd.checking.engines.trials import Failure, close


@dataclass
class Bug:
    kind: str
    method: str
    mistake: str
    failure: Failure
    form: Form | None = None  # None if no one operation is at fault


def is_refusal(engine: Engine, form: Form, failure: Failure) -> bool:
    """Whether the failure means only that the engine does not offer this form."""
    error, code = failure.run.error, engine.code(form.method)
    if failure.phase == "backward" or failure.at < form.arity:
        return False
    if isinstance(error, NotImplementedError):
        return True
    needs_a_number = form.method == "__pow__" and form.arity == 2
    if error is None:
        is_stub = code is not None and not code.co_names and not code.co_freevars
        returned_nothing = failure.run.nodes[-1] in (None, ...) if is_stub else False
        return failure.got is None and (returned_nothing or needs_a_number)
    if engine.method(form.method) is None or needs_a_number:
        return type(error) not in (RecursionError, NameError)
    if form.arity == 2 and form.method in ("__add__", "__mul__"):
        return False  # nothing else is built before these
    if isinstance(error, AttributeError):  # as in `other.data`, where `other` is 2
        return isinstance(error.obj, int | float) and error.name == engine.data
    if isinstance(error, TypeError) and re.match("(unsupported|bad) operand", str(error)):
        return f"'{engine.cls.__name__}'" in str(error)
    return form.has_number and _is_deliberate(error)


def _is_deliberate(error: BaseException) -> bool:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"])


def crash(failure: Failure) -> str:
    error = failure.run.error
    assert error is not None
    where = f"The {failure.phase} pass"
    if isinstance(error, RecursionError):
        if failure.phase == "forward":
            return "It calls itself without end: the expression inside it leads back to it."
        return f"{where} calls itself without end."
    if "'NoneType' object is not callable" in str(error) and failure.phase == "backward":
        return (
            f"{where} calls None. A node's step was never stored, or it was called where it "
            "should be stored: `_backward()` for `_backward`."
        )
    frame = traceback.extract_tb(error.__traceback__)[-1]
    line = f" at `{frame.line}`" if frame.line and "checking" not in frame.filename else ""
    is_domain = isinstance(error, ValueError) and re.search("domain|positive", str(error))
    if is_domain and min(failure.program.leaves) <= 0:
        return (
            f"{where} takes a logarithm or root of a number that is not positive{line}, although "
            "the result and its derivative exist here."
        )
    return f"{where} raises {type(error).__name__}{line}."


def alone(engine: Engine, form: Form, failures: list[Failure]) -> Bug:
    """Why `form` fails by itself. `failures` are those at its points."""
    forward = [x for x in failures if x.phase == "forward"]
    first = (forward or failures)[0]
    if first.run.error and first.at >= len(first.run.values) * (first.phase == "forward"):
        return Bug("crash", form.method, crash(first), first, form)
    if forward:
        return Bug("forward", form.method, _wrong_value(engine, form, first), first, form)
    same = [x for x in failures if not x.run.error]
    kind, mistake = _wrong_gradient(engine, form, first, same)
    return Bug(kind, form.method, mistake, first, form)


def _wrong_value(engine: Engine, form: Form, failure: Failure) -> str:
    if failure.at < form.arity:
        return "It changes the value of its operand; it should make a new node instead."
    if failure.got is None:
        result = failure.run.nodes[-1]
        if result is None:
            return "It returns None: the `return` is missing."
        if not isinstance(result, engine.cls):
            return f"It returns a {type(result).__name__}, not a {engine.name}."
        held = type(getattr(result, engine.data, None)).__name__
        return f"The result's `{engine.data}` is a {held}, not a real number."
    got = {
        x: engine.run(Program.of(form, x), backward=False).values[form.arity :] for x in form.points
    }

    def computes(function: Callable[..., Any]) -> bool:
        rival = replace(form, meanings={"": function})
        solved = [(got[x], s.values[-1]) for x in got if (s := Program.of(rival, x).solution)]
        return len(solved) > 1 and all(ours and close(ours[0], right) for ours, right in solved)

    if form.reverse and computes(form.reverse):
        left, *sign, right = form.text.split()
        instead = f": it computes `{right} {sign[0]} {left}` for `{form.text}`" if sign else ""
        return f"The operands are reversed{instead}."
    if computes(lambda *xs: -form.reference(*xs)):
        return "The value has the wrong sign."
    for text, function in _rivals(form):
        if computes(function):
            return f"It computes {text} for `{form.text}`."
    return f"The value of `{form.text}` is wrong, before any gradient is worked out."


def _rivals(form: Form) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name in OPERATORS:
        yield from (
            (f"`{x.text}`", x.reference) for x in operator_forms(name) if x.arity == form.arity
        )
    if form.arity == 1:
        yield from ((f"{name}(x)", next(iter(x.values()))) for name, (x, _) in FUNCTIONS.items())
        yield "the function at -x", lambda x: form.reference(-x)


def _wrong_gradient(
    engine: Engine, form: Form, first: Failure, failures: list[Failure]
) -> tuple[str, str]:
    at, name = first.at, first.program.names[first.at]
    derivative = f"The derivative of `{form.text}` by {name}"
    if first.sometimes:
        return "formula", (
            f"{derivative} depends on the order in which a set gives up the operands; "
            "keep them in a tuple."
        )
    # The evidence: at each point, the operands, the result, the right derivatives, and the one got.
    seen = []
    for program in (
        Program.of(form, x) for x in dict.fromkeys([first.program.leaves, *form.points])
    ):
        if (right := program.solution) and (grads := engine.run(program).grads):
            seen.append((program.leaves, right.values[-1], right.slopes[0], grads[at] or 0.0))

    def is_(guess: Callable[[Any, float, list[float]], float]) -> bool:
        try:
            return all(close(got, guess(xs, out, right)) for xs, out, right, got in seen)
        except (ArithmeticError, ValueError, TypeError):
            return False

    if is_(lambda xs, out, right: 0):
        return "no gradient", (
            f"No gradient reaches {name} through `{form.text}`: the step that passes it back is "
            "missing, leaves it out, or is not attached to the result."
        )
    if first.got is not None and not isfinite(first.got):
        return "formula", f"{derivative} comes out as {first.got} here, although it exists."
    for words, guess in _slips(form, at):
        if is_(guess):
            return "formula", f"{derivative} {words}."
    ratios = [got / right[at] for _, _, right, got in seen if right[at]]
    if len(ratios) > 1 and is_(lambda xs, out, right: ratios[0] * right[at]):
        return "formula", f"{derivative} is {ratios[0]:.4g} times what it should be."
    if is_(lambda xs, out, right: right[at] + seen[0][3] - seen[0][2][at]):
        return "formula", f"{derivative} is off by {seen[0][3] - seen[0][2][at]:.4g} everywhere."
    for side, words in (-1, "negative"), (1, "positive"):
        wrong = [side * x.program.leaves[at] > 0 for x in failures]
        if (
            all(wrong)
            and 1 < len(wrong) == sum(side * xs[at] > 0 for xs, *_ in seen) < len(seen) - 1
        ):
            return "formula", f"{derivative} is wrong for {words} {name} only."
    return "formula", f"{derivative} has the wrong formula."


def _slips(form: Form, at: int) -> Iterator[tuple[str, Callable[[Any, float, Any], float]]]:
    yield "has the wrong sign", lambda xs, out, right: -right[at]
    if form.arity == 2:
        yield "is the other operand's: they are swapped", lambda xs, out, right: right[1 - at]
    yield "is taken to be 1: the local derivative is left out", lambda xs, out, right: 1
    if form.method == "__pow__" and at == 0:
        power = (lambda xs: xs[1]) if form.arity == 2 else (lambda xs: float(form.text.split()[-1]))
        yield "does not lower the exponent by 1", lambda xs, out, right: power(xs) * out
        yield "lacks the exponent as a factor", lambda xs, out, right: right[0] / power(xs)
    if form.method == "__rpow__":
        base = float(form.text.split()[0])
        yield "lacks the logarithm of the base", lambda xs, out, right: right[0] / log(base)
    yield "is taken to be the result itself", lambda xs, out, right: out
    yield f"is taken to be {'xy'[at]} itself", lambda xs, out, right: xs[at]
    if "tanh" in form.method.lower():
        yield "uses 1 - out for 1 - out**2", lambda xs, out, right: 1 - out
        yield "uses 1 + out**2 for 1 - out**2", lambda xs, out, right: 1 + out**2
        yield "uses the input where 1 - out**2 needs the result", lambda xs, *_: 1 - xs[0] ** 2
    if "sigmoid" in form.method.lower():
        yield (
            "uses the input where out * (1 - out) needs the result",
            lambda xs, *_: xs[0] * (1 - xs[0]),
        )
    if form.arity == 1:

        def at_result(xs: Any, out: float, right: Any) -> float:
            solution = Program.of(form, (out,)).solution
            return solution.slopes[0][0] if solution else float("nan")

        yield "is worked out at the result, not at the input", at_result


def dead_end(engine: Engine, form: Form, failure: Failure, everywhere: bool) -> Bug:
    """An operand of `form` passes no gradient on. `everywhere`: nor does any other operation's."""
    if _confuses_equal_nodes(failure.run.nodes):
        return between(failure)
    if engine.steps_on_operand(form):
        mistake = (
            "It stores its backward step on its operand, which loses its own; "
            "store it on the result."
        )
    elif everywhere:
        mistake = (
            "The gradient stops after one step: the nodes are not all visited, or not from the "
            "output back to the inputs."
        )
        return Bug("order", "backward", mistake, failure, form)
    else:
        mistake = "An operand is not recorded as an input of the result, so the pass stops there."
    return Bug("no gradient", form.method, mistake, failure, form)


def under_another(form: Form, failure: Failure) -> Bug:
    """`form` is right when it comes last, and wrong when another operation follows it."""
    if failure.run.error:
        return Bug("crash", form.method, crash(failure), failure, form)
    got, slopes = failure.got or 0.0, failure.solution.slopes
    local = dict(zip(failure.program.steps[0].inputs, slopes[0], strict=True)).get(failure.at)
    upstream = slopes[1][0]
    if local is None or failure.phase == "forward" or got == 0:
        return replace(between(failure), form=form)
    if close(got, local):
        mistake = (
            "It passes back its local derivative without multiplying by the result's gradient."
        )
    elif close(got, local + upstream - 1) or close(got, local + upstream):
        mistake = "It adds the result's gradient to its local derivative, where it should multiply."
    else:
        mistake = "It is right only when the result's gradient is 1; multiply by that just once."
    return Bug("upstream", form.method, mistake, failure, form)


def with_shared_input(form: Form, failure: Failure, share: float) -> Bug:
    """An input had a gradient already when `form` came to add `share` to it."""
    if failure.run.error:
        return Bug("crash", form.method, crash(failure), failure, form)
    if close(failure.got, share):
        mistake = (
            "It overwrites the gradient (`=` for `+=`), so a node that is used twice keeps only "
            "one of its shares."
        )
        return Bug("overwrite", form.method, mistake, failure, form)
    mistake = "It does not simply add its share to the gradient that an input has already."
    return Bug("accumulation", form.method, mistake, failure, form)


def with_one_input_twice(form: Form, failure: Failure) -> Bug:
    if failure.run.error:
        return Bug("crash", form.method, crash(failure), failure, form)
    if any(close(failure.got, slope) for slope in failure.solution.slopes[0]):
        mistake = (
            "When both operands are the same node, it gets only one of its two shares. A set or a "
            "dict of the operands holds it once."
        )
        return Bug("overwrite", form.method, mistake, failure, form)
    mistake = "It goes wrong when both operands are the same node."
    return Bug("accumulation", form.method, mistake, failure, form)


def between(failure: Failure) -> Bug:
    """Each operation is right by itself, and the graph is not."""
    program, run = failure.program, failure.run
    if failure.phase == "forward":
        form = program.steps[max(failure.at - len(program.leaves), 0)].form
        if run.error:
            return Bug("crash", form.method, crash(failure), failure)
        return Bug("forward", form.method, "Its value is right alone, but not here.", failure)
    if run.error:
        return Bug("crash", "backward", crash(failure), failure)
    if _confuses_equal_nodes(run.nodes):
        mistake = (
            "Two different nodes count as equal, so the backward pass skips one of them. Compare "
            "nodes by identity, not by value."
        )
        return Bug("order", "__eq__", mistake, failure)
    mistake = "A node does not pass its gradient on exactly once, after all its users have"
    if all(slope > 0 for slopes in failure.solution.slopes for slope in slopes):
        if (failure.got or 0) > failure.expected:
            mistake = "A node that is used twice passes its gradient on more than once"
        else:
            mistake = "A node passes its gradient on before all its users have added to it"
    advice = "Visit each node once, in reverse topological order."
    return Bug("order", "backward", f"{mistake}. {advice}", failure)


def _confuses_equal_nodes(nodes: list[Any]) -> bool:
    try:
        return any(a is not b and b in {a} for a in nodes for b in nodes)
    except TypeError:  # they cannot be in a set, so a list holds those that were visited
        return any(a is not b and (a == b) is True for a in nodes for b in nodes)
