"""Write the README's pictures of the playground: `python docs/make_screenshots.py`.

It needs Playwright and Chromium.
"""

import shutil
from io import BytesIO
from pathlib import Path
from threading import Thread

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from stepgrad.playground.assembly import opening, words
from stepgrad.playground.server import Server

LAPTOP, PHONE, GAP = (1280, 812), (390, 812), 28


def screenshot(page) -> Image.Image:
    page.wait_for_selector("body.ready:not(.busy)")
    return ImageOps.expand(Image.open(BytesIO(page.screenshot())).convert("RGB"), 2, "#b9c2cc")


def both_screens(browser, url: str, lang: str) -> Image.Image:
    laptop, phone = (
        browser.new_page(viewport={"width": x, "height": y}) for x, y in (LAPTOP, PHONE)
    )
    laptop.goto(f"{url}#lang={lang}&formula.step=9")
    phone.goto(f"{url}#lang={lang}&tab=network")
    phone.get_by_role("button", name=words()[lang]["net_play"]).click()
    phone.get_by_text(words()[lang]["net_right"].format(right=45, count=45)).wait_for()
    phone.get_by_role("button", name=words()[lang]["net_pause"]).click()
    phone.evaluate("scrollTo(0, 0)")
    left, right = screenshot(laptop), screenshot(phone)
    both = Image.new("RGB", (left.width + GAP + right.width, left.height), "white")
    both.paste(left)
    both.paste(right, (left.width + GAP, 0))
    return both


def main() -> None:
    with Server(opening()) as server, sync_playwright() as driver:
        Thread(target=server.serve_forever, daemon=True).start()
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for lang, name in ("en", "playground.png"), ("zh", "playground.zh.png"):
            picture = both_screens(browser, server.url, lang)
            picture.save(Path(__file__).parent / "images" / name, optimize=True)
        server.shutdown()


if __name__ == "__main__":
    main()
