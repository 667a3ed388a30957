"""An outline as text for a terminal."""

from collections.abc import Iterator, Sequence

from stepgrad.autograd.notation.as_text import equation_text, plain, styled
from stepgrad.autograd.teaching.export.outline import Section


def _body(section: Section) -> Iterator[str]:
    for caption, _, equations in section.passages:
        if caption:
            yield "  " + styled("aside", caption)
        indent = "    " if caption else "  "
        yield from (indent + line for each in equations for line in equation_text(each))
    if section.note:
        yield "  " + styled("aside", section.note)


def section_text(section: Section) -> str:
    """One step by itself."""
    return plain("\n".join([section.title, *_body(section)]))


def to_text(sections: Sequence[Section], colour: bool = False, formula: str = "") -> str:
    lines, width = [styled("title", formula), ""] * bool(formula), len(str(len(sections)))
    for section in sections:
        lines += [styled("heading", section.heading), ""] * section.opens
        lines += [f"{section.number}.".ljust(width + 2) + styled("title", section.title)]
        lines += [*(" " * width + line for line in _body(section)), ""]
    text = "\n".join(lines[:-1])
    return text if colour else plain(text)
