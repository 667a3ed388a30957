"""Take the engine's class from a script or a notebook, leaving out the code that only uses it."""

import __future__

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from stepgrad.autograd.checking.engines.engine import is_backward
from stepgrad.autograd.checking.engines.sources import Cell, cells

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OPERATORS = {"__add__", "__mul__"}


class NoEngine(ValueError):
    """The file has no class that looks like one."""


class Statement(NamedTuple):
    cell: Cell
    tree: ast.stmt

    @property
    def place(self) -> str:
        return place(self.cell.name, self.tree.lineno)


def place(cell: str, line: int | None) -> str:
    return f"{cell}, line {line}" if cell.startswith("cell ") else f"line {line}"


def load(path: Path, name: str | None = None) -> tuple[type, list[str]]:
    """The class, and notes on how it was found. This runs the file's code."""
    parsed = cells(path)
    statements = [Statement(cell, tree) for cell in parsed for tree in _flat(cell.statements)]
    candidates = _candidates(statements, name)
    _require_last_version(parsed, candidates[-1] if candidates else None, name)
    if not candidates:
        raise NoEngine(f"no class named {name}" if name else "no class with __add__ or __mul__")
    chosen, notes = candidates[-1], []
    assert isinstance(chosen.tree, ast.ClassDef)
    if len(candidates) > 1:
        notes.append(
            f"Of {len(candidates)} classes, `{chosen.tree.name}` at {chosen.place} was checked."
        )
    notes += [f"Skipped {x.name}, which is not valid Python." for x in parsed if x.error]
    for cell in parsed:  # so that a finding can quote the line that crashed
        linecache.cache[cell.name] = (len(cell.text), None, cell.text.splitlines(True), cell.name)

    module = sys.modules["submission"] = ModuleType("submission")  # dataclasses look there
    module.__file__, module.__package__ = str(path), path.parent.name
    sys.path += [str(path.parent), str(path.parent.parent)]  # for its neighbours and its package
    needed = _needed(statements, chosen)
    future = 0
    for statement in _worth_running(statements, needed, candidates):
        try:
            code = compile(ast.Module([statement.tree], []), statement.cell.name, "exec", future)
            future |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, vars(module))
        except (Exception, SystemExit) as error:
            failure = f"{statement.place}: {type(error).__name__}: {error}"
            if statement is chosen:
                raise ValueError(" ".join([failure, *notes[len(candidates) > 1 :]])) from error
            if statement in needed:
                notes.append(f"The file fails at {failure}.")
        if statement is chosen:
            cls: type = vars(module)[chosen.tree.name]
    vars(module)[chosen.tree.name] = cls  # whatever took its name later, its methods mean it
    return cls, notes


def _flat(trees: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Each import by itself, and what is under `if __name__ == "__main__":` if a class is."""
    for tree in trees:
        if isinstance(tree, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), tree) for alias in tree.names)
        elif isinstance(tree, ast.If) and any(isinstance(x, ast.ClassDef) for x in tree.body):
            yield from _flat(tree.body) if "__name__" in _reads(tree.test) else [tree]
        else:
            yield tree


def _candidates(statements: list[Statement], name: str | None) -> list[Statement]:
    """The classes that may be the engine. The likeliest is last; of equals, the latest."""
    methods: dict[str, set[str]] = {}
    ranked = []
    for statement in statements:
        if isinstance(tree := statement.tree, ast.ClassDef):
            inherited = (methods.get(base, set()) for x in tree.bases for base in _reads(x))
            own = methods[tree.name] = set().union(*map(_binds, tree.body), *inherited)
            is_value = tree.name.endswith("Value")
            has_backward = any(map(is_backward, own))
            if tree.name == name if name else own & _OPERATORS or (is_value and own):
                ranked.append((tree.name, (has_backward, is_value), statement))
    rank = {called: merit for called, merit, _ in ranked}  # a name means its latest class
    return [statement for called, _, statement in sorted(ranked, key=lambda x: rank[x[0]])]


def _require_last_version(parsed: list[Cell], chosen: Statement | None, name: str | None) -> None:
    """If the last version of the class cannot be parsed, an earlier one must not be marked."""
    called = getattr(chosen.tree, "name", "") if chosen else name or r"\w+"
    for cell in parsed[parsed.index(chosen.cell) if chosen else 0 :]:
        if cell.error and (
            len(parsed) == 1 or re.search(rf"^\s*class {called}\b", cell.text, re.M)
        ):
            where = place(cell.name, cell.error.lineno)
            raise ValueError(f"{where}: {type(cell.error).__name__}: {cell.error.msg}")


def _reads(tree: ast.AST) -> set[str]:
    """The names that it takes from outside itself."""
    if isinstance(tree, ast.Name):
        return {tree.id} if isinstance(tree.ctx, ast.Load) else set()
    names = set().union(*map(_reads, ast.iter_child_nodes(tree)))
    if isinstance(tree, ast.FunctionDef | ast.Lambda):
        names -= {x.arg for x in ast.walk(tree.args) if isinstance(x, ast.arg)}
    if isinstance(tree, ast.FunctionDef):
        shared = {name for x in ast.walk(tree) if isinstance(x, ast.Global) for name in x.names}
        names -= set().union(*map(_binds, tree.body)) - shared
    return names


def _binds(tree: ast.AST) -> set[str]:
    if isinstance(tree, _DEFINITIONS):
        return {tree.name}
    if isinstance(tree, ast.alias):
        return {tree.asname or tree.name.split(".")[0]}
    if isinstance(tree, ast.Name):
        return {tree.id} if isinstance(tree.ctx, ast.Store) else set()
    return set().union(*map(_binds, ast.iter_child_nodes(tree)))


def _changes(tree: ast.stmt) -> set[str]:
    """The names whose objects it may alter: `Value.exp = exp`, `setattr(Value, ...)`, `@patch`."""
    if isinstance(tree, _DEFINITIONS):
        return _reads(tree) if tree.decorator_list else set()
    targets: list[ast.AST] = []
    for x in ast.walk(tree):
        if isinstance(x, ast.Attribute | ast.Subscript) and not isinstance(x.ctx, ast.Load):
            targets.append(x.value)
        elif isinstance(x, ast.Expr) and isinstance(call := x.value, ast.Call):
            targets += call.args[:1]
    return {x.id for x in targets if isinstance(x, ast.Name)}


def _needed(statements: list[Statement], chosen: Statement) -> list[Statement]:
    """The class, what it takes its names from, and what adds to it."""
    needed, names = [chosen], _binds(chosen.tree) | _reads(chosen.tree) | {"*"}
    names |= {name for x in statements for name in _binds(x.tree) if is_backward(name)}
    rest = [(x, _binds(x.tree) | _changes(x.tree)) for x in statements if x is not chosen]
    while more := [x for x, touched in rest if touched & names]:
        rest = [(x, touched) for x, touched in rest if not touched & names]
        needed += more
        names = names.union(*(_reads(x.tree) for x in more))
    return needed


def _worth_running(
    statements: list[Statement], needed: list[Statement], engines: list[Statement]
) -> Iterator[Statement]:
    """All but demonstrations: what uses the engine, or a library that the engine has no need of."""
    shunned = {"input"}.union(*(_binds(x.tree) for x in engines))
    wanted = set(map(id, needed))
    for statement in statements:
        tree = statement.tree
        imported = (
            module.split(".")[0]
            for x in ast.walk(tree)
            if isinstance(x, ast.Import | ast.ImportFrom)
            for module in [getattr(x, "module", None) or x.names[0].name]
        )
        if id(statement) in wanted:
            yield statement
        elif _reads(tree) & shunned or not sys.stdlib_module_names.issuperset(imported):
            shunned |= _binds(tree)
        else:
            yield statement
        if isinstance(tree, _DEFINITIONS) and _reads(tree) & shunned:
            shunned.add(tree.name)
