"""The pages Files, Changes and Review, on a repository that a session really changed."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from samples.processes import Machine
from tests.browser.test_look import FAULTS
from tests.support.repository import Agent, Repository, function, json_in


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    repository = Repository(folder / "shop", {"cart.go": function("base", 20)})
    agent = Agent(repository)
    agent.stream.talk("How can totals be exact?", "Options:\n1. Use floats\n2. Count whole cents")
    agent.stream.prompt("do 2")
    agent.edit("cart.go", '"base", 10', '"<img src=x onerror=alert(1)>", 10')
    agent.write("strategy/manual_commit.go", function("total"))
    agent.stream.prompt("Commit the work.")
    agent.shell("git add -A && git commit -m 'Count cents'")
    with Machine(folder / "laptop") as laptop:
        laptop.collect(agent.stream)
        review = json_in(laptop, repository.folder, "review", "HEAD~1")["page"]
        yield SimpleNamespace(url=laptop.view().url, session=agent.stream.id, review=review)


def test_files_opens_on_recent_work_and_matches_as_one_types(shop, page):
    page.goto(f"{shop.url}/files")
    expect(page.get_by_role("table", name="Files").get_by_role("link")).to_have_text(["manual_commit.go", "cart.go"])

    page.get_by_label("File", exact=True).press_sequentially("Manual_com")
    expect(page.locator("#file-results")).to_be_hidden()
    expect(page.locator("#file-matches").get_by_role("link")).to_have_text(["manual_commit.go"])
    page.keyboard.press("Enter")
    page.wait_for_url("**/files?path=Manual_com*")
    page.get_by_role("link", name="manual_commit.go").click()

    expect(page.locator(".explanation").first).to_contain_text("2. Count whole cents")


def test_a_commit_leads_to_the_prompts_behind_its_edits(shop, page):
    page.goto(f"{shop.url}/files")
    page.get_by_title("The prompts behind its edits").click()

    expect(page.locator(".prompts > li")).to_have_count(1)
    expect(page.locator(".prompts")).to_contain_text("How can totals be exact?")
    expect(page.locator(".edited a")).to_have_text(["cart.go", "strategy/manual_commit.go"])


def test_changes_lists_numbers_colours_and_folds_its_files(shop, page):
    page.goto(f"{shop.url}/sessions/{shop.session}/changes")
    added, second = page.locator("#file-1 .added"), page.locator("#file-2 pre")

    expect(added).to_have_attribute("data-new", "12")
    expect(page.locator("#file-1 .removed")).to_have_attribute("data-old", "12")
    expect(added.locator(".s")).to_have_text('"<img src=x onerror=alert(1)>"')
    page.get_by_role("button", name="Collapse all").click()
    expect(second).to_be_hidden()
    page.get_by_role("navigation", name="Changed files").get_by_role("link", name="manual_commit.go").click()
    expect(second).to_be_visible()
    expect(added).to_be_hidden()


def test_the_pages_fit_a_phone_and_have_contrast(shop, page):
    for address in ("/files", f"/sessions/{shop.session}/changes", shop.review):
        assert page.goto(shop.url + address).status == 200
        for theme, width in (("light", 1366), ("dark", 390)):
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 768})
            assert page.evaluate(FAULTS) == [], (address, theme)
    expect(page.locator("main")).to_contain_text("No tests ran after its last edit.")
