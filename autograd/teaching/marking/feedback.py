"""What a learner is told: where to look and what went wrong, and never the right number."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from stepgrad.autograd.notation.words import Words

Verdict = Literal["right", "wrong", "follows"]
EXPLAINED = 10  # wrong answers that a printed report goes into


class Feedback(NamedTuple):
    """mistakes  the names of all that fit; none, if it is only known where to look
    picture   the keys of the parts of the picture to look at
    """

    text: str
    mistakes: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()


class Report:
    """The marks for one learner's answers. Printed, it is their feedback.

    verdicts     by key, in the order of working: "right", "wrong", or "follows" for right working
                 from an earlier wrong number. A blank answer has none
    first_wrong  the earliest wrong key, or None
    mistakes     the names of all that explain it
    mistake      that name, if there is just one; else None
    score        from 0 to 1 over the answers given; each entry of a matrix counts as one
    entries      the verdicts, with a matrix taken apart into its entries
    unreadable   key -> why it could not be read. It counts as wrong
    """

    def __init__(
        self,
        verdicts: Mapping[str, Verdict],
        entries: Mapping[str, Verdict],
        unreadable: Mapping[str, str],
        explain: Callable[[str], Feedback],
        say: Words,
    ) -> None:
        self.verdicts, self.entries = dict(verdicts), dict(entries)
        self.unreadable, self._explain, self._say = dict(unreadable), explain, say
        self.first_wrong = next((key for key, x in verdicts.items() if x == "wrong"), None)
        self.earned = sum(x != "wrong" for x in entries.values())
        self.score = self.earned / max(len(entries), 1)

    def feedback(self, key: str) -> Feedback:
        """On one of the answers. Mistakes are looked for only now."""
        return self._explain(key)

    @cached_property
    def mistakes(self) -> tuple[str, ...]:
        return () if self.first_wrong is None else self.feedback(self.first_wrong).mistakes

    @property
    def mistake(self) -> str | None:
        return self.mistakes[0] if len(self.mistakes) == 1 else None

    def __str__(self) -> str:
        say = self._say
        if not self.entries:
            return say("mark_nothing")
        wrong = [key for key, x in self.verdicts.items() if x == "wrong"]
        follow = [key for key, x in self.verdicts.items() if x == "follows"]
        lines = [say("mark_score", earned=self.earned, count=len(self.entries))]
        for at, key in enumerate(wrong[:EXPLAINED]):
            lines.append(say("mark_next" if at else "mark_first", text=self.feedback(key).text))
        if rest := wrong[EXPLAINED:]:
            lines.append(say("mark_more", count=len(rest)))
        if follow:
            lines.append(say("mark_following", keys=", ".join(follow)))
        return "\n".join(lines)

    __repr__ = __str__
