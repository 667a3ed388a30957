"""What the sweep goes over: the standard examples and larger ones, on each kind of screen."""

from functools import cache
from pathlib import Path

from standard import STANDARD, chain, standard

from stepgrad import explain, nn

SWEEP = Path(__file__).with_suffix(".js").read_text("utf-8")
# The size, and the bar. A notebook's is the frame that JupyterLab gives it on a 1366×768 laptop.
SCREENS = {
    "projector": ((1920, 1080), {"least": 14}),
    "laptop": ((1280, 720), {"least": 14}),
    "notebook": ((900, 470), {"least": 12}),
    "phone": ((390, 844), {"least": 12, "thumb": True}),
    # What a browser's own bars leave of that phone, where two large neurons may not fit together.
    "phone with bars": ((390, 664), {"least": 12, "thumb": True, "most": 0}),
}


def _network(inputs, sizes, **options):
    outputs = nn.MLP(inputs, sizes, "tanh", seed=0)([0.5, -1, 2, 0.3][:inputs])
    return explain(nn.mse(outputs, [1, 0, 0, 1][: sizes[-1]]), **options)


_LARGER = {
    "4-10-10-8-4": lambda: _network(4, [10, 10, 8, 4], detail="neuron"),
    "2-30-2": lambda: _network(2, [30, 2], detail="neuron"),
    "4-10-10-8-4 by layer": lambda: _network(4, [10, 10, 8, 4], detail="layer"),
    "2-2-1 by op, zh": lambda: _network(2, [2, 1], detail="op", lang="zh"),
    "long chain": lambda: explain(chain(30)),
}
EXAMPLES = [*STANDARD, *_LARGER]


@cache
def example(name):
    return _LARGER[name]() if name in _LARGER else standard(name)
