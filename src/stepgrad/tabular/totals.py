"""Tell a last row of totals or means from a sample."""

import math
from collections.abc import Sequence
from itertools import islice

from stepgrad.tabular.cell_kinds import as_number, marks_that_fit, present

TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
MEANS = ("average", "avg", "mean", "平均")  # these can be ratings too


def ends_in_totals(columns: Sequence[Sequence[str]]) -> bool:
    """Whether the last row sums up the others, by its label or by its numbers."""
    first = columns[0]
    if len(first) < 3:
        return False
    label = first[-1].casefold().rstrip(": ") if first.count(first[-1]) == 1 else None
    if label in TOTALS:
        return True
    # An empty cell where no sample has one is a sign too. With a sign, fewer numbers convince.
    sign = label in MEANS or any(not cells[-1] and cells.count("") == 1 for cells in columns)
    numeric = [cells for cells in columns if marks_that_fit(cells[-1])]
    if sum(map(_terms_of_sum, numeric)) >= (4 if sign else 8):
        return True
    return sign and len(first) > 10 and len(numeric) > 1 and all(map(_ends_in_mean, numeric))


def _terms_of_sum(cells: Sequence[str]) -> int:
    """How many numbers add up to the last cell, which is larger than each; 0 if they do not."""
    for mark in marks_that_fit(cells[-1]):
        last, terms = as_number(cells[-1], mark), []
        for cell in islice(cells, len(cells) - 1):
            if abs(number := as_number(cell, mark)) >= abs(last):
                break
            if abs(number) > 0:
                terms.append(number)
        else:  # a spreadsheet adds the numbers before it rounds them
            slack = _last_digit(cells[-1], mark) * math.sqrt(len(terms)) * (mark in cells[-1])
            if math.isclose(sum(terms), last, abs_tol=min(slack, abs(last) / 1000)):
                return len(terms)
    return 0


def _ends_in_mean(cells: Sequence[str]) -> bool:
    for mark in marks_that_fit(cells[-1]):
        above = [as_number(cell, mark) for cell in present(cells[:-1])] or [math.nan]
        error = abs(sum(above) / len(above) - as_number(cells[-1], mark))
        if error <= min(_last_digit(cells[-1], mark) * 0.51, (max(above) - min(above)) / 100):
            return True
    return False


def _last_digit(cell: str, mark: str) -> float:
    return 0.1 ** len(cell.partition(mark)[2])
