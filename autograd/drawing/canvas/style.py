"""Colours. The hues are Okabe and Ito's, which colour-blind readers can tell apart; no meaning
rests on hue alone, so that pictures survive greyscale print."""

from typing import Literal, NamedTuple

INK, MUTED, LINE, FAINT, PAPER = "#1c2530", "#5d6874", "#8793a0", "#c9d0d8", "#ffffff"
FORWARD, FORWARD_TINT = "#0063a0", "#e0f0fb"
BACKWARD, BACKWARD_TINT = "#b84a00", "#fdebdc"
PARAMETER, PARAMETER_TINT = "#007a59", "#cdeee0"
LOCAL, LOCAL_TINT = "#007a59", "#e9f7f1"  # a local derivative, in an equation or on an edge
PANEL = "#eef1f5"
MARKER = "#ffdf5e"  # the highlighter pen
PARTS = dict.fromkeys(("contribution", "partial", "result"), BACKWARD)  # of the chain rule
PARTS |= {"value": FORWARD, "upstream": "#7b3294", "local": LOCAL}

FONTS = (
    "'Helvetica Neue', Arial, 'Liberation Sans', 'DejaVu Sans', 'PingFang SC', "
    "'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"
)

State = Literal["final", "partial", "pending", "blank", "hidden"]


class Look(NamedTuple):
    """How a number in one state is drawn: its digits, and the box behind them."""

    digits: bool
    italic: bool = False
    fill: str = "none"
    stroke: str = "none"
    dashed: bool = False


LOOKS: dict[State, Look] = {
    "final": Look(digits=True),
    "partial": Look(digits=True, italic=True, fill=PAPER, stroke=BACKWARD, dashed=True),
    "pending": Look(digits=False, fill="#e3e7ec"),
    "blank": Look(digits=False, fill=PAPER, stroke=INK),
    "hidden": Look(digits=False),
}


def blend(start: str, end: str, share: float) -> str:
    """The colour `share` of the way from `start` to `end`."""
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()
