"""What the cost went to, what the setup is worth, and the advice."""

from datetime import timedelta

import pytest
from sqlalchemy import func, select

from asz_collector.store import open_store
from asz_collector.store.schema.cost import cost_parts
from asz_collector.store.schema.structure import sessions
from samples import every_runtime
from samples.claude import START, Session
from tests.support.histories import busy_session
from tests.support.routes import call_tool

READ, WRITE = 0.3e-6, 3.75e-6
SYSTEM_TOKENS = 20_000


class Billed:
    """Writes a session whose calls read all that came before from the cache, and write what is new."""

    def __init__(self, **options):
        self.session, self._cached, self._new = Session(**options), 0, SYSTEM_TOKENS

    def add(self, tokens):
        self._new += tokens
        return "x" * round(3.5 * tokens)

    def call(self, name="Bash", arguments=None, tokens=0, **options):
        usage = {"input_tokens": 0, "output_tokens": 100}
        usage |= {"cache_read_input_tokens": self._cached, "cache_creation_input_tokens": self._new}
        self._cached, self._new = self._cached + self._new, 0
        self.session.tool(name, arguments or {}, self.add(tokens) or "ok", usage=usage, **options)

    def pause(self):
        self.session.wait(minutes=20)
        self._cached, self._new = 0, self._cached + self._new


def wasteful(number):
    work = Billed(start=START + timedelta(days=7 + number, minutes=40))
    work.session.attach("hook_additional_context", hookName="SessionStart", content=[work.add(6000)])
    work.session.attach("skill_listing", content=f"- poetry: {work.add(4000)}\n- kit:tidy: Tidies up")
    work.session.prompt(f"Task {number}.")
    work.call("Skill", {"skill": "kit:tidy"})
    work.session.prompt(f"Base directory for this skill: /skills/tidy\n\n{work.add(1000)}", isMeta=True)
    work.call("mcp__shop__price", tokens=500, error=number == 0)
    work.call("Read", {"file_path": "/home/dev/shop/src/huge.py"}, 20_000)
    work.call("Bash", {"command": "cd src && git diff main | cat"}, 30_000)
    work.call("Bash", {"command": "true"})
    work.pause()
    work.call("Grep", tokens=40_000)
    for _ in range(30):
        work.call()
    return work.session


def history():
    yield from map(wasteful, range(3))
    yield (busy := busy_session(cwd="/home/dev/blog"))
    yield busy.fork().talk("Go on.")
    yield Session(cwd="/home/dev/wiki").talk("Unpriced.", model="a-model-of-our-own")


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"project": "blog"},
        {"project": "wiki"},
        {"tool": "Read"},
        {"branch": "main", "since": (START + timedelta(days=7, minutes=50)).isoformat()},
        {"until": (START + timedelta(days=8, minutes=60, seconds=30)).isoformat()},
    ],
)
def test_the_parts_add_up_to_the_totals(get, filters):
    report, totals = get("/api/cost", **filters), get("/api/stats", **filters)

    assert report["cost_usd"] == totals["cost_usd"]
    assert sum(it["cost_usd"] for it in report["parts"]) == pytest.approx(totals["cost_usd"] or 0, abs=1e-9)
    assert all(it["cost_usd"] > 0 for it in report["parts"])


def test_the_stored_parts_are_the_whole_cost_of_every_runtime(laptop):
    every_runtime.write_all(laptop, "Count the wombats.")
    laptop.collect()

    with open_store(laptop.store) as store, store.read() as connection:
        parts = connection.execute(select(cost_parts.c.session, func.sum(cost_parts.c.cost)).group_by("session")).all()
        totals = connection.execute(select(sessions.c.session, sessions.c.cost, sessions.c.runtime)).all()

    assert {key: cost for key, cost in parts if cost} == {key: cost for key, cost, _ in totals if cost}
    assert len({runtime for _, cost, runtime in totals if cost}) >= 5


def test_one_session_has_the_parts_of_its_context_and_its_output(desk):
    session = desk.json("list", "--project", "blog", "--sort", "cost")["sessions"][0]["id"]
    report, context = desk.json("cost", session), desk.json("context", session)

    parts = {it["key"]: it["cost_usd"] for it in report["parts"]}
    assert parts.pop("output") > 0
    assert parts == pytest.approx({it["key"]: it["cost_usd"] for it in context["parts"]}, abs=1e-7)
    assert sum(it["cost_usd"] for it in report["prompts"]) == pytest.approx(report["cost_usd"])
    assert 0 < report["in_sub_agents_usd"] < report["cost_usd"]
    assert "Nothing stands out" in desk.asz("cost", session).stdout


def test_advice_is_priced_from_the_calls_and_cites_them(desk, get):
    report = get("/api/cost", project="shop")
    advice = {it["kind"]: it for it in report["advice"]}

    assert advice.keys() == {"cache_miss", "long_context", "file", "command", "hook", "unused"}
    # The file is written to the cache when it is read and after the pause, and 31 other calls read it.
    file_cost = 3 * 20_000 * (2 * WRITE + 31 * READ)
    assert (report["files"][0]["name"], report["files"][0]["count"]) == ("shop/src/huge.py", 3)
    assert report["files"][0]["cost_usd"] == pytest.approx(file_cost, rel=0.01)
    assert advice["file"]["saving_usd"] == pytest.approx(0.9 * file_cost, rel=0.01)
    assert advice["cache_miss"]["saving_usd"] == pytest.approx(3 * (81_500 - 50_000) * (WRITE - READ), rel=0.01)
    assert [report["commands"][0]["name"], advice["unused"]["finding"].count("`")] == ["git diff", 2]
    assert "`poetry`" in advice["unused"]["finding"]
    (step, *_) = advice["file"]["steps"]
    assert get(f"/api/sessions/{step['link_id']}/steps/{step['step']}")["name"] == "Read"
    assert call_tool(desk, "cost", project="shop")["advice"][0]["saving_usd"] == report["advice"][0]["saving_usd"]


def test_it_begins_with_a_sentence_and_the_change_from_the_period_before(desk):
    since, until = ((START + timedelta(days=days)).date() for days in (8, 10))

    first = desk.asz("cost", "--since", since, "--until", until, "--tz", "UTC").stdout.splitlines()[0]

    assert first.startswith("These 2 sessions cost an estimated $")
    assert "more than in the period before, when 1 session cost" in first


def test_skills_and_servers_have_their_uses_failures_and_cost(desk, get):
    skills = {it["key"]: it for it in get("/api/stats", by="skill")["groups"]}
    (server,) = get("/api/stats", by="mcp_server")["groups"]

    assert {name: (it["uses"], it["sessions_listed"]) for name, it in skills.items()} == {
        "poetry": (0, 3),
        "kit:tidy": (3, 3),
    }
    assert skills["poetry"]["cost_usd"] == pytest.approx(3 * 4000 * (2 * WRITE + 34 * READ), rel=0.02)
    assert (server["key"], server["uses"], server["failures"]) == ("shop", 3, 1)
    assert "never" in desk.asz("stats", "--by", "skill").stdout


def test_a_session_that_grows_in_pieces_has_the_rows_of_a_fresh_one(laptop):
    growing = wasteful(0), busy_session()
    whole = [list(session.lines) for session in growing]
    for end in (*range(2, 20, 3), 45, None):
        for session, lines in zip(growing, whole, strict=True):
            session.lines = lines[:end]
        laptop.collect(*growing)

        assert laptop.json("verify")["problems"] == []


def test_compare_tells_two_versions_of_the_instructions_apart(laptop):
    written = [Session() for _ in range(10)]
    for number, session in enumerate(written):
        session.prompt("Tidy up.")
        session.attach("instructions", files=[{"path": "/home/dev/shop/CLAUDE.md", "content": f"Rule {number // 5}."}])
        session.tool("Bash", {"command": "make"}, "no", error=number < 5)
    laptop.collect(*written)
    groups = laptop.json("stats", "--by", "attr:instructions.version")["groups"]

    sides = [f"attr=instructions.version={it['key']}" for it in sorted(groups, key=lambda it: -it["failures"])]

    assert "B is better in failures" in laptop.json("compare", *sides)["summary"]
