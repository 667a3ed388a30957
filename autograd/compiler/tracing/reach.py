"""Everything that a user's code can get hold of: variables, attributes, other functions.

The search knows a few kinds of object whose whole state it can read, and a few libraries that only
compute. It refuses anything else, so what nobody has thought of is never compiled.
"""

import builtins
import dis
import gc
import random
import sys
import types
from abc import ABCMeta
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from operator import attrgetter, itemgetter, methodcaller
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from stepgrad.autograd.compiler.tracing import places
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.rule import Rule
from stepgrad.autograd.value import Value


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LIBRARIES = _words(
    "stepgrad numpy builtins math cmath operator itertools functools collections abc numbers "
    "fractions statistics bisect heapq copy contextlib dataclasses enum typing types string re "
    "argparse"
)
# The few functions and methods of those libraries that do more than compute.
_OUTSIDE = _words(
    "print input exec eval compile globals breakpoint __import__ "
    "save savez savez_compressed savetxt load loadtxt genfromtxt fromfile memmap"
)
_OUTSIDE_METHODS = _words("tofile dump spawn __globals__")
_GENERATOR_MAKERS = _words("Random RandomState default_rng Generator BitGenerator PCG64")
_MAKERS = ("__new__", "__init__", "__post_init__")
_ANY_ATTRIBUTE = _words("getattr vars __dict__ __getattribute__ attrgetter methodcaller")
_NOT_RUN_BY_A_PASS = _words("__init__ __post_init__ __new__ __repr__ __del__ __annotate_func__")
_PLUMBING = _words("member_descriptor _tuplegetter _abc_data")  # Python puts these in a class

_FIXED = {type(None), type(...), bool, int, float, complex, str, bytes, range, slice, object}
_FIXED |= {type(NotImplemented)}
_CODE = (FunctionType, type, ABCMeta)
_MUTABLE = (list, dict, set, deque, bytearray)
_WRAPPERS = (tuple, frozenset, types.MappingProxyType, partial, property, staticmethod, classmethod)
_READABLE = {*_FIXED, *_MUTABLE, *_WRAPPERS, OrderedDict, defaultdict, np.ndarray}
_READABLE |= {types.SimpleNamespace, attrgetter, itemgetter, methodcaller}
_IMMUTABLE_TYPE = 1 << 8  # the flag of a class written in C


class Reach:
    """What running `roots` can touch.

    places      where it could keep something from one call to the next
    generators  the random generators that it could draw from
    calls       the library functions and classes that it could call
    functions   the user's own functions among what it could call
    names       the variables and attributes that it mentions
    bytecodes   how often each kind of instruction stands in the user's functions

    An attribute that no code mentions is out of reach, unless it may hold a function or a Module:
    stepgrad's own layers call those.
    """

    def __init__(self, *roots: Any) -> None:
        self.places: list[places.Place] = []
        self.generators: list[Any] = []
        self.calls: list[Any] = []
        self.functions: list[FunctionType] = []
        self.names = {""}
        self.bytecodes: dict[str, int] = defaultdict(int)
        self.names_a_container = self.rebinds = self.makes_generators = False
        self._seen: dict[Any, Any] = {}
        self._waiting = [(root, "") for root in roots]
        self._unmentioned: dict[str, list[Any]] = defaultdict(list)
        self._libraries: list[tuple[ModuleType, set[str]]] = []
        self._values: list[Value] = []
        self._class(Value)  # for any methods that the user has given it
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.pop())
            self._follow_new_names()
        self._finish()

    def _finish(self) -> None:
        for name in self.names & _OUTSIDE_METHODS:
            _refuse(f".{name}")

    def holds(self, item: Any) -> bool:
        """Whether `item` was there before the code ran, if only in an unmentioned attribute."""
        held = [*self._seen.values(), *(x for xs in self._unmentioned.values() for x in xs)]
        return any(x is item for x in held)

    def _follow_new_names(self) -> None:
        if not self.names.isdisjoint(_ANY_ATTRIBUTE):
            self.names.update(self._unmentioned.keys() - _NOT_RUN_BY_A_PASS)
        if self.bytecodes:  # the user's code may keep attributes of its own on a Value
            sets = self.bytecodes.get("STORE_ATTR") or self.names & {"setattr", *_ANY_ATTRIBUTE}
            for value in self._values:
                if (sets or vars(value)) and self._is_new(value, "attributes"):
                    self._attributes(value, "a Value")
        for name in self._unmentioned.keys() & self.names:
            self._add(self._unmentioned.pop(name), name)
        for library, left in self._libraries:
            for name in left & self.names:
                left.remove(name)
                self._add([getattr(library, name)], name)
                self.places.append(places.attribute(library, name))

    def _add(self, items: Iterable[Any], name: str) -> None:
        self._waiting += [(item, name) for item in items if type(item) not in _FIXED]

    def _visit(self, item: Any, name: str) -> None:
        mentioned = name in self.names
        if not (mentioned or callable(item) or _may_hold_functions(item)):
            self._unmentioned[name].append(item)
        elif self._is_new(item, mentioned or callable(item)):
            if isinstance(item, ModuleType):
                self._module(item)
            elif isinstance(item, type):
                self._class(item)
                own = [base for base in item.__mro__ if _is_users(_home(base))]
                self._add([vars(base).get(maker) for base in own for maker in _MAKERS], "")
                if any(_home(base).startswith("stepgrad.nn") for base in item.__mro__):
                    self._add([random.random], "")  # a new layer draws its weights
            elif isinstance(item, FunctionType):
                self._function(item)
            elif type(item) is Value:
                self._values.append(item)
            elif not self._is_known(item, name):
                self._instance(item, name)

    def _is_new(self, item: Any, how: Any) -> bool:
        known = len(self._seen)
        self._seen[id(item), how] = item  # kept, so that its id is not used again
        return len(self._seen) > known

    def _is_known(self, item: Any, name: str) -> bool:
        """Take in a generator, a method, or a library's function; say whether it was one."""
        kind, owner = type(item), getattr(item, "__self__", None) if callable(item) else None
        if _is_generator(item):
            self.generators.append(item)
        elif owner is not None and not isinstance(owner, ModuleType):
            self.names.add(item.__name__)
            self._add([owner], "")
            if kind is MethodType and not _is_generator(owner):
                self._add([item.__func__], "")
        elif kind is np.vectorize:
            self.calls.append(kind)
            self._add([item.pyfunc], "")
        elif kind is np.ufunc:  # one from `frompyfunc` holds the user's function
            self.calls.append(item)
            self._add(gc.get_referents(item)[:1] if "(vectorized)" in item.__name__ else (), "")
        elif kind is BuiltinFunctionType or (callable(item) and _in_c(kind, but=_READABLE)):
            self._library(getattr(item, "__objclass__", item))
            self.names.add(getattr(item, "__name__", ""))
        else:
            is_built_in = kind is Rule and item.is_built_in
            return is_built_in or isinstance(item, (np.generic, np.dtype, np.finfo))
        return True

    def _library(self, item: Any) -> None:
        home, name = _home(item), getattr(item, "__name__", type(item).__name__)
        outside = name in _OUTSIDE and not home.startswith("stepgrad.")
        if name in _GENERATOR_MAKERS and _package(home) in ("random", "numpy"):
            self.makes_generators = True
        elif not _computes(home) or outside or hasattr(item, "cache_info"):
            _refuse(name if home in ("", "builtins") else f"{home}.{name}")
        self.calls.append(item)
        self.names.add(name)

    def _module(self, module: ModuleType) -> None:
        home = module.__name__
        if home in ("random", "numpy.random"):
            self._add([module.random], "")  # a method of the generator that it hides
        elif _is_users(home):
            self._attributes(module, home)
            return
        elif not _computes(home):
            _refuse(f"the module {home}")
        self._libraries.append((module, {x for x in dir(module) if not x.startswith("_")}))

    def _class(self, cls: type) -> None:
        ours = [base for base in cls.__mro__ if _home(base).startswith("stepgrad.")]
        for base in cls.__mro__:
            if not self._is_new(base, "class"):
                continue
            own = dict(vars(base))
            if _in_c(base, but=base.__mro__[1:]) or not _is_users(_home(base)):
                self._library(base)
                own = {name: x for name, x in own.items() if base in ours and _is_added(name, x)}
                self.places += [places.attribute(base, name) for name in own]
            else:
                self.places.append(places.attributes(base, base.__name__))
            self._hold(own)
            for name, item in own.items():
                # Python calls the special methods, and stepgrad those that replace its own.
                called = name.startswith("__") or any(name in vars(x) for x in {*ours} - {base})
                if called and callable(item) and name not in _NOT_RUN_BY_A_PASS:
                    self._add([item], "")

    def _attributes(self, owner: Any, title: str) -> None:
        self.places.append(places.attributes(owner, title))
        self._hold(vars(owner), now=not isinstance(owner, ModuleType))

    def _hold(self, namespace: dict[str, Any], now: bool = False) -> None:
        """What a class or a module holds is visited only once it is mentioned."""
        for name, item in namespace.items():
            if type(item) in _FIXED or name.startswith("__") or type(item).__name__ in _PLUMBING:
                continue
            if now:
                self._waiting.append((item, name))
            else:
                self._unmentioned[name].append(item)

    def _function(self, function: FunctionType) -> None:
        code, home = function.__code__, _home(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells.pop("__class__", None)  # left by super()
        if not _is_users(home):
            self._library(function)
            if not home.startswith("numpy"):  # a decorator holds the user's function
                self._add(filter(callable, gc.get_referents(*cells.values())), "")
                self._add([vars(function).get("registry")], "")  # singledispatch
            return
        self.functions.append(function)
        self._attributes(function, function.__name__)
        self.places += [places.attribute(function, x) for x in ("__code__", "__defaults__")]
        self._add([function.__defaults__, function.__kwdefaults__], "")
        for name, cell in cells.items():
            self.places.append(places.cell(cell, name))
            self.names.add(name)
            self._add(gc.get_referents(cell), name)
        for bytecode, mention in _instructions(code):
            self.bytecodes[bytecode] += 1
            if mention is not None:
                self._instruction(function, bytecode, mention)

    def _instruction(self, function: FunctionType, bytecode: str, name: str) -> None:
        self.names.add(name)
        is_global, writes = bytecode.endswith(("_GLOBAL", "LOAD_NAME")), "LOAD" not in bytecode
        if is_global or (bytecode.endswith("_DEREF") and name in function.__code__.co_freevars):
            self.rebinds |= writes
        if is_global and self._is_new(function.__globals__, name):
            self.places.append(places.variable(function.__globals__, name))
            self._add([function.__globals__.get(name, vars(builtins).get(name))], name)
        elif bytecode == "IMPORT_NAME":
            if name not in sys.modules and not _computes(name):
                _refuse(f"the module {name}")
            self._add([sys.modules.get(name)], "")

    def _instance(self, item: Any, name: str) -> None:
        kind = type(item)
        if _in_c(kind, but=_READABLE):
            _refuse(f"{name or 'an object'}, of type {kind.__name__}")
        if kind not in _READABLE:
            self._class(kind)
        if isinstance(item, Value):
            self._values.append(item)
            return
        if isinstance(item, (*_MUTABLE, np.ndarray)):
            self.places.append(places.contents(item, name or f"a {kind.__name__}"))
            self.names_a_container |= name in self.names
        if isinstance(item, dict):
            self.places.append(places.order(item, name or "a dict"))
        if isinstance(item, np.ndarray):
            self._add(item.flat if item.dtype == object else (), name)
        elif isinstance(item, (*_MUTABLE, *_WRAPPERS)):
            inside = gc.get_referents(item)
            self._values += [x for x in inside if type(x) is Value]
            parts = (x for x in inside if type(x) is not Value and x is not kind)
            self._add(parts, "" if callable(item) else name)
        if hasattr(item, "__dict__"):
            self._attributes(item, kind.__name__)
        for base in kind.__mro__:
            for slot, member in vars(base).items() if "__slots__" in vars(base) else ():
                if type(member) is types.MemberDescriptorType:
                    self.places.append(places.attribute(item, slot))
                    self._add([getattr(item, slot, None)], slot)


class Survey(Reach):
    """The same search, for code that will really run: it passes over what it cannot read."""

    def _visit(self, item: Any, name: str) -> None:
        kind = type(item)
        home = item.__name__ if kind is ModuleType else _home(item if kind in _CODE else kind)
        if not _is_installed(_package(home)):  # to search all of pandas would take seconds
            with suppress(TraceError):
                super()._visit(item, name)

    def _finish(self) -> None:
        pass

    def found(self, kind: type) -> list[Any]:
        return [x for x in (*self._seen.values(), *self._values) if issubclass(type(x), kind)]


def _is_installed(package: str) -> bool:
    if package in _LIBRARIES:
        return False
    return "-packages" in (getattr(sys.modules.get(package), "__file__", None) or "")


def _refuse(what: str) -> NoReturn:
    raise TraceError(f"it uses {what}, which may not do the same on every call")


def _home(item: Any) -> str:
    """The module that defines a function or a class. A decorator can fake `__module__`."""
    is_python = isinstance(item, FunctionType)
    return str(item.__globals__.get("__name__") if is_python else getattr(item, "__module__", ""))


def _package(home: str) -> str:
    return home.partition(".")[0].lstrip("_")  # _operator is the C half of operator


def _computes(home: str) -> bool:
    return _package(home) in _LIBRARIES and not home.startswith("numpy.random")


def _is_users(home: str) -> bool:
    is_standard = home.partition(".")[0] in sys.stdlib_module_names
    return _package(home) not in _LIBRARIES and not is_standard


def _in_c(cls: type, but: Iterable[type] = ()) -> bool:
    """Whether its objects have a part that is written in C, where Python cannot look."""
    return any(
        base.__flags__ & _IMMUTABLE_TYPE or type(vars(base).get("__new__")) is BuiltinFunctionType
        for base in cls.__mro__[:-1]
        if base not in but and base.__module__ != "typing"
    )


def _is_generator(item: Any) -> bool:
    if type(item).__module__.startswith("numpy.random"):  # by name, as loading it takes 10 ms
        return isinstance(item, (np.random.Generator, np.random.RandomState))
    return type(item) is random.Random


def _may_hold_functions(item: Any) -> bool:
    return isinstance(item, (list, tuple, dict)) or (type(item) is np.ndarray and item.dtype == "O")


def _is_added(name: str, item: Any) -> bool:
    """Whether the user may have put it in a class of ours, as in `Value.gelu = gelu`."""
    if isinstance(item, FunctionType):
        return _is_users(_home(item))
    return isinstance(item, (int, float, *_MUTABLE)) and not name.startswith("_")


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> list[tuple[str, str | None]]:
    """Each instruction of a function and of those inside it, with the name that it mentions."""
    found = []
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if isinstance(name, CodeType):
            found += _instructions(name)
        mentions = isinstance(name, str) and "FAST" not in instruction.opname
        valid = mentions and all(map(str.isidentifier, name.split(".")))
        found.append((instruction.opname, name if valid else None))
    return found
