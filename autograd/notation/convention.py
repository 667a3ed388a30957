"""A course's way of writing: how many digits a number has, and which symbol a gradient has.

`explain`, `draw` and `paths` put one in force while they work, so that no step or view has to pass
it on. What they return keeps it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from stepgrad.autograd.graph.snapshot import Snapshot
    from stepgrad.autograd.value import Value

NOTATIONS = ("partial", "d", "bar", "delta")
_ALSO_CALLED = {"leibniz": "partial", "∂": "partial", "ng": "d", "dz": "d"}
_ALSO_CALLED |= {"adjoint": "bar", "nielsen": "delta", "δ": "delta"}
MAX_DIGITS = 17  # enough to tell any two floats apart
TYPED = 12  # a number of more digits than this was worked out or drawn, and not typed


class Written(NamedTuple):
    """A typed formula, and its word for each function's symbol: {"log": "ln"}. "e^" is among
    them if it writes e^x for exp(x)."""

    text: str = ""
    spellings: Mapping[str, str] = {}


WRITTEN: WeakKeyDictionary[Value, Written] = WeakKeyDictionary()  # by the formula's output


class Convention(NamedTuple):
    """notation  one of `NOTATIONS`; without one, ∂L/∂z for a number and dW for a matrix
    given     the sizes of the numbers that the user typed, which are never rounded
    output    the L of ∂L/∂z
    computed  the sizes of leaves that an update worked out, and so were not typed
    title     what heads a walkthrough in place of its formula
    public    on a sheet for marks, the only numbers on which a picture's shapes may depend
    """

    digits: int = 4
    notation: str | None = None
    given: frozenset[float] = frozenset()
    output: str = "out"
    written: Written = Written()
    computed: frozenset[float] = frozenset()
    title: str | None = None
    public: frozenset[float] | None = None

    def digits_for(self, number: float) -> int:
        if abs(number) not in self.given:
            return self.digits
        return max(self.digits, _digits_in(number))


_IN_FORCE = ContextVar("convention", default=Convention())  # noqa: B039, as it is immutable
in_force = _IN_FORCE.get


@contextmanager
def following(convention: Convention) -> Iterator[None]:
    token = _IN_FORCE.set(convention)
    try:
        yield
    finally:
        _IN_FORCE.reset(token)


def chosen(
    digits: int | None = None,
    notation: str | None = None,
    graph: Snapshot | None = None,
    title: str | None = None,
) -> Convention:
    """The convention for showing `graph`. What is left out stays as it is in force."""
    found = in_force()
    if digits is not None:
        is_whole = isinstance(digits, Integral) and not isinstance(digits, bool)
        if not (is_whole and 1 <= digits <= MAX_DIGITS):
            raise ValueError(f"digits is a whole number from 1 to {MAX_DIGITS}, not {digits!r}")
        found = found._replace(digits=int(digits))
    if notation is not None:
        name = _ALSO_CALLED.get(name := str(notation).lower(), name)
        if name not in NOTATIONS:
            raise ValueError(f"unknown notation {notation!r}; choose one of {', '.join(NOTATIONS)}")
        found = found._replace(notation=name)
    if title is not None:
        found = found._replace(title=title)
    if graph is not None:
        sizes = {abs(node.data) for node in graph.nodes if not node.rule} - found.computed
        typed = {x for x in sizes if found.digits < _digits_in(x) <= TYPED}
        found = found._replace(given=found.given | typed, output=graph.output.name)
        own = (x for x, shown in graph.textbook.stand_in.items() if shown is graph.output.value)
        found = found._replace(written=WRITTEN.get(next(own, graph.output.value), found.written))
        if graph.textbook.losses and not graph.textbook.user_wrote("log"):
            spellings = {"log": "ln", **found.written.spellings}  # as books write a cross-entropy
            found = found._replace(written=found.written._replace(spellings=spellings))
    return found


def _digits_in(number: float) -> int:
    return len(repr(abs(number)).partition("e")[0].replace(".", "").strip("0"))
