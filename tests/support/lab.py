"""A real JupyterLab on loopback, which keeps all its files in one folder."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

LAPTOP = {"width": 1366, "height": 768}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


class Lab:
    def __init__(self, folder, url, token):
        self.folder, self.url, self.token = folder, url, token

    def open(self, page, name, notebook):
        """Save the notebook, unsigned and so not trusted, and open it in a Playwright page."""
        notebook.metadata.setdefault("kernelspec", KERNEL)  # or a dialog asks for one
        pytest.importorskip("nbformat").write(notebook, self.folder / f"{name}.ipynb")
        page.set_viewport_size(LAPTOP)
        page.goto(f"{self.url}lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        page.wait_for_selector(".jp-Notebook .jp-Cell", timeout=90_000)
        page.wait_for_selector("#jupyterlab-splash", state="detached", timeout=90_000)


@contextmanager
def jupyterlab(folder):
    pytest.importorskip("jupyterlab")
    home, token = folder / "jupyter", secrets.token_hex(16)
    kinds = "JUPYTER_CONFIG JUPYTER_DATA JUPYTER_RUNTIME JUPYTERLAB_SETTINGS JUPYTERLAB_WORKSPACES"
    places = {f"{kind}_DIR": str(home / kind) for kind in kinds.split()}
    settings = home / "JUPYTERLAB_SETTINGS" / "@jupyterlab"
    for name, chosen in {
        "notebook-extension/tracker": {"windowingMode": "none"},  # every cell is in the page
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (file := settings / f"{name}.jupyterlab-settings").parent.mkdir(parents=True)
        file.write_text(json.dumps(chosen))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    command += [f"--ServerApp.root_dir={folder}", "--LabApp.extension_manager=readonly"]
    with open(home / "log", "w") as log:
        server = subprocess.Popen(command, env=os.environ | places, stdout=log, stderr=log)
    try:
        started = home / "JUPYTER_RUNTIME" / f"jpserver-{server.pid}.json"
        deadline = time.monotonic() + 90
        while not (started.exists() and started.read_text().endswith("}")):
            assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.1)
        yield Lab(folder, json.loads(started.read_text())["url"], token)
    finally:
        server.terminate()
        server.wait()
