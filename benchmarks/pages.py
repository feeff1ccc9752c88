"""Pages in Chromium."""

import contextlib
import shutil
import time
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.corpus import long_session
from benchmarks.figures import Figure, milliseconds, p95
from benchmarks.idle import write_short_sessions
from benchmarks.live import Transcript, spaced, writing
from samples.claude import Session

# Runs in the page from its start, so the time that it takes to drive the browser is left out. The time is that of the
# frame after the one which drew the element.
_NOTE_SHOWN = """window.shown = new Promise(resolve => {
    const done = () => resolve(performance.now());
    const look = () => requestAnimationFrame(document.querySelector(%r) ? done : look);
    requestAnimationFrame(look);
})"""
_AWAIT_TEXT = """words => new Promise(resolve => {
    const isThere = () => document.querySelector("main").textContent.includes(words);
    const look = () => requestAnimationFrame(isThere() ? () => resolve(true) : look);
    look();
})"""
PERIODS = {
    "all time": "all=true",
    "all time as a period": "since=2024-01-01",
    "part of it, from midnight": "since=2025-10-01&until=2026-01-15",
    "part of it, from a minute": "since=2025-10-01T09:07:00Z&until=2026-01-15T17:41:00Z",
}


@contextlib.contextmanager
def browsing():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell")).new_page()


def replay(bench):
    with bench.machine() as machine, browsing() as page:
        long, heavy = long_session(50_000), Session()
        heavy.prompt("Show the log")
        heavy.tool("Bash", {"command": "cat build.log"}, "".join(f"compiled unit {n:>10}\n" for n in range(2_000_000)))
        machine.collect(long, heavy)
        server = machine.view()
        for name, session in (("50,000 records", long), ("a result of 50 MB", heavy)):
            shown = _load(page, f"{server.url}/sessions/{session.id}", ".talk")
            yield Figure(f"first screen, {name}", shown, "ms", at_most=500)
        unfolding = milliseconds(lambda: (page.click("#unfold"), page.wait_for_selector(".step")))
        yield Figure("unfolding the talk with that result", unfolding, "ms", at_most=1000)

        transcript = Transcript(machine, long_session(20))
        transcript.delay_to_api(server)
        page.goto(f"{server.url}/sessions/{transcript.session.id}")
        page.click("#follow")
        with writing([transcript], 10):
            delays = [transcript.delay(lambda words: page.evaluate(_AWAIT_TEXT, words)) for _ in spaced(100)]
        yield Figure("write to screen, p95", p95(delays), "ms", at_most=300)


def dashboard(bench):
    with bench.machine(store=bench.large_store) as machine, browsing() as page:
        url = f"{machine.serve().url}/dashboard"
        for name, query in PERIODS.items():
            yield Figure(f"large history, {name}", _load(page, f"{url}?{query}", "main svg"), "ms", at_most=200)


def index(bench):
    with bench.machine() as machine, browsing() as page:
        write_short_sessions(machine.projects, 100_000)
        machine.collect()
        server = machine.serve()
        for name, query in (("newest first", ""), ("by cost", "?sort=cost"), ("one project", "?project=project-7")):
            yield Figure(f"100,000 sessions, {name}", _load(page, f"{server.url}/{query}", "#index a[data-row]"), "ms")


def _load(page, url, selector):
    def once():
        time.sleep(0.5)  # The browser is still busy with the page before.
        page.goto(url)
        return page.evaluate("shown")

    page.add_init_script(_NOTE_SHOWN % selector)
    return median(once() for _ in range(9))
