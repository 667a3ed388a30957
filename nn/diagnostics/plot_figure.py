"""The figure that the plots return. It has a file of its own, since matplotlib is slow to load."""

from __future__ import annotations

import io
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from stepgrad.autograd.drawing.canvas.fonts import families
from stepgrad.autograd.drawing.canvas.style import FAINT
from stepgrad.autograd.notation.numbers import printable


class Plot(Figure):
    """A matplotlib figure that shows once in a notebook, and needs neither pyplot nor a screen."""

    def save(self, path: str | Path) -> None:
        """Write a PNG, SVG or PDF file, as the name's ending says."""
        self.savefig(path, dpi=150)

    def show(self, warn: bool = True) -> None:
        """Open a window, where there is a screen."""
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def tone_down(ax: Axes) -> None:
    """An open frame, and a faint grid behind the data."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)


def keep_literal(*texts: Text) -> None:
    """Show users' names as typed: with no math between dollar signs, and in Chinese too."""
    for text in texts:
        text.set_parse_math(False)
        text.set_text(printable(text.get_text()))
        text.set_fontfamily(families(text.get_text()))
