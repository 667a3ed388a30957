"""Calls from machine code back into Python, for operations that cannot be traced."""

import ctypes
import signal
import threading
from collections.abc import Callable
from math import isfinite, nan
from typing import Any, NoReturn

from stepgrad.autograd.machinery.modes import RECORD, Mode, current_mode, using
from stepgrad.autograd.rule import Rule

_interrupted = threading.Event()


class OutOfDate(Mode):
    """While machine code trains, the Values hold old numbers, which a callback must not read."""

    def _fail(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("this step is for the eager engine")

    read = compare = need_gradients = need_numbers = _fail


class Callback(Rule):
    """Any error in `function` becomes NaN. That stops the tape, and the eager engine then meets
    the same error in the open."""

    def __init__(self, function: Callable[..., float], arity: int) -> None:
        super().__init__("python", function, lambda *_: (), arity=arity)
        signature = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * arity)
        self._pointer = signature(self._call)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value

    def _call(self, *numbers: float) -> float:
        if _interrupted.is_set() or not all(map(isfinite, numbers)):
            return nan
        try:
            with using(mode if isinstance(mode := current_mode.get(), OutOfDate) else RECORD):
                return float(self.forward(*numbers))
        except BaseException:
            return nan


def holding_ctrl_c(run: Callable[[], int]) -> int:
    """An exception cannot unwind through machine code, so Ctrl-C waits for the tape to stop."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        return run()
    signal.signal(signal.SIGINT, lambda *_: _interrupted.set())
    try:
        return run()
    finally:
        signal.signal(signal.SIGINT, usual)
        if _interrupted.is_set():
            _interrupted.clear()
            usual(signal.SIGINT, None)
