"""The playground against its targets, served and as one file, in headless Chromium.

Each figure is the median of three visits, each in a new browser. The page keeps its own time: an
edit lasts from its input event to the frame after the one that draws its numbers.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from scaling import statements

PLAY = [sys.executable, "-m", "stepgrad", "play"]
VISITS = 3
FORMULAS = ["x*y + sin(x)", "1/(1 + exp(-(a*x + b)))", "(w*x + b - y)^2", "ln(x)/sqrt(x + y)"]
LOGISTIC = "z = w*x + b; a = sigmoid(z); L = -(y*ln(a) + (1 - y)*ln(1 - a))"
TARGETS = {
    "opening example on screen (ms)": "at once",
    "first edit on screen, from opening (ms)": "4,000",
    "a new number (ms)": "50",
    "a new formula (ms)": "50",
    "a new number, 15 operations (ms)": "50",
    "first formula that needs SymPy (ms)": "",
    "a new formula, 130 operations (ms)": "",
    "a new number, 130 operations (ms)": "",
    "longest frame while training (ms)": "responsive",
    "moons, 98% right (ms)": "10,000",
}

WATCH_OPENING = """
new MutationObserver((_, observer) => {
  if (!document.querySelector("#formula .stepgrad-picture")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.openedAt = performance.now())));
}).observe(document, { childList: true, subtree: true });
"""
EDIT = """async ([selector, text, awaited]) => {
  const field = document.querySelector(selector);
  const drawn = new Promise((done) => {
    const walk = document.querySelector("#formula .walk");
    const observer = new MutationObserver(() => {
      if (!awaited || walk.textContent.includes(awaited)) observer.disconnect(), done();
    });
    const changes = { childList: true, characterData: true, subtree: true };
    observer.observe(walk, changes);
  });
  const began = performance.now();
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await drawn;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return { took: performance.now() - began, at: performance.now() };
}"""
TRAIN = """async () => {
  const began = performance.now();
  let [last, longest] = [began, 0];
  document.querySelector("#net-play").click();
  while (last - began < 120_000) {
    await new Promise(requestAnimationFrame);
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
    const [right, all] = document.querySelector("#net-right").value.match(/\\d+/g);
    if (right >= 0.98 * all) break;
  }
  return [longest, last - began];
}"""


def visit(page, url):
    """A figure for each of `TARGETS`."""

    def edit(selector, text, awaited=""):
        timed = page.evaluate(EDIT, [f"#formula {selector}", str(text), awaited])
        page.wait_for_timeout(100)
        return timed

    def numbers():
        return median(edit(".variable input", 0.1 + i / 20)["took"] for i in range(15))

    page.add_init_script(WATCH_OPENING)
    page.goto(url)
    editable = edit(".variable input", 0.3)["at"]
    figures = [page.evaluate("openedAt"), editable, numbers()]
    figures.append(median(edit("textarea", x)["took"] for x in FORMULAS))
    edit("textarea", "(tanh(c*tanh(a*x + b) + d*tanh(p*x + q) + r) - y)^2")
    figures.append(numbers())
    figures.append(edit("textarea", LOGISTIC)["took"])
    # A long text makes its box grow, which redraws the old picture first.
    figures.append(edit("textarea", statements(40)[0], awaited="u39")["took"])
    page.wait_for_timeout(1000)
    figures.append(numbers())
    page.click("#tab-network")
    page.wait_for_selector("#net-right:not(:empty)")
    return figures + page.evaluate(TRAIN)


def measured(driver, url):
    runs = []
    for _ in range(VISITS):
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.wait_for_timeout(1000)  # for the browser's own start-up
        runs.append(visit(page, url))
        browser.close()
    return [median(figures) for figures in zip(*runs, strict=True)]


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        file = Path(folder, "playground.html")
        subprocess.run([*PLAY, "-o", file], check=True, stdout=subprocess.DEVNULL)
        with subprocess.Popen([*PLAY, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(x for x in server.stdout.readline().split() if x.startswith("http"))
                served = measured(driver, url)
            finally:
                server.terminate()
        single = measured(driver, file.as_uri())
        print("| | served | one file | target |\n|---|---|---|---|")
        for (name, target), a, b in zip(TARGETS.items(), served, single, strict=True):
            print(f"| {name} | {a:,.0f} | {b:,.0f} | {target} |")
        print(f"| size (MB) | | {file.stat().st_size / 1e6:.1f} | 20 |")


if __name__ == "__main__":
    main()
