"""The pointer, the keys and the filters reach the step that is meant."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.looking import Elements, pane, selected, step_with

# The runs of pixels in one colour, along the middle of the main stream's row.
RUNS = """async (name) => {
  const canvas = document.querySelector("canvas");
  const { TOP } = await import(document.querySelector("script[src$='replay.js']").src.replace("replay", "drawing"));
  canvas.style.color = `var(--${name})`;
  const wanted = getComputedStyle(canvas).color.match(/\\d+/g).join();
  const { data } = canvas.getContext("2d").getImageData(0, TOP + 9, canvas.width, 1);
  const runs = [];
  for (let x = 0; x < canvas.width; x++) {
    if (data.slice(4 * x, 4 * x + 3).join() !== wanted) continue;
    if (runs.at(-1)?.to === x - 1) runs.at(-1).to = x;
    else runs.push({ from: x, to: x, y: TOP + 9 });
  }
  return runs.length ? runs : null;
}"""


def test_a_click_on_the_axis_opens_what_is_drawn_there(site, page):
    page.goto("/sessions/crowded")
    expect(page.locator("canvas[data-steps]")).to_have_attribute("height", re.compile(r"\d"))
    aims = {"Aim at me.": ("accent", -1), "red": ("bad", 0), "slow": ("good", -1)}
    runs = {words: page.evaluate(RUNS, colour)[index] for words, (colour, index) in aims.items()}
    assert runs["slow"]["to"] - runs["slow"]["from"] > 500
    for words, run in runs.items():
        page.locator("canvas").click(position={"x": (run["from"] + run["to"]) / 2, "y": run["y"]})
        expect(selected(page)).to_have_id(step_with(site, "crowded", words))


def test_one_key_enters_a_child_and_one_returns(page):
    page.goto("/sessions/busy")
    page.keyboard.type("fi")
    expect(pane(page)).to_contain_text("The tax is right.")
    page.keyboard.press("u")
    expect(selected(page)).to_have_class(re.compile("is-agent_call"))
    expect(selected(page)).to_be_focused()


def test_the_contents_lead_to_a_talk_and_leave_it_folded(page):
    page.goto("/sessions/long-one")
    page.locator("#contents-20").scroll_into_view_if_needed()
    page.locator("#outline-talks a", has_text="Question 30.").click()
    expect(pane(page).locator(".reply", has_text="Answer 30.")).to_be_in_viewport()
    expect(page.locator("#outline-talks [aria-current]")).to_have_text(re.compile(r"31\s*Question 30\.\s*6"))


def test_a_workflow_of_200_children(page):
    page.goto("/sessions/workflow")
    page.locator("#outline-streams a").last.click()
    expect(pane(page)).to_contain_text(re.compile(r"Part \d+ is fine"))
    expect(page.locator("#outline-streams a")).to_have_count(201)


def test_keys_move_on_from_the_selection(site, page):
    page.goto(f"/sessions/long-one/steps/{step_with(site, 'long-one', 'Answer 39.')}")
    page.keyboard.press("j")
    expect(selected(page)).to_contain_text("Question 40.")
    page.keyboard.press("f")
    expect(selected(page)).to_contain_text("check-55")
    page.keyboard.press("f")
    expect(selected(page)).to_contain_text(re.compile(r"check-5(?!5)"))
    expect(page.locator("#said")).to_have_text("Failure 1 of 8")

    page.keyboard.press("Space")
    expect(selected(page)).not_to_be_in_viewport()
    page.locator("#unfold").click()
    page.keyboard.press("End")
    expect(page.locator(".step .prose", has_text="The very end.")).to_be_in_viewport()


def test_no_step_failed_is_said_only_once_it_is_known(page):
    held = []
    page.route("**/timeline", lambda route: held.append(route))
    page.goto("/sessions/parent")
    page.keyboard.press("f")
    expect(page.locator("#said")).to_have_text("Looking…")
    held[0].continue_()
    expect(page.locator("#said")).to_have_text("No step failed.")
    page.unroute_all(behavior="ignoreErrors")


def test_an_inherited_talk_unfolds_like_any_other(page):
    page.goto("/sessions/forked")
    page.keyboard.type("joj")
    expect(page.locator(".inherited .step").first).to_be_visible()
    expect(page.locator(".talk").first.locator(".work")).to_have_attribute("open", "")


def test_a_filter_on_failures_hides_the_talks_with_none(page):
    page.goto("/sessions/long-one")
    page.select_option("#kind", "failed")
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator(".talk > .input:visible")).to_have_text(["Question 5.", "Question 30.", "Question 55."])


@pytest.mark.parametrize("path", ["/?", "/search?q=question&", "/dashboard?all=true&"])
def test_one_filter_bar_forgives_and_explains(site, path):
    found = Elements(site, f"{path}project=+BLOG+")
    assert "find" in {it["name"] for it in found.having("name")}
    assert "long-one" in found.html
    assert "overnight" not in found.html
    assert "time zone Asia/Tokyo" in Elements(site, f"{path}tz=Asia/Tokyo").html
    assert "Did you mean blog?" in Elements(site, f"{path}project=blogg").html
    for wrong, box in (("since=31.02.", "since"), ("since=2026-03-02&until=2026-03-01", "until")):
        reply = site.request(path + wrong)
        assert (reply.status, f'id="{box}-problem"' in reply.body.decode()) == (400, True)


def test_days_are_those_of_the_browsers_zone(site):
    reply = site.request("/?since=2026-03-04&until=2026-03-05", headers={"Cookie": "asz_zone=Asia%2FTokyo"})
    assert re.search(r'measure=talks" data-amount="3".*time zone Asia/Tokyo', reply.body.decode(), re.DOTALL)
