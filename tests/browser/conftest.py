import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails a test in which a script throws or the page's own code breaks its Content-Security-Policy."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(str(error)))
        opened.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield opened
        assert faults == []
