"""The playground on loopback: the page at /, its questions at /ask, and nothing else.

Any site that the user has open can send requests to loopback. Its own name then shows in Host (if
it has pointed that name here) or in Origin, and it is refused.
"""

import json
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from threading import Lock
from typing import Any

from stepgrad.playground.answers import MAX_REQUEST, answer
from stepgrad.playground.assembly import page
from stepgrad.playground.policy import confined

MAX_BODY = 4 * MAX_REQUEST  # bytes, of which a character takes up to four


class Server(ThreadingTCPServer):
    """Port 0 is any free one."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def __init__(self, opening: dict[str, Any], port: int = 0) -> None:
        script = files(__package__).joinpath("server.js").read_text("utf-8")
        self.page = confined(page(script, opening), connects_to="'self'")
        self.one_at_a_time = Lock()  # Graphviz has global state
        super().__init__(("127.0.0.1", port), _Handler)
        port = self.server_address[1]
        self.url = f"http://127.0.0.1:{port}/"
        self.hosts = {f"{x}:{port}".removesuffix(":80") for x in ("127.0.0.1", "localhost")}

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a tab is closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds of silence, after which a connection is dropped
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if not self._is_own(needs_origin=False):
            self._refuse(HTTPStatus.FORBIDDEN)
        elif self.path.partition("?")[0] != "/":
            self._refuse(HTTPStatus.NOT_FOUND)
        else:
            self._send(HTTPStatus.OK, "text/html", self.server.page)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_own(needs_origin=True):
            self._refuse(HTTPStatus.FORBIDDEN)
        elif self.path != "/ask":
            self._refuse(HTTPStatus.NOT_FOUND)
        elif not re.fullmatch("[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED)
        elif int(length) > MAX_BODY:
            message = f"the request is too long; the limit is {MAX_REQUEST:,} characters"
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        else:
            request = self.rfile.read(int(length)).decode(errors="replace")
            with self.server.one_at_a_time:
                reply = answer(request)
            self._send(HTTPStatus.OK, "application/json", reply)

    def _is_own(self, needs_origin: bool) -> bool:
        host, origin = self.headers.get("Host", "").lower(), self.headers.get("Origin")
        is_from_page = not needs_origin if origin is None else origin == f"http://{host}"
        return host in self.server.hosts and is_from_page

    def _refuse(self, status: HTTPStatus, message: str = "") -> None:
        reply = {"error": {"message": message or status.phrase}}
        self._send(status, "application/json", json.dumps(reply))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A moving slider would fill the terminal."""
