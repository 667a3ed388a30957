"""What pictures and steps say. `words.toml` has the phrases, in a table for each language."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from stepgrad.autograd.notation.convention import in_force


@cache
def _languages() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))


def has_chinese(text: str) -> bool:
    """Chinese has no italics, so such a text stays upright."""
    return bool(re.search("[\u2e80-\ua4cf\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]", text))


class Words:
    """`say = Words("zh")`, then `say("layer", number=2)`."""

    def __init__(self, lang: str) -> None:
        languages = _languages()
        if lang not in languages:
            raise ValueError(f"unknown language {lang!r}; choose {' or '.join(languages)}")
        self.lang, self.phrases = lang, languages[lang]

    def __call__(self, phrase: str, /, **parts: object) -> str:
        # A phrase that mentions dW has a twin for when a notation has been chosen.
        twin = in_force().notation and self.phrases.get(f"{phrase}_in_any_notation")
        return (twin or self.phrases[phrase]).format(**parts)

    def layer_name(self, name: str) -> str:
        """A built-in layer's name, such as "lstm 1 forget". One of the user's stays as it is."""
        words = [x if x.isdigit() else self.phrases.get(f"name_{x}") for x in name.split(" ")]
        return " ".join(filter(None, words)) if all(words) else name

    def in_mode(self, mode: str, phrase: str) -> str:
        """Forward mode is not backpropagation, so it has titles of its own."""
        return self(f"forward_mode_{phrase}" if mode == "forward" else phrase)
