"""Chromium, and what a reader does in it."""

import csv
import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
MISSING = "Chromium is missing: run `sudo apt-get install chromium` or `.venv/bin/playwright install chromium`"


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, (*NAMES, playwright.chromium.executable_path))), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(MISSING)
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """Fails its test on a console error, on injected code, or on a request that would leave this machine."""
    problems = []

    def is_outside(url):
        return not url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:"))

    def refuse(route):
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    context = chromium.new_context(viewport={"width": 1280, "height": 900})
    context.route(is_outside, refuse)
    page = context.new_page()
    page.set_default_timeout(15_000)
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.problems = problems
    yield page
    assert page.evaluate("window.ran") is None
    context.close()
    assert problems == []


def visit(page, index, route=""):
    page.goto(f"{index.as_uri()}#{route}")
    return settled(page)


def settled(page):
    """Wait until the view for the current URL is drawn, and return it."""
    page.evaluate("new Promise((resolve) => setTimeout(resolve))")  # a new hash is announced in a later task
    page.wait_for_selector("main:not([aria-busy]) h1")
    return page.locator("main")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", level=2, name=re.compile(f"^{title}")))


def download_csv(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def shell_words(command):
    script = f'for word in {command}; do printf "%s\\0" "$word"; done'
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.split("\0")[:-1]
