"""Students' answers, from the files that their pages saved or from a table typed from paper."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stepgrad.homework.assignment import ANSWERS_FORMAT, Assignment, stored
from stepgrad.homework.roster import IDS, NAMES
from stepgrad.tabular.cell_kinds import NO_NUMBER, marks_that_fit, proven_mark
from stepgrad.tabular.headers import find_header, plain_name
from stepgrad.tabular.messages import TableError, listed, quoted
from stepgrad.tabular.records import read_text, rows_of

_OTHER_KINDS = dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save it as CSV UTF-8")
_OTHER_KINDS |= dict.fromkeys((".html", ".htm"), "it is a page, not the file that its button saves")
_OTHER_KINDS |= dict.fromkeys((".pdf", ".jpg", ".jpeg", ".png"), "type its answers into a table")
_OTHER_KINDS[".zip"] = "unpack it first"
# What a spreadsheet makes of 1/2 or 1.5. As a formula, 1/2/2027 would pass for a wrong answer.
_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d\d(\d\d)?|\d{4}([-/.])\d\d?\3\d\d?( [\d:]+)?")
_BRACKETED = re.compile(r"\([\d.,]+\)")


class HandIn(NamedTuple):
    """One student's answers as text, by key.

    spoilt  key -> what a spreadsheet has done to that answer
    fault   why they cannot be marked at all
    """

    who: str
    source: str
    answers: dict[str, str]
    spoilt: dict[str, str]
    fault: str = ""
    name: str = ""


def read_hand_ins(
    paths: Iterable[Path], assignment: Assignment, encoding: str, problems: list[str]
) -> Iterator[HandIn]:
    """A file that cannot be used joins the `problems`, and the others are still read."""
    for file in dict.fromkeys(_files(paths)):
        try:
            if file.suffix.lower() in _OTHER_KINDS:
                raise ValueError(_OTHER_KINDS[file.suffix.lower()])
            is_saved = file.suffix.lower() == ".json"
            text = read_text(file, "utf-8" if is_saved else encoding)
            if is_saved or text.startswith("{"):  # a phone may add .txt to its name
                yield _saved(text, str(file), assignment)
            else:
                yield from _typed(text, str(file), assignment.keys, problems)
        except (ValueError, OSError) as error:
            reason = getattr(error, "strerror", None) or error
            remedy = "; save it as CSV UTF-8, or give its encoding" * isinstance(error, TableError)
            problems.append(f"{file} was not marked: {reason}{remedy}")


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not any(x[0] == "." for x in file.relative_to(path).parts):
                yield file


def _saved(text: str, source: str, assignment: Assignment) -> HandIn:
    content = stored(text, ANSWERS_FORMAT)
    if content.get("assignment") != assignment.code:
        title, who = (quoted(str(content.get(x, ""))) for x in ("title", "id"))
        raise ValueError(f"it belongs to another assignment ({title}, id {who})")
    if not isinstance(given := content.get("answers"), dict):
        raise ValueError("it is damaged")
    answers = {x: str(given[x]).strip() for x in assignment.keys if given.get(x) is not None}
    who, name = (str(content.get(x, "")) for x in ("id", "name"))
    return HandIn(who, source, {x: a for x, a in answers.items() if a}, {}, name=name)


def _typed(text: str, file: str, keys: Sequence[str], problems: list[str]) -> list[HandIn]:
    separator, top, header = find_header(text, [*IDS, *NAMES, *keys], True)
    headings = list(map(plain_name, header))
    who = [headings.index(x) for x in map(plain_name, (*IDS, *NAMES)) if x in headings]
    if not who:
        raise ValueError(f"it has no column 'id'; its columns are {listed(filter(None, header))}")
    columns = _columns(header, keys)
    others = [x for at, x in enumerate(header) if x and at not in (*who, *columns.values())]
    if not columns:
        raise ValueError(f"no column is one of {listed(keys)}; is it from another assignment?")
    if missing := [key for key in keys if key not in columns]:
        if any(re.fullmatch("d.+/d.+", _heading(x)) for x in others):
            raise ValueError(
                f"it has {listed(others)} and lacks {listed(missing)}; "
                "is it from another assignment?"
            )
        problems.append(f"{file} has no column for {listed(missing)}")
    if others:
        problems.append(f"{file}: passed over {listed(others)}, which no question is called")

    rows = [(n, cells) for n, cells in rows_of(text, separator) if n > top and cells != header]
    width = max(at for at, name in enumerate(header) if name) + 1
    filled = [cells[at] for _, cells in rows for at in columns.values() if at < len(cells)]
    mark, has_minus = proven_mark(filled), any(re.match(r"\W*[-−]\.?\d", x) for x in filled)
    found = []
    for number, cells in rows:
        fault = ""
        if any(cells[width:]):
            fault = f"has more cells than the header; does an answer hold a bare {separator!r}?"
        cells += [""] * width
        typed = {x: cells[at] for x, at in columns.items() if cells[at].casefold() not in NO_NUMBER}
        answers = {key: _as_typed(cell, mark) for key, cell in typed.items()}
        spoilt = {key: why for key, cell in typed.items() if (why := _spoilt(cell, has_minus))}
        name = next((cells[at] for at in who if cells[at]), "")
        if typed:
            found.append(HandIn(name, f"{file}, row {number}", answers, spoilt, fault))
    return found


def _heading(text: str) -> str:
    return re.sub(r"\s", "", text.removeprefix("'").replace("∂", "d"))


def _columns(header: Sequence[str], keys: Sequence[str]) -> dict[str, int]:
    """Letter case counts only where it tells two questions apart."""
    exact = {_heading(key): key for key in keys}
    found: dict[str, int] = {}
    for at, text in enumerate(map(_heading, header)):
        alike = [key for x, key in exact.items() if plain_name(x) == plain_name(text)]
        matches = [exact[text]] if text in exact else alike
        if len(matches) > 1:
            raise ValueError(f"the column {quoted(text)} could be any of {listed(matches)}")
        if matches and found.setdefault(matches[0], at) != at:
            raise ValueError(f"two columns are named {quoted(matches[0])}; rename one")
    return found


def _spoilt(cell: str, has_minus: bool) -> str:
    if _BRACKETED.fullmatch(cell) and not has_minus:
        return "a spreadsheet may have written a minus as brackets"
    return "a spreadsheet has made it a date" * bool(_DATE.fullmatch(cell))


def _as_typed(cell: str, mark: str | None) -> str:
    """Without what a spreadsheet adds: the ' of text, the = of a formula, marks of thousands."""
    cell = cell.lstrip("'=")
    marks = marks_that_fit(cell)
    mark = marks[0] if len(marks) == 1 else mark if marks else None
    return re.sub(rf"[^\deE+−{mark}-]", "", cell) if mark else cell
