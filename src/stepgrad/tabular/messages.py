"""What is said about a table. A cell can be any length, and a message is one line."""

from collections.abc import Iterable

COUNTS_ROWS = "it seems to number the rows"
MOST_LISTED = 12


class TableError(ValueError):
    """If the user can put it right by a setting, `doubt` says what is to be settled."""

    def __init__(self, problem: str, doubt: str = "") -> None:
        super().__init__(problem)
        self.doubt = doubt


class NoColumn(ValueError):
    """No row names what was wanted."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Iterable[str]) -> str:
    texts = list(texts)
    more = f" and {len(texts) - MOST_LISTED} more" if len(texts) > MOST_LISTED else ""
    return ", ".join(map(quoted, texts[:MOST_LISTED])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def no_column(name: str, names: Iterable[str]) -> NoColumn:
    return NoColumn(f"there is no column {quoted(name)}; the columns are {listed(names)}")
