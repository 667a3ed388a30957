"""Run a user's training code, and then put back what it moved."""

import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from stepgrad.autograd.machinery.modes import Mode, using
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module


class _Undoing(Mode):
    """Notes each Value before it is written to, and each generator before it is drawn from."""

    can_be_shown = True

    def __init__(self, undo: ExitStack) -> None:
        self.undo, self.kept = undo, set[int]()

    def keep(self, items: Iterable[Any]) -> None:
        for item in items:
            if id(item) not in self.kept:
                self.kept.add(id(item))
                self.undo.callback(_restorer(item), item)

    def write(self, value: Value, new: Any) -> None:
        self.keep([value])
        super().write(value, new)

    def uniform(self, generator: Any) -> Any:
        self.keep([generator])
        return super().uniform(generator)


def _put_back(value: Value, data: float, grad: float) -> None:
    value.data, value.grad = data, grad


def _restorer(item: Any) -> Callable[[Any], object]:
    if isinstance(item, Value):
        return partial(_put_back, data=item.data, grad=item.grad)
    if isinstance(item, Module):  # its mode, and any statistic that it keeps as a plain number
        held = dict(vars(item))
        return lambda x: (vars(x).clear(), vars(x).update(held))
    if hasattr(item, "get_state"):
        state = item.get_state()
        return lambda x: x.set_state(state)
    if hasattr(item, "bit_generator"):
        state = item.bit_generator.state
        return lambda x: setattr(x.bit_generator, "state", state)
    with suppress(AttributeError, NotImplementedError):  # the system's generator has no state
        state = item.getstate()
        return lambda x: x.setstate(state)
    return lambda x: None


@contextmanager
def undone(*code: Any) -> Iterator[Callable[[Iterable[Value]], None]]:
    """Restores the Values, Modules and generators that `code` reaches, and any passed to `keep`."""
    with ExitStack() as undo:
        mode = _Undoing(undo)
        mode.keep(filter(None, [random, sys.modules.get("numpy.random")]))
        if find_spec("numpy"):  # the search needs it, and typed formulas do without both
            from stepgrad.autograd.compiler.tracing.reach import Survey

            survey = Survey(*code)
            mode.keep([*survey.generators, *survey.found(Value), *survey.found(Module)])
        with using(mode):
            yield mode.keep
