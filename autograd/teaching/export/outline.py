"""What every form says, and in what order. A form only decides how each piece looks."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from stepgrad.autograd.notation.tree import Equation
from stepgrad.autograd.notation.words import Words

if TYPE_CHECKING:
    from stepgrad.autograd.teaching.steps.step import Step


class Passage(NamedTuple):
    """Equations under one caption. `phrases` spell it, each with the part whose colour it has."""

    caption: str
    phrases: list[tuple[str, str]]
    equations: list[Equation]


class Section(NamedTuple):
    """One step. Only the first of each phase `opens` it, and so gets its `heading` on paper."""

    number: int
    progress: str  # Step 3 of 11
    phase: str
    heading: str
    opens: bool
    title: str
    passages: list[Passage]
    note: str


def outline(steps: Sequence[Step], say: Words) -> list[Section]:
    return [
        Section(
            number=at + 1,
            progress=say("step_of", step=at + 1, steps=len(steps)),
            phase=step.phase,
            heading=say("lap", phase=say(step.phase), lap=step.lap)
            if step.lap
            else say(step.phase),
            opens=at == 0 or steps[at - 1].phase != step.phase,
            title=step.title,
            passages=[
                Passage(caption, _phrases(caption, say), list(equations))
                for caption, equations in groupby(step.equations, lambda x: x.caption)
            ],
            note=step.note,
        )
        for at, step in enumerate(steps)
    ]


def _phrases(caption: str, say: Words) -> list[tuple[str, str]]:
    """The caption of the chain rule is the key to its colours."""
    if caption not in (say("chain_rule"), say("tangent_rule")):
        return [(caption, "")]
    parts = {say(part): part for part in ("upstream", "local", "contribution")}
    parts[say("input_tangent")] = "upstream"
    return [(x, parts.get(x, "")) for x in re.split(f"({'|'.join(parts)})", caption) if x]


def split(section: Section, fits: Callable[[Section], bool]) -> list[Section]:
    """A step in as few parts as each `fits`: between its equations, or else between their sides."""
    if fits(section):
        return [section]
    bare = section._replace(passages=[], note="")

    def joined(part: Section, passage: Passage, equation: Equation) -> Section:
        passages = list(part.passages)
        is_same = passages and passages[-1].caption == passage.caption
        earlier = passages.pop().equations if is_same else []
        passages.append(passage._replace(equations=[*earlier, equation]))
        return part._replace(passages=passages)

    parts = [bare]
    for passage in section.passages:
        waiting = list(passage.equations)
        while waiting:
            whole = waiting.pop(0)
            if fits(longer := joined(parts[-1], passage, whole)):
                parts[-1] = longer
            elif parts[-1].passages:
                parts.append(bare)
                waiting.insert(0, whole)
            else:
                counts = range(len(whole.sides) - 1, 0, -1)
                starts = (whole._replace(sides=whole.sides[:count]) for count in counts)
                shortest = whole._replace(sides=whole.sides[:1])
                start = next((x for x in starts if fits(joined(bare, passage, x))), shortest)
                parts[-1] = joined(bare, passage, start)
                if rest := whole.sides[len(start.sides) :]:
                    waiting.insert(0, whole._replace(sides=rest))
    if section.note and parts[-1].passages and not fits(parts[-1]._replace(note=section.note)):
        parts.append(bare)
    parts[-1] = parts[-1]._replace(note=section.note)
    return [x._replace(opens=x.opens and not at) for at, x in enumerate(parts)]
