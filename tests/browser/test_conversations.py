"""A conversation is the unit."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.looking import open_export, pane, selected


def test_the_route_gives_the_sessions_in_order_and_their_totals(site):
    whole = site.get("/api/conversations/chain-1")
    assert [it["id"] for it in whole["sessions"]] == ["chain-1", "chain-2"]
    assert whole["totals"]["cost_usd"] == pytest.approx(site.get("/api/stats", project="chain")["cost_usd"])
    assert (whole["totals"]["sessions"], whole["totals"]["talks"]) == (2, 2)
    assert site.get("/api/conversations/chain-2") == whole
    assert [it["id"] for it in site.get("/api/conversations/forked")["sessions"]] == ["forked"]
    assert site.request("/api/conversations/nobody").status == 404


def test_a_folded_row_sums_its_sessions_and_opens_them_in_order(page):
    page.goto("/?sort=cost")
    row = page.locator("#index tbody tr").first
    expect(row).to_contain_text(re.compile(r"2 sessions.*\$90\.00", re.DOTALL))
    row.locator("[data-row]").click()

    expect(page.locator(".input")).to_have_text(["The dear start.", "The cheap end."])
    expect(page.locator("#session-chain-2")).to_contain_text(re.compile(r"Continues\s+session 1\s+a guess"))


def order(page):
    return pane(page).locator(".input, .parting")


def test_a_fork_point_is_marked_on_both_sides(page):
    page.goto("/sessions/parent")
    expect(order(page)).to_contain_text(["Shared one.", "Shared two.", "Forked into", "Only in the parent."])
    expect(page.locator("#outline-conversation")).to_contain_text("/clear began")
    pane(page).locator(".parting a").click()

    expect(order(page)).to_contain_text(["Shared one.", "Shared two.", "Forked from", "Only in the fork."])
    expect(page.locator("#outline-conversation .entry", has_text="cleared")).to_contain_text("sibling")
    expect(page.locator("#outline-conversation")).not_to_contain_text("later")
    page.get_by_text("Open the original").last.click()
    expect(page).to_have_url(re.compile("/sessions/parent/talks/"))
    expect(selected(page)).to_contain_text("Shared two.")


def test_a_codex_fork_that_copies_nothing_is_marked_too(site, page):
    page.goto(f"/sessions/{site.sessions['codex-parent'].id}")
    expect(order(page)).to_contain_text(["Before the fork.", "Forked into", "After the fork."])
    pane(page).locator(".parting a").click()
    expect(order(page)).to_contain_text(["after its Talk 1", "In the fork."])


def test_exports_name_the_parent(site, page):
    assert site.get("/api/sessions/forked/export", format="json")["session"]["came_from"]["parent"] == "parent"
    assert b"- Forked from: parent" in site.request("/api/sessions/forked/export", format="markdown").body
    open_export(site, page, "cleared")
    expect(page.locator("#header")).to_contain_text(re.compile(r"Began with /clear after.*parent", re.DOTALL))
