"""Steps as questions, with every number and convention that it takes to answer them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.graph.snapshot import Snapshot
from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.tree import BLANK, Equation, Marked, Math, Matrix, Name, Number
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.steps.step import Step, sentences

MOST_GIVEN = 600  # numbers. Past it they are not listed, and what needs them is filled in
ROWS, COLUMNS = 24, 5  # a larger matrix is listed in parts
# The notes that say what a symbol means. The others might give an answer away.
_DEFINITIONS = """
    broadcast_note column_sum_note columns_of_note cost_note cost_rest_note count_note d_note
    hadamard_note mean_note next_note other_uses_note positions_note rate_note row_sum_note
    share_note short_for softmax_columns_note state_note step_share_note
""".split()  # noqa: SIM905


def is_paths(step: Step) -> bool:
    return step.phase == "end" and "sum" in step.numbers


def with_all_given(first: Step, snapshot: Snapshot, say: Words) -> Step:
    """The first step, with the numbers that it has no room for on a screen, and the conventions."""
    note = sentences(first.note, *_conventions(snapshot, say))
    count = sum(len(x.nodes) if isinstance(x, Array) else 1 for x in first.unlisted)
    if count > MOST_GIVEN:
        return replace(first, note=note)
    added = [each for x in first.unlisted for each in _listed(x, say)]
    replaced = {x.left for x in added}
    kept = [x for x in first.equations if x.left not in replaced]
    note = _pattern(say.phrases["more"]).sub("", note).strip()
    return replace(first, equations=[*kept, *added], note=note, unlisted=())


def _listed(given: Array | tuple[Name, float], say: Words) -> Iterator[Equation]:
    if not isinstance(given, Array):
        yield tree.equation("", given[0], Number(given[1]))
        return
    height, width = len(given.rows), len(given.rows[0])
    for top in range(0, height, ROWS):
        for left in range(0, width, COLUMNS):
            rows = [row[left : left + COLUMNS] for row in given.rows[top : top + ROWS]]
            down, across = f"{top + 1}–{top + len(rows)}", f"{left + 1}–{left + len(rows[0])}"
            is_whole = height <= ROWS and width <= COLUMNS
            caption = "" if is_whole else say("matrix_part", rows=down, columns=across)
            cells = Matrix(tuple(tuple(map(Number, row)) for row in rows), given.shape)
            yield tree.equation(caption, given.name, Marked("value", cells))


def _conventions(snapshot: Snapshot, say: Words) -> Iterator[str]:
    """What each function is, and which derivative is taken at a kink."""
    for node in snapshot.by_operation.nodes:
        if not node.rule:
            continue
        name, inputs = tree.Function(node.rule.symbol).name, node.recorded[1:]
        if (phrase := f"meaning_of_{node.op}") in say.phrases:
            yield say(phrase, name=name, last=Number(inputs[-1]).digits)
        if node.op in ("relu", "leaky_relu", "elu", "abs") and inputs[0] == 0:
            yield say("slope_at_kink", name=name, slope=Number(node.edges[0].local).digits)


def _pattern(*phrases: str) -> re.Pattern[str]:
    """Finds the phrases in a note, whatever was put in their gaps."""
    parts = (map(re.escape, re.split(r"\{.*?\}", phrase)) for phrase in phrases)
    return re.compile("|".join(r"[^\s。]+?".join(each) for each in parts))


class Questions:
    """Goes through the steps, keeping track of what a reader of the sheet has been told."""

    def __init__(self, snapshot: Snapshot, say: Words) -> None:
        self.say = say
        self.known: set[str] = set()
        self.notes: set[str] = set()
        self.definitions = _pattern(*(say.phrases[x] for x in _DEFINITIONS))
        rules = {node.rule for node in snapshot.by_operation.nodes if node.rule}
        # The sheet cannot say what a user's own operation does.
        self.opaque: set[Math] = {tree.Function(x.symbol) for x in rules if not x.is_built_in}

    def of(self, steps: Sequence[Step], is_asked: Callable[[Step], bool]) -> list[Step]:
        first, *others = steps
        self.known.update(math_text(x.left) for x in first.equations)
        self.known.difference_update(math_text(x[0]) for x in first.unlisted)
        return [first, *(self._blanked(step, is_asked(step)) for step in others)]

    def _blanked(self, step: Step, is_asked: bool) -> Step:
        equations = []
        for x in step.equations:
            is_question = x.is_question or x.repeats or is_paths(step)
            equations += self._asked(x, step) if is_asked and is_question else [x]
            self.known.add(math_text(x.left).removesuffix(tree.NEXT))
            self.known.add(math_text(x.left))
        if not is_asked:
            return step
        matches = self.definitions.finditer(step.note)
        notes = [match[0] for match in matches if match[0] not in self.notes]
        self.notes.update(notes)
        return replace(step, equations=equations, note=sentences(*notes), numbers={})

    def _knows(self, name: Name) -> bool:
        """An entry of a known matrix is known too."""
        letter, index, _ = name.split()
        matrix = letter.upper() + name.raised if index and name.raised else ""
        return math_text(name) in self.known or matrix in self.known

    def _asked(self, question: Equation, step: Step) -> list[Equation]:
        """The numbers that only a hidden side has, then the blank; or else the answer."""
        hints = question.sides[: min(question.hint, len(question.sides) - 1)]
        parts = [x for side in hints for x in tree.walk(side)]
        slopes = (x.of for x in tree.walk(question.left) if isinstance(x, tree.Derivative))
        is_local = question.caption.startswith(self.say("local"))
        functions = (x for x in parts if isinstance(x, tree.Function))
        if self.opaque.intersection([*functions, *(slopes if is_local else ())]):
            self.opaque.add(question.left)
            return [question]
        names = (x for x in parts if isinstance(x, Name) and not self._knows(x))
        missing = list(dict.fromkeys(names))
        numbers = dict(_paired(*question.sides[:2])) if missing and question.sides[2:] else {}
        # An optimiser's state starts at 0, as a note says.
        if any(x not in numbers for x in missing) and step.phase != "update":
            return [question]
        self.known.update(map(math_text, missing))
        given = [tree.equation("", x, numbers[x]) for x in missing if x in numbers]
        # "local derivative, as x > 0" would give a part of the answer away.
        caption = self.say("local") if is_local else question.caption
        blank = tree.equation(caption, question.left, *hints, _blank(question.sides[-1]))
        return [*(x._replace(caption=caption) for x in given), blank]


def _paired(symbols: Math, numbers: Math) -> Iterator[tuple[Math, Math]]:
    """Each name of a formula with what stands in its place when the numbers are put in."""
    match symbols, numbers:
        case Marked(_, inside) | tree.Brackets(inside), _:
            yield from _paired(inside, numbers)
        case _, Marked(_, inside) | tree.Brackets(inside):
            yield from _paired(symbols, inside)
        case Name(), Number() | Matrix():
            yield symbols, numbers
        case (tree.Fraction(a, b), tree.Fraction(c, d)) | (tree.Power(a, b), tree.Power(c, d)):
            yield from (*_paired(a, c), *_paired(b, d))
        case tree.Row(left), tree.Row(right) if len(left) == len(right):
            for pair in zip(left, right, strict=True):
                yield from _paired(*pair)
        case tree.Row((*_, "+", a)), tree.Row((*_, "+", b)):
            yield from _paired(a, b)


def _blank(result: Math) -> Math:
    match result:
        case Marked(_, Matrix(rows, shape)) | Matrix(rows, shape):
            return Matrix(tuple((BLANK,) * len(cells) for cells in rows), shape)
    return BLANK


def has_blanks(step: Step) -> bool:
    return any(BLANK in tree.walk(x.sides[-1]) for x in step.equations)
