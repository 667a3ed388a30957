"""The one function behind the page. It keeps nothing that a reload would lose."""

import json
from importlib import import_module

from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.notation.numbers import printable
from stepgrad.formula import FormulaError
from stepgrad.playground.requests import Reply, Request
from stepgrad.translation import translated

MAX_REQUEST = 500_000  # characters
MAX_MESSAGE = 600
# What can be asked, and the function that takes the `Request` and gives the reply.
HANDLERS = {
    "formula": "formula.worked_out",
    "problem": "practice.fresh",
    "practice": "practice.marked",
    "network": "network.tab.trained",
}


def answer(request: str) -> str:
    """JSON in and out. The field "ask" picks the handler; a failure is a reply with "error"."""
    lang = "en"
    try:
        if len(request) > MAX_REQUEST:
            raise ValueError(f"the request is too long; the limit is {MAX_REQUEST:,} characters")
        asked = Request(json.loads(request))
        lang = asked.lang
        module, function = HANDLERS[asked.choice("ask", HANDLERS, required=True)].rsplit(".", 1)
        with using(RECORD):
            reply = getattr(import_module(f"{__package__}.{module}"), function)(asked)
        return json.dumps(reply, ensure_ascii=True, allow_nan=False, separators=(",", ":"))
    except Exception as error:  # the page must always get a reply
        return json.dumps({"error": described(error, lang)})


def described(error: Exception, lang: str) -> Reply:
    """`message`; and for a formula, where the fault is: see `FormulaError`."""
    is_expected = isinstance(error, ValueError | ArithmeticError)
    message = str(error) if is_expected else f"{type(error).__name__}: {error}"
    found: Reply = {"message": printable(translated(message[:MAX_MESSAGE], lang))}
    if isinstance(error, FormulaError):
        found |= {"start": error.start, "end": error.end, "variable": error.variable}
    return found
