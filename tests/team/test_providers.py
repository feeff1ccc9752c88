"""Sign-in as the big identity providers behave, and people who are provisioned before their first sign-in."""

import html
import json
import re
import time

import pytest

from asz_collector.access import claims
from asz_collector.core.settings import Settings, Team
from samples.claude import Session
from tests.support.company import Company, Visitor

OVERAGE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.invalid"}}}


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with Company(tmp_path_factory.mktemp("providers")) as running:
        yield running


def signed_in(company, subject, *person, **claims):
    """Returns the visitor, and the text of the page if the sign-in was refused."""
    company.provider.add(subject, *person, **claims)
    reply = (visitor := Visitor(company)).sign_in(subject)
    return visitor, "" if reply.status == 303 else html.unescape(reply.body.decode())


def provision(company, owner, token=None, **fields):
    body = json.dumps({"name": "laptop", "scope": "ingest", "owner": owner} | fields)
    return company.one.request("/api/tokens", "POST", body, token=token or company.operator)


def test_a_collector_does_not_start_until_the_operator_says_who_may_sign_in(central):
    central.configure(sso_issuer="http://127.0.0.1:1", sso_client_id="asz", public_url="http://127.0.0.1:2")
    with pytest.raises(AssertionError, match="sso_roles does not say who may sign in"):
        central.serve()


@pytest.mark.parametrize(
    ("roles", "given", "role"),
    [
        ({"admin": ("it",)}, {}, None),
        ({"admin": ("it",)}, {"groups": ["shop"]}, "member"),
        ({"member": ("staff",)}, {"groups": ["shop"]}, None),
        ({"member": ("*",)}, {}, "member"),
        ({"member": ("domain:corp.example",)}, {"email": "a@Corp.example", "email_verified": True}, "member"),
        ({"member": ("domain:corp.example",)}, {"email": "a@corp.example"}, None),
        ({"member": ("domain:corp.example",)}, {"email": "a@notcorp.example", "email_verified": True}, None),
        ({"member": ("domain:corp.example",)}, {"groups": ["domain:corp.example"]}, None),
        (
            {"member": ("domain:corp.example",)},
            {"iss": "https://accounts.google.com", "email": "private@corp.example", "email_verified": True},
            None,
        ),
        ({"member": ("*",)}, {"iss": "https://accounts.google.com"}, "member"),
    ],
)
def test_only_those_whom_the_operator_names_get_a_role(roles, given, role):
    settings = Settings(sso_roles=roles, sso_teams={"shop": Team(members=("shop",))})
    assert claims.rights_of({"iss": "https://login.example"} | given, settings).role == role


def test_entra_id_vouches_for_an_address_with_its_own_claim(company):
    assert not signed_in(company, "entra", "entra@example.org", "staff", verified=None, xms_edov=True)[1]
    assert "xms_edov" in signed_in(company, "guest", "guest@example.org", "staff", verified=None, xms_edov=False)[1]
    assert "xms_edov" in signed_in(company, "plain", "plain@example.org", "staff", verified=None)[1]


@pytest.mark.parametrize("overage", [OVERAGE, {"hasgroups": True}])
def test_an_admin_in_too_many_groups_is_refused_with_the_cause_and_not_demoted(company, overage):
    admin, _ = signed_in(company, "many", "many@corp.example", "it")

    assert "too many groups" in signed_in(company, "many", "many@corp.example", groups=None, **overage)[1]
    assert "admin" in admin.get("/api/me")["scopes"]
    assert "too many groups" in admin.get("/api/audit", action="signin.refused")["events"][0]["detail"]


def test_okta_gives_the_verification_only_at_userinfo(company, monkeypatch):
    monkeypatch.setattr(company.provider, "userinfo_only", {"email_verified"})
    assert not signed_in(company, "okta", "okta@example.org", "staff")[1]
    assert "not verified" in signed_in(company, "okta-2", "okta-2@example.org", "staff", verified=False)[1]


def test_google_names_a_domain_and_no_groups(company):
    def scopes(subject, address, domain):
        visitor, refusal = signed_in(company, subject, address, groups=None, hd=domain)
        return refusal or visitor.get("/api/me")["scopes"]

    assert {"read", "admin"} & set(scopes("worker", "worker@corp.example", "corp.example")) == {"read"}
    assert "admin" in scopes("boss", "boss@corp.example", "corp.example")
    assert "in no group or domain" in scopes("other", "other@corp.example", "other.example")


def test_an_address_may_hold_an_apostrophe(company):
    visitor, _ = signed_in(company, "obrien", "O'Brien@example.org", "staff")
    name = visitor.request("/api/tokens", "POST", {"name": "mine", "scope": "read"}).json()["name"]

    assert (name, visitor.request("/account").status) == ("o'brien@example.org+mine", 200)
    assert visitor.request(f"/api/tokens/{name}", "DELETE").status == 200


@pytest.mark.parametrize("claim", ["iat", "nbf"])
def test_clock_skew_is_named(company, monkeypatch, claim):
    monkeypatch.setattr(company.provider, "wrong_claims", {claim: int(time.time()) + 3600})
    assert "Set the collector's clock" in signed_in(company, "early", "early@example.org", "staff")[1]


def test_twenty_people_are_provisioned_by_a_script_ship_and_sign_in(company):
    addresses = [f"dev{number}@corp.example" for number in range(19)] + ["Pat.O'Neil@corp.example"]
    for number, address in enumerate(addresses):
        laptop = company.laptop(f"fleet-{number}")
        Session().talk(f"Work of {number}").write(laptop.projects)
        laptop.ship(company.one, ASZ_TOKEN=provision(company, address).json()["token"])
    company.settle()

    for number, address in enumerate(addresses):
        visitor, refusal = signed_in(company, f"dev-{number}", address)
        assert (refusal, visitor.titles()) == ("", {f"Work of {number}"})


def test_no_other_identity_takes_over_a_provisioned_owner(company):
    for owner in ("kim@corp.example", "left@corp.example"):
        provision(company, owner)
    company.central.asz("people", "remove", "left@corp.example")
    company.central.token("bot@corp.example", "ingest", "--team", "rag")

    assert "not verified" in signed_in(company, "unverified", "kim@corp.example", "staff", verified=False)[1]
    kelvin, _ = signed_in(company, "kelvin", "\N{KELVIN SIGN}im@corp.example")
    assert kelvin.request("/api/me").json().get("owner") != "kim@corp.example"
    assert signed_in(company, "kim", "kim@corp.example")[0].get("/api/me")["owner"] == "kim@corp.example"
    for subject, address in (("second", "kim"), ("left", "left"), ("bot", "bot")):
        assert "has to link" in signed_in(company, subject, f"{address}@corp.example")[1]


def test_only_an_admin_issues_a_token_for_someone_else(company):
    member, _ = signed_in(company, "member", "member@corp.example")
    for fields in ({"owner": "victim@corp.example"}, {"team": "rag"}):
        assert member.request("/api/tokens", "POST", {"name": "x", "scope": "ingest"} | fields).status == 403
    assert provision(company, "Member@corp.example").json()["owner"] == "member@corp.example"


def test_a_linked_person_is_in_her_team_at_once(company):
    company.central.token("old-name", "ingest", "--owner", "old-name")
    signed_in(company, "linked", "linked@example.org", "staff", "shop")
    _, refusal = signed_in(company, "waiting", "linked@example.org", "staff", "shop-leads")
    first = next(it for it in company.central.json("people", "list")["people"] if it["subject"] == "linked")

    company.central.asz("people", "link", first["identity"], "old-name")
    company.central.asz("people", "link", re.search(r"link the identity (\w+)", refusal)[1], "new-name")

    people = {it["owner"]: (it["teams"], it["leads"]) for it in company.central.json("people", "list")["people"]}
    assert (people["old-name"], people["new-name"]) == ((["shop"], []), (["shop"], ["shop"]))
