"""The playground's one function, as the page calls it."""

import json

from stepgrad.playground.answers import answer

LAPTOP = [[654, 540], [990, 320]]


def ask(what, **fields):
    return json.loads(answer(json.dumps({"ask": what, "rooms": LAPTOP, **fields})))
