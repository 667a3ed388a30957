"""The Formula tab: a typed formula's steps, with a number for each of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle

from stepgrad.autograd.backward import topological_order
from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.reading.tokens import plain
from stepgrad.autograd.teaching.walkthrough import Walkthrough, explain
from stepgrad.formula import Formula, parse, split_values
from stepgrad.formula.unknowns import unknown_names
from stepgrad.playground import plot, walks
from stepgrad.playground.answers import described
from stepgrad.playground.requests import Reply, Request

MAX_VARIABLES = 40
MAX_OPERATIONS = 150
# For new variables: inside most domains, and neither 0 nor 1, which would hide a factor.
FRESH = ("0.5", "2", "1.5", "0.8", "3", "0.3")
HOWS = ("", "op", "named", "forward")

_names = lru_cache(maxsize=16)(unknown_names)


@lru_cache(maxsize=4 * MAX_VARIABLES)
def _number(name: str, text: str) -> float:
    return parse(name, {name: text}).output.data


@dataclass(frozen=True)
class Typed:
    """A formula with its numbers as typed. `data` take no gradient; `focus` is the one plotted."""

    text: str
    values: Mapping[str, str]
    data: Sequence[str]
    focus: str
    how: str

    @classmethod
    def read(cls, request: Request) -> "Typed":
        text = request.text("text")
        names = _names(text)
        if len(names) > MAX_VARIABLES:
            raise ValueError(f"that is {len(names)} variables; the limit here is {MAX_VARIABLES}")
        given = {plain(x): y for x, y in split_values([request.text("values")])}
        values = {x: given.get(x, fresh) for x, fresh in zip(names, cycle(FRESH))}
        data = [x for x in names if x in request.text("data").split(";")]
        choices = [x for x in (request.text("focus"), *sorted(names, key=data.count)) if x in names]
        return cls(text, values, data, next(iter(choices), ""), request.choice("how", HOWS))

    @property
    def numbers(self) -> dict[str, float]:
        return {name: _number(name, text) for name, text in self.values.items()}

    def built(self) -> Formula:
        formula = parse(self.text, self.numbers)
        count = sum(bool(x.rule) for x in topological_order(formula.output))
        if count > MAX_OPERATIONS:
            raise ValueError(f"that is {count} operations; the limit here is {MAX_OPERATIONS}")
        formula.mark_as_data(self.data)
        return formula

    def options(self) -> dict[str, str]:
        """For `explain`. Forward mode needs a variable to start from."""
        if self.how == "forward":
            return {"mode": "forward"} if self.focus and self.focus not in self.data else {}
        return {"detail": self.how} if self.how else {}

    def walk(self, formula: Formula, lang: str) -> Walkthrough:
        if "mode" in (options := self.options()):
            return explain(formula.output, lang, mode="forward", wrt=formula.find(self.focus))
        return explain(formula.output, lang, options.get("detail"))


def worked_out(request: Request) -> Reply:
    """Once the formula can be read, the reply has its variables, even beside an error: it may be
    their numbers that need mending."""
    typed = Typed.read(request)
    reply: Reply = {"focus": typed.focus, "variables": []}
    for name, text in typed.values.items():
        each = {"name": name, "html": math_html(Name(name)), "text": text}
        reply["variables"].append(each | {"isData": name in typed.data})
    try:
        return reply | _with_numbers(typed, request, reply["variables"])
    except (ValueError, ArithmeticError) as error:
        return reply | {"error": described(error, request.lang)}


def _with_numbers(typed: Typed, request: Request, variables: list[Reply]) -> Reply:
    reaches = request.fields.get("reaches", {})
    for each in variables:
        number = _number(each["name"], each["text"])
        each |= {"number": number, "reach": plot.reach([number], reaches.get(each["name"]))}
    formula, trail = typed.built(), plot.Trail([], "")
    others = tuple(x for x in typed.numbers.items() if x[0] != typed.focus)
    section = plot.Section(typed.text, others, typed.focus)
    focus = next((x for x in variables if x["name"] == typed.focus), None)
    if focus and not focus["isData"] and request.whole("updates", 0, 0, plot.MAX_UPDATES):
        trail = plot.descent(section, focus["number"], request)
        text = format_number(trail.points[-1][0], 4) if len(trail.points) > 1 else focus["text"]
        typed = replace(typed, values={**typed.values, typed.focus: text})
        formula = typed.built()
        reach = plot.reach([x for x, _ in trail.points], focus["reach"])
        focus |= {"now": text, "number": formula.find(typed.focus).data, "reach": reach}

    walk = typed.walk(formula, request.lang)
    if "save" in request.fields:
        return walks.saved(walk, request, "formula", _code(typed, request.lang))
    output = walk.snapshot.output
    reply: Reply = {"output": {"name": output.name, "text": format_number(output.data)}}
    slopes = {}
    for each in variables:
        node = walk.snapshot.node_of.get(formula.find(each["name"]))
        if not each["isData"]:
            slopes[each["name"]] = slope = node.grad if node else 0.0
            each["gradient"] = format_number(slope)
    if focus:
        here = focus["number"], output.data
        slope_here = slopes.get(typed.focus)
        reply["plot"] = plot.plotted(section, here, slope_here, focus["reach"], trail, request)
    return reply | {"walk": walks.shown(walk, request)}


def _code(typed: Typed, lang: str) -> str:
    options = "".join(f", {x}={y!r}" for x, y in typed.options().items())
    options += f", wrt=formula.find({typed.focus!r})" * ("mode" in typed.options())
    options += f", lang={lang!r}" * (lang != "en")
    lines = [
        "from stepgrad import explain",
        "from stepgrad.formula import parse",
        "",
        f"formula = parse({typed.text!r}, {typed.numbers!r})",
        *[f"formula.mark_as_data({typed.data!r})"] * bool(typed.data),
        f"print(explain(formula.output{options}))",
        "",
        "formula.output.backward()",
        "print(formula.output.data)",
        "for name, variable in formula.variables.items():",
        "    print(name, variable.grad)",
    ]
    return "\n".join(lines) + "\n"
