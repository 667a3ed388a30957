"""The served page and the single file in Chromium: both show the library's numbers.

A test also fails on a console error, or on a request that the page should not make.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from stepgrad import Value
from stepgrad.autograd.backward import topological_order
from stepgrad.cli import main
from stepgrad.playground.answers import HANDLERS, answer
from stepgrad.playground.assembly import examples

pytestmark = pytest.mark.slow
sync_api = pytest.importorskip("playwright.sync_api")
PATIENCE = 60_000  # milliseconds, for a busy machine
OPENING = ["y = sin(p*q) + q", "p=0.7", "q=-2"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    file = tmp_path_factory.mktemp("single") / "playground.html"
    assert main(["play", *OPENING, "-o", str(file)]) == 0
    return file


@pytest.fixture(scope="module")
def served():
    command = [sys.executable, "-m", "stepgrad", "play", *OPENING, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(x for x in process.stdout.readline().split() if x.startswith("http"))
        finally:
            process.terminate()


@contextmanager
def visit(browser, url, has_clock=False):
    page, problems = browser.new_page(reduced_motion="reduce"), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda x: x.url.startswith((url, "blob:")) or problems.append(x.url))
    if has_clock:
        page.clock.install()
    page.goto(url)
    yield page, problems
    page.close()
    assert problems == []


def ask(page, **request):
    return page.evaluate("(request) => backend.ask(request)", request)


def assert_shows(page, formula, **numbers):
    """In the list of variables, and in every node of the picture."""
    leaves = {name: Value(x) for name, x in numbers.items()}
    (output := formula(**leaves)).backward()
    for name, leaf in leaves.items():
        shown = page.locator(f'#formula [data-gradient="{name}"]')
        sync_api.expect(shown).to_have_text(f"{leaf.grad:.4g}", timeout=PATIENCE)
    for kind, field in ("value", "data"), ("grad", "grad"):
        texts = page.locator(f"#formula .stepgrad-picture .number.{kind} text").all_text_contents()
        expected = {f"{getattr(x, field):.4g}" for x in topological_order(output)}
        assert set(texts) == expected


@pytest.mark.parametrize("way", ["served", "file"])
def test_the_numbers_on_screen_are_the_librarys(browser, way, request):
    url = request.getfixturevalue(way)
    with visit(browser, url if way == "served" else url.as_uri()) as (page, _):
        assert_shows(page, lambda p, q: (p * q).sin() + q, p=0.7, q=-2)
        page.get_by_label("p", exact=True).fill("1.3")
        assert_shows(page, lambda p, q: (p * q).sin() + q, p=1.3, q=-2)
        page.locator("#formula textarea").fill("exp(q) / tanh(p) * q")
        assert_shows(page, lambda p, q: q.exp() / p.tanh() * q, p=1.3, q=-2)
        sync_api.expect(page).to_have_url(re.compile("tanh"))
        page.reload()
        assert_shows(page, lambda p, q: q.exp() / p.tanh() * q, p=1.3, q=-2)


def comparable(reply):
    """Without what depends on the version of Graphviz, or on a float's last digits."""
    rounded = re.sub(r"\d+\.\d{8,}", lambda x: f"{float(x[0]):.6f}", json.dumps(reply))
    reply = json.loads(rounded, parse_float=lambda x: round(float(x), 6))
    reply.get("walk", {}).pop("layouts", None)
    reply.get("file", {}).pop("text", None)
    return {key: x for key, x in reply.items() if key != "state"}


def test_the_file_answers_as_python_does(browser, file):
    """So it lacks no module. SymPy stays packed until a formula needs it."""
    room = {"room": [800, 500]}
    requests = [{"ask": "formula", **room, **x["state"]} for x in examples()]
    requests += [requests[0] | {"save": x} for x in ("picture", "page", "code")]
    requests += [requests[0] | x for x in ({"updates": 3}, {"text": "x +* 2", "lang": "zh"})]
    requests += [{"ask": "problem", "seed": 3}]
    requests += [requests[0] | {"ask": "practice", "checked": 1, "answers": "y:0.1\ndy/dw:1/3"}]
    requests += [{"ask": "network", "train": 1, **room}]
    requests += [requests[-1] | {"view": "walk", "detail": x} for x in ("neuron", "layer")]
    requests += [requests[-1] | {"save": x} for x in ("picture", "page", "code")]
    assert {x["ask"] for x in requests} == set(HANDLERS)
    with visit(browser, file.as_uri()) as (page, _):
        page.evaluate("backend.ready")
        (worker,) = page.workers
        has_sympy = "python.runPython('import sys; \"sympy\" in sys.modules')"
        assert not worker.evaluate(has_sympy)
        for request in requests:
            expected = json.loads(answer(json.dumps(request)))
            assert comparable(ask(page, **request)) == comparable(expected), request
        assert worker.evaluate(has_sympy)


def test_the_file_is_small_has_its_licences_and_cannot_reach_a_server(browser, file):
    assert file.stat().st_size < 20e6
    with (
        socket.create_server(("127.0.0.1", 0)) as ours,
        visit(browser, file.as_uri()) as (page, problems),
    ):
        page.click("#open-share")
        page.click(".licences summary")
        text = page.inner_text(".licences pre")
        for words in [
            "Mozilla Public License Version 2.0",
            "Eclipse Public License",
            "Michael Daines",
            "PYTHON SOFTWARE FOUNDATION LICENSE",
            "SymPy Development Team",
            "mpmath contributors",
        ]:
            assert words in text
        page.evaluate("backend.ready")
        assert problems == []

        url = f"http://127.0.0.1:{ours.getsockname()[1]}/"
        tries = """async (url) => {
            await import(url).catch(() => {});
            const socket = new WebSocket(url.replace("http", "ws"));
            await new Promise((end) => (socket.onerror = end));
            if (self.Image) await Object.assign(new Image(), { src: url }).decode().catch(() => {});
        }"""
        ending = "new Promise((end) => setTimeout(end, 5000))"  # our socket would never answer
        for scope in page, *page.workers:
            scope.evaluate(f"(url) => Promise.race([({tries})(url), {ending}])", url)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
        assert any("Content Security Policy" in str(x) for x in problems)
        problems.clear()


def test_a_worker_that_hangs_or_fills_its_memory_is_replaced(browser, file):
    cube = {"ask": "formula", "text": "x^3", "values": "x=2"}
    handler = "import stepgrad.playground.formula as f; f.worked_out = lambda request: {}".format
    with visit(browser, file.as_uri(), has_clock=True) as (page, _):
        for body, words in ("bytearray(2**30)", "memory"), ("all(iter(lambda: 1, 0))", "too long"):
            assert ask(page, **cube)["output"]["text"] == "8"
            page.workers[-1].evaluate("(code) => python.runPython(code)", handler(body))
            page.get_by_label("p", exact=True).fill(str(len(words)))
            if words == "too long":
                page.clock.run_for(31_000)
            sync_api.expect(page.locator("#formula [role=alert]:visible")).to_contain_text(
                words, timeout=PATIENCE
            )
        page.get_by_label("p", exact=True).fill("1.3")
        assert_shows(page, lambda p, q: (p * q).sin() + q, p=1.3, q=-2)
