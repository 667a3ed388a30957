"""The language of the command's help and errors."""

import re


def language_of(argv: list[str]) -> str:
    """Read before the other arguments, since a mistake in those needs it too."""
    chosen = re.findall(r"(?:^|\0)--la(?:ng?)?[=\0]([^\0]*)", "\0".join(argv))
    return str(chosen[-1]) if chosen else "en"
