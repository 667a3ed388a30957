"""`Module`: anything that holds parameters and maps one sample to an output."""

from __future__ import annotations

from abc import ABCMeta
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, Self
from weakref import WeakKeyDictionary, ref

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.machinery.base import clear_grads
from stepgrad.autograd.machinery.errors import NumericalError, finite_float
from stepgrad.autograd.machinery.modes import current_mode
from stepgrad.autograd.value import Value

Path = tuple[Any, ...]  # the attribute names, positions and keys that lead to something
Place = tuple[Any, Path, Any]  # a Value or Module, the path to what holds it, and its key there

# For a parameter, the Modules whose list of parameters it has headed. See training/following.py.
_listers: WeakKeyDictionary[Value, dict[int, ref[Module]]] = WeakKeyDictionary()
# The modes that `fit` or `predict` has set, by the Module's id. Other threads do not see them.
_borrowed_modes: ContextVar[dict[int, bool] | None] = ContextVar("borrowed_modes", default=None)
# Model files before version 3 passed over deques, dataclasses, namespaces and plain-number weights.
reading_old_file = ContextVar("reading_old_file", default=False)


def parameter(number: float, label: str = "") -> Value:
    """A leaf that training adjusts. Pictures draw it differently from an input."""
    leaf = Value(number, label)
    leaf.role = "parameter"
    return leaf


class _NamesItsParts(ABCMeta):
    """Runs after `__init__`, so that a subclass has nothing to call and nothing to register."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        started = Value(0.0).created
        module = super().__call__(*args, **kwargs)
        places = module.places()
        _adopt_starting_values(places, started)
        module._name(places)  # noqa: SLF001
        vars(module)["made_at"] = started
        if cls.parameters is not Module.parameters:  # type: ignore[attr-defined]
            _sign(module, (item for item, _, _ in places if _is_parameter(item)))
        return module


class Module(metaclass=_NamesItsParts):
    """Subclass it, keep Values and other Modules in attributes, and define `__call__`.

    They are also found inside lists, tuples, deques, dictionaries, NumPy arrays, dataclasses and
    SimpleNamespaces. A `Value(...)` is a parameter; a `constant(...)` is saved but not trained.
    """

    fitted_columns: tuple[Any, ...] = ()  # of the frame that it was fitted on
    made_at = 0  # on the clock of `Value.created`
    _training = True
    _stateful = frozenset[str]()  # the attributes that held Values when `name_parts` last ran

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__ or forward method")

    def batch(self, rows: Iterable[Any]) -> list[Any]:
        """The outputs for several samples. Override it where samples affect each other."""
        return [self(row) for row in rows]

    @property
    def couples_samples(self) -> bool:
        """Whether `batch` may do more than call the module on each sample in turn."""
        return type(self).batch is not Module.batch

    def parameters(self) -> list[Value]:
        """Each parameter once, however often it is used."""
        found = list({item: None for item, _, _ in self._sound_places() if _is_parameter(item)})
        _sign(self, found)
        return found

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, with its path of attributes, such as `layers.0.neurons.1.b`."""
        named = [(name, leaf) for name, leaf in self.named_leaves() if _is_parameter(leaf)]
        _sign(self, (leaf for _, leaf in named))
        return named

    def named_leaves(self) -> list[tuple[str, Value]]:
        """The parameters, and constants such as running statistics.

        What a pass leaves behind, as in `self.out = ...`, counts only in an attribute that held
        Values from the start: a new model has no place for the rest.
        """
        names: dict[Value, str] = {}
        owners: dict[Path, Module] = {(): self}
        for item, path, key in self._sound_places():
            if not isinstance(item, Value):
                owners[(*path, key)] = item
            elif not item.recorded or _is_stateful((*path, key), owners):
                names.setdefault(item, dotted(path, key))
        return [(name, leaf) for leaf, name in names.items()]

    def _saved(self) -> dict[str, Value]:
        """The leaves, and any others that a subclass's own `parameters()` knows of."""
        names = {leaf: name for name, leaf in self.named_leaves()}
        for index, module in enumerate(self.modules()):
            if type(module).parameters is not Module.parameters:
                for position, leaf in enumerate(module.parameters()):
                    names.setdefault(leaf, f"module {index}, parameter {position}")
        return {name: leaf for leaf, name in names.items()}

    def modules(self) -> list[Module]:
        """This module and all those inside it."""
        return [self, *[item for item, _, _ in self.places() if not isinstance(item, Value)]]

    def places(self) -> list[Place]:
        """Where things are held: each Module inside once, each Value wherever it occurs."""
        found: list[Place] = []
        _search(vars(self).items(), (), found, {id(self)})
        return found

    def _sound_places(self) -> list[Place]:
        places = self.places()
        for part in (self, *[item for item, _, _ in places if not isinstance(item, Value)]):
            if isinstance(part, Numbered) and not reading_old_file.get():
                part.require_values()
        return places

    def zero_grad(self) -> None:
        clear_grads(self.parameters())

    @property
    def training(self) -> bool:
        """True after `train()`, and False after `eval()`."""
        return (_borrowed_modes.get() or {}).get(id(self), self._training)

    @training.setter
    def training(self, mode: bool) -> None:
        borrowed = _borrowed_modes.get() or {}
        if id(self) not in borrowed:
            self._training = mode
        elif borrowed[id(self)] != mode:
            current_mode.get().need_numbers("switching between train() and eval()")
            borrowed[id(self)] = mode

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def state_dict(self) -> dict[str, float]:
        """The number in every parameter and running statistic, by path."""
        return {name: leaf.data for name, leaf in self._saved().items()}

    def load_state_dict(self, state: Mapping[str, float]) -> Self:
        """Take every number from `state`, or none if it does not fit this model."""
        leaves = self._saved()
        for name in leaves:
            if name not in state:
                raise ValueError(f"the state has no {name!r}, which this model needs")
        for name, number in state.items():
            if name not in leaves:
                raise ValueError(f"the state has {name!r}, which this model lacks")
            try:
                finite_float(number)
            except (TypeError, NumericalError) as cause:
                raise ValueError(f"the state's {name!r} is not a finite number") from cause
        for name, leaf in leaves.items():
            leaf.data = state[name]
        return self

    def name_parts(self) -> None:
        """Mark and label the parameters, and number the layers so that no two share a name.

        It runs by itself after `__init__`; call it again if you add parts later.
        """
        self._name(self.places())

    def _name(self, places: list[Place]) -> None:
        kinds: dict[str, list[Numbered]] = {}
        named_by_owner = (
            {id(part) for part in self.owned()} if isinstance(self, Numbered) else set()
        )
        vars(self)["_stateful"] = frozenset(
            path[0] if path else key for item, path, key in places if isinstance(item, Value)
        )
        for item, path, key in places:
            if isinstance(item, Numbered):
                named_by_owner.update(map(id, item.owned()))
                if id(item) not in named_by_owner:
                    kinds.setdefault(item.kind, []).append(item)
            elif _is_parameter(item):
                item.role = "parameter"
                item.label = item.label or dotted(path, key)
        for parts in kinds.values():
            if len({part.tag for part in parts if part.tag}) < len(parts):
                for number, part in enumerate(parts, 1):
                    part.renumber(str(number))


class Numbered(Module):
    """A built-in layer. Its `tag` is its number among those of its kind: "layer 2" holds w2."""

    kind = "module"
    name: str
    tag = ""

    def labels(self, tag: str) -> Iterable[tuple[Value, str]]:
        """Each of its Values, with the label that it has under this tag."""
        return ()

    def owned(self) -> Iterable[Module]:
        """The Modules inside that `labels` speaks for."""
        return ()

    def require_values(self) -> None:
        """Refuse a plain number in a weight's place, which training and saving would miss."""

    def renumber(self, tag: str) -> None:
        """Take a new tag. A name or a label that the user chose stays."""
        for (value, old), (_, new) in zip(self.labels(self.tag), self.labels(tag), strict=True):
            if value.label in ("", old):
                value.label = new
        if getattr(self, "name", self.kind) in (self.kind, f"{self.kind} {self.tag}"):
            self.name = f"{self.kind} {tag}".strip()
        self.tag = tag


@contextmanager
def in_mode(model: Module, training: bool) -> Iterator[None]:
    """Train or evaluate for a while. A part set to `eval()` in a training model stays frozen."""
    before = [(module, module.training) for module in model.modules()]
    outer = _borrowed_modes.get() or {}
    token = _borrowed_modes.set(outer | {id(module): mode for module, mode in before})
    try:
        if not (training and model.training):
            model.train(training)
        yield
    finally:
        if type(model).train is not Module.train:  # it may keep a switch of its own
            model.train(before[0][1])
        for module, mode in before:  # for a subclass that keeps `training` in its own way
            module.training = mode
        _borrowed_modes.reset(token)


def _sign(module: Module, parameters: Iterable[Value]) -> None:
    if (first := next(iter(parameters), None)) is not None:
        _listers.setdefault(first, {})[id(module)] = ref(module)


def listed_by(first: Value) -> list[Module]:
    """The Modules that have given out a list of parameters that starts with this one."""
    modules = [module() for module in list(_listers.get(first, {}).values())]
    return [module for module in modules if module is not None]


def dotted(path: Path, key: Any) -> str:
    return ".".join(map(str, (*path, key)))


def _search(items: Iterable[Any], path: Path, found: list[Place], seen: set[int]) -> None:
    for key, item in items:
        if isinstance(item, Value):
            found.append((item, path, key))
        elif isinstance(item, (list, tuple)):
            _search(enumerate(item), (*path, key), found, seen)
        elif isinstance(item, dict):
            _search(item.items(), (*path, key), found, seen)
        elif isinstance(item, str) or id(item) in seen:
            continue
        elif isinstance(item, Module):
            seen.add(id(item))
            found.append((item, path, key))
            _search(vars(item).items(), (*path, key), found, seen)
        elif type(item).__name__ == "ndarray" and item.dtype == object:
            _search([(key, item.tolist())], path, found, seen)
        elif (isinstance(item, deque) or has_fields(item)) and not reading_old_file.get():
            seen.add(id(item))
            inside = enumerate(item) if isinstance(item, deque) else fields_of(item).items()
            _search(inside, (*path, key), found, seen)


def has_fields(item: object) -> bool:
    return isinstance(item, SimpleNamespace) or hasattr(type(item), "__dataclass_fields__")


def fields_of(record: Any) -> dict[str, Any]:
    names = [*getattr(record, "__dataclass_fields__", ()), *getattr(record, "__dict__", ())]
    return {name: getattr(record, name, None) for name in names}


def _is_stateful(path: Path, owners: dict[Path, Module]) -> bool:
    depth = max(depth for depth in range(len(path)) if path[:depth] in owners)
    return path[depth] in owners[path[:depth]]._stateful  # noqa: SLF001


def _adopt_starting_values(places: list[Place], started: int) -> None:
    """`self.w = Value(random()) * 0.1` means a parameter, though it is the result of a product.

    A result of Values that the model holds, or that are older than the model, stays a result.
    """
    results = [item for item, _, _ in places if isinstance(item, Value) and item.rule]
    held = {id(item) for item, _, _ in places} if results else set()
    for result in sorted(results, key=lambda result: result.created):
        sources = [node for node in topological_order(result) if _is_parameter(node)]
        if sources and all(x.created > started and id(x) not in held for x in sources):
            result.inputs = result.recorded = ()
            result.rule, result.scope, result.role = None, None, "parameter"


def _is_parameter(item: object) -> bool:
    return isinstance(item, Value) and item.role in ("input", "parameter")
