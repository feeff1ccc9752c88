"""Alerts on the runs of an app. The runs lie in the past, so the tests choose the moment at which the rules apply."""

import json
import re

import pytest

from asz_agent import config
from asz_collector.core.settings import Settings
from asz_collector.features.alerts.firing import fire
from asz_collector.store import open_store
from samples.app_runs import NODES, Run, send
from samples.processes import Machine
from samples.spans import START_NS

MINUTE, HOUR = 60, 3600


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    """The app `support` has two bugs, and `rare` has too few runs for a rate."""
    store = request.param == "postgresql" and request.getfixturevalue("cluster").new_database()
    with Machine(tmp_path_factory.mktemp("central"), store) as central:
        running = central.serve()
        bugs = ["grade", "retrieve", "grade", None, None, None] * 3
        send(running, [Run(f"a{n}", at=n, fails=bug, error=("KeyError", f"secret {n}")) for n, bug in enumerate(bugs)])
        send(running, [Run(f"few{n}", at=n, fails="grade") for n in range(3)], app="rare")
        running.settle()
        yield running


@pytest.fixture
def alerts_at(server):
    with open_store(server.machine.store) as store:
        with store.write() as connection:
            connection.exec_driver_sql("DELETE FROM alerts")

        def apply(seconds, *rules):
            """Returns the alerts that are new. Two collectors apply the rules."""
            before = {it["id"] for it in server.get("/api/alerts")["alerts"]}
            settings = config.load(Settings, None, {"alerts": list(rules)})
            for _ in range(2):
                fire(store, settings.alerts, START_NS // 10**6 + seconds * 1000, for_webhook=False)
            return [it for it in server.get("/api/alerts")["alerts"] if it["id"] not in before]

        yield apply


def test_two_bugs_are_two_alerts_that_name_their_nodes_whatever_else_the_rules_catch(server, alerts_at):
    rules = {"failure_rate": 0.1, "by": "node"}, {"failure_rate": 0.1}, {"finding": "any"}

    found = [it for it in alerts_at(10 * MINUTE, *rules) if it["details"]["app"] == "support"]

    assert sorted(it["text"] for it in found) == [
        "In node grade of app support, 6 of 15 runs failed in the last 15 min: 40%, over the limit of 10%.",
        "In node retrieve of app support, 3 of 18 runs failed in the last 15 min: 17%, over the limit of 10%.",
    ]
    assert [server.request(it["link"]).status for it in found] == [200, 200]
    assert b"runs failed" in server.request("/alerts").body


def test_findings_in_an_app_are_one_alert_for_each_node_and_clear(alerts_at):
    found = alerts_at(10 * MINUTE, {"finding": "any"})

    counts = {(it["details"]["app"], it["details"]["node"]): it["details"]["count"] for it in found}
    assert counts == {("support", "grade"): 6, ("support", "retrieve"): 3, ("rare", "grade"): 3}
    assert "secret" not in json.dumps(found)
    cleared = alerts_at(2 * HOUR, {"finding": "any"})
    assert {it["details"]["clears"]: it["details"]["count"] for it in cleared} == {
        it["id"]: it["details"]["count"] for it in found
    }


def test_an_apps_alert_needs_enough_runs_clears_once_and_can_open_again(server, alerts_at):
    rule = {"failure_rate": 0.1, "window": "10m", "only": ["support", "rare"]}

    (opened,) = alerts_at(MINUTE, rule)
    assert opened["text"].endswith("The failures were in node grade (6), node retrieve (3).")
    assert alerts_at(5 * MINUTE, rule) == []

    send(server, [Run(f"b{n}", at=3 * HOUR + n) for n in range(10)])
    server.settle()
    (cleared,) = alerts_at(3 * HOUR + MINUTE, rule)
    assert cleared["text"].endswith("app support is back within its limit. In all, 9 runs failed.")
    assert (cleared["kind"], cleared["details"]["clears"]) == ("cleared", opened["id"])

    send(server, [Run(f"c{n}", at=3 * HOUR + 2 * MINUTE, fails="generate") for n in range(2)])
    server.settle()
    assert [it["state"] for it in alerts_at(3 * HOUR + 3 * MINUTE, rule)] == ["open"]


def test_latency_names_the_slow_node_and_counts_a_run_that_began_before_the_window(server, alerts_at):
    slow = NODES | {"retrieve": 20 * MINUTE * 1000}
    send(server, [Run(f"d{n}", at=5 * HOUR, nodes=slow) for n in range(3)], app="slow")
    server.settle()
    now, rule = 5 * HOUR + 21 * MINUTE, {"latency": "2s", "min_runs": 3, "only": ["slow"]}

    (of_app,) = alerts_at(now, rule)
    (of_node,) = alerts_at(now, rule | {"by": "node"})

    assert "3 of 3 runs took over 2 s" in of_app["text"]
    assert "The slowest node is retrieve" in of_app["text"]
    assert of_node["details"]["node"] == "retrieve"
    assert of_node["details"]["p95_ms"] == pytest.approx(slow["retrieve"], rel=0.02)


def test_an_apps_pages_show_only_the_alerts_of_that_app(server, alerts_at):
    send(server, [Run("f", at=6 * HOUR)], app="healthy")
    send(server, [Run("g", at=6 * HOUR, fails="grade")], app="team/billing")
    server.settle()
    rule = {"failure_rate": 0, "min_runs": 1, "window": "1d", "only": ["support", "team/billing"]}
    alerts_at(10 * MINUTE, rule)  # Only `support` has run by then.
    alerts_at(6 * HOUR + MINUTE, rule)

    def banner(path):
        response = server.request(path)
        assert response.status == 200
        return re.findall(r"<strong>Alert</strong> <a [^>]*>In app (\S+),", response.body.decode())

    assert banner("/apps") == banner("/errors?app=support") == ["team/billing"]
    assert banner("/apps/support") == banner("/apps/support/runs") == ["support"]
    assert banner("/apps/team%2Fbilling") == ["team/billing"]
    assert banner("/apps/healthy") == []


def test_an_apps_alerts_go_with_its_last_session(server, alerts_at):
    send(server, [Run("e", at=7 * HOUR, fails="grade")], app="merger")
    server.settle()
    assert len(alerts_at(7 * HOUR + MINUTE, {"failure_rate": 0, "min_runs": 1})) == 1

    server.request("/api/sessions/e", "DELETE")

    assert server.get("/api/alerts")["alerts"] == []
