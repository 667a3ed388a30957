"""Where output goes, and in what encoding."""

import io
import sys


def print_in_utf8() -> None:
    """Redirected on Windows, Python prints in a code page that lacks ∂ and most languages."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a notebook's is not, and needs nothing
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
