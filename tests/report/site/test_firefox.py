"""The main views in Firefox, through WebDriver."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from tests.report.site.faults import CULPRIT

MISSING = "Firefox or geckodriver is missing: `apt-get install firefox-esr`, and geckodriver from conda-forge"


@pytest.fixture(scope="module")
def firefox():
    browser, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (browser and driver):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(MISSING)
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        firefox.set_window_size(1280, 900)
        yield firefox


def shown(firefox, selector, text=""):
    """Wait for an element with this text."""
    script = "return [...document.querySelectorAll(arguments[0])].find((one) => one.textContent.includes(arguments[1]))"
    return WebDriverWait(firefox, 30).until(
        lambda _: firefox.execute_script(script, f"main:not([aria-busy]) {selector}", text),
        f"no {selector}: {text} at {firefox.current_url}",
    )


def test_the_main_views(firefox, faulty):
    firefox.get(faulty.index.as_uri())
    firefox.execute_script(
        "window.errors = []; for (const type of ['error', 'unhandledrejection'])"
        " addEventListener(type, (event) => errors.push(String(event.message ?? event.reason)))"
    )
    shown(firefox, "h1", "6 open regressions")
    shown(firefox, "input[type=search]").send_keys("time_gap")
    shown(firefox, "h2", "Open regressions1")
    shown(firefox, "article a .case", "time_gap").click()

    canvas = shown(firefox, "canvas")
    drawn = "const [c] = arguments; return c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    WebDriverWait(firefox, 30).until(lambda _: firefox.execute_script(drawn, canvas))
    field = shown(firefox, "input[aria-label='Go to']")
    field.click()
    field.send_keys("v1.0", Keys.ENTER)
    shown(firefox, ".readout", "1.00 ops/s")
    firefox.back()
    shown(firefox, ".readout", "0.333 ops/s")

    firefox.find_element(By.LINK_TEXT, "Benchmarks").click()
    shown(firefox, "tbody", "suite.time_wide")
    for route, selector, text in (
        ("benchmark?name=suite.time_wide&view=sweep", "tbody", "0.0833 ops/s"),
        ("compare?base=v1.0&head=v2.0", ".finding", "3.00× slower"),
        (f"commit?hash={faulty.hash(CULPRIT)}", ".flame", "lookup"),
    ):
        firefox.get(f"{faulty.index.as_uri()}#/{route}")
        shown(firefox, selector, text)
    fills = {rect.value_of_css_property("fill") for rect in firefox.find_elements(By.CSS_SELECTOR, ".flame rect")}
    assert len(fills) == 4
    shown(firefox, ".frame[name$=lookup] div").click()
    shown(firefox, ".frame-facts", "toy/old.py")
    assert firefox.execute_script("return errors") == []
