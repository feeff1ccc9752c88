import re

import pytest
from playwright.sync_api import expect

from samples.claude import Session
from samples.spans import Thread, post
from tests.support.histories import busy_session

HOSTILE = (
    'wombat <script>window.owned=1</script><img src="/fetched" onerror="window.owned=1"></textarea>"\'>\n\n'
    "![image](http://127.0.0.1:9/fetched) [link](javascript:window.owned=1)\n\n```html\n</pre><b id=owned>\n```"
)


@pytest.fixture
def show(laptop, page):
    def opened(*sessions, path=None):
        laptop.collect(*sessions)
        server = laptop.view()
        page.goto(server.url + (path or f"/sessions/{sessions[0].id}"))
        return server

    return opened


def pane(page):
    return page.locator(".pane:visible")


def test_find_a_session_by_a_phrase_in_a_tools_output(page, show):
    session = busy_session()
    show(session, Session().talk("Something else."), path="/")
    expect(page.locator("#index a[data-row]")).to_have_count(2)

    page.keyboard.press("/")
    page.keyboard.type('"assert quokka_total"')
    expect(page.locator(".hit mark").first).to_contain_text("assert")
    page.locator(".hit").click()

    expect(page).to_have_url(re.compile(f"/sessions/{session.id}/steps/"))
    expect(page.get_by_text("assert quokka_total == 3")).to_be_in_viewport()


def test_follow_a_child_and_come_back(page, show):
    show(busy_session())
    page.locator("#unfold").click()
    pane(page).locator("a.chip.child").first.click()
    expect(pane(page)).not_to_have_attribute("data-stream", "main")
    expect(pane(page)).to_contain_text("The tax is right.")

    pane(page).get_by_text("Back to the call").click()
    expect(pane(page)).to_have_attribute("data-stream", "main")
    expect(pane(page).locator(".step.agent").first).to_be_in_viewport()


def test_reach_a_failed_tools_raw_record_by_keyboard(page, show):
    show(busy_session())
    expect(page.locator("#axis canvas[data-steps]")).to_be_visible()
    page.keyboard.press("f")
    expect(page.locator(".step.failed")).to_be_in_viewport()
    expect(page.locator("#axis canvas")).to_have_attribute("data-selected", page.url.rpartition("/")[2])
    page.keyboard.press("e")

    expect(page.locator("#inspected")).to_contain_text('"is_error":true')
    expect(page.locator("#inspected")).to_contain_text("exact_unique")


def test_a_live_append_keeps_the_scroll_position_and_what_is_unfolded(laptop, page, show):
    session = busy_session()
    for number in range(8):
        session.talk(f"Question {number}", "A paragraph.\n\n" * 5)
    show(session)
    page.locator(".work > summary").first.click()
    expect(page.locator(".step.failed")).to_be_visible()
    anchor = page.get_by_text("Question 2")
    anchor.scroll_into_view_if_needed()
    before = anchor.bounding_box()

    session.talk("Appended live.").write(laptop.projects)

    expect(page.get_by_text("Appended live.")).to_be_attached()
    assert anchor.bounding_box() == before
    expect(page.locator(".work").first).to_have_attribute("open", "")
    page.locator("#follow").click()
    session.talk("Followed.").write(laptop.projects)
    expect(page.locator(".input", has_text="Followed.")).to_be_in_viewport()


def test_the_index_catches_up_after_a_dropped_connection(laptop, page, show):
    server = show(Session().talk("First."), path="/")
    expect(page.locator("#index")).to_contain_text("First.")
    server.stop()
    laptop.collect(Session().talk("While it was away."))
    server.start()

    expect(page.locator("#index")).to_contain_text("While it was away.")


def open_export(laptop, page, session):
    laptop.asz("export", session.id, "--format", "html", "-o", "export.html")
    page.context.set_offline(True)
    page.goto((laptop.home / "export.html").as_uri())


def test_an_export_works_with_no_network(laptop, page):
    session, requests = busy_session(), []
    laptop.collect(session)
    page.on("request", lambda request: requests.append(request.url))
    open_export(laptop, page, session)

    expect(page.locator("#axis canvas[data-steps]")).to_be_visible()
    page.keyboard.press("f")
    expect(page.get_by_text("assert quokka_total == 3")).to_be_visible()
    assert "the last line, numbat" in page.content()
    pane(page).locator("a.chip.child").first.click()
    expect(pane(page)).to_contain_text("The tax is right.")
    assert [url for url in requests if not url.startswith("data:")] == [(laptop.home / "export.html").as_uri()]


def test_hostile_text_stays_text(laptop, page, show):
    session, requests = Session(cwd=f"/home/{HOSTILE}", git_branch=HOSTILE).talk(HOSTILE, HOSTILE), []
    session.tool(HOSTILE, {"command": HOSTILE}, HOSTILE, error=True, model=HOSTILE)
    session.tool("Edit", {"file_path": HOSTILE, "old_string": HOSTILE, "new_string": "x"})
    with session.agent(HOSTILE, description=HOSTILE) as child:
        child.reply(HOSTILE)
    page.on("request", lambda request: requests.append(request.url))
    server = show(session)

    def assert_inert():
        expect(page.locator("body")).to_contain_text("<script>window.owned=1")
        expect(page.locator('#owned, [onerror], [href^="javascript"], img[src*=fetched]')).to_have_count(0)
        assert page.evaluate("window.owned") is None

    expect(page.locator("#axis canvas[data-steps]")).to_be_visible()
    page.keyboard.press("f")
    expect(page.locator(".step.failed")).to_be_visible()
    page.keyboard.press("e")
    expect(page.locator("#inspected")).to_contain_text("is_error")
    assert_inert()
    for path in ("/", "/search?q=wombat", "/dashboard"):
        page.goto(server.url + path)
        assert_inert()
    assert "unsafe" not in server.request("/").headers["Content-Security-Policy"]
    open_export(laptop, page, session)
    assert_inert()
    assert [url for url in requests if url.endswith("/fetched")] == []


def test_a_workflow_of_200_children(page, show):
    session = Session()
    session.prompt("Review it all.")
    session.workflow({f"Review part {number}.": f"Part {number} is fine." for number in range(200)})
    show(session)

    page.locator("#outline-streams a").last.click()
    expect(pane(page)).to_contain_text(re.compile(r"Part \d+ is fine"))
    expect(page.locator("#outline-streams a")).to_have_count(201)


def test_a_step_deep_in_a_long_session_has_a_url(page, show):
    session = Session()
    for number in range(100):
        session.talk(f"Question {number}")
    for number in range(300):
        session.tool("Bash", {"command": f"step-{number}"}, f"marker{number}x")
    server = show(session, path="/")
    (hit,) = server.get("/api/search", q="marker250x")["hits"]

    page.goto(f"{server.url}/sessions/{session.id}/steps/{hit['step']}")
    expect(page.get_by_text("marker250x")).to_be_in_viewport()


def test_a_model_call_shows_what_it_was_sent(laptop, page):
    server, thread = laptop.view("--otlp"), Thread("trip")
    post(server, thread.turn("First question?", "1") + thread.turn("Second question?", "2"))
    server.settle()
    call = server.get("/api/sessions/trip/steps", kind="model_call")["steps"][-1]

    page.goto(f"{server.url}/sessions/trip/steps/{call['id']}")
    expect(page.locator("#axis canvas")).to_have_attribute("data-selected", call["id"])
    page.locator(f"[id='sent-{call['id']}'] summary").click()
    expect(page.locator(f"[id='sent-body-{call['id']}']")).to_contain_text("First question?")


@pytest.mark.parametrize("bar", ["#by-day svg a", "#by-tool-errors .rank"])
def test_from_a_chart_to_the_step_behind_it(page, show, bar):
    show(busy_session(), Session(cwd="/home/dev/blog").talk("Nothing fails."), path="/dashboard?measure=tool_calls")
    page.locator(bar).first.click()
    expect(page).to_have_url(re.compile("/breakdown"))
    page.get_by_role("link", name="Fix the cart.").click()
    page.locator("tr", has_text="pytest").locator("a[data-row]").click()

    expect(page.get_by_text("assert quokka_total == 3")).to_be_in_viewport()


def test_signing_in(central, page):
    token = central.token("lead", "read")
    page.goto(f"{central.serve().url}/agents")
    page.locator("[name=token]").fill(token)
    page.keyboard.press("Enter")

    expect(page).to_have_url(re.compile("/agents$"))
