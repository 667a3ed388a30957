"""`save` and `load`: a model as one JSON file. Loading runs no code from the file."""

import json
import os
from contextvars import copy_context
from typing import Any

from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module, Numbered, dotted, reading_old_file
from stepgrad.nn.storage.architecture import build, describe
from stepgrad.nn.storage.files import write_atomically

FORMAT, VERSION = "stepgrad model", 3
MAX_BYTES = 200_000_000  # about three million parameters
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

FilePath = str | os.PathLike[str]


def save(model: Module, path: FilePath, preprocessing: Any = None) -> None:
    """Write the model, and any JSON-able `preprocessing` that belongs with it.

    Of a model with parts of your own only the numbers are kept: `load(path, model)` restores them.
    """
    if not isinstance(model, Module):
        raise TypeError(f"save takes an nn.Module and then a path, not {type(model).__name__}")
    document = {
        "format": FORMAT,
        "version": VERSION,
        **_structure(model),
        "frozen": _frozen(model),
        "preprocessing": preprocessing,
        "state": model.state_dict(),  # Python writes the shortest digits that give the same bits
    }
    text = json.dumps(document, indent=1, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise ValueError(f"this model is too large to save: the limit is {MAX_BYTES:,} bytes")
    write_atomically(path, text.encode("ascii"))


def load(path: FilePath, model: Module | None = None) -> Module:
    """The saved model. Given a `model` of the same shape, fill that with the saved numbers."""
    document = _read(path)
    if model is not None:
        try:
            return copy_context().run(_fill, model, document)
        except ValueError as error:
            raise ValueError(f"{path} does not fit this model: {error}") from error
    if document.get("architecture") is None:
        raise ValueError(
            f"{path} holds the numbers of a model with parts of its own; "
            "build that model and call nn.load(path, model)"
        )
    try:
        return _assemble(document, document["state"])
    except _DAMAGE as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {reason}") from error


def _fill(model: Module, document: dict[str, Any]) -> Module:
    reading_old_file.set(document["version"] < 3)
    model.load_state_dict(document["state"])
    for name, leaf in model.named_leaves():
        if name in document["frozen"] and leaf.role != "result":
            leaf.role = "constant"
    return model


def load_preprocessing(path: FilePath) -> Any:
    """What was saved as `preprocessing`, or None."""
    return _read(path).get("preprocessing")


def _frozen(model: Module) -> list[str]:
    """The saved numbers that training leaves alone."""
    trained = {name for name, _ in model.named_parameters()}
    return [name for name, _ in model.named_leaves() if name not in trained]


def _structure(model: Module) -> dict[str, Any]:
    """All that rebuilds the model apart from its numbers, if it is made of built-in parts."""
    leaves = model.named_leaves()
    names = {leaf: name for name, leaf in leaves}
    places = {dotted(path, key): item for item, path, key in model.places()}
    try:
        structure = {
            "architecture": describe(model),
            "tied": {
                place: names[item]
                for place, item in places.items()
                if isinstance(item, Value) and names.get(item, place) != place
            },
            "evaluating": [name for name, part in _parts(model).items() if not part.training],
            "labels": {},
            "names": {},
            "frozen": (),
        }
        # Trying it out catches what was attached to a built-in layer by hand.
        copy = _assemble(structure, model.state_dict())
        rebuilt, parts = dict(copy.named_leaves()), _parts(copy)
        renamed = {
            path: str(part.name)
            for path, part in _parts(model).items()
            if isinstance(part, Numbered)
            and part.name != getattr(parts.get(path, part), "name", "")
        }
    except (ValueError, KeyError):
        return {"architecture": None}
    labels = {name: str(leaf.label) for name, leaf in leaves if leaf.label != rebuilt[name].label}
    return {**structure, "labels": labels, "names": renamed}


def _parts(model: Module) -> dict[str, Module]:
    inside = {dotted(path, key): item for item, path, key in model.places()}
    return {"": model} | {name: item for name, item in inside.items() if isinstance(item, Module)}


def _assemble(structure: dict[str, Any], state: dict[str, float]) -> Module:
    tied = structure["tied"]
    model = build(structure["architecture"], len(state) + len(tied))
    leaves = dict(model.named_leaves())
    for _, path, key in model.places() if tied else ():
        if dotted(path, key) in tied:
            holder: Any = model
            for step in path:
                holder = _contents(holder)[step]
            _contents(holder)[key] = leaves[tied[dotted(path, key)]]
    for name, label in structure["labels"].items():
        leaves[name].label = str(label)
    for name in structure["frozen"]:
        leaves[name].role = "constant"
    parts = _parts(model)
    for name, given in structure["names"].items():
        vars(parts[name])["name"] = str(given)
    for name in structure["evaluating"]:
        parts[name].training = False
    return model.load_state_dict(state)


def _contents(holder: Any) -> Any:
    return vars(holder) if isinstance(holder, Module) else holder


def _read(path: FilePath) -> dict[str, Any]:
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is too large for a model: the limit is {MAX_BYTES:,} bytes")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is cut short, damaged or not a stepgrad model: {error}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a stepgrad model")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} comes from a newer stepgrad (format version {version}; this one reads "
            f"version {VERSION}); upgrade stepgrad to load it"
        )
    if version == 1:  # it did not record these
        document |= {"frozen": [], "names": {}}
    if version not in range(1, VERSION + 1) or not isinstance(document.get("state"), dict):
        raise ValueError(f"{path} is damaged: it has no valid version or no state")
    frozen = document.get("frozen")
    if not isinstance(frozen, list) or not all(isinstance(name, str) for name in frozen):
        raise ValueError(f"{path} is damaged: it has no valid list of frozen numbers")
    return document | {"frozen": set(frozen)}
