"""`Lesson`: what a teaching script needs to work both in a terminal and as a notebook."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stepgrad.autograd.machinery.streams import in_notebook, print_in_utf8
from stepgrad.autograd.teaching import Walkthrough, explain
from stepgrad.autograd.teaching.marking.typed import is_right, readings
from stepgrad.autograd.teaching.steps.step import given_frame
from stepgrad.autograd.value import Value
from stepgrad.nn.diagnostics.plots import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Lesson:
    """Saves and shows pictures, and marks exercises.

    Files go to `folder`: by default `output` beside the script, or in a notebook's own folder.
    """

    def __init__(self, name: str, folder: str | PathLike[str] | None = None) -> None:
        print_in_utf8()
        script = Path(getattr(sys.modules["__main__"], "__file__", "notebook"))
        self.name = name
        self.folder = script.parent / "output" if folder is None else Path(folder)

    def show(self, picture: Any, name: str) -> None:
        """Save a picture, plot, axes or walkthrough, and show it inline or say where it is.

        Without an ending in `name`, a walkthrough becomes an HTML page and the rest PNG.
        """
        figure = getattr(picture, "figure", None)
        ending = "" if Path(name).suffix else ".html" if hasattr(picture, "steps") else ".png"
        file = self.folder / f"{self.name}_{name}{ending}"
        self.folder.mkdir(parents=True, exist_ok=True)
        if figure is None:
            picture.save(file)
        else:
            picture = figure
            if not any(ax.get_legend() for ax in figure.axes):
                _add_legend(figure.axes[0])
            figure.savefig(file, dpi=150)
        if in_notebook():
            sys.modules["IPython.display"].display(picture)
        else:
            print(f"[see {file}]")

    def axes(self, across: str, up: str) -> Axes:
        """Empty matplotlib axes with these labels. `show` gives labelled curves a legend."""
        (ax,) = _row_of_axes(1, (6.4, 4.0))
        ax.set(xlabel=across, ylabel=up)
        return ax

    def panels(self, *titles: str) -> list[Axes]:
        """Axes side by side, one for each title, for a plot's `ax=`. Showing one shows all."""
        axes = _row_of_axes(len(titles), (min(5.0 * len(titles), 10.0), 3.8))  # fits a notebook
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title)
        return axes

    def check(self, answer: Any, expected: Any, hint: str = "") -> None:
        """Print whether `answer` is right, without giving the solution away.

        A dict such as {"dL/dx": 3} is marked against a Value or a walkthrough, or several, and a
        mistake is named and shown in the graph. Otherwise `expected` is a number, lists of numbers,
        or a function of the answer that fails an `assert` or returns False if it is wrong.
        `...` and NotImplementedError mean no answer yet.
        """
        try:
            if _is_blank(answer):
                raise NotImplementedError
            if callable(expected):
                if isinstance(passed := expected(answer), (bool, np.bool_)) and not passed:
                    raise AssertionError
            elif isinstance(answer, dict):
                self._mark(answer, expected if isinstance(expected, (list, tuple)) else [expected])
            else:
                _compare(answer, expected)
        except NotImplementedError:
            print("Exercise: not answered yet. Fill in your answer and run it again.")
        except (AssertionError, ArithmeticError) as error:
            print(f"Exercise: not right yet. {error}".strip() + f"\nHint: {hint}" * bool(hint))
        else:
            print("Exercise: correct!")

    def _mark(self, answers: dict[str, Any], graphs: Sequence[Value | Walkthrough]) -> None:
        """Each key goes to the first graph that has it."""
        walks = [explain(x) if isinstance(x, Value) else x for x in graphs]
        owners = {key: next((x for x in walks if _has(x, key)), walks[0]) for key in answers}
        for walk in walks:
            report = walk.mark({key: x for key, x in answers.items() if owners[key] is walk})
            if report.first_wrong is not None:
                feedback = report.feedback(report.first_wrong)
                self.show(walk.picture.at(given_frame(walk.steps, feedback.picture)), "exercise")
                raise AssertionError(feedback.text)


def _row_of_axes(count: int, size: tuple[float, float]) -> list[Axes]:
    from stepgrad.nn.diagnostics.plot_figure import Plot, tone_down

    axes = list(Plot(figsize=size, layout="constrained").subplots(1, count, squeeze=False)[0])
    for ax in axes:
        ax.set_prop_cycle(color=COLOURS)
        tone_down(ax)
    return axes


def _add_legend(ax: Axes) -> None:
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()


def _has(walk: Walkthrough, key: str) -> bool:
    with suppress(ValueError):
        return bool(walk.marker.find(key))
    return False


def _is_blank(answer: Any) -> bool:
    if isinstance(answer, dict):
        return any(x is None or _is_blank(x) for x in answer.values())
    return any(map(_is_blank, answer)) if isinstance(answer, (list, tuple)) else answer is ...


def _compare(answer: Any, expected: Any) -> None:
    given, wanted = np.array(answer, object), np.array(expected, object)
    try:
        for each in given.flat:
            readings(each)
    except ValueError:
        raise AssertionError(f"The answer must be numbers, of shape {wanted.shape}.") from None
    if given.shape != wanted.shape:
        raise AssertionError(f"The answer has shape {given.shape}, and needs {wanted.shape}.")
    for at, pair in enumerate(zip(given.flat, wanted.flat, strict=True), 1):
        if not is_right(*pair):
            place = f"Number {at} of {wanted.size}" if wanted.size > 1 else "The number"
            raise AssertionError(f"{place} is off.")
