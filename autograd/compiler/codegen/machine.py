"""Compiles kernels, and runs the tape that strings them together.

A kernel is a small piece of machine code. A tape is an array of 32-bit words: a kernel's address,
its operands, the next kernel's address, and so on; each kernel jumps straight to the next. LLVM
sees only the kernels, so compiling takes no longer for a graph of 100,000 operations than for 100.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.compiler.codegen.callback import holding_ctrl_c
from stepgrad.autograd.compiler.codegen.ir import SIGNATURE

LINE = 8  # doubles in a cache line
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


@cache
def vector_width() -> int:
    """How many doubles one of the host's vector registers holds."""
    features = llvm.get_host_cpu_features()
    return 8 if features.get("avx512f") else 4 if features.get("avx") else 2


def aligned_zeros(size: int) -> NDArray[np.float64]:
    """An array that starts on a cache line, so that no vector straddles two."""
    block = np.zeros(size + LINE)
    return block[-block.ctypes.data // 8 % LINE :][:size]


_STOP = SIGNATURE + " {\nret i32 0\n}"
_lock = threading.Lock()
# Machine code is found by its own text, so it cannot go stale.
_addresses: dict[str, int] = {}


@cache
def _backend() -> tuple[Any, Any]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
    )
    return target, llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)


def _variables_to_registers(module: Any, target: Any) -> None:
    """The only tuning that the kernels need."""
    if hasattr(llvm, "create_module_pass_manager"):  # llvmlite 0.44 has this pass only here
        passes, builder = llvm.create_module_pass_manager(), []
    else:
        passes = llvm.create_new_module_pass_manager()
        builder = [llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options())]
    passes.add_sroa_pass()
    passes.run(module, *builder)


def _compile(kernels: Iterable[str]) -> None:
    with _lock:
        new = [text for text in dict.fromkeys(kernels) if text not in _addresses]
        if not new:
            return
        names = {text: f"kernel{len(_addresses) + index}" for index, text in enumerate(new)}
        lines = "\n".join(f"define i32 @{names[text]}{text}" for text in new).splitlines()
        declarations = {line for line in lines if line.startswith("declare")}
        lines = [line for line in lines if line not in declarations]
        module = llvm.parse_assembly("\n".join([*lines, *sorted(declarations)]))
        module.verify()
        target, engine = _backend()
        _variables_to_registers(module, target)
        engine.add_module(module)
        engine.finalize_object()
        _addresses.update({text: engine.get_function_address(names[text]) for text in new})


class Tape:
    """Collects calls of kernels; `link` makes them runnable."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self._calls: list[tuple[int, str]] = []

    def add(self, kernel: str, *operands: int) -> None:
        self._calls.append((len(self.words), kernel))
        self.words += (0, 0, *operands)

    def extend(self, other: Tape) -> None:
        self._calls += [(len(self.words) + at, kernel) for at, kernel in other._calls]
        self.words += other.words

    def link(self) -> Linked:
        self.add(_STOP)
        _compile(kernel for _, kernel in self._calls)
        words = np.array(self.words, np.int32)
        places = np.array([(at, at + 1) for at, _ in self._calls])
        addresses = np.array([_addresses[kernel] for _, kernel in self._calls], np.uint64)
        words[places] = addresses.view(np.int32).reshape(-1, 2)
        calls_python = any("inttoptr" in kernel for kernel in {text for _, text in self._calls})
        return Linked(words, _FUNCTION(int(addresses[0])), calls_python)


class Linked(NamedTuple):
    words: NDArray[np.int32]
    first: Callable[..., int]
    calls_python: bool

    def bind(self, values: NDArray[np.float64], grads: NDArray[np.float64]) -> Callable[[], int]:
        """A function that runs the tape on this memory. It returns 1 if a number was not finite."""
        pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (self.words, values, grads)]
        run = partial(self.first, *pointers)
        return partial(holding_ctrl_c, run) if self.calls_python else run
