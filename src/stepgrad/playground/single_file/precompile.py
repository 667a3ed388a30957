"""Runs in Pyodide under Node.js: swaps source for bytecode in each module that gets imported.

The rest of their packages stay as source, so an import inside a function is only slower.
"""

import marshal
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_HEADER = MAGIC_NUMBER + bytes(12)  # a .pyc with no source to be checked against


def main() -> None:
    with ZipFile("stepgrad.zip") as archive:
        own = [_module_name(x) for x in archive.namelist() if x.endswith(".py")]
    for name in own:
        with suppress(ImportError):  # it needs NumPy or the like, so the playground does without
            import_module(name)
    sympy = import_module("sympy")
    sympy.field("x", sympy.QQ)
    with ZipFile("compiled.zip", "w") as compiled:
        for name in "python_stdlib.zip", "stepgrad.zip", "sympy.zip":
            compiled.writestr(name, _compiled(name))


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _compiled(archive: str) -> bytes:
    with ZipFile(archive) as old, ZipFile(buffer := BytesIO(), "w") as new:
        for path in old.namelist():
            data, name = old.read(path), _module_name(path)
            spec = getattr(sys.modules.get(name), "__spec__", None)
            if spec and str(spec.origin).endswith(f"/{path}"):
                path, data = f"{path}c", _HEADER + marshal.dumps(spec.loader.get_code(spec.name))
            elif "/" in path and _module_name(path.rpartition("/")[0]) not in sys.modules:
                continue
            new.writestr(ZipInfo(path), data, ZIP_DEFLATED)
    return buffer.getvalue()
