"""Trace once, run as machine code.

tracing/             what the function does, as a flat program; and that it does no more
planning/            which nodes run together, and the two passes as a tape of kernel calls
codegen/             the kernels, as LLVM code
evaluate, function   running the tape on points
descent              running it as a training loop
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.value import Value

if TYPE_CHECKING:
    from stepgrad.autograd.compiler.function import Compiled

__all__ = ["TraceError", "jit"]


def jit(f: Callable[[list[Value]], Value]) -> "Compiled":
    """Compile `f`, which takes one list of Values and returns a Value."""
    from stepgrad.autograd.compiler.function import Compiled  # the first use of llvmlite

    return Compiled(f)
