"""A scene as SVG that a page can restyle without moving anything.

Keys go in `data-key`, not `id`, so that several pictures can share a page:

    <g class="node|edge|block" data-key="n3 n4">         find it with [data-key~="n3"]
    <g class="number value|grad|local" data-key="g3">    holds one <rect> and one <text>

One key occurs several times: a part's highlight is a `<g class="halo">` with the same keys. Start
from the SVG of the default frame. To highlight, add the class `lit` to every element with the key;
add `partial`, `pending`, `blank` or `hidden` to a number, or set its text.
"""

from html import escape

from stepgrad.autograd.drawing.canvas import style
from stepgrad.autograd.drawing.canvas.lettering import runs
from stepgrad.autograd.drawing.canvas.scene import (
    DASH,
    Frame,
    Item,
    Number,
    Part,
    Scene,
    Shape,
    Text,
)
from stepgrad.autograd.drawing.canvas.shapes import halo, slot

_DASHES = " ".join(map(str, DASH))


def to_svg(scene: Scene, frame: Frame, view: tuple[int, int, int, int] | None = None) -> str:
    """`view` is the part to show, like `scene.page`."""
    left, top, width, height = view or scene.page
    # All halos lie under all items, so that a lit edge hides no other.
    halos = [
        f'<g class="{_classes("halo", frame.lights(*part.keys))}" data-key="{" ".join(part.keys)}"'
        + ("" if frame.lights(*part.keys) else ' display="none"')
        + f">{_shape(halo(part.outline))}</g>"
        for part in scene.items
        if isinstance(part, Part)
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="stepgrad-picture" role="img" '
            f'width="{width}" height="{height}" viewBox="{left} {top} {width} {height}" '
            f'font-family="{style.FONTS}" stroke-linejoin="round">',
            f"<style>{_stylesheet()}</style>",
            f'<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="{style.PAPER}"/>',
            *halos,
            *(_item(item, frame) for item in scene.items),
            "</svg>\n",
        ]
    )


def _stylesheet() -> str:
    """For pages that switch classes. A saved frame needs none of it: its look is in attributes."""
    rules = [".halo.lit{display:inline}"]
    for state, look in style.LOOKS.items():
        dashes = _DASHES if look.dashed else "none"
        text = f"font-style:{'italic' if look.italic else 'normal'}"
        paint = f"fill:{look.fill};stroke:{look.stroke};stroke-dasharray:{dashes}"
        rules += [
            f".number.{state} rect{{{paint}}}",
            f".number.{state} text{{{text if look.digits else 'visibility:hidden'}}}",
        ]
    rules.append(f".number.lit:not(.hidden) rect{{fill:{style.MARKER}}}")
    return "".join(f".stepgrad-picture {rule}" for rule in rules)


def _classes(names: str, lit: bool) -> str:
    return f"{names} lit" if lit else names


def _item(item: Item, frame: Frame) -> str:
    if isinstance(item, Shape):
        return _shape(item)
    if isinstance(item, Text):
        return _text(item)
    if isinstance(item, Number):
        return _number(item, frame)
    title = f"<title>{escape(item.title)}</title>" if item.title else ""
    inside = "".join(_item(each, frame) for each in item.items)
    classes = _classes(item.kind, frame.lights(*item.keys))
    return f'<g class="{classes}" data-key="{" ".join(item.keys)}">{title}{inside}</g>'


def _number(number: Number, frame: Frame) -> str:
    state, lit = frame.state(number.key), frame.lights(number.key)
    classes = _classes(f"number {number.kind}" + ("" if state == "final" else f" {state}"), lit)
    left, top, right, bottom = number.bounds
    text = number.text(frame)
    if not style.LOOKS[state].digits:  # a worksheet must not carry its answers
        text = text._replace(text="")
    return (
        f'<g class="{classes}" data-key="{number.key}"><rect x="{_n(left)}" y="{_n(top)}" '
        f'width="{_n(right - left)}" height="{_n(bottom - top)}" rx="4"'
        f"{_paint(slot(number, state, lit))}/>{_text(text)}</g>"
    )


def _shape(shape: Shape) -> str:
    path = f"M{_n(shape.start[0])} {_n(shape.start[1])}" + "".join(
        ("L" if len(step) == 1 else "C") + " ".join(f"{_n(x)} {_n(y)}" for x, y in step)
        for step in shape.steps
    )
    return f'<path d="{path}{"Z" * shape.closed}"{_paint(shape)}/>'


def _paint(shape: Shape) -> str:
    paint = f' fill="{shape.fill}"'
    if shape.stroke != "none":
        paint += f' stroke="{shape.stroke}" stroke-width="{_n(shape.width)}"'
    return paint + f' stroke-dasharray="{_DASHES}"' * shape.dashed


def _text(text: Text) -> str:
    content, lift = "", 0.0
    for piece, size, up, italic in runs(text.text, text.size):
        own = f' dy="{_n(lift - up)}"' * (lift != up) + ' font-style="italic"' * italic
        own += f' font-size="{_n(size)}"' * (size != text.size)
        piece, lift = escape(piece, quote=False), up
        content += f"<tspan{own}>{piece}</tspan>" if own else piece
    font = ' font-weight="bold"' * text.bold + ' font-style="italic"' * text.italic
    return (
        f'<text x="{_n(text.x)}" y="{_n(text.baseline)}" font-size="{_n(text.size)}" '
        f'fill="{text.colour}" text-anchor="{text.anchor}"{font}>{content}</text>'
    )


def _n(length: float) -> str:
    return f"{length:.1f}".removesuffix(".0")
