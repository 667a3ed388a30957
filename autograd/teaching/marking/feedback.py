"""What a learner is told: where to look and what went wrong, and never the right number."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.marking.questions import Question
from stepgrad.autograd.teaching.steps.step import sentences

Verdict = Literal["right", "wrong", "follows"]
NAMED = 4  # nodes, in one hint
EXPLAINED = 10  # wrong answers that a printed report goes into


class Feedback(NamedTuple):
    """mistakes  the names of all that fit; none, if it is only known where to look
    picture   the keys of the parts of the picture to look at
    """

    text: str
    mistakes: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()


class Place(NamedTuple):
    """A node, or the two ends of an edge: what the picture calls them, and its keys for them."""

    names: tuple[str, ...]
    picture: tuple[str, ...]


def phrase_for(mistake: str, question: Question, say: Words) -> str:
    phrase = "mistake_" + mistake.replace(" ", "_")
    special = f"{phrase}_{question.kind}"
    return special if special in say.phrases else phrase


def on_wrong_answer(
    question: Question,
    symbol: str,
    mistakes: Mapping[str, Sequence[Place]],
    digits: int,
    say: Words,
) -> Feedback:
    """`mistakes` has, by name, each place where that mistake would give the answer."""
    parts, picture = [], list(question.picture)
    for name, places in mistakes.items():
        text = say(phrase_for(name, question, say), digits=digits)
        parts.append(sentences(text, _where([x.names for x in places], say)))
        picture += [key for place in places for key in place.picture]
    if len(parts) > 1:
        parts = [say("mark_several"), *(f"({at}) {x}" for at, x in enumerate(parts, 1))]
    text = sentences(
        say("mark_wrong", symbol=symbol), *parts or [say(f"mark_check_{question.kind}")]
    )
    return Feedback(text, tuple(mistakes), tuple(dict.fromkeys(picture)))


def _where(places: list[tuple[str, ...]], say: Words) -> str:
    places = list(dict.fromkeys(places))
    if len(places) > 2:
        names = list(dict.fromkeys(x[-1] for x in places))
        return say("mark_look_around", names=", ".join(names[:NAMED] + ["…"] * bool(names[NAMED:])))
    each = [say("mark_edge" if x[1:] else "mark_node", source=x[0], target=x[-1]) for x in places]
    return say("mark_look", places=say("mark_or").join(each)) if each else ""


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
