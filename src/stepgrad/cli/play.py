"""`stepgrad play`: the playground, served to this computer or written as one file."""

import argparse
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Any

from stepgrad.autograd.notation.numbers import printable
from stepgrad.autograd.teaching.export.sheet import file_format
from stepgrad.cli import Parser, with_minus_as_text
from stepgrad.cli.language import language_of
from stepgrad.playground.assembly import opening
from stepgrad.translation import translated


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = Parser("play", language_of(argv))
    parser.epilog = 'example: stepgrad play "tanh(w*x + b)" w=-3 x=2 b=6.5 -o playground.html'
    parser.add_argument("formula", nargs="?", default="", help="the one to open on, in quotes")
    parser.add_argument("variables", nargs="*", metavar="NAME=NUMBER", help="such as x=2 or t=pi/4")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write one .html file that needs no Python and no network",
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--lang", choices=("en", "zh"), help="default: the browser's language")
    arguments = parser.parse_intermixed_args(with_minus_as_text(argv))
    if not 0 <= arguments.port <= 65535:
        raise ValueError("--port goes from 1 to 65535")
    return arguments


def main(argv: list[str]) -> int:
    arguments = _arguments(argv)
    first = opening(arguments.formula, arguments.variables, arguments.lang or "")
    (_write if arguments.output else _serve)(first, arguments)
    return 0


def _write(first: dict[str, Any], arguments: argparse.Namespace) -> None:
    from stepgrad.playground.single_file.packing import single_file

    file = arguments.output
    file_format(file, ("html", "htm"), "playground")
    size = file.write_bytes(single_file(first, lambda line: _say(line, arguments)).encode())
    _say(f"Wrote {file} ({size / 1e6:.1f} MB)", arguments)


def _serve(first: dict[str, Any], arguments: argparse.Namespace) -> None:
    from stepgrad.playground.server import Server

    try:
        server = Server(first, arguments.port)
    except OSError as error:
        raise OSError(f"cannot use port {arguments.port} ({error.strerror}); try another") from None
    with server:
        _say(f"The playground is at {server.url} (Ctrl+C stops it)", arguments)
        if not arguments.no_browser:  # a browser in the terminal would not return
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()


def _say(line: str, arguments: argparse.Namespace) -> None:
    print(printable(translated(line, arguments.lang)), flush=True)
