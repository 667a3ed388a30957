"""What the page asks. Its fields may come from anyone's link, so each is checked as it is read."""

from collections.abc import Collection
from math import inf
from typing import Any

from stepgrad.autograd.notation.numbers import format_number, shorten
from stepgrad.formula import FormulaError, parse

Reply = dict[str, Any]


class Request:
    """A field that is missing or empty gives the default. Numbers may come as typed text."""

    def __init__(self, fields: object) -> None:
        if not isinstance(fields, dict):
            raise ValueError("a request is a JSON object")
        self.fields: dict[str, Any] = {x: y for x, y in fields.items() if y not in (None, "")}
        self.lang = self.choice("lang", ("en", "zh"))

    def text(self, name: str, default: str = "") -> str:
        return str(self.fields.get(name, default))

    def choice(self, name: str, choices: Collection[str], required: bool = False) -> str:
        """The first is the default."""
        chosen = self.text(name, "" if required else next(iter(choices)))
        if chosen not in choices:
            listed = ", ".join(filter(None, choices))
            raise ValueError(f"{name} is one of {listed}, not {shorten(chosen, 30)!r}")
        return chosen

    def number(self, name: str, default: float, least: float = -inf, most: float = inf) -> float:
        typed = self.text(name, repr(default))
        try:
            number = parse(typed).output.data
        except FormulaError:
            raise ValueError(f"{name} must be a number, not {shorten(typed, 30)!r}") from None
        if not least <= number <= most:
            ends = " to ".join(format_number(x, 10) for x in (least, most))
            raise ValueError(f"{name} goes from {ends}, not {shorten(typed, 30)}")
        return number

    def whole(self, name: str, default: int, least: int, most: int) -> int:
        return round(self.number(name, default, least, most))
