"""A replay reads as the story of the work."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from samples.claude import Session
from tests.browser.looking import Elements, pane, selected


def test_all_that_the_person_typed_and_what_a_fold_holds_show_without_unfolding(page):
    page.goto("/sessions/story")

    expect(page.locator(".talk").first.locator("> .input")).to_have_text(
        ["Mail ada@example.org about the cart.", "Which tax?\n→ The new one", "Keep the old name."]
    )
    fold = page.locator(".work > summary").first
    expect(fold).to_contain_text(
        re.compile(r"changed cart.py\s*tests passed.*1 commit.*1 sub-agent \(\$1\.5", re.DOTALL)
    )


@pytest.mark.parametrize("session", ["story", "busy", "workflow", "hermes"])
def test_the_costs_of_the_talks_add_up_to_the_sessions(site, session):
    shown = sum(Elements(site, f"/sessions/{session}").numbers("data-cost"))
    assert shown == pytest.approx(site.get(f"/api/sessions/{session}")["cost_usd"], abs=0.005)


def test_a_tool_row_says_what_it_was_for_and_what_came_of_it_and_usage_is_hidden(page):
    page.goto("/sessions/story#unfolded=1")
    rows = page.locator(".step.tool > summary")

    expect(rows.locator(".gist").first).to_have_text("List the files")
    expect(rows.locator(".gist").nth(1)).to_have_text("git status")
    expect(rows.locator(".outcome")).to_contain_text(["2 lines", "2 matches", "+3 −1"])
    expect(page.locator(".step.is-model_call").first).to_be_hidden()
    page.select_option("#kind", "all")
    expect(page.locator(".step.is-model_call").first).to_be_visible()


def test_a_live_session_opens_at_its_end_and_its_tool_looks_running(site, page):
    session = Session("live-one", start=datetime.now(UTC) - timedelta(seconds=40))
    for number in range(12):
        session.talk(f"Question {number}", "A paragraph.\n\n" * 5)
    session.prompt("Build it.")
    session.request("Bash", {"command": "make world"})
    session.write(site.machine.projects)
    page.goto("/")
    page.locator('#now [data-state="running"]', has_text="Question 0").click()

    row = page.locator(".step.tool > summary", has_text="make world")
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text("running")


def test_the_header_makes_room_and_the_outline_and_the_axis_follow_the_scroll(page):
    page.goto("/sessions/long-one")
    expect(page.locator("canvas[data-steps]")).to_be_visible()
    room = page.locator("#panes").bounding_box()["height"]
    page.mouse.move(700, 600)
    page.mouse.wheel(0, 2000)

    expect(page.locator("#about")).to_be_hidden()
    assert page.locator("#panes").bounding_box()["height"] > room + 70
    expect(page.locator("#outline .in-view")).to_contain_text(re.compile(r"Question ([5-9]|1\d)\."))
    expect(page.locator("#reading-at")).to_be_visible()
    page.mouse.wheel(0, -9000)
    expect(page.locator("#about")).to_be_visible()


def test_find_goes_through_folds_and_sub_agents(page):
    page.goto("/sessions/story")
    page.keyboard.press("g")
    page.keyboard.type("pangolin")
    count = page.locator("#find output")
    expect(count).to_have_text(re.compile(r"\d found"))
    total, streams = int(count.inner_text().split()[0]), set()

    for number in range(1, total + 1):
        page.get_by_label("Next match").click()
        expect(count).to_have_text(f"{number} of {total}")
        expect(page.get_by_label("Find in this session").last).to_be_focused()
        expect(selected(page).locator("mark").first).to_be_in_viewport()
        streams.add(pane(page).get_attribute("data-stream"))
    assert len(streams) == 2
    page.keyboard.press("Shift+Enter")
    expect(count).to_have_text(f"{total - 1} of {total}")


def test_a_talk_a_record_and_the_resume_command_can_be_copied(page):
    def copied(button):
        button.click()
        expect(button).to_have_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    page.goto("/sessions/story")
    resume = copied(page.locator('button[data-copy*="--resume"]'))
    assert resume == "cd /home/ada/story && claude --resume story"
    talk = copied(page.get_by_label("Copy Talk 2 as Markdown"))
    assert ("Welcome." in talk, "cart" in talk) == (True, False)
    page.locator(".work > summary").last.click()
    page.locator(".step.is-input > summary").last.click()
    page.keyboard.press("e")
    assert '"content": "Thanks."' in copied(page.get_by_label("Copy the record"))


def test_an_export_says_what_is_personal_in_it_and_can_leave_that_out(site, page):
    page.goto("/sessions/story")
    page.get_by_role("button", name="Export").click()
    expect(page.locator("#exports")).to_contain_text("the home paths of 1 account and 1 email address")
    page.get_by_label("Leave out home paths").check()
    with page.expect_download() as download:
        page.get_by_text("Markdown: everything").click()

    texts = [download.value.path().read_text()]
    texts += [
        site.request("/api/sessions/story/export", format=it, anonymize="true").body.decode() for it in ("html", "json")
    ]
    for text in texts:
        assert "~/story" in text
        assert re.findall(r"home/ada|home-ada|ada@example", text) == []
    assert site.request("/api/sessions/story/export", format="bundle", anonymize="true").status == 400


def test_a_resume_within_one_file_is_marked(site, page):
    session = Session("taken-up").talk("Before.")
    session.talk("After.")
    for line in session.lines[-2:]:
        line["version"] = "9.9.9"
    session.write(site.machine.projects)
    page.goto("/?title=Before.")
    page.get_by_role("link", name="Before.", exact=True).click()

    expect(page.locator(".divider + .talk > .input")).to_have_text("After.")
    expect(page.locator(".divider")).to_contain_text("resumed")
