"""The progress bar of `fit`, in a terminal or a notebook."""

import sys
from importlib import import_module
from time import monotonic
from typing import Any

from stepgrad.autograd.machinery.streams import in_notebook
from stepgrad.nn.training.history import History

PATIENCE = 1.0  # seconds; a shorter run shows no bar unless one is asked for
REDRAW = 0.1


class ProgressBar:
    """`wanted` is True, False, or None for a bar on long runs that somebody is watching."""

    def __init__(self, epochs: int, history: History, wanted: bool | None) -> None:
        self.epochs, self.history = epochs, history
        self.notebook = in_notebook()
        watched = self.notebook or (sys.stderr is not None and sys.stderr.isatty())
        self.enabled = watched if wanted is None else wanted
        self.next_draw = monotonic() + (0 if wanted else PATIENCE)
        self.display: Any = None
        self.done = 0.0

    def report(self, done: float) -> None:
        self.done = done
        if self.enabled and monotonic() >= self.next_draw:
            self._draw(done)
            self.next_draw = monotonic() + REDRAW

    def close(self) -> None:
        if self.display is not None:
            self._draw(self.done)
            if not self.notebook:
                self.display.stop()

    def _draw(self, done: float) -> None:
        text = f"epoch {int(done)}/{self.epochs} {self.history.summary()}"
        if self.notebook:
            html = f'<progress value="{done}" max="{self.epochs}"></progress> {text}'
            forms = {"text/plain": text, "text/html": html}
            if self.display is None:
                show = import_module("IPython.display").display
                self.display = show(forms, raw=True, display_id=True)
            else:
                self.display.update(forms, raw=True)
            return
        if self.display is None:
            self.display = _terminal_bar(self.epochs)
            self.display.start()
        self.display.update(
            self.display.task_ids[0], completed=done, description=text, refresh=True
        )


def _terminal_bar(epochs: int) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    bar = Progress(
        BarColumn(bar_width=20),
        "{task.description}",
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
    )
    bar.add_task("", total=epochs)
    return bar
