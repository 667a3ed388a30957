"""Slides as a PDF, numbered frames or a GIF. It loads matplotlib."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import GifImagePlugin, Image, ImageChops

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.groups import Group, lines_of, row, stack
from stepgrad.autograd.drawing.canvas.painting import SETTINGS
from stepgrad.autograd.drawing.canvas.picture import Picture
from stepgrad.autograd.drawing.canvas.shapes import around, box
from stepgrad.autograd.drawing.canvas.signing import remove_signed, sign
from stepgrad.autograd.drawing.views.rooms import Room
from stepgrad.autograd.notation.words import Words
from stepgrad.autograd.teaching.export.outline import Section, outline, split
from stepgrad.autograd.teaching.export.pages import (
    PHASE_COLOURS,
    Area,
    Page,
    fits,
    formula_head,
    passages,
    pen,
    shrunk,
    to_pdf,
)
from stepgrad.autograd.teaching.export.stage import COMFORTABLE, READABLE, Stage
from stepgrad.autograd.teaching.steps.step import Step, frames

MAX_SLIDES = 300  # steps; a long one takes more than one slide
WIDTH, HEIGHT, PAD, PER_INCH = 1920, 1080, 44, 144
BAND = 76  # the height of the formula above the picture
BELOW: Area = (0, 650, WIDTH, 430)  # where the step can go
BESIDE: Area = (1200, 0, 720, HEIGHT)
SIZES = (36, 32, 28, 25)  # of equations. At the last, a matrix's entries are just readable
GIF_WIDTH = 1280


class Slides:
    """Each is the picture at one step, with that step beside it or below it."""

    def __init__(
        self,
        pictures_for: Callable[[Room], Sequence[Picture]],
        steps: Sequence[Step],
        say: Words,
        formula: str = "",
    ) -> None:
        if len(steps) > MAX_SLIDES:
            raise ValueError(
                f"this walkthrough has {len(steps):,} steps, and slides are limited to "
                f"{MAX_SLIDES}; save it as .html, or explain a part of it"
            )
        self.steps, self.say = steps, say
        band, stages = BAND * bool(formula), {}
        for panel in BELOW, BESIDE:
            width, height = (panel[0] or WIDTH) - 12, (panel[1] or HEIGHT) - band - 12
            pictures = pictures_for((width / 1.5, height / 1.5))
            stages[panel] = Stage(pictures, steps, (6, band + 6, width, height))
            if stages[panel].text_size >= COMFORTABLE:
                break
        self.panel = min(stages, key=lambda x: _drawbacks(stages[x]))
        self.stage = stages[self.panel]
        head = formula_head(formula, 36, self.stage.area[2] - 2 * PAD, BAND - 12)
        self.head = head.from_corner(PAD, (BAND + 16 - head.height) / 2)

    def save(self, file: Path, format: str, seconds: float) -> list[Path]:
        if format in ("pdf", "gif"):
            content = to_pdf(self.pages(), PER_INCH) if format == "pdf" else self._gif(seconds)
            file.write_bytes(content)
            return [file]
        pages = list(self.pages())
        digits = max(2, len(str(len(pages))))
        files = [file.with_stem(f"{file.stem}-{n:0{digits}}") for n in range(1, len(pages) + 1)]
        numbered = re.compile(rf"{re.escape(file.stem)}-\d+{re.escape(file.suffix)}")
        remove_signed({x for x in file.parent.iterdir() if numbered.fullmatch(x.name)} - {*files})
        with matplotlib.rc_context(SETTINGS):
            for slide, page in zip(files, pages, strict=True):
                figure = page.figure(PER_INCH)
                figure.savefig(slide, format=format, dpi=PER_INCH, facecolor=style.PAPER)
                sign(slide)
        return files

    def _gif(self, seconds: float) -> bytes:
        """Frame by frame, each with only what has changed: `Image.save` would hold them all."""
        if not 0.02 <= seconds <= 200:
            raise ValueError(f"a step of a GIF lasts from 0.02 to 200 seconds, not {seconds}")
        pages, chunks, before = self.pages(), list[bytes](), None
        page: Page | None = next(pages)
        while page:
            image, page = _frame(page), next(pages, None)
            changed = before and ImageChops.difference(image, before).getbbox()
            if not before:
                chunks += GifImagePlugin.getheader(image, info={"loop": 0})[0]
            area, before = changed or (0, 0, *image.size), image
            duration = (1000 if page else 3000) * seconds  # rest on the result
            chunks += GifImagePlugin.getdata(image.crop(area), area[:2], duration=duration)
        return b"".join([*chunks, b";"])

    def pages(self) -> Iterator[Page]:
        for slides in self.by_step():
            yield from slides

    def by_step(self) -> Iterator[list[Page]]:
        """A step takes several slides if its text is too long, or its nodes too far apart."""
        left, top, width, height = self.panel
        room = width - 2 * PAD, height - 1.3 * PAD
        sections = outline(self.steps, self.say)
        each = zip(self.steps, sections, frames(self.steps), self.stage.plan, strict=True)
        for step, section, frame, views in each:
            colour = PHASE_COLOURS.get(step.phase, style.MUTED)
            ground = [
                box((left, top, WIDTH, HEIGHT), fill=style.PANEL),
                box((0, HEIGHT - 8, WIDTH * section.number / len(sections), HEIGHT), fill=colour),
                *self.head,
            ]
            bodies = self._bodies(section, *room)
            count, slides = max(len(bodies), len(views)), []
            for at in range(count):
                body, shown = bodies[at * len(bodies) // count], views[at * len(views) // count]
                progress = section.progress + f" ({at + 1}/{count})" * (count > 1)
                phase = pen(23, colour, bold=True).write(section.heading)
                above = row([phase, pen(23, style.MUTED).write(progress)], 24)
                pictures, items = self.stage.shot(step, shown)
                items += ground + above.from_corner(left + PAD, top + PAD / 2)
                items += body.from_corner(left + PAD, top + PAD / 2)
                slides.append(Page((WIDTH, HEIGHT), items, [(x.at(frame), a) for x, a in pictures]))
            yield slides

    def _bodies(self, section: Section, width: float, height: float) -> list[Group]:
        for size in SIZES:
            if fits(body := self._body(section, width, size), width, height):
                return [body]
        parts = split(section, lambda x: fits(self._body(x, width, SIZES[-1]), width, height))
        return [shrunk(partial(self._body, x, width), SIZES[-1], width, height) for x in parts]

    def _body(self, step: Section, width: float, size: float) -> Group:
        least = width if self.panel is BESIDE else 0
        pad, small = 0.6 * size, max(0.68 * size * (not least), min(READABLE, size))
        cards = [_card(x, pad, least) for x in passages(step, size, small, width - 2 * pad)]
        parts = [
            Group(0, 22),  # for the heading
            pen(min(40, 1.3 * size), bold=True).paragraph(step.title, width),
            *lines_of(cards, width, 0.5 * size, top=True),
            pen(small, style.MUTED).paragraph(step.note, width),
        ]
        return stack(parts, 0.4 * size, left=True)


def _drawbacks(stage: Stage) -> tuple[bool, int, float]:
    return stage.follows, stage.breaks, 0 if stage.follows else -stage.text_size


def _card(inside: Group, pad: float, least: float) -> Group:
    width, height = max(least, inside.width + 2 * pad), inside.height + 1.4 * pad
    bounds = around(0, 0, width, height)
    border = box(bounds, 0.6 * pad, fill=style.PAPER, stroke=style.FAINT, width=1)
    return Group(width, height, [border, *inside.from_corner(pad - width / 2, -inside.height / 2)])


def _frame(page: Page) -> Image.Image:
    figure = page.figure(PER_INCH)
    figure.set_dpi(GIF_WIDTH / figure.get_figwidth())
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    # A figure refers to itself, so its pixels would wait for the garbage collector.
    del canvas.renderer
    return image.convert("RGB").quantize(palette=_palette(), dither=Image.Dither.NONE)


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
