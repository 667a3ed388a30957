"""The `stepgrad` command. Each subcommand is a module here with a `main(argv) -> int`."""

import argparse
import os
import re
import sys
from importlib import import_module
from typing import NoReturn

from stepgrad.autograd.machinery.streams import print_in_utf8
from stepgrad.cli.language import language_of
from stepgrad.translation import translated

COMMANDS = {
    "explain": "show the value, gradients and steps of a formula",
    "play": "change any formula, number or network in the browser",
    "homework": "set a formula as homework, with other numbers for each student",
    "mark": "mark a class's answers to homework",
    "check": "test derivative rules, an engine of your own, or a folder of engines",
    "train": "train a network on a CSV file",
    "predict": "apply a saved network to a CSV file",
}


def _help_in(lang: str) -> type[argparse.HelpFormatter]:
    class Help(argparse.HelpFormatter):
        def start_section(self, heading: str | None) -> None:
            super().start_section(heading and translated(heading, lang))

        def add_text(self, text: str | None) -> None:
            super().add_text(text and translated(text, lang))

        def add_argument(self, action: argparse.Action) -> None:
            action.help = action.help and translated(action.help, lang)
            super().add_argument(action)

    return Help


class Parser(argparse.ArgumentParser):
    """Reports a bad argument like any other bad input: in one line."""

    def __init__(self, command: str, lang: str = "en") -> None:
        prog, description = f"stepgrad {command}", COMMANDS[command]
        super().__init__(prog, description=description, formatter_class=_help_in(lang))
        self.lang = lang

    def format_help(self) -> str:
        return super().format_help().replace("usage: ", translated("usage: ", self.lang), 1)

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def with_minus_as_text(argv: list[str]) -> list[str]:
    """argparse would take "-x^2" for an option. With a space in front it is plain text."""
    is_option = re.compile(r"-[oh]|--(no-)?[a-z]{2,}(=.*)?|--", re.DOTALL).fullmatch
    return [f" {word}" if word.startswith("-") and not is_option(word) else word for word in argv]


def main(argv: list[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    print_in_utf8()
    try:
        return _run(command, rest)
    except BrokenPipeError:  # as in `stepgrad explain ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, ArithmeticError, OSError) as error:
        message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error))
        message = translated(message, language_of(rest))
        print(f"stepgrad: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(command: str, argv: list[str]) -> int:
    if command in COMMANDS:
        status: int = import_module(f"stepgrad.cli.{command}").main(argv)
        sys.stdout.flush()
        return status
    if command in ("-h", "--help"):
        print("usage: stepgrad COMMAND [--help]\n")
        for name, purpose in COMMANDS.items():
            print(f"  {name:10}{purpose}")
    elif command == "--version":
        print("stepgrad", import_module("importlib.metadata").version("stepgrad"))
    else:
        raise ValueError(f"unknown command {command!r}; the commands are {', '.join(COMMANDS)}")
    return 0
