"""Ways to look at a page, with a browser and without one."""

from html.parser import HTMLParser

from tests.support.histories import steps

# Whether every part on the screen has been fetched.
HAS_ARRIVED = """() => ![...document.querySelectorAll("[data-src]:not([data-loaded])")].some((part) => {
  const { top, bottom } = part.getBoundingClientRect();
  const edge = part.closest("#panes")?.getBoundingClientRect().top ?? 0;
  return part.checkVisibility() && bottom > edge && top < innerHeight;
})"""


def pane(page):
    return page.locator(".pane:visible")


def selected(page):
    return page.locator("#panes [aria-current]")


def step_with(site, session, words):
    return next(
        it["id"] for it in steps(site, session, limit=1000) if words in ((it["content"] or {}).get("text") or "")
    )


def open_export(site, page, session):
    path = site.machine.home / f"{session}.html"
    path.write_bytes(site.request(f"/api/sessions/{session}/export", format="html").body)
    page.goto(path.as_uri())
    return path.as_uri()


class Elements(HTMLParser):
    """The attributes of a served page's elements."""

    def __init__(self, site, address):
        super().__init__()
        reply = site.request(address, headers={"Accept": "text/html"})
        assert reply.status == 200, address
        self.found, self.html = [], reply.body.decode()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.found.append(dict(attributes))

    def having(self, name):
        return [it for it in self.found if name in it]

    def numbers(self, name):
        return [float(it[name]) for it in self.having(name)]
