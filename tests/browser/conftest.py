import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from samples.processes import Machine
from samples.spans import Thread, post
from tests.browser import history

# The first is Chromium without its own windows and tabs, and takes a third of the processor.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """`asz view` on the history. Its `sessions` are there to be added to."""
    with Machine(tmp_path_factory.mktemp("site") / "laptop") as machine:
        sessions = history.write(machine)
        machine.collect()
        server, thread = machine.view("--otlp"), Thread("trip")
        post(server, thread.turn("A long line. " * 2000 + "First question?", "1") + thread.turn("Second?", "2"))
        server.settle()
        server.sessions = sessions
        yield server


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # A test presses its next key before a scroll has glided to its end.
        yield playwright.chromium.launch(executable_path=program, args=["--disable-smooth-scrolling"])


@pytest.fixture(scope="package")
def context(browser, site):
    options = {"viewport": {"width": 1400, "height": 900}, "timezone_id": "UTC", "reduced_motion": "reduce"}
    with browser.new_context(base_url=site.url, permissions=["clipboard-read", "clipboard-write"], **options) as opened:
        yield opened


@pytest.fixture
def page(context):
    """Fails a test in which a script throws or the page's own code breaks its Content-Security-Policy."""
    opened, faults = context.new_page(), []
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield opened
    opened.close()
    context.clear_cookies()
    assert faults == []
