"""A person annotates a session and a step in the pages, and finds them again."""

from playwright.sync_api import expect

from samples.claude import Session
from samples.judge import ScriptedModel
from tests.support.histories import busy_session


def press(page, label, **fields):
    for name, value in fields.items():
        page.get_by_role("textbox", name=name.replace("_", " ").capitalize(), exact=True).fill(value)
    with page.expect_event("load"):
        page.get_by_role("button", name=label, exact=True).click()


def test_a_session_is_annotated_judged_and_found_again(page, laptop):
    laptop.collect(session := busy_session(), Session().talk("Another."))
    with ScriptedModel() as model:
        laptop.asz("judge", session.id, "--judge-model", "m", "--base-url", model.url)
    server, hostile = laptop.view(), "<img src=x onerror=alert(1)>"
    page.goto(f"{server.url}/sessions/{session.id}")
    page.get_by_role("link", name="Annotations").click()

    press(page, "Set title", title=hostile)
    press(page, "Add tag", tag="v2")
    press(page, "★ Star")
    press(page, "Add score", score="task-done", number_or_label="0")
    expect(page.get_by_role("heading", level=1)).to_have_text(hostile)
    page.get_by_role("button", name="Change this title").click()
    press(page, "Save", new_value="Tax bug")

    page.locator(".annotation", has_text="a model's opinion").get_by_role("link").click()
    page.get_by_role("link", name="Annotate this step").last.click()
    press(page, "Add note", note="It claims too much.")
    page.locator(".banner").get_by_role("link").first.click()
    expect(page.get_by_text("It claims too much.")).to_be_visible()

    page.goto(f"{server.url}/?starred=true&tag=V2&score=task-done<1")
    expect(page.locator("[data-row]")).to_have_text(["Tax bug"])
    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Judge", exact=True).click()
    expect(page.get_by_role("cell", name="0 of 1")).to_be_visible()
    page.get_by_role("link", name="Tax bug").click()
    press(page, "Remove this title")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fix the cart.")
