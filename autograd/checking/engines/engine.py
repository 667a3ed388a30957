"""Someone's Value class: how to make a leaf, read a node and go backward, and what it can do."""

import inspect
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from operator import methodcaller
from random import Random
from types import CodeType, FrameType
from typing import Any

from stepgrad.autograd.checking.engines import forms
from stepgrad.autograd.checking.engines.forms import Form, plain_name
from stepgrad.autograd.checking.engines.programs import Program, Step
from stepgrad.autograd.graph import foreign

_SPELLED = {name: name for name in forms.OPERATORS}
_SPELLED |= {"multiply": "mul", "subtract": "sub", "div": "truediv", "divide": "truediv"}
_PROBE = 0.8125  # exact at any precision


def is_backward(name: str) -> bool:
    """Whether a method or a function of this name may be the backward pass."""
    pattern = "backward|backprop|^(back|reverse|autograd|propagate|(compute|calc.*)grad.*)$"
    return not name.startswith("_") and bool(re.search(pattern, plain_name(name)))


@dataclass
class Run:
    """What the engine made of a program, node by node, as far as it got."""

    values: list[float | None] = field(default_factory=list)
    grads: list[float | None] = field(default_factory=list)
    nodes: list[Any] = field(default_factory=list)
    error: BaseException | None = None


class Engine:
    def __init__(
        self,
        cls: type,
        leaf: Callable[[float], Any] | None = None,
        backward: Callable[[Any], Any] | None = None,
    ) -> None:
        self.cls, self.name = cls, cls.__name__
        extra = {} if leaf else _leaf_arguments(cls)
        self.leaf = leaf or (lambda number: cls(number, **extra))
        arguments = "".join(f", {name}={given!r}" for name, given in extra.items())
        self.leaf_text = "leaf({})" if leaf else f"{self.name}({{}}{arguments})"
        try:
            probe = self.leaf(_PROBE)
        except Exception as error:
            raise TypeError(
                f"{self.leaf_text.format(_PROBE)} raises {type(error).__name__}: {error}. "
                "Mend that, or say how to make a leaf: leaf=lambda number: ..."
            ) from error
        self.cls = cls if isinstance(probe, cls) else type(probe)
        self._find_attributes(probe)
        held = [getattr(probe, name, None) for name in _attributes(probe)]
        addresses = object.__hash__(probe), hash(id(probe))
        by_address = isinstance(probe, Hashable) and hash(probe) in addresses
        self.uses_sets = by_address and any(isinstance(x, set | frozenset) for x in held)
        self._shuffle = Random(0)
        self.backward_name, self.backward_text, self.backward = "backward", "backward({})", backward
        if backward is None:
            self._find_backward(probe)

    def _find_attributes(self, probe: Any) -> None:
        names = [*foreign.DATA, *_attributes(probe)]
        numbers = {name: self._number(getattr(probe, name, None)) for name in names}
        self.data = next((x for x in names if abs((numbers[x] or 0) - _PROBE) < 0.01), "")
        if not self.data:
            raise TypeError(f"no attribute of {self.leaf_text.format(_PROBE)} holds its number")
        hinted = [x for x in names if any(hint in x.lower() for hint in ("grad", "deriv", "adj"))]
        blank = [x for x in names if numbers[x] == 0]
        candidates = (x for x in (*foreign.GRAD, *hinted, *blank) if hasattr(probe, x))
        self.grad = next((x for x in candidates if _may_be_gradient(getattr(probe, x))), "grad")

    def _find_backward(self, probe: Any) -> None:
        """Of several, take one that goes all the way: `backward` may be a single node's step."""
        candidates = sorted(self._backward_passes(probe), key=lambda x: x[0] != "backward")
        add = next(forms.operator_forms("add"))
        chain = Program((2.0, 3.0), (Step(add, (0, 1)), Step(add, (2, 1))))
        for candidate in [*candidates, *candidates[:1]]:
            self.backward_name, self.backward_text, self.backward = candidate
            if len(candidates) == 1 or self.run(chain).grads[:1] == [1]:
                return

    def _backward_passes(self, probe: Any) -> Iterator[tuple[str, str, Callable[[Any], Any]]]:
        """The name, source text and function of each: the class's methods, or else its module's."""
        methods = [x for x in dir(self.cls) if is_backward(x) and callable(getattr(probe, x, None))]
        methods = [x for x in methods if not inspect.isdatadescriptor(self.method(x))]  # slots
        for name in methods:
            seed = [1.0] * bool(_required(getattr(probe, name)))
            yield name, f"{{}}.{name}({'1.0' * len(seed)})", methodcaller(name, *seed)
        module = {} if methods else getattr(self.method("__init__"), "__globals__", {})
        for name, held in list(module.items()):
            if is_backward(name) and inspect.isfunction(held) and len(_required(held)) == 1:
                yield name, f"{name}({{}})", held

    def _number(self, held: Any) -> float | None:
        return None if isinstance(held, self.cls | bool) else foreign.as_number(held)

    def value_of(self, node: Any) -> float | None:
        return self._number(getattr(node, self.data, None))

    def grad_of(self, node: Any, returned: Any = None) -> float | None:
        held = getattr(node, self.grad, None)
        if isinstance(returned, Mapping) and not self._number(held):
            with suppress(TypeError):  # a node that cannot be a key
                held = returned.get(id(node), held)
                held = returned.get(node, held)
        return self.value_of(held) if isinstance(held, self.cls) else foreign.as_number(held)

    def method(self, name: str) -> Any:
        """None if the class has no such method."""
        return next((vars(cls)[name] for cls in self.cls.__mro__ if name in vars(cls)), None)

    def code(self, name: str) -> CodeType | None:
        return getattr(inspect.unwrap(self.method(name)), "__code__", None)

    def forms(self) -> tuple[list[Form], list[str]]:
        """All that are worth trying, and the public methods that none of them stands for."""
        found = [form for name in forms.OPERATORS for form in forms.operator_forms(name)]
        found.append(forms.function_form("__neg__"))
        others, probe = [], self.leaf(_PROBE)
        for method in dir(self.cls):
            is_private = method.startswith("_") and not method.endswith("__")
            if method == "__neg__" or is_private or not inspect.isfunction(self.method(method)):
                continue
            name, needs = plain_name(method), len(_required(getattr(probe, method)))
            if name in forms.FUNCTIONS and not needs:
                found.append(forms.function_form(method))
            elif method.startswith("_"):
                continue
            elif name in _SPELLED and needs == 1:
                found.append(forms.spelled_form(method, _SPELLED[name]))
            elif not is_backward(method) and "grad" not in name:
                others.append(method)
        return found, others

    def run(self, program: Program, order: int = 0, backward: bool = True) -> Run:
        """Each `order` has the engine's sets give up their nodes in another order."""
        run, returned = Run(), None
        self._shuffle.seed(order)
        try:
            run.nodes += [self.leaf(number) for number in program.leaves]
            for form, inputs in program.steps:
                run.nodes.append(form.apply(*(run.nodes[at] for at in inputs)))
            run.values = [self.value_of(node) for node in run.nodes]
            if backward and self.backward and None not in run.values:
                returned = self.backward(run.nodes[-1])
                run.grads = [self.grad_of(node, returned) for node in run.nodes]
        except (Exception, SystemExit) as error:
            run.error = error
            run.values = run.values or [self.value_of(node) for node in run.nodes]
        return run

    def steps_on_operand(self, form: Form) -> bool:
        """Whether the forward pass stores a function on an operand: `self._backward = ...`."""
        operands = [self.leaf(number) for number in form.points[0]]
        before = [(x, name, getattr(x, name, None)) for x in operands for name in _attributes(x)]
        form.apply(*operands)
        after = ((held, getattr(x, name, None)) for x, name, held in before)
        return any(inspect.isfunction(now) and now is not held for held, now in after)

    def called_by(self, form: Form) -> set[CodeType]:
        """The code that the forward pass of `form` runs."""
        called = set()

        def note(frame: FrameType, event: str, argument: Any) -> None:
            called.add(frame.f_code)

        earlier = sys.gettrace()
        sys.settrace(note)
        try:
            self.run(Program.of(form, form.points[0]), backward=False)
        finally:
            sys.settrace(earlier)
        return called

    @contextmanager
    def steadied(self) -> Iterator[None]:
        """A set orders nodes by their addresses, which differ from run to run. Seed that order."""
        if not self.uses_sets:
            yield
            return
        hashes: dict[int, tuple[int, Any]] = {}  # it keeps each node, so that no address is reused

        def seeded(node: Any) -> int:
            if id(node) not in hashes:
                hashes[id(node)] = self._shuffle.getrandbits(30) + (len(hashes) << 30), node
            return hashes[id(node)][0]

        own = vars(self.cls).get("__hash__")
        type.__setattr__(self.cls, "__hash__", seeded)
        try:
            yield
        finally:
            if own:
                type.__setattr__(self.cls, "__hash__", own)
            else:
                type.__delattr__(self.cls, "__hash__")


def _attributes(node: Any) -> list[str]:
    slots = [name for cls in type(node).__mro__ for name in getattr(cls, "__slots__", ())]
    return [*getattr(node, "__dict__", ()), *slots]


def _may_be_gradient(held: Any) -> bool:
    return not (callable(held) or isinstance(held, bool | str | tuple | list | dict | set))


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]


def _required(function: Any) -> list[str]:
    return [x.name for x in _parameters(function) if x.default is x.empty]


def _leaf_arguments(cls: type) -> dict[str, Any]:
    """What a constructor wants besides the number, where its name says what to give."""
    extra: dict[str, Any] = {}
    for parameter in _parameters(cls)[1:]:
        name = plain_name(parameter.name)
        if name in ("requiresgrad", "requiregrad", "needsgrad") and parameter.default is not True:
            extra[parameter.name] = True
        elif parameter.default is parameter.empty and name in foreign.INPUTS:
            extra[parameter.name] = ()
        elif parameter.default is parameter.empty and name in foreign.LABEL + foreign.OPERATION:
            extra[parameter.name] = ""
    return extra
