"""Calls from machine code back into Python, for operations that cannot be traced."""

import ctypes
import signal
import threading
from collections.abc import Callable
from math import isfinite, nan

from stepgrad.autograd.mode import RECORD, using
from stepgrad.autograd.rule import Rule

_interrupted = threading.Event()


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
            with using(RECORD):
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
