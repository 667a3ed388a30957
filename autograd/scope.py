"""Named scopes: how a picture learns which nodes belong to one layer or neuron."""

from __future__ import annotations

from contextvars import ContextVar

current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)


class Scope:
    """Every node made inside `with Scope(name, kind):` has this object as its `.scope`.

    One object stands for one call, so a layer that sees two samples opens two scopes of one name.
    Pictures know the kinds "layer", "neuron" and "gate".
    """

    __slots__ = ("kind", "name", "parent")

    def __init__(self, name: str, kind: str = "module") -> None:
        self.name, self.kind = name, kind
        self.parent: Scope | None = None

    def __enter__(self) -> Scope:
        self.parent = current_scope.get()
        current_scope.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current_scope.set(self.parent)

    def __repr__(self) -> str:
        return f"Scope({self.name!r}, {self.kind!r})"
