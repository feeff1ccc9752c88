"""The home page, the search box, and the list beside a replay."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from samples.claude import Session
from tests.browser.looking import Elements


def test_the_home_page_shows_what_waits_the_week_and_scripted_runs_as_one_row(laptop, page):
    lately = datetime.now(UTC) - timedelta(minutes=10)
    runs = [Session(f"run-{it}", start=lately - timedelta(days=1)).talk(f"Nightly {it}.") for it in range(3)]
    for line in (line for run in runs for line in run.lines):
        line["entrypoint"] = "sdk-cli"
    laptop.collect(Session("mine", git_branch="fix-cart", start=lately).talk("Fix the cart."), *runs)
    page.goto(laptop.view().url)

    expect(page.locator('#now [data-state="replied"]')).to_contain_text("Fix the cart.")
    expect(page.locator("#week")).to_contain_text(re.compile(r"The last 7 days.*\$0\.\d\d.*4 sessions", re.DOTALL))
    expect(page.locator("#project-1 .recent")).to_have_count(1)
    rows = page.locator("#index tbody tr")
    expect(rows).to_contain_text([re.compile(r"claude-code\s+fix-cart\s*claude-sonnet"), "3 runs that scripts started"])
    expect(page.locator("#menu > a")).to_have_text(["Sessions", "Dashboard", "Failures", "Code", "Digest"])


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("to=/&find=project:blog+is:failing", "/?project=blog&only=errors"),
        ("to=/dashboard&model=a&find=Model:b+machine:%22my+desk%22", "/dashboard?model=a&model=b&host=my+desk"),
        ("to=/&sort=cost&since=7d&find=%22not+found%22+http://x", "/search?since=7d&q=%22not+found%22+http%3A%2F%2Fx"),
        ("to=/search&mode=meaning&find=wombat+not:tax", "/search?mode=meaning&without=tax&q=wombat"),
        ("to=//elsewhere.example&find=", "/"),
    ],
)
def test_the_search_box_reads_filters_and_words(site, typed, address):
    assert site.request(f"/find?{typed}").headers["Location"] == address


def test_a_suggestion_becomes_a_chip_and_the_chip_can_be_removed(page):
    page.goto("/")
    page.locator(".search-box input").click()
    page.locator(".suggestion", has_text="runtime:").click()
    page.keyboard.type("herm")
    expect(page.locator(".suggestion")).to_have_text([re.compile("hermes")])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(page.locator("#total")).to_have_text("1 session")
    page.get_by_text("runtime: hermes ×").click()
    expect(page.locator("#overview")).to_be_visible()


def test_a_list_has_a_total_and_a_way_back(page):
    page.goto("/?until=2026-03-03&limit=2")
    pages = []
    for number in (1, 2, 3):
        expect(page.locator(".pager")).to_contain_text(f"Page {number} of ")
        pages.append(page.locator("#index [data-row]").all_inner_texts())
        page.get_by_role("link", name="Next page").click()
    for titles in reversed(pages):
        page.get_by_role("link", name="Previous page").click()
        expect(page.locator("#index [data-row]")).to_have_text(titles)
    assert parse_qs(urlsplit(page.url).query).keys() == {"until", "limit"}


def test_several_rows_are_tagged_at_once(site, page):
    page.goto("/?project=family")
    page.get_by_label("Choose every session").check()
    page.get_by_label("Tag for the chosen").fill("kin")
    page.get_by_role("button", name="Tag them").click()

    expect(page.locator("#index a.chip", has_text="kin")).to_have_count(3)
    assert {it["id"] for it in site.get("/api/sessions", tag="kin")["sessions"]} == {"parent", "forked", "cleared"}


def test_the_list_beside_a_replay_keeps_its_filter_and_has_keys(page):
    page.goto("/?project=family")
    page.locator("#index [data-row]").first.click()
    listed = page.locator("#session-list .listed")
    expect(listed).to_have_count(3)
    first, second = (listed.nth(it).get_attribute("href") for it in (0, 1))

    page.keyboard.press("]")
    page.wait_for_url(f"**{second}*")
    expect(page.locator(".listed[aria-current]")).to_have_attribute("href", second)
    page.keyboard.press("[")
    page.wait_for_url(f"**{first}*")
    page.locator("#session-list input").fill("Afresh")
    expect(listed).to_have_count(1)
    page.get_by_label("List of sessions").click()
    page.reload()
    expect(page.locator("#session-list")).to_be_hidden()


def test_the_header_stars_tags_and_renames(site, page):
    page.goto("/sessions/crowded")
    star = page.get_by_role("button", name="Star", exact=True)
    star.click()
    expect(star).to_have_attribute("aria-pressed", "true")
    for button, kind, text in (("Add a tag", "tag", "busy-axis"), ("Rename", "title", "A crowd")):
        page.get_by_role("button", name=button).click()
        page.get_by_label(f"New {kind}").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#header")).to_contain_text(text)
    star.click()
    expect(star).to_have_attribute("aria-pressed", "false")

    row = site.get("/api/sessions/crowded")
    assert (row["title"], row["tags"], row["starred"]) == ("A crowd", ["busy-axis"], False)


def test_search_results_are_grouped_by_session(site):
    groups = [
        it["id"] for it in Elements(site, "/search?q=question&limit=200").having("id") if it["id"].startswith("hits-")
    ]
    assert len(groups) == len(set(groups)) > 2
    assert "hits-long-one" in groups


@pytest.mark.parametrize("address", ["/", "/sessions/busy", "/sessions/forked", "/sessions/workflow", "/sessions/trip"])
def test_no_page_shows_a_raw_value(site, page, address):
    page.goto(f"{address}#unfolded=1")
    if address == "/sessions/busy":
        page.locator(".step.is-agent_call > summary").first.click()
        page.keyboard.press("e")
        expect(page.locator("#inspected dd").first).to_be_visible()
    raw = r"exact.unique|strong.inference|observed.replayable|\b(?:streams?|epochs?|segments?|child)\b"
    assert re.findall(raw, page.locator("body").inner_text(), re.IGNORECASE) == []
