"""Back, Forward, a reload and a shared address keep the reader's place."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from samples.processes import eventually
from tests.browser.looking import HAS_ARRIVED, pane, selected, step_with

PLACE = """() => {
  const seen = (element) => element.checkVisibility() && Math.abs(element.getBoundingClientRect().top - 550) < 250;
  return {
    stream: document.querySelector(".pane:not([hidden])").dataset.stream,
    tops: [...document.querySelectorAll(".talk, .step")].filter(seen)
      .map((each) => [each.id, Math.round(each.getBoundingClientRect().top), each.open ?? null]),
    inspected: document.querySelector("#inspected dd")?.textContent ?? null,
    kind: document.querySelector("#kind").value,
    files: document.querySelector("#outline-files").open,
  };
}"""

TOPS = """() => ({
  tops: [...document.querySelectorAll(".talk")].map((each) => [each.id, Math.round(each.getBoundingClientRect().top)])
    .filter(([, top]) => Math.abs(top - 450) < 400),
})"""
# Whether the address names what is at the top.
IS_SAVED = """() => {
  const edge = document.querySelector("#panes")?.getBoundingClientRect().top ?? 0;
  const place = new URLSearchParams(location.hash.slice(1));
  const anchor = document.getElementById(place.get("at"));
  return !anchor || Math.abs(anchor.getBoundingClientRect().top - edge - place.get("offset")) < 2;
}"""


def settled(page, what=PLACE):
    """The place, once it and the address have stopped changing."""
    seen = []

    def is_still():
        seen.append((page.evaluate(HAS_ARRIVED) and page.evaluate(IS_SAVED), page.evaluate(what), page.url))
        return seen[-1][0] and seen[-2:-1] == seen[-1:]

    eventually(is_still, 20, pause=0.35)
    return seen[-1][1]


def assert_at(page, place, what=PLACE):
    def is_there():
        now = page.evaluate(what)
        tops = zip(now["tops"], place["tops"], strict=False)
        is_near = len(now["tops"]) == len(place["tops"]) and all(
            a[::2] == b[::2] and abs(a[1] - b[1]) < 3 for a, b in tops
        )
        return is_near and {**now, "tops": None} == {**place, "tops": None}

    eventually(is_there, 20)


def test_the_place_in_a_long_session(site, page):
    page.goto(f"/sessions/long-one/steps/{step_with(site, 'long-one', 'check-30')}")
    page.keyboard.press("e")
    page.select_option("#kind", "tool")
    page.locator("#outline-files").evaluate("fold => fold.open = true")
    page.locator(".step", has_text="check-30").nth(2).locator("summary").click()
    page.mouse.wheel(0, 130)
    place = settled(page)
    assert place["inspected"]
    assert any(is_open for *_, is_open in place["tops"])

    page.reload()
    assert_at(page, place)
    address = page.url
    page.goto("/")
    page.go_back()
    assert_at(page, place)
    page.goto("/")
    page.goto(address)
    assert_at(page, place)


def test_the_place_far_from_the_selection(site, page):
    page.goto(f"/sessions/long-one/steps/{step_with(site, 'long-one', 'check-5')}")
    page.mouse.move(700, 600)
    page.mouse.wheel(0, 9000)
    place = settled(page)
    assert place["tops"]

    page.reload()
    assert_at(page, place)


def test_back_and_forward_between_streams(page):
    page.goto("/sessions/growing")
    page.locator(".work > summary").first.click()
    page.mouse.wheel(0, 90)
    above = settled(page)
    pane(page).locator("a.child").first.click()
    expect(pane(page)).to_contain_text("The tax is right.")
    below = settled(page)

    page.go_back()
    assert_at(page, above)
    page.go_forward()
    assert_at(page, below)
    page.get_by_text("Back to the call").click()
    expect(selected(page).locator("summary")).to_be_in_viewport(ratio=1)


def test_other_pages_keep_their_scroll_position_and_folds(page):
    page.goto("/conversations/long-one")
    page.mouse.wheel(0, 7000)
    page.wait_for_url("**#at=talks-*")
    place = settled(page, TOPS)
    address = page.url
    page.goto("/errors")
    page.locator("details.card > summary").first.click()
    page.wait_for_url("**#open=*")
    page.locator("details[open] [data-row]").first.click()
    page.wait_for_url("**/steps/**")
    page.go_back()
    expect(page.locator("main details.card").first).to_have_attribute("open", "")

    page.goto(address)
    assert place["tops"]
    assert_at(page, place, TOPS)


def query(page):
    return {name: value for name, (value,) in parse_qs(urlsplit(page.url).query).items()}


def test_one_control_of_the_dashboard_leaves_the_others_alone(page):
    page.goto("/dashboard?branch=main")
    since = page.locator(".search-box .chip", has_text="since").inner_text().split()[1]
    assert since
    with page.expect_navigation():
        page.get_by_label("Measure").select_option("tokens")
    page.get_by_text("branch: main ×").click()
    assert query(page) == {"measure": "tokens", "since": since, "all": "true"}

    page.goto("/dashboard?all=true&branch=main")
    page.get_by_text("branch: main ×").click()
    expect(page.get_by_role("link", name="All time")).to_have_attribute("aria-current", "true")


def test_a_project_is_added_to_the_filters_which_go_along_to_other_pages(page):
    page.goto("/?runtime=claude-code&since=2026-03-01")
    page.get_by_role("link", name="blog", exact=True).click()
    page.get_by_role("link", name="Dashboard").click()
    assert query(page) == {"runtime": "claude-code", "since": "2026-03-01", "project": "/home/dev/blog"}
