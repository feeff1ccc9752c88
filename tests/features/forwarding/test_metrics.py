"""The metrics about the work, and the dashboard and alert rules that read them, on a real Prometheus."""

import json
import math
import re
import shutil
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from prometheus_client import CollectorRegistry

from asz_collector.core.clock import now_ms
from asz_collector.core.settings import Settings
from asz_collector.features.forwarding import work_metrics
from asz_collector.features.forwarding.exposition import StoredMetrics
from asz_collector.store import open_store
from samples.claude import Session
from samples.processes import eventually, free_port, request
from samples.spans import START_NS, Thread, post

DEPLOY = Path(__file__).parents[3] / "deploy"


def program(name):
    return shutil.which(name) or pytest.skip("Prometheus is not installed")


def recent(**options):
    return Session(start=datetime.now(UTC) - timedelta(minutes=1), **options)


def counted(machine):
    """Counts as a collector does, and returns the samples."""
    with open_store(machine.store) as store:
        work_metrics.metrics_counter(store, Settings()).run_pass()
        with store.read() as connection:
            (registry := CollectorRegistry()).register(StoredMetrics(connection))
    return [sample for family in registry.collect() for sample in family.samples]


def total(samples, name, **labels):
    return sum(it.value for it in samples if it.name == name and labels.items() <= it.labels.items())


def test_work_counts_once_and_history_not_at_all(any_store):
    session = recent()
    session.prompt("Run the tests.")
    session.tool("Bash", {"command": "pytest | tail"}, "=== 1 failed, 2 passed in 0.10s ===")
    session.tool("Read", {"file_path": "gone.py"}, "File does not exist.", error=True)
    session.reply("One fails.")
    any_store.collect(session, Session().talk("Long ago."))
    samples, stats = counted(any_store), any_store.json("stats", "--session", session.id)

    assert total(samples, "asz_cost_usd_total", runtime="claude-code") == pytest.approx(stats["cost_usd"])
    assert total(samples, "gen_ai_client_token_usage_sum", gen_ai_token_type="output") == stats["output_tokens"]
    assert total(samples, "asz_operations_total", gen_ai_operation_name="chat") == 3
    assert [total(samples, "asz_failures_total", kind=it) for it in ("test", "tool")] == [1, 1]
    assert total(samples, "asz_failures_total") == stats["failures"]

    any_store.asz("rebuild")
    assert counted(any_store) == samples
    any_store.asz("forget", session.id)
    assert counted(any_store) == samples


def test_labels_are_bounded_and_the_sum_stays_right(laptop, monkeypatch):
    monkeypatch.setattr(work_metrics, "MAX_GROUPS", 3)
    session = recent()
    for number in range(10):
        session.talk("Hello.", model=f"model-{number}")
    laptop.collect(session)
    samples = counted(laptop)

    assert len({it.labels["gen_ai_request_model"] for it in samples}) == 4
    assert total(samples, "gen_ai_client_token_usage_count", gen_ai_token_type="input") == 10


def live_turn(thread):
    spans, shift = thread.turn("Weather?", "Sunny."), (now_ms() - 10_000) * 10**6 - START_NS
    for span in spans:
        span.start_time_unix_nano += shift
        span.end_time_unix_nano += shift
    return spans


def test_every_query_of_the_dashboard_answers_and_two_collectors_count_once(central, backend):
    central.configure(forward=[{"url": backend.url, "metrics": True}])
    thread, first, address = Thread("trip"), central.serve(), f"127.0.0.1:{free_port()}"
    post(first, live_turn(thread))
    eventually(lambda: b"asz_cost_usd_total{" in first.request("/metrics").body)
    second = central.serve()
    scraped = {"job_name": "asz", "static_configs": [{"targets": [first.http, second.http]}]}
    settings = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [scraped]}
    (central.home / "prometheus.yml").write_text(json.dumps(settings))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
    prometheus = subprocess.Popen(
        [program("prometheus"), *options], cwd=central.home, env={}, stderr=subprocess.DEVNULL
    )
    central.callback(prometheus.wait)
    central.callback(prometheus.kill)

    def values(query):
        with suppress(OSError, ValueError):
            answer = request(address, "GET", f"/api/v1/query?{urlencode({'query': query})}").json()
            return [float(it["value"][1]) for it in answer["data"]["result"]]
        return []

    talks = 'asz_operations_total{gen_ai_operation_name="invoke_agent",app="travel"}'
    eventually(lambda: values(talks) == [1, 1])
    post(second, live_turn(thread))
    eventually(lambda: values(talks) == [2, 2])

    answers = {}
    for panel in json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]:
        query = re.sub(r"\$__\w+", "5m", panel["targets"][0]["expr"])
        answers[panel["title"]] = values(re.sub(r"\$\w+", ".*", query))
    assert [title for title, found in answers.items() if not found or any(map(math.isnan, found))] == []
    assert answers["Talks"] == [pytest.approx(max(values(f"increase({talks}[5m])")), rel=0.3)]

    pushed = eventually(lambda: backend.metrics)[0].resource_metrics[0].scope_metrics[0].metrics
    (tokens,) = (it.histogram.data_points for it in pushed if it.name == "gen_ai.client.token.usage")
    assert [point.sum / point.count for point in tokens] == [100, 10]


# For each rule: a series, values that must not fire it, and values that must. They are a minute apart.
FIRING = {
    "AszCollectorDown": ('up{job="asz"}', "1x90", "0x90"),
    "AszAgentSilent": ('asz_agent_last_contact_timestamp_seconds{host="a"}', "0+60x90", "-400000x90"),
    "AszRoundsFail": ('asz_rounds_total{outcome="failed"}', "3x90", "0+1x90"),
    "AszRequestsDropped": ('asz_ingest_refusals_total{status="413"}', "3x90", "0+1x90"),
    "AszRequestsRefused": ('asz_refusals_total{status="401"}', "3x90", "0+1x90"),
    "AszAssemblyBacklog": ("asz_pending_sessions", "10x90", "5000x90"),
    "AszShippingBacklog": ("asz_agent_lag_bytes", "10x90", "2e9x90"),
    "AszForwardingBehind": ('asz_forward_lag_seconds{destination="a"}', "5x90", "0+60x90"),
    "AszForwardingRefused": ('asz_forward_spans_total{destination="a",outcome="refused"}', "3x90", "0+1x90"),
}


def test_every_alert_rule_fires_when_it_should_and_not_otherwise(tmp_path):
    rules = yaml.safe_load((DEPLOY / "alerts.yml").read_text())
    assert {rule["alert"] for group in rules["groups"] for rule in group["rules"]} == FIRING.keys()
    tests = [
        {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{name}",alertstate="firing"}}) or vector(0)',
                    "eval_time": "80m",
                    "exp_samples": [{"labels": "{}", "value": fires}],
                }
            ],
        }
        for name, (series, *cases) in FIRING.items()
        for fires, values in enumerate(cases)
    ]
    (path := tmp_path / "rules.yml").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": tests})
    )

    done = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stdout + done.stderr
