"""The chain rule as a sum over paths: each path from an output to a Value is one product."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from math import isfinite, log10

from stepgrad.autograd.derivatives.reverse_mode import grad
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.paths import Routes, product
from stepgrad.autograd.graph.snapshot import Edge, Node, Snapshot
from stepgrad.autograd.machinery.collector import collecting_seldom
from stepgrad.autograd.notation.convention import chosen, following, in_force
from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.notation.tree import (
    Equation,
    Marked,
    Math,
    Name,
    Number,
    derivative,
    equation,
    joined,
    operand,
    share,
)
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export import notebook
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.steps.by_op import node_names
from stepgrad.autograd.teaching.steps.rewriting import rewritten
from stepgrad.autograd.teaching.steps.step import Step
from stepgrad.autograd.value import Value

PRINTED = 5  # paths
SHORT, LONG = 5, 12  # past these many factors, a path is printed with some merged, or left out


@dataclass(frozen=True)
class Path:
    """From the output down: `factors[i]` is d nodes[i] / d nodes[i + 1] along one edge."""

    nodes: tuple[Value, ...] = field(repr=False)
    factors: tuple[float, ...]
    product: float
    edges: tuple[Edge, ...] = field(repr=False, compare=False)


class Paths:
    """Iterating gives the largest products first. `count` and `total` never list the paths."""

    def __init__(self, snapshot: Snapshot, wrt: Value, say: Words) -> None:
        self._snapshot, self._wrt, self._say = snapshot, wrt, say
        self._convention = in_force()
        self._end = snapshot.node_of.get(wrt)
        if self._end and wrt.role == "constant":
            raise ValueError("wrt is a constant, which takes no derivative")
        self._routes = Routes(snapshot, self._end)
        self.count = self._routes.count
        self.total = self._end.grad if self._end else 0.0
        if not isfinite(self.total):
            grad(snapshot.output.value, [wrt])  # raises, naming the operation at fault

    def __iter__(self) -> Iterator[Path]:
        users_own = {copy: x for x, copy in self._snapshot.textbook.stand_in.items()}
        for edges in self._routes.search():
            shown = (self._snapshot.output.value, *(edge.source.value for edge in edges))
            nodes = tuple(users_own.get(value, value) for value in shown)
            yield Path(nodes, tuple(edge.local for edge in edges), product(edges), tuple(edges))

    def largest(self, count: int = PRINTED) -> list[Path]:
        return list(islice(self, count))

    # Printing

    @cached_property
    def _landmarks(self) -> dict[Node, str]:
        """The nodes that have a name of their own, or a place in a network."""
        names = {node: node.name for node in self._snapshot.nodes if node.labelled}
        if not self._snapshot.is_by_name and any(x.value.scope for x in self._routes.onward):
            for sample in Network.of(self._snapshot).samples:
                names |= sample.names
        return names

    def step(self, shown: int = PRINTED) -> Step:
        """The `shown` largest paths and the sum, as a step of a walkthrough."""
        output, say = self._snapshot.output, self._say
        names = node_names(self._snapshot) | {x: Name(n) for x, n in self._landmarks.items()}
        wrt = names[self._end] if self._end else Name(printable(self._wrt.label) or "x")
        title, whole = say("paths", output=names[output], wrt=wrt), derivative(names[output], wrt)
        if not self.count:
            note = say("no_path", output=names[output], wrt=wrt)
            return Step("end", title, [equation("", whole, Number(0))], note)
        listed = self.largest(shown)
        equations = [self._equation(at, path, names) for at, path in enumerate(listed, 1)]
        terms: list[Math] = [operand(Number(path.product)) for path in listed]
        note = ""
        if self.count > len(listed):
            terms.append("⋯")
            note = say("paths_left", count=self._many(self.count - len(listed)))
        caption = (
            say("paths_sum", count=self._many(self.count)) if self.count > 1 else say("one_path")
        )
        total = Marked("result", Number(self.total))
        equations.append(equation(caption, whole, joined("+", terms), total))
        keys = [key for path in listed for e in path.edges for key in (e.key, e.source.key)]
        return Step(
            "end", title, equations, note, {"sum": self.total}, highlight=[output.key, *keys]
        )

    def _many(self, number: int) -> str:
        if number < 10**15:
            return f"{number:,}"
        exponent, fraction = divmod(log10(number), 1)
        return self._say("about", number=f"{10**fraction:.3g}e{exponent:.0f}")

    def _equation(self, number: int, path: Path, names: Mapping[Node, Name]) -> Equation:
        legs = self._legs(path.edges)
        if is_cut := len(legs) > LONG:
            del legs[5:-5]
        symbols: list[Math] = [Marked("local", self._factor(leg, names)) for leg in legs]
        numbers: list[Math] = [operand(Marked("local", Number(product(leg)))) for leg in legs]
        if is_cut:
            symbols[5:5] = numbers[5:5] = ["⋯"]
        caption, result = self._say("path", number=number), Number(path.product)
        factors = joined("×", numbers) if len(legs) > 1 else None
        return equation(
            caption, joined("×", symbols or ["1"]), factors, Marked("contribution", result)
        )

    def _factor(self, leg: Sequence[Edge], names: Mapping[Node, Name]) -> Math:
        """Marked where it is only a part of the derivative that has this symbol."""
        target, source = leg[0].target, leg[-1].source
        whole = derivative(names[target], names[source])
        if len(leg) > 1:
            return whole
        places = len(target.edges_from[source])
        is_first = target is self._snapshot.output and self._uses[source] > places
        direct = share(whole, 1) if is_first else whole
        return share(direct, leg[0].position + 1) if places > 1 else direct

    @cached_property
    def _uses(self) -> Counter[Node]:
        return Counter(edge.source for edges in self._routes.onward.values() for edge in edges)

    def _legs(self, edges: Sequence[Edge]) -> list[list[Edge]]:
        """In a long path, one factor runs from landmark to landmark where no other route does."""
        merge = len(edges) > SHORT and any(e.source in self._landmarks for e in edges[:-1])
        if not merge:
            return [[edge] for edge in edges]
        legs: list[list[Edge]] = []
        never_forks = never_joins = False
        for edge in edges:
            forks, joins = len(self._routes.onward[edge.target]) > 1, self._uses[edge.source] > 1
            never_forks, never_joins = never_forks and not forks, never_joins and not joins
            if edge.target not in self._landmarks and (never_forks or never_joins):
                legs[-1].append(edge)
            else:
                legs.append([edge])
                never_forks, never_joins = not forks, not joins
        return legs

    def _shown(self) -> Step:
        with following(self._convention):
            return rewritten([self.step()], self._snapshot, "op", self._say)[0]

    def __str__(self) -> str:
        return str(self._shown())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        (section,) = outline([self._shown()], self._say)
        return notebook.paper(self._say.lang, "", [], notebook.section_html(section, False))


@collecting_seldom()
def paths(
    output: Value,
    wrt: Value,
    lang: str = "en",
    *,
    digits: int | None = None,
    notation: str | None = None,
) -> Paths:
    """Every path from `output` to `wrt`. Their products add up to d output / d wrt.

    It changes no `.grad` and needs no `backward()`. `digits` and `notation` are as for `explain`.
    """
    if not isinstance(wrt, Value):
        raise TypeError(f"paths lead to one Value, not to {type(wrt).__name__}")
    snapshot = snapshot_with(output, wrt, lang)
    with following(chosen(digits, notation, snapshot)):
        return Paths(snapshot, wrt, Words(lang))


def snapshot_with(output: Value, wrt: Value | None, lang: str = "en") -> Snapshot:
    """A snapshot in which `wrt` has not been folded into a longer sum."""
    snapshot = Snapshot(output, out=Words(lang)("out"))
    node = None if wrt is None else snapshot.node_of.get(wrt)
    is_folded = (
        node and wrt is not None and node.value is not snapshot.textbook.stand_in.get(wrt, wrt)
    )
    return Snapshot(output, fold=False, out=snapshot.out) if is_folded else snapshot
