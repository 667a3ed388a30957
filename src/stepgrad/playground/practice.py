"""The Practice tab: a fresh problem, and the marker's verdict on a learner's working."""

import tomllib
from functools import cache
from importlib.resources import files

from stepgrad.autograd.notation.as_html import math_html
from stepgrad.autograd.notation.numbers import format_number
from stepgrad.autograd.notation.tree import Name
from stepgrad.autograd.teaching.marking import Question, Report
from stepgrad.autograd.teaching.walkthrough import Walkthrough
from stepgrad.homework.problem import Problem
from stepgrad.homework.variants import Search
from stepgrad.playground import walks
from stepgrad.playground.answers import described
from stepgrad.playground.formula import Typed
from stepgrad.playground.requests import Reply, Request

KINDS = ("value", "gradient", "local")  # of the marker's questions
MAX_BLANKS = 150
MAX_ANSWER = 200  # characters


@cache
def problems() -> dict[str, list[dict[str, str]]]:
    return tomllib.loads(files(__package__).joinpath("problems.toml").read_text("utf-8"))


def fresh(request: Request) -> Reply:
    """The state of a problem whose numbers hide no mistake. Seeds in a row give other formulas."""
    level, seed = request.choice("level", problems()), request.whole("seed", 0, 0, 2**31)
    chosen = problems()[level][seed % len(problems()[level])]
    text, data = chosen["text"], chosen.get("data", "")
    ranges = dict(x.split("=") for x in chosen["ranges"].split())
    problem = Problem(text, ranges, [x for x in data.split(";") if x])
    how = "op" if level == "easy" else "named"  # there, each statement is one operation
    (variant,) = Search(problem, "values gradients", {"detail": how}).variants(1, seed)
    values = (f"{x}={format_number(y)}" for x, y in zip(ranges, variant.drawn, strict=True))
    return {"text": text, "values": ";".join(values), "data": data, "how": how}


def marked(request: Request) -> Reply:
    """The blanks; with "checked", their verdicts; and the steps only if they are "revealed"."""
    typed = Typed.read(request)
    given = [{"name": x, "html": math_html(Name(x)), "text": y} for x, y in typed.values.items()]
    try:
        return {"given": given} | _working(typed.walk(typed.built(), request.lang), request)
    except (ValueError, ArithmeticError) as error:
        return {"given": given, "error": described(error, request.lang)}


def _working(walk: Walkthrough, request: Request) -> Reply:
    questions = {x.key: x for x in walk.marker.questions if x.kind in KINDS}
    if len(questions) > MAX_BLANKS:
        raise ValueError(f"that is {len(questions)} blanks; the limit here is {MAX_BLANKS}")
    answers = _answers(request) if "checked" in request.fields else {}
    report = walk.mark({key: x for key, x in answers.items() if key in questions})
    data = walks.shown(walk, request)
    if "revealed" not in request.fields:
        data["steps"] = [_so_far(data["steps"], questions, report)]
    return {
        "walk": data,
        "blanks": [_blank(x, report) for x in questions.values()],
        "earned": report.earned,
        "firstWrong": report.first_wrong,
    }


def _answers(request: Request) -> dict[str, str]:
    """A line for each: its key, a colon, and what was typed."""
    pairs = [line.partition(":")[::2] for line in request.text("answers").split("\n")]
    if any(len(text) > MAX_ANSWER for _, text in pairs):
        raise ValueError(f"an answer is too long; the limit is {MAX_ANSWER} characters")
    return dict(pairs)


def _blank(question: Question, report: Report) -> Reply:
    verdict = report.verdicts.get(question.key)
    return {
        "key": question.key,
        "kind": question.kind,
        "html": math_html(question.symbol),
        "verdict": verdict,
        "feedback": report.feedback(question.key).text if verdict in ("wrong", "follows") else "",
    }


def _so_far(steps: list[Reply], questions: dict[str, Question], report: Report) -> Reply:
    """A step that shows the given numbers and the right answers, and lights the first mistake."""
    right = [questions[key] for key, verdict in report.verdicts.items() if verdict == "right"]
    found = report.feedback(report.first_wrong).picture if report.first_wrong else ()
    return steps[0] | {
        "settles": [*steps[0]["settles"], *(key for x in right for key in x.picture)],
        "highlight": found,
        "subjects": [],
    }
