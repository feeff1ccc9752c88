import contextlib
import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asz_collector.access import teams
from asz_collector.queries.dashboard import dashboard
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import viewing
from asz_collector.store import open_store
from samples.claude import START, Session
from tests.support.histories import busy_session, codex_thread
from tests.support.inprocess import Desk

RATIOS = {"tool_error_rate", "cache_hit_rate", "child_share"}
MILLION = {"input_tokens": 0, "output_tokens": 1_000_000}


@st.composite
def families(draw):
    start = START + timedelta(minutes=draw(st.integers(0, 3000)))
    session = busy_session(cwd=draw(st.sampled_from(["/dev/shop", "/dev/blog"])), start=start)
    session.wait(hours=draw(st.integers(0, 30)))
    session.talk("Later.", model=draw(st.sampled_from(["claude-opus-4-5", "unheard-of"])))
    return [session, *(session.fork().talk("Otherwise.") for _ in range(draw(st.integers(0, 2))))]


@settings(max_examples=10)
@given(st.lists(families(), min_size=1, max_size=3), st.sampled_from(["UTC", "Asia/Kathmandu", "America/St_Johns"]))
def test_groups_add_up_to_the_total(tmp_path_factory, history, zone):
    with contextlib.closing(Desk(tmp_path_factory.mktemp("desk"))) as desk:
        for session in (member for family in history for member in family):
            session.write(desk.projects)
        codex_thread().write(desk.codex)
        desk.collect()

        total = desk.stats()
        assert total["talks"] == 1 + sum(2 + len(family) for family in history)
        for by in ("day", "week", "team", "project", "branch", "model", "tool", "runtime", "owner", "host"):
            groups = desk.stats(by=by, tz=zone)["groups"]
            for key in total.keys() - RATIOS - ({"failures"} if by == "model" else set()):
                assert sum(group[key] or 0 for group in groups) == pytest.approx(total[key], abs=1e-4), (by, key)


def test_a_team_has_the_sessions_of_its_members(laptop):
    for owner, talks in {"ada": 1, "bob": 2, "eve": 4}.items():
        session = Session()
        for _ in range(talks):
            session.talk("Hello.")
        laptop.collect(session)
        laptop.asz("adopt", owner)
    with open_store(laptop.store) as store, store.write() as connection:
        teams.set_teams(connection, "ada", {"web": False, "api": True})
        teams.set_teams(connection, "bob", {"web": False})

    assert {it["key"]: it["talks"] for it in laptop.json("stats", "--by", "team")["groups"]} == {
        "api, web": 1,
        "web": 2,
        None: 4,
    }
    for grouping in ((), ("--by", "node")):
        assert laptop.json("stats", "--team", "web", *grouping)["talks"] == 3
    assert laptop.json("stats", "--owner", "ada", "--owner", "eve")["talks"] == 5


def test_a_call_belongs_to_its_day_in_the_readers_zone(laptop):
    session = Session(start=datetime(2026, 3, 2, 18, 0, tzinfo=UTC)).talk("Before midnight in Kathmandu.")
    session.wait(minutes=20)
    laptop.collect(session.talk("After it."))

    def calls(*options):
        return {it["key"]: it["llm_calls"] for it in laptop.json("stats", "--by", "day", *options)["groups"]}

    assert calls("--tz", "UTC") == {"2026-03-02": 2}
    assert calls("--tz", "Asia/Kathmandu") == {"2026-03-02": 1, "2026-03-03": 1}
    assert calls("--tz", "UTC", "--since", "2026-03-02T18:07:00Z") == {"2026-03-02": 1}


@pytest.mark.parametrize("midnight", [datetime(2026, 1, 10, 23, tzinfo=UTC), datetime(2026, 7, 10, 22, tzinfo=UTC)])
def test_days_end_at_midnight_in_winter_and_in_summer(any_store, midnight):
    session = Session(start=midnight - timedelta(minutes=70))
    for _ in range(4):
        session.talk("Is it tomorrow?").wait(minutes=40)
    any_store.collect(session)

    groups = any_store.json("stats", "--by", "day", "--tz", "Europe/Paris")["groups"]
    assert [(it["key"][-2:], it["llm_calls"]) for it in groups] == [("10", 2), ("11", 2)]


def test_the_dashboards_of_two_periods_add_up_to_that_of_all_time(any_store):
    any_store.collect(*(busy_session(start=START + timedelta(days=days)) for days in (0, 2)))
    across = busy_session(start=START + timedelta(hours=1))
    across.wait(days=2)
    any_store.collect(across.talk("After the cut."))
    server = any_store.serve()
    whole = server.get("/api/dashboard")

    for cut in (START + timedelta(days=1), START + timedelta(seconds=5)):
        parts = [server.get("/api/dashboard", **{end: cut.isoformat()}) for end in ("since", "until")]
        assert all(part["totals"]["llm_calls"] for part in parts)
        for chart in ("project", "runtime", "model", "day", "costliest"):
            assert sum(it["llm_calls"] for part in parts for it in part[chart]) == whole["totals"]["llm_calls"], chart


def test_cost_by_list_price_tier_cache_life_and_own_price(laptop):
    hour = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
    calls = {
        "plain": ("claude-sonnet-4-5", {"input_tokens": 100_000, "output_tokens": 10_000}),
        "long": ("claude-sonnet-4-5", {"input_tokens": 300_000, "output_tokens": 10_000}),
        "hour": ("claude-sonnet-4-5", {"input_tokens": 0, "output_tokens": 0, **hour}),
        "own": ("house-model", MILLION),
        "unknown": ("unheard-of", MILLION),
    }
    laptop.configure(prices={"house-model": {"input": 1, "output": 2}})
    laptop.collect(*(Session(git_branch=name).talk("?", model=it[0], usage=it[1]) for name, it in calls.items()))

    groups = laptop.json("stats", "--by", "branch")["groups"]
    assert {it["key"]: (it["cost_usd"], it["calls_without_price"]) for it in groups if it["key"]} == {
        "plain": (0.45, 0),
        "long": (2.025, 0),
        "hour": (0.6, 0),
        "own": (2, 0),
        "unknown": (None, 1),
    }


@pytest.mark.parametrize(
    ("measure", "field"), [("cost", "cost_usd"), ("tokens", "output_tokens"), ("tool_calls", "tool_calls")]
)
def test_each_chart_of_the_dashboard_shows_what_stats_gives(tmp_path, measure, field):
    def amounts(groups, name):
        return {it["key"]: it[name] for it in groups if it["key"] and it[name]}

    with contextlib.closing(Desk(tmp_path)) as desk:
        for days in (0, 3):
            busy_session(start=START + timedelta(days=days), cwd=f"/home/dev/shop{days}").write(desk.projects)
        desk.collect()
        with viewing(desk.store, desk.settings) as view:
            board = dashboard(view, Filters(), measure)
        for by, name in (("day", field), ("project", field), ("model", field), ("tool", "tool_calls")):
            assert amounts(board[by], name) == amounts(desk.stats(by)["groups"], name) != {}


def test_a_csv_cell_is_never_a_formula(laptop):
    laptop.collect(Session(git_branch='=SUM(1,"2")').talk("Hello."))

    (row, *_) = csv.DictReader(io.StringIO(laptop.asz("stats", "--by", "branch", "--csv").stdout))
    assert row["branch"] == """'=SUM(1,"2")"""
