"""`stepgrad play` answers its own page, and nothing else."""

import json
import re
from http.client import HTTPConnection
from threading import Event, Thread

import pytest

from stepgrad.cli import main
from stepgrad.playground.assembly import opening
from stepgrad.playground.server import MAX_BODY, Server

QUESTION = json.dumps({"ask": "formula", "text": "x^3", "values": "x=2"})


@pytest.fixture(scope="module")
def server():
    with Server(opening()) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def send(server, path, body=None, **headers):
    """To our own server, whatever the headers say. They are the page's, but for those given."""
    port = server.server_address[1]
    usual = {"Host": "127.0.0.1:{}", "Origin": None if body is None else "http://127.0.0.1:{}"}
    headers = {x.replace("_", "-"): y.format(port) for x, y in (usual | headers).items() if y}
    connection = HTTPConnection(*server.server_address, timeout=20)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize("host", ["127.0.0.1:{}", "localhost:{}"])
def test_it_serves_the_page_and_answers_it(server, host):
    assert server.server_address[0] == "127.0.0.1"
    assert send(server, "/", Host=host) == (200, server.page)
    status, reply = send(server, "/ask", QUESTION, Host=host, Origin=f"http://{host}")
    assert status == 200 and json.loads(reply)["variables"][0]["gradient"] == "12"


@pytest.mark.parametrize("host", ["other.invalid:{}", "localhost.invalid:{}", "127.0.0.1", " "])
def test_another_host_is_refused(server, host):
    assert send(server, "/", Host=host)[0] == 403
    assert send(server, "/ask", QUESTION, Host=host, Origin=f"http://{host}")[0] == 403


@pytest.mark.parametrize("origin", [None, "null", "http://other.invalid", "http://127.0.0.1:{}0"])
def test_another_origin_is_refused(server, origin):
    assert send(server, "/ask", QUESTION, Origin=origin)[0] == 403
    assert send(server, "/", Origin=origin)[0] == (403 if origin else 200)


@pytest.mark.parametrize("path", ["/notes.txt", "/../notes.txt", "/server.py", "/page/", "/ask"])
def test_it_serves_no_file(server, path, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("private")
    monkeypatch.chdir(tmp_path)
    assert send(server, path)[0] == 404


def test_a_long_request_is_refused_unread(server):
    status, reply = send(server, "/ask", "", Content_Length=str(MAX_BODY + 1))
    assert status == 413 and "limit" in json.loads(reply)["error"]["message"]
    assert send(server, "/ask", "", Content_Length="-1")[0] == 411


def test_nothing_runs_as_python(server, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    asked = [{"ask": "formula", "text": code}, {"ask": "formula", "text": "x", "values": code}]
    for body in [*map(json.dumps, asked), '{"ask": "assembly.words"}', code, b"\xff", "[" * 9999]:
        status, reply = send(server, "/ask", body)
        assert status == 200 and json.loads(reply)["error"]["message"]
    assert not list(tmp_path.iterdir())


def test_the_command_opens_the_browser_on_its_formula(monkeypatch, capsys):
    opened, pages, is_open = [], [], Event()
    monkeypatch.setattr("webbrowser.open", lambda url: (opened.append(url), is_open.set()))
    monkeypatch.setattr(Server, "serve_forever", lambda x: (pages.append(x.page), is_open.wait(20)))
    assert main(["play", "-q^2", "q=7"]) == 0
    assert opened == re.findall(r"http://\S+", capsys.readouterr().out) != []
    assert '"text":"-q^2","values":"q=7"' in pages[0]


def test_what_the_command_refuses(server, capsys):
    taken = str(server.server_address[1])
    for arguments in "x+", "ln(x) x=-1", "x x=1 x=2", "--port 70000", f"--port {taken}":
        assert main(["play", *arguments.split(), "--no-browser"]) == 2
        assert capsys.readouterr().err.count("\n") == 1
