"""A walkthrough of training: several passes, with an update between each and the next."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import isclose
from typing import Self

from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.steady import drawn_alike
from stepgrad.autograd.drawing.views.rooms import Room
from stepgrad.autograd.graph.blocks import find_blocks
from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.network import Network
from stepgrad.autograd.graph.snapshot import Node, Snapshot
from stepgrad.autograd.notation.convention import following, in_force
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.tree import Marked, Name, Number, equation
from stepgrad.autograd.teaching.steps.rewriting import rewritten
from stepgrad.autograd.teaching.steps.step import LISTED, Step, sentences
from stepgrad.autograd.teaching.steps.update import Update, UpdateSteps
from stepgrad.autograd.teaching.walkthrough import Walkthrough


class Training(Walkthrough):
    """losses   the loss of each forward pass: before the first update, and after each
    history  for each parameter, its number at the same moments
    """

    def __init__(self, passes: Sequence[Walkthrough], updates: Sequence[Update]) -> None:
        vars(self).update(vars(passes[0]))
        self.passes, self.updates = list(passes), updates
        self.losses = [_exact(walk.snapshot.output) for walk in passes]
        self.history = {
            x: [move.before[0], *(u.moves[x].after[0] for u in updates if x in u.moves)]
            for x, move in updates[0].moves.items()
        }
        self._shapes = [_shape(walk.snapshot) for walk in passes]
        self.plain_steps, self.steps = [], []
        for lap, walk in enumerate(passes):
            with following(walk.convention):
                steps = [replace(step, lap=lap + 1) for step in self._lap(lap)]
                self.steps += rewritten(steps, walk.snapshot, walk.detail, self._say)
            self.plain_steps += steps

    @property
    def laps(self) -> Sequence[Walkthrough]:
        return self.passes

    def discreet(self) -> Self:
        twin = super().discreet()
        twin.passes = [walk.discreet() for walk in self.passes]
        return twin

    def pictures_for(self, room: Room | None = None, style: str | None = None) -> list[Picture]:
        layout = self.passes[0].pictures_for(room, style)[0].layout
        return drawn_alike([partial(walk.draw, layout) for walk in self.passes], self._shapes)

    def _lap(self, lap: int) -> Iterator[Step]:
        walk = self.passes[lap]
        given, *steps = walk.plain_steps
        yield self._given_again(given, lap) if lap else given
        yield from (step for step in steps if step.phase == "forward")
        if lap:
            yield self._losses(lap)
        if lap < len(self.updates):
            yield from (step for step in steps if step.phase == "backward")
            update, snapshot = self.updates[lap], walk.snapshot
            names = update.names(snapshot)
            taken = {node.name for node in snapshot.nodes} | set(map(str, names.values()))
            told = UpdateSteps(update, snapshot, names, _output(walk), taken, self._say)
            yield from told.steps(_arrays(walk))

    def _given_again(self, given: Step, lap: int) -> Step:
        """The parameters' numbers are the last update's answers, which a worksheet keeps back."""
        snapshot, moves = self.passes[lap].snapshot, self.updates[lap - 1].moves
        trained = {Name(x.name) for x in snapshot.nodes if x.value in moves}
        return replace(
            given,
            title=self._say("given_again", count=lap),
            equations=[x._replace(repeats=x.left in trained) for x in given.equations],
            note=sentences(given.note, self._other_changes(lap)),
        )

    def _other_changes(self, lap: int) -> str:
        if self._shapes[lap] != self._shapes[lap - 1]:
            return self._say("reshaped_note")
        moves = self.updates[lap - 1].moves
        old, new = (walk.snapshot.nodes for walk in self.passes[lap - 1 : lap + 1])
        pairs = zip(old, new, strict=True)
        if any(a.data != b.data and not b.rule and b.value not in moves for a, b in pairs):
            return self._say("redrawn_note")
        return ""

    def _losses(self, lap: int) -> Step:
        """The last such step lists them all."""
        say, output = self._say, self.passes[lap].snapshot.output
        laps = list(range(0 if lap == len(self.updates) else lap - 1, lap + 1))
        laps = laps if len(laps) <= LISTED // 2 else laps[:3] + laps[-3:]
        shown = [walk.snapshot.output.data for walk in self.passes]
        old, new = shown[lap - 1 : lap + 1]
        new = old if isclose(old, new, rel_tol=1e-14) else new
        # Enough digits to tell the two apart, which a small learning rate makes hard.
        enough = range(in_force().digits, 16)
        apart = (n for n in enough if format_number(old, n) != format_number(new, n))
        digits = next(apart, in_force().digits)
        equations = [
            equation(
                say("after_update", count=at) if at else say("before_updates"),
                _output(self.passes[at]),
                Marked("value", Number(shown[at], significant=digits)),
            )
            for at in laps
        ]
        verdict = "loss_fell" if new < old else "loss_rose" if new > old else "loss_stayed"
        other = self._other_changes(lap)
        notes = [
            say(verdict, name=_output(self.passes[lap]), change=Number(abs(new - old)).digits),
            other,
        ]
        return Step(
            "end",
            say("old_and_new"),
            equations,
            sentences(*notes, say("overshoot_note") if new > old and not other else ""),
            {"old": old, "new": new},
            highlight=[output.key, output.value_key],
        )


def _exact(node: Node) -> float:
    return node.recorded[0] if node.rule else node.data


def _shape(snapshot: Snapshot) -> Hashable:
    return tuple((x.op, x.role, *(source.index for source in x.inputs)) for x in snapshot.nodes)


def _output(walk: Walkthrough) -> Name:
    """A neuron that is the output has the name of its place in the network."""
    output = walk.snapshot.output
    if walk.detail != "neuron":
        return Name(output.name)
    return Name(Network.of(walk.snapshot).sample(walk.sample).name(output))


def _arrays(walk: Walkthrough) -> list[Array] | None:
    if walk.detail != "layer":
        return None
    blocks = find_blocks(Network.of(walk.snapshot).batch(walk.sample), walk.snapshot.users)
    return [array for block in blocks if block is block.uses[0] for array in block.parameters]
