"""Public names that load on first use, so that an import stays quick."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(package: dict[str, Any], homes: dict[str, list[str]]) -> Callable[[str], Any]:
    """A `__getattr__` for the package whose `globals()` these are.

    `homes` lists each module's names, by its path inside the package. With no names, the module
    itself is what is public.
    """

    def load(name: str) -> Any:
        for home, names in homes.items():
            if name in (names or [home]):
                module = import_module(f"{package['__name__']}.{home}")
                package[name] = getattr(module, name) if names else module
                return package[name]
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")

    return load
