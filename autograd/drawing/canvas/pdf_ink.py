"""A scene's shapes and texts as PDF operators.

Matplotlib makes the file and its fonts. Handing it each shape and text on every page would take
most of a deck's time, so a shape is written here, and a text is set once for each file.
"""

from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from stepgrad.autograd.drawing.canvas.fonts import font
from stepgrad.autograd.drawing.canvas.scene import DASH, Bounds, Shape

_EM = 100
_set_texts: WeakKeyDictionary[Any, dict[tuple[str, bool, bool], bytes]] = WeakKeyDictionary()


class PdfInk:
    def __init__(self, renderer: Any, matrix: tuple[float, ...], clip: Bounds | None) -> None:
        self.renderer, self.pen = renderer, renderer.new_gc()
        self.texts = _set_texts.setdefault(renderer.file, {})
        # After this the page has the pen's state, so that later texts record none of it.
        renderer.draw_text(self.pen, 0, 0, " ", font(" ", _EM), 0)
        self.written = [b"q %f %f %f %f %f %f cm 1 j 0 J" % matrix]
        if clip:
            left, top, right, bottom = clip
            self.written.append(b"%f %f %f %f re W n" % (left, top, right - left, bottom - top))

    def shape(self, shape: Shape) -> None:
        path = [b"%.2f %.2f m" % shape.start]
        for step in shape.steps:
            points = b" ".join([b"%.2f %.2f" % point for point in step])
            path.append(points + (b" l" if len(step) == 1 else b" c"))
        before, after = _paint(*shape[2:])
        self.written.append(b" ".join([before, *path, after]))

    def text(
        self, text: str, x: float, y: float, size: float, colour: str, bold: bool, italic: bool
    ) -> None:
        if (key := (text, bold, italic)) not in self.texts:
            file, recorded = self.renderer.file, list[bytes]()
            file.write = recorded.append
            try:
                self.renderer.draw_text(self.pen, 0, 0, text, font(text, _EM, bold, italic), 0)
            finally:
                del file.write
            self.texts[key] = b"".join(recorded)
        scale = size / _EM
        place = b"q %b rg %.4f 0 0 %.4f %.2f %.2f cm " % (_colour(colour), scale, -scale, x, y)
        self.written.append(place + self.texts[key] + b"Q")

    def close(self) -> None:
        self.renderer.file.write(b"\n".join([*self.written, b"Q\n"]))


@lru_cache(maxsize=1024)
def _paint(fill: str, stroke: str, width: float, dashed: bool, closed: bool) -> tuple[bytes, bytes]:
    """What goes before a path, and what after it."""
    before = b"" if fill == "none" else _colour(fill) + b" rg "
    if stroke != "none":
        before += b"%b RG %.2f w [%b] 0 d" % (_colour(stroke), width, b"%d %d" % DASH * dashed)
    return before, b"h " * closed + (b"S" if fill == "none" else b"f" if stroke == "none" else b"B")


@lru_cache(maxsize=1024)
def _colour(colour: str) -> bytes:
    return b" ".join(b"%.3f" % (x / 255) for x in bytes.fromhex(colour[1:]))
