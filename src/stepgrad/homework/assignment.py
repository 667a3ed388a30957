"""What is stored when homework is set: all that marking needs, in teacher/homework.json."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stepgrad.homework.graphs import Shape

FORMAT, ANSWERS_FORMAT, VERSION = "stepgrad homework", "stepgrad answers", 1
FILE = Path("teacher", "homework.json")


class Student(NamedTuple):
    """`graph` is a place in `Assignment.graphs`, and `numbers` are that graph's leaves."""

    id: str
    name: str
    file: str  # without folder or ending
    graph: int
    numbers: list[float]

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id


@dataclass
class Assignment:
    """code     tells it from every other assignment, in the files that students save
    keys     the questions, as they head the columns of a table
    options  for `explain`
    """

    code: str
    title: str
    question: str
    keys: list[str]
    options: dict[str, Any]
    graphs: list[Shape]
    students: list[Student]

    def as_json(self) -> str:
        content = {"format": FORMAT, "version": VERSION, **vars(self)}
        content["students"] = [student._asdict() for student in self.students]
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")) + "\n"


def open_assignment(folder: Path) -> Assignment:
    file = folder / FILE
    if not file.is_file():
        raise ValueError(f"{folder} is not a folder of homework: it has no {FILE.as_posix()}")
    try:
        content = stored(file.read_text("utf-8-sig"), FORMAT)
        students = [Student(**each) for each in content.pop("students")]
        return Assignment(students=students, **content)
    except (KeyError, TypeError):
        raise ValueError(f"{file}: it is damaged") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def stored(text: str, format: str) -> dict[str, Any]:
    """The content of a file of this format, if this release can read it."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("it is damaged") from None
    if not isinstance(content, dict) or content.pop("format", None) != format:
        raise ValueError(f"it is not a file of {format}")
    if (version := content.pop("version", None)) != VERSION:
        raise ValueError(
            f"it has format version {version!r:.20}, and this stepgrad reads {VERSION}; upgrade it"
        )
    return content


def file_stem(id: str, name: str, taken: set[str]) -> str:
    """Safe on every system, and unlike those `taken` even where letter case does not count."""
    words = unicodedata.normalize("NFC", f"{id} {name}")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else "-" for c in words)
    stem = re.sub("-+", "-", kept)[:50].strip("-") or "student"
    if re.fullmatch(r"con|prn|aux|nul|(com|lpt).", stem, re.IGNORECASE):  # devices on Windows
        stem += "-"
    found, count = stem, 1
    while found.casefold() in taken:
        found = f"{stem}-{(count := count + 1)}"
    taken.add(found.casefold())
    return found
