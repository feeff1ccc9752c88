"""Text is whole and true, and stays text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from asz_collector.exports import markdown_text
from asz_collector.rendering import markup, pieces
from tests.browser.history import LOG, TYPED
from tests.browser.looking import open_export, pane, step_with
from tests.support.histories import steps

VIEWER = MarkdownIt("commonmark").enable("table")


def markdown(site, session, **query):
    return site.request(f"/api/sessions/{session}/export", format="markdown", **query).body.decode()


def test_a_prompt_is_shown_as_typed_and_a_refusal_as_one(page):
    page.goto("/sessions/texts#unfolded=1")
    assert page.locator(".talk > .input").first.inner_text() == TYPED
    page.locator(".step.refused > summary", has_text="refused").click()
    expect(page.locator(".step.refused .typed")).to_have_text("Keep the old name.")
    expect(page.locator(".step.failed")).to_have_count(0)


def show_all(holder):
    while (more := holder.locator("[data-more]")).count():
        with holder.page.expect_response("**/parts/**start=*"):
            more.first.click()
        expect(holder.locator("[data-more]:disabled")).to_have_count(0)


def test_show_more_gives_the_whole_text_with_no_colour_codes(site, page):
    page.goto(f"/sessions/texts/steps/{step_with(site, 'texts', 'make')}")
    output = page.locator("pre.result")
    assert output.text_content().endswith("\n")
    show_all(page.locator(".step[aria-current]"))
    assert output.text_content() == markup.without_codes(LOG)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["word ", "\n", "\x1b[1;32m", "x" * 70]), max_size=60).map("".join))
def test_pieces_join_up_to_the_text(text):
    shown, start = "", 0
    while start < len(text):
        end = pieces.end_of(text, 64, start)
        shown, start = shown + markup.without_codes(text[start:end]), end
    assert shown == markup.without_codes(text)


def test_what_the_model_was_sent_goes_on_to_its_end(site, page):
    page.goto(f"/sessions/trip/steps/{steps(site, 'trip', kind='model_call')[-1]['id']}")
    page.locator(".step[aria-current]").get_by_text("What the model was sent").click()
    sent = page.locator(".step[aria-current] [id^=sent-body]")
    expect(sent).to_contain_text("A long line.")
    show_all(sent)
    expect(sent).to_contain_text("First question?")


def test_hermes_has_unknown_usage_and_rows_for_evidence(site, page):
    page.goto(f"/sessions/hermes/steps/{step_with(site, 'hermes', 'Two fixes')}")
    expect(page.locator(".work > summary")).to_contain_text("usage unknown")
    assert site.get("/api/sessions/hermes/talks")["talks"][0]["totals"]["cost_usd"] is None
    page.keyboard.press("e")
    expect(page.locator("#inspected .facts")).to_contain_text("table messages, row 2")
    expect(page.locator("#inspected .facts")).not_to_contain_text("byte")


def test_markdown_is_a_document(site):
    document = markdown(site, "texts")
    html = VIEWER.render(document)
    assert "It is <strong>done</strong>." in html
    assert "if a &lt; b: pass" in html
    assert TYPED in document
    assert "+05:45\n" in markdown(site, "texts", tz="Asia/Kathmandu")
    assert "```diff\n a = 1\n-b = 2\n+b = 3\n```" in document
    assert "`pattern: total` `path: src`" in document
    assert "said the harness" not in document
    assert "Left out: images (1), injected context (1), results of tools that did not fail (3)." in document


def test_markdown_has_a_choice_of_detail_and_links_its_children(site):
    talks, work, full = (markdown(site, "busy", detail=it) for it in ("talks", "work", "full"))
    assert ["quokka_total" in it for it in (talks, work, full)] == [False, True, True]
    assert ["the last line, numbat" in it for it in (talks, work, full)] == [False, False, True]
    assert "outputs saved beside the transcript (1)" in work
    for document in (talks, work, full):
        assert "[sub-agent 1: Helper (1)](#sub-agent-1)" in document
        assert "## Sub-agent 1\n" in document


BITS = ["<img src=x>", "![a](b)", "`", "```\n", "\n", "\\", "<!--", "    ", "> ", "- ", "|", "~~~\n", "!", "[a]: b\n"]


@pytest.mark.parametrize("write", [markdown_text.as_typed, markdown_text.as_written])
@settings(max_examples=150)
@given(st.lists(st.sampled_from(BITS), min_size=1, max_size=8).map("".join))
def test_no_text_breaks_out_of_a_markdown_export(write, text):
    html = VIEWER.render(f"{write(text)}\n# After\n")
    assert html.endswith("<h1>After</h1>\n")
    assert "<img" not in html
    assert "<!--" not in html


def test_the_page_offers_every_export(site, page):
    page.goto("/sessions/busy")
    page.get_by_role("button", name="Export").click()
    addresses = [it.get_attribute("href") for it in page.locator("#exports a:visible").all()]
    formats = {it.partition("format=")[2].partition("&")[0] for it in addresses}
    assert formats == {"html", "markdown", "json", "bundle", "atif"}
    assert {site.request(it).status for it in addresses} == {200}


def test_an_export_works_with_no_network(site, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = open_export(site, page, "busy")

    page.keyboard.press("f")
    expect(page.get_by_text("assert quokka_total == 3")).to_be_visible()
    assert "the last line, numbat" in page.content()
    page.keyboard.press("i")
    expect(pane(page)).to_contain_text("The tax is right.")
    page.go_back()
    expect(page.get_by_text("assert quokka_total == 3")).to_be_visible()
    assert not {"e", "/"} & set(page.locator("#keys kbd").all_text_contents())
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_hostile_text_stays_text(site, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def assert_inert():
        expect(page.locator("body")).to_contain_text("<script>window.owned=1")
        expect(page.locator('#owned, [onerror], [href^="javascript"], img[src*=fetched]')).to_have_count(0)
        assert page.evaluate("window.owned") is None

    page.goto("/sessions/hostile")
    page.keyboard.type("fe")
    expect(page.locator("#inspected")).to_contain_text("is_error")
    assert_inert()
    lists = ("/", "/search?q=wombat", "/dashboard?all=true", "/breakdown", "/sessions/hostile/steps")
    for path in (*lists, "/conversations/hostile", "/sessions/hostile#at=../../../api/sessions/hostile/talks"):
        page.goto(path)
        assert_inert()
    assert "unsafe" not in site.request("/").headers["Content-Security-Policy"]
    open_export(site, page, "hostile")
    assert_inert()
    assert [url for url in requests if url.endswith("/fetched")] == []
    assert "<img" not in VIEWER.render(markdown(site, "hostile", detail="full"))
