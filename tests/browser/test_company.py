"""An admin and two users go through sign-on, enrolment, sharing and audit, on PostgreSQL with two collectors."""

import contextlib

from playwright.sync_api import expect

from samples.claude import Session
from samples.spans import Thread, post
from tests.support.company import Company

ADA, BOB = "ada@example.org", "bob@example.org"


def sign_in(page, address, subject):
    page.goto(address)
    page.get_by_role("link", name="Sign in with your company account").click()
    page.get_by_label("Who are you?").fill(subject)
    page.get_by_role("button", name="Continue").click()


def confirm(page, row, label):
    page.get_by_role("row").filter(has_text=row).get_by_role("button", name=f"{label}…").click()
    with page.expect_event("load"):
        page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()


def test_a_company_adopts_it(browser, page, cluster, tmp_path):
    with Company(tmp_path, cluster.new_database()) as company, contextlib.ExitStack() as windows:
        ada, bob, admin = page, *(windows.enter_context(browser.new_context()).new_page() for _ in range(2))
        one, two = company.one.url, company.two.url
        company.provider.add("ada", ADA, "staff", "shop")
        company.provider.add("bob", BOB, "staff")
        company.provider.add("root", "it@example.org", "it")
        # Bob had a token before there was a provider. It is revoked, so he does not count as provisioned.
        earlier = company.central.token(BOB, "ingest")
        post(company.one, Thread("bobs").turn("Plan the trip", "Done."), Authorization=f"Bearer {earlier}")
        company.central.asz("token", "revoke", BOB)

        laptop, session = company.laptop("adas-laptop"), Session().talk("Fix the cart")
        session.write(laptop.projects)
        login, address, code = company.begin_login(laptop)
        sign_in(ada, address, "ada")
        ada.get_by_label("Code").fill(code)
        ada.get_by_role("button", name="Continue").click()
        expect(ada.get_by_role("main")).to_contain_text("adas-laptop")
        ada.get_by_role("button", name="Approve").click()
        assert login.wait(30) == 0
        laptop.ship(company.two)
        expect(ada.get_by_role("table", name="Agents")).to_contain_text("adas-laptop")
        company.settle()

        sign_in(bob, two, "bob")
        expect(bob.get_by_role("alert")).to_contain_text("an admin has to link")
        sign_in(admin, f"{two}/people", "root")
        confirm(admin, "waiting", "Link")
        sign_in(bob, two, "bob")
        expect(bob.locator("#who")).to_have_text(BOB)
        expect(bob.get_by_role("main")).to_contain_text("Plan the trip")
        expect(bob.get_by_role("main")).not_to_contain_text("Fix the cart")

        ada.goto(f"{two}/sessions/{session.id}")
        ada.get_by_role("link", name="Sharing").click()
        ada.get_by_label("Person").fill(BOB)
        ada.get_by_role("button", name="Share with the person").click()
        expect(ada.get_by_role("button", name="Take back")).to_be_visible()
        bob.goto(one)
        bob.get_by_role("link", name="Fix the cart", exact=True).click()
        expect(bob.get_by_role("heading", name="Fix the cart").first).to_be_visible()
        expect(bob.get_by_role("button", name="Forget…")).to_have_count(0)
        ada.get_by_role("button", name="Take back").click()
        expect(ada.get_by_role("row").filter(has_text="unshare")).to_be_visible()
        expect(ada.get_by_role("row").filter(has_text="read")).to_contain_text(BOB)
        assert bob.reload().status == 404

        ada.locator("#who").click()
        ada.get_by_label("Name").fill("script")
        ada.get_by_label("It may").select_option("read")
        ada.get_by_role("button", name="Make it").click()
        secret = ada.get_by_role("dialog").locator("code").inner_text()
        assert company.one.get("/api/me", token=secret)["owner"] == ADA
        with ada.expect_event("load"):
            ada.get_by_role("button", name="Done").click()
        confirm(ada, "+script", "Revoke")
        assert company.one.request("/api/me", token=secret).status == 401

        (fork := session.fork().talk("Try another way")).write(laptop.projects)
        laptop.ship(company.two)
        company.settle()
        ada.goto(f"{one}/sessions/{session.id}")
        ada.get_by_role("button", name="Forget…").click()
        expect(ada.get_by_role("dialog")).to_contain_text(fork.id)
        with ada.expect_event("load"):
            ada.get_by_role("button", name="Forget it and its forks").click()
        assert company.central.json("list", "--owner", ADA)["sessions"] == []
        ada.goto(f"{one}/agents")
        confirm(ada, "adas-laptop", "Remove")
        ada.get_by_role("button", name="Sign out").click()
        expect(ada.get_by_role("heading", name="Sign in")).to_be_visible()

        confirm(admin, BOB, "Remove")
        bob.goto(two)
        expect(bob.get_by_role("heading", name="Sign in")).to_be_visible()
        admin.get_by_role("link", name="Audit log").click()
        for action in ("machine.enrol", "person.link", "unshare", "token.revoke", "forget", "signout", "person.remove"):
            expect(admin.get_by_role("cell", name=action, exact=True).first).to_be_visible()
