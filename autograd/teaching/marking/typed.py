"""From an answer as it was given to a number, and the test of one number alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import isclose, isfinite, isnan, nan
from typing import Any
from unicodedata import normalize

from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.machinery.modes import RECORD, using
from stepgrad.autograd.reading.building import parse
from stepgrad.autograd.reading.tokens import NAME, NUMBER, FormulaError, plain, tokens_of
from stepgrad.autograd.reading.values import MAX_LENGTH
from stepgrad.autograd.teaching.marking import spans
from stepgrad.autograd.teaching.marking.attempt import Honest, Sheet, Work
from stepgrad.autograd.teaching.marking.working import Pass
from stepgrad.autograd.value import Value

_PLAIN = re.compile(rf"[-+]?{NUMBER}")
_FRACTION = re.compile(r"(?<![\w.,。．，])(\d*)\s*([¼-¾⅐-⅞])")
_UNDEFINED = ("nan", "undefined", "无定义", "inf", "-inf", "∞", "-∞")
SLACK = 1e-3  # relative: what rounding on the way may have done, where the way is not known


def is_blank(answer: object) -> bool:
    return answer is None or answer is ... or (isinstance(answer, str) and not answer.strip())


def _last_side(text: str) -> str:
    """The 0.5 of `z = 1/2 ≈ 0.5`."""
    return re.split(r"(?<![<>])[=＝≈]", text)[-1].strip()


def _as_sum(fraction: re.Match[str]) -> str:
    """1½ as (1+1/2)."""
    return f"({fraction[1] or 0}+{normalize('NFKC', fraction[2]).replace('⁄', '/')})"


def names_in(answer: object, known: Callable[[str], object]) -> list[str]:
    """Those that make it a formula."""
    if not isinstance(answer, str) or len(answer) > MAX_LENGTH or _PLAIN.fullmatch(answer):
        return []
    with suppress(FormulaError):
        found = (str(x) for x in tokens_of(_last_side(answer)) if re.fullmatch(NAME, x))
        return [name for name in dict.fromkeys(found) if known(name)]
    return []


def readings(answer: Any, variables: Mapping[str, float] | None = None) -> list[float]:
    """What it can mean, the likeliest first: 1,234 is two numbers. ValueError if it means none."""
    if isinstance(answer, Value):
        return [answer.data]
    if not isinstance(answer, str):
        try:
            return [float(answer)]
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"expected one number, not {type(answer).__name__}") from None
    if len(answer) > MAX_LENGTH:
        raise ValueError(f"it has {len(answer)} characters; the limit is {MAX_LENGTH}")
    if _PLAIN.fullmatch(answer):
        return [float(answer)]
    text = plain(_FRACTION.sub(_as_sum, _last_side(answer))).replace("。", ".").rstrip(".")
    if text.lower() in _UNDEFINED:
        return [nan]
    spellings = [text, re.sub(r"(?<=[0-9]),(?=[0-9])", ".", text)]
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?", text):
        spellings.append(text.replace(",", ""))
    found, errors = [], []
    for spelling in dict.fromkeys(spellings):
        try:
            with using(RECORD):
                found.append(parse(spelling, variables or {}).output.data)
        except FormulaError as error:
            errors.append(error)
    if not found:
        raise errors[-1]
    return found


def rows_of(matrix: Any, shape: tuple[int, int]) -> list[list[Any]]:
    """From nested lists, an array, or text such as "[1, 2; 3, 4]". A vector may be a flat list."""
    if isinstance(matrix, str):
        lines = re.split(r"\]\s*,?\s*\[|[;\n]", normalize("NFKC", matrix).strip())
        # Only the entries of one row can be set apart by bare commas: 0,5 1,5 has decimal ones.
        texts = [line.strip("[], ") for line in lines if line.strip("[], ")]
        matrix = [re.split(r",?\s+" if " " in x else ",", x) for x in texts]
        if shape[1] == 1 and len(texts) == shape[0]:
            matrix = [[x] for x in texts]
        matrix = matrix[0] if len(matrix) == 1 else matrix
    rows = matrix.tolist() if hasattr(matrix, "tolist") else matrix
    rows = list(rows) if isinstance(rows, (list, tuple)) else [rows]
    rows = [x.tolist() if hasattr(x, "tolist") else x for x in rows]
    if all(isinstance(x, (list, tuple)) for x in rows):
        return [list(x) for x in rows]
    return [[x] for x in rows] if shape[1] == 1 else [rows]


def is_right(answer: Any, expected: Value | float, digits: int = 3) -> bool:
    """Whether a number, or typed arithmetic, is `expected` to `digits` digits or more.

    Given a Value, it allows for rounding at every step of that Value's graph.
    """
    try:
        numbers = readings(answer)
    except ValueError:
        return False
    right = expected.data if isinstance(expected, Value) else float(expected)
    if not isfinite(right):
        return any(x == right or isnan(x) for x in numbers)
    # Only 0 gets an absolute tolerance: a gradient of 1e-20 is not "about 0".
    slack = SLACK * (1 - spans.NOISE) * abs(right) or 1e-12
    accepted = [(right - slack, right + slack), *spans.accepted((right, right), digits)]
    if isinstance(expected, Value) and expected.rule and not isclose(numbers[0], right):
        accepted += _with_rounding(expected, digits)
    return any(spans.holds(accepted, x) for x in numbers)


def _with_rounding(value: Value, digits: int) -> list[spans.Span]:

    snapshot = Snapshot(value)
    cell = Pass(snapshot, None, {}).values[snapshot.output.value]
    return Honest(Sheet(digits, ()), Work()).accepted(cell)
