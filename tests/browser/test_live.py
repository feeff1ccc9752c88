"""What is on the screen is true now."""

import re

import pytest
from playwright.sync_api import expect

from asz_collector.web.app import ROUTES
from samples.claude import Session
from tests.browser.looking import Elements, pane

OFFSET = "it => it.getBoundingClientRect().top - document.querySelector('#panes').getBoundingClientRect().top"


def test_an_append_keeps_the_scroll_position_the_folds_and_the_reply_being_read(site, page):
    session = site.sessions["growing"]
    page.goto("/sessions/growing")
    page.locator(".work > summary").first.click()
    expect(page.locator(".step.failed")).to_be_visible()
    reply = page.locator(".reply").last.element_handle()
    reply.scroll_into_view_if_needed()
    expect(page.locator("#about")).to_be_hidden()
    before = reply.evaluate(OFFSET)

    session.reply("A later reply.")
    session.talk("Appended live.").write(site.machine.projects)

    expect(pane(page).get_by_text("Appended live.")).to_be_attached()
    expect(page.get_by_text("A later reply.")).to_be_attached()
    assert reply.evaluate(OFFSET) == before
    expect(page.locator(".work").first).to_have_attribute("open", "")


def test_follow_keeps_up_until_the_reader_does_anything(site, page):
    page.goto("/sessions/followed")
    follow = page.locator("#follow")
    follow.click()
    site.sessions["followed"].talk("Followed.", "To here.").write(site.machine.projects)
    expect(page.locator(".step .prose", has_text="To here.")).to_be_in_viewport()
    for act in (
        lambda: page.keyboard.press("k"),
        lambda: page.locator("#panes").evaluate("panes => panes.scrollBy(0, -200)"),
        lambda: page.locator(".work").last.evaluate("fold => fold.open = false"),
    ):
        expect(follow).to_have_attribute("aria-pressed", "true")
        act()
        expect(follow).to_have_attribute("aria-pressed", "false")
        follow.click()


def test_the_inspector_follows_its_step_and_closes_with_it(site, page):
    session = site.sessions["pending"]
    tool = session.request("Bash", {"command": "sleep 9"})
    session.write(site.machine.projects)
    page.goto("/sessions/pending#unfolded=1&kind=all")
    page.locator(".step.tool > summary").click()
    page.keyboard.press("e")
    expect(page.locator("#inspected")).to_contain_text("sleep 9")

    session.result(tool, "woke up")
    session.write(site.machine.projects)
    expect(page.locator("#inspected")).to_contain_text("woke up")
    page.keyboard.press("o")
    expect(page.locator("#inspector")).to_be_hidden()
    page.keyboard.type("ke")
    expect(page.locator("#inspected")).to_contain_text("claude-sonnet")


def test_the_dashboard_follows_the_store(site, page):
    page.goto("/dashboard?all=true")
    Session("newcomer", cwd="/home/dev/newcomer").talk("Hello.").write(site.machine.projects)
    expect(page.locator("#by-project")).to_contain_text("newcomer")


def test_the_agents_page_follows_an_agent_that_comes_and_goes(site, laptop, page):
    page.clock.install()
    page.goto("/agents")
    Session("shipped").talk("From afar.").write(laptop.projects)
    laptop.ship(site)
    row = page.locator("#results tbody tr")
    expect(row).to_contain_text(re.compile(r"laptop.*0 Bytes\s+0 Bytes", re.DOTALL))
    page.clock.fast_forward("10:00")
    expect(row).to_contain_text(re.compile(r"1\d minutes ago"))


def test_an_admin_forgets_a_session_and_it_leaves_every_open_page(site, context, page):
    with context.new_page() as other, context.new_page() as index, context.new_page() as found:
        with found.expect_response("**/api/events"):
            found.goto("/search?q=doomed")
        expect(found.locator("#results")).to_contain_text("Only doomed")
        index.goto("/?title=Only")
        other.goto("/sessions/doomed")
        page.goto("/sessions/doomed")
        page.get_by_label("Copy the session's id").click()
        assert page.evaluate("navigator.clipboard.readText()") == "doomed"
        page.get_by_role("button", name="Forget…").click()
        page.get_by_role("button", name="Keep it").click()
        assert site.request("/api/sessions/doomed").status == 200
        page.get_by_role("button", name="Forget…").click()
        page.get_by_role("button", name="Forget it").click()

        expect(page).to_have_url(f"{site.url}/")
        expect(other.get_by_text("This session is gone")).to_be_visible()
        assert "Only doomed" not in other.content()
        expect(index.locator("#results")).not_to_contain_text("Only doomed")
        expect(found.locator("#results")).to_contain_text("Nothing matches")


def test_a_button_is_not_shown_before_its_script_has_arrived(page):
    def answer_late(route):
        page.wait_for_timeout(500)
        route.continue_()

    page.route("**/forms.js", answer_late)
    page.goto("/sessions/busy", wait_until="commit")
    page.get_by_role("button", name="Forget…").click()
    expect(page.get_by_role("button", name="Keep it")).to_be_visible()


def test_a_session_that_another_process_forgets_leaves_its_page_and_a_search(site, context, page):
    page.goto("/sessions/pruned")
    with context.new_page() as found:
        with found.expect_response("**/api/events"):
            found.goto("/search?q=pruned")
        expect(found.locator("#results")).to_contain_text("Only pruned")
        site.machine.asz("forget", "pruned")

        expect(page.get_by_text("This session is gone")).to_be_visible()
        expect(found.locator("#results")).not_to_contain_text("Only pruned")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_no_other_site_can_change_anything(site, headers):
    changing = [it for it in ROUTES if it.method != "GET"]
    statuses = {site.request(re.sub(r"{\w+}", "busy", it.path), it.method, headers=headers).status for it in changing}
    assert statuses == {403}
    assert Elements(site, "/sessions/busy")


def test_signing_in_a_lost_connection_and_a_sign_in_that_ends(central, page):
    central.collect(Session("first").talk("First."))
    reader, admin = central.token("reader", "read"), central.token("lead", "admin")
    server = central.serve()
    assert b"Forget it" not in server.request("/sessions/first", token=reader).body
    assert server.request("/api/sessions/first", "DELETE", headers={"Cookie": f"asz_token={admin}"}).status == 401
    page.goto(f"{server.url}/?sort=cost")
    page.locator("[name=token]").fill(admin)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{server.url}/?sort=cost")

    server.stop()
    expect(page.get_by_text("No connection")).to_be_visible()
    central.collect(Session("second").talk("While it was away."))
    server.start()
    page.get_by_text("While it was away.").click()
    page.get_by_role("button", name="Forget…").click()
    page.get_by_role("button", name="Forget it").click()
    expect(page.locator("#index [data-row]")).to_have_text(["First."])

    central.asz("token", "revoke", "lead")
    expect(page.get_by_text("Your sign-in has ended")).to_be_visible()
    expect(page.get_by_text("No connection")).to_be_hidden()
