"""Sign-in, single sign-on, enrolment, teams, sharing and the audit log, across two collectors."""

import contextlib
import http.client
import itertools
import json
import re

import grpc
import pytest

from asz_collector.access import enrolment
from asz_collector.store import open_store
from asz_collector.web.app import ROUTES
from asz_proto.ingest_pb2 import FinishRequest, StartRequest
from asz_proto.ingest_pb2_grpc import EnrolmentStub
from samples import postgres
from samples.claude import Session
from samples.processes import eventually
from samples.spans import Thread, post
from tests.support.company import FORM, Company, Visitor
from tests.support.routes import address

_numbers = itertools.count()


@pytest.fixture(scope="module")
def company(tmp_path_factory, request):
    store = request.getfixturevalue("cluster").new_database() if postgres.find_programs() else None
    with Company(tmp_path_factory.mktemp("company"), store) as running:
        yield running


class Person(Visitor):
    def __init__(self, company, *groups):
        super().__init__(company)
        self.subject = f"p{next(_numbers)}"
        self.owner = f"{self.subject}@example.org"
        company.provider.add(self.subject, self.owner, "staff", *groups)
        assert self.sign_in(self.subject).status == 303

    def token(self, scope, name=None):
        return self.request("/api/tokens", "POST", {"name": name or scope, "scope": scope}).json()["token"]

    def work(self, title):
        """Returns the session's id."""
        thread = f"{self.subject}-{title}"
        post(
            self._company.one,
            Thread(thread).turn(title, "Done."),
            Authorization=f"Bearer {self.token('ingest', title)}",
        )
        self._company.settle()
        return thread

    def actions(self, **filters):
        return [(it["actor"], it["action"]) for it in self.get("/api/audit", **filters)["events"]][::-1]


@contextlib.contextmanager
def events(server, visitor):
    with contextlib.closing(http.client.HTTPConnection(server.http, timeout=20)) as connection:
        connection.request("GET", "/api/events", headers={"Cookie": f"asz_signin={visitor.cookies['asz_signin']}"})
        stream = connection.getresponse()
        assert stream.status == 200
        yield stream


def with_token(company, token):
    visitor = Visitor(company)
    assert visitor.request("/signin", "POST", {"token": token}, headers=FORM).status == 303
    return visitor


def test_a_sign_in_is_no_token_and_ends_with_sign_out_on_every_collector(company):
    token = company.central.token("signs-out", "read")
    visitor = with_token(company, token)
    cookie = visitor.cookies["asz_signin"]
    assert token not in cookie
    assert company.one.request("/api/me", token=cookie).status == 401
    assert b"signs-out" in visitor.request("/no/such/page", server=company.one, headers={"Accept": "text/html"}).body

    with events(company.two, visitor) as stream:
        visitor.request("/signout", "POST")
        assert b"data" not in stream.read()
    visitor.cookies["asz_signin"] = cookie
    assert visitor.request("/api/me", server=company.one).status == 401


def test_a_sign_in_ends_with_its_token_and_with_time(company, central):
    visitor = with_token(company, company.central.token("revoked", "read"))
    company.central.asz("token", "revoke", "revoked")
    assert visitor.request("/api/me").status == 401

    server, visitor = central.serve(ASZ_SIGNIN_LIFETIME="3s", ASZ_AUDIT_RETENTION="1s"), Visitor(company)
    visitor.request("/signin", "POST", {"token": central.token("brief", "read")}, server, FORM)
    assert visitor.request("/api/me", server=server).status == 200
    eventually(lambda: visitor.request("/api/me", server=server).status == 401)
    eventually(lambda: not central.json("audit")["events"])


def test_a_cookie_changes_nothing_from_another_site(company):
    made = {"name": "forged", "scope": "read"}
    assert Person(company).request("/api/tokens", "POST", made, headers={"Origin": "http://127.0.0.1:1"}).status == 403


@pytest.mark.parametrize(
    ("target", "reached"), [("/search?q=a%20b", "/search?q=a%20b"), ("//elsewhere.example", "/"), ("/\\x.example", "/")]
)
def test_signing_in_returns_only_to_a_page_of_our_own(company, target, reached):
    person = Person(company)
    assert person.sign_in(person.subject, target).headers["Location"] == reached


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("state", "state of this sign-in is unknown"),
        ("nonce", "its nonce"),
        ({"aud": "another"}, "its audience"),
        ({"iss": "http://another.example"}, "another issuer"),
        ({"exp": 1_700_000_000}, "it has expired"),
        ("signature", "its signature"),
        ("unverified", "has not verified your address"),
        ("outsider", "in no group"),
    ],
)
def test_a_sign_in_that_is_wrong_gives_a_clear_page(company, monkeypatch, fault, cause):
    visitor, subject = Visitor(company), f"p{next(_numbers)}"
    group = "guests" if fault == "outsider" else "staff"
    company.provider.add(subject, f"{subject}@example.org", group, verified=fault != "unverified")
    monkeypatch.setattr(company.provider, "wrong_claims", fault if isinstance(fault, dict) else {})
    monkeypatch.setattr(company.provider, "has_wrong_signature", fault == "signature")
    reply = visitor.sign_in(subject, altering=lambda sent: sent.replace(f"&{fault}=", f"&{fault}=other"))

    assert (reply.status in (400, 403), cause in reply.body.decode()) == (True, True)
    assert visitor.request("/api/me").status == 401


def test_a_provider_that_is_down_gives_a_clear_page(company):
    company.provider.close()
    reply = Visitor(company).request("/signin/provider")
    company.provider.start()

    assert (reply.status, b"cannot be reached" in reply.body) == (502, True)


def test_an_identity_keeps_its_owner_and_takes_over_none(company):
    first, second = Person(company), Visitor(company)
    first.work("Mine")
    company.provider.add(first.subject, "renamed@example.org", "staff")
    company.provider.add("successor", first.owner.upper(), "staff")
    first.sign_in(first.subject)
    assert first.get("/api/me")["owner"] == first.owner

    identity = re.search(rb"link the identity (\w+)", second.sign_in("successor").body)[1].decode()
    assert first.request(f"/api/identities/{identity}", "POST", {"owner": first.owner}).status == 403
    company.central.asz("people", "link", identity, first.owner)
    second.sign_in("successor")
    assert second.titles() == {"Mine"}


def test_teams_and_sharing(company):
    owner, mate, lead = Person(company, "shop"), Person(company, "shop"), Person(company, "shop-leads")
    outsider, path = Person(company), f"/api/sessions/{owner.work('Plan')}"
    others = (mate, lead, outsider)
    assert ["Plan" in it.titles() for it in others] == [False, True, False]

    for recipient, seen in (({"kind": "team", "name": "shop"}, mate), ({"name": outsider.owner}, outsider)):
        assert owner.request(f"{path}/shares", "POST", recipient).status == 200
        assert [it for it in others if "Plan" in it.titles()] == [it for it in others if it in (lead, seen)]
        assert [seen.request(f"{path}/shares", "POST", recipient).status, seen.request(path, "DELETE").status] == [
            403
        ] * 2
        assert owner.request(f"{path}/shares", "DELETE", **recipient).status == 200
        assert seen.request(path).status == 404
    assert owner.request(f"{path}/shares", "POST", {"name": "nobody@example.org"}).status == 400
    owner.request(f"{path}/shares", "POST", {"name": mate.owner.upper()})
    assert mate.titles() == {"Plan"}
    assert owner.request(f"{path}/shares", "DELETE", name=mate.owner.upper()).status == 200
    assert mate.titles() == set()

    company.provider.add(lead.subject, lead.owner, "staff")
    lead.sign_in(lead.subject)
    assert lead.titles() == set()
    assert owner.request(path, "DELETE").status == 200


def test_a_shared_session_shows_nothing_of_its_relatives_on_any_route(company):
    owner, guest, laptop = Person(company), Person(company), company.laptop("relatives")
    before = Session().talk("wombat zebra", "zebra")
    shared = before.clear().talk("wombat shared")
    shared.tool("Edit", {"file_path": "/home/dev/shop/cart.py", "old_string": "a", "new_string": "b"}, "Edited.")
    after = shared.fork().talk("wombat zebra", "zebra")
    after.title("zebra")
    after.tool("Bash", {"command": "zebra"}, "zebra failed", error=True)
    elsewhere = Session(cwd="/home/dev/zebra", git_branch="zebra").talk("wombat zebra")
    for session in (before, shared, after, elsewhere):
        session.write(laptop.projects)
    laptop.ship(company.one, ASZ_TOKEN=owner.token("ingest"))
    company.settle()
    for annotation in ({"kind": "tag", "name": "zebra"}, {"kind": "note", "value": "wombat zebra"}):
        assert owner.request(f"/api/sessions/{after.id}/annotations", "POST", annotation).status == 200
    owner.request(f"/api/sessions/{shared.id}/shares", "POST", {"name": guest.owner})
    talk = guest.get(f"/api/sessions/{shared.id}/talks")["talks"][-1]["id"]
    step = guest.get(f"/api/sessions/{shared.id}/steps")["steps"][-1]
    names = {"id": shared.id, "session_id": shared.id, "stream": "main", "talk": talk, "step": step["id"]}
    names["source"] = owner.get(f"/api/sessions/{after.id}/sources")["sources"][0]["id"]

    private = [b"zebra", *(it.id.encode() for it in (after, elsewhere))]
    replies = {it.path: guest.request(address(it, names)) for it in ROUTES if it.method == "GET" and it.scope}
    assert [path for path, it in replies.items() if it.status >= 500] == []
    assert [path for path, it in replies.items() if any(word in it.body for word in private)] == []
    near_misses = [guest.request("/api/search", q="zebras"), guest.request("/api/filters", project="zebr", tag="zebr")]
    assert [it.status for it in near_misses if not re.search(rb"zebra\b", it.body)] == [200, 200]
    assert guest.get("/api/stats")["sessions"] == 1


def test_events_follow_a_share(company):
    owner, guest = Person(company), Person(company)
    shared, token = owner.work("shared"), owner.token("ingest")
    owner.request(f"/api/sessions/{shared}/shares", "POST", {"name": guest.owner})
    with events(company.two, guest) as stream:
        for thread in ("private", "mine"):
            sender = token if thread == "private" else guest.token("ingest")
            post(company.one, Thread(f"{guest.subject}-{thread}").turn("Hi", "Hi"), Authorization=f"Bearer {sender}")
            company.settle()
        seen = b""
        while b"-mine" not in seen or shared.encode() not in seen:
            seen += stream.readline()
    assert b"private" not in seen


def test_the_audit_log(company):
    owner, reader, admin = Person(company), Person(company, "security"), Person(company, "it")
    session = owner.work("Aardvark")
    for person in (owner, reader):
        for path in (f"/sessions/{session}", f"/api/sessions/{session}/talks", f"/api/sessions/{session}/export"):
            assert person.request(path).status == 200
        assert len(person.get("/api/search", q="aardvark")["hits"]) == 1
    owner.request(f"/api/sessions/{session}", "DELETE")
    company.central.asz("rebuild")

    seen = [(reader.owner, "read"), (reader.owner, "export"), (reader.owner, "search"), (owner.owner, "forget")]
    assert owner.actions(session_id=session) == admin.actions(session_id=session) == seen
    assert reader.actions(session_id=session) == []
    assert [it for _, it in admin.actions(actor=reader.owner)] == [
        "rights.change",
        "signin",
        "read",
        "export",
        "search",
    ]
    assert [it for _, it in admin.actions(actor=owner.owner)] == ["rights.change", "signin", "token.create", "forget"]
    assert b"aardvark" not in admin.request("/api/audit", limit=200).body.replace(session.encode(), b"")
    page = admin.get("/api/audit", limit=2)
    assert (
        page["events"] + admin.get("/api/audit", limit=2, cursor=page["next"])["events"]
        == admin.get("/api/audit", limit=4)["events"]
    )


def test_every_answer_that_holds_a_sessions_text_is_in_its_owners_audit_log(company):
    owner, laptop, session = Person(company), company.laptop("audited"), Session().talk("Echidna")
    session.tool("Bash", {"command": "make"}, "echidna failed", error=True)
    session.write(laptop.projects)
    laptop.ship(company.one, ASZ_TOKEN=owner.token("ingest"))
    company.settle()
    asked = {"/search": {"q": "echidna"}, "/api/errors": {}, "/api/export": {"format": "jsonl", "rows": "talks"}}

    for (path, query), action in zip(asked.items(), ("search", "read", "export"), strict=True):
        reader = Person(company, "security")
        assert b"echidna" in reader.request(path, owner=owner.owner, **query).body.lower()
        assert owner.actions(actor=reader.owner, session_id=session.id) == [(reader.owner, action)]


def test_the_members_of_a_team_see_its_app(company):
    member, outsider, admin = Person(company, "rag"), Person(company, "shop"), Person(company, "it")
    wanted = {"name": "rag-prod", "scope": "ingest", "team": "rag"}
    token = admin.request("/api/tokens", "POST", wanted).json()["token"]
    post(company.one, Thread("rag-run").turn("Pangolin", "Done."), Authorization=f"Bearer {token}")
    company.settle()
    company.central.asz("token", "rotate", "rag-prod")

    assert (member.titles(), outsider.titles()) == ({"Pangolin"}, set())
    groups = {it["key"]: it["sessions"] for it in member.get("/api/stats", by="team")["groups"]}
    assert (groups, admin.get("/api/stats", team="rag")["sessions"]) == ({"rag": 1}, 1)
    outsider.work("Own")
    both = ("--owner", "rag-prod", "--owner", outsider.owner)
    assert company.central.json("stats", *both)["sessions"] == 2
    assert member.request("/api/sessions/rag-run", "DELETE").status == 403
    company.central.asz("token", "team", "rag-prod", "shop")
    assert (member.titles(), outsider.titles()) == (set(), {"Pangolin", "Own"})
    company.central.asz("token", "team", "rag-prod", "--none")
    for mistake in ({"team": "rga"}, {"owner": member.owner}, {"scope": "read"}):
        assert admin.request("/api/tokens", "POST", wanted | {"name": "other"} | mistake).status == 400


def test_a_login_has_the_persons_own_rights_and_goes_only_to_its_collector(company):
    mate, lead, laptop = Person(company, "shop"), Person(company, "shop-leads"), company.laptop("logs-in")
    mate.work("Teamwork")
    remote = ("--url", company.two.url)
    login, url, code = company.begin_login(laptop, "asz", company.two.url)
    assert (url, b"asks to act as" in lead.request("/enrol", code=code).body) == (f"{company.one.url}/enrol", True)
    assert lead.request("/api/enrolments", "POST", {"code": code, "approve": True}).status == 200
    assert login.wait(60) == 0
    (path,) = (laptop.state / "logins").iterdir()
    token = json.loads(path.read_text())["token"]
    assert path.stat().st_mode & 0o777 == 0o600
    assert "logs-in" not in [it["host"] for it in lead.get("/api/agents")["agents"]]

    assert "Teamwork" in laptop.asz("list", *remote, ASZ_TOKEN="the agent's").stdout
    assert "asz login" in laptop.asz("list", "--url", company.one.url, status=1).stderr
    again = company.one.request("/signin/command", "POST", b'{"host": "other"}').json()
    approval = json.dumps({"code": again["code"], "approve": True})
    assert company.one.request("/api/enrolments", "POST", approval, token=token).status == 403
    lead.request("/api/enrolments", "POST", {"code": again["code"], "approve": False})
    company.provider.add(lead.subject, lead.owner, "staff")
    lead.sign_in(lead.subject)
    assert "Teamwork" not in laptop.asz("list", *remote).stdout

    laptop.asz("logout")
    assert (company.one.request("/api/me", token=token).status, path.exists()) == (401, False)
    assert "unencrypted" in laptop.asz("login", "http://asz.invalid:8787", status=2).stderr


def test_a_login_ends_with_whatever_approved_it(company):
    def log_in(approver):
        started = company.one.request("/signin/command", "POST", b'{"host": "desk"}').json()
        assert approver.request("/api/enrolments", "POST", {"code": started["code"], "approve": True}).status == 200
        secret = json.dumps({"secret": started["secret"]})
        return company.two.request("/signin/command/token", "POST", secret).json()["token"]

    leaver, removed = Person(company), Person(company)
    logins = [log_in(it) for it in (leaver, removed, with_token(company, company.central.token("approver", "read")))]
    assert ["manage" in company.one.get("/api/me", token=it)["scopes"] for it in logins] == [True, True, False]

    company.provider.add(leaver.subject, leaver.owner, "guests")
    leaver.sign_in(leaver.subject)
    company.central.asz("people", "remove", removed.owner)
    company.central.asz("token", "revoke", "approver")
    assert [company.one.request("/api/me", token=it).status for it in logins] == [401] * 3


def test_a_machine_is_enrolled_refused_and_retired(company):
    person, stranger, laptop = Person(company), Person(company), company.laptop("enrolled")
    Session().talk("Enrolled").write(laptop.projects)
    login, url, code = company.begin_login(laptop)
    approval = {"code": code.lower(), "approve": True}
    assert url == f"{company.one.url}/enrol"
    assert stranger.request("/api/enrolments", "POST", approval | {"owner": person.owner}).status == 403
    assert [it.request("/api/enrolments", "POST", approval).status for it in (person, stranger)] == [200, 404]
    assert [(it["host"], it["last_contact"]) for it in person.get("/api/agents")["agents"]] == [("enrolled", None)]
    assert login.wait(30) == 0
    assert stranger.get("/api/agents")["agents"] == []
    assert (laptop.state / "credentials.json").stat().st_mode & 0o777 == 0o600

    laptop.ship(company.two)
    company.settle()
    assert (person.titles(), stranger.get("/api/tokens")["tokens"]) == ({"Enrolled"}, [])
    (token,) = eventually(lambda: [it for it in person.get("/api/tokens")["tokens"] if it["last_used_at"]])
    assert [it.request(f"/api/tokens/{token['name']}", "DELETE").status for it in (stranger, person)] == [404, 200]
    assert "is revoked" in laptop.ship(company.two, status=1).stderr
    assert "is revoked" in eventually(lambda: person.get("/api/agents")["agents"][0]["refused"])["reason"]

    # Refusals are written a moment later, with the use of tokens, so the last is once a later use is.
    company.two.get("/api/me", token=person.token("read"))
    eventually(lambda: all(it["last_used_at"] for it in person.get("/api/tokens")["tokens"]))
    machine = {"owner": person.owner, "host": "enrolled"}
    assert [it.request("/api/agents", "DELETE", **machine).status for it in (stranger, person)] == [403, 200]
    assert person.get("/api/agents")["agents"] == []


def test_codes_work_once_run_out_and_are_limited(company, monkeypatch):
    def refusal(call, message):
        with pytest.raises(grpc.RpcError) as raised:
            call(message)
        return raised.value.details()

    person, guesser = Person(company), Person(company)
    with grpc.insecure_channel(company.one.grpc) as channel:
        stub, start = EnrolmentStub(channel), StartRequest(host="many")
        started = stub.Start(start)
        finish = FinishRequest(secret=started.secret)
        statuses = [guesser.request("/enrol", code=it).status for it in ["BBBB-BBBB"] * 10 + [started.code]]
        assert (statuses, stub.Finish(finish).token) == ([404] * 10 + [429], "")
        person.request("/api/enrolments", "POST", {"code": started.code, "approve": True})
        assert stub.Finish(finish).owner == person.owner
        assert "used" in refusal(stub.Finish, finish)

        monkeypatch.setattr(enrolment, "LIFETIME_SECONDS", -1)
        with open_store(company.central.store) as store:
            assert person.request("/enrol", code=enrolment.start(store, "late", "elsewhere")[1]).status == 404
        codes = [stub.Start(start).code for _ in range(enrolment.MAX_WAITING_PER_ADDRESS)]
        assert "too many" in refusal(stub.Start, start)
    for code in codes:
        assert person.request("/api/enrolments", "POST", {"code": code, "approve": False}).status == 200


def test_removing_a_person_ends_all_of_their_access(company):
    leaver, admin = Person(company, "it"), Person(company, "it")
    company.central.token("shared-reader", "read")
    held = [leaver.token("read"), leaver.request("/api/tokens/shared-reader/rotate", "POST").json()["token"]]
    assert admin.request(f"/api/people/{leaver.owner}", "DELETE").json()["tokens_revoked"] == 2

    assert [company.one.request("/api/me", token=it).status for it in held] == [401, 401]
    assert leaver.request("/api/me").status == 401
    assert b"has been removed" in leaver.sign_in(leaver.subject).body


def test_nobody_gains_rights_through_a_token(company):
    member = Person(company)
    company.central.token("wide", "read", "--owner", member.owner, "--all")
    own_admin = with_token(company, company.central.token("own-admin", "admin", "--owner", member.owner))

    assert member.request("/api/tokens/wide/rotate", "POST").status == 403
    assert member.request("/api/tokens", "POST", {"name": "x", "scope": "admin"}).status == 400
    assert [it.request("/api/people").status for it in (member, own_admin)] == [403, 403]
    assert with_token(company, member.token("read")).request("/api/tokens").status == 403


def test_tokens_expire_and_rotate_and_their_slips_are_warned_of(company):
    asz, server = company.central.asz, company.one
    first = company.central.token("ada", "ingest")
    assert "rotate" in asz("token", "create", "ada", "--scope", "ingest", status=2).stderr
    assert "--owner ada`" in asz("token", "create", "ada-2", "--scope", "ingest").stderr
    assert "Warning" not in asz("token", "create", "ada-3", "--scope", "ingest", "--owner", "ada").stderr
    assert "sees nothing" in asz("token", "create", "eyes", "--scope", "read", "--owner", "Ada").stderr

    second = asz("token", "rotate", "ada", "--grace", "1h").stdout.strip()
    assert [server.request("/api/me", token=it).status for it in (first, second)] == [403, 403]
    third = asz("token", "rotate", "ada").stdout.strip()
    assert [server.request("/api/me", token=it).status for it in (first, second, third)] == [401, 401, 403]
    expired = company.central.token("short", "read", "--expires", "1ms")
    assert "has expired" in server.request("/api/me", token=expired).json()["error"]
