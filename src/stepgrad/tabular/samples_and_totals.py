"""Tell a table's samples from the rows around them: names above, and totals below."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from stepgrad.tabular.cells import NO_NUMBER, as_number, marks_that_fit, present

TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
MEANS = ("average", "avg", "mean", "平均")  # these can be ratings too


def is_sample(row: Sequence[str], below: Iterable[Sequence[str]], asked_for: Sequence[int]) -> bool:
    """Whether a row is like those below it. `asked_for` are the places of names the user gave."""
    below = (other for other in below if len(other) >= len(row))
    near = list(islice(below, 100))
    numbers, repeats, unlike = [], 0, set()
    for place, cell in enumerate(row):
        column = present(other[place] for other in near)
        if cell.casefold() in NO_NUMBER or not column:
            continue
        if 2 * sum(bool(marks_that_fit(other)) for other in column) <= len(column):
            repeats += cell in column
            unlike |= {place} if cell not in column else set()
        elif marks_that_fit(cell):
            numbers.append(cell)
        elif not any(map(str.isdigit, cell)) or all(map(marks_that_fit, column)):
            return False  # a word over numbers
    if len(numbers) + repeats <= len(unlike) - bool(repeats):
        return False
    if len(numbers) > 1 and all(map(str.isdecimal, numbers)) and not repeats:
        steps = {float(b) - float(a) for a, b in pairwise(numbers)}
        if len(steps) == 1 and 0 < min(steps) <= (1 if len(numbers) == 2 else math.inf):
            return False  # 0, 1, 2 and 2019, 2020 are names
    if names := unlike.intersection(asked_for):  # a class would come again further down
        return any(other[place] == row[place] for other in below for place in names)
    return bool(numbers or repeats)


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
