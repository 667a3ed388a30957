"""Who is in the class, from a list of names or a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stepgrad.autograd.notation.numbers import printable
from stepgrad.tabular.headers import find_first_sample, find_header, plain_name
from stepgrad.tabular.messages import NoColumn, counted, quoted
from stepgrad.tabular.records import read_text, rows_of

# Headings, the likeliest first.
IDS = ("id", "student id", "student number", "student no", "id number", "学号")
NAMES = ("name", "full name", "student name", "student", "names", "students", "姓名")
FIRST = ("first name", "given name", "forename", "first", "vorname", "prénom", "nombre")
LAST = ("last name", "family name", "surname", "last", "nachname", "nom", "apellidos")
LOGINS = ("username", "login", "email", "email address")
LONGEST = 200  # characters
# Sum and Count are also names, so these need a number.
HEAD_COUNT = re.compile(
    r"((grand )?totals?|合计|总计)( students)?[\W\d]*(students|人)?"
    r"|(sum|count|students|number of students)\W*\d+|\d+ students",
    re.IGNORECASE,
)


class Person(NamedTuple):
    id: str = ""
    name: str = ""


def plain_id(text: str) -> str:
    """What is left of an id or a name however it is typed, and after a spreadsheet's changes."""
    plain = plain_name(text.removeprefix("'"))
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"^(\d+)[.,]0+$", r"\1", plain))


def read_roster(path: str | PathLike[str], encoding: str, notes: list[str]) -> list[Person]:
    text = read_text(Path(path), encoding)
    try:
        separator, top, header = find_header(text, [*IDS, *NAMES, *FIRST, *LAST, *LOGINS], True)
    except NoColumn:
        return _checked(_plain_list(text, notes))
    headings = list(map(plain_name, header))

    def column(names: Iterable[str]) -> list[int]:
        return [headings.index(x) for x in map(plain_name, names) if x in headings][:1]

    if column(FIRST):  # beside it, "name" is the family name
        name_columns = column(FIRST) + column([*LAST, "name"])
    else:
        name_columns = column([*NAMES, *LAST, *LOGINS])
    people, id_column = [], column(IDS)
    for number, cells in _without_head_counts(rows_of(text, separator), top, notes):
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise ValueError(
                f"row {number} of the roster has more cells than its header; "
                f"put a name that holds {separator!r} in quotes"
            )
        cells += [""] * len(header)
        person = Person(*(" ".join(cells[at] for at in x) for x in (id_column, name_columns)))
        if id_column and not person.id:
            notes.append(f"row {number} of the roster has no id, and gets no sheet")
        elif not "".join(person).strip():
            notes.append(f"row {number} of the roster has no name, and gets no sheet")
        else:
            people.append(person)
            if name_columns and not person.name.strip():
                notes.append(f"row {number} of the roster has only an id, {quoted(person.id)}")
    return _checked(people)


def _without_head_counts(
    rows: Iterable[tuple[int, list[str]]], top: int, notes: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows below row `top`, but for one such as "Total: 60"."""
    for number, cells in rows:
        if number <= top:
            continue
        if HEAD_COUNT.fullmatch(text := " ".join(filter(None, cells))):
            notes.append(f"row {number} of the roster, {quoted(text)}, is no student")
        else:
            yield number, cells


def _plain_list(text: str, notes: list[str]) -> list[Person]:
    """Without a header, a line is a name; and Lovelace, Ada is one name."""
    separator, _, _ = find_first_sample(text)
    lines = _without_head_counts(rows_of(text, separator), 0, notes)
    rows = [list(filter(None, cells)) for _, cells in lines]
    if not rows:
        return []
    if any(len(x) > 2 or (len(x) == 2 and re.search(r"[\d@]", "".join(x))) for x in rows):
        raise ValueError("the roster has several columns, and none is headed 'name' or 'id'")
    names = [", ".join(cells) for cells in rows]
    notes.append(
        f"the roster has no column headed 'name' or 'id', so its {counted(len(names), 'line')} "
        f"are taken as names, from {quoted(names[0])} to {quoted(names[-1])}"
    )
    return [Person(name=name) for name in names]


def named(names: Iterable[str]) -> list[Person]:
    return _checked(Person(name=str(name)) for name in names)


def _checked(people: Iterable[Person]) -> list[Person]:
    found = [Person(printable(x.id), printable(x.name)) for x in people]
    if not found:
        raise ValueError("the roster names no student")
    seen = set()
    for person in found:
        if len(longer := max(person, key=len)) > LONGEST:
            raise ValueError(f"{quoted(longer)} in the roster has over {LONGEST} characters")
        if person.id and plain_id(person.id) in seen:
            raise ValueError(f"the roster has the id {quoted(person.id)} twice")
        seen.add(plain_id(person.id))
    return found
