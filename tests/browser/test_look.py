"""Every page fits a phone, and meets WCAG AA for contrast and labels in both themes."""

import re

import pytest
from playwright.sync_api import expect

from asz_collector.rendering.markup import short_paths
from asz_collector.web.app import ROUTES
from tests.browser.looking import pane, step_with

PAGES = [it.path for it in ROUTES if it.media_type == "text/html" and it.method == "GET" and "/parts/" not in it.path]
QUERIES = {
    "/dashboard": "?all=true&split=project",
    "/search": "?q=wombat",
    "/compare": "?a=project=shop&b=project=family&measure=cost",
    "/files": "?path=cart.py",
    "/breakdown": "?measure=cost",
    "/cost": "?until=2027-01-01",
    "/digest": "?since=2026-03-01",
}

FAULTS = """() => {
  const faults = [];
  const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => numbers(colour).slice(0, 3).map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, index) => sum + c * [0.2126, 0.7152, 0.0722][index], 0.05);
  const ground = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return numbers(colour)[3] === 0 ? ground(element.parentElement) : colour;
  };
  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility({ visibilityProperty: true })) continue;
    const tag = element.cloneNode().outerHTML.slice(0, 120);
    if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
      const style = getComputedStyle(element);
      const [ink, paper] = [light(element.ownerSVGElement ? style.fill : style.color), light(ground(element))];
      if (Math.max(ink / paper, paper / ink) < 4.5) faults.push(`contrast of ${tag}`);
    }
    const own = element.matches("input, select, textarea") ? element.labels?.length : element.textContent.trim();
    const isControl = element.matches("a[href], button, input, select, textarea");
    if (isControl && !own && !element.ariaLabel && !element.title) faults.push(`no label on ${tag}`);
    if (element.matches("img:not([alt])")) faults.push(`no alt on ${tag}`);
  }
  for (const scroller of document.querySelectorAll("html, #panes")) {
    if (scroller.scrollWidth > scroller.clientWidth) faults.push(`${scroller.tagName} overflows`);
  }
  if (document.querySelectorAll("main").length !== 1) faults.push("not one main");
  return [...new Set(faults)];
}"""


def test_every_page_in_both_themes_and_on_a_phone(site, page):
    stream = site.get("/api/sessions/busy")["streams"][1]["id"]
    talk = site.get("/api/sessions/busy/talks")["talks"][0]["id"]
    names = {"id": "busy", "stream": stream, "talk": talk, "step": step_with(site, "busy", "pytest")}
    addresses = [re.sub(r"{(\w+)}", lambda it: names.get(it[1], "x"), path) + QUERIES.get(path, "") for path in PAGES]
    addresses += ["/sessions/hostile#unfolded=1", "/sessions/forked", "/?since=never&project=shopp", "/?title=nothing"]
    faults = {}
    for address in addresses:
        assert page.goto(address).status < 500, address
        for theme, width in (("light", 1400), ("dark", 390)):
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 844})
            faults[address, theme] = page.evaluate(FAULTS)

    assert {where: found for where, found in faults.items() if found} == {}


def test_the_bar_fits_whoever_is_signed_in(central, page):
    token = central.token("a-rather-long-name-of-a-person", "admin")
    page.goto(central.serve().url)
    page.locator("[name=token]").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_be_visible()
    for width in (1100, 390):
        page.set_viewport_size({"width": width, "height": 844})
        assert page.evaluate(FAULTS) == []
    page.get_by_label("Menu").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport()


def test_a_phone_has_room_to_read_a_child(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto("/sessions/busy")
    page.get_by_role("button", name="Outline").click()
    page.locator("#outline-streams a").nth(1).click()

    expect(pane(page).get_by_text("The tax is right.").nth(1)).to_be_in_viewport()
    assert page.locator("#panes").bounding_box()["height"] > 550


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/a/shop", "/a/blog", None], ["shop", "blog"]),
        (["/a/x/shop", "/b/x/shop", "C:\\c\\shop"], ["a/x/shop", "b/x/shop", "c/shop"]),
        (["shop", "/shop", "/"], ["shop", "/shop", "/"]),
    ],
)
def test_names_are_cut_only_as_far_as_they_differ(paths, names):
    assert list(short_paths(paths).values()) == names


def test_streams_of_one_name_are_told_apart(page):
    page.goto("/sessions/busy")
    expect(page.locator("#outline-streams .name")).to_have_text(["Main agent", "Helper (1)", "Helper (2)"])
