"""A scene drawn by matplotlib, for PNG and PDF. Importing this module loads matplotlib."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from math import sqrt
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_pdf import RendererPdf
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.fonts import font
from stepgrad.autograd.drawing.canvas.lettering import ANCHORS, runs, text_width
from stepgrad.autograd.drawing.canvas.pdf_ink import PdfInk
from stepgrad.autograd.drawing.canvas.scene import DASH, Frame, Number, Part, Scene, Shape, Text
from stepgrad.autograd.drawing.canvas.shapes import halo, slot

_EM = text_to_path.FONT_SCALE  # the size of matplotlib's outlines
PIXELS_PER_INCH = 96
MAX_SIDE, MAX_PIXELS = 30_000, 40e6  # a larger PNG is scaled down to this
MAX_INCHES = 200  # the largest page that PDF readers open
# A style sheet that the user chose for plots must not crop the page or change its fonts.
SETTINGS: Any = {"savefig.bbox": None, "pdf.fonttype": 3, "svg.fonttype": "path"}


def to_bytes(scene: Scene, frame: Frame, format: str, scale: float) -> bytes:
    _, _, width, height = scene.page
    per_inch = max(PIXELS_PER_INCH, max(width, height) / MAX_INCHES)
    scale = min(scale, MAX_SIDE / max(width, height), sqrt(MAX_PIXELS / (width * height)))
    figure = Figure(figsize=(width / per_inch, height / per_inch))
    figure.add_artist(Painter(scene, frame, (0, 0, 1, 1)))
    file = BytesIO()
    undated = {"CreationDate": None} if format == "pdf" else None
    with matplotlib.rc_context(SETTINGS):
        figure.savefig(
            file, format=format, dpi=per_inch * scale, facecolor=style.PAPER, metadata=undated
        )
    return file.getvalue()


@contextmanager
def quiet_fonts() -> Iterator[None]:
    """Where no installed font has a character it is drawn as a box, without a warning each time."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Painter(Artist):
    """One artist for a whole scene, which is many times quicker than one per shape."""

    def __init__(self, scene: Scene, frame: Frame, area: tuple[float, ...]) -> None:
        super().__init__()
        self.scene, self.frame, self.area = scene, frame, area

    def draw(self, renderer: Any) -> None:
        left, top, width, height = self.scene.page
        whole = self.figure.bbox
        x, y, across, up = self.area
        self.scale = min(across * whole.width / width, up * whole.height / height)
        self.place = (
            Affine2D()
            .translate(-left - width / 2, -top - height / 2)
            .scale(self.scale, -self.scale)
            .translate((x + across / 2) * whole.width, (y + up / 2) * whole.height)
        )
        self.is_raster = isinstance(renderer, RendererAgg)
        self.points = self.scale / renderer.points_to_pixels(1.0)
        window = self.scene.window
        self.clip = Bbox(self.place.transform([window[::3], window[2:0:-1]])) if window else None
        self.pdf = None
        if isinstance(direct := getattr(renderer, "_renderer", renderer), RendererPdf):
            self.pdf = PdfInk(direct, self.place.to_values(), window)
        for part in self.scene.items:
            if isinstance(part, Part) and self.frame.lights(*part.keys):
                self._shape(renderer, halo(part.outline))
        with quiet_fonts():
            for item in self.scene.flattened():
                if isinstance(item, Shape):
                    self._shape(renderer, item)
                elif isinstance(item, Text):
                    self._text(renderer, item)
                else:
                    self._number(renderer, item)
        if self.pdf:
            self.pdf.close()

    def _number(self, renderer: Any, number: Number) -> None:
        state = self.frame.state(number.key)
        self._shape(renderer, slot(number, state, self.frame.lights(number.key)))
        if style.LOOKS[state].digits:
            self._text(renderer, number.text(self.frame))

    def _shape(self, renderer: Any, shape: Shape) -> None:
        if shape.fill == shape.stroke == "none":
            return
        if self.pdf:
            self.pdf.shape(shape)
            return
        points, codes = shape.points, [Path.MOVETO]
        for step in shape.steps:
            codes += [Path.LINETO] if len(step) == 1 else [Path.CURVE4] * 3
        if shape.closed:
            points.append(shape.start)
            codes.append(Path.CLOSEPOLY)
        pen = renderer.new_gc()
        pen.set_snap(False)
        pen.set_clip_rectangle(self.clip)
        pen.set_linewidth(0 if shape.stroke == "none" else shape.width * self.points)
        pen.set_foreground(shape.fill if shape.stroke == "none" else shape.stroke)
        if shape.dashed:
            pen.set_dashes(0, [length * self.points for length in DASH])
        fill = None if shape.fill == "none" else to_rgba(shape.fill)
        renderer.draw_path(pen, Path(points, codes), self.place, fill)
        pen.restore()

    def _text(self, renderer: Any, text: Text) -> None:
        if self.is_raster and text.size * self.scale < 2:
            return  # a speck, in a picture that had to be scaled down
        width = text_width(text.text, text.size, text.bold, width_in_ems)
        x = text.x - width * ANCHORS[text.anchor]
        if self.pdf:
            for piece, size, lift, italic in runs(text.text, text.size):
                slanted = text.italic or italic
                self.pdf.text(piece, x, text.baseline - lift, size, text.colour, text.bold, slanted)
                x += size * width_in_ems(piece, text.bold)
            return
        pen = renderer.new_gc()
        pen.set_foreground(text.colour)
        pen.set_linewidth(0)
        pen.set_snap(False)
        for piece, size, lift, italic in runs(text.text, text.size):
            left, base = self.place.transform((x, text.baseline - lift))
            if self.is_raster:  # outlines are kept from one frame to the next
                outline = _outline(piece, text.bold, text.italic or italic)
                place = Affine2D().scale(size * self.scale / _EM).translate(left, base)
                renderer.draw_path(pen, outline, place, to_rgba(text.colour))
            else:  # real text, which can be searched and copied
                base = renderer.get_canvas_width_height()[1] - base if renderer.flipy() else base
                face = font(piece, size * self.points, text.bold, text.italic or italic)
                renderer.draw_text(pen, left, base, piece, face, 0)
            x += size * width_in_ems(piece, text.bold)
        pen.restore()


@lru_cache(maxsize=4096)
def _outline(text: str, bold: bool, italic: bool) -> Path:
    points, codes = text_to_path.get_text_path(font(text, _EM, bold, italic), text)
    return Path(points, codes) if len(points) else Path([(0, 0)])


@lru_cache(maxsize=4096)
def width_in_ems(text: str, bold: bool) -> float:
    """The width of `text` at size 1. The bars around it make spaces at its ends count."""
    with quiet_fonts():
        face = font(text, _EM, bold)
        width = text_to_path.get_text_width_height_descent(f"|{text}|", face, False)[0]
    return float(width) / _EM - (width_in_ems("", bold) if text else 0)
