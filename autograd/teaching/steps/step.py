"""A step of a walkthrough, and the steps that every walkthrough has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from stepgrad.autograd.drawing.canvas.scene import Frame
from stepgrad.autograd.drawing.canvas.style import State
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Node
from stepgrad.autograd.notation.tree import Equation, Marked, Name, Number, derivative, equation
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import outline
from stepgrad.autograd.teaching.export.terminal import section_text

Phase = Literal["start", "forward", "backward", "update", "end"]
MAX_STEPS = 5000
LISTED = 16  # how many given numbers or gradients one step lists


@dataclass(frozen=True)
class Step:
    """One thing to say, and what it does to the picture.

    numbers    what it computed, in full precision: by operation `value`, or `upstream`, `local`,
               `contribution` and `sum`; by neuron or layer, under the names that it shows
    settles    keys of the picture's numbers that are final from here on
    partial    key -> the running sum, for a gradient that is still growing
    highlight  keys of what it picks out
    subjects   keys of the parts of the picture that lead to this step when clicked
    replaces   key -> the number that an update puts in its place
    unlisted   given numbers that it has no room to show, and that a worksheet must
    lap        in training, which pass it belongs to, from 1; each starts on an empty picture
    """

    phase: Phase
    title: str
    equations: Sequence[Equation] = field(repr=False)
    note: str = ""
    numbers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    settles: Sequence[str] = field(default=(), repr=False)
    partial: Mapping[str, float] = field(default_factory=dict, repr=False)
    highlight: Sequence[str] = field(default=(), repr=False)
    subjects: Sequence[str] = field(default=(), repr=False)
    replaces: Mapping[str, float] = field(default_factory=dict, repr=False)
    unlisted: Sequence[Array | tuple[Name, float]] = field(default=(), repr=False)
    lap: int = field(default=0, repr=False)

    @property
    def picture(self) -> int:
        """Its place among the walkthrough's `pictures`."""
        return max(self.lap - 1, 0)

    def __str__(self) -> str:
        return section_text(outline([self], Words("en"))[0])  # the language is for headings only


def frames(steps: Iterable[Step]) -> Iterator[Frame]:
    """The picture as it stands after each step."""
    states: dict[str, State] = {}
    sums: dict[str, float] = {}
    replaced: dict[str, float] = {}
    lap = 0
    for step in steps:
        if step.lap != lap:
            states, sums, replaced, lap = {}, {}, {}, step.lap
        replaced.update(step.replaces)
        states.update((key, "partial") for key in step.partial)
        states.update((key, "final") for key in step.settles)
        sums = {key: x for key, x in {**sums, **step.partial}.items() if states[key] == "partial"}
        yield Frame(dict(states), sums | replaced, frozenset(step.highlight), default="pending")


def given_frame(steps: Sequence[Step], highlight: Iterable[str] = ()) -> Frame:
    """The picture with a blank for all but the given numbers, so that it gives nothing away."""
    given: dict[str, State] = dict.fromkeys(steps[0].settles, "final")
    return Frame(given, highlight=frozenset(highlight), default="blank")


def check_length(count: int, advice: str) -> None:
    if count > MAX_STEPS:
        raise ValueError(
            f"this walkthrough needs at least {count:,} steps, "
            f"and the limit is {MAX_STEPS:,}; {advice}"
        )


def sentences(*notes: str) -> str:
    return " ".join(dict.fromkeys(filter(None, notes))).replace("。 ", "。")


def given_step(
    leaves: Sequence[Node], names: Mapping[Node, Name], say: Words, note: str = ""
) -> Step:
    named = [leaf for leaf in leaves if leaf in names]
    return Step(
        "start",
        say("given"),
        [equation("", names[leaf], Number(leaf.data)) for leaf in named[:LISTED]],
        sentences(more_note(len(named) - LISTED, say), note),
        {str(names[leaf]): leaf.data for leaf in named},
        settles=[leaf.value_key for leaf in leaves],
        unlisted=[(names[leaf], leaf.data) for leaf in named[LISTED:]],
    )


def gradients_step(
    output: Node, leaves: Sequence[Node], names: Mapping[Node, Name], say: Words
) -> Step:
    variables = [leaf for leaf in leaves if leaf.role != "constant"]
    return Step(
        "end",
        say("gradients", name=names[output]),
        [
            equation("", derivative(names[output], names[x]), Marked("result", Number(x.grad)))
            for x in variables[:LISTED]
        ],
        sentences(
            more_note(len(variables) - LISTED, say), say("gradients_note", name=names[output])
        ),
        {str(names[x]): x.grad for x in variables},
        highlight=[x.grad_key for x in variables],
    )


def more_note(left_out: int, say: Words) -> str:
    return say("more", count=left_out) if left_out > 0 else ""
