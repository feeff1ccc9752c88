"""A number leads to exactly what it counts."""

import re

import pytest
from playwright.sync_api import expect

from samples.processes import eventually
from tests.browser.history import UNPRICED
from tests.browser.looking import HAS_ARRIVED, Elements, selected, step_with


def follow(site, address, amount, seen):
    """The list at the address adds up to the amount, and so does the list behind each of its rows."""
    if (address, amount) in seen:
        return
    seen.add((address, amount))
    found = Elements(site, address)
    shares = found.numbers("data-share")
    assert sum(shares) == pytest.approx(amount) == sum(found.numbers("data-total")), address
    rows = [it["href"] for it in found.having("data-row")]
    assert rows or not amount, address
    if address.startswith("/breakdown") and "measure=sessions" not in address:
        for row, share in list(zip(rows, shares, strict=False))[:: max(len(rows) // 2, 1)]:
            follow(site, row, share, seen)
    elif address.startswith("/sessions"):
        assert all(re.fullmatch(r"/sessions/[^/]+/(steps|talks|streams)/[^/]+", it) for it in rows)


@pytest.mark.parametrize(
    "address",
    [
        "/dashboard?all=true",
        "/dashboard?measure=tokens&since=2026-03-03T23:59:03Z&until=2026-03-05&tz=Asia/Kathmandu",
        "/dashboard?all=true&measure=talks&project=shop&runtime=claude-code&until=2026-03-02",
        "/dashboard?all=true&measure=active_ms&runtime=hermes",
        "/?sort=cost&limit=4",
        "/?since=2026-03-04&until=2026-03-05",
        "/sessions/busy",
        "/conversations/chain-1",
    ],
)
def test_every_link_adds_up_to_its_number(site, address):
    page, seen = Elements(site, address), set()
    links = page.having("data-amount")
    for link in links:
        follow(site, link["href"], float(link["data-amount"]), seen)

    assert len(links) >= 2
    assert [it for it in page.having("class") if {"rank", "figure"} & {*it["class"].split()} and it not in links] == []


def test_a_list_with_dates_gives_each_sessions_share_and_sorts_by_it(site):
    period = {"since": "2026-03-04", "until": "2026-03-05"}
    (row,) = site.get("/api/sessions", **period)["sessions"]
    assert (row["talks"], row["selected"]["talks"]) == (3, 2)
    assert row["selected"]["cost_usd"] == site.get("/api/stats", **period)["cost_usd"] < row["cost_usd"]

    found, cursor = [], {}
    while cursor is not None:
        page = site.get("/api/sessions", since="2026-03-04", sort="cost", limit=2, **cursor)
        found, cursor = found + page["sessions"], page["next"] and {"cursor": page["next"]}
    costs = [it["selected"]["cost_usd"] or 0 for it in found]
    assert costs == sorted(costs, reverse=True)
    assert len(found) == site.get("/api/stats", since="2026-03-04")["sessions"] > 2


@pytest.mark.parametrize("split", ["project", "model", "runtime"])
def test_the_parts_of_a_split_chart_add_up_to_the_period(site, split):
    period = "since=2026-03-01&until=2026-03-06T00:00:03Z"
    found = Elements(site, f"/dashboard?{period}&split={split}")

    assert sum(found.numbers("data-part")) == pytest.approx(site.get(f"/api/stats?{period}")["cost_usd"])
    assert len({it["class"] for it in found.having("data-part")}) > (split == "project")


def test_the_dashboard_has_no_empty_card(site):
    cards = {it["id"] for it in Elements(site, "/dashboard?all=true&project=family").having("id")}
    assert ("by-project" in cards, "by-tool" in cards, "by-tool-errors" in cards) == (True, False, False)


def test_a_wrong_clock_does_not_stretch_the_chart(site):
    html = Elements(site, "/dashboard?all=true").html
    chart = html[html.index('<div class="chart">') : html.index("Not drawn")]
    assert "2026" in chart
    assert not re.search("Jan (1970|2099)", chart)
    assert re.search(r"dated 5 Jan 1970.*dated 5 Jan 2099.*with no date", html, re.DOTALL)


def test_a_model_with_no_price_is_shown_with_its_tokens(page):
    page.goto("/dashboard?all=true")
    expect(page.locator("#by-model .rank", has_text=UNPRICED)).to_contain_text("no price · 370 tokens")
    expect(page.locator(".banner", has_text=UNPRICED)).to_contain_text("asz prices")


def test_from_a_bar_to_the_step_behind_it(page):
    page.goto("/dashboard?all=true")
    page.locator("#by-tool-errors .rank", has_text="Read").click()
    page.locator("[data-row]").click()
    page.wait_for_url("**/sessions/overnight/steps?*")
    page.locator("[data-row]").click()

    expect(page.get_by_text("no such file")).to_be_in_viewport()


def test_a_finding_steps_through_all_that_it_cites(site, page):
    (finding,) = site.get("/api/findings", session="long-one", rule="repeated_failure")["findings"]
    cited = finding["steps"]
    page.goto("/sessions/long-one")
    page.locator(f"[id='finding-{finding['id']}'] .entry").click()
    for number, step in enumerate(cited, 1):
        expect(page.locator("#tour output")).to_have_text(f"{number} of {len(cited)}")
        expect(selected(page)).to_have_id(step)
        expect(selected(page)).to_be_in_viewport()
        page.keyboard.press("n")
    assert len(cited) == 6


def test_a_search_hit_is_marked_and_on_the_screen(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type('"assert quokka_total"')
    page.locator(".hit").first.click()

    expect(page.locator(".step mark").first).to_be_in_viewport()


@pytest.mark.parametrize(
    ("session", "command", "word"),
    [("texts", "make", "idempotent"), ("texts", "make", "unit 600"), ("long-one", "step-110", "marker110x")],
)
def test_a_word_is_marked_wherever_it_lies(site, page, session, command, word):
    page.goto(f"/sessions/{session}/steps/{step_with(site, session, command)}?mark={word}")
    expect(page.locator("mark").first).to_have_text(word)
    eventually(lambda: page.evaluate(HAS_ARRIVED))
    expect(page.locator("mark").first).to_be_in_viewport()
