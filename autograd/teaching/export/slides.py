"""Steps on pages: slides as PDF, numbered frames or a GIF, and A4 handouts. It loads matplotlib."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, Mark, Pen, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.painting import SETTINGS, width_in_ems
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.scene import Scene
from stepgrad.autograd.drawing.canvas.shapes import around, box
from stepgrad.autograd.drawing.canvas.signing import remove_signed, sign
from stepgrad.autograd.drawing.canvas.typeset import typeset_equation
from stepgrad.autograd.notation.numbers import shorten
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import Section, outline
from stepgrad.autograd.teaching.steps.step import Step, frames

MAX_SLIDES = 300
WIDTH, HEIGHT, PAD = 1920, 1080, 44
BAND, LONGEST_HEAD = 84, 240  # the height and the characters of the formula above the picture
A4, MARGIN = (794, 1123), 60  # in pixels of 1/96 inch
GIF_WIDTH = 1280
_PHASE_COLOURS = {"forward": style.FORWARD, "backward": style.BACKWARD}
_PHASE_COLOURS["update"] = style.PARTS["upstream"]
_pen = partial(Pen, measure=width_in_ems)

Area = tuple[float, float, float, float]  # left, top, width, height


def _figure(size: tuple[int, int], inches: float, items: Iterable[Mark]) -> Figure:
    figure = Figure(figsize=(inches, inches * size[1] / size[0]), facecolor=style.PAPER)
    Picture(Scene(list(items), paper=size)).paint(figure)
    return figure


def _paint(picture: Picture, figure: Figure, size: tuple[int, int], area: Area) -> None:
    left, top, width, height = area
    wide, high = size
    picture.paint(figure, (left / wide, 1 - (top + height) / high, width / wide, height / high))


def _pdf(figures: Iterable[Figure]) -> bytes:
    file = BytesIO()
    with matplotlib.rc_context(SETTINGS), PdfPages(file, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            pages.savefig(figure, facecolor=style.PAPER)
    return file.getvalue()


def pdf_of_pages(size: tuple[int, int], inches: float, pages: Iterable[Iterable[Mark]]) -> bytes:
    return _pdf(_figure(size, inches, items) for items in pages)


class Slides:
    """Each is the picture at one step, with that step beside it or below it."""

    def __init__(
        self, pictures: Sequence[Picture], steps: Sequence[Step], say: Words, formula: str = ""
    ) -> None:
        if len(steps) > MAX_SLIDES:
            raise ValueError(
                f"this walkthrough has {len(steps):,} steps, and slides are limited to "
                f"{MAX_SLIDES}; save it as .html, or explain a part of it"
            )
        self.pictures, self.steps, self.say = pictures, steps, say
        picture = pictures[0]  # all have one size
        self.stacked = picture.is_wide
        band = BAND * bool(formula)
        room = (WIDTH, 620 - band) if self.stacked else (1200, HEIGHT - band)
        head = formula_head(formula, 36, room[0] - 2 * PAD, BAND - 16)
        self.head = head.from_corner(PAD, (BAND + 16 - head.height) / 2)
        scale = min(2.2, (room[0] - 20) / picture.size[0], (room[1] - 20) / picture.size[1])
        wide, high = (scale * side for side in picture.size)
        self.stage: Area = ((room[0] - wide) / 2, band + (room[1] - high) / 2, wide, high)
        self.panel: Area = (0, 620, WIDTH, 460) if self.stacked else (1200, 0, 720, HEIGHT)

    def save(self, file: Path, format: str, seconds: float) -> list[Path]:
        if format in ("pdf", "gif"):
            file.write_bytes(_pdf(self._figures()) if format == "pdf" else self._gif(seconds))
            return [file]
        count = len(self.steps)
        digits = max(2, len(str(count)))
        files = [file.with_stem(f"{file.stem}-{n:0{digits}}") for n in range(1, count + 1)]
        numbered = re.compile(rf"{re.escape(file.stem)}-\d+{re.escape(file.suffix)}")
        remove_signed({x for x in file.parent.iterdir() if numbered.fullmatch(x.name)} - {*files})
        with matplotlib.rc_context(SETTINGS):
            for slide, figure in zip(files, self._figures(), strict=True):
                figure.savefig(slide, format=format, dpi=144, facecolor=style.PAPER)
                sign(slide)
        return files

    def _gif(self, seconds: float) -> bytes:
        if not 0.02 <= seconds <= 200:
            raise ValueError(f"a step of a GIF lasts from 0.02 to 200 seconds, not {seconds}")
        images = []
        for figure in self._figures():
            figure.set_dpi(GIF_WIDTH / figure.get_figwidth())
            canvas: Any = FigureCanvasAgg(figure)
            canvas.draw()
            image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
            images.append(
                image.convert("RGB").quantize(palette=_palette(), dither=Image.Dither.NONE)
            )
        durations = [1000 * seconds] * (len(images) - 1) + [3000 * seconds]  # rest on the result
        file = BytesIO()
        images[0].save(
            file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0
        )
        return file.getvalue()

    def _figures(self) -> Iterator[Figure]:
        pairs = zip(self.steps, frames(self.steps), strict=True)
        pictures = (self.pictures[step.picture].at(frame) for step, frame in pairs)
        return map(self._slide, outline(self.steps, self.say), pictures)

    def _slide(self, step: Section, picture: Picture) -> Figure:
        left, top, width, height = self.panel
        colour = _PHASE_COLOURS.get(step.phase, style.MUTED)
        progress = WIDTH * step.number / len(self.steps)
        room = width - 2 * PAD
        body = _fitted(partial(self._panel, step, colour, room), 32, room, height - 1.6 * PAD)
        items = [
            box((left, top, WIDTH, HEIGHT), fill=style.PANEL),
            box((0, HEIGHT - 8, progress, HEIGHT), fill=colour),
            *body.from_corner(left + PAD, top + 0.8 * PAD),
            *self.head,
        ]
        figure = _figure((WIDTH, HEIGHT), 40 / 3, items)
        _paint(picture, figure, (WIDTH, HEIGHT), self.stage)
        return figure

    def _panel(self, step: Section, colour: str, width: float, size: float) -> Group:
        pad = 0.7 * size
        passages = _passages(step, size, width - 2 * pad)
        cards = [_card(each, pad, 0 if self.stacked else width) for each in passages]
        phase, progress = _pen(23, colour, bold=True), _pen(23, style.MUTED)
        parts = [
            row([phase.write(step.heading), progress.write(step.progress)], 24),
            _pen(min(36, 1.5 * size), bold=True).paragraph(step.title, width),
            *lines_of(cards, width, 0.5 * size, top=True),
            _pen(0.78 * size, style.MUTED).paragraph(step.note, width),
        ]
        return stack(parts, 0.5 * size, left=True)


def _fitted(set_in: Callable[[float], Group], size: float, width: float, height: float) -> Group:
    """A long step gets smaller type."""
    while ((group := set_in(size)).width > width + 1 or group.height > height) and size > 2:
        size *= 0.92
    return group


def formula_head(formula: str, size: float, width: float, height: float) -> Group:
    text = shorten(formula, LONGEST_HEAD)
    return _fitted(lambda size: _pen(size).paragraph(text, width), size, width, height)


def _passages(step: Section, size: float, width: float) -> Iterator[Group]:
    for caption, phrases, equations in step.passages:
        rows = [typeset_equation(each, _pen(size), width) for each in equations]
        pens = [(x, _pen(0.7 * size, style.PARTS.get(part, style.MUTED))) for x, part in phrases]
        words = [pen.write(x) if len(pens) > 1 else pen.paragraph(x, width) for x, pen in pens]
        rows = [row(words), *rows] if caption else lines_of(rows, width, 2 * size)
        yield stack(rows, 0.4 * size, left=True)


def _card(inside: Group, pad: float, least: float) -> Group:
    width, height = max(least, inside.width + 2 * pad), inside.height + 1.6 * pad
    bounds = around(0, 0, width, height)
    border = box(bounds, 0.6 * pad, fill=style.PAPER, stroke=style.FAINT, width=1)
    return Group(width, height, [border, *inside.from_corner(pad - width / 2, -inside.height / 2)])


@cache
def _palette() -> Image.Image:
    """Our colours, each fading to the backgrounds. One palette for all frames keeps a GIF small."""
    inks = [style.INK, style.MUTED, *dict.fromkeys(style.PARTS.values())]
    tints = [style.FORWARD_TINT, style.BACKWARD_TINT, style.PARAMETER_TINT, style.PANEL]
    pairs = [(ink, ground) for ink in inks for ground in (style.PAPER, style.MARKER)]
    pairs += [(style.INK, tint) for tint in tints] + [(style.MARKER, style.PAPER)]
    blends = [style.blend(ink, ground, share / 12) for ink, ground in pairs for share in range(13)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(bytes.fromhex("".join(colour[1:] for colour in dict.fromkeys(blends))))
    return palette


def handout_pdf(
    title: str, lead: str, picture: Picture, steps: Sequence[Section], formula: str = ""
) -> bytes:
    """A4 pages: the graph, then the steps, none of them split across pages."""
    width, height = A4[0] - 2 * MARGIN, A4[1] - 2 * MARGIN
    lines = [_pen(22, bold=True).write(title), formula_head(formula, 16, width, 70)]
    head = stack([*lines, _pen(12).paragraph(lead, width)], 8, left=True)
    running_head = formula_head(formula, 11, width, 28).from_corner(MARGIN, MARGIN - 34)
    scale = min(1.0, (width + MARGIN) / picture.size[0], 0.6 * height / picture.size[1])
    area = (MARGIN / 2, MARGIN + head.height, width + MARGIN, scale * picture.size[1])
    pages, y = [head.from_corner(MARGIN, MARGIN)], area[1] + area[3] + 8
    for step in steps:
        block = _fitted(partial(_block, step, width), 13, width, height)
        if y + block.height > MARGIN + height:
            pages, y = [*pages, [*running_head]], MARGIN
        pages[-1] += block.from_corner(MARGIN, y)
        y += block.height + 14
    figures = [_figure(A4, A4[0] / 96, items) for items in pages]
    _paint(picture, figures[0], A4, area)
    return _pdf(figures)


def _block(step: Section, width: float, size: float) -> Group:
    heading = _pen(17, _PHASE_COLOURS.get(step.phase, style.INK), bold=True).write(step.heading)
    title = _pen(12.5, bold=True).paragraph(f"{step.number}. {step.title}", width)
    body = lines_of([*_passages(step, size, width - 20)], width - 20, 3 * size, top=True)
    body.append(_pen(11, style.MUTED).paragraph(step.note, width - 20))
    indented = row([Group(20, 0), stack(body, 8, left=True)])
    return stack([*[heading] * step.opens, title, indented], 7, left=True)
