"""Where the class went wrong, as one picture. It loads matplotlib."""

from collections import Counter
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.homework.reports import Grades
from stepgrad.nn.diagnostics.plot_figure import Plot, keep_literal

LOOKS = {  # the words, colour and hatching of each verdict
    "wrong": ("wrong", "#d55e00", ""),
    "follows": ("follows from a wrong number", "#f3c178", "//"),
    "blank": ("blank or unreadable", style.LINE, ""),
    "right": ("right", style.PARAMETER_TINT, ""),
}
MOST_MISTAKES = 10


def class_chart(title: str, grades: Grades) -> Plot:
    mistakes = grades.first_mistakes()[:MOST_MISTAKES]
    height = max(3.6, 1.9 + max(0.27 * len(grades.questions), 0.42 * len(mistakes)))
    figure = Plot(figsize=(11, height), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    count = f"{len(grades.marked):,} of {len(grades.students):,} students marked"
    keep_literal(figure.suptitle(f"{shorten(title, 60)}: {count}", fontweight="bold"))

    counts = [
        Counter(x.verdicts[key].replace("unreadable", "blank") for x in grades.marked)
        for key in grades.questions
    ]
    starts = [0] * len(counts)
    for verdict, (words, colour, hatch) in LOOKS.items():
        widths = [x[verdict] for x in counts]
        places = range(len(counts))
        left.barh(places, widths, left=starts, color=colour, hatch=hatch, label=words, ec="white")
        starts = [a + b for a, b in zip(starts, widths, strict=True)]
    _finish(left, "Each question, in the order of working", [_shown(x) for x in grades.questions])
    figure.legend(loc="outside lower left", ncols=len(LOOKS), frameon=False)

    bars = right.barh(range(len(mistakes)), [n for _, n in mistakes], color=LOOKS["wrong"][1])
    right.bar_label(bars, padding=3)
    names = [f"{_shown(key)}: {why or 'no known mistake'}" for (key, why), _ in mistakes]
    _finish(right, "The commonest first mistakes", names)
    for label in (labels := right.get_yticklabels()):
        label.set_text(fill(label.get_text(), 34, max_lines=2, placeholder=" …"))
    right.set_yticklabels([label.get_text() for label in labels])
    right.set(ylim=(max(len(mistakes), 4) - 0.4, -0.6))
    if not mistakes:
        right.set_axis_off()
        right.text(0.5, 0.5, "No answer was wrong.", ha="center", transform=right.transAxes)
    return figure


def _shown(key: str) -> str:
    return shorten(key, 30)


def _finish(ax: Axes, title: str, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names)
    keep_literal(*ax.get_yticklabels())
    ax.set(xlabel="students", ylim=(len(names) - 0.4, -0.6))
    ax.set_title(title, loc="left", fontsize=11)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
