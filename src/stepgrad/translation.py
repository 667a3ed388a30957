"""Help and errors in Chinese, for the command line and the playground.

They are translated on their way out, so that the code that raises an error knows no language.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files


@cache
def chinese() -> dict[str, str]:
    """The entry with the most fixed text comes first, as it fits best."""
    entries = tomllib.loads(files(__package__).joinpath("zh.toml").read_text("utf-8"))
    return dict(sorted(entries.items(), key=lambda x: -len(x[0].replace("{}", ""))))


def translated(text: str, lang: str) -> str:
    if lang != "zh":
        return text
    # An entry that starts with {} would also fit a message that only ends in its words.
    for english in sorted(chinese(), key=lambda x: x.startswith("{}") and "{}={}" not in x):
        pattern = "(.*?)".join(map(re.escape, english.split("{}")))
        if found := re.fullmatch(pattern, text, re.DOTALL):
            return chinese()[english].format(*(translated(x, lang) for x in found.groups()))
    return text
