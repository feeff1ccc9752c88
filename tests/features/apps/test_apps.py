"""An app across its runs: failures counted once, latency by node, and attributes that belong to each Talk."""

import html
import json
import math
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, strategies
from sqlalchemy import func, select

from asz_collector.features.apps.graph import drawing
from asz_collector.projections.histogram import RELATIVE_ERROR, bucket_of, percentile
from asz_collector.store import open_store
from asz_collector.store.schema.timings import period_timings, period_totals
from samples.app_runs import NODES, Run, send
from samples.processes import Machine
from samples.spans import MODEL, START_NS

HOUR = 3600
THREADS = 10
LIMITED = ("RateLimitError", "Error code: 429 - slow down")


def moment(seconds):
    return f"{datetime.fromtimestamp(START_NS / 10**9, UTC) + timedelta(seconds=seconds):%FT%TZ}"


def deploy(server):
    """Each thread has a good turn on version 1, and days later a crash on version 2."""
    good = [Run(f"t{n}", 0, n * 7 * HOUR, NODES | {"retrieve": 100 * (n + 1)}) for n in range(THREADS)]
    crashed = [Run(f"t{n}", 1, (100 + n) * HOUR, fails="grade") for n in range(THREADS - 1)]
    crashed.append(Run(f"t{THREADS - 1}", 1, 120 * HOUR, fails="generate", error=LIMITED, attempts=2))
    send(server, good, version="1")
    # Spans come one at a time in production, so a Talk's first steps are counted before its end is known.
    last_spans = crashed[-1].spans
    for count in range(1, len(last_spans) + 1):
        crashed[-1].spans = last_spans[count - 1 : count]
        send(server, crashed[-1:], version="2")
        server.settle()
    send(server, crashed[:-1], version="2")
    server.settle()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def app(request, tmp_path_factory):
    store = request.param == "postgresql" and request.getfixturevalue("cluster").new_database()
    with Machine(tmp_path_factory.mktemp("apps") / "central", store) as machine:
        machine.server = machine.serve()
        deploy(machine.server)
        yield machine


def by(app, grouping, **filters):
    return {it["key"]: it for it in app.server.get("/api/stats", by=grouping, **filters)["groups"]}


@given(strategies.lists(strategies.integers(0, 10**8), min_size=1), strategies.sampled_from([50, 95]))
def test_a_percentile_is_within_the_stated_error(durations, percent):
    buckets = list(map(bucket_of, durations))
    exact = sorted(durations)[math.ceil(percent * len(durations) / 100) - 1]

    estimate = percentile({bucket: buckets.count(bucket) for bucket in buckets} | {bucket_of(None): 5}, percent)

    assert abs(estimate - exact) <= exact * RELATIVE_ERROR + 0.5


def test_one_event_is_one_failure_of_its_own_kind(app):
    totals, errors = app.server.get("/api/stats"), app.server.get("/api/errors")

    assert [totals[it] for it in ("failures", "node_failures", "api_errors", "failed_talks")] == [11, 9, 2, 10]
    assert [(it["kind"], it["message"], it["count"], it["nodes"], it["models"]) for it in errors["groups"]] == [
        ("node", "Node grade raised KeyError: 'source'", 9, ["grade"], []),
        ("model", "RateLimitError: Error code: 429 - slow down", 2, ["generate"], [MODEL]),
    ]
    assert app.server.get("/api/errors", attr="service.version=1")["groups"] == []
    found = {it["message"].partition(";")[0] for it in app.server.get("/api/findings", limit=100)["findings"]}
    assert found == {
        "The run crashed in node grade (\"KeyError: 'source'\")",
        f'The run crashed in node generate at a request to {MODEL} ("{": ".join(LIMITED)}")',
    }
    app.asz("verify")


def test_nodes_and_models_have_runs_failures_retries_and_percentiles(app):
    nodes, models = by(app, "node"), by(app, "model")

    counts = {name: (it["runs"], it["failures"], it["retries"]) for name, it in nodes.items() if name}
    assert counts == {"retrieve": (20, 0, 0), "generate": (21, 2, 1), "grade": (19, 9, 0)}
    assert (nodes["retrieve"]["p50_ms"], nodes["retrieve"]["p95_ms"]) == pytest.approx((200, 900), rel=0.021)
    assert [models[MODEL][it] for it in ("runs", "failures", "retries")] == [21, 2, 1]
    assert nodes["generate"]["cost_usd"] == models[MODEL]["cost_usd"] > 0
    assert app.server.get("/api/stats", by="node")["talk_runs"]["failure_rate"] == 0.5


@pytest.mark.parametrize(
    "period", [{}, {"since": moment(7 * HOUR + 0.5), "until": moment(103 * HOUR + 1)}, {"until": moment(1)}]
)
def test_the_sums_across_sessions_agree_with_those_of_single_sessions(app, period):
    quick, slow = (app.server.get("/api/stats", by="node", **period, **more) for more in ({}, {"runtime": "langgraph"}))

    assert quick == slow
    assert app.server.get("/api/stats", **period).items() <= quick.items()
    assert app.server.get("/api/apps/support", **period) == app.server.get(
        "/api/apps/support", runtime="langgraph", **period
    )


@pytest.mark.parametrize("period", [{}, {"since": moment(-1)}])
def test_a_version_is_charged_only_with_its_own_talks(app, period):
    versions = by(app, "attr:service.version", **period)
    assert {key: (it["talks"], it["failed_talks"]) for key, it in versions.items()} == {"1": (10, 0), "2": (10, 10)}
    for version, group in versions.items():
        filtered = app.server.get("/api/stats", attr=f"service.version={version}", **period)
        assert all(filtered[it] == group[it] for it in ("talks", "failures", "cost_usd", "steps"))


def test_failed_runs_are_exported_with_their_original_input(app):
    def exported(*filters):
        return [json.loads(it) for it in app.asz("export", "--all", "--rows", "talks", *filters).stdout.splitlines()]

    failed = exported("--format", "jsonl", "--failed")
    assert len(failed) == THREADS
    assert {json.loads(it["attributes"])["service.version"][0] for it in failed} == {"2"}
    assert {"question": "Question 1 of t3?", "language": "en"} in [json.loads(it["graph_input"]) for it in failed]
    assert [it["failed"] for it in exported("--format", "jsonl", "--attr", "service.version=1")] == [False] * THREADS


def test_the_apps_figures_lead_to_their_runs(app):
    figures = app.server.get("/api/apps/support")

    assert [it["name"] for it in app.server.get("/api/apps")["apps"]] == ["support"]
    assert [(it["name"], it["failures"]) for it in figures["versions"]] == [("1", 0), ("2", 10)]
    assert [it["new_versions"] for it in figures["periods"] if it["new_versions"]] == [["2"]]
    assert sum(it["runs"] for it in figures["periods"]) == figures["totals"]["runs"] == 20
    assert sum(it["cost_usd"] for it in figures["periods"]) == pytest.approx(figures["totals"]["cost_usd"])
    edges = {(it["source"], it["target"]): it["runs"] for it in figures["edges"]}
    assert edges == {("__start__", "retrieve"): 20, ("retrieve", "generate"): 20, ("generate", "grade"): 19}
    slowest = app.server.get("/api/apps/support/runs", kind="node", name="retrieve", limit=2)["runs"]
    assert [it["duration_ms"] for it in slowest] == [1000, 900]
    failed = app.server.get("/api/apps/support/runs", sort="failed")["runs"]
    assert [it["failed"] for it in failed] == [True] * 10 + [False] * 10
    assert (failed[1]["name"], "/app/graph.py" in failed[1]["traceback"]) == ("grade", True)
    assert app.server.request("/api/apps/another").status == 404


def test_the_pages_show_the_graph_and_a_traceback_and_every_link_works(app):
    page = app.server.request("/apps/support").body.decode()
    links = {html.unescape(it) for it in re.findall(r'href="(/(?:apps|errors|breakdown)[^"]*)"', page)}

    assert "generate ran after retrieve 20 times" in page
    assert {app.server.request(it).status for it in links} == {200}
    assert "/app/graph.py" in app.server.request("/apps/support/runs?kind=node&name=grade&sort=failed").body.decode()


def test_a_loop_is_drawn_back_up_to_the_node_that_it_repeats():
    nodes = [{"name": name, "runs": 1} for name in ("check", "write")]
    pairs = [("__start__", "write"), ("write", "check"), ("check", "write"), ("check", "check")]

    drawn = drawing(nodes, [{"source": source, "target": target, "runs": 1} for source, target in pairs])

    assert [it.node and it.node["name"] for it in sorted(drawn.boxes, key=lambda it: it.y)] == [None, "write", "check"]
    assert len(drawn.arrows) == len(pairs)


def test_weeks_and_months_add_up(app):
    assert {key: it["talks"] for key, it in by(app, "week", tz="UTC").items()} == {"2026-W10": 20}
    assert {key: it["talks"] for key, it in by(app, "month", tz="UTC").items()} == {"2026-03": 20}


def test_the_sums_follow_scores_forget_and_rebuild(any_store):
    def rows():
        with open_store(any_store.store) as store, store.read() as connection:
            return [connection.scalar(select(func.count()).select_from(it)) for it in (period_timings, period_totals)]

    server = any_store.serve()
    send(server, [Run("kept"), Run("kept", 1, 60, fails="grade"), Run("gone", fails="retrieve")])
    server.settle()
    server.stop()
    step = any_store.json("errors", "--node", "grade")["groups"][0]["steps"][0]["step"]
    any_store.asz("annotate", "kept", "--score", "helpful=1")
    any_store.asz("annotate", "kept", "--step", step, "--score", "helpful=0")
    scored = any_store.json("stats", "--by", "score:helpful")["groups"]
    assert {it["key"]: (it["talks"], it["failed_talks"]) for it in scored} == {"1": (1, 0), "0": (1, 1), None: (1, 1)}

    any_store.asz("forget", "gone")
    before = any_store.json("stats", "--by", "node")
    assert {it["key"]: it["failures"] for it in before["groups"] if it["key"]} == {
        "retrieve": 0,
        "generate": 0,
        "grade": 1,
    }
    any_store.asz("rebuild")
    assert any_store.json("stats", "--by", "node") == before
    any_store.asz("forget", "kept")
    assert rows() == [0, 0]
