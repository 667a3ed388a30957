"""What walkthroughs say. The phrases are in `words.toml`, one table for each language."""

import tomllib
from functools import cache
from importlib.resources import files


@cache
def _languages() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))


class Words:
    """`say = Words("zh")`, then `say("compute", name="u")`."""

    def __init__(self, lang: str) -> None:
        if lang not in _languages():
            raise ValueError(f"unknown language {lang!r}; choose {' or '.join(_languages())}")
        self.lang, self.phrases = lang, _languages()[lang]

    def __call__(self, phrase: str, /, **parts: object) -> str:
        return self.phrases[phrase].format(**parts)
