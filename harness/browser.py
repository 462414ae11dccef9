"""The machine's own Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from harness.command import missing


@contextmanager
def chromium_page(width=1280, height=800):
    program = (
        shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium is not on PATH")
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page
        browser.close()
