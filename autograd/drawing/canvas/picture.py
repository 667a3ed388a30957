"""`Picture`: what `draw` and the course figures return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from stepgrad.autograd.drawing.canvas.dot import to_dot
from stepgrad.autograd.drawing.canvas.scene import Frame, Layout, Number, Part, Scene, Shape
from stepgrad.autograd.drawing.canvas.svg import to_svg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("svg", "png", "pdf", "dot")


class Picture:
    """Laid out once; `at(frame)` shows it at another moment with nothing moved.

    detail  "op", "named", "neuron" or "layer"
    notes   what was folded or left out, as printed under the picture
    refit   lays it out again for a width and a height, if it is a graph
    """

    def __init__(
        self,
        scene: Scene,
        frame: Frame | None = None,
        detail: str = "",
        notes: tuple[str, ...] = (),
        layout: Layout | None = None,
    ) -> None:
        self.scene, self.detail, self.notes = scene, detail, notes
        self.layout = layout or Layout()
        self.refit: Callable[[tuple[float, float]], Picture] | None = None
        self.frame = replace(frame or Frame(), convention=scene.convention)

    def at(self, frame: Frame) -> Picture:
        picture = Picture(self.scene, frame, self.detail, self.notes, self.layout)
        picture.refit = self.refit
        return picture

    @cached_property
    def svg(self) -> str:
        """See the module `svg` for the keys and classes that a page can use."""
        return to_svg(self.scene, self.frame)

    @cached_property
    def source(self) -> str:
        """The graph as DOT, with its final numbers."""
        return to_dot(self.scene)

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        return self.scene.page[2:]

    def text_size(self, room: tuple[float, float]) -> float:
        """The pixels of its smallest text when all of it is fitted to this width and height."""
        width, height = self.size
        return self.smallest_text * min(room[0] / width, room[1] / height)

    @cached_property
    def smallest_text(self) -> float:
        return min(x.size for x in self.scene.flattened() if not isinstance(x, Shape))

    @property
    def numbers(self) -> dict[str, float]:
        """The key and final value of every number that it shows."""
        return {x.key: x.number for x in self.scene.flattened() if isinstance(x, Number)}

    @property
    def parts(self) -> set[str]:
        """The key of every node, edge and block that it shows."""
        return {key for x in self.scene.items if isinstance(x, Part) for key in x.keys}

    def render(self, format: str, scale: float = 2) -> bytes:
        """The contents of a file. A PNG has `scale` times `size` pixels."""
        if format not in FORMATS:
            endings = ", ".join(f".{ending}" for ending in FORMATS)
            kind = f"as {'.' + format!r}" if format else "under a name with no ending"
            raise ValueError(f"cannot save a picture {kind}; use one of {endings}")
        if format in ("svg", "dot"):
            return (self.svg if format == "svg" else self.source).encode()
        from stepgrad.autograd.drawing.canvas.painting import to_bytes

        return to_bytes(self.scene, self.frame, format, scale)

    def save(self, path: str | PathLike[str], scale: float = 2) -> Path:
        """Write an .svg, .png, .pdf or .dot file."""
        file = Path(path)
        file.write_bytes(self.render(file.suffix[1:].lower(), scale))
        return file

    def paint(self, figure: Figure, area: tuple[float, float, float, float] = (0, 0, 1, 1)) -> None:
        """Fit it into a matplotlib figure; `area` is left, bottom, width and height, from 0 to 1.

        For text of your own beside it, `fonts.font(text, size)` finds a font with Chinese glyphs.
        """
        from stepgrad.autograd.drawing.canvas.painting import Painter

        figure.add_artist(Painter(self.scene, self.frame, area))

    def embedded(self) -> str:
        """As HTML for a notebook, trusted or not. One that is too wide wraps or runs downwards."""
        from stepgrad.autograd.drawing.canvas.embedding import REFIT, fits, images

        if self.refit and not fits(self.scene) and fits((other := self.refit(REFIT)).scene):
            return images(other.scene, self.frame)
        return images(self.scene, self.frame)

    def _repr_html_(self) -> str:
        return self.embedded()

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture {} x {}; write it to a file with .save(path)>".format(*self.size)
