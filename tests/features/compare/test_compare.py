import json
import random
from datetime import timedelta

import duckdb
import pytest

from asz_collector.exports import row_files, rows
from asz_collector.features.compare import intervals
from samples.claude import START, Session
from tests.support.histories import busy_session

OLD, NEW = "claude-opus-4-1", "claude-sonnet-4-5"
FIRST = "5eed0000-0000-4000-8000-0000000000{:02}".format


def history():
    """The new model fails a call in every session, and is otherwise as noisy as the old one."""
    for number in range(12):
        model = (OLD, NEW)[number % 2]
        session = Session(FIRST(number), start=START + timedelta(days=number))
        session.prompt(f"Task {number}\x00 → =1+1")
        for call in range(1 + number // 2 % 3):
            session.tool("Bash", {"command": "make"}, "no", error=model == NEW and not call, model=model)
        session.reply(f"Done by {model}.", model=model)
        yield session
    yield Session(cwd="/home/dev/wiki").talk("Unpriced.", model="a-model-of-our-own")
    yield (busy := busy_session(cwd="/home/dev/blog"))
    yield busy.fork().talk("Go on.")


def measures(found):
    return {it["key"]: it for it in found["measures"]}


def test_a_real_change_shows_and_noise_does_not(get):
    found = get("/api/compare", a=f"model={OLD}", b=f"model={NEW.upper()}", project="shop")
    errors, calls = measures(found)["errors"], measures(found)["tool_calls"]

    assert (found["a"]["sessions"], found["b"]["sessions"], found["in_both"]) == (6, 6, 0)
    assert (errors["a"]["mean"], errors["b"]["mean"], errors["verdict"]) == (0, 1, "higher")
    assert measures(found)["cost"]["verdict"] == "lower"
    assert (calls["verdict"], calls["interval"][0] < 0 < calls["interval"][1]) == ("no clear change", True)


def test_few_sessions_give_no_verdict_and_an_unknown_cost_is_no_zero(get):
    day = (START + timedelta(days=8)).date()
    found = measures(get("/api/compare", a="project=wiki", b=f"since={day} runtime='Claude Code'", tz="UTC"))

    assert (found["cost"]["a"]["mean"], found["cost"]["a"]["sessions"], found["cost"]["b"]["sessions"]) == (None, 0, 4)
    assert {it["verdict"] for it in found.values()} == {"too few sessions"}


def test_a_figure_opens_its_sessions(get):
    found = get("/api/compare", a=f"model={OLD}", b=f"model={NEW}", project="shop", measure="cost")
    values = [it["value"] for it in found["b"]["members"]]

    assert sum(values) / len(values) == pytest.approx(measures(found)["cost"]["b"]["mean"])
    assert values == sorted(values, reverse=True)


def test_two_sessions_are_read_side_by_side_and_a_wrong_side_is_explained(desk):
    shown = desk.asz("compare", FIRST(0), FIRST(1)).stdout

    assert shown.index(f"Done by {OLD}") < shown.index(f"Done by {NEW}")
    assert "NAME=VALUE" in desk.asz("compare", "version=1", "version=2", status=2).stderr
    assert "Did you mean shop?" in desk.asz("compare", "project=shopp", "project=blog").stderr


def test_tags_and_scores_choose_and_measure_the_sides(any_store, tmp_path, new_machine):
    sessions = [Session().talk("Hello.") for _ in range(3)]
    any_store.collect(*sessions)
    for session, tag, score in zip(sessions, ("old", "new", "new"), (1, 0.5, 0), strict=True):
        any_store.asz("annotate", session.id, "--tag", tag, "--score", f"good={score}")
    any_store.asz("annotate", sessions[0].id, "--star")

    score = measures(any_store.json("compare", "tag=old", "tag=new"))["score:person:good"]
    assert (score["a"]["mean"], score["b"]["mean"], score["b"]["sessions"]) == (1, 0.25, 2)
    gated = any_store.json("compare", "tag=old", "tag=new", "--fail-if-worse", "good", status=1)
    assert "too little to compare score good" in gated["gate"]["reason"]
    for narrowed, count in {("--tag", "new"): 2, ("--starred",): 1, ("--score", "good >= 0.5"): 2}.items():
        assert (
            any_store.json("stats", *narrowed)["sessions"]
            == len(any_store.json("search", "hello", *narrowed)["hits"])
            == count
        )
    assert "Did you mean old?" in any_store.asz("list", "--tag", "olde").stderr
    assert "Did you mean good?" in any_store.asz("list", "--score", "god>0").stderr
    assert "No session has one" in any_store.asz("list", "--attr", "a=b").stderr
    (row,) = map(json.loads, any_store.asz("export", "--all", "--format", "jsonl", "--starred").stdout.splitlines())
    assert (json.loads(row["tags"]), json.loads(row["scores"])[0]["value"]) == (["old"], 1)
    any_store.asz("export", "--all", "--tag", "new", "-o", tmp_path / "new.asz")
    (other := new_machine("other")).asz("import", tmp_path / "new.asz")
    assert other.json("stats")["sessions"] == other.json("stats", "--tag", "new")["sessions"] == 2


def test_two_samples_of_one_skewed_population_seldom_differ():
    chance = random.Random(1)
    samples = ([[chance.lognormvariate(0, 1) for _ in range(12)] for _ in "ab"] for _ in range(1000))
    alarms = sum(not low <= 0 <= high for low, high in (intervals.of_difference(*it, 0.95) for it in samples))

    assert 10 < alarms <= 60
    assert [intervals.t_quantile(*it) for it in ((0.975, 4), (0.9975, 4), (0.975, 30))] == pytest.approx(
        [2.776, 5.598, 2.042], rel=0.01
    )


@pytest.mark.parametrize("kind", ["sessions", "talks", "steps"])
def test_rows_add_up_to_the_totals_in_duckdb_and_are_the_same_as_json_lines(desk, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_PER_QUERY", 4)
    monkeypatch.setattr(row_files, "GROUP_ROWS", 7)
    desk.asz("export", "--all", "--rows", kind, "-o", file := tmp_path / "rows.parquet")
    lines = list(map(json.loads, desk.asz("export", "--all", "--rows", kind).stdout.splitlines()))
    table, totals = duckdb.read_parquet(str(file)), desk.json("stats")

    assert table.columns == list(lines[0])
    assert table.project("session_id, cost_usd").fetchall() == [(it["session_id"], it["cost_usd"]) for it in lines]
    sums = table.aggregate("count(DISTINCT session_id), sum(output_tokens), sum(cost_usd)").fetchall()[0]
    assert sums == (totals["sessions"], totals["output_tokens"], pytest.approx(totals["cost_usd"]))
    when = "time" if kind == "steps" else "started_at"
    assert table.aggregate(f"min(epoch({when}))").fetchall()[0][0] == pytest.approx(START.timestamp(), abs=5)


def test_rows_obey_the_filters_and_their_columns_are_documented(desk, pytestconfig):
    def exported(*options):
        return [json.loads(it) for it in desk.asz("export", *options, "--format", "jsonl").stdout.splitlines()]

    calls = exported("--all", "--rows", "steps", "--tool", "Bash", "--model", NEW, "--project", "shop")
    assert (len(calls), sum(it["failed"] for it in calls), json.loads(calls[0]["arguments"])) == (
        12,
        6,
        {"command": "make"},
    )
    assert [it["reply"] for it in exported(FIRST(1), "--rows", "talks")] == [f"Done by {NEW}."]
    manual = (pytestconfig.rootpath / "docs" / "comparing.md").read_text()
    assert [name for columns in rows.COLUMNS.values() for name in columns if f"`{name}`" not in manual] == []
