"""Runs in the page's worker: supplies the two libraries that Pyodide lacks."""

import sys
from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from stepgrad.playground.answers import answer


def start(lay_out: Callable[[str], str], unpack: Callable[[str], str]) -> Callable[[str], str]:
    """`lay_out` is Graphviz, from DOT to its "plain" format. `unpack` gives an archive's path."""

    @lru_cache(maxsize=8)  # a moving slider asks for the same layout again and again
    def pipe(engine: str, format: str, source: bytes, quiet: bool) -> bytes:
        return lay_out(source.decode()).encode()

    def find_spec(name: str, *_: Any) -> None:
        if name == "sympy":  # only now, since it takes as long to load as all the rest
            sys.path.append(unpack("sympy.zip"))

    libraries: dict[str, Any] = {"pygraphviz": None, "graphviz": SimpleNamespace(pipe=pipe)}
    sys.modules.update(libraries)
    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))
    return answer
