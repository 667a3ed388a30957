"""Trace once, run as machine code.

trace, program        what the function does, as a flat list
reach, places         all that the function could read or change
effects, rehearsal    the checks that its trace is all there is to it
indexing              lists and dictionaries that the data index
fold, schedule        which nodes run together
layout                where their numbers live
forward, backward     the two passes, as a tape of kernel calls
formula               a rule's code, from its table entry and `primitives`, or a `callback`
kernels, dense, loops the kernels, written with `ir` and compiled by `machine`
evaluate, function    running the tape on points
descent               running it as a training loop
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from stepgrad.autograd.compiler.trace import TraceError
from stepgrad.autograd.value import Value

if TYPE_CHECKING:
    from stepgrad.autograd.compiler.function import Compiled

__all__ = ["TraceError", "jit"]


def jit(f: Callable[[list[Value]], Value]) -> "Compiled":
    """Compile `f`, which takes one list of Values and returns a Value."""
    from stepgrad.autograd.compiler.function import Compiled  # the first use of llvmlite

    return Compiled(f)
