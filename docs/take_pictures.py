"""Takes the manual's pictures in Chromium, from the demo's made-up history. Run `make pictures`."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from samples import demo
from samples.processes import Machine
from tests.browser.conftest import BROWSERS

PICTURES = Path(__file__).parent / "pictures"
PAGES = {"session": f"/sessions/{demo.BUG}", "cost": "/cost", "app": "/apps/support"}
PEOPLE = {"ada": "/home/dev/shop", "ben": "/home/dev/billing", "chen": "/home/dev/handbook"}


def take(browser, server, pages):
    headers = {"Authorization": f"Bearer {server.token}"} if server.token else {}
    page = browser.new_page(viewport={"width": 1280, "height": 760}, timezone_id="UTC", extra_http_headers=headers)
    for name, path in pages.items():
        page.goto(server.url + path)
        # Pages keep an event stream open, so the network is never idle.
        page.wait_for_timeout(2000)
        picture = Image.open(io.BytesIO(page.screenshot(animations="disabled")))
        # A palette keeps the file small.
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(PICTURES / f"{name}.png", optimize=True)


def start_team(central, laptop):
    """Each person ships one project of the laptop's history."""
    server = central.serve(token=central.token("lead", "admin"))
    for name, project in PEOPLE.items():
        options = ("--include", project, "--host", f"{name}-laptop", "--state-dir", central.home / name)
        laptop.ship(server, *options, ASZ_TOKEN=central.token(name, "ingest"))
    server.settle()
    return server


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Machine(Path(folder) / "laptop") as laptop,
        Machine(Path(folder) / "central") as central,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS))))
        take(browser, demo.start(laptop), PAGES)
        take(browser, start_team(central, laptop), {"team": "/dashboard?since=14d&split=project"})


if __name__ == "__main__":
    main()
